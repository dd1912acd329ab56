"""Inputs in which a red could look calm, as files and in a workspace that gets them one at a time."""

import io
import json
import re

import pandas as pd
import pytest

from beacon_core import api
from beacon_core.events.fleet import Satellite
from beacon_core.readers.tables.fleet import read_fleet
from tests.cases import at, cut
from tests.support import apart, as_files, as_record, beacon, by_case, cdm, labelled, read, summary

RED, LATER = cdm(1e-2, at(0)), at(5)
NO_RADIUS = {"COMMENT HBR": None}
COVARIANCES = [f"SAT{side}_{key}" for side in "12" for key in ("CR_R", "CT_T", "CN_N")]
CROSS_TERMS = [f"SAT{side}_{key}" for side in "12" for key in ("CT_R", "CN_R", "CN_T")]
CHATTER = ("Collision avoidance delta-v = 0.05", "POC: 1-805-555-0100", "Time to collision = 0.8 d", "Last Pc = 1e-2")
BLIND = {"MISS_DISTANCE": 20, "SAT2_X": 7000.02, "SAT1_EPHEMERIS_NAME": "OCM2"} | NO_RADIUS
UNNAMED = {"SAT2_OBJECT_DESIGNATOR": "UNKNOWN"}
SMALL = {"COMMENT HBR": 1}


def filler(pc, label, name, hour, minute):
    return cdm(pc, at(hour), f"2025-03-04T12:0{minute}:00", (111, 99999), CONJUNCTION_ID=label, SAT2_OBJECT_NAME=name)


def own_keys(pc, hour, second):
    return (
        json.dumps({"tca": f"2025-03-04T12:00:0{second}", "creation_date": at(hour), "pc": pc, "ours": second}) + "\n"
    )


def segments(pc, hour, first):
    objects = "".join(f"<segment><OBJECT_DESIGNATOR>{first + n}</OBJECT_DESIGNATOR></segment>" for n in (0, 1))
    header = f"<CREATION_DATE>{at(hour)}</CREATION_DATE><TCA>2025-03-04T12:00:00</TCA>"
    return f"<cdm>{header}<COLLISION_PROBABILITY>{pc}</COLLISION_PROBABILITY><body>{objects}</body></cdm>"


def with_line(text, line):
    return text.replace("OBJECT = OBJECT1", f"{line}\nOBJECT = OBJECT1")


# The files, then each event's band and Pc, worst first, and how the first one's flags begin.
CALM = {
    "same second": (
        [cdm(1e-2, tca="2025-03-04T12:00:00.400") + cdm(1e-9, "2025-03-01T00:00:00.300", "2025-03-04T12:00:00.100")],
        [("red", 1e-2)],
        "not cleared: the other message has the same creation time",
    ),
    "same second, yellow": ([cdm(1e-9, tca="2025-03-04T11:59:59"), cdm(None, **SMALL)], [("yellow", 6.03e-6)], ""),
    "two passes": (
        [filler(1e-2, "A1", "A", 0, 0), filler(1e-9, "B2", "B", 1, 9)],
        [("red", 1e-2), ("green", 1e-9)],
        "",
    ),
    "a new label alone": ([filler(1e-2, "A1", "A", 0, 0), filler(1e-9, "B2", "a", 1, 9)], [("green", 1e-9)], ""),
    "a new name alone": ([filler(1e-2, "A1", "A", 0, 0), filler(1e-9, "A1", "B", 1, 9)], [("green", 1e-9)], ""),
    "no objects": ([own_keys(6e-4, 0, 0) + own_keys(2e-9, 5, 6)] * 2, [("red", 6e-4), ("green", 2e-9)], ""),
    "unlabelled segments": ([segments(6e-4, 0, 11), segments(2e-9, 5, 33)], [("red", 6e-4), ("green", 2e-9)], ""),
    "an unknown object": (
        [cdm(1e-2, at(0), **UNNAMED), cdm(1e-9, LATER, **UNNAMED)],
        [("red", 1e-2)],
        "not cleared: the newer message does not identify both objects",
    ),
    "zero covariance": (
        [RED, cdm(0.0, LATER, **dict.fromkeys(COVARIANCES, 0))],
        [("red", 1e-2)],
        "not cleared: the newer message has a zero or broken covariance",
    ),
    "a placeholder": (
        [RED, cdm(1e-9, LATER, SAT2_CT_T=4e15)],
        [("red", 1e-2)],
        "not cleared: the newer message has a placeholder covariance",
    ),
    "contradicted miss": (
        [RED, cdm(1e-9, LATER, MISS_DISTANCE=9000)],
        [("red", 1e-2)],
        "not cleared: the newer message contradicts its own miss distance",
    ),
    "contradicted yellow": (
        [RED, cdm(2e-7, LATER)],
        [("red", 1e-2)],
        "not cleared: the newer message is red by BEACON",
    ),
    "cut short": (
        [RED, cut(cdm(1e-12, LATER), "SAT 222\n")],
        [("red", 1e-2)],
        "not cleared: the newer message was cut short",
    ),
    "cut in its last number": (
        [RED, cdm(1e-12, LATER, SAT1_CN_N="4.0E+02", SAT2_CN_N="4.0E+0").strip()],
        [("red", 1e-2)],
        "not cleared: the newer message was cut short",
    ),
    "no last line end": (
        [RED, cdm(1e-12, LATER, SAT1_CN_N="4.0E+02", SAT2_CN_N="12.5E+01").strip()],
        [("green", 1e-12)],
        "",
    ),
    "no provider": (
        [RED, cdm(1e-9, LATER, ORIGINATOR=None)],
        [("red", 1e-2)],
        "not cleared: the newer message does not say",
    ),
    "proof after doubt": ([RED, cdm(2e-7, LATER), cdm(1e-9, at(6))], [("green", 1e-9)], ""),
    "doubt after an alternative": (
        [
            cdm(pc, at(hour), SAT1_EPHEMERIS_NAME=name)
            for pc, hour, name in ((1e-2, 0, "A"), (1e-9, 1, "B"), (2e-7, 6, "C"))
        ],
        [("red", 1e-2)],
        "not cleared",
    ),
    "a summary, then a cut message": (
        [summary(3e-4, at(0)), cut(cdm(1e-6, LATER, ORIGINATOR="CSpOC", **SMALL), "SAT 222\n")],
        [("red", 3e-4)],
        "not cleared: the newer message was cut short",
    ),
    "a red with a placeholder": ([cdm(1e-9, at(0)), cdm(3e-4, LATER, SAT2_CT_T=4e15)], [("red", 3e-4)], "placeholder"),
    "undated": (
        ["event_id,time_to_tca,risk\n0,1.5,-9\n", "event_id,time_to_tca,risk\n0,4,-2\n"],
        [("red", 1e-2)],
        "not cleared: the newer message is from another table",
    ),
    "undated, with a row in common": (
        ["event_id,time_to_tca,risk\n0,4,-2\n", "event_id,time_to_tca,risk\n0,4,-2\n0,1.5,-9\n"],
        [("green", 1e-9)],
        "",
    ),
    "undated, with an object in common": (
        ["event_id,time_to_tca,risk,c_id\n0,4,-2,5\n", "event_id,time_to_tca,risk,c_id\n0,1.5,-9,5\n"],
        [("green", 1e-9)],
        "",
    ),
    "their special": ([cdm(1e-12, at(0)), cdm(1e-2, LATER, SAT2_EPHEMERIS_NAME="A_Special_1")], [("red", 1e-2)], ""),
    "a new series without a Pc": ([cdm(1e-12, at(0)), cdm(None, LATER, **BLIND)], [("unknown", None)], "no Pc"),
    "a lower series loses its Pc": (
        [cdm(1e-9, at(0)), cdm(1e-12, at(0), SAT1_EPHEMERIS_NAME="OCM1"), cdm(None, LATER, SAT2_CT_T=9e16, **BLIND)],
        [("unknown", None)],
        "no Pc",
    ),
    "a green with a default covariance": (
        [cdm(1e-9, SAT2_COVARIANCE_METHOD="DEFAULT")],
        [("unknown", None)],
        "in doubt",
    ),
    "a list of Pcs": (
        [with_line(cdm(None, **SMALL), "COLLISION_PERCENTILE = 25 50 75\nCOLLISION_PROBABILITIES = 1.2e-4 3e-4 7e-4")],
        [("red", 3e-4)],
        "",
    ),
    "a Pc beside the message": ([json.dumps([{"pc": 3e-4, "file": cdm(None, **SMALL)}])], [("red", 3e-4)], ""),
    "a milder Pc beside it": ([json.dumps([{"pc": 1e-9, "file": cdm(3e-4)}])], [("red", 3e-4)], "it states two Pcs"),
    "two Pcs in KVN": ([with_line(cdm(3e-4), "PC = 1e-9")], [("red", 3e-4)], "it states two Pcs"),
    "two Pcs in a record": ([json.dumps(as_record(cdm(1e-9)) | {"PC": 3e-4})], [("red", 3e-4)], "it states two Pcs"),
    "a Pc that is not read": (
        [with_line(cdm(None, **SMALL), "PROB_OF_IMPACT = 3e-4")],
        [("yellow", 6.03e-6)],
        "in doubt: a message has a Pc that could not be read",
    ),
    **{
        f"a Pc written as {line}": ([RED, with_line(cdm(None, LATER, **SMALL), line)], [("red", pc)], flag)
        for lines, pc, flag in (
            (("COLLISION_PROBABILITY: 0.003", "COLLISION_PROBABILITY 0.003"), 3e-3, ""),
            (("COLLISION_PROB = HIGH", "PC2D = +0.003", "LOG10_PC = -2.5"), 1e-2, "not cleared: the newer message has"),
        )
        for line in lines
    },
    "a Pc in an attribute": (
        [segments(3e-4, 0, 11).replace("PROBABILITY>0.0003<", 'PROBABILITY value="0.0003"><')],
        [("red", 3e-4)],
        "",
    ),
    "comments that are no Pc": (
        [RED, with_line(cdm(1e-9, LATER), "\n".join(f"COMMENT {words}" for words in CHATTER))],
        [("green", 1e-9)],
        "",
    ),
    "a cut Pc": (
        [RED, cdm(None, LATER, **NO_RADIUS) + "COLLISION_PROBABILITY = 0.00"],
        [("red", 1e-2)],
        "not cleared: the newer message was cut short",
    ),
    "a cut Pc in a table": (["event_id,time_to_tca,pc\nA,3,0.01\nA,2,0.00"], [("red", 1e-2)], ""),
    "a whole Pc of zero": (["event_id,time_to_tca,pc\nA,3,0.01\nA,2,0.00\n"], [("green", 0)], ""),
    "two Pcs in a table": (["event_id,time_to_tca,pc,Collision Probability\nA,2,1e-9,0.01\n"], [("red", 1e-2)], ""),
    "a risk and a Pc": (["event_id,time_to_tca,risk,pc\nA,2,-9,0.01\n"], [("red", 1e-2)], ""),
    "one key twice": (['{"PC": 3e-4, ' + json.dumps(as_record(cdm(None)) | {"PC": 1e-9})[1:]], [("red", 3e-4)], ""),
    "an unknown frame": (
        [RED, cdm(1e-9, LATER, SAT2_REF_FRAME="MOON_ME", **{"COMMENT HBR": 10})],
        [("red", 1e-2)],
        "not cleared: the newer message has a state or covariance that cannot be used",
    ),
    "stars for a covariance": (
        [RED, cdm(1e-9, LATER, **dict.fromkeys([*COVARIANCES, *CROSS_TERMS], "*****"))],
        [("red", 1e-2)],
        "not cleared: the newer message has a state or covariance that cannot be used",
    ),
    **{
        f"undated, against {first} and {second}": (
            [f"event_id,time_to_tca,risk,t_id,c_name\n0,{row}\n" for row in (f"4,-2,{first}", f"1.5,-9,{second}")],
            [("red", 1e-2)],
            "not cleared: the newer message is from another table",
        )
        for first, second in (("5,A", "5,B"), (",UNKNOWN", ",UNKNOWN"))
    },
    "two spellings": (
        [cdm(4e-3, at(0), pair=(100417, 222)), cdm(2e-12, LATER, pair=(100417, 222), SAT1_OBJECT_DESIGNATOR="a0417")],
        [("green", 2e-12)],
        "",
    ),
}


def check(queue, right, flag):
    pcs = [None if pd.isna(pc) else pytest.approx(pc, rel=0.02) for pc in queue["pc"]]
    assert list(zip(queue["band"], pcs, strict=True)) == right
    assert queue["flags"][0].startswith(flag)
    assert queue["flags"][0].count("not cleared") == flag.count("not cleared")
    assert queue["rule"][0] or (right[0][0] in ("green", "yellow") and not flag)


# These are about the usual pair, so `apart` can put them in one table. The others are read one by one.
SHARING_A_TABLE = [name for name, (files, *_) in CALM.items() if all(re.search(r"\b111\b", text) for text in files)]


def score_files(files):
    """Through a table that a program holds, so that no quality flag is lost in a conversion."""
    return api.score(read(*files[::-1]).messages)


@pytest.fixture(scope="module")
def scored_together():
    queues = by_case(score_files(apart(CALM[name][0] for name in SHARING_A_TABLE)))
    return {name: queues[case] for case, name in enumerate(SHARING_A_TABLE)}


@pytest.mark.parametrize("name", CALM)
def test_no_red_looks_calm_in_files(scored_together, name):
    files, right, flag = CALM[name]
    check(scored_together[name] if name in SHARING_A_TABLE else score_files(files), right, flag)


@pytest.mark.slow
@pytest.mark.parametrize("name", CALM)
def test_no_red_looks_calm_in_a_workspace(analyst, name):
    files, right, flag = CALM[name]
    for text in files:
        analyst.receive(text)
    check(analyst.queue(), right, flag)
    leaves_a_row_out = name == "a cut Pc in a table"
    assert analyst.alarms() == ["UNDECIDED"] * (right[0][0] == "red") + ["IMPORT"] * leaves_a_row_out
    assert not analyst.queue()["needs_data"].any()


def test_a_red_that_is_not_cleared_says_so_in_the_handover_and_a_decision_clears_its_alarm(in_memory):
    in_memory.receive(*CALM["cut short"][0])
    assert "not cleared: the newer message was cut short" in in_memory.handover().rows["story"].item()
    in_memory.decide("dismiss")
    assert (in_memory.event()["band"], in_memory.alarms()) == ("red", [])


def test_an_import_says_that_it_continued_an_id(analyst):
    first, second = (analyst.receive(text) for text in CALM["undated"][0])
    assert first.warnings == ()
    assert "continued 1 event of an earlier import, such as id 0" in second.warnings[0]


def test_a_fleet_number_in_alpha_5_is_the_same_object(analyst):
    analyst.context.save_fleet(read_fleet(as_files("number\nA0417\nZ9999\n000000025544\n")[0]).fleet)
    analyst.receive(summary(7e-4, pair=(80022, "000100417")))
    assert [satellite.number for satellite in analyst.context.settings.fleet] == ["100417", "339999", "25544"]
    assert (analyst.event()["t_id"], analyst.alarms()) == ("100417", ["UNDECIDED"])


def test_the_fleet_says_whose_special_ephemeris_is_a_candidate(analyst):
    analyst.receive(*CALM["their special"][0])
    analyst.context.save_fleet((Satellite("222"),))
    assert analyst.event()["band"] == "green"
    assert "red candidate" in analyst.event()["flags"]


def test_a_red_candidate_alarms_once_the_event_is_marked_manoeuvred(in_memory):
    in_memory.receive(cdm(1e-9, at(0)), cdm(3e-4, at(1), SAT1_EPHEMERIS_NAME="special_1"))
    assert in_memory.alarms() == []
    for minute, alarms in ((1, ["REOPENED"]), (2, [])):
        in_memory.time = f"2025-03-01 06:0{minute}"
        in_memory.decide("manoeuvred")
        assert in_memory.alarms() == alarms
    in_memory.receive(cdm(3e-4, at(2), SAT1_EPHEMERIS_NAME="special_2"))
    assert in_memory.alarms() == ["REOPENED"]


def test_proof_is_asked_at_a_satellites_own_red_limit(in_memory):
    in_memory.receive(cdm(5e-5, at(0), **SMALL), cut(cdm(2e-7, LATER, **SMALL), "SAT 222\n"))
    assert in_memory.event()["pc"] == 2e-7
    in_memory.change_settings(fleet=(Satellite("111", red_pc=1e-5),))
    assert (in_memory.event()["band"], in_memory.event()["pc"]) == ("red", 5e-5)


def test_labels_take_the_messages_as_they_are():
    loaded = read(cdm(1e-2, at(0)), cdm(2e-7, "2025-03-04T06:00:00"))
    assert (api.score(loaded.messages)["band"][0], labelled(loaded).labels["high_risk"][0]) == ("red", 0)


@pytest.mark.parametrize("by_fleet", [False, True])
def test_at_the_users_radius_the_queue_agrees_with_a_burn_of_nothing(reference, tmp_path, capsys, by_fleet):
    (path,) = (reference / "cdm" / "nasa_real").glob("000032060_conj_000053480*")

    def first_row(*arguments):
        return pd.read_csv(io.StringIO(beacon(capsys, *arguments)[1])).iloc[0]

    assert first_row("score", path)["band"] == "yellow"
    if by_fleet:
        (tmp_path / "fleet.csv").write_text("number,radius_m\n32060,50\n")
        beacon(capsys, "fleet", tmp_path / "fleet.csv")
    radius = [] if by_fleet else ["--radius", 50]
    event, burn = first_row("score", path, *radius), first_row("burn", path, *radius, "--hours", 6, "--dv", 0)
    assert (event["band"], event["pc"]) == ("red", pytest.approx(burn["pc"], rel=0.01))
    assert event["flags"].startswith("own Pc at your radius")


def test_undated_tables_are_linked_by_the_imports_that_are_not_undone(analyst):
    red, green = "0,4,-2\n", "0,1.5,-9\n"
    for rows in (red, red + green, red):
        analyst.receive(f"event_id,time_to_tca,risk\n{rows}", again=True)
    assert analyst.event()["band"] == "green"
    analyst.context.undo_import(2)
    analyst.receive(f"event_id,time_to_tca,risk\n{green}")
    assert analyst.event()["band"] == "red"


def test_a_red_at_a_chosen_radius_is_cleared_only_at_that_radius(analyst):
    analyst.receive(cdm(1e-9), radius_m=50)
    analyst.receive(cdm(1e-9, LATER))
    assert analyst.event()["flags"].startswith("not cleared: the newer message was not judged at the radius")
    analyst.receive(cdm(1e-9, at(6), MISS_DISTANCE=5000, SAT2_X=7005), radius_m=50)
    assert analyst.event()["band"] == "green"
