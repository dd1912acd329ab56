"""What it takes to clear a red. Doubt is enough to raise an event, and calming it needs proof."""

from enum import IntEnum, auto

import numpy as np
import pandas as pd

from beacon_core.encounter.frames import EARTH_RADIUS_M
from beacon_core.events.identity import has_unidentified_object
from beacon_core.events.own_pc import RadiusSource
from beacon_core.events.series import UNKNOWN_PROVIDER
from beacon_core.schema import RTN, has_placeholder, numbers, risk_from_pc, texts, written_seconds

COLUMNS_READ = (
    *("cut_short", "pc_unread", "bad_covariance", "default_covariance", "miss_contradicted", "orbits_named", "id_part"),
    *("provider", "computed_pc", "pc_3d", "t_id", "t_j2k_sma", "t_h_per", "faults", "radius", "radius_source"),
    *(f"t_sigma_{axis}" for axis in RTN),
)


class Doubt(IntEnum):
    """Why a message is no proof of calm. Where several apply, the first is given."""

    NONE = 0
    # These could hide a red whatever the miss distance.
    PC_UNREAD = auto()
    CUT_SHORT = auto()
    OWN_PC_RED = auto()
    MISS_CONTRADICTED = auto()
    # These leave the miss distance to go by.
    NO_PC = auto()
    PLACEHOLDER = auto()
    BAD_COVARIANCE = auto()
    DEFAULT_COVARIANCE = auto()
    TOO_WIDE = auto()
    # These are about the message and the red together.
    SAME_TIME = auto()
    UNIDENTIFIED = auto()
    ID_ALONE = auto()
    SERIES_UNKNOWN = auto()
    ORBIT_LOST = auto()
    SMALLER_RADIUS = auto()


GRAVE = (Doubt.CUT_SHORT, Doubt.PC_UNREAD, Doubt.OWN_PC_RED, Doubt.MISS_CONTRADICTED)
# Each follows "the message".
DOUBT_WORDS = {
    Doubt.CUT_SHORT: "was cut short",
    Doubt.PC_UNREAD: "has a Pc that could not be read",
    Doubt.OWN_PC_RED: "is red by BEACON's own Pc",
    Doubt.MISS_CONTRADICTED: "contradicts its own miss distance",
    Doubt.NO_PC: "has no Pc",
    Doubt.PLACEHOLDER: "has a placeholder covariance",
    Doubt.BAD_COVARIANCE: "has a zero or broken covariance",
    Doubt.DEFAULT_COVARIANCE: "has a default covariance",
    Doubt.TOO_WIDE: "has a sigma of over an eighth of an orbit",
    Doubt.SAME_TIME: "has the same creation time",
    Doubt.UNIDENTIFIED: "does not identify both objects",
    Doubt.ID_ALONE: "is from another table, and shares only its id",
    Doubt.SERIES_UNKNOWN: "does not say its provider or ephemeris",
    Doubt.ORBIT_LOST: "has a state or covariance that cannot be used",
    Doubt.SMALLER_RADIUS: "was not judged at the radius that you chose",
}


class Proof:
    """What each message of a table can prove. `flaw` is the Doubt that it has by itself."""

    def __init__(self, messages: pd.DataFrame, risk: np.ndarray, red_risk: np.ndarray) -> None:
        sigmas = np.array([[numbers(messages, f"{side}_sigma_{axis}") for axis in RTN] for side in "tc"])
        flaws = {
            Doubt.PC_UNREAD: numbers(messages, "pc_unread") == 1,
            Doubt.CUT_SHORT: numbers(messages, "cut_short") == 1,
            Doubt.OWN_PC_RED: (own_risk(messages) >= red_risk) & (risk < red_risk),
            Doubt.MISS_CONTRADICTED: numbers(messages, "miss_contradicted") == 1,
            Doubt.NO_PC: np.isnan(risk),
            Doubt.PLACEHOLDER: has_placeholder(messages),
            Doubt.BAD_COVARIANCE: (numbers(messages, "bad_covariance") == 1) | (sigmas <= 0).any(axis=(0, 1)),
            Doubt.DEFAULT_COVARIANCE: numbers(messages, "default_covariance") == 1,
            Doubt.TOO_WIDE: (sigmas > _orbit_lengths_m(messages)[:, None] / 8).any(axis=(0, 1)),
        }
        self.flaw = _first_that_applies(flaws)
        self._written_s = written_seconds(messages)
        self._unidentified = has_unidentified_object(messages)
        self._id_part = np.nan_to_num(numbers(messages, "id_part"))
        self._orbits_named = np.nan_to_num(numbers(messages, "orbits_named"))
        self._provider_unknown = (texts(messages, "provider") == UNKNOWN_PROVIDER).to_numpy()
        has_states = np.isfinite(numbers(messages, "t_j2k_sma") + numbers(messages, "c_j2k_sma"))
        self._orbit_parts = np.array([has_states, np.isfinite(sigmas).all(axis=(0, 1))])
        # A table or a summary that has no orbits is not at fault for that.
        self._has_faults = (texts(messages, "faults") != "").to_numpy()
        self._radius_m = np.nan_to_num(numbers(messages, "radius"))
        self._red_by_choice = (texts(messages, "radius_source") == RadiusSource.CHOSEN).to_numpy() & (
            numbers(messages, "risk") < red_risk
        )

    def why_not_cleared(self, red: np.ndarray, newer: np.ndarray) -> np.ndarray:
        """Return the Doubt that keeps each newer message from clearing its red, or Doubt.NONE where it does clear it.

        It must be whole, sound, later, and of the same event and series. Both arguments are positions in the table.
        """
        doubts = {
            Doubt.SAME_TIME: self._written_s[newer] <= self._written_s[red],
            Doubt.UNIDENTIFIED: self._unidentified[newer] | self._unidentified[red],
            Doubt.ID_ALONE: self._id_part[newer] != self._id_part[red],
            Doubt.SERIES_UNKNOWN: self.hides_its_series(red, newer),
            Doubt.ORBIT_LOST: self._has_faults[newer]
            & (self._orbit_parts[:, newer] < self._orbit_parts[:, red]).any(0),
            Doubt.SMALLER_RADIUS: self._red_by_choice[red] & (self._radius_m[newer] < self._radius_m[red]),
        }
        return np.where(self.flaw[newer] != Doubt.NONE, self.flaw[newer], _first_that_applies(doubts))

    def hides_its_series(self, red: np.ndarray, newer: np.ndarray) -> np.ndarray:
        """Tell whether each newer message leaves out a provider or an ephemeris that the red's message gave."""
        lost_provider = self._provider_unknown[newer] & ~self._provider_unknown[red]
        return lost_provider | (self._orbits_named[newer] < self._orbits_named[red])


def own_risk(messages: pd.DataFrame) -> np.ndarray:
    """Return log10 of the higher of BEACON's own 2D and 3D Pc. A placeholder covariance gives none."""
    own = np.fmax(numbers(messages, "computed_pc"), numbers(messages, "pc_3d"))
    return np.where(has_placeholder(messages), np.nan, risk_from_pc(own))


def _orbit_lengths_m(messages: pd.DataFrame) -> np.ndarray:
    """Return the length of each object's orbit, or of the lowest one where a table gives no height."""
    axes_km = np.array([numbers(messages, f"{side}_j2k_sma") for side in "tc"])
    perigees_km = np.array([numbers(messages, f"{side}_h_per") for side in "tc"])
    return 2 * np.pi * np.fmax(1000 * axes_km, EARTH_RADIUS_M + 1000 * np.fmax(perigees_km, 0))


def _first_that_applies(doubts: dict[Doubt, np.ndarray]) -> np.ndarray:
    return np.select(list(doubts.values()), list(map(int, doubts)), int(Doubt.NONE))
