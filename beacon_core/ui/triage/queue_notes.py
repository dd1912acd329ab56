"""What the queue page says about its table."""

import numpy as np
import pandas as pd
import streamlit as st

from beacon_core.charts.evidence import probability_against_uncertainty
from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.events.timeline import horizon_phrase
from beacon_core.model.bundle import Models
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.triage.alarms import AlarmKind, alarming_reds, event_alarms
from beacon_core.triage.review import Catch, expected, needs_me_now
from beacon_core.triage.settings import Band
from beacon_core.ui import widgets
from beacon_core.ui.clock import set_clock
from beacon_core.ui.triage.queue_controls import QueueView
from beacon_core.words import counted


def notices(board: Board, horizon: str, queue: pd.DataFrame) -> None:
    """Undecided and reopened reds lead the table itself, so their alarms are not repeated here."""
    overdue = [alarm for alarm in event_alarms(queue) if alarm.kind is AlarmKind.OVERDUE]
    widgets.warnings([alarm.words for alarm in overdue + board.system_alarms()] + board.warnings(horizon))
    problems = [alarm.words for alarm in board.desk.import_alarms()]
    if board.data.kind is DataKind.FILES:
        loaded = board.data.whole().loaded
        if skipped := with_status(loaded.notes, FileStatus.SKIPPED):
            problems.append(f"{len(skipped):,} of the files or messages could not be read.")
        if loaded.contradictions:
            problems.append("Some messages contradict each other.")
    if problems:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f":orange-badge[Check] {' '.join(problems)}", width="content")
            widgets.link("data", "See which on the Data page")
    replay_offer(board, "so all are listed")


def hidden_by_fleet(queue: pd.DataFrame) -> None:
    hidden = queue[queue["of_others"] & ~queue["past"]]
    if hidden.empty:
        return
    reds = hidden[hidden["band"] == Band.RED]
    full = int((~reds["only_summaries"]).sum())
    words = f"The fleet's view hides {counted(len(hidden), 'event')} of other objects, {len(reds):,} of them red."
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        badge = f":red-badge[{counted(full, 'red')} from full messages] " if full else ""
        st.markdown(badge + words, width="content")
        st.button("Show them", on_click=st.session_state.update, args=({"fleet": False},), size="small")


def replay_offer(board: Board, consequence: str) -> None:
    if board.all_past:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"Every event in these files is past, {consequence}.", width="content")
            start = board.data.whole().creation_times[0]
            st.button("Replay from the start", on_click=set_clock, args=(start,), size="small")


def headline(board: Board, view: QueueView, queue: pd.DataFrame, whole: pd.DataFrame, slots: int) -> None:
    """Draw the line that says what needs the analyst now. It counts the alarming reds that the view leaves out."""
    if board.all_past:
        reds = counted((queue["band"] == Band.RED).sum(), "red")
        st.markdown(f"**{reds}, among {counted(len(queue), 'past event')}.** {queue['review'].sum():,} to review.")
        return
    reds, others = needs_me_now(queue, board.as_of if view.horizon == "latest" else None, slots)
    is_alarming = np.any(list(alarming_reds(whole).values()), axis=0) if len(queue) < len(whole) else []
    if outside := len(whole.index[is_alarming].difference(queue.index)):
        reds = f"{reds[:-1]} here, and {outside:,} outside this view {'does' if outside == 1 else 'do'}."
    st.markdown(f"**{reds}** {others}")


def view_line(board: Board, view: QueueView, shown: pd.DataFrame, ours: pd.DataFrame) -> None:
    """Say how the table differs from the plain queue."""
    parts = []
    if len(shown) < len(ours):
        reds = int(((ours["band"] == Band.RED) & ~ours["past"]).drop(shown.index).sum())
        hidden = f", which hides {counted(reds, 'red')}" if reds else ""
        parts.append(f":blue-badge[Filtered] Showing {len(shown):,} of {len(ours):,} events{hidden}.")
    if view.order != "model":
        parts.append(f":blue-badge[Reordered] By {view.order}, and not by chance.")
    if left_out := board.forecast(view.horizon).absent["left_out"].sum():
        parts.append(f"Looking back {horizon_phrase(view.horizon)} leaves out {counted(left_out, 'event')}.")
    if parts:
        st.caption(" ".join(parts))


def chance_charts(board: Board, queue: pd.DataFrame) -> None:
    """One for each model, since their chances are of different things."""
    if queue["probability"].isna().all():
        st.info("None of these events has a chance. Their flags say why.")
        return
    for model, is_own in board.models.with_their_events(queue):
        own, chance_of = queue[is_own], model.card.chance_of
        if (sums := expected(own)) is not None:
            st.markdown(
                f"Of the {counted(int((own['probability'].notna() & ~own['past']).sum()), 'open event')} with a "
                f"chance, the model expects {sums[0]:.1f} to end {model.question.positive} among those under review or "
                f"decided, and {sums[1]:.1f} among the rest. Events without a chance, reds included, are not counted."
            )
        if own["probability"].notna().any():
            widgets.chart(probability_against_uncertainty(own, chance_of), f"Uncertainty and the chance of {chance_of}")
    st.caption(
        "Uncertainty is how far the ensemble's members disagree. It is not a confidence interval, and it "
        "largely follows the chance itself. A chance holds if the event is tracked into its last day."
    )


def outcome_line(catch: Catch, models: Models) -> None:
    if not catch.resolved:
        st.info("No outcome is known. Load an outcomes file with these events, or messages from their last day.")
        return
    positive = " or ".join(model.question.positive for model in models.each)
    st.markdown(
        f"**{catch.high_risk:,} of these events ended {positive}, and the review set holds {catch.caught:,} of them.** "
        f"Unresolved: {catch.unresolved:,}."
    )
