"""Which of a user's own headings holds which of BEACON's columns."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from beacon_core.errors import BeaconError
from beacon_core.readers.tables.heading_words import as_words
from beacon_core.readers.values import heading
from beacon_core.schema import COLUMNS

OUTCOME_HEADINGS = ("true_risk", "high_risk", "threshold")
SCHEMA_NAMES = {heading(name): name for name in COLUMNS}
# BEACON's name, and the user's heading for it. An empty heading says that the table has no such column.
Choice = tuple[tuple[str, str], ...]
# A choice may also say which comes first in a date, that a heading is not what it looks like, and that it is for
# tables that can be read without it too.
IGNORED = "ignored"
DATES, DAY_FIRST = "dates", {"day-first": True, "month-first": False}
EVEN_IF_READABLE = ("applies", "always")


@dataclass(frozen=True)
class Asked:
    """A column that the form asks for. Its guess is the first heading that fits the earliest pattern."""

    label: str
    patterns: tuple[str, ...]
    needed: bool = False


_FIRST, _SECOND = (
    r"(primary|prim?|target|asset|own|our|(sat|obj(ect)?) ?[1a]|1)",
    r"(secondary|sec|chaser|other|threat|debris|(sat|obj(ect)?) ?[2b]|2)",
)
_NUMBER = r"(norad|id|number|no|cat\w*|designator|scc|ssc)"
ASKED = {
    "pc": Asked("Pc", (r"^(?!.*\b(max\w*|log\w*|method)\b).*\b(pc|poc|prob\w*)\b",), needed=True),
    "created": Asked(
        "Creation time", (r"\b(creat|issu|generat)", r"\b(receiv|report|updat|screen|message (time|date))"), needed=True
    ),
    "tca": Asked(
        "TCA", (r"^tca( utc| time)?$", r"^(?!.*\b(to|range|speed|miss)\b).*\b(tca|closest|approach)\b"), needed=True
    ),
    "t_id": Asked(
        "Primary's number",
        (rf"^(?=.*\b{_FIRST}\b).*\b{_NUMBER}\b", rf"^{_FIRST}$", rf"^(sat|satellite) {_NUMBER}"),
        needed=True,
    ),
    "c_id": Asked(
        "Secondary's number",
        (rf"^(?=.*\b{_SECOND}\b).*\b{_NUMBER}\b", rf"^{_SECOND}$", rf"^object {_NUMBER}"),
        needed=True,
    ),
    "miss_distance": Asked("Miss distance", (r"^(?!.*\b(radial|track)\b).*\b(miss|range|rng|distance)\b",)),
    "relative_speed": Asked("Relative speed", (r"\b(speed|velocity|vrel)\b",)),
    "t_name": Asked("Primary's name", (rf"^(?=.*\b{_FIRST}\b).*\bname\b", rf"^({_FIRST}|satellite)$")),
    "c_name": Asked("Secondary's name", (rf"^(?=.*\b{_SECOND}\b).*\bname\b", rf"^{_SECOND}$")),
    "provider": Asked("Provider", (r"\b(provider|originator|source)\b",)),
    "event_id": Asked("Event's id", (r"^(event|conjunction)( id| no| number)?$",)),
}


@dataclass(frozen=True)
class HeadingChoices:
    """One that was `given` applies to every table. The `remembered` ones, newest first, apply where they fit."""

    given: Choice = ()
    remembered: tuple[Choice, ...] = ()

    @property
    def key(self) -> str:
        """Equal for equal choices, and empty for none."""
        return json.dumps([self.given, self.remembered]) if self.given or self.remembered else ""

    def headings(self) -> frozenset[str]:
        return frozenset(
            heading(own) for choice in (self.given, *self.remembered) for own in own_headings(choice).values()
        )

    def fitting(self, headings: Collection[str], *, is_readable: bool) -> list[Choice]:
        """Return the remembered choices for a table with these headings, those that know more of them first.

        The table may lack the optional ones.
        """
        known = {}
        for choice in self.remembered:
            needed = [own for name, own in own_headings(choice).items() if name in ASKED and ASKED[name].needed]
            if all(heading(own) in headings for own in needed) and (EVEN_IF_READABLE in choice or not is_readable):
                known[choice] = sum(heading(own or name) in headings for name, own in choice)
        return sorted(filter(known.get, known), key=lambda choice: -known[choice])

    @staticmethod
    def had_given(key: str) -> bool:
        return bool(key and json.loads(key)[0])


def own_headings(choice: Choice) -> dict[str, str]:
    """Return the user's heading for each column that a choice gives one."""
    return {name: own for name, own in choice if own and name not in (DATES, IGNORED, EVEN_IF_READABLE[0])}


def absent(choice: Choice, headings: Collection[str]) -> list[str]:
    """The chosen headings that a table lacks."""
    return [
        own
        for name, own in own_headings(choice).items()
        if heading(own) not in headings and name not in OUTCOME_HEADINGS
    ]


def choice_of(pairs: Mapping[str, str]) -> Choice:
    for name in pairs:
        if heading(name) == DATES and pairs[name] not in DAY_FIRST:
            raise BeaconError(f"The dates are {' or '.join(DAY_FIRST)}, not '{pairs[name]}'.")
        if heading(name) not in (*SCHEMA_NAMES, *OUTCOME_HEADINGS, "pc", DATES):
            raise BeaconError(f"BEACON has no column '{name}'. The usual ones are {', '.join(ASKED)}.")
    used = [heading(own) for own in pairs.values() if own]
    for own in pairs.values():
        if own and used.count(heading(own)) > 1:
            raise BeaconError(f"The heading '{own}' is chosen for two columns.")
    return tuple(sorted((heading(name), own.strip()) for name, own in pairs.items()))


def parse_choice(texts: Iterable[str]) -> Choice:
    """From texts such as `pc=Probability`."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, equals, own = text.partition("=")
        if not equals:
            raise BeaconError(f"A column is given as NAME=HEADING, such as pc=Probability, not '{text}'.")
        if pairs.setdefault(heading(name), own) != own:
            raise BeaconError(f"The column {name} is given two headings.")
    return choice_of(pairs)


def guess(headings: Iterable[str]) -> dict[str, str]:
    """A heading for each of the ASKED columns that seems to have one. A person must confirm it."""
    free = {own: as_words(own) for own in headings if own.strip()}
    guessed = {}
    for name, asked in ASKED.items():
        fitting = [own for own in free if heading(own) == name]
        fitting += [own for pattern in asked.patterns for own, words in free.items() if re.search(pattern, words)]
        if fitting:
            guessed[name] = fitting[0]
            del free[fitting[0]]
    return guessed
