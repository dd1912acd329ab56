"""What is set aside, and what never is."""

import io
from dataclasses import replace

import pandas as pd
import pytest

from beacon_core.service import decisions
from beacon_core.triage import budget
from beacon_core.triage.decisions import RemarkKind
from tests.support import SLOW, Analyst, AnalystInMemory, apart, beacon, by_case, cdm

FAR = {"SAT2_X": 7009, "MISS_DISTANCE": 9000}
ROUTINE = "".join(cdm(1e-25, f"2025-02-{day}T00:00:00", "2025-03-03T00:00:00", **FAR) for day in (25, 26, 27, 28))


@pytest.fixture(scope="module")
def lenient_model(esa_model):
    """A model whose floor is above every score, so that only the rules keep an event out of it."""
    return replace(esa_model, version="lenient", predictor=replace(esa_model.predictor, floors=[99.0] * 8))


def test_a_plain_green_is_set_aside_takes_no_review_and_comes_back_with_its_next_message(in_memory):
    in_memory.receive(ROUTINE)
    routine = budget.mark_review(in_memory.queue(), 99)
    assert routine["set_aside"].item()
    assert not routine["review"].item()
    in_memory.receive(cdm(5e-6, "2025-03-01T05:00:00", "2025-03-03T00:00:00"))
    risen = budget.mark_review(in_memory.queue(), 99)
    assert not risen["set_aside"].item()
    assert risen["review"].item()


# A message, and whether its event is set aside.
ONE_MESSAGE = {
    "green": (cdm(1e-25, **FAR), True),
    "yellow": (cdm(2e-7, **{"COMMENT HBR": "0.2 [m]"}), False),
    "red": (cdm(6e-4), False),
    "no Pc": (cdm(None, **FAR, **{"COMMENT HBR": None}), False),
    "placeholder": (cdm(1e-25, SAT2_CT_T=4e15, **FAR), False),
    "own Pc worse": (cdm(1e-9, **{"COMMENT HBR": "1 [m]"}), False),
    "candidate": (cdm(1e-25, SAT1_EPHEMERIS_NAME="a_special", **FAR), False),
    "doubtful": (cdm(1e-9, **SLOW), False),
    "no chance": (cdm(1e-25, tca="2025-03-01T08:00:00", **FAR), False),
}


@pytest.fixture(scope="module")
def of_one_message(lenient_model):
    analyst = AnalystInMemory(lenient_model)
    analyst.receive(*apart([message] for message, _ in ONE_MESSAGE.values()))
    return by_case(analyst.queue())


@pytest.mark.parametrize(("case", "name"), list(enumerate(ONE_MESSAGE)))
def test_only_a_plain_green_is_ever_set_aside(of_one_message, case, name):
    _, is_aside = ONE_MESSAGE[name]
    assert of_one_message[case]["set_aside"].item() == is_aside


def test_an_event_that_was_red_is_not_set_aside(lenient_model):
    lenient = AnalystInMemory(lenient_model)
    lenient.receive(cdm(6e-4), cdm(1e-25, "2025-03-01T05:00:00", **FAR))
    assert lenient.event()["band"] == "green"
    assert not lenient.event()["set_aside"]


def test_an_event_that_is_reopened_or_taken_is_not_set_aside(lenient_model):
    lenient = Analyst(lenient_model)
    lenient.receive(cdm(1e-25, **FAR), cdm(1e-25, pair=(5, 6), **FAR))
    lenient.decide("dismiss", "t_id == '111'")
    lenient.receive(cdm(2e-8, "2025-03-01T05:00:00", **FAR))
    screen = lenient.open_queue()
    decisions.remark(screen, decisions.on_screen(screen, screen.table().query("t_id == '5'")), RemarkKind.TAKE, "")
    queue = lenient.queue().set_index("t_id")
    assert queue["status"]["111"] == "reopened"
    assert queue["below_floor"].all()
    assert not queue["set_aside"].any()


def test_the_command_lists_them_and_says_how_many(capsys, tmp_path):
    (tmp_path / "a.kvn").write_text(ROUTINE + cdm(3e-4, pair=(5, 6)))
    _, output, said = beacon(capsys, "score", tmp_path / "a.kvn")
    assert pd.read_csv(io.StringIO(output))["set_aside"].tolist() == [False, True]
    assert "1 set aside; in tests, at most 1 in 10 events that ended high-risk stood this low" in said
