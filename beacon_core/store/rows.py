"""Between SQL rows and DataFrames. Times are stored as whole microseconds since 1970, in UTC."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from beacon_core.schema import TIME_DTYPE

ColumnKind = Literal["number", "text", "time"]


def microseconds(time: pd.Timestamp) -> int:
    return time.value // 1000


def as_time(value: int | None) -> pd.Timestamp | None:
    return None if value is None else pd.Timestamp(value, unit="us", tz="UTC")


def as_doubles(moments: pd.Series) -> np.ndarray:
    """A double holds every microsecond exactly until the year 2255."""
    whole = moments.astype(TIME_DTYPE).array.asi8
    return np.where(moments.isna(), np.nan, whole)


def as_times(doubles: np.ndarray) -> Any:
    whole = np.where(np.isnan(doubles), np.iinfo("int64").min, np.nan_to_num(doubles).astype("int64"))
    return pd.DatetimeIndex(whole.view("datetime64[us]")).tz_localize("UTC").array


def typed(values: Sequence, kind: ColumnKind) -> Any:
    if kind == "text":
        return pd.array(values, dtype="str")
    doubles = np.array(values, dtype=float)
    return as_times(doubles) if kind == "time" else doubles


def as_frame(rows: list[tuple], kinds: Mapping[str, ColumnKind]) -> pd.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(kinds)
    return pd.DataFrame({name: typed(values, kinds[name]) for name, values in zip(kinds, columns, strict=True)})


def plain_values(values: pd.Series) -> list:
    """As SQLite takes them, with None for a missing one."""
    cells = (values.astype(TIME_DTYPE).array.asi8 if values.dtype.kind == "M" else values.to_numpy()).astype(object)
    cells[values.isna().to_numpy()] = None
    return cells.tolist()


def insert(db: sqlite3.Connection, table: str, rows: pd.DataFrame) -> None:
    columns = [values for _, values in rows.items()]
    statement = f"INSERT INTO {table} ({', '.join(rows)}) VALUES ({', '.join('?' * len(columns))})"
    db.executemany(statement, zip(*map(plain_values, columns), strict=True))


def fill_scratch(db: sqlite3.Connection, name: str, values: Iterable[object]) -> None:
    """A temporary table with one column, `value`, for a list too long to put in a query."""
    db.execute(f"DROP TABLE IF EXISTS temp.{name}")
    db.execute(f"CREATE TEMP TABLE {name} (value PRIMARY KEY) WITHOUT ROWID")
    db.executemany(f"INSERT OR IGNORE INTO temp.{name} VALUES (?)", ((value,) for value in values))


def scalar(db: sqlite3.Connection, query: str, *parameters: object) -> Any:
    row = db.execute(query, parameters).fetchone()
    return None if row is None else row[0]
