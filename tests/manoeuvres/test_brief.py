"""The brief, the notification and the record that hand a burn on."""

import configparser
import json
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beacon_core.events.fleet import Satellite
from beacon_core.events.geometry import state_of
from beacon_core.formatting import format_pc, format_time, round_two_digits
from beacon_core.manoeuvres.search import TrialBurn
from beacon_core.readers.tables.fleet import read_fleet
from beacon_core.reports.brief import to_html_page, to_json_request
from beacon_core.service.burn_record import burns_of_month
from beacon_core.service.context import open_workspace
from beacon_core.service.event import assess
from beacon_core.triage.assessment import Advice
from tests.encounter import orbits
from tests.support import HOSTILE, as_files, beacon, cdm, soon, summary, utc

URL = "https://example.org/query/object/~~15331/orderby/ORG_NAME,INFO_ID/show/"


def brief_of(analyst, *messages):
    analyst.receive(*messages)
    return analyst.brief()


@given(st.floats(1e-25, 1e3))
def test_rounding_is_to_the_side_asked_for_and_to_what_is_printed(value):
    down, up = round_two_digits(value, up=False), round_two_digits(value, up=True)
    assert down * (1 - 1e-11) <= value <= up * (1 + 1e-11) <= 1.11 * down
    assert (float(format_pc(up)), round_two_digits(up, up=True)) == (up, up)


def test_a_long_lead_brings_the_deadline_forward_and_ends_the_waiting(analyst):
    analyst.context.save_fleet((Satellite("111", lead_hours=76), Satellite("5", deadline_hours=12, lead_hours=76)))
    analyst.receive(cdm(6e-4), cdm(6e-4, pair=(5, 6)))
    screen = analyst.open_queue()
    assert screen.table().set_index("t_id")["deadline_hours"].to_dict() == {"111": 77, "5": 77}
    assert {assess(screen, row, "latest").situation.advice for _, row in screen.table().iterrows()} == {Advice.ACT}


@pytest.mark.parametrize(
    ("changes", "hours"), [({}, [24, 8]), ({"deadline_hours": 6}, [6, 5]), ({"lead_hours": 60}, [61, 60])]
)
def test_a_burn_can_always_follow_the_deadline(in_memory, changes, hours):
    in_memory.receive(cdm(6e-4))
    in_memory.change_settings(**changes)
    assert [in_memory.event()["deadline_hours"], in_memory.event()["lead_hours"]] == hours


def test_the_request_does_what_it_says_by_an_independent_propagation(in_memory):
    brief = brief_of(in_memory, cdm(6e-4))
    request = json.loads(to_json_request(brief))
    burn = request["burn"]
    hours = (pd.Timestamp(request["tca"]) - pd.Timestamp(burn["epoch"])) / pd.Timedelta(hours=1)
    states = (state_of(brief.assessment.detail.governing, side)[0] for side in "tc")
    assert burn["miss_after"] == pytest.approx(orbits.miss_after_burn(*states, hours, burn["dv_rtn_m_s"][1]), rel=0.02)
    assert burn["satellite"] == "111"
    assert burn["dv_rtn_m_s"][::2] == [0, 0]
    assert burn["pc_after"] <= 3e-6
    assert (request["deadline"], request["message_id"]) == ("2025-03-03T12:00:00Z", "M-2025-03-01T00:00:00")


@pytest.mark.parametrize(
    ("message", "why", "warns"),
    [
        (cdm(1e-9), "it is not red", False),
        (cdm(None, SAT2_CR_R=None), "its Pc is not known", False),
        (cdm(6e-4, tca="2025-03-01T13:00:00"), "TCA is too near", True),
        (cdm(6e-4, SAT1_MANEUVERABLE="NO"), "cannot manoeuvre", True),
        (summary(6e-4), "lacks the states", True),
        ("event_id,time_to_tca,risk\n1,3,-3\n", "lacks the states", True),
    ],
    ids=range(6),
)
def test_a_brief_without_a_burn_says_why_and_a_red_one_warns(analyst, in_memory, message, why, warns):
    is_undated = message.startswith("event_id")  # only a workspace knows when such an event ends
    brief = brief_of(analyst if is_undated else in_memory, message)
    request, page = json.loads(to_json_request(brief)), to_html_page(brief).decode()
    assert request["burn"] is None
    assert why in request["why_no_burn"]
    assert bool(request["warnings"]) == warns
    assert why in page
    assert not re.search(r"\b(nan|NaT|None)\b", page)


def test_a_picked_burn_that_cannot_be_flown_is_not_asked_for(in_memory):
    in_memory.receive(cdm(6e-4))
    picks = [("03-03 06:00", 0.02), ("03-01 07:00", 0.02), ("03-03 06:00", 0.001), ("03-04 13:00", 0.02)]
    requests = [in_memory.brief(picked=TrialBurn(utc(f"2025-{time}"), size)).request for time, size in picks]
    assert [request and request.dv_m_s for request in requests] == [0.02, None, None, None]


@pytest.mark.parametrize("is_on_record", [False, True])
def test_nobody_is_asked_to_reply_after_the_burn(in_memory, is_on_record):
    in_memory.receive(cdm(6e-4, tca="2025-03-07T12:00:00"))
    if is_on_record:
        in_memory.burn("2025-03-03 00:00", 0.02)
    brief = in_memory.brief()
    request = json.loads(to_json_request(brief))
    decide_by = pd.Timestamp(request["burn"]["epoch"]) - pd.Timedelta(hours=8)
    assert pd.Timestamp(request["decide_by"]) == decide_by < pd.Timestamp(request["deadline"])
    assert f"tell us by {format_time(decide_by)}" in request["draft_note"]
    assert to_html_page(brief).decode().count(format_time(decide_by)) == (2 if is_on_record else 3)


def test_the_brief_covers_the_satellites_whole_plan(in_memory):
    in_memory.receive(cdm(6e-4), cdm(6e-4, tca="2025-03-04T18:00:00", pair=(111, 333), SAT2_OBJECT_TYPE="DEBRIS"))
    in_memory.burn("2025-03-03 00:00", 0.02, secondary=222)
    in_memory.burn("2025-03-03 06:00", 0.01, secondary=333, ephemeris="both_special")
    brief = in_memory.brief(333)
    request, page = json.loads(to_json_request(brief)), to_html_page(brief).decode()
    assert [burn["dv_rtn_m_s"][1] for burn in request["burns"]] == [0.02, 0.01]
    assert (request["plan"]["ephemerides"], request["radial_miss"]) == (["both_special"], pytest.approx(100))
    assert request["burn"]["total_pc_after"] == pytest.approx(sum(event["pc_after"] for event in request["events"]))
    assert "no operator" in request["draft_note"]
    assert all(words in page for words in ("2 cm/s forward", "SAT 222", "Encounter plane", "Radial miss"))


def test_the_notification_reads_back_with_another_kvn_reader(capsys, tmp_path):
    tca, burn_at, file = soon(hours=60), soon(hours=20), tmp_path / "burn.opm"
    (tmp_path / "a.kvn").write_text(
        cdm(6e-4, soon(hours=-1), tca, CONJUNCTION_ID="E1", SAT1_OBJECT_NAME="SAT\u00c9"), "utf-8"
    )
    beacon(capsys, "import", tmp_path / "a.kvn")
    decide = ["decide", "E1", "manoeuvred", "--name", "A"]

    def written(*options):
        code, _, said = beacon(capsys, "brief", "E1", "--output", file, *options)
        if code:
            return said
        parser = configparser.ConfigParser(interpolation=None, delimiters="=")
        parser.optionxform = str
        parser.read_string(f"[opm]\n{file.read_text('ascii')}")
        return dict(parser["opm"])

    assert "has none" in written("--originator", "ACME")
    beacon(capsys, *decide, "--burn-at", burn_at, "--dv", "-0.0125", "--ephemeris", "a_special")
    assert "--originator" in written()
    assert "one line" in written("--originator", "ACME\nMAN_DV_1 = 1")
    assert not file.exists()
    open_workspace().change_settings(originator="ACME")
    fields = written()
    assert abs(utc(fields.pop("CREATION_DATE")) - utc(soon(hours=0))) < pd.Timedelta(minutes=5)
    assert re.fullmatch(r"[\w-]{1,30}", fields.pop("USER_DEFINED_MAN_ID"))
    assert [float(fields.pop(f"MAN_{name}")) for name in ("DURATION", "DV_1", "DV_2", "DV_3")] == [0, 0, -1.25e-5, 0]
    assert list(fields.items()) == [
        ("CCSDS_OPM_VERS", "2.0"),
        ("ORIGINATOR", "ACME"),
        ("USER_DEFINED_CLASSIFICATION", "UNCLASSIFIED"),
        ("OBJECT_NAME", "SAT?"),
        ("USER_DEFINED_NORAD_CAT_ID", "00111"),
        ("CENTER_NAME", "EARTH"),
        ("TIME_SYSTEM", "UTC"),
        ("MAN_EPOCH_IGNITION", f"{burn_at}.000"),
        ("MAN_REF_FRAME", "RTN"),
        ("USER_DEFINED_EPHEM", "a_special"),
        ("USER_DEFINED_MAN_PURPOSE", "COLA"),
        ("USER_DEFINED_TCA", f"{tca}.000"),
        ("USER_DEFINED_MAN_STATUS", "PREDICTED"),
    ]
    beacon(capsys, *decide, "--stage", "dropped")
    cancelled = written("--originator", "OTHER")
    assert (cancelled["ORIGINATOR"], cancelled["USER_DEFINED_MAN_STATUS"]) == ("OTHER", "CANCELLED")


def test_the_report_and_the_monthly_review_list_the_burns(capsys, tmp_path, analyst):
    analyst.receive(cdm(6e-4, CONJUNCTION_ID="E1"), cdm(2e-4, tca="2025-03-02T18:00:00", pair=(111, 333)))
    analyst.burn("2025-03-02 00:00", -0.01, secondary=222)
    analyst.burn("2025-03-02 01:00", 0.006, secondary=222)
    analyst.burn("2025-03-02 01:00", 0.006, secondary=333)
    after = analyst.queue()["pc_with_plan"].sum()
    for kind in ("json", "html"):
        assert beacon(capsys, "report", "--as-of", "2025-03-01T07:00", "--output", tmp_path / f"report.{kind}")[0] == 0
    report = json.loads((tmp_path / "report.json").read_text())
    dropped, planned = report["burns"]
    assert (dropped["stage"], dropped["events"], dropped["pc_after"]) == ("dropped", ["E1"], None)
    assert (planned["satellite"], planned["burn_at"], planned["dv_m_s"]) == ("111", "2025-03-02T01:00:00Z", 0.006)
    assert [planned["pc_before"], planned["pc_after"]] == pytest.approx([8e-4, after])
    (total,) = report["burn_totals"]
    assert [total[name] for name in ("burns", "dv_m_s", "pc_before", "pc_after")] == pytest.approx(
        [1, 0.006, 8e-4, after]
    )
    assert {"alarms", "events"} <= set(report)
    assert "0.6 cm/s forward" in (tmp_path / "report.html").read_text()

    analyst.time = "2025-03-02 02:00"
    analyst.burn(stage="flown", secondary=222)
    analyst.time = "2025-04-20 00:00"
    context = analyst.context
    march, april = (burns_of_month(context, context.source(context.now()), month) for month in ("2025-03", "2025-04"))
    assert march.burns["stage"].tolist() == ["dropped", "flown"]
    assert march.totals["pc_after"].item() == pytest.approx(after)
    assert april.burns.empty
    assert analyst.handover().burns.burns.empty


def test_the_page_is_self_contained_and_contacts_are_links_and_text(analyst):
    contact = dict.fromkeys(("SAT2_OPERATOR_CONTACT_POSITION", "SAT2_OPERATOR_PHONE"), URL)
    contact |= {"SAT2_OPERATOR_EMAIL": "ops@example.org", "SAT2_OBJECT_NAME": HOSTILE.replace("=", "")}
    messages = [cdm(6e-4, f"2025-02-2{day}T00:00:00", **contact) for day in range(1, 9)]
    analyst.receive(*messages)
    analyst.decide("watch", note="<script>our own note")
    brief = analyst.brief()
    page = to_html_page(brief).decode()
    assert re.findall('href="([^"]*)"', page) == [URL, "mailto:ops@example.org"]
    assert not re.search("<(img|script|link)|\u2060", page)
    assert all(f"M-2025-02-2{day}T00:00:00" in page for day in range(1, 9))
    assert "our own note" in page
    assert "our own note" not in brief.draft_note()


@pytest.mark.parametrize(
    "table",
    [
        "number,lead_hours,min_dv_m_s\n111,12,0.02\n",
        "NORAD ID;Lead time (h);Minimum delta-v (cm/s)\n111;12;2\n",
        "number,Lead time (days),Least burn\n111,0.5,20 mm/s\n",
        'number,"Lead, hours","Least burn, m/s",Team lead\n111,12,0.02,Kim\n',
    ],
)
def test_the_fleet_list_takes_the_limits_as_people_head_them(table):
    (satellite,) = read_fleet(*as_files(table)).fleet
    assert (satellite.lead_hours, satellite.min_dv_m_s) == pytest.approx((12, 0.02))


def test_a_script_goes_from_the_queue_to_a_plan_and_its_brief(capsys, tmp_path):
    def written(*arguments):
        assert beacon(capsys, *arguments, "--output", tmp_path / "out.json")[0] == 0
        return json.loads((tmp_path / "out.json").read_text(), parse_constant=pytest.fail)

    (tmp_path / "a.kvn").write_text(cdm(6.123456789e-4, soon(hours=-1), tca := soon(hours=60), CONJUNCTION_ID="E1"))
    assert written("brief", "E1", tmp_path / "a.kvn")["burn"] is not None
    beacon(capsys, "import", tmp_path / "a.kvn")
    (row,) = written("score", "--workspace")
    assert row["status"] == "undecided"
    assert row["pc"] == pytest.approx(6.123456789e-4, 1e-12)
    assert not row["set_aside"]
    assert pd.Timestamp(row["deadline"]) == utc(tca) - pd.Timedelta(hours=24)

    burn = written("brief", "E1", "--workspace")["burn"]
    plan = ["--burn-at", burn["epoch"], "--dv", burn["dv_rtn_m_s"][1]]
    assert beacon(capsys, "decide", "E1", "Manoeuvred", "--name", "script", *plan)[0] == 0
    assert beacon(capsys, "decide", "E1", "manoeuvred", "--name", "script", "--stage", "screened")[0] == 0
    request = written("brief", "E1")
    assert (request["status"], request["plan"]["stage"]) == ("manoeuvred", "screened")
    assert request["burn"] == burn | {"on_record": True}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["decide", "E2", "watch", "--name", "A"], "no event E2"),
        (["decide", "E1", "reopened", "--name", "A"], "one of watch, escalate"),
        (["decide", "E1", "watch", "--name", " "], "Give your name"),
        (["decide", "E1", "watch", "--name", "A", "--stage", "flown"], "go with manoeuvred"),
        (["decide", "E1", "manoeuvred", "--name", "A", "--dv", "0.01"], "go together"),
        (["decide", "E1", "watch", "--name", "A", "--ephemeris", "a"], "go with manoeuvred"),
        (["decide", "E1", "manoeuvred", "--name", "A", "--ephemeris", " "], "1 to 200 characters"),
        (["brief", "E1", "--output", "brief.pdf"], ".html, .json or .opm"),
    ],
)
def test_the_commands_name_what_is_wrong_and_record_nothing(capsys, analyst, arguments, words):
    analyst.receive(cdm(6e-4, CONJUNCTION_ID="E1"))
    code, _, said = beacon(capsys, *arguments)
    assert code == 2
    assert words in said
    assert analyst.event()["status"] == "undecided"


def test_a_yellow_with_a_flawed_newer_message_says_what_is_wrong_with_it(analyst):
    analyst.receive(cdm(1e-5), cdm(None, "2025-03-01T05:00:00", **{"COMMENT HBR": None}))
    queue = analyst.open_queue()
    assert "ask for data, as a message has no" in assess(queue, queue.table().iloc[0]).situation.sentence()
