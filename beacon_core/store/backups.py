"""Back up the workspace, and restore it from a backup. Either can be killed at any moment without losing data."""

import sqlite3
from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.store import connection
from beacon_core.store.connection import StoreError, StoreFault
from beacon_core.store.imports import add_failed_import, import_lock
from beacon_core.store.rows import microseconds

_UNUSABLE = (StoreFault.DAMAGED, StoreFault.NEWER, StoreFault.OTHER)
_MESSAGES_LOST = "That backup was restored, so newer messages and decisions are gone. Import the newer files again"


def back_up(path: Path, target: Path) -> None:
    """Write a copy of the workspace at `path` to `target`."""
    connection.check_exists(path)
    if target.is_dir():
        raise BeaconError(f"{target} is a folder. Name the backup's file, such as {target / 'backup.sqlite'}.")
    if _is_part_of(path, target) or (target.exists() and not target.is_file()):
        raise BeaconError(f"{target} is the workspace itself, or not a plain file. Choose another name.")
    connection.write_copy(path, target)


def restore(path: Path, backup: Path, now: pd.Timestamp) -> Path | None:
    """Replace the workspace by a backup, in one transaction, and return where the replaced one is kept."""
    if not (backup.is_file() and connection.exists(backup)):
        raise BeaconError(f"{backup} is missing, empty or not a file. Name a file that `beacon backup` wrote.")
    if _is_part_of(path, backup):
        raise BeaconError(f"{backup} is the workspace itself. Name a file that `beacon backup` wrote.")
    draft = path.with_name(f".{path.name}.restoring")
    with import_lock(path):
        kept = _unused_name(path, now) if connection.exists(path) else None
        try:
            _check_and_copy(backup, draft)
            with connection.upgraded_copy(draft) as restored:
                restored.execute("DELETE FROM told")  # so that every alarm that stands again is sent again
                if kept is None:
                    connection.replace_content(path, restored)
                else:
                    _replace_and_keep(path, restored, kept, now)
        finally:
            draft.unlink(missing_ok=True)
    return kept


def _check_and_copy(backup: Path, draft: Path) -> None:
    try:
        connection.write_copy(backup, draft, "The copy to restore from")
    except StoreError as error:
        if error.path != backup or error.fault not in _UNUSABLE:
            raise
        problem = "is from a newer BEACON" if error.fault is StoreFault.NEWER else "is damaged, or is not a backup"
        raise BeaconError(f"{backup} {problem} ({error.cause}). The workspace was left as it is.") from error


def _unused_name(path: Path, now: pd.Timestamp) -> Path:
    kept = path.with_name(f"{path.stem}.before-restore-{now:%Y%m%dT%H%M%S}{path.suffix}")
    while kept.exists():
        kept = kept.with_stem(f"{kept.stem}-again")
    return kept


def _replace_and_keep(path: Path, restored: sqlite3.Connection, kept: Path, now: pd.Timestamp) -> None:
    """Keep a copy of the present workspace. One that cannot be copied is moved aside with its log."""
    has_alarm = False
    try:
        with connection.transaction(path) as present:
            _carry_over(present, restored)
            if has_alarm := _loses_open_messages(present, restored, now):
                _raise_alarm(restored, now)
        connection.replace_content(path, restored, lambda: connection.write_copy(path, kept, "The present one's copy"))
    except StoreError as error:
        if error.path != path or error.fault not in _UNUSABLE:
            raise
        if not has_alarm:
            _raise_alarm(restored, now)
        path.rename(kept)
        for ending in connection.SIDE_FILE_SUFFIXES:
            if (companion := Path(f"{path}{ending}")).exists():
                companion.rename(f"{kept}{ending}")
        connection.replace_content(path, restored)


def _carry_over(present: sqlite3.Connection, restored: sqlite3.Connection) -> None:
    """Keep what a restore cannot take back: the requests to Space-Track, the watcher's state, and the sign-outs."""
    for table in ("pulls", "requests", "failures", "identity", "sign_outs"):
        rows = present.execute(f"SELECT * FROM {table}")
        statement = f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})"
        with connection.begin(restored, write=True):
            restored.execute(f"DELETE FROM {table}")
            restored.executemany(statement, rows)


def _loses_open_messages(present: sqlite3.Connection, restored: sqlite3.Connection, now: pd.Timestamp) -> bool:
    """Tell whether the backup lacks a message about an event that is not yet over."""
    query, parameters = "SELECT digest FROM messages WHERE +live AND ends >= ?", (microseconds(now),)
    return not set(restored.execute(query, parameters)).issuperset(present.execute(query, parameters))


def _raise_alarm(restored: sqlite3.Connection, now: pd.Timestamp) -> None:
    add_failed_import(restored, "the messages since a backup", _MESSAGES_LOST, now)


def _is_part_of(path: Path, other: Path) -> bool:
    """Tell whether `other` is the workspace's file, or one of SQLite's side files for it."""
    if other.resolve() in [Path(f"{path.resolve()}{ending}") for ending in connection.SIDE_FILE_SUFFIXES]:
        return True
    return path.exists() and other.exists() and other.samefile(path)
