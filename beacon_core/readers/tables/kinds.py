"""What a table holds, judged by its headings once the user's own have been given BEACON's names."""

import re
from collections.abc import Collection
from dataclasses import replace
from enum import Enum, auto

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm import flat
from beacon_core.readers.tables.cells import Table
from beacon_core.readers.tables.headings import Choice, HeadingChoices, absent
from beacon_core.readers.units import unit_in_heading
from beacon_core.readers.values import heading
from beacon_core.schema import ESSENTIAL

PC_HEADINGS = frozenset({"risk", "pc", "stated_pc"})
_OUTCOMES = frozenset({"true_risk", "high_risk"})
_DATED = frozenset({"created", "tca"})
_OBJECTS = frozenset({"t_id", "c_id"})
_SOCRATES = frozenset({"max_prob", "tca_range"})
_OTHER_ZONE = re.compile(r"(utc|gmt)\s*[+-]\s*0*[1-9]|\blocal\b", re.I)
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


def as_chosen(table: Table, choices: HeadingChoices) -> Table:
    """Under BEACON's names. A remembered choice serves only a table that could not be read without it."""
    headings = set(map(heading, table.headings))
    missing = absent(choices.given, headings)
    if any(heading(own) in headings for _, own in choices.given if own):
        table = renamed(table, choices.given)
        if missing and kind_of(table) is not TableKind.OUTCOMES:
            raise BeaconError(f"it has no heading '{missing[0]}'")
        return table
    if kind_of(table) is TableKind.UNKNOWN:
        return renamed(table, choices.fitting(headings))
    return table if missing else renamed(table, choices.given)


def renamed(table: Table, choice: Choice) -> Table:
    """A column that bears a chosen name by chance gives way, and so do the others that could pass for the Pc."""
    if not choice:
        return table
    names = {heading(own): name for name, own in choice if own}
    for name, own in choice:
        if name in _DATED and _OTHER_ZONE.search(own):
            raise BeaconError(f"the heading '{own}' names a time zone. Give times in UTC, or an offset in each cell")
    taken = {name for name, own in choice if not own or heading(own) in map(heading, table.headings)}
    if PC_HEADINGS & set(names.values()):
        taken |= PC_HEADINGS

    def new_name(own: str) -> str:
        return names.get(heading(own), "" if heading(own) in taken | flat.LANDMARKS else own)

    cells = table.cells.rename(columns=new_name)
    units = {names[heading(own)]: unit_in_heading(own) for own in table.headings if heading(own) in names}
    headings = list(filter(None, map(new_name, table.headings)))
    return replace(table, cells=cells.loc[:, cells.columns != ""], headings=headings, units=units)
