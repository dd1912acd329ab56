"""The user's own satellites, and how they change a message: which object is the primary, and its radius.

A satellite may also override limits of the general settings, such as the red Pc.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from beacon_core.events.geometry import (
    RadiusSource,
    object_radius,
    swap_objects,
    with_lower_bound_pc,
    with_own_pc,
    with_radius,
)
from beacon_core.events.identity import UNKNOWN_DESIGNATORS, object_keys
from beacon_core.schema import in_column_order, numbers, texts, with_columns

COLUMNS_READ = (
    "t_id",
    "t_name",
    "radius",
    "radius_source",
    "t_span",
    "t_exclusion_radius",
    "t_rcs_estimate",
    "t_object_type",
)


@dataclass(frozen=True)
class Satellite:
    """One of the user's satellites. Where a field is None, the message or the general setting applies."""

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
    """Return the fleet with one row a satellite, and `manoeuvrable` as "yes" or "no"."""
    table = pd.DataFrame(map(vars, fleet), columns=FLEET_COLUMNS)
    table["manoeuvrable"] = table["manoeuvrable"].map({True: "yes", False: "no"})
    return table.astype(dict.fromkeys(FLEET_COLUMNS, float) | dict.fromkeys(("number", "name", "manoeuvrable"), "str"))


def fleet_values(fleet: Fleet, messages: pd.DataFrame, name: str) -> list[pd.Series]:
    """Look up one column of the fleet table for each row's primary and secondary. NaN if it is not in the fleet."""
    values = fleet_table(fleet).set_index("number", drop=False)[name]
    return [object_keys(messages, side).map(values).astype(values.dtype) for side in "tc"]


def strictest_limit(fleet: Fleet, rows: pd.DataFrame, name: str, usual: float, pick: np.ufunc) -> np.ndarray:
    """Return for each row the limit `name` of its fleet satellite, or `usual` if that has none.

    If both objects are in the fleet, `pick` (`np.fmin` or `np.fmax`) chooses the stricter of their limits.
    """
    if all(getattr(satellite, name) is None for satellite in fleet):
        return np.full(len(rows), usual)
    pairs = zip(fleet_values(fleet, rows, name), fleet_values(fleet, rows, "number"), strict=True)
    limits = [limit.fillna(usual).where(number.notna()) for limit, number in pairs]
    return pick(*limits).fillna(usual).to_numpy()


def primary_limit(fleet: Fleet, rows: pd.DataFrame, name: str, usual: float) -> np.ndarray:
    """Return for each row the limit `name` of its primary, or `usual` if that has none."""
    if all(getattr(satellite, name) is None for satellite in fleet):
        return np.full(len(rows), usual)
    return fleet_values(fleet, rows, name)[0].fillna(usual).to_numpy()


def apply_fleet(messages: pd.DataFrame, fleet: Fleet = (), default_radius_m: float | None = None) -> pd.DataFrame:
    """Return the finished message table: the fleet's satellite as the primary, final radii, and BEACON's own Pc."""
    if fleet and "t_id" in messages:
        first, second = fleet_values(fleet, messages, "number")
        messages = swap_objects(messages, (first.isna() & second.notna()).to_numpy())
    return in_column_order(with_lower_bound_pc(with_own_pc(with_radii(messages, fleet, default_radius_m))))


def with_radii(messages: pd.DataFrame, fleet: Fleet, default_radius_m: float | None) -> pd.DataFrame:
    """Add each object's radius, name and manoeuvrability from the fleet list, and update the combined radius.

    A radius in the list replaces the object's own. A combined radius that the message states is replaced only by a
    larger sum: 20 m stays if the objects' radii add up to 8 m, and becomes 25 m if they add up to that. A radius that
    the user chose is never replaced.
    """
    default = np.where(np.isnan(numbers(messages, "radius")), default_radius_m or np.nan, np.nan)
    messages = with_radius(messages, default, RadiusSource.DEFAULT)
    if not fleet:
        return messages
    described = {}
    facts = (fleet_values(fleet, messages, name) for name in ("radius_m", "manoeuvrable", "name"))
    for side, radius, mobility, name in zip("tc", *facts, strict=True):
        stated_name = texts(messages, f"{side}_name")
        described[f"{side}_fleet_radius"] = radius
        described[f"{side}_manoeuvrable"] = mobility.str.upper().fillna(texts(messages, f"{side}_manoeuvrable"))
        is_unnamed = stated_name.str.upper().isin(UNKNOWN_DESIGNATORS)
        described[f"{side}_name"] = stated_name.mask(is_unnamed & (name > ""), name)
    messages = with_columns(messages, **described)

    radius, source = numbers(messages, "radius"), texts(messages, "radius_source")
    object_radii = np.array([object_radius(messages, side)[0] for side in "tc"])
    summed, has_both = np.nansum(object_radii, axis=0), np.isfinite(object_radii.sum(axis=0))
    is_replaceable = np.isnan(radius) | source.isin([RadiusSource.OBJECTS, RadiusSource.DEFAULT])
    # Without the other object's radius the sum is too small. It may then raise a Pc, or give a lower bound.
    is_listed = np.isfinite(np.fmax(described["t_fleet_radius"], described["c_fleet_radius"]))
    to_exceed = np.where(np.isnan(numbers(messages, "stated_pc")), radius, np.nan_to_num(radius))
    is_larger = is_listed & (source != RadiusSource.CHOSEN) & (summed > to_exceed)
    new_radius = np.where((is_replaceable & has_both) | is_larger, summed, np.nan)
    return with_radius(messages, new_radius, RadiusSource.OBJECTS)


def describe_fleet_change(before: Fleet, after: Fleet) -> str:
    """Return what was done to a fleet, such as "added 25544 and changed 43013"."""
    old, new = ({satellite.number: satellite for satellite in fleet} for fleet in (before, after))
    kinds = {
        "added": [number for number in new if number not in old],
        "changed": [number for number in new if old.get(number, new[number]) != new[number]],
        "removed": [number for number in old if number not in new],
    }
    parts = [
        f"{verb} {', '.join(found[:5])}{' and more' if len(found) > 5 else ''}"
        for verb, found in kinds.items()
        if found
    ]
    return " and ".join(parts) or "reordered it"


def with_edits(fleet: Fleet, before: Fleet, after: Fleet) -> Fleet:
    """Apply to `fleet` the edits that turned `before` into `after`, cell by cell, keeping any other edits."""
    old, new = ({satellite.number: satellite for satellite in each} for each in (before, after))
    merged = {each.number: each for each in fleet if each.number in new or each.number not in old}
    for number, satellite in new.items():
        if number not in old:
            merged[number] = satellite
        elif edits := {name: value for name, value in vars(satellite).items() if value != getattr(old[number], name)}:
            merged[number] = replace(merged.get(number, satellite), **edits)
    return tuple(merged.values())
