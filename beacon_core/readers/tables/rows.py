"""Tables under BEACON's column names, which are ESA's and some more: messages and outcomes."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.outcomes import OUTCOME_COLUMNS, PART_PREFIX
from beacon_core.readers.cdm.fields import PC, field_name
from beacon_core.readers.tables.cells import Table
from beacon_core.readers.tables.headings import OUTCOME_HEADINGS, SCHEMA_NAMES
from beacon_core.readers.tables.kinds import lacking, refusal
from beacon_core.readers.units import conversion, to_quantities
from beacon_core.readers.values import YES_NO, clean_text, heading, to_ids, to_numbers, to_times, to_words
from beacon_core.schema import COLUMNS, DEFAULT_THRESHOLD, RISK_FLOOR, numbers, risk_from_pc, times

MAX_DAYS_TO_TCA = 30
# A risk and a Pc this near each other in log10 are one value, printed twice.
_ROUNDED_RISK = 0.05
_TOTAL = r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?"
_AS_DIGIT = {word: str(int(meaning)) for word, meaning in YES_NO.items()}


def part_of_archive(file_name: str) -> str | None:
    """`train` or `test` for a file of ESA's challenge, whose ids restart in each part."""
    found = re.match(r"(train|test)_(data|part)", re.split(r"[/\\]", file_name)[-1].lower())
    return found[1] if found else None


def has_part(ids: pd.Series) -> bool:
    return bool(ids.str.fullmatch(rf"{PART_PREFIX}\d+").any())


def with_part(file_name: str, table: pd.DataFrame) -> pd.DataFrame:
    """The table with `train-` or `test-` before each bare number, if its file is named as ESA's are."""
    part = part_of_archive(file_name)
    if part is None:
        return table
    ids = table["event_id"]
    return table.assign(event_id=ids.mask(ids.str.isdigit(), f"{part}-" + ids))


def messages_from(table: Table) -> pd.DataFrame:
    cells = _rows_with_content(table)
    if lacking(cells.columns):
        raise BeaconError(refusal(table))
    if cells.empty:
        raise BeaconError("it has a header but no rows")
    if twice := [name for name in cells.columns[cells.columns.duplicated()] if name in SCHEMA_NAMES]:
        raise BeaconError(f"it has two columns named {twice[0]}; remove one")
    columns = {SCHEMA_NAMES[name]: _typed(cells, name, table) for name in cells if name in SCHEMA_NAMES}
    if "risk" not in columns:
        columns["stated_pc"] = _pcs(cells, table, pc_headings(cells.columns) or ["stated_pc"])
        columns["risk"] = pd.Series(risk_from_pc(columns["stated_pc"].to_numpy()), index=cells.index)
    elif beside := pc_headings(cells.columns):
        risk = np.minimum(risk_from_pc(_pcs(cells, table, beside).to_numpy()), -1e-12)
        columns["risk"] = columns["risk"].mask(columns["risk"].isna() | (risk > columns["risk"] + _ROUNDED_RISK), risk)
    if "event_id" in columns and "time_to_tca" in columns:
        for name in ("event_id", "time_to_tca"):
            _refuse(cells, name, columns[name].isna(), "has no usable value")
    else:
        columns |= _from_dates(cells, columns)
    for name in {"event_id", "t_id"} & set(columns):
        _refuse(cells, name, columns[name].str.fullmatch(_TOTAL, case=False), "is a total; remove that row")
    for name in {"t_object_type", "c_object_type"} & set(columns):
        columns[name] = columns[name].str.replace("_", " ")
    if "provider" in columns:
        named = columns["provider"].str.upper()
        columns["series"] = columns.get("series", named).fillna(named)
    if "tca" in columns:
        # A blank cell must not part a row from its event.
        for name in {"tca", "t_id", "c_id"} & set(columns):
            if columns[name].hasnans:
                columns[name] = columns[name].fillna(columns[name].groupby(columns["event_id"]).transform("last"))
    messages = pd.DataFrame(columns, copy=False)
    # The checks guard against a wrong unit. A row whose other columns bear its value out has the right one.
    by_dates = (times(messages, "tca") - times(messages, "created")) / pd.Timedelta(days=1)
    _check_days(cells, messages["time_to_tca"].mask((by_dates - messages["time_to_tca"]).abs() < 0.01))
    certain = (np.fmax(numbers(messages, "stated_pc"), numbers(messages, "computed_pc")) == 1) & (messages["risk"] == 0)
    return messages.assign(risk=_as_risk(cells, "risk", messages["risk"].mask(certain)).mask(certain, 0.0))


def _pcs(cells: pd.DataFrame, table: Table, names: list[str]) -> pd.Series:
    """Return the worst Pc in these columns. A blank is no Pc, and 0 is zero."""
    worst = pd.Series(np.nan, cells.index)
    for name in names:
        pcs, bad = to_quantities(cells[name], "", decimal=table.decimal)
        _refuse(cells, name, bad, f"is not a plain number with the decimal mark '{table.decimal}'")
        if table.units.get(name) == "%":
            pcs = pcs.where(cells[name].astype("str").str.contains("%"), pcs / 100)
        _refuse(cells, name, (pcs < 0) | (pcs > 1), "is not a probability from 0 to 1; a logarithm belongs under risk")
        worst = pd.Series(np.fmax(worst, pcs), cells.index)
    return worst


def pc_headings(headings: Iterable[str]) -> list[str]:
    return [name for name in headings if field_name(name, 0) == PC]


def _from_dates(cells: pd.DataFrame, columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """What a table without ids or lead times needs. Its rows are then grouped into events as messages are."""
    for name in ("created", "tca"):
        _refuse(cells, name, columns[name].isna(), "has no usable value")
    days = (columns["tca"] - columns["created"]) / pd.Timedelta(days=1)
    if days.max() < 0:
        _refuse(cells, "tca", days < -1, "is before the creation time, as in every row; are the two swapped?")
    derived = {"time_to_tca": days, "event_id": columns.get("event_id", pd.Series(index=cells.index, dtype="str"))}
    if "t_id" in columns and "c_id" in columns:
        for name in ("t_id", "c_id"):
            derived[name] = columns[name].mask(columns[name].isna() & derived["event_id"].isna(), "UNKNOWN")
    else:
        _refuse(cells, "event_id", derived["event_id"].isna(), "has no usable value")
    return derived


def outcomes_from(table: Table) -> pd.DataFrame:
    """One row an event, with OUTCOME_COLUMNS. `threshold` is the one that `high_risk` was made with."""
    cells = _rows_with_content(table)
    if "event_id" not in cells or not {"true_risk", "high_risk"} & set(cells):
        raise BeaconError("an outcomes file needs the column event_id, and true_risk or high_risk")
    if "high_risk" in cells:
        cells["high_risk"] = clean_text(cells["high_risk"]).str.lower().replace(_AS_DIGIT)
    cells = cells.reindex(columns=["event_id", "time_to_tca", *OUTCOME_HEADINGS])
    found = {name: _typed(cells, name, table) for name in cells}
    _refuse(cells, "event_id", found["event_id"].isna(), "has no usable value")
    _refuse(cells, "high_risk", found["high_risk"].notna() & ~found["high_risk"].isin([0, 1]), "is not 0 or 1")
    _check_days(cells, found["time_to_tca"])
    found["final_risk"] = _as_risk(cells, "true_risk", found["true_risk"])
    found["threshold"] = found["threshold"].fillna(DEFAULT_THRESHOLD)
    return pd.DataFrame(found)[list(OUTCOME_COLUMNS)].dropna(subset=["final_risk", "high_risk"], how="all")


def _rows_with_content(table: Table) -> pd.DataFrame:
    cells = table.cells.rename(columns=heading)
    telling = next((name for name in ("event_id", "tca") if name in cells), None)
    if telling is None:
        return cells
    nameless = cells[clean_text(cells[telling]).isna()]
    blank = nameless.index[nameless.apply(clean_text).isna().all(axis=1)] if len(nameless) else []
    return cells.drop(index=blank) if len(blank) else cells


def _typed(cells: pd.DataFrame, name: str, table: Table) -> pd.Series:
    kind = COLUMNS[SCHEMA_NAMES[name]].kind if name in SCHEMA_NAMES else "number"
    if kind == "text":
        text = to_ids(cells[name]) if name.endswith("_id") else to_words(cells[name])
        # Undo the apostrophe that keeps a formula-like cell as text in our own CSV files.
        return text.str.replace(r"^'([=+@-])", r"\1", regex=True)
    if kind == "time":
        parsed, bad = to_times(cells[name])
        _refuse(cells, name, bad, "is not a time, or could be two; write it as 2025-06-14T08:00:00")
        return parsed
    parsed, bad = to_numbers(cells[name], decimal=table.decimal)
    _refuse(cells, name, bad, f"is not a plain number with the decimal mark '{table.decimal}'")
    if table.units.get(name) and name in SCHEMA_NAMES:
        parsed = parsed * (conversion(table.units[name], COLUMNS[SCHEMA_NAMES[name]].unit) or 1)
    infinite = np.isinf(parsed)
    return parsed.mask(infinite) if infinite.any() and not name.endswith("risk") else parsed


def _refuse(cells: pd.DataFrame, name: str, bad: pd.Series, problem: str) -> None:
    if bad.any():
        row = bad.idxmax()
        cell = cells.at[row, name]
        value = "" if pd.isna(cell) or cell == "" else f" '{str(cell)[:40]}'"
        others = f" ({bad.sum():,} rows like it)" if bad.sum() > 1 else ""
        raise BeaconError(f"in data row {row}{others}, {name}{value} {problem}")


def _as_risk(cells: pd.DataFrame, name: str, risk: pd.Series) -> pd.Series:
    # Zero would be a certain collision, so it can only be a probability of none.
    _refuse(cells, name, risk >= 0, "looks like a probability; it must be log10 of Pc, such as -5 for 1e-05")
    return risk.clip(lower=RISK_FLOOR)


def _check_days(cells: pd.DataFrame, days: pd.Series) -> None:
    problem = f"is beyond {MAX_DAYS_TO_TCA} days; the unit must be days, not hours, minutes or seconds"
    _refuse(cells, "time_to_tca", days.abs() > MAX_DAYS_TO_TCA, problem)
    if days.max() <= 0:
        _refuse(cells, "time_to_tca", days < -1, "is negative throughout; it must count the days left before TCA")
