"""Fit everything on some events and score the others: in repeated splits by event, and once forward in time."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from beacon_core.errors import Progress, no_progress
from beacon_core.evaluation import held_out
from beacon_core.evaluation.evidence import Evidence, EvidenceKind, with_probabilities
from beacon_core.evaluation.methods import calibrated, simple_rules
from beacon_core.evaluation.splits import forward_cut, run_all, stratified_test_side
from beacon_core.model.calibration import fit_isotonic, fit_sigmoid
from beacon_core.model.ensemble import fit_ensemble
from beacon_core.model.examples import Examples
from beacon_core.model.features import FROM_RISK
from beacon_core.model.predictor import fit_predictor, shortfall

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
    calls = [(examples, supported, seed + split) for split in range(splits)]
    trials = run_all("Repeated splits", run_split, calls, jobs, progress)
    per_split = pd.concat([trial.per_split for trial in trials], ignore_index=True)
    return Evidence(
        kind=EvidenceKind.STUDY,
        question=examples.question,
        threshold=examples.threshold,
        simulated=simulated,
        leaky=leaky,
        splits=splits,
        horizons=horizons,
        per_split=per_split,
        gains=held_out.gains_over_splits(per_split, simple_rules(examples.question)[0], TEST_SHARE),
        sigmoids=pd.concat([trial.sigmoids for trial in trials], ignore_index=True),
        scores=_untraceable(pd.concat([trial.scores for trial in trials]), len(examples.label), seed),
    )


def run_split(examples: Examples, horizons: list[str], seed: int) -> Trial:
    return run_trial(examples, stratified_test_side(examples.label, TEST_SHARE, seed), horizons, seed)


def run_forward(examples: Examples, *, simulated: bool = False, leaky: bool = False, seed: int = 0) -> Evidence | None:
    """Fit on the earlier events and test on the later. None if they have no dates, or either side has too few."""
    cut = forward_cut(examples.tca)
    if cut is None:
        return None
    is_later = (examples.tca >= cut).to_numpy()
    horizons = held_out.horizon_table(examples.of_events(is_later), _LEAST_POSITIVES)
    supported = horizons["horizon"][horizons["reason"] == ""].tolist()
    if not supported or shortfall(examples.of_events(~is_later)):
        return None
    trial = run_trial(examples, is_later, supported, seed)
    rows = with_probabilities(trial.scores, trial.sigmoids)
    return Evidence(
        kind=EvidenceKind.FORWARD,
        question=examples.question,
        threshold=examples.threshold,
        simulated=simulated,
        leaky=leaky,
        splits=1,
        horizons=horizons,
        per_split=trial.per_split,
        gains=held_out.gains_by_resampling(rows, simple_rules(examples.question)[0]),
        sigmoids=trial.sigmoids,
        scores=_untraceable(trial.scores, len(examples.label), seed),
        tested=f"{cut:%Y-%m-%d} to {examples.tca.max():%Y-%m-%d}",
    )


def run_trial(examples: Examples, is_test_event: np.ndarray, horizons: list[str], seed: int) -> Trial:
    """Nothing that is fitted sees a test event."""
    in_test = is_test_event[examples.event]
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
        if len(rows) == 0 or len(fitted) == 0:
            continue
        part = held_out.held_out_scores(predictor, examples, rows, predictor.training_rate)
        matrix = examples.features.iloc[rows]
        for name, rival in rivals.items():
            scores = [member.predict(matrix[rival.features], raw_score=True, num_threads=1) for member in rival.members]
            part[name] = held_out.stored_precision(np.mean(scores, axis=0))
        label = examples.label[examples.event[fitted]]
        for rule, known in held_out.rule_scores(examples, fitted).items():
            part[calibrated(rule)] = held_out.stored_precision(fit_isotonic(known, label)(part[rule].to_numpy()))
        parts.append(part.assign(horizon=horizon, split=seed))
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
    return Trial(tested, fits, held_out.measure_splits(with_probabilities(tested, fits)))


def _untraceable(scores: pd.DataFrame, events: int, seed: int) -> pd.DataFrame:
    """Renumbered at random, so that a stored row cannot be traced to an event."""
    numbers = np.random.default_rng(seed).permutation(events).astype("int32")
    return scores.assign(event=numbers[scores["event"]]).sort_values(["split", "horizon", "event"], ignore_index=True)
