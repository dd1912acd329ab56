"""A calibrated ensemble that knows its own limits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.model.calibration import Sigmoid, base_rate_shift, fit_sigmoid
from beacon_core.model.domain import Domain, domain_of
from beacon_core.model.ensemble import Ensemble, fit_ensemble
from beacon_core.model.examples import Examples
from beacon_core.model.features import by_source
from beacon_core.model.question import Question

LEAST_OF_EACH_CLASS = 10


@dataclass(frozen=True)
class Predictor:
    ensemble: Ensemble
    sigmoid: Sigmoid
    domain: Domain
    training_rate: float

    def member_probabilities(self, scores: np.ndarray, base_rate: float) -> np.ndarray:
        return self.sigmoid(scores, base_rate_shift(self.training_rate, base_rate))

    def summarise(self, scores: np.ndarray, base_rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Probability and uncertainty from members' log-odds. A row with none gets NaN."""
        probability, uncertainty = np.full((2, len(scores)), np.nan)
        scored = np.isfinite(scores).any(axis=1)
        probability[scored] = self.member_probabilities(np.nanmean(scores[scored], axis=1), base_rate)
        uncertainty[scored] = np.nanstd(self.member_probabilities(scores[scored], base_rate), axis=1)
        return probability, uncertainty


def shortfall(examples: Examples) -> str | None:
    """Why there is too little to train on; None if there is enough."""
    label = examples.label[np.unique(examples.event[examples.trains])]
    positive, for_summaries = examples.question.positive, examples.question is Question.STILL_RED
    if len(label) == 0:
        return (
            f"There are 0 {positive} events to learn from, because no event is resolved. "
            f"An event needs {examples.question.needs}."
        )
    for count, kind in ((label.sum(), positive), ((~label).sum(), "routine")):
        if count < LEAST_OF_EACH_CLASS:
            remedy = "Use a longer record." if for_summaries else "Add events, or choose another threshold."
            return (
                f"Too few {kind} events to train on: {count} of {len(label):,} resolved events at a threshold of "
                f"{examples.threshold:g}, and at least {LEAST_OF_EACH_CLASS} are needed. {remedy}"
            )
    return None


def fit_predictor(examples: Examples, rows: np.ndarray, seed: int) -> Predictor:
    """Fit on the chosen snapshots, and calibrate on their out-of-bag scores."""
    ensemble = fit_ensemble(examples, rows, examples.usable_features(), seed)
    event = examples.event[rows]
    held_out = ensemble.member_scores(examples.features.iloc[rows], examples.key[event], threads=1)
    sigmoid = fit_sigmoid(np.nanmean(held_out, axis=1), examples.label[event])
    rate = float(examples.label[np.unique(event)].mean())
    return Predictor(ensemble, sigmoid, domain_of(examples.facts.iloc[rows], examples.question), rate)


def explain(predictor: Predictor, features: pd.DataFrame, key: np.ndarray) -> pd.DataFrame:
    """For one row: each feature's `value`, and the `factor` by which it multiplies the calibrated odds."""
    shares = by_source(predictor.ensemble.contributions(features, key)) * predictor.sigmoid.slope
    shares = shares.sort_values(key=abs, ascending=False)
    return pd.DataFrame({"value": features.iloc[0][shares.index], "factor": np.exp(shares)})
