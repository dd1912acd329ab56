"""Open the workspace's SQLite file safely.

`transaction` is the usual way in. It migrates an older format, reads a missing file as an empty workspace, and turns
SQLite's errors into a `StoreError` that says what to do. The other public functions lock, copy and replace the file.
"""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from enum import Enum, auto
from functools import cache
from pathlib import Path

from beacon_core.errors import BeaconError
from beacon_core.store import migrations

WAIT_SECONDS = 120
SIDE_FILE_SUFFIXES = ("-wal", "-shm", "-journal")
# A message is a few kilobytes, so the usual pages are mostly waste and slow to read in bulk.
_PAGE_BYTES = 32_768
_LOG_KEPT_BYTES = 2**26
_APPLICATION_ID = int.from_bytes(b"BEAC")


class StoreFault(Enum):
    BUSY = auto()
    DISK_FULL = auto()
    NOT_WRITABLE = auto()
    DISK_ERROR = auto()
    DAMAGED = auto()
    NEWER = auto()
    OTHER = auto()


class StoreError(BeaconError):
    """The file could not be used. Nothing in it was changed."""

    def __init__(self, path: Path, fault: StoreFault, cause: str, what: str = "The workspace") -> None:
        self.path, self.fault, self.cause = path, fault, cause
        said = {
            StoreFault.BUSY: "is busy with an import or other work. Try again.",
            StoreFault.DISK_FULL: "could not be written: the disk is full. Nothing was lost. Free some space.",
            StoreFault.NOT_WRITABLE: (
                "or its folder is read-only or not yours to open. Nothing was lost. Check the permissions, or set "
                "BEACON_HOME to another folder."
            ),
            StoreFault.DISK_ERROR: (
                "could not be read or written: the disk may be full, over a quota or disconnected. Nothing was "
                "changed. Check the disk and try again."
            ),
            StoreFault.DAMAGED: (
                f"is damaged or cannot be used ({cause}), and was left untouched. Put a backup in its place with "
                "`beacon restore FILE`, or move it aside to start a new one."
            ),
            StoreFault.NEWER: f"has {cause}, from a newer BEACON. Upgrade to open it.",
            StoreFault.OTHER: f"could not be used ({cause}), and was left untouched.",
        }[fault]
        super().__init__(f"{what} {path} {said}")


_CANNOT_WRITE = (StoreFault.DISK_FULL, StoreFault.NOT_WRITABLE, StoreFault.DISK_ERROR)
_FAULT_BY_CODE = {
    sqlite3.SQLITE_BUSY: StoreFault.BUSY,
    sqlite3.SQLITE_LOCKED: StoreFault.BUSY,
    sqlite3.SQLITE_FULL: StoreFault.DISK_FULL,
    sqlite3.SQLITE_READONLY: StoreFault.NOT_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: StoreFault.NOT_WRITABLE,
    sqlite3.SQLITE_PERM: StoreFault.NOT_WRITABLE,
    sqlite3.SQLITE_IOERR: StoreFault.DISK_ERROR,
    sqlite3.SQLITE_CORRUPT: StoreFault.DAMAGED,
    sqlite3.SQLITE_NOTADB: StoreFault.DAMAGED,
}
# All that using the workspace can raise when its file, folder or disk is at fault.
STORE_ERRORS = (StoreError, OSError)


def exists(path: Path) -> bool:
    """Tell whether a file exists and is not empty."""
    try:
        return path.stat().st_size > 0
    except (FileNotFoundError, NotADirectoryError):
        return False


def check_exists(path: Path) -> None:
    if not exists(path):
        raise BeaconError(f"There is no workspace yet at {path}.")


@contextmanager
def as_store_errors(path: Path, what: str = "The workspace") -> Iterator[None]:
    """Turn SQLite's errors into a StoreError. `what` names the file in its message."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise StoreError(path, _fault_of(error), str(error), what) from error


@contextmanager
def connected(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Connect to a workspace, after migrating it to the current format. Without `create`, a missing one is empty."""
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
    with as_store_errors(path), closing(_connect(path) if create else _connect_to_read(path)) as db:
        version = _format_of(db, path)  # a foreign file is refused before any lock is taken on it
        if version == 0 and not create:
            with closing(_connect(":memory:")) as empty:
                empty.deserialize(_empty_workspace())
                yield empty
            return
        if is_migrating := version < migrations.FORMAT_VERSION:
            _migrate(db, path)
        if create or is_migrating:
            _use_the_log(db)
        yield db
        if create:
            _shorten_the_log(path, db)


@contextmanager
def begin(db: sqlite3.Connection, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Run a block in one transaction, which is committed only if the block raises nothing."""
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    try:
        yield db
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Connect to a workspace for one transaction. Only a write creates the file."""
    with connected(path, create=write) as db, begin(db, write=write):
        yield db


@contextmanager
def locked(path: Path, lock_file: Path) -> Iterator[None]:
    """Hold a lock between processes, for work on the workspace at `path`. It is released if its process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with as_store_errors(path), closing(_connect(lock_file)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


def check_writable(path: Path) -> None:
    """Raise if the workspace could not take a small import. It changes nothing, and a busy workspace passes."""
    try:
        with connected(path, create=exists(path)) as db:
            db.executescript("PRAGMA busy_timeout = 1000; PRAGMA cache_size = 1")  # so that the pages reach the disk
            db.execute("BEGIN IMMEDIATE")
            db.execute("CREATE TABLE probe AS SELECT zeroblob(?)", (8 * _PAGE_BYTES,))
            db.execute("ROLLBACK")
    except StoreError as error:
        if error.fault is not StoreFault.BUSY:
            raise


def write_copy(path: Path, target: Path, what: str = "The backup") -> None:
    """Copy the last committed state to a file that needs no log, whatever else is going on.

    The target is replaced whole or not at all, and only by a copy that is intact.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    draft.unlink(missing_ok=True)
    try:
        with as_store_errors(path), closing(_connect_to_read(path)) as db, begin(db):
            if _format_of(db, path) == 0:
                raise StoreError(path, StoreFault.DAMAGED, "it holds nothing")
            _check_intact(db, path)
            if not exists(Path(f"{path}-wal")) and path.stat().st_size % db.execute("PRAGMA page_size").fetchone()[0]:
                raise StoreError(path, StoreFault.DAMAGED, "it is cut short")
            with as_store_errors(target, what), closing(_connect(draft)) as copy:
                copy.execute("PRAGMA journal_mode = OFF")  # a draft that is cut short is never used
                db.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
        for ending in SIDE_FILE_SUFFIXES:  # those of the file that is replaced would corrupt this one
            Path(f"{target}{ending}").unlink(missing_ok=True)
        with suppress(OSError):  # some file systems have no permissions
            shutil.copymode(path, draft)
            draft.chmod(draft.stat().st_mode | 0o200)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def upgraded_copy(draft: Path) -> Iterator[sqlite3.Connection]:
    """Connect to a temporary copy of a workspace, after migrating it to the current format."""
    with as_store_errors(draft, "The copy to restore from"), closing(_connect(draft)) as db:
        with begin(db, write=True):
            _take_steps(db, _format_of(db, draft))
        yield db


def replace_content(path: Path, source: sqlite3.Connection, once_locked: Callable[[], None] = lambda: None) -> None:
    """Replace the workspace's content by another database's, in one transaction. Other processes may stay connected.

    `once_locked` is called when nobody else can write any more, and the old content can still be read.
    """

    def after_a_page(status: int, remaining: int, total: int) -> None:
        if status == sqlite3.SQLITE_OK and remaining == total - 1:
            once_locked()

    with as_store_errors(path), closing(_connect(path)) as db:
        page_bytes = db.execute("PRAGMA page_size").fetchone()[0] if exists(path) else _PAGE_BYTES
        if source.execute("PRAGMA page_size").fetchone()[0] != page_bytes:  # a file with a log cannot change its own
            source.executescript(f"PRAGMA page_size = {page_bytes}; VACUUM")
        source.backup(db, pages=1, progress=after_a_page)
        _use_the_log(db)


def clear(path: Path) -> None:
    """Replace the content by that of an empty workspace."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(_connect(":memory:")) as empty:
        empty.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        _take_steps(empty, 0)
        replace_content(path, empty)


def _check_intact(db: sqlite3.Connection, path: Path) -> None:
    if (finding := db.execute("PRAGMA main.quick_check(1)").fetchone()[0]) != "ok":
        raise StoreError(path, StoreFault.DAMAGED, " ".join(finding.split()))


def _connect(where: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(where, WAIT_SECONDS, isolation_level=None, uri=isinstance(where, str))
    db.execute("PRAGMA wal_autocheckpoint = 0")  # see _shorten_the_log
    return db


def _shorten_the_log(path: Path, db: sqlite3.Connection) -> None:
    """Checkpoint a log that has grown long, in a way that keeps clear of SQLite's WAL-reset bug.

    Before 3.51.3, a checkpoint that starts while another connection commits can miss that the log has been reset, and
    a later one then skips pages (sqlite.org/wal.html#walresetbug). So no checkpoint here can meet a commit:

    - The automatic ones are off, since they run after their connection has let go of the write lock.
    - That of the last connection to close holds the file's exclusive lock. It is nearly always the only one.
    - This one, for a workspace that is never left alone, runs while `db` holds the write lock and writes nothing.
    """
    with suppress(OSError, sqlite3.DatabaseError):  # the write has been committed, and the next one tries again
        if Path(f"{path}-wal").stat().st_size > _LOG_KEPT_BYTES:
            db.execute("PRAGMA busy_timeout = 0")
            with begin(db, write=True), closing(_connect(path)) as other:
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _connect_to_read(path: Path) -> sqlite3.Connection:
    """Connect even where a full or read-only disk has no room for the log's index, so that alarms are still raised."""
    if not exists(path):
        return _connect(":memory:")
    db = _connect(path)
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        db.close()
        if _fault_of(error) not in _CANNOT_WRITE or any(exists(Path(f"{path}-{log}")) for log in ("wal", "journal")):
            raise
        return _connect(f"{path.absolute().as_uri()}?immutable=1")  # with no log, the file holds all that there is
    return db


def _use_the_log(db: sqlite3.Connection) -> None:
    """Turn on the write-ahead log, so that readers never wait for a writer. The file keeps this setting."""
    with suppress(sqlite3.OperationalError):  # in use, so it is left to the next write
        db.execute("PRAGMA journal_mode = WAL")
    db.execute(f"PRAGMA journal_size_limit = {_LOG_KEPT_BYTES}")


def _fault_of(error: sqlite3.DatabaseError) -> StoreFault:
    return _FAULT_BY_CODE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, StoreFault.OTHER)


def _format_of(db: sqlite3.Connection, path: Path) -> int:
    """Return the file's format version, or 0 if it is empty. It raises for a foreign or newer file."""
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    try:
        owner, version, tables = db.execute(query).fetchone()
    except UnicodeDecodeError as error:  # SQLite's own message quotes the damage
        raise StoreError(path, StoreFault.DAMAGED, "its list of tables cannot be read") from error
    if not (owner or version or tables):
        return 0
    if owner != _APPLICATION_ID:
        raise StoreError(path, StoreFault.DAMAGED, "it is another program's database")
    if version > migrations.FORMAT_VERSION:
        raise StoreError(path, StoreFault.NEWER, f"format {version}")
    return version


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    """Back up the file, and migrate it in one transaction, so that a killed migration changes nothing."""
    db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")  # it takes effect only on a new file
    with begin(db, write=True):
        version = _format_of(db, path)  # again, now that no other process can be migrating
        if version == migrations.FORMAT_VERSION:
            return
        if version:
            copy = path.with_name(f"{path.stem}.format-{version}{path.suffix}")
            write_copy(path, copy, "The workspace needs an upgrade, which begins with a backup. That backup")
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
