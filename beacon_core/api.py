"""The public Python interface. Everything else in the package may change between releases."""

import warnings
from datetime import datetime
from os import PathLike
from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.model.snapshots import HORIZON_WORDS
from beacon_core.readers.load import load
from beacon_core.readers.sources import Source
from beacon_core.readers.values import to_time
from beacon_core.triage.queue import public_queue
from beacon_core.triage.scoring import open_model
from beacon_core.triage.settings import Settings

__all__ = ["BeaconError", "read_messages", "score"]


def read_messages(*paths: str | PathLike[str], radius_m: float | None = None) -> pd.DataFrame:
    """The message table of files, folders or archives. Whatever was skipped or doubtful raises a UserWarning."""
    loaded = load(map(Path, paths), radius_m=radius_m)
    skipped = loaded.files[loaded.files["status"] == "skipped"]
    for text in (*(skipped["file"] + ": " + skipped["detail"]), *loaded.warnings):
        warnings.warn(text, stacklevel=2)
    return loaded.messages


def score(
    messages: pd.DataFrame,
    *,
    model: str | PathLike[str] | None = None,
    horizon: str | int = "latest",
    as_of: str | datetime | None = None,
    base_rate: float | None = None,
) -> pd.DataFrame:
    """The ranked queue of a message table, with the columns of `beacon score`. The table is checked as a file is."""
    if str(horizon) not in HORIZON_WORDS:
        raise BeaconError(f"The horizon is one of {', '.join(HORIZON_WORDS)}, not {horizon!r}.")
    checked = load([Source("the table", messages.to_parquet(index=False))]).messages
    chosen = open_model(model if model is None or isinstance(model, str) else Path(model), checked)
    moment = None if as_of is None else to_time(str(as_of))
    queue, notes = public_queue(checked, chosen, Settings(base_rate=base_rate), horizon=str(horizon), as_of=moment)
    for note in notes:
        if note.startswith("Warning: "):
            warnings.warn(note.removeprefix("Warning: "), stacklevel=2)
    return queue
