"""With time to review only a few close approaches today, which ones?"""

import streamlit as st

from beacon_core.triage import queue as queues
from beacon_core.triage import review
from beacon_core.ui import budget, widgets
from beacon_core.ui.session import clocked_desk, redraw_if_outdated, session_board, source_line, titled
from beacon_core.ui.triage import queue_controls, queue_notes, queue_tabs
from beacon_core.ui.triage.deciding import begin_afresh
from beacon_core.ui.triage.record_warning import record_warning

widgets.follow_click()
head = titled("Queue")
begin_afresh("the queue")
board = session_board(clocked_desk(), with_past=widgets.early_switch("past"))
with head:
    source_line(board)
top = st.container(gap="xsmall")
headline, notices = top.container(gap=None), top.container(gap="xsmall")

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
        slots = budget.slider(board, choices.budget_unit, used).reviews(int((~listed["past"]).sum())) - used
    queue = review.mark_review(listed, slots, uncertain_share=choices.uncertain_share)
    shown = queues.search(queues.with_status(queue, choices.statuses), choices.search)
    outcomes = board.endings() if choices.reveal else None
    with headline:
        queue_notes.headline(board, choices, queue, whole, slots)
        queue_notes.view_line(board, choices, shown, ours)
        if outcomes is not None and len(shown):
            queue_notes.outcome_line(review.catch(queue, outcomes), board.models)
    if len(shown):
        queue_tabs.draw(board, choices, queue, shown, outcomes)
    elif len(ours):
        st.info("No event matches. Clear the search or the filters.")
    elif len(whole):
        st.info("None of the open events is the fleet's.")
    else:
        st.info("No event is open at this time and horizon. Move the clock, show past events, or load newer messages.")


within_the_budget()
# Last, so that the table never waits for it.
with notices:
    record_warning(board)
