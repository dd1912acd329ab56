"""Check whether a message is sound enough to clear a red.

Any red Pc makes an event red, even one from a damaged message. A lower Pc clears that red only if its message has no
quality flag. `governing` applies this rule along each series.
"""

from enum import IntEnum, auto

import numpy as np
import pandas as pd

from beacon_core.encounter.geometry import EARTH_RADIUS_M
from beacon_core.events.geometry import RadiusSource
from beacon_core.events.identity import has_unidentified_object
from beacon_core.events.series import UNKNOWN_PROVIDER
from beacon_core.schema import RTN, creation_seconds, has_placeholder, numbers, risk_from_pc, texts


class QualityFlag(IntEnum):
    """Why a message cannot clear a red. Where several apply, the first listed is reported."""

    NONE = 0
    # These could hide a red whatever the miss distance.
    PC_UNREAD = auto()
    CUT_SHORT = auto()
    OWN_PC_RED = auto()
    MISS_CONTRADICTED = auto()
    # With these the Pc is unreliable, but the miss distance can still be used.
    NO_PC = auto()
    PLACEHOLDER = auto()
    BAD_COVARIANCE = auto()
    DEFAULT_COVARIANCE = auto()
    TOO_WIDE = auto()
    # These come from comparing the message with the red one.
    SAME_TIME = auto()
    UNIDENTIFIED = auto()
    ID_ALONE = auto()
    SERIES_UNKNOWN = auto()
    ORBIT_LOST = auto()
    SMALLER_RADIUS = auto()


SEVERE_FLAGS = (QualityFlag.CUT_SHORT, QualityFlag.PC_UNREAD, QualityFlag.OWN_PC_RED, QualityFlag.MISS_CONTRADICTED)
# Each text completes a sentence that begins "the message".
QUALITY_FLAG_TEXT = {
    QualityFlag.CUT_SHORT: "was cut short",
    QualityFlag.PC_UNREAD: "has a Pc that could not be read",
    QualityFlag.OWN_PC_RED: "is red by BEACON's own Pc",
    QualityFlag.MISS_CONTRADICTED: "contradicts its own miss distance",
    QualityFlag.NO_PC: "has no Pc",
    QualityFlag.PLACEHOLDER: "has a placeholder covariance",
    QualityFlag.BAD_COVARIANCE: "has a zero or broken covariance",
    QualityFlag.DEFAULT_COVARIANCE: "has a default covariance",
    QualityFlag.TOO_WIDE: "has a sigma of over an eighth of an orbit",
    QualityFlag.SAME_TIME: "has the same creation time",
    QualityFlag.UNIDENTIFIED: "does not identify both objects",
    QualityFlag.ID_ALONE: "is from another table, and shares only its id",
    QualityFlag.SERIES_UNKNOWN: "does not say its provider or ephemeris",
    QualityFlag.ORBIT_LOST: "has a state or covariance that cannot be used",
    QualityFlag.SMALLER_RADIUS: "was not judged at the radius that you chose",
}


class Validation:
    """The quality flags of a message table.

    `quality_flag` holds the flag that each message has by itself. `why_not_cleared` adds those that depend on the red
    message too. The arguments `risk` and `red_risk` give each message's risk and its red limit, as log10 Pc.
    """

    def __init__(self, messages: pd.DataFrame, risk: np.ndarray, red_risk: np.ndarray) -> None:
        sigmas = np.array([[numbers(messages, f"{side}_sigma_{axis}") for axis in RTN] for side in "tc"])
        own_flags = {
            QualityFlag.PC_UNREAD: numbers(messages, "pc_unread") == 1,
            QualityFlag.CUT_SHORT: numbers(messages, "cut_short") == 1,
            QualityFlag.OWN_PC_RED: (own_risk(messages) >= red_risk) & (risk < red_risk),
            QualityFlag.MISS_CONTRADICTED: numbers(messages, "miss_contradicted") == 1,
            QualityFlag.NO_PC: np.isnan(risk),
            QualityFlag.PLACEHOLDER: has_placeholder(messages),
            QualityFlag.BAD_COVARIANCE: (numbers(messages, "bad_covariance") == 1) | (sigmas <= 0).any(axis=(0, 1)),
            QualityFlag.DEFAULT_COVARIANCE: numbers(messages, "default_covariance") == 1,
            QualityFlag.TOO_WIDE: (sigmas > _orbit_lengths_m(messages)[:, None] / 8).any(axis=(0, 1)),
        }
        self.quality_flag = _first_that_applies(own_flags)
        self._written_s = creation_seconds(messages)
        self._unidentified = has_unidentified_object(messages)
        self._id_part = np.nan_to_num(numbers(messages, "id_part"))
        self._orbits_named = np.nan_to_num(numbers(messages, "orbits_named"))
        self._provider_unknown = (texts(messages, "provider") == UNKNOWN_PROVIDER).to_numpy()
        has_states = np.isfinite(numbers(messages, "t_j2k_sma") + numbers(messages, "c_j2k_sma"))
        self._orbit_parts = np.array([has_states, np.isfinite(sigmas).all(axis=(0, 1))])
        # Tables and summaries never have orbits, so a missing orbit counts only if the reader reported a fault.
        self._has_faults = (texts(messages, "faults") != "").to_numpy()
        self._radius_m = np.nan_to_num(numbers(messages, "radius"))
        has_chosen_radius = (texts(messages, "radius_source") == RadiusSource.CHOSEN).to_numpy()
        # If such a message is red, it is so only at the user's radius, and a smaller radius cannot clear it.
        self._needs_chosen_radius = has_chosen_radius & (numbers(messages, "risk") < red_risk)

    def why_not_cleared(self, red: np.ndarray, newer: np.ndarray) -> np.ndarray:
        """Return the flag that keeps each newer message from clearing its red, or NONE where it does clear it.

        Both arguments are positions in the table. The newer message must be complete, valid, strictly later, and
        certainly of the same event and series.
        """
        lost_orbit_part = (self._orbit_parts[:, newer] < self._orbit_parts[:, red]).any(axis=0)
        has_smaller_radius = self._radius_m[newer] < self._radius_m[red]
        flags = {
            QualityFlag.SAME_TIME: self._written_s[newer] <= self._written_s[red],
            QualityFlag.UNIDENTIFIED: self._unidentified[newer] | self._unidentified[red],
            QualityFlag.ID_ALONE: self._id_part[newer] != self._id_part[red],
            QualityFlag.SERIES_UNKNOWN: self.omits_series(red, newer),
            QualityFlag.ORBIT_LOST: self._has_faults[newer] & lost_orbit_part,
            QualityFlag.SMALLER_RADIUS: self._needs_chosen_radius[red] & has_smaller_radius,
        }
        own_flag = self.quality_flag[newer]
        return np.where(own_flag != QualityFlag.NONE, own_flag, _first_that_applies(flags))

    def omits_series(self, red: np.ndarray, newer: np.ndarray) -> np.ndarray:
        """Mark the newer messages that leave out a provider or an ephemeris that the red message gave."""
        lost_provider = self._provider_unknown[newer] & ~self._provider_unknown[red]
        return lost_provider | (self._orbits_named[newer] < self._orbits_named[red])


def own_risk(messages: pd.DataFrame) -> np.ndarray:
    """Return log10 of the higher of BEACON's own 2D and 3D Pc. A placeholder covariance gives none."""
    own = np.fmax(numbers(messages, "computed_pc"), numbers(messages, "pc_3d"))
    return np.where(has_placeholder(messages), np.nan, risk_from_pc(own))


def _orbit_lengths_m(messages: pd.DataFrame) -> np.ndarray:
    """Return each object's orbit circumference, (2, n). Without a height, that of the Earth is used."""
    axes_km = np.array([numbers(messages, f"{side}_j2k_sma") for side in "tc"])
    perigees_km = np.array([numbers(messages, f"{side}_h_per") for side in "tc"])
    return 2 * np.pi * np.fmax(1000 * axes_km, EARTH_RADIUS_M + 1000 * np.fmax(perigees_km, 0))


def _first_that_applies(flags: dict[QualityFlag, np.ndarray]) -> np.ndarray:
    return np.select(list(flags.values()), list(map(int, flags)), int(QualityFlag.NONE))
