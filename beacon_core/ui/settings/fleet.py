"""The Fleet tab: an editable table of the user's own satellites."""

import streamlit as st
from streamlit import column_config as column

from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.events.fleet import FLEET_COLUMNS, Fleet, fleet_table, with_edits
from beacon_core.formatting import escape, format_count, format_limit
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.fleet import fleet_from_table, read_fleet
from beacon_core.readers.tables.formats import Table
from beacon_core.service.context import Context
from beacon_core.ui import access, widgets

_COLUMNS = {
    "number": column.TextColumn("Number", help="In the catalogue."),
    "name": column.TextColumn("Name"),
    "radius_m": column.NumberColumn("Radius, m"),
    "manoeuvrable": column.SelectboxColumn("Can move", options=["yes", "no"]),
    "deadline_hours": column.NumberColumn("Deadline, h", help="Before TCA."),
    "red_pc": column.TextColumn("Red from", help="A Pc, such as 1e-05."),
    "lead_hours": column.NumberColumn("Lead, h", help="From the decision to the burn."),
    "min_dv_m_s": column.TextColumn("Least burn, m/s", help="Such as 0.005."),
}


def fleet_section(context: Context) -> None:
    fleet, locked = context.settings.fleet, not access.may_change()
    st.markdown(
        "Your own satellites. The queue opens on their events, and each is the primary of its own. Only the catalogue "
        "number is needed: an empty cell leaves it to the message or the general setting."
    )
    state = st.session_state
    # The grid keeps the fleet that it was drawn with until it is sent, since a new one would wipe what is typed.
    seen, draft, edition = state.setdefault(_key(context), (fleet, fleet, 0))
    problem = st.empty()
    table = fleet_table(draft)
    # The grid keeps only a few decimals of a number that is typed into it.
    small = {"red_pc": format_limit, "min_dv_m_s": "{:g}".format}
    shown = table.assign(
        **{name: table[name].map(formatter, "ignore").astype("str") for name, formatter in small.items()}
    )
    with st.form(f"{_key(context)} form", border=False):
        edited = st.data_editor(
            shown,
            num_rows="dynamic",
            column_config=_COLUMNS,
            hide_index=True,
            placeholder="",
            disabled=locked,
            key=f"{_key(context)} {edition}",
        )
        asked = st.form_submit_button("Save the fleet", disabled=locked)
    widgets.download(fleet_table(fleet), "fleet")

    upload = st.file_uploader(f"Or load a table with the columns {escape(', '.join(FLEET_COLUMNS))}", disabled=locked)
    try:
        if asked:
            _save(context, fleet_from_table(Table.of(edited)), seen)
        if upload is not None:
            listed = read_fleet(Source(upload.name, upload.getvalue()))
            for warning in listed.warnings:
                st.info(escape(warning))
            label = f"Replace the fleet with {format_count(len(listed.fleet), 'satellite')}"
            if listed.fleet != fleet and st.button(label, type="primary"):
                _save(context, listed.fleet, seen)
    except BeaconError as error:
        problem.error(f"The fleet was not changed: {escape(error)}")
        return
    if seen != fleet:
        _redraw(context, fleet, with_edits(fleet, seen, draft))
    if conflict := state.pop("fleet_conflict", None):
        problem.warning(
            f"Not saved. {escape(conflict)} The table now has both their edits and yours: check it, and save."
        )
    if saved := state.pop("fleet_saved", None):
        st.toast(saved)


def _save(context: Context, fleet: Fleet, seen: Fleet) -> None:
    """Save the fleet and rerun the page. If a colleague has changed it since `seen`, show the merged edits instead."""
    try:
        context.save_fleet(fleet, seen)
    except WriteConflictError as error:
        st.session_state["fleet_conflict"] = error
        stored = context.store.settings.read().fleet
        _redraw(context, stored, with_edits(stored, seen, fleet))
    st.session_state["fleet_saved"] = f"The fleet now has {format_count(len(fleet), 'satellite')}."
    _redraw(context, fleet, fleet)


def _redraw(context: Context, seen: Fleet, draft: Fleet) -> None:
    """Rerun the page with a new editor that holds `draft`. `seen` is the stored fleet that it is an edit of."""
    st.session_state[_key(context)] = seen, draft, st.session_state[_key(context)][2] + 1
    st.rerun()


def _key(context: Context) -> str:
    """Return the grid's key. The demo has its own, so that no row typed for it can be saved for the team."""
    return "demo fleet" if context.is_demo else "fleet grid"
