"""The top of the Event page: the picker, the event's sentence and notes, and cards for the facts behind them."""

import pandas as pd
import streamlit as st

from beacon_core.events.timeline import describe_horizon
from beacon_core.events.validation import SEVERE_FLAGS
from beacon_core.formatting import escape, format_chance, format_duration, format_pc
from beacon_core.manoeuvres.plan import satellites_of
from beacon_core.schema import numbers
from beacon_core.service.decisions import why_no_decision
from beacon_core.service.manoeuvres import open_trade_space
from beacon_core.service.next_due import describe_next_due
from beacon_core.service.queue import Queue
from beacon_core.triage.alarms import concerns_the_team
from beacon_core.triage.assessment import Advice, Assessment, Mobility, contacts_of, newest_text
from beacon_core.triage.decisions import Status, describe_rises
from beacon_core.triage.flags import band_marks, describe_withheld, flag_sentences, remedies
from beacon_core.triage.queue import event_labels, object_names
from beacon_core.triage.satellites import describe_passes
from beacon_core.triage.settings import Band
from beacon_core.ui import budget, widgets
from beacon_core.ui.decisions import set_subject
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.session import clocked_context, horizon_choice, session_queue, source_line

_CLOCK_SLACK_DAYS = 5 / (24 * 60)  # a message that is dated up to five minutes ahead still counts as written


def choose_event() -> tuple[Queue, str, pd.DataFrame]:
    """Draw the title and the picker, and return the queue, the horizon and the event's row as a one-row table.

    By default the event is the first in the queue that has a usable Pc. If there is no event to show, the page stops.
    """
    wanted = st.query_params.get("event") or st.session_state.get("event")
    context = clocked_context()
    stored = context.store.find_event(wanted) if wanted else None
    wanted = stored.event_id if stored else wanted  # it may have been named by an alias
    queue = session_queue(context, open_at=stored.ends if stored else None, event_id=wanted or "")
    head = st.container(horizontal=True, vertical_alignment="bottom")
    title, picker = head.container(), head.container(width=330)
    horizon = horizon_choice(queue)
    table = queue.table(horizon, with_past=True)
    ahead = table[~table["past"]]
    if wanted and not (table["event_id"] == wanted).any():
        title.title("Event", anchor=False)
        st.info(
            f"Event {escape(wanted)} has no message in {escape(queue.source)} at this time and horizon. "
            "Choose another, or move the clock."
        )
    options = pd.concat([ahead, table[table["event_id"] == wanted]]).drop_duplicates("event_id")
    names = (object_names(options) + "  " + options["event_id"]).str.strip()
    labels = dict(zip(options["event_id"], names, strict=True))
    if not labels:
        if not wanted:
            title.title("Event", anchor=False)
        st.info("No event is open at this time. Move the clock, or load newer messages on the Data page.")
        st.stop()
    shown = wanted or options.sort_values("usable", ascending=False, kind="stable")["event_id"].iloc[0]
    st.session_state["event"] = shown
    keep_in_url("event", shown)
    set_subject(f"event {shown}")
    st.session_state["event_picker"] = shown if shown in labels else None
    first = 0 if shown in labels else None  # with None it could be cleared
    picker.selectbox(
        "Event",
        list(labels),
        first,
        labels.__getitem__,
        "event_picker",
        on_change=_picked,
        label_visibility="collapsed",
    )
    if shown not in labels:
        st.stop()
    row = table[table["event_id"] == shown]
    title.title(escape(object_names(row).iloc[0] or f"Event {shown}"), anchor=False)
    source_line(queue)
    widgets.warnings(queue.warnings(horizon))
    if horizon != "latest" and queue.source.finished:
        st.caption(f"As it stood {describe_horizon(horizon)}. Later messages are hidden.")
    return queue, horizon, row


def first_screen(assessment: Assessment) -> None:
    """Draw the one-sentence summary, and the notes on the event's status and flags."""
    situation, event = assessment.situation, assessment.event
    st.markdown(f"**{escape(situation.sentence())}**")
    notes = []
    if event["taken_by"]:
        notes.append(f"**Taken by {escape(event['taken_by'])}.**")
    if event["set_aside"]:
        notes.append("**Set aside** until its next message: few events that ended high-risk ever stood this low.")
    if event["leads_passes"] and event["band"] != Band.RED:
        notes.append(f"**Under review as the {describe_passes(event['passes'], event['passes_pc'], True)}.**")
    if event["status"] != Status.UNDECIDED:
        why = event["reason"] or describe_rises(event.to_frame().T)[0]
        reason = f": {escape(why)}" if why else ""
        note = f": {escape(event['note'])}" if event["note"] else "."
        notes.append(f"**Status: {event['status']}**{reason}. Last decided by {escape(event['decided_by'])}{note}")
    notes += filter(None, [assessment.why_it_may_be_silent, *map(escape, flag_sentences(event))])
    if event["remark"]:
        notes.append(f"Latest note, from {escape(event['remark'])}")
    slot = st.empty()  # always there, so that the form below keeps its place and what is being typed in it
    if notes:
        slot.markdown("\n".join(f"- {note}" for note in notes))


def cards(assessment: Assessment) -> None:
    """Draw a card each for the Pc, the time left, the advice and who can move."""
    situation = assessment.situation
    shown = [_how_bad, _time_left]
    if not situation.is_over:
        shown.append(_wait_or_act)
    if situation.mobility != (Mobility.UNKNOWN, Mobility.UNKNOWN) or assessment.detail.has("t_x"):
        shown.append(_who_can_move)
    for column, card in zip(st.columns(len(shown), border=True, gap="xsmall"), shown, strict=True):
        with column:
            card(assessment)


def next_event(queue: Queue, event: pd.Series, horizon: str) -> None:
    """Once this event is decided, offer the first one that is left to do."""
    if event["pending"] or event["status"] == Status.UNDECIDED or why_no_decision(queue, horizon):
        return
    budget.follow_the_team(queue)
    table, _ = budget.under_review(queue, queue.table(horizon), queue.reviews_used(horizon))
    to_do = table[table["review"] & concerns_the_team(table)]
    if to_do.empty:
        st.info(escape(describe_next_due(queue, table)))
        return
    label = f"Next of {len(to_do):,} to do: {escape(event_labels(to_do).iloc[0])}, {to_do['band'].iloc[0]}"
    st.button(label, on_click=_show, args=(to_do["event_id"].iloc[0],), type="primary", key="next event")


def burn_line(queue: Queue, assessment: Assessment, horizon: str) -> None:
    """Draw one sentence on the satellite's plan, or the burn that would clear it, and a link to the Manoeuvre page."""
    event = assessment.event
    if event["plan"]:
        text = f"{event['plan']}."
    elif event["band"] == Band.RED and not assessment.situation.is_over:
        text = open_trade_space(queue, event, horizon).describe_suggestion()
    else:
        text = "No burn is on record for it."
    choice = {"satellite": satellites_of(event.to_frame().T, "t").iloc[0], "event": event["event_id"]}
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(escape(text))
        st.button(
            ":primary[Manoeuvre and brief]",
            on_click=st.session_state.update,
            args=({"open_satellite": choice},),
            type="tertiary",
        )


def describe_age(assessment: Assessment, lead_days: float) -> str:
    """Describe when a message from `lead_days` before TCA was written: how long ago, or else how long before TCA."""
    if not assessment.is_timed:
        return f"{format_duration(abs(lead_days))} {'before' if lead_days >= 0 else 'after'} TCA"
    age_days = lead_days - assessment.situation.now_days
    return f"{format_duration(age_days)} ago" if age_days > -_CLOCK_SLACK_DAYS else "a time still ahead"


def describe_governing_message(assessment: Assessment) -> str:
    """Return the start of a sentence, such as "From an older message of 8 h ago"."""
    lead_days = assessment.detail.governing["time_to_tca"].iloc[0]
    which = "an older message" if lead_days > assessment.event["time_to_tca"] else "the message"
    return f"From {which} of {describe_age(assessment, lead_days)}"


def _picked() -> None:
    _show(st.session_state["event_picker"] or st.session_state["event"])


def _show(event_id: str) -> None:
    st.session_state["event"] = event_id
    keep_in_url("event", event_id)


def _lines(*lines: str) -> None:
    st.caption("  \n".join(filter(None, lines)))


def _how_bad(assessment: Assessment) -> None:
    event, message = assessment.event, assessment.detail.governing
    marks = [f":orange-badge[{mark}]" for mark in band_marks(event["flag_bits"])]
    label = " ".join(["Pc", widgets.band_badge(event["band"]), *marks])
    if event["band"] == Band.UNKNOWN:
        st.metric(label, "Not known")
        age = describe_age(assessment, event["time_to_tca"])
        known = _each_pc(message) if event["quality_flag"] in SEVERE_FLAGS else []
        _lines(_sentence(f"{describe_withheld(event, assessment.models)}, of {age}"), *known)
        return

    st.metric(label, format_pc(event["pc"]))
    known = _each_pc(message)
    several = assessment.detail.flown()["series"].nunique() > 1
    _lines(
        describe_governing_message(assessment) + (f", series {escape(event['series'])}." if several else "."),
        *(known if len(known) > 1 else ()),
        _chance_line(assessment),
    )


def _each_pc(message: pd.DataFrame) -> list[str]:
    """Return a line for each Pc that the message has: the stated one, and BEACON's 2D and 3D ones."""
    values = {"Stated": "stated_pc", "BEACON's 2D": "computed_pc", "3D": "pc_3d"}
    return [f"{who} {format_pc(pc)}." for who, name in values.items() if pd.notna(pc := numbers(message, name)[0])]


def _chance_line(assessment: Assessment) -> str:
    event = assessment.event
    if assessment.why_no_forecast:
        return "" if assessment.situation.is_over else f"No model chance ({assessment.why_no_forecast})."
    if pd.notna(event["probability_red"]):
        return f"**{format_chance(event['probability_red'])}** calibrated chance of ending red."
    chance_of = assessment.model.card.chance_of
    return f"**{format_chance(event['probability'])}** calibrated chance of {chance_of}."


def _time_left(assessment: Assessment) -> None:
    situation, event = assessment.situation, assessment.event
    is_ahead = situation.days_to_deadline > 0
    if situation.is_over:
        st.metric("TCA", "Passed")
    elif is_ahead:
        st.metric("Deadline in", format_duration(situation.days_to_deadline))
    else:
        st.metric("Deadline passed. TCA in", format_duration(situation.now_days))
    age = describe_age(assessment, event["time_to_tca"])
    _lines(
        f"TCA in {format_duration(situation.now_days)}." if is_ahead else "",
        f"TCA {event['tca']:%Y-%m-%d %H:%M:%S} UTC." if pd.notna(event["tca"]) else "",
        f"Newest message {age}." if assessment.is_timed else "As at its newest message.",
    )


def _wait_or_act(assessment: Assessment) -> None:
    situation = assessment.situation
    st.metric("Wait or act", situation.advice.value)
    if situation.advice is Advice.ASK and not assessment.event["usable"]:
        _lines(f"{remedies(assessment.event.to_frame().T).iloc[0]}.")


def _who_can_move(assessment: Assessment) -> None:
    st.metric("Who can move", assessment.situation.movers())
    primary, secondary = assessment.situation.mobility
    _lines(f"The primary {primary.value}, and the secondary {secondary.value}.")
    messages = assessment.detail.messages
    whom = ", ".join(filter(None, (newest_text(messages, "c_operator"), contacts_of(messages, "c"))))
    if whom and secondary is not Mobility.CANNOT:
        widgets.contact(f"Its operator: {whom}")


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
