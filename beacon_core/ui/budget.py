"""The review budget. An analyst's change is stored, and reaches every tab. A link may name another for its own tab."""

import math
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.desk.board import Board
from beacon_core.desk.desk import open_desk
from beacon_core.errors import BeaconError
from beacon_core.evaluation.metrics import review_count
from beacon_core.triage.settings import MOST_REVIEWS
from beacon_core.ui import access
from beacon_core.ui.navigation import go_to
from beacon_core.words import plain

A_DAY, PERCENT = "a day", "%"
_SETTING_OF_CONTROL = {"unit": "budget_unit", "budget": "reviews_a_day", "percent": "review_percent"}
# An import can hold the workspace for minutes, and a slider must not wait for it. One thread keeps the saves in order.
_SAVER = ThreadPoolExecutor(1)
_SAVE_WAIT_SECONDS = 0.1


@dataclass(frozen=True)
class Budget:
    unit: str
    amount: int

    def reviews(self, events: int) -> int:
        return self.amount if self.unit == A_DAY else int(review_count(self.amount / 100, events))


def controls(board: Board, slider_place: DeltaGenerator, unit_place: DeltaGenerator) -> Budget:
    state = st.session_state
    _follow_the_workspace(PERCENT if board.as_of is None else A_DAY)
    unit = unit_place.selectbox("Budget in", [A_DAY, PERCENT], width=92, **_stored("unit"))
    if unit == PERCENT:
        return Budget(unit, slider_place.slider("Share to review", 0, 100, format="%d%%", **_stored("percent")))
    # The scale never shrinks under the user's hand.
    state["most_reviews"] = max(state.get("most_reviews", 100), math.ceil(state["budget"] / 100) * 100)
    return Budget(unit, slider_place.slider("Reviews a day", 0, state["most_reviews"], **_stored("budget")))


def apply_button(reviews: int, key: str) -> None:
    """Takes this budget to the queue."""
    reviews = min(reviews, MOST_REVIEWS)
    if st.button(f"Apply {reviews:,} a day to the queue", key=key):
        st.session_state.update(unit=A_DAY, budget=reviews)
        _save("unit", "budget")
        go_to("queue")


def _follow_the_workspace(usual_unit: str) -> None:
    """A control starts from the link, or else the workspace, and takes up whatever is stored later."""
    state = st.session_state
    is_saving = "budget_saving" in state and not state["budget_saving"].done()
    settings = open_desk().settings
    stored = {control: getattr(settings, name) for control, name in _SETTING_OF_CONTROL.items()}
    stored["unit"] = stored["unit"] or usual_unit
    for control, value in stored.items():
        linked, has_changed = _linked(control), state.get(f"stored {control}", value) != value
        if control not in state:
            state[control] = value if linked is None else linked
        elif has_changed and not is_saving and state[control] != value:
            state[control] = value
            st.query_params.pop(control, None)
        state[f"stored {control}"] = value


def _linked(control: str) -> str | int | None:
    text = st.query_params.get(control, "")
    if control == "unit":
        return text if text in (A_DAY, PERCENT) else None
    most = MOST_REVIEWS if control == "budget" else 100
    return int(text) if re.fullmatch("[0-9]{1,4}", text) and int(text) <= most else None


def _stored(control: str) -> dict:
    return {"key": control, "persist_state": "session", "on_change": _save, "args": (control,)}


def _save(*controls: str) -> None:
    """A viewer's budget is only a view."""
    for control in controls:
        st.query_params.pop(control, None)
    if not access.may_change():
        return
    changes = {_SETTING_OF_CONTROL[control]: st.session_state[control] for control in controls}
    saving = st.session_state["budget_saving"] = _SAVER.submit(open_desk().change_settings, **changes)
    try:
        with suppress(TimeoutError):
            saving.result(_SAVE_WAIT_SECONDS)
    except (BeaconError, OSError) as error:
        st.toast(f"This budget is not saved. {plain(error)}")
