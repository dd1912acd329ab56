"""The 3D collision probability: the rate at which the objects enter the hard-body sphere, integrated over time.

The method is Hall's (Journal of Spacecraft and Rockets 58(3), 2021). It allows for curved motion, for errors that bend
along the orbit, and for errors of velocity, so it holds for slow encounters and long covariances.

Each object's uncertainty is a Gaussian in orbital elements (`OrbitDistributions`). At any one time, `find_overlap`
linearises both about the point where they overlap most. `collisions_3d` integrates the resulting flux over the sphere
and over time.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr

from beacon_core import paths
from beacon_core.encounter.elements import Orbits
from beacon_core.encounter.geometry import (
    EARTH_MU,
    Pairs,
    determinant,
    inverse,
    length,
    rotate,
    rotate_covariance,
)

# A collision this many sigmas away has a probability below 1e-14, so an error in it changes nothing.
REACH_SIGMAS = 8.0
# An encounter is slow if the objects stay in reach of each other for this many radians of orbit each way.
SLOW_RADIANS = 0.25
# The orders of the Lebedev rules, each with the largest radius that it resolves, in units of the smallest sigma.
SPHERES = {23: 1.0, 47: 5.0, 131: 200.0}
_SCAN_CELLS, _SLOW_SCAN_CELLS = 8, 64
_MAX_PARTS, _MAX_LEVELS = 8, 10
# A cell of time is fine enough once the objects cross less than this many sigmas in it.
_FINE_SIGMAS = 0.8
# Cells whose squared distance is this far above the least add nothing.
_NEGLIGIBLE = 20.0
_PAIRS_PER_BATCH, _POINTS_PER_BATCH = 200, 2**17
_MAX_ITERATIONS = 15
_CONVERGED_SIGMAS = 0.01


@dataclass(frozen=True)
class OrbitDistributions:
    """The mean orbits of both objects of each encounter, and the covariances of their elements, (n, 6, 6)."""

    orbits: tuple[Orbits, Orbits]
    covariances: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, pairs: Pairs) -> "OrbitDistributions":
        first, second = Orbits.of(pairs.first), Orbits.of(pairs.second)
        first_covariance = rotate_covariance(first.rtn_jacobian(), pairs.first_covariance)
        second_covariance = rotate_covariance(second.rtn_jacobian(), pairs.second_covariance)
        return cls((first, second), (first_covariance, second_covariance))


@dataclass(frozen=True)
class Overlap:
    """A Gaussian of the inertial relative state, valid where the two distributions overlap most.

    `mean` is (n, 6) and `covariance` (n, 6, 6). `converged` is False where that point was not found.
    """

    mean: np.ndarray
    covariance: np.ndarray
    converged: np.ndarray

    def take(self, rows: np.ndarray) -> "Overlap":
        return Overlap(self.mean[rows], self.covariance[rows], self.converged[rows])

    def squared_distance(self) -> np.ndarray:
        """Return the squared Mahalanobis distance of a collision."""
        return _mahalanobis_squared(self.mean[:, :3], inverse(self.covariance[:, :3, :3]))

    def velocity_gain(self) -> np.ndarray:
        """Return how the expected relative velocity changes with the relative position, (n, 3, 3)."""
        return self.covariance[:, 3:, :3] @ inverse(self.covariance[:, :3, :3])

    def meeting_velocity(self) -> np.ndarray:
        """Return the expected relative velocity, given that the objects meet."""
        return self.mean[:, 3:] - rotate(self.velocity_gain(), self.mean[:, :3])

    def sigmas_per_second(self) -> np.ndarray:
        """Return the relative speed at a collision, in sigmas of position a second."""
        return np.sqrt(_mahalanobis_squared(self.meeting_velocity(), inverse(self.covariance[:, :3, :3])))


def find_overlap(distributions: OrbitDistributions, rows: np.ndarray, seconds: np.ndarray) -> Overlap:
    """Linearise both orbits about the most likely pair of orbits that collide, for each row and its time from TCA.

    Each iteration takes the smallest change from the mean elements, weighted by their covariances, that closes the gap
    between the two positions.
    """
    mean, covariance = np.full((len(rows), 6), np.nan), np.full((len(rows), 6, 6), np.nan)
    changes, converged = np.zeros((2, len(rows), 6)), np.zeros(len(rows), dtype=bool)
    active = np.arange(len(rows))
    for _ in range(_MAX_ITERATIONS):
        states, means, gains, spreads = [], [], [], []
        for orbits, spread, change in zip(
            distributions.orbits, distributions.covariances, changes[:, active], strict=True
        ):
            state, derivatives = orbits.take(rows[active]).moved(change).linearised(seconds[active])
            states.append(state)
            means.append(state - rotate(derivatives, change))
            gains.append(spread[rows[active]] @ derivatives.mT)
            spreads.append(derivatives @ gains[-1])

        mean[active], covariance[active] = means[1] - means[0], spreads[0] + spreads[1]
        weights = inverse(covariance[active, :3, :3])
        pull = rotate(weights, mean[active, :3])
        changes[:, active] = rotate(gains[0][:, :, :3], pull), -rotate(gains[1][:, :, :3], pull)

        gap = _mahalanobis_squared((states[1] - states[0])[:, :3], weights)
        converged[active] = gap < _CONVERGED_SIGMAS**2
        active = active[gap >= _CONVERGED_SIGMAS**2]
        if len(active) == 0:
            break
    return Overlap(mean, covariance, converged)


def _mahalanobis_squared(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", vectors, rotate(weights, vectors))


def seconds_in_reach(pairs: Pairs, radius_m: np.ndarray | float) -> np.ndarray:
    """Return how long before or after TCA a collision could happen, assuming straight-line motion."""
    position, velocity, covariance = pairs.relative()
    sigma = np.sqrt(np.trace(covariance, axis1=1, axis2=2))
    return (REACH_SIGMAS * sigma + length(position) + radius_m) / length(velocity)


def is_slow(pairs: Pairs, radius_m: np.ndarray | float) -> np.ndarray:
    """Mark the encounters in which a collision is possible for so long that the orbits' curvature matters."""
    radians_per_second = np.sqrt(EARTH_MU / length(pairs.first[:, :3]) ** 3)
    return seconds_in_reach(pairs, radius_m) * radians_per_second > SLOW_RADIANS


def collisions_3d(pairs: Pairs, radius_m: np.ndarray) -> np.ndarray:
    """Return the 3D Pc of each pair. It is NaN if the pair is incomplete, its radius is NaN, or the method fails."""
    pc = np.full(len(pairs), np.nan)
    usable = np.flatnonzero(pairs.is_complete() & (radius_m > 0))
    with np.errstate(all="ignore"):  # far from any overlap the iteration may run off, and is then not used
        for start in range(0, len(usable), _PAIRS_PER_BATCH):
            rows = usable[start : start + _PAIRS_PER_BATCH]
            pc[rows] = _integrate(pairs.take(rows), radius_m[rows])
    return pc


def _integrate(pairs: Pairs, radius_m: np.ndarray) -> np.ndarray:
    """Integrate the collision rate over time, on an adaptive grid.

    A wide window is divided into cells, and each cell in which a collision is plausible is split until it is fine
    enough. The window of a slow encounter is half an orbit each way.
    """
    distributions = OrbitDistributions.of(pairs)
    mean_motion = np.maximum(*(orbits.elements[:, 0] for orbits in distributions.orbits))
    slow = is_slow(pairs, radius_m)
    window_s = 2 * np.where(slow, np.pi / mean_motion, seconds_in_reach(pairs, radius_m))
    cells = np.where(slow, _SLOW_SCAN_CELLS, _SCAN_CELLS)
    rows, seconds, widths = _split(np.arange(len(pairs)), np.zeros(len(pairs)), window_s, cells)
    hits = np.zeros(len(pairs))
    least, failed = np.full(len(pairs), np.inf), np.zeros(len(pairs), dtype=bool)

    for _ in range(_MAX_LEVELS):
        overlap = find_overlap(distributions, rows, seconds)
        distance = np.sqrt(overlap.squared_distance())
        crossed = overlap.sigmas_per_second() * widths
        np.fmin.at(least, rows[overlap.converged], distance[overlap.converged])
        radius_sigmas = radius_m[rows] / _least_sigma(overlap)
        limit = np.sqrt(np.minimum(least[rows], REACH_SIGMAS) ** 2 + _NEGLIGIBLE)
        matters = distance - crossed * 0.6 - radius_sigmas < limit

        fine = matters & (crossed <= _FINE_SIGMAS)
        rate = _rate(overlap.take(fine), radius_m[rows[fine]], radius_sigmas[fine])
        hits += np.bincount(rows[fine], rate * widths[fine], len(pairs))
        failed[rows[fine & ~overlap.converged]] = True

        coarse = matters & ~fine
        parts = np.minimum(np.ceil(1.1 * crossed[coarse] / _FINE_SIGMAS), _MAX_PARTS).astype(int)
        rows, seconds, widths = _split(rows[coarse], seconds[coarse], widths[coarse], parts)
        if len(rows) == 0:
            break

    failed[rows] = True
    return np.where(failed | np.isinf(least), np.nan, np.minimum(hits, 1.0))


def _split(rows: np.ndarray, centres: np.ndarray, widths: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Split each time cell into `parts` equal cells. Return their rows, centres and widths."""
    cell = np.repeat(np.arange(len(rows)), parts)
    place = np.arange(len(cell)) - np.searchsorted(cell, cell)
    part_widths = (widths / parts)[cell]
    return rows[cell], (centres - widths / 2)[cell] + (place + 0.5) * part_widths, part_widths


def _least_sigma(overlap: Overlap) -> np.ndarray:
    """Return a lower bound on the smallest position sigma, which is close unless the covariance is nearly spherical."""
    return 1 / np.sqrt(np.trace(inverse(overlap.covariance[:, :3, :3]), axis1=1, axis2=2))


def _rate(overlap: Overlap, radius_m: np.ndarray, radius_sigmas: np.ndarray) -> np.ndarray:
    """Return the collision rate per second, or NaN where the covariance is too thin for the finest Lebedev rule."""
    rate = np.full(len(radius_m), np.nan)
    sphere = np.searchsorted(list(SPHERES.values()), radius_sigmas)
    for place, order in enumerate(SPHERES):
        cells = np.flatnonzero(sphere == place)
        if len(cells):
            directions, weights = _sphere(order)
            for part in np.array_split(cells, 1 + len(cells) * len(weights) // _POINTS_PER_BATCH):
                flux = _inward_flux(overlap.take(part), radius_m[part], directions)
                rate[part] = radius_m[part] ** 2 * (flux @ weights)
    return rate


def _inward_flux(overlap: Overlap, radius_m: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return at each point of the sphere the position's density times the expected inward speed at that position."""
    spread, gain = overlap.covariance[:, :3, :3], overlap.velocity_gain()
    offsets = radius_m[:, None, None] * directions - overlap.mean[:, :3, None]
    density = np.exp(-0.5 * (offsets * (inverse(spread) @ offsets)).sum(axis=1))
    density /= np.sqrt((2 * np.pi) ** 3 * determinant(spread))[:, None]

    inward = -(directions * (overlap.mean[:, 3:, None] + gain @ offsets)).sum(axis=1)
    remaining = overlap.covariance[:, 3:, 3:] - gain @ overlap.covariance[:, :3, 3:]
    sigma = np.sqrt(np.maximum((directions * (remaining @ directions)).sum(axis=1), 1e-24))
    return density * (sigma * np.exp(-0.5 * (inward / sigma) ** 2) / np.sqrt(2 * np.pi) + inward * ndtr(inward / sigma))


@cache
def _sphere(order: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the directions and weights of a Lebedev rule. They come from a file, as SciPy's are slow to import."""
    with np.load(paths.SPHERE_RULES) as rules:
        return rules[str(order)][:3], rules[str(order)][3]
