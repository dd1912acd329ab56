"""The queue as commands list it, and any table as a file. Users' text stays text in a spreadsheet."""

import gzip
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.model.floor import set_aside_words
from beacon_core.schema import for_each_distinct
from beacon_core.triage.columns import PUBLIC_COLUMNS
from beacon_core.triage.queue import Ranking, numbered
from beacon_core.words import CONTROL_CHARACTERS, counted


def to_csv(table: pd.DataFrame) -> bytes:
    """CSV in UTF-8. A text cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = {}
    for name, values in table.items():
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            written = np.datetime_as_string(values.to_numpy("datetime64[us]"), timezone="UTC")
            values = pd.Series(written, index=values.index).where(values.notna())
        elif not pd.api.types.is_numeric_dtype(values):
            values = for_each_distinct(values.astype("str"), _inert)
        safe[name] = values
    return (
        pd.DataFrame(safe)
        .astype({name: object for name in safe if safe[name].dtype == "str"})
        .to_csv(index=False, lineterminator="\n")
        .encode()
    )


def _inert(text: pd.Series) -> pd.Series:
    # A lone carriage return is not quoted, and would start a row. Other controls could steer a terminal.
    text = text.str.replace(r"\r\n?", "\n", regex=True).str.replace(CONTROL_CHARACTERS, "?", regex=True)
    return text.str.replace(r"^(\s*[=+@-])", r"'\1", regex=True)


def to_json(content: object) -> bytes:
    """Return strict JSON: a missing value is null, and a time is in ISO 8601 and UTC."""
    return json.dumps(_for_json(content), indent=1, allow_nan=False).encode() + b"\n"


def _for_json(value: object) -> object:
    if isinstance(value, dict):
        return {name: _for_json(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(_for_json, value))
    if pd.isna(value) or (isinstance(value, float) and np.isinf(value)):
        return None
    if isinstance(value, pd.Timestamp):
        return value.round("us").isoformat().replace("+00:00", "Z")
    return value.item() if isinstance(value, np.generic) else value


def write_file(path: Path, content: bytes) -> None:
    """Replace the file whole, or not at all."""
    if path.exists() and not path.is_file():  # a pipe or a device, or a folder that will refuse by name
        path.write_bytes(content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def table_bytes(table: pd.DataFrame, file_name: str) -> bytes:
    """The table in the format that the name's ending asks for."""
    name = file_name.lower()
    if name.endswith(".parquet"):
        return table.to_parquet(index=False, compression="zstd")
    if name.endswith(".gz"):
        return gzip.compress(to_csv(table), mtime=0)
    if name.endswith(".json"):
        return to_json(table.to_dict("records"))
    if name.endswith((".xlsx", ".xls", ".zip", ".html", ".xml")):
        raise BeaconError(f"{file_name}: tables are written as .csv, .csv.gz, .parquet or .json.")
    return to_csv(table)


@dataclass(frozen=True)
class Listing:
    """`queue` has PUBLIC_COLUMNS. `notes` say what it holds, and `warnings` why not to trust it."""

    queue: pd.DataFrame
    notes: list[str]
    warnings: list[str]


def list_queue(ranking: Ranking, ranked: pd.DataFrame, as_of: pd.Timestamp | None) -> Listing:
    """`ranked` has columns.DECIDED. With a time, events that are over by then are left out, if they have a TCA."""
    forecast = ranking.forecast
    queue = ranked if as_of is None else numbered(ranked[~((ranked["ends"] < as_of) & ranked["tca"].notna())])
    left_out = int(forecast.absent["left_out"].sum())
    absent = {
        "no message at this horizon": left_out,
        "past TCA": len(ranked) - len(queue),
        "no message yet": len(forecast.absent) - len(ranked) - left_out,
    }
    notes = []
    for model, own in () if forecast.models.failure else forecast.models.with_their_events(queue):
        events, rate = int(own.sum()), ranking.settings.base_rate_for(model.card)
        notes.append(
            f"{counted(events, 'event')} ranked by model {model.name}, assuming a base rate of {rate:.2%}. "
            f"Its probability is the chance of {model.card.chance_of}."
        )
    if aside := int(queue["set_aside"].sum()):
        notes.append(set_aside_words(aside))
    if needing := int(queue["needs_data"].sum()):
        notes.append(f"Needs data: {counted(needing, 'event')} with no usable Pc, listed last as unscored.")
    notes += [f"Not listed: {counted(count, 'event')}, {why}." for why, count in absent.items() if count]
    if queue["simulated"].any():
        notes.append("This queue holds simulated traffic.")
    warnings = list(filter(None, [forecast.models.failure, *forecast.warnings]))
    if as_of is not None and queue["tca"].isna().any():
        warnings.append("some messages have no absolute times, so the as-of time does not apply to them.")
    return Listing(queue[PUBLIC_COLUMNS], notes, warnings)
