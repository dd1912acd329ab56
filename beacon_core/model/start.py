"""Where each member starts from: a plain curve of the Pc and the lead time, which its trees then correct.

Trees alone are too timid in the last hours, where events are few and the Pc says nearly everything. So the curve
counts in full inside a day, and ever less further out.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from beacon_core.model.calibration import fit_logistic
from beacon_core.model.examples import LAST_DAY_HORIZONS, Examples

# Beyond these many decades from the threshold, the curve is flat.
_DECADES_BELOW, _DECADES_ABOVE = 4.0, 2.0
_PRIOR_SIGMA = 10.0


@dataclass(frozen=True)
class Start:
    """`level` is the log-odds of a typical event, and `weights` are those of the curve."""

    threshold: float
    level: float
    weights: list[float]

    def lift(self, features: pd.DataFrame) -> np.ndarray:
        """Return how far above `level` each row starts."""
        curve = (_terms(features, self.threshold) * self.weights).sum(axis=1)
        return (curve - self.level) / np.maximum(features["time_to_tca"].to_numpy(), 1)


def fit_start(
    examples: Examples, rows: np.ndarray, weight: np.ndarray, *, with_risk: bool = True
) -> tuple[Start, np.ndarray]:
    """Return the start for the first source, and by snapshot how far its own source's log-odds lie from that.

    That offset takes up each source's base rate, so that the trees need not learn to tell the sources apart.
    """
    label, source = examples.label[examples.event[rows]], examples.source[examples.event[rows]]
    terms = _terms(examples.features[["time_to_tca", "risk"]].iloc[rows], examples.threshold) * [
        1,
        1,
        with_risk,
        with_risk,
    ]
    is_of_other = source[:, None] == np.unique(source[source > 0])
    fitted = fit_logistic(np.hstack([terms, is_of_other]), label, weight, rising=(2, 3), prior_sigma=_PRIOR_SIGMA)
    curve, offsets = np.split(fitted, [terms.shape[1]])
    level = float(logit(examples.positive_share(rows)))
    return Start(examples.threshold, level, (curve * [1, 1, with_risk, with_risk]).tolist()), is_of_other @ offsets


def _terms(features: pd.DataFrame, threshold: float) -> np.ndarray:
    days = np.maximum(features["time_to_tca"].to_numpy(), float(LAST_DAY_HORIZONS[0]))
    over = np.clip(features["risk"].to_numpy() - threshold, -_DECADES_BELOW, _DECADES_ABOVE)
    return np.column_stack([np.ones(len(days)), np.log(days), over, over / days])
