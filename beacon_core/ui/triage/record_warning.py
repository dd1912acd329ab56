"""The queue's line on a model whose track record is poor. Grading reads the whole past, so it is a background job."""

from dataclasses import dataclass

import streamlit as st

from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.desk.record import past_version, record_warnings
from beacon_core.desk.work import Job
from beacon_core.errors import BeaconError
from beacon_core.ui import background, widgets
from beacon_core.ui.session import is_fragment_run, redraw_if_outdated
from beacon_core.words import plain

_QUICK_SECONDS = 2.0
_LOOK_AGAIN_SECONDS = 5
_MOST_OF_THE_TIME = 0.05


@dataclass(frozen=True)
class _Graded:
    """`basis` stands for the events and the decisions that were graded."""

    basis: tuple
    warnings: list[str]


@st.fragment(run_every=_LOOK_AGAIN_SECONDS)
def record_warning(board: Board) -> None:
    redraw_if_outdated()
    for words in _warnings(board):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.markdown(f":orange-badge[Track record] {plain(words)}", width="content")
            widgets.link("track_record", "See the remedies")


def _warnings(board: Board) -> list[str]:
    """The latest that are known. Those of another model or other settings are never shown."""
    data = board.data.scope if board.data.kind is DataKind.WORKSPACE else board.data
    name = ("track record", data, board.models, board.desk.settings, board.desk.clock.set_to)
    if board.data.kind is DataKind.DEMO and background.find(name) is None and not is_fragment_run():
        return []  # simulating its past would take the processor from the browser, just as that draws the first table
    job = _grading(board, name)

    shown_name, shown = st.session_state.get("record_warnings", (None, []))
    if shown_name != name:
        shown = []
        job.wait(max(_QUICK_SECONDS - job.age_seconds, 0))
    if not job.running:
        shown = job.result().warnings
    st.session_state["record_warnings"] = name, shown
    return shown


def _grading(board: Board, name: tuple) -> Job[_Graded]:
    """The job of that name, started again if what it graded is out of date."""
    basis = (past_version(board.desk, board.data), board.newest_entries[0])

    def grade(progress: object) -> _Graded:
        try:
            return _Graded(basis, record_warnings(board.desk, board.data, board.models))
        except (BeaconError, OSError) as error:
            return _Graded(basis, [f"It could not be checked. {error}"])

    job = background.find(name)
    if job is None or (not job.running and job.result().basis != basis and _can_afford_again(job)):
        return background.start(name, grade)
    return job


def _can_afford_again(job: Job) -> bool:
    """Grading a large workspace after every import would slow the page."""
    return job.seconds_taken <= _QUICK_SECONDS or job.seconds_taken <= _MOST_OF_THE_TIME * job.age_seconds
