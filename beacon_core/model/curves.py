"""The two logistic curves of the Pc that each member of the ensemble has beside its trees.

Until the last day, a member starts from its baseline curve, and its trees correct that. In the last day the Pc knows
best, so the member's score is its last-day curve alone.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from beacon_core.model.calibration import fit_logistic
from beacon_core.model.examples import LAST_DAY_HORIZONS, Examples

# A curve is flat where the Pc is more than this many decades from the threshold.
_DECADES_BELOW, _DECADES_ABOVE = 4.0, 2.0
_PRIOR_SIGMA = 10.0
# The last-day curve starts from the baseline curve at this lead time, and the last day's few events move it.
_HALF_A_DAY, _LAST_DAY_PRIOR_SIGMA = 0.5, 1.0


@dataclass(frozen=True)
class BaselineCurve:
    """The log-odds that a member starts from: a logistic curve of the Pc and the lead time.

    Near TCA events are few and the Pc nearly decides the outcome, so trees alone are underconfident there. The curve
    counts in full at a day, and is divided by the lead time further out: at 4 days it counts a quarter.
    `level` is the log-odds of the training base rate, and `weights` are the curve's coefficients.
    """

    threshold: float
    level: float
    weights: list[float]

    def lift(self, features: pd.DataFrame) -> np.ndarray:
        """Return each row's starting log-odds minus `level`."""
        curve = (_curve_terms(features, self.threshold) * self.weights).sum(axis=1)
        return (curve - self.level) / np.maximum(features["time_to_tca"].to_numpy(), 1)


def fit_baseline_curve(
    examples: Examples, rows: np.ndarray, weight: np.ndarray, *, with_risk: bool = True
) -> tuple[BaselineCurve, np.ndarray]:
    """Return the curve of the first source, and each snapshot's offset in log-odds for its own source.

    The offsets absorb the sources' different base rates, so the trees need not learn to tell the sources apart.
    """
    event = examples.event[rows]
    label, source = examples.label[event], examples.source[event]
    is_used = [True, True, with_risk, with_risk]
    terms = _curve_terms(examples.features[["time_to_tca", "risk"]].iloc[rows], examples.threshold) * is_used
    source_dummies = source[:, None] == np.unique(source[source > 0])
    fitted = fit_logistic(np.hstack([terms, source_dummies]), label, weight, rising=(2, 3), prior_sigma=_PRIOR_SIGMA)
    curve, offsets = np.split(fitted, [terms.shape[1]])
    level = float(logit(examples.positive_share(rows)))
    return BaselineCurve(examples.threshold, level, (curve * is_used).tolist()), source_dummies @ offsets


def fit_last_day_curve(
    examples: Examples, rows: np.ndarray, weight: np.ndarray, baseline: BaselineCurve, source_offset: np.ndarray
) -> BaselineCurve:
    """Return a curve with no term in the lead time. `baseline` and `source_offset` are from `fit_baseline_curve`."""
    features = examples.features[["time_to_tca", "risk"]].iloc[rows]
    last_day = is_last_day(features["time_to_tca"].to_numpy())
    constant, per_log_day, slope, slope_per_day = baseline.weights
    start = np.array([constant + per_log_day * np.log(_HALF_A_DAY), slope + slope_per_day / _HALF_A_DAY])
    terms = _curve_terms(features[last_day], examples.threshold)[:, [0, 2]]
    change = fit_logistic(
        terms,
        examples.label[examples.event[rows[last_day]]],
        weight[last_day],
        rising=(),
        prior_sigma=_LAST_DAY_PRIOR_SIGMA,
        offset=(terms * start).sum(axis=1) + source_offset[last_day],
    )
    constant, slope = (start + change).round(4).tolist()
    return BaselineCurve(baseline.threshold, baseline.level, [constant, 0.0, max(slope, 0.0), 0.0])


def is_last_day(days: np.ndarray) -> np.ndarray:
    return days < 1


def _curve_terms(features: pd.DataFrame, threshold: float) -> np.ndarray:
    days = np.maximum(features["time_to_tca"].to_numpy(), float(LAST_DAY_HORIZONS[0]))
    over = np.clip(features["risk"].to_numpy() - threshold, -_DECADES_BELOW, _DECADES_ABOVE)
    return np.column_stack([np.ones(len(days)), np.log(days), over, over / days])
