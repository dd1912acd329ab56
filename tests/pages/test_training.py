"""The one training form, on the Model page. It always compares the new model with the one in use."""

import re
import shutil
import time

import pytest

from beacon_core import paths
from beacon_core.formatting import escape
from beacon_core.model.bundle import find_bundle
from beacon_core.service.access import SignIn
from beacon_core.service.context import open_workspace
from beacon_core.service.models import open_model
from beacon_core.ui import access
from tests.pages.driving import buttons, finished, go, press, sound, visit, words
from tests.support import SIGN_IN, as_files, cdm, soon, train_on


def start_training(app):
    """Without the splits for the evidence, which take minutes."""
    next(field for field in app.number_input if field.label == "Splits for the evidence").set_value(0)
    return press(app, "Train")


def saved_files():
    return {path: path.stat().st_mtime_ns for path in paths.saved_models().rglob("*")}


def assert_compared_with(app, present):
    table = app.dataframe[0].value
    assert table["Model"].tolist() == [f"{present}, in use", "Trained on these events"]
    assert table["Events"].nunique() == 1
    assert re.search(r"With the new model the queue's PR-AUC is 0\.\d\d, against 0\.\d\d now", words(app))


def test_dated_events_are_compared_on_the_latest_and_the_new_model_keeps_its_own_rate(reference):
    """All these events are past, so it is they, and not the open ones, that say which kind of model to train."""
    open_workspace().import_files([reference / "cdm" / "spacetrack" / "cdm_public.json"])
    open_workspace().change_settings(base_rates=(("public", 0.4),))
    before = open_workspace().settings
    app = start_training(visit("model"))
    finished(go(app, "settings"))  # leaving the page does not cancel it
    assert_compared_with(go(app, "model"), "public")
    assert re.search(r"on events from 2026-08-\d\d on", words(app))
    assert "Model my-model" in words(press(app, "Try it here"))
    assert open_workspace().settings == before

    press(app, f"Use {escape('my-model')} for the whole team")
    assert "Model my-model" in words(visit("model"))
    new = open_model("my-model")
    assert open_workspace().settings.base_rate_for(new) == new.card.base_rate


def test_real_dated_messages_that_the_model_has_not_seen_are_compared_on_the_latest(reference, extract):
    train_on(extract, paths.saved_models() / "esa-alone", splits=0)
    open_workspace().import_files([reference / "nasa_series" / "hubble.csv.gz"])
    open_workspace().change_settings(model="esa-alone")
    app = finished(start_training(visit("model")))
    assert_compared_with(app, "esa-alone")
    assert re.search(r"on events from 20\d\d-\d\d-01 on", words(app))
    assert "The other was trained on some of them" not in words(app)


def test_undated_events_are_compared_on_a_random_quarter(launch, extract):
    launch(extract)
    app = finished(start_training(visit("model")))
    assert_compared_with(app, "esa")
    assert app.dataframe[0].value["Events"][0] == pytest.approx(2167 / 4, rel=0.05)
    assert "on a random quarter of the events" in words(app)
    assert "The other was trained on some of them" in words(app)

    assert "show the workspace on the Data page" in words(press(app, "Try it here"))
    assert not [label for label in buttons(app) if "whole team" in label]
    trained = saved_files()
    assert "already a model named my-model" in words(finished(start_training(app)))
    assert saved_files() == trained


@pytest.mark.parametrize("cause", ["a colleague chose another", "may now only view"])
def test_a_refused_use_for_the_whole_team_saves_nothing(monkeypatch, cause):
    claims = {"is_logged_in": True, "email": "kim@example.org", "email_verified": True, "iat": time.time()}
    monkeypatch.setattr(access, "visitor", lambda: access.Visitor(SignIn.from_environment(SIGN_IN), claims))
    for name in ("mine", "theirs"):
        shutil.copytree(find_bundle("esa"), paths.saved_models() / name)
    open_workspace().import_files(as_files(cdm(3e-4, soon(hours=-1), soon(days=3))))
    open_workspace().change_settings(base_rates=(("esa", 0.05),))
    app = sound(visit("model").selectbox(key="model for final risk").select("mine").run())

    if cause == "a colleague chose another":
        open_workspace().change_settings(model="theirs")
        refusal = "Meanwhile a colleague set"
    else:
        claims["email"] = "viewer@example.org"
        refusal = "You may view, but not change anything"
    settings, files = open_workspace().settings, saved_files()
    press(app, "Use mine for the whole team")
    assert refusal in words(app) + " ".join(toast.value for toast in app.toast)
    assert open_workspace().settings == settings
    assert saved_files() == files
    assert "Model mine" in words(app)
