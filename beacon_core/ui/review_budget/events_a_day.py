"""The field for the desk's events a day, on which every budget depends."""

from typing import NamedTuple

import streamlit as st

from beacon_core.policy.budget_replay import MAX_EVENTS_A_DAY, USUAL_EVENTS_A_DAY
from beacon_core.service.context import Context
from beacon_core.ui import budget


class EventsADay(NamedTuple):
    """How many events a day to assume. If that is not `is_known`, it is only an example."""

    events: int
    is_known: bool

    def apply_button(self, reviews: int, key: str, context: Context) -> None:
        """Draw the button that applies a budget or, since one for an example would be wrong, ask for the number."""
        if self.is_known:
            budget.apply_button(reviews, key, context)
        else:
            st.caption(f"This is for {self.events} events a day. To apply a budget, enter your own.", width=230)


def events_a_day_field(context: Context) -> EventsADay:
    """Draw the field. It starts from the loaded data's own number or, if that has no dates, empty."""
    own = context.events_a_day()
    count = st.number_input(
        "Events a day",
        1,
        MAX_EVENTS_A_DAY,
        own and min(own, MAX_EVENTS_A_DAY),
        key="daily",
        placeholder="How many?",
        help="New events, not messages. It starts from the loaded data's recent days, if that has dates.",
        width=150,
        bind="query-params",
    )
    return EventsADay(count or USUAL_EVENTS_A_DAY, count is not None)
