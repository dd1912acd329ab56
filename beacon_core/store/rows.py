"""What the parts of the store share: their base class, and conversions between SQL rows and DataFrames.

Times are stored as whole microseconds since 1970, in UTC. A `Layout` packs a message's many columns into two values.
"""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from beacon_core.schema import TIME_DTYPE, texts
from beacon_core.store.connection import transaction

ColumnKind = Literal["number", "text", "time"]
_SEPARATOR = "\x1f"
_DOUBLE = np.dtype("<f8")


@dataclass(frozen=True)
class Layout:
    """The names of some stored messages' columns, by kind.

    A message is stored as one blob of doubles, for its numbers and times, and one joined string for its texts. Messages
    with the same columns share a layout.
    """

    numbers: list[str]
    times: list[str]
    texts: list[str]

    @classmethod
    def of(cls, messages: pd.DataFrame) -> "Layout":
        kinds = {name: dtype.kind for name, dtype in sorted(messages.dtypes.items())}
        return cls(*([name for name, own in kinds.items() if own == kind] for kind in "fMO"))

    @classmethod
    def from_json(cls, text: str) -> "Layout":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def id(self) -> int:
        return int.from_bytes(hashlib.blake2b(self.to_json().encode(), digest_size=6).digest())

    def pack(self, messages: pd.DataFrame) -> tuple[list[bytes], list[str]]:
        """Return each message's blob and joined string."""
        moments = [as_doubles(messages[name]) for name in self.times]
        doubles = np.column_stack([messages[self.numbers].to_numpy(dtype=_DOUBLE), *moments])
        doubles[np.isnan(doubles)] = np.nan  # one bit pattern, so that equal rows have equal digests
        words = [texts(messages, name).str.replace(_SEPARATOR, " ").tolist() for name in self.texts]
        return [row.tobytes() for row in doubles], list(map(_SEPARATOR.join, zip(*words, strict=True)))

    def unpack(self, blobs: Sequence[bytes], joined: Sequence[str], wanted: Collection[str]) -> dict[str, object]:
        """Return the wanted columns of packed messages, by name. A column that is entirely empty is left out."""
        doubles = np.frombuffer(b"".join(blobs), _DOUBLE).reshape(len(blobs), -1)
        places = {name: at for at, name in enumerate((*self.numbers, *self.times)) if name in wanted}
        columns = {}
        for name, values in zip(places, np.ascontiguousarray(doubles[:, list(places.values())].T), strict=True):
            if not np.isnan(values).all():
                columns[name] = as_times(values) if name in self.times else values.copy()
        words = pc.split_pattern(pa.array(joined, pa.large_string()), _SEPARATOR)
        for at, name in enumerate(self.texts):
            if name in wanted:
                values = pc.list_element(words, at)
                values = pc.if_else(pc.equal(values, ""), None, values)
                if values.null_count < len(values):
                    columns[name] = pd.array(values, dtype="str")
        return columns


@dataclass(frozen=True)
class StorePart:
    """The base of the classes that use the workspace's file. Each helper runs one statement in its own transaction."""

    path: Path

    def _rows(self, query: str, *parameters: object) -> list[tuple]:
        with transaction(self.path) as db:
            return db.execute(query, parameters).fetchall()

    def _value(self, query: str, *parameters: object) -> Any:
        with transaction(self.path) as db:
            return scalar(db, query, *parameters)

    def _write(self, statement: str, *parameters: object) -> None:
        with transaction(self.path, write=True) as db:
            db.execute(statement, parameters)


def microseconds(time: pd.Timestamp) -> int:
    return time.value // 1000


def as_time(value: int | None) -> Any:
    """Return the UTC Timestamp of a stored time, or None for NULL."""
    return None if value is None else pd.Timestamp(value, unit="us", tz="UTC")


def as_doubles(moments: pd.Series) -> np.ndarray:
    """Return times as microseconds since 1970, or NaN if missing. A double holds these exactly until the year 2255."""
    whole = moments.astype(TIME_DTYPE).array.asi8
    return np.where(moments.isna(), np.nan, whole)


def as_times(doubles: np.ndarray) -> Any:
    """Return a pandas array of UTC times. This is the inverse of `as_doubles`."""
    whole = np.where(np.isnan(doubles), np.iinfo("int64").min, np.nan_to_num(doubles).astype("int64"))
    return pd.DatetimeIndex(whole.view("datetime64[us]")).tz_localize("UTC").array


def as_array(values: Sequence, kind: ColumnKind) -> Any:
    """Return one column of SQL values as an array of its kind."""
    if kind == "text":
        return pd.array(values, dtype="str")
    doubles = np.array(values, dtype=float)
    return as_times(doubles) if kind == "time" else doubles


def as_frame(rows: list[tuple], kinds: Mapping[str, ColumnKind]) -> pd.DataFrame:
    """Return SQL rows as a table. `kinds` gives the name and kind of each column, in order."""
    columns = zip(*rows, strict=True) if rows else [()] * len(kinds)
    return pd.DataFrame({name: as_array(values, kinds[name]) for name, values in zip(kinds, columns, strict=True)})


def sql_values(values: pd.Series) -> list:
    """Return a column as values that SQLite takes, with None for a missing one."""
    cells = (values.astype(TIME_DTYPE).array.asi8 if values.dtype.kind == "M" else values.to_numpy()).astype(object)
    cells[values.isna().to_numpy()] = None
    return cells.tolist()


def insert(db: sqlite3.Connection, table: str, rows: pd.DataFrame) -> None:
    """Insert a DataFrame's rows into the table's columns of the same names."""
    columns = [sql_values(values) for _, values in rows.items()]
    statement = f"INSERT INTO {table} ({', '.join(rows)}) VALUES ({', '.join('?' * len(columns))})"
    db.executemany(statement, zip(*columns, strict=True))


def fill_temp_table(db: sqlite3.Connection, name: str, values: Iterable[object]) -> None:
    """Create or replace a temporary table with one column, `value`, for a list too long to put in a query."""
    db.execute(f"DROP TABLE IF EXISTS temp.{name}")
    db.execute(f"CREATE TEMP TABLE {name} (value PRIMARY KEY) WITHOUT ROWID")
    db.executemany(f"INSERT OR IGNORE INTO temp.{name} VALUES (?)", ((value,) for value in values))


def scalar(db: sqlite3.Connection, query: str, *parameters: object) -> Any:
    """Return the first value of a query's first row, or None if there is no row."""
    row = db.execute(query, parameters).fetchone()
    return None if row is None else row[0]
