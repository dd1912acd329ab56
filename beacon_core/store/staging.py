"""Write one import to the workspace.

Messages wait in a temporary table while the files are read, so the workspace is locked only for the last step. A file's
origin is the digest of its content.
"""

import hashlib
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from beacon_core.events.id_conflicts import CONFLICT_COLUMNS
from beacon_core.events.identity import pair_keys
from beacon_core.readers.notes import FileNote, FileStatus
from beacon_core.readers.reader import READER_VERSION, FileRef
from beacon_core.schema import is_summary, times
from beacon_core.store import corrections, events
from beacon_core.store.connection import begin, connected
from beacon_core.store.corrections import Corrections, TableFile, TableRead
from beacon_core.store.events import regroup, regroup_all, renew_versions
from beacon_core.store.import_alarms import FileRead, end_causes, files_with_problems, record_causes
from beacon_core.store.imports import INTERRUPTED, ImportCounts, import_lock
from beacon_core.store.messages import read_received
from beacon_core.store.rows import Layout, fill_temp_table, microseconds, scalar, sql_values
from beacon_core.store.watcher_log import Page, record_page

_BATCH = 10_000
# The staged rows of the files that were not refused, and those rows joined to their stored messages.
_TAKEN = "temp.staged CROSS JOIN temp.files USING (file)"
_MATCHED = f"{_TAKEN} CROSS JOIN messages USING (digest)"
_MARK_FAILED = "UPDATE imports SET state = 'failed', failure = ?, alarming = 1"
_DAY_IN_MICROSECONDS = 86_400 * 10**6


class FileRecord(NamedTuple):
    """What is remembered of an imported file. It is `settled` if all of it was taken."""

    digest: str
    name: str
    reader: int
    messages: int
    settled: bool


@dataclass(frozen=True)
class LastImport:
    """How a file with this content was last imported. It is `undone` if every import of it has been undone."""

    reader: int
    messages: int
    settled: bool
    radius_m: float | None
    prefix: str
    headings: str
    undone: bool


@dataclass(frozen=True)
class AddedCounts:
    """What `add_messages` added. `held_back` counts by origin the messages that stay out, as they were undone."""

    messages: int
    already_there: int
    events: int
    withdrawn: int
    held_back: dict[str, int]


@contextmanager
def open_staging(path: Path) -> Iterator["Staging"]:
    """Wait for any other import to end, and give the Staging for a new one."""
    with import_lock(path), connected(path, create=True) as db:
        yield Staging(db)


class Staging:
    """One import in progress. `number` is its id, once it has begun.

    Call `begin`, and `stage` for each batch. Then, inside `committing`, call `add_messages`, `add_outcomes`,
    `finish` and `update_alarms`.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._layouts: dict[int, str] = {}
        self.number: int | None = None
        db.execute(
            """CREATE TEMP TABLE staged
            (file, position, digest, pair, created, tca, time_to_tca, summary, layout, numbers, texts, text)"""
        )

    def last_import(self, digest: str, name: str) -> LastImport | None:
        """Return how a file was last imported, or None if it never was.

        Two bad files may have the same content, as empty ones do. So one that was not settled must match by name too.
        """
        query = """SELECT reader, messages, settled, radius, prefix, headings, undone NOTNULL FROM import_files
            JOIN imports ON id = import WHERE digest = ? AND (settled OR name = ?)
            ORDER BY undone NOTNULL, import DESC"""
        row = self._db.execute(query, (digest, name)).fetchone()
        return None if row is None else LastImport(*row)

    def came_from(self, digest: str, source: str) -> bool:
        """Tell whether an import of that source, which has not been undone, brought the file."""
        query = """SELECT 1 FROM import_files JOIN imports ON id = import
            WHERE digest = ? AND source = ? AND undone IS NULL"""
        return bool(scalar(self._db, query, digest, source))

    def tables_read(self, origin: str) -> list[TableRead]:
        return corrections.tables_read(self._db, origin)

    def last_version(self, path: str, member: str) -> corrections.Version | None:
        return corrections.last_version(self._db, path, member)

    def last_origin_at(self, path: str) -> str | None:
        return corrections.last_origin_at(self._db, path)

    def rows_of_earlier_versions(self, table: TableFile) -> tuple[set[int], set[int]]:
        return corrections.rows_of_earlier_versions(self._db, table)

    def files_with_problems(self) -> list[FileRead]:
        return files_with_problems(self._db)

    def begin(
        self,
        source: str,
        now: pd.Timestamp,
        radius_m: float | None,
        prefix: str,
        headings: str,
        *,
        is_refresh: bool = False,
    ) -> None:
        """Put the import on record first, so that one that is killed leaves a trace."""
        statement = """INSERT INTO imports (started, source, state, radius, prefix, headings, is_refresh)
            VALUES (?, ?, 'running', ?, ?, ?, ?)"""
        with begin(self._db, write=True) as db:
            # We hold the lock, so any other import that is still marked as running is dead.
            db.execute(f"{_MARK_FAILED} WHERE state = 'running'", (INTERRUPTED,))
            inserted = db.execute(statement, (microseconds(now), source, radius_m, prefix, headings, is_refresh))
        self.number = inserted.lastrowid

    def fail(self, failure: str) -> None:
        with begin(self._db, write=True) as db:
            db.execute(f"{_MARK_FAILED} WHERE id = ?", (failure, self.number))

    def withdraw(self) -> None:
        """Take an import that added nothing off the record."""
        with begin(self._db, write=True) as db:
            db.execute("DELETE FROM imports WHERE id = ? AND state = 'running'", (self.number,))

    def stage(self, messages: pd.DataFrame) -> pd.Series:
        """Put a batch in the temporary table, and return each message's digest, or None if it is already stored."""
        with begin(self._db) as db:
            before = scalar(db, "SELECT coalesce(max(rowid), 0) FROM temp.staged")
            for start in range(0, len(messages), _BATCH):
                self._stage(messages.iloc[start : start + _BATCH])
            query = """SELECT iif(id IS NULL, digest, NULL) FROM temp.staged LEFT JOIN messages USING (digest)
                WHERE staged.rowid > ? ORDER BY staged.rowid"""
            return pd.Series([row[0] for row in db.execute(query, (before,))], dtype=object)

    def _stage(self, messages: pd.DataFrame) -> None:
        table = messages.drop(columns=["file", "position", "text"], errors="ignore")
        layout = Layout.of(table)
        self._layouts[layout.id] = layout.to_json()
        blobs, joined = layout.pack(table)
        received = sql_values(messages["text"]) if "text" in messages else [None] * len(table)
        layout_bytes = layout.id.to_bytes(8)
        digests = [
            hashlib.blake2b(
                text.strip().encode() if text else layout_bytes + blob + words.encode(), digest_size=16
            ).digest()
            for text, blob, words in zip(received, blobs, joined, strict=True)
        ]
        places = (messages[name].astype(int).tolist() for name in ("file", "position"))
        keys = (pair_keys(table), times(table, "created"), times(table, "tca"), table["time_to_tca"])
        summary = is_summary(table).tolist()
        self._db.executemany(
            f"INSERT INTO temp.staged VALUES (?, ?, ?, ?, ?, ?, ?, ?, {layout.id}, ?, ?, ?)",
            zip(*places, digests, *map(sql_values, keys), summary, blobs, joined, received, strict=True),
        )

    def messages_with_ids(self, ids: pd.Series) -> pd.DataFrame:
        """Return the stored messages of the events with these ids or aliases, with the CONFLICT_COLUMNS."""
        with begin(self._db) as db:
            fill_temp_table(db, "wanted", ids.unique().tolist())
            aliased = "SELECT event_id FROM aliases WHERE alias IN temp.wanted"
            return read_received(db, f"event_id IN temp.wanted OR event_id IN ({aliased})", (), CONFLICT_COLUMNS)

    def known_ids(self) -> tuple[pd.Series, dict[str, str]]:
        """Return the ids of all events, and the event id of each alias."""
        return events.known_ids(self._db)

    def prefixes(self) -> list[str]:
        """Return the id prefixes of the imports that have not been undone."""
        query = "SELECT DISTINCT prefix FROM imports WHERE prefix != '' AND undone IS NULL"
        return [row[0] for row in self._db.execute(query)]

    def stored_outcomes(self) -> pd.DataFrame:
        return events.read_outcomes(self._db, "1", ())

    def committing(self) -> AbstractContextManager[sqlite3.Connection]:
        """Return the write transaction for the last step."""
        return begin(self._db, write=True)

    def add_messages(
        self,
        files: list[FileRef],
        now: pd.Timestamp,
        *,
        refused: Collection[FileRef],
        unasked: Collection[str],
        tables: Mapping[FileRef, TableFile],
    ) -> AddedCounts:
        """Move the staged messages into the workspace, except those of refused files, and group them into events.

        `unasked` has the origins of files that were only found in a folder. They do not bring back messages that were
        undone. The files that are `tables` correct their earlier versions.
        """
        db, corrected = self._db, Corrections(self._db, self.number)
        db.execute("CREATE TEMP TABLE files (file INTEGER PRIMARY KEY, name, origin, asked, table_file)")
        for place, file in enumerate(files):
            if file not in refused:
                table_file = corrected.record(tables[file]) if file in tables else None
                values = (place, file.name, file.origin, file.origin not in unasked, table_file)
                db.execute("INSERT INTO temp.files VALUES (?, ?, ?, ?, ?)", values)
        self._store_new_copies()
        last_event = scalar(db, "SELECT coalesce(max(age), 0) FROM events")
        corrected.replace_same_bytes()
        may_enter = "(live OR asked OR arrival IS NULL OR id IN (SELECT message FROM withdrawn))"
        db.execute(
            f"""INSERT OR IGNORE INTO deliveries SELECT id, ?1,
            iif(messages.tca IS NULL, group_concat(?1 || '.' || file, ' '), NULL),
            iif(count(DISTINCT file) > 1, 0, min(table_file)), min(position), NULL
            FROM {_MATCHED} WHERE {may_enter} GROUP BY id""",
            (self.number,),
        )
        held_back = dict(db.execute(f"SELECT origin, count(*) FROM {_MATCHED} WHERE NOT {may_enter} GROUP BY origin"))
        offered = scalar(db, f"SELECT count(*) FROM {_TAKEN}") - sum(held_back.values())

        arrival = self._mark_arrived(now)
        db.execute("DELETE FROM withdrawn WHERE message IN temp.changed")
        new = int((regroup(db)["arrival"] == arrival).sum())
        corrected.replace_older_rows()
        renew_versions(db, self.number)
        new_events = scalar(db, "SELECT count(*) FROM events WHERE age > ?", last_event)
        return AddedCounts(new, offered - new, new_events, corrected.count, held_back)

    def _store_new_copies(self) -> None:
        """Store the messages that are new. They have no arrival number yet, which tells them from the others."""
        db, new = self._db, f"{_MATCHED} WHERE arrival IS NULL"
        db.executemany("INSERT OR IGNORE INTO layouts VALUES (?, ?)", self._layouts.items())
        db.execute(
            f"""INSERT OR IGNORE INTO messages (digest, live, pair, created, tca, time_to_tca, summary, reader)
            SELECT digest, 0, pair, created, tca, time_to_tca, summary, {READER_VERSION} FROM {_TAKEN}"""
        )
        db.execute(f"INSERT OR IGNORE INTO contents SELECT id, layout, numbers, texts FROM {new}")
        db.execute(f"INSERT OR IGNORE INTO originals SELECT id, name, position, text FROM {new}")

    def _mark_arrived(self, now: pd.Timestamp) -> int:
        """Make this import's new messages live, list them in `temp.changed`, and return their arrival number."""
        db, delivered = self._db, "id IN (SELECT message FROM deliveries WHERE import = :number)"
        arrival = scalar(db, "SELECT coalesce(max(arrival), 0) + 1 FROM messages")
        values = {"number": self.number, "arrival": arrival, "now": microseconds(now)}
        values["radius"] = scalar(db, "SELECT radius FROM imports WHERE id = ?", self.number)
        fill_temp_table(db, "changed", [])
        db.execute(f"INSERT INTO temp.changed SELECT id FROM messages WHERE {delivered} AND NOT live", values)
        db.execute(
            f"""UPDATE messages SET live = 1, arrival = :arrival, arrived = :now,
            fresh = min(coalesce(created, :now), :now),
            ends = coalesce(tca, :now + CAST(time_to_tca * {_DAY_IN_MICROSECONDS} AS INTEGER))
            WHERE id IN temp.changed""",
            values,
        )
        if values["radius"] is not None:
            statement = f"UPDATE messages SET chosen_radius = :radius, radius_import = :number WHERE {delivered}"
            db.execute(statement, values)
        return arrival

    def outdated_texts(self) -> Iterator[list[tuple[str, str]]]:
        """Yield, a batch at a time, the file name and text of each message that an older reader read."""
        query = """SELECT id, file, text FROM messages CROSS JOIN originals ON message = id
            WHERE +reader < ? AND text NOTNULL AND id > ? ORDER BY id LIMIT ?"""
        after = 0
        while rows := self._db.execute(query, (READER_VERSION, after, _BATCH)).fetchall():
            after = rows[-1][0]
            yield [row[1:] for row in rows]

    def replace_readings(self, stood_before: pd.DataFrame) -> None:
        """Replace the stored messages by the staged ones, and group all again, in one transaction.

        A message that the reader no longer accepts stays as it was. `stood_before` has the governing `message` and
        `risk` of some events before the upgrade.
        """
        with begin(self._db, write=True) as db:
            db.executemany("INSERT OR IGNORE INTO layouts VALUES (?, ?)", self._layouts.items())
            db.executemany(
                "INSERT INTO stood_before VALUES (?1, ?2) ON CONFLICT DO UPDATE SET risk = max(risk, ?2)",
                stood_before.itertuples(index=False),
            )
            reread = "temp.staged CROSS JOIN messages USING (digest)"
            db.execute(f"REPLACE INTO contents SELECT id, layout, numbers, texts FROM {reread}")
            db.execute(f"DELETE FROM checks WHERE message IN (SELECT id FROM {reread})")
            db.execute(
                """UPDATE messages SET created = new.created, tca = new.tca, ends = new.tca, summary = new.summary,
                time_to_tca = new.time_to_tca, fresh = min(new.created, arrived)
                FROM temp.staged AS new WHERE new.digest = messages.digest"""
            )
            db.execute("UPDATE messages SET reader = ?", (READER_VERSION,))
            regroup_all(db)

    def add_outcomes(self, table: pd.DataFrame) -> int:
        """Store outcomes, and return how many of the workspace's now match no event."""
        return events.add_outcomes(self._db, table.assign(**{"import": self.number}))

    def move_cursor(self, page: Page) -> None:
        """Record that a page of a feed has been imported, so that the next pull starts after it."""
        record_page(self._db, page)

    def finish(self, counts: ImportCounts, notes: list[FileNote], files: list[FileRecord]) -> None:
        """Mark the import as done, and store its counts, its problems and its files."""
        db, values = self._db, asdict(counts)
        changes = ", ".join(f"{name} = :{name}" for name in values)
        db.execute(f"UPDATE imports SET state = 'done', {changes} WHERE id = :id", values | {"id": self.number})
        problems = [note for note in notes if note.status is not FileStatus.READ]
        rows = ((self.number, note.file, note.status.value, note.detail) for note in problems)
        db.executemany("INSERT INTO import_notes VALUES (?, ?, ?, ?)", rows)
        statement = f"INSERT INTO import_files (import, {', '.join(FileRecord._fields)}) VALUES (?, ?, ?, ?, ?, ?)"
        db.executemany(statement, ((self.number, *file) for file in files))

    def update_alarms(
        self, notes: list[FileNote], files: Collection[FileRead], reported_before: Collection[str]
    ) -> None:
        record_causes(self._db, self.number, notes, files, reported_before)
        end_causes(self._db, self.number, notes, files)
