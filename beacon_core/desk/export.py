"""Tables as files. Users' text stays text in a spreadsheet."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.words import CONTROL_CHARACTERS


def to_csv(table: pd.DataFrame) -> bytes:
    """CSV in UTF-8. A text cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = {}
    for name, values in table.items():
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            written = np.datetime_as_string(values.to_numpy("datetime64[us]"), timezone="UTC")
            values = pd.Series(written, index=values.index).where(values.notna())
        elif not pd.api.types.is_numeric_dtype(values):
            # A lone carriage return is not quoted, and would start a row. Other controls could steer a terminal.
            values = values.astype("str").str.replace(r"\r\n?", "\n", regex=True)
            values = values.str.replace(CONTROL_CHARACTERS, "?", regex=True)
            values = values.str.replace(r"^(\s*[=+@-])", r"'\1", regex=True)
        safe[name] = values
    return pd.DataFrame(safe).to_csv(index=False, lineterminator="\n").encode()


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
    if name.endswith((".xlsx", ".xls", ".zip", ".json", ".html", ".xml")):
        raise BeaconError(f"{file_name}: tables are written as .csv, .csv.gz or .parquet.")
    return to_csv(table)
