"""Notes that tell the user what happened to each file in a load, and ways to select and present them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.tables.description import Description

_MAX_COLUMNS_NAMED, _MAX_FILES_NAMED = 10, 50


class FileStatus(StrEnum):
    """What happened to a file or to a part of it, from worst to best.

    SKIPPED content could not be read, and may have held a message. FLAGGED content was read, but has a problem. IGNORED
    content is known not to be needed.
    """

    SKIPPED = "skipped"
    FLAGGED = "flagged"
    IGNORED = "ignored"
    READ = "read"


@dataclass(frozen=True)
class TableSample:
    """The first rows of a table as text, for the form in which the user says how it is written.

    `description` is the one that the table was read with. `needs_choice` is true if the table was refused, or
    if columns that look useful were not read.
    """

    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    description: Description
    needs_choice: bool = True


@dataclass(frozen=True)
class FileNote:
    """One remark about a file. A file may have several.

    `origin` is the caller's key for the file on disk; for a member of an archive, it is the archive's key. `messages`
    is the number of messages read. `bad_rows` has the text of each row or message that was skipped, by which it is
    known when it is read again.
    """

    file: str
    status: FileStatus
    detail: str
    origin: str = ""
    messages: int = 0
    ignored_columns: tuple[str, ...] = ()
    sample: TableSample | None = None
    bad_rows: tuple[str, ...] = ()

    def __str__(self) -> str:
        ignored = f"; ignored: {', '.join(self.ignored_columns[:_MAX_COLUMNS_NAMED])}" if self.ignored_columns else ""
        return self.detail + ignored


class NothingReadError(BeaconError):
    """None of the files gave a message. `notes` says why."""

    def __init__(self, notes: Iterable[FileNote]) -> None:
        self.notes = tuple(notes)
        super().__init__(describe_nothing_read(self.notes))


def with_status(notes: Iterable[FileNote], status: FileStatus) -> list[FileNote]:
    return [note for note in notes if note.status is status]


def worst_first(notes: Iterable[FileNote]) -> list[FileNote]:
    order = list(FileStatus)
    return sorted(notes, key=lambda note: order.index(note.status))


def tables_needing_choice(notes: Iterable[FileNote]) -> list[TableSample]:
    """Return the samples of the tables whose columns the user should identify."""
    return [note.sample for note in notes if note.sample is not None and note.sample.needs_choice]


def notes_table(notes: Iterable[FileNote]) -> pd.DataFrame:
    """Return the notes, worst first, with the columns `file`, `status` and `detail`."""
    rows = [(note.file, note.status.value, str(note)) for note in worst_first(notes)]
    return pd.DataFrame(rows, columns=["file", "status", "detail"])


def describe_nothing_read(notes: Iterable[FileNote]) -> str:
    """Return the error message for a load that gave no messages, with a line for each note."""
    causes = []
    for note in worst_first(notes):
        cause = f"it holds {note.detail} and no messages" if note.status is FileStatus.READ else note.detail
        causes.append(f"{note.file}: {cause}.")
    if not causes:
        return "No messages were read: there are no files there."
    if len(causes) > _MAX_FILES_NAMED:
        causes[_MAX_FILES_NAMED:] = [f"And {len(causes) - _MAX_FILES_NAMED:,} more."]
    return "\n".join(["No messages were read.", *causes])
