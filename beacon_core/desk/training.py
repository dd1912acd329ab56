"""Train a model, gather its evidence, and write both as one bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from beacon_core import paths
from beacon_core.desk.datasets import Dataset
from beacon_core.desk.desk import Desk
from beacon_core.desk.loading import load
from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.evaluation.evidence import Evidence, evidence_files
from beacon_core.evaluation.study import run_forward, run_left_out, run_study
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
from beacon_core.model.examples import Examples, build_examples, join_examples
from beacon_core.model.labels import Labelled
from beacon_core.model.predictor import fit_predictor, shortfall
from beacon_core.model.question import Question
from beacon_core.readers import archive
from beacon_core.schema import DEFAULT_THRESHOLD, is_simulated

ARCHIVE_MODEL = "esa-full"
_MANIFEST_BYTES = 2_000


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """`base_rate` is that of the first source. `names` are what the evidence calls each, where there are several."""

    names: tuple[str, ...] = ()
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
    also: Sequence[Labelled] = (),
    jobs: int = -1,
    progress: Progress = no_progress,
) -> Card:
    """`sources` are the names of the files, for the card. `also` are further sources, each at its own base rate."""
    check_destination(folder)
    everything = [labelled, *also]
    examples = _joined([build_examples(each, keep_stale=recipe.keep_stale) for each in everything], recipe)

    progress("Fitting the ensemble", 0, 1)
    predictor = fit_predictor(examples, np.flatnonzero(examples.trains), recipe.seed)
    if not any(predictor.ensemble.importance().values()):
        raise BeaconError("These events are too few to learn anything from, beyond their Pc.")
    progress("Fitting the ensemble", 1, 1)
    used = np.unique(examples.event[examples.trains])
    events, positives = (np.bincount(examples.source[used], weights) for weights in (None, examples.label[used]))
    card = Card(
        description=recipe.description,
        sources=sorted(set(sources))[:20],
        simulated=any(is_simulated(each.messages).any() for each in everything),
        leaky=recipe.keep_stale,
        seed=recipe.seed,
        threshold=labelled.threshold,
        base_rate=recipe.base_rate or predictor.training_rate,
        training_rate=predictor.training_rate,
        messages=sum(len(each.messages) for each in everything),
        events=len(used),
        high_risk_events=int(positives.sum()),
        events_left_out=sum(len(each.labels) for each in everything) - len(used),
        importance=predictor.ensemble.importance(),
        domain=predictor.domain,
        sigmoid=predictor.sigmoid,
        data_sets=[(name, int(events[number]), int(positives[number])) for number, name in enumerate(recipe.names)],
        floors=predictor.floors,
        steps=predictor.steps,
    )
    files = model_files(card, predictor.ensemble)
    if recipe.splits:
        lab = run_lab(labelled, repeats=min(recipe.splits, REPEATS), seed=recipe.seed, jobs=jobs, progress=progress)
        files |= {} if lab is None else lab_files(lab)
        tests = _run_tests(examples, card, recipe, jobs, progress)
        for done, (source, evidence) in enumerate(tests):
            name = recipe.names[source] if recipe.names else ""
            evidence = replace(evidence, simulated=card.simulated, leaky=card.leaky, source=name)
            room_bytes = MAX_BYTES - _MANIFEST_BYTES - sum(map(len, files.values()))
            files |= evidence_files(evidence, source, room_bytes // (len(tests) - done))
    write_bundle(folder, files)
    return card


def _joined(parts: list[Examples], recipe: Recipe) -> Examples:
    """Return the sources as one. The first must be enough to train on, since it sets the model's base rate."""
    first = parts[0]
    if reason := shortfall(first):
        raise BeaconError(reason + " Put the largest source first." * (len(parts) > 1))
    if len(parts) == 1 and not recipe.names:
        return first
    if len(set(recipe.names)) != len(parts) or len(recipe.names) != len(parts):
        raise BeaconError(f"Each source needs a name of its own: there are {len(parts)}, named {list(recipe.names)}.")
    for name, part in zip(recipe.names, parts, strict=True):
        if not part.trains.any():
            raise BeaconError(f"{name} has no event to learn from. An event needs {first.question.needs}.")
    return join_examples(parts)


def _run_tests(
    examples: Examples, card: Card, recipe: Recipe, jobs: int, progress: Progress
) -> list[tuple[int, Evidence]]:
    """Return each test that the data supports, with the number of its source. The largest comes last."""
    studies = run_study(
        examples, base_rate=card.base_rate, splits=recipe.splits, seed=recipe.seed, jobs=jobs, progress=progress
    )
    tests, sources = [], int(examples.source.max()) + 1
    for source in range(sources):
        progress("Testing on later or other data", source, sources)
        if source == 0:
            tests.append((source, run_forward(examples, seed=recipe.seed)))
        else:
            tests.append((source, run_left_out(examples, source, card.base_rate, seed=recipe.seed)))
    progress("Testing on later or other data", sources, sources)
    return [(source, test) for source, test in [*tests, *reversed(studies.items())] if test is not None]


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
