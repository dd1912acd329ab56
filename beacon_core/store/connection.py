"""Opening the workspace's file safely: transactions, migration, backups, and what each failure means."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from beacon_core.errors import BeaconError
from beacon_core.store import migrations
from beacon_core.store.errors import StoreError, Trouble

WAIT_SECONDS = 120
# A message is a few kilobytes, so the usual pages are mostly waste and slow to read in bulk.
_PAGE_BYTES = 32_768
_APPLICATION_ID = int.from_bytes(b"BEAC")


_TROUBLE_BY_CODE = {
    sqlite3.SQLITE_BUSY: Trouble.BUSY,
    sqlite3.SQLITE_LOCKED: Trouble.BUSY,
    sqlite3.SQLITE_FULL: Trouble.DISK_FULL,
    sqlite3.SQLITE_READONLY: Trouble.NOT_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: Trouble.NOT_WRITABLE,
    sqlite3.SQLITE_PERM: Trouble.NOT_WRITABLE,
    sqlite3.SQLITE_IOERR: Trouble.DISK_ERROR,
    sqlite3.SQLITE_CORRUPT: Trouble.DAMAGED,
    sqlite3.SQLITE_NOTADB: Trouble.DAMAGED,
}


def exists(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def check_exists(path: Path) -> None:
    if not exists(path):
        raise BeaconError(f"There is no workspace yet at {path}.")


@contextmanager
def explained(path: Path, what: str = "The workspace") -> Iterator[None]:
    """Turns SQLite's errors into ours, by their code."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise StoreError(path, _TROUBLE_BY_CODE.get(code, Trouble.OTHER), str(error), what) from error


@contextmanager
def connected(path: Path, *, create: bool = False, migrate: bool = True) -> Iterator[sqlite3.Connection]:
    """A connection to a workspace of today's format. Without `create`, a missing one reads as empty."""
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
    on_disk = create or exists(path)
    with explained(path), closing(_connect(path if on_disk else ":memory:")) as db:
        version = _format_of(db, path)  # a foreign file is refused before any lock is taken on it
        if version == 0 and not create:
            with closing(_connect(":memory:")) as empty:
                empty.deserialize(_empty_workspace())
                yield empty
            return
        if version < migrations.FORMAT_VERSION and migrate:
            _migrate(db, path)
        yield db


@contextmanager
def within(db: sqlite3.Connection, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction, committed only if the block ends well."""
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    try:
        yield db
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    with connected(path, create=write) as db, within(db, write=write):
        yield db


@contextmanager
def locked(path: Path, lock_file: Path) -> Iterator[None]:
    """One process at a time, for work on the workspace at `path`. The system lets go of it when a process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with explained(path), closing(_connect(lock_file)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


def check_writable(path: Path) -> None:
    """Raise if the workspace could not take a small import, and leave it as it was. A busy one is being written."""
    try:
        with connected(path) as db:
            db.executescript("PRAGMA busy_timeout = 1000; PRAGMA cache_size = 1")  # so that the pages reach the disk
            db.execute("BEGIN IMMEDIATE")
            db.execute("CREATE TABLE probe AS SELECT zeroblob(?)", (8 * _PAGE_BYTES,))
            db.execute("ROLLBACK")
    except StoreError as error:
        if error.trouble is not Trouble.BUSY:
            raise


def check_intact(db: sqlite3.Connection, path: Path) -> None:
    if (finding := db.execute("PRAGMA main.quick_check(1)").fetchone()[0]) != "ok":
        raise StoreError(path, Trouble.DAMAGED, " ".join(finding.split()))


def back_up(path: Path, target: Path, what: str = "The backup") -> None:
    """Copy the last committed state, whatever else is going on. The target is replaced whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with connected(path, migrate=False) as db, within(db):
            check_intact(db, path)
            with explained(target, what), closing(_connect(draft)) as copy:
                db.backup(copy)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _connect(where: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(where, WAIT_SECONDS, isolation_level=None)


def _format_of(db: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file."""
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    owner, version, tables = db.execute(query).fetchone()
    if not (owner or version or tables):
        return 0
    if owner != _APPLICATION_ID:
        raise StoreError(path, Trouble.DAMAGED, "it is another program's database")
    if version > migrations.FORMAT_VERSION:
        raise StoreError(path, Trouble.NEWER, f"format {version}")
    return version


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    """All the steps are one transaction, so a killed migration leaves the old format as it was."""
    db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")  # it takes effect only on a new file
    with within(db, write=True):
        version = _format_of(db, path)  # again, now that no other process can be migrating
        if version == migrations.FORMAT_VERSION:
            return
        if version:
            copy = path.with_name(f"{path.stem}.format-{version}{path.suffix}")
            back_up(path, copy, "The workspace needs an upgrade, which begins with a backup. That backup")
        _take_steps(db, version)


def _take_steps(db: sqlite3.Connection, version: int) -> None:
    for step in migrations.STEPS[version:]:
        step(db)
    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {migrations.FORMAT_VERSION}")


@cache
def _empty_workspace() -> bytes:
    with closing(_connect(":memory:")) as db:
        _take_steps(db, 0)
        return db.serialize()
