"""Decide from its headings what a table holds, and put it under BEACON's names by its description."""

from collections.abc import Collection
from dataclasses import replace
from enum import Enum, auto

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm import flat
from beacon_core.readers.tables.description import (
    DAY_FIRST,
    DECIMAL_MARKS,
    MONTH_FIRST,
    SCHEMA_NAMES,
    Description,
    Descriptions,
    find_headings,
)
from beacon_core.readers.tables.formats import Table
from beacon_core.readers.tables.guessing import guess_headings
from beacon_core.readers.tables.headings import column_meant, heading_date_order, standard_name
from beacon_core.readers.values import clean_text, decimal_mark, heading_key, is_day_first
from beacon_core.real_time import real_time
from beacon_core.schema import COLUMNS, REQUIRED_COLUMNS

PC_HEADINGS = frozenset({"risk", "pc", "stated_pc"})
_OUTCOMES = frozenset({"true_risk", "high_risk"})
_DATED = frozenset({"created", "tca"})
_OBJECTS = frozenset({"t_id", "c_id"})
_SOCRATES = frozenset({"max_prob", "tca_range"})
SHORT_DATE = r"^(\d\d)[-/.](\d\d?)[-/.](\d\d?)(?!\d)"
_THOUSANDS = r"[1-9]\d{0,2}\.\d{3}"
_RECENT = pd.Timedelta(days=60)
# Headings by which a table's header row is recognised.
HEADER_HINTS = frozenset({*REQUIRED_COLUMNS, "pc"}) | _OUTCOMES | _DATED | _OBJECTS | _SOCRATES | flat.HEADER_HINTS


class TableKind(Enum):
    RECORDS = auto()  # flat CDMs, as Space-Track serves them
    OUTCOMES = auto()
    MESSAGES = auto()
    SOCRATES = auto()  # CelesTrak's report, which is recognised only to explain why it is refused
    UNKNOWN = auto()


def kind_of(table: Table) -> TableKind:
    headings = table.heading_keys
    if "risk" not in headings and _are_records(headings):
        return TableKind.RECORDS
    if not headings & {"risk", "pc"} and headings & _OUTCOMES:
        return TableKind.OUTCOMES
    if not missing_columns(headings):
        return TableKind.MESSAGES
    return TableKind.SOCRATES if headings >= _SOCRATES else TableKind.UNKNOWN


def _are_records(headings: set[str]) -> bool:
    """Tell whether these are Space-Track's headings.

    A column "Sat 1 ID" is not enough: the table must also have Space-Track's two times and, if it is a summary, a Pc.
    """
    fields = set(map(flat.field_for, headings))
    has_pc = "COLLISION_PROBABILITY" in fields or "sat_1_id" not in headings
    return flat.is_record(headings) and {"CREATION_DATE", "TCA"} <= fields and has_pc


def missing_columns(headings: Collection[str]) -> list[str]:
    """Return the columns that these normalised headings lack to be a table of messages.

    Such a table has a Pc or a risk. It also has either `event_id` and `time_to_tca`, as ESA's do, or `created` and
    `tca` together with `event_id` or both objects' ids.
    """
    present = set(headings)
    if present & (_DATED | _OBJECTS | {"pc"}) and not {"event_id", "time_to_tca"} <= present:
        ids = ["event_id"] if "event_id" in present else ["t_id", "c_id"]
        needed = ["created", "tca", *ids, "pc"]
    else:
        needed = ["event_id", "time_to_tca", "risk"]
    if present & PC_HEADINGS:
        present |= PC_HEADINGS  # any one of them will do
    return [name for name in needed if name not in present]


def describe_refusal(table: Table) -> str:
    """Say why a table cannot be read as messages."""
    if kind_of(table) is TableKind.SOCRATES:
        return (
            "it is a SOCRATES report, which has only a maximum Pc and no creation time, so its rows cannot be ranked. "
            "Use Space-Track's cdm_public instead"
        )
    seen = ", ".join(name.strip()[:30] for name in table.headings[:8])
    if not table.heading_keys & HEADER_HINTS:
        return f"it is not a conjunction message, or a table under headings that BEACON knows (it begins: {seen})"
    return f"it has no column {' or '.join(missing_columns(table.heading_keys))} (its columns begin: {seen})"


def description_for(table: Table, descriptions: Descriptions) -> Description:
    """Return what the user has said of a table. Raise BeaconError if that names a heading that it lacks."""
    headings, given = table.heading_keys, descriptions.given
    is_given = descriptions.is_given_for(headings)
    if kind_of(table) in (TableKind.RECORDS, TableKind.OUTCOMES, TableKind.SOCRATES):
        found = given if is_given and given.own_headings() else Description()
    else:
        found = descriptions.for_table(
            headings, is_readable=not missing_columns([*headings, *map(standard_name, headings)])
        )
    if (
        is_given
        and (absent := given.absent_from(headings))
        and kind_of(renamed(table, found)) is not TableKind.OUTCOMES
    ):
        raise BeaconError(f"it has no heading '{absent[0]}'")
    return found


def described(table: Table, stated: Description, *, firm_decimal: bool = True) -> Table:
    """Return the table under BEACON's names, with a description that is complete.

    That has what was `stated`, the columns that are headed by CCSDS keywords, and the decimal mark and the order of
    dates that all the cells show. Raise BeaconError if the cells leave one of those open, or contradict a
    `firm_decimal` mark. One that is only remembered gives way to the cells.
    """
    if not stated and kind_of(table) in (TableKind.RECORDS, TableKind.SOCRATES):
        return table
    stated = replace(stated, headings=tuple(sorted(table.heading_keys)), applies_always=False)
    taken = {*table.heading_keys, *dict(stated.columns)}
    used = {*stated.own_headings(), *map(heading_key, stated.ignored), *SCHEMA_NAMES}
    standard = [(standard_name(own), own) for own in reversed(table.headings) if heading_key(own) not in used]
    columns = {name: own for name, own in standard if name and name not in taken} | dict(stated.columns)
    table = renamed(table, replace(stated, columns=tuple(sorted(columns.items()))), set(dict(stated.columns)))

    cells = table.cells.rename(columns=heading_key)
    kinds = cells.columns.map(lambda name: COLUMNS[SCHEMA_NAMES[name]].kind if name in SCHEMA_NAMES else "")
    numbers = cells.loc[:, (kinds == "number") | cells.columns.isin(["pc", *_OUTCOMES])]
    shown = {mark: name for name, mark in DECIMAL_MARKS.items()}.get(decimal_mark(numbers), "")
    if firm_decimal and stated.decimal and shown not in ("", stated.decimal):
        raise BeaconError(f"its decimal mark is said to be a {stated.decimal}, but its cells have a {shown}")
    decimal = shown or stated.decimal
    may_be_thousands = (clean_text(column).str.fullmatch(_THOUSANDS).any() for _, column in numbers.items())
    if table.semicolons and not decimal and any(may_be_thousands):
        raise BeaconError("a number such as 1.250 could be 1250; say whether the decimal mark is a point or a comma")
    by_headings = [heading_date_order(columns.get(name, "")) for name in _DATED]
    dates = next(filter(None, [stated.dates, *by_headings]), "") or _order_of_dates(cells.loc[:, kinds == "time"])
    return replace(table, description=replace(table.description, decimal=decimal, dates=dates))


def _order_of_dates(times: pd.DataFrame) -> str:
    """Return the order of day and month that the cells show, or "". Raise BeaconError if the year may come first."""
    columns = [clean_text(column) for _, column in times.select_dtypes(["str", object]).items()]
    if not columns:
        return ""
    text = pd.concat(columns, ignore_index=True)
    text = text[text.str.match(r"\d\d?[-/.]")]  # the others begin with a whole year, and say nothing
    # 27-01-02 is more likely 2 January 2027, if that is near today, than a day of 2002.
    short = text.str.extract(SHORT_DATE).dropna().astype(int).set_axis(["year", "month", "day"], axis=1)
    short = short[short["year"] != short["day"]].drop_duplicates()
    year_first = pd.to_datetime(short.assign(year=short["year"] + 2000), errors="coerce")
    if len(short) and ((year_first - real_time().tz_localize(None)).abs() < _RECENT).any():
        raise BeaconError("its dates could begin with the year or end with it; say in which order the dates are")
    day_first = is_day_first(text)
    return "" if day_first is None else DAY_FIRST if day_first else MONTH_FIRST


def renamed(table: Table, description: Description, stated: Collection[str] | None = None) -> Table:
    """Return the table with the described columns under BEACON's names, and each time that is split joined.

    A column that already had one of those names is dropped. If the user has `stated` the Pc's column, the other Pc and
    risk columns are dropped too: with `pc=Probability`, a column "Risk" is not read.
    """
    own_heading = {heading_key(own): own for own in table.headings}
    found = {name: find_headings(own, own_heading) for name, own in description.columns}
    columns = {name: "+".join(own_heading[key] for key in keys) for name, keys in found.items() if keys}
    columns |= {name: "" for name, own in description.columns if not own}
    stated = set(columns).intersection(columns if stated is None else stated)
    has_own_pc = any(found[name] != [name] for name in PC_HEADINGS & stated if found[name])
    dropped = {*columns, *(PC_HEADINGS if has_own_pc else ()), *(flat.HEADER_HINTS if stated else ())}
    # A time that is split takes the place of its time of day, since two times may share one column of dates.
    names = {keys[0]: "" for keys in found.values() if keys} | {keys[-1]: name for name, keys in found.items() if keys}

    def new_name(own: str) -> str:
        is_dropped = heading_key(own) in dropped or column_meant(own) in dropped
        return names.get(heading_key(own), "" if is_dropped or (has_own_pc and standard_name(own) == "pc") else own)

    cells = table.cells
    for date, clock in ([own_heading[key] for key in keys] for keys in found.values() if len(keys) == 2):
        if date in cells and clock in cells:
            day = clean_text(table.cells[date]).str.replace(r"[ T]00:00(:00)?$", "", regex=True)
            cells = cells.assign(**{clock: (day + " " + clean_text(cells[clock])).fillna(day)})
    cells = cells.rename(columns=new_name)
    return replace(
        table,
        cells=cells.loc[:, cells.columns != ""],
        headings=list(filter(None, map(new_name, table.headings))),
        description=replace(description, columns=tuple(sorted(columns.items()))),
    )


def overlooked_headings(headings: Collection[str], description: Description) -> list[str]:
    """Return the headings that seem to identify the objects or give the miss distance, but are not read."""
    read = {*map(heading_key, headings), *dict(description.columns)}
    settled = {*SCHEMA_NAMES, *map(heading_key, description.ignored)}
    guessed = guess_headings(own for own in headings if heading_key(own) not in settled)
    lost = [name for name in ("t_id", "c_id", "miss_distance") if name not in read]
    lost += [f"{side}_name" for side in "tc" if f"{side}_id" in lost and f"{side}_name" not in read]
    return [guessed[name] for name in lost if name in guessed]
