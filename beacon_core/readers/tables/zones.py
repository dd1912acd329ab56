"""Find the time zone that the user or a heading names. All knowledge of zones comes from `zoneinfo`."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from beacon_core.errors import BeaconError
from beacon_core.readers.values import normalised_heading

_OFFSET = re.compile(r"(?:^|utc|gmt|[(\[\s])\s*([+-])\s*(\d\d?(?:\.(?:5|75))?)(?::?(\d\d))?(?![\d.])")
_UTC = {"utc", "utcg", "gmt", "z", "zulu", "ut"}
# These say that a time is not UTC, and `zoneinfo` does not know them. The last is an abbreviation such as SGT.
_NOT_UTC = re.compile(
    r"\b(local|summer|daylight|mes?z|gps|tai|tdb|beijing|china|india|korea|(?!gmt|rpt)[b-df-hj-np-tv-z]{2}t)\b"
    r"|(utc|gmt)\s*[+-]"
)


class HeadingZone(NamedTuple):
    """What a heading says of its zone. If it is not `is_sure`, `name` is a guess or empty, and the user must say."""

    name: str
    is_sure: bool


@cache
def zone_names() -> dict[str, str]:
    """Return the names of all zones, by the same in lower case."""
    return {name.lower(): name for name in sorted(available_timezones() | {"UTC"}) if name != "localtime"}


def find_zone(name: str) -> tzinfo:
    """Return a zone by its name or its offset. Raise BeaconError if there is none."""
    text = name.strip().lower()
    if found := _OFFSET.fullmatch(text):
        sign, hours, minutes = found.groups()
        if (offset := timedelta(hours=float(hours), minutes=int(minutes or 0))) <= timedelta(hours=14):
            return timezone(offset if sign == "+" else -offset)
    elif text in zone_names():
        return UTC if text == "utc" else ZoneInfo(zone_names()[text])
    raise BeaconError(f"There is no time zone '{name}'. Write it like Europe/Berlin, or UTC+1.")


def abbreviations(name: str) -> str:
    """Return a pattern for the words, such as CET and CEST, that may end a time in a zone. UTC is not among them."""
    words = {str(datetime(2025, month, 15, tzinfo=find_zone(name)).tzname()) for month in (1, 7)}
    return rf" (?:{'|'.join(word for word in words if word.isalpha() and word.lower() not in _UTC)})$"


def heading_zone(heading: str) -> HeadingZone | None:
    """Return the zone that a heading names, or None if it names none.

    An abbreviation is sure only if it has one meaning and no summer time, as JST has. People write CET all year.
    """
    text = normalised_heading(heading)
    words = re.findall("[a-z]+", text)
    offsets = {f"UTC{sign}{hours}{minutes and ':'}{minutes}" for sign, hours, minutes in _OFFSET.findall(text)}
    whole_names = re.findall(r"[a-z]+(?:/[a-z_]+)+", heading[:100].lower())
    stated = offsets | {zone_names()[name] for name in whole_names if name in zone_names()}
    hinted = [_by_word()[word] for word in (*words, *map(" ".join, pairwise(words))) if word in _by_word()]
    if stated:
        is_sure = len(stated) == 1 and not (offsets and any(each.is_sure for each in hinted))
        return HeadingZone(min(stated), is_sure)
    if hinted:
        return HeadingZone(hinted[0].name, hinted[0].is_sure and len(hinted) == 1)
    # Capitals stand out only in a heading that also has small letters.
    if _NOT_UTC.search(text) or (not heading.isupper() and re.search(r"\b(?!GMT|SAT)[A-Z]{2,3}T\b", heading)):
        return HeadingZone("", is_sure=False)
    return HeadingZone("UTC", is_sure=True) if _UTC.intersection(words) else None


@cache
def _by_word() -> dict[str, HeadingZone]:
    """Return the zone that each abbreviation, and each place that a zone is named for, suggests."""
    found, meanings = {}, dict[str, list[tuple[bool, timedelta | None, str]]]()
    for name in zone_names().values():
        # Any recent year will do, as only the names and the use of summer time are taken from it.
        seasons = [datetime(2025, month, 15, tzinfo=ZoneInfo(name)) for month in (1, 7)]
        if any(each.utcoffset() for each in seasons):
            found[name.rpartition("/")[2].replace("_", " ").lower()] = HeadingZone(name, is_sure=False)
            is_fixed = seasons[0].utcoffset() == seasons[1].utcoffset()
            for each in seasons:
                meanings.setdefault(str(each.tzname()).lower(), []).append((is_fixed, each.utcoffset(), name))
    for word, zones in meanings.items():
        is_fixed, _, name = min(zones, key=lambda zone: (zone[0], zone[2].lower() != word, len(zone[2])))
        # CAT, EAT and WAT are also plain words.
        is_sure = is_fixed and len({offset for _, offset, _ in zones}) == 1 and not re.fullmatch(".at", word)
        found[word] = HeadingZone(name, is_sure)
    return {word: zone for word, zone in found.items() if word not in {*_UTC, "center", "general"}}
