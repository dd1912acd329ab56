"""How many positives a review budget catches, and how large a budget a given recall needs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.evaluation import metrics
from beacon_core.evaluation.evidence import Evidence, EvidenceKind
from beacon_core.evaluation.held_out import TOP_PERCENTS
from beacon_core.evaluation.study import TEST_SHARE
from beacon_core.model.calibration import Sigmoid, base_rate_shift
from beacon_core.model.order import tolerance_rank

REVIEW_SHARES = np.arange(201) / 200
_METHODS = ("served", "ensemble", "fair", "risk", "uncertainty", "random")


@dataclass(frozen=True)
class BudgetCurves:
    """Recall against the share of events reviewed, at one horizon. The curves are sampled at REVIEW_SHARES.

    - rate: the base rate that the curves are weighted to.
    - headline, rule: the method whose gain is measured, and the simple rule that it is compared with.
    - recall: for each method, an array with shape (splits, shares).
    - cut_off: the model's probability for the last event reviewed, at each share.
    - resampled_gains: the headline's gain in recall, with shape (resamples, shares). It is empty for repeated splits.
    - depths: for each method, the share of events to review to reach each positive, the largest first.
    - above_floor: the share of events that are not set aside.
    """

    rate: float
    headline: str
    rule: str
    recall: dict[str, np.ndarray]
    cut_off: np.ndarray
    resampled_gains: np.ndarray
    depths: dict[str, np.ndarray]
    above_floor: float

    @property
    def positives(self) -> int:
        return len(self.depths[self.rule])

    def band(self, method: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean recall at each share, and its standard deviation over the splits."""
        recall = self.recall[method]
        return recall.mean(axis=0), recall.std(axis=0, ddof=min(1, len(recall) - 1))

    def best_possible(self) -> np.ndarray:
        """Return the recall of a perfect ranking at each share."""
        return np.minimum(REVIEW_SHARES / self.rate, 1)

    def at(self, share: float, events: float) -> pd.DataFrame:
        """Return each method's recall, sd, caught, missed and reviews_per_catch, on reviewing a share of `events`."""
        rows = {method: _at_share(share, self.band(method)).tolist() for method in self.recall}
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["recall", "sd"])
        caught = table["recall"] * self.rate * events
        per_catch = share * events / caught.where(caught > 0)
        return table.assign(caught=caught, missed=self.rate * events - caught, reviews_per_catch=per_catch)

    def cut_off_at(self, share: float) -> float:
        return float(np.interp(share, REVIEW_SHARES, self.cut_off))

    def needed(self, target: float, events: int) -> pd.DataFrame:
        """Return the budget that each method needs to reach a recall of `target` among `events`.

        `share` and `reviews` reach it on average, and `saved` is how many fewer reviews that is than the rule needs.
        `reviews_surely` reaches it with 95% confidence, and is NaN if there are too few positives to say.
        """
        first_enough = [np.argmax(self.band(method)[0] >= target - 1e-9) for method in self.recall]
        share = pd.Series(REVIEW_SHARES[first_enough], index=list(self.recall))
        reviews = pd.Series(metrics.review_count(share.to_numpy(), events).astype(int), share.index)
        rank = tolerance_rank(self.positives, 1 - target)
        depth = pd.Series({method: self.depths[method][rank - 1] if rank else np.nan for method in self.recall})
        depth["random"] = target if rank else np.nan
        surely = np.maximum(metrics.review_count(depth.to_numpy(), events), reviews)
        saved = reviews[self.rule] - reviews
        return pd.DataFrame({"share": share, "reviews": reviews, "reviews_surely": surely, "saved": saved})

    def escalation(self) -> pd.DataFrame:
        """Return the recall and its sd, with a row for each method and two columns for each of TOP_PERCENTS."""
        return pd.concat({percent: self.at(percent / 100, 1)[["recall", "sd"]] for percent in TOP_PERCENTS}, axis=1)

    def gain_over_rule(self, share: float) -> tuple[float, float, float]:
        """Return the headline's recall minus the rule's, and the two ends of its 95% interval."""
        gains = _at_share(share, self.recall[self.headline] - self.recall[self.rule])
        if len(self.resampled_gains):
            low, high = np.quantile(_at_share(share, self.resampled_gains), [0.025, 0.975])
            return gains.mean(), low, high
        return gains.mean(), *metrics.corrected_interval(gains, TEST_SHARE)


def budget_curves(evidence: Evidence, horizon: str, base_rate: float | None) -> BudgetCurves:
    """Return the curves at a horizon. If `base_rate` is given, events are reweighted to that share of positives."""
    scores = evidence.scores_at(horizon)
    splits = [split for _, split in scores.groupby("split") if split["label"].any()]
    recall = {
        method: np.array([_recall(split["label"].to_numpy(), split[method].to_numpy(), base_rate) for split in splits])
        for method in _METHODS
        if method in scores
    }
    label, ours, theirs = (scores[name].to_numpy() for name in ("label", evidence.headline, evidence.rule))
    draws = () if evidence.kind is EvidenceKind.STUDY else metrics.resamples(label, scores["pair"].to_numpy())
    gains = [_recall(label[at], ours[at], base_rate) - _recall(label[at], theirs[at], base_rate) for at in draws]
    cut_off = np.mean([_cut_off(split, base_rate) for split in splits], axis=0)
    rate = base_rate or float(label.mean())
    depths = {method: _depths(splits, method, base_rate) for method in recall}
    above_floor = float(np.average(~scores["set_aside"], weights=_weights(label, base_rate)))
    return BudgetCurves(rate, evidence.headline, evidence.rule, recall, cut_off, np.array(gains), depths, above_floor)


def _at_share(share: float, curves: Iterable[np.ndarray]) -> np.ndarray:
    return np.array([np.interp(share, REVIEW_SHARES, curve) for curve in curves])


def _depths(splits: list[pd.DataFrame], method: str, base_rate: float | None) -> np.ndarray:
    """Return the share of events to review to reach each positive pair, the largest first.

    A pair counts once, by its lowest-ranked pass in the first split that tested it. Tied events take the last place.
    """
    found = []
    for split in splits:
        label, score = split["label"].to_numpy(), split[method].to_numpy()
        reviewed, _, levels = metrics.gain_curve(label, score, _weights(label, base_rate))
        depth = reviewed[1:][np.searchsorted(-levels, -score[label])] / reviewed[-1]
        found.append(pd.Series(depth).groupby(split["pair"].to_numpy()[label]).max())
    return np.sort(pd.concat(found).groupby(level=0).first())[::-1]


def _weights(label: np.ndarray, base_rate: float | None) -> np.ndarray:
    own = label.mean()
    return np.ones(len(label)) if base_rate is None else np.where(label, base_rate / own, (1 - base_rate) / (1 - own))


def _recall(label: np.ndarray, score: np.ndarray, base_rate: float | None) -> np.ndarray:
    weight = _weights(label, base_rate)
    return metrics.caught_at(label, score, REVIEW_SHARES, weight) / weight[label].sum()


def _cut_off(split: pd.DataFrame, base_rate: float | None) -> np.ndarray:
    label, fit = split["label"].to_numpy(), split.iloc[0]
    reviewed, _, score = metrics.gain_curve(label, split["ensemble"].to_numpy(dtype=float), _weights(label, base_rate))
    last = np.searchsorted(reviewed[1:], metrics.review_count(REVIEW_SHARES, len(label)) - 1e-9)
    shift = 0.0 if base_rate is None else base_rate_shift(fit["assumed_rate"], base_rate)
    return Sigmoid(fit["slope"], fit["intercept"])(score[np.minimum(last, len(score) - 1)], shift)
