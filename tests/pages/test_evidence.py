"""The evidence pages agree with each other, and none is ever empty."""

import json
import re

import pytest

from beacon_core import paths
from beacon_core.ui.evidence_view import BACKTEST
from tests.pages.driving import sound, visit, words
from tests.support import LOW_THRESHOLD, beacon, cdm, load, read, train_on


def verdict(text):
    return re.search(r"(The chances|There are too few).*?and saw [\d,]+\.", " ".join(text.split()))[0]


@pytest.mark.parametrize(("name", "finding"), [("hubble", "fit what happened"), ("icesat2", "too few to tell")])
def test_one_verdict_on_both_pages_and_in_the_terminal(launch, reference, capsys, name, finding):
    path = reference / "nasa_series" / f"{name}.csv.gz"
    launch(load([path]))
    on_record = verdict(words(visit("track_record", graded_at="2")))
    assert finding in on_record
    assert on_record == verdict(words(visit("reliability", results_chosen=BACKTEST, at="2")))
    assert on_record in " ".join(beacon(capsys, "evaluate", path)[1].split())


def test_one_day_is_measured_on_nasas_events_and_says_so():
    app = visit("reliability", at="1")
    assert all("NASA" in title for title in app.selectbox(key="test").options)
    assert "chances of ending red" in words(app)


def test_the_budget_starts_from_the_datas_own_events_a_day_and_shows_the_floor():
    app = visit("budget")
    assert app.number_input(key="daily").value == pytest.approx(50, abs=5)
    assert "floor" in words(app)
    assert "95%" in words(app)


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
