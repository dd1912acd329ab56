"""What is set aside, and what never is."""

import io
from dataclasses import replace

import pandas as pd
import pytest

from beacon_core.service import decisions
from beacon_core.triage import budget
from beacon_core.triage.decisions import RemarkKind
from tests.support import SLOW, Analyst, beacon, cdm

FAR = {"SAT2_X": 7009, "MISS_DISTANCE": 9000}
ROUTINE = "".join(cdm(1e-25, f"2025-02-{day}T00:00:00", "2025-03-03T00:00:00", **FAR) for day in (25, 26, 27, 28))


@pytest.fixture
def lenient(esa_model):
    """An analyst whose model's floor is above every score, so that only the rules keep an event out of it."""
    predictor = replace(esa_model.predictor, floors=[99.0] * 8)
    return Analyst(replace(esa_model, version="lenient", predictor=predictor))


def test_a_plain_green_is_set_aside_takes_no_review_and_comes_back_with_its_next_message(analyst):
    analyst.receive(ROUTINE)
    assert budget.mark_review(analyst.queue(), 99)[["set_aside", "review"]].to_numpy().tolist() == [[True, False]]
    analyst.receive(cdm(5e-6, "2025-03-01T05:00:00", "2025-03-03T00:00:00"))
    assert budget.mark_review(analyst.queue(), 99)[["set_aside", "review"]].to_numpy().tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("message", "is_aside"),
    [
        (cdm(1e-25, **FAR), True),
        (cdm(2e-7, **{"COMMENT HBR": "0.2 [m]"}), False),
        (cdm(6e-4), False),
        (cdm(None, **FAR, **{"COMMENT HBR": None}), False),
        (cdm(1e-25, SAT2_CT_T=4e15, **FAR), False),
        (cdm(1e-9, **{"COMMENT HBR": "1 [m]"}), False),
        (cdm(1e-25, SAT1_EPHEMERIS_NAME="a_special", **FAR), False),
        (cdm(1e-9, **SLOW), False),
        (cdm(1e-25, tca="2025-03-01T08:00:00", **FAR), False),
    ],
    ids=["green", "yellow", "red", "no Pc", "placeholder", "own Pc worse", "candidate", "doubtful", "no chance"],
)
def test_only_a_plain_green_is_ever_set_aside(lenient, message, is_aside):
    lenient.receive(message)
    assert lenient.event()["set_aside"] == is_aside


def test_an_event_that_was_red_is_not_set_aside(lenient):
    lenient.receive(cdm(6e-4), cdm(1e-25, "2025-03-01T05:00:00", **FAR))
    assert (lenient.event()["band"], lenient.event()["set_aside"]) == ("green", False)


def test_an_event_that_is_reopened_or_taken_is_not_set_aside(lenient):
    lenient.receive(cdm(1e-25, **FAR), cdm(1e-25, pair=(5, 6), **FAR))
    lenient.decide("dismiss", "t_id == '111'")
    lenient.receive(cdm(2e-8, "2025-03-01T05:00:00", **FAR))
    screen = lenient.open_queue()
    decisions.remark(screen, decisions.on_screen(screen, screen.table().query("t_id == '5'")), RemarkKind.TAKE, "")
    queue = lenient.queue().set_index("t_id")
    assert (queue["status"]["111"], queue["below_floor"].all(), queue["set_aside"].any()) == ("reopened", True, False)


def test_the_command_lists_them_and_says_how_many(capsys, tmp_path):
    (tmp_path / "a.kvn").write_text(ROUTINE + cdm(3e-4, pair=(5, 6)))
    _, output, said = beacon(capsys, "score", tmp_path / "a.kvn")
    assert pd.read_csv(io.StringIO(output))["set_aside"].tolist() == [False, True]
    assert "1 set aside; in tests, at most 1 in 10 events that ended high-risk stood this low" in said
