"""Read an xlsx sheet as Excel displays it.

A cell's number format may add a percent sign, a unit or a time zone that the stored value lacks, and a merged cell is
stored only in its first row.
"""

import re
from collections.abc import Iterator
from datetime import datetime, time, tzinfo
from functools import lru_cache
from typing import Any

from beacon_core.errors import BeaconError
from beacon_core.readers.tables.zones import find_zone, heading_zone
from beacon_core.readers.values import is_unit

_LITERAL = re.compile(r'"([^"]*)"|\\(.)')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')
# Maps a row number to the merged cells that start in it, each as (column index, last row number).
Merges = dict[int, list[tuple[int, int]]]


def shown_rows(sheet: Any, merges: Merges, first_row: int, last_column: int | None = None) -> Iterator[list]:
    """Yield each row's displayed values. A merged cell's value is repeated in each non-empty row that it spans."""
    spanning: dict[int, tuple[int, Any]] = {}
    for number, cells in enumerate(sheet.iter_rows(first_row, max_col=last_column), first_row):
        row = [None if cell.value is None else _as_shown(cell) for cell in cells]
        if row.count(None) < len(row):
            spanning = {column: span for column, span in spanning.items() if span[0] >= number}
            for column, (_, value) in spanning.items():
                row += [None] * (column + 1 - len(row))
                row[column] = value
            spanning |= {column: (last, row[column]) for column, last in merges.get(number, ()) if column < len(row)}
        yield row


def _as_shown(cell: Any) -> Any:
    value = cell.value
    if type(value) not in (int, float, datetime) or not cell._style_id:
        return value
    if isinstance(value, datetime):
        if value.time() == time.min and "h" not in cell.number_format.lower():
            return value.date()
        zone = _zone_of(cell.number_format)
        return value.replace(tzinfo=zone).isoformat(" ") if zone else value
    scale, decimals, unit = _parse_number_format(cell.number_format)
    if not unit:
        return value
    exact = f"{value * scale:.15g}"
    rounded = f"{value * scale:.{decimals}f}"
    return (rounded if float(rounded) == float(exact) else exact) + unit


@lru_cache(maxsize=256)
def _parse_number_format(number_format: str) -> tuple[float, int, str]:
    """Return the scale, the number of decimals and the unit with which a format prints a number."""
    first = number_format.partition(";")[0]
    digits, literal = _LITERAL.sub("", first), _literal_text(first).strip()
    decimals = min(digits.partition(".")[2].count("0"), 20)
    if "%" in digits:
        return 100, decimals, "%"
    thousands = len(digits.strip()) - len(digits.strip().rstrip(","))  # each trailing comma divides by 1,000
    return 1e-3**thousands, decimals, f" {literal}" if is_unit(literal) else ""


@lru_cache(maxsize=256)
def _zone_of(number_format: str) -> tzinfo | None:
    """Return the zone that a format prints. One that is unclear is refused, since it hides in the format."""
    zone = heading_zone(_literal_text(number_format))
    if zone and not zone.is_sure:
        raise BeaconError(f"its cells' format, {number_format}, shows an unclear time zone; put that in the heading")
    return find_zone(zone.name) if zone else None


def _literal_text(number_format: str) -> str:
    return "".join(map("".join, _LITERAL.findall(number_format)))


def find_merged_cells(sheet: Any) -> Merges:
    """Find a sheet's merged cells in its XML, since openpyxl does not give them in read-only mode."""
    from openpyxl.utils import column_index_from_string

    merges: Merges = {}
    with sheet._get_source() as stream:
        for letters, first, last in _MERGED.findall(stream.read()):
            merges.setdefault(int(first), []).append((column_index_from_string(letters.decode()) - 1, int(last)))
    return merges
