"""What differs between operators: thresholds, the fleet, the feed and alerts."""

import streamlit as st

from beacon_core.ui import access, sources
from beacon_core.ui.settings import fleet, general, watcher

head = st.container(horizontal=True, vertical_alignment="bottom")
head.title("Settings", anchor=False)
team, context = access.team_context(), sources.shown_context()
if context.is_demo:
    owners = ["Demo", "Workspace"]
    owner = head.segmented_control(
        "Settings of",
        owners,
        default="Demo",
        required=True,
        key="of",
        label_visibility="collapsed",
        bind="query-params",
    )
    context = context if owner == "Demo" else team
else:
    context = team

# The demo has no feed and never alerts.
sections = {
    "General": (general.settings_form, context),
    "Fleet": (fleet.fleet_section, context),
    "Feed": (watcher.feed_section, team),
    "Alerts": (watcher.alerts_section, team),
}
whose = st.empty()
tabs = st.tabs(list(sections), key="section", on_change="rerun", bind="query-params")
for tab, (section, of_whom) in zip(tabs, sections.values(), strict=True):
    if tab.open:
        if of_whom.is_demo:
            whose.info("These are the demo's own settings. For your own data, choose Workspace, at the top right.")
        else:
            whose.caption("These are the team's. They apply to everyone, in the workspace and on files.")
        with tab:
            section(of_whom)
