"""The form that records a decision, on the queue and on the event page."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from beacon_core.desk import deciding
from beacon_core.desk.board import Board
from beacon_core.desk.desk import MAX_NAME, MAX_NOTE, Desk
from beacon_core.errors import BeaconError, ChangedMeanwhileError
from beacon_core.triage.decisions import CHOICES, Status
from beacon_core.triage.plans import Plan
from beacon_core.triage.team import Remark
from beacon_core.ui import access, background, widgets
from beacon_core.words import counted, plain


def decision_form(board: Board, rows: pd.DataFrame, horizon: str, *, note_key: str = "note") -> None:
    if refusal := deciding.why_not(board, horizon):
        st.caption(refusal)
        return
    if not access.may_change():
        st.caption("You may view, but not decide.")
        return
    seen = deciding.on_screen(board, rows)
    first_seen = _first_seen(board, seen)
    _keep_note_with_its_events(note_key, frozenset(rows["event_id"]))
    # After a warning the buttons are new ones, so that the rest of a double click cannot answer it.
    attempt = st.session_state.get("decision_warnings", 0)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        _fields(board.desk, note_key)
        for status in CHOICES:
            arguments = (board, seen, first_seen, status, note_key)
            st.button(status.capitalize(), on_click=_record, args=arguments, key=f"decide {status} {attempt}")
        is_mine = (rows["taken_by"] == signed(board.desk).user.strip()).all() and (rows["taken_by"] != "").all()
        remark = partial(_remark, board, seen, note_key)
        st.button("Add note", on_click=remark, args=(Remark.NOTE,), type="tertiary")
        # Release has a place of its own, where the rest of a double click on Take cannot reach it.
        about = "Shows the team who is working on it."
        st.button("Take", on_click=remark, args=(Remark.TAKE,), type="tertiary", help=about, disabled=bool(is_mine))
        if is_mine:
            st.button("Release", on_click=remark, args=(Remark.RELEASE,), type="tertiary")


def plan_form(
    board: Board, event: pd.Series, horizon: str, place: str, plans: dict[str, Plan], fields: Collection[str] = ()
) -> None:
    """Draw a name, a note and a button for each plan. `fields` are the keys of the inputs that the plans came from."""
    if deciding.why_not(board, horizon) or not access.may_change():
        return
    state, queue = st.session_state, board.queue(horizon, with_past=True)
    seen = deciding.on_screen(board, queue[queue["event_id"] == event["event_id"]])
    first_seen, note_key, name_key = _first_seen(board, seen), f"note {place} {event['event_id']}", f"name {place}"
    drawn = {key: state.get(key) for key in fields}

    def record(plan: Plan) -> None:
        state["analyst"] = state.get(name_key, "")
        # What is typed arrives with the click, and its figures have not been shown yet.
        if drawn != {key: state.get(key) for key in fields}:
            _refuse(
                ChangedMeanwhileError("Not recorded, as the burn has just changed. Check it, and press again."),
                note_key,
            )
        else:
            _record(board, seen, first_seen, plan, note_key)

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if state.get("analyst") and not state.get(name_key):
            state[name_key] = state["analyst"]
        name_field(board.desk, name_key, "Recorded by")
        _note_field(note_key, "About this burn")
        for label, plan in plans.items():
            key = f"{label} {state.get('decision_warnings', 0)} {event['plan']}"
            st.button(label, on_click=record, args=(plan,), key=key, disabled=plan == event["plan"])
    decision_problem(place=note_key)


def form_without_events(desk: Desk) -> None:
    """Draw only the fields, for a tick that was taken off. The browser may hold text that it has not yet sent."""
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        _fields(desk, "note")


def _fields(desk: Desk, note_key: str) -> None:
    name_field(desk)
    _note_field(note_key, "Note")


def _note_field(note_key: str, label: str) -> None:
    st.text_input(
        label,
        key=note_key,
        max_chars=MAX_NOTE,
        placeholder=label,
        label_visibility="collapsed",
        persist_state="session",
    )


def name_field(desk: Desk, key: str = "analyst", label: str = "Your name") -> None:
    """Ask for the user's name, unless they have signed in. A second field on a page needs a key of its own."""
    if not desk.user:
        st.text_input(
            label,
            key=key,
            max_chars=MAX_NAME,
            placeholder=label,
            width=130,
            label_visibility="collapsed",
            persist_state="session",
        )


def signed(desk: Desk) -> Desk:
    return replace(desk, user=desk.user or st.session_state.get("analyst", ""))


def decision_problem(otherwise: str = "", *, place: str = "") -> None:
    """Say why the last click in that form recorded nothing, or else warn. It stays until the analyst moves on."""
    slot, problem = st.empty(), st.session_state.get("decision_problem", {}).get(place)
    if isinstance(problem, ChangedMeanwhileError):
        slot.warning(plain(problem))
    elif problem is not None:
        slot.error(plain(problem))
    elif otherwise:
        slot.warning(plain(otherwise))


def begin_afresh(subject: str) -> None:
    """Call it with what the page is about. A warning, and what was first seen, belong to one subject."""
    if st.session_state.get("decision_subject") != subject:
        st.session_state["decision_subject"] = subject
        look_again()


def look_again() -> None:
    """The analyst has turned to the events anew."""
    _forget("decision_problem", "first_seen")


def _first_seen(board: Board, seen: pd.DataFrame) -> pd.DataFrame:
    """The page redraws itself when an import lands, perhaps while the analyst is looking at the keyboard."""
    about = (board.data.scope, board.desk.settings, seen["event_id"].tolist())
    held = st.session_state.get("first_seen")
    if held is None or held[0] != about:
        held = st.session_state["first_seen"] = about, seen
    return held[1]


def _record(board: Board, seen: pd.DataFrame, first_seen: pd.DataFrame, choice: Status | Plan, note_key: str) -> None:
    board, note = replace(board, desk=signed(board.desk)), st.session_state[note_key]
    try:
        if isinstance(choice, Plan):
            recorded = deciding.record_plan(board, seen, choice, note, first_seen=first_seen)
        else:
            recorded = deciding.decide(board, seen, choice, note, first_seen=first_seen)
    except (BeaconError, OSError) as error:
        _refuse(error, note_key if isinstance(choice, Plan) else "")
        return
    _clear_form(note_key)
    what = f"burn {choice.stage}" if isinstance(choice, Plan) else choice
    widgets.announce(
        f"Recorded: {what}, for {counted(recorded, 'event')}." if recorded else "That is already recorded."
    )
    if choice is Status.ESCALATE:
        _send_alerts(board.desk)


def _remark(board: Board, seen: pd.DataFrame, note_key: str, kind: Remark) -> None:
    if kind is Remark.NOTE and not st.session_state[note_key].strip():
        widgets.announce("The note field is empty.")  # no lasting error, as a double click finds it so
        return
    try:
        deciding.remark(replace(board, desk=signed(board.desk)), seen, kind, st.session_state[note_key])
    except (BeaconError, OSError) as error:
        _refuse(error)
        return
    _clear_form(note_key)
    widgets.announce(f"Recorded: {kind}, for {counted(len(seen), 'event')}.")


def _refuse(error: Exception, place: str = "") -> None:
    state = st.session_state
    state["decision_problem"] = {place: error}
    if isinstance(error, ChangedMeanwhileError):
        _forget("first_seen")
        state["decision_warnings"] = state.get("decision_warnings", 0) + 1


def _keep_note_with_its_events(note_key: str, events: frozenset[str]) -> None:
    """Put a typed note aside when other events are ticked, and bring it back when its own are."""
    state = st.session_state
    about, aside = state.setdefault("note_about", {}), state.setdefault("notes_aside", {})
    typed_for = about.setdefault(note_key, events)
    if not typed_for & events:
        aside[typed_for] = state.get(note_key, "")
        state[note_key] = aside.pop(events, "")
    if not (typed_for & events and state.get(note_key)):
        about[note_key] = events


def _clear_form(note_key: str) -> None:
    look_again()
    st.session_state[note_key] = ""
    st.session_state["selected"] = {}


def _send_alerts(desk: Desk) -> None:
    """At once, without keeping the page waiting. What fails stays in the workspace, for the watcher."""
    from beacon_core.ui.setup.feed import app_notifier  # slow to import, and the first queue does not need it

    background.start(
        ("alerts", desk.store.revision()), lambda progress: app_notifier().deliver(desk.store, desk.clock.real())
    )


def _forget(*keys: str) -> None:
    for key in keys:
        st.session_state.pop(key, None)
