"""With time to review only a few close approaches today, which ones?"""

import streamlit as st

from beacon_core.service.event import all_endings
from beacon_core.triage import queue as queues
from beacon_core.triage.budget import count_caught
from beacon_core.ui import budget, widgets
from beacon_core.ui.decisions import set_subject
from beacon_core.ui.queue import head, tabs
from beacon_core.ui.queue.width import content_width
from beacon_core.ui.session import (
    clocked_context,
    redraw_if_outdated,
    session_queue,
    source_line,
    stop_if_empty,
    titled,
)

widgets.follow_click()
title_row = titled("Queue")
set_subject("the queue")
queue = session_queue(clocked_context(), with_past=widgets.toggle_value("past"))
with title_row:
    source_line(queue)
stop_if_empty(queue)

top = st.container(gap="xsmall")
headline, notices = top.container(gap=None), top.container(gap="xsmall")

choices, slider_place = head.controls(queue)
whole = queue.table(choices.horizon, choices.order, with_past=choices.with_past)
used = queue.reviews_used(choices.horizon, choices.order)
width = content_width()

with notices:
    head.notices(queue, choices.horizon, whole)
    if choices.only_fleet:
        head.hidden_by_fleet(whole)


@st.fragment
def within_the_budget() -> None:
    """Draw all that depends on the budget. It is a fragment, so that the slider and a tick redraw nothing else."""
    widgets.rerun_for_click()
    redraw_if_outdated()
    widgets.show_announcements()
    with slider_place:
        budget.slider(queue, choices.budget_unit, used)
    # The budget comes before the filters, so that these never change what is under review.
    table, excess = budget.under_review(queue, whole, used, choices.uncertain_share)
    ours = table[~table["of_others"]] if choices.only_fleet else table
    shown = queues.of_satellites(ours, choices.satellites)
    shown = queues.search(queues.with_status(shown, choices.statuses), choices.search)
    outcomes = all_endings(queue) if choices.reveal else None
    with headline:
        head.headline(queue, choices, ours, whole, excess)
        head.view_line(queue, choices, shown, ours)
        if outcomes is not None and len(shown):
            head.outcome_line(count_caught(ours, outcomes), queue.models)
    if len(ours):
        tabs.draw(queue, choices, ours, shown, outcomes, width)
    elif len(whole):
        st.info("None of the open events is the fleet's.")
    else:
        st.info("No event is open at this time and horizon. Move the clock, show past events, or load newer messages.")


within_the_budget()
# Last, so that the table never waits for it.
with notices:
    head.track_record_warning(queue)
