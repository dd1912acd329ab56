"""Where two objects' error clouds overlap at a given time, allowing for how each cloud bends along its orbit."""

from dataclasses import dataclass

import numpy as np

from beacon_core.encounter.elements import Orbits
from beacon_core.encounter.frames import rotate, rotate_covariance
from beacon_core.encounter.pair import Pairs
from beacon_core.encounter.plane import inverse

_MOST_ROUNDS = 15
_SETTLED_SIGMAS = 0.01


@dataclass(frozen=True)
class Clouds:
    """One row an encounter: each object's mean orbit, and the covariance of its elements."""

    orbits: tuple[Orbits, Orbits]
    covariances: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, pairs: Pairs) -> "Clouds":
        first, second = Orbits.of(pairs.first), Orbits.of(pairs.second)
        spread = rotate_covariance(first.from_rtn(), pairs.first_covariance)
        return cls((first, second), (spread, rotate_covariance(second.from_rtn(), pairs.second_covariance)))

    @property
    def mean_motion(self) -> np.ndarray:
        return np.maximum(self.orbits[0].elements[:, 0], self.orbits[1].elements[:, 0])


@dataclass(frozen=True)
class Overlap:
    """A Gaussian of the relative state that holds where the clouds meet. `settled` is False if none was found."""

    mean: np.ndarray
    covariance: np.ndarray
    settled: np.ndarray

    def take(self, rows: np.ndarray) -> "Overlap":
        return Overlap(self.mean[rows], self.covariance[rows], self.settled[rows])

    def squared_distance(self) -> np.ndarray:
        """The squared Mahalanobis distance of a collision."""
        return _in_sigmas_squared(self.mean[:, :3], inverse(self.covariance[:, :3, :3]))

    def velocity_gain(self) -> np.ndarray:
        """How the expected relative velocity changes with the relative position."""
        return self.covariance[:, 3:, :3] @ inverse(self.covariance[:, :3, :3])

    def meeting_velocity(self) -> np.ndarray:
        """The expected relative velocity, given that the objects meet."""
        return self.mean[:, 3:] - rotate(self.velocity_gain(), self.mean[:, :3])

    def sigmas_a_second(self) -> np.ndarray:
        return np.sqrt(_in_sigmas_squared(self.meeting_velocity(), inverse(self.covariance[:, :3, :3])))


def find_overlap(clouds: Clouds, rows: np.ndarray, seconds: np.ndarray) -> Overlap:
    """For each row and time, linearise both orbits about the likeliest pair of them whose positions coincide.

    That pair is found by repeating the least change from the means, weighted by the covariances, that closes the gap.
    """
    mean, covariance = np.full((len(rows), 6), np.nan), np.full((len(rows), 6, 6), np.nan)
    changes, settled = np.zeros((2, len(rows), 6)), np.zeros(len(rows), dtype=bool)
    active = np.arange(len(rows))
    for _ in range(_MOST_ROUNDS):
        states, means, gains, spreads = [], [], [], []
        for orbits, spread, change in zip(clouds.orbits, clouds.covariances, changes[:, active], strict=True):
            state, derivatives = orbits.take(rows[active]).moved(change).linearised(seconds[active])
            states.append(state)
            means.append(state - rotate(derivatives, change))
            gains.append(spread[rows[active]] @ derivatives.mT)
            spreads.append(derivatives @ gains[-1])

        mean[active], covariance[active] = means[1] - means[0], spreads[0] + spreads[1]
        weights = inverse(covariance[active, :3, :3])
        pull = rotate(weights, mean[active, :3])
        changes[:, active] = rotate(gains[0][:, :, :3], pull), -rotate(gains[1][:, :, :3], pull)

        gap = _in_sigmas_squared((states[1] - states[0])[:, :3], weights)
        settled[active] = gap < _SETTLED_SIGMAS**2
        active = active[gap >= _SETTLED_SIGMAS**2]
        if len(active) == 0:
            break
    return Overlap(mean, covariance, settled)


def _in_sigmas_squared(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", vectors, rotate(weights, vectors))
