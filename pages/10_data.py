"""Load messages, and see what was read, skipped and why."""

import streamlit as st

from beacon_core.desk.datasets import DataKind
from beacon_core.ui import sources
from beacon_core.ui.access import stored_desk
from beacon_core.ui.setup import archive, headings_form, imports, loading, uploads
from beacon_core.words import plain

desk = stored_desk()
with st.container(horizontal=True, vertical_alignment="bottom"):
    st.title("Data", anchor=False)
    loading.source_control(desk)
problems, summary = st.container(), st.container()

left, right = st.columns([3, 2], gap="large")
with left:
    st.subheader("Upload", anchor=False)
    uploads.upload_control(desk)
    uploads.columns_control()
with right:
    st.subheader("ESA's archive", anchor=False)
    st.caption("Real messages from 2015 to 2019, with outcomes. This downloads 221 MB from zenodo.org, once.")
    archive.archive_control()
    st.subheader("Examples", anchor=False)
    st.caption("A few simulated CCSDS messages, to try the upload with.")
    loading.examples_control()

with problems:
    uploads.upload_problems(desk)
data = sources.current_traffic(desk, desk.now())
with summary:
    st.caption(f"Showing {plain(data.words)}.")
    loading.totals(desk, data)
if data.kind is not DataKind.WORKSPACE:
    loaded = data.whole().loaded
    for warning in loaded.warnings + loaded.contradictions:
        st.warning(plain(warning))
    st.subheader("What was read", anchor=False)
    imports.file_report(loaded.notes, "files")
imports.imports_section(desk)
headings_form.remembered_choices(desk)
