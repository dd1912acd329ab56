"""Read the cells of a CSV, Parquet or xlsx table into a DataFrame, finding its header row and separator.

What the columns mean is left to the callers, which pass a `ColumnSelector` to say which ones to read.
"""

import csv
import io
import os
import re
import zipfile
from collections.abc import Callable, Sequence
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
from beacon_core.readers.sources import Source, decode, single_file
from beacon_core.readers.tables.description import Description
from beacon_core.readers.tables.workbook import find_merged_cells, shown_rows
from beacon_core.readers.values import SHEET_ERRORS, decimal_mark, heading_key, to_ids, to_quantities

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
_LAYOUT_CHARACTERS, _BLOCK_BYTES = 2**18, 2**23
_HEADER_WITHIN_ROWS = 50
_FEWEST_COLUMNS, _MAX_LONG_ROWS = 4, 1000
_SEPARATORS = ",;\t|"
# The first four bytes of Parquet, xlsx and old xls files.
BINARY_TABLES = _PARQUET, _XLSX, _XLS = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class ReadAs(Enum):
    TEXT = auto()  # kept as typed
    NUMBER = auto()
    FIRST_AS_TEXT = auto()  # if the heading is repeated, keep the first column; the other two refuse the table


# Takes one normalised heading and all of them, and says how to read that column. None leaves it out.
ColumnSelector = Callable[[str, list[str]], ReadAs | None]


@dataclass(frozen=True)
class Table:
    """The selected columns of a table, under their original headings and indexed by data row from 1.

    `headings` and `sample` (the first rows, as text) cover all columns, selected or not. `ragged_note` describes any
    rows that were dropped for having the wrong number of cells. `long_rows` has the cells of those that have too many.
    A table with `semicolons` between its cells is likely to have a decimal comma. `kinds.described` sets `description`.
    """

    cells: pd.DataFrame
    headings: list[str]
    sample: list[list[str]] = field(default_factory=list)
    sheet: str = ""
    ragged_note: str = ""
    ragged_rows: tuple[str, ...] = ()
    long_rows: tuple[list[str], ...] = ()
    semicolons: bool = False
    description: Description = field(default_factory=Description)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        return cls(_numbered(frame), [str(name) for name in frame.columns])

    @property
    def heading_keys(self) -> set[str]:
        """The headings, normalised by `heading_key`."""
        return set(map(heading_key, self.headings))


def read_tables(source: Source, select: ColumnSelector, header_hints: frozenset[str] = frozenset()) -> list[Table]:
    """Return the table in a file, or one for each sheet of a workbook that is not empty.

    The header is the row that has most of the headings in `header_hints`. If no row has any, it is the first full row.
    """
    magic = source.read(4)
    try:
        if magic == _PARQUET:
            return [_read_parquet(source, select)]
        if magic == _XLSX:
            return _read_workbook(source, select, header_hints)
        if magic == _XLS:
            raise BeaconError("it is an old .xls workbook; save it as .xlsx or CSV")
        return [_read_csv(source, select, header_hints)]
    except (UnicodeError, OSError, csv.Error, pa.ArrowException, zipfile.BadZipFile, ParseError) as error:
        raise BeaconError(f"it is damaged or not a table ({str(error).strip()})") from error


def read_text_table(source: Source, header_hints: frozenset[str] = frozenset()) -> Table:
    """Return a file's only table, with its named columns as text. Refuse ragged rows or a second table."""
    tables = read_tables(source, lambda name, _: ReadAs.TEXT if name else None, header_hints)
    with_hints = [table for table in tables if header_hints & table.heading_keys]
    more_than_a_note = [table for table in tables if len(table.headings) > 1 and len(table.cells) > 1]
    candidates = with_hints or more_than_a_note or tables[:1]
    if len(candidates) > 1:
        sheets = " and ".join(table.sheet for table in candidates)
        raise BeaconError(f"sheets {sheets} each hold a table; save the one that you mean as a file of its own")
    if candidates[0].ragged_note:
        raise BeaconError(candidates[0].ragged_note)
    return candidates[0]


def read_any_table(item: Path | Source) -> pd.DataFrame:
    """Read a table of unknown columns. A column becomes numeric if all its cells are numbers and are not ids."""
    source = single_file(item)
    try:
        table = read_text_table(source)
    except BeaconError as error:
        raise BeaconError(f"{item.name}: {error}.") from error
    columns, decimal = {}, decimal_mark(table.cells)
    for name, cells in table.cells.items():
        text = cells.astype("str").str.strip().replace(SHEET_ERRORS.to_pylist(), "")
        parsed, bad = to_quantities(cells.where(text != ""), "", decimal=decimal)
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
    """Return flat JSON records as a table."""
    _check_rows(len(records))
    names = list(dict.fromkeys(key for record in records for key in record))
    kept = [names[position] for position in _kept_columns(names, lambda name, _: ReadAs.FIRST_AS_TEXT)]
    header, *body = (list(map(_json_cell, row)) for row in [kept, *(map(record.get, kept) for record in records)])
    cells = pd.DataFrame(body, columns=header, dtype=object)
    return Table(_numbered(cells), header, list(map(_as_text, body[:_HEADER_WITHIN_ROWS])))


def _json_cell(value: Any) -> Any:
    """Return a float as it is, since it has no decimal mark, and anything else as text without lone surrogates."""
    return value if value is None or isinstance(value, float) else str(value).encode(errors="replace").decode()


def _numbered(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise BeaconError(f"it has more than the limit of {MAX_ROWS:,} rows; split it")


def _kept_columns(names: list[str], select: ColumnSelector) -> dict[int, ReadAs]:
    """Return how to read each selected column, by its position."""
    if len(names) > MAX_COLUMNS:
        raise BeaconError(f"it has more than the limit of {MAX_COLUMNS:,} columns")
    headings = [re.sub(r"^unnamed:_\d+$", "", heading_key(name)) for name in names]
    kept = {position: how for position, name in enumerate(headings) if (how := select(name, headings))}
    for position in [position for position in kept if headings.index(headings[position]) != position]:
        if kept.pop(position) is not ReadAs.FIRST_AS_TEXT:
            raise BeaconError(f"it has two columns named {headings[position]}; remove one")
    return kept


def _header_row(rows: list[list[str]], header_hints: frozenset[str]) -> tuple[int, int]:
    """Return the score and position of the row that looks most like a header.

    The score is at least MAX_COLUMNS if the row has one of `header_hints`.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    marks = [len(header_hints.intersection(map(heading_key, row[:MAX_COLUMNS]))) for row in rows]
    if max(marks, default=0):
        position = marks.index(max(marks))
        return MAX_COLUMNS * marks[position] + filled[position], position
    widest = max(filled, default=0)
    # One short of the widest row, because an index column has no heading.
    position = next((i for i, count in enumerate(filled) if count >= max(widest - 1, min(widest, 2))), 0)
    return min(filled[position : position + 2], default=0), position


def _read_parquet(source: Source, select: ColumnSelector) -> Table:
    with source.open() as stream:
        file = pq.ParquetFile(stream)
        _check_rows(file.metadata.num_rows)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
        # Column by column, so that a large table is never held twice.
        kept = [names[position] for position in _kept_columns(names, select)]
        cells = {name: file.read([name]).column(0).to_pandas() for name in kept}
        first = next(file.iter_batches(_HEADER_WITHIN_ROWS, columns=names), None)
    rows = [] if first is None else [_as_text(tuple(row.values())) for row in first.to_pylist()]
    return Table(_numbered(pd.DataFrame(cells, copy=False)), names, sample=rows)


def _as_text(row: Sequence) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row[: MAX_COLUMNS + 1]]


def _read_workbook(source: Source, select: ColumnSelector, header_hints: frozenset[str]) -> list[Table]:
    import openpyxl  # slow to import, and only workbooks need it

    try:
        with source.open() as stream, closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
            tables = [table for sheet in book.worksheets if (table := _read_sheet(sheet, select, header_hints))]
    except (ValueError, KeyError) as error:  # openpyxl has no error of its own for a missing part or a bad cell
        raise BeaconError(f"the workbook is damaged ({error})") from error
    if not tables:
        raise BeaconError("the workbook is empty")
    return tables


def _read_sheet(sheet: Any, select: ColumnSelector, header_hints: frozenset[str]) -> Table | None:
    """Read a sheet row by row. One stray cell in a far corner would make the whole rectangle too large to hold."""
    sheet.reset_dimensions()
    top = next((number for number, row in enumerate(sheet.iter_rows(values_only=True)) if any(_as_text(row))), None)
    if top is None:
        return None
    merges = find_merged_cells(sheet)
    rows = list(map(_as_text, islice(shown_rows(sheet, merges, top + 1), _HEADER_WITHIN_ROWS)))
    _, position = _header_row(rows, header_hints)
    names = rows[position]
    while names and not names[-1]:
        names.pop()
    kept = list(_kept_columns(names, select))
    body = {}
    for number, row in enumerate(shown_rows(sheet, merges, top + position + 2, max(kept) + 1) if kept else (), 1):
        _check_rows(number)
        if row.count(None) < len(row):
            body[number] = [row[column] for column in kept]
    cells = pd.DataFrame(body.values(), list(body), [names[column] for column in kept], dtype=object)
    return Table(cells, names, sample=[row for row in rows[position + 1 :] if any(row)], sheet=sheet.title)


def _read_csv(source: Source, select: ColumnSelector, header_hints: frozenset[str]) -> Table:
    """Read a CSV file with the separator that gives the most convincing header row."""
    head = source.head()
    text = decode(head)
    lines = re.split(r"\r\n|\r|\n", str(text)[:_LAYOUT_CHARACTERS])[: 4 * _HEADER_WITHIN_ROWS]
    layouts = []
    for separator in _SEPARATORS:
        rows = [next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []) for line in lines]
        layouts.append((*_header_row(rows[:_HEADER_WITHIN_ROWS], header_hints), separator, rows))
    score, position, separator, rows = max(layouts, key=lambda layout: layout[0])
    names, body = rows[position], [row for row in rows[position + 1 :] if any(row)]
    if not any(name.strip() for name in names):
        raise BeaconError("it is empty")
    known = [names[column] for column in _kept_columns(names, select)]
    is_unknown = not known or (header_hints and score < MAX_COLUMNS and len(known) < _FEWEST_COLUMNS)
    if not body or is_unknown:  # then a sample is all that is needed
        return Table(pd.DataFrame(columns=known), names, body)
    if not any(cell.strip() for row in body for cell in row[len(names) :]):
        names = names + [""] * (len(body[0]) - len(names))  # a separator at the end of each row

    encoding = text.encoding if len(head) == source.size else source.encoding()
    if has_quotes := _scan_for_quotes(source):
        _check_quotes(source, encoding, separator, len(names))
    kept = _kept_columns(names, select)
    sample = [row for row in body if len(row) == len(names)]
    mark = decimal_mark(pd.DataFrame(sample, dtype="str"))
    if mark == "," or (separator == ";" and not mark):  # 1.250 must not pass as a plain number
        kept = dict.fromkeys(kept, ReadAs.TEXT)
    layout = pcsv.ReadOptions(
        skip_rows=position + 1,
        column_names=[str(i) for i in range(len(names))],
        encoding=encoding,
        block_size=_BLOCK_BYTES,
    )
    parse = partial(_parse_csv, source, layout, separator, has_quotes=has_quotes)
    try:
        cells, ragged_note, ragged = parse(kept)
    except pa.ArrowInvalid:  # some cell is not a plain number, so return text for the caller to clean or report
        cells, ragged_note, ragged = parse(dict.fromkeys(kept, ReadAs.TEXT))
    cells = _numbered(cells.set_axis([names[column] for column in kept], axis=1))
    return Table(
        cells,
        names,
        sample,
        ragged_note=ragged_note,
        ragged_rows=ragged,
        semicolons=separator == ";",
        long_rows=tuple(
            row for row in csv.reader(ragged[:_MAX_LONG_ROWS], delimiter=separator) if len(row) > len(names)
        ),
    )


def _scan_for_quotes(source: Source) -> bool:
    """Tell whether a file has any quotation mark, and refuse one with far too many lines before it is parsed."""
    lines, has_quotes = 0, False
    with source.open() as stream:
        for block in iter(partial(stream.read, 2**18), b""):
            has_quotes |= b'"' in block
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n" if b"\n" in block else "\r")))
            _check_rows(lines // 2)  # a row may have a blank line after it
    return has_quotes


def _check_quotes(source: Source, encoding: str, separator: str, width: int) -> None:
    """Refuse a file with an unclosed quotation mark, which would make the following rows part of one cell."""
    with io.TextIOWrapper(source.open(), encoding, errors="replace", newline="") as stream:
        rows, line = csv.reader(stream, delimiter=separator), 1
        for row in rows:
            later_lines = [text for cell in row for text in cell.splitlines()[1:]] if rows.line_num > line else []
            if any(text.count(separator) >= max(width - 2, 2) for text in later_lines):
                raise BeaconError(f"a quotation mark in line {line} is not closed, and swallows the rows after it")
            line = rows.line_num + 1


def _parse_csv(
    source: Source,
    layout: pcsv.ReadOptions,
    separator: str,
    kept: dict[int, ReadAs],
    *,
    has_quotes: bool,
) -> tuple[pd.DataFrame, str, tuple[str, ...]]:
    """Return the selected columns, a note on any rows that have too few or too many cells, and those rows' text."""
    ragged: list[pcsv.InvalidRow] = []

    def on_ragged_row(row: pcsv.InvalidRow) -> str:
        is_comment = row.text.startswith("#") and row.actual_columns <= row.expected_columns / 2
        if not (is_comment or row.text.startswith(("# ", "```"))) and row.text.strip(separator + ' \t"'):
            ragged.append(row)
        return "skip"

    types = {str(column): pa.float64() if how is ReadAs.NUMBER else pa.large_string() for column, how in kept.items()}
    parsing = pcsv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, invalid_row_handler=on_ragged_row)
    converting = pcsv.ConvertOptions(include_columns=list(types), column_types=types)
    content = source.content
    file = pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(os.fsencode(content))
    with file:
        table = pcsv.read_csv(file, layout, parsing, converting)
    _check_rows(len(table) + len(ragged))
    ragged_note = ""
    if ragged:
        first = ragged[0]
        ragged_note = f"the row '{first.text[:60]}' has {first.actual_columns} cells, not {first.expected_columns}"
    if len(ragged) > 1:
        ragged_note += f" ({len(ragged):,} rows like it)"
    if len(ragged) > len(table):  # the rows that do fit may do so by chance
        raise BeaconError(ragged_note)
    columns = dict(zip(types, table.columns, strict=True))
    del table
    cells = {}
    for name in types:  # one at a time, so that a large table is never held twice
        cells[name] = columns.pop(name).to_pandas()
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(cells, copy=False), ragged_note, tuple(row.text for row in ragged)
