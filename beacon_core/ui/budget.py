"""The review budget. The slider is a view, which starts from the team's budget. Only a button changes the team's."""

import math
import re
from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.errors import BeaconError
from beacon_core.evaluation.metrics import review_count
from beacon_core.formatting import escape
from beacon_core.service.context import Context
from beacon_core.service.queue import Queue
from beacon_core.triage.settings import MAX_REVIEWS
from beacon_core.ui import access, widgets
from beacon_core.ui.navigation import go_to, keep_in_url

A_DAY, PERCENT = "a day", "%"
_SETTING_OF_CONTROL = {"unit": "budget_unit", "budget": "reviews_a_day", "percent": "review_percent"}


@dataclass(frozen=True)
class Budget:
    unit: str
    amount: int

    def reviews(self, events: int) -> int:
        return self.amount if self.unit == A_DAY else int(review_count(self.amount / 100, events))


def unit_control(queue: Queue, place: DeltaGenerator) -> str:
    _follow_the_team(_teams(queue))
    return place.selectbox("Budget in", [A_DAY, PERCENT], width=92, key="unit", persist_state="session")


def slider(queue: Queue, unit: str, used: int) -> Budget:
    """Draw the slider. `used` is how many events have been decided since the start of the day."""
    state, teams, so_far = st.session_state, _teams(queue), f", {used:,} used today" if used else ""
    control = "percent" if unit == PERCENT else "budget"
    if unit == PERCENT:
        amount = st.slider(f"Share to review{so_far}", 0, 100, format="%d%%", key=control, persist_state="session")
    else:
        # The scale never shrinks under the user's hand.
        state["most_reviews"] = max(state.get("most_reviews", 100), math.ceil(state["budget"] / 100) * 100)
        amount = st.slider(f"Reviews a day{so_far}", 0, state["most_reviews"], key=control, persist_state="session")
    for name, value in teams.items():
        keep_in_url(name, None if state[name] == value else str(state[name]))
    if _may_save(queue.context):
        st.button(
            f"Save for {queue.context.owner}",
            on_click=_save,
            args=(queue.context, control),
            disabled=(unit, amount) == (teams["unit"], teams[control]),
            type="tertiary",
        )
    return Budget(unit, amount)


def apply_button(reviews: int, key: str, context: Context) -> None:
    """Draw a button that takes a budget to the queue. For a viewer, or on a preview, it is only a view."""
    reviews = min(reviews, MAX_REVIEWS)
    for_whom = f", for {context.owner}" if _may_save(context) else ""

    def apply() -> None:
        st.session_state.update(unit=A_DAY, budget=reviews)
        if for_whom:
            _save(context, "budget")

    if st.button(f"Apply {reviews:,} a day to the queue{for_whom}", key=key, on_click=apply):
        go_to("queue")


def _teams(queue: Queue) -> dict[str, str | int]:
    """Return the team's value for each control."""
    stored = {control: getattr(queue.settings, name) for control, name in _SETTING_OF_CONTROL.items()}
    return stored | {"unit": stored["unit"] or (PERCENT if queue.as_of is None else A_DAY)}


def _follow_the_team(teams: dict[str, str | int]) -> None:
    """Start each control from the link, or else the team's value, which it follows until it is moved."""
    state = st.session_state
    for control, value in teams.items():
        if control not in state:
            linked = _linked(control)
            state[control] = value if linked is None else linked
        elif state[control] == state.get(f"team's {control}"):
            state[control] = value
        state[f"team's {control}"] = value


def _linked(control: str) -> str | int | None:
    text = st.query_params.get(control, "")
    if control == "unit":
        return text if text in (A_DAY, PERCENT) else None
    most = MAX_REVIEWS if control == "budget" else 100
    return int(text) if re.fullmatch("[0-9]{1,4}", text) and int(text) <= most else None


def _may_save(context: Context) -> bool:
    return access.may_change() and not context.is_preview


def _save(context: Context, amount_control: str) -> None:
    changes = {_SETTING_OF_CONTROL[control]: st.session_state[control] for control in ("unit", amount_control)}
    try:
        context.change_settings(vars(context.settings), **changes)
    except (BeaconError, OSError) as error:
        widgets.announce(escape(error))
    else:
        widgets.announce(f"This is now {context.owner}'s budget.")
