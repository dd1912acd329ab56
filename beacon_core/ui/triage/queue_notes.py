"""What the queue page says about its table."""

import pandas as pd
import streamlit as st

from beacon_core.charts.evidence import probability_against_uncertainty
from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.events.silence import LAPSES_AFTER_HOURS
from beacon_core.events.timeline import horizon_phrase
from beacon_core.model.bundle import Models, chance_sentence
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.triage.alarms import AlarmKind, event_alarms
from beacon_core.triage.review import Catch, Totals, expected
from beacon_core.triage.settings import Band
from beacon_core.ui import widgets
from beacon_core.ui.clock import set_clock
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


def headline(totals: Totals, budget: int, used: int) -> None:
    cells = st.container(horizontal=True, horizontal_alignment="distribute")
    cells.metric("Events", f"{totals.events:,}", width="content")
    cells.metric("Red / yellow", f"{totals.red:,} / {totals.yellow:,}", width="content")
    if totals.lapsed:
        about = f"Among the reds: public summaries that the feed has not repeated for {LAPSES_AFTER_HOURS:g} hours."
        cells.metric("Lapsed reds", f"{totals.lapsed:,}", width="content", help=about)
    cells.metric(
        "To review",
        f"{totals.under_review:,}",
        width="content",
        help="Undecided events above the cut-off, and all that are reopened or followed near their deadline.",
    )
    about = "Events that got worse after a decision. They are under review whatever the budget."
    cells.metric("Reopened", f"{totals.reopened:,}", width="content", help=about)
    about = "Events with no usable Pc. Their risk is not known. They have a tab of their own, with the remedy."
    cells.metric("Needs data", f"{totals.needs_data:,}", width="content", help=about)
    cells.metric(
        "Budget used", f"{used:,} of {budget:,}", width="content", help="Events decided since the start of the day."
    )


def cut_off_line(board: Board, totals: Totals, horizon: str, slots: int) -> None:
    parts, absent = [], board.forecast(horizon).absent.sum()
    if totals.forced > max(slots, 0):
        parts.append(
            f":orange-badge[Over budget] {totals.forced:,} must be seen (red, go by Pc, unscored or back "
            f"after a decision), and the budget has room for {max(slots, 0):,}."
        )
    if totals.cut_off_rank:
        parts.append(f"The cut-off is after rank {totals.cut_off_rank:,}.")
    if not board.models.failure:
        rates = " and ".join(f"{board.desk.settings.base_rate_for(model.card):.2%}" for model in board.models)
        parts.append(f"{chance_sentence(board.models)[:-1]}, at a base rate of {rates}.")
        if totals.without_probability:
            parts.append(f"None is given for {counted(totals.without_probability, 'event')}.")
    if horizon != "latest":
        parts.append(f"Looking back {horizon_phrase(horizon)} leaves out {counted(absent['left_out'], 'event')}.")
    if absent["hidden"] and (board.live or board.data.kind is not DataKind.WORKSPACE):
        parts.append(f"The clock hides {counted(absent['hidden'], 'later message')}.")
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
                f"chance, the model expects {sums[0]:.1f} {model.question.positive} among those under review or "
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
        f"{catch.unresolved:,} are unresolved."
    )
