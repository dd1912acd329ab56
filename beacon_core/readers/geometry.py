"""Encounter geometry and our own Pc, as columns of the message table."""

import numpy as np
import pandas as pd

from beacon_core.encounter import frames
from beacon_core.encounter.plane import Plane, project
from beacon_core.encounter.probability import collision_probability, maximum_probability
from beacon_core.readers.radius import RadiusSource
from beacon_core.schema import RTN, STATE_AXES, STATE_COLUMNS, numbers, risk_from_pc, texts, with_columns

PLANE_COLUMNS = tuple(f"plane_{name}" for name in Plane._fields)
# What it takes to see a message from the other object.
MIRROR_COLUMNS = (
    "t_j2k_sma",
    *(f"t_{name}" for name in STATE_COLUMNS),
    *(f"relative_{what}_{axis}" for what in ("position", "velocity") for axis in RTN),
)


def plane_columns(plane: Plane) -> dict[str, np.ndarray]:
    return dict(zip(PLANE_COLUMNS, plane, strict=True))


def plane_of(messages: pd.DataFrame) -> Plane:
    return Plane(*(numbers(messages, name) for name in PLANE_COLUMNS))


def relative_columns(position: np.ndarray, velocity: np.ndarray) -> dict[str, np.ndarray]:
    azimuth, elevation = frames.approach_angles(velocity)
    columns = {f"relative_position_{axis}": position[:, i] for i, axis in enumerate(RTN)}
    columns |= {f"relative_velocity_{axis}": velocity[:, i] for i, axis in enumerate(RTN)}
    return columns | {"azimuth": azimuth, "elevation": elevation}


def relative_state(messages: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Relative position and velocity in the target's frame, and the chaser's axes in that frame."""
    position, velocity = (
        np.column_stack([numbers(messages, f"relative_{what}_{axis}") for axis in RTN])
        for what in ("position", "velocity")
    )
    orbit_m, state = numbers(messages, "t_j2k_sma") * 1000, state_of(messages, "t")
    own = frames.rotate(frames.rtn_axes(state[:, :3], state[:, 3:]), state[:, 3:])
    exact = frames.rtn_axes(position + np.outer(frames.length(state[:, :3]), [1, 0, 0]), velocity + own)
    circular = frames.chaser_axes(position, velocity, np.where(orbit_m > 0, orbit_m, np.nan))
    return position, velocity, np.where(np.isnan(exact), circular, exact)


def state_of(messages: pd.DataFrame, side: str) -> np.ndarray:
    return np.column_stack([numbers(messages, f"{side}_{name}") for name in STATE_COLUMNS])


def covariance_of(messages: pd.DataFrame, side: str, axes: tuple[str, ...] = STATE_AXES) -> np.ndarray:
    """An object's covariance in its own RTN frame, from its sigmas and correlations."""
    sigma = np.column_stack([numbers(messages, f"{side}_sigma_{axis}") for axis in axes])
    correlation = np.ones((len(messages), len(axes), len(axes)))
    for i, j in zip(*np.tril_indices(len(axes), -1), strict=True):
        correlation[:, i, j] = correlation[:, j, i] = numbers(messages, f"{side}_c{axes[i]}_{axes[j]}")
    return correlation * sigma[:, :, None] * sigma[:, None, :]


def with_esa_geometry(messages: pd.DataFrame, radius_m: float | None = None) -> pd.DataFrame:
    """Add the plane, radius and our Pc to ESA's rows, which have sigmas and correlations but no states."""
    position, velocity, axes = relative_state(messages)
    combined = covariance_of(messages, "t", RTN) + frames.rotate_covariance(axes.mT, covariance_of(messages, "c", RTN))
    columns = plane_columns(project(position, velocity, combined))
    columns["radius"] = (numbers(messages, "t_span") + numbers(messages, "c_span")) / 2
    # A CDM without a plane was refused one for a reason.
    stateless = ~messages["provider"].notna().to_numpy() if "provider" in messages else True
    filled = {name: _fill(messages, name, np.where(stateless, values, np.nan)) for name, values in columns.items()}
    return with_own_pc(with_columns(messages, **filled), radius_m=radius_m)


def with_own_pc(
    messages: pd.DataFrame,
    *,
    radius_m: np.ndarray | float | None = None,
    source: RadiusSource = RadiusSource.CHOSEN,
    default_radius_m: float | None = None,
) -> pd.DataFrame:
    """Add our Pc wherever there is a plane and a radius. It becomes the risk where no Pc was stated.

    `radius_m` replaces the messages' radius wherever it is a number; `default_radius_m` serves only those without one.
    """
    if "plane_sigma_major" not in messages:
        return messages
    before, risk = numbers(messages, "computed_pc"), numbers(messages, "risk")
    radius = _fill(messages, "radius", default_radius_m or np.nan)
    sources = texts(messages, "radius_source").replace("", None)
    sources = sources.mask(np.isnan(numbers(messages, "radius")) & np.isfinite(radius), RadiusSource.DEFAULT.value)
    if radius_m is not None:
        chosen = np.isfinite(radius_m) & np.ones(len(messages), dtype=bool)
        radius, sources = np.where(chosen, radius_m, radius), sources.mask(chosen, source.value)
    due = np.isnan(before) | (radius != numbers(messages, "radius"))
    plane = plane_of(messages)
    with np.errstate(all="ignore"):  # a damaged table may hold any number
        fresh = collision_probability(plane, np.where(due, radius, np.nan))
        highest, scaling = maximum_probability(plane, radius)
    done = np.isfinite(fresh)
    was_ours = np.isnan(numbers(messages, "stated_pc")) & (np.abs(risk - risk_from_pc(before)) < 1e-9)
    maximum = risk_from_pc(highest)
    return with_columns(
        messages,
        radius=radius,
        radius_source=sources,
        computed_pc=np.where(done, fresh, before),
        risk=np.where(done & (np.isnan(risk) | was_ours), risk_from_pc(fresh), risk),
        max_risk_estimate=np.where(done & np.isfinite(before), maximum, _fill(messages, "max_risk_estimate", maximum)),
        max_risk_scaling=_fill(messages, "max_risk_scaling", scaling),
    )


def mirrored(messages: pd.DataFrame) -> pd.DataFrame:
    """The same messages seen from the other object."""
    position, velocity, axes = relative_state(messages)
    return with_columns(
        messages.rename(columns=_other_side),
        **relative_columns(-frames.rotate(axes, position), -frames.rotate(axes, velocity)),
        plane_miss_y=-numbers(messages, "plane_miss_y"),
        plane_angle=-numbers(messages, "plane_angle"),
    )


def with_other_side(names: set[str]) -> frozenset[str]:
    """These columns and the other object's, since any message may have to be turned round."""
    return frozenset(names | set(map(_other_side, names)))


def _other_side(name: str) -> str:
    return {"t_": "c_", "c_": "t_"}.get(name[:2], name[:2]) + name[2:]


def _fill(messages: pd.DataFrame, name: str, values: np.ndarray | float) -> np.ndarray:
    present = numbers(messages, name)
    return np.where(np.isnan(present), values, present)
