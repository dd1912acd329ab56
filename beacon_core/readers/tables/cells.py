"""Any table, as CSV, Parquet or xlsx, into a DataFrame. What the columns mean is for the callers."""

import csv
import io
import os
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pcsv
import pyarrow.parquet as pq

from beacon_core.errors import BeaconError
from beacon_core.readers.sources import Source, decode
from beacon_core.readers.tables.workbook import merged_downwards, shown_rows
from beacon_core.readers.units import to_quantities
from beacon_core.readers.unpacking import one_file
from beacon_core.readers.values import SHEET_ERRORS, heading, to_ids

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
_LAYOUT_CHARACTERS, _BLOCK_BYTES = 2**18, 2**23
_HEADER_WITHIN_ROWS = 50
_SEPARATORS = ",;\t|"


class Treatment(Enum):
    TEXT = auto()  # kept as typed
    NUMBER = auto()
    SPARE = auto()  # as text, and only the first of several columns under one heading


# How to treat the column under a heading, given all the headings; None leaves it out.
Treatments = Callable[[str, list[str]], Treatment | None]


@dataclass(frozen=True)
class Table:
    """The kept cells under their original headings, indexed by data row from 1, and every heading in the file.

    `sample` is the text of the first rows, with every column. `left_out` says which rows did not fit the header.
    `own_headings` are the user's, by BEACON's name for them, and `day_first` is what the user said of the dates.
    """

    cells: pd.DataFrame
    headings: list[str]
    decimal: str = "."
    sample: list[list[str]] = field(default_factory=list)
    sheet: str = ""
    left_out: str = ""
    own_headings: Mapping[str, str] = field(default_factory=dict)
    day_first: bool | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        return cls(_numbered(frame), [str(name) for name in frame.columns])


def read_tables(source: Source, treatment: Treatments, landmarks: frozenset[str] = frozenset()) -> list[Table]:
    """The table in a file, or those on a workbook's sheets.

    A table's header is its row with the most landmark headings, or else its first full row.
    """
    magic = source.read(4)
    try:
        if magic == b"PAR1":
            return [_read_parquet(source, treatment)]
        if magic == b"PK\x03\x04":
            return _read_workbook(source, treatment, landmarks)
        if magic == b"\xd0\xcf\x11\xe0":
            raise BeaconError("it is an old .xls workbook; save it as .xlsx or CSV")
        return [_read_csv(source, treatment, landmarks)]
    except (ValueError, KeyError, OSError, csv.Error, pa.ArrowException, zipfile.BadZipFile, ParseError) as error:
        raise BeaconError(f"it is damaged or not a table ({str(error).strip()})") from error


def read_table(source: Source, treatment: Treatments, landmarks: frozenset[str] = frozenset()) -> Table:
    """The one table in a file. Other sheets may hold a note, but nothing that could be the table that is meant."""
    tables = read_tables(source, treatment, landmarks)
    marked = [table for table in tables if landmarks.intersection(map(heading, table.headings))]
    rivals = marked or [table for table in tables if len(table.headings) > 1 and len(table.cells) > 1] or tables[:1]
    if len(rivals) > 1:
        sheets = " and ".join(table.sheet for table in rivals)
        raise BeaconError(f"sheets {sheets} each hold a table; save the one that you mean as a file of its own")
    if rivals[0].left_out:
        raise BeaconError(rivals[0].left_out)
    return rivals[0]


def read_any_table(item: Path | Source) -> pd.DataFrame:
    """One table of unknown columns, each as numbers if all its cells are, and otherwise as text."""
    source = one_file(item)
    try:
        table = read_table(source, lambda name, _: Treatment.TEXT if name else None)
    except BeaconError as error:
        raise BeaconError(f"{item.name}: {error}.") from error
    columns = {}
    for name, cells in table.cells.items():
        text = cells.astype("str").str.strip().replace(SHEET_ERRORS.to_pylist(), "")
        parsed, bad = to_quantities(text, "", decimal=table.decimal)
        # As numbers, 007 and 7 would be one group, and so would 1.10 and 1.1.
        merges = parsed.nunique() < to_ids(text[parsed.notna()]).nunique()
        is_id = merges or text.str.fullmatch(r"0\d+|\d{16,}").any()
        # In a column of words, "none" is a word like any other.
        words = text.mask(text.str.lower().isin(("", "nan", "null", "n/a", "#n/a")))
        columns[str(name).strip()] = words if bad.any() or is_id or parsed.isna().all() else parsed
    rows = pd.DataFrame(columns).dropna(how="all").reset_index(drop=True)
    if rows.empty:
        raise BeaconError(f"{item.name}: it has a header and no rows.")
    return rows


def table_of_records(records: list[dict]) -> Table:
    """Return flat records, as JSON has them, as a table of text."""
    _check_rows(len(records))
    names = list(dict.fromkeys(key for record in records for key in record))
    kept = [names[position] for position in _kept(names, lambda name, _: Treatment.SPARE)]
    rows = [_as_text([record.get(name) for name in kept]) for record in records]
    # JSON can spell half of a character, which no other format can hold.
    rows = [[cell.encode(errors="replace").decode() for cell in row] for row in [kept, *rows]]
    cells, sample = pd.DataFrame(rows[1:], columns=rows[0], dtype="str"), rows[1 : _HEADER_WITHIN_ROWS + 1]
    return Table(_numbered(cells), rows[0], decimal_mark([cell for row in sample for cell in row]), sample)


def _numbered(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise BeaconError(f"it has more than the limit of {MAX_ROWS:,} rows; split it")


def _kept(names: list[str], treatment: Treatments) -> dict[int, Treatment]:
    """The position and treatment of each column to keep."""
    if len(names) > MAX_COLUMNS:
        raise BeaconError(f"it has more than the limit of {MAX_COLUMNS:,} columns")
    headings = [re.sub(r"^unnamed:_\d+$", "", heading(name)) for name in names]
    kept = {position: how for position, name in enumerate(headings) if (how := treatment(name, headings))}
    for position in [position for position in kept if headings.index(headings[position]) != position]:
        if kept.pop(position) is not Treatment.SPARE:
            raise BeaconError(f"it has two columns named {headings[position]}; remove one")
    return kept


def _header_row(rows: list[list[str]], landmarks: frozenset[str]) -> tuple[int, int]:
    """How much the best candidate looks like a header, and its position."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    marks = [len(landmarks.intersection(map(heading, row[:MAX_COLUMNS]))) for row in rows]
    if max(marks, default=0):
        position = marks.index(max(marks))
        return MAX_COLUMNS * marks[position] + filled[position], position
    widest = max(filled, default=0)
    # One short of the widest row, because an index column has no heading.
    position = next((i for i, count in enumerate(filled) if count >= max(widest - 1, min(widest, 2))), 0)
    return min(filled[position : position + 2], default=0), position


def _read_parquet(source: Source, treatment: Treatments) -> Table:
    with source.open() as stream:
        file = pq.ParquetFile(stream)
        _check_rows(file.metadata.num_rows)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
        # Column by column, so that a large table is never held twice.
        kept = [names[position] for position in _kept(names, treatment)]
        cells = {name: file.read([name]).column(0).to_pandas() for name in kept}
        first = next(file.iter_batches(_HEADER_WITHIN_ROWS, columns=names), None)
    rows = [] if first is None else [_as_text(tuple(row.values())) for row in first.to_pylist()]
    return Table(_numbered(pd.DataFrame(cells, copy=False)), names, sample=rows)


def _as_text(row: Sequence) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row[: MAX_COLUMNS + 1]]


def _read_workbook(source: Source, treatment: Treatments, landmarks: frozenset[str]) -> list[Table]:
    import openpyxl  # slow to import, and only workbooks need it

    with source.open() as stream, closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
        tables = [table for sheet in book.worksheets if (table := _read_sheet(sheet, treatment, landmarks))]
    if not tables:
        raise BeaconError("the workbook is empty")
    return tables


def _read_sheet(sheet: Any, treatment: Treatments, landmarks: frozenset[str]) -> Table | None:
    """Row by row, as one stray cell in a far corner makes a sheet's rectangle too large to hold."""
    sheet.reset_dimensions()
    top = next((number for number, row in enumerate(sheet.iter_rows(values_only=True)) if any(_as_text(row))), None)
    if top is None:
        return None
    merges = merged_downwards(sheet)
    rows = list(map(_as_text, islice(shown_rows(sheet, merges, top + 1), _HEADER_WITHIN_ROWS)))
    _, position = _header_row(rows, landmarks)
    names = rows[position]
    while names and not names[-1]:
        names.pop()
    kept = list(_kept(names, treatment))
    body = {}
    for number, row in enumerate(shown_rows(sheet, merges, top + position + 2, max(kept) + 1) if kept else (), 1):
        _check_rows(number)
        if row.count(None) < len(row):
            body[number] = [row[column] for column in kept]
    cells = pd.DataFrame(body.values(), list(body), [names[column] for column in kept], dtype=object)
    return Table(cells, names, sample=[row for row in rows[position + 1 :] if any(row)], sheet=sheet.title)


def _read_csv(source: Source, treatment: Treatments, landmarks: frozenset[str]) -> Table:
    head = source.head()
    text = decode(head)
    lines = re.split(r"\r\n|\r|\n", str(text)[:_LAYOUT_CHARACTERS])[: 4 * _HEADER_WITHIN_ROWS]
    layouts = []
    for separator in _SEPARATORS:
        rows = [next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []) for line in lines]
        layouts.append((*_header_row(rows[:_HEADER_WITHIN_ROWS], landmarks), separator, rows))
    likeness, position, separator, rows = max(layouts, key=lambda layout: layout[0])
    names, body = rows[position], [row for row in rows[position + 1 :] if any(row)]
    if not any(name.strip() for name in names):
        raise BeaconError("it is empty")
    if not body or (landmarks and likeness < MAX_COLUMNS):
        cells = pd.DataFrame(columns=[names[column] for column in _kept(names, treatment)])
        return Table(cells, names, decimal_mark([cell.strip() for row in body for cell in row]), body)
    if not any(cell.strip() for row in body for cell in row[len(names) :]):
        names = names + [""] * (len(body[0]) - len(names))  # a separator at the end of each row

    encoding = text.encoding if len(head) == source.size else source.encoding()
    if has_quotes := _scan(source):
        _check_quotes(source, encoding, separator, len(names))
    kept = _kept(names, treatment)
    decimal = decimal_mark([row[column].strip() for row in body for column in kept if column < len(row)])
    layout = pcsv.ReadOptions(
        skip_rows=position + 1,
        column_names=[str(i) for i in range(len(names))],
        encoding=encoding,
        block_size=_BLOCK_BYTES,
    )
    parse = partial(_parse_csv, source, layout, separator, decimal, has_quotes=has_quotes)
    try:
        cells, left_out = parse(kept)
    except pa.ArrowInvalid:  # a cell is no plain number; as text, the caller can clean it or name it
        cells, left_out = parse(dict.fromkeys(kept, Treatment.TEXT))
    cells = _numbered(cells.set_axis([names[column] for column in kept], axis=1))
    return Table(cells, names, decimal, [row for row in body if len(row) == len(names)], left_out=left_out)


def _scan(source: Source) -> bool:
    """Tell whether a file has any quotation mark, and refuse one with far too many lines before it is parsed."""
    lines, has_quotes = 0, False
    with source.open() as stream:
        for block in iter(partial(stream.read, 2**18), b""):
            has_quotes |= b'"' in block
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n" if b"\n" in block else "\r")))
            _check_rows(lines // 2)  # a row may have a blank line after it
    return has_quotes


def _check_quotes(source: Source, encoding: str, separator: str, width: int) -> None:
    """A quotation mark that is never closed would make the rows after it part of one cell."""
    with io.TextIOWrapper(source.open(), encoding, errors="replace", newline="") as stream:
        rows, line = csv.reader(stream, delimiter=separator), 1
        for row in rows:
            later_lines = [text for cell in row for text in cell.splitlines()[1:]] if rows.line_num > line else []
            if any(text.count(separator) >= max(width - 2, 2) for text in later_lines):
                raise BeaconError(f"a quotation mark in line {line} is not closed, and swallows the rows after it")
            line = rows.line_num + 1


def decimal_mark(cells: list[str]) -> str:
    """The mark that more cells plainly use. 1,234 and 1.234 could be thousands, so they have no vote."""
    plain = [re.fullmatch(r"[-+\u2212]?\d*([.,])\d+(e[-+]?\d+)?", cell, re.I) for cell in cells]
    marks = [found[1] for found in plain if found and not re.fullmatch(r"\W?[1-9]\d{0,2}[.,]\d{3}", found[0])]
    return "," if marks.count(",") > marks.count(".") else "."


def _parse_csv(
    source: Source,
    layout: pcsv.ReadOptions,
    separator: str,
    decimal: str,
    kept: dict[int, Treatment],
    *,
    has_quotes: bool,
) -> tuple[pd.DataFrame, str]:
    """Return the kept columns, and what to say of any rows with too few or too many cells, which are left out."""
    ragged = []

    def on_ragged_row(row: pcsv.InvalidRow) -> str:
        is_comment = row.text.startswith("#") and row.actual_columns <= row.expected_columns / 2
        if not (is_comment or row.text.startswith(("# ", "```"))) and row.text.strip(separator + ' \t"'):
            ragged.append(f"the row '{row.text[:60]}' has {row.actual_columns} cells, not {row.expected_columns}")
        return "skip"

    types = {
        str(column): pa.float64() if how is Treatment.NUMBER else pa.large_string() for column, how in kept.items()
    }
    parsing = pcsv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, invalid_row_handler=on_ragged_row)
    converting = pcsv.ConvertOptions(include_columns=list(types), column_types=types, decimal_point=decimal)
    content = source.content
    file = pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(os.fsencode(content))
    with file:
        table = pcsv.read_csv(file, layout, parsing, converting)
    count = len(table)
    _check_rows(count + len(ragged))
    left_out = ragged[0] + (f" ({len(ragged):,} rows like it)" if len(ragged) > 1 else "") if ragged else ""
    if len(ragged) > count:  # the rows that do fit may do so by chance
        raise BeaconError(left_out)
    columns = dict(zip(types, table.columns, strict=True))
    del table
    cells = {}
    for name in types:  # one at a time, so that a large table is never held twice
        cells[name] = columns.pop(name).to_pandas()
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(cells, copy=False), left_out
