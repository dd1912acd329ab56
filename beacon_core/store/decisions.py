"""Stored decisions, remarks and handovers. All are only ever appended, though a handover is later accepted.

Each has a scope, so that those on the demo or on one-off files stay apart from the workspace's.
"""

import sqlite3
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from pathlib import Path

import pandas as pd

from beacon_core.store.alerts import add_alert
from beacon_core.store.connection import transaction
from beacon_core.store.rows import ColumnKind, as_frame, as_time, insert, microseconds
from beacon_core.triage.alerts import Alert
from beacon_core.triage.changes import HandedOver

_KINDS: dict[str, ColumnKind] = {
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
_SINCE: dict[str, ColumnKind] = {"withdrawn": "number", "joined": "number"}
# A decision follows the message that it rested on, through every join and split of events.
_SELECT = f"""SELECT coalesce(m.event_id, d.event_id), {", ".join(f"d.{name}" for name in list(_KINDS)[1:])},
    NOT m.live OR m.superseded, d.id <= e.joined_after
    FROM decisions d LEFT JOIN messages m ON m.id = d.stored_as LEFT JOIN events e ON e.event_id = m.event_id"""
_OLDEST_FIRST = "ORDER BY decided_at, d.id"
_SAME_CLICK = pd.Timedelta(seconds=5)
_REMARK: dict[str, ColumnKind] = {
    **dict.fromkeys(("event_id", "scope", "kind", "name", "note"), "text"),
    "at": "time",
    "stored_as": "number",
}


@dataclass(frozen=True)
class DecisionLog:
    path: Path

    def read(self, scope: str, *, open_at: pd.Timestamp | None = None) -> pd.DataFrame:
        """Return the decisions, oldest first. With `open_at`, only those since then or on an event still open."""
        condition = "scope = ?1" if open_at is None else "scope = ?1 AND (decided_at >= ?2 OR e.ends >= ?2)"
        return self._select(condition, (scope,) if open_at is None else (scope, microseconds(open_at)))

    def on_any_files(self) -> pd.DataFrame:
        """Return the decisions on all one-off files, oldest first."""
        return self._select("scope GLOB 'files:*'", ())

    def append(self, rows: pd.DataFrame, alerts: Mapping[object, Alert] | None = None) -> int:
        """Store decisions with their alerts, which are by the rows' index, and return how many were new."""
        with transaction(self.path, write=True) as db:
            fresh = rows[[not _repeats_the_last(db, row) for _, row in rows.iterrows()]]
            insert(db, "decisions", fresh[list(_KINDS)])
            if alerts:
                for row in fresh.index:
                    add_alert(db, alerts[row], rows["recorded_at"].iloc[0])
        return len(fresh)

    def remarks(self, scope: str) -> pd.DataFrame:
        """Return the remarks, oldest first. Like a decision, each follows its message through joins and splits."""
        query = """SELECT coalesce(m.event_id, r.event_id), scope, kind, name, note, at, stored_as
            FROM remarks r LEFT JOIN messages m ON m.id = stored_as WHERE scope = ? ORDER BY r.id"""
        with transaction(self.path) as db:
            return as_frame(db.execute(query, (scope,)).fetchall(), _REMARK)

    def append_remarks(self, rows: pd.DataFrame) -> None:
        with transaction(self.path, write=True) as db:
            insert(db, "remarks", rows[list(_REMARK)])

    def append_handover(self, scope: str, handed: HandedOver) -> None:
        values = (scope, microseconds(handed.at), *astuple(handed)[1:])
        with transaction(self.path, write=True) as db:
            db.execute("INSERT INTO handovers VALUES (?, ?, ?, ?, ?, ?)", values)

    def accept_handover(self, scopes: tuple[str, ...], at: pd.Timestamp, name: str) -> None:
        """Record who accepted a handover. The first to accept it stays."""
        statement = "UPDATE handovers SET accepted_by = ? WHERE scope = ? AND at = ? AND accepted_by = ''"
        with transaction(self.path, write=True) as db:
            db.executemany(statement, ((name, scope, microseconds(at)) for scope in scopes))

    def last_handover(self, scopes: tuple[str, ...], by: pd.Timestamp) -> HandedOver | None:
        query = f"""SELECT at, last_arrival, given_by, note, accepted_by FROM handovers
            WHERE scope IN ({", ".join("?" * len(scopes))}) AND at <= ? ORDER BY at DESC, rowid DESC"""
        with transaction(self.path) as db:
            row = db.execute(query, (*scopes, microseconds(by))).fetchone()
        return None if row is None else HandedOver(as_time(row[0]), *row[1:])

    def _select(self, condition: str, parameters: tuple) -> pd.DataFrame:
        with transaction(self.path) as db:
            rows = db.execute(f"{_SELECT} WHERE {condition} {_OLDEST_FIRST}", parameters).fetchall()
        return as_frame(rows, _KINDS | _SINCE)


def _repeats_the_last(db: sqlite3.Connection, row: pd.Series) -> bool:
    """Tell whether this is a second click that says nothing more than the first."""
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
