"""Deliver alerts. Each destination has its own record and its own back-off."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from beacon_core.store.alerts import AlertBox
from beacon_core.store.errors import STORE_ERRORS
from beacon_core.store.workspace import Workspace
from beacon_core.triage.alerts import Alert
from beacon_core.watch.destinations import Destination, Refusal, parse_destinations
from beacon_core.watch.digests import MOST_IN_A_DIGEST, Composer

DEFAULT_PORT = 8501
FIRST_PAUSE, LONGEST_PAUSE = pd.Timedelta(seconds=30), pd.Timedelta(hours=1)
# In one round. Past the first limit, one more SMS counts the rest. Past the second, the fault is not in the alerts.
MOST_SMS, _MOST_REFUSED_ALONE = 20, 5


@dataclass
class Delivery:
    """What one destination did in a round. It is `behind` if any alert is still owed to it."""

    taken: int = 0
    refusal: Refusal | None = None
    behind: bool = False


@dataclass
class _Courier:
    """Delivers to one destination, and remembers what the workspace could not be told."""

    composer: Composer
    taken_unrecorded: set[Alert] = field(default_factory=set)
    failed_unrecorded: set[Alert] = field(default_factory=set)
    pause: pd.Timedelta = FIRST_PAUSE / 2
    retry_at: pd.Timestamp | None = None

    def deliver(self, box: AlertBox, unstored: Sequence[Alert], now: pd.Timestamp) -> Delivery:
        """Send new alerts at once, and apart from those that have failed, which wait for the pause to end."""
        key, delivery = self.composer.destination.key, Delivery()
        owed = [(alert, False) for alert in unstored]
        with suppress(*STORE_ERRORS):
            box.introduce(key)
        with suppress(*STORE_ERRORS):
            owed += box.owed_to(key, now)
        fresh, failed, taken = list[Alert](), list[Alert](), list[Alert]()
        for alert, has_failed in owed:
            is_retry = has_failed or alert in self.failed_unrecorded
            (taken if alert in self.taken_unrecorded else failed if is_retry else fresh).append(alert)
        self._note_taken(box, taken, now)

        self._send(box, fresh, delivery, now)
        if delivery.taken or self.retry_at is None or now >= self.retry_at:
            self._send(box, failed, delivery, now, is_retry=True)
        delivery.behind = delivery.taken < len(fresh) + len(failed)
        if delivery.refusal is not None:
            self.pause = min(2 * self.pause, LONGEST_PAUSE)
            self.retry_at = now + self.pause
        elif not delivery.behind:
            self.pause, self.retry_at = FIRST_PAUSE / 2, None
        return delivery

    def _send(
        self, box: AlertBox, alerts: list[Alert], delivery: Delivery, now: pd.Timestamp, *, is_retry: bool = False
    ) -> None:
        """Send digests, halving them while they are refused as too large. One alert that is refused goes in brief.

        A service may refuse a large message with any answer, so a digest that has failed twice is tried one at a time.
        """
        composer, send = self.composer, self.composer.destination.send
        most, refused_alone = MOST_IN_A_DIGEST, 0
        while alerts:
            if composer.is_sms and delivery.taken >= MOST_SMS:
                count, refusal = len(alerts), send(composer.tally(alerts))
            else:
                count = composer.count_that_fit(alerts[:most])
                refusal = send(composer.digest(alerts[:count]))
                if refusal is not None and (refusal.is_of_the_message or is_retry) and count > 1:
                    most = count // 2 if refusal.is_of_the_message else 1
                    continue
                if refusal is not None and refusal.is_of_the_message and not composer.is_sms:
                    refusal = send(composer.brief(alerts[0]))

            if refusal is None:
                delivery.taken += count
                self._note_taken(box, alerts[:count], now)
            else:
                refused_alone += 1
                if not refusal.is_of_the_message or refused_alone >= _MOST_REFUSED_ALONE:
                    count = len(alerts)
                delivery.refusal = refusal
                self._note_failed(box, alerts[:count], refusal)
            alerts = alerts[count:]

    def _note_taken(self, box: AlertBox, alerts: list[Alert], now: pd.Timestamp) -> None:
        self.taken_unrecorded.update(alerts)
        self.failed_unrecorded.difference_update(alerts)
        if stored := [alert for alert in alerts if alert.number is not None]:
            with suppress(*STORE_ERRORS):
                box.note_sent(stored, self.composer.destination.key, now)
                self.taken_unrecorded.difference_update(stored)

    def _note_failed(self, box: AlertBox, alerts: list[Alert], refusal: Refusal) -> None:
        destination = self.composer.destination
        self.failed_unrecorded.update(alerts)
        if stored := [alert for alert in alerts if alert.number is not None]:
            with suppress(*STORE_ERRORS):
                box.note_failed(stored, destination.key, f"{destination.name} did not take it: {refusal.cause}.")
                self.failed_unrecorded.difference_update(stored)


class Notifier:
    def __init__(self, destinations: Sequence[Destination], app_url: str) -> None:
        self.destinations = tuple(destinations)
        self._couriers = [_Courier(Composer(destination, app_url)) for destination in destinations]

    @classmethod
    def from_environment(cls, environment: Mapping[str, str], port: int = DEFAULT_PORT) -> "Notifier":
        """Links go to BEACON_URL, or else to that port of this machine."""
        app_url = (environment.get("BEACON_URL") or f"http://localhost:{port}").rstrip("/")
        return cls(parse_destinations(environment.get("BEACON_NOTIFY", "")), app_url)

    def deliver(self, store: Workspace, now: pd.Timestamp, unstored: Sequence[Alert] = ()) -> dict[str, Delivery]:
        """Send what is owed, with any alerts that could not be stored. Return what each destination did, by name."""
        if not self._couriers:
            return {}
        with store.lock_if_possible("alerts"), ThreadPoolExecutor(len(self._couriers)) as pool:
            deliveries = pool.map(lambda courier: courier.deliver(store.alerts, unstored, now), self._couriers)
            return dict(zip((each.name for each in self.destinations), deliveries, strict=True))

    def send_test(self) -> dict[str, Refusal | None]:
        """Send a test to each destination, and return by name why it did not take it."""
        test = Alert("Test", "This is a test of BEACON's alerts. Nothing is wrong.")
        composers = [courier.composer for courier in self._couriers]
        return {each.destination.name: each.destination.send(each.digest([test])) for each in composers}
