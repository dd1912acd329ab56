"""Alerts wait here until every destination has taken them."""

import sqlite3
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from beacon_core.store.connection import transaction
from beacon_core.store.rows import as_frame, microseconds
from beacon_core.triage.alerts import Alert, Key


@dataclass(frozen=True)
class AlertBox:
    path: Path

    def raise_alarms(self, standing: dict[Key, Alert], is_dormant: Callable[[Key], bool], now: pd.Timestamp) -> int:
        """Add an alert for each alarm that was not standing last time. Returns how many. Dormant ones are kept."""
        with transaction(self.path) as db:
            before = _raised(db)
        if set(standing) <= before and all(is_dormant(key) for key in before - set(standing)):
            return 0
        with transaction(self.path, write=True) as db:
            before = _raised(db)
            new = [alert for key, alert in standing.items() if key not in before]
            add_alerts(db, new, now)
            db.execute("DELETE FROM raised")
            db.executemany("INSERT INTO raised VALUES (?, ?, ?)", {*standing, *filter(is_dormant, before)})
        return len(new)

    def waiting_for(self, destination: str) -> dict[int, Alert]:
        """The newest first, since a long digest names only its first ones."""
        query = """SELECT id, headline, text, event_id FROM alerts WHERE delivered IS NULL
            AND id NOT IN (SELECT alert FROM alerts_sent WHERE destination = ?) ORDER BY raised DESC, id"""
        with transaction(self.path) as db:
            return {number: Alert(*rest) for number, *rest in db.execute(query, (destination,))}

    def note_sent(self, numbers: Collection[int], destination: str) -> None:
        with transaction(self.path, write=True) as db:
            db.executemany("INSERT OR IGNORE INTO alerts_sent VALUES (?, ?)", ((at, destination) for at in numbers))

    def note_failed(self, numbers: Collection[int], failure: str) -> None:
        with transaction(self.path, write=True) as db:
            db.executemany("UPDATE alerts SET failure = ? WHERE id = ?", ((failure, at) for at in numbers))

    def close_delivered(self, destinations: Collection[str], now: pd.Timestamp) -> None:
        """Those that all of today's destinations have. A destination that is added later does not get them."""
        with transaction(self.path, write=True) as db:
            db.execute(
                f"""UPDATE alerts SET delivered = ?, failure = '' WHERE delivered IS NULL AND ? = (SELECT count(*)
                FROM alerts_sent WHERE alert = alerts.id AND destination IN ({", ".join("?" * len(destinations))}))""",
                (microseconds(now), len(destinations), *destinations),
            )

    def count_waiting(self) -> int:
        with transaction(self.path) as db:
            return db.execute("SELECT count(*) FROM alerts WHERE delivered IS NULL").fetchone()[0]

    def latest(self, count: int) -> pd.DataFrame:
        query = "SELECT raised, headline, text, delivered, failure FROM alerts ORDER BY id DESC LIMIT ?"
        with transaction(self.path) as db:
            rows = db.execute(query, (count,)).fetchall()
        return as_frame(
            rows, {"raised": "time", "headline": "text", "text": "text", "delivered": "time", "failure": "text"}
        )


def add_alerts(db: sqlite3.Connection, alerts: Collection[Alert], now: pd.Timestamp) -> None:
    rows = ((microseconds(now), alert.headline, alert.text, alert.event_id) for alert in alerts)
    db.executemany("INSERT INTO alerts (raised, headline, text, event_id) VALUES (?, ?, ?, ?)", rows)


def _raised(db: sqlite3.Connection) -> set[Key]:
    """An event that has been joined with another goes on under that one's id."""
    query = """SELECT coalesce(aliases.event_id, raised.event_id), kind, occasion
        FROM raised LEFT JOIN aliases ON alias = raised.event_id"""
    return set(map(Key._make, db.execute(query)))
