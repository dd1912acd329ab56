"""Leakage results that are not in a bundle: the video example, a user's table, and a rerun on the loaded data."""

from dataclasses import dataclass
from functools import partial

import pandas as pd
import streamlit as st

from beacon_core import paths
from beacon_core.desk.datasets import Traffic
from beacon_core.errors import Progress
from beacon_core.evaluation.evidence import from_json
from beacon_core.leakage.any_table import Audit, run_audit
from beacon_core.leakage.conjunctions import Lab, run_lab
from beacon_core.model.bundle import Card
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.cells import read_any_table
from beacon_core.schema import DEFAULT_THRESHOLD
from beacon_core.simulation import video
from beacon_core.ui import background, sources
from beacon_core.ui.session import session_desk
from beacon_core.words import plain

# A refusal comes within this time, and so needs no progress bar.
_QUICK_SECONDS = 0.5


@dataclass(frozen=True)
class Rerun:
    lab: Lab | None
    words: str


@st.cache_resource(show_spinner=False)
def example_audit() -> Audit:
    return from_json(Audit, paths.EXAMPLE_AUDIT.read_bytes())


@st.cache_resource(show_spinner=False)
def example_table() -> pd.DataFrame:
    return video.simulate_video_tracks()


def example_words() -> str:
    audit = example_audit()
    return (
        f"Feature vectors of {audit.rows:,} simulated object crops from {video.FRAMES} frames of drone video, "
        f"in {audit.groups} tracks of near-duplicates and {len(audit.classes)} classes. A group is a track."
    )


def own_table() -> tuple[Audit, str]:
    """Ask for a table and its columns; stop until it has been audited."""
    state, job_name = st.session_state, ("audit", background.session_name())
    job = background.find(job_name)
    with st.expander("Table, label and group", expanded=job is None or job.failed):
        upload = st.file_uploader("A CSV, Parquet or xlsx table whose rows come in groups")
        if upload and state.get("audit_file") != upload.file_id:
            background.forget(job_name)
            state.pop("audit_table", None)
            state["audit_table"] = upload.name, read_any_table(Source(upload.name, upload.getvalue()))
            state["audit_file"] = upload.file_id
            st.rerun()
        if "audit_table" not in state:
            st.stop()
        name, table = state["audit_table"]
        with st.container(horizontal=True, vertical_alignment="bottom"):
            label = st.selectbox(
                "Label: the class to predict", list(table), None, key="audit_label", persist_state="session"
            )
            group = st.selectbox(
                "Group: rows that share it are not independent",
                list(table),
                None,
                key="audit_group",
                persist_state="session",
            )
            is_running = job is not None and job.running
            asked = st.button("Compare the splits", type="primary", disabled=is_running or None in (label, group))
    if asked and label and group:
        state["audited"] = label, group
        work = partial(run_audit, table, label=label, group=group, jobs=-1)
        background.start(job_name, lambda progress: work(progress=progress)).wait(_QUICK_SECONDS)
        st.rerun()
    if job is None:
        st.stop()
    audit, (label, group) = background.result_or_stop(job), state["audited"]
    st.caption(plain(f"Your table {name}: {audit.rows:,} rows, label {label}, grouped by {group}."))
    return audit, group


def rerun_control(card: Card, results: str, shown: Traffic) -> Rerun | None:
    """Draw the button for a rerun, and return its result. That belongs to one choice of results and of data."""
    job_name = ("leakage rerun", background.session_name(), results, shown.scope)
    if (job := background.find(job_name)) is not None:
        st.sidebar.button("Back to stored results", on_click=background.forget, args=(job_name,), disabled=job.running)
        return background.result_or_stop(job)
    if st.sidebar.button("Rerun on loaded data"):
        desk = session_desk()
        data = sources.current_dataset(desk)
        question = card.question if card.question in data.questions else data.questions[0]
        threshold = card.threshold if question is card.question else DEFAULT_THRESHOLD

        def work(progress: Progress) -> Rerun:
            return Rerun(run_lab(desk.labelled(data, question, threshold), jobs=-1, progress=progress), data.words)

        background.start(job_name, work)
        st.rerun()
    return None
