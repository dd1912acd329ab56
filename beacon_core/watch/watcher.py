"""One round of `beacon watch`: import new messages, then raise and send the alerts that are due.

`Watcher` runs the steps of a round. After a round in which all went well, it pings the `Heartbeat`, so that an outside
monitor can tell when the watcher has stopped.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd
import requests

from beacon_core.errors import BeaconError, describe_error
from beacon_core.formatting import format_count, format_time
from beacon_core.service.clock import Clock
from beacon_core.service.context import open_workspace, team_store
from beacon_core.service.imports.importing import ImportOptions
from beacon_core.store.connection import STORE_ERRORS
from beacon_core.store.watcher_log import Feed
from beacon_core.triage.alarms import Alarm, AlarmKind, Failure, failure_alarms
from beacon_core.watch.alerts import AlertRaiser, watched_queue
from beacon_core.watch.delivery import Notifier
from beacon_core.watch.feed import Puller
from beacon_core.watch.inbox import import_inbox
from beacon_core.watch.spacetrack import Account, FeedError

_log = logging.getLogger("beacon")
_PING_EVERY = pd.Timedelta(minutes=1)
_ANSWER_SECONDS = 10


@dataclass
class Heartbeat:
    """An outside monitor, which is pinged at most once a minute. Its address is a secret, so no error repeats it."""

    url: str = field(repr=False)
    _last: pd.Timestamp | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Heartbeat | None":
        url = environment.get("BEACON_HEARTBEAT_URL", "").strip()
        if url and not url.lower().startswith(("http://", "https://")):
            raise BeaconError("BEACON_HEARTBEAT_URL must begin with https:// or http://.")
        return cls(url) if url else None

    def is_due(self, now: pd.Timestamp) -> bool:
        return self._last is None or abs(now - self._last) >= _PING_EVERY

    def ping(self, now: pd.Timestamp) -> None:
        self._last = now
        try:
            with requests.get(self.url, timeout=_ANSWER_SECONDS, stream=True) as reply:
                if not reply.ok:
                    raise BeaconError(f"BEACON_HEARTBEAT_URL answered with status {reply.status_code}.")
        except (requests.RequestException, ValueError):
            raise BeaconError("BEACON_HEARTBEAT_URL could not be reached.") from None


@dataclass
class Watcher:
    """Runs the rounds.

    A step that raises any exception does not stop the others, and raises an alarm if it keeps failing.
    """

    notifier: Notifier
    inbox: Path | None = None
    feed: tuple[Feed, Account] | None = None
    heartbeat: Heartbeat | None = None
    clock: Clock = field(default_factory=Clock)
    options: ImportOptions = field(default_factory=ImportOptions)
    _raiser: AlertRaiser = field(default_factory=AlertRaiser)
    _unrecorded: dict[str, Failure] = field(default_factory=dict)
    _last_logged: dict[str, str] = field(default_factory=dict)
    _went_well: bool = True

    def run_once(self) -> bool:
        """Do one round, and return whether all is well."""
        self._went_well = True
        if (inbox := self.inbox) is not None:
            work = f"Importing {inbox.absolute()}"
            self._step(work, lambda: import_inbox(open_workspace(self.clock), inbox, self.options))
        self._alert()
        # Space-Track may keep us waiting, so what is already here has been sent first.
        if self.feed is not None:
            self._step(f"Pulling {self.feed[0]}", partial(self._pull, *self.feed))
            self._alert()
            self._step(f"Refreshing {self.feed[0]}", partial(self._refresh, *self.feed))
            self._alert()
        if self._went_well and self.heartbeat is not None and self.heartbeat.is_due(self.clock.real()):
            self._step("The heartbeat", partial(self.heartbeat.ping, self.clock.real()))
        return self._went_well

    def _pull(self, feed: Feed, account: Account) -> None:
        puller = Puller(open_workspace(self.clock), feed, account)
        with suppress(FeedError):  # the record of pulls has it, and raises its alarm
            puller.pull()
        self._log_once("next pull", f"The next pull of {feed} is allowed from {format_time(puller.next_pull())}.")

    def _refresh(self, feed: Feed, account: Account) -> None:
        context = open_workspace(self.clock)
        puller = Puller(context, feed, account)
        with suppress(FeedError):
            puller.refresh(watched_queue(context).table())
        self._note_trouble("feed", puller.why_paused())

    def _alert(self) -> None:
        store = team_store()
        # Under a lock, so that a slower process never puts back an alarm that a quicker one saw cleared.
        with store.lock_if_possible("alerts"):
            if not self._step("Raising alerts", self._raise_alerts):
                failures = self._unrecorded_alarms()
                with suppress(*STORE_ERRORS):
                    failures += failure_alarms(store.failures.read(), self.clock.real())
                self._raiser.raise_only(store.alerts, failures, self.clock.real())
        self._step("Delivering alerts", self._deliver)

    def _raise_alerts(self) -> None:
        queue = watched_queue(open_workspace(self.clock))
        self._note_trouble("model", queue.models.failure)
        self._raiser.raise_all(queue, self._unrecorded_alarms())

    def _deliver(self) -> None:
        deliveries = self.notifier.deliver(team_store(), self.clock.real(), list(self._raiser.unstored.values()))
        for name, delivery in deliveries.items():
            work = f"Sending to {name}"
            if delivery.taken:
                _log.info("Sent %s to %s.", format_count(delivery.taken, "alert"), name)
            if delivery.refusal is not None:
                cause = f"It did not take the alerts: {delivery.refusal.cause}. They are kept, and tried again."
                self._failed(AlarmKind.UNDELIVERED, work, cause)
            elif delivery.behind:
                self._went_well = False
            else:
                self._worked(work)

    def _step(self, work: str, do: Callable[[], None]) -> bool:
        """Do one step, put its failure or recovery on record, and return whether it worked."""
        try:
            do()
        except Exception as error:
            is_expected = isinstance(error, BeaconError | OSError)
            self._failed(AlarmKind.FAILED_STEP, work, describe_error(error), None if is_expected else error)
            return False
        self._worked(work)
        return True

    def _failed(self, kind: AlarmKind, work: str, cause: str, fault: Exception | None = None) -> None:
        """Log and store a step's failure. If it cannot be stored, it is kept in memory and alarms at once."""
        self._went_well, now = False, self.clock.real()
        self._log_once(work, f"{work} failed. {cause}", logging.ERROR, fault)
        failure = Failure(kind, work, cause, now, now)
        if (earlier := self._unrecorded.pop(work, None)) is not None:
            failure = replace(failure, since=earlier.since, times=earlier.times + 1)
        try:
            team_store().failures.add(failure)
        except STORE_ERRORS:
            self._unrecorded[work] = replace(failure, urgent=True)

    def _worked(self, work: str) -> None:
        self._unrecorded.pop(work, None)
        if self._last_logged.pop(work, None):
            _log.info("%s works again.", work)
        with suppress(*STORE_ERRORS):
            team_store().failures.clear(work)

    def _unrecorded_alarms(self) -> list[Alarm]:
        return failure_alarms(self._unrecorded.values(), self.clock.real())

    def _note_trouble(self, subject: str, text: str) -> None:
        """If there is any text, log it and mark this round as failed, without raising a second alarm."""
        self._went_well &= not text
        self._log_once(subject, text, logging.ERROR)

    def _log_once(self, subject: str, text: str, level: int = logging.INFO, fault: Exception | None = None) -> None:
        """Log the text, unless it is the same as the last on that subject. Otherwise every round would repeat it."""
        if text and self._last_logged.get(subject) != text:
            _log.log(level, "%s", text, exc_info=fault)
        self._last_logged[subject] = text
