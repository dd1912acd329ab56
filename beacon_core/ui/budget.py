"""The controls of the review budget.

The slider starts from the team's budget, and moving it changes only this session's view. The team's budget changes only
with the Save or Apply button.
"""

import math
import re

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.evaluation.metrics import review_count
from beacon_core.service.context import Context
from beacon_core.service.queue import Queue
from beacon_core.triage.budget import count_forced, mark_review
from beacon_core.triage.settings import MAX_REVIEWS
from beacon_core.ui import access, widgets
from beacon_core.ui.navigation import go_to, keep_in_url

A_DAY, PERCENT = "a day", "%"
_SETTING_OF_CONTROL = {"unit": "budget_unit", "budget": "reviews_a_day", "percent": "review_percent"}


def unit_control(place: DeltaGenerator) -> str:
    """Draw the picker of the budget's unit, and return A_DAY or PERCENT."""
    return place.selectbox("Budget in", [A_DAY, PERCENT], width=92, key="unit", persist_state="session")


def under_review(
    queue: Queue, table: pd.DataFrame, used: int, uncertain_share: float = 0.0
) -> tuple[pd.DataFrame, int]:
    """Apply this session's budget to the whole queue. Return that, and how many reviews it is over the budget.

    `used` is how many events have been decided since the start of the day. A budget in percent is a share of the
    fleet's open events.
    """
    state, open_events = st.session_state, int((~table["past"] & ~table["of_others"]).sum())
    reviews = state["budget"] if state["unit"] == A_DAY else int(review_count(state["percent"] / 100, open_events))
    forced = count_forced(table)
    return mark_review(table, reviews - used, uncertain_share=uncertain_share), forced and forced + used - reviews


def slider(queue: Queue, unit: str, used: int) -> None:
    """Draw the budget's slider, and a button that saves it."""
    state, team_values = st.session_state, _team_values(queue)
    so_far = f", {used:,} used today" if used else ""
    control = "percent" if unit == PERCENT else "budget"
    if unit == PERCENT:
        amount = st.slider(f"Share to review{so_far}", 0, 100, format="%d%%", key=control, persist_state="session")
    else:
        # The scale never shrinks under the user's hand.
        state["most_reviews"] = max(state.get("most_reviews", 100), math.ceil(state["budget"] / 100) * 100)
        amount = st.slider(f"Reviews a day{so_far}", 0, state["most_reviews"], key=control, persist_state="session")
    for name, value in team_values.items():
        keep_in_url(name, None if state[name] == value else str(state[name]))
    if _may_save(queue.context):
        label = f"Save for {queue.context.owner}"
        is_saved = (unit, amount) == (team_values["unit"], team_values[control])
        st.button(label, on_click=_save, args=(queue.context, control), disabled=is_saved, type="tertiary")


def apply_button(reviews: int, key: str, context: Context) -> None:
    """Draw a button that opens the queue with this budget. It also saves it, unless for a viewer or on a preview."""
    reviews = min(reviews, MAX_REVIEWS)
    for_whom = f", for {context.owner}" if _may_save(context) else ""

    def apply() -> None:
        st.session_state.update(unit=A_DAY, budget=reviews)
        if for_whom:
            _save(context, "budget")

    if st.button(f"Apply {reviews:,} a day to the queue{for_whom}", key=key, on_click=apply):
        go_to("queue")


def _team_values(queue: Queue) -> dict[str, str | int]:
    """Return the team's value for each control."""
    stored = {control: getattr(queue.settings, name) for control, name in _SETTING_OF_CONTROL.items()}
    return stored | {"unit": stored["unit"] or (PERCENT if queue.as_of is None else A_DAY)}


def follow_the_team(queue: Queue) -> None:
    """Start each control from the link, or else the team's value, which it follows until it is moved. Call it first."""
    state = st.session_state
    for control, value in _team_values(queue).items():
        if control not in state:
            linked = _value_in_url(control)
            state[control] = value if linked is None else linked
        elif state[control] == state.get(f"team's {control}"):
            state[control] = value
        state[f"team's {control}"] = value


def _value_in_url(control: str) -> str | int | None:
    text = st.query_params.get(control, "")
    if control == "unit":
        return text if text in (A_DAY, PERCENT) else None
    most = MAX_REVIEWS if control == "budget" else 100
    return int(text) if re.fullmatch("[0-9]{1,4}", text) and int(text) <= most else None


def _may_save(context: Context) -> bool:
    return access.may_change() and not context.is_preview


def _save(context: Context, amount_control: str) -> None:
    changes = {_SETTING_OF_CONTROL[control]: st.session_state[control] for control in ("unit", amount_control)}
    widgets.save_settings(context, f"This is now {context.owner}'s budget.", **changes)
