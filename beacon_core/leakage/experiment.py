"""Measure how much a split that ignores groups inflates a score, on any table whose rows come in groups.

The same model is fitted on a split by row, by group and, if possible, by time. The "slider" split goes between the
first two in steps: it keeps the test rows fixed, and lets more and more of their groups' other rows into training.
"""

from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.errors import Progress, no_progress
from beacon_core.evaluation import metrics
from beacon_core.evaluation.metrics import RECALL_LEVELS
from beacon_core.evaluation.splits import run_parallel, stratified_test_mask
from beacon_core.model.ensemble import DETERMINISTIC_SETTINGS, lightgbm

TEST_SHARE = 0.2
SCORED_SHARE = 1 / 3
REPEATS = 5
LEAK_PERCENTS = tuple(range(0, 101, 10))
DEFINITIONS = {
    "row": f"{TEST_SHARE:.0%} of the rows of each class, drawn at random, are tested",
    "group": f"{TEST_SHARE:.0%} of the groups of each class, drawn at random, are tested whole",
    "time": f"the latest {TEST_SHARE:.0%} of the groups are tested whole",
    "slider": (
        "a third of each test group's rows are tested; for the leaked share of test groups the other rows enter "
        "training, each in place of a random training row"
    ),
}


@dataclass(frozen=True)
class GroupedRows:
    """A feature matrix, with each row's class and group as codes from 0. Of two classes, 1 is the positive one.

    `categorical` has the positions of the categorical columns. `control` is a score that needs no fitting, and so
    cannot leak. `time` is the time of each row's group.
    """

    matrix: np.ndarray
    label: np.ndarray
    group: np.ndarray
    classes: list[str]
    categorical: tuple[int, ...] = ()
    control: np.ndarray | None = None
    time: np.ndarray | None = None

    def strata(self) -> np.ndarray:
        """Return a code for each group's rarest class. Stratifying by it puts rare classes on both sides of a split."""
        rarity = np.argsort(np.argsort(np.bincount(self.label), kind="stable"))
        return pd.Series(rarity[self.label]).groupby(self.group).min().to_numpy()

    def groups_by_class(self) -> np.ndarray:
        """Return the number of groups that each class occurs in."""
        return pd.Series(self.group).groupby(self.label).nunique().to_numpy()


@dataclass(frozen=True)
class Leakage:
    """The results of the experiment, all from real fits. The field names are stored in bundles.

    In the tables, `split` is row, group, time or slider. `leak` is the slider's percentage, and 0 for other splits.
    - results: split, leak, seed, metric, value. The metric `control` is the PR-AUC of the Pc.
    - curves: leak, recall, precision, as the mean over seeds. It is empty with more than two classes.
    - definitions: split, leak, seed, train_rows, test_rows, test_groups, shared_groups, definition.
    """

    classes: list[str]
    rows: int
    groups: int
    results: pd.DataFrame
    curves: pd.DataFrame
    definitions: pd.DataFrame

    @property
    def main_metric(self) -> str:
        return "pr_auc" if len(self.classes) == 2 else "macro_f1"

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The results over all seeds, with the columns split, leak, metric, mean and sd."""
        values = self.results.groupby(["split", "leak", "metric"], sort=False)["value"]
        return pd.DataFrame({"mean": values.mean(), "sd": values.std()}).reset_index()

    def comparison(self) -> pd.DataFrame:
        """Return `summary` for the splits by row, by group and by time, without its `leak` column."""
        summary = self.summary
        return summary[(summary["split"] != "slider") & (summary["metric"] != "control")].drop(columns="leak")

    def mean(self, metric: str, split: str = "slider", leak: int = 0) -> float:
        """Return a metric's mean over seeds for one split. For the slider's, `leak` is its position in percent."""
        return self._means.get((split, leak, metric), np.nan)

    @cached_property
    def _means(self) -> dict[tuple[str, int, str], float]:
        return self.summary.set_index(["split", "leak", "metric"])["mean"].to_dict()

    def field_values(self) -> dict[str, Any]:
        """Return the fields by name, to construct a subclass from."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def split_rows(data: GroupedRows, split: str, leak: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the training rows and the test rows.

    For the slider, `leak` is the percentage of test groups whose other rows enter training. With one seed, the test
    rows and the size of the training set are the same for every `leak`.
    """
    if split == "row":
        test = stratified_test_mask(data.label, TEST_SHARE, seed)
        return ~test, test
    if split == "time" and data.time is not None:
        test = data.time > np.quantile(pd.Series(data.time).groupby(data.group).first(), 1 - TEST_SHARE)
        return ~test, test
    strata = data.strata()
    test_group = stratified_test_mask(strata, TEST_SHARE, seed)
    held = test_group[data.group]
    if split == "group":
        return ~held, held

    random = np.random.default_rng([seed, 1])
    # Class by class within a group, so that a rare row is tested here as it is by the other splits.
    test = held & (_shuffled_share(data.group * len(data.classes) + data.label, random) < SCORED_SHARE)
    turn = np.ones(len(strata))
    turn[test_group] = _shuffled_share(strata[test_group], random, jitter=True)
    train = ~held
    leaving = random.permutation(np.flatnonzero(train))
    entering = np.flatnonzero(held & ~test & (turn[data.group] < leak / 100))
    entering = random.permutation(entering)[: len(leaving) // 2]  # one huge test group must not replace everything
    train[leaving[: len(entering)]], train[entering] = False, True
    return train, test


def _shuffled_share(keys: np.ndarray, random: np.random.Generator, *, jitter: bool = False) -> np.ndarray:
    """Return each item's position in a random order of the items with its key, as a share in [0, 1).

    With `jitter`, a random fraction is added to the position, so that a key with one item does not always get 0.
    """
    draws = pd.Series(random.random(len(keys))).groupby(keys)
    return ((draws.rank() - 1 + jitter * random.random(len(keys))) / draws.transform("size")).to_numpy()


def fit_and_predict(data: GroupedRows, train: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    """Return the test rows' class probabilities, from a near-default LightGBM, which is able to memorise rows."""
    many = len(data.classes) > 2
    objective = {"objective": "multiclass" if many else "binary", "num_class": len(data.classes) if many else 1}
    # Without any penalty, the boosting of a rare class can diverge.
    settings = {**objective, "lambda_l2": 0.1, "feature_pre_filter": False, "seed": seed, **DETERMINISTIC_SETTINGS}
    rows = lightgbm().Dataset(data.matrix[train], data.label[train], categorical_feature=list(data.categorical))
    booster = lightgbm().train(settings, rows, 100, keep_training_booster=True)
    probability = booster.predict(data.matrix[test], num_threads=1)
    return probability if many else np.column_stack([1 - probability, probability])


def class_scores(data: GroupedRows, label: np.ndarray, guess: np.ndarray) -> dict[str, float]:
    """Return the accuracy, the macro-F1 and each class's F1.

    A class that occurs in only one group cannot be both learnt and tested, so it is left out of the macro-F1.
    """
    correct, actual, predicted = (
        np.bincount(codes, minlength=len(data.classes)) for codes in (label[label == guess], label, guess)
    )
    f1 = np.where(actual > 0, 2 * correct / np.maximum(actual + predicted, 1), np.nan)
    testable = f1[(data.groups_by_class() > 1) & np.isfinite(f1)]
    macro_f1 = float(testable.mean()) if len(testable) else np.nan
    by_class = {f"f1_{name}": float(value) for name, value in zip(data.classes, f1, strict=True)}
    return {"accuracy": float(np.mean(label == guess)), "macro_f1": macro_f1, **by_class}


def run_leakage(
    data: GroupedRows, *, repeats: int = REPEATS, seed: int = 0, jobs: int = 1, progress: Progress = no_progress
) -> Leakage:
    """Fit every split and slider step with `repeats` seeds. The split by time is fitted once."""
    settings = [("row", 0), ("group", 0), *(("slider", leak) for leak in LEAK_PERCENTS)]
    plan = [(split, leak, seed + repeat) for split, leak in settings for repeat in range(repeats)]
    if _can_split_by_time(data):
        plan.append(("time", 0, seed))  # there is only one such split
    fits = run_parallel("Leakage fits", _run_one, [(data, *step) for step in plan], jobs, progress)
    results, curves, definitions = [], [], []
    for step, (values, precision, sizes) in zip(plan, fits, strict=True):
        results += [(*step, metric, value) for metric, value in values.items()]
        definitions.append((*step, *sizes, DEFINITIONS[step[0]]))
        if step[0] == "slider" and precision is not None:
            curves += [(step[1], *point) for point in zip(RECALL_LEVELS, precision, strict=True)]
    steps, counts = ["split", "leak", "seed"], ["train_rows", "test_rows", "test_groups", "shared_groups"]
    points = pd.DataFrame(curves, columns=["leak", "recall", "precision"])
    return Leakage(
        data.classes,
        len(data.label),
        int(data.group.max()) + 1,
        pd.DataFrame(results, columns=[*steps, "metric", "value"]),
        points.groupby(["leak", "recall"], as_index=False).mean(),
        pd.DataFrame(definitions, columns=[*steps, *counts, "definition"]),
    )


def _can_split_by_time(data: GroupedRows) -> bool:
    if data.time is None:
        return False
    return all(len(np.unique(data.label[side])) == len(data.classes) for side in split_rows(data, "time", 0, 0))


def _run_one(
    data: GroupedRows, split: str, leak: int, seed: int
) -> tuple[dict[str, float], np.ndarray | None, list[int]]:
    """Fit one split. Return its metrics, its precision at RECALL_LEVELS, and its counts for `Leakage.definitions`."""
    train, test = split_rows(data, split, leak, seed)
    probability, label = fit_and_predict(data, train, test, seed), data.label[test]
    values, precision = class_scores(data, label, probability.argmax(axis=1)), None
    if len(data.classes) == 2 and label.any():
        values["pr_auc"] = metrics.average_precision(label == 1, probability[:, 1])
        precision = metrics.precision_at(label == 1, probability[:, 1], RECALL_LEVELS)
        if data.control is not None:
            values["control"] = metrics.average_precision(label == 1, data.control[test])
    tested = np.unique(data.group[test])
    shared_groups = int(np.isin(tested, data.group[train]).sum())
    return values, precision, [int(train.sum()), int(test.sum()), len(tested), shared_groups]


@cache
def schematic_dots(leak: int) -> pd.DataFrame:
    """Return the slider's split of a toy table, for a diagram of ten test groups and four training groups.

    The columns are group, position (within the group) and side (tested, leaked, training or unused).
    """
    sizes = np.resize([9, 6, 8, 9, 7], 50)
    group = np.repeat(np.arange(len(sizes)), sizes)
    toy = GroupedRows(np.empty((len(group), 0)), np.zeros(len(group), dtype=int), group, ["toy"])
    train, test = split_rows(toy, "slider", leak, seed=0)
    held = np.isin(group, group[test])
    side = np.select([test, train & held, train], ["tested", "leaked", "training"], "unused")
    shown = np.concatenate([np.unique(group[~held])[:4], np.unique(group[held])])
    dots = pd.DataFrame({"group": pd.Index(shown).get_indexer(group), "side": side})
    return dots.assign(position=pd.Series(group).groupby(group).cumcount())[dots["group"] >= 0]
