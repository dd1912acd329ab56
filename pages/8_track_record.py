"""Is the model in use right about this user's own events, and how has the team done?"""

import streamlit as st

from beacon_core.desk import record as records
from beacon_core.desk.datasets import DataKind
from beacon_core.evaluation.track_record import ENOUGH, MATERIAL_FACTOR
from beacon_core.ui import base_rates, models, sources
from beacon_core.ui.clock import clock_control, read_clock
from beacon_core.ui.evidence import record_sections
from beacon_core.ui.evidence.view import horizon_control
from beacon_core.ui.session import session_desk
from beacon_core.words import plain

head = st.container(horizontal=True, vertical_alignment="bottom")
head.title("Track record", anchor=False)
desk = session_desk(read_clock())
traffic = sources.current_traffic(desk)
with st.spinner("Reading the past"):
    past = records.open_past(desk, traffic)
model = models.one_of(models.models_for(traffic))
clock_control(desk, past.data.kind)

subject = plain(traffic.words)
if past.data.kind is DataKind.DEMO:
    subject = "the demo and the six months of simulated traffic before it"
badge = ":orange-badge[Simulated] " if traffic.simulated else ""
st.caption(f"{badge}Model {plain(model.name)} on {subject}, up to {past.until:%Y-%m-%d %H:%M} UTC.")

model_tab, outlook_tab, review_tab = st.tabs(
    ["The model", "The outlook", "Monthly review"], key="part", on_change="rerun", bind="query-params"
)
if outlook_tab.open:
    with outlook_tab:
        record_sections.outlook_section(desk, past)
    st.stop()
if review_tab.open:
    with review_tab:
        record_sections.review_section(desk, past)
    st.stop()

with model_tab:
    horizons = past.horizons(model)
    if not horizons:
        st.info(
            f"No event is finished yet. Each needs {model.question.needs}. To judge the model takes {ENOUGH} more "
            f"{model.question.positive} events: roughly {ENOUGH / desk.settings.base_rate_for(model.card):,.0f} in all."
        )
        st.stop()
    base_rates.control(desk.settings, [model.card])
    with head:
        horizon = horizon_control(horizons, horizons[0], key="graded_at")
    with st.spinner("Grading"):
        record = records.track_record(desk, past, model, horizon)
        record_sections.grade_section(record)
    record_sections.remedies(desk, past, record)
    record_sections.months_section(record)

    with st.expander("Method"):
        st.markdown(
            f"""
- Each finished event is taken as the queue would have shown it at the horizon. Manoeuvred events are left out, since
  nobody knows how they would have ended, and so are events whose messages stop early.
- **Expected** is the sum of the chances. The interval around **seen** is binomial (Clopper-Pearson).
- The gain's interval comes from resampling events, and needs {ENOUGH} {model.question.positive} ones.
- The queue warns when, at the horizon nearest to TCA, expected lies outside that interval and differs by a factor of
  {MATERIAL_FACTOR:g} or more, over all events or over the reds; or when a gain's whole interval is below zero.
"""
        )
