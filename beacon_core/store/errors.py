"""What can be wrong with the workspace's file, in words that say what to do."""

from enum import Enum, auto
from pathlib import Path

from beacon_core.errors import BeaconError


class Trouble(Enum):
    BUSY = auto()
    DISK_FULL = auto()
    NOT_WRITABLE = auto()
    DISK_ERROR = auto()
    DAMAGED = auto()
    NEWER = auto()
    OTHER = auto()


class StoreError(BeaconError):
    """The file could not be used. Nothing in it was changed."""

    def __init__(self, path: Path, trouble: Trouble, cause: str, what: str = "The workspace") -> None:
        self.path, self.trouble, self.cause = path, trouble, cause
        said = {
            Trouble.BUSY: "is busy with an import or other work. Try again.",
            Trouble.DISK_FULL: "could not be written: the disk is full. Nothing was lost. Free some space.",
            Trouble.NOT_WRITABLE: (
                "or its folder is read-only or not yours to open. Nothing was lost. Check the permissions, or set "
                "BEACON_HOME to another folder."
            ),
            Trouble.DISK_ERROR: (
                "could not be read or written: the disk may be full, over a quota or disconnected. Nothing was "
                "changed. Check the disk and try again."
            ),
            Trouble.DAMAGED: (
                f"is damaged or cannot be used ({cause}), and was left untouched. Put a backup in its place with "
                "`beacon restore FILE`, or move it aside to start a new one."
            ),
            Trouble.NEWER: f"has {cause}, from a newer BEACON. Upgrade to open it.",
            Trouble.OTHER: f"could not be used ({cause}), and was left untouched.",
        }[trouble]
        super().__init__(f"{what} {path} {said}")


# All that using the workspace can raise when its file, folder or disk is at fault.
STORE_ERRORS = (StoreError, OSError)
