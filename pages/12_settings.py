"""What differs between operators: thresholds, the fleet, the feed and alerts."""

import streamlit as st

from beacon_core.ui.access import stored_desk
from beacon_core.ui.setup import feed, fleet
from beacon_core.ui.setup.settings_form import settings_form

st.title("Settings", anchor=False)
st.caption("These are kept in the workspace. They apply to everyone, and to all data, real or simulated.")

sections = {
    "General": settings_form,
    "Fleet": fleet.fleet_section,
    "Feed": feed.feed_section,
    "Alerts": feed.alerts_section,
}
tabs = st.tabs(list(sections), key="section", on_change="rerun", bind="query-params")
for tab, section in zip(tabs, sections.values(), strict=True):
    if tab.open:
        with tab:
            section(stored_desk())
