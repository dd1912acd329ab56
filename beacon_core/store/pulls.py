"""The record of what was asked of Space-Track. Every process reads it, so the limits hold across them and restarts."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from beacon_core.store.connection import transaction
from beacon_core.store.rows import as_time, microseconds, scalar
from beacon_core.triage.pulls import Feed, Outcome, Pull

# Ids may not appear strictly in order, so each pull asks again from this many rows back.
OVERLAP_ROWS = 100
_KEPT = pd.Timedelta(days=30)
_COLUMNS = "id, feed, event_id, started, outcome, asked, new_messages, detail, login_mark"


@dataclass(frozen=True)
class Page:
    """The ids of the rows that an import brings."""

    feed: Feed
    cdm_ids: tuple[int, ...]


@dataclass(frozen=True)
class PullLog:
    path: Path

    def since(self, start: pd.Timestamp) -> list[Pull]:
        """Oldest first."""
        with transaction(self.path) as db:
            rows = db.execute(f"SELECT {_COLUMNS} FROM pulls WHERE started >= ? ORDER BY id", (microseconds(start),))
            return [
                Pull(number, Feed(feed), event_id, pd.Timestamp(as_time(started)), Outcome(outcome), bool(asked), *rest)
                for number, feed, event_id, started, outcome, asked, *rest in rows
            ]

    def begin(self, feed: Feed, event_id: str, now: pd.Timestamp) -> int:
        with transaction(self.path, write=True) as db:
            db.execute("DELETE FROM pulls WHERE started < ?", (microseconds(now - _KEPT),))
            statement = "INSERT INTO pulls (feed, event_id, started, outcome) VALUES (?, ?, ?, ?) RETURNING id"
            return db.execute(statement, (feed, event_id, microseconds(now), Outcome.UNFINISHED)).fetchall()[0][0]

    def mark_asked(self, number: int, now: pd.Timestamp) -> None:
        """Before the query goes out, so that one that is killed still counts."""
        with transaction(self.path, write=True) as db:
            db.execute("UPDATE pulls SET asked = 1, started = ? WHERE id = ?", (microseconds(now), number))

    def finish(
        self, number: int, outcome: Outcome, new_messages: int, detail: str = "", login_mark: int | None = None
    ) -> None:
        with transaction(self.path, write=True) as db:
            statement = "UPDATE pulls SET outcome = ?, new_messages = ?, detail = ?, login_mark = ? WHERE id = ?"
            db.execute(statement, (outcome, new_messages, detail, login_mark, number))

    def requests_since(self, start: pd.Timestamp) -> list[pd.Timestamp]:
        with transaction(self.path) as db:
            rows = db.execute("SELECT at FROM requests WHERE at > ? ORDER BY at", (microseconds(start),))
            return [pd.Timestamp(as_time(at)) for (at,) in rows]

    def note_request(self, now: pd.Timestamp) -> None:
        with transaction(self.path, write=True) as db:
            db.execute("DELETE FROM requests WHERE at < ?", (microseconds(now - pd.Timedelta(days=1)),))
            db.execute("INSERT INTO requests VALUES (?)", (microseconds(now),))

    def newest_ids(self, feed: Feed) -> set[int]:
        with transaction(self.path) as db:
            return {row[0] for row in db.execute("SELECT cdm_id FROM pulled WHERE feed = ?", (feed,))}


def note_page(db: sqlite3.Connection, page: Page) -> None:
    """Call it in the import's own transaction: the cursor moves with the messages, or not at all."""
    db.executemany("INSERT OR IGNORE INTO pulled VALUES (?, ?)", ((page.feed, cdm_id) for cdm_id in page.cdm_ids))
    query = "SELECT cdm_id FROM pulled WHERE feed = ? ORDER BY cdm_id DESC LIMIT 1 OFFSET ?"
    db.execute(
        "DELETE FROM pulled WHERE feed = ? AND cdm_id <= ?", (page.feed, scalar(db, query, page.feed, OVERLAP_ROWS))
    )
