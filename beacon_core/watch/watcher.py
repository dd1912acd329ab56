"""One round of `beacon watch`: take in what is new, then send the alerts that are due."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from beacon_core.desk.board import Board, open_board
from beacon_core.desk.clock import Clock
from beacon_core.desk.desk import Desk, open_desk
from beacon_core.desk.imports.importing import ImportOptions
from beacon_core.desk.models import open_models
from beacon_core.errors import BeaconError
from beacon_core.readers.sources import find_files
from beacon_core.triage.alarms import import_alarms
from beacon_core.triage.alerts import alerts_for
from beacon_core.triage.forecast import COLUMNS_READ
from beacon_core.triage.pulls import Feed
from beacon_core.watch.notify import Notifier
from beacon_core.watch.pulling import Puller
from beacon_core.watch.spacetrack import Account
from beacon_core.words import counted

log = logging.getLogger("beacon")
_RETRY_DELIVERY_AFTER = pd.Timedelta(seconds=30)


@dataclass
class Watcher:
    """No step's failure stops the others: above all, alerts go out while the feed is down."""

    notifier: Notifier
    inbox: Path | None = None
    feed: tuple[Feed, Account] | None = None
    clock: Clock = field(default_factory=Clock)
    options: ImportOptions = field(default_factory=ImportOptions)
    _last_said: dict[str, str] = field(default_factory=dict)
    _failed_delivery_at: pd.Timestamp | None = None

    def run_once(self) -> bool:
        """Whether all went well."""
        steps: list[Callable[[Desk], None]] = [self._import_inbox, self._alert]
        if self.feed is not None:
            # Space-Track may keep us waiting, so what is already here is sent first.
            steps = [*steps, self._pull, self._alert, self._refresh, self._alert]
        went_well = True
        for step in steps:
            try:
                step(open_desk(self.clock))
                self._last_said.pop(step.__name__, None)
            except (BeaconError, OSError) as error:
                self._say_once(step.__name__, logging.ERROR, str(error))
                went_well = False
        return went_well and self._failed_delivery_at is None

    def _import_inbox(self, desk: Desk) -> None:
        if self.inbox is None:
            return
        if not self.inbox.is_dir():
            raise BeaconError(f"The inbox {self.inbox} is not a folder.")
        if next(find_files([self.inbox]), None) is None:
            return
        report = desk.import_files([self.inbox], self.options)
        if report.number is not None:
            log.info(
                "Inbox: %s%s", report.in_words(), f" Skipped {report.tally.skipped:,}." if report.tally.skipped else ""
            )

    def _pull(self, desk: Desk) -> None:
        puller = self._puller(desk)
        try:
            puller.pull()
        finally:
            words = f"The next pull of {puller.feed} is allowed from {puller.next_pull():%Y-%m-%d %H:%M} UTC."
            self._say_once("next pull", logging.INFO, words)

    def _refresh(self, desk: Desk) -> None:
        self._puller(desk).refresh(_board(desk).queue())

    def _puller(self, desk: Desk) -> Puller:
        assert self.feed is not None
        return Puller(desk, *self.feed)

    def _alert(self, desk: Desk) -> None:
        try:
            if raised := raise_alerts(desk):
                log.info("Raised %s.", counted(raised, "alert"))
        finally:
            self._deliver(desk)

    def _deliver(self, desk: Desk) -> None:
        now = self.clock.real()
        if self._failed_delivery_at is not None and now - self._failed_delivery_at < _RETRY_DELIVERY_AFTER:
            return
        results = self.notifier.deliver(desk)
        self._failed_delivery_at = now if None in results.values() else None
        for name, count in results.items():
            if count is None:
                self._say_once(name, logging.ERROR, f"{name} did not take the alerts. They are kept, and tried again.")
            else:
                self._last_said.pop(name, None)
                log.info("Sent %s to %s.", counted(count, "alert"), name)

    def _say_once(self, subject: str, level: int, words: str) -> None:
        """A round takes seconds, and the log should not fill with one fact."""
        if self._last_said.get(subject) != words:
            self._last_said[subject] = words
            log.log(level, "%s", words)


def raise_alerts(desk: Desk) -> int:
    """Under a lock, so that a slower process never puts back an alarm that a quicker one saw cleared."""
    with desk.store.lock("alerts"):
        board = _board(desk)
        queue = board.queue()
        imports = [alarm for number in desk.store.revision().imports for alarm in import_alarms([number])]
        lapsed = set(queue["event_id"][queue["lapsed"]])  # their return is no news
        standing = alerts_for(queue, board.feed_alarms() + imports)
        return desk.store.alerts.raise_alarms(standing, lambda key: key.event_id in lapsed, desk.clock.real())


def _board(desk: Desk) -> Board:
    data = desk.workspace(desk.now(), columns=COLUMNS_READ)
    return open_board(desk, data, open_models(None, data, desk.settings.model))
