"""The CDM keywords that BEACON uses, flat as in Space-Track (`TCA`, `SAT1_X`), and their checking."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from beacon_core.events.identity import UNKNOWN_DESIGNATORS, catalogue_numbers
from beacon_core.readers.units import to_quantities
from beacon_core.readers.values import to_ids, to_numbers, to_times, to_words
from beacon_core.schema import RTN, STATE_AXES, texts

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
# A keyword that BEACON does not know, and that could hold the Pc, is kept under this name.
PC, LIKE_A_PC = "COLLISION_PROBABILITY", "LIKE_A_PC"
# Either may come several times in one message. Its values are then joined by this.
BETWEEN_PCS = "\x1e"
# Cutting digits off any other Pc leaves it as high, or within its power of ten.
ZERO_AT_THE_END = re.compile(r"[^\d.+-]0([.,]0*)?\Z")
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
    LIKE_A_PC,
    *_both("OBJECT_DESIGNATOR", "NORAD_ID", "OBJECT_NAME", "OBJECT_TYPE", "EPHEMERIS_NAME", "REF_FRAME", "SIZE_CLASS"),
    *_both("OPERATOR_ORGANIZATION", *CONTACT, "MANEUVERABLE", "ORBIT_CENTER", "COVARIANCE_METHOD"),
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
_ALIASES |= dict.fromkeys(("PC", "COLLISIONPROBABILITIES", "PROBABILITYOFCOLLISION"), _bare(PC))
_PC_WORDS = re.compile(r"PROB|COLL?IS\w* ?(P|RISK|CHANCE|LIKEL|ODDS)|\bPO?C(\d|\b)")
_OTHER_THAN_THE_PC = re.compile(
    r"MAX|MINI|\bMIN\b|METHOD|MODEL|PERCENTILE|THRESH|LIMIT|LEVEL|SCREEN|SEFI|AREA|DILUT|PREV|\bLAST|ELLIPS"
)
# Two Pcs within this factor may be one, printed twice.
_ROUNDED = 1.01
_A_NUMBER = r"\d*[.,]?\d+(?:[eE][-+]?\d+)?(?![-\d])"


@lru_cache(maxsize=8192)
def field_name(key: str, section: int) -> str:
    """The field for a keyword met in the header (section 0) or under object 1 or 2; empty if it is not used.

    A prefix such as `SAT1_` or `OBJECT1_` names the object in any section.
    """
    words, key = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", key).upper(), _bare(key)
    if prefixed := _OBJECT_PREFIX.fullmatch(key):
        section, key = int(prefixed[1]), prefixed[2]
    key = _ALIASES.get(key, key)
    looks_like_a_pc = _PC_WORDS.search(words) and not _OTHER_THAN_THE_PC.search(words)
    return _KNOWN.get(f"SAT{section}{key}") or _KNOWN.get(key, LIKE_A_PC if looks_like_a_pc else "")


def add_fault(faults: np.ndarray, rows: np.ndarray, fault: str | list[str]) -> None:
    """Append to the fault text of the chosen rows."""
    if rows.any():
        faults[rows] = np.where(faults[rows] == "", "", faults[rows] + "; ") + np.array(fault, dtype=object)


def check_fields(raw: pd.DataFrame, decimal: str = ".") -> tuple[pd.DataFrame, list[tuple[int, str]]]:
    """Return the usable messages' typed fields, with `faults` and their place, and each refusal's file and cause."""
    raw = raw.reset_index(drop=True).reindex(columns=[*FIELDS, *_CARRIED, "repeated", "open_ended", "cut_short"])
    faults = np.full(len(raw), "", dtype=object)
    refusals = faults.copy()
    # A message gives few of the fields, and a batch is often one message, so the others must cost nothing.
    given, no_text = set(raw.columns[raw.notna().to_numpy().any(axis=0)]), pd.Series(index=raw.index, dtype="str")
    fields = dict.fromkeys(TEXT_FIELDS, no_text) | dict.fromkeys(NUMBER_FIELDS, np.full(len(raw), np.nan))
    fields |= {name: (to_ids if name.endswith("_ID") else to_words)(raw[name]) for name in TEXT_FIELDS if name in given}
    fields[PC], unread = _stated_pcs(raw, faults, decimal)
    for name in [*(name for name in NUMBER_FIELDS if name in given - {PC}), *TIME_FIELDS]:
        if name in TIME_FIELDS:
            fields[name], unreadable = to_times(raw[name])
            bad, problem = unreadable.to_numpy(), "is not a valid, unambiguous time"
        else:
            parsed, unreadable = to_quantities(raw[name], NUMBER_FIELDS[name], decimal=decimal, slips=True)
            values = parsed.to_numpy()
            bad, problem = unreadable.to_numpy() | (np.abs(values) > 1e60), "is not a number"
            fields[name] = np.where(bad, np.nan, values)
        if bad.any():
            causes = [f"{name} '{str(value)[:40]}' {problem}" for value in raw[name][bad]]
            add_fault(refusals if name in ("TCA", "CREATION_DATE") else faults, bad, causes)
        if name in ("TCA", "CREATION_DATE"):
            add_fault(refusals, np.asarray(pd.isna(fields[name])) & ~bad, f"{name} is missing")
    repeated = raw["repeated"].notna().to_numpy()
    add_fault(refusals, repeated, [f"{name} appears twice with different values" for name in raw["repeated"][repeated]])
    says_nothing = raw[["MISS_DISTANCE", "COLLISION_PROBABILITY", "SAT1_OBJECT_DESIGNATOR"]].isna().all(axis=1)
    cut_in_tca = (raw["open_ended"].eq(True) & says_nothing).to_numpy() & (refusals == "")
    add_fault(refusals, cut_in_tca, "it is cut short before it names an object or a Pc")
    for name in given.intersection(_both("OBJECT_DESIGNATOR", "NORAD_ID")):
        fields[name] = catalogue_numbers(to_ids(fields[name]))

    refused = refusals != ""
    causes = [f"message {at}: {cause}" for at, cause in zip(raw["position"][refused], refusals[refused], strict=True)]
    carried = {name: raw[name] for name in _CARRIED} | {
        name: raw[name].eq(True) for name in ("open_ended", "cut_short")
    }
    named = sum(_names_its_orbit(texts(raw, name), fields[name]) for name in _both("EPHEMERIS_NAME"))
    carried |= {"pc_unread": unread, "orbits_named": named}
    usable = pd.DataFrame({**fields, **carried, "faults": faults})
    usable = usable[~refused].reset_index(drop=True) if refused.any() else usable
    return usable, list(zip(raw["file"][refused], causes, strict=True))


def _names_its_orbit(given: pd.Series, ephemeris: pd.Series) -> np.ndarray:
    """Return 1 where an object names its ephemeris, or says NONE for the catalogue's orbit, and otherwise 0."""
    word = given.str.strip().str.upper().str.lstrip("0.")
    return ((word == "NONE") | (ephemeris.notna() & ~word.isin(UNKNOWN_DESIGNATORS))).to_numpy(dtype=float)


def _stated_pcs(raw: pd.DataFrame, faults: np.ndarray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the worst Pc that each message states, and whether it has one that could not be read."""
    stated = raw[PC].astype("str").str.split(BETWEEN_PCS).explode().astype("str").str.strip()
    row, stated = stated.index.to_numpy(), stated.reset_index(drop=True)
    in_a_list = np.zeros(len(stated), dtype=bool)
    for at in stated.index[stated.str.fullmatch(r"[\d.,eE+-]+(\s+[\d.,eE+-]+)+")]:
        stated[at], in_a_list[at] = _median(stated[at], str(raw.at[row[at], "COLLISION_PERCENTILE"]), decimal)
    values, bad = to_quantities(stated, "", decimal=decimal, slips=True)
    bad |= (values < 0) | (values > 1)
    is_nan = stated.str.upper().eq("NAN") & raw["SUMMARY_ONLY"].isna().to_numpy()[row]
    firsts = np.flatnonzero(np.diff(row, prepend=-1))
    pcs, lowest = (pick.reduceat(values.mask(bad).to_numpy(), firsts) for pick in (np.fmax, np.fmin))
    is_bad, is_nan, is_listed = (
        np.logical_or.reduceat(np.asarray(marks), firsts) for marks in (bad, is_nan, in_a_list)
    )
    has_another = _highest_lookalike(raw[LIKE_A_PC]) > _ROUNDED * pcs
    # Where no Pc is stated, such a field may be it, whatever it holds.
    has_another |= np.isnan(pcs) & to_words(raw[LIKE_A_PC]).notna().to_numpy()
    add_fault(
        faults,
        is_bad,
        [f"{PC} '{str(text)[:40].replace(BETWEEN_PCS, ' ')}' is not a probability" for text in raw[PC][is_bad]],
    )
    add_fault(faults, is_nan, "the stated Pc is NaN, so only BEACON's own Pc can count")
    add_fault(faults, has_another, "a field that BEACON does not know looks like a Pc")
    add_fault(faults, is_listed, "it lists several Pcs and no median, so the highest counts")
    add_fault(faults, pcs > _ROUNDED * lowest, "it states two Pcs, so the higher counts")
    return pcs, is_bad | is_nan | has_another


def _highest_lookalike(values: pd.Series) -> np.ndarray:
    """Return the highest probability among each message's unknown fields that are named like a Pc, or 0."""
    highest = np.zeros(len(values))
    for row, text in values.dropna().items():
        for number, percent in re.findall(rf"(?:^|{BETWEEN_PCS})[ <>~+\"']*({_A_NUMBER}) *(%?)", str(text)):
            size = float(number.replace(",", ".")) / (100 if percent else 1)
            highest[row] = max(highest[row], size if size <= 1 else 0)
    return highest


def _median(listed: str, percentiles: str, decimal: str) -> tuple[str, bool]:
    """Pick from a Pc for each of some percentiles: the median, or else the next above it. True if it is a guess."""
    pcs = pd.Series(listed.split()).str.rstrip(",")
    values, bad = to_numbers(pcs, decimal=decimal)
    places = np.array(re.findall(r"\d+\.?\d*", percentiles), dtype=float)
    if not bad.any() and len(places) == len(values) and places.max() >= 50:
        return pcs[np.where(places >= 50, places, np.inf).argmin()], False
    if not bad.any() and values.max() < 1:  # otherwise it may be one number with a blank in it
        return pcs[values.idxmax()], True
    return listed, False
