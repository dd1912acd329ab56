"""Stored decisions and handovers. Both are only ever appended, though a handover is later accepted.

Each has a scope, so that those on the demo or on one-off files stay apart from the workspace's.
"""

import sqlite3
from dataclasses import astuple

import pandas as pd

from beacon_core.store.rows import Kind, as_frame, as_time, insert, microseconds
from beacon_core.triage.changes import HandedOver

_KINDS: dict[str, Kind] = {
    "event_id": "text",
    **dict.fromkeys(("scope", "status", "name", "note"), "text"),
    **dict.fromkeys(("decided_at", "recorded_at"), "time"),
    "message_id": "text",
    "created": "time",
    "time_to_tca": "number",
    **dict.fromkeys(("series", "band"), "text"),
    **dict.fromkeys(("pc", "probability", "base_rate"), "number"),
    "model": "text",
    **dict.fromkeys(("stored_as", "seen_arrival"), "number"),
    "seen_created": "time",
}
# What has since become of the message that it rested on, and of its event.
_SINCE: dict[str, Kind] = {"withdrawn": "number", "joined": "number"}
# A decision follows the message that it rested on, through every join and split of events.
_SELECT = f"""SELECT coalesce(m.event_id, d.event_id), {", ".join(f"d.{name}" for name in list(_KINDS)[1:])},
    NOT m.live OR m.superseded, d.id <= e.joined_after
    FROM decisions d LEFT JOIN messages m ON m.id = d.stored_as LEFT JOIN events e ON e.event_id = m.event_id"""
_OLDEST_FIRST = "ORDER BY decided_at, d.id"
_SAME_CLICK = pd.Timedelta(seconds=5)


def read_decisions(db: sqlite3.Connection, scope: str, open_at: pd.Timestamp | None) -> pd.DataFrame:
    """Oldest first. With `open_at`, only those made since then, or on a stored event that was still open."""
    query, parameters = f"{_SELECT} WHERE scope = :scope", {"scope": scope, "start": open_at and microseconds(open_at)}
    if open_at is not None:
        query += " AND (decided_at >= :start OR e.ends >= :start)"
    return as_frame(db.execute(f"{query} {_OLDEST_FIRST}", parameters).fetchall(), _KINDS | _SINCE)


def read_format_1_file_decisions(db: sqlite3.Connection) -> pd.DataFrame:
    query = f"{_SELECT} WHERE scope GLOB 'files:*' AND seen_arrival IS NULL {_OLDEST_FIRST}"
    return as_frame(db.execute(query).fetchall(), _KINDS | _SINCE)


def append_decisions(db: sqlite3.Connection, rows: pd.DataFrame) -> pd.Index:
    """Returns those that were new. A second click, which says nothing more, is the same decision."""
    fresh = rows[[not _repeats_the_last(db, row) for _, row in rows.iterrows()]]
    insert(db, "decisions", fresh[list(_KINDS)])
    return fresh.index


def _repeats_the_last(db: sqlite3.Connection, row: pd.Series) -> bool:
    last = db.execute(
        """SELECT status, name, seen_arrival, time_to_tca, band, note, decided_at, recorded_at FROM decisions
        WHERE scope = ? AND event_id = ? ORDER BY id DESC""",
        (row["scope"], row["event_id"]),
    ).fetchone()
    if last is None:
        return False
    *basis, note, decided_at, recorded_at = last
    same_basis = basis == row[["status", "name", "seen_arrival", "time_to_tca", "band"]].tolist()
    gaps = (row["decided_at"] - as_time(decided_at), row["recorded_at"] - as_time(recorded_at))
    return same_basis and row["note"] in ("", note) and all(abs(gap) <= _SAME_CLICK for gap in gaps)


def append_handover(db: sqlite3.Connection, scope: str, handed: HandedOver) -> None:
    db.execute(
        "INSERT INTO handovers VALUES (?, ?, ?, ?, ?, ?)", (scope, microseconds(handed.at), *astuple(handed)[1:])
    )


def accept_handover(db: sqlite3.Connection, scopes: tuple[str, ...], at: pd.Timestamp, name: str) -> None:
    """The first to accept it stays."""
    statement = "UPDATE handovers SET accepted_by = ? WHERE scope = ? AND at = ? AND accepted_by = ''"
    db.executemany(statement, ((name, scope, microseconds(at)) for scope in scopes))


def last_handover(db: sqlite3.Connection, scopes: tuple[str, ...], by: pd.Timestamp) -> HandedOver | None:
    row = db.execute(
        f"""SELECT at, last_arrival, given_by, note, accepted_by FROM handovers
        WHERE scope IN ({", ".join("?" * len(scopes))}) AND at <= ?
        ORDER BY at DESC, rowid DESC""",
        (*scopes, microseconds(by)),
    ).fetchone()
    return None if row is None else HandedOver(as_time(row[0]), *row[1:])
