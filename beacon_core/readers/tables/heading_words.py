"""What a heading says about its cells: a unit, a time zone or an order of day and month. Each is applied or refused."""

import re
import unicodedata
import zoneinfo
from functools import cache
from itertools import pairwise

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.units import conversion, is_unit

_BRACKETED = re.compile(r"[(\[{]([^()\[\]{}]+)[)\]}]")
_SPEED = re.compile(r"\b([ck]?m|ft)(?: per | ?/ ?| |p)?(s|sec|second|h|hr|hour)s?\b(?: ?\^?-1)?")
# These change a number, and BEACON does not convert them. NM is as often nautical miles as nanometres.
_NOT_CONVERTED = re.compile(
    r"\b(nm|au|yds?|yards?|kft|kts?|knots?|mph|kph|kps|fps|pp[mb]|log\d*|ln|sigmas|radii|mille|thousands?|millions?|nautical)\b"
    r"|\d ?e ?[-+]?\d|\b10 ?(\^|\*\*|-)|\b1,?000|\b1 in\b|\(sigma\)|[\u2030\u00d7]|\bx ?10|\be-\d"
)
_OFFSET = re.compile(r"(?:utc|gmt|[(\[\s])\s*([+-])\s*(\d\d?(?:\.(?:5|75))?)(?::?(\d\d))?(?![\d.])")
# Zones without summer time, whose letters mean one thing. People write CET or EST all year round.
_FIXED_ZONE_HOURS = {"jst": 9, "kst": 9, "hkt": 8, "sgt": 8, "awst": 8, "msk": 3, "sast": 2}
# Most zones are two to four letters that end in T.
_OTHER_ZONE = re.compile(
    r"\b(?!(?:gmt|ut|at|dt|it|sat|set|out|not|alt|last|next|sent|init|post|test|list|unit|cat|rpt|evt)\b)[a-z]{1,3}t\b"
    r"|\b(mes?z|wib|local|tai|gps|tdb|eastern|pacific|central|mountain)\b|(utc|gmt)\s*[+-]"
)
_NO_ZONE = re.compile(
    r"(utcg?|gmt|z|zulu|ut1?|iso ?(8601)?|tca|date|time|est\w+|pred\w*|latest|cdm|[dmyhs]+|t|f+|\d+h?|[\W_])+"
)


def as_words(text: str) -> str:
    """`PrimaryNoradID` and `primary_norad_id` both become `primary norad id`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", text[:100])
    return " ".join(re.findall(r"[a-z0-9]+", spaced.lower()))


def factor_in(heading: str, standard: str) -> float:
    """Return what to multiply a column's bare numbers by, to have them in the standard unit."""
    text = re.sub(r"\bper ?cent(age)?\b|\bpct\b", "%", _spaced(heading))
    text = re.sub(r"(?<=[a-z]{3})(?=km(/?s)?\b)", " ", text)
    text = _SPEED.sub(r"\1/\2", text) if "/" in standard else text
    named = [inner for inner in _BRACKETED.findall(text) if is_unit(inner)]
    words = re.findall(
        r"\b(?:[ck]?m|ft)/[a-z]+|[a-z0-9]+|%", _BRACKETED.sub(lambda m: " " if m[1] in named else f" {m[1]} ", text)
    )
    # Outside brackets, the "min" of "Min range" is no unit, but kilometres always are.
    named += [word for word in words if conversion(word, standard) or re.match("km|kilom", word)]
    factors = {conversion(unit, standard) for unit in named}
    if None in factors or len(factors) > 1 or _NOT_CONVERTED.search(text):
        wanted = f"in {standard}" if standard else "as plain numbers"
        raise BeaconError(f"the heading '{heading}' names a unit that BEACON cannot convert; give its values {wanted}")
    return next(iter(factors), None) or 1.0


def offset_in(heading: str) -> pd.Timedelta:
    """Return how far a column's bare times are ahead of UTC."""
    text = _spaced(heading)
    words = re.findall("[a-z]+", text)
    hours: set[float] = {_FIXED_ZONE_HOURS[word] for word in words if word in _FIXED_ZONE_HOURS}
    hours |= {(1 if sign == "+" else -1) * (float(h) + int(m or 0) / 60) for sign, h, m in _OFFSET.findall(text)}
    is_strange = (
        _OTHER_ZONE.search(text)
        or _places().intersection([*words, *map(" ".join, pairwise(words))])
        or not all(map(_NO_ZONE.fullmatch, _BRACKETED.findall(text)))
    )
    if len(hours) > 1 or (is_strange and not hours) or any(abs(each) > 14 for each in hours):
        raise BeaconError(
            f"the heading '{heading}' may name a time zone that BEACON cannot be sure of. Give times in UTC, or "
            "the offset in the heading, as in (UTC+1)"
        )
    return pd.Timedelta(hours=next(iter(hours), 0))


def day_first_in(heading: str) -> bool | None:
    """Tell whether a heading shows its dates as dd/mm, or None if it shows neither order."""
    found = re.search(r"(?<![a-z/.-])(dd?[/.-]mm?|mm?[/.-]dd?)[/.-]yy", heading.lower())
    return None if found is None else found[1].startswith("d")


def _spaced(heading: str) -> str:
    plain = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", heading[:100]))
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", plain).lower()


@cache
def _places() -> frozenset[str]:
    """Return the cities and countries that zones are named for, without those that are also plain words."""
    names = {zone.rpartition("/")[2].replace("_", " ").lower() for zone in zoneinfo.available_timezones()}
    plain = {"utc", "uct", "gmt", "universal", "zulu", "greenwich", "center", "general", "wake"}
    return frozenset(names - plain) | {"beijing", "china", "india", "korea", "uk", "german", "summer", "daylight"}
