"""Whether the 2D method's straight lines and fixed Gaussian hold for an encounter.

No limit here was fitted to messages. The test asks the 3D method's own question at three instants, and compares.
"""

import numpy as np

from beacon_core.encounter.frames import EARTH_MU, length, rotate
from beacon_core.encounter.overlap import Clouds, find_overlap
from beacon_core.encounter.pair import Pairs
from beacon_core.encounter.plane import determinant, inverse

# A collision this many sigmas away has a probability below 1e-14, so an error in it changes nothing.
REACH_SIGMAS = 8.0
# Half of the 20% by which a 3D Pc must be higher to stand.
TOLERANCE = 0.10
# An encounter is slow if the objects stay in reach of each other for this many radians of orbit each way.
SLOW_RADIANS = 0.25
# Gauss and Hermite's three-point rule, in sigmas of the time of collision.
_INSTANTS, _WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6
_PAIRS_A_BATCH = 1000


def is_doubtful(pairs: Pairs, radius_m: np.ndarray) -> np.ndarray:
    """Whether the 2D Pc may be off by more than the tolerance. The radius may be NaN."""
    with np.errstate(all="ignore"):
        doubtful = is_slow(pairs, np.nan_to_num(radius_m))
        suspects = np.flatnonzero(~doubtful & _could_matter(pairs))
        for start in range(0, len(suspects), _PAIRS_A_BATCH):
            rows = suspects[start : start + _PAIRS_A_BATCH]
            doubtful[rows] = _rates_disagree(pairs.take(rows))
    return doubtful


def seconds_in_reach(pairs: Pairs, radius_m: np.ndarray | float) -> np.ndarray:
    """How long before or after TCA a collision could happen, on straight lines."""
    position, velocity, covariance = pairs.relative()
    sigma = np.sqrt(np.trace(covariance, axis1=1, axis2=2))
    return (REACH_SIGMAS * sigma + length(position) + radius_m) / length(velocity)


def is_slow(pairs: Pairs, radius_m: np.ndarray | float) -> np.ndarray:
    return seconds_in_reach(pairs, radius_m) * _turn_rate(pairs) > SLOW_RADIANS


def _turn_rate(pairs: Pairs) -> np.ndarray:
    return np.sqrt(EARTH_MU / length(pairs.first[:, :3]) ** 3)


def _straight(pairs: Pairs) -> tuple[np.ndarray, ...]:
    """By the 2D method: the least squared distance, its time, the sigma of that time, and the position's weights."""
    position, velocity, covariance = pairs.relative()
    weights = inverse(covariance)
    weighted = rotate(weights, velocity)
    speed_squared = (weighted * velocity).sum(axis=1)
    seconds = -(weighted * position).sum(axis=1) / speed_squared
    nearest = position + velocity * seconds[:, None]
    return (nearest * rotate(weights, nearest)).sum(axis=1), seconds, speed_squared**-0.5, weights


def _could_matter(pairs: Pairs) -> np.ndarray:
    """A bound on what the 2D method leaves out, which spares most messages the test itself.

    In a collision within reach, each object is off by a few of its sigmas, and the orbit bends over that distance.
    Meanwhile its error of velocity acts for as long as the collision is before or after TCA.
    """
    squared, seconds, sigma_s, weights = _straight(pairs)
    sigmas = np.minimum(np.sqrt(squared), REACH_SIGMAS) + 2
    variances = np.diagonal(pairs.first_covariance + pairs.second_covariance, axis1=1, axis2=2)
    bend_m = sigmas**2 * variances[:, :3].sum(axis=1) / (2 * length(pairs.first[:, :3]))
    drift_m = sigmas * np.sqrt(variances[:, 3:].sum(axis=1)) * (np.abs(seconds) + 2 * sigma_s)
    shift = (bend_m + drift_m) * np.sqrt(np.trace(weights, axis1=1, axis2=2))
    return ~((shift * sigmas < TOLERANCE) | (np.sqrt(squared) - shift > REACH_SIGMAS))


def _rates_disagree(pairs: Pairs) -> np.ndarray:
    squared, seconds, sigma_s, weights = _straight(pairs)
    instants = (seconds[:, None] + sigma_s[:, None] * _INSTANTS).ravel()
    overlap = find_overlap(Clouds.of(pairs), np.repeat(np.arange(len(pairs)), len(_INSTANTS)), instants)

    curved = overlap.squared_distance().reshape(len(pairs), -1)
    volume = determinant(overlap.covariance[:, :3, :3]).reshape(len(pairs), -1) * determinant(weights)[:, None]
    ratio = (np.exp((squared[:, None] + _INSTANTS**2 - curved) / 2) / np.sqrt(volume)) @ _WEIGHTS

    # The nearest approach on the curved paths may lie outside the three instants.
    velocity, overlap_weights = overlap.meeting_velocity(), inverse(overlap.covariance[:, :3, :3])
    closing = (overlap.mean[:, :3] * rotate(overlap_weights, velocity)).sum(axis=1) / overlap.sigmas_a_second()
    nearest = np.minimum(squared, (curved - closing.reshape(curved.shape) ** 2).min(axis=1))

    agrees = (np.abs(ratio - 1) <= TOLERANCE) & overlap.settled.reshape(curved.shape).all(axis=1)
    return ~agrees & ~(nearest > REACH_SIGMAS**2)
