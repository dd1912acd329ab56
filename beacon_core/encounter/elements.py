"""Two-body motion in equinoctial elements, in which an orbit's error stays Gaussian as it bends along the track.

The elements are the mean motion, two for the eccentricity, two for the tilt, and the mean longitude at time zero.
Each object's are taken in its own RTN frame at that time. Its tilt is then zero, far from the elements' singularity.
"""

from dataclasses import dataclass

import numpy as np

from beacon_core.encounter.frames import EARTH_MU, rotate, rtn_axes

# A complex step this small gives a derivative that is exact to rounding.
COMPLEX_STEP = 1e-30
_KEPLER_ROUNDS = 30


@dataclass(frozen=True)
class Orbits:
    """One row an object. The rows of `axes` are its RTN directions at time zero."""

    elements: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, states: np.ndarray) -> "Orbits":
        """From inertial positions and velocities. The elements are NaN for an orbit that is not closed."""
        axes = rtn_axes(states[:, :3], states[:, 3:])
        distance = rotate(axes, states[:, :3])[:, 0]
        upward, forward, _ = rotate(axes, states[:, 3:]).T
        inverse_size = 2 / distance - (upward**2 + forward**2) / EARTH_MU
        size = 1 / np.where(inverse_size > 0, inverse_size, np.nan)

        f, g = distance * forward**2 / EARTH_MU - 1, -distance * upward * forward / EARTH_MU
        roundness = np.sqrt(np.where(inverse_size > 0, np.abs(1 - f**2 - g**2), np.nan))
        beta, reach = 1 / (1 + roundness), distance / (size * roundness)
        sin, cos = g - f * g * beta * reach, f + (1 - f**2 * beta) * reach
        longitude, zero = np.arctan2(sin, cos) + g * cos - f * sin, np.zeros(len(states))
        return cls(np.column_stack([np.sqrt(EARTH_MU / size**3), f, g, zero, zero, longitude]), axes)

    def take(self, rows: np.ndarray) -> "Orbits":
        return Orbits(self.elements[rows], self.axes[rows])

    def moved(self, change: np.ndarray) -> "Orbits":
        return Orbits(self.elements + change, self.axes)

    def states(self, seconds: np.ndarray | float) -> np.ndarray:
        local = _local_states(self.elements.T, seconds, _eccentric_longitude(self.elements.T, seconds))
        return (local.T.reshape(-1, 2, 3) @ self.axes).reshape(-1, 6)

    def linearised(self, seconds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The inertial states, and their derivatives by the elements."""
        local, derivatives = self._local_linearised(seconds)
        states = (local.reshape(-1, 2, 3) @ self.axes).reshape(-1, 6)
        return states, (self.axes.mT[:, None] @ derivatives.reshape(-1, 2, 3, 6)).reshape(-1, 6, 6)

    def from_rtn(self) -> np.ndarray:
        """The matrices that turn a small change of state in RTN, at time zero, into one of the elements."""
        return np.linalg.inv(self._local_linearised(0.0)[1])

    def _local_linearised(self, seconds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        nudged = self.elements.T[:, None] + 1j * COMPLEX_STEP * np.eye(6)[:, :, None]
        local = _local_states(nudged, seconds, _eccentric_longitude(self.elements.T, seconds))
        return local[:, 0].real.T, np.moveaxis(local.imag, 2, 0) / COMPLEX_STEP


def _eccentric_longitude(elements: np.ndarray, seconds: np.ndarray | float) -> np.ndarray:
    """Kepler's equation, by Newton's method."""
    motion, f, g, _, _, start = elements
    longitude = mean = start + motion * seconds
    for _ in range(_KEPLER_ROUNDS):
        sin, cos = np.sin(longitude), np.cos(longitude)
        step = np.clip((longitude + g * cos - f * sin - mean) / (1 - g * sin - f * cos), -1, 1)
        longitude = longitude - step
        if not (np.abs(step) > 1e-8).any():
            break
    return longitude


def _local_states(elements: np.ndarray, seconds: np.ndarray | float, longitude: np.ndarray) -> np.ndarray:
    """`longitude` solves Kepler's equation for the real elements. One more step carries a complex nudge into it."""
    motion, f, g, p, q, start = elements
    sin, cos = np.sin(longitude), np.cos(longitude)
    step = (start + motion * seconds - longitude - g * cos + f * sin) / (1 - g * sin - f * cos)
    sin, cos = sin + cos * step, cos - sin * step

    # The cube root, to first order in the nudge: a complex power would cost as much as all the rest.
    size = np.cbrt(EARTH_MU / motion.real**2) * (1 - 2 / 3 * (motion / motion.real - 1))
    beta, speed = 1 / (1 + np.sqrt(1 - f * f - g * g)), motion * size / (1 - f * cos - g * sin)
    wide, tall, skew = 1 - g * g * beta, 1 - f * f * beta, f * g * beta
    in_plane = (
        (size * (wide * cos + skew * sin - f), size * (tall * sin + skew * cos - g)),
        (speed * (skew * cos - wide * sin), speed * (tall * cos - skew * sin)),
    )
    scale = 2 / (1 + p * p + q * q)
    components = []
    for x, y in in_plane:
        height = scale * (q * y - p * x)
        components += [x + p * height, y - q * height, height]
    return np.array(components)
