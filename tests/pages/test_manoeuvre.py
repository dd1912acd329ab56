import pytest

from beacon_core.service.context import open_workspace
from tests.pages.driving import buttons, field, go, metric, press, sound, visit, words
from tests.support import HOSTILE, cdm, read, soon, summary


def test_a_picked_burn_goes_on_record_and_through_its_stages(present):
    present.receive(cdm(6e-4, soon(hours=-1), soon(hours=60)))
    app = visit("manoeuvre")
    assert "**SAT 111 has 1 red" in words(app)
    assert "cannot be flown: the satellite's least" in words(sound(app.number_input("burn_cm_s").set_value(0.1).run()))
    sound(app.number_input("burn_cm_s").set_value(2.5).run())
    app.text_input("analyst").set_value("Kim")
    field(app, "About this burn").set_value("agreed")
    # A size that comes with the click has had no verdict shown.
    app.number_input("burn_cm_s").set_value(3.0)
    assert "has just changed" in words(press(app, "Record the burn"))
    said = words(press(app, "Record the burn"))
    assert "Burn planned: SAT 111, 3 cm/s forward" in said
    assert "Once screened: Keep to the plan" in said
    assert "Record the burn" not in buttons(app)
    press(app, "Mark screened")
    assert metric(go(app, "event"), "Wait or act") == "Keep to the plan"
    assert "Kim: agreed" in words(app)
    row = visit("queue", view="Decided").dataframe[0].value.iloc[0]
    assert list(row["band"]) == ["red", "Burn screened"]
    assert row["pc_with_plan"] < 3e-6
    assert visit("policy", part="Monthly review").dataframe[-2].value["Stage"].tolist() == ["screened"]
    assert "smallest burn" in words(press(go(app, "manoeuvre"), "Drop the burn"))


def test_a_failed_plan_leads_the_page_and_is_replaced_in_one_write(present):
    tca = soon(hours=60)
    present.receive(cdm(6e-4, soon(hours=-1), tca))
    present.burn(soon(hours=59.9), 0.005)
    app = visit("manoeuvre", analyst="Kim")
    assert app.error[0].value.startswith("**Change the plan")
    assert "Once screened: Change the plan" in words(app)
    press(app, "Record in its place")
    assert [burn.stage for burn in present.open_queue().burns] == ["dropped", "planned"]
    assert not app.error


def test_one_click_attaches_an_ephemeris_and_its_name_stays_text(present):
    written, tca, name = soon(hours=-1), soon(hours=60), f"a_special {HOSTILE.replace('=', '')}"
    present.receive(cdm(6e-4, written, tca), cdm(1e-9, written, tca, SAT1_EPHEMERIS_NAME=name))
    present.burn(soon(hours=20), 0.02)
    app = visit("manoeuvre", analyst="Kim")
    assert not any("**bold**" in label for label in buttons(app))
    assert "submit it again as Operational" in words(press(app, "a\\_special"))
    assert "Operational" not in words(press(app, "a\\_special")).partition("Once screened")[0]


def test_the_notification_waits_for_a_burn_and_an_originator(present):
    present.receive(cdm(6e-4, soon(hours=-1), soon(hours=60)))
    assert "Record one first" in words(visit("manoeuvre"))
    present.burn(soon(hours=20), 0.02)
    assert "Set it in Settings" in words(visit("manoeuvre"))
    settings = visit("settings")
    settings.text_input("setting originator").set_value("ACME")
    press(settings, "Save settings")
    assert open_workspace().settings.originator == "ACME"
    assert "Notification (OPM)" in [each.label for each in visit("manoeuvre").get("download_button")]


def test_the_other_operators_promise_is_recorded(present):
    present.receive(cdm(6e-4, soon(hours=-1), soon(hours=60)))
    said = words(press(visit("manoeuvre", analyst="Kim"), "Record their burn"))
    assert "Burn planned: SAT 222, no time on record" in said
    assert "Check the plan" in said


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (summary(3e-4, soon(hours=-1), soon(hours=60)), "lacks the states"),
        (cdm(6e-4, soon(hours=-1), soon(hours=60), SAT1_MANEUVERABLE="NO"), "cannot manoeuvre"),
        (cdm(6e-4, soon(hours=-1), soon(hours=3)), "TCA is too near"),
        (cdm(1e-9, soon(hours=-1), soon(hours=60)), "has no red"),
        (cdm(6e-4), "only a preview"),
        ("event_id,time_to_tca,risk\n1,3,-3\n", "No open event names its satellite"),
        ("event_id,time_to_tca,risk,t_id\n1,3,-3,5\n", "lacks the states"),
    ],
    ids=range(7),
)
def test_without_a_burn_to_offer_it_says_why(launch, content, said):
    launch(read(content))
    assert said in words(visit("manoeuvre"))


def test_the_satellites_tab_obeys_the_search():
    assert visit("queue", view="Satellites", search="BIRCH").dataframe[0].value["satellite"].tolist() == ["SIM-BIRCH"]
