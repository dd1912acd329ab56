"""Any mix of files, folders and archives into one message table."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers import clashes, esa
from beacon_core.readers.assembly import assemble
from beacon_core.readers.grouping import find_clusters
from beacon_core.readers.headings import Choices
from beacon_core.readers.naming import name_events
from beacon_core.readers.notes import FileNote, FileStatus, NothingReadError, with_status
from beacon_core.readers.outcomes import match_ids, merge_outcomes, no_outcomes, outcome_warnings
from beacon_core.readers.reader import Batch, Reader
from beacon_core.readers.sources import Source, check_present, find_files
from beacon_core.readers.tables import Table
from beacon_core.readers.unpacking import one_file
from beacon_core.schema import COLUMNS, ESSENTIAL, no_messages
from beacon_core.words import counted


class OutcomesOnlyError(NothingReadError):
    """The files hold outcomes and no messages. A workspace can take them, but there is nothing to show."""


@dataclass(frozen=True, eq=False)
class Loaded:
    """`outcomes` has esa.OUTCOME_COLUMNS. `contradictions` are warnings that one id may cover two events.

    Where these are only some of a workspace's events, `summary_times` says when all its public summaries were written.
    `items` are the paths and uploads that they were read from.
    """

    messages: pd.DataFrame
    outcomes: pd.DataFrame = field(default_factory=no_outcomes)
    notes: tuple[FileNote, ...] = ()
    warnings: tuple[str, ...] = ()
    contradictions: tuple[str, ...] = ()
    summary_times: pd.Series | None = None
    items: tuple[Path | Source, ...] = ()

    def files_read(self) -> list[str]:
        """Their names without their folders."""
        return [note.file.replace("\\", "/").rpartition("/")[2] for note in with_status(self.notes, FileStatus.READ)]


def load(
    items: Iterable[Path | Source],
    *,
    outcomes: Path | Source | None = None,
    radius_m: float | None = None,
    columns: Collection[str] = COLUMNS,
    choices: Choices | None = None,
) -> Loaded:
    """Read everything that can be read, and report the rest. `columns` limits what is parsed from tables."""
    items = list(items)
    check_present(items)
    reader = Reader(columns, choices=choices)
    batches = [batch for found in find_files(items) for batch in reader.read(found)]
    batches += reader.finish()
    if outcomes is not None:
        reader.read_outcomes(one_file(outcomes))
    if not batches:
        if reader.has_empty_reply and not with_status(reader.notes, FileStatus.SKIPPED):
            return Loaded(no_messages(), notes=tuple(reader.notes), items=tuple(items))
        raise (OutcomesOnlyError if reader.outcomes else NothingReadError)(reader.notes)

    named = _has_both_parts(batches, reader)
    parts = [
        esa.with_part(batch.table.name, batch.messages) if named and batch.table else batch.messages
        for batch in batches
    ]
    between_files = clashes.between_tables(parts)
    received = pd.concat(parts, ignore_index=True)
    del batches, parts
    naming = name_events(received, find_clusters(received))
    messages = assemble(received.assign(event_id=naming.ids), radius_m=radius_m)

    ids = pd.Series(messages["event_id"].unique(), dtype="str")
    given = [(file, esa.with_part(file.name, table) if named else table) for file, table in reader.outcomes]
    merged, conflicts = merge_outcomes(
        [(file, table.assign(event_id=match_ids(table["event_id"], ids, naming.aliases))) for file, table in given]
    )
    warnings = [*naming.warnings(), *outcome_warnings(merged, messages)]
    if repeats := len(received) - len(messages):
        warnings.insert(0, f"Dropped {counted(repeats, 'repeat')} of other messages.")
    contradictions = (*between_files, *clashes.within_events(messages))
    return Loaded(messages, merged, (*reader.notes, *conflicts), tuple(warnings), contradictions, items=tuple(items))


def checked_table(frame: pd.DataFrame) -> pd.DataFrame:
    """A table that a program holds, checked and grouped as if it were a file."""
    if frame.empty and set(ESSENTIAL) <= set(frame):
        return no_messages()
    try:
        received = esa.messages_from(Table.of(frame)).reset_index(drop=True)
    except BeaconError as error:
        raise BeaconError(f"The table cannot be scored: {error}.") from error
    return assemble(received.assign(event_id=name_events(received, find_clusters(received)).ids))


def _has_both_parts(batches: list[Batch], reader: Reader) -> bool:
    """ESA's ids restart in each part of its archive, so they need a prefix where the parts meet."""
    files = [batch.table for batch in batches if batch.table] + [file for file, _ in reader.outcomes]
    parts = {esa.part_of_archive(file.name) for file in files} - {None}
    already_named = any(esa.has_part(batch.messages["event_id"]) for batch in batches if batch.table)
    return already_named or len(parts) > 1
