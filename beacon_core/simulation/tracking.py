"""How well each object's position at TCA is known, screening by screening. Arrays are by event and screening."""

from dataclasses import dataclass

import numpy as np

SLOTS = 21
# Medians for a week's prediction, and how far objects differ from them in decades.
RADIAL_SIGMA_M, ALONG_SIGMA_M, ACROSS_SIGMA_M = 300.0, 9000.0, 40.0
QUALITY_DECADES = 0.26
RADIAL_GROWTH, ALONG_GROWTH = 1.2, 2.0
JUMP_DECADES = 0.04
# That a typical chaser has new tracking at a screening.
SEEN_CHANCE = 0.45
# A fit's error at TCA is that of a prediction from this much earlier.
FIT_DAYS = 0.1
# Each new fit drops old observations, so it keeps only this share of what a filter would keep of the error before.
ERROR_KEPT = 0.7


@dataclass(frozen=True)
class Tracking:
    """`sigma` and `error` have a last axis of radial, along-track and cross-track, in metres."""

    sigma: np.ndarray
    error: np.ndarray
    age_days: np.ndarray
    orbit_fit: dict[str, np.ndarray]


def track_targets(days: np.ndarray, height_km: np.ndarray, random: np.random.Generator) -> Tracking:
    """An operator's own satellite is tracked all the time, and well."""
    events = len(days)
    week_sigma = np.column_stack([np.full(events, 5.0), 500 * _drag(height_km) ** 0.5, np.full(events, 2.5)])
    observations = random.integers(200, 700, events)
    return _track(days, week_sigma, np.ones(events), observations, np.full(events, 0.014), 1.1, random)


def track_chasers(days: np.ndarray, height_km: np.ndarray, small: np.ndarray, random: np.random.Generator) -> Tracking:
    """Small, light, low objects are seen seldom and pushed about by drag, so their covariances are long."""
    events = len(days)
    poorness = random.normal(np.where(small, 0.3, -1.2), 0.9)
    area_to_mass = np.where(small, 0.35, 0.02) * 10 ** random.normal(0.1 * poorness, 0.3)
    quality = 10 ** (QUALITY_DECADES * poorness[:, None] + random.normal(0, 0.15, (events, 3)))
    week_sigma = quality * [RADIAL_SIGMA_M, ALONG_SIGMA_M, ACROSS_SIGMA_M]
    week_sigma[:, 1] *= (_drag(height_km) * area_to_mass / 0.3) ** 0.35
    seen_chance = np.clip(SEEN_CHANCE - 0.2 * poorness, 0.08, 0.95)
    observations = np.maximum(12, 35 * 10 ** (-0.35 * poorness)).round()
    return _track(days, week_sigma, seen_chance, observations, area_to_mass, np.where(small, 1.9, 1.05), random)


def _drag(height_km: np.ndarray) -> np.ndarray:
    return np.exp((700 - height_km) / 90)


def _track(
    days: np.ndarray,
    week_sigma: np.ndarray,
    seen_chance: np.ndarray,
    observations: np.ndarray,
    area_to_mass: np.ndarray,
    typical_rms: np.ndarray | float,
    random: np.random.Generator,
) -> Tracking:
    events = len(days)
    seen = random.random(days.shape) < seen_chance[:, None]
    seen[:, 0] = True
    last_seen = np.maximum.accumulate(np.where(seen, np.arange(SLOTS), 0), axis=1)

    def held(values: np.ndarray) -> np.ndarray:
        """Without new tracking, a fit stays what it was."""
        return np.take_along_axis(values, last_seen, axis=1)

    span = (held(days) + FIT_DAYS) / (7 + FIT_DAYS)
    jump = 10 ** held(random.normal(0, JUMP_DECADES, days.shape))
    sigma = week_sigma[:, None, :] * (jump[:, :, None] * span[:, :, None] ** [RADIAL_GROWTH, ALONG_GROWTH, 0.2])

    # As in a filter, a better estimate's error is part of a worse one's: built backwards from the last, each error
    # has exactly the stated sigma, and correlates with the next by the ratio of the two, or less after a new fit.
    normal = random.normal(size=sigma.shape)
    for slot in range(SLOTS - 2, -1, -1):
        ratio = sigma[:, slot + 1] / sigma[:, slot]
        kept = np.minimum(ratio, 1 / ratio) * np.where(seen[:, slot + 1, None], ERROR_KEPT, 1)
        normal[:, slot] = kept * normal[:, slot + 1] + np.sqrt(1 - kept**2) * normal[:, slot]

    def wandering(level: np.ndarray | float, decades: float) -> np.ndarray:
        return np.reshape(level, (-1, 1)) * 10 ** held(random.normal(0, decades, days.shape))

    available = (wandering(observations, 0.03) / np.sqrt(jump)).round()
    fit_span = wandering(np.clip(80 / np.sqrt(observations), 3.7, 20), 0.04)
    orbit_fit = {
        "OBS_AVAILABLE": available,
        "OBS_USED": available - held(random.poisson(0.5, days.shape)),
        "RESIDUALS_ACCEPTED": (100 - held(random.exponential(2.5, days.shape))).round(1),
        "WEIGHTED_RMS": wandering(typical_rms * 10 ** random.normal(0, 0.04, events), 0.03),
        "RECOMMENDED_OD_SPAN": fit_span,
        "ACTUAL_OD_SPAN": fit_span,
        "CD_AREA_OVER_MASS": wandering(area_to_mass, 0.05),
        "CR_AREA_OVER_MASS": wandering(area_to_mass / 2, 0.05),
        "SEDR": wandering(area_to_mass * 2e-3, 0.05),
        "AREA_PC": wandering(0.02 / area_to_mass, 0),
    }
    return Tracking(sigma, sigma * normal, held(days) - days, orbit_fit)
