"""The 3D Pc as columns of the message table: `doubtful_2d`, and for those messages `pc_3d` with its `radius_3d`."""

import numpy as np
import pandas as pd

from beacon_core.encounter import frames
from beacon_core.encounter.collision_rate import collisions_3d
from beacon_core.encounter.pair import Pairs
from beacon_core.encounter.straight_line import is_doubtful
from beacon_core.events.geometry import MIRROR_COLUMNS, covariance_of, relative_state, state_of, with_other_side
from beacon_core.schema import COLUMNS, STATE_AXES, has_placeholder, numbers, risk_from_pc, with_columns

RESULT_COLUMNS = ("doubtful_2d", "radius_3d", "pc_3d")
_SPREAD = [f"sigma_{axis}" for axis in STATE_AXES] + [f"c{a}_{b}" for a in STATE_AXES for b in STATE_AXES]
INPUT_COLUMNS = with_other_side(
    {*MIRROR_COLUMNS, "radius", "plane_sigma_major", "miss_distance", "mahalanobis_distance"}
    | {f"{side}_{name}" for side in "tc" for name in _SPREAD}.intersection(COLUMNS)
)
# A 3D Pc stands where it is this many times the stated one, and where it is far higher the model gives no chance.
STANDS_FROM, FAR_HIGHER = 1.2, 10.0
_MESSAGES_A_BATCH = 20_000


def is_unchecked(messages: pd.DataFrame) -> np.ndarray:
    """Whether each message has yet to be tested, or is doubtful and lacks a 3D Pc for its present radius."""
    doubtful, radius = numbers(messages, "doubtful_2d"), numbers(messages, "radius")
    outdated = (doubtful == 1) & np.isfinite(radius) & (radius != numbers(messages, "radius_3d"))
    return np.isfinite(numbers(messages, "plane_sigma_major")) & (np.isnan(doubtful) | outdated)


def with_3d_pc(messages: pd.DataFrame, wanted: np.ndarray | bool = True) -> pd.DataFrame:
    """Test the wanted messages, and compute the 3D Pc of the doubtful ones. Nothing is done twice."""
    due = np.flatnonzero(is_unchecked(messages) & wanted)
    if len(due) == 0:
        return messages
    results = np.array([numbers(messages, name) for name in RESULT_COLUMNS])
    inputs = messages[[name for name in messages if name in INPUT_COLUMNS]]
    for start in range(0, len(due), _MESSAGES_A_BATCH):
        rows = due[start : start + _MESSAGES_A_BATCH]
        results[:, rows] = _check(inputs.iloc[rows], results[2, rows])
    return with_columns(messages, **dict(zip(RESULT_COLUMNS, results, strict=True)))


def excess_of_3d(messages: pd.DataFrame) -> np.ndarray:
    """How many times its `risk` each message's 3D Pc is; NaN without one."""
    return 10 ** (risk_from_pc(numbers(messages, "pc_3d")) - numbers(messages, "risk"))


def checked_risk(messages: pd.DataFrame) -> np.ndarray:
    """The risk that counts. `risk` itself stays as it was stated, since that is what the models learnt from."""
    stands = excess_of_3d(messages) > STANDS_FROM
    return np.where(stands, risk_from_pc(numbers(messages, "pc_3d")), numbers(messages, "risk"))


def pairs_of(messages: pd.DataFrame) -> Pairs:
    """NaN where a message lacks something. The relative state is the more precise in a table that was rounded."""
    first, (position, velocity, _) = state_of(messages, "t"), relative_state(messages)
    from_rtn = frames.rtn_axes(first[:, :3], first[:, 3:]).mT
    second = first + np.hstack([frames.rotate(from_rtn, position), frames.rotate(from_rtn, velocity)])
    return Pairs(first, second, covariance_of(messages, "t"), covariance_of(messages, "c"))


def _check(messages: pd.DataFrame, given_pc: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    radius = numbers(messages, "radius")
    with np.errstate(all="ignore"):  # a damaged table may hold any number
        pairs, assumed = pairs_of(messages), _with_assumptions(messages)
    testable = np.flatnonzero(assumed.is_complete() & ~has_placeholder(messages))
    doubtful = np.zeros(len(messages), dtype=bool)
    doubtful[testable] = is_doubtful(assumed.take(testable), radius[testable])
    pc = collisions_3d(pairs, np.where(doubtful, radius, np.nan)).pc
    # A table may bring a 3D Pc without what it takes to compute one.
    return doubtful, np.where(doubtful, radius, np.nan), np.where(pairs.is_complete(), pc, given_pc)


def _with_assumptions(messages: pd.DataFrame) -> Pairs:
    """Enough to judge the doubt: a circular orbit for a missing state, and the velocity errors that go with one."""
    orbit_m = numbers(messages, "t_j2k_sma") * 1000
    circular = {"t_x": orbit_m, "t_y_dot": np.sqrt(frames.EARTH_MU / orbit_m)}
    circular |= dict.fromkeys(("t_y", "t_z", "t_x_dot", "t_z_dot"), 0.0)
    stateless = np.isnan(numbers(messages, "t_x"))
    state = {name: np.where(stateless, values, numbers(messages, name)) for name, values in circular.items()}
    pairs = pairs_of(with_columns(messages, **state))

    # An error along the track turns the velocity, and a higher orbit is a slower one.
    coupling = np.zeros((len(messages), 6, 3))
    coupling[:, :3] = np.eye(3)
    coupling[:, 3, 1] = coupling[:, 4, 0] = -np.sqrt(frames.EARTH_MU / orbit_m**3)
    first, second = (
        np.where(np.isnan(given).any(axis=(1, 2), keepdims=True), coupling @ given[:, :3, :3] @ coupling.mT, given)
        for given in (pairs.first_covariance, pairs.second_covariance)
    )
    return Pairs(pairs.first, pairs.second, first, second)
