"""A calibrated ensemble that knows its own limits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.model.calibration import Sigmoid, base_rate_shift, fit_sigmoid
from beacon_core.model.domain import Domain, domain_of
from beacon_core.model.ensemble import Ensemble, fit_ensemble, member_weights
from beacon_core.model.examples import Examples
from beacon_core.model.features import by_source
from beacon_core.model.floor import Floors, fit_floors
from beacon_core.model.higher_limits import Steps, fit_steps, member_shares
from beacon_core.model.question import Question
from beacon_core.model.start import fit_start

LEAST_OF_EACH_CLASS = 10


@dataclass(frozen=True)
class Predictor:
    ensemble: Ensemble
    sigmoid: Sigmoid
    domain: Domain
    training_rate: float
    threshold: float
    steps: Steps
    floors: Floors

    def member_probabilities(self, scores: np.ndarray, base_rate: float) -> np.ndarray:
        return self.sigmoid(scores, base_rate_shift(self.training_rate, base_rate))

    def summarise(self, scores: np.ndarray, base_rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Probability and uncertainty from members' log-odds. A row with none gets NaN."""
        probability, uncertainty = np.full((2, len(scores)), np.nan)
        scored = np.isfinite(scores).any(axis=1)
        probability[scored] = self.member_probabilities(np.nanmean(scores[scored], axis=1), base_rate)
        uncertainty[scored] = np.nanstd(self.member_probabilities(scores[scored], base_rate), axis=1)
        return probability, uncertainty

    def shares_reaching(self, limit: np.ndarray, scores: np.ndarray, risk: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Return by row and member the share of high-risk endings that reach a limit. NaN where `scores` is."""
        if not self.steps:
            return np.full_like(scores, np.nan)
        return np.where(np.isnan(scores), np.nan, member_shares(self.steps, self.threshold, risk, days, limit))


def mean_of_members(values: np.ndarray) -> np.ndarray:
    """Return each row's mean over the members that have a value, or NaN if none has."""
    count = np.isfinite(values).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(count > 0, count, np.nan)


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
    """Fit on the chosen snapshots. The calibration and the floors come from their out-of-bag scores."""
    ensemble = fit_ensemble(examples, rows, examples.usable_features(), seed)
    event, facts = examples.event[rows], examples.facts.iloc[rows]
    score = mean_of_members(ensemble.member_scores(examples.features.iloc[rows], examples.key[event], threads=1))
    label = examples.label[event]
    steps: Steps = []
    floors: Floors = []
    if examples.question is Question.FINAL_RISK:
        same_draw = member_weights(examples, rows, np.random.default_rng(seed))
        steps = fit_steps(examples, rows, same_draw)
        floors = fit_floors(score[label], facts["days"].to_numpy()[label], examples.pair[event][label])
    return Predictor(
        ensemble=ensemble,
        sigmoid=fit_sigmoid(score, label, offset=fit_start(examples, rows, np.ones(len(rows)))[1]),
        domain=domain_of(facts, examples.question),
        training_rate=examples.positive_share(rows),
        threshold=examples.threshold,
        steps=steps,
        floors=floors,
    )


def explain(predictor: Predictor, features: pd.DataFrame, key: np.ndarray) -> pd.DataFrame:
    """For one row: each feature's `value`, and the `factor` by which it multiplies the calibrated odds."""
    shares = by_source(predictor.ensemble.contributions(features, key)) * predictor.sigmoid.slope
    shares = shares.sort_values(key=abs, ascending=False)
    return pd.DataFrame({"value": features.iloc[0][shares.index], "factor": np.exp(shares)})
