"""Read the table of the user's own satellites, with each one's radius, limits and ability to manoeuvre.

Unlike a table of messages, it is refused as a whole if any cell is bad.
"""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from beacon_core.encounter.burn import MAX_BURN_M_S
from beacon_core.errors import BeaconError
from beacon_core.events.fleet import FLEET_COLUMNS, Fleet, Satellite
from beacon_core.events.geometry import MAX_RADIUS_M
from beacon_core.events.identity import catalogue_numbers
from beacon_core.readers.sources import Source, single_file
from beacon_core.readers.tables.formats import Table, read_text_table
from beacon_core.readers.tables.headings import heading_unit_factor, split_words
from beacon_core.readers.values import (
    YES_NO,
    clean_text,
    decimal_mark,
    heading_key,
    to_ids,
    to_names,
    to_scaled_quantities,
    unescape_formulas,
)

MAX_SATELLITES, MAX_DEADLINE_HOURS = 20_000, 168.0
_SPELLINGS = {
    "number": "(norad_?)?(cat(alog(ue)?)?_?)?(number|no|id)|norad|satcat(_id)?|object_designator",
    "name": "((sat(ellite)?|object)_)?name|satellite",
    "radius_m": "(hard_body_)?radius(_m)?|hbr(_m)?",
    "manoeuvrable": "(can_)?man(oeu|eu)v(re|er|rable|erable)|can_move",
    "deadline_hours": "deadline(_h(ours)?)?",
    "red_pc": "red(_pc|_threshold|_from)?",
    "lead_hours": "lead(_time)?(_h(ours)?)?",
    "min_dv_m_s": "min(imum)?_dv(_m_s)?",
}
# Headings by which the header row is recognised.
_HINTS = frozenset({"number", "catalogue_number", "catalog_number", "norad_id", "norad_cat_id", "name", "radius_m"})
# Tried for a column that no heading spells exactly, so that a limit is not ignored because of its wording.
_LOOSE_PATTERNS = {
    "radius_m": r"\b(radius|hbr)\b",
    "manoeuvrable": r"\bman(oeu|eu)v(e?rable)\b",
    "deadline_hours": r"\bdeadline\b",
    "red_pc": r"^(?!.*\byellow\b).*\b(red|threshold)\b",
    "lead_hours": r"\blead ?(time|h|hours|hrs|days|min|minutes)\b",
    "min_dv_m_s": r"\b(min|minimum|least|smallest)\b.*\b(dv|delta ?v|v|burn|impulse)\b",
}
# Each column's unit, exclusive lower bound and inclusive upper bound.
_RANGES = {
    "radius_m": ("m", 0, MAX_RADIUS_M),
    "deadline_hours": ("h", -1e-9, MAX_DEADLINE_HOURS),
    "red_pc": ("", 0, 0.1),
    "lead_hours": ("h", -1e-9, MAX_DEADLINE_HOURS),
    "min_dv_m_s": ("m/s", -1e-9, MAX_BURN_M_S),
}


class FleetFile(NamedTuple):
    """The satellites in a file, and the headings that were not recognised."""

    fleet: Fleet
    ignored_columns: list[str]

    @property
    def warnings(self) -> list[str]:
        ignored = ", ".join(self.ignored_columns)
        return [f"Ignored, as BEACON does not know them: {ignored}."] if ignored else []


def read_fleet(item: Path | Source) -> FleetFile:
    source = single_file(item)
    try:
        table = read_text_table(source, _HINTS)
        known = _known_columns(table)
        return FleetFile(fleet_from_table(table), [str(own)[:40] for own in table.cells if own not in known])
    except BeaconError as error:
        raise BeaconError(f"{item.name}: {error}.") from error


def fleet_from_table(table: Table) -> Fleet:
    """Return the satellites in a table. Raise BeaconError for the first bad cell."""
    known = _known_columns(table)
    cells = table.cells[list(known)].rename(columns=known)
    if "number" not in cells or cells.columns.has_duplicates:
        raise BeaconError(f"it needs one column for the catalogue number, and may have {', '.join(FLEET_COLUMNS[1:])}")
    cells = cells.reindex(columns=FLEET_COLUMNS).apply(clean_text).dropna(how="all") if len(cells) else cells
    if cells.empty:
        return ()
    if len(cells) > MAX_SATELLITES:
        raise BeaconError(f"it has more than the limit of {MAX_SATELLITES:,} satellites")

    def refuse(bad: pd.Series, name: str, problem: str) -> None:
        if bad.any():
            value = cells.at[bad.idxmax(), name]
            raise BeaconError(f"in row {bad.idxmax()}, {name} '{'' if pd.isna(value) else value[:40]}' {problem}")

    decimal = decimal_mark(cells[list(_RANGES)]) or "."
    found = {"number": catalogue_numbers(to_ids(cells["number"]).str.upper().str.lstrip("0"))}
    found["name"] = unescape_formulas(to_names(cells["name"]).fillna(""))
    refuse(~found["number"].str.fullmatch(r"[A-Z]?[0-9]{1,9}"), "number", "is not a catalogue number")
    refuse(found["number"].duplicated(), "number", "is there twice")
    found["manoeuvrable"] = cells["manoeuvrable"].str.lower().map(YES_NO)
    refuse(cells["manoeuvrable"].notna() & found["manoeuvrable"].isna(), "manoeuvrable", "is not yes or no")
    factors = {name: heading_unit_factor(own, _RANGES[name][0]) for own, name in known.items() if name in _RANGES}
    for name, (unit, low, high) in _RANGES.items():
        found[name], bad = to_scaled_quantities(cells[name], unit, factors.get(name, 1), decimal)
        refuse(bad, name, f"is not a plain number with the decimal mark '{decimal}'")
        refuse((found[name] <= low) | (found[name] > high), name, f"is not between {max(low, 0):g} and {high:g}")
    rows = pd.DataFrame(found).astype(object)
    return tuple(Satellite(**row) for row in rows.where(rows.notna(), None).to_dict("records"))


def _known_columns(table: Table) -> dict[str, str]:
    """Return BEACON's name for each heading that has one."""
    known = {own: name for own in table.cells if (name := _column_for(own))}
    for name, words in _LOOSE_PATTERNS.items():
        if name not in known.values():
            known |= {own: name for own in table.cells if own not in known and re.search(words, split_words(own))}
    return known


def _column_for(given: object) -> str | None:
    name = heading_key(re.sub(r"[()\[\],.?]", " ", str(given)))
    return next((column for column, spelling in _SPELLINGS.items() if re.fullmatch(spelling, name)), None)
