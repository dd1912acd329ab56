"""What a small along-track burn does to an encounter.

The burn's effect is propagated with J2, as a first-order change of the unburned orbit. That change is then applied to
the orbit's elements, so that a long drift bends with the track. The covariances stay as they were.
"""

import numpy as np

from beacon_core.encounter import frames
from beacon_core.encounter.collision_rate import collisions_3d
from beacon_core.encounter.elements import Orbits
from beacon_core.encounter.pair import Pairs
from beacon_core.encounter.probability import collision_probability
from beacon_core.encounter.straight_line import is_doubtful

# Beyond these, a first-order change of the orbit is not enough.
MOST_DV_M_S, MOST_HOURS = 2.0, 240.0
# A complex step this small gives a derivative that is exact to rounding.
_COMPLEX_STEP = 1e-30
EARTH_J2 = 1.08262668e-3
_APPROACH_ROUNDS = 40


def period_s(state: np.ndarray) -> float:
    """NaN for an orbit that is not closed."""
    return float(2 * np.pi / Orbits.of(state[None]).elements[0, 0])


def burn_effects(state: np.ndarray, burn_s: np.ndarray, seen_s: np.ndarray) -> np.ndarray:
    """The change of state, in RTN, that 1 m/s along the track at each `burn_s` has made by each `seen_s`.

    Times are seconds from that of `state`. The result is by burn, time seen and component.
    """
    states, transitions = _propagate(state, np.concatenate([burn_s, seen_s]))
    axes, burns = frames.rtn_axes(states[:, :3], states[:, 3:]), len(burn_s)
    kicks = np.hstack([np.zeros((burns, 3)), axes[:burns, 1]])
    at_start = np.linalg.solve(transitions[:burns], kicks[:, :, None])[:, :, 0]
    inertial = np.einsum("sij,bj->bsi", transitions[burns:], at_start).reshape(burns, -1, 2, 3)
    return (inertial @ axes[burns:].mT).reshape(burns, -1, 6) * (seen_s > burn_s[:, None])[:, :, None]


def after_change(pairs: Pairs, change_rtn: np.ndarray) -> Pairs:
    """The encounters at their new closest approach, once the first object's state has changed by that much."""
    first, second = Orbits.of(pairs.first), Orbits.of(pairs.second)
    first = first.moved(frames.rotate(first.from_rtn(), change_rtn))
    seconds, longest_step = np.zeros(len(pairs)), 0.1 / first.elements[:, 0]
    for _ in range(_APPROACH_ROUNDS):
        apart = second.states(seconds) - first.states(seconds)
        step = -np.einsum("ni,ni->n", apart[:, :3], apart[:, 3:]) / frames.length(apart[:, 3:]) ** 2
        seconds += np.clip(step, -longest_step, longest_step)
        if not (np.abs(step) * frames.length(apart[:, 3:]) > 1e-3).any():
            break
    return Pairs(first.states(seconds), second.states(seconds), pairs.first_covariance, pairs.second_covariance)


def shift_per_m_s(orbit_m: np.ndarray, seconds_before: float) -> np.ndarray:
    """Return roughly how far, in RTN, a burn of 1 m/s moves a satellite in a circular orbit (Clohessy and Wiltshire).

    The burn is at the first odd half orbit within that time, or at once if there is none.
    """
    rate = np.sqrt(frames.EARTH_MU / orbit_m**3)
    turn = rate * seconds_before
    turn = np.where(turn < np.pi, turn, turn - (turn - np.pi) % (2 * np.pi))
    return np.column_stack([2 - 2 * np.cos(turn), 4 * np.sin(turn) - 3 * turn, 0 * turn]) / rate[:, None]


def miss_m(pairs: Pairs) -> np.ndarray:
    return frames.length((pairs.second - pairs.first)[:, :3])


def best_pc(pairs: Pairs, radius_m: np.ndarray) -> np.ndarray:
    """The 2D Pc, or the 3D one where the 2D one is doubtful and lower."""
    doubtful = pairs.is_complete()
    doubtful[doubtful] = is_doubtful(pairs.take(doubtful), radius_m[doubtful])
    in_3d = collisions_3d(pairs, np.where(doubtful, radius_m, np.nan)).pc
    return np.fmax(collision_probability(pairs.plane(), radius_m), in_3d)


def _propagate(state: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The state at each time, and its derivatives by the starting state."""
    from scipy.integrate import solve_ivp  # slow to import, and only burns need it

    start = (state[:, None] + 1j * _COMPLEX_STEP * np.eye(6)).ravel()
    found = np.tile(start, (len(seconds), 1))
    for chosen, end in ((seconds < 0, seconds.min()), (seconds > 0, seconds.max())):
        if chosen.any():
            path = solve_ivp(_motion, (0, end), start, "DOP853", dense_output=True, rtol=1e-8, atol=1e-3)
            found[chosen] = path.sol(seconds[chosen]).T
    nudged = found.reshape(-1, 6, 6)
    return nudged[:, :, 0].real, nudged.imag / _COMPLEX_STEP


def _motion(seconds: float, flat: np.ndarray) -> np.ndarray:
    position, velocity = flat.reshape(2, 3, -1)
    squared = (position * position).sum(axis=0)
    bulge = 1.5 * EARTH_J2 * frames.EARTH_RADIUS_M**2 / squared
    pull = position * (1 + bulge * (1 - 5 * position[2] ** 2 / squared))
    pull[2] += 2 * bulge * position[2]
    return np.concatenate([velocity, -frames.EARTH_MU * pull / (squared * np.sqrt(squared))]).ravel()
