"""Read a file's tables: apply their descriptions, parse each table by its kind, and note any problems."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.geometry import SWAP_COLUMNS, for_both_objects
from beacon_core.events.pc_3d import INPUT_COLUMNS
from beacon_core.formatting import format_count
from beacon_core.readers.cdm import flat
from beacon_core.readers.cdm.fields import ENDS_IN_ZERO, PC, describe_unknown_orbit, looks_like_an_orbit
from beacon_core.readers.notes import FileStatus, TableSample
from beacon_core.readers.sources import Source
from beacon_core.readers.tables import kinds
from beacon_core.readers.tables.description import OUTCOME_HEADINGS, SCHEMA_NAMES, Description, Descriptions
from beacon_core.readers.tables.formats import BINARY_TABLES, ReadAs, Table, read_tables, table_of_records
from beacon_core.readers.tables.guessing import guess_description, guess_headings
from beacon_core.readers.tables.headings import column_meant, standard_name
from beacon_core.readers.tables.kinds import TableKind
from beacon_core.readers.tables.rows import messages_from_table, outcomes_from_table, pc_headings
from beacon_core.readers.values import clean_text, has_time_of_day, heading_key
from beacon_core.schema import COLUMNS

_MIN_COLUMNS, _ROWS_SAMPLED = 3, 50
_COLUMNS_NEEDING_GEOMETRY = ("plane_sigma_major", "t_id", "c_id", "t_name", "c_name")
# A queue loads the states and the relative motion only for their geometry. These few have other uses.
_OTHERWISE_USED = {"t_j2k_sma", "c_j2k_sma", "relative_position_r"}
_ONLY_FOR_GEOMETRY = for_both_objects({*SWAP_COLUMNS, "t_sigma_ndot"}) - _OTHERWISE_USED
_KEYS = ("event_id", "t_id", "c_id", "created", "tca", "time_to_tca", "provider", "t_ephemeris", "c_ephemeris")
_CUT_PC = "its last row ends in a Pc of 0 with no line end, so it may be cut short; end the line if it is whole"
# Adds a note about the table's file. It takes a status, a detail, and any other fields of FileNote as keywords.
AddNote = Callable[..., None]


class TableContent(NamedTuple):
    """A table's `rows`: messages, outcomes, or Space-Track's records, which are still text."""

    kind: TableKind
    rows: pd.DataFrame
    description: Description


class TableReader:
    """Reads tables for `Reader`. It loads the schema's `columns`, and any geometry that later steps need."""

    def __init__(self, columns: Collection[str], descriptions: Descriptions) -> None:
        # Unless the whole geometry is asked for, most of it is loaded only from a table that `_needs_geometry`.
        self._columns = set(columns) if INPUT_COLUMNS.issubset(columns) else set(columns) - _ONLY_FOR_GEOMETRY
        self._descriptions = descriptions
        self._own_headings = descriptions.own_headings()
        self._may_have_commas = any(each.decimal == "comma" for each in (descriptions.given, *descriptions.remembered))
        self._header_hints = kinds.HEADER_HINTS | self._own_headings

    def sheets(self, source: Source) -> list[Table]:
        return read_tables(source, self._select_column, self._header_hints)

    def looks_relevant(self, table: Table) -> bool:
        """Tell whether a sheet seems to hold messages or outcomes, so that a failure to read it must be reported."""
        has_hints = len(self._header_hints & table.heading_keys) > 1
        has_pc = "pc" in guess_headings(table.headings) and len(table.headings) >= _MIN_COLUMNS
        is_known = has_hints or has_pc or kinds.kind_of(table) is not TableKind.UNKNOWN
        return is_known or {"pc", "created"} <= _guessed_columns(table)

    def table_of_json(self, flatten: Callable[[], list[dict]], *, holds_cdms: bool) -> Table | None:
        """Return flattened JSON records as a table, if the user has described it, or if it looks like one of messages.

        Otherwise return None, and the caller searches the JSON for CDMs.
        """
        if (holds_cdms and not self._own_headings) or not (records := flatten()):
            return None
        first = table_of_records(records[:_ROWS_SAMPLED])
        is_described = bool(kinds.description_for(first, self._descriptions).own_headings())
        if is_described or holds_cdms:
            return table_of_records(records) if is_described else None
        # Messages that name neither their objects nor their event cannot be a table, but can be CDMs.
        is_unnamed = "tca" in first.heading_keys and _guessed_columns(first).isdisjoint({"c_id", "event_id"})
        return table_of_records(records) if self.looks_relevant(first) and not is_unnamed else None

    def read(self, source: Source, original: Table, note: AddNote) -> TableContent | None:
        """Return a table's content.

        If it cannot be parsed as messages, add a note with a sample for the form, and return None.
        """
        if original.ragged_note:
            note(FileStatus.SKIPPED, original.ragged_note, bad_rows=original.ragged_rows)
        table = replace(original, description=kinds.description_for(original, self._descriptions))
        try:
            table = kinds.described(original, table.description, firm_decimal=bool(self._descriptions.given.decimal))
            kind = kinds.kind_of(table)
            if kind in (TableKind.RECORDS, TableKind.MESSAGES) and _ends_in_a_cut_pc(source, table):
                note(FileStatus.SKIPPED, _CUT_PC)
                table = replace(table, cells=table.cells[:-1])
            if kind in (TableKind.MESSAGES, TableKind.UNKNOWN):
                return TableContent(TableKind.MESSAGES, self._messages(original, table, note), table.description)
        except BeaconError as error:
            note(FileStatus.SKIPPED, str(error), sample=_sample_of(original, table.description))
            return None
        if kind is TableKind.SOCRATES:
            raise BeaconError(kinds.describe_refusal(table))
        rows = _records(table, note) if kind is TableKind.RECORDS else _outcomes(table, note)
        return TableContent(kind, rows, table.description)

    def outcomes_in(self, source: Source, note: AddNote) -> list[pd.DataFrame]:
        """Read a file that the user says holds outcomes."""
        sheets = [
            kinds.described(each, kinds.description_for(each, self._descriptions)) for each in self.sheets(source)
        ]
        outcomes = [table for table in sheets if kinds.kind_of(table) is TableKind.OUTCOMES] or sheets[:1]
        return [_outcomes(table, note) for table in outcomes]

    def _messages(self, original: Table, table: Table, note: AddNote) -> pd.DataFrame:
        rows = messages_from_table(_with_long_rows(original, table))
        for problem in rows.problems:
            note(**problem._asdict())
        if overlooked := kinds.overlooked_headings(table.headings, table.description):
            note(FileStatus.FLAGGED, _describe_overlooked(overlooked))
        if unused := self._descriptions.given.absent_from(original.heading_keys):
            note(FileStatus.FLAGGED, f"it has no heading '{unused[0]}', and was read without it")
        if unused := [name for name, _ in self._descriptions.given.units if name not in table.heading_keys]:
            note(FileStatus.FLAGGED, f"it has no column {unused[0]}, so the unit that was given for it was not used")
        headings, count = table.heading_keys, len(rows.messages)
        known = {"", *SCHEMA_NAMES, *pc_headings(headings), *filter(column_meant, headings)}
        unknown = [own for own in table.headings if heading_key(own) not in known]
        if (orbit := [own for own in unknown if looks_like_an_orbit(own)]) and "t_x" not in headings:
            note(FileStatus.FLAGGED, describe_unknown_orbit(orbit))
        sample = _sample_of(original, table.description, needs_choice=bool(overlooked))
        renamed = [f"{own[:40]} is read as {column_meant(own)}" for own in table.headings if column_meant(own)]
        zone = [f"times are in {table.description.zone}"] if table.description.zone else []
        detail = "; ".join([format_count(count, "message"), *renamed, *zone])
        ignored = tuple(sorted(map(heading_key, unknown)))
        note(FileStatus.READ, detail, messages=count, ignored_columns=ignored, sample=sample)
        return rows.messages

    def _select_column(self, name: str, headings: list[str]) -> ReadAs | None:
        column = SCHEMA_NAMES.get(name, "")
        if name in self._own_headings or column_meant(name) or (standard_name(name) and not column):
            return ReadAs.TEXT
        if column in self._columns or (column in INPUT_COLUMNS and self._needs_geometry(headings)):
            return ReadAs.NUMBER if COLUMNS[column].kind == "number" and not self._may_have_commas else ReadAs.TEXT
        if column and "risk" in headings:  # Space-Track's records, which have no risk, share some names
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
    if not has_miss and (overlooked := kinds.overlooked_headings(["t_id", "c_id", *table.headings], Description())):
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
    if table.ragged_note and not (table.cells.iloc[-1:, -1].astype("str").str.fullmatch("0[.,]?0*")).any():
        return False
    return ENDS_IN_ZERO.search(source.tail(100).replace(b"\0", b"").decode("latin-1")) is not None


def _sample_of(table: Table, description: Description, *, needs_choice: bool = True) -> TableSample | None:
    """Return a table's first rows, or None if it has no rows or so few columns that it is probably plain text."""
    width = len(table.headings)
    if width < _MIN_COLUMNS or not table.sample:
        return None
    rows = tuple(tuple([*row, *[""] * width][:width]) for row in table.sample[:_ROWS_SAMPLED])
    return TableSample(tuple(table.headings), rows, description, needs_choice)


def _guessed_columns(table: Table) -> set[str]:
    """Return the columns that a table seems to have, by its headings and its cells."""
    sample = _sample_of(table, Description())
    return set() if sample is None else set(dict(guess_description(sample).columns))


def _with_long_rows(original: Table, table: Table) -> Table:
    """Add a row with an unreadable Pc for each row that had too many cells, if its event can be told.

    The extra cells shifted all that follows them. So the event is read from the row's start or else from its end, and
    counts only if its times are times, and its ids either were not shifted or belong to another row.
    """
    width, keys = len(original.headings), [own for own in table.cells if heading_key(own) in _KEYS or column_meant(own)]
    if not original.long_rows or table.cells.empty or len(set(original.headings)) < width:
        return table
    ids = [own for own in keys if heading_key(own).endswith("_id")]
    dates = [own for own in keys if heading_key(own) in ("created", "tca")]
    known, found = set(table.cells[ids].apply(clean_text).itertuples(index=False)), []
    for cut, step in ((slice(width), 1), (slice(-width, None), -1)):
        rows = pd.DataFrame([row[cut] for row in original.long_rows], columns=original.headings, dtype="str")
        rows = kinds.renamed(replace(original, cells=rows), table.description).cells
        is_first = set(rows.columns[::step][: len(keys)]) == set(keys)
        is_told = np.array([is_first or each in known for each in rows[ids].apply(clean_text).itertuples(index=False)])
        found.append(rows.loc[is_told & rows[dates].apply(has_time_of_day).all(axis=1), keys])
    told = pd.concat(found)
    told = told[~told.index.duplicated()].assign(pc_unread="1", faults="its row has too many cells")
    told = told.set_axis(np.arange(len(told)) + table.cells.index.max() + 1)
    return replace(table, cells=pd.concat([table.cells.astype("str"), told])) if len(told) else table
