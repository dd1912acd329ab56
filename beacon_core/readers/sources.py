"""Input files, on disk or uploaded: finding them in folders, decoding their text, and unpacking zip and gzip files.

Size, count and nesting are limited. A file that cannot be opened becomes an `UnopenedFile`, and the others are still
returned.
"""

import gzip
import hashlib
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO

import charset_normalizer

from beacon_core.errors import BeaconError
from beacon_core.readers.notes import FileStatus

MAX_FILE_BYTES = 4 * 2**30
MAX_FILES = 500_000
SMALL_FILE_BYTES = 16 * 2**20
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_NESTING = 4
# Real messages and tables compress by a factor of some tens at most. A zip bomb reaches about a thousand.
MAX_PACKING_RATIO = 200
_BROKEN_ARCHIVE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_RAW_DATA_CAUSE = "ESA's raw_data folder repeats the competition files"


@dataclass(frozen=True)
class Source:
    """A named file, on disk or in memory. `in_folder` is true if it was found in a folder, not asked for by name.

    `path` is absolute, and is empty for an upload. `changed` is when the file was last written, in seconds since 1970.
    """

    name: str
    content: Path | bytes
    in_folder: bool = False
    path: str = field(default="", compare=False)
    changed: float = field(default=0.0, compare=False)

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def read(self, size: int | None = None) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[:size]
        with self.open() as stream:
            return stream.read(-1 if size is None else size)

    def head(self) -> bytes:
        """Return all of a small file, or whole lines from the start of a large one."""
        head = self.read(SMALL_FILE_BYTES)
        if len(head) == self.size:
            return head
        end = head.rfind(b"\n") % len(head)
        return head[: end + end % 2]  # an even length also keeps UTF-16 whole

    def encoding(self) -> str:
        """Return the text's encoding. If a large file starts as ASCII, its first other block decides."""
        if not (head := self.head()).isascii() or len(head) == self.size:
            return decode(head).encoding
        with self.open() as stream:
            blocks = iter(lambda: stream.read(2**20) + stream.readline(2**20), b"")
            return decode(next((block for block in blocks if not block.isascii()), head)).encoding

    def tail(self, size: int) -> bytes:
        with self.open() as stream:
            stream.seek(max(self.size - size, 0))
            return stream.read()

    def digest(self) -> str:
        """Return the SHA-256 of the content, in hexadecimal."""
        if isinstance(self.content, bytes):
            return hashlib.sha256(self.content).hexdigest()
        with self.content.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size


@dataclass(frozen=True)
class UnopenedFile:
    """A file or folder that was found but not opened, and the reason."""

    name: str
    cause: str
    status: FileStatus = FileStatus.SKIPPED
    in_folder: bool = True


def decode(content: bytes) -> charset_normalizer.CharsetMatch:
    """Decode UTF-8, UTF-16 or Windows-1252. `str()` of the result is the text, and `.encoding` is its encoding."""
    # With only three candidates, one that decodes without error is almost surely right, so a tiny sample is enough.
    match = charset_normalizer.from_bytes(
        content, 1, 32, threshold=100, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None:
        raise BeaconError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return match


def find_files(items: Iterable[Path | Source]) -> Iterator[Source | UnopenedFile]:
    """Yield every file among the paths and uploads, walking folders in name order. Small files are read into memory."""
    for count, found in enumerate(chain.from_iterable(map(_files_of, items)), 1):
        if count > MAX_FILES:
            raise BeaconError(f"{found.name}: more than {MAX_FILES:,} files in one load. Load fewer at a time.")
        yield found


def is_missing(item: Path | Source) -> bool:
    return isinstance(item, Path) and not item.exists()


def check_present(items: Iterable[Path | Source]) -> None:
    """Raise BeaconError if one of the paths does not exist."""
    for item in filter(is_missing, items):
        raise BeaconError(f"{name_of(item)}: no such file or folder.")


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and bool(name.strip(".")))


def _is_esa_raw_data(folder: str, neighbours: Iterable[str]) -> bool:
    """Tell whether a folder is ESA's `raw_data`, which lies beside its `kelvins_competition_data`."""
    return folder == "raw_data" and "kelvins_competition_data" in neighbours


def _files_of(item: Path | Source) -> Iterator[Source | UnopenedFile]:
    if isinstance(item, Source):
        if not any(map(_is_hidden, PurePosixPath(item.name).parts)):  # an uploaded folder includes hidden files
            yield item
    elif item.is_dir():
        yield from _walk_folder(item)
    else:
        yield replace(_open_file(item, _open_without_blocking), in_folder=False)


def _walk_folder(folder: Path | str) -> Iterator[Source | UnopenedFile]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: (entry.is_dir(), entry.name))
    except OSError as error:
        yield UnopenedFile(name_of(folder), f"it could not be opened ({error.strerror})")
        return
    names = {entry.name for entry in entries}
    for entry in entries:
        path = entry.path.removeprefix(f".{os.sep}")
        if _is_hidden(entry.name):
            continue
        if entry.is_file():
            yield _open_file(path)
        elif not entry.is_dir():  # reading a pipe or a device might never end
            yield UnopenedFile(name_of(path), "it is a pipe, a device or a broken link, not a plain file")
        elif entry.is_symlink():
            yield UnopenedFile(name_of(path), "links to folders are not followed")
        elif _is_esa_raw_data(entry.name, names):
            yield UnopenedFile(name_of(path), _RAW_DATA_CAUSE, FileStatus.IGNORED)
        else:
            yield from _walk_folder(path)


def _open_file(path: Path | str, opener: Callable[[str, int], int] | None = None) -> Source | UnopenedFile:
    name = name_of(path)
    try:
        with open(path, "rb", buffering=0, opener=opener) as stream:
            facts = os.fstat(stream.fileno())
            if facts.st_size > MAX_FILE_BYTES:
                return UnopenedFile(name, f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GB; split it")
            content = stream.read() if facts.st_size <= SMALL_FILE_BYTES else Path(path)
            # A link such as latest.csv is one file, whatever it leads to today.
            whole_path = Path(path).parent.resolve() / Path(path).name
            return Source(name, content, in_folder=True, path=name_of(whole_path), changed=facts.st_mtime)
    except OSError as error:
        return UnopenedFile(name, f"it could not be opened ({error.strerror})")


def _open_without_blocking(path: str, flags: int) -> int:
    """Open a file so that a pipe with no writer reads as empty. A plain open would wait for ever."""
    if os.name != "posix":
        return os.open(path, flags)
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def name_of(item: Path | str | Source) -> str:
    """Return a name that is safe to print. Bytes of a path that are not valid text are replaced."""
    return item.name if isinstance(item, Source) else os.fsencode(item).decode(errors="replace")


def unpack(found: Source | UnopenedFile) -> Iterator[Source | UnopenedFile]:
    """Yield the plain files in a zip or gzip file, however nested. Any other file is yielded as it is."""
    if isinstance(found, UnopenedFile):
        return iter([found])
    return _Unpacker().open(found, 0)


def single_file(item: Path | Source) -> Source:
    """Return the one file that a path or upload holds, unpacked. Raise BeaconError unless there is exactly one."""
    check_present([item])
    found = [inner for outer in find_files([item]) for inner in unpack(outer)]
    files = [each for each in found if isinstance(each, Source)]
    if len(files) != 1:
        cause = next((each.cause for each in found if isinstance(each, UnopenedFile)), f"it holds {len(files)} files")
        raise BeaconError(f"{item.name}: expected one table, but {cause}.")
    return files[0]


class _Unpacker:
    """Unpacks one archive. The archives nested in it count towards the same limits."""

    def __init__(self) -> None:
        self._unpacked_bytes = 0
        self._files = 0

    def open(self, source: Source, depth: int) -> Iterator[Source | UnopenedFile]:
        try:
            if depth > MAX_NESTING:
                raise BeaconError(f"archives are nested more than {MAX_NESTING} deep; unpack them first")
            magic = source.read(4)
            if magic[:2] == b"\x1f\x8b":
                yield from self.open(Source(source.name, self._gunzip(source)), depth + 1)
            elif magic in (b"PK\x03\x04", b"PK\x05\x06"):
                yield from self._unzip(source, depth)
            else:
                yield source
        except BeaconError as error:
            yield UnopenedFile(source.name, str(error))
        except _BROKEN_ARCHIVE as error:
            yield UnopenedFile(source.name, f"it could not be opened ({error})")

    def _allowed_bytes(self, source: Source) -> int:
        by_ratio = max(SMALL_FILE_BYTES, MAX_PACKING_RATIO * source.size)
        return min(by_ratio, MAX_UNPACKED_BYTES - self._unpacked_bytes)

    def _count_against_limits(self, source: Source, size: int, files: int) -> None:
        if size > self._allowed_bytes(source):
            raise BeaconError(
                f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB, or more than {MAX_PACKING_RATIO} times its "
                "own size, and is refused. If you trust it, unpack it yourself"
            )
        if self._files + files > MAX_FILES:
            raise BeaconError(f"it holds more than {MAX_FILES:,} files; split it")
        self._unpacked_bytes += size
        self._files += files

    def _gunzip(self, source: Source) -> bytes:
        with source.open() as packed, gzip.open(packed) as stream:
            content = stream.read(self._allowed_bytes(source) + 1)
        self._count_against_limits(source, len(content), 1)
        return content

    def _unzip(self, source: Source, depth: int) -> Iterator[Source | UnopenedFile]:
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            parts = {info: PurePosixPath(info.filename).parts for info in archive.infolist() if not info.is_dir()}
            folders = {folder for path in parts.values() for folder in path[:-1]}
            members = []
            for info, path in parts.items():
                if any(_is_esa_raw_data(folder, folders) for folder in path[:-1]):
                    yield UnopenedFile(f"{source.name}/{info.filename}", _RAW_DATA_CAUSE, FileStatus.IGNORED)
                elif not any(map(_is_hidden, path)):
                    members.append(info)
            self._count_against_limits(source, sum(info.file_size for info in members), len(members))
            if "xl/workbook.xml" in archive.namelist():  # an xlsx file is a zip too
                yield source
                return
            for info in sorted(members, key=lambda info: info.filename):
                name = f"{source.name}/{PurePosixPath(info.filename)}"
                try:
                    with archive.open(info) as member:
                        content = member.read(info.file_size)  # only the declared size was checked against the limit
                except _BROKEN_ARCHIVE as error:
                    yield UnopenedFile(name, f"it could not be unpacked ({error})")
                    continue
                yield from self.open(Source(name, content), depth + 1)
