"""With time to review only a few close approaches today, which ones?"""

import streamlit as st

from beacon_core.service.event import all_endings
from beacon_core.triage import queue as queues
from beacon_core.triage.budget import count_caught, mark_review
from beacon_core.ui import budget, widgets
from beacon_core.ui.decisions import set_subject
from beacon_core.ui.queue import head, tabs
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
ours = whole[~whole["of_others"]] if choices.only_fleet else whole
listed = queues.of_satellites(ours, choices.satellites)
used = queue.reviews_used()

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
        slots = budget.slider(queue, choices.budget_unit, used, open_events=int((~listed["past"]).sum())) - used
    table = mark_review(listed, slots, uncertain_share=choices.uncertain_share)
    shown = queues.search(queues.with_status(table, choices.statuses), choices.search)
    outcomes = all_endings(queue) if choices.reveal else None
    with headline:
        head.headline(queue, choices, table, whole, slots)
        head.view_line(queue, choices, shown, ours)
        if outcomes is not None and len(shown):
            head.outcome_line(count_caught(table, outcomes), queue.models)
    if len(shown):
        tabs.draw(queue, choices, table, shown, outcomes)
    elif len(ours):
        st.info("No event matches. Clear the search or the filters.")
    elif len(whole):
        st.info("None of the open events is the fleet's.")
    else:
        st.info("No event is open at this time and horizon. Move the clock, show past events, or load newer messages.")


within_the_budget()
# Last, so that the table never waits for it.
with notices:
    head.track_record_warning(queue)
