"""Fetching and opening ESA's archive."""

import streamlit as st

from beacon_core.desk.loading import Loaded, load
from beacon_core.errors import BeaconError, Progress
from beacon_core.readers import archive
from beacon_core.ui import access, background, sources
from beacon_core.words import plain

_JOB = "open the archive"


def archive_control() -> None:
    job = background.find(_JOB)
    is_running = job is not None and job.running
    label = "Open ESA's archive" if archive.cached_archive().exists() else "Fetch ESA's archive"
    if st.button(label, disabled=is_running or not access.may_change()):
        access.require_analyst()
        st.session_state["wants_archive"] = True
        background.start(_JOB, _fetch_and_read).wait(0.5)
        st.rerun()
    if job is not None and is_running:
        st.session_state["wants_archive"] = True
        background.show_progress(job)
    elif job is not None and st.session_state.pop("wants_archive", False):
        try:
            sources.show_files(job.result())
        except BeaconError as error:
            show_error(error)
        else:
            st.rerun()


def show_error(error: Exception) -> None:
    """`plain` would spoil an address, so the archive's is added as a link."""
    if isinstance(error, archive.DownloadError):
        st.error(
            f"{plain(error.cause)} You can [download it by hand]({archive.URL}) on any machine. Then upload that zip "
            f"on the Data page, or save it as `{archive.cached_archive()}`."
        )
    else:
        st.error(plain(error))


def _fetch_and_read(progress: Progress) -> Loaded:
    path = archive.fetch_archive(url=archive.URL, md5=archive.MD5, progress=progress)
    progress("Reading ESA's archive", 0, 1)
    return load([path])
