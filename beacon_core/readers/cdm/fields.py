"""The CDM keywords that BEACON uses, and the parsing and checking of their values.

Fields have flat names as in Space-Track: `TCA` in the header, and `SAT1_X` for the first object's `X`. A bad value is
either a fault, which is recorded on the message, or a refusal, which drops the message.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from beacon_core.events.identity import UNKNOWN_DESIGNATORS, catalogue_numbers
from beacon_core.readers.values import to_ids, to_names, to_numbers, to_quantities, to_times
from beacon_core.schema import RTN, STATE_AXES, texts

# Each object's prefix in field names, and in the message table (target and chaser).
OBJECTS = {"SAT1": "t", "SAT2": "c"}
STATE = ("X", "Y", "Z", "X_DOT", "Y_DOT", "Z_DOT")
# The keywords of the lower triangle, such as CT_R, with their row and column.
COVARIANCE = {
    f"C{row}_{column}".upper(): (i, j)
    for i, row in enumerate(STATE_AXES)
    for j, column in enumerate(STATE_AXES[: i + 1])
}
RELATIVE_STATE = tuple(f"RELATIVE_{what}_{axis.upper()}" for what in ("POSITION", "VELOCITY") for axis in RTN)
# Orbit determination keywords and their units. They become the message table's columns of the same name.
ORBIT_FIT = {
    **dict.fromkeys(("RECOMMENDED_OD_SPAN", "ACTUAL_OD_SPAN"), "d"),
    **{"OBS_AVAILABLE": "", "OBS_USED": "", "RESIDUALS_ACCEPTED": "%", "WEIGHTED_RMS": ""},
    **{"CD_AREA_OVER_MASS": "m**2/kg", "CR_AREA_OVER_MASS": "m**2/kg", "SEDR": "W/kg"},
}
PC = "COLLISION_PROBABILITY"
# The field for any unknown keyword whose name suggests that it holds a Pc.
LIKE_A_PC = "LIKE_A_PC"
# The same for a state or a covariance, and for the provider. These matter only if the standard's keywords are absent.
# LIKE_AN_ORBIT holds the keywords' names, since their values are of no use.
LIKE_AN_ORBIT, LIKE_AN_ORIGINATOR = "LIKE_AN_ORBIT", "LIKE_AN_ORIGINATOR"
LOOKALIKES = (LIKE_A_PC, LIKE_AN_ORBIT, LIKE_AN_ORIGINATOR)
# PC and LIKE_A_PC may occur several times in one message. Its values are then joined by this character.
PC_SEPARATOR = "\x1e"
# Truncation is dangerous only if it leaves a Pc of 0, as 0.00 from 0.0012. Any other Pc keeps or raises its magnitude.
ENDS_IN_ZERO = re.compile(r"[^\d.+-]0([.,]0*)?\Z")
CONTACT = ("OPERATOR_CONTACT_POSITION", "OPERATOR_PHONE", "OPERATOR_EMAIL")


def _both(*keys: str) -> tuple[str, ...]:
    return tuple(f"{side}_{key}" for side in OBJECTS for key in keys)


_OBJECT_NUMBERS = {
    **{key: "km/s" if "DOT" in key else "km" for key in STATE},
    **{key: ("m**2", "m**2/s", "m**2/s**2")[key.count("DOT")] for key in COVARIANCE},
    **ORBIT_FIT,
    **{"AREA_PC": "m**2", "HBR": "m", "EXCLUSION_VOLUME_RADIUS": "m"},
}
# The numeric fields, with the unit that the standard gives each.
NUMBER_FIELDS = {
    **{"MISS_DISTANCE": "m", "RELATIVE_SPEED": "m/s", "COLLISION_PROBABILITY": "", "SUMMARY_ONLY": ""},
    **{key: "m" if "POSITION" in key else "m/s" for key in RELATIVE_STATE},
    **{"HBR": "m", "EFFECTIVE_HBR": "m"},
    **{f"{side}_{key}": unit for side in OBJECTS for key, unit in _OBJECT_NUMBERS.items()},
}
TIME_FIELDS = ("CREATION_DATE", "TCA", *_both("TIME_LASTOB_END"))
TEXT_FIELDS = (
    *("ORIGINATOR", "MESSAGE_ID", "CONJUNCTION_ID", "COLLISION_PROBABILITY_METHOD", "COLLISION_PERCENTILE"),
    *LOOKALIKES,
    *_both("OBJECT_DESIGNATOR", "NORAD_ID", "OBJECT_NAME", "OBJECT_TYPE", "EPHEMERIS_NAME", "REF_FRAME", "SIZE_CLASS"),
    *_both("OPERATOR_ORGANIZATION", *CONTACT, "MANEUVERABLE", "ORBIT_CENTER", "COVARIANCE_METHOD"),
)
FIELDS = (*NUMBER_FIELDS, *TIME_FIELDS, *TEXT_FIELDS)
_ORBIT_FIELDS = _both(*STATE, *COVARIANCE)
_PROVENANCE = ("file", "position", "text")
_TRUNCATION = ("no_line_end", "cut_short")
_SYNONYMS = {
    "CONJUNCTION_ID": ("EVENT_ID",),
    "NORAD_ID": ("NORAD_CAT_ID", "NORAD_CATALOG_NUMBER", "CATALOG_NUMBER", "SATCAT_ID"),
    "HBR": ("OPERATOR_HARD_BODY_RADIUS", "HARD_BODY_RADIUS", "OBJECT_RADIUS"),
    "EFFECTIVE_HBR": (),
    "EXCLUSION_VOLUME_RADIUS": (),
}
_OBJECT_PREFIX = re.compile(r"(?:SAT|OBJECT)([12])(.+)")


def _compact(key: str) -> str:
    """Return a keyword in upper case without separators, so that `missDistance` matches `MISS_DISTANCE`."""
    return re.sub(r"[\s_\ufeff-]+", "", key).upper()


_KNOWN = {_compact(name): name for name in FIELDS}
# Version 1 of the standard has no keywords for _SYNONYMS, so providers also give them as comments or user-defined keys.
_ALIASES = {
    _compact(place + synonym): _compact(key)
    for key, synonyms in _SYNONYMS.items()
    for synonym in (key, *synonyms)
    for place in ("", "COMMENT", "USER_DEFINED")
} | {"REFERENCEFRAME": "REFFRAME", "ORBITCENTRE": "ORBITCENTER", "EPHEMERIS": "EPHEMERISNAME"}
_ALIASES |= dict.fromkeys(("PC", "COLLISIONPROBABILITIES", "PROBABILITYOFCOLLISION"), _compact(PC))
_PC_WORDS = re.compile(r"PROB|COLL?IS\w* ?(P|RISK|CHANCE|LIKEL|ODDS)|\bPO?C(\d|\b)")
_OTHER_THAN_THE_PC = re.compile(
    r"MAX|MINI|\bMIN\b|METHOD|MODEL|PERCENTILE|THRESH|LIMIT|LEVEL|SCREEN|SEFI|AREA|DILUT|PREV|\bLAST|ELLIPS"
)
_ORBIT_WORDS = re.compile(
    r"^(?!COMMENT|.*\b(?:RELATIVE|SCREEN|CONTACT|UNITS?)\b)"
    r".*\b(?:[XYZ] ?DOT|C[RTNXYZ](?:DOT)? [RTNXYZ]|CSIG3EIGVEC3|STATE VECTOR|POSITION|VELOCITY|COVARIANCE( MATRIX)?$)\b"
)
# Two Pcs within this factor may be one, printed twice.
_PC_ROUNDING_FACTOR = 1.01
_KEYS_NAMED = 8
_A_NUMBER = r"\d*[.,]?\d+(?:[eE][-+]?\d+)?(?![-\d])"


@lru_cache(maxsize=8192)
def field_name(key: str, section: int) -> str:
    """Return the field for a keyword in the header (section 0) or under object 1 or 2; empty if it is not used.

    A prefix such as `SAT1_` or `OBJECT1_` names the object in any section.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", key).upper()
    key = _compact(key)
    if prefixed := _OBJECT_PREFIX.fullmatch(key):
        section, key = int(prefixed[1]), prefixed[2]
    key = _ALIASES.get(key, key)
    return _KNOWN.get(f"SAT{section}{key}") or _KNOWN.get(key) or _lookalike(words)


def _lookalike(words: str) -> str:
    """Return the field for an unknown keyword whose words suggest something that must not be overlooked, or ""."""
    if _PC_WORDS.search(words) and not _OTHER_THAN_THE_PC.search(words):
        return LIKE_A_PC
    if words in ("PROVIDER", "ISSUER"):
        return LIKE_AN_ORIGINATOR
    return LIKE_AN_ORBIT if _ORBIT_WORDS.search(words) else ""


def looks_like_an_orbit(key: str) -> bool:
    """Tell whether a key, or the last part of a dotted one, is named like a part of a state or a covariance."""
    return any(field_name(part, 1) in (LIKE_AN_ORBIT, *_ORBIT_FIELDS) for part in (key, key.rpartition(".")[2]))


def describe_unknown_orbit(keys: Iterable[str]) -> str:
    named = list(dict.fromkeys(key.strip()[:40] for key in keys))
    more = f" and {len(named) - _KEYS_NAMED} more" if len(named) > _KEYS_NAMED else ""
    return (
        f"these keys look like a state or a covariance, and were not understood: {', '.join(named[:_KEYS_NAMED])}{more}"
    )


def add_fault(faults: np.ndarray, rows: np.ndarray, fault: str | list[str]) -> None:
    """Append to `faults` in place where the mask `rows` is true: one text for all, or a list with one for each."""
    if rows.any():
        faults[rows] = np.where(faults[rows] == "", "", faults[rows] + "; ") + np.array(fault, dtype=object)


def check_fields(raw: pd.DataFrame, decimal: str = ".") -> tuple[pd.DataFrame, list[tuple[int, str, str]]]:
    """Parse raw fields. Return the usable messages, and the file, cause and text of each that is refused.

    A message is refused if it lacks a valid TCA or creation time, gives a keyword two values, or is truncated before
    it says anything. The others have all FIELDS, in the standard's units, and name any bad values in `faults`.
    """
    raw = raw.reset_index(drop=True).reindex(columns=[*FIELDS, *_PROVENANCE, "repeated", *_TRUNCATION])
    faults = np.full(len(raw), "", dtype=object)
    refusals = faults.copy()
    # A message gives few of the fields, and a batch is often one message, so absent fields are not parsed.
    given = set(raw.columns[raw.notna().to_numpy().any(axis=0)])
    fields = dict.fromkeys(TEXT_FIELDS, pd.Series(index=raw.index, dtype="str"))
    fields |= dict.fromkeys(NUMBER_FIELDS, np.full(len(raw), np.nan))
    fields |= {name: (to_ids if name.endswith("_ID") else to_names)(raw[name]) for name in TEXT_FIELDS if name in given}
    for name in given.intersection(_both("OBJECT_DESIGNATOR", "NORAD_ID")):
        fields[name] = catalogue_numbers(to_ids(fields[name]))
    if LIKE_AN_ORIGINATOR in given:
        fields["ORIGINATOR"] = fields["ORIGINATOR"].fillna(fields[LIKE_AN_ORIGINATOR])
    fields[PC], pc_unread = _stated_pcs(raw, faults, decimal)

    orbit_unread = np.zeros(len(raw), dtype=bool)
    for name, (parsed, bad) in _parsed_numbers(raw, given, decimal).items():
        fields[name] = np.where(bad, np.nan, parsed)
        if bad.any():
            orbit_unread |= bad & (name in _ORBIT_FIELDS)
            has_unit, unit = raw[name].astype("str").str.contains("[", regex=False).to_numpy(), NUMBER_FIELDS[name]
            _report_bad_values(faults, raw, name, bad & ~has_unit, "is not a number")
            _report_bad_values(faults, raw, name, bad & has_unit, f"cannot be converted to {unit or 'a number'}")
    for name in TIME_FIELDS:
        fields[name], unreadable = to_times(raw[name])
        bad = unreadable.to_numpy()
        is_required = name in ("TCA", "CREATION_DATE")
        _report_bad_values(refusals if is_required else faults, raw, name, bad, "is not a valid, unambiguous time")
        if is_required:
            add_fault(refusals, np.asarray(pd.isna(fields[name])) & ~bad, f"{name} is missing")

    repeated = raw["repeated"].notna().to_numpy()
    add_fault(refusals, repeated, [f"{name} appears twice with different values" for name in raw["repeated"][repeated]])
    says_nothing = raw[["MISS_DISTANCE", PC, "SAT1_OBJECT_DESIGNATOR"]].isna().all(axis=1)
    cut_in_tca = (raw["no_line_end"].eq(True) & says_nothing).to_numpy() & (refusals == "")
    add_fault(refusals, cut_in_tca, "it is cut short before it names an object or a Pc")
    refused = refusals != ""
    causes = [f"message {at}: {cause}" for at, cause in zip(raw["position"][refused], refusals[refused], strict=True)]

    fields |= {name: raw[name] for name in _PROVENANCE} | {name: raw[name].eq(True) for name in _TRUNCATION}
    orbits_named = sum(_names_its_orbit(texts(raw, name), fields[name]) for name in _both("EPHEMERIS_NAME"))
    found = {"pc_unread": pc_unread, "orbit_unread": orbit_unread, "orbits_named": orbits_named, "faults": faults}
    usable = pd.DataFrame(fields | found)
    usable = usable[~refused].reset_index(drop=True) if refused.any() else usable
    return usable, list(zip(raw["file"][refused], causes, texts(raw, "text")[refused], strict=True))


def _parsed_numbers(raw: pd.DataFrame, given: set[str], decimal: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the values and the bad cells of each given field of numbers but the Pc, in the standard's order.

    Fields of one unit are parsed together, since each call costs more than the few messages of a live feed do.
    """
    names = [name for name in NUMBER_FIELDS if name in given and name != PC]
    found: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    for unit in {NUMBER_FIELDS[name] for name in names}:
        alike = [name for name in names if NUMBER_FIELDS[name] == unit]
        cells = pd.concat([raw[name] for name in alike], ignore_index=True)
        parsed, unreadable = to_quantities(cells, unit, decimal=decimal, ignore_wrong_unit=True)
        values = parsed.to_numpy().reshape(len(alike), -1)
        bad = unreadable.to_numpy().reshape(len(alike), -1) | (np.abs(values) > 1e60)
        found |= {name: (values[place], bad[place]) for place, name in enumerate(alike)}
    return {name: found[name] for name in names}


def _report_bad_values(faults: np.ndarray, raw: pd.DataFrame, name: str, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        add_fault(faults, bad, [f"{name} '{str(value)[:40]}' {problem}" for value in raw[name][bad]])


def _names_its_orbit(given: pd.Series, ephemeris: pd.Series) -> np.ndarray:
    """Return 1 where an object names its ephemeris, or says NONE for the catalogue's orbit, and otherwise 0."""
    word = given.str.strip().str.upper().str.lstrip("0.")
    return ((word == "NONE") | (ephemeris.notna() & ~word.isin(UNKNOWN_DESIGNATORS))).to_numpy(dtype=float)


def _stated_pcs(raw: pd.DataFrame, faults: np.ndarray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the highest Pc that each message states, and whether it may state another that could not be read."""
    # One entry for each stated Pc. `row` is its message.
    stated = raw[PC].astype("str").str.split(PC_SEPARATOR).explode().astype("str").str.strip()
    row, stated = stated.index.to_numpy(), stated.reset_index(drop=True)
    no_median = np.zeros(len(stated), dtype=bool)
    for at in stated.index[stated.str.fullmatch(r"[\d.,eE+-]+(\s+[\d.,eE+-]+)+")]:
        stated[at], no_median[at] = _pick_median_pc(stated[at], str(raw.at[row[at], "COLLISION_PERCENTILE"]), decimal)
    values, bad = to_quantities(stated, "", decimal=decimal, ignore_wrong_unit=True)
    bad |= (values < 0) | (values > 1)
    nan = stated.str.upper().eq("NAN") & raw["SUMMARY_ONLY"].isna().to_numpy()[row]

    # From here on, one entry for each message.
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    valid = values.mask(bad).to_numpy()
    highest, lowest = np.fmax.reduceat(valid, starts), np.fmin.reduceat(valid, starts)
    is_bad, is_nan, is_list = (np.logical_or.reduceat(np.asarray(mask), starts) for mask in (bad, nan, no_median))
    has_another = _highest_lookalike(raw[LIKE_A_PC]) > _PC_ROUNDING_FACTOR * highest
    # If no Pc is stated, an unknown field that is named like one may be the Pc, whatever it holds.
    has_another |= np.isnan(highest) & to_names(raw[LIKE_A_PC]).notna().to_numpy()

    quoted = [str(text)[:40].replace(PC_SEPARATOR, " ") for text in raw[PC][is_bad]]
    add_fault(faults, is_bad, [f"{PC} '{text}' is not a probability" for text in quoted])
    add_fault(faults, is_nan, "the stated Pc is NaN, so only BEACON's own Pc can count")
    add_fault(faults, has_another, "a field that BEACON does not know looks like a Pc")
    add_fault(faults, is_list, "it lists several Pcs and no median, so the highest counts")
    add_fault(faults, highest > _PC_ROUNDING_FACTOR * lowest, "it states two Pcs, so the higher counts")
    return highest, is_bad | is_nan | has_another


def _highest_lookalike(values: pd.Series) -> np.ndarray:
    """Return the highest probability among each message's unknown fields that are named like a Pc, or 0."""
    highest = np.zeros(len(values))
    for row, text in values.dropna().items():
        for number, percent in re.findall(rf"(?:^|{PC_SEPARATOR})[ <>~+\"']*({_A_NUMBER}) *(%?)", str(text)):
            size = float(number.replace(",", ".")) / (100 if percent else 1)
            highest[row] = max(highest[row], size if size <= 1 else 0)
    return highest


def _pick_median_pc(listed: str, percentiles: str, decimal: str) -> tuple[str, bool]:
    """Pick one Pc from a list with one per percentile. Also return whether the highest had to be taken.

    The pick is the Pc at the lowest percentile from 50 up: of percentiles 25, 60 and 90, the second. If the percentiles
    do not match the list, it is the highest Pc. A list that cannot be parsed is returned as it is.
    """
    pcs = pd.Series(listed.split()).str.rstrip(",")
    values, bad = to_numbers(pcs, decimal=decimal)
    places = np.array(re.findall(r"\d+\.?\d*", percentiles), dtype=float)
    if not bad.any() and len(places) == len(values) and places.max() >= 50:
        return pcs[np.where(places >= 50, places, np.inf).argmin()], False
    if not bad.any() and values.max() < 1:  # otherwise it may be one number with a blank in it
        return pcs[values.idxmax()], True
    return listed, False
