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
decision_form(queue, row, horizon, note_key=f"note on {event['event_id']}")

sections.forecast_section(assessment)
sections.passes_section(assessment)
sections.series_table(assessment)
sections.reasons_section(assessment)
sections.objects_section(assessment)
sections.geometry_section(assessment)

st.subheader("Messages", anchor=False)
sections.message_table(assessment.detail.messages)
sections.as_received(queue, assessment)
sections.decision_history(queue, event["event_id"])
sections.outcome(ending_of(queue, event["event_id"]))
