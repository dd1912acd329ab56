"""A page states its answer, and leaves nothing to be worked out or cut off."""

import pandas as pd
import pytest

from beacon_core.evaluation import wording
from beacon_core.reports.handover import to_html
from beacon_core.ui.evidence.view import BACKTEST
from tests.pages.driving import sound, visit, words
from tests.support import cdm, soon


@pytest.mark.parametrize(
    ("name", "column"), [("queue", "deadline"), ("queue", "countdown"), ("handover", "Deadline in")]
)
def test_times_left_are_numbers_so_that_they_sort(present, name, column):
    written = soon(hours=-1)
    present.receive(cdm(3e-4, written, soon(hours=30)), cdm(3e-4, written, soon(hours=6), (5, 6)))
    hours = visit(name).dataframe[0].value[column].sort_values() + 24 * (column != "countdown")
    assert hours.tolist() == pytest.approx([6, 30], abs=0.1)


def test_a_row_says_red_once_and_gives_the_miss(present):
    present.receive(cdm(3e-4, soon(hours=-1), soon(days=3)))
    row = visit("queue").dataframe[0].value.iloc[0]
    assert (row["rule"], row["band"], row["miss_distance"]) == (["must see"], ["red"], 100)


def test_reasons_for_review_stand_in_full_above_the_table(present):
    tca = soon(days=4)
    present.receive(cdm(2e-7, soon(hours=-3), tca), cdm(5e-5, soon(hours=-3), soon(hours=1), (5, 6)))
    present.decide("dismiss", "t_id == '111'")
    present.receive(cdm(2e-4, soon(hours=-2), tca))
    said = words(visit("queue"))
    assert f"Rank 1, SAT 111 / SAT 222: {present.queue()['reason'].iloc[0]}." in said
    assert "[go by Pc] Rank 2: the Pc is high" in said


def test_the_printed_handover_has_the_miss_and_the_flags(analyst):
    analyst.receive(cdm(3e-4, SAT1_WEIGHTED_RMS=9))
    printed = to_html(analyst.handover()).decode()
    assert ("<td>100 m</td>" in printed, "high RMS" in printed) == (True, True)


def test_a_clock_set_back_hides_later_decisions(present):
    present.receive(cdm(3e-4, soon(hours=-9), soon(days=3)))
    present.decide("watch", note="a later note")

    def notes(app):
        return any("a later note" in table.value.to_csv() for table in app.dataframe) or "a later note" in words(app)

    assert notes(visit("event"))
    assert not notes(visit("event", clock=pd.Timestamp(soon(hours=-5)).to_pydatetime()))


def test_the_event_page_has_a_title_without_an_event(analyst):
    analyst.receive(cdm())
    assert visit("event").title[0].value == "Event"


def test_a_backtest_at_the_wrong_base_rate_says_so(launch, extract):
    launch(extract)
    app = visit("reliability")
    assert "The bins hold 2,082 of the 2,167 events" in words(app)
    assert "base rates differ" not in words(app)
    assert not app.number_input
    sound(app.selectbox(key="results").select(BACKTEST).run())
    assert "The chances are too low" in words(app)
    assert "assume that 2.1% of events end high-risk, and 6.9% of these did" in words(app)
    assert "base rates differ" not in words(sound(app.number_input(key="base_rate").set_value(6.9).run()))
    assert {"start", "end"} <= set(app.dataframe[0].value)


def test_a_base_rate_is_offered_only_where_it_counts_and_is_named_by_its_model():
    assert not visit("precision_recall").number_input
    app = visit("budget")
    assert "base rate of 2.10% that is assumed with model esa" in words(app)
    assert [box.key for box in sound(app.toggle(key="own_rate").set_value(True).run()).number_input] == ["daily"]


@pytest.mark.parametrize("gain", [0.0, 0.05])
def test_splits_that_agree_exactly_give_no_interval(gain):
    said = wording.gain_words((gain, gain, gain), "current risk", "+.1f")
    assert ("95%" in said, "clear gain" in said) == (False, False)
