"""One round of `beacon watch`: import new messages, then send each destination the alarms that it lacks.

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
from beacon_core.store.imports import ImportLog
from beacon_core.store.watcher_log import Feed
from beacon_core.triage.alarms import Alarm, AlarmKind, Failure, failure_alarms, import_alarms
from beacon_core.watch.alerts import EventAlarms, StandingAlarms
from beacon_core.watch.delivery import LONGEST_SECONDS, Notifier, sending_to
from beacon_core.watch.feed import Puller
from beacon_core.watch.inbox import import_inbox
from beacon_core.watch.spacetrack import Account, FeedError

_log = logging.getLogger("beacon")
_PING_EVERY = pd.Timedelta(minutes=1)
_ANSWER_SECONDS = 10
SHORT_WAIT_S = 3.0
_FAILURES = (AlarmKind.FAILED_PULLS, AlarmKind.FAILED_STEP, AlarmKind.UNDELIVERED)
_UNTOLD = "Alarms stand, and nobody is told: BEACON_NOTIFY is not set."
_DELETED = "The workspace was deleted while the watcher ran, with its fleet, settings and decisions. Restore a backup"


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

    A step that raises any exception does not stop the others, and raises an alarm if it keeps failing. A round waits
    `wait_s` for the destinations, and a slower one goes on in the background.
    """

    notifier: Notifier
    inbox: Path | None = None
    feed: tuple[Feed, Account] | None = None
    heartbeat: Heartbeat | None = None
    clock: Clock = field(default_factory=Clock)
    options: ImportOptions = field(default_factory=ImportOptions)
    wait_s: float = LONGEST_SECONDS
    _workspaces_seen: set[int] = field(default_factory=set)
    _next_pull: pd.Timestamp | None = None  # kept here too, so that a deleted workspace does not break the 8 hours
    _unrecorded: dict[str, Failure] = field(default_factory=dict)
    _last_logged: dict[str, str] = field(default_factory=dict)
    _of_events: EventAlarms | None = None
    _went_well: bool = True
    _is_behind: bool = False

    def run_once(self) -> bool:
        """Do one round, and return whether all is well."""
        self._went_well = True
        with suppress(*STORE_ERRORS):  # the later steps raise the alarm for a workspace that cannot be used
            self._notice_deletion()
        if (inbox := self.inbox) is not None:
            work = f"Importing {inbox.absolute()}"
            self._step(work, lambda: import_inbox(open_workspace(self.clock), inbox, self.options))
        if self.feed is not None:
            # Space-Track may keep us waiting, so what is already here is sent before each request.
            if self._next_pull is None or self.clock.real() >= self._next_pull:
                self._alert(SHORT_WAIT_S, has_looked=False)
                self._step(f"Pulling {self.feed[0]}", partial(self._pull, *self.feed))
            self._alert(SHORT_WAIT_S)
            self._step(f"Refreshing {self.feed[0]}", partial(self._refresh, *self.feed))
        standing = self._alert(self.wait_s)
        self._went_well &= not self._is_behind
        with suppress(*STORE_ERRORS):
            self._notice_deletion()  # this round may have made the workspace
        is_untold = bool(standing.alerts) and not self.notifier.destinations
        self._log_once("untold", _UNTOLD if is_untold else "", logging.WARNING)
        if self._went_well and not is_untold:
            self._ping()
        return self._went_well

    def _ping(self) -> None:
        now = self.clock.real()
        if self.heartbeat is not None and self.heartbeat.is_due(now):
            self._step("The heartbeat", partial(self.heartbeat.ping, now))

    def _notice_deletion(self) -> None:
        """Raise an alarm if the workspace is gone or is another one. An empty one would look calm."""
        store = team_store()
        if self._workspaces_seen and store.identity() not in self._workspaces_seen:
            store.imports.add_alarm("the deleted workspace", _DELETED, self.clock.real())
        if (identity := store.identity()) is not None:
            self._workspaces_seen.add(identity)

    def _pull(self, feed: Feed, account: Account) -> None:
        puller = Puller(open_workspace(self.clock), feed, account)
        with suppress(FeedError):  # the record of pulls has it, and raises its alarm
            puller.pull()
        self._next_pull = puller.next_pull()
        self._log_once("next pull", f"The next pull of {feed} is allowed from {format_time(self._next_pull)}.")

    def _refresh(self, feed: Feed, account: Account) -> None:
        context = open_workspace(self.clock)
        puller = Puller(context, feed, account)
        self._of_events = EventAlarms.current(context, self._of_events)
        with suppress(FeedError):
            puller.refresh(self._of_events.reds)
        self._note_trouble("feed", puller.why_paused())

    def _alert(self, wait_s: float, *, has_looked: bool = True) -> StandingAlarms:
        """Work out the standing alarms, and send them. Silence is judged only once the round `has_looked`."""
        standing = StandingAlarms(self.clock.real())
        self._step("Raising alerts", lambda: self._add_alarms(standing, has_looked))
        if self._deliver(standing, wait_s):
            self._deliver(standing, wait_s)  # one may have been busy with older alarms, or the others must hear of it
        return standing

    def _add_alarms(self, standing: StandingAlarms, has_looked: bool) -> None:
        """Add the alarms of the imports, the feed and the events, in that order, as each needs more to work."""
        context = open_workspace(self.clock)
        standing.add_system_alarms(_import_alarms(context.store.imports), AlarmKind.IMPORT)
        # Pulls that fail have an alarm of their own, and one fault gets one alert.
        if has_looked and not failure_alarms(context.store.pulls.failures(standing.at), standing.at):
            standing.add_system_alarms(context.feed_alarms(context.now()), AlarmKind.QUIET_FEED)
        self._of_events = EventAlarms.current(context, self._of_events)
        self._note_trouble("model", self._of_events.model_failure)
        standing.add(self._of_events.standing)

    def _deliver(self, standing: StandingAlarms, wait_s: float) -> bool:
        """Send these alarms and those of failing work, and return whether any destination took or refused any."""
        store, standing = team_store(), standing.copy()  # a slow destination may still be reading the last one
        standing.add_system_alarms(failure_alarms(self._unrecorded.values(), standing.at))
        with suppress(*STORE_ERRORS):
            store.failures.clear_other_destinations([sending_to(each.name) for each in self.notifier.destinations])
            recorded = store.pulls.failures(standing.at) + store.failures.read()
            standing.add_system_alarms(failure_alarms(recorded, standing.at), *_FAILURES)
        deliveries = self.notifier.deliver(store, standing, wait_s)
        for name, delivery in deliveries.items():
            if delivery.taken:
                _log.info("Sent %s to %s.", format_count(delivery.taken, "alert"), name)
            if delivery.has_failed:
                self._failed(AlarmKind.UNDELIVERED, sending_to(name), "It did not take the alerts, and is tried again.")
            elif not delivery.behind:
                self._worked(sending_to(name))
        self._is_behind = any(delivery.behind for delivery in deliveries.values())
        return any(delivery.taken or delivery.has_failed for delivery in deliveries.values())

    def _step(self, work: str, do: Callable[[], None]) -> None:
        """Do one step, and put its failure or recovery on record."""
        try:
            do()
        except Exception as error:
            is_expected = isinstance(error, BeaconError | OSError)
            self._failed(AlarmKind.FAILED_STEP, work, describe_error(error), None if is_expected else error)
        else:
            self._worked(work)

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

    def _note_trouble(self, subject: str, text: str) -> None:
        """If there is any text, log it and mark this round as failed, without raising a second alarm."""
        self._went_well &= not text
        self._log_once(subject, text, logging.ERROR)

    def _log_once(self, subject: str, text: str, level: int = logging.INFO, fault: Exception | None = None) -> None:
        """Log the text, unless it is the same as the last on that subject. Otherwise every round would repeat it."""
        if text and self._last_logged.get(subject) != text:
            _log.log(level, "%s", text, exc_info=fault)
        self._last_logged[subject] = text


def _import_alarms(imports: ImportLog) -> list[Alarm]:
    """Return an alarm for each import with a problem. Its text begins with the cause."""
    return [
        replace(alarm, words=f"{imports.cause_of_alarm(record).removesuffix('.')}. See import {record.number}.")
        for record in imports.records(only_alarming=True)
        for alarm in import_alarms([record.number])
    ]
