"""A fixed model against the simple rules, on finished events."""

from dataclasses import replace

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.evaluation import held_out
from beacon_core.evaluation.evidence import Evidence, EvidenceKind, with_probabilities
from beacon_core.evaluation.methods import calibrated, simple_rules
from beacon_core.evaluation.splits import stratified_folds
from beacon_core.model.bundle import Model
from beacon_core.model.calibration import fit_isotonic
from beacon_core.model.domain import Withheld, withheld_reasons
from beacon_core.model.examples import Examples, build_examples
from beacon_core.model.labels import Labelled
from beacon_core.model.order import Limits
from beacon_core.model.predictor import Predictor
from beacon_core.schema import is_simulated
from beacon_core.words import lead_words

_FOLDS = 10


def run_backtest(
    model: Model, labelled: Labelled, *, base_rate: float | None = None, limits: Limits | None = None
) -> Evidence:
    examples = build_examples(labelled)
    if len(examples.label) == 0:
        raise BeaconError(f"No event is finished: each needs {model.question.needs}.")
    found = backtest(model.predictor, examples, base_rate or model.card.base_rate, limits or Limits())
    return replace(found, simulated=bool(is_simulated(labelled.messages).any()))


def backtest(predictor: Predictor, examples: Examples, base_rate: float, limits: Limits) -> Evidence:
    """Intervals come from resampling pairs. The baselines are calibrated on these same events, which favours them."""
    horizons, rules = horizons_for(predictor, examples, least_positives=1), simple_rules(examples.question)
    parts, sigmoids = [], []
    for horizon in horizons["horizon"][horizons["reason"] == ""]:
        part = held_out.held_out_scores(predictor, examples, examples.at[horizon], base_rate, limits)
        label = part["label"].to_numpy()
        for rule in rules:
            part[calibrated(rule)] = held_out.stored_precision(_isotonic_out_of_fold(part[rule].to_numpy(), label))
        parts.append(part.assign(horizon=horizon, split=0))
        sigmoid = held_out.sigmoid_row(predictor, base_rate, part["risk"].to_numpy(dtype=float), label)
        sigmoids.append({"horizon": horizon, "split": 0, **sigmoid})
    if not parts:
        raise BeaconError("No horizon can be backtested. " + " ".join(horizons["reason"]))

    scores, fits = pd.concat(parts, ignore_index=True), pd.DataFrame(sigmoids)
    rows = with_probabilities(scores, fits)
    return Evidence(
        kind=EvidenceKind.BACKTEST,
        question=examples.question,
        threshold=examples.threshold,
        red_risk=limits.red_risk,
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
            horizons.loc[horizon, "reason"] = f"The model gives no probability inside {lead_words(nearest)}."
            horizons.loc[horizon, "remedy"] = "Train a model on this data."
    return horizons.reset_index()


def _isotonic_out_of_fold(score: np.ndarray, label: np.ndarray) -> np.ndarray:
    """A step function can follow every label, so no event is calibrated on its own."""
    fold, chance = stratified_folds(label, _FOLDS, seed=0), np.zeros(len(label))
    for held in np.unique(fold):
        chance[fold == held] = fit_isotonic(score[fold != held], label[fold != held])(score[fold == held])
    return chance
