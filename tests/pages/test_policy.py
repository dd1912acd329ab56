from beacon_core.desk.desk import open_desk
from tests.pages.driving import press, sound, visit, words
from tests.support import cdm, load, read, soon


def test_it_opens_on_the_present_settings_and_only_the_button_changes_them(launch, reference):
    launch(load([reference / "nasa_series" / name for name in ("hubble.csv.gz", "icesat2.csv.gz")]))
    app = sound(visit("policy").selectbox(key="of_satellite").select("20580").run())
    assert "At 1e-04 and 24 hours you would have burnt 5 times in 9.9 years and removed 74%" in words(app)
    assert app.dataframe[0].value["fate"].tolist() == ["late"] * 4 + ["needless"] * 4
    app.select_slider(key="threshold").set_value(1e-5)
    assert "burnt 48 times" in words(sound(app.select_slider(key="commit_hours").set_value(48.0).run()))
    assert open_desk().settings.red_pc == 1e-4
    press(app, "Apply for the whole team")
    assert (open_desk().settings.red_pc, open_desk().settings.deadline_hours) == (1e-5, 48)


def test_the_first_run_shows_the_demos_past_whose_events_open():
    app = visit("policy")
    assert all(part in words(app) for part in ("Simulated", "too short", "reviews a day", "in all"))
    event_id = next(name for name in app.dataframe[0].value["event_id"] if name.startswith("SIM60"))
    page = visit("event", event=event_id, received=True)
    assert ("TCA has passed" in words(page), f"CONJUNCTION_ID = {event_id}" in page.code[0].value) == (True, True)


def test_without_a_finished_event_it_says_what_to_do(launch):
    launch(read(cdm(3e-4, soon(hours=-1), soon(days=2))))
    assert "No event is over yet" in words(visit("policy"))
