"""A page states its answer, and leaves nothing to be worked out or cut off."""

import pandas as pd
import pyarrow as pa
import pytest

from beacon_core.evaluation import wording
from beacon_core.events.fleet import Satellite
from beacon_core.reports.handover import to_html
from beacon_core.triage.flags import FLAG_TEXTS, Flag
from beacon_core.ui.evidence_view import BACKTEST
from tests.pages.driving import listed, press, sound, visit, words
from tests.support import cdm, soon


def test_times_and_pcs_sort_as_numbers_and_a_pc_is_written_as_in_the_text(present):
    written = soon(hours=-1)
    present.receive(cdm(3e-4, written, soon(hours=30)), cdm(1.6e-4, written, soon(hours=6), (5, 6)))
    grid = visit("queue").dataframe[0]
    assert grid.value["deadline"].tolist() == pytest.approx([-18, 6], abs=0.1)
    shown = pa.ipc.open_stream(grid.proto.arrow_data.styler.display_values).read_pandas()
    assert (grid.value["pc"].tolist(), shown["pc"].tolist()) == ([1.6e-4, 3e-4], ["1.6e-04", "3.0e-04"])


def test_each_row_says_why_it_is_there(present):
    written, tca, poor = soon(hours=-1), soon(days=3), {"SAT1_WEIGHTED_RMS": 9}
    present.receive(cdm(3e-4, written, tca, **poor), cdm(5e-5, written, soon(hours=1), (5, 6), **poor))
    present.receive(cdm(None, written, tca, (7, 8), SAT2_CR_R=None, **poor))
    app = visit("queue")
    assert listed(app, "band") == [["red"], ["yellow", "High Pc"], ["unknown", "No Pc, close miss"]]
    assert "**1 red needs a decision within 1 d 23 h.** Of 3 open events: 2 more to review." in words(app)


def test_the_first_line_counts_reds_that_are_decided_or_filtered_out(present):
    present.receive(cdm(3e-4, soon(hours=-1), soon(days=3)), cdm(1e-9, soon(hours=-1), soon(days=3), (5, 6)))
    present.decide("dismiss", "t_id == '111'")
    app = visit("queue")
    assert "1 red and decided" in words(app)
    assert "which hides 1 red" in words(sound(app.text_input(key="search").input("SAT 5").run()))


def test_the_first_line_is_not_calm_while_the_fleets_view_hides_a_red(present):
    present.context.save_fleet((Satellite("5"),))
    present.receive(cdm(3e-4, soon(hours=-1), soon(days=3)), cdm(1e-9, soon(hours=-1), soon(days=3), (5, 6)))
    assert "**No red needs a decision here, and 1 outside this view does.**" in words(visit("queue"))


def test_flags_about_the_model_are_on_the_events_page_and_not_in_the_queue(launch, extract):
    launch(extract)
    app = visit("queue")
    assert FLAG_TEXTS[Flag.IN_TRAINING].meaning in words(visit("event", tab="Chance"))
    assert not app.dataframe[0].value["flags"].str.contains("training|missing inputs").any()


def test_a_reopened_red_is_named_first_and_never_folded_away(present):
    def each(pc, hours, numbers, days):
        return [cdm(pc, soon(hours=hours), tcas[days], (number, 900)) for number in numbers]

    tcas = {days: soon(days=days) for days in (2, 4)}
    present.receive(*each(1e-12, -3, range(1, 5), 2), *each(2e-7, -3, range(5, 10), 4))
    present.decide("dismiss", note="a note that stays in view")
    present.receive(*each(2e-5, -2, range(1, 5), 2), *each(2e-4, -2, range(5, 10), 4))
    assert listed(visit("queue"), "band") == [["red", "Reopened"]] * 5 + [["yellow", "Reopened"]] * 4
    app = visit("handover")
    said, folded = words(app), " ".join(each.value for box in app.expander for each in box.markdown)
    assert max(said.index(f"SAT {red} /") for red in range(5, 10)) < said.index("SAT 1 /")
    assert "yellow to red" in said
    assert "yellow to red" not in folded
    assert "Rank" not in said
    assert said.count("a note that stays in view") == 9


def test_the_printed_handover_has_the_miss_and_the_flags(analyst):
    analyst.receive(cdm(3e-4, SAT1_WEIGHTED_RMS=9))
    printed = to_html(analyst.handover()).decode()
    assert "<td>100 m</td>" in printed
    assert "high RMS" in printed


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
    assert "the chances are too low" in words(app)
    assert "assume that 2.1% of events end high-risk, and 6.9% of these did" in words(app)
    assert "base rates differ" not in words(sound(app.number_input(key="base rate of esa").set_value(6.9).run()))
    assert {"start", "end"} <= set(app.dataframe[0].value)


def test_a_base_rate_is_offered_only_where_it_counts_and_is_named_by_its_model():
    assert not visit("precision_recall").number_input
    app = visit("budget", part="At one horizon")
    assert "base rate of 2.10% that is assumed with model esa" in words(app)
    assert [box.key for box in visit("budget", own_rate=True, part="At one horizon").number_input] == ["daily"]


@pytest.mark.parametrize("gain", [0.0, 0.05])
def test_splits_that_agree_exactly_give_no_interval(gain):
    said = wording.describe_gain((gain, gain, gain), "current risk", "+.1f")
    assert "95%" not in said
    assert "clear gain" not in said


def test_a_filter_changes_what_is_shown_and_never_what_is_under_review():
    everything, filtered = visit("queue"), visit("queue", satellite=["SIM-CEDAR"])
    assert listed(filtered, "objects") == [name for name in listed(everything, "objects") if "SIM-CEDAR" in name]
    assert "17 more to review" in words(filtered)


def test_deciding_on_event_offers_the_next_and_then_says_that_all_is_done(present):
    present.receive(cdm(3e-3, soon(hours=-1), soon(days=3)), cdm(3e-4, soon(hours=-1), soon(days=3), (5, 6)))
    app = press(press(visit("event", analyst="A"), "Dismiss"), "Next of 1 to do")
    assert words(app).startswith("SAT 5 / SAT 6")
    assert "Nothing is left to do. Nothing is due until a new message comes." in words(press(app, "Dismiss"))
