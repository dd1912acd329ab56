"""The form that says how a table is written, and the list of the descriptions that the workspace remembers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.errors import BeaconError
from beacon_core.formatting import escape, format_pc
from beacon_core.readers.notes import FileNote, TableSample
from beacon_core.readers.tables.description import (
    DATE_ORDERS,
    DECIMAL_MARKS,
    NEEDED_COLUMNS,
    Description,
    Descriptions,
    checked_description,
    find_headings,
    standard_unit,
)
from beacon_core.readers.tables.formats import Table
from beacon_core.readers.tables.guessing import FORM_COLUMNS, guess_description, still_to_choose
from beacon_core.readers.tables.kinds import described, missing_columns, overlooked_headings
from beacon_core.readers.tables.rows import messages_from_table
from beacon_core.readers.tables.zones import zone_names
from beacon_core.readers.values import heading_key
from beacon_core.service.context import Context
from beacon_core.ui import access

_BOXES_A_ROW = 2
_FIRST_COLUMNS = (*NEEDED_COLUMNS, "miss_distance", "provider")
_LENGTHS = ["m", "km", "ft", "mi", "nmi"]
_UNITS = {
    "pc": ["1", "%"],
    "miss_distance": _LENGTHS,
    "radius": _LENGTHS,
    "relative_speed": ["m/s", "km/s", "km/h"],
    "time_to_tca": ["d", "h", "min", "s"],
}


def session_descriptions(context: Context) -> Descriptions:
    """Return the workspace's descriptions, preceded by a viewer's own, which last only for the session."""
    return Descriptions(remembered=(*st.session_state.get("own_descriptions", ()), *context.settings.headings))


def description_form(context: Context, note: FileNote, sample: TableSample) -> None:
    """Draw the form for one table, beside a preview of its first row as it would be read."""
    st.subheader("Which column is which?", anchor=False)
    st.caption(f"Check how BEACON reads {escape(note.file)}. Each part is a guess that you can change.")
    left, right = st.columns([1, 1], gap="medium")
    with left:
        pairs = _Boxes(sample).draw()
    with right:
        description = _previewed(sample, pairs)
        about = "The workspace remembers this for everyone, for tables with these headings."
        is_confirmed = st.button("Read it this way", type="primary", disabled=description is None, help=about)
    if is_confirmed and description is not None:
        if access.may_change():
            context.set_headings(description, remembered=True)
        else:
            st.session_state["own_descriptions"] = (description, *st.session_state.get("own_descriptions", ()))
        st.session_state.pop("columns_of", None)
        st.rerun()


def remembered_descriptions(context: Context) -> None:
    """List the workspace's stored descriptions, each with a button that forgets it."""
    if not context.settings.headings:
        return
    with st.expander("Headings that the workspace remembers"):
        for description in context.settings.headings:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.text(str(description), width="stretch")
                if st.button("Forget", key=f"forget {description.pairs()}", disabled=not access.may_change()):
                    context.set_headings(description, remembered=False)
                    st.rerun()


class _Boxes:
    """The form's pickers. Each starts from the guess."""

    def __init__(self, sample: TableSample) -> None:
        self._guess = dict(guess_description(sample).parts())
        self._offered = {heading_key(own): own for own in sample.headings if own.strip()}
        self._table_key = hash(sample.headings)
        self._pairs: dict[str, str] = {}

    def draw(self) -> dict[str, str]:
        """Draw them, and return the pairs of the description that they give."""
        places = _places()
        for name in _FIRST_COLUMNS:
            self._column(name, places)
        zones = list(dict.fromkeys(filter(None, ["UTC", self._guess.get("zone"), *zone_names().values()])))
        self._part("decimal", "Decimal mark", list(DECIMAL_MARKS), "As the cells show", next(places))
        self._part("dates", "Dates such as 01/02", list(DATE_ORDERS), "As the cells show", next(places))
        self._part("zone", "Time zone", zones, "As stated, or UTC", next(places))
        others = [name for name in FORM_COLUMNS if name not in _FIRST_COLUMNS]
        in_sight = {self._pairs.get(name) for name in _FIRST_COLUMNS}
        with st.expander("Ephemerides, names and other columns"):
            places = _places()
            for name in others:
                self._column(name, places)
        # These boxes may be out of sight, so a guess in one gives way to a choice above.
        for name in others:
            if (own := self._pairs.get(name)) and own == self._guess.get(name) and own in in_sight:
                self._pairs[name] = ""
        # A description from `--column` may name columns that the form does not ask for.
        asked = {*FORM_COLUMNS, "decimal", "dates", "zone"}
        unasked = {name: value for name, value in self._guess.items() if name.removesuffix("_unit") not in asked}
        return unasked | self._pairs

    def _column(self, name: str, places: Iterator[DeltaGenerator]) -> None:
        label, headings = FORM_COLUMNS[name].label, list(self._offered.values())
        guessed = [self._offered[key] for key in find_headings(self._guess.get(name, ""), self._offered)]
        first, second, *_ = *guessed, None, None
        own = self._box(f"heading {name}", label, headings, first, "Not in the table", next(places))
        if name in ("created", "tca"):
            clock = self._box(f"clock {name}", "Its time of day", headings, second, "In the same cell", next(places))
            own = f"{own}+{clock}" if own and clock else own
        # An empty heading keeps out a column that would otherwise be read.
        if own or name in self._guess or name in self._offered:
            self._pairs[name] = own or ""
        if name in _UNITS:
            units = list(dict.fromkeys(filter(None, [*_UNITS[name], self._guess.get(f"{name}_unit")])))
            usual = f"As stated, or {standard_unit(name) or 1}"
            self._part(f"{name}_unit", f"Unit of {label.partition(',')[0]}", units, usual, next(places))

    def _part(self, name: str, label: str, choices: list[str], if_empty: str, place: DeltaGenerator) -> None:
        if chosen := self._box(name, label, choices, self._guess.get(name), if_empty, place):
            self._pairs[name] = chosen

    def _box(
        self, name: str, label: str, choices: list[str], guess: str | None, if_empty: str, place: DeltaGenerator
    ) -> str | None:
        key = f"{name} {self._table_key}"
        st.session_state.setdefault(key, guess)
        return place.selectbox(label, choices, None, key=key, placeholder=if_empty)


def _places() -> Iterator[DeltaGenerator]:
    """Yield the cells of a grid that grows by a row when it is full."""
    return chain.from_iterable(map(st.columns, repeat(_BOXES_A_ROW)))


def _previewed(sample: TableSample, pairs: dict[str, str]) -> Description | None:
    """Show the first row as it would be read, and return the whole description if the rows can be."""
    cells = pd.DataFrame(sample.rows, columns=sample.headings, dtype="str")
    cells = cells.loc[:, ~cells.columns.duplicated()]
    try:
        stated = checked_description(pairs.items())
        if twice := [
            own
            for own in sample.headings
            if sample.headings.count(own) > 1 and heading_key(own) in stated.own_headings()
        ]:
            raise BeaconError(f"it has two columns named {twice[0]}; rename one")
        table = described(replace(Table.of(cells), sample=list(map(list, sample.rows))), stated)
        if missing := missing_columns(table.heading_keys):
            needed = [FORM_COLUMNS[name].label for name in still_to_choose(stated)]
            st.info(f"Still to choose: {', '.join(needed or missing)}.")
            return None
        rows = messages_from_table(table)
    except BeaconError as error:
        cause = str(error).removesuffix(".")
        st.warning(escape(f"It cannot be read this way: {cause[:1].lower()}{cause[1:]}."))
        return None

    row = rows.messages.assign(pc=10 ** rows.messages["risk"]).iloc[0]
    in_file = table.cells.rename(columns=heading_key).loc[row.name]
    names = [name for name in FORM_COLUMNS if name in in_file and name in row]
    preview = {
        "Column": [FORM_COLUMNS[name].label for name in names],
        f"Row {row.name}, in the file": [in_file[name] for name in names],
        "As read": [_as_read(name, row[name]) for name in names],
    }
    st.dataframe(pd.DataFrame(preview), hide_index=True, row_height=26, height="content", alt="Preview")
    for problem in rows.problems:
        st.caption(f":orange-badge[Check] {escape(problem.detail)}.")
    # Columns that were left out on purpose must not bring the form back.
    description = table.description
    while lost := overlooked_headings(table.headings, description):
        description = replace(description, ignored=(*description.ignored, *lost))
    return description


def _as_read(name: str, value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp):
        return f"{value:%d %b %Y, %H:%M:%S} UTC"
    if isinstance(value, float):
        return format_pc(value) if name == "pc" else f"{value:,.6g} {standard_unit(name)}"
    return str(value)
