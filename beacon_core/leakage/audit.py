"""Audit any labelled table for leakage between rows of the same group.

`audit_input` checks and encodes the table. A poor choice of label or group could hide a leak, so it is refused, or
accepted with a caveat. `run_audit` then runs the leakage experiment and adds diagnostics.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.formatting import format_count
from beacon_core.leakage.experiment import REPEATS, GroupedRows, Leakage, class_scores, run_leakage, split_rows
from beacon_core.readers.values import heading_key, to_ids, to_numbers, to_times

MAX_CLASSES = 50
MAX_ROWS = 200_000
MIN_GROUPS = 5
# The audit's model needs 20 rows in a leaf, so it can hardly memorise a smaller table than this.
ROWS_TO_MEMORISE = 200
# The share of rows that must share their group with another. Continuous values coincide by accident, so need more.
_MIN_REPEATED, _MIN_REPEATED_IF_CONTINUOUS = 0.1, 0.5
_NEARLY_ALL = 0.9
_MAX_STRAY_SHARE = 0.05
IDENTIFYING = 0.5
SUSPICIOUS = 0.9
# A model has learnt something if it closes this share of the gap between guessing and a perfect score.
_MIN_SKILL = 0.1
_METRIC_LABELS = {"pr_auc": "PR-AUC", "macro_f1": "macro-F1", "accuracy": "accuracy"}


@dataclass(frozen=True)
class Audit(Leakage):
    """The leakage experiment on a user's table, with diagnostics. The field names are stored.

    `notes` and `doubts` are those of AuditInput. The tables have these columns:
    - features: feature, same_group (see `_same_group_share`), macro_f1_alone (of a tree on that feature alone).
    - class_counts: class, rows, groups, fewest_test_groups, most_test_groups.
    - answers: question, answer.
    """

    notes: list[str]
    features: pd.DataFrame
    class_counts: pd.DataFrame
    answers: pd.DataFrame
    doubts: list[str] = field(default_factory=list)

    @property
    def guessing_score(self) -> float:
        """The main metric of a model that only guesses."""
        shares = self.class_counts["rows"] / self.rows
        return float(shares.iloc[1] if len(self.classes) == 2 else 1 / (self.class_counts["groups"] > 1).sum())

    @property
    def learnt_nothing(self) -> bool:
        """Whether the model hardly beats guessing even on a split by row. The audit then cannot show a leak."""
        above_guessing = self.mean(self.main_metric, "row") - self.guessing_score
        return not above_guessing > _MIN_SKILL * (1 - self.guessing_score)


def format_metric(metric: str) -> str:
    return _METRIC_LABELS.get(metric) or "F1 of " + metric.removeprefix("f1_")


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
    """Audit a table. `label` and `group` name two of its columns, and all others are features."""
    given = audit_input(table, label, group)
    data, names = given.data, given.features
    leakage = run_leakage(data, repeats=repeats, seed=seed, jobs=jobs, progress=progress)
    splits = [split_rows(data, "group", 0, seed + repeat) for repeat in range(repeats)]
    features = pd.DataFrame(
        {
            "feature": names,
            "same_group": [_same_group_share(values, data.group, seed) for values in data.matrix.T],
            "macro_f1_alone": [_single_feature_f1(data, column, splits) for column in range(len(names))],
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
        **leakage.field_values(),
        notes=given.notes,
        features=features,
        class_counts=class_counts,
        answers=answers,
        doubts=given.doubts,
    )


def _same_group_share(values: np.ndarray, group: np.ndarray, seed: int) -> float:
    """Return how well a feature identifies groups: 1 if sorting by it keeps each group together, and about 0 if not.

    It counts the neighbours in that order that share a group, as a share of the most that there could be.
    """
    order = np.lexsort((np.random.default_rng(seed).random(len(values)), values))
    siblings = len(group) - len(np.unique(group))
    return float((np.diff(group[order]) == 0).sum() / siblings) if siblings else 0.0


def _single_feature_f1(data: GroupedRows, column: int, splits: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Return the mean macro-F1, over the splits, of a decision tree that reads only one column."""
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
        shown = over[:6] if len(over) else ranked[:1]
        named = ", ".join(f"{row['feature']} ({row[column]:{style}})" for _, row in shown.iterrows())
        return f"{len(over)} of {len(ranked)}: {named}" if len(over) else f"None alone; the nearest is {named}"

    sizes = np.bincount(data.group)
    rarest = class_counts.sort_values(["groups", "rows"]).iloc[0]
    held = sorted({rarest["fewest_test_groups"], rarest["most_test_groups"]})
    by_seed = leakage.results.query(f"split == 'group' and metric == '{leakage.main_metric}'")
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
            f"{' to '.join(map(str, held))} of the {format_count(rarest['groups'], 'group')} of '{rarest['class']}'."
        ),
        "How far does the seed move the result?": (
            f"Split by group, {format_metric(leakage.main_metric)} runs from {by_seed['value'].min():.2f} "
            f"to {by_seed['value'].max():.2f} over {len(by_seed)} seeds."
        ),
    }


@dataclass(frozen=True)
class AuditInput:
    """An encoded table. `notes` say how it was read, and `doubts` say why a leak might go undetected."""

    data: GroupedRows
    features: list[str]
    notes: list[str]
    doubts: list[str]


def audit_input(table: pd.DataFrame, label: str, group: str) -> AuditInput:
    """Encode the table, with the commonest class first. Raise BeaconError if the label or the group is unsuitable."""
    label, group = _column(table, label), _column(table, group)
    if label == group:
        raise BeaconError("The label and the group must be different columns.")
    if len(table) > MAX_ROWS:
        raise BeaconError(
            f"The table has {len(table):,} rows; the limit for an audit is {MAX_ROWS:,}. Sample whole groups."
        )
    notes: list[str] = []
    for name, role in ((label, "label"), (group, "group")):
        if table[name].isna().all():
            raise BeaconError(f"In the column '{name}', no row has a {role}.")
        if missing := int(table[name].isna().sum()):
            notes.append(f"Left out {format_count(missing, 'row')} without a {role}.")
            table = table[table[name].notna()]

    classes, groups = _as_labels(table[label]), _as_labels(table[group])
    _check_label(table[label], classes, groups)
    inputs = table.drop(columns=[label, group]).dropna(axis=1, how="all")
    better = _better_group(inputs, classes, groups)
    _check_groups(table[group], groups, better)
    if inputs.columns.empty:
        raise BeaconError("The table has no columns besides the label and the group.")

    counts = classes.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    matrix, categorical = _matrix(inputs, notes)
    data = GroupedRows(
        matrix, counts.index.get_indexer(classes), pd.factorize(groups)[0], counts.index.tolist(), categorical
    )
    return AuditInput(data, list(inputs), notes + _class_notes(data), _caveats(len(table), better))


def _column(table: pd.DataFrame, wanted: str) -> str:
    for name in table:
        if heading_key(name) == heading_key(wanted):
            return name
    raise BeaconError(f"The table has no column '{wanted}'. It has: {', '.join(list(table)[:20])}.")


def _as_labels(values: pd.Series) -> pd.Series:
    """Return the values as text. Spellings that differ only in case or Unicode form become one."""
    text = to_ids(values) if pd.api.types.is_numeric_dtype(values) else values.astype("str")
    return text.groupby(text.str.normalize("NFKC").str.casefold()).transform("first")


def _is_continuous(values: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(values) and bool((values.dropna() % 1 != 0).any()) and values.nunique() > 10


def _repeated_share(values: pd.Series) -> float:
    """Return the share of rows whose value also occurs in another row."""
    return float((values.duplicated(keep=False) & values.notna()).mean())


def _determines(groups: pd.Series, values: pd.Series) -> bool:
    """Return whether nearly every group has a single value."""
    return bool((values.groupby(groups).nunique() == 1).mean() >= _NEARLY_ALL)


def _check_label(values: pd.Series, classes: pd.Series, groups: pd.Series) -> None:
    could_be_groups = classes.nunique() >= MIN_GROUPS and _repeated_share(classes) >= _MIN_REPEATED_IF_CONTINUOUS
    could_be_classes = 2 <= groups.nunique() <= min(MAX_CLASSES, classes.nunique() - 1)
    is_unusable = classes.nunique() > MAX_CLASSES or groups.nunique() < MIN_GROUPS or _determines(classes, groups)
    if could_be_groups and could_be_classes and is_unusable and not _is_continuous(values):
        raise BeaconError(
            f"The label '{classes.name}' has {classes.nunique():,} values and the group '{groups.name}' only "
            f"{groups.nunique()}. Are they swapped? Try '{groups.name}' as the label and '{classes.name}' as the group."
        )
    if _is_continuous(values) or classes.nunique() > MAX_CLASSES:
        raise BeaconError(
            f"The label '{classes.name}' has {classes.nunique():,} different values, so it looks continuous. "
            f"An audit needs classes, {MAX_CLASSES} at most: cut it into bands first."
        )
    if classes.nunique() < 2:
        raise BeaconError(f"The label '{classes.name}' has only one class, so there is nothing to predict.")


def _check_groups(values: pd.Series, groups: pd.Series, better: str | None) -> None:
    hint = f" '{better}' looks like a group." if better else ""
    if groups.nunique() < MIN_GROUPS:
        raise BeaconError(
            f"'{groups.name}' has only {format_count(groups.nunique(), 'group')}. "
            f"A split by group needs at least {MIN_GROUPS}.{hint}"
        )
    if _repeated_share(groups) < (_MIN_REPEATED_IF_CONTINUOUS if _is_continuous(values) else _MIN_REPEATED):
        raise BeaconError(
            f"'{groups.name}' makes no groups: it has {groups.nunique():,} different values in {len(groups):,} rows. "
            "A split by it is a split by row, and would show no leak where there is one. "
            f"Choose the column that related rows share.{hint}"
        )


def _better_group(inputs: pd.DataFrame, classes: pd.Series, groups: pd.Series) -> str | None:
    """Return the name of a column that looks like a better group than the chosen one, or None.

    Its values must repeat, nearly always share one label, and span several of the chosen groups. A column with very few
    values is ignored, because it is probably the label under another name.
    """
    least = max(MIN_GROUPS, 2 * classes.nunique() + 1)
    sizes = {
        name: values.nunique()
        for name, values in inputs.items()
        if least <= values.nunique() and not _is_continuous(values) and _repeated_share(values) >= _NEARLY_ALL
    }
    fitting = [
        name for name in sizes if _reveals_label(inputs[name], classes) and not _determines(inputs[name], groups)
    ]
    return min(fitting, key=sizes.__getitem__, default=None)


def _reveals_label(groups: pd.Series, classes: pd.Series) -> bool:
    """Return whether nearly all rows are in groups with a single class.

    The share is averaged over classes, so that one very common class cannot decide it.
    """
    in_pure_group = classes.groupby(groups).transform("nunique") == 1
    return bool(in_pure_group.groupby(classes).mean().mean() >= _NEARLY_ALL)


def _caveats(rows: int, better: str | None) -> list[str]:
    doubts = []
    if better:
        doubts.append(
            f"Rows that share '{better}' nearly always share their label, and this split puts them on both sides. If "
            f"they are not independent, the honest score here still leaks: audit again with '{better}' as the group."
        )
    if rows < ROWS_TO_MEMORISE:
        doubts.append(f"With so few rows, {rows}, the model can hardly memorise any. A small gap is no all-clear.")
    return doubts


def _matrix(inputs: pd.DataFrame, notes: list[str]) -> tuple[np.ndarray, tuple[int, ...]]:
    """Return the inputs as a float matrix, and the positions of the categorical columns. Append to `notes`."""
    inputs = pd.DataFrame({name: _as_quantity(column, notes) for name, column in inputs.items()})
    categorical = tuple(i for i, name in enumerate(inputs) if not pd.api.types.is_numeric_dtype(inputs[name]))
    columns = [
        pd.factorize(inputs[name], sort=True)[0] + 1 if i in categorical else inputs[name]
        for i, name in enumerate(inputs)
    ]
    matrix = np.column_stack(columns).astype(float)
    matrix[np.isinf(matrix)] = np.nan
    if categorical:
        notes.append(f"Taken as categories: {', '.join(inputs.columns[list(categorical)][:20])}.")
    return matrix, categorical


def _class_notes(data: GroupedRows) -> list[str]:
    untestable = [name for name, groups in zip(data.classes, data.groups_by_class(), strict=True) if groups == 1]
    if len(data.classes) - len(untestable) < 2:
        raise BeaconError(
            f"Class '{untestable[0]}' occurs in a single group, so no split by group can both learn and test it."
        )
    notes = []
    if untestable:
        notes.append(f"In a single group, so never tested honestly and left out of macro-F1: {', '.join(untestable)}.")
    if len(data.classes) == 2:
        notes.append(f"PR-AUC takes the rarer class, '{data.classes[1]}', as positive.")
    return notes


def _as_quantity(column: pd.Series, notes: list[str]) -> pd.Series:
    """Convert text to numbers, or dates to days, if 95% of the cells parse. Categories would lose their order."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    moments, no_time = to_times(column)
    days = (moments - moments.min()) / pd.Timedelta(days=1)
    readings = [to_numbers(column), to_numbers(column, decimal=","), (days, no_time)]
    values, stray = min(readings, key=lambda reading: reading[1].sum())
    if stray.sum() > _MAX_STRAY_SHARE * column.count() or values.isna().all():
        return column
    if stray.any():
        notes.append(f"In {column.name}, took {format_count(stray.sum(), 'stray cell')} as missing.")
    return values
