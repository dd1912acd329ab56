"""What changed since the last shift, and what is still open."""

import streamlit as st

from beacon_core.model.bundle import chance_sentence
from beacon_core.triage.handover import Section
from beacon_core.ui import widgets
from beacon_core.ui.session import source_line
from beacon_core.ui.triage import handover as parts
from beacon_core.ui.triage.queue_notes import replay_offer
from beacon_core.words import counted

widgets.follow_click()
st.title("Handover", anchor=False)
board, period = parts.open_period()
source_line(board)
if board.all_past:
    replay_offer(board, "so there is nothing to hand over now")
    st.stop()
if board.as_of is None:
    st.info("A handover needs messages with absolute times, such as CCSDS messages. This table has only days to TCA.")
    widgets.link("data", "Load other data, or switch to the demo")
    st.stop()

handover = board.handover(period)
st.markdown(
    f"**Since {period.since:%Y-%m-%d %H:%M} UTC: {len(handover.section(Section.ACTION)):,} of "
    f"{handover.open_events:,} open events are live reds, need a decision or are being followed.**"
)
with st.container():  # its place is kept, so that a colleague's handover wipes no note that is being typed
    parts.last_shift(board, period)
widgets.warnings([alarm.words for alarm in handover.alarms] + handover.warnings)
with st.container(horizontal=True, horizontal_alignment="distribute"):
    for change, count in handover.figures().items():
        st.metric(change[0].upper() + change[1:], f"{count:,}", width="content")
st.caption(
    f"Routine green events count as new, gone quiet or past TCA, and are not listed. {chance_sentence(board.models)}"
)

parts.hand_over_form(board, handover)
st.subheader("Open decisions, by deadline", anchor=False)
parts.section_table(handover, Section.ACTION, "Nothing needs action.")

others = counted(len(handover.section(Section.APPENDIX)), "other event")
with st.expander(f"Appendix: {others}, worsened, decided, lapsed, needing data, or once red or yellow"):
    parts.section_table(handover, Section.APPENDIX, "There are none.")
parts.draft_downloads(handover)
