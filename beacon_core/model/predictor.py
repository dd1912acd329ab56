"""Fit a predictor, and turn its ensemble's scores into calibrated probabilities and explanations.

The ensemble gives the chance of ending above the model's own threshold. The exceedance model, a small regression that
is fitted beside it, gives the share of those outcomes that also reach a higher limit, such as the red one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from beacon_core.model.calibration import Sigmoid, base_rate_shift, fit_logistic, fit_sigmoid
from beacon_core.model.curves import fit_baseline_curve
from beacon_core.model.domain import Domain, fit_domain
from beacon_core.model.ensemble import Ensemble, fit_ensemble, member_weights
from beacon_core.model.examples import Examples
from beacon_core.model.features import sum_clipped_copies
from beacon_core.model.order import Floors, fit_floors
from beacon_core.model.target import PredictionTarget

MIN_EVENTS_PER_CLASS = 10

MIN_POSITIVES = 10

# Four coefficients for each member of the ensemble. It is empty if there was too little to fit it on.
ExceedanceModel = list[list[float]]

HIGHEST_RISK = -3.0
_LIMIT_STEP = 0.5
# The Pc's distance from the limit is clipped to this many decades.
_DECADES_BELOW, _DECADES_ABOVE = 2.0, 1.5
# Earlier than this before TCA, how far a Pc exceeds the limit says little about the outcome, and is ignored.
_OVER_COUNTS_FROM_DAYS = 3.0
_PRIOR_SIGMA = 5.0


@dataclass(frozen=True)
class Predictor:
    """An ensemble with all that is fitted beside it: its calibration, domain, exceedance model and floors."""

    ensemble: Ensemble
    sigmoid: Sigmoid
    domain: Domain
    training_rate: float
    threshold: float
    exceedance: ExceedanceModel
    floors: Floors

    def member_probabilities(self, scores: np.ndarray, base_rate: float) -> np.ndarray:
        """Return the calibrated probability for each log-odds in `scores`, at the given base rate."""
        return self.sigmoid(scores, base_rate_shift(self.training_rate, base_rate))

    def summarise(self, scores: np.ndarray, base_rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probability and its uncertainty, from log-odds with shape (rows, members).

        The uncertainty is the standard deviation of the members' probabilities. Both are NaN for a row without scores.
        """
        probability, uncertainty = np.full((2, len(scores)), np.nan)
        scored = np.isfinite(scores).any(axis=1)
        probability[scored] = self.member_probabilities(np.nanmean(scores[scored], axis=1), base_rate)
        uncertainty[scored] = np.nanstd(self.member_probabilities(scores[scored], base_rate), axis=1)
        return probability, uncertainty

    def exceedance_shares(
        self, limit: np.ndarray, scores: np.ndarray, risk: np.ndarray, days: np.ndarray
    ) -> np.ndarray:
        """Return the share of high-risk outcomes that reach `limit`, in the shape of `scores` and NaN where that is."""
        if not self.exceedance:
            return np.full_like(scores, np.nan)
        shares = predict_exceedance(self.exceedance, self.threshold, risk, days, limit)
        return np.where(np.isnan(scores), np.nan, shares)


def mean_of_members(values: np.ndarray) -> np.ndarray:
    """Return each row's mean over the members that have a value, or NaN if none has."""
    count = np.isfinite(values).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(count > 0, count, np.nan)


def describe_shortfall(examples: Examples) -> str | None:
    """Return why there is too little to train on, or None if there is enough."""
    label = examples.label[np.unique(examples.event[examples.is_trainable])]
    positive, for_summaries = examples.target.positive, examples.target is PredictionTarget.STILL_RED
    if len(label) == 0:
        return (
            f"There are 0 {positive} events to learn from, because no event is resolved. "
            f"An event needs {examples.target.needs}."
        )
    for count, kind in ((label.sum(), positive), ((~label).sum(), "routine")):
        if count < MIN_EVENTS_PER_CLASS:
            remedy = "Use a longer record." if for_summaries else "Add events, or choose another threshold."
            return (
                f"Too few {kind} events to train on: {count} of {len(label):,} resolved events at a threshold of "
                f"{examples.threshold:g}, and at least {MIN_EVENTS_PER_CLASS} are needed. {remedy}"
            )
    return None


def fit_predictor(examples: Examples, rows: np.ndarray, seed: int) -> Predictor:
    """Fit a predictor on the snapshots in `rows`. The calibration and the floors use their out-of-bag scores."""
    ensemble = fit_ensemble(examples, rows, examples.usable_features(), seed)
    event, facts = examples.event[rows], examples.facts.iloc[rows]
    score = mean_of_members(ensemble.member_scores(examples.features.iloc[rows], examples.key[event]))
    label = examples.label[event]
    exceedance: ExceedanceModel = []
    floors: Floors = []
    if examples.target is PredictionTarget.FINAL_RISK:
        same_draw = member_weights(examples, rows, np.random.default_rng(seed))
        exceedance = fit_exceedance_model(examples, rows, same_draw)
        floors = fit_floors(score[label], facts["days"].to_numpy()[label], examples.pair[event][label])
    _, source_offset = fit_baseline_curve(examples, rows, np.ones(len(rows)))
    return Predictor(
        ensemble=ensemble,
        sigmoid=fit_sigmoid(score, label, offset=source_offset),
        domain=fit_domain(facts, examples.target),
        training_rate=examples.positive_share(rows),
        threshold=examples.threshold,
        exceedance=exceedance,
        floors=floors,
    )


def explain(predictor: Predictor, features: pd.DataFrame, key: np.ndarray) -> pd.DataFrame:
    """Explain the score of a single row, the most influential feature first.

    The result is indexed by feature, and has its `value` and its share of the calibrated `log_odds`.
    """
    shares = sum_clipped_copies(predictor.ensemble.contributions(features, key)) * predictor.sigmoid.slope
    shares = shares.sort_values(key=abs, ascending=False)
    return pd.DataFrame({"value": features.iloc[0][shares.index], "log_odds": shares})


def fit_exceedance_model(examples: Examples, rows: np.ndarray, weights: np.ndarray) -> ExceedanceModel:
    """Fit each member's coefficients on the positives that it drew. `weights` has shape (snapshots, members)."""
    event = examples.event[rows]
    known = examples.label[event] & np.isfinite(examples.final_risk[event])
    limits = np.arange(examples.threshold + _LIMIT_STEP, HIGHEST_RISK + 1e-9, _LIMIT_STEP)
    if len(limits) == 0 or len(np.unique(event[known])) < MIN_POSITIVES:
        return []
    # The regression has one row for each snapshot of a positive and each limit.
    each, limit = np.repeat(np.flatnonzero(known), len(limits)), np.tile(limits, known.sum())
    facts = examples.facts.iloc[rows[each]]
    terms = _terms(facts["risk"].to_numpy(), facts["days"].to_numpy(), limit, examples.threshold)
    reached = examples.final_risk[event[each]] >= limit
    once_an_event = 1 / np.bincount(event[each])[event[each]] * len(limits)
    return [
        fit_logistic(terms, reached, weight[each] * once_an_event, rising=(1, 2, 3), prior_sigma=_PRIOR_SIGMA).tolist()
        for weight in weights.T
    ]


def predict_exceedance(
    model: ExceedanceModel, threshold: float, risk: np.ndarray, days: np.ndarray, limit: np.ndarray
) -> np.ndarray:
    """Return the share of high-risk outcomes that reach each row's limit, with shape (rows, members).

    It is 1 for a limit at the threshold, and NaN for a lower one.
    """
    is_higher = limit > threshold + 1e-9
    terms = _terms(risk, days, np.where(is_higher, limit, threshold + 1), threshold)
    shares = expit((terms[:, None, :] * np.array(model)).sum(axis=2))
    otherwise = np.where(limit > threshold - 1e-9, 1.0, np.nan)
    return np.where(is_higher[:, None], shares, otherwise[:, None])


def _terms(risk: np.ndarray, days: np.ndarray, limit: np.ndarray, threshold: float) -> np.ndarray:
    """Return the regression's four columns. The first is constant, and the others never rise as the limit rises."""
    short = np.clip(risk - limit, -_DECADES_BELOW, 0) / (1 + np.maximum(days, 0))
    over = np.clip(risk - limit, 0, _DECADES_ABOVE) * np.clip(_OVER_COUNTS_FROM_DAYS - days, 0, 1)
    return np.column_stack([np.ones(len(risk)), -np.log(limit - threshold), short, over])
