"""Read a file's tables by the user's choices, and say what each holds and what was wrong with it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.pc_3d import INPUT_COLUMNS
from beacon_core.readers.cdm import flat
from beacon_core.readers.cdm.fields import PC, ZERO_AT_THE_END
from beacon_core.readers.notes import FileStatus, Sample
from beacon_core.readers.sources import Source
from beacon_core.readers.tables import kinds
from beacon_core.readers.tables.cells import Table, Treatment, read_tables, table_of_records
from beacon_core.readers.tables.headings import OUTCOME_HEADINGS, SCHEMA_NAMES, Choice, HeadingChoices, absent, guess
from beacon_core.readers.tables.kinds import TableKind
from beacon_core.readers.tables.rows import messages_from, outcomes_from, pc_headings
from beacon_core.readers.values import clean_text, heading, to_numbers
from beacon_core.schema import COLUMNS
from beacon_core.words import counted

BINARY_TABLES = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FEWEST_COLUMNS, _ROWS_SAMPLED = 3, 50
_CALL_FOR_GEOMETRY = ("plane_sigma_major", "t_id", "c_id", "t_name", "c_name")
_CUT_PC = "its last row ends in a Pc of 0 with no line end, so it may be cut short; end the line if it is whole"
# Takes a note on the table's file: a status, its words, and any other fields of a FileNote.
Note = Callable[..., None]


@dataclass(frozen=True)
class Content:
    """A table's `rows`: messages, outcomes, or Space-Track's records, which are still text."""

    kind: TableKind
    rows: pd.DataFrame
    decimal: str = "."


class TableReader:
    """`columns` are those of the message table that are wanted, beside any geometry that reading itself takes."""

    def __init__(self, columns: Collection[str], choices: HeadingChoices) -> None:
        self._columns, self._choices = columns, choices
        self._own_headings = choices.headings()
        self._landmarks = kinds.LANDMARKS | self._own_headings

    def sheets(self, source: Source) -> list[Table]:
        return read_tables(source, self._treatment, self._landmarks)

    def is_meant(self, table: Table) -> bool:
        """Tell whether a sheet seems to be for us, so that it is a fault if it cannot be read."""
        landmarks = self._landmarks.intersection(map(heading, table.headings))
        seems_so = len(landmarks) > 1 or ("pc" in guess(table.headings) and len(table.headings) >= _FEWEST_COLUMNS)
        return seems_so or kinds.kind_of(table) is not TableKind.UNKNOWN

    def table_of_json(self, records: list[dict], note: Note) -> Table | None:
        """Return flat records as a table, or None while there is no choice for their keys. They may be messages."""
        if not records or (flat.is_record(records[0]) and not self._choices.given):
            return None
        table = table_of_records(records)
        kind = kinds.kind_of(table)
        if kind is TableKind.MESSAGES or kinds.choice_for(table, self._choices):
            return table
        if kind is TableKind.UNKNOWN and (lost := kinds.overlooked(table.headings, ())):
            note(FileStatus.FLAGGED, _not_read(lost), sample=_sample_of(table))
        return None

    def read(self, source: Source, as_found: Table, note: Note) -> Content | None:
        """Return what a table holds, or None if it is refused for something that the form may mend."""
        choice = kinds.choice_for(as_found, self._choices)
        table = kinds.renamed(as_found, choice)
        kind = kinds.kind_of(table)
        if table.left_out:
            note(FileStatus.SKIPPED, table.left_out)
        if kind in (TableKind.RECORDS, TableKind.MESSAGES) and _ends_in_a_cut_pc(source, table):
            note(FileStatus.SKIPPED, _CUT_PC)
            table = replace(table, cells=table.cells[:-1])
        if kind is TableKind.RECORDS:
            return Content(kind, _records(table, note), table.decimal)
        if kind is TableKind.OUTCOMES:
            return Content(kind, _outcomes(table, note))
        if kind is TableKind.SOCRATES:
            raise BeaconError(kinds.refusal(table))
        try:
            return Content(TableKind.MESSAGES, self._messages(as_found, table, choice, note))
        except BeaconError as error:
            note(FileStatus.SKIPPED, str(error), sample=_sample_of(as_found, choice))
            return None

    def outcomes_in(self, source: Source, note: Note) -> list[pd.DataFrame]:
        """Read a file that the user says holds outcomes."""
        sheets = [kinds.renamed(table, kinds.choice_for(table, self._choices)) for table in self.sheets(source)]
        meant = [table for table in sheets if kinds.kind_of(table) is TableKind.OUTCOMES] or sheets[:1]
        return [_outcomes(table, note) for table in meant]

    def _messages(self, as_found: Table, table: Table, choice: Choice, note: Note) -> pd.DataFrame:
        rows, lost = messages_from(table), kinds.overlooked(table.headings, choice)
        for problem in rows.problems:
            note(*problem)
        if lost:
            note(FileStatus.FLAGGED, _not_read(lost))
        if unused := absent(self._choices.given, set(map(heading, as_found.headings))):
            note(FileStatus.FLAGGED, f"it has no heading '{unused[0]}', and was read without it")
        headings, count = set(map(heading, table.headings)), len(rows.messages)
        unknown = tuple(sorted(headings - {"", *SCHEMA_NAMES, *pc_headings(headings)}))
        sample = _sample_of(as_found, choice, asks=bool(lost))
        note(FileStatus.READ, counted(count, "message"), messages=count, ignored_columns=unknown, sample=sample)
        return rows.messages

    def _treatment(self, name: str, headings: list[str]) -> Treatment | None:
        column = SCHEMA_NAMES.get(name, "")
        if name in self._own_headings:
            return Treatment.TEXT
        if column in self._columns or (column in INPUT_COLUMNS and self._needs_geometry(headings)):
            return Treatment.NUMBER if COLUMNS[column].kind == "number" else Treatment.TEXT
        if name in INPUT_COLUMNS and "risk" in headings:  # Space-Track's records, which have no risk, share some names
            return None
        return Treatment.TEXT if name in OUTCOME_HEADINGS or flat.is_used(name) else None

    def _needs_geometry(self, headings: list[str]) -> bool:
        """Tell whether a table's rows could be checked in 3D, or turned round to face their event's way."""
        return bool(self._own_headings) or any(SCHEMA_NAMES.get(name) in _CALL_FOR_GEOMETRY for name in headings)


def rows_as_text(source: Source, sheet: str, rows: pd.Index) -> Iterator[str]:
    """Give each row as a JSON record, with the columns that BEACON does not use as well."""
    sheets = read_tables(source, lambda name, _: Treatment.SPARE if name else None, kinds.LANDMARKS)
    whole = next(table.cells for table in sheets if table.sheet == sheet)
    for record in whole.loc[rows].to_dict("records"):
        yield flat.record_text({key: None if pd.isna(value) else value for key, value in record.items()})


def _records(table: Table, note: Note) -> pd.DataFrame:
    records = table.cells[table.cells.apply(clean_text).notna().any(axis=1)]
    if records.empty:
        raise BeaconError("it has a header but no rows")
    has_miss = "MISS_DISTANCE" in map(flat.field_for, map(heading, table.headings))
    if not has_miss and (lost := kinds.overlooked(["t_id", "c_id", *table.headings], ())):
        note(FileStatus.FLAGGED, _not_read(lost))
    return records


def _outcomes(table: Table, note: Note) -> pd.DataFrame:
    rows = outcomes_from(table)
    for problem in rows.problems:
        note(*problem)
    note(FileStatus.READ, counted(len(rows.messages), "outcome"))
    return rows.messages


def _not_read(headings: list[str]) -> str:
    return f"these columns look like objects or a miss, and were not read: {', '.join(own[:40] for own in headings)}"


def _ends_in_a_cut_pc(source: Source, table: Table) -> bool:
    if flat.field_for(heading(table.headings[-1])) != PC or source.read(4) in BINARY_TABLES:
        return False
    # The file's last line may have been left out already, and the row before it is whole.
    if table.left_out and not (to_numbers(table.cells.iloc[-1:, -1], decimal=table.decimal)[0] == 0).any():
        return False
    return ZERO_AT_THE_END.search(source.tail(100).replace(b"\0", b"").decode("latin-1")) is not None


def _sample_of(table: Table, choice: Choice = (), *, asks: bool = True) -> Sample | None:
    """Return the start of a table, or None if it has too few columns to be one of conjunctions, as plain text has."""
    width = len(table.headings)
    if width < _FEWEST_COLUMNS or not table.sample:
        return None
    rows = tuple(tuple([*row, *[""] * width][:width]) for row in table.sample[:_ROWS_SAMPLED])
    return Sample(tuple(table.headings), rows, table.decimal, choice, asks)
