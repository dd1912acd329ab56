"""The Review budget page's first tab: a desk replayed day by day."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.charts.evidence import caught_and_notice
from beacon_core.evaluation.wording import data_name, own_data_name
from beacon_core.formatting import escape
from beacon_core.model.bundle import Bundle, Model
from beacon_core.policy import budget_wording as wording
from beacon_core.policy.budget_replay import USUAL_EVENTS_A_DAY, BudgetReplay, Order
from beacon_core.policy.daily_scores import FOLDS, DailyScores
from beacon_core.service import budget as service
from beacon_core.service.context import Context
from beacon_core.service.past_events import open_past
from beacon_core.service.sources import MessageSource
from beacon_core.ui import evidence_view, models, sidebar, widgets
from beacon_core.ui.live_chart import live_chart
from beacon_core.ui.review_budget.events_a_day import EventsADay, events_a_day_field

_METHOD = f"""
- Each morning the desk reviews every new red, and every event that has got worse since its last review, by the queue's
  own rule. Each uses a slot. The slots that are left go to the first events that have not been reviewed.
- An event is **caught** if it is reviewed by its deadline, and then leaves. Its **notice** is how long before TCA it
  was first reviewed. One that is set aside gets no slot.
- **Pc** sorts each morning's events by their Pc. **Pc at the deadline** looks at an event only on its last morning, so
  nothing reopens. **Random** shuffles them. All three review their reds, and use no model.
- A morning sees only the messages that had been written by then, and never the one that gave the outcome.
- A model's stored scores are out of fold: each is from one of {FOLDS} models, which never saw that pair of objects.
  Days are drawn from them at the assumed base rate. Your own dated events are replayed on their own calendar.
- Intervals come from resampling the pairs of objects that had an event to catch, and need 20 of those.
- The team's limits and deadline apply to all satellites alike. Recalls of watched events are not counted.
"""


def day_by_day(context: Context, source: MessageSource, choice: str, head: DeltaGenerator) -> None:
    """Draw the replay of the results that were chosen, with its pickers in the title row `head`."""
    model, scores, data = _chosen_scores(context, source, choice, head)
    daily = EventsADay(USUAL_EVENTS_A_DAY, is_known=True)
    if not scores.has_calendar:
        with head:
            daily = events_a_day_field(context)
        sidebar.base_rate_control(context.settings, [model])
    settings, other_deadline = service.nearest_deadline(scores, context.settings)
    with st.spinner("Replaying"):
        replay = service.replay(scores, model, settings, daily.events)

    if other_deadline:
        st.caption(escape(other_deadline))
    positive = model.card.target.positive
    _chosen_budget(context, replay, data, positive, daily)
    st.caption(escape(f"Model {model.name}. {wording.basis_sentence(replay, positive)}"))
    _target(context, replay, positive, daily)
    st.expander("Method").markdown(_METHOD)


def _chosen_scores(
    context: Context, source: MessageSource, choice: str, head: DeltaGenerator
) -> tuple[Model | Bundle, DailyScores, str]:
    """Return the model, the scores to replay, and a name for their data."""
    if choice == evidence_view.BACKTEST:
        model = models.one_of(models.models_for(context, source))
        evidence_view.backtest_line(model, source)
        with st.spinner("Scoring each morning"):
            scores = service.own_scores(open_past(context, source), model, context.settings)
        return model, scores, own_data_name(source.simulated)
    bundle = models.bundle_named(choice)
    evidence_view.bundle_line(bundle)
    by_source = {scores.source: scores for scores in service.stored_scores(bundle)}
    chosen = next(iter(by_source))
    if len(by_source) > 1:
        chosen = head.selectbox("Tested on", list(by_source), key="source", width=180, bind="query-params")
    st.session_state["replayed_source"] = chosen
    return bundle, by_source[chosen], data_name(bundle, chosen)


@st.fragment
def _chosen_budget(context: Context, replay: BudgetReplay, data: str, positive: str, daily: EventsADay) -> None:
    """Draw the results at the slider's budget. Every budget has been replayed already, so it computes nothing."""
    answer, budgets = st.container(gap="xsmall"), replay.budgets
    usual = replay.usual_budget(context.settings)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        # Another size of traffic has another slider, since a budget for one means nothing for the other.
        key = f"reviews_of_{daily.events}"
        reviews = st.slider("Reviews a day", 0, budgets[-1], usual, budgets[1], key=key, bind="query-params")
        reviews = replay.nearest_budget(reviews)  # a link may ask for one between two steps
        daily.apply_button(reviews, "apply the budget", context)
    answer.markdown(evidence_view.opening_sentence(data, wording.caught_sentence(replay, reviews, positive)))
    answer.caption(" ".join([wording.gain_sentences(replay, reviews), *wording.cautions(replay, reviews, positive)]))
    live_chart(caught_and_notice(replay, reviews, positive), "Events caught, and their notice, by reviews a day")
    widgets.table(wording.order_table(replay, reviews), "budget_by_day", file=wording.written_table(replay, data))


@st.fragment
def _target(context: Context, replay: BudgetReplay, positive: str, daily: EventsADay) -> None:
    st.subheader("The budget that a target needs", anchor=False)
    answer = st.empty()
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        label = f"{positive.capitalize()} events to catch"
        percent = st.slider(label, 50, 100, 80, format="%d%%", key="to_catch", bind="query-params")
        if (reviews := replay.needed(Order.QUEUE, percent / 100)) is not None:
            daily.apply_button(reviews, "apply the target", context)
    answer.markdown(f"**{wording.target_sentence(replay, percent, positive)}**")
