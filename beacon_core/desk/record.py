"""The past of what lies on the desk: each model's track record, and a model trained on it."""

import tempfile
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import pandas as pd

from beacon_core.desk.datasets import DataKind, Dataset, Traffic, demo_with_past
from beacon_core.desk.desk import Desk
from beacon_core.desk.stored_traffic import WorkspaceReader
from beacon_core.desk.training import Recipe, train
from beacon_core.desk.work import shared_cache
from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.evaluation import record_wording
from beacon_core.evaluation.splits import forward_cut
from beacon_core.evaluation.track_record import Record, deciding_horizon, grade, graded_horizons
from beacon_core.events.timeline import horizon_phrase
from beacon_core.model.bundle import Bundle, Model, Models, load_model, read_bundle
from beacon_core.model.examples import Examples, build_examples
from beacon_core.model.labels import Labelled
from beacon_core.model.order import Limits
from beacon_core.model.question import Question
from beacon_core.schema import is_simulated, times
from beacon_core.triage.forecast import COLUMNS_READ
from beacon_core.triage.settings import Settings


@dataclass(frozen=True)
class Past:
    """Every event of a dataset up to a time. `manoeuvred` events have no outcome."""

    data: Dataset
    until: pd.Timestamp
    manoeuvred: frozenset[str]

    def horizons(self, model: Model) -> list[str]:
        return graded_horizons(model, _examples(self, model.question, model.card.threshold))

    def labelled(self, model: Model) -> Labelled:
        return self.data.labelled(model.question, model.card.threshold, self.manoeuvred, self.until)


@dataclass(frozen=True, eq=False)
class Challenge:
    """A model trained on the events before `cut`, and the later events that neither it nor the present one saw."""

    bundle: Bundle
    cut: pd.Timestamp
    present: Model
    candidate: Model
    unseen: Examples


def open_past(desk: Desk, shown: Traffic) -> Past:
    """Return the events that can be graded. `shown` may hold only a workspace's open ones."""
    until = _graded_until(desk, shown)
    if shown.kind is DataKind.WORKSPACE:
        data = _gradable(desk.reading, until, past_version(desk, shown))
    else:
        data = demo_with_past() if shown.kind is DataKind.DEMO else shown.whole()
    return Past(real_part(data, shown.simulated), until, desk.manoeuvred(data))


def past_words(shown: Traffic) -> str:
    is_demo = shown.kind is DataKind.DEMO
    return "the demo and the six months of simulated traffic before it" if is_demo else shown.words


@shared_cache(1)
def real_part(data: Dataset, all_are_simulated: bool) -> Dataset:
    """Leave out simulated events where there are real ones. They say nothing of a real model."""
    if all_are_simulated or not data.census.simulated:
        return data
    return data.of_events(data.messages["event_id"][~is_simulated(data.messages)].unique())


def past_version(desk: Desk, shown: Traffic) -> object:
    """Return a value that changes when an event ends, or a past one changes. A message for an open one leaves it."""
    until = _graded_until(desk, shown)
    return desk.store.index.gradable_version(until) if shown.kind is DataKind.WORKSPACE else until


def _graded_until(desk: Desk, shown: Traffic) -> pd.Timestamp:
    """A running clock counts by the hour, so that results last."""
    return min(desk.now(shown.kind), desk.clock.real().floor("h"))


@shared_cache(1)
def _gradable(reading: WorkspaceReader, until: pd.Timestamp, version: object) -> Dataset:
    return reading.dataset(COLUMNS_READ, event_ids=reading.store.index.gradable(until))


def track_record(desk: Desk, past: Past, model: Model, horizon: str) -> Record:
    return _record(past, model, horizon, desk.settings.base_rate_for(model.card), desk.settings.limits)


def record_warnings(desk: Desk, shown: Traffic, models: Models) -> list[str]:
    if models.failure:
        return []
    past, found = open_past(desk, shown), []
    for model in models.each:
        if horizons := past.horizons(model):
            found.append(record_wording.warning(track_record(desk, past, model, deciding_horizon(horizons))))
    return list(filter(None, found))


def challenge(past: Past, model: Model, progress: Progress = no_progress) -> Challenge:
    examples = _examples(past, model.question, model.card.threshold)
    cut = forward_cut(examples.tca)
    if cut is None:
        raise BeaconError("These events have no dates, so there are no later ones to test on. Train on the Model page.")
    is_later = (examples.tca >= cut).to_numpy()
    is_seen = examples.shares_a_pair_with(~is_later) | model.predictor.ensemble.trained_on(examples.key)
    unseen = examples.of_events(~is_seen)
    if not unseen.trains.any():
        raise BeaconError(
            f"Model {model.name} was trained on the latest of these events. Compare once more have ended."
        )

    recipe = Recipe(splits=0, description=f"Trained on the finished events with a TCA before {cut:%Y-%m-%d}.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "candidate"
        try:
            train(_before(past.labelled(model), cut), past.data.loaded.files_read(), folder, recipe, progress=progress)
        except BeaconError as error:
            raise BeaconError(
                f"The events from {cut:%Y-%m-%d} on are kept for the test. Before that: {error}"
            ) from error
        bundle = read_bundle(folder)

    return Challenge(bundle, cut, model, load_model(bundle), unseen)


@lru_cache(maxsize=8)
def compared(challenge: Challenge, horizon: str, settings: Settings) -> tuple[Record, Record]:
    """Return the records of the present model and of the new one."""
    present, candidate = challenge.present, challenge.candidate
    if len(challenge.unseen.at[horizon]) == 0:
        raise BeaconError(f"None of the later events has a message {horizon_phrase(horizon)}. Choose another horizon.")
    return (
        grade(present, challenge.unseen, horizon, settings.base_rate_for(present.card), settings.limits),
        grade(candidate, challenge.unseen, horizon, candidate.card.base_rate, settings.limits),
    )


def _before(labelled: Labelled, cut: pd.Timestamp) -> Labelled:
    """The same messages, so that the feed's silences stay as they were, with no label from the cut on."""
    messages, labels = labelled.messages, labelled.labels
    later = labels["event_id"].isin(messages["event_id"][times(messages, "tca") >= cut])
    earlier = labels.assign(high_risk=labels["high_risk"].mask(later), resolved=labels["resolved"] & ~later)
    return replace(labelled, labels=earlier)


@lru_cache(maxsize=2)
def _examples(past: Past, question: Question, threshold: float) -> Examples:
    return build_examples(past.data.labelled(question, threshold, past.manoeuvred, past.until))


@lru_cache(maxsize=4)
def _record(past: Past, model: Model, horizon: str, base_rate: float, limits: Limits) -> Record:
    return grade(model, _examples(past, model.question, model.card.threshold), horizon, base_rate, limits)
