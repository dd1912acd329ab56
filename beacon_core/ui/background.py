"""Background jobs, by name. The server keeps them, so they survive a change of page and a reload."""

import uuid
from collections.abc import Callable, Hashable
from pathlib import Path

import streamlit as st

from beacon_core import paths
from beacon_core.errors import Progress
from beacon_core.service.context import team_store
from beacon_core.service.imports.rereading import read_again_if_outdated
from beacon_core.service.jobs import Job, Result

_MAX_KEPT = 32
# A job that refuses its input does so within this time. Waiting for that saves drawing a progress bar first.
REFUSAL_SECONDS = 0.5


def session_name() -> str:
    """Return an id of this browser tab, for the names of jobs that other tabs must not see."""
    return st.session_state.setdefault("session_name", uuid.uuid4().hex)


def find(name: Hashable) -> Job | None:
    return _jobs(paths.home()).get(name)


def start(name: Hashable, work: Callable[[Progress], object]) -> Job:
    """Start a job, unless one of that name is still running, and return it. So a double click starts only one."""
    jobs = _jobs(paths.home())
    if name in jobs and jobs[name].running:
        return jobs[name]
    for old in [key for key, job in list(jobs.items()) if not job.running][:-_MAX_KEPT]:
        jobs.pop(old, None)
    job = jobs[name] = Job(work)
    return job


def forget(name: Hashable) -> None:
    _jobs(paths.home()).pop(name, None)


def result_or_stop(job: Job[Result]) -> Result:
    """Return the job's result. If it is still running, draw its progress and stop the page there."""
    if job.running:
        show_progress(job)
        st.stop()
    return job.result()


def finish_upgrade() -> None:
    """Read the stored messages again if an upgrade needs that, and show only its progress until it is done."""
    store, job = team_store(), find("upgrade")
    if store.count_outdated() and (job is None or not job.failed):
        job = start("upgrade", lambda progress: read_again_if_outdated(store, progress))
        job.wait(1)
    if job is not None:
        if not job.running:
            forget("upgrade")
        result_or_stop(job)


@st.fragment(run_every=1)
def show_progress(job: Job) -> None:
    """Draw a job's progress bar every second, and rerun the page when the job ends."""
    if not job.running:
        st.rerun()
    st.progress(job.share, f"{job.task}: {job.share:.0%}. You can leave this page; the work goes on.")


@st.cache_resource(show_spinner=False)
def _jobs(home: Path) -> dict[Hashable, Job]:
    return {}
