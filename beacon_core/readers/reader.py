"""Read any mix of files into batches of messages, which are not yet grouped into events.

A file's format is recognised by its content, not its name. A file that cannot be read gets a note, and does not stop
the others.
"""

import io
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.formatting import format_count
from beacon_core.readers.cdm import ccsds, flat
from beacon_core.readers.cdm.fields import check_fields
from beacon_core.readers.cdm.json_replies import holds_cdms, parse_json, read_reply
from beacon_core.readers.cdm.messages import copy_columns, messages_from_fields
from beacon_core.readers.notes import FileNote, FileStatus
from beacon_core.readers.sources import Source, UnopenedFile, decode, unpack
from beacon_core.readers.tables import formats
from beacon_core.readers.tables.description import Description, Descriptions
from beacon_core.readers.tables.formats import Table
from beacon_core.readers.tables.json_rows import json_rows
from beacon_core.readers.tables.kinds import TableKind
from beacon_core.readers.tables.table_reader import BINARY_TABLES, TableReader, rows_as_text
from beacon_core.readers.values import decimal_mark
from beacon_core.schema import COLUMNS

# Raise this when a message may be read or grouped differently. A workspace then parses its stored messages again.
READER_VERSION = 3
_KVN_CHARACTERS_A_BATCH = 2**25
_RECORDS_A_BATCH, _RECORDS_SAMPLED = 20_000, 200


@dataclass(frozen=True)
class FileRef:
    """An unpacked file's name, and the caller's key for the file on disk that held it."""

    name: str
    origin: str = ""


@dataclass(frozen=True)
class Batch:
    """Messages with their providers' own event ids, from one `table` or from any number of CDM files.

    Beside the message table's columns, they have `file` (an index into `Reader.files`) and `position` (in that file,
    from 1). CDMs also have `copies.COPY_COLUMNS`, and their original `text` if the reader keeps it. A table has
    the whole `description` by which it was read, and in a workbook its `sheet`. Unlike other tables, one that `is_json`
    has only the headings that its rows happen to use.
    """

    messages: pd.DataFrame
    table: FileRef | None = None
    description: Description = field(default_factory=Description)
    sheet: str = ""
    is_json: bool = False


class Reader:
    """Reads files into batches. Iterate over `read` for each file, and then over `finish`.

    CDMs are small and many, so they are held back and parsed together: a file's messages may come from a later call.
    `notes` and `outcomes` (tables of known final risks) fill up along the way. `columns` limits what is read from
    tables, and `descriptions` say how the user's own tables are written.
    """

    def __init__(
        self, columns: Collection[str] = COLUMNS, *, keep_text: bool = False, descriptions: Descriptions | None = None
    ) -> None:
        self.files: list[FileRef] = []
        self.notes: list[FileNote] = []
        self.outcomes: list[tuple[FileRef, pd.DataFrame]] = []
        self.has_empty_reply = False
        self._descriptions = descriptions or Descriptions()
        self._tables = TableReader(columns, self._descriptions)
        self._keep_text = keep_text
        self._kvn: list[tuple[int, str, str]] = []  # the file, the message as KVN, and as it was received
        self._kvn_characters = 0
        self._kvn_files: set[int] = set()
        self._kvn_found: Counter[int] = Counter()
        self._records: list[tuple[int, pd.DataFrame]] = []
        self._record_count = 0
        self._cdms_read: Counter[int] = Counter()
        self._total = 0

    def read(self, found: Source | UnopenedFile, origin: str = "") -> Iterator[Batch]:
        """Unpack and read one file, and yield the batches that are ready. `origin` is copied to its notes."""
        for inner in unpack(found):
            if isinstance(inner, UnopenedFile):
                self.notes.append(FileNote(inner.name, inner.status, inner.cause, origin))
            else:
                file = self._add_file(inner.name, origin)
                yield from map(self._count_against_limit, self._read_or_skip(inner, file))

    def read_stored(self, name: str, kept: list[str]) -> Iterator[Batch]:
        """Read again the message texts that a workspace stored for one file. An unreadable text is passed over."""
        file = self._add_file(name)
        records = [text for text in kept if text.startswith("{")]
        others = [text for text in kept if not text.startswith("{")]
        # Records are read together, since any row of a file may settle its decimal mark or its order of day and month.
        for text in ["\n".join(records), *others] if records else others:
            with suppress(BeaconError):
                yield from self._add_text(file, text)

    def finish(self) -> Iterator[Batch]:
        """Yield the messages that were still held back, and add a note with each CDM file's count."""
        yield from map(self._count_against_limit, self._parse_pending())
        for file, count in self._cdms_read.items():
            self._note(file, FileStatus.READ, format_count(count, "message"), messages=count)
        for file in sorted(self._kvn_files - set(self._kvn_found)):
            self._note(file, FileStatus.SKIPPED, "it holds no message")
        if self._descriptions.given and self._cdms_read and not any(note.sample for note in self.notes):
            self._note(
                min(self._cdms_read),
                FileStatus.FLAGGED,
                "it holds CDMs, and the columns that were given are for tables",
            )

    def read_outcomes(self, source: Source) -> None:
        """Add to `outcomes` a file that the user says holds them. Raise BeaconError if it cannot be read."""
        file = self._add_file(source.name)
        try:
            tables = self._tables.outcomes_in(source, partial(self._note, file))
        except BeaconError as error:
            raise BeaconError(f"{source.name}: {error}.") from error
        self.outcomes += [(self.files[file], table) for table in tables]

    def _add_file(self, name: str, origin: str = "") -> int:
        self.files.append(FileRef(name, origin))
        return len(self.files) - 1

    def _count_against_limit(self, batch: Batch) -> Batch:
        self._total += len(batch.messages)
        if self._total > formats.MAX_ROWS:
            raise BeaconError(
                f"These files hold more than the limit of {formats.MAX_ROWS:,} messages. Load fewer at a time."
            )
        return batch

    def _note(self, file: int, status: FileStatus, detail: str, **facts: Any) -> None:
        self.notes.append(FileNote(self.files[file].name, status, detail, self.files[file].origin, **facts))

    def _read_or_skip(self, source: Source, file: int) -> Iterator[Batch]:
        try:
            yield from self._read_file(source, file)
        except BeaconError as error:
            self._note(file, FileStatus.SKIPPED, str(error))
        except Exception as error:
            self._skip_for_our_fault(file, error)

    def _skip_for_our_fault(self, file: int, error: Exception) -> None:
        """Note an unexpected error, so that the other files are still read."""
        cause = f"{type(error).__name__}: {str(error)[:100]}"
        self._note(file, FileStatus.SKIPPED, f"BEACON failed while reading it, by a fault of its own ({cause})")

    def _read_file(self, source: Source, file: int) -> Iterator[Batch]:
        first_bytes = source.head()
        head = "" if first_bytes[:4] in BINARY_TABLES else str(decode(first_bytes))
        opening, is_whole = head.lstrip()[:1], len(first_bytes) == source.size
        if opening in ("{", "[", "<"):
            text = head if is_whole else str(decode(source.read()))
            yield from self._add_text(file, text) if opening == "<" else self._add_json(source, file, text)
        elif ccsds.is_kvn(head):
            pieces = ccsds.split_kvn([head] if is_whole else _text_in_parts(source))
            yield from self._add_kvn(file, ((piece, piece) for piece in pieces))
        else:
            yield from self._add_tables(source, file)

    def _add_text(self, file: int, text: str) -> Iterator[Batch]:
        """Add a whole document of XML or JSON, or one message of KVN."""
        opening = text.lstrip()[:1]
        if opening in ("{", "["):
            return self._add_reply(file, parse_json(text), text)
        return self._add_kvn(file, ccsds.xml_messages(text) if opening == "<" else [(text, text)])

    def _add_json(self, source: Source, file: int, text: str) -> Iterator[Batch]:
        documents = parse_json(text)
        table = self._tables.table_of_json(partial(json_rows, documents), holds_cdms=holds_cdms(documents))
        if table is None:
            return self._add_reply(file, documents, text)
        return iter(self._from_table(source, table, file, is_json=True))

    def _add_reply(self, file: int, documents: list, text: str) -> Iterator[Batch]:
        reply = read_reply(documents, text)
        for cause in reply.refusals:
            self._note(file, FileStatus.SKIPPED, cause)
        if not (reply.records or reply.texts or reply.refusals):
            self.has_empty_reply = True
            self._note(file, FileStatus.READ, "an empty list")
        yield from self._add_kvn(file, reply.texts)
        if reply.records:
            yield from self._add_records(file, reply.records)

    def _add_kvn(self, file: int, messages: Iterable[tuple[str, str]]) -> Iterator[Batch]:
        for kvn, received in messages:
            self._kvn_files.add(file)
            self._kvn.append((file, kvn, received))
            self._kvn_characters += len(kvn)
            if self._kvn_characters > _KVN_CHARACTERS_A_BATCH:
                yield from self._parse_pending()

    def _add_records(self, file: int, records: list[dict]) -> Iterator[Batch]:
        table = flat.as_table(records)
        raw = self._raw_fields(file, table, map(flat.record_text, records))
        if decimal_mark(table.head(_RECORDS_SAMPLED)) == ",":  # it cannot share a batch with files that use a point
            yield from self._cdm_batches(raw, ",")
            return
        self._records.append((file, raw))
        self._record_count += len(raw)
        if self._record_count > _RECORDS_A_BATCH:
            yield from self._parse_pending()

    def _raw_fields(self, file: int, records: pd.DataFrame, texts: Iterator[str]) -> pd.DataFrame:
        raw = flat.raw_fields(records).assign(file=file, position=records.index)
        return raw.assign(text=list(texts)) if self._keep_text else raw

    def _parse_pending(self) -> Iterator[Batch]:
        kvn, records = self._kvn, self._records
        self._kvn, self._records = [], []
        self._kvn_characters = self._record_count = 0
        yield from self._parse_together(kvn, self._kvn_fields)
        yield from self._parse_together(records, lambda part: pd.concat([raw for _, raw in part], ignore_index=True))

    def _parse_together(
        self, pending: list[tuple], to_fields: Callable[[list[tuple]], pd.DataFrame]
    ) -> Iterator[Batch]:
        """Parse entries, each a tuple that starts with its file. On an error, bisect to skip only those at fault."""
        try:
            batches = list(self._cdm_batches(to_fields(pending))) if pending else []
        except Exception as error:
            if len(pending) == 1:
                self._skip_for_our_fault(pending[0][0], error)
                return
            middle = len(pending) // 2
            batches = list(self._parse_together(pending[:middle], to_fields))
            batches += self._parse_together(pending[middle:], to_fields)
        yield from batches

    def _kvn_fields(self, pending: list[tuple]) -> pd.DataFrame:
        files, texts, received = zip(*pending, strict=True)
        raw = ccsds.parse_kvn(list(texts))
        positions = []
        for at in raw.index:
            self._kvn_found[files[at]] += 1
            positions.append(self._kvn_found[files[at]])
        raw = raw.assign(file=np.array(files)[raw.index], position=positions)
        return raw.assign(text=[received[at] for at in raw.index]) if self._keep_text else raw

    def _cdm_batches(self, raw: pd.DataFrame, decimal: str = ".") -> Iterator[Batch]:
        fields, refused = check_fields(raw, decimal)
        for file, cause, text in refused:
            self._note(file, FileStatus.SKIPPED, cause, bad_rows=(text.strip(),))
        if fields.empty:
            return
        messages = messages_from_fields(fields)
        places = fields[["file", "position", "text"] if self._keep_text else ["file", "position"]]
        messages = pd.concat([messages, copy_columns(fields, messages), places], axis=1)
        self._cdms_read.update(messages["file"].tolist())
        for file, faults in messages[["file", "faults"]].dropna().drop_duplicates().itertuples(index=False):
            self._note(file, FileStatus.FLAGGED, faults)
        yield Batch(messages)

    def _add_tables(self, source: Source, file: int) -> Iterator[Batch]:
        """Read a file's tables. If a workbook has several sheets, each counts as a file of its own."""
        sheets, whole = self._tables.sheets(source), self.files[file]
        several = len(sheets) > 1
        anything_known = any(map(self._tables.looks_relevant, sheets))
        while sheets:  # drop each sheet as it is read, so that its cells and its messages are not both in memory
            if several:
                file = self._add_file(f"{whole.name}, sheet {sheets[0].sheet}", whole.origin)
            if anything_known and not self._tables.looks_relevant(sheets[0]):
                self._note(file, FileStatus.IGNORED, "it holds neither messages nor outcomes")
                del sheets[0]
                continue
            try:
                yield from self._from_table(source, sheets.pop(0), file)
            except BeaconError as error:
                self._note(file, FileStatus.SKIPPED, str(error))

    def _from_table(self, source: Source, table: Table, file: int, *, is_json: bool = False) -> list[Batch]:
        content = self._tables.read(source, table, partial(self._note, file))
        if content is None:
            return []
        kind, rows, description = content
        if kind is TableKind.RECORDS:
            texts = rows_as_text(source, table.sheet, rows.index)
            return list(
                self._cdm_batches(self._raw_fields(file, rows, texts), decimal_mark(rows.head(_RECORDS_SAMPLED)))
            )
        if kind is TableKind.OUTCOMES:
            self.outcomes.append((self.files[file], rows))
            return []
        places = pd.DataFrame({"file": file, "position": rows.index}, index=rows.index)
        return [Batch(pd.concat([rows, places], axis=1), self.files[file], description, table.sheet, is_json)]


def _text_in_parts(source: Source) -> Iterator[str]:
    with io.TextIOWrapper(source.open(), source.encoding(), errors="replace", newline="") as stream:
        while part := stream.read(_KVN_CHARACTERS_A_BATCH):
            yield part
