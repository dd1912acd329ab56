"""Stored decisions, burns, remarks and handovers. All are only ever appended, though a handover is later accepted.

Each row has a scope: "workspace" in the team's file, and "demo" in the demo's. Up to format 3 the team's file also held
the demo's rows, and rows about files that were never imported. Those stay in it.
"""

import sqlite3
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from beacon_core.errors import WriteConflictError
from beacon_core.store.burns import append_entries, read_entries
from beacon_core.store.connection import transaction
from beacon_core.store.rows import ColumnKind, StorePart, as_frame, as_time, insert, microseconds, scalar
from beacon_core.triage.decisions import RemarkKind
from beacon_core.triage.handover import HandoverRecord, ReportFiles

TEAM_SCOPE, DEMO_SCOPE = "workspace", "demo"
_OF_FILES = "scope GLOB 'files:*'"
_COLUMNS: dict[str, ColumnKind] = {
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
    **dict.fromkeys(("burn", "accepted_plan"), "text"),
    "pc_with_plan": "number",
}
# Whether the message that was decided on has since gone with none in its place, and whether its event was joined.
_DERIVED_COLUMNS: dict[str, ColumnKind] = {"withdrawn": "number", "joined": "number"}
# A decision follows the message that it was made on, through every join and split of events.
_SELECT = f"""SELECT coalesce(m.event_id, d.event_id), {", ".join(f"d.{name}" for name in list(_COLUMNS)[1:])},
    m.superseded OR (NOT m.live AND NOT EXISTS (
        SELECT 1 FROM withdrawn JOIN messages new ON new.id = successor WHERE message = m.id AND new.live)),
    d.id <= e.joined_after
    FROM decisions d LEFT JOIN messages m ON m.id = d.stored_as LEFT JOIN events e ON e.event_id = m.event_id"""
# The second half of a double click may wait this long for a busy server.
_SAME_CLICK, _SAME_HANDOVER = pd.Timedelta(seconds=5), pd.Timedelta(seconds=30)
_SAME_BASIS = ["status", "name", "seen_arrival", "time_to_tca", "band", "burn", "stage"]
_REMARK_COLUMNS: dict[str, ColumnKind] = {
    **dict.fromkeys(("event_id", "scope", "kind", "name", "note"), "text"),
    "at": "time",
    "stored_as": "number",
}


class StoredReport(NamedTuple):
    number: int
    at: pd.Timestamp
    given_by: str


@dataclass(frozen=True)
class DecisionLog(StorePart):
    """The decisions, remarks and handovers of one scope."""

    scope: str

    def read(self, *, open_at: pd.Timestamp | None = None) -> pd.DataFrame:
        """Return the decisions, oldest first. `open_at` leaves out earlier ones on events that were over by then."""
        if open_at is None:
            return self._select("scope = ?")
        return self._select("scope = ?1 AND (decided_at >= ?2 OR coalesce(e.ends >= ?2, 1))", microseconds(open_at))

    def read_burns(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the entries of all burns, and the decisions that name a burn. Both are oldest first."""
        with transaction(self.path) as db:
            entries = read_entries(db, self.scope)
        return entries, self._select("scope = ? AND burn NOTNULL")

    def whole_log(self) -> pd.DataFrame:
        """Return every decision, with the decisions and notes that earlier releases recorded on files."""
        decisions = self._select(f"scope = ? OR {_OF_FILES}")
        notes = self._remarks(f"{_OF_FILES} AND note != ''").rename(columns={"kind": "status", "at": "decided_at"})
        return pd.concat([decisions, notes], ignore_index=True).sort_values("decided_at", kind="stable")

    def newest(self) -> tuple:
        """Return the id and time of the newest decision, of the newest remark and of the newest entry of a burn."""
        with transaction(self.path) as db:
            return newest_entries(db)

    def append(self, rows: pd.DataFrame, burn_entries: pd.DataFrame | None = None) -> int:
        """Store decisions and entries of burns in one write. Return how many decisions were new, or else entries.

        Each row's `seen_decision` is the id of the newest decision that its author's page knew of. If a colleague has
        decided on any of the events since, it raises and stores nothing.
        """
        rows = rows.assign(scope=self.scope)
        with transaction(self.path, write=True) as db:
            for _, row in rows.iterrows():
                if unseen := _colleagues_entry(db, "decisions", "status", row, row["seen_decision"]):
                    raise _changed_meanwhile(row, f"{unseen[0]} decided {unseen[1]} on", unseen[2])
            fresh = rows.loc[[not _repeats_a_decision(db, row) for _, row in rows.iterrows()]]
            insert(db, "decisions", fresh.reindex(columns=list(_COLUMNS)))
            entries = 0 if burn_entries is None else append_entries(db, burn_entries.assign(scope=self.scope))
        return len(fresh) or entries

    def copy_from(self, other: Path) -> None:
        """Copy this scope's rows from another workspace, except those that are already here."""
        with transaction(other) as db:
            found = {}
            for table in ("decisions", "burns", "remarks", "handovers", "reports"):
                names = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})") if name != "id"]
                query = f"SELECT {', '.join(names)} FROM {table} WHERE scope = ? ORDER BY rowid"
                found[table, tuple(names)] = db.execute(query, (self.scope,)).fetchall()
        if not any(found.values()):
            return
        with transaction(self.path, write=True) as db:
            for (table, columns), rows in found.items():
                listed, values = ", ".join(columns), ", ".join("?" * len(columns))
                statement = f"INSERT INTO {table} ({listed}) SELECT {values} EXCEPT SELECT {listed} FROM {table}"
                db.executemany(statement, rows)

    def remarks(self) -> pd.DataFrame:
        """Return the remarks, oldest first. Like a decision, each follows its message through joins and splits."""
        return self._remarks("scope = ?", self.scope)

    def _remarks(self, condition: str, *parameters: object) -> pd.DataFrame:
        query = f"""SELECT coalesce(m.event_id, r.event_id), scope, kind, name, note, at, stored_as
            FROM remarks r LEFT JOIN messages m ON m.id = stored_as WHERE {condition} ORDER BY r.id"""
        return as_frame(self._rows(query, *parameters), _REMARK_COLUMNS)

    def append_remarks(self, rows: pd.DataFrame) -> None:
        """Store remarks, leaving out repeats.

        It raises on an attempt to take or release an event that a colleague has taken since the row's `seen_remark`.
        """
        rows = rows.assign(scope=self.scope)
        with transaction(self.path, write=True) as db:
            fresh = []
            for _, row in rows.iterrows():
                unseen = _colleagues_entry(db, "remarks", "kind", row, row["seen_remark"])
                if unseen and unseen[1] == RemarkKind.TAKE and row["kind"] != RemarkKind.NOTE:
                    raise _changed_meanwhile(row, f"{unseen[0]} took", unseen[2])
                fresh.append(not _repeats_a_remark(db, row))
            insert(db, "remarks", rows[fresh][list(_REMARK_COLUMNS)])

    def count_handovers(self) -> int:
        return self._value("SELECT count(*) FROM handovers WHERE scope = ?", self.scope)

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
        return [StoredReport(number, as_time(at), name) for number, at, name in self._rows(query, self.scope)]

    def report_files(self, number: int) -> ReportFiles:
        return ReportFiles(*self._rows("SELECT html, csv FROM reports WHERE id = ?", number)[0])

    def accept_handover(self, at: pd.Timestamp, name: str) -> None:
        """Record who accepted a handover, unless someone already has."""
        statement = "UPDATE handovers SET accepted_by = ? WHERE scope = ? AND at = ? AND accepted_by = ''"
        self._write(statement, name, self.scope, microseconds(at))

    def last_handover(self, by: pd.Timestamp) -> HandoverRecord | None:
        """Return the last handover up to a time, or None."""
        query = """SELECT at, last_arrival, given_by, note, accepted_by FROM handovers
            WHERE scope = ? AND at <= ? ORDER BY at DESC, rowid DESC LIMIT 1"""
        rows = self._rows(query, self.scope, microseconds(by))
        return HandoverRecord(as_time(rows[0][0]), *rows[0][1:]) if rows else None

    def _select(self, condition: str, *parameters: object) -> pd.DataFrame:
        """Return the decisions that meet an SQL condition, whose first parameter is the scope."""
        rows = self._rows(f"{_SELECT} WHERE {condition} ORDER BY decided_at, d.id", self.scope, *parameters)
        return as_frame(rows, _COLUMNS | _DERIVED_COLUMNS)


def newest_entries(db: sqlite3.Connection) -> tuple:
    """Return the id and time of the newest decision, remark and entry of a burn. The id is 0 if there is none."""
    decision = db.execute("SELECT coalesce(max(id), 0), recorded_at FROM decisions").fetchone()
    remark = db.execute("SELECT coalesce(max(id), 0), at FROM remarks").fetchone()
    burn = db.execute("SELECT coalesce(max(id), 0), at FROM burns").fetchone()
    return decision, remark, burn


def _colleagues_entry(db: sqlite3.Connection, table: str, what: str, row: pd.Series, seen: int) -> tuple | None:
    """Return the name, status or kind, and note of another person's newest entry on a row's event after id `seen`."""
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
    return None if pd.isna(value) else value


def _repeats_a_decision(db: sqlite3.Connection, row: pd.Series) -> bool:
    """Tell whether this is a second click that says nothing more than the first."""
    query = f"""SELECT {", ".join(_SAME_BASIS)}, note, decided_at, recorded_at FROM decisions
        WHERE scope = ? AND event_id = ? ORDER BY id DESC"""
    last = db.execute(query, (row["scope"], row["event_id"])).fetchone()
    if last is None:
        return False
    *basis, note, decided_at, recorded_at = last
    same_basis = basis == [_as_stored(value) for value in row.reindex(_SAME_BASIS)]
    gaps = (row["decided_at"] - as_time(decided_at), row["recorded_at"] - as_time(recorded_at))
    return same_basis and row["note"] in ("", note) and all(abs(gap) <= _SAME_CLICK for gap in gaps)
