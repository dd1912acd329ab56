"""The command that runs all day."""

import logging
import os
import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from beacon_core.cli import options
from beacon_core.cli.console import printable
from beacon_core.errors import BeaconError

_ROUND_SECONDS = 10
log = logging.getLogger("beacon")


class _Lines(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def watch(
    inbox: Annotated[Path | None, Option(metavar="DIR", help="Import the files that arrive in this folder.")] = None,
    feed: Annotated[Literal["cdm", "cdm_public"] | None, Option(help="Pull this class from Space-Track.")] = None,
    once: Annotated[bool, Option("--once", help="Do one round and stop. Exit 2 unless all is well.")] = False,
    column: options.Columns = None,
) -> None:
    """Import new messages, then send the alerts that are due. It goes on until it is stopped."""
    from beacon_core.desk.imports.importing import ImportOptions
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.readers.tables.headings import HeadingChoices, parse_choice
    from beacon_core.triage.pulls import Feed
    from beacon_core.watch.heartbeat import Heartbeat
    from beacon_core.watch.notify import Notifier
    from beacon_core.watch.spacetrack import Account
    from beacon_core.watch.watcher import Watcher

    import_lightgbm_alone()
    source = None if feed is None else (Feed(feed), Account.from_environment(os.environ))
    reading = ImportOptions(choices=HeadingChoices(parse_choice(column or ())))
    watcher = Watcher(
        Notifier.from_environment(os.environ), inbox, source, Heartbeat.from_environment(os.environ), options=reading
    )
    _log_to_the_terminal()
    watched = " and ".join(str(each) for each in (inbox, feed) if each) or "the workspace"
    told = ", ".join(each.name for each in watcher.notifier.destinations) or "nobody, as BEACON_NOTIFY is not set"
    log.info("Watching %s. Alerts go to %s.", watched, told)

    if once:
        if not watcher.run_once():
            raise BeaconError("Not everything went well; see above.")
        return
    while True:
        try:
            watcher.run_once()
        except Exception:
            log.exception("A round failed unexpectedly. This is a fault in BEACON; the next round goes ahead.")
        time.sleep(_ROUND_SECONDS)


def _log_to_the_terminal() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines("%(asctime)sZ %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
