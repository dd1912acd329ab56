"""What a team keeps besides its decisions: the fleet, notes, who has taken an event, and who has signed out."""

import sqlite3
from dataclasses import astuple

import pandas as pd

from beacon_core.readers.fleet import Fleet, Satellite
from beacon_core.store.rows import Kind, as_frame, fill_scratch, insert, microseconds

_REMARK: dict[str, Kind] = {
    **dict.fromkeys(("event_id", "scope", "kind", "name", "note"), "text"),
    "at": "time",
    "stored_as": "number",
}
_HOUR_IN_MICROSECONDS = 3600 * 10**6


def read_fleet(db: sqlite3.Connection) -> Fleet:
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'fleet'").fetchone() is None:  # format 1
        return ()
    return tuple(
        Satellite(number, name, radius, None if can is None else bool(can), *limits)
        for number, name, radius, can, *limits in db.execute("SELECT * FROM fleet ORDER BY rowid")
    )


def replace_fleet(db: sqlite3.Connection, fleet: Fleet) -> None:
    db.execute("DELETE FROM fleet")
    db.executemany("INSERT INTO fleet VALUES (?, ?, ?, ?, ?, ?)", map(astuple, fleet))


def hours_heard(db: sqlite3.Connection, fleet: Fleet, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """`number` and `heard`: each hour in which a full message about one of these satellites was written."""
    fill_scratch(db, "fleet_numbers", [satellite.number for satellite in fleet])
    query = f"""SELECT DISTINCT number, created / {_HOUR_IN_MICROSECONDS} * {_HOUR_IN_MICROSECONDS} FROM (
        SELECT iif(side, substr(pair, instr(pair, '|') + 1), substr(pair, 1, instr(pair, '|') - 1)) AS number, created
        FROM messages, (SELECT 0 AS side UNION SELECT 1) WHERE +live AND NOT summary AND created BETWEEN ? AND ?)
        WHERE number IN temp.fleet_numbers"""
    rows = db.execute(query, (microseconds(start), microseconds(end))).fetchall()
    return as_frame(rows, {"number": "text", "heard": "time"})


def read_remarks(db: sqlite3.Connection, scope: str) -> pd.DataFrame:
    """Oldest first. Like a decision, a remark follows its message through every join and split of events."""
    query = """SELECT coalesce(m.event_id, r.event_id), scope, kind, name, note, at, stored_as
        FROM remarks r LEFT JOIN messages m ON m.id = stored_as WHERE scope = ? ORDER BY r.id"""
    return as_frame(db.execute(query, (scope,)).fetchall(), _REMARK)


def append_remarks(db: sqlite3.Connection, rows: pd.DataFrame) -> None:
    insert(db, "remarks", rows[list(_REMARK)])
