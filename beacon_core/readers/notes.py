"""What a load has to say about each file."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from beacon_core.errors import BeaconError

_MOST_COLUMNS_NAMED, _MOST_FILES_NAMED = 10, 50


class FileStatus(StrEnum):
    """From the worst. What is skipped may have been a message; what is ignored is known not to be needed."""

    SKIPPED = "skipped"
    FLAGGED = "flagged"
    IGNORED = "ignored"
    READ = "read"


@dataclass(frozen=True)
class Sample:
    """The start of a table, and the `choice` by which it was read. It `asks` for the form if that lost anything."""

    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    decimal: str
    choice: tuple[tuple[str, str], ...] = ()
    asks: bool = True


@dataclass(frozen=True)
class FileNote:
    """`origin` is the caller's key for the file on disk, which for an archive's member is the archive."""

    file: str
    status: FileStatus
    detail: str
    origin: str = ""
    messages: int = 0
    ignored_columns: tuple[str, ...] = ()
    sample: Sample | None = None

    def in_words(self) -> str:
        ignored = f"; ignored: {', '.join(self.ignored_columns[:_MOST_COLUMNS_NAMED])}" if self.ignored_columns else ""
        return self.detail + ignored


class NothingReadError(BeaconError):
    def __init__(self, notes: Iterable[FileNote]) -> None:
        self.notes = tuple(notes)
        super().__init__(nothing_read(self.notes))


def with_status(notes: Iterable[FileNote], status: FileStatus) -> list[FileNote]:
    return [note for note in notes if note.status is status]


def worst_first(notes: Iterable[FileNote]) -> list[FileNote]:
    order = list(FileStatus)
    return sorted(notes, key=lambda note: order.index(note.status))


def unknown_tables(notes: Iterable[FileNote]) -> list[Sample]:
    return [note.sample for note in notes if note.sample is not None and note.sample.asks]


def notes_table(notes: Iterable[FileNote]) -> pd.DataFrame:
    rows = [(note.file, note.status.value, note.in_words()) for note in worst_first(notes)]
    return pd.DataFrame(rows, columns=["file", "status", "detail"])


def nothing_read(notes: Iterable[FileNote]) -> str:
    causes = []
    for note in worst_first(notes):
        cause = f"it holds {note.detail} and no messages" if note.status is FileStatus.READ else note.detail
        causes.append(f"{note.file}: {cause}.")
    if not causes:
        return "No messages were read: there are no files there."
    if len(causes) > _MOST_FILES_NAMED:
        causes[_MOST_FILES_NAMED:] = [f"And {len(causes) - _MOST_FILES_NAMED:,} more."]
    return "\n".join(["No messages were read.", *causes])
