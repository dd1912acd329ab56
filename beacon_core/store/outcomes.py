"""Stored outcomes. Each belongs to its import, and none is ever overwritten."""

import sqlite3

import pandas as pd

from beacon_core.readers.esa import OUTCOME_COLUMNS
from beacon_core.readers.outcomes import match_ids
from beacon_core.store.rows import Kind, as_frame, insert

_KINDS: dict[str, Kind] = {name: "text" if name == "event_id" else "number" for name in OUTCOME_COLUMNS}
_STANDING = "import IN (SELECT id FROM imports WHERE undone IS NULL)"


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
