"""The evidence pages agree with each other, and none is ever empty."""

import json
import re
import shutil
from pathlib import Path

import pytest

from beacon_core import paths
from beacon_core.service import budget
from beacon_core.service.context import open_demo
from beacon_core.ui.evidence_view import BACKTEST
from tests.pages.driving import buttons, press, sound, visit, words
from tests.support import LOW_THRESHOLD, beacon, cdm, load, read, train_on


def verdict(text):
    return re.search(r"(?<=[Tt])(he chances|here are too few).*?and saw [\d,]+\.", " ".join(text.split()))[0]


@pytest.mark.parametrize(("name", "finding"), [("hubble", "fit what happened"), ("icesat2", "too few to tell")])
def test_one_verdict_on_both_pages_and_in_the_terminal(launch, reference, capsys, name, finding):
    path = reference / "nasa_series" / f"{name}.csv.gz"
    launch(load([path]))
    on_record = verdict(words(visit("track_record", graded_at="2")))
    assert finding in on_record
    assert on_record == verdict(words(visit("reliability", results_chosen=BACKTEST, at="2")))
    assert on_record in " ".join(beacon(capsys, "evaluate", path)[1].split())


def test_a_horizon_that_the_test_lacks_is_disabled_and_the_sentence_names_the_data():
    app = visit("reliability")
    lacking, offered = app.get("button_group")[:2]
    assert lacking.disabled
    assert (lacking.options, offered.options) == (["6 hours", "1 day"], ["2 days", "3 days", "early"])
    assert "On ESA's data, the chances" in words(app)
    assert re.search(r"Of the 150 high-risk events, \d+ fell in a split's test set, and \d+ had a chance", words(app))

    app = visit("reliability", test="NASA Hubble, splits by event", at="1")
    assert re.search(r"On NASA Hubble's data, .* at 1 day", words(app))


def test_the_budget_opens_with_the_replay_and_its_slider_computes_nothing(monkeypatch):
    app = visit("budget")
    assert app.number_input(key="daily").value == pytest.approx(50, abs=5)
    assert "stop 2 days before TCA, so a deadline of 24 h cannot be replayed" in words(app)
    monkeypatch.setattr(budget, "replay_budgets", None)
    sound(app.slider[0].set_value(5).run())
    assert re.search(r"On ESA's data, with 5 reviews a day the queue catches \d+% .* against \d+% by Pc", words(app))
    press(app, "Apply 5 a day")
    assert open_demo().settings.reviews_a_day == 5


def test_the_second_tab_has_one_horizon_with_the_floor_and_the_escalation_table():
    app = visit("budget", part="At one horizon")
    assert "The floor sets aside" in words(app)
    assert any("Escalate by" in table.value for table in app.dataframe)


def test_without_dates_the_budget_asks_for_the_events_a_day(launch, extract):
    launch(extract)
    app = visit("budget")
    assert not [label for label in buttons(app) if label.startswith("Apply")]
    assert "enter your own" in words(app)
    assert any(label.startswith("Apply") for label in buttons(sound(app.number_input(key="daily").set_value(80).run())))


def test_the_users_own_dated_events_are_replayed_on_their_calendar(launch, reference):
    launch(load([reference / "nasa_series" / "icesat2.csv.gz"]))
    text = words(visit("budget", results_chosen=BACKTEST))
    assert "own calendar" in text
    assert "37 of the 38 high-risk events first appeared after their deadline" in text


def test_an_older_bundle_keeps_the_view_at_one_horizon_and_says_how_to_get_the_replay():
    shutil.copytree(Path(__file__).parents[1] / "stored" / "bundle_3", paths.saved_models() / "old")
    app = visit("budget", results_chosen="old")
    assert "train it again" in words(app)
    assert app.slider(key="k")


@pytest.mark.parametrize("page", ["precision_recall", "reliability"])
def test_the_best_simple_rule_stays_on_the_chart(page):
    app = visit(page)
    for results, rule in (("public", "fair rule"), ("esa", "pc")):
        sound(app.selectbox(key="results").select(results).run())
        lines = json.loads(app.get("plotly_chart")[0].proto.spec)["data"]
        assert any(rule in line.get("name", "").lower() for line in lines)


def test_a_model_without_a_study_falls_back_to_a_backtest_and_then_to_a_shipped_one(launch, traffic):
    train_on(traffic, paths.home() / "models" / "bare", LOW_THRESHOLD, splits=0)
    launch(traffic)
    assert visit("precision_recall", results_chosen="bare").get("plotly_chart")
    launch(read(cdm()))
    for page in ("budget", "precision_recall", "reliability", "leakage"):
        app = visit(page, results_chosen="bare")
        assert "These results are of the shipped model esa" in words(app)
        assert app.get("plotly_chart")
