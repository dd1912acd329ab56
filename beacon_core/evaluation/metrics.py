"""Metrics and curves of a ranking or a probability, and intervals for the difference between two methods.

`label` is a boolean array, and a higher `score` ranks first. No metric depends on the order of the rows, and each is
NaN where it is undefined.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.special import logit, stdtrit

from beacon_core.evaluation import metrics
from beacon_core.model.calibration import fit_sigmoid

RECALL_LEVELS = np.arange(1, 201) / 200
UNCERTAINTY_EDGES = np.logspace(-4, 0, 17)
# Nearly all positives fall in the top quantile bin, so it is cut again at its top half, quarter and eighth.
_TAIL_SPLITS = np.array([2, 4, 8])
_TINY = 1e-15
_RESAMPLES = 400
MIN_POSITIVES_TO_RESAMPLE = 20


def gain_curve(label: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Return the cumulative events reviewed and positives caught after each distinct score, and those scores.

    The first two arrays start with 0, so they are one longer than the third.
    """
    order = np.argsort(-score, kind="stable")
    weight = np.ones(len(label)) if weight is None else weight
    ends = np.append(score[order][1:] != score[order][:-1], True)[: len(order)]
    reviewed, caught = np.cumsum(weight[order])[ends], np.cumsum((weight * label)[order])[ends]
    return np.append(0, reviewed), np.append(0, caught), score[order][ends]


def pr_curve(label: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the recall and the precision after each distinct score, going down the ranking."""
    reviewed, caught, _ = gain_curve(label, score)
    return caught[1:] / (caught[-1] or np.nan), caught[1:] / reviewed[1:]


def precision_at(label: np.ndarray, score: np.ndarray, recall_levels: np.ndarray) -> np.ndarray:
    """Return the precision where the ranking first reaches each level of recall."""
    recall, precision = pr_curve(label, score)
    return precision[np.minimum(np.searchsorted(recall, recall_levels - 1e-12), len(recall) - 1)]


def average_precision(label: np.ndarray, score: np.ndarray) -> float:
    recall, precision = pr_curve(label, score)
    return float(np.sum(np.diff(recall, prepend=0) * precision)) if label.any() else np.nan


def roc_auc(label: np.ndarray, score: np.ndarray) -> float:
    reviewed, caught, _ = gain_curve(label, score)
    pairs = caught[-1] * (reviewed[-1] - caught[-1])
    return float(np.trapezoid(caught, reviewed - caught) / pairs) if pairs else np.nan


def review_count(share: np.ndarray | float, events: int) -> np.ndarray:
    """Return how many reviews a share of the events is, rounded up. Float error does not turn 7% of 100 into 8."""
    return np.ceil(np.round(np.asarray(share) * events, 9))


def caught_at(
    label: np.ndarray, score: np.ndarray, share: np.ndarray | float, weight: np.ndarray | None = None
) -> np.ndarray:
    """Return the number of positives in the top share of the ranking. Ties count by their expected value."""
    reviewed, caught, _ = gain_curve(label, score, weight)
    return np.interp(review_count(share, len(label)), reviewed, caught)


def top_recall(label: np.ndarray, score: np.ndarray, share: float) -> float:
    """Return the share of positives in the top `share` of the ranking; NaN if there are none."""
    return float(caught_at(label, score, share) / label.sum()) if label.any() else np.nan


def top_precision(label: np.ndarray, score: np.ndarray, share: float) -> float:
    return float(caught_at(label, score, share) / review_count(share, len(label)))


def accuracy(label: np.ndarray, probability: np.ndarray) -> float:
    """Return the share of events that are right if a chance of 0.5 or more is taken as high-risk."""
    return float(np.mean((probability >= 0.5) == label))


def brier(label: np.ndarray, probability: np.ndarray) -> float:
    return float(np.mean((probability - label) ** 2))


def log_loss(label: np.ndarray, probability: np.ndarray) -> float:
    return float(-np.mean(np.log(np.maximum(np.where(label, probability, 1 - probability), _TINY))))


def bin_numbers(probability: np.ndarray, bins: int = 10, *, quantile: bool = True) -> np.ndarray:
    """Return each probability's bin. Some numbers may go unused."""
    edges = np.arange(1, bins) / bins
    if quantile:
        edges = np.unique(np.quantile(probability, np.append(edges, 1 - 1 / (bins * _TAIL_SPLITS)), method="lower"))
    return np.searchsorted(edges, probability)


def calibration_error(label: np.ndarray, probability: np.ndarray) -> float:
    """Return the expected calibration error (ECE), over ten quantile bins with the top one split further."""
    return float(np.abs(np.bincount(bin_numbers(probability), label - probability)).sum() / len(label))


def calibration_slope(label: np.ndarray, probability: np.ndarray) -> float:
    """Return the slope of a logistic refit on the log-odds. It is 1 if calibrated, and lower if overconfident."""
    if label.all() or not label.any() or np.ptp(probability) == 0:
        return np.nan
    return fit_sigmoid(logit(np.clip(probability, _TINY, 1 - _TINY)), label, min_slope=-np.inf, soften=False).slope


def corrected_interval(differences: np.ndarray, test_share: float) -> tuple[float, float]:
    """Return the 95% interval of a mean difference over overlapping splits (Nadeau and Bengio, 2003)."""
    count = len(differences)
    if count < 2:
        return np.nan, np.nan
    error = np.sqrt((1 / count + test_share / (1 - test_share)) * differences.var(ddof=1))
    margin = float(stdtrit(count - 1, 0.975) * error)
    # Every metric here lies between 0 and 1.
    return max(float(differences.mean() - margin), -1), min(float(differences.mean() + margin), 1)


def resamples(label: np.ndarray, pair: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the row numbers of each seeded bootstrap resample. Whole pairs are drawn, within each class.

    With fewer than 20 positive pairs nothing is yielded, because the interval would be too narrow.
    """
    unit, random = pd.factorize(pair)[0], np.random.default_rng(0)
    is_positive = np.bincount(unit, label) > 0
    classes = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    for _ in range(_RESAMPLES if is_positive.sum() >= MIN_POSITIVES_TO_RESAMPLE else 0):
        drawn = np.concatenate([random.choice(units, len(units)) for units in classes])
        yield np.repeat(np.arange(len(label)), np.bincount(drawn, minlength=len(is_positive))[unit])


def resampled_gain(
    metric: Callable[[np.ndarray, np.ndarray], float],
    label: np.ndarray,
    pair: np.ndarray,
    ours: np.ndarray,
    theirs: np.ndarray,
) -> tuple[float, float, float]:
    """Return the metric of `ours` minus that of `theirs`, and the two ends of its paired 95% bootstrap interval."""
    gains = [metric(label[draw], ours[draw]) - metric(label[draw], theirs[draw]) for draw in resamples(label, pair)]
    low, high = np.quantile(gains, [0.025, 0.975]) if gains else (np.nan, np.nan)
    return metric(label, ours) - metric(label, theirs), float(low), float(high)


def pr_by_split(scores: pd.DataFrame, method: str) -> pd.DataFrame:
    """Return the precision of stored scores, with a row for each of RECALL_LEVELS and a column for each split."""
    return pd.DataFrame(
        {
            split: metrics.precision_at(part["label"].to_numpy(), part[method].to_numpy(), RECALL_LEVELS)
            for split, part in scores.groupby("split")
            if part["label"].any()
        },
        index=RECALL_LEVELS,
    )


def uncertainty_shares(scores: pd.DataFrame, positive: str) -> pd.DataFrame:
    """Return a histogram of the uncertainty for each class, as shares, indexed by each bin's upper edge."""
    values = scores["uncertainty"].clip(lower=UNCERTAINTY_EDGES[0])
    kinds = {"Routine": ~scores["label"], positive.capitalize(): scores["label"]}
    shares = {kind: np.histogram(values[rows], UNCERTAINTY_EDGES)[0] / rows.sum() for kind, rows in kinds.items()}
    return pd.DataFrame(shares, index=UNCERTAINTY_EDGES[1:])
