"""The range of conditions that a model was trained on, and the reasons for which a snapshot gets no chance."""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
import pandas as pd

from beacon_core.events.geometry import has_only_a_lower_bound
from beacon_core.events.pc_3d import FAR_HIGHER_3D_RATIO, pc_3d_ratio
from beacon_core.events.timeline import Snapshots, Timeline
from beacon_core.formatting import format_lead_time
from beacon_core.model.target import PUBLISHED_FROM_RISK, PredictionTarget
from beacon_core.schema import has_placeholder, is_maximum_pc, numbers


@dataclass(frozen=True)
class Domain:
    """The extremes of the training data, as stored in a card.

    They are the lead times, the lowest relative speed and the highest perigee. The last two are None if the data lacked
    them. `question` is the stored name of the model's target.
    """

    nearest_days: float
    furthest_days: float
    slowest_m_s: float | None
    highest_km: float | None
    question: PredictionTarget = PredictionTarget.FINAL_RISK


class WithheldReason(IntEnum):
    """Why an event gets no chance."""

    NONE = 0
    QUALITY_FLAG = auto()  # the event's quality flag says why
    PLACEHOLDER = auto()
    MAXIMUM_PC = auto()
    LOWER_BOUND = auto()
    FAR_HIGHER_IN_3D = auto()
    FAR_HIGHER_AT_RADIUS = auto()
    SUMMARY = auto()
    NOT_A_SUMMARY = auto()
    TOO_NEAR = auto()
    TOO_FAR = auto()
    TOO_SLOW = auto()
    TOO_HIGH = auto()
    NOT_EARTH = auto()
    NO_MODEL = auto()

    def describe(self, domain: Domain, *, lapsed: bool = False) -> str:
        """Return the reason as text, or "" for NONE and QUALITY_FLAG.

        It ends with the advice to go by Pc, except for a lapsed event, whose Pc is probably out of date.
        """
        if self in (WithheldReason.NONE, WithheldReason.QUALITY_FLAG):
            return ""
        reason = {
            WithheldReason.PLACEHOLDER: "placeholder covariance",
            WithheldReason.MAXIMUM_PC: "the stated Pc is a maximum",
            WithheldReason.LOWER_BOUND: "the Pc is a lower bound",
            WithheldReason.FAR_HIGHER_IN_3D: "the 3D Pc is far above the stated one",
            WithheldReason.FAR_HIGHER_AT_RADIUS: "the Pc at your radius is far above the stated one",
            WithheldReason.SUMMARY: "public summary",
            WithheldReason.NOT_A_SUMMARY: "this model is for public summaries",
            WithheldReason.TOO_NEAR: f"inside {format_lead_time(domain.nearest_days)}",
            WithheldReason.TOO_FAR: f"beyond {domain.furthest_days + 1:g} days",
            WithheldReason.TOO_SLOW: "far slower than the training data",
            WithheldReason.TOO_HIGH: "far higher orbit than the training data",
            WithheldReason.NOT_EARTH: "not in Earth orbit",
            WithheldReason.NO_MODEL: "no usable model",
        }[self]
        return reason if lapsed else f"{reason}: go by Pc"


def domain_inputs(messages: pd.DataFrame, timeline: Timeline, snapshots: Snapshots) -> pd.DataFrame:
    """Return one row for each snapshot, with the facts that decide whether it gets a chance and where it ranks.

    `risk` is as stated, and `governing_risk` is the one that sets the band. `pc_3d_ratio` and `excess` are the ratios
    of the 3D Pc and of the checked Pc to the stated one. `speed` is in m/s, `height` (the higher perigee) in km, and
    `miss` in m.
    """
    rows = snapshots.rows
    return pd.DataFrame(
        {
            "days": timeline.days[rows],
            "risk": timeline.risk[rows],
            "governing_risk": timeline.governing_risk_of(rows),
            "usable": timeline.usable[rows],
            "placeholder": has_placeholder(messages)[rows],
            "maximum": is_maximum_pc(messages)[rows],
            "lower_bound": has_only_a_lower_bound(messages)[rows]
            & (timeline.checked_risk[rows] != timeline.risk[rows]),
            "excess_of_3d": pc_3d_ratio(messages)[rows],
            "excess": 10 ** (timeline.checked_risk[rows] - timeline.risk[rows]),
            "speed": numbers(messages, "relative_speed")[rows],
            "height": np.fmax(numbers(messages, "t_h_per")[rows], numbers(messages, "c_h_per")[rows]),
            "summary": timeline.summary[rows],
            "miss": numbers(messages, "miss_distance")[rows],
            "lapsed": snapshots.lapsed,
        }
    )


def floor_to_six_hours(days: float) -> float:
    """Round a lead time in days down to a multiple of 0.25."""
    return float(np.floor(days * 4) / 4)


def fit_domain(facts: pd.DataFrame, target: PredictionTarget) -> Domain:
    """Return the domain that the training snapshots span. `facts` is from `domain_inputs`."""
    return Domain(
        nearest_days=floor_to_six_hours(facts["days"].min()),
        furthest_days=float(np.ceil(facts["days"].max() * 10) / 10),
        slowest_m_s=float(facts["speed"].min()) if facts["speed"].notna().any() else None,
        highest_km=float(facts["height"].max()) if facts["height"].notna().any() else None,
        question=target,
    )


def withheld_reasons(facts: pd.DataFrame, domain: Domain) -> np.ndarray:
    """Return the first WithheldReason that applies to each row of `domain_inputs`, as integers."""
    for_summaries = domain.question is PredictionTarget.STILL_RED
    reasons = {
        WithheldReason.QUALITY_FLAG: ~facts["usable"],
        WithheldReason.PLACEHOLDER: facts["placeholder"],
        WithheldReason.MAXIMUM_PC: facts["maximum"],
        WithheldReason.LOWER_BOUND: facts["lower_bound"],
        WithheldReason.FAR_HIGHER_IN_3D: facts["excess_of_3d"] >= FAR_HIGHER_3D_RATIO,
        WithheldReason.FAR_HIGHER_AT_RADIUS: facts["excess"] >= FAR_HIGHER_3D_RATIO,
        WithheldReason.SUMMARY: facts["summary"] & ((facts["risk"] < PUBLISHED_FROM_RISK) | (not for_summaries)),
        WithheldReason.NOT_A_SUMMARY: ~facts["summary"] & for_summaries,
        WithheldReason.TOO_NEAR: facts["days"] < domain.nearest_days,
        WithheldReason.TOO_FAR: facts["days"] > domain.furthest_days + 1,
        WithheldReason.TOO_SLOW: facts["speed"] < (domain.slowest_m_s or 0) / 2,
        WithheldReason.TOO_HIGH: facts["height"] > (domain.highest_km or np.inf) * 1.5,
    }
    return np.select([rows.to_numpy() for rows in reasons.values()], list(map(int, reasons)), int(WithheldReason.NONE))
