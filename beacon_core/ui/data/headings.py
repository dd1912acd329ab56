"""The form that says which of a table's columns is which, and the list of the choices that the workspace remembers."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from beacon_core.errors import BeaconError
from beacon_core.formatting import escape, format_pc
from beacon_core.readers.notes import FileNote, TableSample
from beacon_core.readers.tables.formats import Table
from beacon_core.readers.tables.headings import (
    DATE_ORDER,
    DAY_FIRST,
    EVEN_IF_READABLE,
    FORM_COLUMNS,
    IGNORED,
    Choice,
    HeadingChoices,
    guess_headings,
    make_choice,
)
from beacon_core.readers.tables.kinds import apply_choice, missing_columns, overlooked_headings
from beacon_core.readers.tables.rows import messages_from_table
from beacon_core.readers.values import heading_key
from beacon_core.schema import COLUMNS
from beacon_core.service.context import Context
from beacon_core.ui import access

_BOXES_A_ROW, _PREVIEW_ROWS = 4, 2
_DATE_ORDERS = {"day-first": "Day first", "month-first": "Month first"}


def session_choices(context: Context) -> HeadingChoices:
    """Return the workspace's choices of headings, preceded by a viewer's own, which last only for the session."""
    return HeadingChoices(remembered=(*st.session_state.get("own_choices", ()), *context.settings.headings))


def headings_form(context: Context, note: FileNote, sample: TableSample) -> None:
    """Draw the form for one table, with a preview of its first rows as they would be read."""
    st.subheader("Which column is which?", anchor=False)
    st.caption(
        f"Check how BEACON reads {escape(note.file)}. Times are taken as UTC and lengths as metres, unless a heading "
        "or a cell says otherwise."
    )
    pairs = _boxes(sample)
    table = replace(Table.of(pd.DataFrame(sample.rows, columns=sample.headings, dtype="str")), decimal=sample.decimal)
    choice = _previewed(table, pairs)
    about = "The workspace remembers this for everyone, for tables with these headings."
    if st.button("Read it this way", type="primary", disabled=choice is None, help=about) and choice is not None:
        # Columns that were left out on purpose must not bring the form back.
        while lost := overlooked_headings(apply_choice(table, choice).headings, choice):
            choice = (*choice, *((IGNORED, own) for own in lost))
        if not missing_columns(list(map(heading_key, sample.headings))):
            choice = (*choice, EVEN_IF_READABLE)
        if access.may_change():
            context.set_headings(choice, remembered=True)
        else:
            st.session_state["own_choices"] = (choice, *st.session_state.get("own_choices", ()))
        st.session_state.pop("columns_of", None)
        st.rerun()


def remembered_choices(context: Context) -> None:
    """List the workspace's stored choices of headings, each with a button that forgets it."""
    if not context.settings.headings:
        return
    with st.expander("Headings that the workspace remembers"):
        for choice in context.settings.headings:
            with st.container(horizontal=True, vertical_alignment="center"):
                pairs = [pair for pair in choice if pair[1] and pair != EVEN_IF_READABLE]
                st.text(", ".join(f"{name} = {own}" for name, own in pairs), width="stretch")
                if st.button("Forget", key=f"forget {choice}", disabled=not access.may_change()):
                    context.set_headings(choice, remembered=False)
                    st.rerun()


def _boxes(sample: TableSample) -> dict[str, str]:
    """Draw a picker for each of BEACON's columns, and return the chosen heading by column name.

    The heading is "" where the table has a column of that very name but the user has cleared it, to leave it out.
    """
    offered = {heading_key(own): own for own in sample.headings if own.strip()}
    known = [(name, own) for name, own in sample.choice if not own or heading_key(own) in offered]
    chosen = {name: offered.get(heading_key(own)) for name, own in known}
    settled = [heading_key(own) for _, own in sample.choice]
    free = [own for name, own in offered.items() if name not in settled]
    # A column under one of BEACON's names is that column already.
    to_guess = [own for own in free if heading_key(own) in FORM_COLUMNS or heading_key(own) not in COLUMNS]
    proposed = guess_headings(to_guess) | chosen
    cells = iter([cell for _ in range(0, len(FORM_COLUMNS) + 1, _BOXES_A_ROW) for cell in st.columns(_BOXES_A_ROW)])
    pairs = {}
    for name, asked in FORM_COLUMNS.items():
        key = f"heading {name} {hash(sample.headings)}"
        st.session_state.setdefault(key, proposed.get(name))
        own = next(cells).selectbox(asked.label, list(offered.values()), None, key=key, placeholder="Not in the table")
        if own or name in offered:
            pairs[name] = own or ""
    key = f"dates {hash(sample.headings)}"
    st.session_state.setdefault(key, dict(sample.choice).get(DATE_ORDER))
    order = next(cells).selectbox(
        "Dates such as 01/02", list(DAY_FIRST), None, _DATE_ORDERS.__getitem__, key, placeholder="As the table shows"
    )
    return pairs | ({DATE_ORDER: order} if order else {})


def _previewed(table: Table, pairs: dict[str, str]) -> Choice | None:
    """Show the first rows as they would be read, and return the choice if they can be."""
    try:
        choice = make_choice(pairs)
        chosen = apply_choice(table, choice)
        if missing := missing_columns(list(map(heading_key, chosen.headings))):
            needed = [asked.label for name, asked in FORM_COLUMNS.items() if asked.needed and not pairs.get(name)]
            st.info(f"Still to choose: {', '.join(needed or missing)}.")
            return None
        rows = messages_from_table(chosen)
    except BeaconError as error:
        cause = str(error).removesuffix(".")
        st.warning(escape(f"It cannot be read this way: {cause[:1].lower()}{cause[1:]}."))
        return None

    shown = rows.messages.assign(pc=10 ** rows.messages["risk"]).head(_PREVIEW_ROWS)
    names = [name for name in FORM_COLUMNS if name in chosen.cells.columns and name in shown]
    preview = {"Column": [FORM_COLUMNS[name].label for name in names]}
    for number, row in shown.iterrows():
        preview[f"Row {number}, in the file"] = [chosen.cells.at[number, name] for name in names]
        preview[f"Row {number}, as read"] = [_as_read(name, row[name]) for name in names]
    st.dataframe(pd.DataFrame(preview), hide_index=True, row_height=26, height="content", alt="Preview")
    for problem in rows.problems:
        st.caption(f":orange-badge[Check] {escape(problem.detail)}.")
    return choice


def _as_read(name: str, value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp):
        return f"{value:%d %b %Y, %H:%M:%S} UTC"
    if isinstance(value, float):
        return format_pc(value) if name == "pc" else f"{value:,.6g} {COLUMNS[name].unit}"
    return str(value)
