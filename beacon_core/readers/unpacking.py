"""Open zips and gzips within stated limits. What cannot be opened is left out, and the rest still comes."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from beacon_core.errors import BeaconError
from beacon_core.readers import sources
from beacon_core.readers.notes import FileStatus
from beacon_core.readers.sources import LeftOut, Source

MAX_UNPACKED_BYTES = 2 * 2**30
MAX_NESTING = 4
# Messages and tables pack at most some tens to one; a zip bomb about a thousand.
MAX_PACKING_RATIO = 200
_BROKEN_ARCHIVE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def unpack(found: Source | LeftOut) -> Iterator[Source | LeftOut]:
    """The plain files in an archive, or the file itself."""
    if isinstance(found, LeftOut):
        return iter([found])
    return _Unpacker().open(found, 0)


def one_file(item: Path | Source) -> Source:
    """The single file that a path or upload holds, unpacked."""
    sources.check_present([item])
    found = [inner for outer in sources.find_files([item]) for inner in unpack(outer)]
    files = [each for each in found if isinstance(each, Source)]
    if len(files) != 1:
        cause = next((each.cause for each in found if isinstance(each, LeftOut)), f"it holds {len(files)} files")
        raise BeaconError(f"{item.name}: expected one table, but {cause}.")
    return files[0]


class _Unpacker:
    """One archive with all that is nested in it, which share the limits."""

    def __init__(self) -> None:
        self._unpacked_bytes = 0
        self._files = 0

    def open(self, source: Source, depth: int) -> Iterator[Source | LeftOut]:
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
            yield LeftOut(source.name, str(error))
        except _BROKEN_ARCHIVE as error:
            yield LeftOut(source.name, f"it could not be opened ({error})")

    def _allowance(self, source: Source) -> int:
        by_ratio = max(sources.SMALL_ENOUGH_BYTES, MAX_PACKING_RATIO * source.size)
        return min(by_ratio, MAX_UNPACKED_BYTES - self._unpacked_bytes)

    def _spend(self, source: Source, size: int, files: int) -> None:
        if size > self._allowance(source):
            raise BeaconError(
                f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB, or more than {MAX_PACKING_RATIO} times its "
                "own size, and is refused. If you trust it, unpack it yourself"
            )
        if self._files + files > sources.MAX_FILES:
            raise BeaconError(f"it holds more than {sources.MAX_FILES:,} files; split it")
        self._unpacked_bytes += size
        self._files += files

    def _gunzip(self, source: Source) -> bytes:
        with source.open() as packed, gzip.open(packed) as stream:
            content = stream.read(self._allowance(source) + 1)
        self._spend(source, len(content), 1)
        return content

    def _unzip(self, source: Source, depth: int) -> Iterator[Source | LeftOut]:
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            parts = {info: PurePosixPath(info.filename).parts for info in archive.infolist() if not info.is_dir()}
            folders = {folder for path in parts.values() for folder in path[:-1]}
            members = []
            for info, path in parts.items():
                if any(sources.is_esa_raw_data(folder, folders) for folder in path[:-1]):
                    yield LeftOut(f"{source.name}/{info.filename}", sources.RAW_DATA_CAUSE, FileStatus.IGNORED)
                elif not any(map(sources.is_hidden, path)):
                    members.append(info)
            self._spend(source, sum(info.file_size for info in members), len(members))
            if "xl/workbook.xml" in archive.namelist():
                yield source
                return
            for info in sorted(members, key=lambda info: info.filename):
                name = f"{source.name}/{PurePosixPath(info.filename)}"
                try:
                    with archive.open(info) as member:
                        content = member.read(info.file_size)  # never more than was declared and paid for
                except _BROKEN_ARCHIVE as error:
                    yield LeftOut(name, f"it could not be unpacked ({error})")
                    continue
                yield from self.open(Source(name, content), depth + 1)
