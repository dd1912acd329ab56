"""The workspace's SQLite file: its format, and opening it safely."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.schema import COLUMNS, TIME_DTYPE

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"BEAC")
_WAIT_SECONDS = 120
# Times are whole microseconds since 1970, in UTC.
_SQL_TYPES = {"number": "REAL", "text": "TEXT", "time": "INTEGER"}
_MESSAGE_COLUMNS = ", ".join(f"{name} {_SQL_TYPES[column.kind]}" for name, column in COLUMNS.items())
_TABLES = (
    f"CREATE TABLE messages (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, {_MESSAGE_COLUMNS})",
    "CREATE INDEX messages_by_event ON messages (event_id)",
    "CREATE INDEX messages_by_creation ON messages (created)",
    "CREATE TABLE events (event_id TEXT PRIMARY KEY, t_id TEXT, c_id TEXT, tca INTEGER, last_tca INTEGER)",
    "CREATE INDEX events_by_tca ON events (last_tca)",
    """CREATE TABLE outcomes (event_id TEXT PRIMARY KEY, final_risk REAL, high_risk REAL, threshold REAL,
        time_to_tca REAL)""",
    """CREATE TABLE decisions (id INTEGER PRIMARY KEY, scope TEXT NOT NULL, event_id TEXT NOT NULL,
        status TEXT NOT NULL, name TEXT NOT NULL, note TEXT NOT NULL, decided_at INTEGER NOT NULL,
        recorded_at INTEGER NOT NULL, message_id TEXT, created INTEGER, time_to_tca REAL, series TEXT, band TEXT,
        pc REAL, probability REAL, base_rate REAL, model TEXT)""",
    "CREATE INDEX decisions_by_event ON decisions (scope, event_id)",
    "CREATE INDEX decisions_by_time ON decisions (scope, decided_at)",
    *(
        f"CREATE TRIGGER no_{verb} BEFORE {verb} ON decisions "
        "BEGIN SELECT RAISE(ABORT, 'decisions are only appended'); END"
        for verb in ("update", "delete")
    ),
    "CREATE TABLE handovers (scope TEXT NOT NULL, at INTEGER NOT NULL, last_message INTEGER NOT NULL)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_TIME_COLUMNS = ("created", "tca", "last_tca", "decided_at", "recorded_at")
_TEXT_COLUMNS = ("scope", "status", "name", "note", "band", "model")


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction, committed only if the block ends well. Reading a file that is not there creates none."""
    on_disk = write or (path.exists() and path.stat().st_size > 0)
    if write:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path if on_disk else ":memory:", _WAIT_SECONDS, isolation_level=None)) as db:
            _is_new(db, path)  # refuse a foreign file before taking any lock on it
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if _is_new(db, path):
                for statement in _TABLES:
                    db.execute(statement)
            yield db
            db.execute("COMMIT" if write else "ROLLBACK")
    except (sqlite3.DatabaseError, pd.errors.DatabaseError) as error:
        if "locked" in str(error):
            raise BeaconError(f"The workspace {path} is busy with another import. Try again.") from error
        raise _damaged(path, str(error.__cause__ or error)) from error


def check_intact(db: sqlite3.Connection, path: Path) -> None:
    if (finding := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise _damaged(path, " ".join(finding.split()))


def select(db: sqlite3.Connection, query: str, *parameters: object) -> pd.DataFrame:
    """A query's rows, with each column in the type that its name has everywhere else."""
    cursor = db.execute(query, parameters)
    names = [entry[0] for entry in cursor.description]
    rows = cursor.fetchall()
    columns = {}
    for name, values in zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True):
        if name in _TIME_COLUMNS:
            columns[name] = pd.to_datetime(pd.array(values, dtype="Int64"), unit="us", utc=True).astype(TIME_DTYPE)
        else:
            is_text = COLUMNS[name].kind == "text" if name in COLUMNS else name in _TEXT_COLUMNS
            columns[name] = pd.array(values, dtype="str") if is_text else np.array(values, dtype=float)
    return pd.DataFrame(columns)


def insert(db: sqlite3.Connection, statement: str, table: pd.DataFrame) -> int:
    """Run `statement`, such as `INSERT INTO events`, for the table's rows. Returns how many were written."""
    plain = table.astype(object)
    for name in table.columns.intersection(_TIME_COLUMNS):
        plain[name] = table[name].astype(TIME_DTYPE).astype("int64").astype(object)
    head, _, tail = statement.partition(" ON CONFLICT")
    query = f"{head} ({', '.join(table)}) VALUES ({', '.join('?' * table.shape[1])})" + (tail and f" ON CONFLICT{tail}")
    return max(db.executemany(query, plain.where(table.notna(), None).to_numpy().tolist()).rowcount, 0)


def microseconds(time: pd.Timestamp) -> int:
    return time.value // 1000


def _is_new(db: sqlite3.Connection, path: Path) -> bool:
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    owner, version, tables = db.execute(query).fetchone()
    if not (owner or version or tables):
        return True
    if version > FORMAT_VERSION:
        raise BeaconError(f"The workspace {path} has format {version}, from a newer BEACON. Upgrade to open it.")
    if owner != _APPLICATION_ID:
        raise _damaged(path, "it is another program's database")
    return False


def _damaged(path: Path, cause: str) -> BeaconError:
    return BeaconError(
        f"The workspace {path} is damaged or cannot be used ({cause}), and was left untouched. "
        "Restore it from a backup, or move it aside to start a new one."
    )
