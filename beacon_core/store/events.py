"""The stored events: which event each message and outcome belongs to, and the list of events.

`regroup` assigns the events again whenever messages are added or undone. Each event has a version, which changes with
its messages. `EventIndex` lists the events and their versions without reading any message's content.
"""

import sqlite3
from dataclasses import dataclass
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
    StorePart,
    as_frame,
    as_time,
    fill_temp_table,
    insert,
    microseconds,
    scalar,
    sql_values,
)

_OUTCOME_KINDS: dict[str, ColumnKind] = {name: "text" if name == "event_id" else "number" for name in OUTCOME_COLUMNS}
_NOT_UNDONE = "import IN (SELECT id FROM imports WHERE undone IS NULL)"
# An event's version is random, so that none comes twice even after a restore, and small, so that their sum is exact.
NEW_VERSION = "random() >> 30"
_NO_LIMIT = -(2**62)
# The events that may have a label by a time. All with public summaries are needed, to show how long the feed ran.
_GRADABLE = f"""FROM events WHERE messages AND (ends <= ? OR NOT dated OR summaries
    OR event_id IN (SELECT event_id FROM outcomes WHERE {_NOT_UNDONE}))"""


class MessageCounts(NamedTuple):
    """How many messages there are, and how many of them are public summaries or simulated."""

    messages: int
    summaries: int
    simulated: int


@dataclass(frozen=True, eq=False)
class EventList:
    """Some events of a workspace, without their messages.

    `events` is indexed by id, in the order of a message table, and has `version` and `has_summaries`. `feed_version`
    changes with any public summary in the workspace, whatever its event.
    """

    events: pd.DataFrame
    counts: MessageCounts
    first_end: pd.Timestamp | None
    feed_version: int
    last_arrival: int


class EventIndex(StorePart):
    """Quick queries about events and message times, which read no message's content."""

    def listed(self, open_at: pd.Timestamp | None) -> EventList:
        """Return the events that are not over at a time, or all."""
        # Each column comes as one text, which is several times as quick as a row an event.
        query = """SELECT group_concat(event_id, char(31)), group_concat(version, char(31)),
            group_concat(summaries, char(31)), min(ends), total(messages), total(summaries), total(simulated)
            FROM events WHERE ends >= ?"""
        with transaction(self.path) as db:
            row = db.execute(query, (_NO_LIMIT if open_at is None else microseconds(open_at),)).fetchone()
            feed_version = int(scalar(db, "SELECT total(version) FROM events WHERE summaries"))
            last_arrival = scalar(db, "SELECT coalesce(max(arrival), 0) FROM messages")
        ids, versions, summaries = (
            pc.split_pattern(pa.array([text], pa.large_string()), "\x1f").flatten() for text in row[:3]
        )
        sort_keys = pa.table({"length": pc.utf8_length(ids), "id": ids})
        order = pc.sort_indices(sort_keys, [("length", "ascending"), ("id", "ascending")]).to_numpy().astype(int)
        version, summary_count = (texts.cast(pa.int64()).to_numpy() for texts in (versions, summaries))
        index = pd.Index(pd.array(ids, dtype="str"))
        events = pd.DataFrame({"version": version, "has_summaries": summary_count > 0}, index).take(order)
        first_end, *counts = row[3:]
        return EventList(events, MessageCounts(*map(int, counts)), as_time(first_end), feed_version, last_arrival)

    def newest_written(self, by: pd.Timestamp) -> pd.Timestamp | None:
        """Return when the last message before a time was written."""
        query = "SELECT created FROM messages WHERE +live AND created <= ? ORDER BY created DESC LIMIT 1"
        return as_time(self._value(query, microseconds(by)))

    def written_after(self, time: pd.Timestamp) -> pd.DataFrame:
        """Return `event_id`, `summary` and `created` for each message that is dated after a time."""
        query = "SELECT event_id, summary, created FROM messages WHERE +live AND created > ?"
        return as_frame(
            self._rows(query, microseconds(time)), {"event_id": "text", "summary": "number", "created": "time"}
        )

    def any_arrived_by(self, time: pd.Timestamp, open_at: pd.Timestamp | None) -> bool:
        """Tell whether a message had been imported by a time, of any event that is not over at `open_at`."""
        query = """SELECT 1 FROM events CROSS JOIN messages USING (event_id)
            WHERE events.ends >= ? AND live AND arrived <= ? LIMIT 1"""
        return bool(self._value(query, _NO_LIMIT if open_at is None else microseconds(open_at), microseconds(time)))

    def gradable(self, by: pd.Timestamp) -> list[str]:
        """Return the ids of the events that a track record up to a time needs."""
        return [row[0] for row in self._rows(f"SELECT event_id {_GRADABLE}", microseconds(by))]

    def gradable_version(self, by: pd.Timestamp) -> tuple:
        """Return a value that changes when the `gradable` events or their outcomes do."""
        outcomes = f"SELECT total(rowid) FROM outcomes WHERE {_NOT_UNDONE}"
        with transaction(self.path) as db:
            return scalar(db, f"SELECT total(version) {_GRADABLE}", microseconds(by)), scalar(db, outcomes)


def regroup_all(db: sqlite3.Connection) -> None:
    """Group every message into events again, by the current rules."""
    rows = _as_labelled(read_received(db, "1", (), GROUPING_COLUMNS, with_label=True, with_undone=True))
    ids = rows["stored_as"].astype(int).tolist()
    db.executemany("UPDATE messages SET pair = ? WHERE id = ?", zip(pair_keys(rows).tolist(), ids, strict=True))
    del rows
    fill_temp_table(db, "changed", ids)
    regroup(db)


def regroup(db: sqlite3.Connection) -> pd.DataFrame:
    """Group again the messages in `temp.changed`, and all that could share an event with them.

    It returns the messages of the affected events, without duplicates.
    """
    _find_touched_pairs(db)
    db.execute("UPDATE revision SET token = random()")
    touched = "pair IN temp.touched"
    events_before = f"SELECT event_id FROM messages WHERE {touched}"
    db.execute(f"UPDATE events SET messages = 0, summaries = 0, ends = NULL WHERE event_id IN ({events_before})")

    # An undated event is known only by its id, so a table that replaces an undone one gets the same events back.
    db.execute(
        """UPDATE messages SET event_id = (SELECT max(event_id) FROM messages other WHERE other.pair = messages.pair)
        WHERE id IN temp.changed AND tca IS NULL AND event_id IS NULL"""
    )
    rows = read_received(db, touched, (), (*GROUPING_COLUMNS, "provider", "summary_only"), with_label=True)
    if len(rows):
        known = KnownIds(dict(db.execute("SELECT event_id, age FROM events")), _read_aliases(db))
        labelled = _as_labelled(rows)
        assigned = assign_event_ids(labelled, find_clusters(labelled), rows["event_id"], known)
        _mark_superseded(db, rows)
        _mark_joins(db, {alias: event_id for alias, event_id in assigned.aliases.items() if alias in known.ages})
        _save_ids(db, rows, assigned)
        rows = count_messages(rows.assign(event_id=assigned.ids))
        _save_events(db, rows)
    _release_empty_events(db)
    return rows


def read_outcomes(db: sqlite3.Connection, condition: str, parameters: tuple) -> pd.DataFrame:
    """Return the outcomes that meet an SQL condition. An event has a row for each import that gave its outcome."""
    query = f"SELECT {', '.join(_OUTCOME_KINDS)} FROM outcomes WHERE {_NOT_UNDONE} AND ({condition}) ORDER BY rowid"
    return as_frame(db.execute(query, parameters).fetchall(), _OUTCOME_KINDS)


def known_ids(db: sqlite3.Connection) -> tuple[pd.Series, dict[str, str]]:
    """Return the ids of all events that have messages, and the event id of each alias."""
    ids = pd.Series([row[0] for row in db.execute("SELECT event_id FROM events WHERE messages")], dtype="str")
    return ids, _read_aliases(db)


def add_outcomes(db: sqlite3.Connection, table: pd.DataFrame) -> int:
    """Store outcomes, and return how many ids among all the stored ones match no event.

    Outcomes may be imported before their messages, so the earlier unmatched ones are matched again too.
    """
    insert(db, "outcomes", table)
    unmatched = read_outcomes(db, "event_id NOT IN (SELECT event_id FROM events WHERE messages)", ())["event_id"]
    if unmatched.empty:
        return 0
    unmatched = unmatched.drop_duplicates()
    matched = match_ids(unmatched, *known_ids(db))
    found = matched != unmatched
    statement = f"UPDATE outcomes SET event_id = ? WHERE event_id = ? AND {_NOT_UNDONE}"
    db.executemany(statement, zip(matched[found].tolist(), unmatched[found].tolist(), strict=True))
    return int((~found).sum())


def renew_versions(db: sqlite3.Connection, import_number: int | None) -> None:
    """Give a new version to each event of an import. Even a repeated message may change a radius or end a silence."""
    delivered = "SELECT event_id FROM deliveries JOIN messages ON id = message WHERE import = ?"
    db.execute(f"UPDATE events SET version = {NEW_VERSION} WHERE event_id IN ({delivered})", (import_number,))


def _as_labelled(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with the provider's own event id, if any, in place of the workspace's."""
    return rows.assign(event_id=rows["label"] if "label" in rows else pd.Series(index=rows.index, dtype="str"))


def _find_touched_pairs(db: sqlite3.Connection) -> None:
    """Fill `temp.touched` with the pairs of objects whose messages must be grouped again.

    A truncated copy may lack an object. So pairs are also linked by equal message times, and by sharing an event.
    """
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
    """Mark the joined events whose parts had different decisions, so that one part's does not pass for the whole."""
    last_status = """SELECT status FROM messages JOIN decisions ON stored_as = messages.id WHERE messages.event_id = ?
        ORDER BY decided_at DESC, decisions.id DESC"""
    statement = "UPDATE events SET joined_after = (SELECT max(id) FROM decisions) WHERE event_id = ?"
    for part, event_id in joins.items():
        if scalar(db, last_status, part) != scalar(db, last_status, event_id):
            db.execute(statement, (event_id,))


def _save_ids(db: sqlite3.Connection, rows: pd.DataFrame, assigned: AssignedIds) -> None:
    moved = assigned.ids != rows["event_id"]
    changes = zip(assigned.ids[moved].tolist(), rows["stored_as"][moved].astype(int).tolist(), strict=True)
    db.executemany("UPDATE messages SET event_id = ? WHERE id = ?", changes)
    db.executemany("DELETE FROM aliases WHERE alias = ?", ((name,) for name in assigned.ids[moved].unique()))
    for alias, event_id in assigned.aliases.items():
        for table in ("messages", "aliases", "outcomes"):
            db.execute(f"UPDATE {table} SET event_id = ? WHERE event_id = ?", (event_id, alias))
        db.execute("DELETE FROM events WHERE event_id = ?", (alias,))
        db.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (alias, event_id))


def _save_events(db: sqlite3.Connection, messages: pd.DataFrame) -> None:
    """Store each event's counts and end, with a new version.

    An undated event ends at the earliest time that its messages give, each by its arrival plus its lead time.
    """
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
    """Free the ids of events that have lost all their messages.

    An event that was decided on keeps its id, so that no other event inherits those decisions.
    """
    query = """SELECT event_id FROM events WHERE ends IS NULL AND NOT EXISTS (
        SELECT 1 FROM messages JOIN decisions ON stored_as = messages.id WHERE messages.event_id = events.event_id)"""
    released = db.execute(query).fetchall()
    db.executemany("UPDATE messages SET event_id = NULL WHERE event_id = ?", released)
    for table in ("aliases", "events"):
        db.executemany(f"DELETE FROM {table} WHERE event_id = ?", released)


def _read_aliases(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT alias, event_id FROM aliases"))
