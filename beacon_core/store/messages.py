"""Read stored messages, and keep each one's 3D Pc so that it is computed once."""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from beacon_core.events import fleet
from beacon_core.events.duplicates import COMPARED_COLUMNS, COPY_COLUMNS
from beacon_core.events.geometry import PLANE_COLUMNS, RadiusSource, for_both_objects, with_radius
from beacon_core.events.pc_3d import INPUT_COLUMNS, RESULT_COLUMNS, with_3d_pc
from beacon_core.schema import REQUIRED_COLUMNS, is_summary, numbers, times, with_columns
from beacon_core.store.connection import begin, connected, transaction
from beacon_core.store.rows import ColumnKind, Layout, as_array, as_frame, fill_temp_table, microseconds, sql_values
from beacon_core.store.settings import SettingsStore

_BATCH = 10_000
_KEPT_BESIDE: dict[str, ColumnKind] = {
    "event_id": "text",
    "stored_as": "number",
    "arrival": "number",
    "arrived": "time",
    "ends": "time",
    "chosen_radius": "number",
    "radius_import": "number",
    "tables": "text",
    **dict.fromkeys(RESULT_COLUMNS, "number"),
}
_TABLES_OF_A_ROW = """SELECT group_concat(coalesce(tables, import), ' ') FROM deliveries
    JOIN imports ON imports.id = import WHERE deliveries.message = messages.id AND undone IS NULL
    AND withdrawn_by IS NULL"""
CHECKED_COLUMNS = for_both_objects({*REQUIRED_COLUMNS, *INPUT_COLUMNS, *PLANE_COLUMNS, *fleet.COLUMNS_READ})
# The messages that were never checked, and those with a doubtful 2D Pc whose radius may have changed.
_DUE_FOR_A_CHECK = """SELECT id FROM messages LEFT JOIN checks ON message = id
    WHERE +live AND (message IS NULL OR (doubtful_2d AND (:all OR chosen_radius != coalesce(radius_3d, 0))))"""
_OF_AN_IMPORT = " AND id IN (SELECT message FROM deliveries WHERE import = :import)"


@dataclass(frozen=True)
class Original:
    """A message as it was received, and where it came from.

    A row of a table has no `text`. A message that was stored in format 1 has no `file` either.
    """

    import_number: int | None
    arrived: pd.Timestamp | None
    file: str | None
    position: int | None
    text: str | None


def read_received(
    db: sqlite3.Connection,
    condition: str,
    parameters: tuple,
    columns: Collection[str],
    *,
    with_label: bool = False,
    with_undone: bool = False,
) -> pd.DataFrame:
    """Return the stored messages that meet an SQL condition, as they were read and with any duplicates.

    `with_label` adds the provider's own event id as `label`. `with_undone` includes the messages of undone imports.
    """
    layouts = {number: Layout.from_json(text) for number, text in db.execute("SELECT id, columns FROM layouts")}
    wanted = {*columns, *COPY_COLUMNS, *COMPARED_COLUMNS, *REQUIRED_COLUMNS} - (set() if with_label else {"event_id"})
    # The unary plus stops SQLite from using the index on `fresh`, whose order would scatter the reads.
    cursor = db.execute(
        f"""SELECT layout, numbers, texts, event_id, id, arrival, arrived, ends, chosen_radius, radius_import,
            iif(tca IS NULL, ({_TABLES_OF_A_ROW}), NULL), doubtful_2d, radius_3d, pc_3d
        FROM messages CROSS JOIN contents ON contents.message = id LEFT JOIN checks ON checks.message = id
        WHERE (+live OR {with_undone}) AND ({condition})""",
        parameters,
    )
    parts = []
    while rows := cursor.fetchmany(_BATCH):
        for number in {row[0] for row in rows}:
            _, blobs, joined, *beside = zip(*(row for row in rows if row[0] == number), strict=True)
            unpacked = layouts[number].unpack(blobs, joined, wanted)
            if "event_id" in unpacked:
                unpacked["label"] = unpacked.pop("event_id")
            for (name, kind), values in zip(_KEPT_BESIDE.items(), beside, strict=True):
                kept = as_array(values, kind)
                if name in RESULT_COLUMNS and name in unpacked:  # a table may bring its own
                    kept = np.where(np.isnan(kept), np.asarray(unpacked[name]), kept)
                unpacked[name] = kept
            parts.append(unpacked)
    received = _joined(parts) if parts else as_frame([], _KEPT_BESIDE)
    return with_columns(received, **{name: np.nan for name in REQUIRED_COLUMNS if name not in received})


def _joined(parts: list[dict]) -> pd.DataFrame:
    """Concatenate batches column by column, emptying them on the way, so that a large table is never held twice."""
    if len(parts) == 1:
        return pd.DataFrame(parts[0], copy=False)
    sizes = [len(part["stored_as"]) for part in parts]
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        dtype = next(part[name].dtype for part in parts if name in part)
        pieces = [
            pd.Series(part.pop(name, None), index=range(size), dtype=dtype, copy=False)
            for part, size in zip(parts, sizes, strict=True)
        ]
        columns[name] = pd.concat(pieces, ignore_index=True)
    return pd.DataFrame(columns, copy=False)


def read_summary_times(db: sqlite3.Connection, messages: pd.DataFrame) -> pd.Series | None:
    """Return when the workspace's public summaries were written, from the earliest among these messages on.

    It returns None if these include no summary. Summaries that came only by a refresh are left out. A refresh asks for
    one event, so it does not show that the feed was silent about the others.
    """
    earliest = times(messages, "created")[is_summary(messages)].min()
    if pd.isna(earliest):
        return None
    feed = """SELECT DISTINCT created FROM messages WHERE summary AND live AND EXISTS (
        SELECT 1 FROM deliveries JOIN imports ON imports.id = import WHERE message = messages.id AND NOT is_refresh)"""
    query = f"{feed} AND created >= coalesce(({feed} AND created <= ?1 ORDER BY created DESC), ?1)"
    return as_frame(db.execute(query, (microseconds(earliest),)).fetchall(), {"created": "time"})["created"]


def check_results(messages: pd.DataFrame, own: fleet.Fleet, default_radius_m: float | None) -> pd.DataFrame:
    """Return the RESULT_COLUMNS of the 3D check, at the radii that the settings give."""
    return with_3d_pc(fleet.with_radii(messages, own, default_radius_m)).reindex(columns=RESULT_COLUMNS)


def add_checks(path: Path, by_digest: pd.DataFrame) -> None:
    """Store results of `check_results`, indexed by digest. Those of messages that were not added are ignored."""
    rows = zip(*(sql_values(values) for _, values in by_digest.items()), by_digest.index, strict=True)
    with transaction(path, write=True) as db:
        db.executemany("INSERT OR IGNORE INTO checks SELECT id, ?, ?, ? FROM messages WHERE digest = ?", rows)


def update_checks(path: Path, *, of_import: int | None = None, radius_changed: bool = False) -> None:
    """Compute and store the 3D checks that are missing or out of date.

    They are only a cache, since loading computes any that is missing. The workspace is locked only while each batch is
    written.
    """
    settings = SettingsStore(path).read()
    with connected(path) as db:
        query = _DUE_FOR_A_CHECK + (_OF_AN_IMPORT if of_import else "")
        due = [row[0] for row in db.execute(query, {"all": radius_changed, "import": of_import})]
        for start in range(0, len(due), _BATCH):
            with begin(db):
                fill_temp_table(db, "due", due[start : start + _BATCH])
                messages = read_received(db, "id IN temp.due", (), CHECKED_COLUMNS)
            messages = with_radius(messages, numbers(messages, "chosen_radius"), RadiusSource.CHOSEN)
            results = check_results(messages, settings.fleet, settings.default_radius_m)
            rows = zip(sql_values(messages["stored_as"]), *(sql_values(results[name]) for name in results), strict=True)
            with begin(db, write=True):
                db.executemany("INSERT OR REPLACE INTO checks VALUES (?, ?, ?, ?)", rows)
