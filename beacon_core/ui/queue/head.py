"""The Queue page above its tabs: the controls, the headline and the notices.

The controls' values are kept in the URL. The warning about the model's track record is worked out in the background, so
that the table never waits for it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.errors import BeaconError
from beacon_core.events.timeline import describe_horizon
from beacon_core.formatting import escape, format_count
from beacon_core.model.model_set import Models
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.service.jobs import Job
from beacon_core.service.past_events import past_version, record_warnings
from beacon_core.service.queue import Queue
from beacon_core.triage.alarms import AlarmKind, alarming_events, event_alarms
from beacon_core.triage.budget import CatchCounts, View, summarise_queue
from beacon_core.triage.decisions import Status
from beacon_core.triage.queue import ORDERS
from beacon_core.triage.satellites import describe_silences
from beacon_core.triage.settings import Band
from beacon_core.ui import access, background, budget, widgets
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.session import horizon_choice, is_fragment_run, redraw_if_outdated
from beacon_core.ui.sidebar import set_clock

_QUICK_SECONDS = 2.0
_LOOK_AGAIN_SECONDS = 5
_MAX_TIME_SHARE = 0.05


@dataclass(frozen=True)
class QueueView:
    """The values of the queue's controls. `uncertain_share` is from 0 to 1."""

    budget_unit: str
    order: str
    horizon: str
    satellites: list[str]
    search: str
    statuses: list[str]
    uncertain_share: float
    with_past: bool
    only_fleet: bool
    reveal: bool


@dataclass(frozen=True)
class _Graded:
    """The track record's warnings. `basis` is the version of the events and decisions that they were made from."""

    basis: tuple
    warnings: list[str]


def controls(queue: Queue) -> tuple[QueueView, DeltaGenerator]:
    """Draw the controls. Return their values, and the place that is kept for the budget's slider."""
    row = st.container(horizontal=True, vertical_alignment="bottom")
    slider_place = row.container(horizontal=True, vertical_alignment="bottom")
    filters = row.container(horizontal=True, vertical_alignment="bottom", width="content")
    more = row.popover("More")
    # Only a study of finished events looks back or compares orders often.
    study_place = filters if queue.source.finished else more
    budget.follow_the_team(queue)
    unit = budget.unit_control(study_place)
    order = study_place.selectbox("Order by", list(ORDERS), key="order", width=120, bind="query-params")
    horizon = horizon_choice(queue)
    names = queue.ranking(horizon, order).satellites
    satellites = filters.multiselect(
        "Satellite",
        names,
        key="satellite",
        placeholder="All",
        disabled=not names,
        width=130 if queue.source.finished else 190,
        bind="query-params",
    )
    search = filters.text_input("Search", key="search", placeholder="Id, name or flag", width=135, bind="query-params")
    with more:
        statuses = st.multiselect(
            "Status", [status.value for status in Status], key="status", placeholder="All", bind="query-params"
        )
        uncertain = st.slider(
            "Also review the most uncertain", 0, 20, 0, format="%d%%", key="uncertain", bind="query-params"
        )

    hidden = queue.forecast(horizon).absent["hidden"].sum()
    if hidden and (queue.live or not queue.context.is_team):
        st.sidebar.caption(f"The clock hides {format_count(hidden, 'later message')}.")
    timed = queue.as_of is not None and not queue.all_past
    with_past = timed and st.sidebar.toggle(
        f"Past events ({queue.count_past(horizon):,})", key="past", bind="query-params", on_change=_show_past
    )
    has_fleet = bool(queue.settings.fleet)
    only_fleet = has_fleet and st.sidebar.toggle("Only the fleet's events", True, key="fleet", bind="query-params")
    reveal_place = more if queue.live and not queue.all_past else st.sidebar
    reveal = reveal_place.toggle("Reveal outcomes", key="reveal", bind="query-params")
    view = QueueView(unit, order, horizon, satellites, search, statuses, uncertain / 100, with_past, only_fleet, reveal)
    return view, slider_place


def _show_past() -> None:
    keep_in_url("view", View.PAST if st.session_state["past"] else None)


def notices(queue: Queue, horizon: str, table: pd.DataFrame) -> None:
    """Draw the alarms and the warnings about the data.

    Undecided and reopened reds are left out, as they lead the table.
    """
    shown_kinds = (AlarmKind.OVERDUE, AlarmKind.PC_UNREAD, AlarmKind.RED_WITHDRAWN)
    of_events = [alarm for alarm in event_alarms(table) if alarm.kind in shown_kinds]
    silence = describe_silences(queue.silences())
    warnings = [text for text in queue.warnings(horizon) if text not in silence]
    widgets.warnings([alarm.words for alarm in of_events + queue.system_alarms()] + warnings)
    for text in silence:
        with widgets.text_row(f":orange-badge[Silent] {escape(text)}", gap="xsmall"):
            acknowledge = widgets.showing_errors(queue.acknowledge_silences)
            st.button("Acknowledge", on_click=acknowledge, size="small", disabled=not access.may_change())
    problems = [alarm.words for alarm in access.team_context().import_alarms()]
    if (loaded := queue.context.files) is not None:
        if skipped := with_status(loaded.notes, FileStatus.SKIPPED):
            problems.append(f"{len(skipped):,} of the files or messages could not be read.")
        if loaded.contradictions:
            problems.append("Some messages contradict each other.")
    if problems:
        with widgets.text_row(f":orange-badge[Check] {' '.join(problems)}"):
            widgets.link("data", "See which on the Data page")
    replay_offer(queue, "so all are listed")


def hidden_by_fleet(table: pd.DataFrame) -> None:
    """Say how many open events the fleet's filter hides, with a button that shows them."""
    hidden = table[table["of_others"] & ~table["past"]]
    if hidden.empty:
        return
    reds = hidden[hidden["counts_as_red"]]
    full = int((~reds["only_summaries"]).sum())
    text = f"The fleet's view hides {format_count(len(hidden), 'event')} of other objects, {len(reds):,} of them red."
    badge = f":red-badge[{format_count(full, 'red')} from full messages] " if full else ""
    with widgets.text_row(badge + text, gap="xsmall"):
        st.button("Show them", on_click=st.session_state.update, args=({"fleet": False},), size="small")


def replay_offer(queue: Queue, consequence: str) -> None:
    """If every event is past, say so, with a button that sets the clock to the first message."""
    if queue.all_past:
        with widgets.text_row(f"Every event in these files is past, {consequence}."):
            start = queue.source.whole().creation_times[0]
            st.button("Replay from the start", on_click=set_clock, args=(start,), size="small")


def headline(queue: Queue, view: QueueView, table: pd.DataFrame, whole: pd.DataFrame, excess: int) -> None:
    """Draw the line that says what needs the analyst now. It counts the alarming reds that the view leaves out."""
    if queue.all_past:
        reds = format_count((table["band"] == Band.RED).sum(), "red")
        st.markdown(f"**{reds}, among {format_count(len(table), 'past event')}.** {table['review'].sum():,} to review.")
        return
    reds, others = summarise_queue(table, queue.as_of if view.horizon == "latest" else None, excess)
    is_alarming = np.any(list(alarming_events(whole).values()), axis=0) if len(table) < len(whole) else []
    if outside := len(whole.index[is_alarming].difference(table.index)):
        reds = f"{reds[:-1]} here, and {outside:,} outside this view {'does' if outside == 1 else 'do'}."
    st.markdown(f"**{reds}** {others}")


def view_line(queue: Queue, view: QueueView, shown: pd.DataFrame, ours: pd.DataFrame) -> None:
    """Say how the table differs from the plain queue."""
    parts = []
    if len(shown) < len(ours):
        reds = int((ours["counts_as_red"] & ~ours["past"]).drop(shown.index).sum())
        hidden = f", which hides {format_count(reds, 'red')}" if reds else ""
        parts.append(f":blue-badge[Filtered] Showing {len(shown):,} of {len(ours):,} events{hidden}.")
    if view.order != "model":
        parts.append(f":blue-badge[Reordered] By {view.order}, and not by chance.")
    if view.horizon != "latest":
        left_out = format_count(queue.forecast(view.horizon).absent["left_out"].sum(), "event")
        parts.append(
            f"Looking back {describe_horizon(view.horizon)} leaves out {left_out}. The horizon is in the sidebar."
        )
    if parts:
        st.caption(" ".join(parts))


def outcome_line(catch: CatchCounts, models: Models) -> None:
    """Say how many of the events that ended high-risk are in the review set."""
    if not catch.resolved:
        st.info("No outcome is known. Load an outcomes file with these events, or messages from their last day.")
        return
    positive = " or ".join(model.target.positive for model in models.each)
    st.markdown(
        f"**{catch.high_risk:,} of these events ended {positive}, and the review set holds {catch.caught:,} of them.** "
        f"Unresolved: {catch.unresolved:,}."
    )


@st.fragment(run_every=_LOOK_AGAIN_SECONDS)
def track_record_warning(queue: Queue) -> None:
    """Warn if the model has done badly on the user's own finished events."""
    redraw_if_outdated()
    for warning in _latest_warnings(queue):
        with widgets.text_row(f":orange-badge[Track record] {escape(warning)}", gap="xsmall"):
            widgets.link("track_record", "See the remedies")


def _latest_warnings(queue: Queue) -> list[str]:
    """Return the newest warnings for this model and these settings. Older ones are shown while a job replaces them."""
    name = ("track record", queue.context, queue.models)
    if queue.context.is_demo and background.find(name) is None and not is_fragment_run():
        return []  # simulating the demo's past now would slow the browser as it draws the first table
    job = _grading_job(queue, name)

    shown_name, shown = st.session_state.get("record_warnings", (None, []))
    if shown_name != name:
        shown = []
        job.wait(max(_QUICK_SECONDS - job.age_seconds, 0))
    if not job.running:
        shown = job.result().warnings
    st.session_state["record_warnings"] = name, shown
    return shown


def _grading_job(queue: Queue, name: tuple) -> Job[_Graded]:
    """Return the job that grades the model, and start it again if the events or decisions have changed."""
    basis = (past_version(queue.context, queue.source), queue.newest_ids[0])

    def grade(progress: object) -> _Graded:
        try:
            return _Graded(basis, record_warnings(queue.context, queue.source, queue.models))
        except (BeaconError, OSError) as error:
            return _Graded(basis, [f"It could not be checked. {error}"])

    job = background.find(name)
    if job is None or (not job.running and job.result().basis != basis and _can_afford_again(job)):
        return background.start(name, grade)
    return job


def _can_afford_again(job: Job) -> bool:
    """Return whether grading is quick, or has taken a small enough share of the time since it last started."""
    return job.seconds_taken <= _QUICK_SECONDS or job.seconds_taken <= _MAX_TIME_SHARE * job.age_seconds
