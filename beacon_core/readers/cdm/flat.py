"""Turn flat records, from JSON or a table, into raw fields.

A flat record has one key per value, such as `SAT1_X`. Space-Track serves full CDMs this way (its `cdm` class), and
summaries with no state or covariance (`cdm_public`).
"""

import json
import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from beacon_core.readers.cdm.fields import LIKE_A_PC, LIKE_AN_ORBIT, NUMBER_FIELDS, PC, PC_SEPARATOR, field_name
from beacon_core.readers.values import can_ignore_unit, clean_text, heading_key, join_text
from beacon_core.schema import texts

_PUBLIC_KEYS = {
    "CDM_ID": "CDM_ID",
    "CREATED": "CREATION_DATE",
    "MIN_RNG": "MISS_DISTANCE",
    **{f"SAT_{n}_ID": f"SAT{n}_OBJECT_DESIGNATOR" for n in (1, 2)},
    **{f"SAT_{n}_NAME": f"SAT{n}_OBJECT_NAME" for n in (1, 2)},
    **{f"SAT_{n}_EXCL_VOL": f"SAT{n}_EXCLUSION_VOLUME_RADIUS" for n in (1, 2)},
    **{f"SAT{n}_RCS": f"SAT{n}_SIZE_CLASS" for n in (1, 2)},
}
HEADER_HINTS = frozenset({"sat_1_id", "sat_2_id", "sat1_object_designator", "sat2_object_designator"})
_UNIT_OF = re.compile(r"(.+?)_?units?", re.I)
# A user's own table may have a column "Sat 1 ID". It is taken for `cdm_public` only if it has one of these spellings.
_PUBLIC_ONLY = frozenset({"sat_1_id", "cdm_id", "cdm id", "min_rng", "min rng"})


def field_for(name: str) -> str:
    """Return the field for a heading or key, or an empty string if BEACON does not use it."""
    return _PUBLIC_KEYS.get(name.upper()) or field_name(name, 0)


def unit_subject(name: str) -> str:
    """Return the key whose unit this key gives: `CR_R` for `CR_R_UNIT`. It is empty for any other key."""
    found = _UNIT_OF.fullmatch(name)
    return found[1] if found else ""


def is_used(name: str) -> bool:
    """Tell whether a key gives a field that BEACON uses, or the unit of one."""
    return bool(field_for(unit_subject(name) or name))


def is_record(keys: Iterable[str]) -> bool:
    """Tell whether these are the keys of a flat record: one must be a designator such as `SAT1_OBJECT_DESIGNATOR`."""
    return any(map(_is_designator_key, keys))


@lru_cache(maxsize=8192)
def _is_designator_key(key: str) -> bool:
    return field_for(heading_key(key)).endswith("OBJECT_DESIGNATOR")


def as_table(records: list[dict]) -> pd.DataFrame:
    """Return the records as a table of text, indexed from 1, with only the keys that BEACON uses."""
    headings = {key: heading_key(key) for key in set().union(*records) if is_used(heading_key(key))}
    rows = [
        {headings[key]: as_text(value) for key, value in record.items() if key in headings and value is not None}
        for record in records
    ]
    return pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype="str")


def record_text(record: dict) -> str:
    return json.dumps(record, default=str)


def is_quantity(value: dict) -> bool:
    """Tell whether a JSON object is a single value, such as `{"value": 90, "units": "m"}`."""
    return (
        "value" in value
        and not any(isinstance(part, dict | list) or field_for(key) for key, part in value.items())
        and len(str(value["value"])) < 40
    )


def as_text(value: object) -> str:
    """Return a JSON value as KVN would print it."""
    if isinstance(value, list):
        value = " ".join(map(str, value))
    elif isinstance(value, dict) and is_quantity(value):
        unit = value.get("units") or value.get("unit")
        value = f"{value['value']} [{unit}]" if unit and value["value"] is not None else value["value"]
    # JSON can hold a lone surrogate, which is not valid UTF-8.
    return str(value).encode(errors="replace").decode()


def raw_fields(records: pd.DataFrame) -> pd.DataFrame:
    """Rename a table's columns to fields, attach units from their own columns, and mark `cdm_public` summaries."""
    columns: dict[str, pd.Series] = {}
    by_heading = records.rename(columns=heading_key)
    units = {unit_subject(name): name for name in by_heading}
    for name, values in by_heading.items():
        field = field_for(name)
        if "comment" in name:  # "Exclusion Volume Radius = 5.0 [m]"
            values = values.astype("str").str.replace(r"^[^=:]*[=:]", "", regex=True)
        if field in NUMBER_FIELDS and name in units:
            values = _with_units(values, texts(by_heading, units[name]), NUMBER_FIELDS[field])
        if field == LIKE_AN_ORBIT:
            named = pd.Series(name, values.index, "str").where(clean_text(values).notna())
            columns[field] = join_text([columns[field], named], ", ") if field in columns else named
        elif field in (PC, LIKE_A_PC) and field in columns:
            first, second = columns[field].astype("str"), values.astype("str")
            columns[field] = (first + PC_SEPARATOR + second).fillna(first).fillna(second)
        elif field:
            columns[field] = columns[field].astype(object).fillna(values) if field in columns else values
    raw = pd.DataFrame(columns, index=records.index)
    if "CDM_ID" in raw:
        raw["MESSAGE_ID"] = raw.get("MESSAGE_ID", raw["CDM_ID"]).fillna(raw["CDM_ID"])
    if "sat_1_id" in by_heading and _PUBLIC_ONLY.intersection(str(name).strip().lower() for name in records):
        # One file may hold full messages beside the summaries.
        is_summary = clean_text(texts(by_heading, "sat1_object_designator")).isna()
        raw["SUMMARY_ONLY"] = np.where(is_summary, 1.0, np.nan)
        raw["ORIGINATOR"] = texts(raw, "ORIGINATOR").mask(is_summary, "Space-Track public")
    return raw


def _with_units(values: pd.Series, units: pd.Series, standard: str) -> pd.Series:
    """Append ` [unit]` to the values whose unit needs converting."""
    unusual = units.isin([unit for unit in units.unique() if unit and not can_ignore_unit(unit, standard)])
    if not unusual.any():
        return values
    text = clean_text(values)
    return text.mask(unusual, text + " [" + units + "]")
