"""Metrics of a ranking or a probability. None depends on row order, and each is NaN where it is undefined."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.special import logit, stdtrit

from beacon_core.evaluation.reliability import bin_numbers
from beacon_core.model.calibration import fit_sigmoid

_TINY = 1e-15
_RESAMPLES = 400
LEAST_TO_RESAMPLE = 20


def gain_curve(label: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Going down the ranking from (0, 0): events reviewed, positives caught and the score, after each run of ties."""
    order = np.argsort(-score, kind="stable")
    weight = np.ones(len(label)) if weight is None else weight
    ends = np.append(score[order][1:] != score[order][:-1], True)[: len(order)]
    reviewed, caught = np.cumsum(weight[order])[ends], np.cumsum((weight * label)[order])[ends]
    return np.append(0, reviewed), np.append(0, caught), score[order][ends]


def pr_curve(label: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision after each run of ties. Each precision holds back to the recall before it."""
    reviewed, caught, _ = gain_curve(label, score)
    return caught[1:] / (caught[-1] or np.nan), caught[1:] / reviewed[1:]


def precision_at(label: np.ndarray, score: np.ndarray, recall_levels: np.ndarray) -> np.ndarray:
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
    """K rounds up; the rounding inside keeps 7% of 100 from becoming 8."""
    return np.ceil(np.round(np.asarray(share) * events, 9))


def caught_at(
    label: np.ndarray, score: np.ndarray, share: np.ndarray | float, weight: np.ndarray | None = None
) -> np.ndarray:
    """Positives in the top share, as the expected value over ties."""
    reviewed, caught, _ = gain_curve(label, score, weight)
    return np.interp(review_count(share, len(label)), reviewed, caught)


def top_recall(label: np.ndarray, score: np.ndarray, share: float) -> float:
    return float(caught_at(label, score, share) / label.sum()) if label.any() else np.nan


def top_precision(label: np.ndarray, score: np.ndarray, share: float) -> float:
    return float(caught_at(label, score, share) / review_count(share, len(label)))


def accuracy(label: np.ndarray, probability: np.ndarray) -> float:
    return float(np.mean((probability >= 0.5) == label))


def brier(label: np.ndarray, probability: np.ndarray) -> float:
    return float(np.mean((probability - label) ** 2))


def log_loss(label: np.ndarray, probability: np.ndarray) -> float:
    return float(-np.mean(np.log(np.maximum(np.where(label, probability, 1 - probability), _TINY))))


def calibration_error(label: np.ndarray, probability: np.ndarray) -> float:
    """ECE over ten quantile bins, the top one split further."""
    return float(np.abs(np.bincount(bin_numbers(probability), label - probability)).sum() / len(label))


def calibration_slope(label: np.ndarray, probability: np.ndarray) -> float:
    """The slope of a logistic refit on the log-odds: 1 is right, less is overconfident. NaN if the scores all tie."""
    if label.all() or not label.any() or np.ptp(probability) == 0:
        return np.nan
    return fit_sigmoid(logit(np.clip(probability, _TINY, 1 - _TINY)), label, least_slope=-np.inf, soften=False).slope


def corrected_interval(differences: np.ndarray, test_share: float) -> tuple[float, float]:
    """The 95% interval of a mean over overlapping splits (Nadeau and Bengio, 2003)."""
    count = len(differences)
    if count < 2:
        return np.nan, np.nan
    error = np.sqrt((1 / count + test_share / (1 - test_share)) * differences.var(ddof=1))
    reach = float(stdtrit(count - 1, 0.975) * error)
    # Every metric here lies between 0 and 1.
    return max(float(differences.mean() - reach), -1), min(float(differences.mean() + reach), 1)


def resamples(label: np.ndarray, pair: np.ndarray) -> Iterator[np.ndarray]:
    """Give seeded draws of whole pairs, within each class. None below twenty positive pairs: too narrow an interval."""
    unit, random = pd.factorize(pair)[0], np.random.default_rng(0)
    is_positive = np.bincount(unit, label) > 0
    classes = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    for _ in range(_RESAMPLES if is_positive.sum() >= LEAST_TO_RESAMPLE else 0):
        drawn = np.concatenate([random.choice(units, len(units)) for units in classes])
        yield np.repeat(np.arange(len(label)), np.bincount(drawn, minlength=len(is_positive))[unit])


def resampled_gain(
    metric: Callable[[np.ndarray, np.ndarray], float],
    label: np.ndarray,
    pair: np.ndarray,
    ours: np.ndarray,
    theirs: np.ndarray,
) -> tuple[float, float, float]:
    """Our value less theirs, and its 95% interval over the same resamples for both."""
    gains = [metric(label[draw], ours[draw]) - metric(label[draw], theirs[draw]) for draw in resamples(label, pair)]
    low, high = np.quantile(gains, [0.025, 0.975]) if gains else (np.nan, np.nan)
    return metric(label, ours) - metric(label, theirs), float(low), float(high)
