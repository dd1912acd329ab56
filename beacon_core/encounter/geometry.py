"""Orbits, local frames and the encounter plane, for batches of states.

Vectors have shape (n, 3), in metres and seconds. `Pairs` holds both objects at their closest approach, and `project`
gives their miss and combined covariance in the encounter `Plane`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

EARTH_RADIUS_M = 6_378_137.0
EARTH_MU = 3.986004418e14
EARTH_ROTATION = np.array([0.0, 0.0, 7.292115146706979e-5])


class Plane(NamedTuple):
    """The miss vector and the combined covariance ellipse in the encounter plane, in metres.

    The y axis is as nearly radial as the plane allows. `angle` is that of the major axis from x, in degrees.
    """

    miss_x: np.ndarray
    miss_y: np.ndarray
    sigma_major: np.ndarray
    sigma_minor: np.ndarray
    angle: np.ndarray

    def miss_on_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the miss along the major and the minor axis of the covariance."""
        cos, sin = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        return self.miss_x * cos + self.miss_y * sin, self.miss_y * cos - self.miss_x * sin

    def squared_distance(self) -> np.ndarray:
        """Return the squared Mahalanobis distance of the miss."""
        major, minor = self.miss_on_axes()
        return (major / self.sigma_major) ** 2 + (minor / self.sigma_minor) ** 2

    def ellipse(self, at: int, sigmas: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and y of points around one encounter's covariance ellipse, which is centred on its miss."""
        turn = np.linspace(0, 2 * np.pi, 181)
        points = sigmas * (self.sigma_major[at] * np.cos(turn) + 1j * self.sigma_minor[at] * np.sin(turn))
        points = points * np.exp(1j * np.radians(self.angle[at])) + self.miss_x[at] + 1j * self.miss_y[at]
        return points.real, points.imag

    def scaled(self, factor: np.ndarray) -> "Plane":
        """Return the same miss with both sigmas multiplied by `factor`."""
        return self._replace(sigma_major=self.sigma_major * factor, sigma_minor=self.sigma_minor * factor)


@dataclass(frozen=True)
class Pairs:
    """Pairs of objects at their closest approach.

    States are inertial, (n, 6), in m and m/s. Each covariance is (n, 6, 6), in its own object's RTN frame.
    """

    first: np.ndarray
    second: np.ndarray
    first_covariance: np.ndarray
    second_covariance: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def take(self, rows: np.ndarray) -> "Pairs":
        return Pairs(self.first[rows], self.second[rows], self.first_covariance[rows], self.second_covariance[rows])

    def is_complete(self) -> np.ndarray:
        """Mark the pairs whose states and covariances are all finite."""
        total = self.first + self.second + (self.first_covariance + self.second_covariance).sum(axis=2)
        return np.isfinite(total.sum(axis=1))

    def relative(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the relative position and velocity and the combined position covariance, in the first's RTN frame."""
        axes, other_axes = (rtn_axes(state[:, :3], state[:, 3:]) for state in (self.first, self.second))
        apart = self.second - self.first
        turned = rotate_covariance(axes @ other_axes.mT, self.second_covariance[:, :3, :3])
        return rotate(axes, apart[:, :3]), rotate(axes, apart[:, 3:]), self.first_covariance[:, :3, :3] + turned

    def plane(self) -> Plane:
        return project(*self.relative())


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ni,ni->n", vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Return unit vectors, with NaN for a zero vector."""
    size = length(vectors)
    return vectors / np.where(size > 0, size, np.nan)[:, None]


def rotate(axes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Multiply each vector by its matrix. If the rows of `axes` are a frame's axes, this converts into that frame."""
    return np.einsum("nij,nj->ni", axes, vectors)


def rotate_covariance(axes: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return covariances in another frame. The rows of `axes` are that frame's axes, given in the present one."""
    return axes @ covariance @ axes.mT


def rtn_axes(position: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """Return (n, 3, 3) matrices whose rows are the radial, along-track and cross-track directions."""
    radial = unit(position)
    normal = unit(np.cross(position, velocity))
    return np.stack([radial, np.cross(normal, radial), normal], axis=1)


def inertial_velocity(position: np.ndarray, earth_fixed_velocity: np.ndarray) -> np.ndarray:
    return earth_fixed_velocity + np.cross(EARTH_ROTATION, position)


def orbit_shape(position: np.ndarray, velocity: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the osculating semi-major axis in metres, the eccentricity, and the inclination in degrees."""
    momentum = np.cross(position, velocity)
    semi_major_m = 1 / (2 / length(position) - length(velocity) ** 2 / EARTH_MU)
    eccentricity = length(np.cross(velocity, momentum) / EARTH_MU - unit(position))
    return semi_major_m, eccentricity, np.degrees(np.arccos(np.clip(unit(momentum)[:, 2], -1, 1)))


def chaser_axes(relative_position: np.ndarray, relative_velocity: np.ndarray, orbit_m: np.ndarray) -> np.ndarray:
    """Return the chaser's RTN axes in the target's RTN frame, for a target in a circular orbit of radius `orbit_m`."""
    radial, along = np.eye(3)[:2]
    position = relative_position + np.outer(orbit_m, radial)
    return rtn_axes(position, relative_velocity + np.outer(np.sqrt(EARTH_MU / orbit_m), along))


def approach_angles(relative_velocity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the azimuth and elevation of the approach in degrees, by ESA's convention."""
    radial, along, across = unit(relative_velocity).T
    return np.degrees(np.arctan2(across, -along)), -np.degrees(np.arcsin(np.clip(radial, -1, 1)))


def project(position: np.ndarray, velocity: np.ndarray, covariance: np.ndarray) -> Plane:
    """Project a relative state and combined covariance, all in the target's RTN frame, onto the encounter plane.

    Sigmas are NaN where there is no relative motion or the projected covariance is not positive definite.
    """
    forward = unit(velocity)
    up = np.where(np.abs(forward[:, :1]) < 0.999999, [1.0, 0.0, 0.0], [0.0, 1.0, 0.0])
    x_axis = unit(np.cross(up, forward))
    axes = np.stack([x_axis, np.cross(forward, x_axis)], axis=1)
    miss = rotate(axes, position)
    flat = rotate_covariance(axes, covariance)
    xx, xy, yy = flat[:, 0, 0], flat[:, 0, 1], flat[:, 1, 1]
    determinant = xx * yy - xy**2
    major = np.where((determinant > 0) & (xx > 0), (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy), np.nan)
    angle = np.degrees(np.arctan2(2 * xy, xx - yy) / 2)
    return Plane(miss[:, 0], miss[:, 1], np.sqrt(major), np.sqrt(determinant / major), angle)


def determinant(covariance: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", covariance[:, 0], np.cross(covariance[:, 1], covariance[:, 2]))


def is_positive_definite(covariance: np.ndarray) -> np.ndarray:
    """Test 3 x 3 matrices by Sylvester's criterion. The result is False where a value is missing."""
    corner = covariance[:, 0, 0] * covariance[:, 1, 1] - covariance[:, 0, 1] ** 2
    return (covariance[:, 0, 0] > 0) & (corner > 0) & (determinant(covariance) > 0)


def mahalanobis_distance(position: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the miss in sigmas, in three dimensions, as ESA reports it."""
    return np.sqrt(np.abs(np.einsum("ni,ni->n", position, rotate(inverse(covariance), position))))


def inverse(covariance: np.ndarray) -> np.ndarray:
    """Invert 3 x 3 covariances, with NaN for one that is not positive definite."""
    xx, xy, xz, yy, yz, zz = (covariance[:, i, j] for i in range(3) for j in range(i, 3))
    upper = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    lower = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    det = xx * upper[0] + xy * upper[1] + xz * upper[2]
    adjugate = np.array([*upper, upper[1], lower[0], lower[1], upper[2], lower[1], lower[2]])
    return (adjugate / np.where((xx > 0) & (lower[2] > 0) & (det > 0), det, np.nan)).T.reshape(-1, 3, 3)
