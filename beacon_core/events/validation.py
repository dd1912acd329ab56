"""Check whether a message is sound enough to clear a red.

Any red Pc makes an event red, even one from a damaged message. A lower Pc clears that red only if its message has no
quality flag. `governing` applies this rule along each series.
"""

from enum import IntEnum, auto

import numpy as np
import pandas as pd

from beacon_core.encounter.geometry import EARTH_RADIUS_M
from beacon_core.events.geometry import RadiusSource, plane_of
from beacon_core.events.identity import has_unidentified_object
from beacon_core.events.series import EPHEMERIS_COLUMNS, UNKNOWN_PROVIDER
from beacon_core.schema import RTN, creation_seconds, has_placeholder, numbers, risk_from_pc, texts

# Providers write a message from each object's side. Those that are at most this far apart are of one screening.
SAME_SCREENING_S = 600
ZERO_PC_SIGMAS = 4


class QualityFlag(IntEnum):
    """Why a message cannot clear a red. Where several apply, the first listed is reported."""

    NONE = 0
    # These could hide a red whatever the miss distance.
    PC_UNREAD = auto()
    CUT_SHORT = auto()
    OWN_PC_RED = auto()
    MISS_CONTRADICTED = auto()
    # With these the Pc is unreliable, but the miss distance can still be used.
    ORBIT_UNREAD = auto()
    NO_PC = auto()
    PLACEHOLDER = auto()
    BAD_COVARIANCE = auto()
    DEFAULT_COVARIANCE = auto()
    TOO_WIDE = auto()
    ZERO_PC = auto()
    # These come from comparing the message with the red one.
    UNIDENTIFIED = auto()
    ID_ALONE = auto()
    SERIES_UNKNOWN = auto()
    COVARIANCE_LOST = auto()
    NO_OWN_PC = auto()
    SMALLER_RADIUS = auto()
    # Nothing is wrong with such a message. It stands beside the red, and does not replace it.
    SAME_SCREENING = auto()


SEVERE_FLAGS = (QualityFlag.CUT_SHORT, QualityFlag.PC_UNREAD, QualityFlag.OWN_PC_RED, QualityFlag.MISS_CONTRADICTED)
# Each text completes a sentence that begins "the message".
QUALITY_FLAG_TEXT = {
    QualityFlag.CUT_SHORT: "was cut short",
    QualityFlag.PC_UNREAD: "has a Pc that could not be read",
    QualityFlag.OWN_PC_RED: "is red by BEACON's own Pc",
    QualityFlag.MISS_CONTRADICTED: "contradicts its own miss distance",
    QualityFlag.ORBIT_UNREAD: "has a state or covariance that could not be read",
    QualityFlag.NO_PC: "has no Pc",
    QualityFlag.PLACEHOLDER: "has a placeholder covariance",
    QualityFlag.BAD_COVARIANCE: "has a zero or broken covariance",
    QualityFlag.DEFAULT_COVARIANCE: "has a default covariance",
    QualityFlag.TOO_WIDE: "has a sigma of over an eighth of an orbit",
    QualityFlag.ZERO_PC: f"states a Pc of 0 at a miss within {ZERO_PC_SIGMAS} sigmas",
    QualityFlag.UNIDENTIFIED: "does not identify both objects",
    QualityFlag.ID_ALONE: "is from another table, and shares only its id",
    QualityFlag.SERIES_UNKNOWN: "does not say its provider or ephemeris",
    QualityFlag.COVARIANCE_LOST: "lacks the covariance of an ephemeris, which the red had",
    QualityFlag.NO_OWN_PC: "has too little for BEACON's own Pc, by which the event is red",
    QualityFlag.SMALLER_RADIUS: "was not judged at the radius that you chose",
    QualityFlag.SAME_SCREENING: "is from the same screening",
}


class Validation:
    """The quality flags of a message table.

    `quality_flag` holds the flag that each message has by itself. `why_not_cleared` adds those that depend on the red
    message too. The arguments `risk` and `red_risk` give each message's risk and its red limit, as log10 Pc.
    """

    def __init__(self, messages: pd.DataFrame, risk: np.ndarray, red_risk: np.ndarray) -> None:
        sigmas = np.array([[numbers(messages, f"{side}_sigma_{axis}") for axis in RTN] for side in "tc"])
        is_ephemeris = np.array([texts(messages, name) != "" for name in EPHEMERIS_COLUMNS])
        has_covariance = sigmas.min(axis=1) > 0
        # Operators' ephemerides often have no covariance. That is no fault, if the other object has one.
        self._lacks_covariance = is_ephemeris & ~(sigmas > 0).any(axis=1) & has_covariance[::-1]
        has_zero_sigma = ((sigmas <= 0).any(axis=1) & ~self._lacks_covariance).any(axis=0)
        is_near = _miss_in_sigmas(messages) <= ZERO_PC_SIGMAS
        own_flags = {
            QualityFlag.PC_UNREAD: numbers(messages, "pc_unread") == 1,
            QualityFlag.CUT_SHORT: numbers(messages, "cut_short") == 1,
            QualityFlag.OWN_PC_RED: (own_risk(messages) >= red_risk) & (risk < red_risk),
            QualityFlag.MISS_CONTRADICTED: numbers(messages, "miss_contradicted") == 1,
            QualityFlag.ORBIT_UNREAD: numbers(messages, "orbit_unread") == 1,
            QualityFlag.NO_PC: np.isnan(risk),
            QualityFlag.PLACEHOLDER: has_placeholder(messages),
            QualityFlag.BAD_COVARIANCE: (numbers(messages, "bad_covariance") == 1) | has_zero_sigma,
            QualityFlag.DEFAULT_COVARIANCE: numbers(messages, "default_covariance") == 1,
            QualityFlag.TOO_WIDE: (sigmas > _orbit_lengths_m(messages)[:, None] / 8).any(axis=(0, 1)),
            QualityFlag.ZERO_PC: (numbers(messages, "stated_pc") == 0) & is_near,
        }
        self.quality_flag = _first_that_applies(own_flags)
        self._has_covariance = has_covariance
        self._written_s = creation_seconds(messages)
        self._unidentified = has_unidentified_object(messages)
        self._id_part = np.nan_to_num(numbers(messages, "id_part"))
        self._orbits_named = np.nan_to_num(numbers(messages, "orbits_named"))
        self._provider_unknown = (texts(messages, "provider") == UNKNOWN_PROVIDER).to_numpy()
        # If such a message is red, it is so only by BEACON's own Pc. A newer one must allow the same calculation.
        self._is_stated_lower = numbers(messages, "risk") < red_risk
        self._has_own_pc = np.isfinite(own_risk(messages))
        self._has_3d_pc = np.isfinite(numbers(messages, "pc_3d"))
        self._is_doubtful_in_2d = numbers(messages, "doubtful_2d") == 1
        self._radius_m = np.nan_to_num(numbers(messages, "radius"))
        self._has_chosen_radius = (texts(messages, "radius_source") == RadiusSource.CHOSEN).to_numpy()

    def why_not_cleared(self, red: np.ndarray, newer: np.ndarray) -> np.ndarray:
        """Return the flag that keeps each newer message from clearing its red, or NONE where it does clear it.

        Both arguments are positions in the table. The newer message must be whole, sound, from a later screening, and
        certainly of the same event and series.
        """
        lost_3d_pc = self._has_3d_pc[red] & self._is_doubtful_in_2d[newer] & ~self._has_3d_pc[newer]
        has_smaller_radius = self._has_chosen_radius[red] & (self._radius_m[newer] < self._radius_m[red])
        flags = {
            QualityFlag.UNIDENTIFIED: self._unidentified[newer] | self._unidentified[red],
            QualityFlag.ID_ALONE: self._id_part[newer] != self._id_part[red],
            QualityFlag.SERIES_UNKNOWN: self.omits_series(red, newer),
            QualityFlag.COVARIANCE_LOST: (self._lacks_covariance[:, newer] & self._has_covariance[:, red]).any(axis=0),
            QualityFlag.NO_OWN_PC: self._is_stated_lower[red] & (~self._has_own_pc[newer] | lost_3d_pc),
            QualityFlag.SMALLER_RADIUS: self._is_stated_lower[red] & has_smaller_radius,
            QualityFlag.SAME_SCREENING: self._written_s[newer] - self._written_s[red] <= SAME_SCREENING_S,
        }
        own_flag = self.quality_flag[newer]
        return np.where(own_flag != QualityFlag.NONE, own_flag, _first_that_applies(flags))

    def fails(self, red: np.ndarray, newer: np.ndarray) -> np.ndarray:
        """Mark the newer messages that could not clear their reds, however much later they were."""
        return ~np.isin(self.why_not_cleared(red, newer), (QualityFlag.NONE, QualityFlag.SAME_SCREENING))

    def omits_series(self, red: np.ndarray, newer: np.ndarray) -> np.ndarray:
        """Mark the newer messages that leave out a provider or an ephemeris that the red message gave."""
        lost_provider = self._provider_unknown[newer] & ~self._provider_unknown[red]
        return lost_provider | (self._orbits_named[newer] < self._orbits_named[red])


def own_risk(messages: pd.DataFrame) -> np.ndarray:
    """Return log10 of the highest of BEACON's own Pcs: 2D, 3D and lower bound. A placeholder covariance gives none."""
    own = np.fmax.reduce([numbers(messages, name) for name in ("computed_pc", "pc_3d", "lower_bound_pc")])
    return np.where(has_placeholder(messages), np.nan, risk_from_pc(own))


def _miss_in_sigmas(messages: pd.DataFrame) -> np.ndarray:
    """Return the Mahalanobis distance in the encounter plane or, where there is none, as the table gives it."""
    with np.errstate(all="ignore"):  # a damaged table may hold any number
        return np.fmin(np.sqrt(plane_of(messages).squared_distance()), numbers(messages, "mahalanobis_distance"))


def _orbit_lengths_m(messages: pd.DataFrame) -> np.ndarray:
    """Return each object's orbit circumference, (2, n). Without a height, that of the Earth is used."""
    axes_km = np.array([numbers(messages, f"{side}_j2k_sma") for side in "tc"])
    perigees_km = np.array([numbers(messages, f"{side}_h_per") for side in "tc"])
    return 2 * np.pi * np.fmax(1000 * axes_km, EARTH_RADIUS_M + 1000 * np.fmax(perigees_km, 0))


def _first_that_applies(flags: dict[QualityFlag, np.ndarray]) -> np.ndarray:
    return np.select(list(flags.values()), list(map(int, flags)), int(QualityFlag.NONE))
