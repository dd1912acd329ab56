"""Any mix of files into batches of messages, each still on its own. Formats are recognised by content."""

import io
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm import ccsds, flat
from beacon_core.readers.cdm.fields import check_fields
from beacon_core.readers.cdm.messages import copy_columns, messages_from_fields
from beacon_core.readers.cdm.replies import flat_records, parse_json, read_reply
from beacon_core.readers.notes import FileNote, FileStatus
from beacon_core.readers.sources import LeftOut, Source, decode
from beacon_core.readers.tables import cells
from beacon_core.readers.tables.cells import Table, decimal_mark
from beacon_core.readers.tables.headings import HeadingChoices
from beacon_core.readers.tables.kinds import TableKind
from beacon_core.readers.tables.reading import BINARY_TABLES, TableReader, rows_as_text
from beacon_core.readers.unpacking import unpack
from beacon_core.schema import COLUMNS
from beacon_core.words import counted

# Raise this when a message may be read or grouped differently. A workspace then reads what it holds again.
READER_VERSION = 2
_KVN_CHARACTERS_A_BATCH = 2**25
_RECORDS_A_BATCH, _RECORDS_SAMPLED = 20_000, 200
_MARKED_UP = ("{", "[", "<")


@dataclass(frozen=True)
class FileRef:
    """A plain file, and the caller's key for the file on disk that held it."""

    name: str
    origin: str = ""


@dataclass(frozen=True)
class Batch:
    """Messages under their providers' own ids, from one `table` or from any number of files of CDMs.

    They have the message table's columns, `file` (a place in `Reader.files`) and `position` in it. CDMs also have
    copies.COPY_COLUMNS, and their `text` if the reader keeps it.
    """

    messages: pd.DataFrame
    table: FileRef | None = None


class Reader:
    """Give it each file, then call `finish`. Messages are small and many, so they wait to be parsed together."""

    def __init__(
        self, columns: Collection[str] = COLUMNS, *, keep_text: bool = False, choices: HeadingChoices | None = None
    ) -> None:
        self.files: list[FileRef] = []
        self.notes: list[FileNote] = []
        self.outcomes: list[tuple[FileRef, pd.DataFrame]] = []
        self.has_empty_reply = False
        self._tables, self._keep_text = TableReader(columns, choices or HeadingChoices()), keep_text
        self._kvn: list[tuple[int, str, str]] = []  # the file, the message as KVN, and as it was received
        self._kvn_characters = 0
        self._kvn_files: set[int] = set()
        self._kvn_found: Counter[int] = Counter()
        self._records: list[tuple[int, pd.DataFrame]] = []
        self._record_count = 0
        self._cdms_read: Counter[int] = Counter()
        self._total = 0

    def read(self, found: Source | LeftOut, origin: str = "") -> Iterator[Batch]:
        for inner in unpack(found):
            if isinstance(inner, LeftOut):
                self.notes.append(FileNote(inner.name, inner.status, inner.cause, origin))
            else:
                self.files.append(FileRef(inner.name, origin))
                yield from map(self._within_limit, self._read_or_skip(inner, len(self.files) - 1))

    def read_kept(self, name: str, kept: list[str]) -> Iterator[Batch]:
        """Read the texts that a workspace kept of one file's messages. One that cannot be read gives nothing."""
        self.files.append(FileRef(name))
        file, records = len(self.files) - 1, [text for text in kept if text.startswith("{")]
        # Records are read together, since all of a file's rows may settle its decimal mark or its order of dates.
        for text in ["\n".join(records)] * bool(records) + [text for text in kept if not text.startswith("{")]:
            with suppress(BeaconError):
                yield from self._add_text(file, text)

    def finish(self) -> Iterator[Batch]:
        yield from map(self._within_limit, self._parse_waiting())
        for file, count in self._cdms_read.items():
            self._note(file, FileStatus.READ, counted(count, "message"), messages=count)
        for file in sorted(self._kvn_files - set(self._kvn_found)):
            self._note(file, FileStatus.SKIPPED, "it holds no message")

    def read_outcomes(self, source: Source) -> None:
        """A file that the user says holds outcomes."""
        self.files.append(FileRef(source.name))
        try:
            tables = self._tables.outcomes_in(source, partial(self._note, len(self.files) - 1))
        except BeaconError as error:
            raise BeaconError(f"{source.name}: {error}.") from error
        self.outcomes += [(self.files[-1], table) for table in tables]

    def _within_limit(self, batch: Batch) -> Batch:
        self._total += len(batch.messages)
        if self._total > cells.MAX_ROWS:
            raise BeaconError(
                f"These files hold more than the limit of {cells.MAX_ROWS:,} messages. Load fewer at a time."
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
            self._skip_as_damaged(file, error)

    def _skip_as_damaged(self, file: int, error: Exception) -> None:
        """Whatever one file does to a library, it must not keep the others out."""
        self._note(file, FileStatus.SKIPPED, f"it is damaged or not a message ({type(error).__name__})")

    def _read_file(self, source: Source, file: int) -> Iterator[Batch]:
        first_bytes = source.head()
        head = "" if first_bytes[:4] in BINARY_TABLES else str(decode(first_bytes))
        opening, is_whole = head.lstrip()[:1], len(first_bytes) == source.size
        if opening in _MARKED_UP:
            text = head if is_whole else str(decode(source.read()))
            yield from self._add_text(file, text) if opening == "<" else self._add_json(source, file, text)
        elif ccsds.is_kvn(head):
            pieces = ccsds.split_kvn(iter([head]) if is_whole else _text_in_parts(source))
            yield from self._add_kvn(file, ((piece, piece) for piece in pieces))
        else:
            yield from self._add_tables(source, file)

    def _add_text(self, file: int, text: str) -> Iterator[Batch]:
        """Add a whole document of XML or JSON, or one message of KVN."""
        opening = text.lstrip()[:1]
        if opening in ("{", "["):
            return self._add_reply(file, parse_json(text), text)
        return self._add_kvn(file, ccsds.xml_messages(text) if opening == "<" else iter([(text, text)]))

    def _add_json(self, source: Source, file: int, text: str) -> Iterator[Batch]:
        documents = parse_json(text)
        table = self._tables.table_of_json(flat_records(documents), partial(self._note, file))
        yield from self._add_reply(file, documents, text) if table is None else self._from_table(source, table, file)

    def _add_reply(self, file: int, documents: list, text: str) -> Iterator[Batch]:
        reply = read_reply(documents, text)
        for cause in reply.refusals:
            self._note(file, FileStatus.SKIPPED, cause)
        if not (reply.records or reply.texts or reply.refusals):
            self.has_empty_reply = True
            self._note(file, FileStatus.READ, "an empty list")
        yield from self._add_kvn(file, iter(reply.texts))
        if reply.records:
            texts, records = map(flat.record_text, reply.records), flat.as_table(reply.records)
            if decimal_mark(list(map(str, records.head(_RECORDS_SAMPLED).to_numpy().ravel()))) == ",":
                yield from self._cdms(self._raw_fields(file, records, texts), ",")
            else:
                yield from self._add_records(file, records, texts)

    def _add_kvn(self, file: int, messages: Iterator[tuple[str, str]]) -> Iterator[Batch]:
        for kvn, received in messages:
            self._kvn_files.add(file)
            self._kvn.append((file, kvn, received))
            self._kvn_characters += len(kvn)
            if self._kvn_characters > _KVN_CHARACTERS_A_BATCH:
                yield from self._parse_waiting()

    def _add_records(self, file: int, records: pd.DataFrame, texts: Iterator[str]) -> Iterator[Batch]:
        self._records.append((file, self._raw_fields(file, records, texts)))
        self._record_count += len(records)
        if self._record_count > _RECORDS_A_BATCH:
            yield from self._parse_waiting()

    def _raw_fields(self, file: int, records: pd.DataFrame, texts: Iterator[str]) -> pd.DataFrame:
        raw = flat.raw_fields(records).assign(file=file, position=records.index)
        return raw.assign(text=list(texts)) if self._keep_text else raw

    def _parse_waiting(self) -> Iterator[Batch]:
        kvn, records = self._kvn, self._records
        self._kvn, self._kvn_characters, self._records, self._record_count = [], 0, [], 0
        yield from self._parse_together(kvn, self._kvn_fields)
        yield from self._parse_together(records, lambda part: pd.concat([raw for _, raw in part], ignore_index=True))

    def _parse_together(
        self, waiting: list[tuple], to_fields: Callable[[list[tuple]], pd.DataFrame]
    ) -> Iterator[Batch]:
        """Each entry begins with its file. If the batch fails, its halves are tried, until the cause stands alone."""
        try:
            batches = list(self._cdms(to_fields(waiting))) if waiting else []
        except Exception as error:
            if len(waiting) == 1:
                self._skip_as_damaged(waiting[0][0], error)
                return
            middle = len(waiting) // 2
            batches = [
                batch
                for half in (waiting[:middle], waiting[middle:])
                for batch in self._parse_together(half, to_fields)
            ]
        yield from batches

    def _kvn_fields(self, waiting: list[tuple]) -> pd.DataFrame:
        files, texts, received = zip(*waiting, strict=True)
        raw = ccsds.parse_kvn(list(texts))
        positions = []
        for at in raw.index:
            self._kvn_found[files[at]] += 1
            positions.append(self._kvn_found[files[at]])
        raw = raw.assign(file=np.array(files)[raw.index], position=positions)
        return raw.assign(text=[received[at] for at in raw.index]) if self._keep_text else raw

    def _cdms(self, raw: pd.DataFrame, decimal: str = ".") -> Iterator[Batch]:
        fields, refused = check_fields(raw, decimal)
        for file, cause in refused:
            self._note(file, FileStatus.SKIPPED, cause)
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
        """Where a workbook has several sheets, each counts as a file."""
        sheets, whole = self._tables.sheets(source), self.files[file]
        several = len(sheets) > 1
        anything_known = any(map(self._tables.is_meant, sheets))
        while sheets:  # a table is as large as its messages, and must not be held while they are used
            if several:
                self.files.append(FileRef(f"{whole.name}, sheet {sheets[0].sheet}", whole.origin))
                file = len(self.files) - 1
            if anything_known and not self._tables.is_meant(sheets[0]):
                self._note(file, FileStatus.IGNORED, "it holds neither messages nor outcomes")
                del sheets[0]
                continue
            try:
                yield from self._from_table(source, sheets.pop(0), file)
            except BeaconError as error:
                self._note(file, FileStatus.SKIPPED, str(error))

    def _from_table(self, source: Source, table: Table, file: int) -> list[Batch]:
        content = self._tables.read(source, table, partial(self._note, file))
        if content is None:
            return []
        rows = content.rows
        if content.kind is TableKind.RECORDS:
            texts = rows_as_text(source, table.sheet, rows.index)
            return list(self._cdms(self._raw_fields(file, rows, texts), content.decimal))
        if content.kind is TableKind.OUTCOMES:
            self.outcomes.append((self.files[file], rows))
            return []
        places = pd.DataFrame({"file": file, "position": rows.index}, index=rows.index)
        return [Batch(pd.concat([rows, places], axis=1), self.files[file])]


def _text_in_parts(source: Source) -> Iterator[str]:
    with io.TextIOWrapper(source.open(), source.encoding(), errors="replace", newline="") as stream:
        while part := stream.read(_KVN_CHARACTERS_A_BATCH):
            yield part
