"""What a user sets is there in a new tab, and work goes on while they are elsewhere."""

import io
import shutil

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from beacon_core import paths
from beacon_core.model.bundle import find_bundle
from beacon_core.service.context import open_workspace
from beacon_core.ui.evidence_view import BACKTEST
from beacon_core.ui.sources import DataChoice
from tests.pages.driving import budget_of, finished, go, press, sound, visit, words
from tests.support import as_files, beacon, cdm, soon


def saved_budget():
    return budget_of(visit("queue"))


@pytest.fixture
def team():
    """A message in the workspace, so that the pages show that and not the demo."""
    open_workspace().import_files(as_files(cdm(3e-4, soon(hours=-1), soon(days=3))))


@pytest.fixture
def own_model():
    return shutil.copytree(find_bundle("esa"), paths.saved_models() / "mine")


def test_a_field_can_be_saved_twice_and_an_older_tab_undoes_nothing(team):
    app, older = visit("settings"), visit("settings")
    for reviews in (30, 7):
        app.number_input(key="setting reviews_a_day").set_value(reviews)
        app.number_input(key="setting default_radius_m").set_value(reviews / 2)
        press(app, "Save settings")
    older.text_input(key="setting red_pc").set_value("0,00125")
    press(older, "Save settings")
    stored = open_workspace().settings
    assert (stored.reviews_a_day, stored.default_radius_m, stored.red_pc) == (7, 3.5, 1.25e-3)
    assert visit("settings").text_input(key="setting red_pc").value == "1.25e-03"
    older.text_input(key="setting red_pc").set_value("high")
    assert "'high' is not a Pc" in words(press(older, "Save settings"))


def test_the_budget_is_a_view_until_a_button_saves_it_for_the_team(team):
    before = open_workspace().store.revision()
    app, older = sound(visit("queue").slider(key="budget").set_value(33).run()), visit("queue")
    assert app.query_params["budget"] == "33"
    assert open_workspace().store.revision() == before
    sound(older.slider(key="budget").set_value(5).run())
    press(app, "Save for the team")
    assert saved_budget() == 33
    assert "Meanwhile a colleague set reviews a day to 33" in press(older, "Save for the team").toast[0].value
    assert budget_of(older) == 5
    sound(app.selectbox(key="unit").select("%").run())
    press(sound(app.slider(key="percent").set_value(50).run()), "Save for the team")
    assert saved_budget() == budget_of(app) == 50


def test_an_open_tab_follows_a_budget_that_is_saved_elsewhere(team):
    app = visit("queue")
    open_workspace().change_settings(reviews_a_day=150)
    assert budget_of(sound(app.run())) == 150
    assert budget_of(sound(app.slider(key="budget").set_value(38).run())) == 38


def test_the_budget_for_a_target_is_the_queues_and_lasts():
    app = visit("budget", part="At one horizon")
    needed = app.dataframe[1].value
    reviews = needed["Reviews a day"].iloc[0]
    assert (needed["Method"].iloc[0], needed["Reviews a day"].dtype.kind) == ("Queue", "i")
    daily = app.number_input(key="daily").value
    assert daily == 52  # the demo's own
    assert f"review the queue's top {reviews} of {daily} a day" in words(app)
    sound(app.button(key="apply the target").click().run())
    assert saved_budget() == reviews


def test_a_chosen_model_lasts_and_commands_use_it(team, own_model, capsys):
    tried = sound(visit("model").selectbox(key="model for final risk").select("mine").run())
    assert "model mine" in words(go(tried, "queue"))
    assert "model mine" not in words(visit("queue"))
    press(go(tried, "model"), "Use mine for the whole team")
    assert "model mine" in words(visit("queue"))
    assert pd.read_csv(io.StringIO(beacon(capsys, "score", "--workspace")[1]))["model"].tolist() == ["mine"]

    shutil.rmtree(own_model)
    _, queue, warned = beacon(capsys, "score", "--workspace")
    assert pd.read_csv(io.StringIO(queue))["model"].tolist() == ["esa"]
    assert "no model named mine" in warned
    app = visit("queue")
    assert "no model named mine" in words(app)
    assert "no model named" not in words(press(app, "Forget it for the team")) + words(visit("queue"))


def test_a_missing_model_in_a_link_gets_a_notice_and_leaves_the_stored_one(team, own_model):
    open_workspace().change_settings(model="mine")
    app = visit("queue", session_models={choice: ["gone"] for choice in DataChoice})
    assert "no model named gone" in words(app)
    assert "model mine" in words(app)
    assert "no model named" not in words(press(app, "Understood"))
    assert open_workspace().settings.model == "mine"


def test_the_leakage_page_keeps_a_backtest_chosen():
    app = sound(visit("precision_recall").selectbox(key="results").select(BACKTEST).run())
    assert "recognises the event" in words(go(app, "leakage"))
    assert "Backtest of model" in words(go(app, "reliability"))


def test_a_rerun_of_the_leak_goes_on_during_a_visit_elsewhere():
    app = press(visit("leakage"), "Rerun")
    assert app.get("progress")
    finished(go(app, "settings"))
    assert "Rerun on" in words(go(app, "leakage"))


def test_a_model_in_a_link_is_for_that_links_data_alone(team):
    app = AppTest.from_string("from app import main; main()", default_timeout=120)
    app.query_params.update(model="simulated", data="Demo")
    assert "model simulated" in words(sound(app.run()))
    app.session_state["data_kind"] = DataChoice.WORKSPACE
    assert "model esa" in words(sound(app.run()))
