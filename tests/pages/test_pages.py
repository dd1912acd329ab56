import pytest

from beacon_core import paths
from beacon_core.service.context import open_demo, open_workspace
from beacon_core.triage import forecast
from beacon_core.ui.navigation import SECTIONS
from tests.pages.driving import PAGES, budget_of, finished, go, listed, open_events, press, sound, visit, words
from tests.support import LOW_THRESHOLD, as_files, cdm, load, read, soon

STORED_RESULTS = set(SECTIONS["Evidence"]) - {"track_record", "policy"}
BARE = "event_id,time_to_tca,risk\n1,3,-5\n1,0.5,-4\n2,4,\n2,0.4,-9\n3,1,-30\n"


@pytest.mark.parametrize("name", PAGES)
def test_every_page_is_filled_on_the_first_run(name, home):
    app = visit(name)
    assert not app.error
    notices = [notice.value.split(".")[0] for notice in app.info]
    assert notices == (["These are the simulated demo's own settings"] if name == "settings" else [])
    assert len(app.dataframe) + len(app.table) + len(app.metric) + len(app.number_input) * (name == "settings")
    assert ("Results on real data" if name in STORED_RESULTS else "simulated") in words(app)
    assert not home.exists()


@pytest.mark.parametrize("name", ["queue", "event", "handover", "track_record", "data", "model"])
@pytest.mark.parametrize(
    "content", [BARE, cdm(None, SAT2_X=None), "workspace"], ids=["bare", "unscored", "old workspace"]
)
def test_no_page_breaks_on_thin_data(launch, name, content):
    open_workspace().import_files(as_files(cdm())) if content == "workspace" else launch(read(content))
    assert not visit(name).error


@pytest.mark.parametrize("folder", ["cdm", "esa/full_width_rows.csv", "esa/complete_events.csv"])
def test_real_events_open(launch, reference, folder):
    launch(load([reference / folder]))
    app = sound(visit("event").selectbox(key="horizon").select("latest").run())
    picker = app.selectbox(key="event_picker")
    for index in range(0, len(picker.options), 1 + len(picker.options) // 6):
        assert not sound(app.selectbox(key="event_picker").select_index(index).run()).error


def test_controls_change_the_queue_without_rescoring(monkeypatch):
    app = visit("queue")
    monkeypatch.setattr(forecast, "build_features", None)
    assert "37 more to review" in words(sound(app.slider(key="budget").set_value(40).run()))
    before = app.dataframe[0].value["probability"].sum()
    assert (
        sound(app.number_input(key="base rate of simulated").set_value(5.0).run())
        .dataframe[0]
        .value["probability"]
        .sum()
        > before
    )
    assert "That is 4 over the budget" in words(sound(app.slider(key="budget").set_value(0).run()))
    sound(app.selectbox(key="order").select("uncertainty").run())
    sound(app.multiselect(key="satellite").select("SIM-CEDAR").run())
    sound(app.toggle(key="beyond").set_value(True).run())
    assert app.dataframe[0].value["objects"].str.startswith("SIM-CEDAR").all()
    assert "No event matches" in words(sound(app.text_input(key="search").input("(nothing").run()))


def test_the_demo_replays_and_reveals():
    app = visit("queue")
    assert "ended" not in app.dataframe[0].value
    assert "ended high-risk, and the review set holds" in words(sound(app.toggle(key="reveal").set_value(True).run()))
    assert "2025-06-12 16:00" in words(press(app, "+8 h"))
    to_do = listed(app, "objects")
    assert listed(sound(app.toggle(key="past").set_value(True).run()), "objects") != to_do
    assert app.query_params["view"] in ("Past", ["Past"])


def test_a_finished_table_opens_at_two_days(launch):
    launch(read(BARE))
    app = visit("queue")
    assert app.selectbox(key="horizon").value == "2"
    assert "leaves out 1 event" in words(app)
    app = visit("event", event="1", tab="Messages")
    assert len(app.dataframe[0].value) == 1
    app = visit("event", event="1", tab="Decisions")
    assert "It ended" not in words(app)
    assert "It ended **high-risk**" in words(visit("event", event="1", tab="Decisions", **{"reveal 1": True}))


def test_files_that_are_all_past_are_listed_and_can_be_replayed(launch):
    launch(read(cdm(), cdm(pair=(5, 6), created="2025-03-02T00:00:00")))
    app = visit("queue")
    assert "among 2 past events" in words(app)
    assert open_events(press(app, "Replay")) == 1


def test_a_decision_on_the_demo_needs_a_name_and_stays_out_of_the_teams_workspace():
    app = visit("event")
    assert "Give your name" in words(press(app, "Watch"))
    assert "Give your name" not in words(sound(app.text_input(key="analyst").input("A").run()))
    assert "Status: watch" in words(press(app, "Watch"))
    assert len(open_demo().store.decisions.read()) == 1
    assert open_workspace().store.decisions.read().empty
    assert visit("queue").slider(key="budget").label == "Reviews a day, 1 used today"


def test_the_workspace_opens_at_the_present_and_sees_an_import():
    open_workspace().import_files(as_files(cdm()))
    app = visit("queue")
    assert "No message has arrived" in words(app)
    assert open_events(app) == 0
    open_workspace().import_files(as_files(cdm(pair=(5, 6), tca="2150-01-01T00:00:00")))
    assert open_events(sound(app.run())) == 1
    assert "SAT 111 / SAT 222" in words(visit("event", event="111-222-20250304T120000"))


def test_a_damaged_workspace_gets_a_message(home):
    home.mkdir()
    paths.workspace_file().write_text("nonsense" * 100)
    assert "left untouched" in words(visit("queue"))


@pytest.mark.parametrize("name", ["budget", "precision_recall", "reliability"])
def test_evidence_by_horizon_bundle_and_backtest(name):
    assert "3 days" in words(visit(name, at="3", part="At one horizon"))
    for results in ("simulated", "backtest on the loaded data"):
        app = visit(name, part="At one horizon")
        app.session_state["part"] = "At one horizon"
        sound(app.selectbox(key="results").select(results).run())
        assert "simulated" in words(app)
        assert "Results on real data" not in words(app)
        assert app.get("plotly_chart")


def test_evidence_controls():
    app = visit("precision_recall")
    assert "no gain is shown" in words(app)
    sound(app.selectbox(key="split").select(3).run())
    assert "Equal-width bins put" in words(sound(visit("reliability").toggle(key="equal_width").set_value(True).run()))
    app = visit("budget", k=5.0, own_rate=True, daily=3000, part="At one horizon")
    assert "no ranking catches more than 7" in words(app)
    assert budget_of(press(app, "Apply 150 a day")) == 150


def test_training_and_rerunning_the_lab_on_the_loaded_data(launch, traffic):
    launch(read(traffic.messages[["event_id", "time_to_tca", "risk", "provider"]].to_parquet()))
    app = visit("model")
    assert "Too few high-risk events" in words(finished(press(app, "Train")))
    app.number_input[0].set_value(LOW_THRESHOLD - 1)  # lower still, as a quarter of the events are kept for the test
    app.number_input[1].set_value(0)
    assert "Trained my-model" in words(finished(press(app, "Train")))
    assert "Model my-model" not in words(app)
    assert "Model my-model" not in words(visit("model"))
    assert "Model my-model" in words(press(app, "Try it here"))
    assert not [button for button in app.button if "whole team" in button.label]
    go(app, "leakage")
    assert "no stored leakage results" in words(app)
    assert "Rerun on file0 (simulated)" in words(finished(press(app, "Rerun")))
    assert app.get("plotly_chart")
    assert "Rerun on" not in words(sound(app.selectbox(key="results").select("public").run()))


def test_the_video_example_and_settings():
    assert "macro-F1" in words(
        sound(visit("leakage").segmented_control(key="subject").set_value("Video example").run())
    )
    app = visit("settings")
    app.number_input(key="demo setting reviews_a_day").set_value(9)
    press(app, "Save settings")
    assert budget_of(visit("queue")) == 9


def test_a_look_back_on_live_events_warns_and_takes_no_decision():
    app = sound(visit("event").selectbox(key="horizon").select("early").run())
    assert "any red that they bring, are hidden" in words(app)
    assert "Dismiss" not in [button.label for button in app.button]


def test_past_events_take_no_slot():
    before, app = listed(visit("queue", budget=60), "objects"), visit("queue", budget=60, past=True)
    assert len(before) == 60
    assert listed(app, "objects") == before
    assert "57 more to review" in words(app)


def test_a_reopened_event_below_the_cut_is_counted_and_under_review(present):
    tca = soon(days=4)
    present.receive(cdm(1e-12, soon(hours=-3), tca), cdm(5e-5, soon(hours=-3), tca, (5, 6)))
    present.decide("dismiss", "t_id == '111'")
    present.receive(cdm(2e-7, soon(hours=-2), tca))
    app = sound(visit("queue").slider(key="budget").set_value(0).run())
    assert "1 to review" in words(app)
    assert listed(app, "band") == [["yellow", "Reopened"]]
    assert listed(sound(app.toggle(key="beyond").set_value(True).run()), "band")[1] == ["yellow", "Beyond budget"]


def test_an_event_opens_by_its_alias_with_its_series_and_its_text(present):
    tca = soon(days=4)
    first = cdm(3e-4, soon(hours=-30), tca, CONJUNCTION_ID="N-5")
    present.receive(first, cdm(1e-9, soon(hours=-1), tca, CONJUNCTION_ID="S-9", ORIGINATOR="BETA"))
    present.receive(cdm(1e-12, soon(hours=-2), tca, SAT1_EPHEMERIS_NAME="a_special_1"))
    app = visit("event", event="S-9", tab="Messages", received=True)
    assert (app.session_state["event"], app.code[-1].value.strip()) == ("N-5", first.strip())
    assert "From an older message of 1 d 06 h ago" in words(visit("event", event="S-9"))
    assert app.dataframe[0].value["Role"].tolist() == ["sets the band", "not the worst", "candidate burn"]
    assert app.dataframe[0].value["Series"].iloc[-1] == "ALPHA / A_SPECIAL_1"


def test_imports_are_listed_acknowledged_and_undone(present):
    present.receive(cdm(3e-4, soon(hours=-1), soon(days=4)), "hello")
    assert "Import 1 failed or skipped" in words(visit("queue"))
    app = visit("data")
    assert app.dataframe[1].value["Status"].tolist() == ["skipped"]
    assert "failed or skipped" not in words(press(app, "Acknowledge")) + words(visit("queue"))
    assert press(app, "Take it back").dataframe[1].value["Result"][0].startswith("Undone")
    assert not present.context.store.has_messages()


def test_the_default_radius_reaches_files_that_are_already_open(launch, analyst):
    launch(read(cdm(None, **{"COMMENT HBR": None})))
    app = visit("queue")
    assert "0 reds, among" in words(app)
    analyst.change_settings(default_radius_m=10.0)
    assert "1 red, among" in words(sound(app.run()))


def test_the_handover_says_worsened():
    said = words(visit("handover"))
    assert "7 worsened" in said
    assert "escalated" not in said


def test_no_page_leaves_state_that_breaks_another():
    app = visit("policy", part="Monthly review")
    for name in (*reversed(PAGES), *PAGES):
        assert not go(app, name).error, name
