"""What a small along-track burn does to an encounter.

The burn's effect is propagated with J2, as a first-order change of the unburned orbit. That change is then applied to
the orbit's elements, so that a long drift bends with the track. The covariances stay as they were.
"""

import numpy as np

from beacon_core.encounter import geometry
from beacon_core.encounter.elements import Orbits
from beacon_core.encounter.geometry import Pairs
from beacon_core.encounter.probability_2d import collision_probability, is_2d_doubtful
from beacon_core.encounter.probability_3d import collisions_3d

# Beyond these, a first-order change of the orbit is not enough.
MAX_BURN_M_S, MAX_BURN_LEAD_HOURS = 2.0, 240.0
# A complex step this small gives a derivative that is exact to rounding.
_COMPLEX_STEP = 1e-30
EARTH_J2 = 1.08262668e-3
_MAX_ITERATIONS = 40


def period_s(state: np.ndarray) -> float:
    """Return the orbital period of one inertial state, (6,), or NaN if the orbit is not closed."""
    return float(2 * np.pi / Orbits.of(state[None]).elements[0, 0])


def burn_effects(state: np.ndarray, burn_s: np.ndarray, seen_s: np.ndarray) -> np.ndarray:
    """Return the change of state, in RTN, that an along-track burn of 1 m/s at each `burn_s` causes by each `seen_s`.

    Times are in seconds from the epoch of `state`. The shape is (burns, times seen, 6), with zeros before a burn.
    """
    states, transitions = _propagate(state, np.concatenate([burn_s, seen_s]))
    axes = geometry.rtn_axes(states[:, :3], states[:, 3:])
    burns = len(burn_s)
    impulses = np.hstack([np.zeros((burns, 3)), axes[:burns, 1]])
    at_start = np.linalg.solve(transitions[:burns], impulses[:, :, None])[:, :, 0]
    inertial = np.einsum("sij,bj->bsi", transitions[burns:], at_start).reshape(burns, -1, 2, 3)
    return (inertial @ axes[burns:].mT).reshape(burns, -1, 6) * (seen_s > burn_s[:, None])[:, :, None]


def apply_state_change(pairs: Pairs, change_rtn: np.ndarray) -> Pairs:
    """Add `change_rtn`, (n, 6), to the first object's state, and return the pairs at their new closest approach."""
    first, second = Orbits.of(pairs.first), Orbits.of(pairs.second)
    first = first.moved(geometry.rotate(first.rtn_jacobian(), change_rtn))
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
    in_3d = collisions_3d(pairs, np.where(doubtful, radius_m, np.nan)).pc
    return np.fmax(collision_probability(pairs.plane(), radius_m), in_3d)


def _propagate(state: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the state at each time, (n, 6), and the state transition matrices, (n, 6, 6)."""
    from scipy.integrate import solve_ivp  # slow to import, and only burns need it

    start = (state[:, None] + 1j * _COMPLEX_STEP * np.eye(6)).ravel()
    found = np.tile(start, (len(seconds), 1))
    for chosen, end in ((seconds < 0, seconds.min()), (seconds > 0, seconds.max())):
        if chosen.any():
            path = solve_ivp(_equations_of_motion, (0, end), start, "DOP853", dense_output=True, rtol=1e-8, atol=1e-3)
            found[chosen] = path.sol(seconds[chosen]).T
    perturbed = found.reshape(-1, 6, 6)
    return perturbed[:, :, 0].real, perturbed.imag / _COMPLEX_STEP


def _equations_of_motion(seconds: float, flat: np.ndarray) -> np.ndarray:
    """Return the time derivative of six flattened states, under two-body gravity and J2."""
    position, velocity = flat.reshape(2, 3, -1)
    squared = (position * position).sum(axis=0)
    j2_term = 1.5 * EARTH_J2 * geometry.EARTH_RADIUS_M**2 / squared
    pull = position * (1 + j2_term * (1 - 5 * position[2] ** 2 / squared))
    pull[2] += 2 * j2_term * position[2]
    return np.concatenate([velocity, -geometry.EARTH_MU * pull / (squared * np.sqrt(squared))]).ravel()
