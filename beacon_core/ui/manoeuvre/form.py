"""The name, note and buttons that record a change to a satellite's plan."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import streamlit as st

from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.manoeuvres.plan import Burns
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.service import burns, decisions
from beacon_core.service.context import MAX_NOTE
from beacon_core.service.queue import Queue
from beacon_core.ui import access, widgets
from beacon_core.ui.decisions import as_first_seen, clear_form, decision_problem, note_key_of, refuse, with_typed_name


class Change(NamedTuple):
    """What a button records: some changed burns, and the ids of the events that it decides."""

    burns: Burns
    decided: Collection[str] = ()


class BurnForm:
    """One form. `place` tells it from the page's others, and `fields` are the keys of the inputs behind its changes."""

    def __init__(self, queue: Queue, horizon: str, space: TradeSpace, place: str, fields: Collection[str] = ()) -> None:
        self._queue, self._space, self._place = queue, space, place
        self._refusal = decisions.why_no_decision(queue, horizon)
        self._first_seen = as_first_seen(queue, decisions.on_screen(queue, space.events.sort_values("event_id")))
        self._note_key = note_key_of(f"note {place} {space.satellite}")
        self._drawn = {key: st.session_state.get(key) for key in fields}

    @property
    def is_open(self) -> bool:
        return self._refusal is None and access.may_change()

    def row(self, changes: dict[str, Change]) -> None:
        """Draw the note and a button for each change, or else say why nothing can be recorded."""
        if not self.is_open:
            st.caption(self._refusal or "You may view, but not decide.")
            return
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            widgets.text_field("About this burn", self._note_key, MAX_NOTE)
            for label, change in changes.items():
                self.button(label, change)
        decision_problem(place=self._note_key)

    def button(self, label: str, change: Change, *, icon: str | None = None) -> None:
        # After a write or a warning the buttons are new ones, so that the rest of a double click cannot press them.
        key = f"{self._place} {label} {st.session_state.get('decision_warnings', 0)} {hash(self._space.burns)}"
        st.button(label, on_click=self._record, args=(change,), key=key, icon=icon, disabled=not self.is_open)

    def _record(self, change: Change) -> None:
        state = st.session_state
        queue = replace(self._queue, context=with_typed_name(self._queue.context))
        try:
            # What is typed arrives with the click, and its verdict has not been shown yet.
            if self._drawn != {key: state.get(key) for key in self._drawn}:
                raise WriteConflictError("Not recorded, as the burn has just changed. Check it, and press again.")
            is_new = burns.record_burn(queue, self._space, self._first_seen, *change, state[self._note_key])
        except (BeaconError, OSError) as error:
            refuse(error, self._note_key)
            return
        clear_form(self._note_key)
        state.get("picked_burns", {}).pop(self._space.satellite, None)
        widgets.announce(f"Recorded: burn {change.burns[-1].stage}." if is_new else "That is already recorded.")
