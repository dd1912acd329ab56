"""Replay a desk day by day, to see how many high-risk events a review budget catches, and how early.

Each morning the desk reviews the events that must be seen, such as reds, and those that have got worse since their last
review. Each uses a slot. Any slots that are left go to the first events in its order that have not been reviewed yet.

An event is caught if it is reviewed by its deadline, and its notice is how long before TCA it was first reviewed.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from beacon_core.errors import BeaconError
from beacon_core.evaluation.metrics import MIN_POSITIVES_TO_RESAMPLE
from beacon_core.formatting import format_lead_time
from beacon_core.model.bundle import Card
from beacon_core.model.calibration import base_rate_shift
from beacon_core.model.order import MUST_SEE, RankingInputs, Tier, may_be_set_aside, must_see_risk, queue_order
from beacon_core.policy.daily_scores import MAX_DAYS, DailyScores
from beacon_core.triage.settings import MAX_REVIEWS, Settings
from beacon_core.triage.worsening import MARKED_CHANCE_RISE, Steps, is_worse

USUAL_EVENTS_A_DAY, MAX_EVENTS_A_DAY = 50, 100_000
MAX_BUDGETS = 100
# Drawn traffic lasts long enough to bring each track of a positive twice, within these limits.
_DRAWS_OF_A_TRACK, _MIN_DAYS, _MAX_DAYS, _MAX_DRAWN = 2, 100, 1500, 50_000
# Busier traffic is replayed at this size, with the budget scaled to match.
_MAX_DRAWN_A_DAY = 300
_RESAMPLES = 2000


class Order(StrEnum):
    """The orders that are compared. The values are written by `beacon budget`."""

    QUEUE = "queue"
    PC = "pc"
    PC_AT_DEADLINE = "pc_at_deadline"  # each event is looked at only on the last morning before its deadline
    RANDOM = "random"


@dataclass(frozen=True, eq=False)
class BudgetReplay:
    """The result of a replay. `table` has a row for each order and budget, with these columns:

    - order, reviews_a_day: an Order and its budget.
    - caught: the share of all the positives that are caught. Those that are `late` count as missed.
    - notice_days: the mean notice of those that are caught.
    - reviews_used, reopened: the mean reviews a day, and how many of those are of events that had got worse.
    - queue_gain, queue_notice_gain: the queue's `caught` and `notice_days`, less this order's.
    - The _low and _high ends of the 95% intervals of `caught` and of both gains. They are NaN with too few positives.

    `positives` of the record's `all_positives` were replayed, which is all of them unless the traffic is thin. `late`
    is how many had no message by their deadline, and `reachable` the share that had one by their last morning before
    it. `base_rate` is that of drawn traffic, and None on the events' own calendar.
    """

    table: pd.DataFrame
    positives: int
    all_positives: int
    late: int
    reachable: float
    events_a_day: float
    days: int
    deadline_days: float
    base_rate: float | None

    @property
    def budgets(self) -> list[int]:
        return self.table["reviews_a_day"].unique().tolist()

    def nearest_budget(self, reviews_a_day: int) -> int:
        return min(self.budgets, key=lambda budget: abs(budget - reviews_a_day))

    def usual_budget(self, settings: Settings) -> int:
        """Return the budget to report first: the team's if it has set one, or else its share of the day's events."""
        if settings.reviews_a_day != Settings().reviews_a_day:
            return self.nearest_budget(settings.reviews_a_day)
        return self.nearest_budget(max(round(settings.review_percent / 100 * self.events_a_day), 1))

    def at(self, reviews_a_day: int) -> pd.DataFrame:
        """Return the rows of one budget, indexed by order."""
        return self.table[self.table["reviews_a_day"] == reviews_a_day].set_index("order")

    def needed(self, order: Order, share: float) -> int | None:
        """Return the smallest budget with which an order catches a share of the positives, or None if none does."""
        enough = self.table[(self.table["order"] == order) & (self.table["caught"] >= share - 1e-9)]
        return int(enough["reviews_a_day"].min()) if len(enough) else None


class _Traffic(NamedTuple):
    """The events that a desk meets. `events` are rows of `DailyScores.tracks`, each with its `track` and `last_day`.

    Results are counted on the `days`. `scale` is the traffic's size as a share of the size that was asked for.
    """

    events: pd.DataFrame
    days: np.ndarray
    scale: float = 1.0


class _Outcome(NamedTuple):
    """What one order does. `notice` has shape (events, budgets), and is NaN if missed. The rest are means a day."""

    notice: np.ndarray
    reviews_used: np.ndarray
    reopened: np.ndarray


def usual_budgets(events_a_day: float) -> range:
    """Return evenly spaced budgets, from none up to half of the day's events, or to 30 if that is more."""
    most = int(np.clip(events_a_day / 2, 30, MAX_REVIEWS))
    return range(0, most + 1, math.ceil(most / MAX_BUDGETS))


def check_replay(budgets: list[float], events_a_day: int | None, deadline_hours: float | None) -> None:
    if len(budgets) > MAX_BUDGETS or not all(0 <= each <= MAX_REVIEWS and each % 1 == 0 for each in budgets):
        raise BeaconError(f"Give at most {MAX_BUDGETS} budgets, each a whole number from 0 to {MAX_REVIEWS:,}.")
    if events_a_day is not None and not 1 <= events_a_day <= MAX_EVENTS_A_DAY:
        raise BeaconError(f"The events a day must be from 1 to {MAX_EVENTS_A_DAY:,}.")
    if deadline_hours is not None and not 0 <= deadline_hours <= 168:
        raise BeaconError("The deadline must be from 0 to 168 hours before TCA.")


def why_too_late(scores: DailyScores, deadline_hours: float) -> str:
    """Return why the data cannot show a deadline this near to TCA; empty if it can."""
    if deadline_hours / 24 >= scores.nearest_days:
        return ""
    return (
        f"The messages{scores.source and ' of '}{scores.source} stop {format_lead_time(scores.nearest_days)} before "
        f"TCA, so a deadline of {deadline_hours:g} h cannot be replayed on them."
    )


def replay_budgets(
    scores: DailyScores,
    card: Card,
    settings: Settings,
    *,
    base_rate: float,
    events_a_day: int = USUAL_EVENTS_A_DAY,
    budgets: tuple[int, ...] = (),
) -> BudgetReplay:
    """Replay every order at every budget, under the limits and the deadline in the settings.

    Events that have a calendar are replayed on it. From others, `events_a_day` are drawn, at the `base_rate`.
    """
    if reason := why_too_late(scores, settings.deadline_hours):
        raise BeaconError(reason)
    traffic = _own_calendar(scores) if scores.has_calendar else _draw(scores.tracks, events_a_day, base_rate)
    events, deadline_days = traffic.events, settings.limits.deadline_days
    a_day = events["last_day"].isin(traffic.days).sum() / len(traffic.days) if scores.has_calendar else events_a_day
    reviews_a_day = np.array(sorted(set(budgets or usual_budgets(a_day))))

    mornings = _mornings(scores, events, deadline_days, base_rate)
    outcomes = {order: _run_desk(order, mornings, traffic, reviews_a_day, card, settings) for order in Order}
    positives = events[(events["label"] == 1) & events["last_day"].isin(traffic.days)]
    is_late = ~(positives.groupby("event")["first_days"].first() >= deadline_days)
    is_reachable = positives.index.to_series().isin(mornings["place"])
    return BudgetReplay(
        table=_summarise(outcomes, positives, reviews_a_day),
        positives=len(is_late),
        all_positives=scores.tracks["event"][scores.tracks["label"] == 1].nunique(),
        late=int(is_late.sum()),
        reachable=float(is_reachable.groupby(positives["event"]).mean().mean()),
        events_a_day=float(a_day),
        days=len(traffic.days),
        deadline_days=deadline_days,
        base_rate=None if scores.has_calendar else base_rate,
    )


def _own_calendar(scores: DailyScores) -> _Traffic:
    """Return the events on their own dates. A day counts if any event was open, up to the last that has finished."""
    events = scores.tracks.reset_index(names="track")
    open_days = events["last_day"].to_numpy()[scores.mornings["track"]] - scores.mornings["days_earlier"]
    days = np.union1d(open_days, events["last_day"])
    # Shuffled, so that ties do not go by the order of the file.
    events = events.sample(frac=1, random_state=0, ignore_index=True)
    return _Traffic(events, days[days <= events["last_day"][events["label"].notna()].max()])


def _draw(tracks: pd.DataFrame, events_a_day: int, base_rate: float) -> _Traffic:
    """Return traffic that is drawn from the tracks. Routine ones come at random, and positives in turn.

    The queue is thin on the first and last days, so MAX_DAYS more at each end are replayed and not counted.
    """
    random, a_day = np.random.default_rng(0), min(events_a_day, _MAX_DRAWN_A_DAY)
    positives = tracks[tracks["label"] == 1].sample(frac=1, random_state=0)
    in_turn = positives.index[np.argsort(positives.groupby("event").cumcount(), kind="stable")]
    wanted_days = np.ceil(_DRAWS_OF_A_TRACK * len(positives) / (base_rate * a_day))
    days = int(np.clip(wanted_days, _MIN_DAYS, min(_MAX_DAYS, _MAX_DRAWN // a_day)))

    last_day = np.repeat(np.arange(-MAX_DAYS, days + MAX_DAYS), a_day)
    track = random.choice(tracks.index[tracks["label"] == 0], len(last_day))
    is_counted = (last_day >= 0) & (last_day < days)
    for places in (np.flatnonzero(is_counted), np.flatnonzero(~is_counted)):
        chosen = random.choice(places, int(np.ceil(base_rate * len(places))), replace=False)
        track[chosen] = np.resize(in_turn, len(chosen))
    events = tracks.loc[track].reset_index(names="track").assign(last_day=last_day)
    return _Traffic(events, np.arange(days), a_day / events_a_day)


def _mornings(scores: DailyScores, events: pd.DataFrame, deadline_days: float, base_rate: float) -> pd.DataFrame:
    """Return a row for each event and each morning up to its deadline, in order of `day`.

    It adds `place` (the event's row in `events`), `days_left` and `previous_risk` to `DailyScores.mornings`.
    """
    rows = events[["track", "last_morning", "last_day"]].reset_index(names="place").merge(scores.mornings)
    rows = rows.assign(
        day=rows["last_day"] - rows["days_earlier"],
        days_left=rows["last_morning"] + rows["days_earlier"],
        chance=expit(logit(rows["chance"].astype(float)) + base_rate_shift(scores.base_rate, base_rate)),
    )
    rows = rows[rows["days_left"] >= deadline_days].sort_values(["day", "place"], ignore_index=True)
    return rows.assign(previous_risk=rows.groupby("place")["risk"].shift())


def _run_desk(
    order: Order, mornings: pd.DataFrame, traffic: _Traffic, budgets: np.ndarray, card: Card, settings: Settings
) -> _Outcome:
    """Work through the mornings in one order, for all budgets at once: each is a column of the arrays."""
    if order is not Order.QUEUE:
        mornings = mornings.assign(chance=np.nan)
    if order is Order.PC_AT_DEADLINE:
        mornings = mornings[mornings["days_left"] < settings.limits.deadline_days + 1]
    # Without a model, only a red must be seen. With one, so must an event that may be high-risk and has no chance.
    threshold = must_see_risk(card.target, card.threshold) if order is Order.QUEUE else np.inf
    columns = {name: values.to_numpy() for name, values in mornings.items()}
    notice, seen_risk, seen_chance = np.full((3, len(traffic.events), len(budgets)), np.nan)
    used, reopened = np.zeros((2, len(budgets)))
    random, counted_days = np.random.default_rng(0), set(traffic.days.tolist())

    starts = np.flatnonzero(np.diff(columns["day"].astype(float), prepend=-np.inf, append=np.inf))
    for start, end in pairwise(starts):
        today = {name: values[start:end] for name, values in columns.items()}
        places, must_see, may_use_a_slot = _rank(today, threshold, settings)
        ranked = random.permutation(len(places)) if order is Order.RANDOM else np.argsort(places, kind="stable")
        event, day = today["place"][ranked], today["day"][0]
        risk, peak, previous, chance, days_left = (
            today[name][ranked, None] for name in ("risk", "peak_risk", "previous_risk", "chance", "days_left")
        )

        is_waiting = np.isnan(notice[event])
        band_worsened, pc_rose = is_worse(Steps(seen_risk[event], previous, peak), seen_risk[event], settings)
        is_reopened = ~is_waiting & (band_worsened | pc_rose | (chance - seen_chance[event] >= MARKED_CHANCE_RISE))
        is_forced = (is_waiting & must_see[ranked, None]) | is_reopened
        # A scaled budget is a fraction, which is kept over the days.
        slots = np.floor(budgets * traffic.scale * (day + 1)) - np.floor(budgets * traffic.scale * day)
        is_next = is_waiting & ~is_forced & may_use_a_slot[ranked, None]
        is_reviewed = is_forced | (is_next & (is_next.cumsum(axis=0) <= slots - is_forced.sum(axis=0)))

        notice[event] = np.where(is_reviewed & is_waiting, days_left, notice[event])
        seen_risk[event] = np.where(is_reviewed, risk, seen_risk[event])
        seen_chance[event] = np.where(is_reviewed, chance, seen_chance[event])
        if day in counted_days:
            used += is_reviewed.sum(axis=0)
            reopened += is_reopened.sum(axis=0)
    per_day = len(traffic.days) * traffic.scale
    return _Outcome(notice, used / per_day, reopened / per_day)


def _rank(today: dict[str, np.ndarray], threshold: float, settings: Settings) -> tuple[np.ndarray, ...]:
    """Return for one morning's events their places in the queue, which must be seen, and which may be given a slot."""
    inputs = RankingInputs(
        risk=today["risk"],
        chance=today["chance"],
        red_chance=today["chance"],  # all reds are reviewed, so their order does not matter
        is_public=np.zeros(len(today["risk"]), dtype=bool),
        threshold=threshold,
        days_left=today["days_left"],
        miss_m=today["miss_m"],
        lapsed=today["lapsed"],
        may_hide_red=today["may_hide_red"],
    )
    tier, places = queue_order(inputs, settings.limits)
    is_set_aside = today["below_floor"] & may_be_set_aside(inputs, settings.limits)
    return places, np.isin(tier, MUST_SEE), ~is_set_aside & (tier != Tier.NEEDS_DATA)


def _summarise(outcomes: dict[Order, _Outcome], positives: pd.DataFrame, budgets: np.ndarray) -> pd.DataFrame:
    """Return `BudgetReplay.table`. Each positive counts once, however often it was drawn."""
    weights = _resampled_weights(positives)
    caught, notice = {}, {}
    for order, outcome in outcomes.items():
        days = outcome.notice[positives.index]
        caught[order] = weights @ np.isfinite(days)
        notice[order] = weights @ np.nan_to_num(days) / np.where(caught[order] > 0, caught[order], np.nan)

    def with_interval(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        low, high = pd.DataFrame(values[1:]).quantile([0.025, 0.975]).to_numpy()
        return {name: values[0], f"{name}_low": low, f"{name}_high": high}

    tables = [
        pd.DataFrame(
            {
                "order": order.value,
                "reviews_a_day": budgets,
                "caught": caught[order][0],
                "notice_days": notice[order][0],
                **with_interval("caught", caught[order]),
                **with_interval("queue_gain", caught[Order.QUEUE] - caught[order]),
                **with_interval("queue_notice_gain", notice[Order.QUEUE] - notice[order]),
                "reviews_used": outcome.reviews_used,
                "reopened": outcome.reopened,
            }
        )
        for order, outcome in outcomes.items()
    ]
    return pd.concat(tables, ignore_index=True).round(6)


def _resampled_weights(positives: pd.DataFrame) -> np.ndarray:
    """Return rows of weights for the positives, each adding up to 1: plain ones, then a bootstrap of whole pairs."""
    once_an_event = 1 / positives.groupby("event")["event"].transform("size").to_numpy()
    pair, pairs = pd.factorize(positives["pair"])
    resamples = _RESAMPLES if len(pairs) >= MIN_POSITIVES_TO_RESAMPLE else 0
    counts = np.random.default_rng(0).multinomial(len(pairs), np.full(len(pairs), 1 / len(pairs)), resamples)
    weights = np.vstack([np.ones(len(pairs)), counts])[:, pair] * once_an_event
    return weights / weights.sum(axis=1, keepdims=True)
