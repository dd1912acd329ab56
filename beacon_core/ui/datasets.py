"""Which messages a session shows: its own upload, the command line's files, the workspace, or the demo."""

import uuid
from dataclasses import dataclass

import pandas as pd
import streamlit as st

from beacon_core.model.labels import is_finished_table
from beacon_core.readers.load import Loaded
from beacon_core.schema import is_simulated, times
from beacon_core.simulation.demo import demo_traffic
from beacon_core.triage.workspace import DEMO_SCOPE, WORKSPACE_SCOPE, Workspace, scope_of_files
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.navigation import keep_in_url

FILES, WORKSPACE, DEMO = "Files", "Workspace", "Demo"


@dataclass(frozen=True)
class Dataset:
    """`key` stands for the content in caches, and `scope` for it in the workspace's decisions."""

    kind: str
    key: str
    scope: str
    loaded: Loaded
    simulated: bool
    words: str
    finished: bool
    first_created: pd.Timestamp | None
    last_tca: pd.Timestamp | None


def describe(kind: str, key: str, loaded: Loaded) -> Dataset:
    messages = loaded.messages
    simulated, dated = is_simulated(messages), times(messages, "created").notna() & times(messages, "tca").notna()
    nature = "simulated" if simulated.all() else "partly simulated" if simulated.any() else "real"
    read = loaded.files["file"][loaded.files["status"] == "read"].unique()
    name = read[0].replace("\\", "/").rpartition("/")[2] if len(read) == 1 else f"{len(read):,} files"
    words = {DEMO: "demo traffic", WORKSPACE: "the workspace"}.get(kind, name) + (
        f" ({nature})" if len(messages) else ""
    )
    scope = {DEMO: DEMO_SCOPE, WORKSPACE: WORKSPACE_SCOPE}.get(kind) or scope_of_files(messages)
    span = (messages["created"].min(), messages["tca"].max()) if dated.any() else (None, None)
    finished = kind == FILES and not dated.any() and is_finished_table(messages, loaded.outcomes)
    return Dataset(kind, key, scope, loaded, bool(len(messages) and simulated.all()), words, finished, *span)


def available_kinds() -> list[str]:
    """The first is the default."""
    files = "uploaded" in st.session_state or LAUNCH.loaded is not None
    return [FILES] * files + [WORKSPACE] * bool(Workspace().revision()) + [DEMO]


def current_kind() -> str:
    """It is in the URL whenever it is not the default."""
    kinds = available_kinds()
    chosen = st.session_state.setdefault("data_kind", st.query_params.get("data"))
    kind = chosen if chosen in kinds else kinds[0]
    keep_in_url("data", None if kind == kinds[0] else kind)
    return kind


def switch_to(kind: str) -> None:
    st.session_state["data_kind"] = kind
    # These choices belong to the data that they were made on.
    for key in ("clock", "horizon", "satellite", "search", "status", "event", "since", "past", "reveal", "unit"):
        st.session_state.pop(key, None)
    st.query_params.from_dict({})


def open_files(loaded: Loaded) -> None:
    st.session_state["uploaded"] = describe(FILES, uuid.uuid4().hex, loaded)
    switch_to(FILES)


def current_dataset(tca_from: pd.Timestamp | None = None) -> Dataset:
    """From a workspace, only the events whose TCA is on that day or later."""
    kind = current_kind()
    if kind == WORKSPACE:
        store = Workspace()
        start = None if tca_from is None else tca_from.floor("D").isoformat()
        return _workspace(str(store.path), store.revision(), store.settings().default_radius_m, start)
    if kind == FILES and LAUNCH.loaded is not None and "uploaded" not in st.session_state:
        return _launched(id(LAUNCH.loaded), LAUNCH.loaded)
    return st.session_state["uploaded"] if kind == FILES else _demo()


@st.cache_resource(show_spinner=False)
def _demo() -> Dataset:
    return describe(DEMO, DEMO, demo_traffic())


@st.cache_resource(show_spinner=False)
def _launched(identity: int, _loaded: Loaded) -> Dataset:
    return describe(FILES, uuid.uuid4().hex, _loaded)


@st.cache_resource(max_entries=4, show_spinner="Reading the workspace")
def _workspace(path: str, revision: int, radius_m: float | None, start: str | None) -> Dataset:
    loaded = Workspace().load(tca_from=None if start is None else pd.Timestamp(start))
    return describe(WORKSPACE, uuid.uuid4().hex, loaded)
