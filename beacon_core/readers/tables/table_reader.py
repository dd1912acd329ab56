"""Read a file's tables: apply the user's choice of headings, parse each table by its kind, and note any problems."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.pc_3d import INPUT_COLUMNS
from beacon_core.formatting import format_count
from beacon_core.readers.cdm import flat
from beacon_core.readers.cdm.fields import ENDS_IN_ZERO, PC
from beacon_core.readers.notes import FileStatus, TableSample
from beacon_core.readers.sources import Source
from beacon_core.readers.tables import kinds
from beacon_core.readers.tables.formats import BINARY_TABLES, ReadAs, Table, read_tables, table_of_records
from beacon_core.readers.tables.headings import (
    OUTCOME_HEADINGS,
    SCHEMA_NAMES,
    Choice,
    HeadingChoices,
    absent_headings,
    column_meant,
    guess_headings,
)
from beacon_core.readers.tables.kinds import TableKind
from beacon_core.readers.tables.rows import messages_from_table, outcomes_from_table, pc_headings
from beacon_core.readers.values import clean_text, heading_key, to_numbers
from beacon_core.schema import COLUMNS

_MIN_COLUMNS, _ROWS_SAMPLED = 3, 50
_COLUMNS_NEEDING_GEOMETRY = ("plane_sigma_major", "t_id", "c_id", "t_name", "c_name")
_CUT_PC = "its last row ends in a Pc of 0 with no line end, so it may be cut short; end the line if it is whole"
# Adds a note about the table's file. It takes a status, a detail, and any other fields of FileNote as keywords.
AddNote = Callable[..., None]


class TableContent(NamedTuple):
    """A table's `rows`: messages, outcomes, or Space-Track's records, which are still text."""

    kind: TableKind
    rows: pd.DataFrame


class TableReader:
    """Reads tables for `Reader`. It loads the schema's `columns`, and any geometry that later steps need."""

    def __init__(self, columns: Collection[str], choices: HeadingChoices) -> None:
        self._columns, self._choices = columns, choices
        self._own_headings = choices.headings()
        self._header_hints = kinds.HEADER_HINTS | self._own_headings

    def sheets(self, source: Source) -> list[Table]:
        return read_tables(source, self._select_column, self._header_hints)

    def looks_relevant(self, table: Table) -> bool:
        """Tell whether a sheet seems to hold messages or outcomes, so that a failure to read it must be reported."""
        has_hints = len(self._header_hints & table.heading_keys) > 1
        has_pc = "pc" in guess_headings(table.headings) and len(table.headings) >= _MIN_COLUMNS
        return has_hints or has_pc or kinds.kind_of(table) is not TableKind.UNKNOWN

    def table_of_json(self, records: list[dict], note: AddNote) -> Table | None:
        """Return JSON records as a table, if their keys are BEACON's names or a choice maps them.

        Otherwise return None, and the caller searches the JSON for CDMs.
        """
        if not records or (flat.is_record(records[0]) and not self._choices.given):
            return None
        table = table_of_records(records)
        kind = kinds.kind_of(table)
        if kind is TableKind.MESSAGES or kinds.choice_for(table, self._choices):
            return table
        if kind is TableKind.UNKNOWN and (overlooked := kinds.overlooked_headings(table.headings, ())):
            note(FileStatus.FLAGGED, _describe_overlooked(overlooked), sample=_sample_of(table))
        return None

    def read(self, source: Source, original: Table, note: AddNote) -> TableContent | None:
        """Return a table's content.

        If it cannot be parsed as messages, add a note with a sample for the headings form, and return None.
        """
        choice = kinds.choice_for(original, self._choices)
        table = kinds.apply_choice(original, choice)
        kind = kinds.kind_of(table)
        if table.ragged_note:
            note(FileStatus.SKIPPED, table.ragged_note, bad_rows=table.ragged_rows)
        if kind in (TableKind.RECORDS, TableKind.MESSAGES) and _ends_in_a_cut_pc(source, table):
            note(FileStatus.SKIPPED, _CUT_PC)
            table = replace(table, cells=table.cells[:-1])
        if kind is TableKind.RECORDS:
            return TableContent(kind, _records(table, note))
        if kind is TableKind.OUTCOMES:
            return TableContent(kind, _outcomes(table, note))
        if kind is TableKind.SOCRATES:
            raise BeaconError(kinds.describe_refusal(table))
        try:
            return TableContent(TableKind.MESSAGES, self._messages(original, table, choice, note))
        except BeaconError as error:
            note(FileStatus.SKIPPED, str(error), sample=_sample_of(original, choice))
            return None

    def outcomes_in(self, source: Source, note: AddNote) -> list[pd.DataFrame]:
        """Read a file that the user says holds outcomes."""
        sheets = [kinds.apply_choice(table, kinds.choice_for(table, self._choices)) for table in self.sheets(source)]
        outcomes = [table for table in sheets if kinds.kind_of(table) is TableKind.OUTCOMES] or sheets[:1]
        return [_outcomes(table, note) for table in outcomes]

    def _messages(self, original: Table, table: Table, choice: Choice, note: AddNote) -> pd.DataFrame:
        rows = messages_from_table(table)
        for problem in rows.problems:
            note(**problem._asdict())
        if overlooked := kinds.overlooked_headings(table.headings, choice):
            note(FileStatus.FLAGGED, _describe_overlooked(overlooked))
        if unused := absent_headings(self._choices.given, original.heading_keys):
            note(FileStatus.FLAGGED, f"it has no heading '{unused[0]}', and was read without it")
        headings, count = table.heading_keys, len(rows.messages)
        known = {"", *SCHEMA_NAMES, *pc_headings(headings), *filter(column_meant, headings)}
        unknown = tuple(sorted(headings - known))
        sample = _sample_of(original, choice, needs_choice=bool(overlooked))
        renamed = [f"{own[:40]} is read as {column_meant(own)}" for own in table.headings if column_meant(own)]
        detail = "; ".join([format_count(count, "message"), *renamed])
        note(FileStatus.READ, detail, messages=count, ignored_columns=unknown, sample=sample)
        return rows.messages

    def _select_column(self, name: str, headings: list[str]) -> ReadAs | None:
        column = SCHEMA_NAMES.get(name, "")
        if name in self._own_headings or column_meant(name):
            return ReadAs.TEXT
        if column in self._columns or (column in INPUT_COLUMNS and self._needs_geometry(headings)):
            return ReadAs.NUMBER if COLUMNS[column].kind == "number" else ReadAs.TEXT
        if name in INPUT_COLUMNS and "risk" in headings:  # Space-Track's records, which have no risk, share some names
            return None
        return ReadAs.TEXT if name in OUTCOME_HEADINGS or flat.is_used(name) else None

    def _needs_geometry(self, headings: list[str]) -> bool:
        """Tell whether the geometry may be needed, for a 3D Pc or to swap a row's two objects."""
        return bool(self._own_headings) or any(SCHEMA_NAMES.get(name) in _COLUMNS_NEEDING_GEOMETRY for name in headings)


def rows_as_text(source: Source, sheet: str, rows: pd.Index) -> Iterator[str]:
    """Yield these rows as JSON records, for storage. The file is read again, to include the unused columns."""
    sheets = read_tables(source, lambda name, _: ReadAs.FIRST_AS_TEXT if name else None, kinds.HEADER_HINTS)
    whole = next(table.cells for table in sheets if table.sheet == sheet)
    for record in whole.loc[rows].to_dict("records"):
        yield flat.record_text({key: None if pd.isna(value) else value for key, value in record.items()})


def _records(table: Table, note: AddNote) -> pd.DataFrame:
    records = table.cells[table.cells.apply(clean_text).notna().any(axis=1)]
    if records.empty:
        raise BeaconError("it has a header but no rows")
    has_miss = "MISS_DISTANCE" in map(flat.field_for, table.heading_keys)
    if not has_miss and (overlooked := kinds.overlooked_headings(["t_id", "c_id", *table.headings], ())):
        note(FileStatus.FLAGGED, _describe_overlooked(overlooked))
    return records


def _outcomes(table: Table, note: AddNote) -> pd.DataFrame:
    rows = outcomes_from_table(table)
    for problem in rows.problems:
        note(**problem._asdict())
    note(FileStatus.READ, format_count(len(rows.messages), "outcome"))
    return rows.messages


def _describe_overlooked(headings: list[str]) -> str:
    return f"these columns look like objects or a miss, and were not read: {', '.join(own[:40] for own in headings)}"


def _ends_in_a_cut_pc(source: Source, table: Table) -> bool:
    """Tell whether a text file ends in a Pc of 0 with no line end, which may be a truncated 0.0012."""
    if flat.field_for(heading_key(table.headings[-1])) != PC or source.read(4) in BINARY_TABLES:
        return False
    # If the last line was already dropped as ragged, the table's last row is an earlier, complete one.
    if table.ragged_note and not (to_numbers(table.cells.iloc[-1:, -1], decimal=table.decimal)[0] == 0).any():
        return False
    return ENDS_IN_ZERO.search(source.tail(100).replace(b"\0", b"").decode("latin-1")) is not None


def _sample_of(table: Table, choice: Choice = (), *, needs_choice: bool = True) -> TableSample | None:
    """Return a table's first rows, or None if it has no rows or so few columns that it is probably plain text."""
    width = len(table.headings)
    if width < _MIN_COLUMNS or not table.sample:
        return None
    rows = tuple(tuple([*row, *[""] * width][:width]) for row in table.sample[:_ROWS_SAMPLED])
    return TableSample(tuple(table.headings), rows, table.decimal, choice, needs_choice)
