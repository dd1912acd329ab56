"""The encounter plane: the plane through the target at right angles to the relative velocity."""

from typing import NamedTuple

import numpy as np

from beacon_core.encounter.frames import rotate, rotate_covariance, unit


class Plane(NamedTuple):
    """Miss and combined sigmas in metres, and `angle` in degrees. `y` is as nearly radial as the plane allows."""

    miss_x: np.ndarray
    miss_y: np.ndarray
    sigma_major: np.ndarray
    sigma_minor: np.ndarray
    angle: np.ndarray

    def miss_on_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The miss along the major and the minor axis of the covariance."""
        cos, sin = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        return self.miss_x * cos + self.miss_y * sin, self.miss_y * cos - self.miss_x * sin

    def squared_distance(self) -> np.ndarray:
        """The squared Mahalanobis distance of the miss."""
        major, minor = self.miss_on_axes()
        return (major / self.sigma_major) ** 2 + (minor / self.sigma_minor) ** 2

    def scaled(self, factor: np.ndarray) -> "Plane":
        """The same miss with every sigma multiplied by `factor`."""
        return self._replace(sigma_major=self.sigma_major * factor, sigma_minor=self.sigma_minor * factor)


def project(position: np.ndarray, velocity: np.ndarray, covariance: np.ndarray) -> Plane:
    """The plane of a relative state and combined covariance, all in the target's RTN frame.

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
    """Sylvester's criterion on 3 x 3 matrices; False where a value is missing."""
    corner = covariance[:, 0, 0] * covariance[:, 1, 1] - covariance[:, 0, 1] ** 2
    return (covariance[:, 0, 0] > 0) & (corner > 0) & (determinant(covariance) > 0)


def mahalanobis_distance(position: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The miss in sigmas, in three dimensions, as ESA reports it."""
    return np.sqrt(np.abs(np.einsum("ni,ni->n", position, rotate(inverse(covariance), position))))


def inverse(covariance: np.ndarray) -> np.ndarray:
    """Of 3 x 3 covariances; NaN for one that is not positive definite."""
    xx, xy, xz, yy, yz, zz = (covariance[:, i, j] for i in range(3) for j in range(i, 3))
    upper = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    lower = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    size = xx * upper[0] + xy * upper[1] + xz * upper[2]
    adjugate = np.array([*upper, upper[1], lower[0], lower[1], upper[2], lower[1], lower[2]])
    return (adjugate / np.where((xx > 0) & (lower[2] > 0) & (size > 0), size, np.nan)).T.reshape(-1, 3, 3)
