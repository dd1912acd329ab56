"""Files as they lie on disk or were uploaded, and finding them in folders."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO

import charset_normalizer

from beacon_core.errors import BeaconError
from beacon_core.readers.notes import FileStatus

MAX_FILE_BYTES = 4 * 2**30
MAX_FILES = 500_000
SMALL_ENOUGH_BYTES = 16 * 2**20
RAW_DATA_CAUSE = "ESA's raw_data folder repeats the competition files"


@dataclass(frozen=True)
class Source:
    """A named file, on disk or in memory. One `in_folder` was found there, rather than asked for by name."""

    name: str
    content: Path | bytes
    in_folder: bool = False

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def read(self, size: int | None = None) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[:size]
        with self.open() as stream:
            return stream.read(-1 if size is None else size)

    def head(self) -> bytes:
        """All of a small file, or whole lines from the start of a large one."""
        head = self.read(SMALL_ENOUGH_BYTES)
        if len(head) == self.size:
            return head
        end = head.rfind(b"\n") % len(head)
        return head[: end + end % 2]  # an even length also keeps UTF-16 whole

    def encoding(self) -> str:
        """Return the text's encoding. Plain ASCII shows nothing of it, so the first lines that are more are judged."""
        if not (head := self.head()).isascii() or len(head) == self.size:
            return decode(head).encoding
        with self.open() as stream:
            blocks = iter(lambda: stream.read(2**20) + stream.readline(2**20), b"")
            return decode(next((block for block in blocks if not block.isascii()), head)).encoding

    def may_be_unfinished(self) -> bool:
        """Tell whether the file lacks a last line end, as one does that is still being written."""
        return not self.tail(2).rstrip(b"\0").endswith((b"\n", b"\r"))

    def tail(self, size: int) -> bytes:
        with self.open() as stream:
            stream.seek(max(self.size - size, 0))
            return stream.read()

    def digest(self) -> str:
        if isinstance(self.content, bytes):
            return hashlib.sha256(self.content).hexdigest()
        with self.content.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size


@dataclass(frozen=True)
class LeftOut:
    """Something that was found and not opened."""

    name: str
    cause: str
    status: FileStatus = FileStatus.SKIPPED
    in_folder: bool = True


def decode(content: bytes) -> charset_normalizer.CharsetMatch:
    """Bytes as text: `str()` of the result is the text and `.encoding` its encoding."""
    # Among these three, what decodes at all is nearly certain, so the sample that is judged can be tiny.
    match = charset_normalizer.from_bytes(
        content, 1, 32, threshold=100, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None:
        raise BeaconError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return match


def find_files(items: Iterable[Path | Source]) -> Iterator[Source | LeftOut]:
    """Every file that the paths and uploads name, folders in name order. A small one comes already in memory."""
    count = 0
    for item in items:
        for found in _files_of(item):
            count += 1
            if count > MAX_FILES:
                raise BeaconError(f"{found.name}: more than {MAX_FILES:,} files in one load. Load fewer at a time.")
            yield found


def is_missing(item: Path | Source) -> bool:
    return isinstance(item, Path) and not item.exists()


def check_present(items: Iterable[Path | Source]) -> None:
    for item in filter(is_missing, items):
        raise BeaconError(f"{name_of(item)}: no such file or folder.")


def is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and bool(name.strip(".")))


def is_esa_raw_data(folder: str, neighbours: Iterable[str]) -> bool:
    """Anyone may have a folder named raw_data. Only ESA's lies beside the competition's."""
    return folder == "raw_data" and "kelvins_competition_data" in neighbours


def _files_of(item: Path | Source) -> Iterator[Source | LeftOut]:
    if isinstance(item, Source):
        if not any(map(is_hidden, PurePosixPath(item.name).parts)):  # a folder's upload brings these along
            yield item
    elif item.is_dir():
        yield from _in_folder(item)
    else:
        yield replace(_opened(item, _without_waiting), in_folder=False)


def _in_folder(folder: Path | str) -> Iterator[Source | LeftOut]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: (entry.is_dir(), entry.name))
    except OSError as error:
        yield LeftOut(name_of(folder), f"it could not be opened ({error.strerror})")
        return
    names = {entry.name for entry in entries}
    for entry in entries:
        path = entry.path.removeprefix(f".{os.sep}")
        if is_hidden(entry.name):
            continue
        if entry.is_file():
            yield _opened(path)
        elif not entry.is_dir():  # reading a pipe or a device might never end
            yield LeftOut(name_of(path), "it is a pipe, a device or a broken link, not a plain file")
        elif entry.is_symlink():
            yield LeftOut(name_of(path), "links to folders are not followed")
        elif is_esa_raw_data(entry.name, names):
            yield LeftOut(name_of(path), RAW_DATA_CAUSE, FileStatus.IGNORED)
        else:
            yield from _in_folder(path)


def _opened(path: Path | str, opener: Callable[[str, int], int] | None = None) -> Source | LeftOut:
    name = name_of(path)
    try:
        with open(path, "rb", buffering=0, opener=opener) as stream:
            size = os.fstat(stream.fileno()).st_size
            if size > MAX_FILE_BYTES:
                return LeftOut(name, f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GB; split it")
            return Source(name, stream.read() if size <= SMALL_ENOUGH_BYTES else Path(path), in_folder=True)
    except OSError as error:
        return LeftOut(name, f"it could not be opened ({error.strerror})")


def _without_waiting(path: str, flags: int) -> int:
    """A pipe that nobody writes to then reads as empty, where a plain open would wait for ever."""
    if os.name != "posix":
        return os.open(path, flags)
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def name_of(item: Path | str | Source) -> str:
    """A file's name on disk need not be valid text."""
    return item.name if isinstance(item, Source) else os.fsencode(item).decode(errors="replace")
