"""Write a backup of the workspace, and put one in its place. Either may be killed at any moment, and lose nothing."""

from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.store import connection
from beacon_core.store.errors import StoreError, Trouble
from beacon_core.store.imports import import_lock

_BESIDE_THE_FILE = ("-wal", "-shm", "-journal")


def back_up(path: Path, target: Path) -> None:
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
        try:
            _check_and_copy(backup, draft)
            kept = _keep_present(path, now)
            connection.replace_content(path, draft)
        finally:
            draft.unlink(missing_ok=True)
    return kept


def _check_and_copy(backup: Path, draft: Path) -> None:
    try:
        connection.write_copy(backup, draft, "The copy to restore from")
    except StoreError as error:
        if error.path != backup or error.trouble not in (Trouble.DAMAGED, Trouble.NEWER):
            raise
        problem = "is from a newer BEACON" if error.trouble is Trouble.NEWER else "is damaged, or is not a backup"
        raise BeaconError(f"{backup} {problem} ({error.cause}). The workspace was left as it is.") from error


def _keep_present(path: Path, now: pd.Timestamp) -> Path | None:
    """Copy the workspace aside. One that cannot be copied, as it is damaged or too new, is moved with its log."""
    if not connection.exists(path):
        return None
    kept = path.with_name(f"{path.stem}.before-restore-{now:%Y%m%dT%H%M%S}{path.suffix}")
    while kept.exists():
        kept = kept.with_stem(f"{kept.stem}-again")
    try:
        connection.write_copy(path, kept, "The copy of the present workspace")
    except StoreError as error:
        if error.trouble not in (Trouble.DAMAGED, Trouble.NEWER):
            raise
        path.rename(kept)
        for ending in _BESIDE_THE_FILE:
            if (companion := Path(f"{path}{ending}")).exists():
                companion.rename(f"{kept}{ending}")
    return kept


def _is_part_of(path: Path, other: Path) -> bool:
    if other.resolve() in [Path(f"{path.resolve()}{ending}") for ending in _BESIDE_THE_FILE]:
        return True
    return path.exists() and other.exists() and other.samefile(path)
