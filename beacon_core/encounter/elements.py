"""Two-body motion in equinoctial elements, in which an orbit's error stays Gaussian as it bends along the track.

The elements are the mean motion, two for the eccentricity, two for the tilt, and the mean longitude at time zero.
Each object's are taken in its own RTN frame at that time. Its tilt is then zero, far from the elements' singularity.
"""

from dataclasses import dataclass

import numpy as np

from beacon_core.encounter.frames import EARTH_MU, rotate, rtn_axes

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
        x, y, _ = _in_plane(self.elements.T, seconds)
        return (np.moveaxis(_tilted(x[:2], y[:2], *self.elements.T[3:5]), 2, 0) @ self.axes).reshape(-1, 6)

    def linearised(self, seconds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The inertial states, and their derivatives by the elements."""
        local, derivatives = self._local_linearised(seconds)
        states = (local.reshape(-1, 2, 3) @ self.axes).reshape(-1, 6)
        return states, (self.axes.mT[:, None] @ derivatives.reshape(-1, 2, 3, 6)).reshape(-1, 6, 6)

    def from_rtn(self) -> np.ndarray:
        """The matrices that turn a small change of state in RTN, at time zero, into one of the elements."""
        return np.linalg.inv(self._local_linearised(0.0)[1])

    def _local_linearised(self, seconds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The derivatives are those of Broucke and Cefola (Celestial Mechanics 5, 1972)."""
        motion, f, g, p, q, _ = self.elements.T
        x, y, size = _in_plane(self.elements.T, seconds)
        roundness = np.sqrt(1 - f * f - g * g)
        lead, turn = 1 / (motion * (1 + roundness)), 1 / (motion * size * roundness)

        def with_rate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            """The first times the second's rate, and the rate of that product."""
            return np.array([first[0] * second[1], first[1] * second[1] + first[0] * second[2]])

        def by_motion(axis: np.ndarray) -> np.ndarray:
            return (axis[1:] * seconds + axis[:2] * np.array([[-2 / 3], [1 / 3]])) / motion

        shift = np.array([size, 0 * size])
        x_by = [by_motion(x), g * lead * x[1:] + turn * with_rate(y, x) - shift]
        x_by += [turn * with_rate(y, y) - f * lead * x[1:], x[1:] / motion]
        y_by = [by_motion(y), g * lead * y[1:] - turn * with_rate(x, x)]
        y_by += [-turn * with_rate(x, y) - f * lead * y[1:] - shift, y[1:] / motion]

        local, scale = _tilted(x[:2], y[:2], p, q), 2 / (1 + p * p + q * q)
        height = local[:, 2]
        up_by_p, up_by_q = -scale * (x[:2] + p * height), scale * (y[:2] - q * height)
        derivatives = np.empty((6, 2, 3, len(self.elements)))
        for element, along_x, along_y in zip((0, 1, 2, 5), x_by, y_by, strict=True):
            derivatives[element] = _tilted(along_x, along_y, p, q)
        derivatives[3] = np.stack([height + p * up_by_p, -q * up_by_p, up_by_p], axis=1)
        derivatives[4] = np.stack([p * up_by_q, -height - q * up_by_q, up_by_q], axis=1)
        return local.reshape(6, -1).T, np.ascontiguousarray(derivatives.reshape(6, 6, -1).T)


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


def _in_plane(elements: np.ndarray, seconds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the position, velocity and acceleration along each axis of the orbit's plane, and the orbit's size."""
    motion, f, g = elements[:3]
    longitude = _eccentric_longitude(elements, seconds)
    sin, cos, size = np.sin(longitude), np.cos(longitude), np.cbrt(EARTH_MU / motion**2)
    beta, closeness = 1 / (1 + np.sqrt(1 - f * f - g * g)), 1 / (1 - f * cos - g * sin)
    wide, tall, skew = 1 - g * g * beta, 1 - f * f * beta, f * g * beta
    x, y = size * (wide * cos + skew * sin - f), size * (tall * sin + skew * cos - g)
    speed, pull = motion * size * closeness, -(motion**2) * closeness**3
    along_x, along_y = speed * (skew * cos - wide * sin), speed * (tall * cos - skew * sin)
    return np.array([x, along_x, pull * x]), np.array([y, along_y, pull * y]), size


def _tilted(x: np.ndarray, y: np.ndarray, p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Turn vectors of the orbit's plane into three components, which become the second dimension."""
    height = 2 / (1 + p * p + q * q) * (q * y - p * x)
    return np.stack([x + p * height, y - q * height, height], axis=1)
