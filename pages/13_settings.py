"""What differs between operators: thresholds, the fleet, the feed and alerts."""

import streamlit as st

from beacon_core.ui import access, sources, widgets
from beacon_core.ui.settings import fleet, general, watcher

head = widgets.title_row("Settings")
team, context = access.team_context(), sources.shown_context()
with head:
    is_for_demo = context.is_demo and widgets.switch("Settings of", ["Workspace", "Demo"], "Demo", "of") == "Demo"
context = context if is_for_demo else team

# The demo has no feed and never alerts.
sections = {
    "General": (general.settings_form, context),
    "Fleet": (fleet.fleet_section, context),
    "Feed": (watcher.feed_section, team),
    "Alerts": (watcher.alerts_section, team),
}
whose = st.empty()
tabs = st.tabs(list(sections), key="section", on_change="rerun", bind="query-params")
for tab, (section, owner) in zip(tabs, sections.values(), strict=True):
    if tab.open:
        if owner.is_demo:
            whose.info("These are the simulated demo's own settings. For your data, choose Workspace at the top right.")
        else:
            whose.caption("These are the team's. They apply to everyone, in the workspace and on files.")
        with tab:
            section(owner)
