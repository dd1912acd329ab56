"""Fit everything on some events and score the others: in repeated splits, forward in time, and by source."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.evaluation import held_out
from beacon_core.evaluation.backtest import backtest
from beacon_core.evaluation.evidence import Evidence, EvidenceKind, with_probabilities
from beacon_core.evaluation.methods import calibrated, simple_rules
from beacon_core.evaluation.splits import forward_cut, run_all, stratified_test_side
from beacon_core.model.calibration import fit_isotonic
from beacon_core.model.ensemble import Ensemble, fit_ensemble
from beacon_core.model.examples import Examples
from beacon_core.model.features import FROM_RISK
from beacon_core.model.order import Limits
from beacon_core.model.predictor import Predictor, fit_predictor, shortfall

TEST_SHARE = 0.15
_LEAST_POSITIVES = 7


@dataclass(frozen=True)
class Trial:
    """What one split found, as the tables of the same names in Evidence."""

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
        int(source): held_out.horizon_table(examples.of_events(examples.source == source), _LEAST_POSITIVES)
        for source in np.unique(examples.source)
    }
    supported = {source: _supported(table) for source, table in tables.items() if _supported(table)}
    if not supported:
        return {}
    calls = [(examples, supported, seed + split, base_rate) for split in range(splits)]
    by_split = run_all("Repeated splits", run_split, calls, jobs, progress)
    found = {}
    for source in supported:
        trials = [trials[source] for trials in by_split if source in trials]
        per_split = pd.concat([trial.per_split for trial in trials], ignore_index=True)
        scores = pd.concat([trial.scores for trial in trials])
        found[source] = Evidence(
            kind=EvidenceKind.STUDY,
            question=examples.question,
            threshold=examples.threshold,
            splits=splits,
            horizons=tables[source],
            per_split=per_split,
            gains=held_out.gains_over_splits(per_split, simple_rules(examples.question)[0], TEST_SHARE),
            sigmoids=pd.concat([trial.sigmoids for trial in trials], ignore_index=True),
            scores=_untraceable(scores, len(examples.label), seed),
        )
    return found


def run_split(
    examples: Examples, horizons: dict[int, list[str]], seed: int, base_rate: float | None
) -> dict[int, Trial]:
    return run_trial(examples, held_out_events(examples, seed), horizons, seed, base_rate)


def held_out_events(examples: Examples, seed: int) -> np.ndarray:
    """Return which events a split tests. All passes of a pair go to one side, and each source is split by itself."""
    pair = pd.factorize(examples.pair)[0]
    has_positive, source = np.bincount(pair, examples.label) > 0, examples.source[np.unique(pair, return_index=True)[1]]
    is_test = np.zeros(len(source), dtype=bool)
    for own in (source == each for each in np.unique(source)):
        is_test[own] = stratified_test_side(has_positive[own], TEST_SHARE, seed)
    return is_test[pair]


def run_forward(examples: Examples, *, seed: int = 0) -> Evidence | None:
    """Fit on the earlier events, and test on the first source's later ones. None without dates, or with too few."""
    cut = forward_cut(examples.tca[examples.source == 0])
    if cut is None:
        return None
    is_later = (examples.tca >= cut).to_numpy()
    is_test = is_later & (examples.source == 0)
    is_training = ~is_later & ~examples.shares_a_pair_with(is_test)
    horizons = held_out.horizon_table(examples.of_events(is_test), _LEAST_POSITIVES)
    if not _supported(horizons) or shortfall(examples.of_events(is_training & (examples.source == 0))):
        return None
    trial = run_trial(examples.of_events(is_test | is_training), is_test, {0: _supported(horizons)}, seed)[0]
    rows = with_probabilities(trial.scores, trial.sigmoids)
    return Evidence(
        kind=EvidenceKind.FORWARD,
        question=examples.question,
        threshold=examples.threshold,
        splits=1,
        horizons=horizons,
        per_split=trial.per_split,
        gains=held_out.gains_by_resampling(rows, simple_rules(examples.question)[0]),
        sigmoids=trial.sigmoids,
        scores=_untraceable(trial.scores, len(examples.label), seed),
        tested=f"{cut:%Y-%m-%d} to {examples.tca[is_test].max():%Y-%m-%d}",
    )


def run_left_out(examples: Examples, source: int, base_rate: float, *, seed: int = 0) -> Evidence | None:
    """Fit on the other sources, and backtest on this one at the model's base rate. None if either has too few."""
    is_test = examples.source == source
    is_training = ~examples.shares_a_pair_with(is_test)
    if shortfall(examples.of_events(is_training & (examples.source == 0))):
        return None
    predictor = fit_predictor(examples, np.flatnonzero(examples.of_events(is_training).trains), seed)
    try:
        found = backtest(predictor, examples.of_events(is_test), base_rate, Limits())
    except BeaconError:
        return None
    return replace(found, kind=EvidenceKind.LEFT_OUT, scores=_untraceable(found.scores, len(examples.label), seed))


def run_trial(
    examples: Examples,
    is_test_event: np.ndarray,
    horizons: dict[int, list[str]],
    seed: int,
    base_rate: float | None = None,
) -> dict[int, Trial]:
    """Fit once, and test each source at its horizons. Nothing that is fitted sees a test event."""
    training = np.flatnonzero(examples.trains & ~is_test_event[examples.event])
    predictor = fit_predictor(examples, training, seed)
    features = predictor.ensemble.features
    rivals = {
        "single": fit_ensemble(examples, training, features, seed, single=True),
        "ablation": fit_ensemble(examples, training, [name for name in features if name not in FROM_RISK], seed),
    }
    trials = {}
    for source, own_horizons in horizons.items():
        parts, sigmoids = [], []
        rate = base_rate if source and base_rate else predictor.training_rate
        for horizon in own_horizons:
            at = examples.of_events(examples.source == source).at[horizon]
            in_test = is_test_event[examples.event[at]]
            if in_test.any() and not in_test.all():
                part, sigmoid = _tested(predictor, rivals, examples, at[in_test], at[~in_test], rate)
                parts.append(part.assign(horizon=horizon, split=seed))
                sigmoids.append({"horizon": horizon, "split": seed, **sigmoid})
        if parts:
            tested, fits = pd.concat(parts), pd.DataFrame(sigmoids)
            trials[source] = Trial(tested, fits, held_out.measure_splits(with_probabilities(tested, fits)))
    return trials


def _tested(
    predictor: Predictor,
    rivals: dict[str, Ensemble],
    examples: Examples,
    rows: np.ndarray,
    fitted: np.ndarray,
    base_rate: float,
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return one source's scores at one horizon, and their sigmoids. The baselines are calibrated on `fitted`."""
    part = held_out.held_out_scores(predictor, examples, rows, base_rate)
    for name, rival in rivals.items():
        no_keys = np.zeros((len(rows), 2), dtype=np.uint64)  # so that every member scores every row
        scores = rival.member_scores(examples.features.iloc[rows], no_keys, threads=1)
        part[name] = held_out.stored_precision(scores.mean(axis=1))
    label = examples.label[examples.event[fitted]]
    for rule, known in held_out.rule_scores(examples, fitted).items():
        part[calibrated(rule)] = held_out.stored_precision(fit_isotonic(known, label)(part[rule].to_numpy()))
    return part, held_out.sigmoid_row(predictor, base_rate, examples.facts["risk"].to_numpy()[fitted], label)


def _supported(horizons: pd.DataFrame) -> list[str]:
    return horizons["horizon"][horizons["reason"] == ""].tolist()


def _untraceable(scores: pd.DataFrame, events: int, seed: int) -> pd.DataFrame:
    """Renumbered at random, so that a stored row cannot be traced to an event."""
    numbers = np.random.default_rng(seed).permutation(events).astype("int32")
    event = pd.Series(numbers[scores["event"]])
    renumbered = scores.assign(
        event=event.to_numpy(), pair=event.groupby(scores["pair"].to_numpy()).transform("min").to_numpy()
    )
    return renumbered.sort_values(["split", "horizon", "event"], ignore_index=True)
