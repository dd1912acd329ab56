"""Which standing alarms each destination has been told of, and the log of the alerts that were sent."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from beacon_core.store.connection import transaction
from beacon_core.store.rows import StorePart, as_frame, as_time, microseconds

# An event that has been joined with another goes on under that one's id.
_KEY = "coalesce((SELECT event_id FROM aliases WHERE alias = told.event_id), event_id), kind, occasion"
_OF_A_DESTINATION = "destination IN (?, '')"


class AlarmKey(NamedTuple):
    """An alarm's cause, by which it gets only one alert. These values are stored."""

    event_id: str
    kind: str
    occasion: str


class Urgency(NamedTuple):
    """The facts about an event whose change repeats its alert. A `pc` of 0 means that it had none."""

    pc: float = 0.0
    has_full_message: bool = False
    in_alarm_window: bool = False


class Told(NamedTuple):
    """When an alarm was last sent to a destination, and the urgency of the last alert that it took, if any."""

    at: pd.Timestamp
    urgency: Urgency | None


class AlertLog(StorePart):
    def told(self, destination: str) -> dict[AlarmKey, Told]:
        """Return the alarms that a destination has been sent, in the order in which they were last tried."""
        query = f"""SELECT {_KEY}, at, pc, has_full_message, in_alarm_window FROM told
            WHERE {_OF_A_DESTINATION} ORDER BY rowid"""
        return {
            AlarmKey(*key): Told(as_time(at), None if pc is None else Urgency(pc, bool(is_full), bool(in_window)))
            for *key, at, pc, is_full, in_window in self._rows(query, destination)
        }

    def record(self, destination: str, changes: Mapping[AlarmKey, Told | None]) -> None:
        """Store what a destination has been sent. None forgets an alarm that has ended, so that a return alerts."""
        with transaction(self.path, write=True) as db:
            for key, told in changes.items():
                db.execute(f"DELETE FROM told WHERE {_OF_A_DESTINATION} AND ({_KEY}) = (?, ?, ?)", (destination, *key))
                if told is not None:
                    values = (destination, *key, microseconds(told.at), *(told.urgency or [None] * 3))
                    db.execute("INSERT INTO told VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)

    def log(self, sent_to: str, alerts: Iterable[tuple[str, str, str]], now: pd.Timestamp) -> None:
        """Log alerts as sent. Each is its headline, its text and its event's id."""
        statement = (
            "INSERT INTO alerts (headline, text, event_id, sent_to, raised, delivered) VALUES (?, ?, ?, ?, ?5, ?5)"
        )
        with transaction(self.path, write=True) as db:
            db.executemany(statement, ((*alert, sent_to, microseconds(now)) for alert in alerts))

    def latest(self, count: int) -> pd.DataFrame:
        """Return the newest entries of the log."""
        rows = self._rows("SELECT raised, sent_to, headline, text FROM alerts ORDER BY id DESC LIMIT ?", count)
        return as_frame(rows, {"at": "time", "sent_to": "text", "headline": "text", "text": "text"})
