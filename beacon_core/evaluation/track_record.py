"""How a model has done on the user's own finished events, since a model that is right elsewhere may be wrong here."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from beacon_core.evaluation import held_out, metrics
from beacon_core.evaluation.evidence import with_served_chances
from beacon_core.evaluation.methods import simple_rules
from beacon_core.evaluation.verdict import ENOUGH, Tally, Verdict
from beacon_core.events.timeline import STUDY_HORIZONS, lack_of_support
from beacon_core.model.bundle import Model
from beacon_core.model.calibration import base_rate_shift
from beacon_core.model.examples import LAST_DAY_HORIZONS, Examples
from beacon_core.model.order import Limits

LOWEST_RATE, HIGHEST_RATE = 0.0001, 0.99
_MOST_MONTHS = 24


@dataclass(frozen=True)
class Contest:
    """Average precision of the queue and of a rival order, and the 95% interval of their difference."""

    queue: float
    rival: float
    low: float
    high: float

    @classmethod
    def of(cls, rows: pd.DataFrame, rival: pd.Series) -> "Contest":
        truth, ours, theirs = rows["label"].to_numpy(), rows["served"].to_numpy(), rival.to_numpy()
        if truth.all() or not truth.any():
            return cls(np.nan, np.nan, np.nan, np.nan)
        _, low, high = metrics.resampled_gain(metrics.average_precision, truth, rows["pair"].to_numpy(), ours, theirs)
        return cls(metrics.average_precision(truth, ours), metrics.average_precision(truth, theirs), low, high)

    @property
    def gain(self) -> tuple[float, float, float]:
        return self.queue - self.rival, self.low, self.high

    @property
    def is_clearly_lost(self) -> bool:
        return self.high < 0


@dataclass(frozen=True, eq=False)
class Record:
    """One model's events at one horizon.

    `rows` are held-out scores with their served chances, month (empty without dates) and in_training.
    """

    model: Model
    horizon: str
    base_rate: float
    red_risk: float
    rows: pd.DataFrame

    @cached_property
    def verdict(self) -> Verdict:
        return Verdict.of(self.rows, self.horizon)

    @property
    def tally(self) -> Tally:
        return self.verdict.whole

    @cached_property
    def contests(self) -> dict[str, Contest]:
        """By simple rule, the best first."""
        rows = self.rows
        rules = simple_rules(self.model.question)
        return {rule: Contest.of(rows, rows[rule]) for rule in rules}

    @cached_property
    def months(self) -> dict[str, "Record"]:
        """By month, or by year where the months are too many to read."""
        dated = self.rows[self.rows["month"] != ""]
        period = dated["month"].str[:4] if dated["month"].nunique() > _MOST_MONTHS else dated["month"]
        return {month: replace(self, rows=rows) for month, rows in dated.groupby(period)}

    @property
    def positives(self) -> int:
        return int(self.rows["label"].sum())

    @property
    def positives_needed(self) -> int:
        return max(ENOUGH - self.positives, 0)

    @property
    def events_needed(self) -> int:
        """At the rate seen so far, which starts from one positive at the assumed base rate."""
        rate = (self.positives + 1) / (len(self.rows) + 1 / self.base_rate)
        return math.ceil(self.positives_needed / rate)

    def fitting_base_rate(self) -> float:
        """Return the rate at which the chances add up to the positives seen.

        A few positives may be few by luck. They then lower it only to halfway up their interval.
        """
        from scipy.optimize import brentq  # slow to import, and the queue does not need it

        odds, tally = logit(self.rows["chance"].dropna().to_numpy()), self.tally
        is_lowered_on_few = tally.seen < min(ENOUGH, tally.expected)
        target = min((tally.seen + tally.high) / 2, tally.expected) if is_lowered_on_few else tally.seen

        def excess(rate: float) -> float:
            return expit(odds + base_rate_shift(self.base_rate, rate)).sum() - target

        if excess(LOWEST_RATE) >= 0:
            return LOWEST_RATE
        if excess(HIGHEST_RATE) <= 0:
            return HIGHEST_RATE
        return float(f"{brentq(excess, LOWEST_RATE, HIGHEST_RATE):.3g}")


def graded_horizons(model: Model, examples: Examples) -> list[str]:
    """Those that the events support and the model serves, the nearest to TCA first."""
    found = []
    for horizon in STUDY_HORIZONS:
        days = examples.facts["days"].to_numpy()[examples.at[horizon]]
        served = horizon == "early" or float(horizon) >= math.floor(model.card.domain.nearest_days)
        if served and lack_of_support(horizon, days) is None:
            found.append(horizon)
    return found


def grade(model: Model, examples: Examples, horizon: str, base_rate: float, limits: Limits) -> Record:
    """Each event as the queue would have shown it then. One that was in training is scored out of bag."""
    predictor, snapshots = model.predictor, examples.at[horizon]
    rows = held_out.held_out_scores(predictor, examples, snapshots, base_rate, limits)
    event = examples.event[snapshots]
    rows = with_served_chances(rows, predictor.member_probabilities(rows["ensemble"].to_numpy(dtype=float), base_rate))
    rows = rows.assign(
        month=month_of(examples.tca).array.take(event), in_training=predictor.ensemble.trained_on(examples.key[event])
    )
    return Record(model, horizon, base_rate, limits.red_risk, rows)


def deciding_horizon(horizons: list[str]) -> str:
    """Return the one that a model is judged at: the nearest to TCA that is before the last day, as decisions are."""
    return min(horizons, key=lambda horizon: horizon in LAST_DAY_HORIZONS)


def month_of(moments: pd.Series) -> pd.Series:
    return moments.dt.strftime("%Y-%m").astype("str").fillna("")
