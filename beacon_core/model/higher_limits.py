"""From the chance of ending high-risk to that of ending at a higher limit, such as red.

Few events end red, so this step is a logistic curve of four numbers. It gives the share of high-risk endings that
reach the limit, from the Pc against that limit and the lead time. The share falls as the limit rises.
"""

import numpy as np
from scipy.special import expit

from beacon_core.model.calibration import fit_logistic
from beacon_core.model.examples import Examples

LEAST_ENDINGS = 10
HIGHEST_RISK = -3.0
_LIMIT_STEP = 0.5
# Beyond these many decades from the limit, the Pc says no more.
_DECADES_BELOW, _DECADES_ABOVE = 2.0, 1.5
# Further out, how far a Pc is over the limit says little of how it ends.
_OVER_COUNTS_FROM_DAYS = 3.0
_PRIOR_SIGMA = 5.0

# Four weights for each member of the ensemble; empty in a model that has no such step.
Steps = list[list[float]]


def fit_steps(examples: Examples, rows: np.ndarray, weights: np.ndarray) -> Steps:
    """Fit each member's step on the positives that it drew. `weights` are by snapshot and member."""
    event = examples.event[rows]
    known = examples.label[event] & np.isfinite(examples.final_risk[event])
    limits = np.arange(examples.threshold + _LIMIT_STEP, HIGHEST_RISK + 1e-9, _LIMIT_STEP)
    if len(limits) == 0 or len(np.unique(event[known])) < LEAST_ENDINGS:
        return []
    each, limit = np.repeat(np.flatnonzero(known), len(limits)), np.tile(limits, known.sum())
    risk, days = (examples.facts[name].to_numpy()[rows[each]] for name in ("risk", "days"))
    terms, reached = _terms(risk, days, limit, examples.threshold), examples.final_risk[event[each]] >= limit
    once_an_event = 1 / np.bincount(event[each])[event[each]] * len(limits)
    return [
        fit_logistic(terms, reached, weight[each] * once_an_event, rising=(1, 2, 3), prior_sigma=_PRIOR_SIGMA).tolist()
        for weight in weights.T
    ]


def member_shares(steps: Steps, threshold: float, risk: np.ndarray, days: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """Return by row and member the share of high-risk endings that reach the limit. NaN for one below the threshold."""
    is_higher = limit > threshold + 1e-9
    terms = _terms(risk, days, np.where(is_higher, limit, threshold + 1), threshold)
    shares = expit((terms[:, None, :] * np.array(steps)).sum(axis=2))
    return np.where(is_higher[:, None], shares, np.where(limit > threshold - 1e-9, 1.0, np.nan)[:, None])


def _terms(risk: np.ndarray, days: np.ndarray, limit: np.ndarray, threshold: float) -> np.ndarray:
    """All but the first fall as the limit rises, and their weights are never negative."""
    short = np.clip(risk - limit, -_DECADES_BELOW, 0) / (1 + np.maximum(days, 0))
    over = np.clip(risk - limit, 0, _DECADES_ABOVE) * np.clip(_OVER_COUNTS_FROM_DAYS - days, 0, 1)
    return np.column_stack([np.ones(len(risk)), -np.log(limit - threshold), short, over])
