"""The burn that is offered, and the brief that hands it on."""

import json
import re
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beacon_core.events.fleet import Satellite
from beacon_core.events.geometry import state_of
from beacon_core.formatting import format_burn, format_pc, round_two_digits
from beacon_core.manoeuvres import search
from beacon_core.manoeuvres.brief import make_brief
from beacon_core.manoeuvres.search import Burn
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.readers.tables.fleet import read_fleet
from beacon_core.reports.brief import to_html_page, to_json_request
from beacon_core.service.context import open_demo
from beacon_core.service.event import assess, find_event
from beacon_core.service.models import open_models
from beacon_core.service.queue import open_queue
from beacon_core.triage.assessment import Advice
from tests.encounter import orbits
from tests.support import HOSTILE, as_files, beacon, cdm, read, soon, summary, utc

URL = "https://example.org/query/object/~~15331/orderby/ORG_NAME,INFO_ID/show/"


def trade_space_of(analyst, *messages):
    analyst.receive(*messages)
    screen = analyst.open_queue()
    return TradeSpace(assess(screen, screen.table().iloc[0], "latest"))


@given(st.floats(1e-25, 1e3))
def test_rounding_is_to_the_side_asked_for_and_to_what_is_printed(value):
    down, up = round_two_digits(value, up=False), round_two_digits(value, up=True)
    assert down * (1 - 1e-11) <= value <= up * (1 + 1e-11) <= 1.11 * down
    assert (float(format_pc(up)), round_two_digits(up, up=True)) == (up, up)


@pytest.mark.parametrize(("lead", "least"), [(0, 0), (8, 0.005), (30, 0.0123), (61.5, 0.3)])
def test_every_offered_burn_can_be_flown_and_is_safe_as_printed(in_memory, lead, least):
    in_memory.change_settings(fleet=(Satellite("111", lead_hours=lead, min_dv_m_s=least),))
    trade_space = trade_space_of(in_memory, cdm(6e-4, tca="2025-03-04T12:00:47.3"))
    grid = trade_space.options().grid.dropna().query("dv_m_s != 0")
    offered = [*trade_space.offered(), *map(Burn, grid["hours_before"], grid["dv_m_s"])]
    assert min(map(trade_space.epoch, offered)) >= utc(in_memory.time) + pd.Timedelta(hours=lead)
    assert min(abs(burn.dv_m_s) for burn in offered) >= least
    assert min(burn.hours_before for burn in trade_space.offered()) >= 6
    as_printed = []
    for burn in trade_space.offered():
        size = float(format_burn(burn.dv_m_s).split()[0]) / 100 * np.sign(burn.dv_m_s)
        as_printed += [Burn(round(burn.hours_before, 1), size), trade_space.burn_at(trade_space.epoch(burn), size)]
    # One propagation gives every size at every time. Each burn's own are on the diagonal.
    hours, sizes = np.array([astuple(burn) for burn in as_printed]).T
    study = search.prepare_search(trade_space.assessment.detail.governing, trade_space.radius_m, hours)
    assert study.grid(sizes)["pc"].to_numpy().reshape(len(hours), -1).diagonal().max() <= 3e-6


def test_the_smallest_burn_is_safe_a_minute_early_or_late():
    message, hours = read(cdm(6e-4)).messages, np.arange(0.5, 4, 0.1)
    for burn in search.prepare_search(message, 10, hours).smallest(3e-6):
        slipped = search.prepare_search(message, 10, burn.hours_before + np.array([-1, 1]) / 60)
        assert (slipped.grid(np.array([burn.dv_m_s]))["pc"] <= 3e-6).all()


def test_while_the_advice_is_to_wait_the_burn_is_one_that_waiting_leaves(in_memory):
    trade_space = trade_space_of(in_memory, cdm(6e-4))
    assert trade_space.assessment.situation.advice is Advice.WAIT
    assert trade_space.epoch(trade_space.suggested()) >= utc("2025-03-01 08:00") + pd.Timedelta(hours=8)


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
    trade_space = trade_space_of(in_memory, cdm(6e-4))
    request = json.loads(to_json_request(make_brief(trade_space)))
    burn = request["burn"]
    hours = (pd.Timestamp(request["tca"]) - pd.Timestamp(burn["epoch"])) / pd.Timedelta(hours=1)
    states = (state_of(trade_space.assessment.detail.governing, side)[0] for side in "tc")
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
    brief = make_brief(trade_space_of(analyst if is_undated else in_memory, message))
    request, page = json.loads(to_json_request(brief)), to_html_page(brief).decode()
    assert request["burn"] is None
    assert why in request["why_no_burn"]
    assert bool(request["warnings"]) == warns
    assert why in page
    assert not re.search(r"\b(nan|NaT|None)\b", page)


def test_a_picked_burn_that_cannot_be_flown_is_not_asked_for(in_memory):
    trade_space = trade_space_of(in_memory, cdm(6e-4))
    assert make_brief(trade_space, Burn(30, 0.02)).request.dv_m_s == 0.02
    assert [make_brief(trade_space, burn).request for burn in (Burn(77, 0.02), Burn(30, 0.001), Burn(-1, 0.02))] == [
        None
    ] * 3


def test_the_total_counts_every_open_event_and_the_suggestion_makes_no_new_red():
    demo = open_demo()
    screen = open_queue(demo, demo.source(), open_models(None, demo.source()))
    trade_space = TradeSpace(assess(screen, find_event(screen, "SIM59-00642").iloc[0], "latest"))
    smallest = min(trade_space.offered(), key=lambda burn: (abs(burn.dv_m_s), burn.hours_before))
    outcome, own = trade_space.effect(smallest), screen.table().query("satellite == 'SIM-ROWAN'")
    assert outcome.leaves_a_red
    assert not trade_space.effect(trade_space.suggested()).leaves_a_red
    assert "(red)" in outcome.others_sentences()[1]
    assert outcome.total_before == pytest.approx(own["pc"].sum())
    after = outcome.others["pc_after"].fillna(outcome.others["pc"]).sum() + outcome.pc
    assert outcome.total_after == pytest.approx(after, rel=0.1)
    assert trade_space.effect(Burn(10, 0)).total_after == pytest.approx(outcome.total_before, rel=0.1)


def test_a_burn_on_record_for_another_event_of_the_satellite_is_named(in_memory):
    in_memory.receive(cdm(6e-4, pair=(111, 333), tca="2025-03-04T18:00:00"))
    in_memory.decide("manoeuvred")
    in_memory.receive(cdm(6e-4))
    screen = in_memory.open_queue()
    trade_space = TradeSpace(assess(screen, screen.table().query("c_id == '222'").iloc[0], "latest"))
    assert "Burn ordered: SAT 111" in json.loads(to_json_request(make_brief(trade_space)))["warnings"][0]


def test_the_page_is_self_contained_and_contacts_are_links_and_text(analyst):
    contact = dict.fromkeys(("SAT2_OPERATOR_CONTACT_POSITION", "SAT2_OPERATOR_PHONE"), URL)
    contact |= {"SAT2_OPERATOR_EMAIL": "ops@example.org", "SAT2_OBJECT_NAME": HOSTILE.replace("=", "")}
    messages = [cdm(6e-4, f"2025-02-2{day}T00:00:00", **contact) for day in range(1, 9)]
    analyst.receive(*messages)
    analyst.decide("watch", note="<script>our own note")
    brief = make_brief(trade_space_of(analyst, *messages))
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
        (["brief", "E1", "--output", "brief.opm"], ".html or .json"),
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
