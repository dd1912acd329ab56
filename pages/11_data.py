"""Load messages, and see what was read, skipped and why."""

import streamlit as st

from beacon_core.formatting import escape
from beacon_core.ui import access, session, widgets
from beacon_core.ui.data import description, imports, uploads

team = access.team_context()
with widgets.title_row("Data"):
    imports.data_control()
problems, totals = st.container(), st.container()

left, right = st.columns([3, 2], gap="large")
with left:
    st.subheader("Upload", anchor=False)
    uploads.upload_control(team)
    uploads.columns_control()
with problems:
    if "imported" in st.session_state:
        imports.show_report(st.session_state["imported"])
    uploads.upload_problems(team)

context = session.open_context()
with right:
    st.subheader("Examples", anchor=False)
    st.caption("A few simulated CCSDS messages, to try the upload with.")
    imports.examples_control()
    if context.is_demo:
        st.subheader("The demo", anchor=False)
        st.caption("It is a workspace of its own. Nothing that you do in it reaches the team's, or sends an alert.")
        imports.reset_control(context)
with totals:
    st.caption(f"Showing {escape(session.open_source(context))}.")
    imports.totals(context)

if not context.is_team:
    loaded = context.dataset().loaded
    for warning in loaded.warnings + loaded.contradictions:
        st.warning(escape(warning))
    st.subheader("What was read", anchor=False)
    imports.file_report(loaded.notes, "files")
imports.imports_section(team)
description.remembered_descriptions(team)
