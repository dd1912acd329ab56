"""Read the table of the user's own satellites."""

import re
from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.fleet import FLEET_COLUMNS, Fleet, Satellite
from beacon_core.events.identity import catalogue_numbers
from beacon_core.events.own_pc import MAX_RADIUS_M
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.cells import Table, Treatment, read_table
from beacon_core.readers.unpacking import one_file
from beacon_core.readers.values import YES_NO, clean_text, heading, to_ids, to_numbers, to_words

MAX_SATELLITES, MAX_DEADLINE_HOURS = 20_000, 168.0
_SPELLINGS = {
    "number": "(norad_?)?(cat(alog(ue)?)?_?)?(number|no|id)|norad|satcat(_id)?|object_designator",
    "name": "((sat(ellite)?|object)_)?name|satellite",
    "radius_m": "(hard_body_)?radius(_m)?|hbr(_m)?",
    "manoeuvrable": "(can_)?man(oeu|eu)v(re|er|rable|erable)",
    "deadline_hours": "deadline(_h(ours)?)?",
    "red_pc": "red(_pc|_threshold|_from)?",
}
_LANDMARKS = frozenset({"number", "catalogue_number", "catalog_number", "norad_id", "norad_cat_id", "name", "radius_m"})
# Each is above the first and at most the second.
_RANGES = {"radius_m": (0, MAX_RADIUS_M), "deadline_hours": (-1e-9, MAX_DEADLINE_HOURS), "red_pc": (0, 0.1)}


def read_fleet(item: Path | Source) -> Fleet:
    source = one_file(item)
    try:
        return fleet_from(read_table(source, lambda name: Treatment.TEXT if name else None, _LANDMARKS))
    except BeaconError as error:
        raise BeaconError(f"{item.name}: {error}.") from error


def fleet_from(table: Table) -> Fleet:
    cells = _known_columns(table.cells)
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

    found = {"number": catalogue_numbers(to_ids(cells["number"]).str.upper().str.lstrip("0"))}
    found["name"] = to_words(cells["name"]).fillna("")
    refuse(~found["number"].str.fullmatch(r"[A-Z]?[0-9]{1,9}"), "number", "is not a catalogue number")
    refuse(found["number"].duplicated(), "number", "is there twice")
    found["name"] = found["name"].str.replace(r"^'([=+@-])", r"\1", regex=True)
    found["manoeuvrable"] = cells["manoeuvrable"].str.lower().map(YES_NO)
    refuse(cells["manoeuvrable"].notna() & found["manoeuvrable"].isna(), "manoeuvrable", "is not yes or no")
    for name, (low, high) in _RANGES.items():
        found[name], bad = to_numbers(cells[name], decimal=table.decimal)
        refuse(bad, name, f"is not a plain number with the decimal mark '{table.decimal}'")
        refuse((found[name] <= low) | (found[name] > high), name, f"is not between {max(low, 0):g} and {high:g}")
    rows = pd.DataFrame(found).astype(object)
    return tuple(Satellite(**row) for row in rows.where(rows.notna(), None).to_dict("records"))


def _known_columns(cells: pd.DataFrame) -> pd.DataFrame:
    """Notes are left out. Any other strange column is refused: a radius or a threshold must not be lost unseen."""
    names = {given: name for given in cells if (name := _column_for(given))}
    for given in cells.columns.difference(list(names)):
        text = clean_text(cells[given]).dropna().str.lower()
        if (text.str.match(r"\W?\d") | text.isin(YES_NO)).any():
            raise BeaconError(
                f"its column '{str(given)[:40]}' is none of {', '.join(FLEET_COLUMNS)}; rename or remove it"
            )
    return cells[list(names)].rename(columns=names)


def _column_for(given: object) -> str | None:
    name = heading(re.sub(r"[()\[\],.?]", " ", str(given)))
    return next((column for column, spelling in _SPELLINGS.items() if re.fullmatch(spelling, name)), None)
