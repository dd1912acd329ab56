import pytest
import streamlit as st

from beacon_core.ui.launcher import LAUNCH


@pytest.fixture
def launch(monkeypatch):
    def given(loaded):
        st.cache_resource.clear()
        monkeypatch.setattr(LAUNCH, "loaded", loaded)

    return given
