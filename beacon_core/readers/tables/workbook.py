"""A sheet of a workbook as its owner sees it: with its percentages, printed units and merged cells."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Any

from beacon_core.readers.tables.heading_words import offset_in
from beacon_core.readers.units import is_unit

_LITERAL = re.compile(r'"([^"]*)"|\\(.)')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')
# By its first row, the column and the last row of each merged cell.
Merges = dict[int, list[tuple[int, int]]]


def shown_rows(sheet: Any, ends: Merges, first_row: int, last_column: int | None = None) -> Iterator[list]:
    """Give each row's values. A row with content repeats what a merged cell that spans it holds."""
    spanning: dict[int, tuple[int, Any]] = {}
    for number, cells in enumerate(sheet.iter_rows(first_row, max_col=last_column), first_row):
        row = [None if cell.value is None else _as_shown(cell) for cell in cells]
        if row.count(None) < len(row):
            spanning = {column: span for column, span in spanning.items() if span[0] >= number}
            for column, (_, value) in spanning.items():
                row += [None] * (column + 1 - len(row))
                row[column] = value
            spanning |= {column: (last, row[column]) for column, last in ends.get(number, ()) if column < len(row)}
        yield row


def _as_shown(cell: Any) -> Any:
    value = cell.value
    if type(value) not in (int, float, datetime) or not cell._style_id:
        return value
    if isinstance(value, datetime):
        offset = _zone_of(cell.number_format)
        return value.replace(tzinfo=timezone(offset)).isoformat(" ") if offset else value
    scale, decimals, unit = _printing(cell.number_format)
    if not unit:
        return value
    exact = f"{value * scale:.15g}"
    rounded = f"{value * scale:.{decimals}f}"
    return (rounded if float(rounded) == float(exact) else exact) + unit


@lru_cache(maxsize=256)
def _printing(number_format: str) -> tuple[float, int, str]:
    """Return the scale, the decimals and the unit with which a format prints a number."""
    first = number_format.partition(";")[0]
    digits, literal = _LITERAL.sub("", first), _literal_text(first).strip()
    decimals = min(digits.partition(".")[2].count("0"), 20)
    if "%" in digits:
        return 100, decimals, "%"
    thousands = len(digits.strip()) - len(digits.strip().rstrip(","))  # each comma after the digits hides three
    return 1e-3**thousands, decimals, f" {literal}" if is_unit(literal) else ""


@lru_cache(maxsize=256)
def _zone_of(number_format: str) -> timedelta:
    return offset_in(_literal_text(number_format))


def _literal_text(number_format: str) -> str:
    return "".join(map("".join, _LITERAL.findall(number_format)))


def merged_downwards(sheet: Any) -> Merges:
    """Find a sheet's merged cells in its XML, since a streamed sheet does not give them."""
    from openpyxl.utils import column_index_from_string

    ends: Merges = {}
    with sheet._get_source() as stream:
        for letters, first, last in _MERGED.findall(stream.read()):
            ends.setdefault(int(first), []).append((column_index_from_string(letters.decode()) - 1, int(last)))
    return ends
