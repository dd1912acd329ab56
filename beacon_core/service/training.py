"""Train a model, gather its evidence, and write both as one bundle.

`train` learns from all the events that it is given. The app uses `train_candidate`, which keeps some events back to
compare the new model with the one in use.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from beacon_core import paths
from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.evaluation.evidence import Evidence, EvidenceKind, evidence_files
from beacon_core.evaluation.splits import FORWARD_SHARE, forward_cutoff, stratified_test_mask
from beacon_core.evaluation.study import run_forward, run_left_out, run_study
from beacon_core.evaluation.track_record import TrackRecord, decision_horizon, make_track_record, track_record_horizons
from beacon_core.leakage.experiment import REPEATS
from beacon_core.leakage.lab import lab_files, run_lab
from beacon_core.model.bundle import (
    MAX_BYTES,
    Card,
    Model,
    available_bundles,
    check_destination,
    load_model,
    model_files,
    read_bundle,
    write_bundle,
)
from beacon_core.model.calibration import check_base_rate
from beacon_core.model.examples import Examples, build_examples, join_examples
from beacon_core.model.labels import Labelled
from beacon_core.model.predictor import describe_shortfall, fit_predictor
from beacon_core.model.target import PredictionTarget
from beacon_core.policy.daily_scores import daily_score_files, score_out_of_fold
from beacon_core.schema import is_simulated
from beacon_core.service.context import Context
from beacon_core.service.jobs import in_own_process
from beacon_core.service.past_events import PastEvents
from beacon_core.service.sources import Dataset
from beacon_core.triage.settings import Settings

_MANIFEST_BYTES = 2_000


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The choices for training.

    `base_rate` is that of the first source. `names` label the sources in the evidence, if there are several. `splits`
    is the number of test splits, and 0 skips the evidence.
    """

    names: tuple[str, ...] = ()
    base_rate: float | None = None
    keep_stale: bool = False
    splits: int = 20
    seed: int = 0
    description: str = ""

    def __post_init__(self) -> None:
        if self.base_rate is not None:
            check_base_rate(self.base_rate)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A newly trained model, the one that was in use, and the test events that the new one did not learn from.

    `cut` is the TCA from which events were kept back, or None if they have no dates and were drawn at random.
    """

    model: Model
    present: Model
    test: Examples
    cut: pd.Timestamp | None

    def horizon(self) -> str:
        """Return the horizon at which the two are compared."""
        graded = track_record_horizons(self.model, self.test)
        return decision_horizon(graded or [max(self.test.at, key=lambda horizon: len(self.test.at[horizon]))])


def training_events(
    context: Context, data: Dataset, threshold: float, target: PredictionTarget | None = None
) -> Labelled:
    """Return the labelled events to train on.

    Without a `target`, it takes the full messages, or the public summaries if only those are enough to learn from.
    """
    labelled = context.labelled(data, target or PredictionTarget.FINAL_RISK, threshold)
    if target is None and PredictionTarget.STILL_RED in data.targets and describe_shortfall(build_examples(labelled)):
        summaries = context.labelled(data, PredictionTarget.STILL_RED, threshold)
        if PredictionTarget.FINAL_RISK not in data.targets or not describe_shortfall(build_examples(summaries)):
            return summaries
    return labelled


def train(
    labelled: Labelled,
    sources: list[str],
    folder: Path,
    options: TrainingOptions,
    *,
    also: Sequence[Labelled] = (),
    jobs: int = -1,
    progress: Progress = no_progress,
) -> Card:
    """Train a model, test it, write its bundle to `folder`, and return its card.

    `sources` are the names of the files, for the card. `also` are further sources, each at its own base rate.
    """
    check_destination(folder)
    everything = [labelled, *also]
    examples = _joined([build_examples(each, keep_stale=options.keep_stale) for each in everything], options)

    progress("Fitting the ensemble", 0, 1)
    predictor = fit_predictor(examples, np.flatnonzero(examples.is_trainable), options.seed)
    if not any(predictor.ensemble.importance().values()):
        raise BeaconError("These events are too few to learn anything from, beyond their Pc.")
    progress("Fitting the ensemble", 1, 1)
    used = np.unique(examples.event[examples.is_trainable])
    events, positives = (np.bincount(examples.source[used], weights) for weights in (None, examples.label[used]))
    card = Card(
        description=options.description,
        sources=sorted(set(sources))[:20],
        simulated=any(is_simulated(each.messages).any() for each in everything),
        leaky=options.keep_stale,
        seed=options.seed,
        threshold=labelled.threshold,
        base_rate=options.base_rate or predictor.training_rate,
        training_rate=predictor.training_rate,
        messages=sum(len(each.messages) for each in everything),
        events=len(used),
        high_risk_events=int(positives.sum()),
        events_left_out=sum(len(each.labels) for each in everything) - len(used),
        importance=predictor.ensemble.importance(),
        domain=predictor.domain,
        sigmoid=predictor.sigmoid,
        data_sets=[(name, int(events[number]), int(positives[number])) for number, name in enumerate(options.names)],
        floors=predictor.floors,
        steps=predictor.exceedance,
    )
    files = model_files(card, predictor.ensemble)
    if options.splits:
        lab = run_lab(labelled, repeats=min(options.splits, REPEATS), seed=options.seed, jobs=jobs, progress=progress)
        files |= {} if lab is None else lab_files(lab)
        for source, scores in score_out_of_fold(everything, examples, card, jobs, progress).items():
            files |= daily_score_files(replace(scores, source=options.names[source] if options.names else ""), source)
        tests = _run_tests(examples, card, options, jobs, progress)
        for done, (source, evidence) in enumerate(tests):
            name = options.names[source] if options.names else ""
            evidence = replace(evidence, simulated=card.simulated, leaky=card.leaky, source=name)
            if evidence.kind is not EvidenceKind.FORWARD:
                evidence = replace(evidence, finished=everything[source].finished)
            room_bytes = MAX_BYTES - _MANIFEST_BYTES - sum(map(len, files.values()))
            files |= evidence_files(evidence, source, room_bytes // (len(tests) - done))
    write_bundle(folder, files)
    return card


def train_candidate(
    past: PastEvents,
    present: Model,
    name: str,
    threshold: float,
    options: TrainingOptions,
    progress: Progress = no_progress,
) -> Candidate:
    """Train on about three quarters of the events, and save the model under that name. The rest are its test.

    Dated events are split by time, and others at random. No pair of objects is on both sides. Events that the present
    model was trained on are left out of the test too, unless that leaves no high-risk one.
    """
    if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
        raise BeaconError("A model's name may hold letters, digits, - and _.")
    if name in available_bundles():
        raise BeaconError(f"There is already a model named {name}. Choose another name.")
    labelled, examples = past.labelled(present.target, threshold), past.examples(present.target, threshold)
    if reason := describe_shortfall(examples):
        raise BeaconError(reason)
    cut = forward_cutoff(examples.tca)
    is_kept_back = _random_pairs(examples, options.seed) if cut is None else (examples.tca >= cut).to_numpy()
    is_test = ~examples.shares_a_pair_with(~is_kept_back)
    is_unseen = is_test & ~present.predictor.ensemble.trained_on(examples.key)
    test = examples.of_events(is_unseen if examples.label[is_unseen].any() else is_test)
    if not test.is_trainable.any():
        raise BeaconError("All the latest events are of pairs that came earlier too, so none is left to test on.")
    folder = paths.saved_models() / name
    try:
        training = _without_labels(labelled, examples.event_id[is_kept_back])
        in_own_process(partial(train, training, past.data.loaded.files_read(), folder, options), progress)
    except BeaconError as error:
        raise BeaconError(f"About a quarter of the events are kept back for the test. In the rest: {error}") from error
    return Candidate(load_model(read_bundle(folder)), present, test, cut)


@lru_cache(maxsize=2)
def compare(candidate: Candidate, settings: Settings) -> tuple[TrackRecord, TrackRecord]:
    """Return the records of the present model and of the new one, on the test events."""
    present, new, horizon = candidate.present, candidate.model, candidate.horizon()
    return (
        make_track_record(present, candidate.test, horizon, settings.base_rate_for(present), settings.limits),
        make_track_record(new, candidate.test, horizon, new.card.base_rate, settings.limits),
    )


def _joined(parts: list[Examples], options: TrainingOptions) -> Examples:
    """Return the sources as one. The first must be enough to train on, since it sets the model's base rate."""
    first = parts[0]
    if reason := describe_shortfall(first):
        raise BeaconError(f"{reason} Put the largest source first." if len(parts) > 1 else reason)
    if len(parts) == 1 and not options.names:
        return first
    if len(set(options.names)) != len(parts) or len(options.names) != len(parts):
        raise BeaconError(f"Each source needs a name of its own: there are {len(parts)}, named {list(options.names)}.")
    for name, part in zip(options.names, parts, strict=True):
        if not part.is_trainable.any():
            raise BeaconError(f"{name} has no event to learn from. An event needs {first.target.needs}.")
    return join_examples(parts)


def _run_tests(
    examples: Examples, card: Card, options: TrainingOptions, jobs: int, progress: Progress
) -> list[tuple[int, Evidence]]:
    """Return each test that the data supports, with the number of its source. The largest comes last."""
    studies = run_study(
        examples, base_rate=card.base_rate, splits=options.splits, seed=options.seed, jobs=jobs, progress=progress
    )
    tests, sources = [], int(examples.source.max()) + 1
    for source in range(sources):
        progress("Testing on later or other data", source, sources)
        if source == 0:
            tests.append((source, run_forward(examples, seed=options.seed)))
        else:
            tests.append((source, run_left_out(examples, source, card.base_rate, seed=options.seed)))
    progress("Testing on later or other data", sources, sources)
    return [(source, test) for source, test in [*tests, *reversed(studies.items())] if test is not None]


def _random_pairs(examples: Examples, seed: int) -> np.ndarray:
    """Mark the events of a quarter of the pairs of objects, with a quarter of the pairs that have a high-risk one."""
    pair = np.unique(examples.pair, return_inverse=True)[1]
    has_high_risk = np.bincount(pair, examples.label) > 0
    return stratified_test_mask(has_high_risk, FORWARD_SHARE, seed)[pair]


def _without_labels(labelled: Labelled, event_ids: np.ndarray) -> Labelled:
    """Return it without these events' labels. Their messages stay, so that the public feed's silences do too."""
    labels = labelled.labels
    is_hidden = labels["event_id"].isin(event_ids)
    labels = labels.assign(high_risk=labels["high_risk"].mask(is_hidden), resolved=labels["resolved"] & ~is_hidden)
    return replace(labelled, labels=labels)
