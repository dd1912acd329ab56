"""The review budget. An analyst's change is stored, and a link may name another for its own view."""

import math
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
from beacon_core.ui import access, widgets
from beacon_core.ui.navigation import go_to
from beacon_core.ui.text import plain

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
    settings, units = board.desk.settings, [A_DAY, PERCENT]
    usual_unit = settings.budget_unit or (PERCENT if board.as_of is None else A_DAY)
    unit = unit_place.selectbox("Budget in", units, units.index(usual_unit), width=92, **_stored("unit"))
    if unit == PERCENT:
        percent = slider_place.slider(
            "Share to review", 0, 100, settings.review_percent, format="%d%%", **_stored("percent")
        )
        return Budget(unit, percent)
    highest = max(1, settings.reviews_a_day, widgets.early_number("budget", 0, MOST_REVIEWS) or 0)
    most = math.ceil(highest / 100) * 100
    return Budget(unit, slider_place.slider("Reviews a day", 0, most, settings.reviews_a_day, **_stored("budget")))


def apply_button(reviews: int, key: str) -> None:
    """Takes this budget to the queue."""
    reviews = min(reviews, MOST_REVIEWS)
    if st.button(f"Apply {reviews:,} a day to the queue", key=key):
        st.session_state.update(unit=A_DAY, budget=reviews)
        _save("unit", "budget")
        go_to("queue", unit=A_DAY, budget=str(reviews))


def _stored(control: str) -> dict:
    return {"key": control, "bind": "query-params", "on_change": _save, "args": (control,)}


def _save(*controls: str) -> None:
    """A viewer's budget is only a view."""
    if not access.may_change():
        return
    changes = {_SETTING_OF_CONTROL[control]: st.session_state[control] for control in controls}
    saving = _SAVER.submit(open_desk().change_settings, **changes)
    try:
        with suppress(TimeoutError):
            saving.result(_SAVE_WAIT_SECONDS)
    except (BeaconError, OSError) as error:
        st.toast(f"This budget is not saved. {plain(error)}")
