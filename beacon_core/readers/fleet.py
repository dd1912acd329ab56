"""The user's own satellites, and what they change in a message: which object is the primary, and its radius."""

import re
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.geometry import mirrored, with_own_pc
from beacon_core.readers.grouping import UNKNOWN_DESIGNATORS, object_keys
from beacon_core.readers.radius import MAX_RADIUS_M, RadiusSource, object_radius
from beacon_core.readers.sources import Source
from beacon_core.readers.tables import Table, Treatment, read_table
from beacon_core.readers.unpacking import one_file
from beacon_core.readers.values import YES_NO, clean_text, heading, to_ids, to_numbers, to_words
from beacon_core.schema import numbers, sort_messages, texts, with_columns

MAX_SATELLITES, MAX_DEADLINE_HOURS = 20_000, 168.0
COLUMNS_READ = ("t_id", "t_name", "radius", "radius_source", "t_span", "t_exclusion_radius", "t_rcs_estimate")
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


@dataclass(frozen=True)
class Satellite:
    """None means that the message, or the general setting, decides."""

    number: str
    name: str = ""
    radius_m: float | None = None
    manoeuvrable: bool | None = None
    deadline_hours: float | None = None
    red_pc: float | None = None

    @property
    def label(self) -> str:
        return f"{self.name} ({self.number})" if self.name else self.number


Fleet = tuple[Satellite, ...]
FLEET_COLUMNS = [field.name for field in fields(Satellite)]


def fleet_table(fleet: Fleet) -> pd.DataFrame:
    table = pd.DataFrame(map(vars, fleet), columns=FLEET_COLUMNS)
    table["manoeuvrable"] = table["manoeuvrable"].map({True: "yes", False: "no"})
    return table.astype(dict.fromkeys(FLEET_COLUMNS, "str") | dict.fromkeys(_RANGES, float))


def of_each_object(fleet: Fleet, messages: pd.DataFrame, name: str) -> list[pd.Series]:
    """That column of the fleet's table, for each row's first and second object. NaN for one that is not in it."""
    values = fleet_table(fleet).set_index("number", drop=False)[name]
    return [object_keys(messages, side).map(values).astype(values.dtype) for side in "tc"]


def with_fleet(messages: pd.DataFrame, fleet: Fleet, default_radius_m: float | None) -> pd.DataFrame:
    """Sorted, with the fleet's object first, and with the radii that the messages left open."""
    if not fleet and default_radius_m is None:
        return messages
    if fleet and "t_id" in messages:
        first, second = of_each_object(fleet, messages, "number")
        if (turned := first.isna() & second.notna()).any():
            messages = pd.concat([messages[~turned], mirrored(messages[turned])], ignore_index=True)
    return sort_messages(with_radii(messages, fleet, default_radius_m))


def with_radii(messages: pd.DataFrame, fleet: Fleet, default_radius_m: float | None) -> pd.DataFrame:
    """Also with what else the fleet's table says of each object."""
    if not fleet:
        return with_own_pc(messages, default_radius_m=default_radius_m)
    described = {}
    facts = (of_each_object(fleet, messages, name) for name in ("radius_m", "manoeuvrable", "name"))
    for side, radius, mobility, name in zip("tc", *facts, strict=True):
        stated_name = texts(messages, f"{side}_name")
        described[f"{side}_fleet_radius"] = radius
        described[f"{side}_manoeuvrable"] = mobility.str.upper().fillna(texts(messages, f"{side}_manoeuvrable"))
        described[f"{side}_name"] = stated_name.mask(
            stated_name.str.upper().isin(UNKNOWN_DESIGNATORS) & (name > ""), name
        )
    messages = with_columns(messages, **described)

    is_open = np.isnan(numbers(messages, "radius")) | (texts(messages, "radius_source") == RadiusSource.OBJECTS)
    summed = np.where(is_open, object_radius(messages, "t")[0] + object_radius(messages, "c")[0], np.nan)
    return with_own_pc(messages, radius_m=summed, source=RadiusSource.OBJECTS, default_radius_m=default_radius_m)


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

    found = {"number": to_ids(cells["number"]).str.upper().str.lstrip("0"), "name": to_words(cells["name"]).fillna("")}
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
