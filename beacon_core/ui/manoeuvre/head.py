"""The top of the Manoeuvre page: the satellite's picker, the verdict, and the timeline."""

import pandas as pd
import streamlit as st

from beacon_core.charts.manoeuvre import satellite_timeline
from beacon_core.formatting import escape, format_count, format_pc
from beacon_core.manoeuvres.plan import ROLES, satellites_of
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.service.manoeuvres import open_trade_space
from beacon_core.service.queue import Queue
from beacon_core.triage.assessment import Advice
from beacon_core.triage.satellites import by_satellite
from beacon_core.ui import widgets
from beacon_core.ui.decisions import set_subject
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.session import clocked_context, horizon_choice, session_queue, source_line, stop_if_empty


def choose_satellite() -> tuple[Queue, str, TradeSpace]:
    """Draw the title and the picker, and return the queue, the horizon and the satellite's trade space.

    By default it is the satellite with the highest total Pc. If there is none to show, the page stops.
    """
    context, event_id = clocked_context(), st.query_params.get("event", "")
    stored = context.store.find_event(event_id) if event_id else None
    queue = session_queue(context, open_at=stored.ends if stored else None, event_id=event_id)
    row = widgets.title_row("Manoeuvre")
    horizon = horizon_choice(queue)
    source_line(queue)
    stop_if_empty(queue)
    widgets.warnings(queue.warnings(horizon))

    table = queue.table(horizon, with_past=True)
    linked = table[table["event_id"] == (stored.event_id if stored else event_id)]
    names = _satellite_names(queue, table, horizon)
    for number, name in zip(satellites_of(linked, "t"), linked["satellite"], strict=True):
        names.setdefault(number, name or f"The primary of event {event_id}")
    wanted = st.query_params.get("satellite") or next(iter(satellites_of(linked, "t")), None)
    if wanted is None and st.session_state.get("manoeuvre_of") in names:
        wanted = st.session_state["manoeuvre_of"]
    wanted = wanted or next(iter(names), "")
    shown = next(
        (number for number, name in names.items() if wanted.lstrip("0").upper() in (number, name.upper())), wanted
    )

    st.session_state["satellite_picker"] = shown if shown in names else None
    row.selectbox(
        "Satellite",
        list(names),
        0 if shown in names else None,
        lambda number: names[number] if number in (names[number], *ROLES.values()) else f"{names[number]} ({number})",
        "satellite_picker",
        on_change=_picked,
        label_visibility="collapsed",
        width=330,
    )
    if shown not in names:
        missing = f"Satellite {escape(wanted)} has no open event" if wanted else "No open event names its satellite"
        st.info(f"{missing} at this time. Choose another, move the clock, or open an event from the queue.")
        st.stop()
    st.session_state["manoeuvre_of"] = shown
    keep_in_url("satellite", shown)
    set_subject(f"satellite {shown}")
    # The linked event leads, so that it is shown even if it is over.
    events = pd.concat([linked, table[~table["past"]]])
    side = "t" if (satellites_of(events, "t") == shown).any() else "c"
    return queue, horizon, open_trade_space(queue, events[satellites_of(events, side) == shown].iloc[0], horizon, side)


def verdict(space: TradeSpace) -> None:
    """Draw the verdict on the plan or, without one, say whether the satellite needs a burn."""
    slot, reds, total = st.empty(), len(space.reds), format_pc(space.total_pc()[1])
    if space.verdict is not None:
        burns = " ".join(f"{burn}." for burn in space.plan)
        text = f"**{escape(space.verdict)}**  \n{escape(burns)} {space.describe_total()}"
        {Advice.CHANGE_PLAN: slot.error, Advice.CHECK_PLAN: slot.warning}.get(space.verdict.advice, slot.markdown)(text)
    elif reds:
        start = f"{escape(space.name)} has {format_count(reds, 'red')}, a total Pc of {total}, and no burn planned."
        slot.markdown(f":red[**{start}**]  \n{escape(space.describe_suggestion())} {space.describe_waiting()}")
    else:
        unknown = int(space.events["pc"].isna().sum())
        doubt = f" The risk of {unknown:,} of them is not known." if unknown else ""
        events = format_count(len(space.events), "open event")
        slot.markdown(f"**{escape(space.name)} has no red.** Over its {events}, the total Pc is {total}.{doubt}")


def timeline(space: TradeSpace) -> None:
    if space.events["tca"].notna().all():
        settings = space.settings.for_event(space.events.iloc[0])
        widgets.chart(satellite_timeline(space, settings), "The satellite's events, burns and deadlines")


def _satellite_names(queue: Queue, table: pd.DataFrame, horizon: str) -> dict[str, str]:
    """Return by catalogue number the satellites that have an open event, by falling total Pc."""
    rows = by_satellite(table, queue.ranking(horizon).satellites, None)
    return {number: name for number, name in rows[["number", "satellite"]].to_numpy() if number}


def _picked() -> None:
    if st.session_state["satellite_picker"]:
        keep_in_url("satellite", st.session_state["satellite_picker"])
        keep_in_url("event", None)
