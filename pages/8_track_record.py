"""Is the model in use right about this user's own events?"""

import streamlit as st

from beacon_core.desk import record as records
from beacon_core.evaluation import verdict
from beacon_core.evaluation.track_record import deciding_horizon
from beacon_core.evaluation.verdict import ENOUGH
from beacon_core.ui import base_rates, models
from beacon_core.ui.evidence import record_sections
from beacon_core.ui.evidence.view import horizon_control, past_line, session_past

head = st.container(horizontal=True, vertical_alignment="bottom")
head.title("Track record", anchor=False)
desk, traffic, past = session_past()
model = models.one_of(models.models_for(traffic))
past_line(f"Model {model.name}", traffic, past)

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
