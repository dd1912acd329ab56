"""Encounter geometry, as columns of the message table."""

import numpy as np
import pandas as pd

from beacon_core.encounter import frames
from beacon_core.encounter.plane import Plane
from beacon_core.schema import RTN, STATE_AXES, STATE_COLUMNS, numbers, with_columns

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


def mirrored(messages: pd.DataFrame, turned: np.ndarray) -> pd.DataFrame:
    """Return the messages in their order, with the turned ones seen from the other object."""
    if not turned.any():
        return messages
    rows = messages[turned]
    position, velocity, axes = relative_state(rows)
    rows = with_columns(
        rows.rename(columns=_other_side),
        **relative_columns(-frames.rotate(axes, position), -frames.rotate(axes, velocity)),
        plane_miss_y=-numbers(rows, "plane_miss_y"),
        plane_angle=-numbers(rows, "plane_angle"),
    )
    return pd.concat([messages[~turned], rows]).loc[messages.index]


def with_other_side(names: set[str]) -> frozenset[str]:
    """These columns and the other object's, since any message may have to be turned round."""
    return frozenset(names | set(map(_other_side, names)))


def _other_side(name: str) -> str:
    return {"t_": "c_", "c_": "t_"}.get(name[:2], name[:2]) + name[2:]
