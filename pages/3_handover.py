"""What changed since the last shift, and what is still open."""

import streamlit as st

from beacon_core.desk.report import to_html
from beacon_core.triage.handover import ACTION, APPENDIX
from beacon_core.ui import widgets
from beacon_core.ui.session import source_line
from beacon_core.ui.text import plain
from beacon_core.ui.triage import handover as parts
from beacon_core.ui.triage.queue_notes import replay_offer

widgets.follow_click()
st.title("Handover", anchor=False)
desk, since = parts.open_period()
source_line(desk)
if desk.all_past:
    replay_offer(desk, "so there is nothing to hand over now")
    st.stop()
if desk.as_of is None:
    st.info("A handover needs messages with absolute times, such as CCSDS messages. This table has only days to TCA.")
    widgets.link("data", "Load other data, or switch to the demo")
    st.stop()

handover = parts.handover_of(desk, since)
st.markdown(
    f"**Since {since:%Y-%m-%d %H:%M} UTC: {len(handover.section(ACTION)):,} of {handover.open_events:,} open events "
    "are red, need a decision or are being followed.**"
)
for warning in handover.alarms() + handover.warnings:
    st.warning(plain(warning))
with st.container(horizontal=True, horizontal_alignment="distribute"):
    for change, count in (handover.counts | {"routine yellow": handover.routine_yellows()}).items():
        st.metric(change[0].upper() + change[1:], f"{count:,}", width="content")

with st.container(horizontal=True, vertical_alignment="center"):
    st.subheader("Open decisions, by deadline", anchor=False)
    st.download_button("Download HTML", lambda: to_html(handover), "handover.html", "text/html", on_click="ignore")
    widgets.download(handover.rows, "handover")
    parts.mark_button(desk)
parts.section_table(handover, ACTION, "Nothing needs action.")

with st.expander(
    f"Appendix: {len(handover.section(APPENDIX)):,} other events that were decided, or were ever red or yellow"
):
    parts.section_table(handover, APPENDIX, "There are none.")
