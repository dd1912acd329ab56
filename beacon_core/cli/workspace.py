"""Commands that keep the workspace: import, fleet, backup, restore."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from beacon_core.cli import options
from beacon_core.cli.console import column_advice, report_files, say, show, warn, write_table
from beacon_core.errors import BeaconError
from beacon_core.words import counted, time_words

if TYPE_CHECKING:
    from beacon_core.desk.desk import Desk
    from beacon_core.desk.imports.importing import ImportReport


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
    from beacon_core.desk.imports.importing import ImportOptions
    from beacon_core.readers.tables.headings import HeadingChoices, parse_choice

    importing = bool(paths or prefix or column) or radius is not None or again
    if sum([importing, list_, undo is not None, acknowledge]) > 1:
        raise BeaconError("Give just one of PATH, --list, --undo and --acknowledge.")
    desk = options.desk_for(workspace=True)
    if list_:
        _print_imports(desk)
    elif undo is not None:
        say(f"Undid import {undo}: {counted(desk.undo_import(undo), 'message')} taken out. Decisions are kept.")
    elif acknowledge:
        say(f"Acknowledged {counted(desk.acknowledge_imports(), 'import')}.")
    else:
        choices = HeadingChoices(parse_choice(column or ()))
        _report(
            desk.import_files(paths or [], ImportOptions(radius_m=radius, prefix=prefix, again=again, choices=choices))
        )


def fleet(
    table: Annotated[Path | None, Argument(help="A table of your satellites, which replaces the present list.")] = None,
) -> None:
    """Write the fleet list as CSV, after loading a new one if that is given."""
    from beacon_core.events.fleet import fleet_table
    from beacon_core.readers.tables.fleet import read_fleet

    if table is not None:
        listed = read_fleet(table)
        warn(listed.warnings)
        options.desk_for(workspace=True).save_fleet(listed.fleet)
        warn([] if listed.fleet else ["The fleet is now empty, so no public summary sends an alert."])
    write_table(fleet_table(options.desk_for(workspace=True).settings.fleet), None)


def backup(output: Annotated[Path, Option(help="The copy's file. An earlier one is replaced.")]) -> None:
    """Write a consistent copy of the workspace. It is safe at any moment, during an import too."""
    options.desk_for(workspace=True).store.back_up(output)
    say(f"Backed up the workspace to {output}.")


def restore(file: Annotated[Path, Argument(help="A file that `beacon backup` wrote.")]) -> None:
    """Put a backup in the workspace's place. The present workspace is kept beside it."""
    from beacon_core.desk.clock import real_time
    from beacon_core.desk.desk import own_workspace

    kept = own_workspace().restore(file, real_time())
    say(f"Restored the workspace from {file}." + (f" The one that it replaced is kept as {kept}." if kept else ""))
    desk = options.desk_for(workspace=True)
    held, arrived = desk.store.contents(desk.now()), desk.store.last_arrived()
    newest = "" if arrived is None else f" Import again whatever came after {time_words(arrived)}."
    say(f"It holds {counted(held.messages, 'message')} in {counted(held.events, 'event')}.{newest}")
    if desk.import_alarms():
        say("An import alarm stands. See `beacon import --list`, and clear it with `beacon import --acknowledge`.")


def _report(report: "ImportReport") -> None:
    from beacon_core.readers.notes import FileStatus, with_status

    if report.failure is None or with_status(report.notes, FileStatus.READ):
        report_files(report.notes)
        warn(report.warnings)
        say(report.in_words())
    if report.kept_out:
        say(f"Left out, as their import was undone: {counted(report.kept_out, 'message')}. --again brings them back.")
    advice = "\nTo give a prefix, add for example --prefix week2-" if report.id_clash else ""
    if report.failure is not None:
        raise BeaconError(f"{report.failure}{advice}\n{column_advice(report.notes)}".strip())
    if advice:
        say(advice.strip())


def _print_imports(desk: "Desk") -> None:
    records = desk.store.imports.records()
    for record in records:
        when = "" if record.started is None else f"{time_words(record.started)}, "
        show(f"Import {record.number}: {when}{record.source}: {record.in_words()}")
        for note in desk.store.imports.notes(record.number):
            show(f"    {note.status.capitalize()}: {note.file}: {note.detail}.")
    if not records:
        say("Nothing has been imported yet.")
