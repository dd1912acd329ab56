from beacon_core.events.fleet import Satellite
from beacon_core.service.context import open_workspace
from tests.pages.driving import press, sound, visit, words
from tests.support import as_files, cdm, read, soon


def test_it_opens_on_the_present_settings_and_only_the_button_changes_them(reference):
    open_workspace().import_files([reference / "nasa_series" / name for name in ("hubble.csv.gz", "icesat2.csv.gz")])
    app = sound(visit("policy").selectbox(key="of_satellite").select("20580").run())
    assert "at 1e-04 and 24 hours you would have burnt 5 times in 9.9 years, or 0.5 a year" in words(app)
    assert "remove 74%" in words(app)
    assert "equals ours only at 24 hours" in words(app)
    assert app.dataframe[0].value["fate"].tolist() == ["late"] * 4 + ["needless"] * 4 + ["too old to act on"] * 2
    app.select_slider(key="threshold").set_value(1e-5)
    assert "burnt 48 times" in words(sound(app.select_slider(key="commit_hours").set_value(48.0).run()))
    assert open_workspace().settings.red_pc == 1e-4
    press(app, "Apply for the team")
    assert (open_workspace().settings.red_pc, open_workspace().settings.deadline_hours) == (1e-5, 48)


def test_apply_says_what_it_does_to_the_lead():
    open_workspace().import_files(as_files(cdm(3e-4)))
    app = sound(visit("policy").select_slider(key="commit_hours").set_value(6.0).run())
    assert "The lead from a decision to its burn goes from 8 h to 5 h" in words(app)
    open_workspace().change_settings(lead_hours=12)
    assert "The lead is 12 h, so the deadline is 13 h before TCA" in words(sound(app.run()))


def test_the_first_run_shows_the_demos_past_whose_events_open():
    app = visit("policy")
    assert all(part in words(app) for part in ("Simulated", "too short", "reviews a day", "in all"))
    event_id = next(name for name in app.dataframe[0].value["event_id"] if name.startswith("SIM60"))
    page = visit("event", event=event_id, tab="Messages", received=True)
    assert "TCA has passed" in words(page)
    assert f"CONJUNCTION_ID = {event_id}" in page.code[-1].value


def test_without_a_finished_event_it_says_what_to_do(launch):
    launch(read(cdm(3e-4, soon(hours=-1), soon(days=2))))
    assert "No event is over yet" in words(visit("policy"))


def test_a_satellites_own_policy_is_shown_and_never_applied_to_the_team():
    open_workspace().save_fleet((Satellite("111", red_pc=3e-5, deadline_hours=30),))
    open_workspace().import_files(as_files(cdm(3e-4), cdm(3e-4, pair=(5, 6))))
    app = visit("policy")
    assert "limits of their own" in words(app)
    assert "at 3e-05 and 30 hours" in words(sound(app.selectbox(key="of_satellite").select("SAT 111").run()))
    assert [button.disabled for button in app.button if button.label.startswith("Apply")] == [True]
    assert "at 1e-04 and 24 hours" in words(sound(app.selectbox(key="of_satellite").select("SAT 5").run()))


def test_it_says_how_many_open_reds_a_higher_limit_would_calm(analyst):
    analyst.time = soon(minutes=-1)
    analyst.receive(cdm(3e-4), *(cdm(pc, soon(hours=-1), soon(days=2), (1, n)) for n, pc in ((2, 5e-4), (3, 5e-3))))
    app = sound(visit("policy").select_slider(key="threshold").set_value(1e-3).run())
    assert "take 1 open event out of red" in words(app)


def test_the_satellites_tab_opens_on_finished_and_undated_events(launch):
    for loaded, first in (
        (read(cdm(3e-4)), "SAT 111"),
        (read("event_id,time_to_tca,pc,mission_id\n1,3,1e-4,7\n"), "Mission"),
    ):
        launch(loaded)
        assert visit("queue", view="Satellites").dataframe[0].value["satellite"].iloc[0].startswith(first)
