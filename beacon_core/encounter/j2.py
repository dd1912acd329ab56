"""Propagate orbits under the Earth's oblateness (J2) in closed form, so that many cost little more than one.

This is Brouwer's theory to first order. A state is converted to a mean one, which moves on an ellipse that turns at
steady rates, and is then converted back. Positions can be kilometres off after a week. But two nearby orbits share that
error, so their difference is accurate, and that is all that a burn's effect needs.
"""

import numpy as np

from beacon_core.encounter.elements import Orbits
from beacon_core.encounter.geometry import EARTH_MU, EARTH_RADIUS_M, length, unit

EARTH_J2 = 1.08262668e-3
_POLE = np.array([[0.0, 0.0, 1.0]])
# A complex step this small gives a derivative that is exact to rounding.
_COMPLEX_STEP = 1e-30


def propagate(states: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return inertial states, (n, 6), each moved by its own number of seconds. An open orbit gives NaN."""
    mean = states - _short_period_terms(states)
    orbits = Orbits.of(mean)
    motion, f, g = orbits.elements.T[:3]
    momentum = np.cross(mean[:, :3], mean[:, 3:])
    normal, semi_latus_m = unit(momentum), length(momentum) ** 2 / EARTH_MU
    cos_inclination = normal[:, 2]

    rate = 0.75 * EARTH_J2 * (EARTH_RADIUS_M / semi_latus_m) ** 2 * motion
    anomaly_rate = motion + rate * np.sqrt(1 - f * f - g * g) * (3 * cos_inclination**2 - 1)
    perigee_rate, node_rate = rate * (5 * cos_inclination**2 - 1), -2 * rate * cos_inclination

    moved = orbits.states(seconds * anomaly_rate / motion)
    moved = _turned(_turned(moved, normal, perigee_rate * seconds), _POLE, node_rate * seconds)
    return moved + _short_period_terms(moved)


def _short_period_terms(states: np.ndarray) -> np.ndarray:
    """Return the osculating state less the mean one, which is its Poisson bracket with the generating function."""
    gradient = _generating_function(states[:, None] + 1j * _COMPLEX_STEP * np.eye(6)).imag / _COMPLEX_STEP
    return np.hstack([gradient[:, 3:], -gradient[:, :3]])


def _generating_function(states: np.ndarray) -> np.ndarray:
    """Return Brouwer's first-order generating function of states, (..., 6).

    It is in the polar-nodal form of Lara (Mathematical Problems in Engineering, 2015), which also holds for circular
    and equatorial orbits. The states may be complex, so it takes no absolute value.
    """
    position, velocity = states[..., :3], states[..., 3:]
    distance, r_dot_v = np.sqrt((position**2).sum(axis=-1)), (position * velocity).sum(axis=-1)
    momentum = np.sqrt((np.cross(position, velocity) ** 2).sum(axis=-1))
    semi_latus_m = momentum**2 / EARTH_MU

    # The eccentricity times the cosine and the sine of the true anomaly.
    e_cos, e_sin = semi_latus_m / distance - 1, semi_latus_m * r_dot_v / (distance * momentum)
    axis_ratio = np.sqrt(1 - e_cos**2 - e_sin**2)
    true_less_mean_anomaly = 2 * np.arctan(e_sin / (1 + axis_ratio + e_cos)) + axis_ratio * e_sin / (1 + e_cos)
    # The polar components of the radial and the along-track direction.
    radial_z = position[..., 2] / distance
    along_z = (distance * velocity[..., 2] - r_dot_v * radial_z) / momentum

    terms = (2 - 3 * (radial_z**2 + along_z**2)) * (true_less_mean_anomaly + e_sin)
    terms += (3 + 4 * e_cos) * radial_z * along_z - e_sin * (along_z**2 - radial_z**2)
    return -EARTH_J2 / 4 * (EARTH_RADIUS_M / semi_latus_m) ** 2 * momentum * terms


def _turned(states: np.ndarray, axis: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Rotate each state about a unit axis, by Rodrigues' formula."""
    vectors, axis, angle = states.reshape(-1, 2, 3), axis[:, None], angle[:, None, None]
    along_axis = axis * (axis * vectors).sum(axis=2, keepdims=True)
    turned = along_axis + (vectors - along_axis) * np.cos(angle) + np.cross(axis, vectors) * np.sin(angle)
    return turned.reshape(-1, 6)
