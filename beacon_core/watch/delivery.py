"""Send the stored alerts to every destination, and retry those that fail.

`Notifier` is the entry point. It keeps a `_Sender` for each destination, which tracks what is still to be sent there.
The sender's `_Formatter` fits alerts into messages of the size that the destination takes.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from beacon_core.formatting import CONTROL_CHARACTERS, format_count, format_pc
from beacon_core.store.alerts import Alert, AlertLog
from beacon_core.store.connection import STORE_ERRORS
from beacon_core.store.workspace import Workspace
from beacon_core.watch.destinations import Destination, Message, Refusal, parse_destinations

_MAX_IN_A_DIGEST = 100
_SMS_CHARACTERS = 160
# In characters. Some services count the title as part of the body.
_ROOM_FOR_TITLE, _ROOM_FOR_WORDS, _LONGEST_BRIEF_NAME = 150, 250, 20
# A chat service would turn these into links, mentions and emphasis. Their look-alikes do nothing.
_INERT = str.maketrans("<>[]*`~|@", "\u2039\u203a()\u2217'\u223c\u00a6\uff20")

_DEFAULT_PORT = 8501
_FIRST_PAUSE, _LONGEST_PAUSE = pd.Timedelta(seconds=30), pd.Timedelta(hours=1)
# Limits for one round. After MAX_SMS, one more SMS counts the remaining alerts. After _MAX_REFUSED_ALONE single alerts
# are refused, the destination is taken to be at fault, and the rest are not tried.
MAX_SMS, _MAX_REFUSED_ALONE = 20, 5


@dataclass(frozen=True)
class _Formatter:
    """Writes alerts as messages for one destination, with links to the app at `app_url`."""

    destination: Destination
    app_url: str

    @property
    def is_sms(self) -> bool:
        """Whether the service takes too little for a whole alert, so that each goes alone and in brief."""
        return self.destination.max_characters < _ROOM_FOR_TITLE + _ROOM_FOR_WORDS

    def count_that_fit(self, alerts: Sequence[Alert]) -> int:
        """Return how many of the first alerts one message can hold, which is at least one."""
        if self.is_sms:
            return 1
        room, count = self.destination.max_characters - _ROOM_FOR_TITLE, 0
        for alert in alerts[:_MAX_IN_A_DIGEST]:
            room -= len(self._entry(alert)) + 2
            count += room >= 0
        return max(count, 1)

    def digest(self, alerts: Sequence[Alert]) -> Message:
        """Return one message that holds all these alerts."""
        if self.is_sms:
            return self.brief(alerts[0])
        kinds = ", ".join(f"{headline}: {count}" for headline, count in Counter(a.headline for a in alerts).items())
        title = alerts[0].headline if len(alerts) == 1 else f"{format_count(len(alerts), 'alert')} ({kinds})"
        events = [fields for alert in alerts if (fields := self._fields(alert))]
        return Message(f"BEACON: {title}", "\n\n".join(map(self._entry, alerts)), events)

    def brief(self, alert: Alert) -> Message:
        """Return an alert as short as an SMS: the Pc, the deadline, the objects, and the link if there is room."""
        text = alert.text
        if facts := alert.facts:
            deadline = f", deadline {facts.deadline[:16].replace('T', ' ')} UTC" if facts.deadline else ""
            named = [f"{name[:_LONGEST_BRIEF_NAME]} ({number})".strip() for number, name in facts.objects if number]
            pc = "unknown" if facts.pc is None else format_pc(facts.pc)
            text = f"{'Simulated ' if facts.simulated else ''}Pc {pc}{deadline}. {' / '.join(named) or alert.event_id}"
        room = min(self.destination.max_characters, _SMS_CHARACTERS)
        body = self._as_text(f"BEACON: {alert.headline}. {text}")[:room]
        linked = f"{body}\n{self._link(alert)}"
        return Message("", linked if len(linked) <= room else body, [])

    def remainder(self, alerts: Sequence[Alert]) -> Message:
        """Return a message that only counts these alerts."""
        return Message("", f"BEACON: and {format_count(len(alerts), 'more alert')}.\n{self.app_url}/", [])

    def _entry(self, alert: Alert) -> str:
        link = f"\n{self._link(alert)}"
        room = max(self.destination.max_characters - _ROOM_FOR_TITLE - len(link), _ROOM_FOR_WORDS)
        return f"{alert.headline}. {self._as_text(alert.text)}"[:room] + link

    def _fields(self, alert: Alert) -> dict[str, Any] | None:
        """Return the event's fields for a JSON webhook, or None if the alert is not about an event."""
        if (facts := alert.facts) is None:
            return None
        return {
            "id": alert.event_id,
            "objects": [{"id": number, "name": name} for number, name in facts.objects],
            **{name: getattr(facts, name) for name in ("band", "pc", "tca", "deadline", "reason", "simulated")},
            "link": self._link(alert),
        }

    def _link(self, alert: Alert) -> str:
        if not alert.event_id:
            return f"{self.app_url}/"
        return f"{self.app_url}/event?{urlencode({'event': alert.event_id, 'data': 'Workspace'})}"

    def _as_text(self, text: str) -> str:
        """Replace the characters that a chat service would read as markup. Apprise escapes text for e-mail itself."""
        text = re.sub(CONTROL_CHARACTERS, "?", text)
        return text.translate(_INERT).replace("://", ":/\u2060/") if self.destination.is_chat else text


@dataclass
class Delivery:
    """What one destination took or refused in a round. It is `behind` if any alert is still to be sent to it."""

    taken: int = 0
    refusal: Refusal | None = None
    behind: bool = False


@dataclass
class _Sender:
    """Delivers to one destination. It remembers any success or failure that could not be written to the workspace."""

    formatter: _Formatter
    taken_unrecorded: set[Alert] = field(default_factory=set)
    failed_unrecorded: set[Alert] = field(default_factory=set)
    pause: pd.Timedelta = _FIRST_PAUSE / 2
    retry_at: pd.Timestamp | None = None

    def deliver(self, alert_log: AlertLog, unstored: Sequence[Alert], now: pd.Timestamp) -> Delivery:
        """Send new alerts at once. Retry failed ones separately, after a pause that doubles with each refusal."""
        key, delivery = self.formatter.destination.key, Delivery()
        owed = [(alert, False) for alert in unstored]
        with suppress(*STORE_ERRORS):
            alert_log.add_destination(key)
        with suppress(*STORE_ERRORS):
            owed += alert_log.owed_to(key, now)
        fresh, failed, taken = list[Alert](), list[Alert](), list[Alert]()
        for alert, has_failed in owed:
            is_retry = has_failed or alert in self.failed_unrecorded
            (taken if alert in self.taken_unrecorded else failed if is_retry else fresh).append(alert)
        self._note_taken(alert_log, taken, now)

        self._send(alert_log, fresh, delivery, now)
        if delivery.taken or self.retry_at is None or now >= self.retry_at:
            self._send(alert_log, failed, delivery, now, is_retry=True)
        delivery.behind = delivery.taken < len(fresh) + len(failed)
        if delivery.refusal is not None:
            self.pause = min(2 * self.pause, _LONGEST_PAUSE)
            self.retry_at = now + self.pause
        elif not delivery.behind:
            self.pause, self.retry_at = _FIRST_PAUSE / 2, None
        return delivery

    def _send(
        self, alert_log: AlertLog, alerts: list[Alert], delivery: Delivery, now: pd.Timestamp, *, is_retry: bool = False
    ) -> None:
        """Send alerts as digests, and record in `delivery` how that went.

        A digest that is refused as too large is halved, and a single alert that is refused is sent in brief. A service
        may refuse a large message with any status, so a digest that fails on a retry is sent one alert at a time.
        """
        formatter, send = self.formatter, self.formatter.destination.send
        most, refused_alone = _MAX_IN_A_DIGEST, 0
        while alerts:
            if formatter.is_sms and delivery.taken >= MAX_SMS:
                count, refusal = len(alerts), send(formatter.remainder(alerts))
            else:
                count = formatter.count_that_fit(alerts[:most])
                refusal = send(formatter.digest(alerts[:count]))
                if refusal is not None and (refusal.is_about_the_message or is_retry) and count > 1:
                    most = count // 2 if refusal.is_about_the_message else 1
                    continue
                if refusal is not None and refusal.is_about_the_message and not formatter.is_sms:
                    refusal = send(formatter.brief(alerts[0]))

            if refusal is None:
                delivery.taken += count
                self._note_taken(alert_log, alerts[:count], now)
            else:
                refused_alone += 1
                if not refusal.is_about_the_message or refused_alone >= _MAX_REFUSED_ALONE:
                    count = len(alerts)
                delivery.refusal = refusal
                self._note_failed(alert_log, alerts[:count], refusal)
            alerts = alerts[count:]

    def _note_taken(self, alert_log: AlertLog, alerts: list[Alert], now: pd.Timestamp) -> None:
        self.taken_unrecorded.update(alerts)
        self.failed_unrecorded.difference_update(alerts)
        if stored := [alert for alert in alerts if alert.number is not None]:
            with suppress(*STORE_ERRORS):
                alert_log.record_sent(stored, self.formatter.destination.key, now)
                self.taken_unrecorded.difference_update(stored)

    def _note_failed(self, alert_log: AlertLog, alerts: list[Alert], refusal: Refusal) -> None:
        destination = self.formatter.destination
        self.failed_unrecorded.update(alerts)
        if stored := [alert for alert in alerts if alert.number is not None]:
            with suppress(*STORE_ERRORS):
                alert_log.record_failed(
                    stored, destination.key, f"{destination.name} did not take it: {refusal.cause}."
                )
                self.failed_unrecorded.difference_update(stored)


class Notifier:
    """Sends alerts to all the destinations, in parallel."""

    def __init__(self, destinations: Sequence[Destination], app_url: str) -> None:
        self.destinations = tuple(destinations)
        self._senders = [_Sender(_Formatter(destination, app_url)) for destination in destinations]

    @classmethod
    def from_environment(cls, environment: Mapping[str, str], port: int = _DEFAULT_PORT) -> "Notifier":
        """Return a notifier for the addresses in BEACON_NOTIFY. Links go to BEACON_URL, or else to that local port."""
        app_url = (environment.get("BEACON_URL") or f"http://localhost:{port}").rstrip("/")
        return cls(parse_destinations(environment.get("BEACON_NOTIFY", "")), app_url)

    def deliver(self, store: Workspace, now: pd.Timestamp, unstored: Sequence[Alert] = ()) -> dict[str, Delivery]:
        """Send the waiting alerts, and any that could not be stored. Return what each destination did, by name."""
        if not self._senders:
            return {}
        with store.lock_if_possible("alerts"), ThreadPoolExecutor(len(self._senders)) as pool:
            deliveries = pool.map(lambda sender: sender.deliver(store.alerts, unstored, now), self._senders)
            return dict(zip((each.name for each in self.destinations), deliveries, strict=True))

    def send_test(self) -> dict[str, Refusal | None]:
        """Send a test to each destination. Return by name its refusal, or None if it took the test."""
        test = Alert("Test", "This is a test of BEACON's alerts. Nothing is wrong.")
        formatters = [sender.formatter for sender in self._senders]
        return {each.destination.name: each.destination.send(each.digest([test])) for each in formatters}
