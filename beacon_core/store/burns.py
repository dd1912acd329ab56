"""The stored history of each burn. An entry holds a burn's whole state, and entries are only appended.

They are written with the decisions that go with them, so `DecisionLog` calls these inside its own transactions.
"""

import sqlite3

import pandas as pd

from beacon_core.errors import WriteConflictError
from beacon_core.store.rows import ColumnKind, as_frame, insert

_COLUMNS: dict[str, ColumnKind] = {
    **dict.fromkeys(("scope", "burn", "satellite", "stage"), "text"),
    "burn_at": "time",
    "dv_m_s": "number",
    **dict.fromkeys(("ephemerides", "name", "note"), "text"),
    "at": "time",
}


def read_entries(db: sqlite3.Connection, scope: str) -> pd.DataFrame:
    """Return the entries, oldest first."""
    query = f"SELECT {', '.join(_COLUMNS)} FROM burns WHERE scope = ? ORDER BY at, id"
    return as_frame(db.execute(query, (scope,)).fetchall(), _COLUMNS)


def append_entries(db: sqlite3.Connection, entries: pd.DataFrame) -> int:
    """Store the entries that say something new, and return how many did.

    Each has `seen_burn`, the id of the newest entry that its author's page knew of. It raises if the satellite's plan
    has changed since.
    """
    fresh = entries[[not _repeats_the_last(db, entry) for _, entry in entries.iterrows()]]
    for scope, satellite, seen in fresh[["scope", "satellite", "seen_burn"]].to_numpy():
        query = "SELECT name, stage FROM burns WHERE scope = ? AND satellite = ? AND id > ? ORDER BY id DESC"
        if unseen := db.execute(query, (scope, satellite, int(seen))).fetchone():
            raise WriteConflictError(
                f"Not recorded. Meanwhile {unseen[0]} changed this satellite's plan: a burn is {unseen[1]}. "
                "Look at it again first."
            )
    insert(db, "burns", fresh[list(_COLUMNS)])
    return len(fresh)


def _repeats_the_last(db: sqlite3.Connection, entry: pd.Series) -> bool:
    query = "SELECT stage, ephemerides, note FROM burns WHERE scope = ? AND burn = ? ORDER BY id DESC"
    stage, ephemerides, note = db.execute(query, (entry["scope"], entry["burn"])).fetchone() or (None, None, None)
    return (stage, ephemerides) == (entry["stage"], entry["ephemerides"]) and entry["note"] in ("", note)
