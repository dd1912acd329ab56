"""The radius at which a message's geometry gives the Pc that stands, which is what a burn must start from."""

import numpy as np
import pandas as pd

from beacon_core.encounter.collision_rate import plane_at_peak
from beacon_core.encounter.plane import Plane
from beacon_core.encounter.probability import collision_probability
from beacon_core.events.geometry import plane_of
from beacon_core.events.pc_3d import STANDS_FROM, checked_risk, excess_of_3d, pairs_of
from beacon_core.schema import has_placeholder, numbers

# A radius is fitted to the Pc that stands only if they are within this factor. Beyond it, the geometry says little.
MOST_MISMATCH = 10.0
_NEGLIGIBLE_PC = 1e-12


def standing_radius(messages: pd.DataFrame) -> np.ndarray:
    """Return for each message the radius that gives the Pc that stands, or NaN if none does."""
    plane, radius = np.array(plane_of(messages)), numbers(messages, "radius")
    curved = excess_of_3d(messages) > STANDS_FROM
    if curved.any():
        plane[:, curved] = plane_at_peak(pairs_of(messages[curved]), radius[curved])
    matched = _matching_radius(Plane(*plane), radius, 10 ** checked_risk(messages))
    return np.where(has_placeholder(messages), np.nan, matched)


def burn_radius(messages: pd.DataFrame, is_own_pc: np.ndarray) -> np.ndarray:
    """Return each message's radius, or the larger one that gives the Pc that stands, if that is not BEACON's own."""
    own, matched = numbers(messages, "radius"), standing_radius(messages)
    return np.where(is_own_pc, own, np.where(np.isnan(matched), np.nan, np.fmax(matched, own)))


def _matching_radius(plane: Plane, radius_m: np.ndarray, pc: np.ndarray) -> np.ndarray:
    """The radius at which the plane gives that Pc, since providers use other radii and shapes. NaN if none is near.

    A Pc that is negligible, or far below ours, keeps the message's own radius.
    """
    own = collision_probability(plane, radius_m)
    keeps_own = (pc < _NEGLIGIBLE_PC) | (pc < own / MOST_MISMATCH)
    fitted = np.where(np.isnan(radius_m), 10.0, radius_m)
    with np.errstate(all="ignore"):
        for _ in range(8):
            fitted = np.clip(fitted * np.sqrt(pc / collision_probability(plane, fitted)), 0.01, 1000)
        fits = np.isclose(collision_probability(plane, fitted), pc, rtol=0.2, atol=0) & ~(pc > own * MOST_MISMATCH)
    return np.where(keeps_own & np.isfinite(radius_m), radius_m, np.where(fits, fitted, np.nan))
