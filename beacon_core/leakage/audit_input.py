"""A user's table as rows in groups. A choice of columns that could give a false all-clear is refused or doubted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.leakage.slider import GroupedRows
from beacon_core.readers.values import heading, to_ids, to_numbers, to_times
from beacon_core.words import counted

MOST_CLASSES = 50
MOST_ROWS = 200_000
LEAST_GROUPS = 5
# The audit's model needs 20 rows in a leaf, so it can hardly memorise a smaller table than this.
ROWS_TO_MEMORISE = 200
# The least share of rows that must have a sibling. Measurements coincide by accident, so they need more.
_LEAST_SIBLINGS, _LEAST_SIBLINGS_OF_A_MEASUREMENT = 0.1, 0.5
_NEARLY_ALL = 0.9
_MOST_STRAY = 0.05


@dataclass(frozen=True)
class AuditInput:
    """`notes` say how the table was read. `doubts` are reasons not to take a small gap for an all-clear."""

    data: GroupedRows
    features: list[str]
    notes: list[str]
    doubts: list[str]


def audit_input(table: pd.DataFrame, label: str, group: str) -> AuditInput:
    label, group = _column(table, label), _column(table, group)
    if label == group:
        raise BeaconError("The label and the group must be different columns.")
    if len(table) > MOST_ROWS:
        raise BeaconError(
            f"The table has {len(table):,} rows; the limit for an audit is {MOST_ROWS:,}. Sample whole groups."
        )
    notes: list[str] = []
    for name, role in ((label, "label"), (group, "group")):
        if table[name].isna().all():
            raise BeaconError(f"In the column '{name}', no row has a {role}.")
        if missing := int(table[name].isna().sum()):
            notes.append(f"Left out {counted(missing, 'row')} without a {role}.")
            table = table[table[name].notna()]

    classes, groups = _names(table[label]), _names(table[group])
    _check_label(table[label], classes, groups)
    inputs = table.drop(columns=[label, group]).dropna(axis=1, how="all")
    rival = _rival_group(inputs, classes, groups)
    _check_groups(table[group], groups, rival)
    if inputs.columns.empty:
        raise BeaconError("The table has no columns besides the label and the group.")

    counts = classes.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    matrix, categorical = _matrix(inputs, notes)
    data = GroupedRows(
        matrix, counts.index.get_indexer(classes), pd.factorize(groups)[0], counts.index.tolist(), categorical
    )
    return AuditInput(data, list(inputs), notes + _class_notes(data), _doubts(len(table), rival))


def _column(table: pd.DataFrame, wanted: str) -> str:
    for name in table:
        if heading(name) == heading(wanted):
            return name
    raise BeaconError(f"The table has no column '{wanted}'. It has: {', '.join(list(table)[:20])}.")


def _names(values: pd.Series) -> pd.Series:
    """As text, where Car and car are one."""
    text = to_ids(values) if pd.api.types.is_numeric_dtype(values) else values.astype("str")
    return text.groupby(text.str.normalize("NFKC").str.casefold()).transform("first")


def _is_measurement(values: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(values) and bool((values.dropna() % 1 != 0).any()) and values.nunique() > 10


def _with_sibling(values: pd.Series) -> float:
    return float((values.duplicated(keep=False) & values.notna()).mean())


def _decides(groups: pd.Series, values: pd.Series) -> bool:
    """Whether nearly every group has a single value."""
    return bool((values.groupby(groups).nunique() == 1).mean() >= _NEARLY_ALL)


def _check_label(values: pd.Series, classes: pd.Series, groups: pd.Series) -> None:
    could_be_groups = classes.nunique() >= LEAST_GROUPS and _with_sibling(classes) >= _LEAST_SIBLINGS_OF_A_MEASUREMENT
    could_be_classes = 2 <= groups.nunique() <= min(MOST_CLASSES, classes.nunique() - 1)
    is_unusable = classes.nunique() > MOST_CLASSES or groups.nunique() < LEAST_GROUPS or _decides(classes, groups)
    if could_be_groups and could_be_classes and is_unusable and not _is_measurement(values):
        raise BeaconError(
            f"The label '{classes.name}' has {classes.nunique():,} values and the group '{groups.name}' only "
            f"{groups.nunique()}. Are they swapped? Try '{groups.name}' as the label and '{classes.name}' as the group."
        )
    if _is_measurement(values) or classes.nunique() > MOST_CLASSES:
        raise BeaconError(
            f"The label '{classes.name}' has {classes.nunique():,} different values, so it looks continuous. "
            f"An audit needs classes, {MOST_CLASSES} at most: cut it into bands first."
        )
    if classes.nunique() < 2:
        raise BeaconError(f"The label '{classes.name}' has only one class, so there is nothing to predict.")


def _check_groups(values: pd.Series, groups: pd.Series, rival: str | None) -> None:
    hint = f" '{rival}' looks like a group." if rival else ""
    if groups.nunique() < LEAST_GROUPS:
        raise BeaconError(
            f"'{groups.name}' has only {counted(groups.nunique(), 'group')}. "
            f"A split by group needs at least {LEAST_GROUPS}.{hint}"
        )
    if _with_sibling(groups) < (_LEAST_SIBLINGS_OF_A_MEASUREMENT if _is_measurement(values) else _LEAST_SIBLINGS):
        raise BeaconError(
            f"'{groups.name}' makes no groups: it has {groups.nunique():,} different values in {len(groups):,} rows. "
            "A split by it is a split by row, and would show no leak where there is one. "
            f"Choose the column that related rows share.{hint}"
        )


def _rival_group(inputs: pd.DataFrame, classes: pd.Series, groups: pd.Series) -> str | None:
    """Another column whose groups each have one label, and which a split by the chosen groups would cut through.

    With very few groups, it is only the label by another name.
    """
    least = max(LEAST_GROUPS, 2 * classes.nunique() + 1)
    sizes = {
        name: values.nunique()
        for name, values in inputs.items()
        if least <= values.nunique() and not _is_measurement(values) and _with_sibling(values) >= _NEARLY_ALL
    }
    fitting = [name for name in sizes if _gives_away(inputs[name], classes) and not _decides(inputs[name], groups)]
    return min(fitting, key=sizes.__getitem__, default=None)


def _gives_away(groups: pd.Series, classes: pd.Series) -> bool:
    """Class by class, since nearly any group is free of a rare one."""
    in_pure_group = classes.groupby(groups).transform("nunique") == 1
    return bool(in_pure_group.groupby(classes).mean().mean() >= _NEARLY_ALL)


def _doubts(rows: int, rival: str | None) -> list[str]:
    doubts = []
    if rival:
        doubts.append(
            f"Rows that share '{rival}' nearly always share their label, and this split puts them on both sides. If "
            f"they are not independent, the honest score here still leaks: audit again with '{rival}' as the group."
        )
    if rows < ROWS_TO_MEMORISE:
        doubts.append(f"With so few rows, {rows}, the model can hardly memorise any. A small gap is no all-clear.")
    return doubts


def _matrix(inputs: pd.DataFrame, notes: list[str]) -> tuple[np.ndarray, tuple[int, ...]]:
    """The inputs as numbers, and the positions of those that are categories."""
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
    lonely = [name for name, groups in zip(data.classes, data.groups_by_class(), strict=True) if groups == 1]
    if len(data.classes) - len(lonely) < 2:
        raise BeaconError(
            f"Class '{lonely[0]}' occurs in a single group, so no split by group can both learn and test it."
        )
    notes = []
    if lonely:
        notes.append(f"In a single group, so never tested honestly and left out of macro-F1: {', '.join(lonely)}.")
    if len(data.classes) == 2:
        notes.append(f"PR-AUC takes the rarer class, '{data.classes[1]}', as positive.")
    return notes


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
