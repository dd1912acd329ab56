"""The 2D collision probability, and a test of whether it can be trusted.

The 2D Pc is a Gaussian's integral over the hard-body disc in the encounter plane. It assumes fast, straight motion and
a constant position error, and can be far too low for slow encounters and very long covariances.

`is_2d_doubtful` finds those cases by comparing the 2D and 3D collision rates at three instants. None of its limits was
fitted to data.
"""

import math

import numpy as np
from scipy.special import ndtr

from beacon_core.encounter.geometry import Pairs, Plane, determinant, inverse, length, rotate
from beacon_core.encounter.probability_3d import REACH_SIGMAS, OrbitDistributions, find_overlap, is_slow

# Past this many sigmas a Gaussian is zero in double precision.
_UNDERFLOW_SIGMAS = 40.0
_MAX_NODES = 2**16
_CELLS_PER_BATCH, _PAIRS_PER_BATCH = 2**18, 1000
# The relative error allowed in a 2D Pc: half of the 20% by which a 3D Pc must be higher to replace it.
TOLERANCE = 0.10
# The three-point Gauss-Hermite rule, in sigmas of the time of collision.
_INSTANTS, _WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6


def collision_probability(plane: Plane, radius_m: np.ndarray | float) -> np.ndarray:
    """Return the 2D Pc of each encounter, with NaN where an input is missing.

    The integral is exact along the major axis. Along the minor axis, y = R sin(angle) makes the integrand smooth and
    periodic, so the midpoint rule converges geometrically. Limits and node counts follow the Gaussian's width.
    """
    inputs = np.array(np.broadcast_arrays(*plane.miss_on_axes(), plane.sigma_major, plane.sigma_minor, radius_m))
    usable = np.flatnonzero(np.isfinite(inputs).all(axis=0) & (inputs[2:] > 0).all(axis=0))
    miss_major, miss_minor, major, minor = np.abs(inputs[:4, usable]) / inputs[4, usable]

    low = np.arcsin(np.clip(miss_minor - _UNDERFLOW_SIGMAS * minor, -1, 1))
    high = np.arcsin(np.clip(miss_minor + _UNDERFLOW_SIGMAS * minor, -1, 1))
    distance = np.minimum(np.hypot(miss_major / major, miss_minor / minor), _UNDERFLOW_SIGMAS)
    needed = 6 + 1.5 * (high - low) * np.sqrt(1 / minor**2 + distance / minor)
    nodes = 2 ** np.ceil(np.log2(np.minimum(needed, _MAX_NODES))).astype(int)

    pc = np.full(inputs.shape[1], np.nan)
    for count in np.unique(nodes):
        alike = np.flatnonzero(nodes == count)
        for rows in np.array_split(alike, 1 + len(alike) * count // _CELLS_PER_BATCH):
            step = (high[rows] - low[rows]) / count
            angle = low[rows] + step * (np.arange(count)[:, None] + 0.5)
            half_chord = np.cos(angle)
            along = ndtr((half_chord - miss_major[rows]) / major[rows])
            along -= ndtr((-half_chord - miss_major[rows]) / major[rows])
            across = np.exp(-0.5 * ((np.sin(angle) - miss_minor[rows]) / minor[rows]) ** 2)
            pc[usable[rows]] = (half_chord * along * across).sum(axis=0) * step / (minor[rows] * np.sqrt(2 * np.pi))
    return np.minimum(pc, 1.0)


def maximum_probability(plane: Plane, radius_m: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Return the highest Pc over all scalings of the covariance, and the factor on the variances that gives it.

    With d the Mahalanobis distance these are R² / (e d² sqrt(det C)) and d² / 2, for a radius well below the sigmas. A
    factor below 1 means dilution: better tracking could raise the Pc.
    """
    squared = plane.squared_distance()
    area = np.square(radius_m)
    return area / np.maximum(math.e * squared * plane.sigma_major * plane.sigma_minor, area), squared / 2


def is_2d_doubtful(pairs: Pairs, radius_m: np.ndarray) -> np.ndarray:
    """Mark the encounters that are slow, or whose 2D Pc may be off by more than TOLERANCE. The radius may be NaN."""
    with np.errstate(all="ignore"):
        doubtful = is_slow(pairs, np.nan_to_num(radius_m))
        suspects = np.flatnonzero(~doubtful & _could_matter(pairs))
        for start in range(0, len(suspects), _PAIRS_PER_BATCH):
            rows = suspects[start : start + _PAIRS_PER_BATCH]
            doubtful[rows] = _rates_disagree(pairs.take(rows))
    return doubtful


def _straight_line_approach(pairs: Pairs) -> tuple[np.ndarray, ...]:
    """Return the closest approach in sigmas, assuming straight-line motion.

    The results are the least squared Mahalanobis distance, its time from TCA in seconds, the sigma of that time, and
    the inverse of the position covariance.
    """
    position, velocity, covariance = pairs.relative()
    weights = inverse(covariance)
    weighted = rotate(weights, velocity)
    speed_squared = (weighted * velocity).sum(axis=1)
    seconds = -(weighted * position).sum(axis=1) / speed_squared
    nearest = position + velocity * seconds[:, None]
    return (nearest * rotate(weights, nearest)).sum(axis=1), seconds, speed_squared**-0.5, weights


def _could_matter(pairs: Pairs) -> np.ndarray:
    """Mark the encounters in which curvature or velocity errors could change the Pc. This cheap bound clears most.

    In a collision each object is a few sigmas from its mean, and its orbit bends over that distance. Its velocity error
    also acts for the time between TCA and the collision. Both shifts are compared with the smallest sigma.
    """
    squared, seconds, sigma_s, weights = _straight_line_approach(pairs)
    sigmas = np.minimum(np.sqrt(squared), REACH_SIGMAS) + 2
    variances = np.diagonal(pairs.first_covariance + pairs.second_covariance, axis1=1, axis2=2)
    bend_m = sigmas**2 * variances[:, :3].sum(axis=1) / (2 * length(pairs.first[:, :3]))
    drift_m = sigmas * np.sqrt(variances[:, 3:].sum(axis=1)) * (np.abs(seconds) + 2 * sigma_s)
    shift = (bend_m + drift_m) * np.sqrt(np.trace(weights, axis1=1, axis2=2))
    return ~((shift * sigmas < TOLERANCE) | (np.sqrt(squared) - shift > REACH_SIGMAS))


def _rates_disagree(pairs: Pairs) -> np.ndarray:
    """Mark the encounters whose collision rate on curved orbits differs from that on straight lines.

    An encounter is not marked if a collision is more than REACH_SIGMAS away by both methods.
    """
    squared, seconds, sigma_s, weights = _straight_line_approach(pairs)
    instants = (seconds[:, None] + sigma_s[:, None] * _INSTANTS).ravel()
    overlap = find_overlap(OrbitDistributions.of(pairs), np.repeat(np.arange(len(pairs)), len(_INSTANTS)), instants)

    curved = overlap.squared_distance().reshape(len(pairs), -1)
    volume = determinant(overlap.covariance[:, :3, :3]).reshape(len(pairs), -1) * determinant(weights)[:, None]
    ratio = (np.exp((squared[:, None] + _INSTANTS**2 - curved) / 2) / np.sqrt(volume)) @ _WEIGHTS

    # The nearest approach on the curved paths may lie outside the three instants.
    velocity, overlap_weights = overlap.meeting_velocity(), inverse(overlap.covariance[:, :3, :3])
    closing = (overlap.mean[:, :3] * rotate(overlap_weights, velocity)).sum(axis=1) / overlap.sigmas_per_second()
    nearest = np.minimum(squared, (curved - closing.reshape(curved.shape) ** 2).min(axis=1))

    agrees = (np.abs(ratio - 1) <= TOLERANCE) & overlap.converged.reshape(curved.shape).all(axis=1)
    return ~agrees & ~(nearest > REACH_SIGMAS**2)
