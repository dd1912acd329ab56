"""Keep each stored message and outcome filed under its event, as they come and go."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from beacon_core.events.duplicates import count_messages, misleading_copies
from beacon_core.events.event_ids import AssignedIds, KnownIds, assign_event_ids
from beacon_core.events.identity import GROUPING_COLUMNS, find_clusters, pair_keys
from beacon_core.events.outcomes import OUTCOME_COLUMNS, match_ids
from beacon_core.store.connection import transaction
from beacon_core.store.messages import read_received
from beacon_core.store.rows import (
    ColumnKind,
    as_frame,
    as_time,
    fill_temp_table,
    insert,
    microseconds,
    scalar,
    sql_values,
)

_KINDS: dict[str, ColumnKind] = {name: "text" if name == "event_id" else "number" for name in OUTCOME_COLUMNS}
_STANDING = "import IN (SELECT id FROM imports WHERE undone IS NULL)"


def regroup_all(db: sqlite3.Connection) -> None:
    """Group every message again, by today's rules."""
    rows = _as_labelled(read_received(db, "1", (), GROUPING_COLUMNS, with_label=True, with_undone=True))
    ids = rows["stored_as"].astype(int).tolist()
    db.executemany("UPDATE messages SET pair = ? WHERE id = ?", zip(pair_keys(rows).tolist(), ids, strict=True))
    del rows
    fill_temp_table(db, "changed", ids)
    regroup(db)


def regroup(db: sqlite3.Connection) -> pd.DataFrame:
    """Group again around the messages in `temp.changed`. Returns the events concerned, each message once."""
    _find_touched_pairs(db)
    db.execute("UPDATE revision SET token = random()")
    touched = "pair IN temp.touched"
    before = [
        row[0] for row in db.execute(f"SELECT DISTINCT event_id FROM messages WHERE {touched} AND event_id NOTNULL")
    ]
    emptied = "UPDATE events SET messages = 0, summaries = 0, ends = NULL WHERE event_id = ?"
    db.executemany(emptied, ((name,) for name in before))

    # An undated event is its id, so a table that replaces an undone one gets the same events back.
    db.execute(
        """UPDATE messages SET event_id = (SELECT max(event_id) FROM messages other WHERE other.pair = messages.pair)
        WHERE id IN temp.changed AND tca IS NULL AND event_id IS NULL"""
    )
    rows = read_received(db, touched, (), (*GROUPING_COLUMNS, "provider", "summary_only"), with_label=True)
    if len(rows):
        known = KnownIds(
            dict(db.execute("SELECT event_id, age FROM events")),
            dict(db.execute("SELECT alias, event_id FROM aliases")),
        )
        labelled = _as_labelled(rows)
        naming = assign_event_ids(labelled, find_clusters(labelled), rows["event_id"], known)
        _mark_superseded(db, rows)
        _mark_joins(db, {alias: event_id for alias, event_id in naming.aliases.items() if alias in known.ages})
        _save_naming(db, rows, naming)
        rows = count_messages(rows.assign(event_id=naming.ids))
        _save_events(db, rows)
    _release_empty_events(db)
    return rows


def _as_labelled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(event_id=rows["label"] if "label" in rows else pd.Series(index=rows.index, dtype="str"))


def _find_touched_pairs(db: sqlite3.Connection) -> None:
    """A cut copy may lack an object, so pairs are also linked by a message's times, and by sharing an event."""
    fill_temp_table(db, "touched", [])
    db.execute("INSERT OR IGNORE INTO temp.touched SELECT pair FROM messages WHERE id IN temp.changed")
    db.execute(
        """INSERT OR IGNORE INTO temp.touched SELECT pair FROM messages
        WHERE (created, tca) IN (SELECT created, tca FROM messages WHERE id IN temp.changed AND created NOTNULL)"""
    )
    linked = """INSERT OR IGNORE INTO temp.touched SELECT pair FROM messages
        WHERE event_id IN (SELECT event_id FROM messages WHERE pair IN temp.touched)"""
    while db.execute(linked).rowcount:
        pass


def _mark_superseded(db: sqlite3.Connection, rows: pd.DataFrame) -> None:
    db.execute("UPDATE messages SET superseded = 0 WHERE superseded AND pair IN temp.touched")
    numbers = rows["stored_as"][misleading_copies(rows)].astype(int).tolist()
    db.executemany("UPDATE messages SET superseded = 1 WHERE id = ?", ((number,) for number in numbers))


def _mark_joins(db: sqlite3.Connection, joins: dict[str, str]) -> None:
    """A decision on one part of an event must not pass for one on a part that was decided otherwise, or not at all."""
    last_status = """SELECT status FROM messages JOIN decisions ON stored_as = messages.id WHERE messages.event_id = ?
        ORDER BY decided_at DESC, decisions.id DESC"""
    statement = "UPDATE events SET joined_after = (SELECT max(id) FROM decisions) WHERE event_id = ?"
    for part, event_id in joins.items():
        if scalar(db, last_status, part) != scalar(db, last_status, event_id):
            db.execute(statement, (event_id,))


def _save_naming(db: sqlite3.Connection, rows: pd.DataFrame, naming: AssignedIds) -> None:
    moved = naming.ids != rows["event_id"]
    changes = zip(naming.ids[moved].tolist(), rows["stored_as"][moved].astype(int).tolist(), strict=True)
    db.executemany("UPDATE messages SET event_id = ? WHERE id = ?", changes)
    db.executemany("DELETE FROM aliases WHERE alias = ?", ((name,) for name in naming.ids[moved].unique()))
    for alias, event_id in naming.aliases.items():
        for table in ("messages", "aliases", "outcomes"):
            db.execute(f"UPDATE {table} SET event_id = ? WHERE event_id = ?", (event_id, alias))
        db.execute("DELETE FROM events WHERE event_id = ?", (alias,))
        db.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (alias, event_id))


def _save_events(db: sqlite3.Connection, messages: pd.DataFrame) -> None:
    """An undated message was written before it arrived, so each gives a time by which its event is over."""
    by_event = messages.groupby("event_id", sort=False)
    ends = by_event["tca"].max().fillna(by_event["ends"].min())
    counts = (by_event.size(), by_event["summary"].sum(), by_event["simulated"].sum(), by_event["tca"].count())
    db.executemany(
        f"""INSERT INTO events (event_id, ends, messages, summaries, simulated, dated, version)
        VALUES (?, ?, ?, ?, ?, ?, {NEW_VERSION})
        ON CONFLICT (event_id) DO UPDATE SET (ends, messages, summaries, simulated, dated, version)
        = (?2, ?3, ?4, ?5, ?6, excluded.version)""",
        zip(ends.index.tolist(), sql_values(ends), *(count.tolist() for count in counts), strict=True),
    )


def _release_empty_events(db: sqlite3.Connection) -> None:
    """An undone event gives up its id, unless it was decided on: no other event may inherit those decisions."""
    query = """SELECT event_id FROM events WHERE ends IS NULL AND NOT EXISTS (
        SELECT 1 FROM messages JOIN decisions ON stored_as = messages.id WHERE messages.event_id = events.event_id)"""
    released = db.execute(query).fetchall()
    db.executemany("UPDATE messages SET event_id = NULL WHERE event_id = ?", released)
    for table in ("aliases", "events"):
        db.executemany(f"DELETE FROM {table} WHERE event_id = ?", released)


def read_outcomes(db: sqlite3.Connection, condition: str, parameters: tuple) -> pd.DataFrame:
    """An event has a row for each import that gave its outcome."""
    query = f"SELECT {', '.join(_KINDS)} FROM outcomes WHERE {_STANDING} AND ({condition}) ORDER BY rowid"
    return as_frame(db.execute(query, parameters).fetchall(), _KINDS)


def known_ids(db: sqlite3.Connection) -> tuple[pd.Series, dict[str, str]]:
    ids = pd.Series([row[0] for row in db.execute("SELECT event_id FROM events WHERE messages")], dtype="str")
    return ids, dict(db.execute("SELECT alias, event_id FROM aliases"))


def add_outcomes(db: sqlite3.Connection, table: pd.DataFrame) -> int:
    """Outcomes may come before their messages, so those without an event look again. Returns how many have none."""
    insert(db, "outcomes", table)
    strays = read_outcomes(db, "event_id NOT IN (SELECT event_id FROM events WHERE messages)", ())["event_id"]
    if strays.empty:
        return 0
    strays = strays.drop_duplicates()
    matched = match_ids(strays, *known_ids(db))
    found = matched != strays
    statement = f"UPDATE outcomes SET event_id = ? WHERE event_id = ? AND {_STANDING}"
    db.executemany(statement, zip(matched[found].tolist(), strays[found].tolist(), strict=True))
    return int((~found).sum())


# Random, so that none comes twice even after a restore; and short enough for a sum of them to be exact.
NEW_VERSION = "random() >> 30"
_NO_LIMIT = -(2**62)
_LATER: dict[str, ColumnKind] = {"event_id": "text", "summary": "number"}
# Those that may have a label by a time. Any public summary shows how far the record of the others reaches.
_GRADABLE = """FROM events WHERE messages AND (ends <= ? OR NOT dated OR summaries
    OR event_id IN (SELECT event_id FROM outcomes JOIN imports ON id = import WHERE undone IS NULL))"""


class MessageCounts(NamedTuple):
    """How many messages there are, and how many of them are public summaries or simulated."""

    messages: int
    summaries: int
    simulated: int


@dataclass(frozen=True, eq=False)
class EventList:
    """`events` is by id, in the order of a message table, with `version` and `has_summaries`.

    `feed_version` changes with any public summary of the workspace, whatever its event.
    """

    events: pd.DataFrame
    counts: MessageCounts
    first_end: pd.Timestamp | None
    feed_version: int


@dataclass(frozen=True)
class EventIndex:
    path: Path

    def listed(self, open_at: pd.Timestamp | None) -> EventList:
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
        return EventList(events, MessageCounts(*map(int, counts)), as_time(first_end), feed_version)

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
