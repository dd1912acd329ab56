"""Interpret a user's own column headings.

A `Choice` says which heading holds which of BEACON's columns, and `guess_headings` proposes one. A heading may also
name a unit, a time zone or an order of day and month. The `heading_*` functions read those, and refuse a unit or zone
that they cannot apply.
"""

import json
import re
import unicodedata
import zoneinfo
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.values import conversion_factor, heading_key, is_unit
from beacon_core.schema import COLUMNS

OUTCOME_HEADINGS = ("true_risk", "high_risk", "threshold")
SCHEMA_NAMES = {heading_key(name): name for name in COLUMNS}
# Pairs of BEACON's name and the user's heading, such as ("pc", "Probability"). An empty heading means "no such column".
Choice = tuple[tuple[str, str], ...]
# Three special pairs may appear in a choice. (IGNORED, heading) leaves a column out on purpose, (DATE_ORDER, order)
# says how to read 01/02, and EVEN_IF_READABLE applies the choice even to tables that can be read without it.
IGNORED = "ignored"
DATE_ORDER, DAY_FIRST = "dates", {"day-first": True, "month-first": False}
EVEN_IF_READABLE = ("applies", "always")


@dataclass(frozen=True)
class FormColumn:
    """A column that the headings form asks for. `patterns` match likely headings, the best pattern first."""

    label: str
    patterns: tuple[str, ...]
    needed: bool = False


_FIRST, _SECOND = (
    r"(primary|prim?|target|asset|own|our|(sat|obj(ect)?) ?[1a]|1)",
    r"(secondary|sec|chaser|other|threat|debris|(sat|obj(ect)?) ?[2b]|2)",
)
_NUMBER = r"(norad|id|number|no|cat\w*|designator|scc|ssc)"
FORM_COLUMNS = {
    "pc": FormColumn("Pc", (r"^(?!.*\b(max\w*|log\w*|method)\b).*\b(pc|poc|prob\w*)\b",), needed=True),
    "created": FormColumn(
        "Creation time", (r"\b(creat|issu|generat)", r"\b(receiv|report|updat|screen|message (time|date))"), needed=True
    ),
    "tca": FormColumn(
        "TCA", (r"^tca( utc| time)?$", r"^(?!.*\b(to|range|speed|miss)\b).*\b(tca|closest|approach)\b"), needed=True
    ),
    "t_id": FormColumn(
        "Primary's number",
        (rf"^(?=.*\b{_FIRST}\b).*\b{_NUMBER}\b", rf"^{_FIRST}$", rf"^(sat|satellite) {_NUMBER}"),
        needed=True,
    ),
    "c_id": FormColumn(
        "Secondary's number",
        (rf"^(?=.*\b{_SECOND}\b).*\b{_NUMBER}\b", rf"^{_SECOND}$", rf"^object {_NUMBER}"),
        needed=True,
    ),
    "miss_distance": FormColumn("Miss distance", (r"^(?!.*\b(radial|track)\b).*\b(miss|range|rng|distance)\b",)),
    "relative_speed": FormColumn("Relative speed", (r"\b(speed|velocity|vrel)\b",)),
    "t_name": FormColumn("Primary's name", (rf"^(?=.*\b{_FIRST}\b).*\bname\b", rf"^({_FIRST}|satellite)$")),
    "c_name": FormColumn("Secondary's name", (rf"^(?=.*\b{_SECOND}\b).*\bname\b", rf"^{_SECOND}$")),
    "provider": FormColumn("Provider", (r"\b(provider|originator|source)\b",)),
    "event_id": FormColumn("Event's id", (r"^(event|conjunction)( id| no| number)?$",)),
}

# Rows of two providers or ephemerides must not clear each other, so these columns are read under any likely heading.
_OTHER_HEADINGS = {
    "provider": r"\b(provider|originator|issuer|agency|(issued|screened) by)\b"
    r"(?!.*\b(pc|prob|message|ref|time|date|note))"
    r"|^(?!(radius|hbr|ephem|cov))(\w+ )?source( name| id)?$",
    "c_ephemeris": rf"^(?=.*\b(?:{_SECOND}|c)\b).*\bephem\w*(?: name| file\w*| id| used| {_SECOND})?$",
    "t_ephemeris": rf"\bephem\w*(?: name| file\w*| id| used| {_FIRST})?$",
    "pc_method": r"\b(?:pc|poc|prob\w*) method$",
}

_BRACKETED = re.compile(r"[(\[{]([^()\[\]{}]+)[)\]}]")
_SPEED = re.compile(r"\b([ck]?m|ft)(?: per | ?/ ?| |p)?(s|sec|second|h|hr|hour)s?\b(?: ?\^?-1)?")
# Units and scalings that BEACON refuses instead of converting. NM, for one, may be nautical miles or nanometres.
_NOT_CONVERTED = re.compile(
    r"\b(nm|au|yds?|yards?|kft|kts?|knots?|mph|kph|kps|fps|pp[mb]|log\d*|ln|sigmas|radii|mille|thousands?|millions?|nautical)\b"
    r"|\d ?e ?[-+]?\d|\b10 ?(\^|\*\*|-)|\b1,?000|\b1 in\b|\(sigma\)|[\u2030\u00d7]|\bx ?10|\be-\d"
)
_OFFSET = re.compile(r"(?:utc|gmt|[(\[\s])\s*([+-])\s*(\d\d?(?:\.(?:5|75))?)(?::?(\d\d))?(?![\d.])")
# Only unambiguous zones without summer time are accepted. People write CET or EST even when summer time applies.
_FIXED_ZONE_HOURS = {"jst": 9, "kst": 9, "hkt": 8, "sgt": 8, "awst": 8, "msk": 3, "sast": 2}
# Most zones are two to four letters that end in T.
_OTHER_ZONE = re.compile(
    r"\b(?!(?:gmt|ut|at|dt|it|sat|set|out|not|alt|last|next|sent|init|post|test|list|unit|cat|rpt|evt)\b)[a-z]{1,3}t\b"
    r"|\b(mes?z|wib|local|tai|gps|tdb|eastern|pacific|central|mountain)\b|(utc|gmt)\s*[+-]"
)
_NO_ZONE = re.compile(
    r"(utcg?|gmt|z|zulu|ut1?|iso ?(8601)?|tca|date|time|est\w+|pred\w*|latest|cdm|[dmyhs]+|t|f+|\d+h?|[\W_])+"
)


@dataclass(frozen=True)
class HeadingChoices:
    """The choices for one load: one `given` for it, and those `remembered` from before, newest first."""

    given: Choice = ()
    remembered: tuple[Choice, ...] = ()

    @property
    def key(self) -> str:
        """A text that identifies these choices. It is empty if there are none."""
        return json.dumps([self.given, self.remembered]) if self.given or self.remembered else ""

    def headings(self) -> frozenset[str]:
        """Return every heading that any of the choices names, normalised."""
        choices = (self.given, *self.remembered)
        return frozenset(heading_key(own) for choice in choices for own in chosen_headings(choice).values())

    def fitting(self, headings: Collection[str], *, is_readable: bool) -> list[Choice]:
        """Return the remembered choices that fit a table's headings, those that match most first.

        A choice fits if the table has the headings of all its required columns. If the table `is_readable` as it is,
        only choices marked EVEN_IF_READABLE fit.
        """
        known = {}
        for choice in self.remembered:
            chosen = chosen_headings(choice)
            needed = [chosen[name] for name, column in FORM_COLUMNS.items() if column.needed and name in chosen]
            if all(heading_key(own) in headings for own in needed) and (EVEN_IF_READABLE in choice or not is_readable):
                known[choice] = sum(heading_key(own or name) in headings for name, own in choice)
        return sorted(filter(known.get, known), key=lambda choice: -known[choice])

    @staticmethod
    def had_given(key: str) -> bool:
        """Tell whether the choices with this `key` included a given one."""
        return bool(key and json.loads(key)[0])


def chosen_headings(choice: Choice) -> dict[str, str]:
    """Return the user's heading by BEACON's column name, without the special and empty pairs."""
    return {name: own for name, own in choice if own and name not in (DATE_ORDER, IGNORED, EVEN_IF_READABLE[0])}


def absent_headings(choice: Choice, headings: Collection[str]) -> list[str]:
    """Return the chosen headings that a table lacks, other than those for outcomes."""
    chosen = [own for name, own in chosen_headings(choice).items() if name not in OUTCOME_HEADINGS]
    return [own for own in chosen if heading_key(own) not in headings]


def make_choice(pairs: Mapping[str, str]) -> Choice:
    """Check a mapping from BEACON's column names to headings, and return it as a choice."""
    for name in pairs:
        if heading_key(name) == DATE_ORDER and pairs[name] not in DAY_FIRST:
            raise BeaconError(f"The dates are {' or '.join(DAY_FIRST)}, not '{pairs[name]}'.")
        if heading_key(name) not in (*SCHEMA_NAMES, *OUTCOME_HEADINGS, "pc", DATE_ORDER):
            raise BeaconError(f"BEACON has no column '{name}'. The usual ones are {', '.join(FORM_COLUMNS)}.")
    used = [heading_key(own) for own in pairs.values() if own]
    for own in pairs.values():
        if own and used.count(heading_key(own)) > 1:
            raise BeaconError(f"The heading '{own}' is chosen for two columns.")
    return tuple(sorted((heading_key(name), own.strip()) for name, own in pairs.items()))


def parse_choice(texts: Iterable[str]) -> Choice:
    """Return the choice that texts such as `pc=Probability` describe."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, equals, own = text.partition("=")
        if not equals:
            raise BeaconError(f"A column is given as NAME=HEADING, such as pc=Probability, not '{text}'.")
        if pairs.setdefault(heading_key(name), own) != own:
            raise BeaconError(f"The column {name} is given two headings.")
    return make_choice(pairs)


def guess_headings(headings: Iterable[str]) -> dict[str, str]:
    """Return the likeliest heading for each of FORM_COLUMNS that seems to have one, for the user to confirm."""
    free = {own: split_words(own) for own in headings if own.strip()}
    guessed = {}
    for name, column in FORM_COLUMNS.items():
        fitting = [own for own in free if heading_key(own) == name]
        fitting += [own for pattern in column.patterns for own, words in free.items() if re.search(pattern, words)]
        if fitting:
            guessed[name] = fitting[0]
            del free[fitting[0]]
    return guessed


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
    text = re.sub(r"\bper ?cent(age)?\b|\bpct\b", "%", _normalised(heading))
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


def heading_utc_offset(heading: str) -> pd.Timedelta:
    """Return the offset from UTC that a heading names, or zero. Raise BeaconError if the zone is unclear."""
    text = _normalised(heading)
    words = re.findall("[a-z]+", text)
    hours: set[float] = {_FIXED_ZONE_HOURS[word] for word in words if word in _FIXED_ZONE_HOURS}
    hours |= {(1 if sign == "+" else -1) * (float(h) + int(m or 0) / 60) for sign, h, m in _OFFSET.findall(text)}
    may_name_zone = (
        _OTHER_ZONE.search(text)
        or _zone_places().intersection([*words, *map(" ".join, pairwise(words))])
        or not all(map(_NO_ZONE.fullmatch, _BRACKETED.findall(text)))
    )
    if len(hours) > 1 or (may_name_zone and not hours) or any(abs(each) > 14 for each in hours):
        raise BeaconError(
            f"the heading '{heading}' may name a time zone that BEACON cannot be sure of. Give times in UTC, or "
            "the offset in the heading, as in (UTC+1)"
        )
    return pd.Timedelta(hours=next(iter(hours), 0))


def heading_day_first(heading: str) -> bool | None:
    """Tell whether a heading shows its dates as dd/mm, or None if it shows neither order."""
    found = re.search(r"(?<![a-z/.-])(dd?[/.-]mm?|mm?[/.-]dd?)[/.-]yy", heading.lower())
    return None if found is None else found[1].startswith("d")


def _normalised(heading: str) -> str:
    plain = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", heading[:100]))
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", plain).lower()


@cache
def _zone_places() -> frozenset[str]:
    """Return the cities and countries that zones are named for, without those that are also plain words."""
    names = {zone.rpartition("/")[2].replace("_", " ").lower() for zone in zoneinfo.available_timezones()}
    plain = {"utc", "uct", "gmt", "universal", "zulu", "greenwich", "center", "general", "wake"}
    return frozenset(names - plain) | {"beijing", "china", "india", "korea", "uk", "german", "summer", "daylight"}
