"""A fixed model against the simple rules, on finished events."""

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.evaluation import held_out
from beacon_core.evaluation.evidence import Evidence, EvidenceKind, with_probabilities
from beacon_core.evaluation.methods import calibrated, simple_rules
from beacon_core.evaluation.splits import stratified_folds
from beacon_core.model.bundle import Model
from beacon_core.model.calibration import base_rate_shift, fit_isotonic, fit_sigmoid
from beacon_core.model.domain import Withheld, withheld_reasons
from beacon_core.model.examples import Examples, build_examples
from beacon_core.model.labels import Labelled
from beacon_core.model.predictor import Predictor
from beacon_core.schema import is_simulated

_FOLDS = 10


def run_backtest(model: Model, labelled: Labelled, *, base_rate: float | None = None) -> Evidence:
    """Intervals come from resampling events. The baselines are calibrated on these same events, which favours them."""
    predictor = model.predictor
    base_rate = model.card.base_rate if base_rate is None else base_rate
    intercept = predictor.sigmoid.intercept + base_rate_shift(predictor.training_rate, base_rate)
    examples = build_examples(labelled)
    if len(examples.label) == 0:
        raise BeaconError(f"No event is finished: each needs {model.question.needs}.")
    horizons, rules = horizons_for(predictor, examples, least_positives=1), simple_rules(model.question)

    parts, sigmoids = [], []
    for horizon in horizons["horizon"][horizons["reason"] == ""]:
        part = held_out.held_out_scores(predictor, examples, examples.at[horizon], base_rate)
        label = part["label"].to_numpy()
        for rule in rules:
            part[calibrated(rule)] = _isotonic_out_of_fold(part[rule].to_numpy(), label)
        parts.append(part.assign(horizon=horizon, split=0))
        baseline = fit_sigmoid(part["risk"].to_numpy(dtype=float), label)
        sigmoids.append(
            {
                "horizon": horizon,
                "split": 0,
                "slope": predictor.sigmoid.slope,
                "intercept": intercept,
                "assumed_rate": base_rate,
                "risk_slope": baseline.slope,
                "risk_intercept": baseline.intercept,
                "base_rate": label.mean(),
            }
        )
    if not parts:
        raise BeaconError("No horizon can be backtested. " + " ".join(horizons["reason"]))

    scores, fits = pd.concat(parts, ignore_index=True), pd.DataFrame(sigmoids)
    rows = with_probabilities(scores, fits)
    return Evidence(
        kind=EvidenceKind.BACKTEST,
        question=model.question,
        threshold=model.card.threshold,
        simulated=bool(is_simulated(labelled.messages).any()),
        leaky=False,
        splits=1,
        horizons=horizons,
        per_split=held_out.measure_splits(rows),
        gains=held_out.gains_by_resampling(rows, rules[0]),
        sigmoids=fits,
        scores=scores,
    )


def horizons_for(predictor: Predictor, examples: Examples, least_positives: int) -> pd.DataFrame:
    """As `held_out.horizon_table`, with what this model has seen and withholds, and where it gives no chance."""
    horizons = held_out.horizon_table(examples, least_positives).set_index("horizon").assign(withheld=0)
    nearest = predictor.domain.nearest_days
    for horizon, rows in examples.at.items():
        facts = examples.facts.iloc[rows]
        horizons.loc[horizon, "seen"] = predictor.ensemble.trained_on(examples.key[examples.event[rows]]).sum()
        horizons.loc[horizon, "withheld"] = (withheld_reasons(facts, predictor.domain) != Withheld.NO).sum()
        if not horizons.loc[horizon, "reason"] and facts["days"].median() < nearest:
            horizons.loc[horizon, "reason"] = f"The model gives no probability inside {nearest:g} days."
            horizons.loc[horizon, "remedy"] = "Train a model on this data."
    return horizons.reset_index()


def _isotonic_out_of_fold(score: np.ndarray, label: np.ndarray) -> np.ndarray:
    """A step function can follow every label, so no event is calibrated on its own."""
    fold, chance = stratified_folds(label, _FOLDS, seed=0), np.zeros(len(label))
    for held in np.unique(fold):
        chance[fold == held] = fit_isotonic(score[fold != held], label[fold != held])(score[fold == held])
    return chance
