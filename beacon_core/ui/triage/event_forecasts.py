"""What may come: the Pc so far, and the model's forecast."""

import streamlit as st

from beacon_core.charts import event as charts
from beacon_core.desk.event_file import EventFile
from beacon_core.triage.event_detail import forecast_sentence
from beacon_core.ui import widgets

_REASONS_SHOWN = 8


def forecast_section(file: EventFile) -> None:
    """Draw how the event is likely to end, beside its Pc so far."""
    if not file.detail.has("pc"):
        return
    has_forecast, settings = not file.why_no_forecast and len(file.detail.endings) > 0, file.settings
    left, right = st.columns([3, 2], gap="medium") if has_forecast else (st.container(), st.container())
    with left:
        st.subheader("Pc, message by message", anchor=False)
        flown, deadline_days = file.detail.flown(), file.situation.deadline_days
        widgets.chart(charts.pc_history(flown, settings.red_pc, settings.yellow_pc, deadline_days), "Pc history")
    if not has_forecast:
        return
    question, endings = file.board.models.of_event(file.event).question, file.detail.endings
    with right:
        st.subheader("How it is likely to end", anchor=False)
        st.markdown(f"**{forecast_sentence(endings, question, settings.red_risk)}**")
        widgets.chart(charts.likely_endings(endings, question, settings.red_risk), "The chance of each ending")
        st.caption(
            f"At a base rate of {file.event['base_rate']:.2%}, and if it is tracked on into its last day. The lines "
            "span the middle 80% of the model's members."
        )


def reasons_section(file: EventFile) -> None:
    if not file.why_no_forecast and len(file.detail.reasons):
        model = file.board.models.of_event(file.event)
        st.subheader(f"Why this chance of {model.card.chance_of}", anchor=False)
        widgets.chart(charts.reasons(file.detail.reasons[:_REASONS_SHOWN]), "The largest contributions to the chance")
