"""Audit any labelled table whose rows come in groups."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from beacon_core.errors import Progress, no_progress
from beacon_core.leakage.audit_input import audit_input
from beacon_core.leakage.slider import REPEATS, GroupedRows, Leakage, class_scores, run_leakage, split_rows
from beacon_core.words import counted

IDENTIFYING = 0.5
SUSPICIOUS = 0.9
# A model has learnt something once its score is this far along the way from a guess's to a perfect one.
_LEAST_LEARNT = 0.1
_METRIC_WORDS = {"pr_auc": "PR-AUC", "macro_f1": "macro-F1", "accuracy": "accuracy"}


@dataclass(frozen=True)
class Audit(Leakage):
    """features: feature, same_group (how often the row with the nearest value is of the same group), macro_f1_alone.

    class_counts: class, rows, groups, fewest_test_groups, most_test_groups. answers: question, answer.
    """

    notes: list[str]
    features: pd.DataFrame
    class_counts: pd.DataFrame
    answers: pd.DataFrame
    doubts: list[str] = field(default_factory=list)

    @property
    def guessing_score(self) -> float:
        """What the main metric gives a model that knows nothing."""
        shares = self.class_counts["rows"] / self.rows
        return float(shares.iloc[1] if len(self.classes) == 2 else 1 / (self.class_counts["groups"] > 1).sum())

    @property
    def learnt_nothing(self) -> bool:
        """Not even with the leak, so the audit cannot show one."""
        above_guessing = self.mean(self.main_metric, "row") - self.guessing_score
        return not above_guessing > _LEAST_LEARNT * (1 - self.guessing_score)


def metric_words(metric: str) -> str:
    return _METRIC_WORDS.get(metric) or "F1 of " + metric.removeprefix("f1_")


def run_audit(
    table: pd.DataFrame,
    *,
    label: str,
    group: str,
    repeats: int = REPEATS,
    seed: int = 0,
    jobs: int = 1,
    progress: Progress = no_progress,
) -> Audit:
    given = audit_input(table, label, group)
    data, names = given.data, given.features
    leakage = run_leakage(data, repeats=repeats, seed=seed, jobs=jobs, progress=progress)
    splits = [split_rows(data, "group", 0, seed + repeat) for repeat in range(repeats)]
    features = pd.DataFrame(
        {
            "feature": names,
            "same_group": [_same_group(values, data.group, seed) for values in data.matrix.T],
            "macro_f1_alone": [_alone(data, column, splits) for column in range(len(names))],
        }
    )
    tested = [
        [len(np.unique(data.group[test & (data.label == code)])) for _, test in splits]
        for code in range(len(data.classes))
    ]
    class_counts = pd.DataFrame(
        {"class": data.classes, "rows": np.bincount(data.label), "groups": data.groups_by_class()}
        | {"fewest_test_groups": np.min(tested, axis=1), "most_test_groups": np.max(tested, axis=1)}
    )
    answers = pd.DataFrame(_answers(data, leakage, features, class_counts).items(), columns=["question", "answer"])
    return Audit(
        **leakage.parts(),
        notes=given.notes,
        features=features,
        class_counts=class_counts,
        answers=answers,
        doubts=given.doubts,
    )


def _same_group(values: np.ndarray, group: np.ndarray, seed: int) -> float:
    """Among rows that have a sibling, how often a neighbour in this feature's order is one."""
    order = np.lexsort((np.random.default_rng(seed).random(len(values)), values))
    siblings = len(group) - len(np.unique(group))
    return float((np.diff(group[order]) == 0).sum() / siblings) if siblings else 0.0


def _alone(data: GroupedRows, column: int, splits: list[tuple[np.ndarray, np.ndarray]]) -> float:
    from sklearn.tree import DecisionTreeClassifier  # slow to import, and only an audit needs it

    inputs, scores = np.clip(data.matrix[:, [column]], -1e30, 1e30), []
    leaves = None if column in data.categorical else 4 * len(data.classes)
    for train, test in splits:
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, max_depth=100, min_samples_leaf=5, random_state=0)
        guess = tree.fit(inputs[train], data.label[train]).predict(inputs[test])
        scores.append(class_scores(data, data.label[test], guess)["macro_f1"])
    return float(np.mean(scores))


def _answers(data: GroupedRows, leakage: Leakage, features: pd.DataFrame, class_counts: pd.DataFrame) -> dict[str, str]:
    def listed(column: str, bar: float, style: str) -> str:
        ranked = features.sort_values(column, ascending=False)
        over = ranked[ranked[column] >= bar]
        named = ", ".join(
            f"{row['feature']} ({row[column]:{style}})" for _, row in (over if len(over) else ranked[:1])[:6].iterrows()
        )
        return f"{len(over)} of {len(ranked)}: {named}" if len(over) else f"None alone; the nearest is {named}"

    sizes = np.bincount(data.group)
    rarest = class_counts.sort_values(["groups", "rows"]).iloc[0]
    held = sorted({rarest["fewest_test_groups"], rarest["most_test_groups"]})
    by_seed = leakage.results[
        (leakage.results["split"] == "group") & (leakage.results["metric"] == leakage.main_metric)
    ]
    return {
        "How many independent groups are there?": (
            f"{len(sizes):,} groups in {sizes.sum():,} rows. The median group has {np.median(sizes):g} rows "
            f"and the largest {sizes.max():,}."
        ),
        "Which features identify a group?": (
            f"{listed('same_group', IDENTIFYING, '.0%')}. "
            "The figure is how often the row with the next value is a sibling."
        ),
        "Which predict the label suspiciously well alone?": (
            f"{listed('macro_f1_alone', SUSPICIOUS, '.2f')}. The figure is macro-F1 on unseen groups; "
            f"{SUSPICIOUS} or more is suspicious."
        ),
        "How many groups of the rarest class does a test set hold?": (
            f"{' to '.join(map(str, held))} of the {counted(rarest['groups'], 'group')} of '{rarest['class']}'."
        ),
        "How far does the seed move the result?": (
            f"Split by group, {metric_words(leakage.main_metric)} runs from {by_seed['value'].min():.2f} "
            f"to {by_seed['value'].max():.2f} over {len(by_seed)} seeds."
        ),
    }
