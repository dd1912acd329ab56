"""The form for a table under its owner's headings, and the list of the choices that the workspace remembers."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from beacon_core.desk.desk import Desk
from beacon_core.errors import BeaconError
from beacon_core.readers.notes import FileNote, Sample
from beacon_core.readers.tables.cells import Table
from beacon_core.readers.tables.headings import ASKED, Choice, HeadingChoices, choice_of, guess
from beacon_core.readers.tables.kinds import renamed
from beacon_core.readers.tables.rows import messages_from
from beacon_core.readers.values import heading
from beacon_core.ui import access, widgets
from beacon_core.words import pc_words, plain

_BOXES_A_ROW, _PREVIEW_ROWS = 5, 4


def session_choices(desk: Desk) -> HeadingChoices:
    """A viewer's choice cannot be stored, so it lasts for the session."""
    return HeadingChoices(remembered=(*st.session_state.get("own_choices", ()), *desk.settings.headings))


def headings_form(desk: Desk, note: FileNote, sample: Sample) -> None:
    offered, guessed = [own for own in dict.fromkeys(sample.headings) if own.strip()], guess(sample.headings)
    st.subheader("Which column is which?", anchor=False)
    st.caption(
        f"BEACON does not know the headings of {plain(note.file)}, so it has guessed. Check the first five. Times are "
        "taken as UTC, and lengths as metres unless the heading names another unit."
    )
    cells = [cell for _ in range(0, len(ASKED), _BOXES_A_ROW) for cell in st.columns(_BOXES_A_ROW)]
    pairs = {}
    for cell, (name, asked) in zip(cells, ASKED.items(), strict=False):
        key = f"heading {name} {hash(sample.headings)}"
        st.session_state.setdefault(key, guessed.get(name))
        empty = "Choose" if asked.needed else "Not in the table"
        own = cell.selectbox(asked.label, offered, None, key=key, placeholder=empty)
        if own or name in map(heading, offered):
            pairs[name] = own or ""

    choice = _checked(pairs)
    if choice is not None:
        _preview(sample, choice)
    if st.button("Read it this way", type="primary", disabled=choice is None) and choice is not None:
        if access.may_change():
            desk.remember_headings(choice)
        else:
            st.session_state["own_choices"] = (choice, *st.session_state.get("own_choices", ()))
        st.rerun()


def _checked(pairs: dict[str, str]) -> Choice | None:
    if missing := [asked.label for name, asked in ASKED.items() if asked.needed and not pairs.get(name)]:
        st.info(f"Still to choose: {', '.join(missing)}.")
        return None
    try:
        return choice_of(pairs)
    except BeaconError as error:
        st.warning(plain(error))
        return None


def _preview(sample: Sample, choice: Choice) -> None:
    table = replace(Table.of(pd.DataFrame(sample.rows, columns=sample.headings, dtype="str")), decimal=sample.decimal)
    try:
        messages = messages_from(renamed(table, choice)).head(_PREVIEW_ROWS)
    except BeaconError as error:
        st.warning(f"The first rows cannot be read this way: {plain(error)}.")
        return
    messages = messages.assign(pc=messages["stated_pc"].map(pc_words))
    columns = {name: asked.label for name, asked in ASKED.items() if name in messages}
    layout = columns | {name: widgets.time_column(ASKED[name].label) for name in ("created", "tca")}
    layout |= {"miss_distance": "Miss (m)", "relative_speed": "Speed (m/s)"}
    st.dataframe(messages[list(columns)], hide_index=True, column_config=layout, row_height=28, alt="Preview")


def remembered_choices(desk: Desk) -> None:
    if not desk.settings.headings:
        return
    with st.expander("Headings that the workspace remembers"):
        for place, choice in enumerate(desk.settings.headings):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.text(", ".join(f"{name} = {own}" for name, own in choice if own), width="stretch")
                if st.button("Forget", key=f"forget {place}", disabled=not access.may_change()):
                    desk.forget_headings(choice)
                    st.rerun()
