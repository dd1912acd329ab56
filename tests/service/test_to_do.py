"""The queue as a list that gets shorter: its budget, its notes, and what the handover says of it."""

import numpy as np
import pandas as pd
import pytest

from beacon_core.events.fleet import Satellite
from beacon_core.formatting import format_pc
from beacon_core.reports.handover import format_rows, to_html
from beacon_core.service.event import assess, event_detail
from beacon_core.service.next_due import describe_next_due
from beacon_core.triage.assessment import expected_messages
from beacon_core.triage.budget import count_forced, mark_review, views
from beacon_core.triage.decisions import describe_notes, recall_times
from tests.cases import at
from tests.support import cdm, summary


def test_an_event_that_reopens_on_the_day_it_was_decided_counts_once(in_memory):
    in_memory.receive(cdm(2e-4), cdm(2e-4, pair=(5, 6)))
    in_memory.decide("dismiss")
    in_memory.receive(cdm(3e-3, at(2)))
    assert in_memory.open_queue().reviews_used() == 1
    assert count_forced(in_memory.queue()) == 1
    assert sorted(views(mark_review(in_memory.queue(), 0))) == ["Decided", "To do"]


def test_public_reds_of_other_objects_take_no_slot(in_memory):
    in_memory.change_settings(fleet=(Satellite("5"),))
    in_memory.receive(summary(3e-4), cdm(2e-6, pair=(5, 6)))
    assert mark_review(in_memory.queue(), 1).query("t_id == '5'")["review"].item()


@pytest.mark.parametrize("decided", ["2025-03-01 06:00", "2025-03-02 20:00", "2025-03-03 02:00"])
def test_a_watched_event_comes_back_when_the_queue_says(in_memory, decided):
    in_memory.receive(cdm(3e-4))
    in_memory.time = decided
    in_memory.decide("watch")
    screen = in_memory.open_queue()
    due = recall_times(screen.table(), screen.now, screen.settings).item()
    assert f"a second look at SAT 111 / SAT 222, at {due:%Y-%m-%d %H:%M}" in describe_next_due(
        screen, mark_review(screen.table(), 9)
    )
    for minutes, is_back in ((-1, False), (1, True)):
        in_memory.time = f"{due + pd.Timedelta(minutes=minutes):%Y-%m-%d %H:%M}"
        assert in_memory.event()["recalled"] == is_back


def test_a_decision_without_a_note_keeps_the_last_one(analyst):
    analyst.receive(cdm(3e-4))
    analyst.decide("watch", note="tracking was asked for")
    analyst.time = "2025-03-03 07:00"
    analyst.decide("watch")
    assert describe_notes(analyst.handover().rows) == ["A: tracking was asked for"]
    assert analyst.context.store.decisions.read()["note"].tolist() == ["tracking was asked for", ""]


def test_the_handover_lists_undecided_reds_first_and_says_nothing_is_due_of_the_decided(in_memory):
    in_memory.receive(*(cdm(2e-4, pair=(number, 900)) for number in (1, 2, 3)))
    in_memory.time = "2025-03-04 00:00"
    in_memory.decide("dismiss", "t_id != '3'")
    in_memory.receive(cdm(7e-4, at(2), pair=(2, 900)), cdm(5e-4, at(2), pair=(1, 900)))
    handover = in_memory.handover()
    assert handover.sentence() == "1 red needs a decision."
    assert handover.undecided()["t_id"].tolist() == ["3"]
    decided = format_rows(handover, handover.decided())
    assert decided["Deadline in"].tolist() == ["", ""]
    assert decided["What changed"].str.contains("dismissed at").tolist() == [True, False]
    assert to_html(handover).count(b"dismissed at 2.0e-04, and has since risen to 7.0e-04") == 1
    assert "decide now" in sentence_of(in_memory, "3")
    assert "follow it to TCA" in sentence_of(in_memory, "1")


def sentence_of(analyst, number):
    table = analyst.queue()
    return assess(analyst.open_queue(), table[table["t_id"] == number].iloc[0]).situation.sentence()


def test_the_points_of_the_inputs_lead_from_a_typical_chance_to_the_events(in_memory):
    in_memory.receive(cdm(3e-4))
    event = in_memory.row()
    reasons = event_detail(in_memory.open_queue(), event, "latest").reasons
    start = event["probability"] - reasons["points"].sum()
    odds = [chance / (1 - chance) for chance in (start, event["probability"])]
    assert np.log(odds[1] / odds[0]) == pytest.approx(reasons["log_odds"].sum())
    assert (np.sign(reasons["points"]) == np.sign(reasons["log_odds"])).all()


@pytest.mark.parametrize("hours", [[0, 4, 8], [0, 8, 12, 16], [0, 8, 16, 20], [0, 8, 11, 16, 24], [0, 8, 16, 24, 72]])
def test_one_message_out_of_its_cycle_leaves_the_expected_gap(hours):
    days = 6 - np.array(hours) / 24
    assert np.diff(expected_messages(days, days.min(), 1).days) == pytest.approx(-1 / 3)


@pytest.mark.parametrize(
    ("pc", "text"),
    [
        (9.97e-5, "9.97e-05"),
        (9.9999e-5, "9.99e-05"),
        (1e-4, "1.0e-04"),
        (1.04e-4, "1.0e-04"),
        (10 ** np.log10(3e-4), "3.0e-04"),
        (3.188e-3, "3.2e-03"),
    ],
)
def test_a_pc_never_rounds_up_to_a_round_limit(pc, text):
    assert format_pc(pc) == text


def test_a_red_is_to_do_whatever_the_budget(in_memory):
    in_memory.receive(cdm(3e-4, pair=(1, 2)), cdm(3e-6, pair=(1, 3)))
    marked = mark_review(in_memory.queue(), 0)
    assert marked.set_index("band")["review"].to_dict() == {"red": True, "yellow": False}
