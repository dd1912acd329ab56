"""Train a model, gather its evidence, and write both as one bundle."""

from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from beacon_core import paths
from beacon_core.desk.datasets import Dataset
from beacon_core.desk.desk import Desk
from beacon_core.desk.loading import load
from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.evaluation.evidence import evidence_files
from beacon_core.evaluation.study import run_forward, run_study
from beacon_core.leakage.conjunctions import lab_files, run_lab
from beacon_core.leakage.slider import REPEATS
from beacon_core.model.bundle import (
    MAX_BYTES,
    Bundle,
    Card,
    available_bundles,
    check_destination,
    model_files,
    write_bundle,
)
from beacon_core.model.calibration import check_base_rate
from beacon_core.model.examples import build_examples
from beacon_core.model.labels import Labelled
from beacon_core.model.predictor import fit_predictor, shortfall
from beacon_core.model.question import Question
from beacon_core.readers import archive
from beacon_core.schema import DEFAULT_THRESHOLD, is_simulated

ARCHIVE_MODEL = "esa-full"
_MANIFEST_BYTES = 2_000


@dataclass(frozen=True, kw_only=True)
class Recipe:
    base_rate: float | None = None
    keep_stale: bool = False
    splits: int = 20
    seed: int = 0
    description: str = ""

    def __post_init__(self) -> None:
        if self.base_rate is not None:
            check_base_rate(self.base_rate)


def training_events(
    desk: Desk, data: Dataset, threshold: float, question: Question | None = None, *, with_decisions: bool = True
) -> Labelled:
    """Without a question, it is about full messages, or about public summaries if only those can be learnt from."""
    labelled = desk.labelled(data, question or Question.FINAL_RISK, threshold, with_decisions=with_decisions)
    if question is None and Question.STILL_RED in data.questions and shortfall(build_examples(labelled)):
        summaries = desk.labelled(data, Question.STILL_RED, threshold, with_decisions=with_decisions)
        if Question.FINAL_RISK not in data.questions or not shortfall(build_examples(summaries)):
            return summaries
    return labelled


def train(
    labelled: Labelled,
    sources: list[str],
    folder: Path,
    recipe: Recipe,
    *,
    jobs: int = -1,
    progress: Progress = no_progress,
) -> Card:
    """`sources` are the names of the files, for the card."""
    check_destination(folder)
    messages, labels = labelled.messages, labelled.labels
    examples = build_examples(labelled, keep_stale=recipe.keep_stale)
    if reason := shortfall(examples):
        raise BeaconError(reason)

    progress("Fitting the ensemble", 0, 1)
    predictor = fit_predictor(examples, np.flatnonzero(examples.trains), recipe.seed)
    if not any(predictor.ensemble.importance().values()):
        raise BeaconError("These events are too few to learn anything from: every one would get the same chance.")
    progress("Fitting the ensemble", 1, 1)
    used = examples.label[np.unique(examples.event[examples.trains])]
    card = Card(
        description=recipe.description,
        sources=sorted(set(sources))[:20],
        simulated=bool(is_simulated(messages).any()),
        leaky=recipe.keep_stale,
        seed=recipe.seed,
        threshold=labelled.threshold,
        base_rate=recipe.base_rate or predictor.training_rate,
        training_rate=predictor.training_rate,
        messages=len(messages),
        events=len(used),
        high_risk_events=int(used.sum()),
        events_left_out=len(labels) - len(used),
        importance=predictor.ensemble.importance(),
        domain=predictor.domain,
        sigmoid=predictor.sigmoid,
    )
    files = model_files(card, predictor.ensemble)
    if recipe.splits:
        evidence = run_study(
            examples,
            simulated=card.simulated,
            leaky=card.leaky,
            splits=recipe.splits,
            seed=recipe.seed,
            jobs=jobs,
            progress=progress,
        )
        repeats = min(recipe.splits, REPEATS)
        lab = run_lab(labelled, repeats=repeats, seed=recipe.seed, jobs=jobs, progress=progress)
        if lab is not None:
            files |= lab_files(lab)
        progress("Testing forward in time", 0, 1)
        forward = run_forward(examples, simulated=card.simulated, leaky=card.leaky, seed=recipe.seed)
        progress("Testing forward in time", 1, 1)
        for found in filter(None, (forward, evidence)):
            files |= evidence_files(found, MAX_BYTES - _MANIFEST_BYTES - sum(map(len, files.values())))
    write_bundle(folder, files)
    return card


def train_on_archive(desk: Desk, recipe: Recipe, progress: Progress = no_progress) -> Card:
    """Fetch ESA's full archive, unless it is here, and save a model of it as ARCHIVE_MODEL."""
    path = archive.fetch_archive(url=archive.URL, md5=archive.MD5, progress=progress)
    progress("Reading the archive", 0, 1)
    data = desk.files(load([path]))
    labelled = desk.labelled(data, Question.FINAL_RISK, DEFAULT_THRESHOLD, with_decisions=False)
    recipe = replace(recipe, description="Trained on the full archive of ESA's Collision Avoidance Challenge.")
    return train(labelled, [path.name], paths.saved_models() / ARCHIVE_MODEL, recipe, progress=progress)


def keep_model(bundle: Bundle, name: str) -> str:
    """Save it among the user's models. Returns its name, with a number added if that was taken."""
    taken, numbers = available_bundles(), count(2)
    free = name
    while free in taken:
        free = f"{name}-{next(numbers)}"
    write_bundle(paths.saved_models() / free, bundle.files)
    return free
