"""Why each event stands where it does in the queue, in the operator's words."""

from enum import StrEnum

import numpy as np
import pandas as pd

from beacon_core.events.standing import CLOSE_MISS_M
from beacon_core.model.order import Rule, Tier
from beacon_core.triage.decisions import Status
from beacon_core.triage.flags import WORDING, Flag
from beacon_core.triage.handover import LIKELY
from beacon_core.triage.plans import Stage
from beacon_core.triage.settings import Band

_OF_A_CHANCE = [WORDING[flag].label for flag in (Flag.IN_TRAINING, Flag.MISSING_INPUTS)]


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


def split_flags(queue: pd.DataFrame) -> tuple[str, pd.Series]:
    """Return a sentence on the flags that all of several rows have, and each row's other flags."""
    each = {text: text.split("; ") for text in queue["flags"].unique()}

    def common_to(flags: pd.Series) -> list[str]:
        lists = [each[text] for text in flags.unique()] if len(flags) > 1 else [[]]
        return [flag for flag in lists[0] if flag and all(flag in own for own in lists)]

    of_all = common_to(queue["flags"])
    of_chances = [flag for flag in common_to(queue["flags"][queue["probability"].notna()]) if flag in _OF_A_CHANCE]
    groups = {"Every row": of_all, "Every row with a chance": [flag for flag in of_chances if flag not in of_all]}
    sentence = " ".join(f"{rows} is flagged: {'; '.join(flags)}." for rows, flags in groups.items() if flags)
    rest = {text: "; ".join(flag for flag in own if flag not in of_all + of_chances) for text, own in each.items()}
    return sentence, queue["flags"].map(rest)
