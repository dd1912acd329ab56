"""The Data page's controls."""

import io
import zipfile

import streamlit as st

from beacon_core import paths
from beacon_core.desk.datasets import DataKind, Dataset
from beacon_core.desk.desk import Desk
from beacon_core.errors import BeaconError
from beacon_core.readers import archive
from beacon_core.readers.load import OutcomesOnlyError, load
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.readers.sources import Source
from beacon_core.ui import access, sources, widgets
from beacon_core.ui.setup.imports import add_control
from beacon_core.ui.text import plain


def source_control(desk: Desk) -> None:
    st.session_state["source"] = sources.current_kind(desk)
    st.segmented_control(
        "Show",
        sources.available_kinds(desk),
        required=True,
        key="source",
        on_change=lambda: sources.switch_to(st.session_state["source"]),
        label_visibility="collapsed",
    )


def upload_control(desk: Desk) -> None:
    """Files are opened as soon as they arrive. They enter the workspace only when that is asked for."""
    state = st.session_state
    about = "CCSDS KVN or XML, Space-Track JSON or CSV, ESA-style tables and their outcomes, or zips of them"
    whole_folder = state.get("whole_folder", False)
    uploads = st.file_uploader(about, accept_multiple_files="directory" if whole_folder else True)
    st.toggle("Choose a whole folder", key="whole_folder")
    files = [Source(upload.name, upload.getvalue()) for upload in uploads]
    if uploads and state.get("upload_ids") != (ids := [upload.file_id for upload in uploads]):
        if state.get("tried_ids") != ids:
            state.pop("imported", None)
            state["tried_ids"] = ids
        try:
            with st.spinner("Reading"):
                sources.show_files(load(files))
        except OutcomesOnlyError:
            st.info("These are outcomes. Upload their messages too, or add them to the workspace if it has those.")
        except BeaconError as error:
            st.error(plain(error))
        else:
            state.update(upload_ids=ids, upload_sources=files)
            st.rerun()
    add_control(desk, files or state.get("upload_sources", []))  # the uploader forgets its files on a page change


def archive_control() -> None:
    label = "Open ESA's archive" if archive.cached_archive().exists() else "Fetch ESA's archive"
    if st.button(label, disabled=not access.may_change()):
        access.require_analyst()
        try:
            with widgets.progress_bar() as progress:
                path = archive.fetch_archive(url=archive.URL, md5=archive.MD5, progress=progress)
        except BeaconError as error:
            st.error(plain(error))
            return
        with st.spinner("Reading"):
            sources.show_files(load([path]))
        st.rerun()


def examples_control() -> None:
    def zipped() -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as packed:
            for path in sorted(paths.EXAMPLE_MESSAGES.iterdir()):
                packed.writestr(path.name, path.read_bytes())
        return buffer.getvalue()

    st.download_button("Download the examples", zipped, "simulated_examples.zip", "application/zip", on_click="ignore")


def totals(desk: Desk, data: Dataset) -> None:
    if data.kind is DataKind.WORKSPACE:
        held = desk.contents()
        counts = {"Messages": held.messages, "Events": held.events, "Past TCA": held.past_events}
    else:
        counts = {
            "Messages": len(data.messages),
            "Events": data.messages["event_id"].nunique(),
            "Outcomes": len(data.loaded.outcomes),
            "Flagged": len(with_status(data.loaded.notes, FileStatus.FLAGGED)),
            "Skipped": len(with_status(data.loaded.notes, FileStatus.SKIPPED)),
        }
    for cell, (name, count) in zip(st.columns(5), counts.items(), strict=False):
        cell.metric(name, f"{count:,}")
