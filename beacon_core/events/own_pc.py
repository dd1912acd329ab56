"""BEACON's own 2D Pc, and the hard-body radius for it: the objects collide if their centres come this near."""

from enum import StrEnum

import numpy as np
import pandas as pd

from beacon_core.encounter import frames
from beacon_core.encounter.plane import project
from beacon_core.encounter.probability import collision_probability, maximum_probability
from beacon_core.errors import BeaconError
from beacon_core.events.geometry import covariance_of, plane_columns, plane_of, relative_state
from beacon_core.schema import RTN, numbers, risk_from_pc, texts, with_columns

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
    """Return one object's radius, the first that it has, and in words which that is."""
    choices = {
        "the fleet list": numbers(messages, f"{side}_fleet_radius"),
        "its own radius": numbers(messages, f"{side}_span") / 2,
        "its exclusion volume": numbers(messages, f"{side}_exclusion_radius"),
        "its area": np.sqrt(numbers(messages, f"{side}_rcs_estimate").clip(0) / np.pi),
    }
    given = [radius > 0 for radius in choices.values()]
    return np.select(given, list(choices.values()), np.nan), np.select(given, list(choices), "")


def radius_columns(messages: pd.DataFrame, combined: np.ndarray) -> dict[str, object]:
    """Return the message's combined radius, or else the sum over both objects, with its source."""
    summed = object_radius(messages, "t")[0] + object_radius(messages, "c")[0]
    source = pd.Series(RadiusSource.OBJECTS.value, index=messages.index).where(np.isfinite(summed))
    return {
        "radius": np.where(combined > 0, combined, summed),
        "radius_source": source.mask(combined > 0, RadiusSource.COMBINED.value),
    }


def with_radius(messages: pd.DataFrame, radius_m: np.ndarray, source: RadiusSource) -> pd.DataFrame:
    """Give the messages that radius wherever it is a number, and drop what BEACON computed for another."""
    given = np.isfinite(radius_m)
    if "plane_sigma_major" not in messages or not given.any():
        return messages
    own_risk, risk = risk_from_pc(numbers(messages, "computed_pc")), numbers(messages, "risk")
    is_stale = given & (radius_m != numbers(messages, "radius")) & np.isfinite(own_risk + messages["plane_sigma_major"])
    was_ours = np.isnan(numbers(messages, "stated_pc")) & (np.abs(risk - own_risk) < 1e-9)
    return with_columns(
        messages,
        radius=np.where(given, radius_m, numbers(messages, "radius")),
        radius_source=texts(messages, "radius_source").replace("", None).mask(given, source.value),
        risk=np.where(is_stale & was_ours, np.nan, risk),
        **{name: np.where(is_stale, np.nan, numbers(messages, name)) for name in ("computed_pc", "max_risk_estimate")},
    )


def with_chosen_radius(messages: pd.DataFrame, radius_m: float | None) -> pd.DataFrame:
    """Give every message the radius that the user asked for, if any."""
    check_radius(radius_m)
    return with_radius(messages, np.full(len(messages), radius_m or np.nan), RadiusSource.CHOSEN)


def has_users_radius(messages: pd.DataFrame) -> np.ndarray:
    """Tell which messages have a radius that the user gave, for all of them or in the fleet list."""
    source = texts(messages, "radius_source")
    listed = np.isfinite(np.fmax(numbers(messages, "t_fleet_radius"), numbers(messages, "c_fleet_radius")))
    return ((source == RadiusSource.CHOSEN) | ((source == RadiusSource.OBJECTS) & listed)).to_numpy()


def with_own_pc(messages: pd.DataFrame) -> pd.DataFrame:
    """Add our Pc wherever it is missing and there is a plane and a radius. It is the risk where no Pc was stated."""
    if "plane_sigma_major" not in messages:
        return messages
    plane, radius = plane_of(messages), numbers(messages, "radius")
    with np.errstate(all="ignore"):  # a damaged table may hold any number
        fresh = collision_probability(plane, np.where(np.isnan(numbers(messages, "computed_pc")), radius, np.nan))
        highest, scaling = maximum_probability(plane, radius)
    found = {"computed_pc": fresh, "risk": risk_from_pc(fresh), "radius": radius}
    found |= {"max_risk_estimate": risk_from_pc(highest), "max_risk_scaling": scaling}
    return with_columns(messages, **{name: _fill(messages, name, values) for name, values in found.items()})


def with_esa_geometry(messages: pd.DataFrame, radius_m: float | None = None) -> pd.DataFrame:
    """Add the plane, radius and our Pc to ESA's rows, which have sigmas and correlations but no states."""
    position, velocity, axes = relative_state(messages)
    combined = covariance_of(messages, "t", RTN) + frames.rotate_covariance(axes.mT, covariance_of(messages, "c", RTN))
    columns = plane_columns(project(position, velocity, combined))
    columns["radius"] = (numbers(messages, "t_span") + numbers(messages, "c_span")) / 2
    # A CDM without a plane was refused one for a reason.
    stateless = ~messages["provider"].notna().to_numpy() if "provider" in messages else True
    filled = {name: _fill(messages, name, np.where(stateless, values, np.nan)) for name, values in columns.items()}
    return with_own_pc(with_chosen_radius(with_columns(messages, **filled), radius_m))


def _fill(messages: pd.DataFrame, name: str, values: np.ndarray | float) -> np.ndarray:
    present = numbers(messages, name)
    return np.where(np.isnan(present), values, present)
