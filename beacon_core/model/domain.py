"""What a model was trained for. Outside it, no probability is given."""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
import pandas as pd

from beacon_core.events.pc_3d import FAR_HIGHER, excess_of_3d
from beacon_core.events.timeline import Snapshots, Timeline
from beacon_core.model.question import PUBLISHED_FROM_RISK, Question
from beacon_core.schema import has_placeholder, numbers
from beacon_core.words import lead_words


@dataclass(frozen=True)
class Domain:
    """The extremes of the training data. None where that data lacked the column."""

    nearest_days: float
    furthest_days: float
    slowest_m_s: float | None
    highest_km: float | None
    question: Question = Question.FINAL_RISK


class Withheld(IntEnum):
    """Why an event gets no chance."""

    NO = 0
    IN_DOUBT = auto()  # the event's Doubt says why
    PLACEHOLDER = auto()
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

    def in_words(self, domain: Domain, *, lapsed: bool = False) -> str:
        """A lapsed event's Pc is probably out of date, so nobody is told to go by it."""
        if self in (Withheld.NO, Withheld.IN_DOUBT):
            return ""
        reason = {
            Withheld.PLACEHOLDER: "placeholder covariance",
            Withheld.FAR_HIGHER_IN_3D: "the 3D Pc is far above the stated one",
            Withheld.FAR_HIGHER_AT_RADIUS: "the Pc at your radius is far above the stated one",
            Withheld.SUMMARY: "public summary",
            Withheld.NOT_A_SUMMARY: "this model is for public summaries",
            Withheld.TOO_NEAR: f"inside {lead_words(domain.nearest_days)}",
            Withheld.TOO_FAR: f"beyond {domain.furthest_days + 1:g} days",
            Withheld.TOO_SLOW: "far slower than the training data",
            Withheld.TOO_HIGH: "far higher orbit than the training data",
            Withheld.NOT_EARTH: "not in Earth orbit",
            Withheld.NO_MODEL: "no usable model",
        }[self]
        return reason if lapsed else f"{reason}: go by Pc"


def domain_inputs(messages: pd.DataFrame, timeline: Timeline, snapshots: Snapshots) -> pd.DataFrame:
    """What decides whether each snapshot gets a probability, and its place in the served order."""
    rows = snapshots.rows
    return pd.DataFrame(
        {
            "days": timeline.days[rows],
            "risk": timeline.risk[rows],
            "standing": timeline.standing_of(rows),
            "usable": timeline.usable[rows],
            "placeholder": has_placeholder(messages)[rows],
            "excess_of_3d": excess_of_3d(messages)[rows],
            "excess": 10 ** (timeline.checked_risk[rows] - timeline.risk[rows]),
            "speed": numbers(messages, "relative_speed")[rows],
            "height": np.fmax(numbers(messages, "t_h_per")[rows], numbers(messages, "c_h_per")[rows]),
            "summary": timeline.summary[rows],
            "miss": numbers(messages, "miss_distance")[rows],
            "lapsed": snapshots.lapsed,
        }
    )


def whole_quarters(days: float) -> float:
    """Round a lead time down to six hours."""
    return float(np.floor(days * 4) / 4)


def domain_of(facts: pd.DataFrame, question: Question) -> Domain:
    return Domain(
        nearest_days=whole_quarters(facts["days"].min()),
        furthest_days=float(np.ceil(facts["days"].max() * 10) / 10),
        slowest_m_s=float(facts["speed"].min()) if facts["speed"].notna().any() else None,
        highest_km=float(facts["height"].max()) if facts["height"].notna().any() else None,
        question=question,
    )


def withheld_reasons(facts: pd.DataFrame, domain: Domain) -> np.ndarray:
    """A Withheld for each row: the first that applies."""
    for_summaries = domain.question is Question.STILL_RED
    reasons = {
        Withheld.IN_DOUBT: ~facts["usable"],
        Withheld.PLACEHOLDER: facts["placeholder"],
        Withheld.FAR_HIGHER_IN_3D: facts["excess_of_3d"] >= FAR_HIGHER,
        Withheld.FAR_HIGHER_AT_RADIUS: facts["excess"] >= FAR_HIGHER,
        Withheld.SUMMARY: facts["summary"] & ((facts["risk"] < PUBLISHED_FROM_RISK) | (not for_summaries)),
        Withheld.NOT_A_SUMMARY: ~facts["summary"] & for_summaries,
        Withheld.TOO_NEAR: facts["days"] < domain.nearest_days,
        Withheld.TOO_FAR: facts["days"] > domain.furthest_days + 1,
        Withheld.TOO_SLOW: facts["speed"] < (domain.slowest_m_s or 0) / 2,
        Withheld.TOO_HIGH: facts["height"] > (domain.highest_km or np.inf) * 1.5,
    }
    return np.select([rows.to_numpy() for rows in reasons.values()], list(map(int, reasons)), int(Withheld.NO))
