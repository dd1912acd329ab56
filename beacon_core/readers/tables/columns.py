"""A table's cells as values, with a record of the odd ones. One odd cell costs at most its row."""

from functools import cached_property

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm.fields import add_fault
from beacon_core.readers.notes import FileStatus
from beacon_core.readers.tables.cells import Table
from beacon_core.readers.tables.heading_words import day_first_in, factor_in, offset_in
from beacon_core.readers.tables.headings import SCHEMA_NAMES
from beacon_core.readers.units import to_quantities_under
from beacon_core.readers.values import (
    clean_text,
    could_be_two_dates,
    heading,
    is_day_first,
    names_a_zone,
    to_ids,
    to_numbers,
    to_times,
    to_words,
)
from beacon_core.schema import COLUMNS, as_strings, for_each_distinct, texts

_BELOW, _ABOVE = "^ *(?:<=?|[\u2264~\u2248]) *", "^ *(?:>=?|\u2265) *"
_NOT_A_TIME = "is not a time; write it as 2025-06-14T08:00:00"
_TWO_DATES = "could be two dates; say whether the day comes first, or write it as 2025-06-14T08:00:00"


class Columns:
    """`cells` are the rows with content, under BEACON's names. `problems` grows as its columns are read."""

    def __init__(self, table: Table) -> None:
        self._table, self.cells = table, _rows_with_content(table)
        # What the user's headings say, beyond naming a column.
        self._said = {name: own for name, own in table.own_headings.items() if heading(own) != name}
        self.problems: list[tuple[FileStatus, str]] = []
        if below := _second_row_of_headings(self.cells):
            self._said |= {name: f"{self._said.get(name, '')} ({words})".strip() for name, words in below.items()}
            self.cells = self.cells[1:]
            row = ", ".join(below.values())[:60]
            self.problems.append((FileStatus.FLAGGED, f"the row '{row}' has no number, and was taken for units"))
        self.not_a_number = f"is not a plain number with the decimal mark '{table.decimal}'"
        self._left_out = np.zeros(len(self.cells), dtype=bool)
        self._faults: list[tuple[np.ndarray, str]] = []

    def typed(self, name: str, *, is_needed: bool = False) -> pd.Series:
        column = COLUMNS.get(SCHEMA_NAMES.get(name, ""))
        if column is not None and column.kind == "text":
            return self.text(name)
        if column is not None and column.kind == "time":
            return self._times(name, is_needed)
        parsed = self.numbers(name, column.unit if column else "", is_needed=is_needed)[0]
        infinite = np.isinf(parsed)
        return parsed.mask(infinite) if infinite.any() and not name.endswith("risk") else parsed

    def text(self, name: str) -> pd.Series:
        def cleaned(cells: pd.Series) -> pd.Series:
            text = to_ids(cells) if name.endswith("_id") else to_words(cells)
            # Undo the apostrophe that keeps a formula-like cell as text in our own CSV files.
            return text.str.replace(r"^'([=+@-])", r"\1", regex=True)

        return for_each_distinct(as_strings(self.cells[name]), cleaned)

    def bare_numbers(self, name: str) -> pd.Series:
        return to_numbers(self.cells[name], decimal=self._table.decimal)[0]

    def numbers(self, name: str, unit: str, *, is_needed: bool = False) -> tuple[pd.Series, pd.Series]:
        """Return a column in that unit, and its odd cells."""
        parsed, is_odd = self._quantities(name, self.cells[name], unit)
        (self.leave_out if is_needed else self.blank)(name, is_odd, self.not_a_number)
        return parsed, is_odd

    def pcs(self, name: str) -> tuple[pd.Series, pd.Series]:
        """Return a column of Pcs, and those that could be higher than was read. `<1e-10` counts as its bound."""
        cells, is_above = self.cells[name], pd.Series(False, self.cells.index)
        if not pd.api.types.is_numeric_dtype(cells):
            cells = cells.astype("str")
            is_above = cells.str.contains(_ABOVE)
            cells = cells.str.replace(f"{_BELOW}|{_ABOVE}", "", regex=True)
        pcs, is_odd = self._quantities(name, cells, "")
        out_of_range, no_pc = (pcs < 0) | (pcs > 1), "is not a probability from 0 to 1; a logarithm belongs under risk"
        self.refuse_if_all(name, is_odd, self.not_a_number)
        self.refuse_if_all(name, out_of_range, no_pc)
        self.blank(name, is_odd, self.not_a_number)
        self.blank(name, out_of_range, no_pc)
        return pcs.mask(out_of_range), is_odd | out_of_range | is_above

    def blank(self, name: str, odd: pd.Series, problem: str, *, refuse_above: float = 1.0) -> None:
        """Flag the rows whose cell cannot be used. They stay, since one may be red."""
        if (odd := odd & ~self._left_out).any():
            self._refuse_if_many(name, odd, problem, refuse_above)
            self.problems.append(
                (FileStatus.FLAGGED, f"{self._cause(name, odd, problem)}. The rest of the row was read")
            )
            self._faults.append((odd.to_numpy(), f"{name} could not be read"))

    def leave_out(
        self,
        name: str,
        odd: pd.Series,
        problem: str,
        status: FileStatus = FileStatus.SKIPPED,
        refuse_above: float = 1.0,
    ) -> None:
        """Leave out the rows that cannot do without their cell. If none is left, the table is refused."""
        if (odd := odd & ~self._left_out).any():
            self._refuse_if_many(name, odd, problem, refuse_above)
            self._left_out |= odd.to_numpy()
            if self._left_out.all():
                self.refuse(name, odd, problem)
            self.problems.append((status, self._cause(name, odd, problem)))

    def refuse(self, name: str, odd: pd.Series, problem: str) -> None:
        if odd.any():
            raise BeaconError(self._cause(name, odd, problem))

    def refuse_if_all(self, name: str, odd: pd.Series, problem: str) -> None:
        if odd.any() and (odd | clean_text(self.cells[name]).isna()).all():
            self.refuse(name, odd, problem)

    def with_faults(self, values: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that stay, with their odd cells named in `faults`."""
        if self._faults:
            faults = texts(values, "faults").to_numpy(dtype=object, copy=True)
            for rows, fault in self._faults:
                add_fault(faults, rows, fault)
            values = values.assign(faults=pd.Series(faults, values.index, dtype="str").mask(faults == ""))
        return values[~self._left_out] if self._left_out.any() else values

    def _refuse_if_many(self, name: str, odd: pd.Series, problem: str, share: float) -> None:
        if odd.mean() > share:
            self.refuse(name, odd, problem)

    def _cause(self, name: str, odd: pd.Series, problem: str) -> str:
        row = odd.idxmax()
        cell = self.cells.at[row, name]
        value = "" if pd.isna(cell) or cell == "" else f" '{str(cell)[:40]}'"
        others = f" ({odd.sum():,} rows like it)" if odd.sum() > 1 else ""
        return f"in data row {row}{others}, {name}{value} {problem}"

    def _quantities(self, name: str, cells: pd.Series, unit: str) -> tuple[pd.Series, pd.Series]:
        factor = factor_in(self._said[name], unit) if name in self._said and not name.endswith("risk") else 1.0
        return to_quantities_under(cells, unit, factor, self._table.decimal)

    def _times(self, name: str, is_needed: bool) -> pd.Series:
        cells = self.cells[name]
        parsed, is_odd = to_times(cells)
        if is_odd.any():
            if self._day_first is None:
                self.refuse(name, could_be_two_dates(cells) & is_odd, _TWO_DATES)
            parsed, is_odd = to_times(cells, day_first=self._day_first)
        (self.leave_out if is_needed else self.blank)(name, is_odd, _NOT_A_TIME)
        offset = name in self._said and offset_in(self._said[name])
        return (parsed - offset).mask(names_a_zone(cells), parsed) if offset else parsed

    @cached_property
    def _day_first(self) -> bool | None:
        """Any date in the table settles the order for all of them. Failing that, the user or a heading may."""
        names = [name for name in self.cells if name in SCHEMA_NAMES and COLUMNS[SCHEMA_NAMES[name]].kind == "time"]
        by_cells = is_day_first(pd.concat([clean_text(self.cells[name]) for name in names], ignore_index=True))
        by_headings = (day_first_in(self._said.get(name, "")) for name in names)
        return next((said for said in (by_cells, self._table.day_first, *by_headings) if said is not None), None)


def _second_row_of_headings(cells: pd.DataFrame) -> dict[str, str]:
    """Return by column the words of a first row that has no number or time, such as a row of units."""
    if len(cells) < 2:
        return {}
    first = clean_text(cells.iloc[0].astype("str")).dropna()
    if first.str.contains(r"^[^\w(\[]?\d|\d{4}|\d:\d\d:").any():
        return {}
    return {str(name): words.strip("()[] ") for name, words in first.items()}


def _rows_with_content(table: Table) -> pd.DataFrame:
    cells = table.cells.rename(columns=heading)
    telling = next((name for name in ("event_id", "tca") if name in cells), None)
    if telling is None or cells.columns.has_duplicates:
        return cells
    nameless = cells[clean_text(cells[telling]).isna()]
    blank = nameless.index[nameless.apply(clean_text).isna().all(axis=1)] if len(nameless) else []
    return cells.drop(index=blank) if len(blank) else cells
