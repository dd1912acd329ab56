"""Read files, folders and archives, and group their messages into events, without using the workspace."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events import id_conflicts
from beacon_core.events.assembly import group_messages
from beacon_core.events.geometry import check_radius, with_chosen_radius
from beacon_core.events.identity import catalogue_numbers
from beacon_core.events.outcomes import disputed_ids, match_ids, no_outcomes, one_per_event, outcome_warnings
from beacon_core.formatting import format_count
from beacon_core.readers.archive import has_part_prefix, part_of_archive, with_part_prefix
from beacon_core.readers.notes import FileNote, FileStatus, NothingReadError, with_status
from beacon_core.readers.reader import Batch, FileRef, Reader
from beacon_core.readers.sources import Source, check_present, find_files, single_file
from beacon_core.readers.tables.description import Description, Descriptions
from beacon_core.readers.tables.formats import Table
from beacon_core.readers.tables.kinds import described
from beacon_core.readers.tables.rows import messages_from_table
from beacon_core.schema import (
    COLUMNS,
    REQUIRED_COLUMNS,
    empty_messages,
    mark_loaded,
    numbers,
    texts,
    times,
    with_columns,
)
from beacon_core.store.messages import Original


class OutcomesOnlyError(NothingReadError):
    """The files hold outcomes and no messages. A workspace can take them, but there is nothing to show."""


@dataclass(frozen=True, eq=False)
class LoadedFiles:
    """Messages grouped into events, with notes on what was read. A Dataset adds the fleet and BEACON's own Pc.

    `contradictions` are warnings that one id may cover two events. `items` are the paths and uploads. If these are only
    some of a workspace's events, `summary_times` says when all its public summaries were written.
    """

    messages: pd.DataFrame
    outcomes: pd.DataFrame = field(default_factory=no_outcomes)
    notes: tuple[FileNote, ...] = ()
    warnings: tuple[str, ...] = ()
    contradictions: tuple[str, ...] = ()
    summary_times: pd.Series | None = None
    items: tuple[Path | Source, ...] = ()

    def files_read(self) -> list[str]:
        """Return the names of the files that were read, without their folders."""
        return [note.file.replace("\\", "/").rpartition("/")[2] for note in with_status(self.notes, FileStatus.READ)]


def load(
    items: Iterable[Path | Source],
    *,
    outcomes: Path | Source | None = None,
    radius_m: float | None = None,
    columns: Collection[str] = COLUMNS,
    descriptions: Descriptions | None = None,
) -> LoadedFiles:
    """Read everything that can be read, and report the rest. `columns` limits what is parsed from tables."""
    items = list(items)
    check_present(items)
    check_radius(radius_m)
    reader = Reader(columns, descriptions=descriptions)
    batches = [batch for found in find_files(items) for batch in reader.read(found)]
    batches += reader.finish()
    if outcomes is not None:
        reader.read_outcomes(single_file(outcomes))
    if not batches:
        if reader.has_empty_reply and not with_status(reader.notes, FileStatus.SKIPPED):
            return LoadedFiles(empty_messages(), notes=tuple(reader.notes), items=tuple(items))
        raise (OutcomesOnlyError if reader.outcomes else NothingReadError)(reader.notes)

    needs_prefix = _has_both_parts(batches, reader)
    parts = [
        with_part_prefix(batch.table.name, batch.messages) if needs_prefix and batch.table else batch.messages
        for batch in batches
    ]
    between_files = id_conflicts.warnings_between_tables(parts)
    received = pd.concat(parts, ignore_index=True)
    del batches, parts
    messages, assigned = group_messages(with_columns(received, tables=received["file"].astype("str")))
    messages = with_chosen_radius(mark_loaded(messages, columns), radius_m)

    ids = pd.Series(messages["event_id"].unique(), dtype="str")
    given = [(file, with_part_prefix(file.name, table) if needs_prefix else table) for file, table in reader.outcomes]
    merged, conflicts = merge_outcomes(
        [(file, table.assign(event_id=match_ids(table["event_id"], ids, assigned.aliases))) for file, table in given]
    )
    warnings = [*assigned.warnings(), *outcome_warnings(merged, messages)]
    if repeats := len(received) - len(messages):
        warnings.insert(0, f"Dropped {format_count(repeats, 'repeat')} of other messages.")
    contradictions = (*between_files, *id_conflicts.warnings_within_events(messages))
    notes = (*reader.notes, *conflicts)
    return LoadedFiles(messages, merged, notes, tuple(warnings), contradictions, items=tuple(items))


def checked_table(frame: pd.DataFrame) -> pd.DataFrame:
    """Validate a caller's DataFrame as if it were a file, and return its messages grouped into events."""
    if frame.empty and set(REQUIRED_COLUMNS) <= set(frame):
        return empty_messages()
    try:
        rows = messages_from_table(described(Table.of(frame), Description()))
        if skipped := [each.detail for each in rows.problems if each.status is FileStatus.SKIPPED]:
            raise BeaconError(skipped[0])  # there is no report in which to name a row that was left out
    except BeaconError as error:
        raise BeaconError(f"The table cannot be scored: {error}.") from error
    return group_messages(rows.messages.reset_index(drop=True))[0]


def merge_outcomes(tables: list[tuple[FileRef, pd.DataFrame]]) -> tuple[pd.DataFrame, list[FileNote]]:
    """Return the outcomes of all the files, one for each event, and a note on each file that disagrees with another."""
    if not tables:
        return no_outcomes(), []
    every = pd.concat([table for _, table in tables], ignore_index=True)
    disputed = disputed_ids(every)
    involved = [(file, table["event_id"][table["event_id"].isin(disputed)].unique()) for file, table in tables]
    involved = [(file, ids) for file, ids in involved if len(ids)]
    notes = []
    for file, ids in involved:
        names = " and ".join([other.name for other, theirs in involved if ids[0] in theirs][:5])
        count = format_count(len(ids), "event")
        detail = f"event {ids[0]} has two different outcomes, in {names}. Left without an outcome: {count}"
        notes.append(FileNote(file.name, FileStatus.FLAGGED, detail, file.origin))
    return one_per_event(every), notes


def find_text(items: Iterable[Path | Source], message: pd.DataFrame) -> Original | None:
    """Return a message as it was received, or None if it is a row of a table or its file has changed.

    It reads the files again, so that loading need not keep every message's text.
    """
    reader = Reader(keep_text=True)

    def batches() -> Iterator[Batch]:
        for found in find_files(items):
            yield from reader.read(found)
        yield from reader.finish()

    wanted = _fingerprint(message).iloc[0]
    for batch in batches():
        if batch.table is None and len(same := batch.messages[_fingerprint(batch.messages) == wanted]):
            fullest = same.sort_values("stated_values").iloc[-1]
            return Original(None, None, reader.files[fullest["file"]].name, int(fullest["position"]), fullest["text"])
    return None


def _has_both_parts(batches: list[Batch], reader: Reader) -> bool:
    """Tell whether both parts of ESA's archive are here. Its ids restart in each, so they then need a prefix."""
    files = [batch.table for batch in batches if batch.table] + [file for file, _ in reader.outcomes]
    parts = {part_of_archive(file.name) for file in files} - {None}
    already_named = any(has_part_prefix(batch.messages["event_id"]) for batch in batches if batch.table)
    return already_named or len(parts) > 1


def _fingerprint(messages: pd.DataFrame) -> pd.Series:
    """Return a key that identifies each message. MESSAGE_ID is not unique, and the two objects may be swapped."""
    first, second = (catalogue_numbers(texts(messages, f"{side}_id")) for side in "tc")
    parts = (
        *(times(messages, name).astype("int64") for name in ("created", "tca")),
        *(numbers(messages, name).astype("float32") for name in ("stated_pc", "miss_distance")),
        texts(messages, "message_id"),
        (first + second).where(first <= second, second + first),
    )
    return pd.Series(list(map(str, zip(*(part.tolist() for part in parts), strict=True))), index=messages.index)
