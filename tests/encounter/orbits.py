"""An independent, slow and plain treatment of orbits, to check the product's against."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize_scalar

MU, EARTH_M, J2 = 3.986004418e14, 6_378_137.0, 1.08262668e-3


def axes(state):
    radial, normal = state[:3] / np.linalg.norm(state[:3]), np.cross(state[:3], state[3:])
    normal /= np.linalg.norm(normal)
    return np.array([radial, np.cross(normal, radial), normal])


def fly(state, start_s, end_s):
    """With J2. It returns the state as a function of time."""

    def motion(_, s):
        distance = np.linalg.norm(s[:3])
        flat = 5 * (s[2] / distance) ** 2
        oblate = 1.5 * J2 * MU * EARTH_M**2 / distance**5 * s[:3] * [flat - 1, flat - 1, flat - 3]
        return np.append(s[3:], oblate - MU * s[:3] / distance**3)

    return solve_ivp(motion, (start_s, end_s), state, "DOP853", dense_output=True, rtol=1e-11, atol=1e-6).sol


def miss_after_burn(primary, secondary, hours, dv_m_s, tca_s=0.0):
    """`primary` is at time zero, and `secondary` at `tca_s`."""
    then = fly(primary, 0, -3600 * hours)(-3600 * hours)
    path = fly(then + np.append(np.zeros(3), dv_m_s * axes(then)[1]), -3600 * hours, tca_s + 300)
    other = fly(fly(secondary, 0, -300)(-300), -300, 300)
    apart = minimize_scalar(
        lambda t: np.sum((path(tca_s + t) - other(t))[:3] ** 2), bounds=(-300, 300), options={"xatol": 1e-7}
    )
    return np.sqrt(apart.fun)


def drawn_states(state, covariance_rtn, count, random):
    """Draws, one a column. The along-track error is taken as a shift in time along the orbit, so the cloud bends."""
    turn = np.kron(np.eye(2), axes(state).T)
    errors = random.multivariate_normal(np.zeros(6), covariance_rtn, count, check_valid="ignore") @ turn.T
    shift_s = errors[:, :3] @ state[3:] / (state[3:] @ state[3:])
    rate = _two_body(state)
    states = (state + errors - np.outer(shift_s, rate)).T.copy()
    for _ in range(4):
        states = _step(states, shift_s / 4)
    return states


def monte_carlo(first, second, radius_m, span_s, steps):
    """The number of entries into the sphere for each pair, on average. Motion is straight within a step."""
    step_s, hits = 2 * span_s / steps, 0
    for _ in range(steps // 2):
        first, second = _step(first, -step_s), _step(second, -step_s)
    before = second[:3] - first[:3]
    for _ in range(steps):
        first, second = _step(first, step_s), _step(second, step_s)
        after = second[:3] - first[:3]
        travel = after - before
        share = np.clip(-(before * travel).sum(axis=0) / (travel**2).sum(axis=0), 0, 1)
        enters = np.linalg.norm(before + share * travel, axis=0) < radius_m
        hits += (enters & (np.linalg.norm(before, axis=0) >= radius_m)).sum()
        before = after
    return hits / first.shape[1]


def _two_body(states):
    squared = (states[:3] ** 2).sum(axis=0)
    return np.concatenate([states[3:], states[:3] * (-MU / (squared * np.sqrt(squared)))])


def _step(states, seconds):
    first = _two_body(states)
    second = _two_body(states + seconds / 2 * first)
    third = _two_body(states + seconds / 2 * second)
    return states + seconds / 6 * (first + 2 * second + 2 * third + _two_body(states + seconds * third))
