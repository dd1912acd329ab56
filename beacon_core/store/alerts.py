"""Stored alerts, the alarms that have already had one, and which alerts each destination has received."""

import json
import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import pandas as pd

from beacon_core.store.connection import transaction
from beacon_core.store.rows import StorePart, as_frame, microseconds

# For this long, an alert that another destination has taken is still owed although its alarm is over.
_OWED_FOR = pd.Timedelta(days=7)
# An event that has been joined with another goes on under that one's id.
_KEY = "coalesce((SELECT event_id FROM aliases WHERE alias = raised.event_id), event_id), kind, occasion"


class AlarmKey(NamedTuple):
    """What identifies an alarm, so that it gets only one alert. These values are stored."""

    event_id: str
    kind: str
    occasion: str


class Urgency(NamedTuple):
    """An event's state when its alert was raised. A `pc` of 0 means that it had none."""

    pc: float = 0.0
    has_full_message: bool = False
    in_alarm_window: bool = False


@dataclass(frozen=True)
class EventFacts:
    """What an alert says of its event. Times are in ISO 8601, and None where the messages have no dates."""

    objects: tuple[tuple[str, str], ...]  # the number and name of the primary, then of the secondary
    band: str
    pc: float | None
    tca: str | None
    deadline: str | None
    reason: str
    simulated: bool


@dataclass(frozen=True)
class Alert:
    """A notification to send. `number` is its id once it is stored.

    The `headline` becomes a subject line, so it holds no text from messages or users.
    """

    headline: str
    text: str
    event_id: str = ""
    facts: EventFacts | None = None
    urgency: Urgency = field(default=Urgency(), compare=False)
    number: int | None = field(default=None, compare=False)


class AlertLog(StorePart):
    def alerted(self) -> dict[AlarmKey, Urgency]:
        """Return the alarms that have had an alert, each with its event's state at the last one."""
        rows = self._rows(f"SELECT {_KEY}, pc, has_full_message, in_alarm_window FROM raised ORDER BY pc DESC")
        return {AlarmKey(*row[:3]): Urgency(row[3], bool(row[4]), bool(row[5])) for row in rows}

    def add(self, due: Mapping[AlarmKey, Alert], ended: Collection[AlarmKey], now: pd.Timestamp) -> None:
        """Store the alerts that are due, and forget the alarms that have ended, so that a return alerts again."""
        if not (due or ended):
            return
        with transaction(self.path, write=True) as db:
            replaced, rows = {*due, *ended}, db.execute(f"SELECT rowid, {_KEY} FROM raised").fetchall()
            db.executemany("DELETE FROM raised WHERE rowid = ?", (row[:1] for row in rows if row[1:] in replaced))
            for key, alert in due.items():
                values = (*key, add_alert(db, alert, now), *alert.urgency)
                db.execute("INSERT INTO raised VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def add_destination(self, destination: str) -> None:
        """Register a destination if it is new. It is owed every alert from now on."""
        if not self._value("SELECT 1 FROM destinations WHERE destination = ?", destination):
            self._write("INSERT OR IGNORE INTO destinations SELECT ?, coalesce(max(id), 0) FROM alerts", destination)

    def owed_to(self, destination: str, now: pd.Timestamp) -> list[tuple[Alert, bool]]:
        """Return the alerts that a destination has not received, newest first, and whether each has failed there.

        A new destination is also owed the earlier alerts that no other has received, or whose alarm is still active.
        """
        query = """SELECT id, headline, text, event_id, facts,
                EXISTS (SELECT 1 FROM alerts_failed WHERE alert = id AND destination = ?1) FROM alerts
            WHERE NOT EXISTS (SELECT 1 FROM alerts_sent WHERE alert = id AND destination = ?1)
            AND (delivered IS NULL OR id IN (SELECT alert FROM raised)
                OR (raised >= ?2 AND id > (SELECT after_alert FROM destinations WHERE destination = ?1)))
            ORDER BY raised DESC, id"""
        rows = self._rows(query, destination, microseconds(now - _OWED_FOR))
        return [
            (Alert(headline, text, event_id, _facts_from_json(facts), number=number), bool(has_failed))
            for number, headline, text, event_id, facts, has_failed in rows
        ]

    def record_sent(self, alerts: Collection[Alert], destination: str, now: pd.Timestamp) -> None:
        mark_delivered = "UPDATE alerts SET delivered = coalesce(delivered, ?) WHERE id = ?"
        with transaction(self.path, write=True) as db:
            for alert in alerts:
                db.execute("INSERT OR IGNORE INTO alerts_sent VALUES (?, ?)", (alert.number, destination))
                db.execute("DELETE FROM alerts_failed WHERE alert = ? AND destination = ?", (alert.number, destination))
                db.execute(mark_delivered, (microseconds(now), alert.number))

    def record_failed(self, alerts: Collection[Alert], destination: str, cause: str) -> None:
        with transaction(self.path, write=True) as db:
            rows = ((alert.number, destination, cause) for alert in alerts)
            db.executemany("REPLACE INTO alerts_failed VALUES (?, ?, ?)", rows)

    def latest(self, count: int) -> pd.DataFrame:
        """Return the newest alerts.

        `delivered` is when each was first received, and `failure` why any delivery failed.
        """
        query = """SELECT raised, headline, text, delivered,
            coalesce((SELECT group_concat(cause, ' ') FROM alerts_failed WHERE alert = id), '')
            FROM alerts ORDER BY id DESC LIMIT ?"""
        rows = self._rows(query, count)
        return as_frame(
            rows, {"raised": "time", "headline": "text", "text": "text", "delivered": "time", "failure": "text"}
        )


def add_alert(db: sqlite3.Connection, alert: Alert, now: pd.Timestamp) -> int | None:
    """Store an alert, and return its number."""
    facts = alert.facts and json.dumps(asdict(alert.facts))
    statement = "INSERT INTO alerts (raised, headline, text, event_id, facts) VALUES (?, ?, ?, ?, ?)"
    return db.execute(statement, (microseconds(now), alert.headline, alert.text, alert.event_id, facts)).lastrowid


def _facts_from_json(stored: str | None) -> EventFacts | None:
    if stored is None:
        return None
    fields = json.loads(stored)
    return EventFacts(**fields | {"objects": tuple(map(tuple, fields["objects"]))})
