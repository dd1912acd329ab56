"""Raise and end the alarms of imports, by their causes.

A cause is a row or a message that was skipped, known by its text, or any other fault of a file, known by the file's
name. An import alarms only if it meets a new cause, so one bad row in a growing log alarms once. The alarm ends by
itself when later versions of its files have none of its causes.
"""

import hashlib
import sqlite3
from collections.abc import Collection
from typing import NamedTuple

from beacon_core.readers.notes import FileNote, FileStatus, with_status
from beacon_core.store.rows import scalar

# Another file may come under the same name, and must end nothing. So a later version has the earlier one's bytes, or
# its name and one of its messages, or the name of a file that could not be read at all. `staged` and `files` are the
# temporary tables of the import in progress.
_END_CAUSES = """DELETE FROM import_problems AS problem WHERE last_import != :number AND (digest = :digest OR (
    name = :name AND (
        NOT (is_row OR (SELECT total(messages) FROM import_files
            WHERE digest = problem.digest AND import = problem.last_import))
        OR EXISTS (SELECT 1 FROM temp.staged JOIN temp.files USING (file) JOIN messages USING (digest)
            JOIN deliveries ON message = messages.id WHERE origin = :origin AND import = problem.last_import))))
    RETURNING import"""
_END_ALARM = """UPDATE imports SET acknowledged = (SELECT started FROM imports WHERE id = ?2)
    WHERE id = ?1 AND acknowledged IS NULL AND NOT EXISTS (SELECT 1 FROM import_problems WHERE import = ?1)"""


class FileRead(NamedTuple):
    """A file of an import. `grown_from` has the origins of the earlier files whose bytes it begins with."""

    origin: str
    name: str
    size: int = 0
    grown_from: tuple[str, ...] = ()


def files_with_problems(db: sqlite3.Connection) -> list[FileRead]:
    return [FileRead(*row) for row in db.execute("SELECT DISTINCT digest, name, size FROM import_problems")]


def record_causes(
    db: sqlite3.Connection,
    number: int | None,
    notes: Collection[FileNote],
    files: Collection[FileRead],
    reported_before: Collection[str],
) -> None:
    """Record the causes that an import met, and make it alarm if one is new.

    `reported_before` has the origins of the files that an earlier import has already met, unchanged.
    """
    by_origin = {file.origin: file for file in files}
    for note in with_status(notes, FileStatus.SKIPPED):
        file, is_row = by_origin[note.origin], bool(note.bad_rows)
        # The note may be about a member of the file, or about another file with the same content.
        name = file.name if note.file.startswith(file.name) else note.file
        for cause in [hashlib.sha256(row.encode(errors="replace")).hexdigest() for row in note.bad_rows] or [note.file]:
            # A bad row is the same for good. A file that has changed since it was acknowledged may hold a new loss.
            query = """SELECT import FROM import_problems JOIN imports ON id = import
                WHERE cause = ? AND (? OR (alarming AND acknowledged IS NULL))"""
            first = scalar(db, query, cause, is_row)
            if first is None and note.origin not in reported_before:
                db.execute("UPDATE imports SET alarming = 1 WHERE id = ?", (number,))
            description = f"{note.file}: {note.detail}"
            values = (cause, description, is_row, name, note.origin, file.size, first or number, number)
            db.execute("REPLACE INTO import_problems VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)


def end_causes(
    db: sqlite3.Connection, number: int | None, notes: Collection[FileNote], files: Collection[FileRead]
) -> None:
    """End the causes that an import's files no longer have, and the alarms that are left without any."""
    known = {key for file in files_with_problems(db) for key in (file.origin, file.name)}
    # A file of which nothing could be read does not show that its earlier causes are gone.
    readable = {note.origin for note in with_status(notes, FileStatus.READ)}
    for file in files:
        if file.origin in readable and (file.origin in known or file.name in known or file.grown_from):
            for digest in (file.origin, *file.grown_from):
                values = {"number": number, "origin": file.origin, "name": file.name, "digest": digest}
                for (ended,) in db.execute(_END_CAUSES, values).fetchall():
                    db.execute(_END_ALARM, (ended, number))
