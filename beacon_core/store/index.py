"""What the workspace knows of its events without reading their messages. A version changes whenever its event may."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from beacon_core.store.connection import transaction
from beacon_core.store.rows import ColumnKind, as_frame, as_time, microseconds, scalar

# Random, so that none comes twice even after a restore; and short enough for a sum of them to be exact.
NEW_VERSION = "random() >> 30"
_NO_LIMIT = -(2**62)
_LATER: dict[str, ColumnKind] = {"event_id": "text", "summary": "number"}
# Those that may have a label by a time. Any public summary shows how far the record of the others reaches.
_GRADABLE = """FROM events WHERE messages AND (ends <= ? OR NOT dated OR summaries
    OR event_id IN (SELECT event_id FROM outcomes JOIN imports ON id = import WHERE undone IS NULL))"""


class Census(NamedTuple):
    """How many messages there are, and how many of them are public summaries or simulated."""

    messages: int
    summaries: int
    simulated: int


@dataclass(frozen=True, eq=False)
class Listed:
    """`events` is by id, in the order of a message table, with `version` and `has_summaries`.

    `feed_version` changes with any public summary of the workspace, whatever its event.
    """

    events: pd.DataFrame
    census: Census
    first_end: pd.Timestamp | None
    feed_version: int


@dataclass(frozen=True)
class EventIndex:
    path: Path

    def listed(self, open_at: pd.Timestamp | None) -> Listed:
        """Return the events that are not over at a time, or all."""
        since, chosen = _NO_LIMIT if open_at is None else microseconds(open_at), "FROM events WHERE ends >= ?"
        with transaction(self.path) as db:
            query = f"SELECT event_id, version, summaries {chosen} ORDER BY length(event_id), event_id"
            rows = db.execute(query, (since,)).fetchall()
            query = f"SELECT min(ends), total(messages), total(summaries), total(simulated) {chosen}"
            first_end, *counts = db.execute(query, (since,)).fetchone()
            feed_version = int(scalar(db, "SELECT total(version) FROM events WHERE summaries"))
        events = as_frame(rows, {"event_id": "text", "version": "number", "has_summaries": "number"})
        events = events.astype({"version": "int64", "has_summaries": bool}).set_index("event_id")
        return Listed(events, Census(*map(int, counts)), as_time(first_end), feed_version)

    def newest_written(self, by: pd.Timestamp) -> pd.Timestamp | None:
        """Return when the last message before a time was written."""
        query = "SELECT created FROM messages WHERE +live AND created <= ? ORDER BY created DESC LIMIT 1"
        with transaction(self.path) as db:
            return as_time(scalar(db, query, microseconds(by)))

    def written_after(self, time: pd.Timestamp) -> pd.DataFrame:
        """Return `event_id` and `summary` for each message that is dated after a time."""
        query = "SELECT event_id, summary FROM messages WHERE +live AND created > ?"
        with transaction(self.path) as db:
            return as_frame(db.execute(query, (microseconds(time),)).fetchall(), _LATER)

    def gradable(self, by: pd.Timestamp) -> list[str]:
        """Return the ids of the events that a track record up to a time needs."""
        with transaction(self.path) as db:
            return [row[0] for row in db.execute(f"SELECT event_id {_GRADABLE}", (microseconds(by),))]

    def gradable_version(self, by: pd.Timestamp) -> tuple:
        """Return a value that changes when those events or their outcomes do."""
        outcomes = "SELECT total(outcomes.rowid) FROM outcomes JOIN imports ON id = import WHERE undone IS NULL"
        with transaction(self.path) as db:
            return scalar(db, f"SELECT total(version) {_GRADABLE}", microseconds(by)), scalar(db, outcomes)


def renew_versions(db: sqlite3.Connection, import_number: int | None) -> None:
    """Give a new version to each event of an import. Even a repeated message may bring a radius, or break a silence."""
    delivered = "SELECT event_id FROM deliveries JOIN messages ON id = message WHERE import = ?"
    db.execute(f"UPDATE events SET version = {NEW_VERSION} WHERE event_id IN ({delivered})", (import_number,))
