"""The queue's controls. Each lives in the URL."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.triage.decisions import Status
from beacon_core.triage.queue import ORDERS
from beacon_core.ui import budget
from beacon_core.ui.session import horizon_choice
from beacon_core.words import counted

_PAGE_ROWS = 200


@dataclass(frozen=True)
class QueueView:
    budget_unit: str
    order: str
    horizon: str
    satellites: list[str]
    search: str
    statuses: list[str]
    uncertain_share: float
    with_past: bool
    only_fleet: bool
    reveal: bool


def draw(board: Board) -> tuple[QueueView, DeltaGenerator]:
    """Return the choices, and the place that is kept for the budget's slider."""
    row = st.container(horizontal=True, vertical_alignment="bottom")
    slider_place, filters = (
        row.container(horizontal=True, vertical_alignment="bottom"),
        row.container(horizontal=True, vertical_alignment="bottom", width="content"),
    )
    more = row.popover("More")
    # Only a study of finished events looks back or compares orders often.
    study_place = filters if board.data.finished else more
    unit = budget.unit_control(board, study_place)
    order = study_place.selectbox("Order by", list(ORDERS), key="order", width=120, bind="query-params")
    with study_place:
        horizon = horizon_choice(board)
    names = board.ranking(horizon, order).satellites
    satellites = filters.multiselect(
        "Satellite",
        names,
        key="satellite",
        placeholder="All",
        disabled=not names,
        width=130 if board.data.finished else 190,
        bind="query-params",
    )
    search = filters.text_input("Search", key="search", placeholder="Id, name or flag", width=135, bind="query-params")
    with more:
        statuses = st.multiselect(
            "Status", [status.value for status in Status], key="status", placeholder="All", bind="query-params"
        )
        uncertain = st.slider(
            "Also review the most uncertain", 0, 20, 0, format="%d%%", key="uncertain", bind="query-params"
        )

    hidden = board.forecast(horizon).absent["hidden"].sum()
    if hidden and (board.live or board.data.kind is not DataKind.WORKSPACE):
        st.sidebar.caption(f"The clock hides {counted(hidden, 'later message')}.")
    timed = board.as_of is not None and not board.all_past
    with_past = timed and st.sidebar.toggle(
        f"Past events ({board.past_events(horizon):,})", key="past", bind="query-params"
    )
    # The demo's satellites are nobody's, so a fleet would hide them all.
    has_fleet = bool(board.desk.settings.fleet) and board.data.kind is not DataKind.DEMO
    only_fleet = has_fleet and st.sidebar.toggle("Only the fleet's events", True, key="fleet", bind="query-params")
    reveal = (more if board.live and not board.all_past else st.sidebar).toggle(
        "Reveal outcomes", key="reveal", bind="query-params"
    )
    view = QueueView(unit, order, horizon, satellites, search, statuses, uncertain / 100, with_past, only_fleet, reveal)
    return view, slider_place


def one_page(queue: pd.DataFrame) -> pd.DataFrame:
    """A long queue is drawn a page at a time, so that a control stays quick."""
    if len(queue) <= _PAGE_ROWS:
        return queue
    start = st.selectbox(
        "Rows",
        range(0, len(queue), _PAGE_ROWS),
        format_func=lambda first: f"Rows {first + 1:,} to {min(first + _PAGE_ROWS, len(queue)):,}",
        key="first_row",
        label_visibility="collapsed",
        width=260,
    )
    return queue.iloc[start : start + _PAGE_ROWS]
