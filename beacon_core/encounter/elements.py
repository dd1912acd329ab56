"""Two-body motion in equinoctial elements, in which an orbit's error stays Gaussian as it bends along the track.

The six elements are the mean motion, f and g for the eccentricity, p and q for the inclination, and the mean longitude
at time zero. Each object's elements are taken in its own RTN frame at that time. Its inclination is then zero, far from
the singularity of the elements.
"""

from dataclasses import dataclass

import numpy as np

from beacon_core.encounter.geometry import EARTH_MU, rotate, rtn_axes

_MAX_ITERATIONS = 30


@dataclass(frozen=True)
class Orbits:
    """A batch of orbits. `elements` is (n, 6). `axes` is (n, 3, 3), and its rows are the RTN axes at time zero."""

    elements: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, states: np.ndarray) -> "Orbits":
        """Return the orbits of inertial states, (n, 6). The elements are NaN for an orbit that is not closed."""
        axes = rtn_axes(states[:, :3], states[:, 3:])
        distance = rotate(axes, states[:, :3])[:, 0]
        radial_speed, along_speed, _ = rotate(axes, states[:, 3:]).T
        inverse_sma = 2 / distance - (radial_speed**2 + along_speed**2) / EARTH_MU
        sma = 1 / np.where(inverse_sma > 0, inverse_sma, np.nan)

        f = distance * along_speed**2 / EARTH_MU - 1
        g = -distance * radial_speed * along_speed / EARTH_MU
        axis_ratio = np.sqrt(np.where(inverse_sma > 0, np.abs(1 - f**2 - g**2), np.nan))
        beta, reach = 1 / (1 + axis_ratio), distance / (sma * axis_ratio)
        sin, cos = g - f * g * beta * reach, f + (1 - f**2 * beta) * reach
        longitude = np.arctan2(sin, cos) + g * cos - f * sin
        p = q = np.zeros(len(states))
        return cls(np.column_stack([np.sqrt(EARTH_MU / sma**3), f, g, p, q, longitude]), axes)

    def take(self, rows: np.ndarray) -> "Orbits":
        return Orbits(self.elements[rows], self.axes[rows])

    def moved(self, change: np.ndarray) -> "Orbits":
        """Return the orbits with `change` added to their elements."""
        return Orbits(self.elements + change, self.axes)

    def states(self, seconds: np.ndarray | float) -> np.ndarray:
        """Return the inertial states, (n, 6), that many seconds after time zero."""
        x, y, _ = _in_plane(self.elements.T, seconds)
        return (np.moveaxis(_tilted(x[:2], y[:2], *self.elements.T[3:5]), 2, 0) @ self.axes).reshape(-1, 6)

    def linearised(self, seconds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return the inertial states, (n, 6), and their Jacobians with respect to the elements, (n, 6, 6)."""
        local, derivatives = self._local_linearised(seconds)
        states = (local.reshape(-1, 2, 3) @ self.axes).reshape(-1, 6)
        return states, (self.axes.mT[:, None] @ derivatives.reshape(-1, 2, 3, 6)).reshape(-1, 6, 6)

    def rtn_jacobian(self) -> np.ndarray:
        """Return the Jacobians of the elements with respect to the RTN state at time zero, (n, 6, 6)."""
        return np.linalg.inv(self._local_linearised(0.0)[1])

    def _local_linearised(self, seconds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return the same as `linearised`, in the RTN frame of time zero.

        The derivatives are those of Broucke and Cefola (Celestial Mechanics 5, 1972).
        """
        motion, f, g, p, q, _ = self.elements.T
        x, y, sma = _in_plane(self.elements.T, seconds)
        axis_ratio = np.sqrt(1 - f * f - g * g)
        lead, turn = 1 / (motion * (1 + axis_ratio)), 1 / (motion * sma * axis_ratio)

        def with_rate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            """Return the first coordinate times the second's rate, and the time derivative of that product."""
            return np.array([first[0] * second[1], first[1] * second[1] + first[0] * second[2]])

        def by_motion(axis: np.ndarray) -> np.ndarray:
            return (axis[1:] * seconds + axis[:2] * np.array([[-2 / 3], [1 / 3]])) / motion

        shift = np.array([sma, 0 * sma])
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
    """Solve Kepler's equation by Newton's method."""
    motion, f, g, _, _, start = elements
    longitude = mean = start + motion * seconds
    for _ in range(_MAX_ITERATIONS):
        sin, cos = np.sin(longitude), np.cos(longitude)
        step = np.clip((longitude + g * cos - f * sin - mean) / (1 - g * sin - f * cos), -1, 1)
        longitude = longitude - step
        if not (np.abs(step) > 1e-8).any():
            break
    return longitude


def _in_plane(elements: np.ndarray, seconds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the position, velocity and acceleration along each axis of the orbit's plane, and the semi-major axis."""
    motion, f, g = elements[:3]
    longitude = _eccentric_longitude(elements, seconds)
    sin, cos, sma = np.sin(longitude), np.cos(longitude), np.cbrt(EARTH_MU / motion**2)
    beta, sma_over_r = 1 / (1 + np.sqrt(1 - f * f - g * g)), 1 / (1 - f * cos - g * sin)
    wide, tall, skew = 1 - g * g * beta, 1 - f * f * beta, f * g * beta
    x, y = sma * (wide * cos + skew * sin - f), sma * (tall * sin + skew * cos - g)
    speed, pull = motion * sma * sma_over_r, -(motion**2) * sma_over_r**3
    along_x, along_y = speed * (skew * cos - wide * sin), speed * (tall * cos - skew * sin)
    return np.array([x, along_x, pull * x]), np.array([y, along_y, pull * y]), sma


def _tilted(x: np.ndarray, y: np.ndarray, p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Rotate vectors from the orbit's plane into three dimensions. The components lie along axis 1 of the result."""
    height = 2 / (1 + p * p + q * q) * (q * y - p * x)
    return np.stack([x + p * height, y - q * height, height], axis=1)
