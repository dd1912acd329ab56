"""Inputs in which a red could look calm, as files and in a workspace that gets them one at a time."""

import io
import json
import re

import pandas as pd
import pytest

from beacon_core import api
from beacon_core.events.fleet import Satellite
from beacon_core.readers.cdm.fields import STATE
from beacon_core.readers.tables.fleet import read_fleet
from beacon_core.service.event import assess
from tests.cases import TCA, at, cut, reversed_cdm
from tests.support import SLOW, apart, as_files, as_record, beacon, by_case, cdm, labelled, read, summary

RED, LATER = cdm(1e-2, at(0)), at(5)
NO_RADIUS = {"COMMENT HBR": None}
COVARIANCES = [f"SAT{side}_{key}" for side in "12" for key in ("CR_R", "CT_T", "CN_N")]
CROSS_TERMS = [f"SAT{side}_{key}" for side in "12" for key in ("CT_R", "CN_R", "CN_T")]
CHATTER = ("Collision avoidance delta-v = 0.05", "POC: 1-805-555-0100", "Time to collision = 0.8 d", "Last Pc = 1e-2")
BLIND = {"MISS_DISTANCE": 20, "SAT2_X": 7000.02, "SAT1_EPHEMERIS_NAME": "OCM2"} | NO_RADIUS
UNNAMED = {"SAT2_OBJECT_DESIGNATOR": "UNKNOWN"}
SMALL = {"COMMENT HBR": 1}
WIDE = {"MISS_DISTANCE": 20000, "SAT2_X": 7020}
STATES = [f"SAT{side}_{key}" for side in "12" for key in STATE]
UNREAD = "not cleared: the newer message has a state or covariance that could not be read"


def ephemeris(side, covariance):
    """That object is on its operator's ephemeris, whose covariance has this in every cell."""
    cells = [key for key in (*COVARIANCES, *CROSS_TERMS) if key.startswith(f"SAT{side}")]
    return {f"SAT{side}_EPHEMERIS_NAME": "OPER"} | dict.fromkeys(cells, covariance)


def table(heading, first, second):
    rows = (f"111,222,{at(hour)},{TCA},{pc},{own}\n" for hour, pc, own in ((0, 3e-3, first), (1, 1e-9, second)))
    return f"t_id,c_id,created,tca,pc,{heading}\n{''.join(rows)}"


def drifting(pc, hour, time, label="EV1"):
    return cdm(pc, at(hour), f"2025-03-04T{time}", CONJUNCTION_ID=label, RELATIVE_SPEED=5, **dict.fromkeys(STATES))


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
        "not cleared: the other message is from the same screening",
    ),
    "same second, yellow": ([cdm(1e-9, tca="2025-03-04T11:59:59"), cdm(None, **SMALL)], [("yellow", 6.03e-6)], ""),
    "one screening": (
        [cdm(4e-4), reversed_cdm(4e-5, "2025-03-01T00:00:20", **SMALL)],
        [("red", 4e-4)],
        "not cleared: the other message is from the same screening",
    ),
    "ten minutes later": ([cdm(2e-6, **SMALL), cdm(1e-9, "2025-03-01T00:10:00")], [("yellow", 2e-6)], ""),
    "over ten minutes later": ([RED, cdm(1e-9, "2025-03-01T00:10:01")], [("green", 1e-9)], ""),
    "the worst that remains": (
        [RED, cdm(2e-6, "2025-03-01T00:08:00", **SMALL), cdm(1e-9, "2025-03-01T00:16:00")],
        [("yellow", 2e-6)],
        "",
    ),
    "one screening of an ephemeris": (
        [cdm(pc, f"2025-03-01T00:0{n}:00", SAT1_EPHEMERIS_NAME="A") for n, pc in enumerate((4e-4, 1e-9, 1e-10))],
        [("red", 4e-4)],
        "not cleared: the other message is from the same screening",
    ),
    "an unreadable unit": ([RED, cdm(1e-9, LATER, SAT1_Y_DOT="7.55 [furlong/s]")], [("red", 1e-2)], UNREAD),
    "an unknown keyword": (
        [RED, cdm(1e-9, LATER, **dict.fromkeys(STATES)) + "X_DOT_OBJECT1 = 0\n"],
        [("red", 1e-2)],
        UNREAD,
    ),
    "an unreadable sigma": ([table("t_sigma_r", 30, "wide")], [("red", 3e-3)], UNREAD),
    **{
        f"a column {heading}": ([table(heading, *values)], [("red", 3e-3)], "")
        for heading, values in (
            ("originator", "AB"),
            ("Data Source", "AB"),
            ("SSA provider", "AB"),
            ("Originator (org)", "AB"),
            ("Screened by", "AB"),
            ("Source", ("north.csv", "south.csv")),
            ("ephemeris_name", ("NONE", "OURS")),
            ("Secondary ephemeris", "AB"),
        )
    },
    "one originator": ([table("originator", "A", "A")], [("green", 1e-9)], ""),
    "numbered files": ([table("Source", "cdm_1.kvn", "cdm_2.kvn")], [("green", 1e-9)], ""),
    "no ephemeris": ([table("Ephemeris", "no", "catalog")], [("green", 1e-9)], ""),
    "a provider in a CDM": (
        [cdm(pc, at(n), ORIGINATOR=None, PROVIDER=f"P{n}") for n, pc in enumerate((1e-2, 1e-9))],
        [("red", 1e-2)],
        "series disagree",
    ),
    "only a position covariance": (
        [RED, cdm(1e-12, LATER).replace("OBJECT = OBJECT2", "CNDOT_NDOT = 0.01\nOBJECT = OBJECT2")],
        [("green", 1e-12)],
        "",
    ),
    "no orbits at all": (
        [RED, cdm(1e-9, LATER, **dict.fromkeys([*STATES, *COVARIANCES, *CROSS_TERMS]))],
        [("green", 1e-9)],
        "",
    ),
    **{
        f"ephemeris {side} with a covariance of {cell}": (
            [cdm(1e-3, at(0), **ephemeris(side, cell)), cdm(1e-30, LATER, **ephemeris(side, cell), **WIDE)],
            [("green", 1e-30)],
            "",
        )
        for side in "12"
        for cell in (0, None)
    },
    "an ephemeris loses its covariance": (
        [cdm(1e-3, at(0), SAT1_EPHEMERIS_NAME="OPER"), cdm(1e-30, LATER, **ephemeris(1, 0), **WIDE)],
        [("red", 1e-3)],
        "not cleared: the newer message lacks the covariance of an ephemeris",
    ),
    "an ephemeris without a covariance, and no fall": (
        [cdm(1e-3, at(0), **ephemeris(1, None)), cdm(1e-9, LATER, **ephemeris(1, None), **{"COMMENT HBR": 10})],
        [("red", 1e-3)],
        "not cleared: the newer message is red by BEACON",
    ),
    "neither has a covariance": (
        [cdm(pc, at(n), **ephemeris(1, 0), **ephemeris(2, 0)) for n, pc in enumerate((1e-3, 1e-9))],
        [("red", 1e-3)],
        "not cleared: the newer message has a zero or broken covariance",
    ),
    "a zero at a close miss": (
        [RED, cdm(0.0, LATER, **NO_RADIUS)],
        [("red", 1e-2)],
        "not cleared: the newer message states a Pc of 0 at a miss within 4 sigmas",
    ),
    "a zero at a wide miss": ([RED, cdm(0.0, LATER, **NO_RADIUS, **WIDE)], [("green", 0)], ""),
    "a drifting slow encounter": (
        [drifting(*each) for each in ((3e-4, 0, "12:00:00"), (3e-4, 1, "11:56:40"), (1e-9, 2, "12:06:40"))],
        [("green", 1e-9)],
        "",
    ),
    "two slow encounters": (
        [drifting(3e-4, 0, "12:00:00"), drifting(1e-9, 1, "12:03:20", "EV2"), drifting(2e-9, 2, "12:16:00")],
        [("red", 3e-4), ("green", 2e-9), ("green", 1e-9)],
        "",
    ),
    "one object's radius": ([cdm(None, SAT1_HBR=10, **NO_RADIUS)], [("red", 6.2e-4)], "the Pc is a lower bound"),
    "one small radius": ([cdm(None, SAT1_HBR=1, **NO_RADIUS)], [("unknown", None)], "no Pc"),
    "a maximum": (
        [cdm(2e-3, COLLISION_PROBABILITY_METHOD="ALFANO-MAX-PROBABILITY")],
        [("red", 2e-3)],
        "the stated Pc is a maximum",
    ),
    **{
        f"an ephemeris named {name}": ([cdm(1e-12, at(0)), cdm(1e-2, LATER, SAT1_EPHEMERIS_NAME=name)], [right], "")
        for name, right in (
            ("MEME_7_SPECIAL-1_0601200_oper_special_unclassified.txt", ("red", 1e-2)),
            ("meme_7_A_B_0601200_Operational_special_unclassified.txt", ("red", 1e-2)),
            ("MEME_7_A_0601200_special_oper_unclassified.txt", ("green", 1e-12)),
        )
    },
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
        "not cleared: the newer message has a state or covariance that could not be read",
    ),
    "stars for a covariance": (
        [RED, cdm(1e-9, LATER, **dict.fromkeys([*COVARIANCES, *CROSS_TERMS], "*****"))],
        [("red", 1e-2)],
        "not cleared: the newer message has a state or covariance that could not be read",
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
    alarms = {
        "UNDECIDED": right[0][0] == "red",
        "PC_UNREAD": name == "a Pc that is not read",
        "IMPORT": leaves_a_row_out,
    }
    assert analyst.alarms() == [kind for kind, stands in alarms.items() if stands]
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
    for note, alarms in (("", ["RED_WITH_PLAN"]), ("", ["RED_WITH_PLAN"]), ("that one was not flown", [])):
        in_memory.decide("manoeuvred", note=note)
        assert in_memory.alarms() == alarms
    in_memory.receive(cdm(3e-3, at(2), SAT1_EPHEMERIS_NAME="special_2"))
    assert in_memory.alarms() == ["RED_WITH_PLAN"]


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


def test_a_fleet_radius_alone_makes_a_red_and_no_milder_band(in_memory):
    in_memory.receive(cdm(None, **NO_RADIUS), cdm(None, pair=(111, 333), **NO_RADIUS, **WIDE))
    in_memory.change_settings(fleet=(Satellite("111", radius_m=12),))
    assert in_memory.queue()["band"].tolist() == ["red", "unknown"]
    assert "one object's radius" in in_memory.queue()["flags"][0]
    assert in_memory.alarms() == ["UNDECIDED"]


def test_a_red_by_beacons_own_pc_is_not_cleared_by_a_message_that_allows_none(in_memory):
    in_memory.change_settings(fleet=(Satellite("111", radius_m=12),))
    in_memory.receive(cdm(1e-9), cdm(1e-9, LATER, **dict.fromkeys([*STATES, *COVARIANCES, *CROSS_TERMS])))
    assert in_memory.event()["flags"].startswith("not cleared: the newer message has too little for BEACON's own Pc")


def test_a_stated_3d_pc_is_not_doubted_as_a_2d_one():
    methods = ("FOSTER-1992", "HALL-2021")
    files = [
        cdm(
            3e-3,
            pair=(111, 300 + n),
            COLLISION_PROBABILITY_METHOD=how,
            **SLOW | {"SAT2_Z_DOT": 0.0003, "RELATIVE_SPEED": 0.3},
        )
        for n, how in enumerate(methods)
    ]
    flags = score_files(files).sort_values("c_id")["flags"]
    assert flags.str.contains("2D Pc doubtful").tolist() == [True, False]


def test_the_two_sides_of_each_screening_reopen_nothing(in_memory):
    def screening(hour):
        return cdm(4e-5, at(hour), **SMALL), reversed_cdm(4e-4, f"2025-03-01T0{hour}:00:20")

    in_memory.receive(*screening(0))
    in_memory.decide("dismiss")
    in_memory.receive(*screening(5))
    assert in_memory.event()["status"] == "dismiss"


def test_an_unreadable_pc_alarms_until_it_is_decided_or_a_readable_one_comes(in_memory):
    in_memory.receive(cdm("1 in 250", **SMALL), cdm("1 in 250", pair=(111, 333), **SMALL))
    in_memory.decide("dismiss", "c_id == '222'")
    assert in_memory.alarms() == ["PC_UNREAD"]
    in_memory.receive(cdm(1e-9, LATER, pair=(111, 333)))
    assert in_memory.alarms() == []


@pytest.mark.parametrize(
    ("time", "changes", "is_said"),
    [
        ("16:00", {}, True),
        ("15:59", {}, False),
        ("16:00", {"ORIGINATOR": "A"}, False),
        ("16:00", ephemeris(1, 0), False),
    ],
)
def test_a_red_that_space_track_no_longer_reports_says_why_and_stays_red(in_memory, time, changes, is_said):
    in_memory.time = f"2025-03-01 {time}"
    in_memory.receive(cdm(3e-4, **{"ORIGINATOR": "CSpOC"} | changes))
    queue = in_memory.open_queue()
    assert bool(assess(queue, queue.table().iloc[0]).why_it_may_be_silent) == is_said
    assert in_memory.alarms() == ["UNDECIDED"]


def test_a_first_unreadable_pc_reopens_a_decision_and_a_second_does_not(in_memory):
    in_memory.receive(cdm(6e-6, at(0), **SMALL))
    for hour, reason in ((1, "a message came whose Pc could not be read"), (2, "")):
        in_memory.decide("dismiss")
        in_memory.receive(cdm("1 in 250", at(hour), **SMALL))
        assert (in_memory.event()["reason"], in_memory.alarms()) == (reason, ["PC_UNREAD"] * bool(reason))


def test_an_unreadable_pc_reopens_a_decision_again_after_a_readable_one(in_memory):
    in_memory.receive(cdm("1 in 250", at(0), **SMALL), cdm(6e-6, at(1), **SMALL))
    in_memory.decide("dismiss")
    in_memory.receive(cdm("1 in 250", at(2), **SMALL))
    assert in_memory.alarms() == ["PC_UNREAD"]
