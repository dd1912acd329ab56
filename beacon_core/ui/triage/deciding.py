"""The form that records a decision, on the queue and on the event page."""

import pandas as pd
import streamlit as st

from beacon_core.errors import BeaconError
from beacon_core.triage.decisions import STATUSES
from beacon_core.triage.workspace import MAX_NAME, MAX_NOTE
from beacon_core.ui.datasets import DEMO, WORKSPACE
from beacon_core.ui.session import Desk
from beacon_core.ui.text import plain
from beacon_core.words import counted


def decision_form(desk: Desk, rows: pd.DataFrame, horizon: str, *, note_key: str = "note") -> None:
    if desk.is_look_back(horizon):
        st.caption("A decision rests on the newest message. Set the horizon to latest to decide.")
        return
    if desk.data.kind == WORKSPACE and desk.clock.is_set:
        st.caption("Decisions are recorded at the present time. Set the clock to Now to decide.")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.text_input(
            "Your name",
            key="analyst",
            max_chars=MAX_NAME,
            placeholder="Your name",
            width=160,
            label_visibility="collapsed",
            persist_state="session",
        )
        st.text_input("Note", key=note_key, max_chars=MAX_NOTE, placeholder="Note", label_visibility="collapsed")
        for status in STATUSES:
            st.button(
                status.capitalize(), on_click=_record, args=(desk, rows, status, note_key), key=f"decide {status}"
            )
    if problem := st.session_state.pop("decision_problem", None):
        st.error(plain(problem))


def _record(desk: Desk, rows: pd.DataFrame, status: str, note_key: str) -> None:
    """`rows` are those that were on screen, so the record holds what the analyst saw."""
    state = st.session_state
    replaying = desk.as_of is not None and (desk.clock.is_set or desk.data.kind == DEMO)
    at = desk.now if replaying else pd.Timestamp.now("UTC")
    try:
        desk.store.decide(
            desk.data.scope,
            rows,
            status=status,
            name=state["analyst"],
            note=state[note_key],
            at=at,
            model=desk.model.version,
            base_rate=desk.base_rate,
        )
    except (BeaconError, OSError) as error:
        state["decision_problem"] = error
        return
    state[note_key] = ""
    state.update(selected=[], decisions_made=state.get("decisions_made", 0) + 1)
    st.toast(f"Recorded: {status}, for {counted(len(rows), 'event')}.")
