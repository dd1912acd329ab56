"""The served order: a model must never calm an analyst about a message that is alarming on its face."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto

import numpy as np

from beacon_core.events.standing import CLOSE_MISS_M
from beacon_core.model.question import Question
from beacon_core.schema import DAY_S, DEFAULT_THRESHOLD, RED_PC, YELLOW_PC

# A decision is due from a day before its deadline, which by default is a day before TCA.
DUE_DAYS_BEFORE_DEADLINE = 1.0


class Rule(StrEnum):
    """What puts an event under review. In a file, an event that needs data is `unscored` too."""

    RED = "red"
    GO_BY_PC = "go by Pc"
    UNSCORED = "unscored"
    BUDGET = "budget"
    UNCERTAIN = "uncertain"


class Tier(IntEnum):
    """The parts of the queue, from the top."""

    RED_DUE = auto()
    RED = auto()
    RED_TOGETHER = auto()
    GO_BY_PC = auto()
    CLOSE_WITHOUT_PC = auto()
    LIKELY = auto()
    YELLOW_WITHOUT_CHANCE = auto()
    UNLIKELY = auto()
    REST = auto()
    NEEDS_DATA = auto()


# These are under review whatever the budget.
MUST_SEE = (Tier.RED_DUE, Tier.RED, Tier.RED_TOGETHER, Tier.GO_BY_PC, Tier.CLOSE_WITHOUT_PC)
RULES = {
    Tier.RED_DUE: Rule.RED,
    Tier.RED: Rule.RED,
    Tier.RED_TOGETHER: Rule.GO_BY_PC,
    Tier.GO_BY_PC: Rule.GO_BY_PC,
    Tier.CLOSE_WITHOUT_PC: Rule.UNSCORED,
    Tier.NEEDS_DATA: Rule.UNSCORED,
}


@dataclass(frozen=True)
class Limits:
    red_risk: float = float(np.log10(RED_PC))
    yellow_risk: float = float(np.log10(YELLOW_PC))
    deadline_days: float = 1.0


@dataclass(frozen=True)
class Contenders:
    """One entry an event. `risk` is the one in force, and `chance` anything that rises with it; both may be NaN.

    `threshold` is the risk from which an event without a chance must be seen. A deadline goes by `tca_s` where
    there is one, and otherwise by `days_left`. Events may have their own limits, in place of the general ones.
    One that is `in_doubt` could be hiding a red, so it must be seen whatever its Pc and miss distance.
    Events with the same `scale` have chances of the same thing. `is_public` marks those of a model of summaries.
    One that `leads_passes` is the worst of a pair's passes, which add up to red.
    """

    risk: np.ndarray
    chance: np.ndarray
    red_chance: np.ndarray
    is_public: np.ndarray
    threshold: np.ndarray | float
    days_left: np.ndarray
    miss_m: np.ndarray
    lapsed: np.ndarray
    tca_s: np.ndarray | float = np.nan
    red_risk: np.ndarray | None = None
    deadline_days: np.ndarray | None = None
    in_doubt: np.ndarray | bool = False
    scale: np.ndarray | float = 0.0
    leads_passes: np.ndarray | bool = False


def go_by_pc_from(question: Question, threshold: float) -> float:
    """A model of public summaries is about reds, and must not raise the bar for the events that it cannot score."""
    return threshold if question is Question.FINAL_RISK else DEFAULT_THRESHOLD


def served_order(events: Contenders, limits: Limits, score: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return each event's Tier, and its place from 0, shared by ties. `score` orders events in place of their chance.

    Within a tier, the events of each scale come in turn. Those without a score go by Pc.
    """
    if score is None:
        score, scale = events.chance, np.broadcast_to(events.scale, events.risk.shape)
        red_score = np.where(events.is_public, events.chance, events.red_chance)
    else:
        red_score, scale = score, np.zeros(len(score), dtype=int)
    deadline_days = limits.deadline_days if events.deadline_days is None else events.deadline_days
    tier = _tiers(events, limits, events.days_left - deadline_days, score, scale)

    first_tca_s = np.fmin.reduce(np.append(events.tca_s, np.inf))
    to_tca = np.where(np.isnan(events.tca_s), events.days_left, (events.tca_s - first_tca_s) / DAY_S)
    score = np.select([tier == Tier.RED_DUE, tier == Tier.RED], [np.nan, red_score], score)
    for own in ((tier == Tier.RED) & (scale == each) for each in np.unique(scale[tier == Tier.RED])):
        score[own] = _filled_by_pc(score[own], events.risk[own])
    within_tier = np.select(
        [tier == Tier.RED_DUE, np.isnan(events.risk)], [to_tca - deadline_days, events.miss_m], -score
    )
    keys = np.nan_to_num([-events.risk, within_tier, np.where(np.isnan(score), -1, scale), tier], nan=np.inf)
    order = np.lexsort(keys)
    ordered, places = keys[:, order], np.zeros(len(order), dtype=int)
    places[order[1:]] = np.cumsum((ordered[:, 1:] != ordered[:, :-1]).any(axis=0))
    return tier, places


def may_be_set_aside(events: Contenders, limits: Limits) -> np.ndarray:
    """Tell which events are plainly green and have a chance. No other is ever set aside, however low its score."""
    return (events.risk < limits.yellow_risk) & np.isfinite(events.chance) & ~np.asarray(events.in_doubt)


def _tiers(
    events: Contenders, limits: Limits, days_to_deadline: np.ndarray, score: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    no_pc, no_chance, live = np.isnan(events.risk), np.isnan(events.chance), ~events.lapsed
    red = live & (events.risk >= (limits.red_risk if events.red_risk is None else events.red_risk))
    likely = np.zeros(len(score), dtype=bool)
    for own in (scale == each for each in np.unique(scale)):
        likely[own] = score[own] > _best_unlikely_green(score[own], events.risk[own] < limits.yellow_risk)
    # The first that holds applies, so these are not in the order of the tiers.
    conditions = {
        Tier.RED_DUE: red & (days_to_deadline < DUE_DAYS_BEFORE_DEADLINE) & (no_chance | ~events.is_public),
        Tier.RED: red,
        Tier.RED_TOGETHER: live & events.leads_passes,
        Tier.GO_BY_PC: live & ((no_chance & (events.risk >= events.threshold)) | (~no_pc & events.in_doubt)),
        Tier.CLOSE_WITHOUT_PC: live & no_pc & ((events.miss_m < CLOSE_MISS_M) | events.in_doubt),
        Tier.NEEDS_DATA: no_pc,
        Tier.LIKELY: likely,
        Tier.UNLIKELY: np.isfinite(score),
        Tier.YELLOW_WITHOUT_CHANCE: events.risk >= limits.yellow_risk,
    }
    return np.select(list(conditions.values()), list(map(int, conditions)), int(Tier.REST))


def _filled_by_pc(score: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Give each red without a score the best of those with no higher Pc, so that it stands above them all."""
    by_pc = np.lexsort((np.isnan(score), risk))
    best_so_far = np.empty(len(score))
    best_so_far[by_pc] = np.maximum.accumulate(np.nan_to_num(score[by_pc], nan=-1e9))
    return np.where(np.isnan(score), best_so_far, score)


def _best_unlikely_green(score: np.ndarray, is_green: np.ndarray) -> float:
    """The highest score of a green that is outside the top tenth. A yellow without a chance goes just above it."""
    scored = np.flatnonzero(np.isfinite(score))
    outside = scored[np.argsort(-score[scored], kind="stable")][len(scored) // 10 :]
    return float(score[outside[is_green[outside]]].max(initial=-np.inf))
