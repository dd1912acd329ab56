"""Which bundle a session uses, and the caches behind it."""

from pathlib import Path

import streamlit as st

from beacon_core.desk.datasets import Dataset
from beacon_core.desk.models import default_model
from beacon_core.model import bundle as bundles
from beacon_core.model.bundle import Bundle, Model
from beacon_core.model.choice import Models
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.navigation import keep_in_url

FOLLOW_DATA = "follow the data"


def bundle_folders() -> dict[str, Path]:
    folders = bundles.available_bundles()
    if LAUNCH.model is not None and LAUNCH.model not in [folder.resolve() for folder in folders.values()]:
        folders[f"{LAUNCH.model.name} (from the command line)"] = LAUNCH.model
    return folders


def chosen_name() -> str:
    """The user's choice, from the Model page, the URL or the command line; else FOLLOW_DATA."""
    folders = bundle_folders()
    if "model_choice" not in st.session_state:
        launched = next((name for name, folder in folders.items() if folder.resolve() == LAUNCH.model), FOLLOW_DATA)
        st.session_state["model_choice"] = st.query_params.get("model", launched)
    name = st.session_state["model_choice"]
    keep_in_url("model", name if name in folders else None)
    return name if name in folders else FOLLOW_DATA


def choose(name: str) -> None:
    st.session_state["model_choice"] = name


def names_for(data: Dataset) -> list[str]:
    """One for each kind of message in the data. The user's choice takes the place of the model of its own kind."""
    chosen = chosen_name()
    kind = None if chosen == FOLLOW_DATA else bundle_named(chosen).card.question
    return [chosen if question is kind else default_model(question, data) for question in data.questions]


def models_for(data: Dataset) -> Models:
    return Models(tuple(_model(bundle_named(name)) for name in names_for(data)))


def one_of(in_use: Models) -> Model:
    """For a page about a single model. Where two are in use, the sidebar asks which."""
    by_data = {model.question.data: model for model in in_use}
    if len(by_data) == 1:
        return in_use.each[0]
    return by_data[st.sidebar.selectbox("The model for", list(by_data), key="model_for", bind="query-params")]


def bundle_named(name: str) -> Bundle:
    folder = bundle_folders().get(name) or bundles.find_bundle(name)
    return _bundle(folder, folder.stat().st_mtime_ns)


@st.cache_resource(max_entries=6, show_spinner=False)
def _bundle(folder: Path, changed_ns: int) -> Bundle:
    return bundles.read_bundle(folder)


@st.cache_resource(max_entries=4, show_spinner="Loading the model", hash_funcs={Bundle: lambda bundle: bundle.version})
def _model(bundle: Bundle) -> Model:
    return bundles.load_model(bundle)


def choice_control() -> None:
    st.session_state["model_picker"] = chosen_name()
    st.selectbox(
        "Model in use",
        [FOLLOW_DATA, *bundle_folders()],
        key="model_picker",
        on_change=lambda: choose(st.session_state["model_picker"]),
        width=260,
    )
