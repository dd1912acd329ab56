"""The hard-body radius: the two objects collide if their centres come this near."""

from enum import StrEnum

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.schema import numbers

MAX_RADIUS_M = 1000


class RadiusSource(StrEnum):
    """The values are those of the `radius_source` column."""

    CHOSEN = "given by the user"
    COMBINED = "the message's combined radius"
    OBJECTS = "the sum over both objects"
    DEFAULT = "the default in the settings"


def check_radius(radius_m: float | None) -> None:
    if radius_m is not None and not 0 < radius_m <= MAX_RADIUS_M:
        raise BeaconError(f"The radius must be above 0 and at most {MAX_RADIUS_M} metres, not {radius_m:g}.")


def object_radius(messages: pd.DataFrame, side: str) -> tuple[np.ndarray, np.ndarray]:
    """One object's radius, the first that it has, and in words which that is."""
    choices = {
        "the fleet list": numbers(messages, f"{side}_fleet_radius"),
        "its own radius": numbers(messages, f"{side}_span") / 2,
        "its exclusion volume": numbers(messages, f"{side}_exclusion_radius"),
        "its area": np.sqrt(numbers(messages, f"{side}_rcs_estimate").clip(0) / np.pi),
    }
    given = [radius > 0 for radius in choices.values()]
    return np.select(given, list(choices.values()), np.nan), np.select(given, list(choices), "")


def radius_columns(messages: pd.DataFrame, combined: np.ndarray) -> dict[str, object]:
    """The message's combined radius, or else the sum over both objects."""
    summed = object_radius(messages, "t")[0] + object_radius(messages, "c")[0]
    source = pd.Series(RadiusSource.OBJECTS.value, index=messages.index).where(np.isfinite(summed))
    return {
        "radius": np.where(combined > 0, combined, summed),
        "radius_source": source.mask(combined > 0, RadiusSource.COMBINED.value),
    }
