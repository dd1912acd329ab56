"""How a model has done on the user's own finished events, since a model that is right elsewhere may be wrong here.

`make_track_record` scores the events and returns a `TrackRecord`. The other functions turn it into sentences and
tables, or compare the records of two models.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from beacon_core.evaluation import held_out, metrics
from beacon_core.evaluation.evidence import RULE_LABELS, simple_rules, with_queue_chances
from beacon_core.evaluation.reliability import MIN_POSITIVES, CalibrationVerdict, OutcomeTally, format_amount
from beacon_core.evaluation.wording import describe_gain, format_gain, training_sentence
from beacon_core.events.timeline import STUDY_HORIZONS, why_horizon_unsupported
from beacon_core.formatting import format_count
from beacon_core.model.bundle import Model
from beacon_core.model.calibration import base_rate_shift
from beacon_core.model.examples import LAST_DAY_HORIZONS, Examples
from beacon_core.model.order import Limits

LOWEST_RATE, HIGHEST_RATE = 0.0001, 0.99
_MAX_MONTHS = 24


@dataclass(frozen=True)
class Comparison:
    """The PR-AUC of the queue and of a rival order, and the 95% interval of the queue's minus the rival's."""

    queue: float
    rival: float
    low: float
    high: float

    @classmethod
    def of(cls, rows: pd.DataFrame, rival: pd.Series) -> "Comparison":
        truth, ours, theirs = rows["label"].to_numpy(), rows["served"].to_numpy(), rival.to_numpy()
        if truth.all() or not truth.any():
            return cls(np.nan, np.nan, np.nan, np.nan)
        _, low, high = metrics.resampled_gain(metrics.average_precision, truth, rows["pair"].to_numpy(), ours, theirs)
        return cls(metrics.average_precision(truth, ours), metrics.average_precision(truth, theirs), low, high)

    @property
    def gain(self) -> tuple[float, float, float]:
        """The queue's PR-AUC less the rival's, and the low and high ends of its 95% interval."""
        return self.queue - self.rival, self.low, self.high

    @property
    def is_clearly_worse(self) -> bool:
        return self.high < 0


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """One model's results on finished events, at one horizon.

    `rows` has the columns of `held_out_scores`, and chance, red_chance, month ("" without dates) and in_training.
    """

    model: Model
    horizon: str
    base_rate: float
    red_risk: float
    rows: pd.DataFrame

    @cached_property
    def verdict(self) -> CalibrationVerdict:
        return CalibrationVerdict.of(self.rows, self.horizon)

    @property
    def tally(self) -> OutcomeTally:
        return self.verdict.whole

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """The queue's comparison with each simple rule, the best rule first."""
        return {rule: Comparison.of(self.rows, self.rows[rule]) for rule in simple_rules(self.model.target)}

    @cached_property
    def months(self) -> dict[str, "TrackRecord"]:
        """The record of each month, or of each year if there are more than 24 months."""
        dated = self.rows[self.rows["month"] != ""]
        period = dated["month"].str[:4] if dated["month"].nunique() > _MAX_MONTHS else dated["month"]
        return {month: replace(self, rows=rows) for month, rows in dated.groupby(period)}

    @property
    def positives(self) -> int:
        return int(self.rows["label"].sum())

    @property
    def positives_needed(self) -> int:
        """How many more high-risk events it takes to judge the model."""
        return max(MIN_POSITIVES - self.positives, 0)

    @property
    def events_needed(self) -> int:
        """How many more events should bring `positives_needed`, at the rate seen so far.

        That rate is smoothed by a prior of one positive at the assumed base rate.
        """
        rate = (self.positives + 1) / (len(self.rows) + 1 / self.base_rate)
        return math.ceil(self.positives_needed / rate)

    def fit_base_rate(self) -> float:
        """Return the base rate at which the chances would add up to the positives seen.

        Under 20 positives may be too few by luck, so they lower the rate only as far as halfway up their interval. With
        8 expected and 1 seen, whose interval reaches 5.6, the chances are made to add up to 3.3.
        """
        from scipy.optimize import brentq  # slow to import, and the queue does not need it

        odds, tally = logit(self.rows["chance"].dropna().to_numpy()), self.tally
        is_lowered_on_few = tally.seen < min(MIN_POSITIVES, tally.expected)
        target = min((tally.seen + tally.high) / 2, tally.expected) if is_lowered_on_few else tally.seen

        def excess(rate: float) -> float:
            return expit(odds + base_rate_shift(self.base_rate, rate)).sum() - target

        if excess(LOWEST_RATE) >= 0:
            return LOWEST_RATE
        if excess(HIGHEST_RATE) <= 0:
            return HIGHEST_RATE
        return float(f"{brentq(excess, LOWEST_RATE, HIGHEST_RATE):.3g}")


def track_record_horizons(model: Model, examples: Examples) -> list[str]:
    """Return the horizons that the events support and the model gives chances at, the nearest to TCA first."""
    found = []
    for horizon in STUDY_HORIZONS:
        days = examples.facts["days"].to_numpy()[examples.at[horizon]]
        in_domain = horizon == "early" or float(horizon) >= math.floor(model.card.domain.nearest_days)
        if in_domain and why_horizon_unsupported(horizon, days) is None:
            found.append(horizon)
    return found


def make_track_record(model: Model, examples: Examples, horizon: str, base_rate: float, limits: Limits) -> TrackRecord:
    """Score each event as the queue would have at the horizon. One that was in training is scored out of bag."""
    predictor, snapshots = model.predictor, examples.at[horizon]
    rows = held_out.held_out_scores(predictor, examples, snapshots, base_rate, limits)
    event = examples.event[snapshots]
    rows = with_queue_chances(rows, predictor.member_probabilities(rows["ensemble"].to_numpy(dtype=float), base_rate))
    rows["month"] = month_of(examples.tca).array.take(event)
    rows["in_training"] = predictor.ensemble.trained_on(examples.key[event])
    return TrackRecord(model, horizon, base_rate, limits.red_risk, rows)


def decision_horizon(horizons: list[str]) -> str:
    """Return the horizon to judge a model at: the first listed outside the last day, as decisions come before that."""
    return min(horizons, key=lambda horizon: horizon in LAST_DAY_HORIZONS)


def month_of(moments: pd.Series) -> pd.Series:
    """Return each time as "YYYY-MM", or "" where it is missing."""
    return moments.dt.strftime("%Y-%m").astype("str").fillna("")


def queue_warning(record: TrackRecord) -> str | None:
    """Return a one-line warning if the chances are clearly off or a simple rule clearly ranks better, or else None."""
    faults = [f"its {record.verdict.fault}"] if record.verdict.fault else []
    if winners := [RULE_LABELS[rule] for rule, comparison in record.comparisons.items() if comparison.is_clearly_worse]:
        faults.append(f"it ranks worse than {winners[-1]}")
    return f"Model {record.model.name} on these events' past: {', and '.join(faults)}." if faults else None


def ranking_sentences(record: TrackRecord) -> list[str]:
    """Return one sentence for each simple rule, comparing its PR-AUC with the queue's."""
    return [
        f"The queue's PR-AUC is {comparison.queue:.2f} against {RULE_LABELS[rule]}'s {comparison.rival:.2f}: "
        f"{describe_gain(comparison.gain, RULE_LABELS[rule], '+.3f')}."
        for rule, comparison in record.comparisons.items()
        if not np.isnan(comparison.queue)
    ]


def shortfall_sentence(record: TrackRecord) -> str | None:
    """Say how many more events it takes to judge the ranking. Return None if there are enough."""
    if not record.positives_needed:
        return None
    return (
        f"To judge the ranking takes {MIN_POSITIVES} {record.model.target.positive} events. The record has "
        f"{record.positives}, so it needs {record.positives_needed} more: roughly "
        f"{float(f'{record.events_needed:.2g}'):,.0f} more finished events."
    )


def basis_sentence(record: TrackRecord) -> str:
    """Say how many events and positives the record is based on."""
    rows = record.rows
    words = (
        f"{format_count(len(rows), 'finished event')}, {record.positives:,} of them {record.model.target.positive} "
        f"({record.model.card.chance_of}). The {record.tally.events:,.0f} that had a chance count as expected and "
        f"seen, at a base rate of {record.base_rate:.2%}; the ranking counts them all."
    )
    return f"{words} {training_sentence(int(rows['in_training'].sum()))}".strip()


def month_table(record: TrackRecord) -> pd.DataFrame:
    """Return the record's figures as numbers, with a row for each month and one for all months."""
    lines = []
    for month, part in (record.months | {"all": record}).items():
        tally = part.tally
        line = {"month": month, "events": len(part.rows), "with_chance": int(tally.events), "expected": tally.expected}
        line |= {"seen": int(tally.seen), "seen_low": tally.low, "seen_high": tally.high}
        for rule, comparison in part.comparisons.items():
            line |= {"queue_pr_auc": comparison.queue, f"{rule}_pr_auc": comparison.rival}
            line |= {f"{rule}_gain_low": comparison.low, f"{rule}_gain_high": comparison.high}
        lines.append(line)
    return pd.DataFrame(lines)


def formatted_month_table(record: TrackRecord) -> pd.DataFrame:
    """Return the main figures of `month_table` as text, for display."""
    lines = []
    for month, part in (record.months | {"All": record}).items():
        line = {"TCA": month, **_tally_cells(part)}
        for rule, comparison in part.comparisons.items():
            line |= {
                "Queue's PR-AUC": _format_pr_auc(comparison.queue),
                f"Gain over {RULE_LABELS[rule]}": format_gain(*comparison.gain),
            }
        lines.append(line)
    return pd.DataFrame(lines)


def side_by_side(present: TrackRecord, candidate: TrackRecord) -> pd.DataFrame:
    """Return a table that compares the present model and a candidate model on the same events.

    The Brier score covers only the events to which both give a chance.
    """
    both = present.rows["chance"].notna() & candidate.rows["chance"].notna()
    lines = []
    for name, record in ((f"{present.model.name}, in use", present), ("Trained on these events", candidate)):
        rule, comparison = next(iter(record.comparisons.items()))
        label, chance = (record.rows[column][both].to_numpy() for column in ("label", "chance"))
        brier = f"{metrics.brier(label, chance):.4f}" if both.any() else ""
        lines.append(
            {
                "Model": name,
                **_tally_cells(record),
                "Brier score": brier,
                "Queue's PR-AUC": _format_pr_auc(comparison.queue),
            }
            | {f"Gain over {RULE_LABELS[rule]}": format_gain(*comparison.gain)}
        )
    return pd.DataFrame(lines)


def candidate_sentence(present: TrackRecord, candidate: TrackRecord) -> str:
    """Say whether the candidate model ranks the same events better than the present one."""
    comparison = Comparison.of(candidate.rows, present.rows["served"])
    if np.isnan(comparison.queue):
        return "These later events all ended alike, so they cannot show which model ranks better."
    return (
        f"With the new model the queue's PR-AUC is {comparison.queue:.2f}, against {comparison.rival:.2f} now: "
        f"{describe_gain(comparison.gain, 'the present model', '+.3f')}."
    )


def _tally_cells(record: TrackRecord) -> dict[str, object]:
    tally = record.tally
    return {
        "Events": len(record.rows),
        "Expected": format_amount(tally.expected),
        "Seen (95% interval)": f"{tally.seen:,.0f} ({tally.interval})",
    }


def _format_pr_auc(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.2f}"
