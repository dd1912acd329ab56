"""The 3D collision probability: the rate at which the objects enter the hard-body sphere, summed over time.

The method is Hall's (Journal of Spacecraft and Rockets 58(3), 2021). It allows for curved motion, for errors that bend
along the orbit, and for errors of velocity, so it holds for slow encounters and long covariances.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from beacon_core import paths
from beacon_core.encounter.frames import rotate, rtn_axes
from beacon_core.encounter.overlap import Clouds, Overlap, find_overlap
from beacon_core.encounter.pair import Pairs
from beacon_core.encounter.plane import Plane, determinant, inverse, project
from beacon_core.encounter.straight_line import REACH_SIGMAS, is_slow, seconds_in_reach

_SCAN_CELLS, _SLOW_SCAN_CELLS = 8, 64
_MOST_PARTS, _MOST_LEVELS = 8, 10
# A cell of time is fine enough once the objects cross less than this many sigmas in it.
_FINE_SIGMAS = 0.8
# Cells whose squared distance is this far above the least add nothing.
_NEGLIGIBLE = 20.0
# Lebedev's orders, each with the largest radius, in least sigmas, that it resolves.
SPHERES = {23: 1.0, 47: 5.0, 131: 200.0}
_PAIRS_A_BATCH, _POINTS_A_BATCH = 200, 2**17


class Collisions(NamedTuple):
    """`pc` is NaN where the method fails. `peak_seconds` is when, from TCA, the rate is highest."""

    pc: np.ndarray
    peak_seconds: np.ndarray


def collisions_3d(pairs: Pairs, radius_m: np.ndarray) -> Collisions:
    pc, peak_seconds = np.full((2, len(pairs)), np.nan)
    usable = np.flatnonzero(pairs.is_complete() & (radius_m > 0))
    with np.errstate(all="ignore"):  # far from any overlap the iteration may run off, and is then not used
        for start in range(0, len(usable), _PAIRS_A_BATCH):
            rows = usable[start : start + _PAIRS_A_BATCH]
            pc[rows], peak_seconds[rows] = _integrate(pairs.take(rows), radius_m[rows])
    return Collisions(pc, peak_seconds)


def plane_at_peak(pairs: Pairs, radius_m: np.ndarray) -> Plane:
    """The encounter plane as it is where the clouds overlap most. Its 2D Pc is near the 3D one, unless that is slow."""
    with np.errstate(all="ignore"):
        overlap = find_overlap(Clouds.of(pairs), np.arange(len(pairs)), collisions_3d(pairs, radius_m).peak_seconds)
        axes = rtn_axes(pairs.first[:, :3], pairs.first[:, 3:])
        covariance = axes @ overlap.covariance[:, :3, :3] @ axes.mT
        return project(rotate(axes, overlap.mean[:, :3]), rotate(axes, overlap.meeting_velocity()), covariance)


def _integrate(pairs: Pairs, radius_m: np.ndarray) -> Collisions:
    """Scan a wide window in cells of time, and split each cell in which the clouds could come near, until it is fine.

    The window of a slow encounter is half an orbit each way.
    """
    clouds, slow = Clouds.of(pairs), is_slow(pairs, radius_m)
    window_s = 2 * np.where(slow, np.pi / clouds.mean_motion, seconds_in_reach(pairs, radius_m))
    cells = np.where(slow, _SLOW_SCAN_CELLS, _SCAN_CELLS)
    rows, seconds, widths = _split(np.arange(len(pairs)), np.zeros(len(pairs)), window_s, cells)
    hits, top_rate, peak_seconds = np.zeros((3, len(pairs)))
    least, failed = np.full(len(pairs), np.inf), np.zeros(len(pairs), dtype=bool)

    for _ in range(_MOST_LEVELS):
        overlap = find_overlap(clouds, rows, seconds)
        distance, crossed = np.sqrt(overlap.squared_distance()), overlap.sigmas_a_second() * widths
        np.fmin.at(least, rows[overlap.settled], distance[overlap.settled])
        radius_sigmas = radius_m[rows] / _least_sigma(overlap)
        limit = np.sqrt(np.minimum(least[rows], REACH_SIGMAS) ** 2 + _NEGLIGIBLE)
        matters = distance - crossed * 0.6 - radius_sigmas < limit

        fine = matters & (crossed <= _FINE_SIGMAS)
        rate = _rate(overlap.take(fine), radius_m[rows[fine]], radius_sigmas[fine])
        hits += np.bincount(rows[fine], rate * widths[fine], len(pairs))
        failed[rows[fine & ~overlap.settled]] = True
        np.fmax.at(top_rate, rows[fine], rate)
        at_top = rate == top_rate[rows[fine]]
        peak_seconds[rows[fine][at_top]] = seconds[fine][at_top]

        coarse = matters & ~fine
        parts = np.minimum(np.ceil(1.1 * crossed[coarse] / _FINE_SIGMAS), _MOST_PARTS).astype(int)
        rows, seconds, widths = _split(rows[coarse], seconds[coarse], widths[coarse], parts)
        if len(rows) == 0:
            break

    failed[rows] = True
    return Collisions(np.where(failed | np.isinf(least), np.nan, np.minimum(hits, 1.0)), peak_seconds)


def _split(rows: np.ndarray, centres: np.ndarray, widths: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, ...]:
    cell = np.repeat(np.arange(len(rows)), parts)
    place = np.arange(len(cell)) - np.searchsorted(cell, cell)
    part_widths = (widths / parts)[cell]
    return rows[cell], (centres - widths / 2)[cell] + (place + 0.5) * part_widths, part_widths


def _least_sigma(overlap: Overlap) -> np.ndarray:
    """A lower bound, which is close unless the cloud is round."""
    return 1 / np.sqrt(np.trace(inverse(overlap.covariance[:, :3, :3]), axis1=1, axis2=2))


def _rate(overlap: Overlap, radius_m: np.ndarray, radius_sigmas: np.ndarray) -> np.ndarray:
    """NaN where the cloud is too thin for the finest sphere."""
    rate, sphere = np.full(len(radius_m), np.nan), np.searchsorted(list(SPHERES.values()), radius_sigmas)
    for place, order in enumerate(SPHERES):
        cells = np.flatnonzero(sphere == place)
        if len(cells):
            directions, weights = _sphere(order)
            for part in np.array_split(cells, 1 + len(cells) * len(weights) // _POINTS_A_BATCH):
                rate[part] = radius_m[part] ** 2 * (
                    _inward_flux(overlap.take(part), radius_m[part], directions) @ weights
                )
    return rate


def _inward_flux(overlap: Overlap, radius_m: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """At each point of the sphere: the density of the position, times the expected inward speed given that position."""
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
    """Return SciPy's Lebedev rule from a file, since importing it takes longer than a thousand Pcs."""
    with np.load(paths.SPHERE_RULES) as rules:
        return rules[str(order)][:3], rules[str(order)][3]
