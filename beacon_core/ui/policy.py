"""The Policy page's two tabs.

`replay_section` shows what another burn threshold or commit time would have cost on past events. `review_section` shows
whether the team decided its reds in time.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit import column_config as column
from streamlit.delta_generator import DeltaGenerator

from beacon_core.charts.evidence import burns_against_reds
from beacon_core.evaluation.wording import own_data_name
from beacon_core.formatting import format_count, format_limit
from beacon_core.policy import replay as policies
from beacon_core.policy.monthly_review import MonthlyReview
from beacon_core.policy.replay import COMMIT_HOURS, THRESHOLDS, Policy, Replay
from beacon_core.service import past_events
from beacon_core.service.burn_record import burns_of_month, months_with_burns
from beacon_core.service.context import Context
from beacon_core.service.past_events import PastEvents, present_policy, with_present
from beacon_core.triage.columns import DECISION_COLUMNS
from beacon_core.triage.queue import event_labels
from beacon_core.triage.satellites import involving
from beacon_core.ui import access, widgets
from beacon_core.ui.data.uploads import add_button
from beacon_core.ui.evidence_view import opening_sentence
from beacon_core.ui.handover import burn_tables
from beacon_core.ui.live_chart import live_chart
from beacon_core.ui.widgets import pc_column

_MAX_LISTED = 200

_POLICY_COLUMNS = {
    "threshold": pc_column("Threshold", formatter=format_limit),
    "commit_hours": column.NumberColumn("Commit, h", format="%g"),
    "burns": "Burns",
    "burns_a_year": column.NumberColumn("A year", format="%.2f"),
    "ended_red_burnt": "Reds burnt",
    "risk_without": pc_column("Risk without"),
    "risk_left": pc_column("Risk left"),
    "removed": column.NumberColumn(
        "Risk removed", format="percent", step=0.01, help="Not comparable between commit times."
    ),
    "needless": "Needless",
    "late": "Late",
    "reviews_a_day": column.NumberColumn("Reviews a day", format="%.2f"),
    "dv_m_s": column.NumberColumn("Burns in all, m/s", format="%.2f"),
}


def replay_section(context: Context, past: PastEvents, head: DeltaGenerator) -> None:
    """Draw the replay, with a picker for one satellite in the title row `head`."""
    settings = context.settings
    deadlines = {present_policy(settings, each.number).commit_hours for each in settings.fleet}
    commit_hours = with_present([*COMMIT_HOURS, *deadlines], settings.deadline_hours)
    with st.spinner("Replaying"):
        whole = past_events.replay_past(past, settings.bands, commit_hours)
    if whole.events.empty:
        st.info("No event is over yet. Import your archive on the Data page, or come back when some have passed TCA.")
        return
    numbers = _satellite_numbers(whole)

    def start_from_its_policy() -> None:
        policy = present_policy(settings, numbers.get(st.session_state["of_satellite"], ""))
        st.session_state.update(policy._asdict())

    satellite = head.selectbox(
        "Satellite",
        list(numbers),
        None,
        key="of_satellite",
        on_change=start_from_its_policy,
        placeholder="All satellites",
        disabled=not numbers,
        label_visibility="collapsed",
        width=240,
        bind="query-params",
    )
    present = present_policy(settings, numbers.get(satellite, ""))
    replay = _of_satellite(whole, satellite)
    _chosen_policy(replay, own_data_name(past.data.simulated), present, context)
    with st.expander("Every policy"):
        grid = _policy_table(replay, present)
        widgets.table(grid[list(_POLICY_COLUMNS)], "policies", _POLICY_COLUMNS, file=grid, compact=True)


def review_section(context: Context, past: PastEvents) -> None:
    """Draw the monthly review: the reds decided in time, the burns, and the dismissed events that later turned red."""
    whole, decisions = past_events.monthly_review(context, past), context.store.decisions.whole_log()
    with st.container(horizontal=True, vertical_alignment="center"):
        months = sorted({*whole.months(), *months_with_burns(context)}, reverse=True)
        month = st.selectbox(
            "Month of TCA", months, None, key="month", placeholder="All", width=160, bind="query-params"
        )
        label = f"Download all {format_count(len(decisions), 'decision')}"
        widgets.download(decisions, "decisions", label, DECISION_COLUMNS)

    review = whole.of_month(month)
    st.markdown(f"**{_review_sentence(review)}**")
    st.caption(
        "A red is due if it was here, and red, before a deadline that has passed. "
        "It is in time if it was decided as a red by then."
    )
    left, right = st.columns(2)
    with left:
        _reds_table(review.by("satellite").sort_values("reds", ascending=False), "satellite")
    with right:
        _reds_table(whole.by("month")[::-1], "month")

    burn_tables(burns_of_month(context, context.source(context.now()), month))
    if len(review.dismissed):
        st.subheader("Dismissed, and later red", anchor=False)
        columns = {
            "objects": "Objects",
            "decided_at": widgets.time_column("Dismissed"),
            "name": "By",
            "pc": pc_column("Pc then"),
            "later_pc": pc_column("Pc later"),
            "note": "Note",
            "event_id": "Event",
        }
        shown = review.dismissed[list(columns)]
        widgets.table(shown, "dismissed_and_later_red", columns, file=review.dismissed, compact=True)


@st.fragment
def _chosen_policy(replay: Replay, data: str, present: Policy, context: Context) -> None:
    """Draw the sliders and the results of their policy. It is a fragment, so that they redraw nothing else."""
    widgets.rerun_for_click()
    widgets.show_announcements()
    answer = st.container()
    grid, team = _policy_table(replay, present), present_policy(context.settings)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        thresholds = with_present(THRESHOLDS, present.threshold)
        slider: Any = partial(st.select_slider, bind="query-params")
        threshold = slider("Burn from a Pc of", thresholds, present.threshold, format_limit, "threshold")
        hours = slider("Commit, hours before TCA", list(replay.at), present.commit_hours, "{:g}".format, "commit_hours")
        chosen = Policy(threshold, hours)
        if context.is_preview:
            add_button()
        else:
            st.button(
                f"Apply for {context.owner}",
                on_click=_apply,
                args=(context, chosen),
                disabled=chosen == team or present != team or not access.may_change(),
                help="It sets the red limit and the deadline in Settings. A satellite that has its own keeps those. "
                "The default lead shortens to fit the deadline, and a lead that you have set is kept.",
            )
    figures = replay.figures(chosen)
    answer.markdown(opening_sentence(data, policies.policy_sentence(figures)))
    cautions = policies.policy_cautions(replay, figures)
    has_own_limits = any(present_policy(context.settings, each.number) != team for each in context.settings.fleet)
    if present == team and has_own_limits:
        cautions.append("Some satellites have limits of their own. Choose one to replay it under those.")
    if not context.is_preview and (cleared := past_events.count_reds_cleared(context, chosen.threshold)):
        cautions.append(f"Applying this would take {format_count(cleared, 'open event')} out of red.")
    if not context.is_preview and chosen != team and (lead := past_events.describe_lead(context.settings, chosen)):
        cautions.append(f"If you apply this: {lead}")
    answer.caption(policies.interval_sentence(figures))
    if cautions:
        answer.markdown(f":orange-badge[Caution] :small[{' '.join(cautions)}]")
    live_chart(
        burns_against_reds(grid, present, chosen), "Burns against the reds that they cover, for each commit time"
    )
    st.caption(f"{policies.cost_sentence(figures)} {policies.risk_sentence(figures)}")

    results, then = replay.results(chosen), replay.at[chosen.commit_hours]
    fate = np.select([results.late, results.needless, results.stale], ["late", "needless", "too old to act on"], "")
    events = replay.events.assign(fate=fate, pc_then=10 ** then["governing_risk"])[fate != ""]
    if len(events):
        st.subheader("The late and the needless", anchor=False)
        _late_and_needless(events.sort_values(["fate", "final_risk"], ascending=[True, False]))


def _late_and_needless(events: pd.DataFrame) -> None:
    columns = {
        "fate": "Was",
        "objects": "Objects",
        "tca": widgets.time_column("TCA"),
        "pc_then": pc_column("Pc at commit"),
        "final_pc": pc_column("Last Pc"),
        "event_id": "Event",
    }
    rows = events.assign(objects=event_labels(events), final_pc=10 ** events["final_risk"])[list(columns)]
    widgets.event_table(rows[:_MAX_LISTED], rows["event_id"], "late and needless events", columns)
    widgets.download(rows, "late_and_needless", f"Download all {len(rows):,}")


def _apply(context: Context, policy: Policy) -> None:
    deadline = f"the deadline is {format_count(policy.commit_hours, 'hour')} before TCA"
    confirmation = f"For {context.owner}, red now starts at {format_limit(policy.threshold)}, and {deadline}."
    confirmation += f" {past_events.describe_lead(context.settings, policy) or 'The lead stays as it is.'}"
    widgets.save_settings(context, confirmation, red_pc=policy.threshold, deadline_hours=policy.commit_hours)
    st.session_state["redraw_page"] = True


@lru_cache(maxsize=2)
def _satellite_numbers(replay: Replay) -> dict[str | None, str]:
    """Return each satellite's catalogue number, by its name."""
    named = replay.events[replay.events["satellite"] != ""]
    return named.groupby("satellite")["t_id"].first().to_dict()


@lru_cache(maxsize=8)
def _of_satellite(replay: Replay, satellite: str | None) -> Replay:
    return replay.where(involving(replay.events, [satellite])) if satellite else replay


@lru_cache(maxsize=8)
def _policy_table(replay: Replay, present: Policy) -> pd.DataFrame:
    return replay.table(with_present(THRESHOLDS, present.threshold))


def _review_sentence(review: MonthlyReview) -> str:
    reds, due, in_time = len(review.reds), int(review.reds["due"].sum()), int(review.reds["in_time"].sum())
    text = f"Red at some point: {format_count(reds, 'event')}."
    if due:
        text += f" Of the {due:,} that fell due, {in_time:,} ({in_time / due:.0%}) had a decision in time."
    return f"{text} Dismissed and later red: {len(review.dismissed):,}."


def _reds_table(rows: pd.DataFrame, by: str) -> None:
    shown = rows.assign(share=100 * rows["in_time"] / rows["due"].where(rows["due"] > 0))
    columns = {by: by.capitalize(), "reds": "Reds", "due": "Due", "in_time": "In time"}
    share = {"share": column.NumberColumn("Share in time", format="%.0f%%")}
    widgets.table(shown.replace({by: {"": "not known"}}), f"reds_by_{by}", columns | share, file=rows, max_height=350)
