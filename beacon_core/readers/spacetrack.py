"""Space-Track's `cdm` and `cdm_public` records, from JSON or a table, into raw fields."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.fields import NUMBER_FIELDS, field_name
from beacon_core.readers.values import clean_text, heading
from beacon_core.schema import texts

_PUBLIC_KEYS = {
    "CDM_ID": "CDM_ID",
    "CREATED": "CREATION_DATE",
    "MIN_RNG": "MISS_DISTANCE",
    "PC": "COLLISION_PROBABILITY",
    **{f"SAT_{n}_ID": f"SAT{n}_OBJECT_DESIGNATOR" for n in (1, 2)},
    **{f"SAT_{n}_NAME": f"SAT{n}_OBJECT_NAME" for n in (1, 2)},
    **{f"SAT_{n}_EXCL_VOL": f"SAT{n}_EXCLUSION_VOLUME_RADIUS" for n in (1, 2)},
    **{f"SAT{n}_RCS": f"SAT{n}_SIZE_CLASS" for n in (1, 2)},
}
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
LANDMARKS = frozenset({"sat_1_id", "sat_2_id", "sat1_object_designator", "sat2_object_designator"})


def field_for(name: str) -> str:
    """The field that a heading feeds; empty if none."""
    key = name.upper()
    if key in _PUBLIC_KEYS:
        return _PUBLIC_KEYS[key]
    if key[:5] in ("SAT1_", "SAT2_"):
        return field_name(key[5:], int(key[3]))
    return field_name(key, 0)


def records_from_json(text: str) -> tuple[pd.DataFrame, Iterator[str]]:
    """The keys that BEACON uses, by position from 1, and the text of each whole record."""
    try:
        records = [record for document in _documents(text) for record in _as_list(document)]
    except RecursionError as error:
        raise BeaconError("the JSON is nested too deeply") from error
    except ValueError as error:
        raise BeaconError(f"the JSON is damaged ({error})") from error
    if not all(isinstance(record, dict) for record in records):
        raise BeaconError("the JSON is not a list of Space-Track records")
    headings = {key: heading(key) for key in set().union(*records) if field_for(heading(key))}
    if not LANDMARKS & set(headings.values()):
        raise BeaconError("the JSON holds no Space-Track cdm or cdm_public record")
    rows = [
        {headings[key]: _valid_text(value) for key, value in record.items() if key in headings and value is not None}
        for record in records
    ]
    return pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype="str"), map(record_text, records)


def record_text(record: dict) -> str:
    return json.dumps(record, default=str)


def _documents(text: str) -> Iterator[Any]:
    """One document, or several in a row, as in JSON lines."""
    decoder, at = json.JSONDecoder(), 0
    while start := _NOT_BLANK.search(text, at):
        document, at = decoder.raw_decode(text, start.start())
        yield document


def _as_list(document: Any) -> list:
    return document if isinstance(document, list) else [document]


def _valid_text(value: object) -> str:
    """JSON can spell half of a character, which no other format can hold."""
    return str(value).encode(errors="replace").decode()


def raw_fields(records: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    for name, values in records.rename(columns=heading).items():
        field = field_for(name)
        if "comment" in name:  # "Exclusion Volume Radius = 5.0 [m]"
            values = values.astype("str").str.replace(r"^[^=:]*[=:]", "", regex=True)
            values = values.str.replace(r"\[.*", "", regex=True) if field in NUMBER_FIELDS else values
        if field:
            columns[field] = columns[field].astype(object).fillna(values) if field in columns else values
    raw = pd.DataFrame(columns, index=records.index)
    if "CDM_ID" in raw:
        raw["MESSAGE_ID"] = raw.get("MESSAGE_ID", raw["CDM_ID"]).fillna(raw["CDM_ID"])
    by_heading = records.rename(columns=heading)
    if "sat_1_id" in by_heading:
        # One file may hold full messages beside the summaries.
        is_summary = clean_text(texts(by_heading, "sat1_object_designator")).isna()
        raw["SUMMARY_ONLY"] = np.where(is_summary, 1.0, np.nan)
        raw["ORIGINATOR"] = texts(raw, "ORIGINATOR").mask(is_summary, "Space-Track public")
    return raw
