"""The public Python interface. Everything else in the package may change between releases."""

import warnings
from datetime import datetime
from os import PathLike
from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.fleet import apply_fleet
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.events.timeline import QUEUE_HORIZONS
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.reports.queue import list_queue
from beacon_core.service.clock import Clock
from beacon_core.service.context import open_preview
from beacon_core.service.loading import LoadedFiles, checked_table, load
from beacon_core.triage.settings import Settings

__all__ = ["BeaconError", "read_messages", "score"]


def read_messages(*paths: str | PathLike[str], radius_m: float | None = None) -> pd.DataFrame:
    r"""The message table of files, folders or archives: one row a message, with the columns of `beacon convert`.

    `radius_m` replaces the combined hard-body radius in BEACON's own Pc. Whatever was skipped or doubtful raises a
    UserWarning, and BeaconError is raised if nothing could be read. For example:

    >>> from pathlib import Path
    >>> _ = Path("day.csv").write_text("event_id,time_to_tca,risk\nA,3.0,-5\nA,2.5,-4\nB,2.8,-9\n")
    >>> read_messages("day.csv")[["event_id", "time_to_tca", "risk"]]
      event_id  time_to_tca  risk
    0        A          3.0  -5.0
    1        A          2.5  -4.0
    2        B          2.8  -9.0
    """
    loaded = load(map(Path, paths), radius_m=radius_m)
    skipped = [f"{note.file}: {note.detail}" for note in with_status(loaded.notes, FileStatus.SKIPPED)]
    for text in (*skipped, *loaded.warnings, *loaded.contradictions):
        warnings.warn(text, stacklevel=2)
    return with_3d_pc(apply_fleet(loaded.messages))


def score(
    messages: pd.DataFrame,
    *,
    model: str | PathLike[str] | None = None,
    horizon: str | int = "latest",
    as_of: str | datetime | None = None,
    base_rate: float | None = None,
) -> pd.DataFrame:
    """The ranked queue of a message table: one row an event, with the columns of `beacon score`.

    It never reads the workspace, so it uses the default limits (red from 1e-4, yellow from 1e-7, and a deadline of
    24 hours) and no fleet. `beacon score` uses the team's.

    The table is checked as a file is. `model` is a bundle's name or folder; by default each event gets the shipped
    one that fits it. `horizon` looks back to 1, 2 or 3 days before TCA, or to the "early" first message. `as_of` is
    a time or "now", and leaves out later messages and past events. `base_rate` is the share of events that end
    high-risk. For example, where `risk` is log10 of the Pc:

    >>> import pandas as pd
    >>> messages = pd.DataFrame({"event_id": ["A", "B"], "time_to_tca": [2.8, 2.5], "risk": [-9.0, -3.0]})
    >>> score(messages)[["rank", "event_id", "band"]]
       rank event_id   band
    0     1        B    red
    1     2        A  green
    """
    if str(horizon) not in QUEUE_HORIZONS:
        raise BeaconError(f"The horizon is one of {', '.join(QUEUE_HORIZONS)}, not {horizon!r}.")
    clock = Clock.parse(None if as_of is None else str(as_of))
    context = open_preview(LoadedFiles(checked_table(messages)), Settings(), clock)
    listing = list_queue(
        context,
        context.dataset(),
        model=model if model is None or isinstance(model, str) else Path(model),
        horizon=str(horizon),
        base_rate=base_rate,
        use_clock=as_of is not None,
    )
    for warning in listing.warnings:
        warnings.warn(warning, stacklevel=2)
    return listing.table
