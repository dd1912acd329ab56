"""Test a model on events that it was not fitted on.

`run_study` refits it on repeated random splits, `run_forward` on one split by time, and `run_left_out` without one
source. All passes of a pair of objects stay on one side of a split. `run_backtest` tests an existing model.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.evaluation import held_out
from beacon_core.evaluation.evidence import (
    Evidence,
    EvidenceKind,
    calibrated_name,
    simple_rules,
    supported_horizons,
    with_probabilities,
)
from beacon_core.evaluation.splits import forward_cutoff, run_parallel, stratified_folds, stratified_test_mask
from beacon_core.formatting import format_lead_time
from beacon_core.model.bundle import Model
from beacon_core.model.calibration import fit_isotonic
from beacon_core.model.domain import WithheldReason, withheld_reasons
from beacon_core.model.ensemble import Ensemble, fit_ensemble
from beacon_core.model.examples import Examples, build_examples
from beacon_core.model.features import FROM_RISK
from beacon_core.model.labels import Labelled
from beacon_core.model.order import Limits
from beacon_core.model.predictor import Predictor, describe_shortfall, fit_predictor
from beacon_core.schema import is_simulated

TEST_SHARE = 0.15
_MIN_POSITIVES = 7
_FOLDS = 10


@dataclass(frozen=True)
class SplitResult:
    """One split's rows of the tables that have the same names in Evidence."""

    scores: pd.DataFrame
    sigmoids: pd.DataFrame
    per_split: pd.DataFrame


def run_study(
    examples: Examples,
    *,
    base_rate: float | None = None,
    splits: int = 20,
    seed: int = 0,
    jobs: int = 1,
    progress: Progress = no_progress,
) -> dict[int, Evidence]:
    """Return the evidence of each source that supports a horizon. Split i uses seed `seed + i`.

    The first source is tested at its own base rate, and the others at `base_rate`, which the queue will assume.
    """
    tables = {
        int(source): held_out.horizon_table(examples.of_events(examples.source == source), _MIN_POSITIVES)
        for source in np.unique(examples.source)
    }
    supported = {source: supported_horizons(table) for source, table in tables.items() if supported_horizons(table)}
    if not supported:
        return {}
    calls = [(examples, supported, seed + split, base_rate) for split in range(splits)]
    by_split = run_parallel("Repeated splits", run_split, calls, jobs, progress)
    found = {}
    for source in supported:
        results = [by_source[source] for by_source in by_split if source in by_source]
        per_split = pd.concat([result.per_split for result in results], ignore_index=True)
        scores = pd.concat([result.scores for result in results])
        found[source] = Evidence(
            kind=EvidenceKind.STUDY,
            question=examples.target,
            threshold=examples.threshold,
            splits=splits,
            horizons=tables[source],
            per_split=per_split,
            gains=held_out.gains_over_splits(per_split, simple_rules(examples.target)[0], TEST_SHARE),
            sigmoids=pd.concat([result.sigmoids for result in results], ignore_index=True),
            scores=_anonymised(scores, len(examples.label), seed),
        )
    return found


def run_split(
    examples: Examples, horizons: dict[int, list[str]], seed: int, base_rate: float | None
) -> dict[int, SplitResult]:
    """Fit and test on the random split that the seed gives. `horizons` and the result are keyed by source."""
    return fit_and_test(examples, held_out_events(examples, seed), horizons, seed, base_rate)


def held_out_events(examples: Examples, seed: int) -> np.ndarray:
    """Return a mask of the events that a split tests. Each source is split separately, by whole pairs."""
    pair = pd.factorize(examples.pair)[0]
    has_positive = np.bincount(pair, examples.label) > 0
    source = examples.source[np.unique(pair, return_index=True)[1]]
    is_test = np.zeros(len(source), dtype=bool)
    for own in (source == each for each in np.unique(source)):
        is_test[own] = stratified_test_mask(has_positive[own], TEST_SHARE, seed)
    return is_test[pair]


def run_forward(examples: Examples, *, seed: int = 0) -> Evidence | None:
    """Fit on the earlier events, and test on the first source's later ones.

    Return None if TCAs are missing, or if either side has too few events.
    """
    cut = forward_cutoff(examples.tca[examples.source == 0])
    if cut is None:
        return None
    is_later = (examples.tca >= cut).to_numpy()
    is_test = is_later & (examples.source == 0)
    is_training = ~is_later & ~examples.shares_a_pair_with(is_test)
    horizons = held_out.horizon_table(examples.of_events(is_test), _MIN_POSITIVES)
    supported = supported_horizons(horizons)
    if not supported or describe_shortfall(examples.of_events(is_training & (examples.source == 0))):
        return None
    result = fit_and_test(examples.of_events(is_test | is_training), is_test, {0: supported}, seed)[0]
    rows = with_probabilities(result.scores, result.sigmoids)
    return Evidence(
        kind=EvidenceKind.FORWARD,
        question=examples.target,
        threshold=examples.threshold,
        splits=1,
        horizons=horizons,
        per_split=result.per_split,
        gains=held_out.gains_by_resampling(rows, simple_rules(examples.target)[0]),
        sigmoids=result.sigmoids,
        scores=_anonymised(result.scores, len(examples.label), seed),
        tested=f"{cut:%Y-%m-%d} to {examples.tca[is_test].max():%Y-%m-%d}",
    )


def run_left_out(examples: Examples, source: int, base_rate: float, *, seed: int = 0) -> Evidence | None:
    """Fit on the other sources, and backtest on this one. Return None if either side has too few events."""
    is_test = examples.source == source
    is_training = ~examples.shares_a_pair_with(is_test)
    if describe_shortfall(examples.of_events(is_training & (examples.source == 0))):
        return None
    predictor = fit_predictor(examples, np.flatnonzero(examples.of_events(is_training).is_trainable), seed)
    try:
        found = backtest(predictor, examples.of_events(is_test), base_rate, Limits())
    except BeaconError:
        return None
    return replace(found, kind=EvidenceKind.LEFT_OUT, scores=_anonymised(found.scores, len(examples.label), seed))


def fit_and_test(
    examples: Examples,
    is_test_event: np.ndarray,
    horizons: dict[int, list[str]],
    seed: int,
    base_rate: float | None = None,
) -> dict[int, SplitResult]:
    """Fit on the events that are not test events, and return the test results by the number of their source.

    `horizons` gives the horizons at which to test each source.
    """
    training = np.flatnonzero(examples.is_trainable & ~is_test_event[examples.event])
    predictor = fit_predictor(examples, training, seed)
    features = predictor.ensemble.features
    variants = {
        "single": fit_ensemble(examples, training, features, seed, single=True),
        "ablation": fit_ensemble(examples, training, [name for name in features if name not in FROM_RISK], seed),
    }
    results = {}
    for source, own_horizons in horizons.items():
        parts, sigmoids = [], []
        rate = base_rate if source and base_rate else predictor.training_rate
        for horizon in own_horizons:
            at = examples.of_events(examples.source == source).at[horizon]
            in_test = is_test_event[examples.event[at]]
            if in_test.any() and not in_test.all():
                part, sigmoid = _score_horizon(predictor, variants, examples, at[in_test], at[~in_test], rate)
                parts.append(part.assign(horizon=horizon, split=seed))
                sigmoids.append({"horizon": horizon, "split": seed, **sigmoid})
        if parts:
            tested, fits = pd.concat(parts), pd.DataFrame(sigmoids)
            results[source] = SplitResult(tested, fits, held_out.measure_splits(with_probabilities(tested, fits)))
    return results


def _score_horizon(
    predictor: Predictor,
    variants: dict[str, Ensemble],
    examples: Examples,
    rows: np.ndarray,
    fitted: np.ndarray,
    base_rate: float,
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return the scores of `rows` and their `sigmoid_row`. The simple rules are calibrated on the rows `fitted`."""
    part = held_out.held_out_scores(predictor, examples, rows, base_rate)
    for name, variant in variants.items():
        no_keys = np.zeros((len(rows), 2), dtype=np.uint64)  # so that every member scores every row
        scores = variant.member_scores(examples.features.iloc[rows], no_keys)
        part[name] = held_out.to_stored_precision(scores.mean(axis=1))
    label = examples.label[examples.event[fitted]]
    for rule, known in held_out.rule_scores(examples, fitted).items():
        part[calibrated_name(rule)] = held_out.to_stored_precision(fit_isotonic(known, label)(part[rule].to_numpy()))
    return part, held_out.sigmoid_row(predictor, base_rate, examples.facts["risk"].to_numpy()[fitted], label)


def _anonymised(scores: pd.DataFrame, events: int, seed: int) -> pd.DataFrame:
    """Renumber the events and pairs at random, so that a stored row cannot be traced to an event."""
    numbers = np.random.default_rng(seed).permutation(events).astype("int32")
    event = pd.Series(numbers[scores["event"]])
    pair = event.groupby(scores["pair"].to_numpy()).transform("min")
    renumbered = scores.assign(event=event.to_numpy(), pair=pair.to_numpy())
    return renumbered.sort_values(["split", "horizon", "event"], ignore_index=True)


def run_backtest(
    model: Model, labelled: Labelled, *, base_rate: float | None = None, limits: Limits | None = None
) -> Evidence:
    """Backtest a model on labelled messages. By default, it assumes the model's own base rate."""
    examples = build_examples(labelled)
    if len(examples.label) == 0:
        raise BeaconError(f"No event is finished: each needs {model.target.needs}.")
    found = backtest(model.predictor, examples, base_rate or model.card.base_rate, limits or Limits())
    return replace(found, simulated=bool(is_simulated(labelled.messages).any()), finished=labelled.finished)


def backtest(predictor: Predictor, examples: Examples, base_rate: float, limits: Limits) -> Evidence:
    """Return the evidence from every horizon that the examples and the model support.

    Intervals come from resampling pairs of objects. The simple rules are calibrated on these same events, which favours
    them.
    """
    horizons, rules = _backtest_horizons(predictor, examples), simple_rules(examples.target)
    parts, sigmoids = [], []
    for horizon in supported_horizons(horizons):
        part = held_out.held_out_scores(predictor, examples, examples.at[horizon], base_rate, limits)
        label = part["label"].to_numpy()
        for rule in rules:
            chance = _isotonic_out_of_fold(part[rule].to_numpy(), label)
            part[calibrated_name(rule)] = held_out.to_stored_precision(chance)
        parts.append(part.assign(horizon=horizon, split=0))
        sigmoid = held_out.sigmoid_row(predictor, base_rate, part["risk"].to_numpy(dtype=float), label)
        sigmoids.append({"horizon": horizon, "split": 0, **sigmoid})
    if not parts:
        raise BeaconError("No horizon can be backtested. " + " ".join(horizons["reason"]))

    scores, fits = pd.concat(parts, ignore_index=True), pd.DataFrame(sigmoids)
    rows = with_probabilities(scores, fits)
    return Evidence(
        kind=EvidenceKind.BACKTEST,
        question=examples.target,
        threshold=examples.threshold,
        red_risk=limits.red_risk,
        splits=1,
        horizons=horizons,
        per_split=held_out.measure_splits(rows),
        gains=held_out.gains_by_resampling(rows, rules[0]),
        sigmoids=fits,
        scores=scores,
    )


def _backtest_horizons(predictor: Predictor, examples: Examples) -> pd.DataFrame:
    """Return `held_out.horizon_table` with this model's `seen` and `withheld` counts.

    A horizon that is nearer to TCA than the model's domain gets a reason, which marks it as unsupported.
    """
    horizons = held_out.horizon_table(examples, min_positives=1).set_index("horizon").assign(withheld=0)
    nearest = predictor.domain.nearest_days
    for horizon, rows in examples.at.items():
        facts = examples.facts.iloc[rows]
        horizons.loc[horizon, "seen"] = predictor.ensemble.trained_on(examples.key[examples.event[rows]]).sum()
        horizons.loc[horizon, "withheld"] = (withheld_reasons(facts, predictor.domain) != WithheldReason.NONE).sum()
        if not horizons.loc[horizon, "reason"] and facts["days"].median() < nearest:
            horizons.loc[horizon, "reason"] = f"The model gives no probability inside {format_lead_time(nearest)}."
            horizons.loc[horizon, "remedy"] = "Train a model on this data."
    return horizons.reset_index()


def _isotonic_out_of_fold(score: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Calibrate each score on the other folds, because an isotonic fit can memorise the labels that it is given."""
    fold, chance = stratified_folds(label, _FOLDS, seed=0), np.zeros(len(label))
    for held in np.unique(fold):
        chance[fold == held] = fit_isotonic(score[fold != held], label[fold != held])(score[fold == held])
    return chance
