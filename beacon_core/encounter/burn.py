"""What a small along-track burn does to an encounter.

The burn's effect is propagated with J2, as a first-order change of the unburned orbit. That change is then applied to
the orbit's elements, so that a long drift bends with the track. The covariances stay as they were.
"""

import numpy as np

from beacon_core.encounter import geometry, j2
from beacon_core.encounter.elements import Orbits
from beacon_core.encounter.geometry import Pairs
from beacon_core.encounter.probability_2d import collision_probability, is_2d_doubtful
from beacon_core.encounter.probability_3d import collisions_3d

# Beyond these, a first-order change of the orbit is not enough.
MAX_BURN_M_S, MAX_BURN_LEAD_HOURS = 2.0, 240.0
# A burn's effect is the derivative between burns of this size each way.
_TRIAL_M_S = 1e-3
_MAX_ITERATIONS = 40


def period_s(state: np.ndarray) -> float:
    """Return the orbital period of one inertial state, (6,), or NaN if the orbit is not closed."""
    return float(2 * np.pi / Orbits.of(state[None]).elements[0, 0])


def burn_effects(states: np.ndarray, seconds_before: np.ndarray) -> np.ndarray:
    """Return the change of each state, (n, 6) in its RTN frame, from an along-track burn of 1 m/s that long before it.

    It is 0 where the burn does not come before the state.
    """
    at_burn = j2.propagate(states, -seconds_before)
    along_track = geometry.rtn_axes(at_burn[:, :3], at_burn[:, 3:])[:, 1]
    impulse = _TRIAL_M_S * np.hstack([np.zeros_like(along_track), along_track])
    faster, slower = (j2.propagate(at_burn + way * impulse, seconds_before) for way in (1, -1))
    middle, change = (faster + slower) / 2, (faster - slower) / (2 * _TRIAL_M_S)
    in_rtn = change.reshape(-1, 2, 3) @ geometry.rtn_axes(middle[:, :3], middle[:, 3:]).mT
    return np.where(seconds_before[:, None] > 0, in_rtn.reshape(-1, 6), 0)


def apply_state_changes(pairs: Pairs, changes_rtn: np.ndarray) -> Pairs:
    """Add `changes_rtn`, (n, 2, 6), to the two objects' states, and return the pairs at their new closest approach."""
    first, second = _changed_orbits(pairs.first, changes_rtn[:, 0]), _changed_orbits(pairs.second, changes_rtn[:, 1])
    seconds = np.zeros(len(pairs))
    longest_step = 0.1 / first.elements[:, 0]  # a tenth of a radian of orbit
    for _ in range(_MAX_ITERATIONS):
        apart = second.states(seconds) - first.states(seconds)
        step = -np.einsum("ni,ni->n", apart[:, :3], apart[:, 3:]) / geometry.length(apart[:, 3:]) ** 2
        seconds += np.clip(step, -longest_step, longest_step)
        if not (np.abs(step) * geometry.length(apart[:, 3:]) > 1e-3).any():
            break
    return Pairs(first.states(seconds), second.states(seconds), pairs.first_covariance, pairs.second_covariance)


def shift_per_m_s(orbit_m: np.ndarray, seconds_before: float) -> np.ndarray:
    """Return roughly how far a burn of 1 m/s moves a satellite by TCA, in metres of RTN, (n, 3).

    This is the Clohessy-Wiltshire solution for a circular orbit of radius `orbit_m`. The burn is at the largest odd
    number of half orbits that fits in `seconds_before`, or at once if not even half an orbit fits.
    """
    rate = np.sqrt(geometry.EARTH_MU / orbit_m**3)
    turn = rate * seconds_before
    turn = np.where(turn < np.pi, turn, turn - (turn - np.pi) % (2 * np.pi))
    return np.column_stack([2 - 2 * np.cos(turn), 4 * np.sin(turn) - 3 * turn, 0 * turn]) / rate[:, None]


def miss_m(pairs: Pairs) -> np.ndarray:
    return geometry.length((pairs.second - pairs.first)[:, :3])


def conservative_pc(pairs: Pairs, radius_m: np.ndarray) -> np.ndarray:
    """Return the 2D Pc, or the 3D Pc where the 2D one is doubtful and the 3D one is higher."""
    doubtful = pairs.is_complete()
    doubtful[doubtful] = is_2d_doubtful(pairs.take(doubtful), radius_m[doubtful])
    in_3d = collisions_3d(pairs, np.where(doubtful, radius_m, np.nan))
    return np.fmax(collision_probability(pairs.plane(), radius_m), in_3d)


def _changed_orbits(states: np.ndarray, change_rtn: np.ndarray) -> Orbits:
    orbits = Orbits.of(states)
    return orbits.moved(geometry.rotate(orbits.rtn_jacobian(), change_rtn)) if change_rtn.any() else orbits
