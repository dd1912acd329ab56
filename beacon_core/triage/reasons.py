"""Explain the queue to an operator.

`queue_reasons` gives a short reason for each row's place, and `why_above` a sentence on why one row outranks another.
"""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import pandas as pd

from beacon_core.events.governing import CLOSE_MISS_M
from beacon_core.formatting import format_chance, format_duration, format_pc
from beacon_core.model.order import ReviewRule, Tier
from beacon_core.model.target import PredictionTarget
from beacon_core.triage.decisions import PlanEffect, Stage, Status
from beacon_core.triage.event_detail import EventDetail
from beacon_core.triage.handover import LIKELY
from beacon_core.triage.settings import Band

_INPUTS_SHOWN = 3
_MIN_SHARE = 0.05  # of the log-odds
_TIER_TEXT = {
    Tier.RED_DUE: "is red, with its deadline within a day",
    Tier.RED: "is red, with more time left",
    Tier.RED_TOGETHER: "is the worst of some passes that add up to red",
    Tier.GO_BY_PC: "has a Pc that is high or in doubt, and no forecast",
    Tier.CLOSE_WITHOUT_PC: "has no usable Pc, and passes close or is in doubt",
    Tier.LIKELY: "is among the likeliest by its chance",
    Tier.YELLOW_WITHOUT_CHANCE: "is yellow or worse, with no forecast",
    Tier.UNLIKELY: "is not among the likeliest by its chance",
    Tier.REST: "is green, with no forecast",
    Tier.NEEDS_DATA: "has no usable Pc",
}


class Reason(StrEnum):
    """Why an event has its place in the queue. The values are shown to users."""

    PAST = "Past"
    RED_WITH_PLAN = "Red with plan"
    REOPENED = "Reopened"
    DUE = "Due again"
    BURN_PLANNED = "Burn planned"
    BURN_SCREENED = "Burn screened"
    BURN_FLOWN = "Burn flown"
    MANOEUVRED = "Manoeuvred"
    WATCHED = "Watched"
    ESCALATED = "Escalated"
    DISMISSED = "Dismissed"
    RED = "Red"
    RED_TOGETHER = "Passes add to red"
    CLOSE_MISS = "No Pc, close miss"
    IN_DOUBT = "Pc in doubt"
    SET_ASIDE = "Set aside"
    BEYOND_BUDGET = "Beyond budget"
    UNSURE = "Model unsure"
    LAPSED = "Red, lapsed"
    HIGH_PC = "High Pc"
    LIKELY = "Likely to rise"
    POSSIBLE = "May rise"
    NEXT = "Next in line"


@dataclass(frozen=True)
class RankExplanation:
    """Why one event is above another.

    `inputs` are the model inputs that do most to separate their chances. Each has a name, the two events' values, and
    its part of the difference between the two chances.
    """

    sentence: str
    inputs: list[tuple[str, str, str, float]] = field(default_factory=list)


def queue_reasons(queue: pd.DataFrame) -> pd.Series:
    """Return the first Reason that applies to each row. `queue` has columns.REVIEWED."""
    status, tier = queue["status"], queue["tier"]
    stage = queue["burn_stage"].where(status == Status.MANOEUVRED)
    applies = {
        Reason.PAST: queue["past"],
        Reason.RED_WITH_PLAN: (queue["plan_effect"] == PlanEffect.RED) & ~queue["burn_overdue"],
        Reason.REOPENED: status == Status.REOPENED,
        Reason.DUE: queue["recalled"],
        Reason.BURN_PLANNED: stage == Stage.PLANNED,
        Reason.BURN_SCREENED: stage == Stage.SCREENED,
        Reason.BURN_FLOWN: stage == Stage.FLOWN,
        Reason.MANOEUVRED: status == Status.MANOEUVRED,
        Reason.WATCHED: status == Status.WATCH,
        Reason.ESCALATED: status == Status.ESCALATE,
        Reason.DISMISSED: status == Status.DISMISS,
        Reason.RED: queue["rule"] == ReviewRule.RED,
        Reason.RED_TOGETHER: tier == Tier.RED_TOGETHER,
        Reason.CLOSE_MISS: (tier == Tier.CLOSE_WITHOUT_PC) & (queue["miss_distance"] < CLOSE_MISS_M),
        Reason.IN_DOUBT: queue["may_hide_red"] & queue["must_see"],
        Reason.SET_ASIDE: queue["set_aside"],
        Reason.BEYOND_BUDGET: ~queue["review"],
        Reason.UNSURE: queue["rule"] == ReviewRule.UNCERTAIN,
        Reason.LAPSED: queue["band"] == Band.RED,
        Reason.HIGH_PC: queue["must_see"] | (queue["risk"] >= queue["threshold"]),
        Reason.LIKELY: queue["probability"] >= LIKELY,
        Reason.POSSIBLE: queue["probability"] > queue["base_rate"],
    }
    return pd.Series(np.select(list(applies.values()), list(map(str, applies)), str(Reason.NEXT)), queue.index)


def why_above(
    upper: pd.Series, lower: pd.Series, details: tuple[EventDetail, EventDetail], order: str
) -> RankExplanation:
    """Explain why one row of the queue is above another, by the first sort key on which they differ."""
    start = f"Rank {upper['rank']} is above rank {lower['rank']}"
    tier, other_tier = Tier(upper["tier"]), Tier(lower["tier"])
    is_one_model = upper["model_version"] == lower["model_version"]
    both_by_score = {tier, other_tier} <= {Tier.LIKELY, Tier.UNLIKELY} and (is_one_model or tier == other_tier)
    if lower["past"] and not upper["past"]:
        return RankExplanation(f"{start} because that one is over.")
    if tier != other_tier and not both_by_score:
        return RankExplanation(f"{start} by rule: it {_TIER_TEXT[tier]}, and the other {_TIER_TEXT[other_tier]}.")
    if tier is Tier.RED_DUE and (sooner := _days_sooner(upper, lower)) > 0:
        lead = format_duration(sooner)
        return RankExplanation(f"{start} as both are red and due, and its deadline is {lead} sooner.")
    if tier in (Tier.CLOSE_WITHOUT_PC, Tier.NEEDS_DATA) and upper["miss_distance"] < lower["miss_distance"]:
        misses = f"{upper['miss_distance']:,.0f} m against {lower['miss_distance']:,.0f} m"
        return RankExplanation(f"{start} as neither has a usable Pc, and it passes closer: {misses}.")
    if (tier in (Tier.RED, Tier.RED_TOGETHER) or both_by_score) and (found := _by_score(upper, lower, details, order)):
        return RankExplanation(f"{start} {found.sentence}", found.inputs)
    if upper["pc"] > lower["pc"]:
        return RankExplanation(f"{start} by its Pc: {format_pc(upper['pc'])} against {format_pc(lower['pc'])}.")
    return RankExplanation(f"{start}, but they are tied.")


def _days_sooner(upper: pd.Series, lower: pd.Series) -> float:
    if pd.notna(upper["deadline"]) and pd.notna(lower["deadline"]):
        return (lower["deadline"] - upper["deadline"]) / pd.Timedelta(days=1)
    return lower["time_to_tca"] - upper["time_to_tca"] - (lower["deadline_hours"] - upper["deadline_hours"]) / 24


def _by_score(
    upper: pd.Series, lower: pd.Series, details: tuple[EventDetail, EventDetail], order: str
) -> RankExplanation | None:
    """Return the end of the sentence that starts "Rank 1 is above rank 2"; None if their scores are no reason."""
    if order != "model":
        return RankExplanation(f"because the queue is reordered by {order}.")
    are_red = upper["tier"] == Tier.RED
    ours, theirs = (
        event["probability_red" if are_red and event["target"] == PredictionTarget.FINAL_RISK else "probability"]
        for event in (upper, lower)
    )
    if upper["model_version"] != lower["model_version"]:
        model = upper["model"]
        return RankExplanation(f"by rule: their chances are of different things, and model {model}'s come first.")
    if np.isnan(ours) != np.isnan(theirs):
        return RankExplanation("by rule: a red without a forecast stands just above those with a lower Pc.")
    if not ours > theirs:
        return None
    difference = upper["probability"] - lower["probability"]
    inputs = _separating_inputs(*details, difference, has_higher_pc=upper["pc"] > lower["pc"])
    chances = f"{format_chance(ours)} against {format_chance(theirs)}"
    if are_red and upper["target"] == PredictionTarget.FINAL_RISK:
        parts = (f"{format_chance(row['probability'])} at a Pc of {format_pc(row['pc'])}" for row in (upper, lower))
        words = f"by its chance of ending red, {chances}. Their chances of ending high-risk are {' and '.join(parts)}."
        return RankExplanation(words, inputs if upper["probability"] > lower["probability"] else [])
    return RankExplanation(f"by its chance, {chances}.", inputs)


def _separating_inputs(
    upper: EventDetail, lower: EventDetail, difference: float, *, has_higher_pc: bool
) -> list[tuple[str, str, str, float]]:
    both = upper.reasons.join(lower.reasons.add_suffix("_below"), how="inner")
    both["log_odds"] -= both["log_odds_below"]
    if not has_higher_pc and {"risk", "time_to_tca"} <= set(both.index):
        # A Pc weighs more the nearer it is to TCA. So where the lower Pc weighs more, credit that to the lead time.
        both.loc["time_to_tca", "log_odds"] += max(both.loc["risk", "log_odds"], 0)
        both = both.drop(index="risk")
    if not (total := both["log_odds"].sum()) > 0:
        return []
    both["points"] = both["log_odds"] / total * difference
    most = both[both["log_odds"] >= _MIN_SHARE].nlargest(_INPUTS_SHOWN, "log_odds")
    return list(most[["words", "value", "value_below", "points"]].itertuples(index=False, name=None))
