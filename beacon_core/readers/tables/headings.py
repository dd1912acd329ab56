"""What a user's own heading says: which of BEACON's columns it surely is, and in which unit or order of dates."""

import re

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm.fields import PC, field_name
from beacon_core.readers.tables.description import DAY_FIRST, MONTH_FIRST, SCHEMA_NAMES, YEAR_FIRST
from beacon_core.readers.values import conversion_factor, heading_key, is_unit, normalised_heading

FIRST_OBJECT = r"(primary|prim?|target|asset|own|ours?|(sat|obj(ect)?) ?[1a]|1)"
SECOND_OBJECT = r"(secondary|sec|chaser|other|theirs?|threat|debris|(sat|obj(ect)?) ?[2b]|2)"
_COLUMNS_OF_KEYWORDS = {
    **{PC: "pc", "CREATION_DATE": "created", "TCA": "tca", "CONJUNCTION_ID": "event_id", "HBR": "radius"},
    **{keyword: keyword.lower() for keyword in ("MESSAGE_ID", "MISS_DISTANCE", "RELATIVE_SPEED")},
    **{
        f"SAT{number}_{keyword}": f"{side}_{column}"
        for number, side in ((1, "t"), (2, "c"))
        for keyword, column in (("OBJECT_DESIGNATOR", "id"), ("NORAD_ID", "id"), ("OBJECT_NAME", "name"))
    },
}
# Rows of two providers or ephemerides must not clear each other, so these columns are read under any likely heading.
_OTHER_HEADINGS = {
    "provider": r"\b(provider|originator|issuer|agency|(issued|screened) by)\b"
    r"(?!.*\b(pc|prob|message|ref|time|date|note))"
    r"|^(?!(radius|hbr|ephem|cov))(\w+ )?source( name| id)?$",
    "c_ephemeris": rf"^(?=.*\b(?:{SECOND_OBJECT}|c)\b).*\bephem\w*(?: name| file\w*| id| used| {SECOND_OBJECT})?$",
    "t_ephemeris": rf"\bephem\w*(?: name| file\w*| id| used| {FIRST_OBJECT})?$",
    "pc_method": r"\b(?:pc|poc|prob\w*) method$",
}

_BRACKETED = re.compile(r"[(\[{]([^()\[\]{}]+)[)\]}]")
_SPEED = re.compile(r"\b([ck]?m|ft)(?: per | ?/ ?| |p)?(s|sec|second|h|hr|hour)s?\b(?: ?\^?-1)?")
# Units and scalings that BEACON refuses instead of converting. NM, for one, may be nautical miles or nanometres.
_NOT_CONVERTED = re.compile(
    r"\b(nm|au|yds?|yards?|kft|kts?|knots?|mph|kph|kps|fps|pp[mb]|log\d*|ln|sigmas|radii|mille|thousands?|millions?|nautical)\b"
    r"|\d ?e ?[-+]?\d|\b10 ?(\^|\*\*|-)|\b1,?000|\b1 in\b|\(sigma\)|[\u2030\u00d7]|\bx ?10|\be-\d"
)


def standard_name(heading: str) -> str:
    """Return the column that a CCSDS keyword stands for, or "". It may follow its object, and end in a unit."""
    text = re.sub(r"[_( \[]+(k?m([/_]s)?|utc|%)[)\]]?$", "", heading_key(heading))
    if re.search(r"(^|\.)(\d+|prev\w*|prior|earlier|history)\.", text):  # in JSON, a part of an earlier message
        return ""
    *parents, key = re.sub("^(primary|secondary)_", r"\1.", text).split(".")
    sections = [number for number, side in ((1, FIRST_OBJECT), (2, SECOND_OBJECT)) if _names(side, parents)]
    return _COLUMNS_OF_KEYWORDS.get(field_name(key, sections[0] if sections else 0), "")


def _names(side: str, keys: list[str]) -> bool:
    return any(re.fullmatch(side, split_words(key)) for key in keys)


def column_meant(heading: str) -> str:
    """Return the provider's, an ephemeris's or the Pc method's column if a heading is another name for it, or ""."""
    if heading_key(heading) in SCHEMA_NAMES:
        return ""
    return next((name for name, pattern in _OTHER_HEADINGS.items() if re.search(pattern, split_words(heading))), "")


def split_words(text: str) -> str:
    """Return a heading as lower-case words: `PrimaryNoradID` and `primary_norad_id` give `primary norad id`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", text[:100])
    return " ".join(re.findall(r"[a-z0-9]+", spaced.lower()))


def heading_unit_factor(heading: str, standard: str) -> float:
    """Return the factor from a heading's unit to the standard one: 1000 for "Miss (km)" and "m".

    It is 1 if the heading names no unit. Raise BeaconError if it names one that cannot be converted.
    """
    text = re.sub(r"\bper ?cent(age)?\b|\bpct\b", "%", normalised_heading(heading))
    text = re.sub(r"(?<=[a-z]{3})(?=km(/?s)?\b)", " ", text)
    text = _SPEED.sub(r"\1/\2", text) if "/" in standard else text
    named = [inner for inner in _BRACKETED.findall(text) if is_unit(inner)]
    rest = _BRACKETED.sub(lambda found: " " if found[1] in named else f" {found[1]} ", text)
    words = re.findall(r"\b(?:[ck]?m|ft)/[a-z]+|[a-z0-9]+|%", rest)
    # Outside brackets, a word is a unit only if it converts or means kilometres. So "Min range" is not in minutes.
    named += [word for word in words if conversion_factor(word, standard) or re.match("km|kilom", word)]
    factors = {conversion_factor(unit, standard) for unit in named}
    if None in factors or len(factors) > 1 or _NOT_CONVERTED.search(text):
        wanted = f"in {standard}" if standard else "as plain numbers"
        raise BeaconError(f"the heading '{heading}' names a unit that BEACON cannot convert; give its values {wanted}")
    return next(iter(factors), None) or 1.0


def heading_date_order(heading: str) -> str:
    """Return the order of dates that a heading shows, as "TCA (dd/mm/yy)" does, or ""."""
    found = re.search(r"(?<![a-z/.-])(dd?|mm?|yy)[/.-](dd?|mm?)[/.-](yy|dd)", heading.lower())
    return {"d": DAY_FIRST, "m": MONTH_FIRST, "y": YEAR_FIRST}[found[1][0]] if found else ""
