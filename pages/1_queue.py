"""With time to review only a few close approaches today, which ones?"""

import streamlit as st

from beacon_core.triage import queue as queues
from beacon_core.triage import review
from beacon_core.triage.columns import DOWNLOAD_COLUMNS
from beacon_core.ui import widgets
from beacon_core.ui.session import clocked_desk, session_board, source_line
from beacon_core.ui.triage import needs_data, queue_controls, queue_notes, queue_reasons, queue_table
from beacon_core.ui.triage.deciding import begin_afresh, decision_form, decision_problem
from beacon_core.ui.triage.record_warning import record_warning

widgets.follow_click()
st.title("Queue", anchor=False)
begin_afresh("the queue")
board = session_board(clocked_desk(), with_past=widgets.early_switch("past"))
source_line(board)
notices, headline = st.container(), st.container()

choices = queue_controls.draw(board)
whole = board.queue(choices.horizon, choices.order, with_past=choices.with_past)
listed = queues.of_satellites(whole[~whole["of_others"]] if choices.only_fleet else whole, choices.satellites)
budget, used = choices.budget.reviews(int((~listed["past"]).sum())), board.reviews_used()
queue = review.mark_review(listed, budget - used, uncertain_share=choices.uncertain_share)
totals = review.totals(queue)

with notices:
    queue_notes.notices(board, choices.horizon, whole)
    if choices.only_fleet:
        queue_notes.hidden_by_fleet(whole)
with headline:
    queue_notes.headline(totals, budget, used)
queue_notes.cut_off_line(board, totals, choices.horizon, budget - used)

shown = queues.search(queues.with_status(queue, choices.statuses), choices.search)
if queue.empty:
    st.info("No event is open at this time and horizon. Move the clock, show past events, or load newer messages.")
    st.stop()
if shown.empty:
    st.info("No event matches. Clear the search or the status filter.")
    st.stop()

if choices.order != "model":
    st.markdown(f":blue-badge[Reordered] By {choices.order}, where the model's chance is the usual order.")
if len(shown) < len(whole) - choices.only_fleet * whole["of_others"].sum():
    st.markdown(f":blue-badge[Filtered] Showing {len(shown):,} of {len(whole):,} events.")

outcomes = board.endings() if choices.reveal else None
if outcomes is not None:
    queue_notes.outcome_line(review.catch(queue, outcomes), board.models)
table_tab, data_tab, chart_tab = st.tabs(
    ["Table", "Needs data", "Chance against uncertainty"], key="view", on_change="rerun", bind="query-params"
)
reviewable = shown[~shown["needs_data"] | shown["recalled"]]
# Only the open tab is drawn: a chart costs as much as all the rest of the page.
if chart_tab.open:
    with chart_tab:
        queue_notes.chance_charts(board, queue)
elif data_tab.open:
    with data_tab:
        needs_data.draw(shown[shown["needs_data"]], board)
elif reviewable.empty:
    table_tab.warning("None of these events has a usable Pc, so their risk is not known. They are under Needs data.")
else:
    grid, form = table_tab.container(), table_tab.container()
    with table_tab.container(horizontal=True, vertical_alignment="center"):
        widgets.download(shown, "queue", columns=DOWNLOAD_COLUMNS)
        page = queue_controls.one_page(reviewable)
    with grid:
        queue_reasons.draw(page)
        selected = queue_table.draw(page, board, outcomes)
    with form:
        decision_problem(queue_table.unticked_words(page))
        if len(selected):
            decision_form(board, selected, choices.horizon)
            queue_reasons.ticked_lines(selected)
        else:
            st.caption("Tick events to record a decision on them.")

# Last, so that the table never waits for it.
with notices:
    record_warning(board)
