"""What each kind of data allows: the team's workspace, the demo's own workspace, and a preview of files."""

import pytest

from beacon_core import paths
from beacon_core.service.context import open_demo, open_workspace
from beacon_core.service.imports.importing import ImportOptions
from beacon_core.triage.settings import Settings
from beacon_core.ui import launcher
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.sources import DataChoice
from tests.pages.driving import PAGES, budget_of, buttons, go, metric, press, sound, visit, words
from tests.support import beacon, cdm, soon

ADD = "Add to the workspace"
# The pages on which something is decided or saved, each with a button that does so in a workspace.
WRITING_PAGES = {"queue": "Save for the team", "event": "Dismiss", "handover": "Mark as handed over", "policy": "Apply"}
# These change only what the session shows.
VIEW_BUTTONS = {"-8 h", "+8 h", "Now", "Previous", "Next", "Open", ":primary[Manoeuvre and brief]"}
FIRST, SECOND = "RED-1", "YELLOW-2"


def three_events():
    """Two open events, and a finished one for the Policy page."""
    written, tca = soon(hours=-1), soon(days=3)
    return [
        cdm(3e-4, written, tca, CONJUNCTION_ID=FIRST),
        cdm(2e-6, written, tca, (5, 6), CONJUNCTION_ID=SECOND),
        cdm(3e-4, pair=(7, 8)),
    ]


def title(app):
    return app.title[0].value.replace("\\", "")


def upload(contents):
    app = visit("data")
    files = [(f"{number}.kvn", content.encode(), "text/plain") for number, content in enumerate(contents)]
    return sound(app.file_uploader[0].set_value(files).run())


@pytest.fixture
def start_app(tmp_path, monkeypatch, capsys):
    """Runs `beacon app PATH` on some messages, up to the point at which it would start the server."""
    monkeypatch.setattr(launcher, "serve", lambda model, port, host: None)
    monkeypatch.setattr(LAUNCH, "loaded", None)
    monkeypatch.setattr(LAUNCH, "import_options", ImportOptions())

    def start(contents, *options):
        (tmp_path / "day.kvn").write_text("".join(contents))
        assert beacon(capsys, "app", tmp_path / "day.kvn", *options)[0] == 0

    return start


@pytest.mark.parametrize("name", PAGES)
def test_every_page_draws_on_an_empty_workspace(name, home):
    app = visit("data")
    sound(app.segmented_control(key="data_shown").set_value(DataChoice.WORKSPACE).run())
    assert metric(app, "Messages") == "0"
    go(app, name)
    assert not app.error
    assert app.title
    assert app.query_params["data"] == "Workspace"
    assert "The demo" not in words(app)
    if name in ("queue", "handover"):  # these must not look like a calm day
        assert "The workspace has no messages yet" in words(app)
    assert not home.exists()


@pytest.mark.parametrize(("name", "writing_button"), WRITING_PAGES.items())
def test_a_preview_has_nothing_to_decide_or_save_until_it_is_added(start_app, name, writing_button):
    start_app(three_events())
    app = visit(name)
    assert "day.kvn (real)" in words(app)
    assert [label for label in buttons(app) if label not in VIEW_BUTTONS] == [ADD]
    assert not paths.workspace_file().exists()

    press(app, ADD)
    assert len(open_workspace().dataset().messages) == 3
    assert "the workspace (real)" in words(app)
    assert ADD not in buttons(app)
    assert any(label.startswith(writing_button) for label in buttons(app))


@pytest.mark.parametrize("is_uploaded", [True, False], ids=["uploads", "beacon app PATH"])
def test_adding_a_preview_keeps_the_event_page_on_its_event(start_app, is_uploaded):
    if is_uploaded:
        app = upload(three_events())
    else:
        start_app(three_events())
        app = visit("data")
    assert title(go(app, "event")) == "SAT 111 / SAT 222"
    sound(app.selectbox(key="event_picker").select_index(1).run())
    assert title(app) == "SAT 5 / SAT 6"

    press(app, ADD)
    assert title(app) == "SAT 5 / SAT 6"
    assert app.query_params["event"] == SECOND
    app.text_input(key="analyst").input("A")
    press(app, "Watch")
    assert open_workspace().store.decisions.read()["event_id"].tolist() == [SECOND]


def test_the_files_of_the_command_are_added_with_its_radius(start_app):
    start_app(three_events(), "--radius", "25")
    press(visit("queue"), ADD)
    assert open_workspace().dataset().messages["radius"].tolist() == [25, 25, 25]


def test_a_file_that_is_skipped_while_adding_is_reported_on_the_data_page():
    app = press(go(upload([*three_events(), "hello"]), "queue"), ADD)
    assert title(app) == "Data"
    assert "Skipped: 1" in words(app)
    assert len(open_workspace().dataset().messages) == 3


def test_a_budget_applied_on_a_preview_is_only_a_view(start_app):
    start_app(three_events())
    app = visit("budget", part="At one horizon", k=5.0, daily=3000)
    assert budget_of(press(app, "Apply 150 a day to the queue")) == 150
    assert not paths.workspace_file().exists()


def test_a_budget_applied_on_the_demo_is_the_demos():
    app = visit("budget", part="At one horizon", k=5.0, daily=3000)
    press(app, "Apply 150 a day to the queue, for the demo")
    assert open_demo().settings.reviews_a_day == 150
    assert open_workspace().settings == Settings()


def test_a_policy_applied_on_the_demo_is_the_demos():
    app = visit("policy")
    app.select_slider(key="threshold").set_value(1e-5)
    sound(app.select_slider(key="commit_hours").set_value(48.0).run())
    press(app, "Apply for the demo")
    assert open_demo().settings.red_pc == 1e-5
    assert open_demo().settings.deadline_hours == 48
    assert open_workspace().settings == Settings()


def test_settings_on_the_demo_are_the_demos_unless_the_workspace_is_chosen():
    app = visit("settings")
    assert "demo's own settings" in words(app)
    app.number_input(key="demo setting reviews_a_day").set_value(9)
    app.text_input(key="demo setting red_pc").set_value("1e-3")
    press(app, "Save settings")
    assert open_demo().settings.reviews_a_day == 9
    assert open_workspace().settings == Settings()

    sound(app.segmented_control(key="of").set_value("Workspace").run())
    assert "These are the team's" in words(app)
    assert app.number_input(key="setting reviews_a_day").value == Settings().reviews_a_day
    app.number_input(key="setting reviews_a_day").set_value(31)
    press(app, "Save settings")
    assert open_workspace().settings.reviews_a_day == 31
    assert open_workspace().settings.red_pc == Settings().red_pc
    assert open_demo().settings.reviews_a_day == 9


def test_resetting_the_demo_deletes_its_work_and_leaves_the_teams(present):
    present.receive(*three_events())
    present.decide("watch", f"event_id == '{FIRST}'")
    present.change_settings(reviews_a_day=31)
    assert "Delete them" not in buttons(visit("data"))

    open_demo().change_settings(reviews_a_day=9)
    app = visit("event", data_kind=DataChoice.DEMO, analyst="A")
    press(press(app, "Take"), "Watch")
    press(go(app, "handover"), "Mark as handed over")
    log = open_demo().store.decisions
    assert [len(log.read()), len(log.remarks()), log.count_handovers()] == [1, 1, 1]

    press(go(app, "data"), "Delete them")
    assert app.toast[0].value == "The demo is as it was at the start."
    assert [len(log.read()), len(log.remarks()), log.count_handovers()] == [0, 0, 0]
    assert open_demo().settings == Settings()
    assert budget_of(go(app, "queue")) == Settings().reviews_a_day
    assert "used today" not in app.slider[0].label
    assert len(open_workspace().store.decisions.read()) == 1
    assert open_workspace().settings.reviews_a_day == 31
    assert open_workspace().settings.red_pc == Settings().red_pc
