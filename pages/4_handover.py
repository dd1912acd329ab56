"""What changed since the last shift, and what is still open."""

import streamlit as st

from beacon_core.formatting import format_count, format_time
from beacon_core.triage.alarms import AlarmKind
from beacon_core.triage.handover import Section
from beacon_core.ui import handover as parts
from beacon_core.ui import widgets
from beacon_core.ui.queue.head import replay_offer
from beacon_core.ui.session import source_line, stop_if_empty, titled

widgets.follow_click()
head = titled("Handover")
queue, period = parts.open_period()
with head:
    source_line(queue)
if queue.context.is_team and not queue.context.store.has_messages():
    parts.last_shift(queue, period)  # it may hold reports that an earlier release made on files
stop_if_empty(queue)
if queue.all_past:
    replay_offer(queue, "so there is nothing to hand over now")
    st.stop()
if queue.as_of is None:
    st.info("A handover needs messages with absolute times, such as CCSDS messages. This table has only days to TCA.")
    widgets.link("data", "Load other data, or switch to the demo")
    st.stop()

handover = queue.handover(period)
appendix = handover.section(Section.APPENDIX)
reds_decided, others = handover.decided()["counts_as_red"].sum(), (~handover.undecided()["counts_as_red"]).sum()
changes = ", ".join(f"{count:,} {kind.label}" for kind, count in handover.counts.items() if count)
st.markdown(
    f"**{handover.sentence()}** Of {format_count(handover.open_events, 'open event')}: {reds_decided:,} red and "
    f"decided, {others:,} undecided and not routine. Since {format_time(period.since)}: {changes or 'no change'}."
)
with st.container():  # its place is kept, so that a colleague's handover wipes no note that is being typed
    parts.last_shift(queue, period)
    in_the_sentence = (AlarmKind.UNDECIDED, AlarmKind.REOPENED)
    widgets.warnings([each.words for each in handover.alarms if each.kind not in in_the_sentence] + handover.warnings)
parts.hand_over_form(queue, handover)
parts.event_lists(handover)
parts.burn_tables(handover.burns)

if len(appendix):
    title = f"{format_count(len(appendix), 'other event')}: worsened, decided, without a Pc, or once red or yellow"
    with st.expander(title):
        parts.event_grid(handover, appendix, "other events")
parts.draft_downloads(handover)
