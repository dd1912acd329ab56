"""Why one event is above another in the queue."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from beacon_core.model.order import Tier
from beacon_core.model.question import Question
from beacon_core.triage.event_detail import EventDetail
from beacon_core.words import chance_words, pc_words, span_words

_INPUTS_SHOWN = 3
_LEAST_FACTOR = 1.05
_TIER_WORDS = {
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


@dataclass(frozen=True)
class Comparison:
    """`inputs` are those that do most to separate two chances: words, both values, and the factor on the odds."""

    sentence: str
    inputs: list[tuple[str, str, str, float]] = field(default_factory=list)


def why_above(upper: pd.Series, lower: pd.Series, details: tuple[EventDetail, EventDetail], order: str) -> Comparison:
    """Name the first thing in the served order on which two rows of the queue differ."""
    start = f"Rank {upper['rank']} is above rank {lower['rank']}"
    tier, other_tier = Tier(upper["tier"]), Tier(lower["tier"])
    is_one_model = upper["model_version"] == lower["model_version"]
    both_by_score = {tier, other_tier} <= {Tier.LIKELY, Tier.UNLIKELY} and (is_one_model or tier == other_tier)
    if lower["past"] and not upper["past"]:
        return Comparison(f"{start} because that one is over.")
    if tier != other_tier and not both_by_score:
        return Comparison(f"{start} by rule: it {_TIER_WORDS[tier]}, and the other {_TIER_WORDS[other_tier]}.")
    if tier is Tier.RED_DUE and (sooner := _days_sooner(upper, lower)) > 0:
        return Comparison(f"{start} as both are red and due, and its deadline is {span_words(sooner)} sooner.")
    if tier in (Tier.CLOSE_WITHOUT_PC, Tier.NEEDS_DATA) and upper["miss_distance"] < lower["miss_distance"]:
        misses = f"{upper['miss_distance']:,.0f} m against {lower['miss_distance']:,.0f} m"
        return Comparison(f"{start} as neither has a usable Pc, and it passes closer: {misses}.")
    if (tier in (Tier.RED, Tier.RED_TOGETHER) or both_by_score) and (found := _by_score(upper, lower, details, order)):
        return Comparison(f"{start} {found.sentence}", found.inputs)
    if upper["pc"] > lower["pc"]:
        return Comparison(f"{start} by its Pc: {pc_words(upper['pc'])} against {pc_words(lower['pc'])}.")
    return Comparison(f"{start}, but they are tied.")


def _days_sooner(upper: pd.Series, lower: pd.Series) -> float:
    if pd.notna(upper["deadline"]) and pd.notna(lower["deadline"]):
        return (lower["deadline"] - upper["deadline"]) / pd.Timedelta(days=1)
    return lower["time_to_tca"] - upper["time_to_tca"] - (lower["deadline_hours"] - upper["deadline_hours"]) / 24


def _by_score(
    upper: pd.Series, lower: pd.Series, details: tuple[EventDetail, EventDetail], order: str
) -> Comparison | None:
    """Return the end of the sentence; None if their scores do not separate them."""
    if order != "model":
        return Comparison(f"because the queue is reordered by {order}.")
    are_red = upper["tier"] == Tier.RED
    ours, theirs = (
        event["probability_red" if are_red and event["question"] == Question.FINAL_RISK else "probability"]
        for event in (upper, lower)
    )
    if upper["model_version"] != lower["model_version"]:
        return Comparison(f"by rule: their chances are of different things, and model {upper['model']}'s come first.")
    if np.isnan(ours) != np.isnan(theirs):
        return Comparison("by rule: a red without a forecast stands just above those with a lower Pc.")
    if not ours > theirs:
        return None
    inputs = _separating_inputs(*details, has_higher_pc=upper["pc"] > lower["pc"])
    chances = f"{chance_words(ours)} against {chance_words(theirs)}"
    if are_red and upper["question"] == Question.FINAL_RISK:
        parts = (f"{chance_words(event['probability'])} at a Pc of {pc_words(event['pc'])}" for event in (upper, lower))
        words = f"by its chance of ending red, {chances}. Their chances of ending high-risk are {' and '.join(parts)}."
        return Comparison(words, inputs if upper["probability"] > lower["probability"] else [])
    return Comparison(f"by its chance, {chances}.", inputs)


def _separating_inputs(
    upper: EventDetail, lower: EventDetail, *, has_higher_pc: bool
) -> list[tuple[str, str, str, float]]:
    both = upper.reasons.join(lower.reasons.add_suffix("_below"), how="inner")
    both["factor"] = both["factor"] / both["factor_below"]
    if not has_higher_pc and {"risk", "time_to_tca"} <= set(both.index):
        # A Pc counts for more the nearer it is to TCA. A lower one that counts for more owes that to its lead time.
        both.loc["time_to_tca", "factor"] *= max(both.loc["risk", "factor"], 1)
        both = both.drop(index="risk")
    most = both[both["factor"] >= _LEAST_FACTOR].nlargest(_INPUTS_SHOWN, "factor")
    return list(most[["words", "value", "value_below", "factor"]].itertuples(index=False, name=None))
