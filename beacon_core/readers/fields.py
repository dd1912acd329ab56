"""The CDM keywords that BEACON uses, flat as in Space-Track (`TCA`, `SAT1_X`), and their checking."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from beacon_core.readers.units import to_quantities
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
# With their units. These become the message table's columns of the same name.
ORBIT_FIT = {
    **dict.fromkeys(("RECOMMENDED_OD_SPAN", "ACTUAL_OD_SPAN"), "d"),
    **{"OBS_AVAILABLE": "", "OBS_USED": "", "RESIDUALS_ACCEPTED": "%", "WEIGHTED_RMS": ""},
    **{"CD_AREA_OVER_MASS": "m**2/kg", "CR_AREA_OVER_MASS": "m**2/kg", "SEDR": "W/kg"},
}
CONTACT = ("OPERATOR_CONTACT_POSITION", "OPERATOR_PHONE", "OPERATOR_EMAIL")


def _both(*keys: str) -> tuple[str, ...]:
    return tuple(f"{side}_{key}" for side in OBJECTS for key in keys)


_OBJECT_NUMBERS = {
    **{key: "km/s" if "DOT" in key else "km" for key in STATE},
    **{key: ("m**2", "m**2/s", "m**2/s**2")[key.count("DOT")] for key in COVARIANCE},
    **ORBIT_FIT,
    **{"AREA_PC": "m**2", "HBR": "m", "EXCLUSION_VOLUME_RADIUS": "m"},
}
# With the standard's unit for each.
NUMBER_FIELDS = {
    **{"MISS_DISTANCE": "m", "RELATIVE_SPEED": "m/s", "COLLISION_PROBABILITY": "", "SUMMARY_ONLY": ""},
    **{key: "m" if "POSITION" in key else "m/s" for key in RELATIVE_STATE},
    **{"HBR": "m", "EFFECTIVE_HBR": "m"},
    **{f"{side}_{key}": unit for side in OBJECTS for key, unit in _OBJECT_NUMBERS.items()},
}
TIME_FIELDS = ("CREATION_DATE", "TCA", *_both("TIME_LASTOB_END"))
TEXT_FIELDS = (
    *("ORIGINATOR", "MESSAGE_ID", "CONJUNCTION_ID", "COLLISION_PROBABILITY_METHOD", "COLLISION_PERCENTILE"),
    *_both("OBJECT_DESIGNATOR", "NORAD_ID", "OBJECT_NAME", "OBJECT_TYPE", "EPHEMERIS_NAME", "REF_FRAME", "SIZE_CLASS"),
    *_both("OPERATOR_ORGANIZATION", *CONTACT, "MANEUVERABLE", "ORBIT_CENTER"),
)
FIELDS = (*NUMBER_FIELDS, *TIME_FIELDS, *TEXT_FIELDS)
_CARRIED = ("file", "position", "text")
_SYNONYMS = {
    "CONJUNCTION_ID": ("EVENT_ID",),
    "NORAD_ID": ("NORAD_CAT_ID", "NORAD_CATALOG_NUMBER", "CATALOG_NUMBER", "SATCAT_ID"),
    "HBR": ("OPERATOR_HARD_BODY_RADIUS", "HARD_BODY_RADIUS", "OBJECT_RADIUS"),
    "EFFECTIVE_HBR": (),
    "EXCLUSION_VOLUME_RADIUS": (),
}
_OBJECT_PREFIX = re.compile(r"(?:SAT|OBJECT)([12])(.+)")


def _bare(key: str) -> str:
    """The standard ignores case, and takes an underscore for a blank. JSON often leaves both out."""
    return re.sub(r"[\s_\ufeff-]+", "", key).upper()


_KNOWN = {_bare(name): name for name in FIELDS}
# Version 1 has no keywords for these, so providers also put them in comments.
_ALIASES = {
    _bare(place + synonym): _bare(key)
    for key, synonyms in _SYNONYMS.items()
    for synonym in (key, *synonyms)
    for place in ("", "COMMENT", "USER_DEFINED")
} | {"REFERENCEFRAME": "REFFRAME", "ORBITCENTRE": "ORBITCENTER"}


@lru_cache(maxsize=8192)
def field_name(key: str, section: int) -> str:
    """The field for a keyword met in the header (section 0) or under object 1 or 2; empty if it is not used.

    A prefix such as `SAT1_` or `OBJECT1_` names the object in any section.
    """
    key = _bare(key)
    if prefixed := _OBJECT_PREFIX.fullmatch(key):
        section, key = int(prefixed[1]), prefixed[2]
    key = _ALIASES.get(key, key)
    return _KNOWN.get(f"SAT{section}{key}") or _KNOWN.get(key, "")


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
    raw["COLLISION_PROBABILITY"] = _one_pc(raw, faults, decimal)
    for name in (*NUMBER_FIELDS, *TIME_FIELDS):
        if name in TIME_FIELDS:
            fields[name], unreadable = to_times(raw[name])
            bad, problem = unreadable.to_numpy(), "is not a valid, unambiguous time"
        else:
            parsed, unreadable = to_quantities(raw[name], NUMBER_FIELDS[name], decimal=decimal)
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


def _one_pc(raw: pd.DataFrame, faults: np.ndarray, decimal: str) -> pd.Series:
    """Version 2 may list a Pc for each of some percentiles. The median counts, or else the next above it."""
    pcs = raw["COLLISION_PROBABILITY"]
    if pd.api.types.is_numeric_dtype(pcs):
        return pcs
    pcs = pcs.astype("str").str.strip()
    is_nan = pcs.str.upper().eq("NAN") & raw["SUMMARY_ONLY"].isna()
    add_fault(faults, is_nan.to_numpy(), "the stated Pc is NaN, so only BEACON's own Pc can count")
    unexplained = np.zeros(len(raw), dtype=bool)
    for row in pcs.index[pcs.str.fullmatch(r"[\d.,eE+-]+(\s+[\d.,eE+-]+)+")]:
        listed = pd.Series(pcs[row].split()).str.rstrip(",")
        values, bad = to_numbers(listed, decimal=decimal)
        percentiles = np.array(re.findall(r"\d+\.?\d*", str(raw.at[row, "COLLISION_PERCENTILE"])), dtype=float)
        if bad.any():
            continue
        if len(percentiles) == len(values) and percentiles.max() >= 50:
            pcs[row] = listed[np.where(percentiles >= 50, percentiles, np.inf).argmin()]
        elif values.max() < 1:  # otherwise it may be one number with a blank in it
            pcs[row], unexplained[row] = listed[values.idxmax()], True
    add_fault(faults, unexplained, "it lists several Pcs and no median, so the highest counts")
    return pcs
