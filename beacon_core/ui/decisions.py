"""The forms that record a decision or a note, on the Queue and Event pages.

Each button carries the events as they are on the screen (`seen`) and as they were when the form first appeared
(`first_seen`). The service refuses a decision if they have changed since, and `decision_problem` then says so.
"""

from dataclasses import replace
from functools import partial
from itertools import count

import pandas as pd
import streamlit as st

from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.formatting import escape, format_count
from beacon_core.service import decisions
from beacon_core.service.context import MAX_NOTE, Context
from beacon_core.service.queue import Queue
from beacon_core.triage.decisions import CHOICES, RemarkKind, Status
from beacon_core.ui import access, background, widgets
from beacon_core.ui.data.uploads import add_button


def decision_form(queue: Queue, rows: pd.DataFrame, horizon: str) -> None:
    """Draw a note and the buttons that decide on these rows of the queue, or else say why there are none.

    Without rows the buttons are disabled, and the note keeps what is typed.
    """
    if refusal := decisions.why_no_decision(queue, horizon):
        show_refusal(queue, refusal)
        return
    if not access.may_change():
        st.caption("You may view, but not decide.")
        return
    note_key, is_idle = note_key_of("note"), rows.empty
    seen = first_seen = rows
    if not is_idle:
        seen = decisions.on_screen(queue, rows)
        first_seen = as_first_seen(queue, seen)
        _keep_note_with_its_events(note_key, frozenset(rows["event_id"]))
    elif not st.session_state.get(note_key):  # what is typed next is for the events that are ticked next
        st.session_state.get("note_about", {}).pop(note_key, None)
    # After a warning the buttons are new ones, so that the rest of a double click cannot answer it.
    attempt = st.session_state.get("decision_warnings", 0)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        widgets.text_field("Note", note_key, MAX_NOTE)
        for status in CHOICES:
            arguments, key = (queue, seen, first_seen, status, note_key), f"decide {status} {attempt}"
            st.button(status.capitalize(), on_click=_record, args=arguments, key=key, disabled=is_idle)
        name = with_typed_name(queue.context).user.strip()
        is_mine = bool(name and not is_idle and (rows["taken_by"] == name).all())
        remark = partial(_remark, queue, seen, note_key)
        st.button("Add note", on_click=remark, args=(RemarkKind.NOTE,), type="tertiary", disabled=is_idle)
        # Release has a place of its own, where the rest of a double click on Take cannot reach it.
        about = "Shows the team who is working on it."
        st.button(
            "Take", on_click=remark, args=(RemarkKind.TAKE,), type="tertiary", help=about, disabled=is_mine or is_idle
        )
        if is_mine:
            st.button("Release", on_click=remark, args=(RemarkKind.RELEASE,), type="tertiary")


def show_refusal(queue: Queue, reason: str) -> None:
    """Say why a view has no buttons. On a preview, offer to add its files to the workspace."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if queue.context.is_preview:
            add_button()
        st.caption(reason)


def note_key_of(place: str) -> str:
    """Return the key of a form's note. Each recorded note retires its field, so the browser cannot send it again."""
    notes = st.session_state.get("recorded notes", set())
    return next(key for number in count() if (key := f"{place} {number}") not in notes)


def with_typed_name(context: Context) -> Context:
    """Return the context under the name in the sidebar, unless the user has signed in."""
    return replace(context, user=context.user or st.session_state.get("analyst", ""))


def decision_problem(otherwise: str = "", *, place: str = "") -> None:
    """Draw why the last click in the form at `place` recorded nothing, or else the warning `otherwise`."""
    slot, problems = st.empty(), st.session_state.get("decision_problem", {})
    problem = problems.get(place)
    if isinstance(problem, WriteConflictError):
        slot.warning(escape(problem))
    elif problem is not None:
        slot.error(escape(problems.pop(place)))  # whatever the analyst does next may mend its cause
    elif otherwise:
        slot.warning(escape(otherwise))


def set_subject(subject: str) -> None:
    """Note what the page is about, such as one event. A change of subject clears the warnings."""
    if st.session_state.get("decision_subject") != subject:
        st.session_state["decision_subject"] = subject
        clear_warnings()


def clear_warnings() -> None:
    """Forget the last refusal, and the state in which the events were first seen."""
    st.session_state.pop("decision_problem", None)
    st.session_state.pop("first_seen", None)


def as_first_seen(queue: Queue, seen: pd.DataFrame) -> pd.DataFrame:
    """Return these events as they were when the form first showed them.

    The page redraws itself when an import lands, so the analyst may not have noticed what is on the screen now.
    """
    subject = (queue.context, seen["event_id"].tolist())
    first = st.session_state.get("first_seen")
    if first is None or first[0] != subject:
        first = st.session_state["first_seen"] = subject, seen
    return first[1]


def _record(queue: Queue, seen: pd.DataFrame, first_seen: pd.DataFrame, status: Status, note_key: str) -> None:
    queue, note = replace(queue, context=with_typed_name(queue.context)), st.session_state[note_key]
    try:
        recorded = decisions.decide(queue, seen, status, note, first_seen=first_seen)
    except (BeaconError, OSError) as error:
        refuse(error)
        return
    clear_form(note_key)
    confirmation = f"Recorded: {status}, for {format_count(recorded, 'event')}."
    widgets.announce(confirmation if recorded else "That is already recorded.")
    if status is Status.ESCALATE and queue.context.is_team:
        _send_escalations(queue)


def _remark(queue: Queue, seen: pd.DataFrame, note_key: str, kind: RemarkKind) -> None:
    if kind is RemarkKind.NOTE and not st.session_state[note_key].strip():
        widgets.announce("The note field is empty.")  # no lasting error, as a double click finds it so
        return
    try:
        decisions.remark(replace(queue, context=with_typed_name(queue.context)), seen, kind, st.session_state[note_key])
    except (BeaconError, OSError) as error:
        refuse(error)
        return
    clear_form(note_key)
    widgets.announce(f"Recorded: {kind}, for {format_count(len(seen), 'event')}.")


def refuse(error: Exception, place: str = "") -> None:
    """Keep the error for `decision_problem`. After a conflict, the next click counts as having seen the change."""
    state = st.session_state
    state["decision_problem"] = {place: error}
    if isinstance(error, WriteConflictError):
        state.pop("first_seen", None)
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


def clear_form(note_key: str) -> None:
    clear_warnings()
    if st.session_state.get(note_key):
        st.session_state.setdefault("recorded notes", set()).add(note_key)
    st.session_state["selected"] = {}
    st.session_state["forms sent"] = st.session_state.get("forms sent", 0) + 1


def _send_escalations(queue: Queue) -> None:
    """Send the escalations at once, in the background. The watcher tries again with any that fail."""
    from beacon_core.ui.settings.watcher import app_notifier  # slow to import, and the first queue does not need it
    from beacon_core.watch.alerts import escalations

    store = queue.context.store
    background.start(("alerts", store.revision()), lambda progress: app_notifier().deliver(store, escalations(queue)))
