"""The alerts, the alarms that have had one, and which destination has taken which."""

import json
import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from beacon_core.store.connection import transaction
from beacon_core.store.rows import as_frame, microseconds, scalar

# For this long, an alert that another destination has taken is still owed although its alarm is over.
_OWED_FOR = pd.Timedelta(days=7)
# An event that has been joined with another goes on under that one's id.
_KEY = "coalesce((SELECT event_id FROM aliases WHERE alias = raised.event_id), event_id), kind, occasion"


class AlarmKey(NamedTuple):
    """What makes an alarm the same one as before. These are stored."""

    event_id: str
    kind: str
    occasion: str


class Urgency(NamedTuple):
    """How an event stood at an alert. A `pc` of 0 means that it had none."""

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
    """The `headline` is our own words alone, since it becomes a subject line. `number` is its id once it is stored."""

    headline: str
    text: str
    event_id: str = ""
    facts: EventFacts | None = None
    urgency: Urgency = field(default=Urgency(), compare=False)
    number: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class AlertLog:
    path: Path

    def alerted(self) -> dict[AlarmKey, Urgency]:
        """Return the alarms that have had an alert, and how each stood at its last one."""
        with transaction(self.path) as db:
            rows = db.execute(f"SELECT {_KEY}, pc, has_full_message, in_alarm_window FROM raised ORDER BY pc DESC")
            return {AlarmKey(*row[:3]): Urgency(row[3], bool(row[4]), bool(row[5])) for row in rows}

    def add(self, due: Mapping[AlarmKey, Alert], ended: Collection[AlarmKey], now: pd.Timestamp) -> None:
        """Store the alerts that are due, and forget the alarms that have ended, so that their return is news."""
        if not (due or ended):
            return
        with transaction(self.path, write=True) as db:
            replaced, rows = {*due, *ended}, db.execute(f"SELECT rowid, {_KEY} FROM raised").fetchall()
            db.executemany("DELETE FROM raised WHERE rowid = ?", (row[:1] for row in rows if row[1:] in replaced))
            for key, alert in due.items():
                values = (*key, add_alert(db, alert, now), *alert.urgency)
                db.execute("INSERT INTO raised VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def add_destination(self, destination: str) -> None:
        """Note a destination that is new. It is owed every alert from here on."""
        with transaction(self.path) as db:
            if scalar(db, "SELECT 1 FROM destinations WHERE destination = ?", destination):
                return
        with transaction(self.path, write=True) as db:
            db.execute("INSERT OR IGNORE INTO destinations SELECT ?, coalesce(max(id), 0) FROM alerts", (destination,))

    def owed_to(self, destination: str, now: pd.Timestamp) -> list[tuple[Alert, bool]]:
        """Return the alerts that it has not taken, newest first, and whether each has failed there before.

        A new destination is owed those that nobody has taken, and those whose alarm still stands.
        """
        query = """SELECT id, headline, text, event_id, facts,
                EXISTS (SELECT 1 FROM alerts_failed WHERE alert = id AND destination = ?1) FROM alerts
            WHERE NOT EXISTS (SELECT 1 FROM alerts_sent WHERE alert = id AND destination = ?1)
            AND (delivered IS NULL OR id IN (SELECT alert FROM raised)
                OR (raised >= ?2 AND id > (SELECT after_alert FROM destinations WHERE destination = ?1)))
            ORDER BY raised DESC, id"""
        with transaction(self.path) as db:
            rows = db.execute(query, (destination, microseconds(now - _OWED_FOR))).fetchall()
        return [
            (Alert(headline, text, event_id, _facts(facts), number=number), bool(has_failed))
            for number, headline, text, event_id, facts, has_failed in rows
        ]

    def record_sent(self, alerts: Collection[Alert], destination: str, now: pd.Timestamp) -> None:
        with transaction(self.path, write=True) as db:
            for number in (alert.number for alert in alerts):
                db.execute("INSERT OR IGNORE INTO alerts_sent VALUES (?, ?)", (number, destination))
                db.execute("DELETE FROM alerts_failed WHERE alert = ? AND destination = ?", (number, destination))
                db.execute(
                    "UPDATE alerts SET delivered = coalesce(delivered, ?) WHERE id = ?", (microseconds(now), number)
                )

    def record_failed(self, alerts: Collection[Alert], destination: str, cause: str) -> None:
        with transaction(self.path, write=True) as db:
            rows = ((alert.number, destination, cause) for alert in alerts)
            db.executemany("REPLACE INTO alerts_failed VALUES (?, ?, ?)", rows)

    def latest(self, count: int) -> pd.DataFrame:
        """Return the newest alerts. `delivered` is when one was first taken, and `failure` who has not taken it."""
        query = """SELECT raised, headline, text, delivered,
            coalesce((SELECT group_concat(cause, ' ') FROM alerts_failed WHERE alert = id), '')
            FROM alerts ORDER BY id DESC LIMIT ?"""
        with transaction(self.path) as db:
            rows = db.execute(query, (count,)).fetchall()
        return as_frame(
            rows, {"raised": "time", "headline": "text", "text": "text", "delivered": "time", "failure": "text"}
        )


def add_alert(db: sqlite3.Connection, alert: Alert, now: pd.Timestamp) -> int | None:
    """Store an alert, and return its number."""
    facts = alert.facts and json.dumps(asdict(alert.facts))
    statement = "INSERT INTO alerts (raised, headline, text, event_id, facts) VALUES (?, ?, ?, ?, ?)"
    return db.execute(statement, (microseconds(now), alert.headline, alert.text, alert.event_id, facts)).lastrowid


def _facts(stored: str | None) -> EventFacts | None:
    if stored is None:
        return None
    fields = json.loads(stored)
    return EventFacts(**fields | {"objects": tuple(map(tuple, fields["objects"]))})
