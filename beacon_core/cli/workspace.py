"""Commands that fill and maintain the workspace: import, watch, fleet, backup, restore."""

import logging
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from beacon_core.cli import options
from beacon_core.cli.console import column_advice, printable, report_files, say, show, warn, write_table
from beacon_core.errors import BeaconError
from beacon_core.formatting import format_count, format_time

if TYPE_CHECKING:
    from beacon_core.service.context import Context
    from beacon_core.service.imports.importing import ImportReport

_ROUND_SECONDS = 10
_log = logging.getLogger("beacon")


class _LogFormatter(logging.Formatter):
    """Writes times in UTC, and replaces control characters."""

    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def import_(
    paths: options.Paths = None,
    radius: options.Radius = None,
    prefix: Annotated[str, Option(metavar="TEXT", help="Put this before the ids in tables whose ids are taken.")] = "",
    again: Annotated[bool, Option("--again", help="Also read files that are unchanged or were undone.")] = False,
    list_: Annotated[bool, Option("--list", help="List the imports so far, with what they skipped.")] = False,
    undo: Annotated[int | None, Option(metavar="N", min=1, help="Take back import N. Decisions stay.")] = None,
    acknowledge: Annotated[
        bool, Option("--acknowledge", help="Clear the alarm for imports that failed or skipped something.")
    ] = False,
    column: options.Columns = None,
) -> None:
    """Add messages or outcomes to the workspace. Repeats are skipped, so it is safe to run again."""

    importing = bool(paths or prefix or column) or radius is not None or again
    if sum([importing, list_, undo is not None, acknowledge]) > 1:
        raise BeaconError("Give just one of PATH, --list, --undo and --acknowledge.")
    context = options.open_team()
    if list_:
        _print_imports(context)
    elif undo is not None:
        say(f"Undid import {undo}: {context.undo_import(undo)}. Decisions are kept.")
    elif acknowledge:
        say(f"Acknowledged {format_count(context.acknowledge_imports(), 'import')}.")
    else:
        reading = options.import_options(column, radius_m=radius, prefix=prefix, again=again)
        _print_report(context.import_files(paths or [], reading))


def fleet(
    table: Annotated[Path | None, Argument(help="A table of your satellites, which replaces the present list.")] = None,
) -> None:
    """Write the fleet list as CSV, after loading a new one if that is given."""
    from beacon_core.events.fleet import fleet_table
    from beacon_core.readers.tables.fleet import read_fleet

    if table is not None:
        listed = read_fleet(table)
        warn(listed.warnings)
        options.open_team().save_fleet(listed.fleet)
        warn([] if listed.fleet else ["The fleet is now empty, so no public summary sends an alert."])
    write_table(fleet_table(options.open_team().settings.fleet), None)


def backup(output: Annotated[Path, Option(help="The copy's file. An earlier one is replaced.")]) -> None:
    """Write a consistent copy of the workspace. It is safe at any moment, during an import too."""
    options.open_team().store.back_up(output)
    say(f"Backed up the workspace to {output}.")


def restore(file: Annotated[Path, Argument(help="A file that `beacon backup` wrote.")]) -> None:
    """Put a backup in the workspace's place. The present workspace is kept beside it."""
    from beacon_core.service.clock import Clock
    from beacon_core.service.context import restore_workspace

    kept = restore_workspace(file, Clock())
    say(f"Restored the workspace from {file}." + (f" The one that it replaced is kept as {kept}." if kept else ""))
    context = options.open_team()
    counts, arrived = context.store.counts(context.now()), context.store.last_arrived()
    newest = "" if arrived is None else f" Import again whatever came after {format_time(arrived)}."
    say(f"It holds {format_count(counts.messages, 'message')} in {format_count(counts.events, 'event')}.{newest}")
    if context.import_alarms():
        say("An import alarm stands. See `beacon import --list`, and clear it with `beacon import --acknowledge`.")


def watch(
    inbox: Annotated[Path | None, Option(metavar="DIR", help="Import the files that arrive in this folder.")] = None,
    feed: Annotated[Literal["cdm", "cdm_public"] | None, Option(help="Pull this class from Space-Track.")] = None,
    once: Annotated[bool, Option("--once", help="Do one round and stop. Exit 2 unless all is well.")] = False,
    column: options.Columns = None,
) -> None:
    """Import new messages, then send the alerts that are due. It goes on until it is stopped."""
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.store.watcher_log import Feed
    from beacon_core.watch.delivery import Notifier
    from beacon_core.watch.spacetrack import Account
    from beacon_core.watch.watcher import SHORT_WAIT_S, Heartbeat, Watcher

    import_lightgbm_alone()
    source = None if feed is None else (Feed(feed), Account.from_environment(os.environ))
    reading = options.import_options(column)
    notifier, heartbeat = Notifier.from_environment(os.environ), Heartbeat.from_environment(os.environ)
    watcher = Watcher(notifier, inbox, source, heartbeat, options=reading)
    _log_to_the_terminal()
    options.name_limits(options.settings_for_files())
    watched = " and ".join(str(each) for each in (inbox, feed) if each) or "the workspace"
    recipients = ", ".join(each.name for each in notifier.destinations) or "nobody, as BEACON_NOTIFY is not set"
    _log.info("Watching %s. Alerts go to %s.", watched, recipients)

    if once:
        if not watcher.run_once():
            raise BeaconError("Not everything went well; see above.")
        return
    watcher.wait_s = SHORT_WAIT_S
    while True:
        try:
            watcher.run_once()
        except Exception:
            _log.exception("A round failed unexpectedly. This is a fault in BEACON; the next round goes ahead.")
        time.sleep(_ROUND_SECONDS)


def _print_report(report: "ImportReport") -> None:
    """Say what an import did. Raise a BeaconError if it failed."""
    from beacon_core.readers.notes import FileStatus, with_status

    if report.failure is None or with_status(report.notes, FileStatus.READ):
        report_files(report.notes)
        warn(report.warnings)
        say(str(report))
        for description in report.described:
            say(f"Remembered for tables with these headings: {description}.")
    if report.kept_out:
        count = format_count(report.kept_out, "message")
        say(f"Left out, as their import was undone: {count}. --again brings them back.")
    advice = "\nTo give a prefix, add for example --prefix week2-" if report.id_clash else ""
    if report.failure is not None:
        raise BeaconError(f"{report.failure}{advice}\n{column_advice(report.notes)}".strip())
    if advice:
        say(advice.strip())


def _print_imports(context: "Context") -> None:
    records = context.store.imports.records()
    for record in records:
        when = "" if record.started is None else f"{format_time(record.started)}, "
        show(f"Import {record.number}: {when}{record.source}: {record}")
        for note in context.store.imports.notes(record.number):
            show(f"    {note.status.capitalize()}: {note.file}: {note.detail}.")
    if not records:
        say("Nothing has been imported yet.")


def _log_to_the_terminal() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_LogFormatter("%(asctime)sZ %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S"))
    _log.handlers, _log.propagate = [handler], False
    _log.setLevel(logging.INFO)
