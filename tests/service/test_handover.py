import csv
import io
import tempfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beacon_core.errors import BeaconError
from beacon_core.reports.files import to_csv
from beacon_core.reports.handover import ROWS_ON_ONE_PAGE, to_html
from beacon_core.service.decisions import StaleScreenError
from beacon_core.triage.budget import mark_review
from beacon_core.triage.handover import CSV_COLUMNS, Period, Section
from tests.cases import at
from tests.support import HOSTILE, analyst_in, cdm, hand_over, read, utc

SINCE = "2025-03-01 12:00"


def changes(handover, section):
    return handover.section(section).set_index("t_name")["change"].to_dict()


def test_the_handover(analyst):
    pcs = {1: (None, 3e-4), 2: (1e-9, 2e-7), 3: (3e-4, 1e-12), 4: (2e-7, None), 5: (1e-9, 2e-7), 6: (1e-20, 1e-20)}
    first, second = (
        [cdm(pc[step], at(24 * step), pair=(number, 900)) for number, pc in pcs.items() if pc[step]] for step in (0, 1)
    )
    analyst.receive(*first, cdm(3e-4, pair=(7, 900), tca="2025-03-02T01:00:00"))
    analyst.decide("dismiss", "t_id == '5'")
    analyst.time = "2025-03-02 06:00"
    analyst.receive(*second)
    handover = analyst.handover(SINCE)
    counts = {"new": 1, "worsened": 2, "eased": 1, "gone quiet": 1, "reopened": 1, "past TCA": 1, "routine yellow": 2}
    assert (handover.figures(), handover.open_events) == (counts | {"needs data": 0}, 6)
    assert changes(handover, Section.ACTION) == {"SAT 1": "new", "SAT 5": "escalated, reopened"}
    appendix = {"SAT 2": "escalated", "SAT 3": "eased", "SAT 4": "gone quiet", "SAT 7": "past TCA"}
    assert changes(handover, Section.APPENDIX) == appendix
    assert [alarm.words for alarm in handover.alarms] == ["No decision yet on 1 red event."]
    html = to_html(handover).decode()
    assert "worsened; band went from green to yellow" in html
    assert "escalated" not in html
    analyst.time = "2025-03-02 08:00"
    assert analyst.handover("2025-03-02 07:00").figures()["reopened"] == 0


def test_every_event_that_counts_as_worsened_is_listed_a_spike_too(in_memory):
    in_memory.time = "2025-03-02 06:00"
    in_memory.receive(*(cdm(pc, at(hour)) for pc, hour in ((2e-6, 0), (5e-4, 16), (2e-6, 24))))
    in_memory.receive(cdm(1e-20, pair=(5, 6)), cdm(5e-8, at(24), pair=(5, 6)))
    handover = in_memory.handover(SINCE)
    details = ["band went from yellow to red", "Pc rose from 1.0e-20 to 5.0e-08"]
    assert (handover.figures()["worsened"], handover.rows["detail"].tolist()) == (2, details)


def test_a_higher_chance_counts_as_worsened(in_memory):
    in_memory.time, tca = "2025-03-05 12:00", "2025-03-07T12:00:00"
    in_memory.receive(cdm(5e-5, at(0), tca), cdm(5e-5, at(100), tca))
    assert in_memory.handover().rows["detail"].iloc[0].startswith("chance of ending at a Pc of 1e-06 or more rose")


def test_an_undecided_yellow_needs_action_from_a_chance_of_a_quarter(in_memory):
    in_memory.receive(cdm(5e-5))
    chance, rate = in_memory.event()["probability"], in_memory.model.card.base_rate
    for wanted, section in ((0.24, "appendix"), (0.26, "action")):
        odds = rate / (1 - rate) * (wanted / (1 - wanted)) / (chance / (1 - chance))
        in_memory.change_settings(base_rates=(("esa", odds / (1 + odds)),))
        row = in_memory.handover().rows.iloc[0]
        assert (row["probability"], row["band"], row["section"]) == (pytest.approx(wanted), "yellow", section)


def test_what_overflows_the_first_page_follows_and_no_red_is_among_it(in_memory):
    yellows = [cdm(2e-7, pair=(number, 900)) for number in range(1, ROWS_ON_ONE_PAGE + 3)]
    in_memory.receive(*yellows, cdm(3e-4, tca="2025-03-06T00:00:00", pair=(99, 900)))
    in_memory.decide("watch", "t_id != '99'")
    in_memory.time = "2025-03-03 06:00"  # their deadline is near, so they are back
    first_page, rest = to_html(in_memory.handover()).decode().split("Open decisions, continued")
    assert first_page.count("SAT 900") == ROWS_ON_ONE_PAGE
    assert rest.count("SAT 900") == 3
    assert "SAT 99 /" in first_page


def test_users_text_stays_text_in_the_report_and_the_csv(analyst):
    text = cdm(3e-4, SAT1_OBJECT_NAME="<script>alert(1)</script>", CONJUNCTION_ID="@SUM(A1)")
    analyst.receive(text)
    analyst.decide("watch", note=f"{HOSTILE}\r=1+1\x1b[2J")
    handover = analyst.handover()
    html = to_html(handover).decode()
    assert "&lt;img src=x&gt;" in html
    assert not any(tag in html for tag in ("<img", "<script", "<link", "<a "))
    (row,) = csv.DictReader(io.StringIO(to_csv(handover.rows[CSV_COLUMNS]).decode(), newline=""))
    assert (row["note"], row["event_id"]) == (f"'{HOSTILE}\n=1+1?[2J", "'@SUM(A1)")
    assert read(to_csv(read(text).messages)).messages["event_id"][0] == "@SUM(A1)"


def test_a_dismissed_red_stays_on_the_first_page(in_memory):
    in_memory.receive(cdm(3e-4))
    in_memory.decide("dismiss")
    handover = in_memory.handover()
    assert (handover.section(Section.ACTION)["status"].tolist(), handover.alarms) == (["dismiss"], [])


def test_what_arrives_after_a_report_was_made_is_in_the_next_whenever_it_was_written(analyst):
    analyst.receive(cdm(1e-10))
    screen, downloaded = analyst.open_queue(), analyst.handover()
    analyst.receive(cdm(3e-3, at(5)), cdm(3e-4, pair=(5, 6)))
    hand_over(screen, downloaded)
    analyst.time = "2025-03-01 07:00"
    assert changes(analyst.handover(mark=True), Section.ACTION) == {"SAT 111": "escalated", "SAT 5": "new"}
    assert changes(analyst.handover(), Section.ACTION) == {"SAT 111": "", "SAT 5": ""}
    with pytest.raises(BeaconError, match="in the future"):
        hand_over(screen, screen.handover(Period(utc(SINCE), utc("2150-01-01"))))


PAIRS = [(111, 222), (5, 6)]
MESSAGES = st.tuples(
    st.sampled_from(PAIRS),
    st.sampled_from("AB"),
    st.sampled_from([1e-10, 3e-6, 2e-4, 5e-3]),
    st.sampled_from([0, 0, 150]),
)
STEPS = st.one_of(
    st.lists(MESSAGES, min_size=1, max_size=3),
    st.lists(MESSAGES, min_size=1, max_size=3),
    st.sampled_from(["dismiss", "watch", "escalate", "manoeuvred"]),
    st.sampled_from(["look", "hand over"]),
)


def turned_red(messages, seen):
    """By the rules' own words, in plain Python: the primaries for which a red has arisen since the first `seen`."""

    def newest(rows):
        return {(pair, provider): (created, pc) for created, pair, provider, pc in sorted(rows)}

    known, found = newest(messages[:seen]), set()
    red_then = {pair for (pair, _), (_, pc) in known.items() if pc >= 1e-4}
    previous = {key: pc >= 1e-4 for key, (_, pc) in known.items()}
    for created, pair, provider, pc in sorted(messages[seen:]):
        if pc >= 1e-4 and not previous.get((pair, provider), pair in red_then):
            found.add(str(pair[0]))
        if created > known.get((pair, provider), ("", 0))[0]:
            previous[pair, provider] = pc >= 1e-4
    return found


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(STEPS, min_size=5, max_size=8))
def test_no_sequence_leaves_a_new_red_out_of_review_or_out_of_both_handovers(esa_model, steps):
    """Decisions and handovers are made from the screen as it was last looked at. Some messages arrive late."""
    with tempfile.TemporaryDirectory() as home, analyst_in(home, esa_model) as analyst:
        messages, decided, handed = [], {}, 0
        screen = report = shown = None
        for number, step in enumerate([[(PAIRS[0], "A", 3e-6, 0)], "look", *steps]):
            now = pd.Timestamp("2025-03-01 06:00") + pd.Timedelta(hours=number)
            analyst.time = str(now)
            if isinstance(step, list):
                for place, (pair, provider, pc, late) in enumerate(step):
                    messages.append(((now - pd.Timedelta(minutes=late + 5 - place)).isoformat(), pair, provider, pc))
                small = {"COMMENT HBR": "0.1 [m]"}  # so that a yellow's own geometry is not red, and it clears a red
                analyst.receive(
                    *(cdm(pc, when, pair=pair, ORIGINATOR=who, **small) for when, pair, who, pc in messages)
                )
                continue
            if step == "hand over":
                hand_over(screen, report)
                handed = shown
            elif step != "look":
                primaries = set(screen.table()["t_id"])
                try:
                    analyst.decide(step, screen=screen)
                    assert not turned_red(messages, shown) & primaries
                    decided |= dict.fromkeys(primaries, shown)
                except StaleScreenError:
                    assert len(messages) > shown
            screen, report, shown = analyst.open_queue(), analyst.handover(), len(messages)
            screen.table()  # a queue reads its events when it is drawn

        queue = mark_review(analyst.queue(), 0).set_index("t_id")
        for primary, row in queue.iterrows():
            arose = primary in turned_red(messages, decided[primary]) if primary in decided else row["band"] == "red"
            assert row["review"] or not arose
        rows = analyst.handover().rows
        assert turned_red(messages, handed) <= set(rows["t_id"][rows["change"].str.contains("new|escalated")])


def test_without_a_marked_handover_a_late_arrival_is_still_new(analyst):
    analyst.receive(cdm(1e-9))
    analyst.time = "2025-03-02 18:00"
    analyst.receive(cdm(3e-4, pair=(5, 6)))
    assert changes(analyst.handover(), Section.ACTION)["SAT 5"].startswith("new")


@pytest.mark.parametrize(
    ("first", "changes", "band"), [(1e-9, {"worsened": 1}, "unknown"), (3e-4, {}, "red")], ids=["green", "red"]
)
def test_a_contradicted_green_never_eases_and_worsens_only_once(analyst, first, changes, band):
    def counted_changes():
        figures = analyst.handover(mark=True).figures()
        return {name: figures[name] for name in ("worsened", "eased") if figures[name]}

    analyst.receive(cdm(first))
    counted_changes()
    analyst.time = "2025-03-01 09:00"
    analyst.receive(cdm(1e-9, "2025-03-01T08:00:00", **{"COMMENT HBR": "10 [m]"}))
    assert (counted_changes(), analyst.event()["band"]) == (changes, band)
    analyst.time = "2025-03-01 12:00"
    assert counted_changes() == {}
