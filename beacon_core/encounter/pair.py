"""Two objects at their closest approach, each with its state and covariance."""

from dataclasses import dataclass

import numpy as np

from beacon_core.encounter.frames import rotate, rotate_covariance, rtn_axes
from beacon_core.encounter.plane import Plane, project


@dataclass(frozen=True)
class Pairs:
    """States are inertial, in m and m/s. Each 6 x 6 covariance is in its own object's RTN frame."""

    first: np.ndarray
    second: np.ndarray
    first_covariance: np.ndarray
    second_covariance: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def take(self, rows: np.ndarray) -> "Pairs":
        return Pairs(self.first[rows], self.second[rows], self.first_covariance[rows], self.second_covariance[rows])

    def is_complete(self) -> np.ndarray:
        total = self.first + self.second + (self.first_covariance + self.second_covariance).sum(axis=2)
        return np.isfinite(total.sum(axis=1))

    def relative(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The relative position and velocity, and the combined position covariance, in the first's RTN frame."""
        axes, other_axes = (rtn_axes(state[:, :3], state[:, 3:]) for state in (self.first, self.second))
        apart, turned = (
            self.second - self.first,
            rotate_covariance(axes @ other_axes.mT, self.second_covariance[:, :3, :3]),
        )
        return rotate(axes, apart[:, :3]), rotate(axes, apart[:, 3:]), self.first_covariance[:, :3, :3] + turned

    def plane(self) -> Plane:
        return project(*self.relative())
