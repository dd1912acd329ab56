"""One close approach: the verdict, then how it got there."""

import streamlit as st

from beacon_core.charts import event as charts
from beacon_core.triage.flags import withheld_words
from beacon_core.ui import widgets
from beacon_core.ui.triage import event_sections
from beacon_core.ui.triage.deciding import decision_form, decision_problem

board, horizon, row = event_sections.choose_event()
event = row.iloc[0]
detail = board.describe(event, horizon)
messages, series, settings = detail.messages, detail.series(), board.desk.settings

event_sections.verdict(board, event, detail)
decision_problem()
decision_form(board, row, horizon, note_key=f"note on {event['event_id']}")
event_sections.series_table(board, detail)

left, right = st.columns(2)
with left:
    st.subheader("Pc, message by message", anchor=False)
    if detail.has("pc"):
        widgets.chart(charts.pc_history(messages, settings.red_pc, settings.yellow_pc), "Pc history")
    else:
        st.caption("No message has a usable Pc.")
with right:
    st.subheader("The model's chance after each message", anchor=False)
    if detail.has("probability"):
        widgets.chart(
            charts.probability_history(messages, board.models.in_brief[event["question"]]), "Chance after each message"
        )
    else:
        st.caption(f"The model gives none for this event ({withheld_words(event, board.models)}).")

if not event["withheld"]:
    st.subheader("Why this rank", anchor=False)
    widgets.chart(charts.reasons(detail.reasons), "The largest contributions to the model's chance")

left, right = st.columns(2)
if detail.series_has("plane_sigma_major"):
    with left:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.subheader("Encounter plane", anchor=False)
            true_scale = st.toggle("True scale", key="true_scale", bind="query-params")
        widgets.chart(
            charts.encounter_plane(series, true_scale=true_scale), "Covariance ellipses and the hard-body disc"
        )
    if detail.series_has("computed_pc"):
        with right:
            st.subheader("Pc against covariance scale", anchor=False)
            widgets.chart(charts.pc_against_scale(series), "Pc as the covariance is scaled")

left, right = st.columns(2)
if detail.has("miss_distance"):
    with left:
        st.subheader("Miss distance", anchor=False)
        widgets.chart(charts.miss_history(messages), "Miss distance over time")
if detail.series_has("c_sigma_t"):
    with right:
        st.subheader("Position sigmas", anchor=False)
        widgets.chart(charts.sigma_history(series), "Position sigmas over time")

st.subheader("Messages", anchor=False)
event_sections.message_table(messages)
event_sections.as_received(board, event)
event_sections.decision_history(board, event["event_id"])
event_sections.outcome(board.ending(event["event_id"]))
