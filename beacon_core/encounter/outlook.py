"""What the Pc may become, if the covariance is truthful and shrinks as assumed.

A better estimate of the miss is drawn from N(m, C - C'), where m and C are today's miss and covariance and C' is the
later covariance. The later Pc is that of the drawn miss under C'. Its mean is today's Pc, whatever C' is.
"""

import numpy as np

from beacon_core.encounter.plane import Plane
from beacon_core.encounter.probability import collision_probability

# These were chosen on simulated traffic. A sigma shrinks with the span that is being predicted: the days left to TCA,
# and the age of the last tracking.
_TRACKING_AGE_DAYS = 0.5
_MAJOR_POWER = 1.3
# The shorter axis is mostly radial, and shrinks by this power of the longer's ratio.
_MINOR_POWER = 0.25
# Objects differ in how often they are tracked, so the wait for new tracking has a long tail on this scale.
_TRACKING_GAP_DAYS = 0.7


def usual_shrinkage(from_days: np.ndarray | float, to_days: np.ndarray | float) -> np.ndarray:
    """The later sigma over the earlier, on the plane's longer axis, given new tracking. Times are days before TCA."""
    later, earlier = (np.maximum(days, 0) + _TRACKING_AGE_DAYS for days in (to_days, from_days))
    return np.minimum(later / earlier, 1) ** _MAJOR_POWER


def tracking_chance(span_days: np.ndarray | float) -> np.ndarray:
    """The chance of any new tracking in that time. Without it, a new message repeats the old one."""
    return 1 - (1 + np.maximum(span_days, 0) / _TRACKING_GAP_DAYS) ** -2.0


def minor_shrinkage(shrinkage: np.ndarray | float) -> np.ndarray:
    return np.power(shrinkage, _MINOR_POWER)


def assumed_pcs(
    plane: Plane, radius_m: np.ndarray, shrinkage: np.ndarray, span_days: np.ndarray, draws: int
) -> np.ndarray:
    """As `later_pcs`. Some draws get no new tracking, and the others' ratios spread from 1 to `shrinkage` squared."""
    level, tracked = (np.arange(draws) + 0.5) / draws, np.maximum(tracking_chance(span_days), 1e-9)[:, None]
    major = shrinkage[:, None] ** (2 * np.maximum(1 - level / tracked, 0))
    return later_pcs(plane, radius_m, np.array([major, minor_shrinkage(major)]))


def later_pcs(plane: Plane, radius_m: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """By encounter and seeded draw. `ratios` are the later sigmas over today's, by axis, encounter and draw."""
    sigmas = np.array([plane.sigma_major, plane.sigma_minor])[:, :, None]
    noise = np.random.default_rng(0).standard_normal(ratios.shape)
    miss = np.array(plane.miss_on_axes())[:, :, None] + noise * sigmas * np.sqrt(1 - ratios**2)
    (along, across), (major, minor) = miss.reshape(2, -1), (sigmas * ratios).reshape(2, -1)
    later = Plane(along, across, major, minor, np.zeros(len(along)))
    return collision_probability(later, np.repeat(radius_m, ratios.shape[2])).reshape(ratios.shape[1:])
