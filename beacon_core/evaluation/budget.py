"""What a review budget catches, and what budget a recall needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.evaluation import metrics
from beacon_core.evaluation.evidence import Evidence, EvidenceKind
from beacon_core.evaluation.held_out import TOP_PERCENTS
from beacon_core.evaluation.study import TEST_SHARE
from beacon_core.model.calibration import Sigmoid, base_rate_shift
from beacon_core.model.floor import tolerance_rank

SHARES = np.arange(201) / 200
_METHODS = ("served", "ensemble", "fair", "risk", "uncertainty", "random")


@dataclass(frozen=True)
class BudgetCurves:
    """For each method, recall by split and share in SHARES. `cut_off` is the model's probability at each share.

    `headline` is the method whose gain is measured, and `rule` the one that it is measured against.
    `depths` has for each method how far down its ranking each positive stood, as a share, the deepest first.
    `above_floor` is the share of events that are not set aside.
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
        """Mean recall and its standard deviation over splits."""
        recall = self.recall[method]
        return recall.mean(axis=0), recall.std(axis=0, ddof=min(1, len(recall) - 1))

    def best_possible(self) -> np.ndarray:
        return np.minimum(SHARES / self.rate, 1)

    def at(self, share: float, events: float) -> pd.DataFrame:
        """By method: recall, sd, and among that many events the caught, the missed and the reviews per catch."""
        rows = {method: [np.interp(share, SHARES, line) for line in self.band(method)] for method in self.recall}
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["recall", "sd"])
        caught = table["recall"] * self.rate * events
        per_catch = share * events / caught.where(caught > 0)
        return table.assign(caught=caught, missed=self.rate * events - caught, reviews_per_catch=per_catch)

    def cut_off_at(self, share: float) -> float:
        return float(np.interp(share, SHARES, self.cut_off))

    def needed(self, target: float, events: int) -> pd.DataFrame:
        """By method: the smallest share whose mean recall reaches the target, as reviews, and those saved.

        `reviews_surely` reach it with 95% confidence, by the floor's own bound. They are NaN if positives are too few.
        """
        share = pd.Series({method: SHARES[np.argmax(self.band(method)[0] >= target - 1e-9)] for method in self.recall})
        reviews = pd.Series(metrics.review_count(share.to_numpy(), events).astype(int), share.index)
        rank = tolerance_rank(self.positives, 1 - target)
        depth = pd.Series({method: self.depths[method][rank - 1] if rank else np.nan for method in self.recall})
        depth["random"] = target if rank else np.nan
        surely = np.maximum(metrics.review_count(depth.to_numpy(), events), reviews)
        return pd.DataFrame(
            {"share": share, "reviews": reviews, "reviews_surely": surely, "saved": reviews[self.rule] - reviews}
        )

    def escalation(self) -> pd.DataFrame:
        """Mean and sd of the share caught, by method and then by percentage escalated."""
        return pd.concat({percent: self.at(percent / 100, 1)[["recall", "sd"]] for percent in TOP_PERCENTS}, axis=1)

    def gain_over_rule(self, share: float) -> tuple[float, float, float]:
        """The headline's recall minus the rule's, with its 95% interval."""
        gains = np.array([np.interp(share, SHARES, row) for row in self.recall[self.headline] - self.recall[self.rule]])
        if len(self.resampled_gains):
            low, high = np.quantile([np.interp(share, SHARES, row) for row in self.resampled_gains], [0.025, 0.975])
            return gains.mean(), low, high
        return gains.mean(), *metrics.corrected_interval(gains, TEST_SHARE)


def budget_curves(evidence: Evidence, horizon: str, base_rate: float | None) -> BudgetCurves:
    """Reweighted so that `base_rate` of events are high-risk, if that is given."""
    scores = evidence.scores_at(horizon)
    splits = [split for _, split in scores.groupby("split") if split["label"].any()]
    recall = {
        method: np.array([_recall(split["label"].to_numpy(), split[method].to_numpy(), base_rate) for split in splits])
        for method in _METHODS
        if method in scores
    }
    label, ours, theirs = (scores[name].to_numpy() for name in ("label", evidence.headline, evidence.rule))
    gains = [
        _recall(label[draw], ours[draw], base_rate) - _recall(label[draw], theirs[draw], base_rate)
        for draw in (
            metrics.resamples(label, scores["pair"].to_numpy()) if evidence.kind is not EvidenceKind.STUDY else ()
        )
    ]
    cut_off = np.mean([_cut_off(split, base_rate) for split in splits], axis=0)
    rate = base_rate or float(label.mean())
    depths = {method: _depths(splits, method, base_rate) for method in recall}
    above_floor = float(np.average(~scores["set_aside"], weights=_weights(label, base_rate)))
    return BudgetCurves(rate, evidence.headline, evidence.rule, recall, cut_off, np.array(gains), depths, above_floor)


def _depths(splits: list[pd.DataFrame], method: str, base_rate: float | None) -> np.ndarray:
    """A pair counts once: by its deepest pass, in the first split that tested it. A tie counts as its last place."""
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
    return metrics.caught_at(label, score, SHARES, weight) / weight[label].sum()


def _cut_off(split: pd.DataFrame, base_rate: float | None) -> np.ndarray:
    label, fit = split["label"].to_numpy(), split.iloc[0]
    reviewed, _, score = metrics.gain_curve(label, split["ensemble"].to_numpy(dtype=float), _weights(label, base_rate))
    last = np.searchsorted(reviewed[1:], metrics.review_count(SHARES, len(label)) - 1e-9)
    shift = 0.0 if base_rate is None else base_rate_shift(fit["assumed_rate"], base_rate)
    return Sigmoid(fit["slope"], fit["intercept"])(score[np.minimum(last, len(score) - 1)], shift)
