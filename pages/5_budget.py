"""How many reviews does it take?"""

import streamlit as st

from beacon_core.formatting import escape
from beacon_core.service.budget import describe_missing_scores, stored_scores
from beacon_core.ui import evidence_view, models, widgets
from beacon_core.ui.review_budget.at_one_horizon import at_one_horizon
from beacon_core.ui.review_budget.day_by_day import day_by_day
from beacon_core.ui.session import open_context, open_source

context = open_context()
source = open_source(context)
choice = evidence_view.results_control(context, source)
head = widgets.title_row("Review budget")

if choice != evidence_view.BACKTEST and not stored_scores(bundle := models.bundle_named(choice)):
    st.info(f"{escape(describe_missing_scores(bundle))} Or choose your backtest in the sidebar.")
    at_one_horizon(context, evidence_view.choose_view(context, source, choice, head))
    st.stop()

daily_tab, horizon_tab = st.tabs(["Day by day", "At one horizon"], key="part", on_change="rerun", bind="query-params")
if horizon_tab.open:
    with horizon_tab:
        same_data = st.session_state.pop("replayed_source", "")
        at_one_horizon(context, evidence_view.choose_view(context, source, choice, head, same_data))
else:
    with daily_tab:
        day_by_day(context, source, choice, head)
