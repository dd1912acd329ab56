"""The choices that differ between operators."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from beacon_core.errors import BeaconError
from beacon_core.model.bundle import Card
from beacon_core.model.calibration import check_base_rate
from beacon_core.readers.geometry import check_radius
from beacon_core.schema import RED_PC, YELLOW_PC

MOST_REVIEWS = 5000
# A Pc that is exactly at a limit must stay there on its way to a logarithm and back.
ROUNDING = 1e-12


class Band(StrEnum):
    """From the mildest. A Pc that is not known is never green."""

    GREEN = "green"
    UNKNOWN = "unknown"
    YELLOW = "yellow"
    RED = "red"

    @property
    def severity(self) -> int:
        return list(Band).index(self)

    @classmethod
    def of_severity(cls, severity: int) -> "Band":
        return list(cls)[severity]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A base rate of None means the model's own. A followed red alarms from `alarm_hours` before its deadline."""

    red_pc: float = RED_PC
    yellow_pc: float = YELLOW_PC
    reviews_a_day: int = 20
    base_rate: float | None = None
    default_radius_m: float | None = None
    deadline_hours: float = 24.0
    day_starts_hour: int = 0
    alarm_hours: float = 6.0

    def __post_init__(self) -> None:
        if not 0 < self.yellow_pc < self.red_pc <= 1:
            raise BeaconError("The yellow Pc must be above 0 and below the red one, and the red one at most 1.")
        if self.base_rate is not None:
            check_base_rate(self.base_rate)
        check_radius(self.default_radius_m)

    @property
    def red_risk(self) -> float:
        return float(np.log10(self.red_pc)) - ROUNDING

    @property
    def yellow_risk(self) -> float:
        return float(np.log10(self.yellow_pc)) - ROUNDING

    def base_rate_for(self, card: Card) -> float:
        return self.base_rate or card.base_rate

    def severity(self, risk: np.ndarray) -> np.ndarray:
        conditions = [risk >= self.red_risk, risk >= self.yellow_risk, ~np.isnan(risk)]
        return np.select(
            conditions, [Band.RED.severity, Band.YELLOW.severity, Band.GREEN.severity], Band.UNKNOWN.severity
        )

    def band(self, risk: np.ndarray) -> np.ndarray:
        return np.array([band.value for band in Band], dtype=object)[self.severity(risk)]

    def risk_in_force(self, standing: np.ndarray, newest_is_usable: np.ndarray) -> np.ndarray:
        """A newer message without a usable Pc leaves a red or yellow standing, and makes a green unknown."""
        return np.where(newest_is_usable | (standing >= self.yellow_risk), standing, np.nan)
