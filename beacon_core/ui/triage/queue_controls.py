"""The queue's controls. Each lives in the URL."""

import math
from dataclasses import dataclass

import pandas as pd
import streamlit as st

from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.evaluation.metrics import review_count
from beacon_core.triage.decisions import Status
from beacon_core.triage.queue import ORDERS
from beacon_core.triage.settings import MOST_REVIEWS
from beacon_core.ui import widgets
from beacon_core.ui.navigation import go_to
from beacon_core.ui.session import horizon_choice

A_DAY, PERCENT = "a day", "%"
_PAGE_ROWS = 500


@dataclass(frozen=True)
class Choices:
    unit: str
    budget: int
    order: str
    horizon: str
    satellites: list[str]
    search: str
    statuses: list[str]
    uncertain_share: float
    with_past: bool
    only_fleet: bool
    reveal: bool

    def reviews(self, events: int) -> int:
        return self.budget if self.unit == A_DAY else int(review_count(self.budget / 100, events))


def draw(board: Board) -> Choices:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    slider_slot, units = row.container(), [A_DAY, PERCENT]
    unit = row.selectbox("Budget in", units, int(board.as_of is None), key="unit", width=92, bind="query-params")
    if unit == A_DAY:
        usual = board.desk.settings.reviews_a_day
        most = max(100, usual, math.ceil((widgets.early_number("budget", 0, MOST_REVIEWS) or 0) / 100) * 100)
        budget = slider_slot.slider("Reviews a day", 0, most, usual, key="budget", bind="query-params")
    else:
        budget = slider_slot.slider("Share to review", 0, 100, 10, format="%d%%", key="percent", bind="query-params")
    order = row.selectbox("Order by", list(ORDERS), key="order", width=112, bind="query-params")
    with row:
        horizon = horizon_choice(board)
    names = board.forecast(horizon).satellites
    satellites = row.multiselect(
        "Satellite", names, key="satellite", placeholder="All", disabled=not names, width=130, bind="query-params"
    )
    search = row.text_input("Search", key="search", placeholder="Id, name or flag", width=135, bind="query-params")
    with row.popover("More"):
        statuses = st.multiselect(
            "Status", [status.value for status in Status], key="status", placeholder="All", bind="query-params"
        )
        uncertain = st.slider(
            "Also review the most uncertain", 0, 20, 0, format="%d%%", key="uncertain", bind="query-params"
        )

    timed = board.as_of is not None and not board.all_past
    with_past = timed and st.sidebar.toggle(
        f"Past events ({board.past_events(horizon):,})", key="past", bind="query-params"
    )
    # The demo's satellites are nobody's, so a fleet would hide them all.
    has_fleet = bool(board.desk.settings.fleet) and board.data.kind is not DataKind.DEMO
    only_fleet = has_fleet and st.sidebar.toggle("Only the fleet's events", True, key="fleet", bind="query-params")
    reveal = st.sidebar.toggle("Reveal outcomes", key="reveal", bind="query-params")
    return Choices(
        unit, budget, order, horizon, satellites, search, statuses, uncertain / 100, with_past, only_fleet, reveal
    )


def one_page(queue: pd.DataFrame) -> pd.DataFrame:
    """A long queue is drawn a page at a time, so that a control stays quick."""
    if len(queue) <= _PAGE_ROWS:
        return queue
    start = st.selectbox(
        "Rows",
        range(0, len(queue), _PAGE_ROWS),
        format_func=lambda first: f"Rows {first + 1:,} to {min(first + _PAGE_ROWS, len(queue)):,} of {len(queue):,}",
        label_visibility="collapsed",
        width=260,
    )
    return queue.iloc[start : start + _PAGE_ROWS]


def apply_budget(percent: float, events_a_day: int) -> None:
    """A button that takes this budget to the queue."""
    reviews = min(int(review_count(percent / 100, events_a_day)), MOST_REVIEWS)
    if st.button(f"Apply {reviews:,} a day to the queue"):
        st.session_state.update(unit=A_DAY, budget=reviews)
        go_to("queue", unit=A_DAY, budget=str(reviews))
