"""The errors that users see, and the type of a progress callback."""

import os
from collections.abc import Callable

# What is being done, how much of it is finished, and the total. That is 0 for a wait of unknown length.
Progress = Callable[[str, int, int], None]


class BeaconError(Exception):
    """Bad input or an impossible request. The message names the cause and what to do next."""


class WriteConflictError(BeaconError):
    """Nothing was written, because the data has changed since its author saw it."""


def no_progress(task: str, done: int, total: int) -> None:
    """Ignore a progress report. This is the default callback."""


def describe_error(error: Exception) -> str:
    """Return an error's cause, to show to a user. An unexpected error is only named, as its text may hold a secret."""
    if isinstance(error, BeaconError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror or error}" + (f": {os.fsdecode(error.filename)}" if error.filename else "")
    return f"BEACON met an unexpected {type(error).__name__}."
