"""The geometry in the message table: states, covariances, the hard-body radius, and BEACON's own 2D Pc.

The functions here convert between the table's columns and the arrays of `encounter`, swap a message's two objects,
choose each message's radius, and fill in the Pc that its geometry gives.
"""

from enum import StrEnum

import numpy as np
import pandas as pd

from beacon_core.encounter import geometry
from beacon_core.encounter.geometry import Plane, project
from beacon_core.encounter.probability_2d import collision_probability, maximum_probability
from beacon_core.errors import BeaconError
from beacon_core.schema import (
    RTN,
    STATE_AXES,
    STATE_COLUMNS,
    normalise_text,
    numbers,
    risk_from_pc,
    texts,
    with_columns,
)

PLANE_COLUMNS = tuple(f"plane_{name}" for name in Plane._fields)
# The columns needed to swap a message's primary and secondary.
SWAP_COLUMNS = (
    "t_j2k_sma",
    *(f"t_{name}" for name in STATE_COLUMNS),
    *(f"relative_{what}_{axis}" for what in ("position", "velocity") for axis in RTN),
)

MAX_RADIUS_M = 1000
FROM_THE_AREA = "its area and type"
# AREA_PC can be a radar's figure, far below the true size. These are the radii that Space-Track assumes.
_LEAST_RADIUS_M = {"PAYLOAD": 5.0, "ROCKET BODY": 3.0}
_LEAST_OTHER_RADIUS_M = 1.0


class RadiusSource(StrEnum):
    """Where a message's hard-body radius came from. The values are stored in the `radius_source` column."""

    CHOSEN = "given by the user"
    COMBINED = "the message's combined radius"
    OBJECTS = "the sum over both objects"
    DEFAULT = "the default in the settings"


def plane_columns(plane: Plane) -> dict[str, np.ndarray]:
    return dict(zip(PLANE_COLUMNS, plane, strict=True))


def plane_of(messages: pd.DataFrame) -> Plane:
    return Plane(*(numbers(messages, name) for name in PLANE_COLUMNS))


def relative_columns(position: np.ndarray, velocity: np.ndarray) -> dict[str, np.ndarray]:
    """Return the table's columns for a relative position and velocity in RTN, each (n, 3), and the approach angles."""
    azimuth, elevation = geometry.approach_angles(velocity)
    columns = {f"relative_position_{axis}": position[:, i] for i, axis in enumerate(RTN)}
    columns |= {f"relative_velocity_{axis}": velocity[:, i] for i, axis in enumerate(RTN)}
    return columns | {"azimuth": azimuth, "elevation": elevation}


def relative_state(messages: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the relative position (m), relative velocity (m/s) and the chaser's RTN axes, in the target's RTN frame.

    The shapes are (n, 3), (n, 3) and (n, 3, 3). Without a state for the target, its orbit is taken to be circular.
    """
    position, velocity = (
        np.column_stack([numbers(messages, f"relative_{what}_{axis}") for axis in RTN])
        for what in ("position", "velocity")
    )
    orbit_m, state = numbers(messages, "t_j2k_sma") * 1000, state_of(messages, "t")
    target_velocity = geometry.rotate(geometry.rtn_axes(state[:, :3], state[:, 3:]), state[:, 3:])
    exact = geometry.rtn_axes(position + np.outer(geometry.length(state[:, :3]), [1, 0, 0]), velocity + target_velocity)
    circular = geometry.chaser_axes(position, velocity, np.where(orbit_m > 0, orbit_m, np.nan))
    return position, velocity, np.where(np.isnan(exact), circular, exact)


def state_of(messages: pd.DataFrame, side: str) -> np.ndarray:
    """Return one object's inertial position and velocity at TCA, (n, 6), in m and m/s."""
    return np.column_stack([numbers(messages, f"{side}_{name}") for name in STATE_COLUMNS])


def covariance_of(messages: pd.DataFrame, side: str, axes: tuple[str, ...] = STATE_AXES) -> np.ndarray:
    """Return one object's covariance in its own RTN frame, built from its sigmas and correlations on `axes`."""
    sigma = np.column_stack([numbers(messages, f"{side}_sigma_{axis}") for axis in axes])
    correlation = np.ones((len(messages), len(axes), len(axes)))
    for i, j in zip(*np.tril_indices(len(axes), -1), strict=True):
        correlation[:, i, j] = correlation[:, j, i] = numbers(messages, f"{side}_c{axes[i]}_{axes[j]}")
    return correlation * sigma[:, :, None] * sigma[:, None, :]


def swap_objects(messages: pd.DataFrame, turned: np.ndarray) -> pd.DataFrame:
    """Return the messages in the same order, with primary and secondary swapped in the rows that `turned` marks."""
    if not turned.any():
        return messages
    rows = messages[turned]
    position, velocity, axes = relative_state(rows)
    rows = with_columns(
        rows.rename(columns=_other_side),
        **relative_columns(-geometry.rotate(axes, position), -geometry.rotate(axes, velocity)),
        plane_miss_y=-numbers(rows, "plane_miss_y"),
        plane_angle=-numbers(rows, "plane_angle"),
    )
    return pd.concat([messages[~turned], rows]).loc[messages.index]


def for_both_objects(names: set[str]) -> frozenset[str]:
    """Return these column names and their counterparts for the other object, which a swap would need."""
    return frozenset(names | set(map(_other_side, names)))


def check_radius(radius_m: float | None) -> None:
    """Raise a BeaconError if a radius is given and is out of range."""
    if radius_m is not None and not 0 < radius_m <= MAX_RADIUS_M:
        raise BeaconError(f"The radius must be above 0 and at most {MAX_RADIUS_M} metres, not {radius_m:g}.")


def object_radius(messages: pd.DataFrame, side: str) -> tuple[np.ndarray, np.ndarray]:
    """Return one object's radius in metres, from the best source that it has, and a description of that source."""
    area = numbers(messages, f"{side}_rcs_estimate")
    kind = normalise_text(texts(messages, f"{side}_object_type"))
    least = kind.map(_LEAST_RADIUS_M).fillna(_LEAST_OTHER_RADIUS_M).to_numpy(dtype=float)
    choices = {
        "the fleet list": numbers(messages, f"{side}_fleet_radius"),
        "its own radius": numbers(messages, f"{side}_span") / 2,
        "its exclusion volume": numbers(messages, f"{side}_exclusion_radius"),
        FROM_THE_AREA: np.where(area > 0, np.fmax(np.sqrt(area.clip(0) / np.pi), least), np.nan),
    }
    given = [radius > 0 for radius in choices.values()]
    return np.select(given, list(choices.values()), np.nan), np.select(given, list(choices), "")


def radius_columns(messages: pd.DataFrame, combined: np.ndarray) -> dict[str, object]:
    """Return the `radius` and `radius_source` columns: the `combined` radius, or else the sum over both objects."""
    summed = object_radius(messages, "t")[0] + object_radius(messages, "c")[0]
    source = pd.Series(RadiusSource.OBJECTS.value, index=messages.index).where(np.isfinite(summed))
    return {
        "radius": np.where(combined > 0, combined, summed),
        "radius_source": source.mask(combined > 0, RadiusSource.COMBINED.value),
    }


def with_radius(messages: pd.DataFrame, radius_m: np.ndarray, source: RadiusSource) -> pd.DataFrame:
    """Set the radius of each message for which `radius_m` is not NaN, and clear any Pc computed for another radius."""
    given = np.isfinite(radius_m)
    if "plane_sigma_major" not in messages or not given.any():
        return messages
    risk = numbers(messages, "risk")
    own_risk = risk_from_pc(numbers(messages, "computed_pc"))
    is_stale = given & (radius_m != numbers(messages, "radius")) & np.isfinite(own_risk + messages["plane_sigma_major"])
    is_own_risk = np.isnan(numbers(messages, "stated_pc")) & (np.abs(risk - own_risk) < 1e-9)
    return with_columns(
        messages,
        radius=np.where(given, radius_m, numbers(messages, "radius")),
        radius_source=texts(messages, "radius_source").replace("", None).mask(given, source.value),
        risk=np.where(is_stale & is_own_risk, np.nan, risk),
        **{name: np.where(is_stale, np.nan, numbers(messages, name)) for name in ("computed_pc", "max_risk_estimate")},
    )


def with_chosen_radius(messages: pd.DataFrame, radius_m: float | None) -> pd.DataFrame:
    """Give every message the radius that the user asked for, if any."""
    check_radius(radius_m)
    return with_radius(messages, np.full(len(messages), radius_m or np.nan), RadiusSource.CHOSEN)


def has_users_radius(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages whose radius the user gave, either directly or through the fleet list."""
    source = texts(messages, "radius_source")
    listed = np.isfinite(np.fmax(numbers(messages, "t_fleet_radius"), numbers(messages, "c_fleet_radius")))
    return ((source == RadiusSource.CHOSEN) | ((source == RadiusSource.OBJECTS) & listed)).to_numpy()


def has_only_a_lower_bound(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages that state no Pc, and whose own Pc is a lower bound for want of one object's radius."""
    return np.isnan(numbers(messages, "stated_pc")) & np.isfinite(numbers(messages, "lower_bound_pc"))


def has_guessed_radius(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages whose radius comes at least in part from an object's area."""
    is_summed = (texts(messages, "radius_source") == RadiusSource.OBJECTS).to_numpy()
    return is_summed & np.any([object_radius(messages, side)[1] == FROM_THE_AREA for side in "tc"], axis=0)


def with_lower_bound_pc(messages: pd.DataFrame) -> pd.DataFrame:
    """Add `lower_bound_pc` where only one object has a radius, and the message has no combined radius as large."""
    has_no_radius = texts(messages, "radius_source").isin(["", RadiusSource.DEFAULT]).to_numpy()
    if not (has_no_radius & np.isfinite(numbers(messages, "plane_sigma_major"))).any():
        return messages
    known = np.fmax(object_radius(messages, "t")[0], object_radius(messages, "c")[0])
    is_wanted = has_no_radius & (known > np.nan_to_num(numbers(messages, "radius")))
    if not is_wanted.any():
        return messages
    with np.errstate(all="ignore"):  # a damaged table may hold any number
        bound = collision_probability(plane_of(messages), np.where(is_wanted, known, np.nan))
    return with_columns(messages, lower_bound_pc=bound)


def with_own_pc(messages: pd.DataFrame) -> pd.DataFrame:
    """Fill in `computed_pc` and the maximum Pc wherever a message has an encounter plane and a radius.

    Where the provider stated no Pc, `risk` is filled in from the computed one.
    """
    if "plane_sigma_major" not in messages:
        return messages
    plane, radius = plane_of(messages), numbers(messages, "radius")
    with np.errstate(all="ignore"):  # a damaged table may hold any number
        fresh = collision_probability(plane, np.where(np.isnan(numbers(messages, "computed_pc")), radius, np.nan))
        highest, scaling = maximum_probability(plane, radius)
    found = {"computed_pc": fresh, "risk": risk_from_pc(fresh), "radius": radius}
    found |= {"max_risk_estimate": risk_from_pc(highest), "max_risk_scaling": scaling}
    return with_columns(messages, **{name: _fill_missing(messages, name, values) for name, values in found.items()})


def with_esa_geometry(messages: pd.DataFrame, radius_m: float | None = None) -> pd.DataFrame:
    """Add the encounter plane, radius and BEACON's own Pc to ESA's rows, which have covariances but no states."""
    position, velocity, axes = relative_state(messages)
    combined = covariance_of(messages, "t", RTN) + geometry.rotate_covariance(
        axes.mT, covariance_of(messages, "c", RTN)
    )
    columns = plane_columns(project(position, velocity, combined))
    columns["radius"] = (numbers(messages, "t_span") + numbers(messages, "c_span")) / 2
    # Rows with a provider are CDMs. If one has no plane, the reader found it unusable, so it gets none here.
    stateless = messages["provider"].isna().to_numpy() if "provider" in messages else True
    filled = {
        name: _fill_missing(messages, name, np.where(stateless, values, np.nan)) for name, values in columns.items()
    }
    return with_own_pc(with_chosen_radius(with_columns(messages, **filled), radius_m))


def _other_side(name: str) -> str:
    return {"t_": "c_", "c_": "t_"}.get(name[:2], name[:2]) + name[2:]


def _fill_missing(messages: pd.DataFrame, name: str, values: np.ndarray | float) -> np.ndarray:
    present = numbers(messages, name)
    return np.where(np.isnan(present), values, present)
