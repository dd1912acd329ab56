"""What the queue page says about its table."""

import pandas as pd
import streamlit as st

from beacon_core.model.snapshots import horizon_phrase
from beacon_core.triage.queue import Catch, Totals
from beacon_core.triage.scoring import created_by
from beacon_core.ui import widgets
from beacon_core.ui.clock import set_clock
from beacon_core.ui.datasets import WORKSPACE
from beacon_core.ui.session import Desk
from beacon_core.ui.text import plain
from beacon_core.words import counted


def notices(desk: Desk, horizon: str) -> None:
    for warning in desk.warnings(horizon):
        st.warning(plain(warning))
    if desk.data.kind == WORKSPACE and (quiet := desk.store.contents(desk.now).feed_warning(desk.now)):
        st.warning(quiet)
    loaded = desk.data.loaded
    skipped, doubts = (loaded.files["status"] == "skipped").sum(), sum("contradict" in text for text in loaded.warnings)
    if skipped or doubts:
        with st.container(horizontal=True, vertical_alignment="center"):
            said = [f"{skipped:,} of the files or messages could not be read"] * bool(skipped) + [
                "some messages contradict each other"
            ] * bool(doubts)
            st.markdown(f":orange-badge[Check] {' and '.join(said).capitalize()}.", width="content")
            widgets.link("data", "See which on the Data page")
    replay_offer(desk, "so all are listed")


def replay_offer(desk: Desk, consequence: str) -> None:
    if desk.all_past and desk.data.first_created is not None:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"Every event in these files is past, {consequence}.", width="content")
            st.button("Replay from the start", on_click=set_clock, args=(desk.data.first_created,), size="small")


def headline(desk: Desk, totals: Totals, budget: int, used: int) -> None:
    expected = (
        f"The sum of the chances of ending high-risk, at a base rate of {desk.base_rate:.2%}. "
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
        help="Undecided, reopened or near a deadline, above the cut-off.",
    )
    cells.metric(
        "Budget used", f"{used:,} of {budget:,}", width="content", help="Events decided since the start of the day."
    )
    counts = f"{totals.expected_inside:.1f} / {totals.expected_outside:.1f}" if scored else "none given"
    cells.metric("High-risk expected in / outside review", counts, help=expected, width="content")


def cut_off_line(desk: Desk, totals: Totals, horizon: str, slots: int) -> None:
    parts = []
    if totals.must_see > max(slots, 0):
        parts.append(
            f":orange-badge[Over budget] {totals.must_see:,} must be seen (red, go by Pc or unscored), "
            f"and the budget has room for {max(slots, 0):,}."
        )
    if totals.cut_off_rank:
        parts.append(f"The cut-off is after rank {totals.cut_off_rank:,}.")
    parts.append(f"Chances assume a base rate of {desk.base_rate:.2%}.")
    if totals.without_probability:
        parts.append(f"None is given for {counted(totals.without_probability, 'event')}.")
    if horizon != "latest":
        parts.append(
            f"Looking back {horizon_phrase(horizon)} leaves out {counted(desk.scored(horizon).left_out, 'event')}."
        )
    if desk.data.kind != WORKSPACE or not desk.clock.is_set:
        later = int((~created_by(desk.data.loaded.messages, desk.as_of)).sum())
        parts += [f"The clock hides {counted(later, 'later message')}."] * bool(later)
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
