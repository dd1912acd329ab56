"""The chance of each band at the decision deadline. It is an estimate from physics, and never changes a rank."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd

from beacon_core.encounter.collision_rate import plane_at_peak
from beacon_core.encounter.outlook import assumed_pcs, tracking_chance, usual_shrinkage
from beacon_core.encounter.plane import Plane
from beacon_core.encounter.probability import collision_probability
from beacon_core.events.geometry import plane_of
from beacon_core.events.pc_3d import STANDS_FROM, checked_risk, excess_of_3d, pairs_of
from beacon_core.schema import has_placeholder, numbers, risk_from_pc
from beacon_core.triage.settings import Band, Settings

BANDS = (Band.RED, Band.YELLOW, Band.GREEN)
USUAL_GAP_DAYS = 8 / 24
FAN_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# A series that has missed this many screenings is not waited for.
MOST_MISSED = 3
_DRAWS = 4000
_ONE_SCREENING_DAYS = 1 / 24
# A radius is fitted to the Pc that stands only if they are within this factor. Beyond it, the geometry says little.
MOST_MISMATCH = 10.0
_NEGLIGIBLE_PC = 1e-12


class NoOutlook(Enum):
    NO_COVARIANCE = "the message has no usable covariance"
    NO_RADIUS = "the message has no hard-body radius"
    MISMATCH = "the message's geometry does not explain its Pc"


@dataclass(frozen=True)
class Schedule:
    """When messages are expected before the deadline, in days before TCA, and the gap between screenings."""

    days: np.ndarray
    gap_days: float
    has_stopped: bool = False


@dataclass(frozen=True, eq=False)
class Outlook:
    """`shrinkage` is the typical longer sigma at the last expected message, over today's, if new tracking comes.

    `fan` has the Pc by days before TCA and by quantile.
    """

    chances: dict[Band, float]
    shrinkage: float
    tracking_chance: float
    fan: pd.DataFrame


def expected_messages(series_days: np.ndarray, now_days: float, deadline_days: float) -> Schedule:
    """A series goes on at its own median gap. `series_days` are its messages' lead times."""
    gaps = np.diff(np.sort(series_days))
    gaps = gaps[gaps > _ONE_SCREENING_DAYS]
    gap = float(np.median(gaps)) if len(gaps) >= 2 else USUAL_GAP_DAYS
    if series_days.min() - now_days > MOST_MISSED * gap:
        return Schedule(np.array([]), gap, has_stopped=True)
    days = np.arange(series_days.min() - gap, deadline_days - 1e-9, -gap)
    return Schedule(days[days <= now_days], gap)


def matching_radius(plane: Plane, radius_m: np.ndarray, pc: np.ndarray) -> np.ndarray:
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


def geometry_of(messages: pd.DataFrame) -> tuple[Plane, np.ndarray]:
    """For each message, a plane and a radius that give the Pc that stands. The radius is NaN where none do."""
    plane, radius = np.array(plane_of(messages)), numbers(messages, "radius")
    curved = excess_of_3d(messages) > STANDS_FROM
    if curved.any():
        plane[:, curved] = plane_at_peak(pairs_of(messages[curved]), radius[curved])
    matched = matching_radius(Plane(*plane), radius, 10 ** checked_risk(messages))
    return Plane(*plane), np.where(has_placeholder(messages), np.nan, matched)


def outlook_of(
    message: pd.DataFrame, schedule: Schedule, settings: Settings, shrinkage: float | None = None
) -> Outlook | NoOutlook:
    """`message` is the one row whose Pc stands. At least one more must be expected."""
    if np.isnan(numbers(message, "plane_sigma_major")[0]) or has_placeholder(message)[0]:
        return NoOutlook.NO_COVARIANCE
    plane, radius = geometry_of(message)
    if np.isnan(radius[0]):
        return NoOutlook.NO_RADIUS if np.isnan(numbers(message, "radius")[0]) else NoOutlook.MISMATCH

    written_days = float(message["time_to_tca"].iloc[0])
    usual = usual_shrinkage(written_days, schedule.days)
    # The user's value is reached by the last message, along the usual curve.
    ratios = usual if shrinkage is None or usual[-1] == 1 else shrinkage ** (np.log(usual) / np.log(usual[-1]))
    steps = [
        assumed_pcs(plane, radius, ratio, written_days - days, _DRAWS)[0]
        for ratio, days in zip(ratios[:, None], schedule.days[:, None], strict=True)
    ]
    today = np.full(len(FAN_QUANTILES), 10 ** checked_risk(message)[0])
    fan = [today, *(np.quantile(pcs, FAN_QUANTILES) for pcs in steps)]
    return Outlook(
        chances=dict(zip(BANDS, band_shares(steps[-1], settings).tolist(), strict=True)),
        shrinkage=float(ratios[-1]),
        tracking_chance=float(tracking_chance(written_days - schedule.days[-1])),
        fan=pd.DataFrame(fan, [written_days, *schedule.days], FAN_QUANTILES),
    )


def band_shares(pcs: np.ndarray, settings: Settings) -> np.ndarray:
    """The share of the draws, on the last axis, in each of BANDS."""
    severity = settings.severity(risk_from_pc(pcs))
    return np.stack([(severity == band.severity).mean(axis=-1) for band in BANDS], axis=-1)
