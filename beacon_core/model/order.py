"""The order of the queue, and the floor below which a green event is set aside.

Events are first put in tiers, and then sorted within each tier. The top tiers depend on the Pc and the quality of the
data, so a low chance from a model can never bury an event whose own message is alarming.

A floor is a score that few high-risk events ever fell below. `fit_floors` finds one for each day before TCA.
"""

from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from beacon_core.events.governing import CLOSE_MISS_M
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import DAY_S, DEFAULT_THRESHOLD, RED_PC, YELLOW_PC

# A decision is due from a day before its deadline, which by default is a day before TCA.
DUE_DAYS_BEFORE_DEADLINE = 1.0

MAX_SHARE_BELOW, CONFIDENCE = 0.10, 0.95

# One floor for each whole day before TCA, from 0. It is None where training had too few positives to set one.
Floors = list[float | None]


class ReviewRule(StrEnum):
    """The rule that puts an event under review. Written tables also give `unscored` for an event that needs data."""

    RED = "red"
    GO_BY_PC = "go by Pc"
    UNSCORED = "unscored"
    BUDGET = "budget"
    UNCERTAIN = "uncertain"


class Tier(IntEnum):
    """The sections of the queue, from the top."""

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
TIER_RULES = {
    Tier.RED_DUE: ReviewRule.RED,
    Tier.RED: ReviewRule.RED,
    Tier.RED_TOGETHER: ReviewRule.GO_BY_PC,
    Tier.GO_BY_PC: ReviewRule.GO_BY_PC,
    Tier.CLOSE_WITHOUT_PC: ReviewRule.UNSCORED,
    Tier.NEEDS_DATA: ReviewRule.UNSCORED,
}


@dataclass(frozen=True)
class Limits:
    """The limits of the red and yellow bands in log10 Pc, and how long before TCA a decision must be made."""

    red_risk: float = float(np.log10(RED_PC))
    yellow_risk: float = float(np.log10(YELLOW_PC))
    deadline_days: float = 1.0


@dataclass(frozen=True)
class RankingInputs:
    """What the order of the queue depends on. Each array has one entry for each event.

    - risk: the governing log10 Pc, or NaN.
    - chance: the model's chance or any score that rises with it, or NaN. `red_chance` is the chance of ending red.
    - is_public: whether the event's model is one of public summaries.
    - threshold: the risk from which an event without a chance must be reviewed.
    - tca_s: the TCA in seconds. Deadlines are compared by it, or by `days_left` where it is NaN.
    - red_risk, deadline_days: each event's own limits, which replace the general ones.
    - may_hide_red: whether a quality flag could be hiding a red. Such an event must be reviewed, whatever its Pc.
    - scale: a number shared by the events whose chances are comparable, being of the same outcome.
    - leads_passes: whether it is the worst of a pair's passes, and their Pcs add up to red.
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
    may_hide_red: np.ndarray | bool = False
    scale: np.ndarray | float = 0.0
    leads_passes: np.ndarray | bool = False


def must_see_risk(target: PredictionTarget, threshold: float) -> float:
    """Return the risk from which an event without a chance must be reviewed.

    A model of public summaries has a high threshold, which must not hide the events that it cannot score.
    """
    return threshold if target is PredictionTarget.FINAL_RISK else DEFAULT_THRESHOLD


def queue_order(
    events: RankingInputs, limits: Limits, score: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each event's Tier, and its place from 0. Tied events share a place.

    Within a tier, events are grouped by scale, and then sorted by chance and by Pc. Reds that are due go by their
    deadline instead, and events without a Pc by their miss distance. `score`, if given, replaces the chances.
    """
    if score is None:
        score, scale = events.chance, np.broadcast_to(events.scale, events.risk.shape)
        red_score = np.where(events.is_public, events.chance, events.red_chance)
    else:
        red_score, scale = score, np.zeros(len(score), dtype=int)
    deadline_days = limits.deadline_days if events.deadline_days is None else events.deadline_days
    tier = _tiers(events, limits, events.days_left - deadline_days, score, scale)
    is_due, is_red = tier == Tier.RED_DUE, tier == Tier.RED

    score = np.select([is_due, is_red], [np.nan, red_score], score)
    for each in np.unique(scale[is_red]):
        own = is_red & (scale == each)
        score[own] = _filled_by_pc(score[own], events.risk[own])
    first_tca_s = np.fmin.reduce(np.append(events.tca_s, np.inf))
    to_tca = np.where(np.isnan(events.tca_s), events.days_left, (events.tca_s - first_tca_s) / DAY_S)
    within_tier = np.select([is_due, np.isnan(events.risk)], [to_tca - deadline_days, events.miss_m], -score)

    keys = np.nan_to_num([-events.risk, within_tier, np.where(np.isnan(score), -1, scale), tier], nan=np.inf)
    order = np.lexsort(keys)  # by the last key first
    differs_from_previous = (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0)
    places = np.zeros(len(order), dtype=int)
    places[order[1:]] = np.cumsum(differs_from_previous)
    return tier, places


def may_be_set_aside(events: RankingInputs, limits: Limits) -> np.ndarray:
    """Return a mask of the events that the floor may apply to: green, with a chance, and not in doubt."""
    return (events.risk < limits.yellow_risk) & np.isfinite(events.chance) & ~np.asarray(events.may_hide_red)


def tolerance_rank(count: int, max_share_below: float = MAX_SHARE_BELOW) -> int:
    """Return the rank, from 1, of the draw that is a lower tolerance limit (Wilks, 1941), or 0 if none is.

    It is the largest k for which, with 95% confidence, at most `max_share_below` of the population lies below the k-th
    lowest of `count` draws. For a share of 0.1, the rank is 0 with 28 draws and 1 with 29.
    """
    ranks = np.arange(1, count + 1)
    return int((betaincinv(ranks, count - ranks + 1, CONFIDENCE) <= max_share_below).sum())


def fit_floors(score: np.ndarray, days: np.ndarray, pair: np.ndarray) -> Floors:
    """Fit the floors on the positives' out-of-bag scores. On each day, a pair counts once, by its lowest score."""
    floors: Floors = []
    for day in range(int(days.max()) + 1):
        that_day = np.floor(days) == day
        lowest = np.sort(pd.Series(score[that_day]).groupby(pair[that_day]).min())
        rank = tolerance_rank(len(lowest))
        floors.append(float(lowest[rank - 1]) if rank else None)
    return floors


def is_below_floor(floors: Floors, score: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Return a mask of the scores below the floor for their lead time. It is False for NaN, or if there is no floor."""
    below = np.zeros(len(score), dtype=bool)
    for day, floor in enumerate(floors):
        if floor is not None:
            below |= (np.floor(days) == day) & (score < floor)
    return below


def describe_set_aside(events: int) -> str:
    one_in = 1 / MAX_SHARE_BELOW
    return f"{events:,} set aside; in tests, at most 1 in {one_in:.0f} events that ended high-risk stood this low."


def _tiers(
    events: RankingInputs, limits: Limits, days_to_deadline: np.ndarray, score: np.ndarray, scale: np.ndarray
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
        Tier.GO_BY_PC: live & ((no_chance & (events.risk >= events.threshold)) | (~no_pc & events.may_hide_red)),
        Tier.CLOSE_WITHOUT_PC: live & no_pc & ((events.miss_m < CLOSE_MISS_M) | events.may_hide_red),
        Tier.NEEDS_DATA: no_pc,
        Tier.LIKELY: likely,
        Tier.UNLIKELY: np.isfinite(score),
        Tier.YELLOW_WITHOUT_CHANCE: events.risk >= limits.yellow_risk,
    }
    return np.select(list(conditions.values()), list(map(int, conditions)), int(Tier.REST))


def _filled_by_pc(score: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Fill each missing score with the best score of any event whose Pc is no higher, so that it ranks above them."""
    by_pc = np.lexsort((np.isnan(score), risk))
    best_so_far = np.empty(len(score))
    best_so_far[by_pc] = np.maximum.accumulate(np.nan_to_num(score[by_pc], nan=-1e9))
    return np.where(np.isnan(score), best_so_far, score)


def _best_unlikely_green(score: np.ndarray, is_green: np.ndarray) -> float:
    """Return the highest score of a green event outside the top tenth. Events that score higher are LIKELY."""
    scored = np.flatnonzero(np.isfinite(score))
    outside = scored[np.argsort(-score[scored], kind="stable")][len(scored) // 10 :]
    return float(score[outside[is_green[outside]]].max(initial=-np.inf))
