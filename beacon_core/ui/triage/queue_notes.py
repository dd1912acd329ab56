"""What the queue page says about its table."""

import pandas as pd
import streamlit as st

from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.model.snapshots import horizon_phrase
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.triage.alarms import AlarmKind, event_alarms
from beacon_core.triage.review import Catch, Totals
from beacon_core.ui import widgets
from beacon_core.ui.clock import set_clock
from beacon_core.words import counted


def notices(board: Board, horizon: str, queue: pd.DataFrame) -> None:
    """Undecided and reopened reds lead the table itself, so their alarms are not repeated here."""
    overdue = [alarm for alarm in event_alarms(queue) if alarm.kind is AlarmKind.OVERDUE]
    widgets.warnings([alarm.words for alarm in overdue + board.feed_alarms()] + board.warnings(horizon))
    loaded, problems = board.data.loaded, [alarm.words for alarm in board.desk.import_alarms()]
    if skipped := with_status(loaded.notes, FileStatus.SKIPPED):
        problems.append(f"{len(skipped):,} of the files or messages could not be read.")
    if loaded.contradictions:
        problems.append("Some messages contradict each other.")
    if problems:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f":orange-badge[Check] {' '.join(problems)}", width="content")
            widgets.link("data", "See which on the Data page")
    replay_offer(board, "so all are listed")


def replay_offer(board: Board, consequence: str) -> None:
    if board.all_past:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"Every event in these files is past, {consequence}.", width="content")
            st.button("Replay from the start", on_click=set_clock, args=(board.data.creation_times[0],), size="small")


def headline(board: Board, totals: Totals, budget: int, used: int) -> None:
    expected = (
        f"The sum of the chances of ending high-risk, at a base rate of {board.base_rate:.2%}. "
        f"It leaves out the {counted(totals.without_probability, 'event')} with no chance given."
    )
    scored = totals.without_probability < totals.events
    cells = st.container(horizontal=True, horizontal_alignment="distribute")
    cells.metric("Events", f"{totals.events:,}", width="content")
    cells.metric("Red / yellow", f"{totals.red:,} / {totals.yellow:,}", width="content")
    cells.metric(
        "To review",
        f"{totals.under_review:,}",
        width="content",
        help="Undecided events above the cut-off, and all that are reopened or followed near their deadline.",
    )
    about = "Events that got worse after a decision. They are under review whatever the budget."
    cells.metric("Reopened", f"{totals.reopened:,}", width="content", help=about)
    cells.metric(
        "Budget used", f"{used:,} of {budget:,}", width="content", help="Events decided since the start of the day."
    )
    counts = f"{totals.expected_inside:.1f} / {totals.expected_outside:.1f}" if scored else "none given"
    cells.metric("High-risk expected in / outside review", counts, help=expected, width="content")


def cut_off_line(board: Board, totals: Totals, horizon: str, slots: int) -> None:
    parts, histories = [], board.forecast(horizon).histories
    if totals.forced > max(slots, 0):
        parts.append(
            f":orange-badge[Over budget] {totals.forced:,} must be seen (red, go by Pc, unscored or back "
            f"after a decision), and the budget has room for {max(slots, 0):,}."
        )
    if totals.cut_off_rank:
        parts.append(f"The cut-off is after rank {totals.cut_off_rank:,}.")
    parts.append(f"Chances assume a base rate of {board.base_rate:.2%}.")
    if totals.without_probability:
        parts.append(f"None is given for {counted(totals.without_probability, 'event')}.")
    if horizon != "latest":
        parts.append(f"Looking back {horizon_phrase(horizon)} leaves out {counted(histories.left_out, 'event')}.")
    if histories.hidden and (board.live or board.data.kind is not DataKind.WORKSPACE):
        parts.append(f"The clock hides {counted(histories.hidden, 'later message')}.")
    st.caption(" ".join(parts))


def outcome_line(catch: Catch) -> None:
    if not catch.resolved:
        st.info("No outcome is known. Load an outcomes file with these events, or messages from their last day.")
        return
    st.markdown(
        f"**{catch.high_risk:,} of these events ended high-risk, and the review set holds {catch.caught:,} of them.** "
        f"{catch.unresolved:,} are unresolved."
    )


def ticked_line(selected: pd.DataFrame) -> None:
    named = [f"rank {rank} ({band})" for rank, band in selected[["rank", "band"]].head(8).to_numpy()]
    more = " and more" if len(selected) > len(named) else ""
    st.caption(f"Deciding on {counted(len(selected), 'event')}: {', '.join(named)}{more}.")
