"""Quality flags. They inform, and never change a rank."""

import numpy as np
import pandas as pd

from beacon_core.encounter.frames import EARTH_RADIUS_M
from beacon_core.readers.events import SLOW_SPEED_M_S
from beacon_core.schema import has_placeholder, numbers, risk_from_pc, texts

RMS_LIMITS = {"PAYLOAD": 1.5, "ROCKET BODY": 2.0}
DEBRIS_RMS_LIMIT = 5.0
LEAST_RESIDUALS_PERCENT = 80
LONG_ENCOUNTER_S = 60
MOST_BEND = 0.5

MEANINGS = {
    "no radius": "The message states no Pc, and has no hard-body radius to compute one with. Give a radius.",
    "Pc mismatch": "The stated Pc and BEACON's own differ by more than ten times.",
    "2D Pc doubtful": "The encounter is too long or curved for a 2D Pc. The true Pc may be far higher.",
    "slow encounter": f"The relative speed is below {SLOW_SPEED_M_S:g} m/s.",
    "dilution": "The covariance is so large that it lowers the Pc. Better tracking could raise it.",
    "high RMS": "An orbit fit's weighted RMS is above the limit for its kind of object.",
    "few residuals": f"An orbit fit accepted under {LEAST_RESIDUALS_PERCENT}% of its residuals.",
    "old observation": "An object's last observation was two days old or more.",
    "series disagree": "Providers or ephemerides put this event in different bands. The worst is shown.",
    "missing inputs": "Some optional model inputs are missing, so the probability leans more on risk alone.",
    "seen in training": "The model was trained on this event, so only the members that never saw it score it.",
}
COLUMNS_READ = {
    *(f"{side}_{name}" for side in "tc" for name in ("weighted_rms", "object_type", "residuals_accepted")),
    *(f"{side}_{name}" for side in "tc" for name in ("time_lastob_end", "sigma_r", "sigma_t", "h_per")),
    *("faults", "stated_pc", "computed_pc", "radius", "max_risk_scaling", "relative_speed"),
}


def message_flags(messages: pd.DataFrame) -> dict[str, np.ndarray]:
    """The flags that a message raises by itself."""

    def either(name: str) -> np.ndarray:
        return np.array([numbers(messages, f"{side}_{name}") for side in "tc"])

    kinds = [texts(messages, f"{side}_object_type").str.upper() for side in "tc"]
    limits = np.array([kind.map(RMS_LIMITS).fillna(DEBRIS_RMS_LIMIT).to_numpy(dtype=float) for kind in kinds])
    stated, computed = (risk_from_pc(numbers(messages, name)) for name in ("stated_pc", "computed_pc"))
    real_covariance = ~has_placeholder(messages)
    return {
        "no radius": np.isnan(numbers(messages, "risk")) & np.isfinite(numbers(messages, "plane_sigma_major")),
        "Pc mismatch": np.abs(stated - computed) > 1,
        "2D Pc doubtful": doubts_2d_method(messages) & real_covariance,
        "slow encounter": numbers(messages, "relative_speed") < SLOW_SPEED_M_S,
        "dilution": (numbers(messages, "max_risk_scaling") < 1) & real_covariance,
        "high RMS": (either("weighted_rms") > limits).any(axis=0),
        "few residuals": (either("residuals_accepted") < LEAST_RESIDUALS_PERCENT).any(axis=0),
        "old observation": (either("time_lastob_end") >= 2).any(axis=0),
    }


def doubts_2d_method(messages: pd.DataFrame) -> np.ndarray:
    """Whether the along-track sigma takes long to cross, or the orbit bends within it by much of the minor sigma."""
    along = np.fmax(numbers(messages, "t_sigma_t"), numbers(messages, "c_sigma_t"))
    orbit_m = EARTH_RADIUS_M + 1000 * np.nan_to_num(numbers(messages, "t_h_per")).clip(0)
    bends = along**2 / (2 * orbit_m) > MOST_BEND * numbers(messages, "plane_sigma_minor")
    return bends | (along > LONG_ENCOUNTER_S * numbers(messages, "relative_speed"))


def join_flags(leading: list[np.ndarray], flags: dict[str, np.ndarray]) -> np.ndarray:
    """One text a row: the leading texts, then the name of each raised flag."""
    columns = [*leading, *(np.where(raised, name, "") for name, raised in flags.items() if raised.any())]
    return np.array(
        ["; ".join(filter(None, row)) for row in zip(*(c.tolist() for c in columns), strict=True)], dtype=object
    )


def in_plain_words(flags: str) -> list[str]:
    return [MEANINGS.get(flag, f"{flag[:1].upper()}{flag[1:]}.") for flag in flags.split("; ") if flag]
