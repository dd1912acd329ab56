"""One close approach: wait or act, then how it got there."""

import streamlit as st

from beacon_core.desk.event_file import open_event
from beacon_core.ui import widgets
from beacon_core.ui.triage import event_burn, event_forecasts, event_head, event_plan, event_sections
from beacon_core.ui.triage.deciding import decision_form, decision_problem

widgets.follow_click()
board, horizon, row = event_head.choose_event()
event = row.iloc[0]
file = open_event(board, event, horizon)

event_head.first_screen(file)
decision_problem()
decision_form(board, row, horizon, note_key=f"note on {event['event_id']}")

event_forecasts.forecast_section(file)
event_sections.passes_section(file)
event_sections.series_table(file)
sizing = event_burn.sizing_of(file)
event_plan.brief_section(sizing, event_burn.burn_section(sizing))
event_forecasts.reasons_section(file)
event_sections.objects_section(file)
event_sections.geometry_section(file)

st.subheader("Messages", anchor=False)
event_sections.message_table(file.detail.messages)
event_sections.as_received(file)
event_sections.decision_history(board, event["event_id"])
event_sections.outcome(board.ending(event["event_id"]))
