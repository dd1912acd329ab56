"""Stored decisions, remarks and handovers. All are only ever appended, though a handover is later accepted.

Each row has a scope: "workspace" in the team's file, and "demo" in the demo's. Up to format 3 the team's file also held
the demo's rows, and rows about files that were never imported. Those stay in it.
"""

import sqlite3
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from beacon_core.errors import WriteConflictError
from beacon_core.store.alerts import Alert, add_alert
from beacon_core.store.connection import transaction
from beacon_core.store.rows import ColumnKind, as_frame, as_time, insert, microseconds, scalar
from beacon_core.triage.decisions import RemarkKind
from beacon_core.triage.handover import HandoverRecord, ReportFiles

TEAM_SCOPE, DEMO_SCOPE = "workspace", "demo"
_OF_FILES = "scope GLOB 'files:*'"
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
    "passes_pc": "number",
    **dict.fromkeys(("stage", "mover"), "text"),
    "burn_at": "time",
    "dv_m_s": "number",
}
# What has since become of the message that it rested on, and of its event.
_SINCE: dict[str, ColumnKind] = {"withdrawn": "number", "joined": "number"}
# A decision follows the message that it rested on, through every join and split of events.
_SELECT = f"""SELECT coalesce(m.event_id, d.event_id), {", ".join(f"d.{name}" for name in list(_KINDS)[1:])},
    NOT m.live OR m.superseded, d.id <= e.joined_after
    FROM decisions d LEFT JOIN messages m ON m.id = d.stored_as LEFT JOIN events e ON e.event_id = m.event_id"""
_OLDEST_FIRST = "ORDER BY decided_at, d.id"
# The second half of a double click may wait this long for a busy server.
_SAME_CLICK, _SAME_HANDOVER = pd.Timedelta(seconds=5), pd.Timedelta(seconds=30)
_SAME_BASIS = ["status", "name", "seen_arrival", "time_to_tca", "band", "stage", "mover", "burn_at", "dv_m_s"]
_REMARK: dict[str, ColumnKind] = {
    **dict.fromkeys(("event_id", "scope", "kind", "name", "note"), "text"),
    "at": "time",
    "stored_as": "number",
}


class StoredReport(NamedTuple):
    number: int
    at: pd.Timestamp
    given_by: str


@dataclass(frozen=True)
class DecisionLog:
    path: Path
    scope: str

    def read(self, *, open_at: pd.Timestamp | None = None) -> pd.DataFrame:
        """Return the decisions, oldest first. `open_at` leaves out earlier ones on events that were over by then."""
        if open_at is None:
            return self._select("scope = ?", (self.scope,))
        condition = "scope = ?1 AND (decided_at >= ?2 OR coalesce(e.ends >= ?2, 1))"
        return self._select(condition, (self.scope, microseconds(open_at)))

    def whole_log(self) -> pd.DataFrame:
        """Return every decision, with the decisions and notes that earlier releases recorded on files."""
        decisions = self._select(f"scope = ? OR {_OF_FILES}", (self.scope,))
        notes = self._remarks(f"{_OF_FILES} AND note != ''", ()).rename(columns={"kind": "status", "at": "decided_at"})
        return pd.concat([decisions, notes], ignore_index=True).sort_values("decided_at", kind="stable")

    def newest(self) -> tuple:
        """Return the id and time of the newest decision, and of the newest remark."""
        with transaction(self.path) as db:
            return newest_entries(db)

    def append(self, rows: pd.DataFrame, alerts: Mapping[object, Alert] | None = None) -> int:
        """Store decisions with their alerts, which are by the rows' index, and return how many were new.

        Each row's `seen_decision` is the newest that its author's page knew of. A colleague's since then refuses all.
        """
        rows = rows.assign(scope=self.scope)
        with transaction(self.path, write=True) as db:
            for _, row in rows.iterrows():
                if unseen := _by_a_colleague(db, "decisions", "status", row, row["seen_decision"]):
                    raise _changed_meanwhile(row, f"{unseen[0]} decided {unseen[1]} on", unseen[2])
            fresh = rows[[not _repeats_the_last(db, row) for _, row in rows.iterrows()]]
            insert(db, "decisions", fresh[list(_KINDS)])
            if alerts:
                for row in fresh.index:
                    add_alert(db, alerts[row], rows["recorded_at"].iloc[0])
        return len(fresh)

    def copy_from(self, other: Path) -> None:
        """Copy this scope's rows from another workspace, but for any that are here already."""
        with transaction(other) as db:
            found = {}
            for table in ("decisions", "remarks", "handovers", "reports"):
                names = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})") if name != "id"]
                query = f"SELECT {', '.join(names)} FROM {table} WHERE scope = ? ORDER BY rowid"
                found[table, tuple(names)] = db.execute(query, (self.scope,)).fetchall()
        if not any(found.values()):
            return
        with transaction(self.path, write=True) as db:
            for (table, columns), rows in found.items():
                listed, values = ", ".join(columns), ", ".join("?" * len(columns))
                db.executemany(
                    f"INSERT INTO {table} ({listed}) SELECT {values} EXCEPT SELECT {listed} FROM {table}", rows
                )

    def remarks(self) -> pd.DataFrame:
        """Return the remarks, oldest first. Like a decision, each follows its message through joins and splits."""
        return self._remarks("scope = ?", (self.scope,))

    def _remarks(self, condition: str, parameters: tuple) -> pd.DataFrame:
        query = f"""SELECT coalesce(m.event_id, r.event_id), scope, kind, name, note, at, stored_as
            FROM remarks r LEFT JOIN messages m ON m.id = stored_as WHERE {condition} ORDER BY r.id"""
        with transaction(self.path) as db:
            return as_frame(db.execute(query, parameters).fetchall(), _REMARK)

    def append_remarks(self, rows: pd.DataFrame) -> None:
        """Store remarks, each once. Nobody takes or lets go of an event that a colleague took after `seen_remark`."""
        rows = rows.assign(scope=self.scope)
        with transaction(self.path, write=True) as db:
            fresh = []
            for _, row in rows.iterrows():
                unseen = _by_a_colleague(db, "remarks", "kind", row, row["seen_remark"])
                if unseen and unseen[1] == RemarkKind.TAKE and row["kind"] != RemarkKind.NOTE:
                    raise _changed_meanwhile(row, f"{unseen[0]} took", unseen[2])
                fresh.append(not _repeats_a_remark(db, row))
            insert(db, "remarks", rows[fresh][list(_REMARK)])

    def count_handovers(self) -> int:
        with transaction(self.path) as db:
            return scalar(db, "SELECT count(*) FROM handovers WHERE scope = ?", self.scope)

    def append_handover(self, handed: HandoverRecord, files: ReportFiles, seen_handovers: int) -> None:
        """Store a handover with its report, unless there has been one since its author's page was drawn."""
        scope, at = self.scope, microseconds(handed.at)
        since = "SELECT given_by FROM handovers WHERE scope = ? ORDER BY rowid LIMIT 1 OFFSET ?"
        with transaction(self.path, write=True) as db:
            other = scalar(db, since, scope, seen_handovers)
            if _repeats_a_handover(db, scope, handed, any_time=other is not None):
                return
            if other is not None:
                raise WriteConflictError(f"Not handed over. Meanwhile {other or 'a script'} did. Read that first.")
            db.execute("INSERT INTO handovers VALUES (?, ?, ?, ?, ?, ?)", (scope, at, *astuple(handed)[1:]))
            db.execute("INSERT INTO reports VALUES (NULL, ?, ?, ?, ?, ?)", (scope, at, handed.given_by, *files))

    def reports(self) -> list[StoredReport]:
        """Return the handover reports that were kept, newest first."""
        query = f"SELECT id, at, given_by FROM reports WHERE scope = ? OR {_OF_FILES} ORDER BY id DESC"
        with transaction(self.path) as db:
            rows = db.execute(query, (self.scope,)).fetchall()
        return [StoredReport(number, pd.Timestamp(as_time(at)), name) for number, at, name in rows]

    def report_files(self, number: int) -> ReportFiles:
        with transaction(self.path) as db:
            return ReportFiles(*db.execute("SELECT html, csv FROM reports WHERE id = ?", (number,)).fetchone())

    def accept_handover(self, at: pd.Timestamp, name: str) -> None:
        """Record who accepted a handover. The first to accept it stays."""
        statement = "UPDATE handovers SET accepted_by = ? WHERE scope = ? AND at = ? AND accepted_by = ''"
        with transaction(self.path, write=True) as db:
            db.execute(statement, (name, self.scope, microseconds(at)))

    def last_handover(self, by: pd.Timestamp) -> HandoverRecord | None:
        query = """SELECT at, last_arrival, given_by, note, accepted_by FROM handovers
            WHERE scope = ? AND at <= ? ORDER BY at DESC, rowid DESC"""
        with transaction(self.path) as db:
            row = db.execute(query, (self.scope, microseconds(by))).fetchone()
        return None if row is None else HandoverRecord(as_time(row[0]), *row[1:])

    def _select(self, condition: str, parameters: tuple) -> pd.DataFrame:
        with transaction(self.path) as db:
            rows = db.execute(f"{_SELECT} WHERE {condition} {_OLDEST_FIRST}", parameters).fetchall()
        return as_frame(rows, _KINDS | _SINCE)


def newest_entries(db: sqlite3.Connection) -> tuple:
    queries = (
        "SELECT coalesce(max(id), 0), recorded_at FROM decisions",
        "SELECT coalesce(max(id), 0), at FROM remarks",
    )
    return tuple(db.execute(query).fetchone() for query in queries)


def _by_a_colleague(db: sqlite3.Connection, table: str, what: str, row: pd.Series, seen: int) -> tuple | None:
    """Return who, what and the note of someone else's newest entry on a row's event since `seen`."""
    query = f"""SELECT name, {what}, note FROM {table} AS entry LEFT JOIN messages ON messages.id = stored_as
        WHERE entry.id > ?1 AND +scope = ?2 AND name != ?3 AND {what} != '{RemarkKind.NOTE}'
        AND coalesce(messages.event_id, entry.event_id) IN (?4, (SELECT event_id FROM messages WHERE id = ?5))
        ORDER BY entry.id DESC"""
    stored_as = None if pd.isna(row["stored_as"]) else int(row["stored_as"])
    return db.execute(query, (int(seen), row["scope"], row["name"], row["event_id"], stored_as)).fetchone()


def _changed_meanwhile(row: pd.Series, what: str, note: str) -> WriteConflictError:
    said = f", with the note: {note.removesuffix('.')}" if note else ""
    return WriteConflictError(f"Not recorded. Meanwhile {what} {row['event_id']}{said}. Look at it again first.")


def _repeats_a_remark(db: sqlite3.Connection, row: pd.Series) -> bool:
    """Tell whether a remark says nothing more than the event's last one, or one that its author has not yet seen."""
    query = """SELECT 1 FROM remarks WHERE (scope, event_id, kind, name) = (?1, ?2, ?3, ?4) AND ?5 IN ('', note)
        AND (id > ?6 OR id = (SELECT max(id) FROM remarks WHERE (scope, event_id) = (?1, ?2)))"""
    return bool(scalar(db, query, *row[["scope", "event_id", "kind", "name", "note"]], int(row["seen_remark"])))


def _repeats_a_handover(db: sqlite3.Connection, scope: str, handed: HandoverRecord, *, any_time: bool) -> bool:
    """Tell whether one person hands over again at once, with nothing more to say."""
    query = "SELECT given_by, note, at FROM handovers WHERE scope = ? ORDER BY rowid DESC"
    name, note, at = db.execute(query, (scope,)).fetchone() or (None, None, None)
    if name != handed.given_by or handed.note not in ("", note):
        return False
    return any_time or (bool(name) and abs(handed.at - as_time(at)) <= _SAME_HANDOVER)


def _as_stored(value: object) -> object:
    return None if pd.isna(value) else microseconds(value) if isinstance(value, pd.Timestamp) else value


def _repeats_the_last(db: sqlite3.Connection, row: pd.Series) -> bool:
    """Tell whether this is a second click that says nothing more than the first."""
    last = db.execute(
        f"""SELECT {", ".join(_SAME_BASIS)}, note, decided_at, recorded_at FROM decisions
        WHERE scope = ? AND event_id = ? ORDER BY id DESC""",
        (row["scope"], row["event_id"]),
    ).fetchone()
    if last is None:
        return False
    *basis, note, decided_at, recorded_at = last
    same_basis = basis == [_as_stored(value) for value in row[_SAME_BASIS]]
    gaps = (row["decided_at"] - as_time(decided_at), row["recorded_at"] - as_time(recorded_at))
    return same_basis and row["note"] in ("", note) and all(abs(gap) <= _SAME_CLICK for gap in gaps)
