"""Read stored messages."""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.readers.copies import COMPARED_COLUMNS, COPY_COLUMNS
from beacon_core.readers.pc_3d import RESULT_COLUMNS
from beacon_core.schema import ESSENTIAL, is_summary, times, with_columns
from beacon_core.store.packing import Layout
from beacon_core.store.rows import Kind, as_frame, as_time, microseconds, typed

_BATCH = 10_000
_KEPT_BESIDE: dict[str, Kind] = {
    "event_id": "text",
    "stored_as": "number",
    "arrival": "number",
    "arrived": "time",
    "ends": "time",
    "chosen_radius": "number",
    "radius_import": "number",
    **dict.fromkeys(RESULT_COLUMNS, "number"),
}


@dataclass(frozen=True)
class Original:
    """Where a message came from. A table's row has no `text`, and a row of format 1 has no `file` either."""

    import_number: int | None
    arrived: pd.Timestamp | None
    file: str | None
    position: int | None
    text: str | None


def read_received(
    db: sqlite3.Connection, condition: str, parameters: tuple, columns: Collection[str], *, with_label: bool = False
) -> pd.DataFrame:
    """Every live copy that meets an SQL condition, ready for `assemble`. `label` is the provider's own event id."""
    layouts = {number: Layout.from_json(text) for number, text in db.execute("SELECT id, columns FROM layouts")}
    wanted = {*columns, *COPY_COLUMNS, *COMPARED_COLUMNS, *ESSENTIAL} - (set() if with_label else {"event_id"})
    # The plus keeps SQLite off the index of freshness, whose order would scatter the reads.
    cursor = db.execute(
        f"""SELECT layout, numbers, texts, event_id, id, arrival, arrived, ends, chosen_radius, radius_import,
            doubtful_2d, radius_3d, pc_3d
        FROM messages CROSS JOIN contents ON contents.message = id LEFT JOIN checks ON checks.message = id
        WHERE +live AND ({condition})""",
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
                kept = typed(values, kind)
                if name in RESULT_COLUMNS and name in unpacked:  # a table may bring its own
                    kept = np.where(np.isnan(kept), np.asarray(unpacked[name]), kept)
                unpacked[name] = kept
            parts.append(unpacked)
    received = _joined(parts) if parts else as_frame([], _KEPT_BESIDE)
    return with_columns(received, **{name: np.nan for name in ESSENTIAL if name not in received})


def _joined(parts: list[dict]) -> pd.DataFrame:
    """Column by column, so that a large table is never held twice."""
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
    """When every public summary was written, from the earliest among these messages on. None if they hold none."""
    earliest = times(messages, "created")[is_summary(messages)].min()
    if pd.isna(earliest):
        return None
    query = "SELECT DISTINCT created FROM messages WHERE summary AND live AND created >= ?"
    return as_frame(db.execute(query, (microseconds(earliest),)).fetchall(), {"created": "time"})["created"]


def read_original(db: sqlite3.Connection, stored_as: int) -> Original | None:
    row = db.execute(
        """SELECT (SELECT min(import) FROM deliveries JOIN imports ON imports.id = import
            WHERE deliveries.message = messages.id AND undone IS NULL), arrived, file, position, text
        FROM messages LEFT JOIN originals ON message = id WHERE id = ? AND live""",
        (stored_as,),
    ).fetchone()
    return None if row is None else Original(row[0], as_time(row[1]), *row[2:])
