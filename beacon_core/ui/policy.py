"""The Policy page's two tabs: the replay of burn policies, and the monthly review."""

from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st
from streamlit import column_config as column
from streamlit.delta_generator import DeltaGenerator

from beacon_core.charts.evidence import burns_against_risk
from beacon_core.errors import BeaconError
from beacon_core.formatting import escape, format_count, format_limit
from beacon_core.policy.monthly_review import MonthlyReview
from beacon_core.policy.replay import (
    COMMIT_HOURS,
    THRESHOLDS,
    Policy,
    Replay,
    cost_sentence,
    interval_sentence,
    policy_cautions,
    policy_sentence,
)
from beacon_core.service.context import Context
from beacon_core.service.past_events import (
    PastEvents,
    count_reds_cleared,
    monthly_review,
    present_policy,
    replay_past,
    with_present,
)
from beacon_core.triage.columns import DECISION_COLUMNS
from beacon_core.triage.queue import event_labels
from beacon_core.triage.satellites import involving
from beacon_core.ui import access, widgets
from beacon_core.ui.data.uploads import add_button
from beacon_core.ui.widgets import pc_column

_MAX_LISTED = 200


def draw(context: Context, past: PastEvents, head: DeltaGenerator) -> None:
    settings = context.settings
    deadlines = {present_policy(settings, each.number).commit_hours for each in settings.fleet}
    with st.spinner("Replaying"):
        whole = replay_past(past, settings.bands, with_present([*COMMIT_HOURS, *deadlines], settings.deadline_hours))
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
    _chosen_policy(replay, present, context)
    with st.expander("Every policy"):
        grid = _grid(replay, present)
        widgets.table(grid[list(_GRID_COLUMNS)], "policies", file=grid, column_config=_GRID_COLUMNS, row_height=31)


@st.fragment
def _chosen_policy(replay: Replay, present: Policy, context: Context) -> None:
    """A fragment, so that the sliders redraw nothing else."""
    widgets.rerun_for_click()
    widgets.show_announcements()
    answer, grid, team = st.container(), _grid(replay, present), present_policy(context.settings)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        thresholds = with_present(THRESHOLDS, present.threshold)
        chosen = Policy(
            st.select_slider(
                "Burn from a Pc of", thresholds, present.threshold, format_limit, key="threshold", bind="query-params"
            ),
            st.select_slider(
                "Commit, hours before TCA",
                list(replay.at),
                present.commit_hours,
                "{:g}".format,
                key="commit_hours",
                bind="query-params",
            ),
        )
        if context.is_preview:
            add_button()
        else:
            st.button(
                f"Apply for {context.owner}",
                on_click=_apply,
                args=(context, chosen),
                disabled=chosen == team or present != team or not access.may_change(),
                help="It sets the red limit and the deadline in Settings. A satellite that has its own keeps those.",
            )
    figures = replay.figures(chosen)
    answer.markdown(f"**{policy_sentence(figures)}**")
    cautions = policy_cautions(replay, figures)
    if present == team and any(
        present_policy(context.settings, each.number) != team for each in context.settings.fleet
    ):
        cautions.append("Some satellites have limits of their own. Choose one to replay it under those.")
    if not context.is_preview and (calmed := count_reds_cleared(context, chosen.threshold)):
        cautions.append(f"Applying this would take {format_count(calmed, 'open event')} out of red.")
    answer.caption(interval_sentence(figures))
    if cautions:
        answer.markdown(f":orange-badge[Caution] :small[{' '.join(cautions)}]")
    widgets.chart(burns_against_risk(grid, present, chosen), "Burns against the risk left, for each commit time")
    st.caption(cost_sentence(figures))

    results, then = replay.results(chosen), replay.at[chosen.commit_hours]
    fate = np.select([results.late, results.needless, results.stale], ["late", "needless", "too old to act on"], "")
    events = replay.events.assign(fate=fate, pc_then=10 ** then["governing_risk"])[fate != ""]
    if len(events):
        st.subheader("The late and the needless", anchor=False)
        _wrong_events(events.sort_values(["fate", "final_risk"], ascending=[True, False]))


def _wrong_events(events: pd.DataFrame) -> None:
    rows = pd.DataFrame(
        {
            "fate": events["fate"],
            "objects": event_labels(events),
            "tca": events["tca"],
            "pc_then": events["pc_then"],
            "final_pc": 10 ** events["final_risk"],
            "event_id": events["event_id"],
        }
    )
    columns = {
        "fate": "Was",
        "objects": "Objects",
        "tca": widgets.time_column("TCA"),
        "pc_then": pc_column("Pc at commit"),
        "final_pc": pc_column("Last Pc"),
        "event_id": "Event",
    }
    widgets.event_table(rows[:_MAX_LISTED], rows["event_id"], "late and needless events", columns)
    widgets.download(rows, "late_and_needless", f"Download all {len(rows):,}")


def _apply(context: Context, policy: Policy) -> None:
    try:
        context.change_settings(vars(context.settings), red_pc=policy.threshold, deadline_hours=policy.commit_hours)
    except (BeaconError, OSError) as error:
        widgets.announce(escape(error))
    else:
        deadline = f"the deadline is {format_count(policy.commit_hours, 'hour')} before TCA"
        widgets.announce(f"For {context.owner}, red now starts at {format_limit(policy.threshold)}, and {deadline}.")
    st.session_state["redraw_page"] = True


@lru_cache(maxsize=2)
def _satellite_numbers(replay: Replay) -> dict[str | None, str]:
    named = replay.events[replay.events["satellite"] != ""]
    return named.groupby("satellite")["t_id"].first().to_dict()


@lru_cache(maxsize=8)
def _of_satellite(replay: Replay, satellite: str | None) -> Replay:
    return replay.where(involving(replay.events, [satellite])) if satellite else replay


@lru_cache(maxsize=8)
def _grid(replay: Replay, present: Policy) -> pd.DataFrame:
    return replay.table(with_present(THRESHOLDS, present.threshold))


_GRID_COLUMNS = {
    "threshold": pc_column("Threshold", words=format_limit),
    "commit_hours": column.NumberColumn("Commit, h", format="%g"),
    "burns": "Burns",
    "burns_a_year": column.NumberColumn("A year", format="%.2f"),
    "risk_without": pc_column("Risk without"),
    "risk_left": pc_column("Risk left"),
    "needless": "Needless",
    "late": "Late",
    "reviews_a_day": column.NumberColumn("Reviews a day", format="%.2f"),
    "dv_m_s": column.NumberColumn("Burns in all, m/s", format="%.2f"),
}


def review_section(context: Context, past: PastEvents) -> None:
    whole, decisions = monthly_review(context, past), context.store.decisions.whole_log()
    with st.container(horizontal=True, vertical_alignment="center"):
        month = st.selectbox(
            "Month of TCA", whole.months(), None, key="month", placeholder="All", width=160, bind="query-params"
        )
        widgets.download(
            decisions, "decisions", f"Download all {format_count(len(decisions), 'decision')}", DECISION_COLUMNS
        )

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
        widgets.table(shown, "dismissed_and_later_red", file=review.dismissed, column_config=columns, row_height=31)


def _review_sentence(review: MonthlyReview) -> str:
    reds, due, in_time = len(review.reds), int(review.reds["due"].sum()), int(review.reds["in_time"].sum())
    promptly = (
        f" Of the {due:,} that fell due, {in_time:,} ({in_time / due:.0%}) had a decision in time." if due else ""
    )
    return f"Red at some point: {format_count(reds, 'event')}.{promptly} Dismissed and later red: {len(review.dismissed):,}."


def _reds_table(rows: pd.DataFrame, by: str) -> None:
    shown = rows.assign(share=100 * rows["in_time"] / rows["due"].where(rows["due"] > 0))
    columns = {by: by.capitalize(), "reds": "Reds", "due": "Due", "in_time": "In time"}
    widgets.table(
        shown.replace({by: {"": "not known"}}),
        f"reds_by_{by}",
        file=rows,
        column_config=columns | {"share": column.NumberColumn("Share in time", format="%.0f%%")},
        row_height=31,
        height=min(38 + 31 * max(len(rows), 1), 350),
    )
