"""What would another threshold or commit time have cost, and how has the team done?"""

import streamlit as st

from beacon_core.policy.replay import LEFT_BY_A_BURN, OLDEST_DAYS
from beacon_core.ui import policy, widgets
from beacon_core.ui.evidence_view import past_line, session_past

widgets.follow_click()
head = widgets.title_row("Policy")
context, source, past = session_past()
past_line("Replayed", source, past)

replay_tab, review_tab = st.tabs(["Replay", "Monthly review"], key="part", on_change="rerun", bind="query-params")
if review_tab.open:
    with review_tab:
        policy.review_section(context, past)
    st.stop()

with replay_tab:
    policy.replay_section(context, past, head)
    st.expander("Method").markdown(f"""
- A policy burns if the governing Pc at the commit time is at its threshold or above, and at most {OLDEST_DAYS:g} days
  old. The burn leaves {LEFT_BY_A_BURN:.0%} of the threshold. This is the method of NASA's EventRate.
- The **risk** is the chance of any collision over the record, by the Pcs at the commit time. So it leaves out what
  came later: those are the **late** events. A burn is **needless** if its event ended below the threshold anyway.
- A **review** is an event that reached the threshold by the commit time.
- The risk's intervals come from resampling events. Those of counts are Poisson.
- Each burn is sized roughly: along the track, at the first odd half orbit after the commit time.
""")
