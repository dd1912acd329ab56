"""Which bundle a session uses."""

from pathlib import Path

import streamlit as st

from beacon_core.desk.datasets import Dataset
from beacon_core.desk.desk import own_workspace
from beacon_core.desk.models import missing_model_words, names_in_use, open_bundle, open_chosen, require_usable
from beacon_core.errors import BeaconError
from beacon_core.model import bundle as bundles
from beacon_core.model.bundle import Bundle, Model, Models
from beacon_core.ui import access
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.navigation import keep_in_url
from beacon_core.words import plain

FOLLOW_DATA = "follow the data"


def bundle_folders() -> dict[str, Path]:
    folders = bundles.available_bundles()
    if LAUNCH.model is not None and LAUNCH.model not in [folder.resolve() for folder in folders.values()]:
        folders[f"{LAUNCH.model.name} (from the command line)"] = LAUNCH.model
    return folders


def chosen_name() -> str:
    """The bundle that the user chose, if it is still there; else FOLLOW_DATA."""
    folders = bundle_folders()
    return next((name for name in _wanted_names() if name in (FOLLOW_DATA, *folders)), FOLLOW_DATA)


def choose(name: str) -> None:
    """An analyst's choice is stored. A viewer's, or a folder from the command line, holds for this session."""
    st.session_state["session_model"] = name
    if access.may_change() and name in (FOLLOW_DATA, *bundles.available_bundles()):
        try:
            access.stored_desk().change_settings(model=None if name == FOLLOW_DATA else name)
        except (BeaconError, OSError) as error:
            st.toast(f"This choice is not saved. {plain(error)}")
        else:
            st.session_state["session_model"] = None


def missing_notice() -> None:
    place, known = st.empty(), (FOLLOW_DATA, *bundle_folders())
    wanted = _wanted_names()
    if wanted and wanted[0] not in known:
        with place.container(horizontal=True, vertical_alignment="center"):
            st.warning(plain(missing_model_words(wanted[0][:100])))
            st.button("Understood", on_click=_forget_missing, size="small")


def _forget_missing() -> None:
    if st.session_state["session_model"]:
        st.session_state["session_model"] = None
    else:
        choose(FOLLOW_DATA)


def _wanted_names() -> list[str]:
    """The session's, from the URL or else the command line; then the workspace's."""
    if "session_model" not in st.session_state:
        launched = next((name for name, folder in bundle_folders().items() if folder.resolve() == LAUNCH.model), None)
        st.session_state["session_model"] = st.query_params.get("model", launched)
    keep_in_url("model", st.session_state["session_model"])
    return [name for name in (st.session_state["session_model"], own_workspace().settings.read().model) if name]


def names_for(data: Dataset) -> list[str]:
    chosen = chosen_name()
    return names_in_use(data, {} if chosen == FOLLOW_DATA else {bundle_named(chosen).card.question: chosen})


def models_for(data: Dataset) -> Models:
    with st.sidebar, st.spinner("Loading the model"):
        return open_chosen(data, None if (chosen := chosen_name()) == FOLLOW_DATA else _folder(chosen))


def one_of(in_use: Models) -> Model:
    """For a page about a single model. Where two are in use, the sidebar asks which."""
    by_data = {model.question.data: model for model in require_usable(in_use)}
    if len(by_data) == 1:
        return in_use.each[0]
    return by_data[st.sidebar.selectbox("The model for", list(by_data), key="model_for", bind="query-params")]


def bundle_named(name: str) -> Bundle:
    return open_bundle(_folder(name))


def _folder(name: str) -> Path | str:
    return bundle_folders().get(name, name)


def choice_control() -> None:
    st.session_state["model_picker"] = chosen_name()
    st.selectbox(
        "Model in use",
        [FOLLOW_DATA, *bundle_folders()],
        key="model_picker",
        on_change=lambda: choose(st.session_state["model_picker"]),
        width=260,
    )
