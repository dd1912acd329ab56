"""Guess the description of a table whose headings BEACON does not know, for the user to confirm."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from beacon_core.readers.notes import TableSample
from beacon_core.readers.tables.description import NEEDED_COLUMNS, SCHEMA_NAMES, Description
from beacon_core.readers.tables.headings import FIRST_OBJECT, SECOND_OBJECT, column_meant, split_words, standard_name
from beacon_core.readers.tables.zones import heading_zone
from beacon_core.readers.values import (
    clean_text,
    decimal_mark,
    has_time_of_day,
    heading_key,
    is_time_of_day,
    to_quantities,
    to_times,
)


class FormColumn(NamedTuple):
    """A column that the form asks for. `patterns` match the words of likely headings, the best pattern first."""

    label: str
    patterns: tuple[str, ...] = ()


_NUMBER = r"(norad|id|number|no|cat\w*|designator|scc|ssc)"
FORM_COLUMNS = {
    "pc": FormColumn("Pc", (r"^(?!.*\b(max\w*|log\w*|method|prev\w*)\b).*\b(pc|poc|prob\w*)\b",)),
    "created": FormColumn(
        "Creation time", (r"\b(creat|issu|generat)", r"\b(receiv|report|updat|screen|message (time|date))")
    ),
    "tca": FormColumn("TCA", (r"^tca( utc| time)?$", r"^(?!.*\b(to|range|speed|miss)\b).*\b(tca|closest|approach)\b")),
    "t_id": FormColumn(
        "Primary's number",
        (rf"^(?=.*\b{FIRST_OBJECT}\b).*\b{_NUMBER}\b", rf"^{FIRST_OBJECT}$", rf"^(sat|satellite) {_NUMBER}"),
    ),
    "c_id": FormColumn(
        "Secondary's number",
        (rf"^(?=.*\b{SECOND_OBJECT}\b).*\b{_NUMBER}\b", rf"^{SECOND_OBJECT}$", rf"^object {_NUMBER}"),
    ),
    "miss_distance": FormColumn("Miss distance", (r"^(?!.*\b(radial|track)\b).*\b(miss|range|rng|distance)\b",)),
    "relative_speed": FormColumn("Relative speed", (r"\b(speed|velocity|vrel)\b",)),
    "radius": FormColumn("Combined radius", (r"^(combined )?(hbr|hard body radius)",)),
    "t_name": FormColumn("Primary's name", (rf"^(?=.*\b{FIRST_OBJECT}\b).*\bname\b", rf"^({FIRST_OBJECT}|satellite)$")),
    "c_name": FormColumn("Secondary's name", (rf"^(?=.*\b{SECOND_OBJECT}\b).*\bname\b", rf"^{SECOND_OBJECT}$")),
    "provider": FormColumn("Provider"),
    "t_ephemeris": FormColumn("Primary's ephemeris"),
    "c_ephemeris": FormColumn("Secondary's ephemeris"),
    "pc_method": FormColumn("Pc's method"),
    "event_id": FormColumn("Event's id", (r"^(event|conjunction)( id| no| number)?$",)),
    "time_to_tca": FormColumn("Time to TCA, if undated"),
}


def guess_headings(headings: Iterable[str]) -> dict[str, str]:
    """Return by its words the likeliest heading for each of FORM_COLUMNS that seems to have one."""
    free = {own: split_words(own) for own in headings if own.strip()}
    guessed = {}
    for name, column in FORM_COLUMNS.items():
        fitting = [own for own in free if heading_key(own) == name]
        # A column under one of BEACON's names is that column already.
        others = {own: words for own, words in free.items() if heading_key(own) not in SCHEMA_NAMES}
        fitting += [own for own in others if name in (standard_name(own), column_meant(own))]
        fitting += [own for pattern in column.patterns for own, words in others.items() if re.search(pattern, words)]
        if fitting:
            guessed[name] = fitting[0]
            del free[fitting[0]]
    return guessed


def guess_description(sample: TableSample) -> Description:
    """Return the description that a table was read with, and a guess for each part that it leaves open."""
    stated, keys = sample.description, set(map(heading_key, sample.headings))
    absent = stated.absent_from(keys)
    chosen = {name: own for name, own in stated.columns if own not in absent}
    taken = {*stated.own_headings(), *map(heading_key, stated.ignored)}
    cells = pd.DataFrame(sample.rows, columns=sample.headings, dtype="str").apply(clean_text)
    cells = cells.loc[:, ~cells.columns.duplicated()].dropna(how="all", axis=1)
    clocks = [own for own in cells if is_time_of_day(cells[own])]
    free = [own for own in dict.fromkeys(sample.headings) if heading_key(own) not in taken and own not in clocks]
    guessed = guess_headings(free)
    for side in "tc":  # a column such as "Satellite" may hold names or numbers
        name = guessed.get(f"{side}_name")
        if name in cells and f"{side}_id" not in guessed | chosen and _holds_numbers(cells[name]):
            guessed[f"{side}_id"] = guessed.pop(f"{side}_name")
    chosen = guessed | chosen
    if "time_to_tca" not in chosen:
        unused = [own for own in free if own in cells and own not in chosen.values() and own not in SCHEMA_NAMES]
        chosen = _guess_by_cells(cells[unused], set(chosen)) | chosen

    times = [chosen[name] for name in ("created", "tca") if chosen.get(name) in cells]
    for name in ("created", "tca"):
        if (own := chosen.get(name)) in times and clocks and not has_time_of_day(cells[own]).any():
            # The time usually shares a word with its date, and follows it.
            words, place = set(split_words(own).split()), sample.headings.index(own)
            clock = min(
                clocks,
                key=lambda each: (
                    -len(words.intersection(split_words(each).split())),
                    abs(sample.headings.index(each) - place - 0.5),
                ),
            )
            chosen[name] = f"{own}+{clock}"
            clocks.remove(clock)
    zones = [heading_zone(chosen[name]) for name in ("created", "tca") if name in chosen]
    zone = stated.zone or next((each.name for each in zones if each and not each.is_sure), "")
    return replace(stated, columns=tuple(sorted(chosen.items())), zone=zone)


def _guess_by_cells(cells: pd.DataFrame, known: set[str]) -> dict[str, str]:
    """Guess from what their cells hold the columns that are not yet `known`. This works in any language."""
    decimal = decimal_mark(cells) or "."
    dates = {
        own: to_times(cells[own], day_first=True)[0].fillna(to_times(cells[own], day_first=False)[0]) for own in cells
    }
    times = sorted((own for own in cells if dates[own].notna().any()), key=lambda own: dates[own].max())
    lengths = [own for own in cells if re.search(r"\bk?m$", split_words(own))]
    others = [own for own in cells if own not in (*times, *lengths)]
    ids = [own for own in others if _holds_numbers(cells[own])]
    pcs = [own for own in others if own not in ids and to_quantities(cells[own], "", decimal=decimal)[0].max() <= 1]
    kinds = {("created", "tca"): times, ("t_id", "c_id"): ids, ("pc",): pcs, ("miss_distance",): lengths}
    guessed: dict[str, str] = {}
    for names, headings in kinds.items():
        guessed |= zip([name for name in names if name not in known], headings, strict=False)
    return guessed


def _holds_numbers(cells: pd.Series) -> bool:
    """Tell whether every cell could be a catalogue number."""
    return bool(cells.dropna().str.fullmatch(r"\d{1,9}").all())


def still_to_choose(description: Description) -> list[str]:
    """Return the needed columns for which a description has no heading."""
    return [name for name in NEEDED_COLUMNS if not dict(description.columns).get(name)]
