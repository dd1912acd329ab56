"""Keep each stored message and outcome filed under its event, as they come and go."""

import sqlite3

import pandas as pd

from beacon_core.events.copies import count_messages, misleading_copies
from beacon_core.events.identity import GROUPING_COLUMNS, find_clusters, pair_keys
from beacon_core.events.naming import KnownIds, Naming, name_events
from beacon_core.events.outcomes import OUTCOME_COLUMNS, match_ids
from beacon_core.store.index import NEW_VERSION
from beacon_core.store.messages import read_received
from beacon_core.store.rows import ColumnKind, as_frame, fill_scratch, insert, plain_values, scalar

_KINDS: dict[str, ColumnKind] = {name: "text" if name == "event_id" else "number" for name in OUTCOME_COLUMNS}
_STANDING = "import IN (SELECT id FROM imports WHERE undone IS NULL)"


def regroup_all(db: sqlite3.Connection) -> None:
    """Group every message again, by today's rules."""
    rows = _as_labelled(read_received(db, "1", (), GROUPING_COLUMNS, with_label=True, with_undone=True))
    ids = rows["stored_as"].astype(int).tolist()
    db.executemany("UPDATE messages SET pair = ? WHERE id = ?", zip(pair_keys(rows).tolist(), ids, strict=True))
    del rows
    fill_scratch(db, "changed", ids)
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
        naming = name_events(labelled, find_clusters(labelled), rows["event_id"], known)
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
    fill_scratch(db, "touched", [])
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


def _save_naming(db: sqlite3.Connection, rows: pd.DataFrame, naming: Naming) -> None:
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
        zip(ends.index.tolist(), plain_values(ends), *(count.tolist() for count in counts), strict=True),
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
