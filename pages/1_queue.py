"""With time to review only a few close approaches today, which ones?"""

import streamlit as st

from beacon_core.triage import queue as queues
from beacon_core.triage import review
from beacon_core.ui import budget, widgets
from beacon_core.ui.session import clocked_desk, redraw_if_outdated, session_board, source_line
from beacon_core.ui.triage import queue_controls, queue_notes, queue_tabs
from beacon_core.ui.triage.deciding import begin_afresh
from beacon_core.ui.triage.record_warning import record_warning

widgets.follow_click()
st.title("Queue", anchor=False)
begin_afresh("the queue")
board = session_board(clocked_desk(), with_past=widgets.early_switch("past"))
source_line(board)
notices, headline = st.container(), st.container()

choices, slider_place = queue_controls.draw(board)
whole = board.queue(choices.horizon, choices.order, with_past=choices.with_past)
ours = whole[~whole["of_others"]] if choices.only_fleet else whole
listed, used = queues.of_satellites(ours, choices.satellites), board.reviews_used()

with notices:
    queue_notes.notices(board, choices.horizon, whole)
    if choices.only_fleet:
        queue_notes.hidden_by_fleet(whole)


@st.fragment
def within_the_budget() -> None:
    """A fragment, so that the slider and a tick redraw nothing else."""
    widgets.rerun_for_click()
    redraw_if_outdated()
    widgets.show_announcements()
    with slider_place:
        reviews = budget.slider(board, choices.budget_unit).reviews(int((~listed["past"]).sum()))
    queue = review.mark_review(listed, reviews - used, uncertain_share=choices.uncertain_share)
    totals = review.totals(queue)
    with headline:
        queue_notes.headline(totals, reviews, used)
    shown = queues.search(queues.with_status(queue, choices.statuses), choices.search)
    outcomes = board.endings() if choices.reveal else None
    with st.container():  # its place is kept, or the table would lose its sort whenever a line came or went
        queue_notes.cut_off_line(board, totals, choices.horizon, reviews - used)
        if queue.empty:
            st.info(
                "No event is open at this time and horizon. Move the clock, show past events, or load newer messages."
            )
            return
        if shown.empty:
            st.info("No event matches. Clear the search or the status filter.")
            return
        if choices.order != "model":
            st.markdown(f":blue-badge[Reordered] By {choices.order}, where the model's chance is the usual order.")
        if len(shown) < len(ours):
            st.markdown(f":blue-badge[Filtered] Showing {len(shown):,} of {len(whole):,} events.")
        if outcomes is not None:
            queue_notes.outcome_line(review.catch(queue, outcomes), board.models)
    queue_tabs.draw(board, choices, queue, shown, outcomes)


within_the_budget()
# Last, so that the table never waits for it.
with notices:
    record_warning(board)
