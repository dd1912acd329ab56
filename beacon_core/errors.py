"""The one error that users see, and the shape of a progress report."""

import os
from collections.abc import Callable

# What is being done, how much of it is finished, and the total. That is 0 for a wait of unknown length.
Progress = Callable[[str, int, int], None]


class BeaconError(Exception):
    """Bad input or an impossible request. The message names the cause and what to do next."""


class WriteConflictError(BeaconError):
    """Nothing was written, because the thing is no longer as its author saw it."""


def no_progress(task: str, done: int, total: int) -> None:
    """The progress report of a caller who wants none."""


def describe_error(error: Exception) -> str:
    """Return the cause of any error, for a person. An unexpected one is only named, as its words may hold a secret."""
    if isinstance(error, BeaconError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror or error}" + (f": {os.fsdecode(error.filename)}" if error.filename else "")
    return f"BEACON met an unexpected {type(error).__name__}."
