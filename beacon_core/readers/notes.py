"""What a load has to say about each file."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

_MOST_NAMED = 10


class FileStatus(StrEnum):
    """From the worst. What is skipped may have been a message; what is ignored is known not to be needed."""

    SKIPPED = "skipped"
    FLAGGED = "flagged"
    IGNORED = "ignored"
    READ = "read"


@dataclass(frozen=True)
class FileNote:
    """`origin` is the caller's key for the file on disk, which for an archive's member is the archive."""

    file: str
    status: FileStatus
    detail: str
    origin: str = ""
    messages: int = 0
    ignored_columns: tuple[str, ...] = ()

    def in_words(self) -> str:
        ignored = f"; ignored: {', '.join(self.ignored_columns[:_MOST_NAMED])}" if self.ignored_columns else ""
        return self.detail + ignored


def with_status(notes: Iterable[FileNote], status: FileStatus) -> list[FileNote]:
    return [note for note in notes if note.status is status]


def worst_first(notes: Iterable[FileNote]) -> list[FileNote]:
    order = list(FileStatus)
    return sorted(notes, key=lambda note: order.index(note.status))


def notes_table(notes: Iterable[FileNote]) -> pd.DataFrame:
    rows = [(note.file, note.status.value, note.in_words()) for note in worst_first(notes)]
    return pd.DataFrame(rows, columns=["file", "status", "detail"])


def nothing_read(notes: Iterable[FileNote]) -> str:
    causes = []
    for note in worst_first(notes):
        cause = "it holds outcomes only; give the messages as well" if note.status is FileStatus.READ else note.detail
        causes.append(f"{note.file}: {cause}.")
    if not causes:
        return "No messages were read: there are no files there."
    if len(causes) > _MOST_NAMED:
        causes[_MOST_NAMED:] = [f"And {len(causes) - _MOST_NAMED:,} more."]
    return "\n".join(["No messages were read.", *causes])
