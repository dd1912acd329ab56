"""The user's own satellites, and what they change in a message: which object is the primary, and its radius."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from beacon_core.events.geometry import mirrored
from beacon_core.events.identity import UNKNOWN_DESIGNATORS, object_keys
from beacon_core.events.own_pc import RadiusSource, object_radius, with_own_pc, with_radius
from beacon_core.schema import in_column_order, numbers, texts, with_columns

COLUMNS_READ = ("t_id", "t_name", "radius", "radius_source", "t_span", "t_exclusion_radius", "t_rcs_estimate")


@dataclass(frozen=True)
class Satellite:
    """None means that the message, or the general setting, decides."""

    number: str
    name: str = ""
    radius_m: float | None = None
    manoeuvrable: bool | None = None
    deadline_hours: float | None = None
    red_pc: float | None = None
    lead_hours: float | None = None
    min_dv_m_s: float | None = None

    @property
    def label(self) -> str:
        return f"{self.name} ({self.number})" if self.name else self.number


Fleet = tuple[Satellite, ...]


FLEET_COLUMNS = [field.name for field in fields(Satellite)]


def fleet_table(fleet: Fleet) -> pd.DataFrame:
    table = pd.DataFrame(map(vars, fleet), columns=FLEET_COLUMNS)
    table["manoeuvrable"] = table["manoeuvrable"].map({True: "yes", False: "no"})
    return table.astype(dict.fromkeys(FLEET_COLUMNS, float) | dict.fromkeys(("number", "name", "manoeuvrable"), "str"))


def of_each_object(fleet: Fleet, messages: pd.DataFrame, name: str) -> list[pd.Series]:
    """Return that column of the fleet's table for each row's first and second object; NaN for one not in it."""
    values = fleet_table(fleet).set_index("number", drop=False)[name]
    return [object_keys(messages, side).map(values).astype(values.dtype) for side in "tc"]


def strictest(fleet: Fleet, rows: pd.DataFrame, name: str, usual: float, pick: np.ufunc) -> np.ndarray:
    """Return a satellite's own limit for each row, or the usual one. `pick` chooses between two satellites."""
    if all(getattr(satellite, name) is None for satellite in fleet):
        return np.full(len(rows), usual)
    pairs = zip(of_each_object(fleet, rows, name), of_each_object(fleet, rows, "number"), strict=True)
    return pick(*(value.fillna(usual).where(number.notna()) for value, number in pairs)).fillna(usual).to_numpy()


def of_primary(fleet: Fleet, rows: pd.DataFrame, name: str, usual: float) -> np.ndarray:
    """Return the primary's own limit for each row, or the usual one."""
    if all(getattr(satellite, name) is None for satellite in fleet):
        return np.full(len(rows), usual)
    return of_each_object(fleet, rows, name)[0].fillna(usual).to_numpy()


def apply_fleet(messages: pd.DataFrame, fleet: Fleet = (), default_radius_m: float | None = None) -> pd.DataFrame:
    """Return the finished table: the fleet's object first, each message's radius settled, and BEACON's own Pc."""
    if fleet and "t_id" in messages:
        first, second = of_each_object(fleet, messages, "number")
        messages = mirrored(messages, (first.isna() & second.notna()).to_numpy())
    return in_column_order(with_own_pc(with_radii(messages, fleet, default_radius_m)))


def with_radii(messages: pd.DataFrame, fleet: Fleet, default_radius_m: float | None) -> pd.DataFrame:
    """Add what the fleet list says of each object, and settle the radii.

    The list's radius takes the place of an object's own. A combined radius gives way to it only if it is smaller.
    """
    default = np.where(np.isnan(numbers(messages, "radius")), default_radius_m or np.nan, np.nan)
    messages = with_radius(messages, default, RadiusSource.DEFAULT)
    if not fleet:
        return messages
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

    radius, source = numbers(messages, "radius"), texts(messages, "radius_source")
    each = np.array([object_radius(messages, side)[0] for side in "tc"])
    is_open = (np.isnan(radius) | source.isin([RadiusSource.OBJECTS, RadiusSource.DEFAULT])) & np.isfinite(each.sum(0))
    # Without the other object's radius the sum is too small, so it may raise a Pc and never supply the only one.
    is_listed = np.isfinite(np.fmax(described["t_fleet_radius"], described["c_fleet_radius"]))
    least = np.where(np.isnan(numbers(messages, "stated_pc")), radius, np.nan_to_num(radius))
    is_larger = is_listed & (source != RadiusSource.CHOSEN) & (np.nansum(each, axis=0) > least)
    return with_radius(messages, np.where(is_open | is_larger, np.nansum(each, axis=0), np.nan), RadiusSource.OBJECTS)


def difference_words(before: Fleet, after: Fleet) -> str:
    """Return what was done to a fleet, such as "added 25544 and changed 43013"."""
    old, new = ({satellite.number: satellite for satellite in fleet} for fleet in (before, after))
    kinds = {
        "added": [number for number in new if number not in old],
        "changed": [number for number in new if old.get(number, new[number]) != new[number]],
        "removed": [number for number in old if number not in new],
    }
    parts = [f"{verb} {', '.join(found[:5])}{' and more' * (len(found) > 5)}" for verb, found in kinds.items() if found]
    return " and ".join(parts) or "reordered it"


def with_edits(fleet: Fleet, before: Fleet, after: Fleet) -> Fleet:
    """Return a fleet with the edits that turned `before` into `after`, cell by cell."""
    old, new = ({satellite.number: satellite for satellite in each} for each in (before, after))
    merged = {each.number: each for each in fleet if each.number in new or each.number not in old}
    for number, satellite in new.items():
        if number not in old:
            merged[number] = satellite
        elif edits := {name: value for name, value in vars(satellite).items() if value != getattr(old[number], name)}:
            merged[number] = replace(merged.get(number, satellite), **edits)
    return tuple(merged.values())
