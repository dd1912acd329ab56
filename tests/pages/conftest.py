import pytest
import streamlit as st

from beacon_core.ui.launcher import LAUNCH
from tests.support import soon


@pytest.fixture
def launch(monkeypatch):
    def given(loaded):
        st.cache_resource.clear()
        monkeypatch.setattr(LAUNCH, "loaded", loaded)

    return given


@pytest.fixture
def present(analyst):
    analyst.time = soon(minutes=-1)
    return analyst
