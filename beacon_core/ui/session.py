"""Open this session's context and queue, say which data they show, and redraw the page when that data changes."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.scriptrunner import get_script_run_ctx

from beacon_core.events.timeline import HORIZON_LABELS, QUEUE_HORIZONS
from beacon_core.formatting import escape, format_duration, format_time
from beacon_core.real_time import real_time
from beacon_core.service.clock import Clock
from beacon_core.service.context import Context, team_store
from beacon_core.service.queue import Queue, open_queue
from beacon_core.service.sources import MessageSource
from beacon_core.store.connection import STORE_ERRORS
from beacon_core.ui import models, sidebar, sources, widgets
from beacon_core.ui.navigation import carry_over, keep_in_url
from beacon_core.ui.sidebar import clock_control, read_clock

_WATCH_SECONDS = 5
_LIVE_REDRAW = pd.Timedelta(minutes=1)


def open_context(clock: Clock | None = None) -> Context:
    """Return the context of the data on show, with any base rates that this session has set."""
    context = sources.shown_context(clock)
    return replace(context, settings=sidebar.with_session_rates(context.settings))


def open_source(context: Context, open_at: pd.Timestamp | None = None) -> MessageSource:
    """Return the messages on show. A workspace gives the events that are open at that time, by default the clock's."""
    with st.sidebar, st.spinner("Checking each Pc"):
        return context.source(min(open_at or context.now(), context.now()))


def clocked_context() -> Context:
    """Return the context of the data on show, at the time that the sidebar's clock is set to."""
    return open_context(read_clock())


def session_queue(
    context: Context, *, open_at: pd.Timestamp | None = None, event_id: str = "", with_past: bool = False
) -> Queue:
    """Return the queue, and draw its clock and base rate in the sidebar. Past events are loaded only if asked for."""
    # The team's store is watched in any case: a preview has its settings, and the demo gives way to its first import.
    revisions = {store: store.revision() for store in {context.store, team_store()}}
    source = context.source() if with_past else open_source(context, open_at)
    source = source.including(event_id)
    queue = open_queue(context, source, models.models_for(context, source))
    if queue.as_of is not None:
        clock_control(context)
    if not queue.models.failure:
        sidebar.base_rate_control(context.settings, queue.models.each)
    st.session_state["drawn"] = revisions, queue.now if queue.live else None
    _keep_current()
    return queue


def horizon_choice(queue: Queue) -> str:
    """Draw the horizon's picker in the sidebar, and return the choice.

    A table of finished events starts at 2 days before TCA, since its latest messages would give away the outcomes.
    """
    state, default = st.session_state, "2" if queue.source.finished else "latest"
    if "horizon" not in state:
        linked = st.query_params.get("horizon")
        state["horizon"] = next((name for name in QUEUE_HORIZONS if linked in (name, HORIZON_LABELS[name])), default)
    carry_over("horizon")
    about = "A look-back: each event as it stood that long before its TCA. Early is its first message."
    horizon = sidebar.view_box().selectbox(
        "Horizon",
        list(QUEUE_HORIZONS),
        format_func=HORIZON_LABELS.__getitem__,
        key="horizon",
        help=about,
        persist_state="session",
    )
    keep_in_url("horizon", None if horizon == default else HORIZON_LABELS[horizon])
    with st.sidebar, st.spinner("Scoring"):
        queue.forecast(horizon)
    return horizon


def source_line(queue: Queue) -> None:
    """Draw one line on which data and model the page shows."""
    when = "" if queue.as_of is None else f" at {format_time(queue.as_of)}"
    model = "; ".join(
        f"model {escape(each.name)}, trained on {'simulated' if each.card.simulated else 'real'} data"
        for each in queue.models
    )
    if queue.models.failure:
        model = "no usable model"
    if not queue.context.is_demo:
        subject = "A preview of" if queue.context.is_preview else "Showing"
        st.caption(f"{subject} {escape(queue.source)}{when}; {model}.{_describe_last_arrival(queue)}")
        return
    with widgets.text_row(f":orange-badge[Simulated] :small[The demo{when}; {model}.]", gap="xsmall", wrap=False):
        widgets.link("data", ":small[Load your own]")


def stop_if_empty(queue: Queue) -> None:
    """End the page if the team's workspace has no messages, so that it does not look like a calm day."""
    if queue.context.is_team and not queue.context.store.has_messages():
        widgets.warnings([alarm.words for alarm in queue.system_alarms() + queue.context.import_alarms()])
        st.info("The workspace has no messages yet.")
        widgets.link("data", "Add some, or switch to the demo")
        st.stop()


def titled(title: str) -> DeltaGenerator:
    """Draw a page's title, and return the place beside it for its source line."""
    row = st.container(horizontal=True, vertical_alignment="center")
    row.title(title, anchor=False, width="content")
    return row


def _describe_last_arrival(queue: Queue) -> str:
    arrived = queue.context.store.last_arrived()
    if arrived is None:
        return ""
    return f" Data last arrived {format_duration((queue.context.clock.real() - arrived) / pd.Timedelta(days=1))} ago."


def is_fragment_run() -> bool:
    """Tell whether only a fragment is being drawn, and not the whole page."""
    context = get_script_run_ctx()
    return context is not None and bool(context.fragment_ids_this_run)


def redraw_if_outdated() -> None:
    """From inside a fragment, rerun the page if the workspace has changed, or a live countdown is a minute old."""
    if not is_fragment_run():  # or a steady feed would keep a page from ever finishing
        return
    revisions, live_at = st.session_state["drawn"]
    is_recent = live_at is None or real_time() - live_at <= _LIVE_REDRAW
    with suppress(*STORE_ERRORS):  # the whole page will say what is wrong
        if is_recent and all(store.revision() == drawn for store, drawn in revisions.items()):
            return
    st.rerun()


_keep_current = st.fragment(redraw_if_outdated, run_every=_WATCH_SECONDS)
