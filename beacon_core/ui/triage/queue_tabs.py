"""The queue's views: the table with its decision form, the satellites, the events that need data, and the chart."""

import pandas as pd
import streamlit as st

from beacon_core.desk.board import Board
from beacon_core.model.floor import set_aside_words
from beacon_core.triage.columns import DOWNLOAD_COLUMNS
from beacon_core.triage.reasons import split_flags
from beacon_core.triage.review import cut_off
from beacon_core.ui import access, widgets
from beacon_core.ui.triage import needs_data, queue_controls, queue_notes, queue_reasons, queue_satellites, queue_table
from beacon_core.ui.triage.deciding import decision_form, decision_problem, form_without_events
from beacon_core.ui.triage.queue_controls import QueueView
from beacon_core.words import plain


def draw(
    board: Board, view: QueueView, queue: pd.DataFrame, shown: pd.DataFrame, outcomes: pd.DataFrame | None
) -> None:
    """Draw the open tab alone, since a chart costs as much as all the rest of the page. `shown` passed the filters."""
    table_tab, satellites_tab, data_tab, chart_tab = st.tabs(
        ["Table", "Satellites", "Needs data", "Chance against uncertainty"],
        key="view",
        on_change="rerun",
        bind="query-params",
    )
    if chart_tab.open:
        with chart_tab:
            queue_notes.chance_charts(board, queue)
    elif satellites_tab.open:
        with satellites_tab:
            queue_satellites.draw(board, queue, view.satellites or board.ranking(view.horizon, view.order).satellites)
    elif data_tab.open:
        with data_tab:
            needs_data.draw(shown[shown["needs_data"]], board)
    else:
        with table_tab:
            _table(board, view, shown, outcomes)


def _table(board: Board, view: QueueView, shown: pd.DataFrame, outcomes: pd.DataFrame | None) -> None:
    is_listed = ~shown["needs_data"] | shown["recalled"]
    # Those that need data come last, so a slice nearly always does, and that copies nothing.
    reviewable = shown[: is_listed.sum()] if is_listed.is_monotonic_decreasing else shown[is_listed]
    if reviewable.empty:
        st.warning("None of these events has a usable Pc, so their risk is not known. They are under Needs data.")
        return
    parts = st.container(gap="xsmall")
    reasons, grid, form = parts.container(), parts.container(), parts.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.download(shown, "queue", columns=DOWNLOAD_COLUMNS)
        page = queue_controls.one_page(_folded(reviewable, view))
    if page.empty:
        grid.info("Nothing is left to review. Every event with a Pc is set aside.")
        return
    with reasons:
        queue_reasons.recalled_lines(reviewable)
        shared, flags = split_flags(page)
        if shared:
            st.caption(plain(shared))
    with grid:
        line = cut_off(page) if page.index[0] == reviewable.index[0] or page["review"].any() else None
        selected = queue_table.draw(page.assign(own_flags=flags), line, board, outcomes)
    with form:
        decision_problem(queue_table.unticked_words(page))
        if len(selected):
            decision_form(board, selected, view.horizon)
            queue_reasons.ticked_lines(selected)
            if len(selected) == 2:
                queue_reasons.why_above_lines(board, selected, view.horizon, view.order)
        else:
            if st.session_state.get("selected") and access.may_change():
                form_without_events(board.desk)
            st.caption(f"Tick events to decide on them, or two to compare. {queue_table.chance_help(board)}")


def _folded(events: pd.DataFrame, view: QueueView) -> pd.DataFrame:
    """Fold those that are set aside into one line, and return the others. A search finds them all the same."""
    aside = int(events["set_aside"].sum())
    if not aside or view.search.strip():
        return events
    st.markdown(set_aside_words(aside), width="content")
    return events if st.toggle("List them", key="set_aside", bind="query-params") else events[~events["set_aside"]]
