"""The CDM keywords that BEACON uses, flat as in Space-Track (`TCA`, `SAT1_X`), and their checking."""

import numpy as np
import pandas as pd

from beacon_core.readers.values import to_ids, to_numbers, to_times, to_words
from beacon_core.schema import RTN, STATE_AXES

OBJECTS = {"SAT1": "t", "SAT2": "c"}
STATE = ("X", "Y", "Z", "X_DOT", "Y_DOT", "Z_DOT")
COVARIANCE = {
    f"C{row}_{column}".upper(): (i, j)
    for i, row in enumerate(STATE_AXES)
    for j, column in enumerate(STATE_AXES[: i + 1])
}
RELATIVE_STATE = tuple(f"RELATIVE_{what}_{axis.upper()}" for what in ("POSITION", "VELOCITY") for axis in RTN)
# These become the message table's columns of the same name.
ORBIT_FIT = (
    *("RECOMMENDED_OD_SPAN", "ACTUAL_OD_SPAN", "OBS_AVAILABLE", "OBS_USED", "RESIDUALS_ACCEPTED", "WEIGHTED_RMS"),
    *("CD_AREA_OVER_MASS", "CR_AREA_OVER_MASS", "SEDR"),
)
CONTACT = ("OPERATOR_CONTACT_POSITION", "OPERATOR_PHONE", "OPERATOR_EMAIL")


def _both(*keys: str) -> tuple[str, ...]:
    return tuple(f"{side}_{key}" for side in OBJECTS for key in keys)


NUMBER_FIELDS = (
    *("MISS_DISTANCE", "RELATIVE_SPEED", *RELATIVE_STATE, "COLLISION_PROBABILITY", "SUMMARY_ONLY"),
    *("HBR", "EFFECTIVE_HBR"),
    *_both(*STATE, *COVARIANCE, *ORBIT_FIT, "AREA_PC", "HBR", "EXCLUSION_VOLUME_RADIUS"),
)
TIME_FIELDS = ("CREATION_DATE", "TCA", *_both("TIME_LASTOB_END"))
TEXT_FIELDS = (
    *("ORIGINATOR", "MESSAGE_ID", "CONJUNCTION_ID", "COLLISION_PROBABILITY_METHOD"),
    *_both("OBJECT_DESIGNATOR", "NORAD_ID", "OBJECT_NAME", "OBJECT_TYPE", "EPHEMERIS_NAME", "REF_FRAME", "SIZE_CLASS"),
    *_both("OPERATOR_ORGANIZATION", *CONTACT, "MANEUVERABLE"),
)
FIELDS = (*NUMBER_FIELDS, *TIME_FIELDS, *TEXT_FIELDS)
_CARRIED = ("file", "position", "text")
_KNOWN = frozenset(FIELDS)
_ALIASES = {
    "EVENT_ID": "CONJUNCTION_ID",
    "COMMENT_EVENT_ID": "CONJUNCTION_ID",
    "COMMENT_CONJUNCTION_ID": "CONJUNCTION_ID",
    **{
        f"{comment}{key}": "NORAD_ID"
        for comment in ("", "COMMENT_")
        for key in ("NORAD_ID", "NORAD_CAT_ID", "NORAD_CATALOG_NUMBER", "CATALOG_NUMBER", "SATCAT_ID")
    },
    "COMMENT_HBR": "HBR",
    "COMMENT_EFFECTIVE_HBR": "EFFECTIVE_HBR",
    "USER_DEFINED_EFFECTIVE_HBR": "EFFECTIVE_HBR",
    "COMMENT_OPERATOR_HARD_BODY_RADIUS": "HBR",
    "COMMENT_EXCLUSION_VOLUME_RADIUS": "EXCLUSION_VOLUME_RADIUS",
}


def field_name(key: str, section: int) -> str:
    """The field for a keyword met in the header (section 0) or under object 1 or 2; empty if it is not used."""
    key = _ALIASES.get(key, key)
    return next((name for name in (f"SAT{section}_{key}", key) if name in _KNOWN), "")


def add_fault(faults: np.ndarray, rows: np.ndarray, fault: str | list[str]) -> None:
    """Append to the fault text of the chosen rows."""
    if rows.any():
        faults[rows] = np.where(faults[rows] == "", "", faults[rows] + "; ") + np.array(fault, dtype=object)


def check_fields(raw: pd.DataFrame, decimal: str = ".") -> tuple[pd.DataFrame, list[tuple[int, str]]]:
    """Typed fields of the usable messages, with `faults` and their place; and the file and cause of each refusal."""
    raw = raw.reindex(columns=[*FIELDS, *_CARRIED, "repeated", "open_ended", "maybe_cut"]).reset_index(drop=True)
    faults = np.full(len(raw), "", dtype=object)
    refusals = faults.copy()
    fields = {name: (to_ids if name.endswith("_ID") else to_words)(raw[name]) for name in TEXT_FIELDS}
    for name in (*NUMBER_FIELDS, *TIME_FIELDS):
        if name in TIME_FIELDS:
            fields[name], unreadable = to_times(raw[name])
            bad, problem = unreadable.to_numpy(), "is not a valid, unambiguous time"
        else:
            parsed, unreadable = to_numbers(raw[name], decimal=decimal)
            values = parsed.to_numpy()
            bad, problem = unreadable.to_numpy() | (np.abs(values) > 1e60), "is not a number"
            if name == "COLLISION_PROBABILITY":
                bad, problem = bad | (values < 0) | (values > 1), "is not a probability"
            fields[name] = np.where(bad, np.nan, values)
        if bad.any():
            causes = [f"{name} '{str(value)[:40]}' {problem}" for value in raw[name][bad]]
            add_fault(refusals if name in ("TCA", "CREATION_DATE") else faults, bad, causes)
        if name in ("TCA", "CREATION_DATE"):
            add_fault(refusals, fields[name].isna().to_numpy() & ~bad, f"{name} is missing")
    repeated = raw["repeated"].notna().to_numpy()
    add_fault(refusals, repeated, [f"{name} appears twice with different values" for name in raw["repeated"][repeated]])
    says_nothing = raw[["MISS_DISTANCE", "COLLISION_PROBABILITY", "SAT1_OBJECT_DESIGNATOR"]].isna().all(axis=1)
    cut_in_tca = (raw["open_ended"].eq(True) & says_nothing).to_numpy() & (refusals == "")
    add_fault(refusals, cut_in_tca, "it is cut short before it names an object or a Pc")
    for name in _both("OBJECT_DESIGNATOR", "NORAD_ID"):
        fields[name] = to_ids(fields[name]).str.replace(r"^0+(\d+)$", r"\1", regex=True)

    refused = refusals != ""
    causes = [f"message {at}: {cause}" for at, cause in zip(raw["position"][refused], refusals[refused], strict=True)]
    carried = {name: raw[name] for name in _CARRIED} | {"maybe_cut": raw["maybe_cut"].eq(True)}
    usable = pd.DataFrame({**fields, **carried, "faults": faults})[~refused]
    return usable.reset_index(drop=True), list(zip(raw["file"][refused], causes, strict=True))
