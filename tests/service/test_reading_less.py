"""After an import, the handover and the monthly review read only the events that changed, and miss nothing."""

import pandas as pd
import pytest

from beacon_core.service import event_cache
from beacon_core.service.past_events import monthly_review, open_past
from beacon_core.store.workspace import Workspace
from tests.cases import at
from tests.support import cdm

SINCE = "2025-03-01 12:00"


@pytest.fixture
def events_read(monkeypatch):
    """The second objects of all the events whose messages have been loaded."""
    found, load = set(), Workspace.load

    def recording(self, *arguments, **options):
        loaded = load(self, *arguments, **options)
        found.update(loaded.messages.get("c_id", ()))
        return loaded

    monkeypatch.setattr(Workspace, "load", recording)
    return found


@pytest.fixture
def busy(analyst):
    analyst.receive(*(cdm(2e-7, pair=(1, number)) for number in range(11, 16)))
    analyst.decide("dismiss", "c_id == '12'")
    analyst.time = "2025-03-02 06:00"
    return analyst


def test_the_handover_reads_only_the_event_that_changed(busy, events_read):
    assert busy.handover(SINCE).figures()["worsened"] == 0
    events_read.clear()
    busy.receive(cdm(3e-4, at(24), pair=(1, 12)))
    handover = busy.handover(SINCE)
    assert events_read == {"12"}
    assert handover.rows.set_index("c_name").loc["SAT 12", "change"] == "escalated, reopened"
    event_cache._cache.cache_clear()
    pd.testing.assert_frame_equal(handover.rows, busy.handover(SINCE).rows)


def test_an_event_that_came_in_the_period_is_new_even_if_it_is_the_only_one_read(busy):
    busy.handover(SINCE)
    busy.receive(cdm(3e-4, at(0), pair=(1, 20)))  # written before the period, but imported in it
    assert busy.handover(SINCE).figures()["new"] == 1


def test_a_decision_alone_changes_the_handover(busy):
    busy.receive(cdm(3e-4, at(24), pair=(1, 12)))
    assert busy.handover(SINCE).figures()["reopened"] == 1
    busy.decide("escalate", "c_id == '12'")
    assert busy.handover(SINCE).figures()["reopened"] == 0


def test_the_monthly_review_reads_only_the_event_that_changed(busy, events_read):
    past = open_past(busy.context, busy.context.source())
    assert monthly_review(busy.context, past).reds.empty
    events_read.clear()
    busy.receive(cdm(3e-4, at(24), pair=(1, 12)))
    review = monthly_review(busy.context, past)
    assert events_read == {"12"}
    assert review.dismissed["later_pc"].tolist() == [pytest.approx(3e-4)]
