"""Which data a session shows: a preview of some files, the team's workspace, or the demo."""

from dataclasses import replace
from enum import StrEnum

import streamlit as st

from beacon_core.service.clock import Clock
from beacon_core.service.context import Context, open_demo, open_preview, team_store
from beacon_core.service.loading import LoadedFiles
from beacon_core.ui import access
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.navigation import keep_in_url

# These choices belong to the data that they were made on.
_VIEW_KEYS = ("clock", "horizon", "satellite", "search", "status", "event", "since", "past", "reveal", "unit")


class DataChoice(StrEnum):
    """The data that a session can show. The values appear in URLs."""

    FILES = "Files"
    WORKSPACE = "Workspace"
    DEMO = "Demo"


def available_choices() -> list[DataChoice]:
    return [choice for choice in DataChoice if choice is not DataChoice.FILES or _open_files() is not None]


def current_choice() -> DataChoice:
    """Return the session's choice. The default is any open files, else the workspace, or the demo if that is empty."""
    if _open_files() is not None:
        default = DataChoice.FILES
    else:
        default = DataChoice.WORKSPACE if team_store().has_messages() else DataChoice.DEMO
    chosen = st.session_state.setdefault("data_kind", st.query_params.get("data"))
    choice = DataChoice(chosen) if chosen in available_choices() else default
    keep_in_url("data", None if choice is default else choice.value)
    return choice


def shown_context(clock: Clock | None = None) -> Context:
    """Return the context of the data on show, with its stored settings."""
    choice, files = current_choice(), _open_files()
    if choice is DataChoice.DEMO:
        return access.for_visitor(open_demo(clock))
    team = access.team_context(clock)
    if choice is DataChoice.FILES and files is not None:
        return replace(open_preview(files, team.settings, clock), user=team.user)
    return team


def switch_to(choice: DataChoice) -> None:
    """Show other data, and clear the clock, filters and other choices that were made on the former data."""
    st.session_state["data_kind"] = choice
    for key in _VIEW_KEYS:
        st.session_state.pop(key, None)
    st.query_params.from_dict({})


def show_uploads(files: LoadedFiles | None) -> None:
    """Show these uploads in place of any earlier ones. None closes them."""
    if files is None:
        st.session_state.pop("uploaded", None)
    else:
        st.session_state["uploaded"] = files
        switch_to(DataChoice.FILES)


def _open_files() -> LoadedFiles | None:
    """Return the session's uploads, or else the files that `beacon app` was given."""
    return st.session_state.get("uploaded", LAUNCH.loaded)
