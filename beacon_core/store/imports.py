"""The record of imports: list them, undo one, and acknowledge their problems."""

import json
import sqlite3
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.formatting import format_count
from beacon_core.readers.notes import FileNote, FileStatus
from beacon_core.readers.tables.description import Description
from beacon_core.store.connection import check_exists, locked, transaction
from beacon_core.store.events import regroup
from beacon_core.store.rows import StorePart, as_time, fill_temp_table, microseconds, scalar

INTERRUPTED = "It was stopped before it finished, and added nothing."
ACTIVE_DELIVERIES = """FROM deliveries JOIN imports ON imports.id = import
    WHERE message = messages.id AND undone IS NULL AND withdrawn_by IS NULL"""
_NEEDS_ATTENTION = "acknowledged IS NULL AND (alarming OR state = 'running')"


class ImportState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    UNDONE = "undone"


@dataclass(frozen=True)
class ImportCounts:
    """What an import added. `skipped` counts the files and messages that could not be read.

    `withdrawn` counts the earlier rows that its tables have corrected.
    """

    new_messages: int = 0
    already_there: int = 0
    new_events: int = 0
    outcomes: int = 0
    skipped: int = 0
    withdrawn: int = 0

    def __str__(self) -> str:
        added = f"{format_count(self.new_messages, 'message')}, {format_count(self.new_events, 'new event')}"
        withdrew = f", and withdrew {format_count(self.withdrawn, 'earlier row')}" if self.withdrawn else ""
        return f"{added} and {format_count(self.outcomes, 'outcome')}{withdrew}"


class Undone(NamedTuple):
    """How many messages an undo took out, and how many withdrawn rows it brought back."""

    taken_out: int
    brought_back: int

    def __str__(self) -> str:
        back = f", and {format_count(self.brought_back, 'withdrawn row')} brought back" if self.brought_back else ""
        return f"{format_count(self.taken_out, 'message')} taken out{back}"


@dataclass(frozen=True)
class ImportRecord:
    """One stored import. It is `alarming` if it failed or skipped something, and nobody has acknowledged that."""

    number: int
    started: pd.Timestamp | None
    source: str
    state: ImportState
    failure: str
    counts: ImportCounts
    alarming: bool

    @property
    def can_be_undone(self) -> bool:
        return self.state is ImportState.DONE

    def __str__(self) -> str:
        words = {
            ImportState.RUNNING: "still running.",
            ImportState.DONE: f"added {self.counts}.",
            ImportState.UNDONE: f"undone; it had added {self.counts}.",
            ImportState.FAILED: f"failed. {self.failure.removesuffix('.')}.",
        }[self.state]
        skipped = f" Skipped {self.counts.skipped:,}." if self.counts.skipped else ""
        return words + skipped + (" Not yet acknowledged." if self.alarming else "")


class ImportLog(StorePart):
    def records(self, *, only_alarming: bool = False) -> list[ImportRecord]:
        """Return the imports, oldest first."""
        with transaction(self.path) as db:
            return list_imports(db, self.path, only_alarming=only_alarming)

    def alarming(self) -> list[int]:
        """Return the numbers of the imports with a problem that nobody has acknowledged."""
        return [record.number for record in self.records(only_alarming=True)]

    def cause_of_alarm(self, record: ImportRecord) -> str:
        """Return the first problem that was new in an import, or else why it failed."""
        query = "SELECT description FROM import_problems WHERE import = ? ORDER BY rowid"
        return self._value(query, record.number) or record.failure

    def add_alarm(self, source: str, failure: str, now: pd.Timestamp) -> None:
        with transaction(self.path, write=True) as db:
            add_failed_import(db, source, failure, now)

    def notes(self, number: int) -> list[FileNote]:
        """Return what an import skipped, flagged or ignored."""
        rows = self._rows("SELECT file, status, detail FROM import_notes WHERE import = ? ORDER BY rowid", number)
        return [FileNote(file, FileStatus(status), detail) for file, status, detail in rows]

    def acknowledge(self, numbers: list[int], now: pd.Timestamp) -> None:
        if numbers:
            with transaction(self.path, write=True) as db:
                rows = ((microseconds(now), number) for number in numbers)
                db.executemany("UPDATE imports SET acknowledged = ? WHERE id = ?", rows)

    def descriptions_replaced(self, number: int) -> list[tuple[Description, Description]]:
        """Return the description of each table of an import, with the last one before it for the same headings."""
        query = """SELECT description, (SELECT t.description FROM table_files t JOIN imports i ON i.id = t.import
            WHERE i.undone IS NULL AND t.headings = own.headings AND t.import < own.import ORDER BY t.import DESC
            ) AS earlier FROM table_files own WHERE import = ? AND earlier NOTNULL"""
        with transaction(self.path) as db:
            rows = db.execute(query, (number,)).fetchall()
        return [(Description.of_pairs(json.loads(own)), Description.of_pairs(json.loads(old))) for own, old in rows]

    def undo(self, number: int, now: pd.Timestamp) -> Undone:
        """Remove the messages that only this import brought, and bring back those that it withdrew.

        Removed rows stay, marked as not live.
        """
        check_exists(self.path)
        with import_lock(self.path), transaction(self.path, write=True) as db:
            return _undo(db, number, now)


def add_failed_import(db: sqlite3.Connection, source: str, failure: str, now: pd.Timestamp) -> None:
    """Record a loss of messages as a failed import, which alarms until it is acknowledged, since any may be red."""
    statement = "INSERT INTO imports (started, source, state, failure, alarming) VALUES (?, ?, 'failed', ?, 1)"
    db.execute(statement, (microseconds(now), source, failure))


def import_lock(path: Path) -> AbstractContextManager[None]:
    """Return the lock that allows one import at a time. A running import whose lock is free has been killed."""
    return locked(path, _lock_file(path))


def list_imports(db: sqlite3.Connection, path: Path, *, only_alarming: bool = False) -> list[ImportRecord]:
    """Return the imports, oldest first."""
    query = f"""SELECT id, started, source, state, failure, undone, {_NEEDS_ATTENTION}, new_messages, already_there,
        new_events, outcomes, skipped, withdrawn FROM imports
        WHERE {_NEEDS_ATTENTION if only_alarming else 1} ORDER BY id"""
    rows = db.execute(query).fetchall()
    records = []
    for number, started, source, stored_state, failure, undone, needs_attention, *numbers in rows:
        state = ImportState.UNDONE if undone else ImportState(stored_state)
        if state is ImportState.RUNNING and _was_killed(path, number):
            state, failure = ImportState.FAILED, INTERRUPTED
        alarming = bool(needs_attention) and state is not ImportState.RUNNING
        records.append(ImportRecord(number, as_time(started), source, state, failure, ImportCounts(*numbers), alarming))
    return [record for record in records if record.alarming or not only_alarming]


def _lock_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.lock")


def _is_importing(path: Path) -> bool:
    if not _lock_file(path).exists():
        return False
    try:
        with closing(sqlite3.connect(_lock_file(path), 0)) as lock:
            lock.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def _was_killed(path: Path, number: int) -> bool:
    """Tell whether an import that was seen running has died. It may have finished since, so its state is read anew."""
    if _is_importing(path):
        return False
    with transaction(path) as db:
        return scalar(db, "SELECT state FROM imports WHERE id = ?", number) == ImportState.RUNNING


def _undo(db: sqlite3.Connection, number: int, now: pd.Timestamp) -> Undone:
    found = db.execute("SELECT state, undone FROM imports WHERE id = ?", (min(number, 2**62),)).fetchone()
    if found is None:
        raise BeaconError(f"There is no import {number}.")
    state, undone = found
    if undone or state != ImportState.DONE:
        raise BeaconError(f"Import {number} {'is already undone' if undone else 'added nothing to undo'}.")
    total_query = "SELECT coalesce(sum(messages), 0) FROM events"
    before = scalar(db, total_query)
    statement = "UPDATE imports SET undone = ?1, acknowledged = coalesce(acknowledged, ?1) WHERE id = ?2"
    db.execute(statement, (microseconds(now), number))
    fill_temp_table(db, "changed", [])
    statement = (
        "INSERT OR IGNORE INTO temp.changed SELECT message FROM deliveries WHERE import = ?1 OR withdrawn_by = ?1"
    )
    db.execute(statement, (number,))
    db.execute("UPDATE deliveries SET withdrawn_by = NULL WHERE withdrawn_by = ?", (number,))
    query = f"""SELECT count(*) FROM messages WHERE id IN temp.changed AND NOT live
        AND EXISTS (SELECT 1 {ACTIVE_DELIVERIES})"""
    brought_back = scalar(db, query)
    db.execute("DELETE FROM withdrawn WHERE import = ?", (number,))
    db.execute(
        f"""UPDATE messages SET live = EXISTS (SELECT 1 {ACTIVE_DELIVERIES}),
        (chosen_radius, radius_import) = (
            SELECT radius, import {ACTIVE_DELIVERIES} AND radius NOTNULL ORDER BY import DESC)
        WHERE id IN temp.changed"""
    )
    regroup(db)
    # A table that clashed with this import may fit now, so it must not pass as already read.
    db.execute("UPDATE import_files SET reader = 0 WHERE NOT settled")
    return Undone(max(before - scalar(db, total_query) + brought_back, 0), brought_back)
