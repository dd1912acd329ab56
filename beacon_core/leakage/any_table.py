"""Audit any labelled table whose rows come in groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.leakage.slider import REPEATS, GroupedRows, Leakage, class_scores, run_leakage, split_rows
from beacon_core.readers.values import heading, to_ids, to_numbers, to_times
from beacon_core.words import counted

MOST_CLASSES = 50
MOST_ROWS = 200_000
LEAST_GROUPS = 5
IDENTIFYING = 0.5
SUSPICIOUS = 0.9
_MOST_STRAY = 0.05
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
    data, names, notes = _prepare(table, _column(table, label), _column(table, group))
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
    return Audit(**leakage.parts(), notes=notes, features=features, class_counts=class_counts, answers=answers)


def _column(table: pd.DataFrame, wanted: str) -> str:
    for name in table:
        if heading(name) == heading(wanted):
            return name
    raise BeaconError(f"The table has no column '{wanted}'. It has: {', '.join(list(table)[:20])}.")


def _prepare(table: pd.DataFrame, label: str, group: str) -> tuple[GroupedRows, list[str], list[str]]:
    if label == group:
        raise BeaconError("The label and the group must be different columns.")
    if len(table) > MOST_ROWS:
        raise BeaconError(
            f"The table has {len(table):,} rows; the limit for an audit is {MOST_ROWS:,}. Sample whole groups."
        )
    notes = []
    for name, role in ((label, "label"), (group, "group")):
        if table[name].isna().all():
            raise BeaconError(f"In the column '{name}', no row has a {role}.")
        if missing := int(table[name].isna().sum()):
            notes.append(f"Left out {counted(missing, 'row')} without a {role}.")
            table = table[table[name].notna()]
    values = table[label]
    fractional = pd.api.types.is_float_dtype(values) and (values % 1 != 0).any() and values.nunique() > 10
    if fractional or values.nunique() > MOST_CLASSES:
        raise BeaconError(
            f"The label '{label}' has {values.nunique():,} different values, so it looks continuous. "
            f"An audit needs classes, {MOST_CLASSES} at most: cut it into bands first."
        )
    text = to_ids(values) if pd.api.types.is_numeric_dtype(values) else values.astype("str")
    text = text.groupby(text.str.lower()).transform("first")  # Car and car are one class
    counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    group_codes = pd.factorize(table[group])[0]
    if (groups := len(np.unique(group_codes))) < LEAST_GROUPS:
        raise BeaconError(
            f"'{group}' has only {counted(groups, 'group')}. A split by group needs at least {LEAST_GROUPS}."
        )
    if len(counts) < 2:
        raise BeaconError(f"The label '{label}' has only one class, so there is nothing to predict.")
    inputs = table.drop(columns=[label, group]).dropna(axis=1, how="all")
    if inputs.columns.empty:
        raise BeaconError("The table has no columns besides the label and the group.")

    inputs = pd.DataFrame({name: _as_quantity(column, notes) for name, column in inputs.items()})
    categorical = tuple(i for i, name in enumerate(inputs) if not pd.api.types.is_numeric_dtype(inputs[name]))
    columns = [
        pd.factorize(inputs[name], sort=True)[0] + 1 if i in categorical else inputs[name]
        for i, name in enumerate(inputs)
    ]
    matrix = np.column_stack(columns).astype(float)
    matrix[np.isinf(matrix)] = np.nan
    data = GroupedRows(matrix, counts.index.get_indexer(text), group_codes, counts.index.tolist(), categorical)
    if categorical:
        notes.append(f"Taken as categories: {', '.join(inputs.columns[list(categorical)][:20])}.")
    lonely = counts.index[data.groups_by_class() == 1].tolist()
    if len(counts) - len(lonely) < 2:
        raise BeaconError(
            f"Class '{lonely[0]}' occurs in a single group, so no split by group can both learn and test it."
        )
    if lonely:
        notes.append(f"In a single group, so never tested honestly and left out of macro-F1: {', '.join(lonely)}.")
    if len(counts) == 2:
        notes.append(f"PR-AUC takes the rarer class, '{counts.index[1]}', as positive.")
    return data, list(inputs), notes


def _as_quantity(column: pd.Series, notes: list[str]) -> pd.Series:
    """Dates, and numbers with a few stray cells, as numbers. As categories they would lose their order."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    moments, no_time = to_times(column)
    days = (moments - moments.min()) / pd.Timedelta(days=1)
    readings = [to_numbers(column), to_numbers(column, decimal=","), (days, no_time)]
    values, stray = min(readings, key=lambda reading: reading[1].sum())
    if stray.sum() > _MOST_STRAY * column.count() or values.isna().all():
        return column
    if stray.any():
        notes.append(f"In {column.name}, took {counted(stray.sum(), 'stray cell')} as missing.")
    return values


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
