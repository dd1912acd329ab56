"""What would another threshold or commit time have cost, and how has the team done?"""

import streamlit as st

from beacon_core.policy.replay import OLDEST_DAYS
from beacon_core.triage.settings import SAFE_SHARE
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
  old. The burn leaves {SAFE_SHARE:.0%} of the threshold. A satellite that cannot manoeuvre gets none.
- This is the method of NASA's EventRate, but NASA's window equals ours only at 24 hours: by default it starts 3.5
  days before TCA, while ours moves with the commit time.
- An event **ended red** if its last Pc is from its last day, and at the red limit in Settings. So that count is the
  same for every policy.
- The **risk** is the chance of any collision over the record, by the Pcs at the commit time. So it leaves out what
  came later: those are the **late** events. A burn is **needless** if its event ended below the threshold anyway.
- A **review** is an event that reached the threshold by the commit time.
- The risk's intervals come from resampling events. Those of counts are Poisson.
- Each burn is sized roughly: along the track, at the first odd half orbit after the commit time.
""")
