"""The 2D collision probability: a Gaussian's integral over the hard-body disc in the encounter plane.

The method assumes straight, fast motion and a constant Gaussian position error. It can be far too low for slow
encounters and very long covariances.
"""

import math

import numpy as np
from scipy.special import ndtr

from beacon_core.encounter.plane import Plane

# Past this many sigmas a Gaussian is zero in double precision.
_REACH = 40.0
_MOST_NODES = 2**16
_CELLS_A_BATCH = 2**18


def collision_probability(plane: Plane, radius_m: np.ndarray | float) -> np.ndarray:
    """Pc for each encounter, NaN where an input is missing.

    The integral is exact along the major axis. Along the minor axis, y = R sin(angle) makes the integrand smooth and
    periodic, so the midpoint rule converges geometrically. Limits and node counts follow the Gaussian's width.
    """
    inputs = np.array(np.broadcast_arrays(*plane.miss_on_axes(), plane.sigma_major, plane.sigma_minor, radius_m))
    usable = np.flatnonzero(np.isfinite(inputs).all(axis=0) & (inputs[2:] > 0).all(axis=0))
    miss_major, miss_minor, major, minor = np.abs(inputs[:4, usable]) / inputs[4, usable]

    low = np.arcsin(np.clip(miss_minor - _REACH * minor, -1, 1))
    high = np.arcsin(np.clip(miss_minor + _REACH * minor, -1, 1))
    distance = np.minimum(np.hypot(miss_major / major, miss_minor / minor), _REACH)
    needed = 6 + 1.5 * (high - low) * np.sqrt(1 / minor**2 + distance / minor)
    nodes = 2 ** np.ceil(np.log2(np.minimum(needed, _MOST_NODES))).astype(int)

    pc = np.full(inputs.shape[1], np.nan)
    for count in np.unique(nodes):
        alike = np.flatnonzero(nodes == count)
        for rows in np.array_split(alike, 1 + len(alike) * count // _CELLS_A_BATCH):
            step = (high[rows] - low[rows]) / count
            angle = low[rows] + step * (np.arange(count)[:, None] + 0.5)
            half_chord = np.cos(angle)
            along = ndtr((half_chord - miss_major[rows]) / major[rows])
            along -= ndtr((-half_chord - miss_major[rows]) / major[rows])
            across = np.exp(-0.5 * ((np.sin(angle) - miss_minor[rows]) / minor[rows]) ** 2)
            pc[usable[rows]] = (half_chord * along * across).sum(axis=0) * step / (minor[rows] * np.sqrt(2 * np.pi))
    return np.minimum(pc, 1.0)


def maximum_probability(plane: Plane, radius_m: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The highest Pc over all scalings of the covariance, and the scale of the variances that gives it.

    With d the Mahalanobis distance these are R² / (e d² sqrt(det C)) and d² / 2, for a radius well below the sigmas.
    A scale below 1 means dilution: better tracking could raise the Pc.
    """
    squared = plane.squared_distance()
    area = np.square(radius_m)
    return area / np.maximum(math.e * squared * plane.sigma_major * plane.sigma_minor, area), squared / 2
