"""Let a table that is imported again correct what it said before.

There are two cases. The same bytes under a new description replace all their earlier rows. New contents at the same
path, under the same headings, replace the earlier rows of each event and series that they still list, from their
earliest such row on. So a row that was deleted from a log is withdrawn, and a rolling export loses nothing.

Only the file's own delivery of a row is withdrawn. The row stays if another file also brought it, and undoing the
import brings it back. All of this runs inside the import's transaction, and uses its temporary tables.
"""

import json
import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.events.pc_3d import RESULT_COLUMNS
from beacon_core.events.series import joined_series
from beacon_core.readers.tables.description import Description
from beacon_core.schema import COLUMNS, DAY_S, numbers, risk_from_pc, seconds, times
from beacon_core.store.events import regroup
from beacon_core.store.imports import ACTIVE_DELIVERIES
from beacon_core.store.messages import read_received
from beacon_core.store.rows import ColumnKind, as_frame, fill_temp_table, scalar

_IN_FORCE = "FROM table_files JOIN imports ON imports.id = import WHERE undone IS NULL"
_OWN_ROWS = """SELECT messages.id FROM temp.staged CROSS JOIN temp.files USING (file) CROSS JOIN messages USING (digest)
    WHERE table_file = :table"""
# Earlier deliveries that stand, of rows that the table no longer has. Format 3 did not record a delivery's table.
_EARLIER = f"""FROM deliveries d JOIN imports i ON i.id = d.import JOIN originals o ON o.message = d.message
    LEFT JOIN table_files t ON t.id = d.table_file
    WHERE i.undone IS NULL AND d.withdrawn_by IS NULL AND d.import != :import AND d.message NOT IN ({_OWN_ROWS})
    AND i.prefix = (SELECT prefix FROM imports WHERE id = :import)"""
_OF_THE_SAME_BYTES = f"""SELECT d.message, coalesce(d.data_row, o.position), t.path {_EARLIER}
    AND d.import IN (SELECT import FROM import_files WHERE digest IN (:origin, :grown_from))
    AND iif(d.table_file IS NULL, substr(o.file, -length(:name)) = :name,
        t.origin IN (:origin, :grown_from) AND t.member = :member)"""
_OF_THE_SAME_FILE = f"""{_EARLIER} AND iif(d.table_file IS NULL, o.text IS NULL AND o.file = :named AND NOT :is_upload,
    (t.path, t.member) = (:path, :member) AND (t.headings = :headings OR :is_json))"""
_CONTENT = [name for name in COLUMNS if name not in RESULT_COLUMNS]
_WITHDRAWN_COLUMNS: dict[str, ColumnKind] = {"event_id": "text", "risk": "number", "successor_risk": "number"}


@dataclass(frozen=True)
class TableFile:
    """One table of an import.

    `named` is its name as it was given, and `name` the same without folders. `member` is its place in an archive or a
    workbook. An upload has no `path`, unless the user says that it corrects an earlier file. Unless its file
    `is_still`, it may be half written, and so withdraws nothing yet. If it has only grown, and is now described in
    another way, `grown_from` is the origin of its earlier version. Headings do not identify a table that `is_json`.
    """

    origin: str
    named: str
    name: str
    path: str
    member: str
    description: Description
    is_upload: bool = False
    is_still: bool = True
    size: int = 0
    grown_from: str = ""
    is_json: bool = False


class TableRead(NamedTuple):
    """How a table was last read. It `waits` to withdraw rows until its file has stopped changing."""

    description: Description
    waits: bool


class Version(NamedTuple):
    """A table as it was once read. `size` is that of its file, in bytes."""

    origin: str
    size: int
    description: Description


class Namesake(NamedTuple):
    """The last table that was imported under some name and headings."""

    number: int
    origin: str
    path: str


def tables_read(db: sqlite3.Connection, origin: str) -> list[TableRead]:
    """Return how each table of a file with this content was last read. There is none for one that was then refused."""
    query = """SELECT description, waits FROM table_files WHERE origin = ?1 AND import = (
        SELECT max(import) FROM import_files JOIN imports ON id = import WHERE digest = ?1 AND undone IS NULL)"""
    return [TableRead(_description(pairs), bool(waits)) for pairs, waits in db.execute(query, (origin,))]


def last_version(db: sqlite3.Connection, path: str, member: str) -> Version | None:
    """Return the table that was last read from a path."""
    query = f"SELECT origin, size, description {_IN_FORCE} AND path = ? AND member = ? ORDER BY import DESC"
    row = db.execute(query, (path, member)).fetchone()
    return None if row is None else Version(row[0], row[1], _description(row[2]))


def _description(stored: str) -> Description:
    return Description.of_pairs(json.loads(stored))


def last_origin_at(db: sqlite3.Connection, path: str) -> str | None:
    """Return the origin of the table that was last read from a path, even if that import has been undone."""
    return scalar(db, "SELECT origin FROM table_files WHERE path = ? AND NOT is_upload ORDER BY id DESC", path)


def find_namesake(db: sqlite3.Connection, name: str, headings: tuple[str, ...]) -> Namesake | None:
    query = f"SELECT import, origin, path {_IN_FORCE} AND name = ? AND table_files.headings = ? ORDER BY import DESC"
    row = db.execute(query, (name, json.dumps(headings))).fetchone()
    return None if row is None else Namesake(*row)


def rows_of_earlier_versions(db: sqlite3.Connection, table: TableFile) -> tuple[set[int], set[int]]:
    """Return the messages that a table's own bytes brought before, and those that came from its path."""
    query = """SELECT message, origin = :origin FROM table_files t JOIN deliveries d ON d.import = t.import
        WHERE d.table_file = t.id AND member = :member
        AND (origin = :origin OR (path, t.headings) = (:path, :headings))"""
    rows = db.execute(query, _values(table)).fetchall()
    return {message for message, is_same in rows if is_same}, {message for message, _ in rows}


def withdrawn_rows(db: sqlite3.Connection) -> pd.DataFrame:
    """Return the rows that are withdrawn, unless their event has been decided since. Risks are log10 Pc."""
    query = """SELECT m.event_id, risk, successor_risk FROM withdrawn CROSS JOIN messages m ON m.id = message
        WHERE NOT m.live AND risk NOTNULL AND NOT EXISTS (SELECT 1 FROM messages seen
            JOIN decisions ON stored_as = seen.id WHERE seen.event_id = m.event_id AND decisions.id > after_decision)"""
    return as_frame(db.execute(query).fetchall(), _WITHDRAWN_COLUMNS)


class Corrections:
    """The corrections of one import. `count` is how many rows it has withdrawn so far.

    Call `record` for each table, `replace_same_bytes` before the new rows are made live, and `replace_older_rows` once
    they are grouped into events.
    """

    def __init__(self, db: sqlite3.Connection, number: int | None) -> None:
        self._db, self._number = db, number
        self._tables: dict[int | None, TableFile] = {}
        self.count = 0

    def record(self, table: TableFile) -> int | None:
        """Store a table of this import, and return its id."""
        values = _values(table) | {"import": self._number, "description": json.dumps(table.description.pairs())}
        values["path"] = table.path or f"upload {self._number}/{table.origin}"
        names = ("import", "origin", "name", "path", "member", "is_upload", "headings", "description", "size")
        statement = f"INSERT INTO table_files ({', '.join(names)}) VALUES (:{', :'.join(names)})"
        number = self._db.execute(statement, values).lastrowid
        self._tables[number] = table
        return number

    def replace_same_bytes(self) -> None:
        """Withdraw what the same bytes were read as before. Each row's event passes to the row in its place."""
        db = self._db
        for number, table in self._tables.items():
            values = _values(table) | {"import": self._number, "table": number}
            if not (earlier := db.execute(_OF_THE_SAME_BYTES, values).fetchall()):
                continue
            by_row = dict(db.execute(_OWN_ROWS.replace("SELECT", "SELECT position,"), values))
            successors = {message: by_row.get(row) for message, row, _ in earlier}
            # An earlier version of a growing file brought the same rows, under the same wrong description.
            statement = """UPDATE deliveries SET withdrawn_by = ?1 WHERE message = ?2 AND withdrawn_by IS NULL AND (
                table_file IS NULL OR table_file IN (SELECT id FROM table_files WHERE path = ?3 OR origin = ?4))"""
            db.executemany(statement, ((self._number, message, path, table.origin) for message, _, path in earlier))
            self._take_out(successors)
            # An event that was decided on has kept its id, and any other has given it up.
            statement = """UPDATE messages SET event_id = (SELECT event_id FROM messages WHERE id = ?)
                WHERE id = ? AND NOT live"""
            db.executemany(statement, successors.items())

    def replace_older_rows(self) -> None:
        """Withdraw the rows that each table no longer has, within the events and the times that it still covers."""
        db = self._db
        for number, table in self._tables.items():
            values = _values(table) | {"import": self._number, "table": number}
            of_its_events = f"""d.message IN (SELECT id FROM messages WHERE +live
                AND event_id IN (SELECT event_id FROM messages WHERE id IN ({_OWN_ROWS})))"""
            deliveries = db.execute(
                f"SELECT d.message, d.import {_OF_THE_SAME_FILE} AND {of_its_events}", values
            ).fetchall()
            if not deliveries:
                continue
            successors = self._covered({message for message, _ in deliveries}, values)
            if successors and not table.is_still:
                db.execute("UPDATE table_files SET waits = 1 WHERE id = ?", (number,))
            elif successors:
                statement = "UPDATE deliveries SET withdrawn_by = ? WHERE message = ? AND import = ?"
                db.executemany(statement, ((self._number, *each) for each in deliveries if each[0] in successors))
                self._take_out(successors)
        # Decisions and notes follow their rows.
        statement = """UPDATE messages SET event_id = new.event_id
            FROM withdrawn JOIN messages new ON new.id = successor
            WHERE message = messages.id AND import = ? AND NOT messages.live"""
        db.execute(statement, (self._number,))

    def _covered(self, earlier: set[int], values: dict) -> dict[int, int | None]:
        """Return the earlier rows that a table covers and no longer has, each with any row in its place."""
        fill_temp_table(self._db, "wanted", [*earlier, *(row[0] for row in self._db.execute(_OWN_ROWS, values))])
        rows = read_received(self._db, "id IN temp.wanted", (), COLUMNS)
        created_s = seconds(times(rows, "created"))
        rows = pd.DataFrame(
            {
                "message": rows["stored_as"].astype(int),
                "event_id": rows["event_id"],
                "series": joined_series(rows).fillna(""),
                "written": np.where(np.isnan(created_s), -DAY_S * rows["time_to_tca"], created_s),
                # An unchanged row is stored again if its table gains a column, such as that of a first fault.
                "content": pd.util.hash_pandas_object(rows[rows.columns.intersection(_CONTENT)], index=False),
            }
        )
        series, is_old = ["event_id", "series"], rows["message"].isin(earlier)
        new = rows[~is_old].rename(columns={"message": "successor"})
        old = rows[is_old].join(new.groupby(series)["written"].min().rename("start"), on=series)
        covered = old[(old["written"] >= old["start"]) & ~old["content"].isin(new["content"])]
        covered = covered.merge(new.drop(columns="content").drop_duplicates([*series, "written"]), how="left")
        return {row.message: None if pd.isna(row.successor) else int(row.successor) for row in covered.itertuples()}

    def _take_out(self, successors: dict[int, int | None]) -> None:
        """Take out those of some messages that no delivery is left for, and record what took each one's place."""
        db = self._db
        fill_temp_table(db, "changed", successors)
        statement = f"""UPDATE messages SET live = 0 WHERE id IN temp.changed AND live
            AND NOT EXISTS (SELECT 1 {ACTIVE_DELIVERIES}) RETURNING id"""
        gone = [row[0] for row in db.execute(statement).fetchall()]
        fill_temp_table(db, "wanted", [*gone, *filter(None, successors.values())])
        rows = read_received(db, "id IN temp.wanted", (), (), with_undone=True)
        risks = dict(zip(rows["stored_as"], np.fmax(rows["risk"], risk_from_pc(numbers(rows, "pc_3d"))), strict=True))
        newest = scalar(db, "SELECT coalesce(max(id), 0) FROM decisions")
        for message in gone:
            successor = successors[message]
            db.execute("UPDATE withdrawn SET successor = ? WHERE successor = ?", (successor, message))
            values = (message, self._number, risks[message], successor, risks.get(successor), newest)
            db.execute("REPLACE INTO withdrawn VALUES (?, ?, ?, ?, ?, ?)", values)
        self.count += len(gone)
        regroup(db)


def _values(table: TableFile) -> dict[str, object]:
    """Return a table's fields for a query."""
    return vars(table) | {"headings": json.dumps(table.description.headings)}
