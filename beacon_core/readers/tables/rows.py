"""Tables under BEACON's column names, which are ESA's and some more: messages and outcomes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.outcomes import OUTCOME_COLUMNS, PART_PREFIX
from beacon_core.readers.cdm.fields import PC, field_name
from beacon_core.readers.notes import FileStatus
from beacon_core.readers.tables.cells import Table
from beacon_core.readers.tables.columns import Columns
from beacon_core.readers.tables.headings import OUTCOME_HEADINGS, SCHEMA_NAMES
from beacon_core.readers.tables.kinds import lacking, refusal
from beacon_core.readers.values import YES_NO, clean_text
from beacon_core.schema import DEFAULT_THRESHOLD, RISK_FLOOR, numbers, risk_from_pc, times

MAX_DAYS_TO_TCA = 30
# A risk and a Pc this near each other in log10 are one value, printed twice.
_ROUNDED_RISK = 0.05
# Where more than this share of a column is out of range, its unit is wrong, and the other rows cannot be trusted.
_MOST_OUT_OF_RANGE = 0.1
_TOTAL = r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?"
_AS_DIGIT = {word: str(int(meaning)) for word, meaning in YES_NO.items()}
_NO_VALUE = "has no usable value"


@dataclass(frozen=True)
class Rows:
    """A table's messages, by data row, and what to say of the rows that were left out or had an odd cell."""

    messages: pd.DataFrame
    problems: list[tuple[FileStatus, str]]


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


def messages_from(table: Table) -> Rows:
    """Read a table of messages. An odd cell is left blank and flagged, and costs its row only if that needs it."""
    given = Columns(table)
    names = list(given.cells)
    if lacking(names):
        raise BeaconError(refusal(table))
    if given.cells.empty:
        raise BeaconError("it has a header but no rows")
    if twice := [name for name in given.cells.columns[given.cells.columns.duplicated()] if name in SCHEMA_NAMES]:
        raise BeaconError(f"it has two columns named {twice[0]}; remove one")
    for name in {"event_id", "t_id"} & set(names):
        is_total = given.text(name).str.fullmatch(_TOTAL, case=False)
        given.leave_out(name, is_total, "is a total, so the row was left out", FileStatus.FLAGGED)

    has_lead_times = {"event_id", "time_to_tca"} <= set(names)
    needed = ("event_id", "time_to_tca") if has_lead_times else ("created", "tca")
    others = [name for name in names if name in SCHEMA_NAMES and name != "risk"]
    columns = {SCHEMA_NAMES[name]: given.typed(name, is_needed=name in needed) for name in others}
    for name in needed:
        given.leave_out(name, columns[name].isna(), _NO_VALUE)
    if not has_lead_times:
        columns |= _from_dates(given, columns)
    columns |= _risks(given, pd.DataFrame(columns, copy=False))
    _tidy(columns)
    messages = pd.DataFrame(columns, copy=False)
    # The check guards against a wrong unit. A row whose dates bear its lead time out has the right one.
    by_dates = (times(messages, "tca") - times(messages, "created")) / pd.Timedelta(days=1)
    _check_days(given, messages["time_to_tca"].mask((by_dates - messages["time_to_tca"]).abs() < 0.01))
    return Rows(given.with_faults(messages), given.problems)


def _tidy(columns: dict[str, pd.Series]) -> None:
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


def _risks(given: Columns, others: pd.DataFrame) -> dict[str, pd.Series]:
    """Return `risk`, the worse of a row's risk and Pc, with `stated_pc` and `pc_unread` where they apply."""
    beside, found = pc_headings(given.cells), {}
    # Beside a Pc, a column named Risk may hold the owner's own grades, such as High or 3.
    has_risk = "risk" in given.cells and (not beside or (given.bare_numbers("risk") < 0).any())
    pcs, unread = pd.Series(np.nan, others.index), pd.Series(False, others.index)
    for name in beside or ([] if has_risk else ["stated_pc"]):
        own, is_odd = given.pcs(name)
        pcs, unread = pd.Series(np.fmax(pcs, own), others.index), unread | is_odd
    risk = pd.Series(risk_from_pc(pcs.to_numpy()), others.index)
    if has_risk:
        is_certain = np.fmax(numbers(others, "stated_pc"), numbers(others, "computed_pc")) == 1
        stated, is_odd = _stated_risk(given, "risk", is_certain)
        unread |= is_odd & pcs.isna()
        risk = stated.mask(stated.isna() | (risk > stated + _ROUNDED_RISK), risk.clip(upper=-1e-12))
    else:
        found["stated_pc"] = pcs
    if unread.any():
        found["pc_unread"] = pd.Series(np.where(unread, 1.0, numbers(others, "pc_unread")), others.index)
    return found | {"risk": risk}


def _stated_risk(given: Columns, name: str, is_certain: np.ndarray | bool = False) -> tuple[pd.Series, pd.Series]:
    risk, is_odd = given.numbers(name, "")
    # Zero would be a certain collision, so it can only be a probability of none.
    is_a_pc = (risk >= 0) & ~((risk == 0) & is_certain)
    problem = "looks like a probability; it must be log10 of Pc, such as -5 for 1e-05"
    given.blank(name, is_a_pc, problem, refuse_above=_MOST_OUT_OF_RANGE)
    given.refuse_if_all(name, is_odd, given.not_a_number)
    return risk.mask(is_a_pc).clip(lower=RISK_FLOOR), is_odd | is_a_pc


def pc_headings(headings: Iterable[str]) -> list[str]:
    return [name for name in headings if field_name(name, 0) == PC]


def _from_dates(given: Columns, columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """What a table without ids or lead times needs. Its rows are then grouped into events as messages are."""
    days = (columns["tca"] - columns["created"]) / pd.Timedelta(days=1)
    if days.max() < 0:
        given.refuse("tca", days < -1, "is before the creation time, as in every row; are the two swapped?")
    derived = {"time_to_tca": days, "event_id": columns.get("event_id", pd.Series(index=days.index, dtype="str"))}
    if "t_id" in columns and "c_id" in columns:
        for name in ("t_id", "c_id"):
            derived[name] = columns[name].mask(columns[name].isna() & derived["event_id"].isna(), "UNKNOWN")
    else:
        given.leave_out("event_id", derived["event_id"].isna(), _NO_VALUE)
    return derived


def outcomes_from(table: Table) -> Rows:
    """Read one row an event, with OUTCOME_COLUMNS. `threshold` is the one that `high_risk` was made with."""
    given = Columns(table)
    if "event_id" not in given.cells or not {"true_risk", "high_risk"} & set(given.cells):
        raise BeaconError("an outcomes file needs the column event_id, and true_risk or high_risk")
    given.cells = given.cells.reindex(columns=["event_id", "time_to_tca", *OUTCOME_HEADINGS])
    given.cells["high_risk"] = clean_text(given.cells["high_risk"]).str.lower().replace(_AS_DIGIT)
    found = {name: given.typed(name, is_needed=True) for name in given.cells if name != "true_risk"}
    given.leave_out("event_id", found["event_id"].isna(), _NO_VALUE)
    given.leave_out("high_risk", found["high_risk"].notna() & ~found["high_risk"].isin([0, 1]), "is not 0 or 1")
    _check_days(given, found["time_to_tca"])
    found["final_risk"] = _stated_risk(given, "true_risk")[0]
    found["threshold"] = found["threshold"].fillna(DEFAULT_THRESHOLD)
    outcomes = given.with_faults(pd.DataFrame(found))[list(OUTCOME_COLUMNS)]
    return Rows(outcomes.dropna(subset=["final_risk", "high_risk"], how="all"), given.problems)


def _check_days(given: Columns, days: pd.Series) -> None:
    too_far = days.abs() > MAX_DAYS_TO_TCA
    problem = f"is beyond {MAX_DAYS_TO_TCA} days; the unit must be days, not hours, minutes or seconds"
    given.leave_out("time_to_tca", too_far, problem, refuse_above=_MOST_OUT_OF_RANGE)
    if days.max() <= 0:
        given.refuse("time_to_tca", days < -1, "is negative throughout; it must count the days left before TCA")
