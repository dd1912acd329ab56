"""What makes an event and which Pc governs, in files and in a workspace that gets the files one at a time."""

import json
import tempfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.schema import COLUMNS
from tests.cases import CASES, at, reversed_cdm
from tests.support import (
    SLOW,
    analyst_in,
    apart,
    as_record,
    by_case,
    cdm,
    forecast_of,
    queue_of,
    read,
    summary,
)

# Each event's band, series and number of messages, by its first message.
RIGHT = {
    "reused id": [("red", "ALPHA", 1), ("red", "ALPHA", 2)],
    "reused id, other provider": [("red", "BETA", 1), ("red", "ALPHA", 1)],
    "one id for all": [("red", "ALPHA", 1), ("green", "ALPHA", 1)],
    "unknown designator": [("red", "ALPHA", 1), ("green", "ALPHA", 1)],
    "drifting TCA": [("green", "ALPHA", 3)],
    "both directions": [("yellow", "ALPHA", 2)],
    "ephemeris per upload": [("green", "ALPHA / OCM-3", 4)],
    "public, then operator": [("green", "CSPOC", 4)],
    "public and full": [("red", "CSPOC", 2)],
    "two providers' ids": [("red", "ALPHA", 2)],
    "two catalogues": [("red", "ALPHA", 2)],
    "cut in an object": [("green", "ALPHA", 1)],
    "cut in the Pc": [("green", "ALPHA", 1)],
    "mark between messages": [("red", "ALPHA", 1), ("green", "ALPHA", 1)],
}


def without_ids(messages):
    """Only an id may depend on how the messages came, so each event is named after its first message."""
    ordered = with_3d_pc(messages).sort_values(["created", "tca", "t_id", "c_id", "series", "risk"], ignore_index=True)
    table = ordered.assign(event_id=pd.factorize(ordered["event_id"])[0].astype(str))
    return table[[name for name in COLUMNS if name in table]].dropna(axis=1, how="all")


def verdicts(messages, model):
    queue = queue_of(messages, model).set_index("event_id")
    firsts = messages.sort_values(["created", "tca", "t_id", "c_id", "series", "risk"])["event_id"].unique()
    return queue.assign(messages=messages["event_id"].value_counts()).loc[firsts].reset_index(drop=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_each_case_in_files_and_in_a_workspace(analyst, name):
    for text in CASES[name]:
        analyst.receive(text)
    from_files = read(*CASES[name][::-1]).messages
    for messages in (from_files, analyst.messages()):
        found = verdicts(messages, analyst.model)[["band", "series", "messages"]]
        assert list(found.itertuples(index=False, name=None)) == RIGHT[name]
    pd.testing.assert_frame_equal(without_ids(analyst.messages()), without_ids(from_files))
    assert analyst.context.store.counts(analyst.context.now()).messages == len(from_files)


def test_dismissing_one_event_leaves_the_other_under_its_id(analyst):
    for text in CASES["reused id"]:
        analyst.receive(text)
    analyst.decide("dismiss", "event_id == '1001'")
    found = analyst.queue()[["event_id", "t_id", "status"]].to_numpy().tolist()
    assert found == [["1001", "111", "dismiss"], ["1001-2", "777", "undecided"]]


def test_a_message_cut_anywhere_gives_way_to_its_whole_copy():
    """One event for each place of the cut. The last value is a covariance, so BEACON's own Pc is cut with it."""
    wholes, halves = [], []
    for pc in ("1.0e-09", None):
        for end in range(len(cdm(pc, pair=("00111", "00222")))):
            created = (pd.Timestamp("2025-02-01") + pd.Timedelta(seconds=len(wholes))).isoformat()
            tca = (pd.Timestamp("2025-03-01") + pd.Timedelta(hours=len(wholes))).isoformat()
            wholes.append(cdm(pc, created, tca, ("00111", "00222")))
            halves.append(wholes[-1][:end])
    pd.testing.assert_frame_equal(read(*halves[30:], *wholes).messages, read(*wholes).messages)


def test_copies_that_differ_only_in_their_stated_speed_merge_alike_in_either_order():
    copies = [cdm(RELATIVE_SPEED=speed) for speed in (2, 10677)]
    pd.testing.assert_frame_equal(read(*copies).messages, read(*copies[::-1]).messages)


def test_a_shorter_message_that_says_something_else_is_no_cut_copy(esa_model):
    no_covariance = {"SAT2_CN_N": None}
    for other in (cdm(3e-4, **no_covariance), cdm(1e-9, pair=(111, 333), **no_covariance)):
        assert len(read(cdm(1e-9), other).messages) == 2


def own(pc, hour, name, side=1, **changes):
    return cdm(pc, at(hour), **{f"SAT{side}_EPHEMERIS_NAME": name}, **changes)


# An event's messages, and the band and the series of its governing Pc.
GOVERNING = [
    ([own(3e-4, 0, "A"), own(1e-9, 4, "B")], ("red", "ALPHA / A")),
    ([own(3e-4, 0, "A"), own(1e-9, 5, "B")], ("green", "ALPHA / B")),
    ([own(3e-4, 0, "A"), own(1e-9, 1, "B"), own(1e-9, 8, "C")], ("green", "ALPHA / C")),
    ([own(3e-4, 0, "A"), own(1e-9, 1, "B"), own(1e-10, 2, "A")], ("green", "ALPHA / B")),
    ([cdm(3e-4, at(0)), own(1e-9, 9, "A")], ("red", "ALPHA")),
    ([own(3e-4, 0, "X", side=2), own(1e-9, 9, "X")], ("red", "ALPHA / X")),
    ([own(3e-4, 0, "A"), reversed_cdm(1e-9, at(9), SAT2_EPHEMERIS_NAME="B")], ("green", "ALPHA / B")),
    ([own(3e-4, 0, "a_oper_1"), own(1e-9, 9, "a_Special_2")], ("red", "ALPHA / A_OPER_1")),
    ([own(1e-9, 0, "a_oper_1"), own(3e-4, 9, "a-special.txt")], ("green", "ALPHA / A_OPER_1")),
    ([own(3e-4, 0, "a_special_1")], ("red", "ALPHA / A_SPECIAL_1")),
    ([own(3e-4, 0, "a_oper_1"), own(1e-9, 9, "specialist_2")], ("green", "ALPHA / SPECIALIST_2")),
    ([summary(3e-4, at(1)), cdm(1e-9, at(2), ORIGINATOR="18 SDS")], ("green", "18 SDS")),
    ([summary(3e-4, at(1)), cdm(1e-9, at(1), ORIGINATOR="18 SDS")], ("red", "SPACE-TRACK PUBLIC")),
    ([summary(3e-4, at(1)), cdm(2e-4, at(1), ORIGINATOR="18 SDS")], ("red", "18 SDS")),
    ([summary(3e-4, at(1)), cdm(1e-9, at(0), ORIGINATOR="CSpOC")], ("red", "SPACE-TRACK PUBLIC")),
    ([summary(3e-4, at(1)), cdm(1e-9, at(2))], ("red", "SPACE-TRACK PUBLIC")),
    ([summary(3e-4, at(1)), own(1e-9, 2, "special", ORIGINATOR="CSpOC")], ("red", "SPACE-TRACK PUBLIC")),
    ([summary(3e-4, at(1)), cdm(1e-14, at(2), ORIGINATOR="JSpOC", SAT2_CT_T=4e15)], ("red", "SPACE-TRACK PUBLIC")),
    (
        [summary(3e-4, at(1)), cdm(1e-9, at(2), ORIGINATOR="CSpOC"), summary(None, at(3), MIN_RNG=2000)],
        ("green", "CSPOC"),
    ),
    ([cdm(1e-9, at(2), ORIGINATOR="CSpOC"), summary(None, at(3))], ("unknown", "SPACE-TRACK PUBLIC")),
]


@pytest.fixture(scope="module")
def governed(esa_model):
    return by_case(queue_of(read(*apart(texts for texts, _ in GOVERNING)).messages, esa_model))


@pytest.mark.parametrize("case", range(len(GOVERNING)))
def test_which_pc_governs(governed, case):
    _, expected = GOVERNING[case]
    assert (governed[case]["band"].item(), governed[case]["series"].item()) == expected


def test_the_trend_runs_through_a_series_and_survives_a_converted_table(esa_model):
    messages = read(*CASES["ephemeris per upload"]).messages
    assert len(forecast_of(messages, esa_model).events["trend"][0]) == 4
    pd.testing.assert_frame_equal(read(messages.to_parquet()).messages, messages)


def test_unknown_objects_join_only_by_name_and_within_ten_seconds():
    def events(tca, name="SAT 222", designator="UNKNOWN"):
        other = cdm(created=at(1), tca=tca, SAT2_OBJECT_DESIGNATOR=designator, SAT2_OBJECT_NAME=name)
        return read(cdm(SAT2_OBJECT_DESIGNATOR=designator), other).messages["event_id"].nunique()

    assert [events("2025-03-04T12:00:10"), events("2025-03-04T12:00:11"), events("2025-03-04T12:00:00", "B")] == [
        1,
        2,
        2,
    ]
    assert [events("2025-03-04T12:01:00", designator=unknown) for unknown in (None, "0")] == [2, 2]


def test_a_summary_does_not_bridge_two_slow_encounters():
    slow = [cdm(tca=f"2025-03-04T12:0{minute}:00", **SLOW) for minute in (0, 6)]
    assert read(*slow, summary(3e-4, tca="2025-03-04T12:03:00")).messages["event_id"].nunique() == 3


def test_a_join_keeps_the_older_id_and_undoing_it_gives_the_other_back(analyst):
    analyst.receive(cdm(1e-9, at(1), "2025-03-04T12:20:00", CONJUNCTION_ID="OLDER"))
    analyst.receive(cdm(1e-9, at(0), CONJUNCTION_ID="YOUNGER"))
    analyst.decide("watch", "event_id == 'YOUNGER'")
    bridge = analyst.receive(cdm(1e-9, at(2), "2025-03-04T12:10:00"))
    assert (analyst.event()["event_id"], analyst.event()["status"]) == ("OLDER", "watch")
    assert analyst.context.store.find_event("YOUNGER").event_id == "OLDER"
    analyst.context.undo_import(bridge.number)
    assert analyst.queue().set_index("event_id")["status"].to_dict() == {"YOUNGER": "watch", "OLDER": "undecided"}


@st.composite
def any_message(draw):
    pc, created = draw(st.sampled_from([None, 1e-12, 2e-6, 3e-4, 7e-3])), at(draw(st.sampled_from([0, 1, 3, 9])))
    tca = f"2025-03-04T12:{draw(st.sampled_from(['00:00', '00:05', '03:00', '14:00', '28:00']))}"
    pair = draw(st.sampled_from([(111, 222), (222, 111), (111, 333)]))
    if draw(st.integers(0, 4)) == 0:
        return summary(pc, created, tca, pair)
    choices = {
        "ORIGINATOR": ["ALPHA", "CSpOC"],
        "CONJUNCTION_ID": [None, "0", "A"],
        "SAT1_EPHEMERIS_NAME": ["NONE", "NONE", "ONE", "TWO", "special"],
        "SAT2_OBJECT_DESIGNATOR": [pair[1]] * 4 + ["UNKNOWN"],
        "RELATIVE_SPEED": [10677] * 5 + [2],
    }
    text = cdm(pc, created, tca, pair, **{key: draw(st.sampled_from(values)) for key, values in choices.items()})
    return text + text[: draw(st.integers(150, 900))] if draw(st.integers(0, 3)) == 0 else text


@pytest.mark.slow
@settings(max_examples=20)
@given(st.lists(any_message(), min_size=3, max_size=9), st.randoms(use_true_random=False))
def test_any_order_batching_and_repetition_of_imports_gives_the_same(esa_model, texts, random):
    files = [f"CCSDS{part}" if text[0] == "C" else text for text in texts for part in text.split("CCSDS") if part]
    expected = read(*files).messages
    arriving = random.sample(files + random.choices(files, k=3), len(files) + 3)
    first, second = sorted(random.sample(range(1, len(arriving)), 2))
    with tempfile.TemporaryDirectory() as home, analyst_in(home, esa_model) as analyst:
        for batch in (arriving[:first], arriving[first:second], arriving[second:]):
            analyst.receive(*batch, again=True)
        found = analyst.messages()
    pd.testing.assert_frame_equal(without_ids(found), without_ids(expected))
    shown = ["band", "pc", "probability", "rule", "series", "t_id", "messages"]
    pd.testing.assert_frame_equal(verdicts(found, esa_model)[shown], verdicts(expected, esa_model)[shown])


def test_a_full_message_in_a_file_of_summaries_stays_a_full_message(esa_model):
    mixed = json.dumps([*json.loads(summary(3e-4, pair=(5, 6))), as_record(cdm(3e-3))])
    messages = read(mixed, cdm(1e-9, at(1), ORIGINATOR="CSpOC")).messages
    assert queue_of(messages, esa_model)[["band", "series"]].to_numpy().tolist() == [
        ["red", "ALPHA"],
        ["red", "SPACE-TRACK PUBLIC"],
    ]


def test_a_blank_cell_or_a_name_as_designator_does_not_split_an_event():
    table = "event_id,time_to_tca,risk,tca,t_id,c_id\n1,3,-9,2025-03-04T12:00,5,6\n1,2,-3,,5,\n"
    named = [
        cdm(created=at(n), tca=f"2025-03-04T12:0{n}:00", SAT1_OBJECT_DESIGNATOR="ISS", SAT1_OBJECT_NAME="ISS")
        for n in (0, 1)
    ]
    assert [read(*files).messages["event_id"].nunique() for files in ([table], named)] == [1, 1]
