"""The Review budget page's second tab: what the top of a ranking holds, when all events are equally far from TCA."""

import streamlit as st
from streamlit import column_config as column

from beacon_core.charts import evidence as charts
from beacon_core.evaluation import wording
from beacon_core.evaluation.budget import BudgetCurves
from beacon_core.evaluation.metrics import review_count, uncertainty_shares
from beacon_core.formatting import escape
from beacon_core.model.target import PredictionTarget
from beacon_core.service.context import Context
from beacon_core.ui import widgets
from beacon_core.ui.evidence_view import View, basis_line
from beacon_core.ui.review_budget.events_a_day import EventsADay, events_a_day_field

_METHOD = """
- **Queue** is the order that the analyst gets: reds first, and events that need data last. **Model alone** ranks
  every event by its chance.
- Reweighting gives high-risk and routine events weights that make the base rate the assumed one. The number of reviews
  rounds up, and tied events count by their expected value. Bands are one sd over splits.
- The interval of the gain is corrected for overlapping splits (Nadeau and Bengio). A backtest's, and that of a
  test forward in time, comes from resampling pairs of objects.
- The budget to be 95% sure comes from how far down the ranking each high-risk event stood (Wilks's tolerance bound).
  The floor is the same bound for 90%, on the model's score, for each day before TCA. Only greens are set aside.
- Uncertainty is the members' disagreement. It largely follows the chance, so escalating by it finds much the same
  events.
"""


def at_one_horizon(context: Context, view: View) -> None:
    with st.sidebar:
        daily = events_a_day_field(context)
    own_rate = st.sidebar.toggle("At the data's own base rate", key="own_rate", bind="query-params")
    if not own_rate:
        view.base_rate_control()
    curves = view.budget(None if own_rate else view.base_rate)
    _chosen_share(context, view, curves, daily, None if own_rate else view.model.name)
    basis_line(view)
    _target(context, view, curves, daily)

    left, right = st.columns(2, gap="large")
    with left:
        st.subheader(f"Escalation: the share of {view.positive} events caught", anchor=False)
        widgets.table(wording.escalation_table(curves), "escalation")
    with right:
        st.subheader(f"Uncertainty of {view.positive} and routine events", anchor=False)
        shares = uncertainty_shares(view.scores(), view.positive)
        widgets.chart(charts.uncertainty_distribution(shares), "The distribution of uncertainty")
    st.expander("Method").markdown(_METHOD)


@st.fragment
def _chosen_share(
    context: Context, view: View, curves: BudgetCurves, daily: EventsADay, reweighted_for: str | None
) -> None:
    """Draw the results at the slider's share. It is a fragment, so that the slider redraws nothing else."""
    headline = st.empty()
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        label = f"Share reviewed, of {daily.events:,} a day (set in the sidebar)"
        percent = st.slider(label, 0.5, 50.0, 10.0, 0.5, "%g%%", key="k", bind="query-params")
        daily.apply_button(int(review_count(percent / 100, daily.events)), "apply the share", context)
    headline.markdown(view.opening(wording.budget_sentence(curves, percent, view.positive)))
    figure = charts.recall_against_budget(curves, percent, view.positive)
    widgets.chart(figure, "Recall against the share of events reviewed")
    st.caption(escape(wording.budget_caveats(curves, percent, reweighted_for)))
    if view.evidence.question is PredictionTarget.FINAL_RISK:
        st.markdown(wording.floor_sentence(view.scores(), view.horizon, view.positive))
    fractions = dict.fromkeys(("Caught a day", "Missed a day", "Reviews per catch"), column.NumberColumn(format="%.2f"))
    widgets.table(wording.budget_table(curves, percent, daily.events), "budget", fractions)


def _target(context: Context, view: View, curves: BudgetCurves, daily: EventsADay) -> None:
    st.subheader("The budget that a target needs", anchor=False)
    answer = st.empty()
    left, right = st.columns([1, 2], gap="large")
    label = f"{view.positive.capitalize()} events to catch"
    target = left.slider(label, 50, 100, 90, format="%d%%", key="target", bind="query-params")
    answer.markdown(f"**{wording.recall_goal_sentence(curves, target, daily.events, view.positive)}**")
    with left:
        needed = curves.needed(target / 100, daily.events)["reviews"][curves.headline]
        daily.apply_button(int(needed), "apply the target", context)
    with right:
        widgets.table(wording.needed_table(curves, target, daily.events), "budget_needed")
