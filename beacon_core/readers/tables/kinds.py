"""Decide from its headings what a table holds, and which choice of headings applies to it."""

from collections.abc import Collection
from dataclasses import replace
from enum import Enum, auto

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm import flat
from beacon_core.readers.tables.formats import Table
from beacon_core.readers.tables.headings import (
    DATE_ORDER,
    DAY_FIRST,
    IGNORED,
    SCHEMA_NAMES,
    Choice,
    HeadingChoices,
    absent_headings,
    chosen_headings,
    column_meant,
    guess_headings,
)
from beacon_core.readers.values import heading_key
from beacon_core.schema import REQUIRED_COLUMNS

PC_HEADINGS = frozenset({"risk", "pc", "stated_pc"})
_OUTCOMES = frozenset({"true_risk", "high_risk"})
_DATED = frozenset({"created", "tca"})
_OBJECTS = frozenset({"t_id", "c_id"})
_SOCRATES = frozenset({"max_prob", "tca_range"})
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


def choice_for(table: Table, choices: HeadingChoices) -> Choice:
    """Return the given choice if it concerns this table, else the best remembered one that fits, else an empty one."""
    headings, kind = table.heading_keys, kind_of(table)
    given = chosen_headings(choices.given)
    names_no_heading = choices.given and not given  # it may only set the order of dates
    if headings.intersection(map(heading_key, given.values())) or (names_no_heading and kind is TableKind.MESSAGES):
        missing = absent_headings(choices.given, headings)
        if missing and kind_of(apply_choice(table, choices.given)) is not TableKind.OUTCOMES:
            raise BeaconError(f"it has no heading '{missing[0]}'")
        return choices.given
    if kind in (TableKind.UNKNOWN, TableKind.MESSAGES):
        for choice in choices.fitting(headings, is_readable=kind is TableKind.MESSAGES):
            if kind_of(apply_choice(table, choice)) is not TableKind.UNKNOWN:
                return choice
    return ()


def apply_choice(table: Table, choice: Choice) -> Table:
    """Return the table with its chosen columns renamed to BEACON's names.

    A column that already had one of those names is dropped. If the Pc is renamed, the other Pc and risk columns are
    dropped too: with `pc=Probability`, a column "Risk" is not read.
    """
    if not choice:
        return table
    present = table.heading_keys
    chosen = {name: own for name, own in chosen_headings(choice).items() if heading_key(own) in present}
    names = {heading_key(own): name for name, own in chosen.items()}
    taken = {*chosen, *_declined(choice)}
    if any(heading_key(chosen[name]) != name for name in PC_HEADINGS & set(chosen)):
        taken |= PC_HEADINGS

    def new_name(own: str) -> str:
        is_dropped = heading_key(own) in taken | flat.HEADER_HINTS or column_meant(own) in taken
        return names.get(heading_key(own), "" if is_dropped else own)

    cells = table.cells.rename(columns=new_name)
    return replace(
        table,
        cells=cells.loc[:, cells.columns != ""],
        headings=list(filter(None, map(new_name, table.headings))),
        own_headings={names[heading_key(own)]: own for own in table.headings if heading_key(own) in names},
        day_first=DAY_FIRST.get(dict(choice).get(DATE_ORDER, "")),
    )


def overlooked_headings(headings: Collection[str], choice: Choice) -> list[str]:
    """Return the headings that seem to identify the objects or give the miss distance, but are not read."""
    read = {*map(heading_key, headings), *_declined(choice)}
    settled = {*SCHEMA_NAMES, *(heading_key(own) for name, own in choice if name == IGNORED)}
    guessed = guess_headings(own for own in headings if heading_key(own) not in settled)
    lost = [name for name in ("t_id", "c_id", "miss_distance") if name not in read]
    lost += [f"{side}_name" for side in "tc" if f"{side}_id" in lost and f"{side}_name" not in read]
    return [guessed[name] for name in lost if name in guessed]


def _declined(choice: Choice) -> set[str]:
    """Return the columns that the user said the table does not have."""
    return {name for name, own in choice if not own}
