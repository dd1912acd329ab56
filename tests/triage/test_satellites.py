"""Risk that adds up."""

import pandas as pd
import pytest

from beacon_core.events.fleet import Satellite
from beacon_core.triage import budget
from beacon_core.triage import queue as queues
from beacon_core.triage.satellites import by_satellite
from tests.support import cdm, queue_of, read, utc

PCS = (3e-5, 5e-5, 7e-5, 6e-5, 4e-5, 2e-5)


def passes(pcs, created="2025-03-01T00:00:00", minutes_apart=96):
    tcas = pd.date_range("2025-03-04 03:00", periods=len(pcs), freq=f"{minutes_apart}min")
    pairs = [(111, 222), (222, 111)] * len(pcs)
    return [cdm(pc, created, tca.isoformat(), pair) for pc, tca, pair in zip(pcs, tcas, pairs, strict=False)]


def under_review(analyst):
    return budget.mark_review(analyst.queue(), 0).query("review")


def test_the_worst_of_passes_that_add_up_to_red_is_under_review_and_says_why(in_memory):
    in_memory.receive(*passes(PCS), cdm(9e-5, pair=(5, 6)))
    (row,) = under_review(in_memory).to_dict("records")
    assert (row["rank"], row["band"], row["pc"]) == (1, "yellow", pytest.approx(7e-5))
    assert row["flags"].startswith("worst of 6 passes, red together up to 2.7e-04")
    assert in_memory.queue()["flags"].str.contains("6 passes").sum() == 6
    assert in_memory.handover().section("action")["event_id"].isin([row["event_id"]]).any()


@pytest.mark.parametrize(
    ("pcs", "minutes_apart", "rules"),
    [((4e-5, 5e-5), 96, ["", ""]), ((3e-4, 5e-5), 96, ["red", ""]), ((7e-5, 5e-5), 8 * 24 * 60, ["", ""])],
    ids=["the sum is yellow", "one is red", "a week apart"],
)
def test_other_passes_force_no_review(esa_model, pcs, minutes_apart, rules):
    created = ["2025-03-01T00:00:00", "2025-03-09T00:00:00" if minutes_apart > 96 else "2025-03-01T00:00:00"]
    messages = [passes(pcs, written, minutes_apart)[place] for place, written in enumerate(created)]
    assert queue_of(read(*messages).messages, esa_model)["rule"].tolist() == rules


def test_a_pass_that_is_over_leaves_the_sum(in_memory):
    in_memory.receive(*passes((7e-5, 5e-5, 4e-5), minutes_apart=2 * 24 * 60))
    in_memory.time = "2025-03-04 04:00"
    assert in_memory.queue()["passes_pc"].tolist() == pytest.approx([9e-5] * 2)


def test_a_dismissal_holds_only_if_its_author_saw_the_red_sum(analyst):
    analyst.receive(*passes((7e-5, 2e-5)))
    analyst.decide("dismiss")
    analyst.receive(passes((7e-5, 6e-5), "2025-03-01T05:00:00")[1])
    assert "its pair's passes now add up to 1.3e-04" in under_review(analyst)["reason"].tolist()
    analyst.time = "2025-03-01 07:00"
    analyst.decide("dismiss")
    assert under_review(analyst).empty


@pytest.mark.parametrize("first", [(9e-5, 2e-5), (1.1e-4,)])
def test_a_dismissed_red_sum_reopens_when_it_has_grown_tenfold(in_memory, first):
    in_memory.receive(*passes(first))
    in_memory.decide("dismiss")
    in_memory.receive(*passes([8e-5] * 4)[2:])
    assert under_review(in_memory).empty
    in_memory.receive(*passes([8e-5] * 16)[4:])
    assert under_review(in_memory)["status"].tolist() == ["reopened"]


def test_a_satellite_has_one_row_by_its_number_which_shows_an_overdue_red(in_memory):
    in_memory.receive(cdm(5e-3, tca="2025-03-01T18:00:00"), cdm(1e-9, pair=(111, 7), SAT1_OBJECT_NAME=None))
    screen = in_memory.open_queue()
    (row,) = by_satellite(screen.table(), screen.ranking().satellites, screen.now).to_dict("records")
    assert (row["satellite"], row["events"], row["next_deadline"]) == ("SAT 111", 2, utc("2025-02-28 18:00"))


def test_one_row_a_satellite_by_total_pc(in_memory):
    in_memory.change_settings(fleet=tuple(Satellite(number) for number in "1234"))
    in_memory.receive(
        cdm(9e-5, pair=(1, 11)), cdm(9e-5, tca="2025-03-03T00:00:00", pair=(1, 12)), cdm(1e-4, pair=(2, 13))
    )
    in_memory.receive(cdm(1e-6, pair=(1, 4)), cdm(None, pair=(3, 14), **{"COMMENT HBR": None}))
    screen = in_memory.open_queue()
    rows = by_satellite(screen.table(), screen.ranking().satellites, screen.now).set_index("satellite")
    assert rows.index.tolist() == ["SAT 1", "SAT 2", "SAT 4", "SAT 3"]
    assert rows.loc["SAT 1"].tolist() == [
        3,
        0,
        0,
        pytest.approx(1.81e-4),
        utc("2025-03-02"),
        pytest.approx(1.81e-4),
        "1",
    ]
    assert rows.loc["SAT 3", "unknown"] == 1
    assert pd.isna(rows.loc["SAT 3", "summed_pc"])
    assert [len(queues.of_satellites(screen.table(), [name])) for name in rows.index] == rows["events"].tolist()
