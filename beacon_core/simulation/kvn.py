"""Simulated CDM fields as CCSDS KVN."""

import pandas as pd

from beacon_core.readers.cdm.fields import COVARIANCE, OBJECTS, STATE

_UNITS = {"MISS_DISTANCE": "m", "RELATIVE_SPEED": "m/s", "HBR": "m", "AREA_PC": "m**2"}
_UNITS |= {key: "km/s" if "DOT" in key else "km" for key in STATE}
_UNITS |= {key: ("m**2", "m**2/s", "m**2/s**2")[key.count("DOT")] for key in COVARIANCE}
_HEADER = ("CREATION_DATE", "ORIGINATOR", "MESSAGE_ID", "CONJUNCTION_ID", "TCA", "MISS_DISTANCE", "RELATIVE_SPEED")
_OBJECT = (
    *("OBJECT_DESIGNATOR", "CATALOG_NAME", "OBJECT_NAME", "INTERNATIONAL_DESIGNATOR", "OBJECT_TYPE"),
    *("OPERATOR_ORGANIZATION", "OPERATOR_EMAIL", "EPHEMERIS_NAME"),
    *("COVARIANCE_METHOD", "MANEUVERABLE", "REF_FRAME", "TIME_LASTOB_END", "RECOMMENDED_OD_SPAN", "ACTUAL_OD_SPAN"),
    *("OBS_AVAILABLE", "OBS_USED", "RESIDUALS_ACCEPTED", "WEIGHTED_RMS", "AREA_PC", "HBR", "CD_AREA_OVER_MASS"),
    *("CR_AREA_OVER_MASS", "SEDR", *STATE, *COVARIANCE),
)
# The standard requires these, and they are the same in every simulated message.
_FIXED = {"CATALOG_NAME": "SATCAT", "INTERNATIONAL_DESIGNATOR": "UNKNOWN", "COVARIANCE_METHOD": "CALCULATED"}


def to_kvn(fields: pd.DataFrame) -> list[str]:
    """One text a message. Numbers keep every digit, so reading them back gives the same table."""
    count, fields = len(fields), fields.fillna({f"{side}_EPHEMERIS_NAME": "NONE" for side in OBJECTS})
    lines = [["CCSDS_CDM_VERS = 2.0\nCOMMENT Simulated. These objects do not exist.\n"] * count]
    lines += [_lines(key, fields[key]) for key in _HEADER]
    for side in OBJECTS:
        lines.append([f"OBJECT = OBJECT{side[-1]}\n"] * count)
        for key in _OBJECT:
            lines.append(
                [f"{key} = {_FIXED[key]}\n"] * count if key in _FIXED else _lines(key, fields[f"{side}_{key}"])
            )
    return ["".join(message) for message in zip(*lines, strict=True)]


def _lines(key: str, values: pd.Series) -> list[str]:
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.strftime("%Y-%m-%dT%H:%M:%S.000")
    text = values.astype("str").str.removesuffix(".0")
    return (f"{key} = " + text + (f" [{_UNITS[key]}]\n" if key in _UNITS else "\n")).fillna("").tolist()
