"""Fit the curves that turn a score into a probability, and shift probabilities from one base rate to another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from beacon_core.errors import BeaconError

_MIN_SLOPE = 1e-3


@dataclass(frozen=True)
class Sigmoid:
    """A logistic curve from a score to a probability. `shift` is added to the log-odds."""

    slope: float
    intercept: float

    def __call__(self, score: np.ndarray, shift: float = 0.0) -> np.ndarray:
        return expit(self.slope * score + self.intercept + shift)


def fit_sigmoid(
    score: np.ndarray,
    label: np.ndarray,
    *,
    offset: np.ndarray | float = 0.0,
    min_slope: float = _MIN_SLOPE,
    soften: bool = True,
) -> Sigmoid:
    """Fit a sigmoid from scores to boolean labels (Platt scaling).

    `offset` is a known term of each row's log-odds. With `soften`, the labels move slightly away from 0 and 1, which
    keeps the fit finite on separable data. A positive `min_slope` preserves the order of the scores.
    """
    from scipy.optimize import minimize  # slow to import, and scoring does not need it

    positives = label.sum()
    target = np.where(label, (positives + 1) / (positives + 2), 1 / (len(label) - positives + 2)) if soften else label
    centre, scale = score.mean(), score.std() or 1.0
    standard = (score - centre) / scale

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = weights[0] * standard + weights[1] + offset
        error = expit(odds) - target
        return float(np.sum(np.logaddexp(0, odds) - target * odds)), np.array([(error * standard).sum(), error.sum()])

    bounds = [(min_slope * scale, None), (None, None)]
    fit = minimize(loss, [1.0, logit(target.mean())], jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-13)
    return Sigmoid(float(fit.x[0] / scale), float(fit.x[1] - fit.x[0] * centre / scale))


def fit_logistic(
    terms: np.ndarray,
    label: np.ndarray,
    weight: np.ndarray,
    *,
    rising: tuple[int, ...],
    prior_sigma: float,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Fit a weighted logistic regression, and return one coefficient for each column of `terms`.

    Each coefficient has a normal prior with mean 0 and sd `prior_sigma`. Those of the `rising` columns are at least 0.
    `offset` is a known term of each row's log-odds.
    """
    from scipy.optimize import minimize

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = (terms * weights).sum(axis=1) + offset
        value = (weight * (np.logaddexp(0, odds) - label * odds)).sum() + (weights**2).sum() / (2 * prior_sigma**2)
        return float(value), (terms.T * (weight * (expit(odds) - label))).sum(axis=1) + weights / prior_sigma**2

    bounds = [(0 if column in rising else None, None) for column in range(terms.shape[1])]
    return minimize(loss, np.zeros(terms.shape[1]), jac=True, bounds=bounds, tol=1e-12).x.round(4)


def fit_isotonic(score: np.ndarray, label: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Fit an isotonic regression, and return a function from scores to probabilities that interpolates it.

    Half a positive is added at the lowest score and half a negative at the highest. The result is then never 0 or 1, so
    one surprise cannot dominate its log loss.
    """
    from scipy.optimize import isotonic_regression

    levels, level = np.unique(score, return_inverse=True)
    events, positives = np.bincount(level).astype(float), np.bincount(level, label)
    events[0] += 0.5
    positives[0] += 0.5
    events[-1] += 0.5
    fitted = isotonic_regression(positives / events, weights=events).x
    return lambda new_score: np.interp(new_score, levels, fitted)


def check_base_rate(rate: float) -> None:
    if not 0 < rate < 1:
        raise BeaconError(f"The base rate must be a share between 0 and 1, such as 0.021 for 2.1%, not {rate:g}.")


def base_rate_shift(old_rate: float, new_rate: float) -> float:
    """Return the term to add to log-odds that were calibrated at `old_rate`, so that they hold at `new_rate`."""
    check_base_rate(new_rate)
    return float(logit(new_rate) - logit(old_rate))
