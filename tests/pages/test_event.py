import re

import pytest

from tests.pages.driving import metric, visit, words
from tests.support import HOSTILE, SLOW, cdm, load, read, soon, summary

CARDS = ["Deadline in", "Wait or act", "Who can move"]


def event(launch, *contents, **choices):
    launch(read(*contents))
    return visit("event", **choices)


def sentence(app):
    return re.sub(r"\\(.)|:gray\[\]", r"\1", next(each.value for each in app.markdown if each.value.startswith("**")))


def test_the_demos_red_answers_in_order_and_shows_everything():
    app = visit("event", event="SIM59-00642")
    assert re.fullmatch(
        r"\*\*Red at .*, with .* to the deadline: .*; only the primary can manoeuvre\.\*\*", sentence(app)
    )
    assert [each.label for each in app.metric][1:4] == CARDS
    assert "The smallest burn of SIM-ROWAN that clears its 2 reds is" in words(app)
    assert len(app.get("plotly_chart")) == 2
    assert len(words(app).split()) < 250
    assert "middle 80% of the model's members" in words(visit("event", event="SIM59-00642", tab="Chance"))
    objects = visit("event", event="SIM59-00642", tab="Objects").table[0].value
    app = visit("event", event="SIM59-00642", tab="Messages", received=True)
    assert app.dataframe[0].value["Series"].str.contains("SPECIAL").tolist() == [False, True]
    assert {"Operator", "Can manoeuvre", "Orbit fit", "Radius"} <= set(objects.index)
    assert "CONJUNCTION_ID = SIM59-00642" in app.code[-1].value


@pytest.mark.parametrize(
    ("changes", "hours", "advice"),
    [
        ({"pc": 6e-4}, 80, "Wait and prepare"),
        ({"pc": 6e-4}, 26, "Decide now"),
        ({"pc": 6e-4}, 5, "Decide now"),
        ({"pc": 1e-30, "SAT2_X": 7009, "MISS_DISTANCE": 9000}, 60, "No action"),
        ({"pc": 1e-9, **SLOW}, 60, "Ask for data"),
        ({"pc": 1e-9, "COMMENT HBR": "1 [m]"}, 26, "Ask for data"),
        ({"pc": 1e-30, "SAT2_X": 7009, "MISS_DISTANCE": 9000, "SAT1_EPHEMERIS_NAME": "a_special"}, 60, "Ask for data"),
        ({"pc": 6e-4, "SAT1_MANEUVERABLE": "NO"}, 60, "Call the other operator"),
        ({"pc": 6e-4, "SAT1_MANEUVERABLE": "NO", "SAT2_OBJECT_TYPE": "DEBRIS"}, 60, "Prepare for the pass"),
        ({"pc": 1e-14, "SAT2_CT_T": 4e15}, 60, "Ask for data"),
    ],
)
def test_wait_or_act(launch, changes, hours, advice):
    assert metric(event(launch, cdm(created=soon(hours=-1), tca=soon(hours=hours), **changes)), "Wait or act") == advice


def test_a_quality_flag_shows_beside_the_band_in_the_queue_too(launch):
    app = event(launch, cdm(1e-9, soon(hours=-1), soon(hours=60), **SLOW))
    assert "doubtful" in app.metric[0].label
    assert list(visit("queue").dataframe[0].value["band"][0]) == ["green", "doubtful", "Next in line"]


def test_a_governing_pc_is_shown_with_its_own_age_and_figures(launch):
    tca = soon(days=4)
    older = cdm(4e-7, soon(hours=-20, minutes=-1), tca)
    app = event(launch, older, cdm(1e-14, soon(hours=-2), tca, SAT2_CT_T=4e15, MISS_DISTANCE=5000, SAT2_X=7005))
    assert app.metric[0].value == "4.0e-07"
    assert metric(visit("event", tab="Miss"), "Miss distance") == "100 m"
    assert "From an older message of 20 h" in words(app)
    assert "means nothing" not in words(app)


def test_the_page_shows_both_pcs_and_why(launch, reference):
    launch(load((reference / "cdm" / "nasa_real").glob("000035946_conj_000030648*")))
    app = visit("event")
    assert app.metric[0].value == "1.5e-04"
    assert re.search(r"assumes straight lines.*Stated 4\.5e-23.*3D 1\.5e-04", words(app), re.S)
    assert "000035946" in visit("event", tab="Messages", received=True).code[-1].value


@pytest.mark.parametrize(
    "content", ["event_id,time_to_tca,risk\n1,3,-3\n", summary(3e-4, soon(hours=-1), soon(hours=60))]
)
def test_a_message_without_states_has_no_empty_card(launch, content):
    app = event(launch, content)
    assert [each.label for each in app.metric][1:3] == CARDS[:2]
    assert not {"none", "not given", "not known", ""} & {each.value.lower() for each in app.metric}
    assert "The smallest burn" not in words(app)


def test_an_operators_text_stays_text(launch):
    described = {"SAT2_OPERATOR_ORGANIZATION": HOSTILE.replace("=", ""), "SAT2_MANEUVERABLE": "YES"}
    app = event(launch, cdm(1e-9, soon(hours=-1), soon(hours=60), **described))
    rendered = " ".join(
        [*(each.value for each in app.caption), *visit("event", tab="Objects").table[0].value["Secondary"]]
    )
    assert rendered.count("bold") == 1
    assert "**bold**" not in rendered
    assert "![" not in rendered
    (card,) = (each.proto.body for each in app.get("html") if "Its operator" in each.proto.body)
    assert "&lt;img src" in card
    assert "<img" not in card


def test_nobody_is_told_to_wait_for_a_series_that_has_stopped(launch):
    app = event(launch, cdm(6e-4, soon(hours=-30), soon(hours=60)))
    assert metric(app, "Wait or act") == "Decide now"
    assert "has stopped sending" in sentence(app)
    assert "chance of ending" not in words(app)


def test_a_quality_flag_in_a_milder_series_is_not_lost(launch):
    written, tca = soon(hours=-1), soon(hours=60)
    other = cdm(2e-9, written, tca, ORIGINATOR="BETA", SAT2_X=7009, MISS_DISTANCE=9000)
    assert "doubtful" in event(launch, cdm(1e-9, written, tca, **SLOW), other).metric[0].label


def test_a_past_event_in_files_says_so_first(launch):
    assert sentence(event(launch, cdm(6e-4))).startswith("**TCA has passed.")
