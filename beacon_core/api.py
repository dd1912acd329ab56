"""The public Python interface. Everything else in the package may change between releases."""

import warnings
from datetime import datetime
from os import PathLike
from pathlib import Path

import pandas as pd

from beacon_core.desk.clock import Clock
from beacon_core.desk.datasets import DataKind, Dataset
from beacon_core.desk.listing import list_queue
from beacon_core.desk.models import assuming, open_models
from beacon_core.errors import BeaconError
from beacon_core.model.snapshots import HORIZON_WORDS
from beacon_core.readers.load import Loaded, checked_table, load
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.readers.pc_3d import with_3d_pc
from beacon_core.triage.forecast import forecast_events
from beacon_core.triage.history import Moment, build_histories, could_stand
from beacon_core.triage.queue import rank_events
from beacon_core.triage.settings import Settings

__all__ = ["BeaconError", "read_messages", "score"]


def read_messages(*paths: str | PathLike[str], radius_m: float | None = None) -> pd.DataFrame:
    """The message table of files, folders or archives: one row a message, with the columns of `beacon convert`.

    `radius_m` replaces the combined hard-body radius in BEACON's own Pc. Whatever was skipped or doubtful raises a
    UserWarning, and BeaconError is raised if nothing could be read. For example:

        messages = read_messages("inbox/", "monday.zip")
    """
    loaded = load(map(Path, paths), radius_m=radius_m)
    skipped = [f"{note.file}: {note.detail}" for note in with_status(loaded.notes, FileStatus.SKIPPED)]
    for text in (*skipped, *loaded.warnings, *loaded.contradictions):
        warnings.warn(text, stacklevel=2)
    return with_3d_pc(loaded.messages)


def score(
    messages: pd.DataFrame,
    *,
    model: str | PathLike[str] | None = None,
    horizon: str | int = "latest",
    as_of: str | datetime | None = None,
    base_rate: float | None = None,
) -> pd.DataFrame:
    """The ranked queue of a message table: one row an event, with the columns of `beacon score`.

    The table is checked as a file is. The other arguments are that command's options. For example:

        queue = score(read_messages("inbox/"), as_of="now")
        reds = queue[queue["band"] == "red"]
    """
    if str(horizon) not in HORIZON_WORDS:
        raise BeaconError(f"The horizon is one of {', '.join(HORIZON_WORDS)}, not {horizon!r}.")
    data = Dataset(DataKind.FILES, Loaded(checked_table(messages)))
    models = open_models(model if model is None or isinstance(model, str) else Path(model), data)
    moment = Moment(horizon=str(horizon))
    if as_of is not None:
        clock = Clock.typed(str(as_of))
        moment = Moment(clock.now(), clock.set_to is None, str(horizon))
    messages = with_3d_pc(data.messages, could_stand(data.messages, moment))
    forecast = forecast_events(build_histories(messages, moment), models)
    settings = assuming(base_rate, Settings(), models, named=model is not None)
    listing = list_queue(rank_events(forecast, settings, now=moment.as_of), moment.as_of)
    for warning in listing.warnings:
        warnings.warn(warning, stacklevel=2)
    return listing.queue
