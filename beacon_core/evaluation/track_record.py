"""How a model has done on the user's own finished events, since a model that is right elsewhere may be wrong here."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from beacon_core.evaluation import held_out, metrics
from beacon_core.evaluation.methods import simple_rules
from beacon_core.evaluation.reliability import share_interval
from beacon_core.events.timeline import STUDY_HORIZONS, lack_of_support
from beacon_core.model.bundle import Model
from beacon_core.model.calibration import base_rate_shift
from beacon_core.model.domain import Withheld, withheld_reasons
from beacon_core.model.examples import Examples
from beacon_core.model.order import Limits

# On a long record any small error is clear. Only one of at least this factor is worth a warning.
MATERIAL_FACTOR = 1.25
ENOUGH = metrics.LEAST_TO_RESAMPLE
LOWEST_RATE, HIGHEST_RATE = 0.0001, 0.99


@dataclass(frozen=True)
class Tally:
    """Of some events that had a chance: the sum of those chances, and the positives seen, with their 95% interval.

    The counts are whole, unless events are shared between splits.
    """

    events: float
    expected: float
    seen: float
    low: float
    high: float

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Tally":
        rows = rows[rows["chance"].notna()]
        return cls.from_counts(len(rows), float(rows["chance"].sum()), int(rows["label"].sum()))

    @classmethod
    def from_counts(cls, events: float, expected: float, seen: float) -> "Tally":
        low, high = share_interval(np.array(seen), np.array(events - seen))
        return cls(events, expected, seen, float(low * events), float(high * events))

    @property
    def is_outside_interval(self) -> bool:
        return not self.low <= self.expected <= self.high

    @property
    def is_telling(self) -> bool:
        return self.is_clearly_off or max(self.expected, self.seen) >= ENOUGH

    @property
    def is_clearly_off(self) -> bool:
        larger, smaller = max(self.expected, self.seen), min(self.expected, self.seen)
        return self.is_outside_interval and larger >= MATERIAL_FACTOR * smaller


@dataclass(frozen=True)
class Contest:
    """Average precision of the queue and of a rival order, and the 95% interval of their difference."""

    queue: float
    rival: float
    low: float
    high: float

    @classmethod
    def of(cls, label: pd.Series, queue: pd.Series, rival: pd.Series) -> "Contest":
        truth, ours, theirs = label.to_numpy(), queue.to_numpy(), rival.to_numpy()
        if truth.all() or not truth.any():
            return cls(np.nan, np.nan, np.nan, np.nan)
        _, low, high = metrics.resampled_gain(metrics.average_precision, truth, ours, theirs)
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

    `rows` has label, month (empty without dates), red, in_training, chance (NaN where the queue gave none), served,
    and a score for each simple rule.
    """

    model: Model
    horizon: str
    base_rate: float
    rows: pd.DataFrame

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.rows)

    @cached_property
    def tally_of_reds(self) -> Tally:
        """Errors on reds and on the others can cancel, and those on reds matter most."""
        return Tally.of(self.rows[self.rows["red"]])

    @cached_property
    def contests(self) -> dict[str, Contest]:
        """By simple rule, the best first."""
        rows = self.rows
        rules = simple_rules(self.model.question)
        return {rule: Contest.of(rows["label"], rows["served"], rows[rule]) for rule in rules}

    @cached_property
    def months(self) -> dict[str, "Record"]:
        dated = self.rows[self.rows["month"] != ""]
        return {month: Record(self.model, self.horizon, self.base_rate, rows) for month, rows in dated.groupby("month")}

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
        """The one at which the chances add up to the positives seen, or to half of one if there were none."""
        from scipy.optimize import brentq  # slow to import, and the queue does not need it

        odds = logit(self.rows["chance"].dropna().to_numpy())

        def excess(rate: float) -> float:
            return expit(odds + base_rate_shift(self.base_rate, rate)).sum() - max(self.tally.seen, 0.5)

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
    facts, event = examples.facts.iloc[snapshots], examples.event[snapshots]
    chance = predictor.member_probabilities(rows["ensemble"].to_numpy(dtype=float), base_rate)
    rows = rows.assign(
        month=month_of(examples.tca).array.take(event),
        red=facts["standing"].to_numpy() >= limits.red_risk,
        in_training=predictor.ensemble.trained_on(examples.key[event]),
        chance=np.where(withheld_reasons(facts, predictor.domain) == Withheld.NO, chance, np.nan),
    )
    return Record(model, horizon, base_rate, rows)


def month_of(moments: pd.Series) -> pd.Series:
    return moments.dt.strftime("%Y-%m").astype("str").fillna("")
