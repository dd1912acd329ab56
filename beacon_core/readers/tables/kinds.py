"""What a table holds, judged by its headings once the user's own have been given BEACON's names."""

from collections.abc import Collection
from dataclasses import replace
from enum import Enum, auto

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm import flat
from beacon_core.readers.tables.cells import Table
from beacon_core.readers.tables.headings import (
    DATES,
    DAY_FIRST,
    IGNORED,
    SCHEMA_NAMES,
    Choice,
    HeadingChoices,
    absent,
    guess,
    own_headings,
)
from beacon_core.readers.values import heading
from beacon_core.schema import ESSENTIAL

PC_HEADINGS = frozenset({"risk", "pc", "stated_pc"})
_OUTCOMES = frozenset({"true_risk", "high_risk"})
_DATED = frozenset({"created", "tca"})
_OBJECTS = frozenset({"t_id", "c_id"})
_SOCRATES = frozenset({"max_prob", "tca_range"})
LANDMARKS = frozenset({*ESSENTIAL, "pc"}) | _OUTCOMES | _DATED | _OBJECTS | _SOCRATES | flat.LANDMARKS


class TableKind(Enum):
    RECORDS = auto()  # Space-Track's
    OUTCOMES = auto()
    MESSAGES = auto()
    SOCRATES = auto()
    UNKNOWN = auto()


def kind_of(table: Table) -> TableKind:
    headings = set(map(heading, table.headings))
    if "risk" not in headings and _are_records(headings):
        return TableKind.RECORDS
    if not headings & {"risk", "pc"} and headings & _OUTCOMES:
        return TableKind.OUTCOMES
    if not lacking(headings):
        return TableKind.MESSAGES
    return TableKind.SOCRATES if headings >= _SOCRATES else TableKind.UNKNOWN


def _are_records(headings: set[str]) -> bool:
    """Anyone may head a column Sat 1 ID. Space-Track's tables also have its times, and a summary has its Pc."""
    fields = set(map(flat.field_for, headings))
    has_pc = "COLLISION_PROBABILITY" in fields or "sat_1_id" not in headings
    return flat.is_record(headings) and {"CREATION_DATE", "TCA"} <= fields and has_pc


def lacking(headings: Collection[str]) -> list[str]:
    """What a table of messages still needs. It has ids and lead times, or else times and objects to work them out."""
    present = set(headings)
    if present & (_DATED | _OBJECTS | {"pc"}) and not {"event_id", "time_to_tca"} <= present:
        needed = ["created", "tca", *(() if "event_id" in present else ("t_id", "c_id"))]
        pc = "pc"
    else:
        needed, pc = ["event_id", "time_to_tca"], "risk"
    return [name for name in needed if name not in present] + ([] if present & PC_HEADINGS else [pc])


def refusal(table: Table) -> str:
    """Why it is no table of messages."""
    if kind_of(table) is TableKind.SOCRATES:
        return (
            "it is a SOCRATES report, which has only a maximum Pc and no creation time, so its rows cannot be ranked. "
            "Use Space-Track's cdm_public instead"
        )
    headings = list(map(heading, table.headings))
    seen = ", ".join(name.strip()[:30] for name in table.headings[:8])
    if not set(headings) & LANDMARKS:
        return f"it is not a conjunction message, or a table under headings that BEACON knows (it begins: {seen})"
    return f"it has no column {' or '.join(lacking(headings))} (its columns begin: {seen})"


def choice_for(table: Table, choices: HeadingChoices) -> Choice:
    """Return the choice for a table: the given one if it is about this table, else one that is remembered."""
    headings, kind = set(map(heading, table.headings)), kind_of(table)
    given = own_headings(choices.given)
    if headings.intersection(map(heading, given.values())) or (
        choices.given and not given and kind is TableKind.MESSAGES
    ):
        missing = absent(choices.given, headings)
        if missing and kind_of(renamed(table, choices.given)) is not TableKind.OUTCOMES:
            raise BeaconError(f"it has no heading '{missing[0]}'")
        return choices.given
    if kind in (TableKind.UNKNOWN, TableKind.MESSAGES):
        fitting = choices.fitting(headings, is_readable=kind is TableKind.MESSAGES)
        return next((choice for choice in fitting if kind_of(renamed(table, choice)) is not TableKind.UNKNOWN), ())
    return ()


def renamed(table: Table, choice: Choice) -> Table:
    """Return a table under BEACON's names.

    A column that bears a chosen name by chance gives way, and so do the others that could pass for the Pc.
    """
    if not choice:
        return table
    present = set(map(heading, table.headings))
    chosen = {name: own for name, own in own_headings(choice).items() if heading(own) in present}
    names, taken = {heading(own): name for name, own in chosen.items()}, {*chosen, *_declined(choice)}
    if any(heading(chosen[name]) != name for name in PC_HEADINGS & set(chosen)):
        taken |= PC_HEADINGS

    def new_name(own: str) -> str:
        return names.get(heading(own), "" if heading(own) in taken | flat.LANDMARKS else own)

    cells = table.cells.rename(columns=new_name)
    return replace(
        table,
        cells=cells.loc[:, cells.columns != ""],
        headings=list(filter(None, map(new_name, table.headings))),
        own_headings={names[heading(own)]: own for own in table.headings if heading(own) in names},
        day_first=DAY_FIRST.get(dict(choice).get(DATES, "")),
    )


def overlooked(headings: Collection[str], choice: Choice) -> list[str]:
    """Return the headings that look like objects or a miss, and that a table read under these headings would lose."""
    read = {*map(heading, headings), *_declined(choice)}
    settled = {*SCHEMA_NAMES, *(heading(own) for name, own in choice if name == IGNORED)}
    guessed = guess(own for own in headings if heading(own) not in settled)
    lost = [name for name in ("t_id", "c_id", "miss_distance") if name not in read]
    lost += [f"{side}_name" for side in "tc" if f"{side}_id" in lost and f"{side}_name" not in read]
    return [guessed[name] for name in lost if name in guessed]


def _declined(choice: Choice) -> set[str]:
    return {name for name, own in choice if not own}
