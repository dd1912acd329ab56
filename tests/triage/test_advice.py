import numpy as np
import pytest

from beacon_core.service.event import assess, event_detail
from beacon_core.triage.assessment import Advice, expected_messages
from beacon_core.triage.reasons import why_above
from tests.support import cdm


def test_messages_are_expected_at_the_series_own_gap_until_the_deadline():
    assert expected_messages(np.array([2.0]), 1.5, 1).days == pytest.approx([4 / 3, 1])
    assert expected_messages(np.array([4, 3.5, 3.49, 3, 2.5]), 2.5, 1).days == pytest.approx([2, 1.5, 1])
    assert len(expected_messages(np.array([1.2]), 1.1, 1).days) == 0


@pytest.mark.parametrize(
    ("pc", "chance", "advice"),
    [(6e-4, 0.1, Advice.WAIT), (6e-4, 0.6, Advice.PLAN), (6e-4, np.nan, Advice.WAIT), (1e-25, 0.02, Advice.WATCH)],
)
def test_the_advice_follows_the_chance_of_ending_red(in_memory, pc, chance, advice):
    in_memory.receive(cdm(pc, **({} if pc > 1e-4 else {"SAT2_X": 7009, "MISS_DISTANCE": 9000})))
    event = in_memory.queue().assign(probability_red=chance).iloc[0]
    assert assess(in_memory.open_queue(), event, "latest").situation.advice is advice


@pytest.mark.parametrize(
    ("first", "second", "why", "has_inputs"),
    [
        ((3e-4, "03-05"), (5e-5, "03-05"), "by rule: it is red, with more time left, and the other is", False),
        ((2e-4, "03-02"), (9e-4, "03-03"), "both are red and due, and its deadline is 1 d 00 h sooner", False),
        ((9e-4, "03-04"), (2e-4, "03-07"), "by its chance of ending red", True),
        ((5e-5, "03-04"), (2e-7, "03-04"), "by its chance, ", True),
        ((5e-5, "04-04"), (2e-5, "04-04"), "by its Pc: 5.0e-05 against 2.0e-05", False),
    ],
)
def test_why_one_event_is_above_another(in_memory, first, second, why, has_inputs):
    pairs = {(1, 2): first, (3, 4): second}
    in_memory.receive(*(cdm(pc, tca=f"2025-{day}T00:00:00", pair=pair) for pair, (pc, day) in pairs.items()))
    screen = in_memory.open_queue()
    upper, lower = (event for _, event in screen.table().iterrows())
    found = why_above(
        upper, lower, (event_detail(screen, upper, "latest"), event_detail(screen, lower, "latest")), "model"
    )
    assert upper["t_id"] == "1", found
    assert why in found.sentence, found
    assert bool(found.inputs) == has_inputs, found


def test_a_lower_pc_is_never_given_as_the_reason_for_a_higher_place(in_memory):
    in_memory.receive(cdm(1.1e-4, tca="2025-03-03T08:00:00", pair=(1, 2)), cdm(5e-2, tca="2025-03-06T00:00:00"))
    screen = in_memory.open_queue()
    upper, lower = (event for _, event in screen.table().iterrows())
    found = why_above(
        upper, lower, (event_detail(screen, upper, "latest"), event_detail(screen, lower, "latest")), "model"
    )
    assert (upper["t_id"], found.inputs[0][0]) == ("1", "time to closest approach (TCA)")
    assert "Pc" not in [words for words, *_ in found.inputs]
