"""Raise and end the alarms of imports, by their causes.

A cause is a row or a message that was skipped, known by its text, or any other fault of a file, known by the file's
name. An import alarms only if it meets a new cause, so one bad row in a growing log alarms once. The alarm ends by
itself when later versions of its files have none of its causes.
"""

import hashlib
import sqlite3
from collections.abc import Collection

from beacon_core.readers.notes import FileNote, FileStatus, with_status
from beacon_core.store.rows import scalar

# Another file may come under the same name. It is a later version if the earlier one gave nothing, or if they have a
# message in common. `staged` and `files` are the temporary tables of the import in progress.
_END_CAUSES = """DELETE FROM import_problems AS problem WHERE last_import != :number AND (digest = :origin OR (
    name = :name AND (
        NOT (SELECT total(messages) FROM import_files WHERE digest = problem.digest AND import = problem.last_import)
        OR EXISTS (SELECT 1 FROM temp.staged JOIN temp.files USING (file) JOIN messages USING (digest)
            JOIN deliveries ON message = messages.id WHERE origin = :origin AND import = problem.last_import))))
    RETURNING import"""
_END_ALARM = """UPDATE imports SET acknowledged = (SELECT started FROM imports WHERE id = ?2)
    WHERE id = ?1 AND acknowledged IS NULL AND NOT EXISTS (SELECT 1 FROM import_problems WHERE import = ?1)"""


def update_import_alarms(
    db: sqlite3.Connection,
    number: int | None,
    notes: Collection[FileNote],
    files: Collection[tuple[str, str]],
    reported_before: Collection[str],
) -> None:
    """Record the causes that an import met, and end those that its `files` (each an origin and a name) are rid of.

    `reported_before` has the origins of the files that an earlier import has already met, unchanged.
    """
    names = dict(files)
    for note in with_status(notes, FileStatus.SKIPPED):
        # The note may be about a member of the file, or about another file with the same content.
        name = names[note.origin] if note.file.startswith(names[note.origin]) else note.file
        for cause in [hashlib.sha256(row.encode(errors="replace")).hexdigest() for row in note.bad_rows] or [note.file]:
            # A bad row is the same for good. A file that has changed since it was acknowledged may hold a new loss.
            query = """SELECT import FROM import_problems JOIN imports ON id = import
                WHERE cause = ? AND (? OR (alarming AND acknowledged IS NULL))"""
            first = scalar(db, query, cause, bool(note.bad_rows))
            if first is None and note.origin not in reported_before:
                db.execute("UPDATE imports SET alarming = 1 WHERE id = ?", (number,))
            values = (cause, name, note.origin, first or number, number)
            db.execute("REPLACE INTO import_problems VALUES (?, ?, ?, ?, ?)", values)

    earlier = db.execute("SELECT name, digest FROM import_problems WHERE last_import != ?", (number,)).fetchall()
    known = {part for problem in earlier for part in problem}
    # A file of which nothing could be read does not show that its earlier causes are gone.
    readable = {note.origin for note in with_status(notes, FileStatus.READ)}
    for origin, name in files:
        if origin in readable and (origin in known or name in known):
            for (ended,) in db.execute(_END_CAUSES, {"number": number, "origin": origin, "name": name}).fetchall():
                db.execute(_END_ALARM, (ended, number))
