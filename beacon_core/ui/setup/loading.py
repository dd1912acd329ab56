"""The Data page's controls."""

import io
import zipfile
from dataclasses import replace

import pandas as pd
import streamlit as st

from beacon_core import paths
from beacon_core.errors import BeaconError
from beacon_core.readers import archive
from beacon_core.readers.geometry import with_own_pc
from beacon_core.readers.load import Loaded, load
from beacon_core.readers.sources import Source
from beacon_core.triage.workspace import Workspace
from beacon_core.ui import datasets, widgets
from beacon_core.ui.datasets import Dataset
from beacon_core.ui.text import plain
from beacon_core.words import counted

_WORST_FIRST = {"skipped": 0, "flagged": 1, "read": 2}


def source_control() -> None:
    st.session_state["source"] = datasets.current_kind()
    st.segmented_control(
        "Show",
        datasets.available_kinds(),
        required=True,
        key="source",
        on_change=lambda: datasets.switch_to(st.session_state["source"]),
        label_visibility="collapsed",
    )


def upload_control() -> None:
    """Files are opened as soon as they arrive. They enter the workspace only when that is asked for."""
    state = st.session_state
    about = "CCSDS KVN or XML, Space-Track JSON or CSV, ESA-style tables and their outcomes, or zips of them"
    whole_folder = state.get("whole_folder", False)
    uploads = st.file_uploader(about, accept_multiple_files="directory" if whole_folder else True)
    st.toggle("Choose a whole folder", key="whole_folder")
    sources = [Source(upload.name, upload.getvalue()) for upload in uploads]
    if uploads and state.get("upload_ids") != (ids := [upload.file_id for upload in uploads]):
        state.pop("imported", None)
        try:
            with st.spinner("Reading"):
                _open(load(sources))
        except BeaconError as error:
            st.error(plain(error))
        else:
            state.update(upload_ids=ids, upload_sources=sources)
            st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        held = sources or state.get("upload_sources", [])  # the uploader forgets its files on a page change
        label = f"Add {counted(len(held), 'file')} to the workspace" if held else "Add to the workspace"
        if st.button(label, disabled=not held, help="Keep these messages for later shifts. This cannot be undone."):
            with st.spinner("Importing"):
                loaded = load(held, name_parts=True, messages_required=False)
                state["imported"] = Workspace().add(loaded).in_words(), loaded.files
            datasets.switch_to(datasets.WORKSPACE)
            st.rerun()
        widgets.link("queue", "Go to the queue")
    if "imported" in state:
        words, files = state["imported"]
        st.success(words)
        if (files["status"] != "read").any():
            file_report(files[files["status"] != "read"], "import_problems")


def archive_control() -> None:
    if st.button("Open ESA's archive" if archive.cached_archive().exists() else "Fetch ESA's archive"):
        try:
            with widgets.progress_bar() as progress:
                path = archive.fetch_archive(url=archive.URL, md5=archive.MD5, progress=progress)
        except BeaconError as error:
            st.error(plain(error))
            return
        with st.spinner("Reading"):
            _open(load([path]))
        st.rerun()


def examples_control() -> None:
    def zipped() -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as packed:
            for path in sorted(paths.EXAMPLE_MESSAGES.iterdir()):
                packed.writestr(path.name, path.read_bytes())
        return buffer.getvalue()

    st.download_button("Download the examples", zipped, "simulated_examples.zip", "application/zip", on_click="ignore")


def dataset_in_brief() -> Dataset:
    """The current data, without a workspace's past."""
    return datasets.current_dataset(pd.Timestamp.now("UTC"))


def totals(data: Dataset) -> None:
    if data.kind == datasets.WORKSPACE:
        held = Workspace().contents(pd.Timestamp.now("UTC"))
        counts = {"Messages": held.messages, "Events": held.events, "Past TCA": held.past_events}
    else:
        messages, status = data.loaded.messages, data.loaded.files["status"]
        counts = {
            "Messages": len(messages),
            "Events": messages["event_id"].nunique(),
            "Outcomes": len(data.loaded.outcomes),
        }
        counts |= {"Flagged": (status == "flagged").sum(), "Skipped": (status == "skipped").sum()}
    for cell, (name, count) in zip(st.columns(5), counts.items(), strict=False):
        cell.metric(name, f"{count:,}")


def file_report(files: pd.DataFrame, name: str) -> None:
    rows = files.sort_values("status", key=lambda status: status.map(_WORST_FIRST), kind="stable")
    shown = rows.assign(file=rows["file"].str.replace(r".*[/\\]", "", regex=True))
    widgets.table(shown.rename(columns=str.capitalize), name, file=rows)


def _open(loaded: Loaded) -> None:
    radius_m = Workspace().settings().default_radius_m
    datasets.open_files(replace(loaded, messages=with_own_pc(loaded.messages, default_radius_m=radius_m)))
