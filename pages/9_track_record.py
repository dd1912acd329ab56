"""Is the model in use right about this user's own events?"""

import streamlit as st

from beacon_core.evaluation import reliability
from beacon_core.evaluation.reliability import MIN_POSITIVES
from beacon_core.evaluation.track_record import decision_horizon
from beacon_core.evaluation.wording import own_data_name
from beacon_core.service import past_events
from beacon_core.ui import models, sidebar, track_record, widgets
from beacon_core.ui.evidence_view import horizon_control, past_line, session_past

head = widgets.title_row("Track record")
context, source, past = session_past()
model = models.one_of(models.models_for(context, source))
past_line(f"Model {model.name}", source, past)

horizons = past.horizons(model)
if not horizons:
    events_needed = MIN_POSITIVES / context.settings.base_rate_for(model)
    st.info(
        f"No event is finished yet. Each needs {model.target.needs}. To judge the model takes {MIN_POSITIVES} more "
        f"{model.target.positive} events: roughly {events_needed:,.0f} in all."
    )
    st.stop()
sidebar.base_rate_control(context.settings, [model])
with head.container(horizontal=True, gap="xxsmall", width="content"):
    horizon = horizon_control(horizons, decision_horizon(horizons), key="graded_at")
with st.spinner("Grading"):
    record = past_events.track_record(context, past, model, horizon)
    finished = past.labelled(model.target, model.card.threshold).finished
    track_record.grade_section(record, own_data_name(source.simulated), finished)
track_record.remedies(context, record, finished)
track_record.months_section(record)

st.expander("Method").markdown(f"""
- Each finished event is taken as the queue would have shown it at the horizon. Manoeuvred events are left out, since
  nobody knows how they would have ended, and so are events whose messages stop early.
- {reliability.METHOD_NOTE}
- The gain's interval comes from resampling pairs of objects, and needs {MIN_POSITIVES} {model.target.positive} ones.
- The queue warns of a fault at the horizon that this page opens on, and of a gain whose whole interval is below zero.
""")
