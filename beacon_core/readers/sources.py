"""Turn paths and uploads into a flat run of plain files, opening folders, zips and gzips within stated limits."""

import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

import charset_normalizer

from beacon_core.errors import BeaconError

MAX_FILE_BYTES = 4 * 2**30
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_NESTING = 4
MAX_FILES = 500_000
# Messages and tables pack at most some tens to one; a zip bomb about a thousand.
MAX_PACKING_RATIO = 200
_SMALL_ENOUGH_BYTES = 16 * 2**20
_BROKEN_ARCHIVE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """A named file, on disk or in memory."""

    name: str
    content: Path | bytes

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def read(self, size: int | None = None) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[:size]
        with self.open() as stream:
            return stream.read(-1 if size is None else size)

    def head(self) -> bytes:
        """All of a small file, or whole lines from the start of a large one."""
        head = self.read(_SMALL_ENOUGH_BYTES)
        if len(head) == self.size:
            return head
        end = head.rfind(b"\n") % len(head)
        return head[: end + end % 2]  # an even length also keeps UTF-16 whole

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size


def decode(content: bytes) -> charset_normalizer.CharsetMatch:
    """Bytes as text: `str()` of the result is the text and `.encoding` its encoding."""
    # Among these three, what decodes at all is nearly certain, so the sample that is judged can be tiny.
    match = charset_normalizer.from_bytes(
        content, 1, 32, threshold=100, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None:
        raise BeaconError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return match


@dataclass
class Unpacker:
    """One load's walk through its files. What it leaves out is in `skipped`, as name and reason."""

    skipped: list[tuple[str, str]] = field(default_factory=list)
    _unpacked_bytes: int = 0
    _files: int = 0

    def walk(self, items: Iterable[Path | Source]) -> Iterator[Source]:
        for item in items:
            if isinstance(item, Source):
                yield from self._open(item, 0)
            elif item.is_dir():
                yield from self._folder(item)
            elif item.exists():
                yield from self._open(Source(str(item), item), 0)
            else:
                raise BeaconError(f"{item}: no such file or folder.")

    def _folder(self, item: Path) -> Iterator[Source]:
        for folder, folders, names in os.walk(item, onerror=self._unlisted):
            folders.sort()
            links = (Path(folder, name) for name in folders if Path(folder, name).is_symlink())
            self.skipped += [(str(link), "links to folders are not followed") for link in links]
            inner = Path(folder).relative_to(item).as_posix()
            for name in sorted(names):
                if self._wanted(f"{inner}/{name}".removeprefix("./")):
                    path = Path(folder, name)
                    yield from self._open(Source(str(path), path), 0)

    def _unlisted(self, error: OSError) -> None:
        self.skipped.append((str(error.filename), f"it could not be opened ({error.strerror})"))

    def _wanted(self, inner_path: str) -> bool:
        parts = inner_path.split("/")
        if "raw_data" in parts[:-1] and (len(parts) == 2 or "Collision Avoidance Challenge" in inner_path):
            self.skipped.append((inner_path, "ESA's raw_data folder repeats the competition files"))
            return False
        return not any(part == "__MACOSX" or (part.startswith(".") and part.strip(".")) for part in parts)

    def _open(self, source: Source, depth: int) -> Iterator[Source]:
        self._files += 1
        if self._files > MAX_FILES:
            raise BeaconError(f"{source.name}: more than {MAX_FILES:,} files in one load. Load fewer at a time.")
        if depth > MAX_NESTING:
            raise BeaconError(f"{source.name}: archives are nested more than {MAX_NESTING} deep. Unpack them first.")
        try:
            if isinstance(source.content, Path) and source.size <= _SMALL_ENOUGH_BYTES:
                source = Source(source.name, source.read())
            if source.size > MAX_FILE_BYTES:
                raise BeaconError(f"{source.name}: larger than the limit of {MAX_FILE_BYTES >> 30} GB. Split it.")
            magic = source.read(4)
            if magic[:2] == b"\x1f\x8b":
                yield from self._open(Source(source.name, self._gunzip(source)), depth + 1)
            elif magic in (b"PK\x03\x04", b"PK\x05\x06"):
                yield from self._unzip(source, depth)
            else:
                yield source
        except _BROKEN_ARCHIVE as error:
            self.skipped.append((source.name, f"it could not be opened ({error})"))

    def _allowance(self, source: Source) -> int:
        by_ratio = max(_SMALL_ENOUGH_BYTES, MAX_PACKING_RATIO * source.size)
        return min(by_ratio, MAX_UNPACKED_BYTES - self._unpacked_bytes)

    def _spend(self, source: Source, size: int) -> None:
        if size > self._allowance(source):
            raise BeaconError(
                f"{source.name}: it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB, or more than "
                f"{MAX_PACKING_RATIO} times its own size, and is refused. If you trust it, unpack it yourself."
            )
        self._unpacked_bytes += size

    def _gunzip(self, source: Source) -> bytes:
        with source.open() as packed, gzip.open(packed) as stream:
            content = stream.read(self._allowance(source) + 1)
        self._spend(source, len(content))
        return content

    def _unzip(self, source: Source, depth: int) -> Iterator[Source]:
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            members = [info for info in archive.infolist() if not info.is_dir() and self._wanted(info.filename)]
            self._spend(source, sum(info.file_size for info in members))
            if "xl/workbook.xml" in archive.namelist():
                yield source
                return
            for info in sorted(members, key=lambda info: info.filename):
                name = f"{source.name}/{PurePosixPath(info.filename)}"
                try:
                    with archive.open(info) as member:
                        content = member.read(info.file_size)  # never more than was declared and paid for
                except _BROKEN_ARCHIVE as error:
                    self.skipped.append((name, f"it could not be unpacked ({error})"))
                    continue
                yield from self._open(Source(name, content), depth + 1)


def one_file(item: Path | Source) -> Source:
    """The single file that a path or upload holds, unpacked."""
    unpacker = Unpacker()
    sources = list(unpacker.walk([item]))
    if len(sources) != 1:
        cause = unpacker.skipped[0][1] if unpacker.skipped else f"it holds {len(sources)} files"
        raise BeaconError(f"{item.name}: expected one table, but {cause}.")
    return sources[0]
