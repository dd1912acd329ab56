"""The hard-body radius with which a burn is applied to a message.

Providers use other radii and shapes than BEACON. So this finds a radius at which BEACON's Pc agrees with the message's.
"""

import numpy as np
import pandas as pd

from beacon_core.encounter.geometry import Plane
from beacon_core.encounter.probability_2d import collision_probability
from beacon_core.events.geometry import plane_of
from beacon_core.events.pc_3d import GOVERNING_3D_RATIO, checked_risk, pc_3d_ratio
from beacon_core.schema import has_placeholder, numbers

# A radius is fitted to the message's Pc only if BEACON's is within this factor. Beyond it, the geometry says little.
MAX_MISMATCH = 10.0
_NEGLIGIBLE_PC = 1e-12


def burn_radius(messages: pd.DataFrame, uses_own_pc: np.ndarray) -> np.ndarray:
    """Return each message's radius in metres, or NaN where no plausible one explains its Pc.

    Where the Pc is BEACON's own, that is the message's radius. Elsewhere it is the larger of that and the one at which
    the geometry gives the stated Pc.
    """
    own = numbers(messages, "radius")
    plane, is_3d = plane_of(messages), pc_3d_ratio(messages) > GOVERNING_3D_RATIO
    matched = _matching_radius(plane, own, 10 ** checked_risk(messages))
    radius = np.where(uses_own_pc | is_3d, own, np.where(np.isnan(matched), np.nan, np.fmax(matched, own)))
    return np.where(has_placeholder(messages), np.nan, radius)


def _matching_radius(plane: Plane, radius_m: np.ndarray, pc: np.ndarray) -> np.ndarray:
    """Return the radius at which the encounter plane gives that Pc, or NaN if no plausible one does.

    A Pc that is negligible, or far below ours, keeps the message's own radius.
    """
    own = collision_probability(plane, radius_m)
    keeps_own = (pc < _NEGLIGIBLE_PC) | (pc < own / MAX_MISMATCH)
    fitted = np.where(np.isnan(radius_m), 10.0, radius_m)
    with np.errstate(all="ignore"):
        for _ in range(8):
            fitted = np.clip(fitted * np.sqrt(pc / collision_probability(plane, fitted)), 0.01, 1000)
        fits = np.isclose(collision_probability(plane, fitted), pc, rtol=0.2, atol=0) & ~(pc > own * MAX_MISMATCH)
    return np.where(keeps_own & np.isfinite(radius_m), radius_m, np.where(fits, fitted, np.nan))
