"""Why each event stands where it does in the queue, in the operator's words."""

from enum import StrEnum

import numpy as np
import pandas as pd

from beacon_core.events.standing import CLOSE_MISS_M
from beacon_core.model.order import Rule, Tier
from beacon_core.triage.decisions import Status
from beacon_core.triage.handover import LIKELY
from beacon_core.triage.plans import Stage
from beacon_core.triage.settings import Band


class Why(StrEnum):
    PAST = "Past"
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


def why_here(queue: pd.DataFrame) -> pd.Series:
    """Return a Why for each row of columns.REVIEWED: the first that applies."""
    status, tier = queue["status"], queue["tier"]
    stage = pd.Series([plan and plan.stage for plan in queue["plan"]], queue.index, dtype=object)
    stage = stage.where(status == Status.MANOEUVRED)
    applies = {
        Why.PAST: queue["past"],
        Why.REOPENED: status == Status.REOPENED,
        Why.DUE: queue["recalled"],
        Why.BURN_PLANNED: stage == Stage.PLANNED,
        Why.BURN_SCREENED: stage == Stage.SCREENED,
        Why.BURN_FLOWN: stage == Stage.FLOWN,
        Why.MANOEUVRED: status == Status.MANOEUVRED,
        Why.WATCHED: status == Status.WATCH,
        Why.ESCALATED: status == Status.ESCALATE,
        Why.DISMISSED: status == Status.DISMISS,
        Why.RED: queue["rule"] == Rule.RED,
        Why.RED_TOGETHER: tier == Tier.RED_TOGETHER,
        Why.CLOSE_MISS: (tier == Tier.CLOSE_WITHOUT_PC) & (queue["miss_distance"] < CLOSE_MISS_M),
        Why.IN_DOUBT: queue["in_doubt"] & queue["must_see"],
        Why.SET_ASIDE: queue["set_aside"],
        Why.BEYOND_BUDGET: ~queue["review"],
        Why.UNSURE: queue["rule"] == Rule.UNCERTAIN,
        Why.LAPSED: queue["band"] == Band.RED,
        Why.HIGH_PC: queue["must_see"] | (queue["risk"] >= queue["threshold"]),
        Why.LIKELY: queue["probability"] >= LIKELY,
        Why.POSSIBLE: queue["probability"] > queue["base_rate"],
    }
    return pd.Series(np.select(list(applies.values()), list(map(str, applies)), str(Why.NEXT)), queue.index)


def split_flags(flags: pd.Series) -> tuple[list[str], pd.Series]:
    """Return the flags that every one of several rows has, and each row's others."""
    each = {text: text.split("; ") for text in flags.unique()}
    first = next(iter(each.values())) if len(flags) > 1 else []
    shared = [flag for flag in first if flag and all(flag in own for own in each.values())]
    return shared, flags.map(
        {text: "; ".join(flag for flag in own if flag not in shared) for text, own in each.items()}
    )
