"""Turn a table that has BEACON's column names (ESA's, with some additions) into messages or outcomes.

`ColumnParser` parses each column. A bad cell is flagged and left blank or, if its row is useless without it, the row is
left out. The whole table is refused only when a column as a whole looks wrong.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.geometry import PLANE_COLUMNS
from beacon_core.events.outcomes import OUTCOME_COLUMNS
from beacon_core.events.pc_3d import INPUT_COLUMNS
from beacon_core.readers.cdm.fields import add_fault
from beacon_core.readers.notes import FileStatus
from beacon_core.readers.tables.description import (
    DAY_FIRST,
    DECIMAL_MARKS,
    OUTCOME_HEADINGS,
    SCHEMA_NAMES,
    YEAR_FIRST,
    unit_factor,
)
from beacon_core.readers.tables.formats import Table
from beacon_core.readers.tables.headings import column_meant, heading_unit_factor, standard_name
from beacon_core.readers.tables.kinds import SHORT_DATE, describe_refusal, missing_columns
from beacon_core.readers.tables.zones import abbreviations, find_zone, heading_zone
from beacon_core.readers.values import (
    YES_NO,
    clean_text,
    has_time_of_day,
    has_time_zone,
    heading_key,
    is_ambiguous_date,
    is_time_of_day,
    join_text,
    to_ids,
    to_names,
    to_numbers,
    to_scaled_quantities,
    to_times,
    unescape_formulas,
)
from beacon_core.schema import (
    COLUMNS,
    DEFAULT_THRESHOLD,
    RISK_FLOOR,
    as_strings,
    map_distinct,
    numbers,
    risk_from_pc,
    texts,
    times,
)

MAX_DAYS_TO_TCA = 30
# A risk and a Pc that differ by less than this in log10 are taken for the same value, rounded differently.
_RISK_TOLERANCE = 0.05
# Where more than this share of a column is out of range, its unit is wrong, and the other rows cannot be trusted.
_MAX_SHARE_OUT_OF_RANGE = 0.1
_ORBIT_COLUMNS = {*INPUT_COLUMNS, *PLANE_COLUMNS} - {"radius", "miss_distance"}
_TOTAL = r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?"
_FILE_NAME = r"\.(?:kvn|xml|json|csv|txt|cdm|xlsx)$"
_CATALOGUE_ORBIT = r"no|false|0|none|catalog(?:ue)?"
_AS_DIGIT = {word: str(int(meaning)) for word, meaning in YES_NO.items()}
_NO_VALUE = "has no usable value"
_BELOW, _ABOVE = "^ *(?:<=?|[\u2264~\u2248]) *", "^ *(?:>=?|\u2265) *"
_NOT_A_PC = "is not a probability from 0 to 1; a logarithm belongs under risk"
_NOT_A_TIME = "is not a time; write it as 2025-06-14T08:00:00"
_TWO_DATES = "could be two dates; say whether the day comes first, or write it as 2025-06-14T08:00:00"
_NO_TIME_OF_DAY = "has no time of day; if that is in another column, name both, as in {}=Date+Time"


class Problem(NamedTuple):
    """The parts of a FileNote about some rows."""

    status: FileStatus
    detail: str
    bad_rows: tuple[str, ...] = ()


@dataclass(frozen=True)
class ParsedRows:
    """A table's messages (or outcomes), indexed by data row, and the problems that were found in its rows."""

    messages: pd.DataFrame
    problems: list[Problem]


class ColumnParser:
    """Parses the columns of one table, and collects their `problems`.

    `cells` holds the non-empty rows under normalised headings. In the methods, `name` is a column, `bad` is a mask of
    rows, and `problem` completes a sentence about the cell. With `refuse_above`, the table is refused if more than that
    share of the rows is bad.
    """

    def __init__(self, table: Table) -> None:
        self._description = table.description
        self._decimal = DECIMAL_MARKS.get(table.description.decimal, ".")
        self.cells = _rows_with_content(table)
        # The user's own headings, which may name a unit or a time zone.
        self._heading_text = {name: own for name, own in table.description.columns if heading_key(own) != name}
        others = [own for own in table.headings if heading_key(own) not in (*SCHEMA_NAMES, "pc")]
        self._heading_text |= {heading_key(own): own for own in others if standard_name(own) == "pc"}
        sample = pd.DataFrame(table.sample, dtype="str")
        self._has_unused_clock = sum(is_time_of_day(sample[column]) for column in sample) > sum(
            "+" in own for _, own in table.description.columns
        )
        self.problems: list[Problem] = []
        if units := _units_row(self.cells):
            for name, unit in units.items():
                self._heading_text[name] = f"{self._heading_text.get(name, '')} ({unit})".strip()
            self.cells = self.cells[1:]
            row = ", ".join(units.values())[:60]
            self.problems.append(Problem(FileStatus.FLAGGED, f"the row '{row}' has no number, and was taken for units"))
        self.not_a_number = f"is not a plain number with the decimal mark '{self._decimal}'"
        self._left_out = np.zeros(len(self.cells), dtype=bool)
        self._faults: list[tuple[np.ndarray, str]] = []

    def parse(self, name: str, *, is_needed: bool = False) -> pd.Series:
        """Return a column with the schema's type and unit. If it `is_needed`, rows with bad cells are left out."""
        column = COLUMNS.get(SCHEMA_NAMES.get(name, ""))
        if column is not None and column.kind == "text":
            return self.text(name)
        if column is not None and column.kind == "time":
            return self._times(name, is_needed)
        parsed = self.numbers(name, column.unit if column else "", is_needed=is_needed)[0]
        infinite = np.isinf(parsed)
        return parsed.mask(infinite) if infinite.any() and not name.endswith("risk") else parsed

    def text(self, name: str) -> pd.Series:
        clean = to_ids if name.endswith("_id") else to_names
        return map_distinct(as_strings(self.cells[name]), lambda cells: unescape_formulas(clean(cells)))

    def bare_numbers(self, name: str) -> pd.Series:
        """Return a column's plain numbers, without converting units or recording problems."""
        return to_numbers(self.cells[name], decimal=self._decimal)[0]

    def numbers(self, name: str, unit: str, *, is_needed: bool = False) -> tuple[pd.Series, pd.Series]:
        """Return a column converted to `unit`, and a mask of its bad cells."""
        parsed, is_bad = self._quantities(name, self.cells[name], unit)
        (self.leave_out if is_needed else self.flag)(name, is_bad, self.not_a_number)
        return parsed, is_bad

    def pcs(self, name: str) -> tuple[pd.Series, pd.Series]:
        """Return a column of Pcs, and a mask of the rows whose true Pc may be higher than the one returned.

        A bound counts as its value. So `<1e-10` gives 1e-10, and `>1e-4` gives 1e-4 and is marked, as is a bad cell.
        """
        cells, is_above = self.cells[name], pd.Series(False, self.cells.index)
        if not pd.api.types.is_numeric_dtype(cells):
            text = cells.astype("str")
            is_above = text.str.contains(_ABOVE)
            is_bound = is_above | text.str.contains(_BELOW)
            cells = cells.mask(is_bound, text.str.replace(f"{_BELOW}|{_ABOVE}", "", regex=True))
        pcs, is_bad = self._quantities(name, cells, "")
        out_of_range = (pcs < 0) | (pcs > 1)
        self.refuse_if_all(name, is_bad, self.not_a_number)
        self.refuse_if_all(name, out_of_range, _NOT_A_PC)
        self.flag(name, is_bad, self.not_a_number)
        self.flag(name, out_of_range, _NOT_A_PC)
        return pcs.mask(out_of_range), is_bad | out_of_range | is_above

    def flag(self, name: str, bad: pd.Series, problem: str, *, refuse_above: float = 1.0) -> None:
        """Record a fault on the bad rows. They are kept, since one of them may be a high-risk message."""
        if (bad := bad & ~self._left_out).any():
            cause = self._cause(name, bad, problem)
            if bad.mean() > refuse_above:
                raise BeaconError(cause)
            self.problems.append(Problem(FileStatus.FLAGGED, f"{cause}. The rest of the row was read"))
            self._faults.append((bad.to_numpy(), name))

    def flagged_in(self, names: Collection[str]) -> np.ndarray:
        """Mark the rows that have a flagged cell in any of these columns."""
        masks = [rows for rows, name in self._faults if name in names]
        return np.any([np.zeros(len(self.cells), dtype=bool), *masks], axis=0)

    def leave_out(
        self,
        name: str,
        bad: pd.Series,
        problem: str,
        status: FileStatus = FileStatus.SKIPPED,
        refuse_above: float = 1.0,
    ) -> None:
        """Leave out the bad rows. If no row is left, refuse the table."""
        if (bad := bad & ~self._left_out).any():
            self._left_out |= bad.to_numpy()
            if bad.mean() > refuse_above or self._left_out.all():
                self.refuse(name, bad, problem)
            self.problems.append(Problem(status, self._cause(name, bad, problem), _row_texts(self.cells[bad])))

    def refuse(self, name: str, bad: pd.Series, problem: str) -> None:
        """Raise BeaconError, which refuses the table, if any row is bad."""
        if bad.any():
            raise BeaconError(self._cause(name, bad, problem))

    def refuse_if_all(self, name: str, bad: pd.Series, problem: str) -> None:
        """Refuse the table if every cell of the column that is not empty is bad."""
        if bad.any() and (bad | clean_text(self.cells[name]).isna()).all():
            self.refuse(name, bad, problem)

    def with_faults(self, values: pd.DataFrame) -> pd.DataFrame:
        """Return `values` without the rows that were left out, and with flagged cells named in `faults`."""
        if self._faults:
            faults = texts(values, "faults").to_numpy(dtype=object, copy=True)
            for rows, name in self._faults:
                add_fault(faults, rows, f"{name} could not be read")
            values = values.assign(faults=pd.Series(faults, values.index, dtype="str").mask(faults == ""))
        return values[~self._left_out] if self._left_out.any() else values

    def _cause(self, name: str, bad: pd.Series, problem: str) -> str:
        row = bad.idxmax()
        cell = self.cells.at[row, name]
        value = "" if pd.isna(cell) or cell == "" else f" '{str(cell)[:40]}'"
        others = f" ({bad.sum():,} rows like it)" if bad.sum() > 1 else ""
        return f"in data row {row}{others}, {name}{value} {problem}"

    def _quantities(self, name: str, cells: pd.Series, unit: str) -> tuple[pd.Series, pd.Series]:
        factor = 1.0
        if (stated := dict(self._description.units).get(name)) is not None:
            factor = unit_factor(name, stated) or 1.0
        elif name in self._heading_text and not name.endswith("risk"):
            factor = heading_unit_factor(self._heading_text[name], unit)
        return to_scaled_quantities(cells, unit, factor, self._decimal)

    def _times(self, name: str, is_needed: bool) -> pd.Series:
        cells, order = self.cells[name], self._description.dates
        if self._description.zone and not pd.api.types.is_datetime64_any_dtype(cells):
            cells = clean_text(cells).str.replace(abbreviations(self._description.zone), "", regex=True)
        if order == YEAR_FIRST:
            cells = clean_text(cells).str.replace(SHORT_DATE, r"20\1-\2-\3", regex=True)
        parsed, is_bad = to_times(cells, day_first=order == DAY_FIRST if order else None)
        if is_bad.any() and not order:
            self.refuse(name, is_ambiguous_date(cells) & is_bad, _TWO_DATES)
        elif is_bad.any():  # if the other order reads one date, it is also right for those that both can read
            self.refuse(name, is_bad & ~to_times(cells, day_first=order != DAY_FIRST)[1], f"is not {order}")
        reject = self.leave_out if is_needed else self.flag
        is_chosen = dict(self._description.columns).get(name) == name  # with `created=created`, dates alone are meant
        if name == "tca" or (name == "created" and self._has_unused_clock and not is_chosen):
            is_bare = self._is_bare_date(cells, parsed, is_bad)
            reject(name, is_bare, _NO_TIME_OF_DAY.format(name))
            parsed, is_bad = parsed.mask(is_bare), is_bad & ~is_bare
        reject(name, is_bad, _NOT_A_TIME)
        if name == "tca" and parsed.notna().all() and (parsed == parsed.dt.floor("D")).all():
            self.problems.append(
                Problem(FileStatus.FLAGGED, "its one TCA is at midnight; check that it has a time of day")
            )
        return self._in_utc(name, parsed)

    def _is_bare_date(self, cells: pd.Series, parsed: pd.Series, is_bad: pd.Series) -> pd.Series:
        """Mark the dates without a time of day. Databases write those as midnight, which no two TCAs are."""
        is_suspect = (parsed == parsed.dt.floor("D")) | is_bad
        if (self._has_unused_clock or parsed.nunique() > 1) and is_suspect.all() and not is_bad.any():
            return is_suspect
        if not is_suspect.any() or pd.api.types.is_datetime64_any_dtype(cells):
            return pd.Series(False, cells.index)
        return is_suspect & ~has_time_of_day(cells) & clean_text(cells).str.contains(r"\d[-/. ]\w+[-/. ]\d|^\d{4}-\d")

    def _in_utc(self, name: str, parsed: pd.Series) -> pd.Series:
        """Convert the times that were read as UTC, and have no zone of their own, from the column's zone."""
        headings = {
            each: heading_zone(self._heading_text[each])
            for each in ("created", "tca", name)
            if each in self._heading_text
        }
        own, stated = headings.get(name), self._description.zone
        both = headings.get("created"), headings.get("tca")
        if not (own or stated) or (is_local := parsed.notna() & ~has_time_zone(self.cells[name])).sum() == 0:
            return parsed
        # With "Issued (UTC)" beside "TCA (local)", the stated zone is that of the second alone.
        if stated and all(each and each.is_sure for each in both) and both[0] != both[1]:
            raise BeaconError(f"its two times' headings name their own zones, so the zone {stated} cannot apply")
        if own and own.is_sure and (not stated or both[0] != both[1]):
            stated = own.name
        if not stated:
            raise BeaconError(f"the heading '{self._heading_text[name]}' names a time zone that must be confirmed")
        zone, local = find_zone(stated), parsed.dt.tz_localize(None)
        is_unclear = is_local & local.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna()
        self.flag(name, is_unclear, "falls in the hour in which the clocks change, and is taken at its earliest")
        summer = np.ones(len(local), dtype=bool)
        in_zone = local.dt.tz_localize(zone, ambiguous=summer, nonexistent=pd.Timedelta(hours=-1))
        return in_zone.dt.tz_convert("UTC").astype(parsed.dtype).where(is_local, parsed)


def _row_texts(rows: pd.DataFrame) -> tuple[str, ...]:
    """Return a text that identifies each row, the same whether its columns were read as numbers or as text."""
    cells = rows.astype("str").fillna("")
    as_numbers = cells.apply(pd.to_numeric, errors="coerce").astype(float)
    return tuple(map(",".join, cells.mask(as_numbers.notna(), as_numbers.astype("str")).to_numpy()))


def _units_row(cells: pd.DataFrame) -> dict[str, str]:
    """Return the first row's text by column, if it has no number or time and so is taken for a row of units."""
    if len(cells) < 2:
        return {}
    first = clean_text(cells.iloc[0].astype("str")).dropna()
    if first.str.contains(r"^[^\w(\[]?\d|\d{4}|\d:\d\d:").any():
        return {}
    return {str(name): words.strip("()[] ") for name, words in first.items()}


def _rows_with_content(table: Table) -> pd.DataFrame:
    """Return the cells under normalised headings, without blank rows."""
    cells = table.cells.rename(columns=heading_key)
    key_column = next((name for name in ("event_id", "tca") if name in cells), None)
    if key_column is None or cells.columns.has_duplicates:
        return cells
    without_key = cells[clean_text(cells[key_column]).isna()]
    blank = without_key.index[without_key.apply(clean_text).isna().all(axis=1)] if len(without_key) else []
    return cells.drop(index=blank) if len(blank) else cells


def messages_from_table(table: Table) -> ParsedRows:
    """Parse a table of messages. Raise BeaconError if it cannot be used at all.

    A bad cell is left blank and flagged. Its row is left out only if it cannot be placed in an event or in time.
    """
    parser = ColumnParser(table)
    names = list(parser.cells)
    if missing_columns(names):
        raise BeaconError(describe_refusal(table))
    if parser.cells.empty:
        raise BeaconError("it has a header but no rows")
    if twice := [name for name in parser.cells.columns[parser.cells.columns.duplicated()] if name in SCHEMA_NAMES]:
        raise BeaconError(f"it has two columns named {twice[0]}; remove one")
    for name in sorted({"event_id", "t_id"} & set(names)):
        is_total = parser.text(name).str.fullmatch(_TOTAL, case=False)
        parser.leave_out(name, is_total, "is a total, so the row was left out", FileStatus.FLAGGED)

    has_lead_times = {"event_id", "time_to_tca"} <= set(names)
    needed = ("event_id", "time_to_tca") if has_lead_times else ("created", "tca")
    others = [name for name in names if name in SCHEMA_NAMES and name != "risk"]
    columns = {SCHEMA_NAMES[name]: parser.parse(name, is_needed=name in needed) for name in others}
    for heading in sorted(filter(column_meant, set(names))):
        name, values = column_meant(heading), parser.text(heading)
        if name == "provider":  # a column named Source may hold each row's file, whose number names no provider
            values = values.mask(values.str.contains(_FILE_NAME, case=False), values.str.replace(r"\d", "", regex=True))
        else:
            values = values.mask(values.str.fullmatch(_CATALOGUE_ORBIT, case=False))
        columns[name] = join_text([columns[name], values], " / ") if name in columns else values
    if (orbit_unread := parser.flagged_in(_ORBIT_COLUMNS)).any():
        columns["orbit_unread"] = pd.Series(1.0, parser.cells.index).where(orbit_unread, columns.get("orbit_unread"))
    for name in needed:
        parser.leave_out(name, columns[name].isna(), _NO_VALUE)
    if not has_lead_times:
        columns |= _from_dates(parser, columns)
    columns |= _risks(parser, pd.DataFrame(columns, copy=False))
    _fill_and_normalise(columns)
    messages = pd.DataFrame(columns, copy=False)
    # This check looks for a wrong unit, so it skips the rows whose dates confirm their time to TCA.
    by_dates = (times(messages, "tca") - times(messages, "created")) / pd.Timedelta(days=1)
    _check_days(parser, messages["time_to_tca"].mask((by_dates - messages["time_to_tca"]).abs() < 0.01))
    return ParsedRows(parser.with_faults(messages), parser.problems)


def _fill_and_normalise(columns: dict[str, pd.Series]) -> None:
    for name in {"t_object_type", "c_object_type"} & set(columns):
        columns[name] = columns[name].str.replace("_", " ")
    if "provider" in columns:
        named = columns["provider"].str.upper()
        columns["series"] = columns.get("series", named).fillna(named)
    if "tca" in columns:
        # Fill blanks from the event's other rows, so that a blank cell does not split the event when rows are grouped.
        for name in {"tca", "t_id", "c_id"} & set(columns):
            if columns[name].hasnans:
                columns[name] = columns[name].fillna(columns[name].groupby(columns["event_id"]).transform("last"))


def _risks(parser: ColumnParser, others: pd.DataFrame) -> dict[str, pd.Series]:
    """Return `risk`, the higher of a row's risk and log10 of its Pc, with `stated_pc` and `pc_unread` if they apply."""
    pc_columns = pc_headings(parser.cells)
    # Beside a Pc, a column named Risk may hold the owner's own grades, such as High or 3.
    has_risk = "risk" in parser.cells and (not pc_columns or (parser.bare_numbers("risk") < 0).any())
    pcs, unread = pd.Series(np.nan, others.index), pd.Series(False, others.index)
    if not pc_columns and not has_risk:
        pc_columns = ["stated_pc"]
    for name in pc_columns:
        own, is_bad = parser.pcs(name)
        pcs = pd.Series(np.fmax(pcs, own), others.index)
        unread = unread | is_bad
    risk = pd.Series(risk_from_pc(pcs.to_numpy()), others.index)
    if has_risk:
        is_certain = np.fmax(numbers(others, "stated_pc"), numbers(others, "computed_pc")) == 1
        stated, is_bad = _stated_risk(parser, "risk", is_certain)
        unread |= is_bad & pcs.isna()
        risk = stated.mask(stated.isna() | (risk > stated + _RISK_TOLERANCE), risk.clip(upper=-1e-12))
    found = {} if has_risk else {"stated_pc": pcs}
    if unread.any():
        found["pc_unread"] = pd.Series(np.where(unread, 1.0, numbers(others, "pc_unread")), others.index)
    return found | {"risk": risk}


def _stated_risk(parser: ColumnParser, name: str, is_certain: np.ndarray | bool = False) -> tuple[pd.Series, pd.Series]:
    """Return a column of log10 Pc, with unusable values blanked, and a mask of those."""
    risk, is_bad = parser.numbers(name, "")
    # A risk of 0 means a Pc of 1. Unless another column confirms that, it is more likely a Pc of 0.
    is_a_pc = (risk >= 0) & ~((risk == 0) & is_certain)
    problem = "looks like a probability; it must be log10 of Pc, such as -5 for 1e-05"
    parser.flag(name, is_a_pc, problem, refuse_above=_MAX_SHARE_OUT_OF_RANGE)
    parser.refuse_if_all(name, is_bad, parser.not_a_number)
    return risk.mask(is_a_pc).clip(lower=RISK_FLOOR), is_bad | is_a_pc


def pc_headings(headings: Iterable[str]) -> list[str]:
    """Return the headings that are a spelling of the Pc, such as `pc` or `collision_probability`."""
    return [name for name in headings if standard_name(name) == "pc"]


def _from_dates(parser: ColumnParser, columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Derive `time_to_tca` from the two dates, and fill in the ids by which rows are later grouped into events."""
    days = (columns["tca"] - columns["created"]) / pd.Timedelta(days=1)
    # Read in the wrong order, the days of 26/12/31 and 27/01/02 become years.
    if (is_far := days.abs() > MAX_DAYS_TO_TCA).any():
        has_short_year = clean_text(parser.cells["tca"]).str.match(SHORT_DATE)
        parser.refuse("tca", is_far & has_short_year, "is far from its creation time; say in which order the dates are")
    if days.max() < 0:
        parser.refuse("tca", days < -1, "is before the creation time, as in every row; are the two swapped?")
    derived = {"time_to_tca": days, "event_id": columns.get("event_id", pd.Series(index=days.index, dtype="str"))}
    if "t_id" in columns and "c_id" in columns:
        for name in ("t_id", "c_id"):
            derived[name] = columns[name].mask(columns[name].isna() & derived["event_id"].isna(), "UNKNOWN")
    else:
        parser.leave_out("event_id", derived["event_id"].isna(), _NO_VALUE)
    return derived


def outcomes_from_table(table: Table) -> ParsedRows:
    """Parse one row per event into OUTCOME_COLUMNS. `threshold` is the one that defined `high_risk`."""
    parser = ColumnParser(table)
    if "event_id" not in parser.cells or not {"true_risk", "high_risk"} & set(parser.cells):
        raise BeaconError("an outcomes file needs the column event_id, and true_risk or high_risk")
    parser.cells = parser.cells.reindex(columns=["event_id", "time_to_tca", *OUTCOME_HEADINGS])
    parser.cells["high_risk"] = clean_text(parser.cells["high_risk"]).str.lower().replace(_AS_DIGIT)
    found = {name: parser.parse(name, is_needed=True) for name in parser.cells if name != "true_risk"}
    parser.leave_out("event_id", found["event_id"].isna(), _NO_VALUE)
    parser.leave_out("high_risk", found["high_risk"].notna() & ~found["high_risk"].isin([0, 1]), "is not 0 or 1")
    _check_days(parser, found["time_to_tca"])
    found["final_risk"] = _stated_risk(parser, "true_risk")[0]
    found["threshold"] = found["threshold"].fillna(DEFAULT_THRESHOLD)
    outcomes = parser.with_faults(pd.DataFrame(found))[list(OUTCOME_COLUMNS)]
    return ParsedRows(outcomes.dropna(subset=["final_risk", "high_risk"], how="all"), parser.problems)


def _check_days(parser: ColumnParser, days: pd.Series) -> None:
    """Leave out rows too far from TCA. Refuse the table if its times to TCA seem to have the wrong unit or sign."""
    too_far = days.abs() > MAX_DAYS_TO_TCA
    problem = f"is beyond {MAX_DAYS_TO_TCA} days; the unit must be days, not hours, minutes or seconds"
    parser.leave_out("time_to_tca", too_far, problem, refuse_above=_MAX_SHARE_OUT_OF_RANGE)
    if days.max() <= 0:
        parser.refuse("time_to_tca", days < -1, "is negative throughout; it must count the days left before TCA")
