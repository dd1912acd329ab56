"""Jobs that outlast a page. The server keeps them, so a reload finds them too."""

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


def session_name() -> str:
    """For work that belongs to one browser tab, such as an audit of what it uploaded."""
    return st.session_state.setdefault("session_name", uuid.uuid4().hex)


def find(name: Hashable) -> Job | None:
    return _jobs(paths.home()).get(name)


def start(name: Hashable, work: Callable[[Progress], object]) -> Job:
    """A job of that name that is still running is left to finish, so a double click starts one."""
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
    """While it runs, the page ends with its progress."""
    if job.running:
        show_progress(job)
        st.stop()
    return job.result()


def finish_upgrade() -> None:
    """End the page with its progress, while the workspace's messages are being read again."""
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
    """Redraws the page when the job ends."""
    if not job.running:
        st.rerun()
    st.progress(job.share, f"{job.task}: {job.share:.0%}. You can leave this page; the work goes on.")


@st.cache_resource(show_spinner=False)
def _jobs(home: Path) -> dict[Hashable, Job]:
    return {}
