"""The handover page's period and tables."""

import pandas as pd
import streamlit as st

from beacon_core.desk.report import readable_rows
from beacon_core.triage.handover import Handover, default_since, stored_handover
from beacon_core.triage.workspace import WORKSPACE_SCOPE, Workspace
from beacon_core.ui import datasets, widgets
from beacon_core.ui.clock import EARLIEST, LATEST, read_clock
from beacon_core.ui.session import Desk, open_desk


def open_period() -> tuple[Desk, pd.Timestamp]:
    """The desk, with enough of the past loaded, and when the handover starts."""
    kind = datasets.current_kind()
    as_of = read_clock(kind).as_of
    scope = WORKSPACE_SCOPE if kind == datasets.WORKSPACE else datasets.current_dataset().scope
    about = "Empty means since the last handover, or else a day back."
    chosen = st.sidebar.datetime_input(
        "Since (UTC)", None, EARLIEST, LATEST, key="since", format="YYYY-MM-DD", help=about, bind="query-params"
    )
    since = (
        default_since(Workspace().last_handover(scope, as_of), as_of)
        if chosen is None
        else pd.Timestamp(chosen, tz="UTC")
    )
    return open_desk(tca_from=since), since


def handover_of(desk: Desk, since: pd.Timestamp) -> Handover:
    data = desk.data
    with st.spinner("Comparing the two shifts"):
        period = {"since": since, "as_of": desk.now}
        return stored_handover(desk.store, data.scope, data.loaded.messages, desk.model, desk.settings, **period)


def mark_button(desk: Desk) -> None:
    replaying = desk.data.kind == datasets.WORKSPACE and desk.clock.is_set
    about = "Set the clock to Now first." if replaying else "The next handover will start from this moment."
    st.button("Mark as handed over", on_click=_mark, args=(desk,), type="primary", help=about, disabled=replaying)


def _mark(desk: Desk) -> None:
    desk.store.mark_handover(desk.data.scope, desk.now)
    st.session_state["since"] = None
    st.toast("Handed over. Changes now count from this moment.")


def section_table(handover: Handover, section: str, when_empty: str) -> None:
    rows = readable_rows(handover, section)
    if rows.empty:
        st.caption(when_empty)
        return

    def open_event() -> None:
        st.session_state["open_event"] = rows["Event"].iloc[st.session_state[f"open {section}"]["row"]]
        st.session_state["horizon"] = "latest"  # the row shows the event as it stands

    opener = st.column_config.ButtonColumn("", width=58, type="tertiary", on_click=open_event, key=f"open {section}")
    shown = rows.assign(Band=[[band] for band in rows["Band"]])
    shown.insert(0, "open", "Open")
    columns = {"open": opener, "Band": widgets.band_column()}
    st.dataframe(
        shown,
        hide_index=True,
        column_config=columns,
        row_height=31,
        height=min(38 + 31 * len(rows), 500),
        alt=f"Handover: {section}",
    )
