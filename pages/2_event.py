"""One close approach: wait or act, then how it got there."""

import streamlit as st

from beacon_core.service.event import assess, ending_of
from beacon_core.ui import widgets
from beacon_core.ui.decisions import decision_form, decision_problem
from beacon_core.ui.event import head, sections

widgets.follow_click()
queue, horizon, row = head.choose_event()
event = row.iloc[0]
assessment = assess(queue, event, horizon)

head.first_screen(assessment)
head.burn_line(queue, assessment, horizon)
decision_problem()
decision_form(queue, row, horizon)
head.next_event(queue, event, horizon)
sections.history_and_plane(assessment)

titles = ["Advice", "Chance", "Miss", "Objects", "Messages", "Decisions"]
advice, chance, miss, objects, messages, decisions = st.tabs(titles, key="tab", on_change="rerun", bind="query-params")
if chance.open:
    with chance:
        sections.forecast_section(assessment)
elif miss.open:
    with miss:
        sections.geometry_section(assessment)
elif objects.open:
    with objects:
        sections.objects_section(assessment)
elif messages.open:
    with messages:
        sections.series_table(assessment)
        sections.message_table(assessment.detail.messages)
        sections.as_received(queue, assessment)
elif decisions.open:
    with decisions:
        sections.decision_history(queue, event["event_id"])
        sections.outcome(ending_of(queue, event["event_id"]))
else:
    with advice:
        head.cards(assessment)
        sections.passes_section(assessment)
