import shutil
import time

import pytest
import streamlit as st

from beacon_core import paths
from beacon_core.events.fleet import Satellite
from beacon_core.model.bundle import find_bundle
from beacon_core.service.access import SignIn
from beacon_core.service.context import open_workspace
from beacon_core.store.watcher_log import Feed, PullOutcome
from beacon_core.ui import access
from tests.pages.driving import budget_of, finished, open_events, press, visit, words
from tests.servers import Webhook, answering
from tests.support import SIGN_IN, as_files, cdm, soon, summary, utc


@pytest.fixture(autouse=True)
def two_reds():
    written, tca = soon(hours=-1), soon(days=3)
    open_workspace().import_files(
        as_files(cdm(3e-4, written, tca), cdm(3e-4, written, tca, (5, 6)), summary(3e-4, written, tca, (7, 8)))
    )


def test_the_queue_opens_on_the_fleet_and_counts_the_reds_that_it_hides():
    open_workspace().save_fleet((Satellite("222"),))
    app = visit("queue")
    assert app.dataframe[0].value["objects"].tolist() == ["SAT 222 / SAT 111"]
    assert "1 red from full messages] The fleet's view hides 2 events of other objects, 2 of them red" in words(app)
    assert "Data last arrived 0 h" in words(app)
    assert open_events(press(app, "Show them")) == 3


def test_settings_show_the_last_pulls_or_how_to_get_an_account():
    assert "free account" in words(visit("settings", section="Feed"))
    pulls = open_workspace().store.pulls
    pulls.finish(
        pulls.begin(Feed.CDM, "", utc(soon(hours=-1))), PullOutcome.OUTAGE, 0, "Space-Track answered with HTTP 503."
    )
    assert "HTTP 503" in words(visit("settings", section="Feed"))
    assert visit("settings", section="Fleet").button[0].label == "Save the fleet"


def test_settings_send_a_test_and_escalate_tells_someone_at_once(monkeypatch):
    with answering(Webhook()) as hook:
        monkeypatch.setenv("BEACON_NOTIFY", f"json://127.0.0.1:{hook.port}/t0ps3cret")
        option = st.get_option
        monkeypatch.setattr(st, "get_option", lambda name: 8777 if name == "server.port" else option(name))
        hook.is_up = False
        assert "did not take the test" in words(press(visit("settings", section="Alerts"), "Send a test"))
        hook.is_up = True
        shown = words(press(visit("settings", section="Alerts"), "Send a test"))
        assert "took the test" in shown
        assert "t0ps3cret" not in shown
        app = visit("event")
        app.text_input(key="analyst").input("A")
        finished(press(app, "Escalate"))
    assert [post["title"] for post in hook.posts] == ["BEACON: Test", "BEACON: Escalated"]
    assert all("http://localhost:8777/" in post["message"] for post in hook.posts)


def test_take_note_hand_over_and_accept():
    app = visit("event", analyst="A")
    assert "Taken by A" in words(press(app, "Take"))
    assert "The note field is empty" in press(app, "Add note").toast[-1].value
    app = visit("handover", analyst="A", shift_note="Two reds open")
    assert "by A, and is not yet accepted. **Shift note:** Two reds open" in words(press(app, "Mark as handed over"))
    assert "accepted by B" in words(press(visit("handover", analyst="B"), "Accept"))


def test_a_button_that_was_drawn_for_an_analyst_does_nothing_once_they_may_only_view(monkeypatch):
    claims = {"is_logged_in": True, "email": "kim@example.org", "email_verified": True, "iat": time.time()}
    monkeypatch.setattr(access, "visitor", lambda: access.Visitor(SignIn.from_environment(SIGN_IN), claims))
    app = visit("event")
    claims["email"] = "viewer@example.org"
    assert "You may view, but not change anything" in words(press(app, "Dismiss"))
    assert open_workspace().store.decisions.read().empty


def test_a_viewers_budget_and_model_are_only_a_view(monkeypatch):
    claims = {"is_logged_in": True, "email": "viewer@example.org", "email_verified": True, "iat": time.time()}
    monkeypatch.setattr(access, "visitor", lambda: access.Visitor(SignIn.from_environment(SIGN_IN), claims))
    assert budget_of(visit("queue").slider(key="budget").set_value(3).run()) == 3
    assert "Model simulated" in words(visit("model").selectbox(key="model for final risk").select("simulated").run())
    assert (open_workspace().settings.reviews_a_day, open_workspace().settings.model) == (20, None)


@pytest.mark.parametrize(("hours_ago", "is_let_in"), [(11.9, True), (12.1, False)])
def test_a_sign_in_lasts_twelve_hours(monkeypatch, hours_ago, is_let_in):
    claims = {"is_logged_in": True, "email": "kim@example.org", "email_verified": True}
    claims["iat"] = time.time() - 3600 * hours_ago
    monkeypatch.setattr(access, "visitor", lambda: access.Visitor(SignIn.from_environment(SIGN_IN), claims))
    assert ("Sign in to see" in words(visit("queue"))) != is_let_in


def test_without_a_usable_model_the_pages_go_by_pc_and_another_can_be_chosen():
    (shutil.copytree(find_bundle("esa"), paths.saved_models() / "own") / "card.json").unlink()
    open_workspace().change_settings(model="own")
    queue = visit("queue")
    assert "3 reds need a decision" in words(queue)
    assert "base rate" not in words(queue)
    for page in ("queue", "handover", "track_record"):
        assert "There is no usable model, so the queue goes by Pc" in words(visit(page))
    assert "Status: watch" in words(press(visit("event", analyst="A"), "Watch"))
    press(visit("model").selectbox(key="model for final risk").select("esa").run(), "Use esa for the whole team")
    assert "usable model" not in words(visit("queue"))
