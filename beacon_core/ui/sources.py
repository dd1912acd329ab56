"""Which messages a session shows: its own upload, the command line's files, the workspace, or the demo."""

import pandas as pd
import streamlit as st

from beacon_core.desk.datasets import DataKind, Dataset, Traffic, checked_files, demo_dataset
from beacon_core.desk.desk import Desk
from beacon_core.desk.loading import Loaded
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.navigation import keep_in_url


def available_kinds(desk: Desk) -> list[DataKind]:
    """The first is the default."""
    kinds = []
    if _open_files() is not None:
        kinds.append(DataKind.FILES)
    if desk.store.has_messages():
        kinds.append(DataKind.WORKSPACE)
    return [*kinds, DataKind.DEMO]


def current_kind(desk: Desk) -> DataKind:
    """It is in the URL whenever it is not the default."""
    kinds = available_kinds(desk)
    chosen = st.session_state.setdefault("data_kind", st.query_params.get("data"))
    kind = DataKind(chosen) if chosen in kinds else kinds[0]
    keep_in_url("data", None if kind is kinds[0] else kind.value)
    return kind


def switch_to(kind: DataKind) -> None:
    st.session_state["data_kind"] = kind
    # These choices belong to the data that they were made on.
    for key in ("clock", "horizon", "satellite", "search", "status", "event", "since", "past", "reveal", "unit"):
        st.session_state.pop(key, None)
    st.query_params.from_dict({})


def show_files(loaded: Loaded) -> None:
    st.session_state["uploaded"] = loaded
    switch_to(DataKind.FILES)


def uploaded() -> Loaded | None:
    return st.session_state.get("uploaded")


def close_files() -> None:
    st.session_state.pop("uploaded", None)


def traffic_of(desk: Desk, kind: DataKind, open_at: pd.Timestamp | None = None) -> Traffic:
    """With `open_at`, a workspace may leave out the events that were over by then."""
    if kind is DataKind.WORKSPACE:
        return desk.stored_traffic(open_at)
    files = _open_files()
    if kind is not DataKind.FILES or files is None:
        return demo_dataset()
    with st.sidebar, st.spinner("Checking each Pc"):
        return checked_files(desk.files(files))


def current_traffic(desk: Desk, open_at: pd.Timestamp | None = None) -> Traffic:
    return traffic_of(desk, current_kind(desk), open_at)


def current_dataset(desk: Desk) -> Dataset:
    """Return every message, of past events too."""
    with st.spinner("Reading the messages"):
        return current_traffic(desk).whole()


def _open_files() -> Loaded | None:
    return st.session_state.get("uploaded", LAUNCH.loaded)
