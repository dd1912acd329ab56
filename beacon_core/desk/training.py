"""Train a model, gather its evidence, and write both as one bundle."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.evaluation.evidence import evidence_files
from beacon_core.evaluation.study import run_study
from beacon_core.leakage.conjunctions import lab_files, run_lab
from beacon_core.leakage.slider import REPEATS
from beacon_core.model.bundle import MAX_BYTES, Card, check_destination, model_files, write_bundle
from beacon_core.model.calibration import check_base_rate
from beacon_core.model.examples import build_examples
from beacon_core.model.predictor import check_enough, fit_predictor
from beacon_core.readers.load import Loaded
from beacon_core.schema import DEFAULT_THRESHOLD, RISK_FLOOR, is_simulated

_MANIFEST_BYTES = 2_000


@dataclass(frozen=True, kw_only=True)
class Recipe:
    threshold: float = DEFAULT_THRESHOLD
    base_rate: float | None = None
    keep_stale: bool = False
    splits: int = 20
    seed: int = 0
    description: str = ""

    def __post_init__(self) -> None:
        if not RISK_FLOOR < self.threshold < 0:
            raise BeaconError(f"The threshold is log10 of a Pc, such as -6 for 1e-06, not {self.threshold:g}.")
        if self.base_rate is not None:
            check_base_rate(self.base_rate)


def train(
    loaded: Loaded,
    labels: pd.DataFrame,
    folder: Path,
    recipe: Recipe,
    *,
    jobs: int = -1,
    progress: Progress = no_progress,
) -> Card:
    """`labels` are those of `Desk.labels` at the recipe's threshold."""
    check_destination(folder)
    messages = loaded.messages
    examples = build_examples(messages, labels, keep_stale=recipe.keep_stale)
    check_enough(examples, recipe.threshold)

    progress("Fitting the ensemble", 0, 1)
    predictor = fit_predictor(examples, np.flatnonzero(examples.trains), recipe.seed)
    if not any(predictor.ensemble.importance().values()):
        raise BeaconError("These events are too few to learn anything from: every one would get the same chance.")
    progress("Fitting the ensemble", 1, 1)
    used = examples.label[np.unique(examples.event[examples.trains])]
    card = Card(
        description=recipe.description,
        sources=sorted(set(loaded.files_read()))[:20],
        simulated=bool(is_simulated(messages).any()),
        leaky=recipe.keep_stale,
        seed=recipe.seed,
        threshold=recipe.threshold,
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
            threshold=recipe.threshold,
            simulated=card.simulated,
            leaky=card.leaky,
            splits=recipe.splits,
            seed=recipe.seed,
            jobs=jobs,
            progress=progress,
        )
        repeats = min(recipe.splits, REPEATS)
        lab = run_lab(messages, labels, repeats=repeats, seed=recipe.seed, jobs=jobs, progress=progress)
        if lab is not None:
            files |= lab_files(lab)
        if evidence is not None:
            files |= evidence_files(evidence, MAX_BYTES - _MANIFEST_BYTES - sum(map(len, files.values())))
    write_bundle(folder, files)
    return card
