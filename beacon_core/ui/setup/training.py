"""The form that trains a model on the loaded data."""

import re

import streamlit as st

from beacon_core import paths
from beacon_core.desk.desk import Desk
from beacon_core.desk.training import Recipe, train
from beacon_core.errors import BeaconError
from beacon_core.model.bundle import available_bundles
from beacon_core.ui import sources, widgets


def training_form(desk: Desk, threshold: float) -> None:
    if done := st.session_state.pop("trained", None):
        st.success(done)
    with st.form("train", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", "my-model", max_chars=40)
        threshold = st.number_input("High-risk from log10 Pc of", -12.0, -1.0, float(threshold), 0.5, "%g")
        splits = st.number_input(
            "Splits for the evidence", 0, 50, 20, help="Twenty take a few minutes. With 0 it only fits."
        )
        asked = st.form_submit_button("Train", type="primary")
    if not asked:
        return
    if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
        raise BeaconError("A model's name may hold letters, digits, - and _.")
    if name in available_bundles():
        raise BeaconError(f"There is already a model named {name}. Choose another name.")
    data, recipe = sources.current_dataset(desk), Recipe(threshold=threshold, splits=splits)
    with widgets.progress_bar() as progress:
        card = train(data.loaded, desk.labels(data, threshold), paths.saved_models() / name, recipe, progress=progress)
    st.session_state["model_choice"] = name
    st.session_state["trained"] = (
        f"Trained on {card.events:,} events, {card.high_risk_events:,} of them high-risk. It is now in use."
    )
    st.rerun()
