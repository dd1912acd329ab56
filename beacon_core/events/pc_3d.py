"""Add the 3D Pc to the message table, for the messages on which the 2D method may fail.

`doubtful_2d` is 1 for those messages, 0 for the others, and NaN until a message is tested. `pc_3d` is the 3D Pc, and
`radius_3d` the radius that it was computed for.
"""

import numpy as np
import pandas as pd

from beacon_core.encounter import geometry
from beacon_core.encounter.geometry import Pairs
from beacon_core.encounter.probability_2d import is_2d_doubtful
from beacon_core.encounter.probability_3d import collisions_3d
from beacon_core.events.geometry import SWAP_COLUMNS, covariance_of, for_both_objects, relative_state, state_of
from beacon_core.schema import COLUMNS, STATE_AXES, has_placeholder, numbers, risk_from_pc, with_columns

RESULT_COLUMNS = ("doubtful_2d", "radius_3d", "pc_3d")
_COVARIANCE_NAMES = [f"sigma_{axis}" for axis in STATE_AXES] + [f"c{a}_{b}" for a in STATE_AXES for b in STATE_AXES]
INPUT_COLUMNS = for_both_objects(
    {*SWAP_COLUMNS, "radius", "plane_sigma_major", "miss_distance", "mahalanobis_distance"}
    | {f"{side}_{name}" for side in "tc" for name in _COVARIANCE_NAMES}.intersection(COLUMNS)
)
# A 3D Pc replaces the stated one if it is more than this many times as high.
GOVERNING_3D_RATIO = 1.2
# At this ratio the stated Pc is too far off for the model to forecast from.
FAR_HIGHER_3D_RATIO = 10.0
_BATCH_SIZE = 20_000


def needs_3d_check(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages that are untested, or whose 2D Pc is doubtful and that lack a 3D Pc for their radius."""
    doubtful, radius = numbers(messages, "doubtful_2d"), numbers(messages, "radius")
    outdated = (doubtful == 1) & np.isfinite(radius) & (radius != numbers(messages, "radius_3d"))
    return np.isfinite(numbers(messages, "plane_sigma_major")) & (np.isnan(doubtful) | outdated)


def with_3d_pc(messages: pd.DataFrame, wanted: np.ndarray | bool = True) -> pd.DataFrame:
    """Test the wanted messages, and compute the 3D Pc where the 2D one is doubtful. Earlier results are reused."""
    due = np.flatnonzero(needs_3d_check(messages) & wanted)
    if len(due) == 0:
        return messages
    results = np.array([numbers(messages, name) for name in RESULT_COLUMNS])
    inputs = messages[[name for name in messages if name in INPUT_COLUMNS]]
    for start in range(0, len(due), _BATCH_SIZE):
        rows = due[start : start + _BATCH_SIZE]
        results[:, rows] = _check(inputs.iloc[rows], results[2, rows])
    return with_columns(messages, **dict(zip(RESULT_COLUMNS, results, strict=True)))


def pc_3d_ratio(messages: pd.DataFrame) -> np.ndarray:
    """Return each message's 3D Pc divided by the Pc in its `risk` column; NaN without a 3D Pc."""
    return 10 ** (risk_from_pc(numbers(messages, "pc_3d")) - numbers(messages, "risk"))


def checked_risk(messages: pd.DataFrame) -> np.ndarray:
    """Return each message's risk, replaced by that of its 3D Pc where this is clearly higher.

    The `risk` column itself is left as stated, since that is what the models were trained on.
    """
    is_higher = pc_3d_ratio(messages) > GOVERNING_3D_RATIO
    return np.where(is_higher, risk_from_pc(numbers(messages, "pc_3d")), numbers(messages, "risk"))


def pairs_of(messages: pd.DataFrame) -> Pairs:
    """Return both objects' states and covariances, with NaN for whatever a message lacks.

    The second state is built from the relative state, which loses less precision in a table that was rounded.
    """
    first = state_of(messages, "t")
    position, velocity, _ = relative_state(messages)
    from_rtn = geometry.rtn_axes(first[:, :3], first[:, 3:]).mT
    second = first + np.hstack([geometry.rotate(from_rtn, position), geometry.rotate(from_rtn, velocity)])
    return Pairs(first, second, covariance_of(messages, "t"), covariance_of(messages, "c"))


def _check(messages: pd.DataFrame, given_pc: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the values of RESULT_COLUMNS for these messages."""
    radius = numbers(messages, "radius")
    with np.errstate(all="ignore"):  # a damaged table may hold any number
        pairs, assumed = pairs_of(messages), _with_assumptions(messages)
    testable = np.flatnonzero(assumed.is_complete() & ~has_placeholder(messages))
    doubtful = np.zeros(len(messages), dtype=bool)
    doubtful[testable] = is_2d_doubtful(assumed.take(testable), radius[testable])
    radius_3d = np.where(doubtful, radius, np.nan)
    pc = collisions_3d(pairs, radius_3d)
    # A table may hold a 3D Pc without the inputs to compute it again. That Pc is kept.
    return doubtful, radius_3d, np.where(pairs.is_complete(), pc, given_pc)


def _with_assumptions(messages: pd.DataFrame) -> Pairs:
    """Return pairs that are complete enough to test the 2D method on.

    A missing state is replaced by a circular orbit, and missing velocity errors by those that such an orbit implies.
    """
    orbit_m = numbers(messages, "t_j2k_sma") * 1000
    circular = {"t_x": orbit_m, "t_y_dot": np.sqrt(geometry.EARTH_MU / orbit_m)}
    circular |= dict.fromkeys(("t_y", "t_z", "t_x_dot", "t_z_dot"), 0.0)
    stateless = np.isnan(numbers(messages, "t_x"))
    state = {name: np.where(stateless, values, numbers(messages, name)) for name, values in circular.items()}
    pairs = pairs_of(with_columns(messages, **state))

    # An error along the track turns the velocity, and a higher orbit is a slower one.
    coupling = np.zeros((len(messages), 6, 3))
    coupling[:, :3] = np.eye(3)
    coupling[:, 3, 1] = coupling[:, 4, 0] = -np.sqrt(geometry.EARTH_MU / orbit_m**3)
    first, second = (
        np.where(np.isnan(given).any(axis=(1, 2), keepdims=True), coupling @ given[:, :3, :3] @ coupling.mT, given)
        for given in (pairs.first_covariance, pairs.second_covariance)
    )
    return Pairs(pairs.first, pairs.second, first, second)
