"""A description of how a table is written: its columns, their units, its decimal mark, order of dates and time zone.

The user gives one on the Data page or with `--column`, and the workspace remembers it by the table's headings. Both
places write it as pairs, such as ("pc", "Probability"), ("miss_distance_unit", "km") or ("decimal", "comma").
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from beacon_core.errors import BeaconError
from beacon_core.readers.tables.zones import find_zone
from beacon_core.readers.values import conversion_factor, heading_key
from beacon_core.schema import COLUMNS

OUTCOME_HEADINGS = ("true_risk", "high_risk", "threshold")
SCHEMA_NAMES = {heading_key(name): name for name in COLUMNS}
NEEDED_COLUMNS = ("pc", "created", "tca", "t_id", "c_id")
DECIMAL_MARKS = {"point": ".", "comma": ","}
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = DATE_ORDERS = ("day-first", "month-first", "year-first")
Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Description:
    """How a table is written. A part that is empty is left to the table's own headings and cells.

    `columns` pairs BEACON's name with the user's heading. An empty heading means that there is no such column, and
    `Date+Time` is a time in two columns. `ignored` are headings that were left out on purpose.

    `headings` are all those of the table that it was confirmed for. Format 3 did not store them. It marked with
    `applies_always` a description that was for tables that could also be read without it.
    """

    columns: Pairs = ()
    units: Pairs = ()
    decimal: str = ""
    dates: str = ""
    zone: str = ""
    ignored: tuple[str, ...] = ()
    headings: tuple[str, ...] = ()
    applies_always: bool = False

    @classmethod
    def of_pairs(cls, pairs: Iterable[Iterable[str]]) -> "Description":
        """Return the description that `pairs` gives, without checking it."""
        named = [(name, value) for name, value in pairs]
        parts = dict(named)
        others = ("decimal", "dates", "zone", "ignored", "heading", "applies")
        columns = {name: own for name, own in parts.items() if name not in others and not name.endswith("_unit")}
        return cls(
            columns=tuple(sorted(columns.items())),
            units=tuple(sorted((name[:-5], unit) for name, unit in parts.items() if name.endswith("_unit"))),
            decimal=parts.get("decimal", ""),
            dates=parts.get("dates", ""),
            zone=parts.get("zone", ""),
            ignored=tuple(value for name, value in named if name == "ignored"),
            headings=tuple(value for name, value in named if name == "heading"),
            applies_always="applies" in parts,
        )

    def parts(self) -> Pairs:
        """Return what it says of the table, as `--column` would give it."""
        dialect = {"decimal": self.decimal, "dates": self.dates, "zone": self.zone}
        units = ((f"{name}_unit", unit) for name, unit in self.units)
        return (*self.columns, *units, *((name, value) for name, value in dialect.items() if value))

    def pairs(self) -> Pairs:
        """Return all of it, to store."""
        lists = {"ignored": self.ignored, "heading": self.headings, "applies": ["always"] * self.applies_always}
        return (*self.parts(), *((name, value) for name, values in lists.items() for value in values))

    def __bool__(self) -> bool:
        return bool(self.pairs())

    def __str__(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.parts() if value)

    def own_headings(self, *names: str) -> set[str]:
        """Return the normalised headings that it may mean for some columns, or for all."""
        chosen = [own for name, own in self.columns if own and (name in names or not names)]
        return {heading_key(part) for own in chosen for part in (own, *own.split("+"))}

    def absent_from(self, headings: Collection[str], *names: str) -> list[str]:
        """Return the headings for some columns, or for all but outcomes, that are not among these normalised ones."""
        chosen = [own for name, own in self.columns if (name in names if names else name not in OUTCOME_HEADINGS)]
        return [own for own in chosen if own and not find_headings(own, headings)]

    def changed_by(self, other: "Description") -> "Description":
        """Return it with the parts that another gives. A column that gets another heading loses its unit."""
        chosen = dict(self.columns)
        moved = {name for name, own in other.columns if heading_key(own) != heading_key(chosen.get(name, ""))}
        moved |= {name for name in chosen if self.own_headings(name) & other.own_headings()} - set(dict(other.columns))
        kept = [(name, value) for name, value in self.pairs() if name.removesuffix("_unit") not in moved]
        return Description.of_pairs([*kept, *other.parts()])


@dataclass(frozen=True)
class Descriptions:
    """The descriptions for one load: one `given` for it, and those `remembered` from before, newest first."""

    given: Description = Description()
    remembered: tuple[Description, ...] = ()

    @property
    def key(self) -> str:
        """A text that identifies them all. It is empty if there are none."""
        every = [self.given.pairs(), [each.pairs() for each in self.remembered]]
        return json.dumps(every) if self.given or self.remembered else ""

    def own_headings(self) -> frozenset[str]:
        return frozenset().union(*(each.own_headings() for each in (self.given, *self.remembered)))

    def is_given_for(self, headings: Collection[str]) -> bool:
        """Tell whether the given description concerns a table: it names one of its headings, or names none at all."""
        named = self.given.own_headings()
        return bool(self.given) and (not named or not named.isdisjoint(headings))

    def for_table(self, headings: Collection[str], *, is_readable: bool) -> Description:
        """Return the description of a table with these normalised headings: the best remembered, and over it the given.

        The best was confirmed for these very headings. Failing that, and unless the table `is_readable` as it is, one
        will do whose needed columns the table has.
        """

        def fit(each: Description) -> int:
            if set(each.headings) == set(headings):
                return len(headings) + 1
            if each.absent_from(headings, *NEEDED_COLUMNS) or (is_readable and not each.applies_always):
                return 0
            return len({*each.own_headings(), *map(heading_key, each.ignored), *dict(each.columns)} & set(headings))

        best = max(filter(fit, self.remembered), key=fit, default=Description())
        return best.changed_by(self.given) if self.is_given_for(headings) else best


def find_headings(own: str, headings: Collection[str]) -> list[str]:
    """Return which of some normalised headings a chosen one means: itself, the two of `Date+Time`, or none."""
    halves = [(own[:at], own[at + 1 :]) for at, letter in enumerate(own) if letter == "+"]
    ways = ([heading_key(part) for part in parts] for parts in [(own,), *halves])
    return next((keys for keys in ways if set(keys) <= set(headings)), [])


def standard_unit(name: str) -> str:
    """Return the unit in which BEACON holds a column."""
    return COLUMNS[SCHEMA_NAMES[name]].unit if name in SCHEMA_NAMES else ""


def unit_factor(name: str, unit: str) -> float | None:
    """Return the factor from a stated unit to a column's own, or None if there is none. A plain number's unit is 1."""
    return conversion_factor("" if unit == "1" else unit, standard_unit(name))


def checked_description(pairs: Iterable[tuple[str, str]]) -> Description:
    """Return the description that the user's pairs give. Raise BeaconError if it makes no sense."""
    given: dict[str, str] = {}
    known = (*SCHEMA_NAMES, *OUTCOME_HEADINGS, "pc")
    for name, value in ((heading_key(name), value.strip()) for name, value in pairs):
        if name.removesuffix("_unit") not in known and name not in ("decimal", "dates", "zone"):
            usual = ", ".join([*NEEDED_COLUMNS, "miss_distance", "provider", "decimal", "dates", "zone"])
            raise BeaconError(f"BEACON has no column '{name}'. The usual names are {usual}.")
        if given.setdefault(name, value) != value:
            raise BeaconError(f"The column {name} is given two headings.")
    found = Description.of_pairs(given.items())
    found = replace(found, decimal=found.decimal.lower(), dates=found.dates.lower())
    for what, value, choices in (
        ("decimal mark is", found.decimal, DECIMAL_MARKS),
        ("dates are", found.dates, DATE_ORDERS),
    ):
        if value and value not in choices:
            raise BeaconError(f"The {what} {' or '.join(choices)}, not '{value}'.")
    if found.zone:
        find_zone(found.zone)
    for name, unit in found.units:
        if unit_factor(name, unit) is None:
            raise BeaconError(f"BEACON cannot convert {name} from '{unit}' to {standard_unit(name) or 'a number'}.")
    used = [heading_key(own) for _, own in found.columns if own]
    if twice := [own for _, own in found.columns if used.count(heading_key(own)) > 1]:
        names = [name for name, own in found.columns if heading_key(own) == heading_key(twice[0])]
        raise BeaconError(f"The heading '{twice[0]}' is chosen for two columns, {names[0]} and {names[1]}.")
    return found


def parse_description(texts: Iterable[str]) -> Description:
    """Return the description that texts such as `pc=Probability` give."""
    parts = [text.partition("=") for text in texts]
    for name, equals, value in parts:
        if not equals:
            raise BeaconError(f"A column is given as NAME=HEADING, such as pc=Probability, not '{name}'.")
        if not value.strip() and heading_key(name) in ("decimal", "dates", "zone"):
            raise BeaconError(f"'{name}=' needs a value, as in zone=UTC, decimal=point or dates=day-first.")
    return checked_description((name, value) for name, _, value in parts)
