"""The repeated study: fit everything inside 85% of events, score the other 15%, and do it again."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from beacon_core.errors import Progress, no_progress
from beacon_core.evaluation import held_out
from beacon_core.evaluation.evidence import Evidence, with_probabilities
from beacon_core.evaluation.metrics import corrected_interval
from beacon_core.evaluation.splits import run_all, stratified_test_side
from beacon_core.model.calibration import fit_sigmoid
from beacon_core.model.ensemble import fit_ensemble
from beacon_core.model.examples import Examples
from beacon_core.model.features import FROM_RISK
from beacon_core.model.predictor import fit_predictor

TEST_SHARE = 0.15
_LEAST_POSITIVES = 7


def run_study(
    examples: Examples,
    *,
    threshold: float,
    simulated: bool = False,
    leaky: bool = False,
    splits: int = 20,
    seed: int = 0,
    jobs: int = 1,
    progress: Progress = no_progress,
) -> Evidence | None:
    """Split i uses seed `seed + i`. None if the data supports no horizon."""
    horizons = held_out.horizon_table(examples, _LEAST_POSITIVES)
    supported = horizons["horizon"][horizons["reason"] == ""].tolist()
    if not supported:
        return None
    calls = [(examples, supported, threshold, seed + split) for split in range(splits)]
    results = run_all("Repeated splits", run_split, calls, jobs, progress)
    scores, sigmoids, per_split = (pd.concat(parts, ignore_index=True) for parts in zip(*results, strict=True))
    # Renumbered at random, so that a stored row cannot be traced to an event.
    scores["event"] = np.random.default_rng(seed).permutation(len(examples.label)).astype("int32")[scores["event"]]
    scores = scores.sort_values(["split", "horizon", "event"], ignore_index=True)
    gains = [
        (horizon, method, metric, differences.mean(), *corrected_interval(differences, TEST_SHARE))
        for horizon, method, metric, differences in held_out.paired_differences(per_split)
        if len(differences)
    ]
    gain_table = held_out.gain_table(gains)
    return Evidence("study", threshold, simulated, leaky, splits, horizons, per_split, gain_table, sigmoids, scores)


def run_split(examples: Examples, horizons: list[str], threshold: float, seed: int) -> tuple[pd.DataFrame, ...]:
    """Scores, sigmoids and metrics of one split. Nothing that is fitted sees a test event."""
    in_test = stratified_test_side(examples.label, TEST_SHARE, seed)[examples.event]
    training = np.flatnonzero(examples.trains & ~in_test)
    predictor = fit_predictor(examples, training, seed)
    features = predictor.ensemble.features
    rivals = {
        "single": fit_ensemble(examples, training, features, seed, single=True),
        "ablation": fit_ensemble(examples, training, [name for name in features if name not in FROM_RISK], seed),
    }
    parts, sigmoids = [], []
    for horizon in horizons:
        at = examples.at[horizon]
        rows, fitted = at[in_test[at]], at[~in_test[at]]
        if len(rows) == 0:
            continue
        part = held_out.held_out_scores(
            predictor, examples, rows, threshold=threshold, base_rate=predictor.training_rate
        )
        matrix = examples.features.iloc[rows]
        for name, rival in rivals.items():
            scores = [member.predict(matrix[rival.features], raw_score=True, num_threads=1) for member in rival.members]
            part[name] = held_out.stored_precision(np.mean(scores, axis=0))
        parts.append(part.assign(horizon=horizon, split=seed))
        label = examples.label[examples.event[fitted]]
        baseline = fit_sigmoid(examples.facts["risk"].to_numpy()[fitted], label)
        sigmoids.append(
            {"horizon": horizon, "split": seed, **asdict(predictor.sigmoid), "base_rate": float(label.mean())}
            | {
                "assumed_rate": predictor.training_rate,
                "risk_slope": baseline.slope,
                "risk_intercept": baseline.intercept,
            }
        )
    tested, fits = pd.concat(parts), pd.DataFrame(sigmoids)
    return tested, fits, held_out.measure_splits(with_probabilities(tested, fits))
