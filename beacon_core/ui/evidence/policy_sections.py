"""The Policy page's replay: its sentence, sliders and chart, and the events that a policy gets wrong."""

from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st
from streamlit import column_config as column
from streamlit.delta_generator import DeltaGenerator

from beacon_core.charts.policy import burns_against_risk
from beacon_core.desk.desk import Desk
from beacon_core.desk.policy import present_policy, reds_calmed, replay_past, with_present
from beacon_core.desk.record import Past
from beacon_core.errors import BeaconError
from beacon_core.triage import policy_wording as wording
from beacon_core.triage.policy import COMMIT_HOURS, THRESHOLDS, Policy, Replay
from beacon_core.triage.queue import objects_or_id
from beacon_core.triage.satellites import involving
from beacon_core.triage.settings import Settings
from beacon_core.ui import access, widgets
from beacon_core.ui.grid import pc_column
from beacon_core.words import counted, limit_words, plain

_MOST_LISTED = 200


def draw(desk: Desk, past: Past, head: DeltaGenerator) -> None:
    settings = desk.settings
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
    _chosen_policy(replay, present, desk)
    with st.expander("Every policy"):
        grid = _grid(replay, present)
        widgets.table(grid[list(_GRID_COLUMNS)], "policies", file=grid, column_config=_GRID_COLUMNS, row_height=31)


@st.fragment
def _chosen_policy(replay: Replay, present: Policy, desk: Desk) -> None:
    """A fragment, so that the sliders redraw nothing else."""
    widgets.rerun_for_click()
    widgets.show_announcements()
    answer, grid, team = st.container(), _grid(replay, present), present_policy(desk.settings)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        thresholds = with_present(THRESHOLDS, present.threshold)
        chosen = Policy(
            st.select_slider(
                "Burn from a Pc of", thresholds, present.threshold, limit_words, key="threshold", bind="query-params"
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
        st.button(
            "Apply for the whole team",
            on_click=_apply,
            args=(chosen, desk.settings),
            disabled=chosen == team or present != team or not access.may_change(),
            help="It sets the red limit and the deadline in Settings. A satellite that has its own keeps those.",
        )
    figures = replay.figures(chosen)
    answer.markdown(f"**{wording.policy_sentence(figures)}**")
    cautions = wording.cautions(replay, figures)
    if present == team and any(present_policy(desk.settings, each.number) != team for each in desk.settings.fleet):
        cautions.append("Some satellites have limits of their own. Choose one to replay it under those.")
    if calmed := reds_calmed(desk, chosen.threshold):
        cautions.append(f"Applying this would take {counted(calmed, 'open event')} of the workspace out of red.")
    answer.caption(wording.interval_sentence(figures))
    if cautions:
        answer.markdown(f":orange-badge[Caution] :small[{' '.join(cautions)}]")
    widgets.chart(burns_against_risk(grid, present, chosen), "Burns against the risk left, for each commit time")
    st.caption(wording.cost_sentence(figures))

    fates, then = replay.fates(chosen), replay.at[chosen.commit_hours]
    fate = np.select([fates.late, fates.needless, fates.stale], ["late", "needless", "too old to act on"], "")
    events = replay.events.assign(fate=fate, pc_then=10 ** then["standing_risk"])[fate != ""]
    if len(events):
        st.subheader("The late and the needless", anchor=False)
        _wrong_events(events.sort_values(["fate", "final_risk"], ascending=[True, False]))


def _wrong_events(events: pd.DataFrame) -> None:
    rows = pd.DataFrame(
        {
            "fate": events["fate"],
            "objects": objects_or_id(events),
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
    widgets.event_table(rows[:_MOST_LISTED], rows["event_id"], "late and needless events", columns)
    widgets.download(rows, "late_and_needless", f"Download all {len(rows):,}")


def _apply(policy: Policy, seen: Settings) -> None:
    try:
        access.stored_desk().change_settings(vars(seen), red_pc=policy.threshold, deadline_hours=policy.commit_hours)
    except (BeaconError, OSError) as error:
        widgets.announce(plain(error))
    else:
        deadline = f"the deadline is {counted(policy.commit_hours, 'hour')} before TCA"
        widgets.announce(f"For the whole team, red now starts at {limit_words(policy.threshold)}, and {deadline}.")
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
    "threshold": pc_column("Threshold", words=limit_words),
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
