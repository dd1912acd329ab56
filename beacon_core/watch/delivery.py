"""Send each destination the standing alarms that it has not been told of.

`Notifier` is the entry point. It has a `_Sender` for each destination, which works in a thread of its own, so that one
that hangs delays no other.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from beacon_core.service.jobs import Job
from beacon_core.store.alerts import AlarmKey, AlertLog, Told
from beacon_core.store.connection import STORE_ERRORS
from beacon_core.store.workspace import Workspace
from beacon_core.triage.alarms import AlarmKind
from beacon_core.watch.alerts import Alert, StandingAlarms
from beacon_core.watch.destinations import ANSWER_SECONDS, Destination, parse_destinations

# A chat, a pager or an SMS gets this many messages at a time, and then one that counts the remaining alerts.
MAX_MESSAGES = 20
_MAX_FAILURES_RUNNING = 3
_FIRST_PAUSE, _LONGEST_PAUSE = pd.Timedelta(seconds=30), pd.Timedelta(minutes=10)
# A server that answers a byte at a time never times out, so a delivery that takes this long counts as failed.
LONGEST_SECONDS = 300.0
_DEFAULT_PORT = 8501


@dataclass
class Delivery:
    """How many alerts a destination took, whether it refused any, and whether it is `behind` with any."""

    taken: int = 0
    has_failed: bool = False
    behind: bool = False


@dataclass
class _Sender:
    """Delivers to one destination. What it was told is also kept in memory, in case the workspace fails."""

    destination: Destination
    job: Job[Delivery] | None = None
    _told: dict[AlarmKey, Told] = field(default_factory=dict)
    _unrecorded: dict[AlarmKey, Told | None] = field(default_factory=dict)
    # After a failure, the alerts that were then due wait for a pause that doubles. A new one goes at once.
    _waiting: frozenset[AlarmKey] = frozenset()
    _pause: pd.Timedelta = _FIRST_PAUSE
    _retry_at: pd.Timestamp | None = None

    def start(self, store: Workspace, standing: StandingAlarms) -> None:
        self.job = Job(lambda progress: self._deliver(store, standing))

    def _deliver(self, store: Workspace, standing: StandingAlarms) -> Delivery:
        with store.lock_if_possible(f"alerts-{self.destination.key}"):
            self._record(store.alerts, {})
            with suppress(*STORE_ERRORS):
                self._told = self._with_unrecorded(store.alerts.told(self.destination.key))
            # Another process may since have sent an alarm that is newer than these.
            ended = [key for key, told in self._told.items() if standing.has_ended(key) and told.at <= standing.at]
            self._record(store.alerts, dict.fromkeys(ended))
            due = self._due(standing)
            if due and self._retry_at is not None and standing.at < self._retry_at and due.keys() <= self._waiting:
                return Delivery(behind=True)
            delivery = self._send(store.alerts, due, standing.at)
        self._waiting, self._retry_at = frozenset(due), standing.at + self._pause if delivery.has_failed else None
        self._pause = min(2 * self._pause, _LONGEST_PAUSE) if delivery.has_failed else _FIRST_PAUSE
        return delivery

    def _due(self, standing: StandingAlarms) -> dict[AlarmKey, Alert]:
        """Return the alerts that it lacks, events first. Those tried last go last, so a refused one blocks none."""
        due = {}
        untried = sorted((key for key in standing.alerts if key not in self._told), key=lambda key: not key.event_id)
        for key in [*untried, *self._told]:
            told = self._told[key].urgency if key in self._told else None
            if key in standing.alerts and (alert := standing.alerts[key].news_since(told)):
                due[key] = alert
        # It is sent the alarm about its own failure only if there is nothing else by which to see that it works again.
        own_failure = AlarmKey("", AlarmKind.UNDELIVERED.name, sending_to(self.destination.name))
        return {key: alert for key, alert in due.items() if key != own_failure or len(due) == 1}

    def _send(self, log: AlertLog, due: dict[AlarmKey, Alert], now: pd.Timestamp) -> Delivery:
        """Send the alerts as digests. Once a digest has failed, they go one at a time."""
        destination, keys, delivery = self.destination, list(due), Delivery()
        messages, failures_running, one_at_a_time = 0, 0, False
        while keys and failures_running < _MAX_FAILURES_RUNNING:
            alerts, started = [due[key] for key in keys], time.monotonic()
            if destination.is_small and messages >= MAX_MESSAGES:
                count, is_taken = len(keys), destination.send_count(alerts)
            else:
                count = 1 if one_at_a_time else destination.count_that_fit(alerts)
                is_taken = destination.send(alerts[:count])
            hangs = not is_taken and time.monotonic() - started >= ANSWER_SECONDS
            if count > 1 and not (is_taken or hangs or one_at_a_time):
                one_at_a_time = True
                continue
            self._note(log, {key: due[key] for key in keys[:count]}, is_taken, now)
            keys = keys[count:]
            if hangs:
                break
            if is_taken:
                delivery.taken += count
                messages, failures_running = messages + 1, 0
            else:
                failures_running += 1
        delivery.has_failed = delivery.behind = delivery.taken < len(due)
        return delivery

    def _note(self, log: AlertLog, tried: dict[AlarmKey, Alert], is_taken: bool, now: pd.Timestamp) -> None:
        before = {key: told.urgency for key, told in self._told.items()}
        self._record(
            log, {key: Told(now, alert.urgency if is_taken else before.get(key)) for key, alert in tried.items()}
        )
        if is_taken:
            with suppress(*STORE_ERRORS):
                log.log(
                    self.destination.name, ((each.headline, str(each), each.event_id) for each in tried.values()), now
                )

    def _record(self, log: AlertLog, changes: Mapping[AlarmKey, Told | None]) -> None:
        self._unrecorded |= changes
        self._told = self._with_unrecorded(self._told)
        if self._unrecorded:
            with suppress(*STORE_ERRORS):
                log.record(self.destination.key, self._unrecorded)
                self._unrecorded = {}

    def _with_unrecorded(self, told: Mapping[AlarmKey, Told]) -> dict[AlarmKey, Told]:
        kept = {key: each for key, each in told.items() if key not in self._unrecorded}
        return kept | {key: each for key, each in self._unrecorded.items() if each is not None}


class Notifier:
    """Sends alerts to all the destinations."""

    def __init__(self, destinations: Sequence[Destination]) -> None:
        self.destinations = tuple(destinations)
        self._senders = [_Sender(destination) for destination in destinations]

    @classmethod
    def from_environment(cls, environment: Mapping[str, str], port: int = _DEFAULT_PORT) -> "Notifier":
        """Return a notifier for the addresses in BEACON_NOTIFY. Links go to BEACON_URL, or else to that local port."""
        app_url = (environment.get("BEACON_URL") or f"http://localhost:{port}").rstrip("/")
        return cls(parse_destinations(environment.get("BEACON_NOTIFY", ""), app_url))

    def deliver(
        self, store: Workspace, standing: StandingAlarms, wait_s: float = LONGEST_SECONDS
    ) -> dict[str, Delivery]:
        """Send what each destination lacks, and return by name how that went.

        A delivery that takes more than `wait_s` goes on in the background, and a later call returns its result.
        """
        for sender in self._senders:
            if sender.job is None:
                sender.start(store, standing)
        deliveries = {}
        for sender in self._senders:
            if (job := sender.job) is not None:
                job.wait(max(wait_s - job.age_seconds, 0))
                delivery = Delivery(has_failed=job.age_seconds >= LONGEST_SECONDS, behind=True)
                if not job.running:
                    sender.job = None
                    delivery = Delivery(has_failed=True, behind=True) if job.failed else job.result()
                deliveries[sender.destination.name] = delivery
        return deliveries

    def send_test(self) -> dict[str, bool]:
        """Send a test to each destination, and return by name whether it took it."""
        test = Alert("Test", "This is a test of BEACON's alerts. Nothing is wrong.")
        return {destination.name: destination.send([test]) for destination in self.destinations}


def sending_to(destination: str) -> str:
    """Return the name of the watcher's work for a destination, under which its failures are recorded."""
    return f"Sending to {destination}"
