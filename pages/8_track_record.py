"""Is the model in use right about this user's own events, and how has the team done?"""

import streamlit as st

from beacon_core.desk import record as records
from beacon_core.evaluation import verdict
from beacon_core.evaluation.track_record import deciding_horizon
from beacon_core.evaluation.verdict import ENOUGH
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

subject = plain(records.past_words(traffic))
badge = ":orange-badge[Simulated] " if traffic.simulated else ""
st.caption(f"{badge}Model {plain(model.name)} on {subject}, up to {past.until:%Y-%m-%d %H:%M} UTC.")

model_tab, review_tab = st.tabs(["The model", "Monthly review"], key="part", on_change="rerun", bind="query-params")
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
        horizon = horizon_control(horizons, deciding_horizon(horizons), key="graded_at")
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
- {verdict.METHOD}
- The gain's interval comes from resampling pairs of objects, and needs {ENOUGH} {model.question.positive} ones.
- The queue warns of a fault at the horizon that this page opens on, and of a gain whose whole interval is below zero.
"""
        )
