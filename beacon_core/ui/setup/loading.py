"""The Data page's controls."""

import io
import zipfile

import streamlit as st

from beacon_core import paths
from beacon_core.desk.datasets import DataKind, Traffic
from beacon_core.desk.desk import Desk
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.ui import sources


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


def examples_control() -> None:
    def zipped() -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as packed:
            for path in sorted(paths.EXAMPLE_MESSAGES.iterdir()):
                packed.writestr(path.name, path.read_bytes())
        return buffer.getvalue()

    st.download_button("Download the examples", zipped, "simulated_examples.zip", "application/zip", on_click="ignore")


def totals(desk: Desk, data: Traffic) -> None:
    if data.kind is DataKind.WORKSPACE:
        held = desk.store.contents(desk.now())
        counts = {"Messages": held.messages, "Events": held.events, "Past TCA": held.past_events}
    else:
        data = data.whole()
        counts = {
            "Messages": len(data.messages),
            "Events": data.messages["event_id"].nunique(),
            "Outcomes": len(data.loaded.outcomes),
            "Flagged": len(with_status(data.loaded.notes, FileStatus.FLAGGED)),
            "Skipped": len(with_status(data.loaded.notes, FileStatus.SKIPPED)),
        }
    for cell, (name, count) in zip(st.columns(5), counts.items(), strict=False):
        cell.metric(name, f"{count:,}")
