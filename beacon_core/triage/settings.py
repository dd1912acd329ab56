"""The choices that differ between operators."""

from dataclasses import dataclass

import numpy as np

from beacon_core.errors import BeaconError
from beacon_core.model.calibration import check_base_rate
from beacon_core.readers.geometry import check_radius
from beacon_core.schema import RED_PC, YELLOW_PC

# From the mildest. A Pc that is not known is never green.
BANDS = ("green", "unknown", "yellow", "red")
MOST_REVIEWS = 5000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A base rate of None means the model's own."""

    red_pc: float = RED_PC
    yellow_pc: float = YELLOW_PC
    reviews_a_day: int = 20
    base_rate: float | None = None
    default_radius_m: float | None = None
    deadline_hours: float = 24.0
    day_starts_hour: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.yellow_pc < self.red_pc <= 1:
            raise BeaconError("The yellow Pc must be above 0 and below the red one, and the red one at most 1.")
        if self.base_rate is not None:
            check_base_rate(self.base_rate)
        check_radius(self.default_radius_m)

    def band(self, risk: np.ndarray) -> np.ndarray:
        conditions = [risk >= np.log10(self.red_pc), risk >= np.log10(self.yellow_pc), np.isfinite(risk)]
        return np.select(conditions, ["red", "yellow", "green"], "unknown").astype(object)
