import shutil
from datetime import datetime
from pathlib import Path

from beacon_core import paths
from beacon_core.model.bundle import find_bundle
from beacon_core.service.context import open_workspace
from beacon_core.ui.launcher import LAUNCH
from tests.pages.driving import finished, go, press, visit, words
from tests.support import as_files, beacon, cdm, load, read, soon, summary


def test_the_demo_has_a_record_and_a_monthly_review():
    app = visit("track_record")
    assert "the chances fit what happened: at 1 day" in words(app)
    assert len(app.dataframe[0].value) == 8
    assert "Red at some point" in words(visit("policy", part="Monthly review"))


def test_a_new_workspace_is_told_how_much_more_it_needs():
    open_workspace().import_files(as_files(cdm(1e-5), cdm(1e-9, "2025-03-04T06:00:00")))
    assert "so it needs 20 more: roughly 970 more finished events" in words(visit("track_record"))


def test_the_queue_warns_and_one_click_fits_the_base_rate_for_files_only(launch, extract):
    launch(extract)
    app = finished(visit("queue"))
    assert "its chances are too low" in words(app)
    assert "the chances fit what happened" in words(press(finished(go(app, "track_record")), "Assume a base rate"))
    assert "too low" not in words(finished(go(app, "queue")))
    assert open_workspace().settings.base_rates == ()


def test_in_the_workspace_a_fitted_base_rate_lasts_and_a_link_leads_to_training(reference):
    open_workspace().import_files([reference / "cdm" / "spacetrack" / "cdm_public.json"])
    app = press(visit("track_record"), "Assume a base rate")
    assert 0.2 < dict(open_workspace().settings.base_rates)["public"] < 0.7
    links = {link.proto.label: link.proto.page for link in app.get("page_link")}
    assert links[":primary[Train a model on these events]"] == "model"


def test_a_mixed_queue_says_what_each_chance_is_of_and_lists_what_needs_data(launch):
    written, tca = soon(hours=-1), soon(hours=60)
    no_pc = cdm(1e-14, written, tca, (5, 6), SAT2_CT_T=4e15, MISS_DISTANCE=5000, SAT2_X=7005)
    launch(read(cdm(3e-4, written, tca), summary(3e-4, written, tca, (3, 4)), no_pc))
    app = visit("queue")
    assert app.dataframe[0].value["chance_of"].tolist() == ["ending ≥ 1e-06", "still red"]
    assert "1 without a Pc" in words(app)
    assert visit("queue", view="Needs data").dataframe[0].value["Remedy"].iloc[0].startswith("Ask for tracking")
    assert "needs data" in visit("handover").dataframe[0].value.to_csv()
    assert len(visit("queue", view="Chance against uncertainty").get("plotly_chart")) == 2


def test_public_summaries_open_the_public_evidence(launch, public_month):
    launch(public_month)
    for name in ("budget", "precision_recall", "reliability"):
        assert "fair rule" in words(visit(name, part="At one horizon"))
        assert "TCAs are from 2025-11-01" in words(visit(name, test="Forward in time", at="1", part="At one horizon"))
    assert "Split by time" in visit("leakage").dataframe[0].value


def test_no_base_rate_is_offered_on_a_few_events(launch, public_month):
    launch(public_month)
    app = visit("track_record", clock=datetime(2026, 7, 25))
    assert "too few to tell" in words(app)
    assert not [button for button in app.button if button.label.startswith("Assume")]


def test_a_trend_never_leaves_its_scale(launch):
    launch(read(cdm(0.02), cdm(0.006, "2025-03-02T00:00:00")))
    assert visit("queue").dataframe[0].value["history"][0].max() == -2


def test_the_model_page_opens_on_a_bundle_of_format_1(monkeypatch):
    monkeypatch.setattr(LAUNCH, "model", Path(__file__).parents[1].resolve() / "stored" / "bundle_1")
    assert visit("model").number_input[0].value == -14


def test_a_base_rate_that_is_fitted_for_a_model_on_trial_leaves_the_teams_alone(reference):
    shutil.copytree(find_bundle("public"), paths.saved_models() / "other")
    open_workspace().import_files([reference / "cdm" / "spacetrack" / "cdm_public.json"])
    app = visit("model").selectbox(key="model for still red").select("other").run()
    press(go(app, "track_record"), "Assume a base rate")
    assert list(dict(open_workspace().settings.base_rates)) == ["other"]


def test_the_events_without_a_message_at_the_horizon_are_counted(launch, reference, capsys):
    path = reference / "nasa_series" / "icesat2.csv.gz"
    launch(load([path]))
    left_out = "That includes 37 of the 38 high-risk ones."
    app = visit("track_record")
    assert left_out in app.warning[0].value
    assert not [button for button in app.button if button.label.startswith("Assume")]
    assert left_out in " ".join(beacon(capsys, "evaluate", path)[1].split())
