"""What the workspace knows of its events without reading their messages. A version changes whenever its event may."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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
        # Each column comes as one text, which is several times as quick as a row an event.
        query = """SELECT group_concat(event_id, char(31)), group_concat(version, char(31)),
            group_concat(summaries, char(31)), min(ends), total(messages), total(summaries), total(simulated)
            FROM events WHERE ends >= ?"""
        with transaction(self.path) as db:
            row = db.execute(query, (_NO_LIMIT if open_at is None else microseconds(open_at),)).fetchone()
            feed_version = int(scalar(db, "SELECT total(version) FROM events WHERE summaries"))
        ids, versions, summaries = (
            pc.split_pattern(pa.array([text], pa.large_string()), "\x1f").flatten() for text in row[:3]
        )
        order = pc.sort_indices(
            pa.table({"length": pc.utf8_length(ids), "id": ids}), [("length", "ascending"), ("id", "ascending")]
        )
        events = pd.DataFrame(
            {
                "version": versions.cast(pa.int64()).to_numpy(),
                "has_summaries": summaries.cast(pa.int64()).to_numpy() > 0,
            },
            index=pd.Index(pd.array(ids, dtype="str")),
        ).take(order.to_numpy().astype(int))
        first_end, *counts = row[3:]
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
