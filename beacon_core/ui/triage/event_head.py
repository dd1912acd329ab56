"""Choosing the event, and the first screen: how bad, how long is left, wait or act, and who can move."""

import pandas as pd
import streamlit as st

from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.desk.event_file import EventFile
from beacon_core.desk.sizing import Sizing
from beacon_core.events.proof import GRAVE
from beacon_core.events.timeline import horizon_phrase
from beacon_core.schema import numbers
from beacon_core.triage.advice import Advice, Mobility, contacts_of, newest_text
from beacon_core.triage.decisions import Status
from beacon_core.triage.flags import band_marks, in_sentences, remedies, withheld_words
from beacon_core.triage.queue import objects
from beacon_core.triage.satellites import passes_words
from beacon_core.triage.settings import Band
from beacon_core.ui import widgets
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.session import clocked_desk, horizon_choice, session_board, source_line
from beacon_core.ui.sources import current_kind
from beacon_core.ui.triage.deciding import begin_afresh
from beacon_core.words import burn_words, chance_words, pc_words, plain, span_words


def choose_event() -> tuple[Board, str, pd.DataFrame]:
    """Draw the page's head, and return the event's row of the queue. Without a choice it is the first that has a Pc."""
    wanted = st.query_params.get("event") or st.session_state.get("event")
    desk = clocked_desk()
    stored = desk.store.find_event(wanted) if wanted and current_kind(desk) is DataKind.WORKSPACE else None
    wanted = stored.event_id if stored else wanted  # it may have been named by an alias
    board = session_board(desk, open_at=stored.ends if stored else None, event_id=wanted)
    head = st.container(horizontal=True, vertical_alignment="bottom")
    title, picker = head.container(), head.container(width=330)
    with head if board.data.finished else st.sidebar:
        horizon = horizon_choice(board)
    queue = board.queue(horizon, with_past=True)
    ahead = queue[~queue["past"]]
    if wanted and not (queue["event_id"] == wanted).any():
        title.title("Event", anchor=False)
        st.info(
            f"Event {plain(wanted)} has no message in {plain(board.data.words)} at this time and horizon. "
            "Choose another, or move the clock."
        )
    options = pd.concat([ahead, queue[queue["event_id"] == wanted]]).drop_duplicates("event_id")
    labels = dict(zip(options["event_id"], (options["event_id"] + "  " + objects(options)).str.strip(), strict=True))
    if not labels:
        if not wanted:
            title.title("Event", anchor=False)
        st.info("No event is open at this time. Move the clock, or load newer messages on the Data page.")
        st.stop()
    shown = wanted or options.sort_values("usable", ascending=False, kind="stable")["event_id"].iloc[0]
    st.session_state["event"] = shown
    keep_in_url("event", shown)
    begin_afresh(f"event {shown}")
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
    row = queue[queue["event_id"] == shown]
    title.title(plain(objects(row).iloc[0] or f"Event {shown}"), anchor=False)
    source_line(board)
    widgets.warnings(board.warnings(horizon))
    if horizon != "latest" and board.data.finished:
        st.caption(f"As it stood {horizon_phrase(horizon)}. Later messages are hidden.")
    return board, horizon, row


def _picked() -> None:
    st.session_state["event"] = st.session_state["event_picker"] or st.session_state["event"]
    keep_in_url("event", st.session_state["event"])


def first_screen(file: EventFile) -> None:
    situation, event = file.situation, file.event
    st.markdown(f"**{plain(situation.sentence())}**")
    cards = [_how_bad, _time_left]
    if not situation.is_over:
        cards.append(_wait_or_act)
    if situation.mobility != (Mobility.UNKNOWN, Mobility.UNKNOWN) or file.detail.has("t_x"):
        cards.append(_who_can_move)
    for column, card in zip(st.columns(len(cards), border=True, gap="xsmall"), cards, strict=True):
        with column:
            card(file)

    notes = [plain(text) for text in in_sentences(event)]
    if event["status"] != Status.UNDECIDED:
        reason = f": {plain(event['reason'])}" if event["reason"] else ""
        note = f": {plain(event['note'])}" if event["note"] else "."
        notes.insert(0, f"**Status: {event['status']}**{reason}. Last decided by {plain(event['decided_by'])}{note}")
    if event["plan"] is not None:
        notes.insert(0, f"**{plain(event['plan'])}.**")
    if event["leads_passes"] and event["band"] != Band.RED:
        notes.insert(0, f"**Under review as the {passes_words(event['passes'], event['passes_pc'], True)}.**")
    if event["set_aside"]:
        notes.insert(0, "**Set aside** until its next message: few events that ended high-risk ever stood this low.")
    if event["taken_by"]:
        notes.insert(0, f"**Taken by {plain(event['taken_by'])}.**")
    if event["remark"]:
        notes.append(f"Latest note, from {plain(event['remark'])}")
    slot = st.empty()  # always there, so that the form below keeps its place and what is being typed in it
    if notes:
        slot.markdown("\n".join(f"- {note}" for note in notes))


def source_words(file: EventFile, lead_days: float) -> str:
    """The age of a message that was written that long before TCA."""
    if not file.is_timed:
        return f"{span_words(lead_days)} before TCA" if lead_days >= 0 else f"{span_words(-lead_days)} after TCA"
    age_days = file.age_days(lead_days)
    return f"{span_words(age_days)} ago" if age_days > -1 / 24 / 12 else "a time still ahead"


def standing_words(file: EventFile) -> str:
    lead_days = file.detail.standing["time_to_tca"].iloc[0]
    which = "an older message" if lead_days > file.event["time_to_tca"] else "the message"
    return f"From {which} of {source_words(file, lead_days)}"


def _lines(*lines: str) -> None:
    st.caption("  \n".join(filter(None, lines)))


def _how_bad(file: EventFile) -> None:
    event, message = file.event, file.detail.standing
    marks = [f":orange-badge[{mark}]" for mark in band_marks(event["raised"])]
    label = " ".join(["Pc", widgets.band_badge(event["band"]), *marks])
    if event["band"] == Band.UNKNOWN:
        st.metric(label, "Not known")
        _lines(
            _sentence(f"{withheld_words(event, file.board.models)}, of {source_words(file, event['time_to_tca'])}"),
            *(_each_pc(message) if event["doubt"] in GRAVE else ()),
        )
        return

    st.metric(label, pc_words(event["pc"]))
    known = _each_pc(message)
    several = file.detail.flown()["series"].nunique() > 1
    _lines(
        standing_words(file) + (f", series {plain(event['series'])}." if several else "."),
        *(known if len(known) > 1 else ()),
        _chance_line(file),
    )


def _each_pc(message: pd.DataFrame) -> list[str]:
    values = {"Stated": "stated_pc", "BEACON's 2D": "computed_pc", "3D": "pc_3d"}
    return [f"{who} {pc_words(pc)}." for who, name in values.items() if pd.notna(pc := numbers(message, name)[0])]


def _chance_line(file: EventFile) -> str:
    event = file.event
    if file.why_no_forecast:
        return "" if file.situation.is_over else f"No model chance ({file.why_no_forecast})."
    if pd.notna(event["probability_red"]):
        return f"**{chance_words(event['probability_red'])}** calibrated chance of ending red."
    chance_of = file.board.models.of_event(event).card.chance_of
    return f"**{chance_words(event['probability'])}** calibrated chance of {chance_of}."


def _time_left(file: EventFile) -> None:
    situation, event = file.situation, file.event
    if situation.is_over:
        st.metric("TCA", "Passed")
    elif situation.days_to_deadline > 0:
        st.metric("Deadline in", span_words(situation.days_to_deadline))
    else:
        st.metric("Deadline passed. TCA in", span_words(situation.now_days))
    is_ahead = situation.days_to_deadline > 0
    _lines(
        f"TCA in {span_words(situation.now_days)}." if is_ahead else "",
        f"TCA {event['tca']:%Y-%m-%d %H:%M:%S} UTC." if pd.notna(event["tca"]) else "",
        f"Newest message {source_words(file, event['time_to_tca'])}." if file.is_timed else "As at its newest message.",
    )


def _wait_or_act(file: EventFile) -> None:
    situation = file.situation
    st.metric("Wait or act", situation.advice.value)
    if situation.advice is Advice.ASK and not file.event["usable"]:
        _lines(f"{remedies(file.event.to_frame().T).iloc[0]}.")
        return
    if situation.advice is not Advice.WAIT and situation.advice is not Advice.PLAN:
        _lines(_sentence(situation.reason()))
        return

    sizing = Sizing(file)
    cost = None if sizing.why_none() else sizing.cost_of_waiting_m_s
    _lines(
        _sentence(situation.reason()),
        "" if cost is None else f"Waiting for the next adds {burn_words(cost) if cost else 'nothing'} to the burn.",
    )


def _who_can_move(file: EventFile) -> None:
    st.metric("Who can move", file.situation.movers())
    primary, secondary = file.situation.mobility
    _lines(f"The primary {primary.value}, and the secondary {secondary.value}.")
    messages = file.detail.messages
    whom = ", ".join(filter(None, (newest_text(messages, "c_operator"), contacts_of(messages, "c"))))
    if whom and secondary is not Mobility.CANNOT:
        widgets.contact(f"Its operator: {whom}")


def _sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."
