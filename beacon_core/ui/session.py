"""This session's desk and board, and the line that says what they show."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.scriptrunner import get_script_run_ctx

from beacon_core.desk.board import Board, open_board
from beacon_core.desk.clock import Clock
from beacon_core.desk.datasets import DataKind, demo_with_event
from beacon_core.desk.desk import Desk
from beacon_core.events.timeline import HORIZON_WORDS, QUEUE_HORIZONS
from beacon_core.store.errors import STORE_ERRORS
from beacon_core.ui import base_rates, models, sources, widgets
from beacon_core.ui.access import stored_desk
from beacon_core.ui.clock import clock_control, read_clock
from beacon_core.ui.navigation import keep_in_url
from beacon_core.words import plain, span_words, time_words

_WATCH_SECONDS = 5
_LIVE_REDRAW = pd.Timedelta(minutes=1)


def session_desk(clock: Clock | None = None) -> Desk:
    """With the workspace's settings, and the base rates of this session's controls if those are set."""
    desk = stored_desk(clock)
    return replace(desk, settings=base_rates.with_session_rates(desk.settings))


def clocked_desk() -> Desk:
    return session_desk(read_clock())


def session_board(
    desk: Desk, *, open_at: pd.Timestamp | None = None, event_id: str | None = None, with_past: bool = False
) -> Board:
    """Draws the clock and the base rate in the sidebar. Past events are loaded only if they are asked for."""
    revision, now = desk.store.revision(), desk.now()
    data = sources.current_traffic(desk, None if with_past else min(open_at or now, now))
    if event_id and data.kind is DataKind.DEMO:
        data = demo_with_event(event_id)
    board = open_board(desk, data, models.models_for(data))
    if board.as_of is not None:
        clock_control(desk, data.kind)
    if not board.models.failure:
        base_rates.control(desk.settings, [model.card for model in board.models.each])
    st.session_state["drawn"] = desk, revision, board.now if board.live else None
    _keep_current()
    return board


def horizon_choice(board: Board) -> str:
    """A finished table opens at 2 days, so as not to show the answer."""
    state, default = st.session_state, "2" if board.data.finished else "latest"
    if "horizon" not in state:
        linked = st.query_params.get("horizon")
        state["horizon"] = next((name for name in QUEUE_HORIZONS if linked in (name, HORIZON_WORDS[name])), default)
    about = "A look-back: each event as it stood that long before its TCA. Early is its first message."
    horizon = st.selectbox(
        "Horizon",
        list(QUEUE_HORIZONS),
        format_func=HORIZON_WORDS.__getitem__,
        key="horizon",
        help=about,
        width=100,
        persist_state="session",
    )
    keep_in_url("horizon", None if horizon == default else HORIZON_WORDS[horizon])
    with st.sidebar, st.spinner("Scoring"):
        board.forecast(horizon)
    return horizon


def source_line(board: Board) -> None:
    """Draw one line on which data and model the page shows."""
    when = "" if board.as_of is None else f" at {time_words(board.as_of)}"
    model = "; ".join(
        f"model {plain(each.name)}, trained on {'simulated' if each.card.simulated else 'real'} data"
        for each in board.models
    )
    if board.models.failure:
        model = "no usable model"
    if board.data.kind is not DataKind.DEMO:
        st.caption(f"Showing {plain(board.data.words)}{when}; {model}.{_arrival_words(board)}")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        st.markdown(f":orange-badge[Simulated] :small[The demo{when}; {model}.]", width="content")
        widgets.link("data", ":small[Load your own]")


def titled(title: str) -> DeltaGenerator:
    """Draw a page's title, and return the place beside it for its source line."""
    row = st.container(horizontal=True, vertical_alignment="center")
    row.title(title, anchor=False, width="content")
    return row


def _arrival_words(board: Board) -> str:
    arrived = board.desk.store.last_arrived() if board.data.kind is DataKind.WORKSPACE else None
    if arrived is None:
        return ""
    return f" Data last arrived {span_words((board.desk.clock.real() - arrived) / pd.Timedelta(days=1))} ago."


def is_fragment_run() -> bool:
    """Tell whether only a fragment is being drawn, and not the whole page."""
    context = get_script_run_ctx()
    return context is not None and bool(context.fragment_ids_this_run)


def redraw_if_outdated() -> None:
    """Call it in a fragment. It redraws the page if an import or a decision has landed, or a countdown is old."""
    if not is_fragment_run():  # or a steady feed would keep a page from ever finishing
        return
    desk, revision, live_at = st.session_state["drawn"]
    with suppress(*STORE_ERRORS):  # the whole page will say what is wrong
        if desk.store.revision() == revision and (live_at is None or desk.now() - live_at <= _LIVE_REDRAW):
            return
    st.rerun()


_keep_current = st.fragment(redraw_if_outdated, run_every=_WATCH_SECONDS)
