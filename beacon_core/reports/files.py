"""Turn tables and templates into CSV, JSON, Parquet and HTML, and write files safely.

Text that came from users is escaped, so that neither a spreadsheet nor a browser will run it.
"""

import gzip
import json
import os
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.formatting import CONTROL_CHARACTERS
from beacon_core.schema import map_distinct

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("beacon_core.reports", "."), autoescape=True, undefined=jinja2.StrictUndefined
)


def render(template: str, **values: object) -> bytes:
    """Fill in one of this folder's HTML templates, such as "brief"."""
    return _TEMPLATES.get_template(f"{template}.html.j2").render(values).encode()


def with_links(text: str) -> str:
    """Return text as HTML in which each web or e-mail address is a link that shows where it leads."""
    return _TEMPLATES.call_filter("urlize", text, kwargs={"target": "_blank", "rel": "noreferrer"})


def to_csv(table: pd.DataFrame) -> bytes:
    """Return the table as CSV in UTF-8.

    A text cell that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    safe = {}
    for name, values in table.items():
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            written = np.datetime_as_string(values.to_numpy("datetime64[us]"), timezone="UTC")
            values = pd.Series(written, index=values.index).where(values.notna())
        elif not pd.api.types.is_numeric_dtype(values):
            values = map_distinct(values.astype("str"), _escape_cells)
        safe[name] = values
    as_objects = {name: object for name in safe if safe[name].dtype == "str"}
    return pd.DataFrame(safe).astype(as_objects).to_csv(index=False, lineterminator="\n").encode()


def to_json(content: object) -> bytes:
    """Return strict JSON: a missing value is null, and a time is in ISO 8601 and UTC."""
    return json.dumps(_for_json(content), indent=1, allow_nan=False).encode() + b"\n"


def write_file(path: Path, content: bytes) -> None:
    """Write a file through a temporary one, so that a failure leaves any earlier file as it was."""
    if path.exists() and not path.is_file():  # a pipe or a device; for a folder, this raises an error that names it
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
    """Return the table in the format that the file name's ending asks for, by default CSV."""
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


def _escape_cells(text: pd.Series) -> pd.Series:
    # A lone carriage return is not quoted, and would start a row. Other controls could steer a terminal.
    text = text.str.replace(r"\r\n?", "\n", regex=True).str.replace(CONTROL_CHARACTERS, "?", regex=True)
    return text.str.replace(r"^(\s*[=+@-])", r"'\1", regex=True)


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
