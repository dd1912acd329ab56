"""The burn on record, and the one exception to "a red after a manoeuvre reopens it"."""

from dataclasses import replace

import pytest

from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.events.fleet import Satellite
from beacon_core.manoeuvres.brief import make_brief
from beacon_core.manoeuvres.plan import Plan
from beacon_core.manoeuvres.search import Burn
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.reports.brief import to_json_request
from beacon_core.reports.handover import as_files
from beacon_core.service import decisions
from beacon_core.service.event import assess
from beacon_core.triage.assessment import Advice
from beacon_core.triage.decisions import Stage
from beacon_core.triage.flags import CATALOGUE_IS_BEHIND, RESTS_ON_NO_BURN
from tests.support import cdm, summary, utc

PLAN = Plan(Stage.PLANNED, "t", utc("2025-03-03 00:00"), -0.012)
OURS = {"SAT1_EPHEMERIS_NAME": "sat111_oper"}


def at(hour, day=1):
    return f"2025-03-{day:02}T{hour:02}:00:00"


def record(analyst, plan, note="", screen=None, name="A"):
    screen = screen or analyst.open_queue()
    seen = decisions.on_screen(screen, screen.table())
    return decisions.record_plan(replace(screen, context=replace(analyst.context, user=name)), seen, plan, note)


def opened(analyst):
    screen = analyst.open_queue()
    return assess(screen, screen.table().iloc[0], "latest")


def later(analyst, time, *messages):
    analyst.time = time
    analyst.receive(*messages)
    return analyst.event()


@pytest.fixture
def planned(analyst):
    analyst.receive(cdm(6e-4))
    record(analyst, PLAN, "agreed with flight dynamics")
    return analyst


@pytest.mark.parametrize("red", [cdm(6e-4, at(16)), cdm(2e-2, at(16)), cdm(6e-4, at(7)), summary(3e-3, at(16))])
@pytest.mark.parametrize("ephemeris", ["sat111_oper", "sat111_special"])
def test_a_catalogue_red_before_the_burn_stays_red_and_says_why(planned, red, ephemeris):
    event = later(planned, "2025-03-01 17:00", cdm(1e-9, at(8), SAT1_EPHEMERIS_NAME=ephemeris), red)
    assert (event["band"], event["status"], planned.alarms()) == ("red", "manoeuvred", [])
    assert event["flags"].startswith(CATALOGUE_IS_BEHIND)
    assert opened(planned).situation.advice is Advice.KEEP_TO_PLAN
    assert CATALOGUE_IS_BEHIND in planned.handover().section("action")["story"].iloc[0]


@pytest.mark.parametrize(
    "messages",
    [
        pytest.param([], id="no ephemeris"),
        pytest.param([cdm(1e-9, "2025-02-28T20:00:00", **OURS)], id="an ephemeris from before the plan"),
        pytest.param([cdm(1e-9, at(8), SAT2_EPHEMERIS_NAME="theirs")], id="the other object's"),
        pytest.param([cdm(2e-4, at(8), **OURS)], id="red on ours"),
        pytest.param([cdm(1e-9, at(8), **OURS), cdm(None, at(9), **OURS, SAT2_CR_R=None)], id="then no Pc"),
        pytest.param([cdm(1e-6, at(8), **OURS, SAT2_CT_T=4e15)], id="a placeholder"),
        pytest.param([cdm(2e-6, at(8), **OURS)], id="red by its own geometry"),
        pytest.param([cdm(1e-9, at(8), **OURS)[:-30]], id="cut short"),
        pytest.param([cdm(1e-9, at(8), **OURS), cdm(3e-4, at(9), SAT1_EPHEMERIS_NAME="a_special")], id="red candidate"),
        pytest.param([cdm(1e-9, at(8), **OURS), cdm(6e-4, at(9), SAT1_EPHEMERIS_NAME=None)], id="orbit not named"),
    ],
)
def test_without_proof_a_catalogue_red_reopens_it(planned, messages):
    event = later(planned, "2025-03-01 17:00", *messages, cdm(6e-4, at(16)))
    assert (event["status"], planned.alarms()) == ("reopened", ["REOPENED"])


def test_a_catalogue_red_from_after_the_burn_reopens_it(planned):
    later(planned, "2025-03-02 23:30", cdm(1e-9, at(8), **OURS), cdm(6e-4, at(23, 2)))
    planned.time = "2025-03-03 00:30"
    record(planned, replace(PLAN, stage=Stage.FLOWN))
    assert (planned.event()["awaits_burn"], opened(planned).situation.advice) == (True, Advice.AWAIT_TRACKING)
    assert "before the last burn was flown" in TradeSpace(opened(planned)).why_not_sizable()
    event = later(planned, "2025-03-03 02:00", cdm(6e-4, at(1, 3)))
    assert (event["status"], event["awaits_burn"], planned.alarms()) == ("reopened", False, ["REOPENED"])
    assert TradeSpace(opened(planned)).why_not_sizable() == ""


def test_a_burn_without_a_time_may_have_been_flown_once_its_lead_has_gone_by(analyst):
    analyst.receive(cdm(6e-4))
    analyst.decide("manoeuvred")
    assert later(analyst, "2025-03-01 14:00", cdm(1e-9, at(8), **OURS), cdm(6e-4, at(13)))["status"] == "manoeuvred"
    assert later(analyst, "2025-03-01 16:00", cdm(6e-4, at(15)))["status"] == "reopened"


def test_the_proof_outlasts_a_step_of_the_plan_but_not_another_burn(planned):
    later(planned, "2025-03-01 09:00", cdm(1e-9, at(8), **OURS))
    record(planned, replace(PLAN, stage=Stage.SCREENED))
    assert later(planned, "2025-03-01 17:00", cdm(6e-4, at(16)))["status"] == "manoeuvred"
    record(planned, replace(PLAN, dv_m_s=0.02))
    assert later(planned, "2025-03-01 23:00", cdm(6e-4, at(22)))["status"] == "reopened"


def test_a_watched_event_is_not_spared(planned):
    later(planned, "2025-03-01 09:00", cdm(1e-9, at(8), **OURS))
    planned.decide("watch")
    assert later(planned, "2025-03-01 17:00", cdm(2e-2, at(16)))["status"] == "reopened"


def test_when_the_other_object_moves_it_is_its_ephemeris_that_counts(analyst):
    analyst.receive(cdm(6e-4))
    record(analyst, Plan(Stage.PLANNED, "c", PLAN.burn_at))
    event = later(analyst, "2025-03-01 17:00", cdm(1e-9, at(8), SAT2_EPHEMERIS_NAME="theirs"), cdm(6e-4, at(16)))
    assert (event["status"], str(event["plan"])) == ("manoeuvred", "Burn planned: SAT 222, 2025-03-03 00:00 UTC")
    assert make_brief(TradeSpace(opened(analyst))).request is None


def test_a_plan_stays_with_its_mover_when_the_fleet_swaps_the_objects(planned):
    planned.context.save_fleet((Satellite("222"),))
    assert (planned.event()["t_id"], planned.event()["plan"].name) == ("222", "SAT 111")
    assert make_brief(TradeSpace(opened(planned))).request is None


def test_a_reopened_event_keeps_its_plan_and_note_and_gets_no_second_burn(planned):
    event = later(planned, "2025-03-01 17:00", cdm(6e-4, at(16)))
    assert (event["status"], event["note"]) == ("reopened", "agreed with flight dynamics")
    assert opened(planned).situation.advice is Advice.CHECK_PLAN
    request = make_brief(TradeSpace(opened(planned))).request
    assert (request.epoch, request.dv_m_s, request.is_on_record) == (PLAN.burn_at, -0.012, True)
    for report in as_files(planned.handover()):
        assert b"Burn planned: SAT 111, 1.2 cm/s backward, 2025-03-03 00:00 UTC" in report
        assert b"agreed with flight dynamics" in report

    planned.decide("manoeuvred")
    assert planned.event()["plan"].dv_m_s == -0.012
    record(planned, replace(PLAN, stage=Stage.DROPPED))
    assert (planned.event()["plan"], planned.event()["status"]) == (None, "watch")


def test_a_burn_that_was_due_comes_back_until_somebody_says_that_it_was_flown(planned):
    planned.time = "2025-03-03 00:05"
    assert (planned.event()["recalled"], planned.alarms()) == (True, ["OVERDUE"])
    assert make_brief(TradeSpace(opened(planned))).request is None
    planned.decide("manoeuvred")
    assert planned.alarms() == ["OVERDUE"]
    record(planned, replace(PLAN, stage=Stage.FLOWN))
    assert (planned.event()["recalled"], planned.alarms()) == (False, [])


def test_a_reopened_event_still_says_that_its_burn_was_due(planned):
    assert later(planned, "2025-03-03 02:00", cdm(6e-4, at(1, 3)))["reason"].startswith(
        "burn was due, and is not marked"
    )


def test_a_burn_without_a_time_comes_back_at_the_deadline(analyst):
    analyst.receive(cdm(6e-4))
    record(analyst, Plan(Stage.SCREENED, "c"))
    analyst.time = "2025-03-03 07:00"
    assert analyst.alarms() == ["OVERDUE"]


@pytest.mark.parametrize("is_dropped", [True, False])
def test_a_green_that_rests_on_a_burn_alarms_if_that_is_not_flown(analyst, is_dropped):
    analyst.receive(cdm(6e-4, **OURS))
    record(analyst, PLAN)
    assert not later(analyst, "2025-03-01 09:00", cdm(1e-9, at(8), **OURS))["burn_missed"]
    analyst.time = "2025-03-03 03:00"
    if is_dropped:
        record(analyst, replace(PLAN, stage=Stage.DROPPED))
    assert analyst.alarms() == ["REOPENED" if is_dropped else "OVERDUE"]
    assert analyst.event()["flags"].startswith(RESTS_ON_NO_BURN)
    if is_dropped:
        analyst.decide("watch")
        assert (analyst.alarms(), opened(analyst).situation.advice) == ([], Advice.ASK)
        assert not later(analyst, "2025-03-03 05:00", cdm(1e-9, at(4, 3), **OURS))["burn_missed"]


def test_a_burn_that_screened_red_is_not_kept_to_and_spares_nothing(planned):
    later(planned, "2025-03-01 09:00", cdm(3e-3, at(8), **OURS))
    record(planned, replace(PLAN, stage=Stage.SCREENED))
    assert (opened(planned).situation.advice, planned.event()["note"]) == (
        Advice.CHECK_PLAN,
        "agreed with flight dynamics",
    )
    assert later(planned, "2025-03-01 17:00", cdm(6e-4, at(16)))["status"] == "reopened"


def test_a_flown_burn_stays_on_record_through_a_further_one(planned):
    planned.time = "2025-03-03 00:30"
    record(planned, replace(PLAN, stage=Stage.FLOWN))
    further = Plan(Stage.PLANNED, "t", utc("2025-03-03 20:00"), 0.03)
    record(planned, further)
    assert "3 cm/s forward, 2025-03-03 20:00 UTC. Burn flown: SAT 111, 1.2 cm/s" in str(planned.event()["plan"])
    record(planned, replace(further, stage=Stage.DROPPED))
    assert (planned.event()["plan"].stage, planned.event()["plan"].dv_m_s) == (Stage.FLOWN, -0.012)


def test_a_burn_for_one_event_rules_out_a_second_for_another(planned):
    planned.receive(cdm(6e-4, tca="2025-03-04T12:00:20", pair=(111, 333), SAT2_X=6999.9))
    screen = planned.open_queue()
    row = screen.table().query("c_id == '333'")
    brief = make_brief(TradeSpace(assess(screen, row.iloc[0], "latest")))
    assert (brief.request, "already has one" in brief.why_no_burn) == (None, True)
    assert ("After it the miss is" in brief.other_plans[0], "has a burn for another" in brief.draft_note()) == (
        True,
        True,
    )
    with pytest.raises(BeaconError, match="No second burn"):
        decisions.record_plan(screen, decisions.on_screen(screen, row), replace(PLAN, dv_m_s=0.012), "")
    assert decisions.record_plan(screen, decisions.on_screen(screen, row), PLAN, "") == 1


def test_a_brief_says_when_its_burn_would_replace_the_plan(planned):
    trade_space = TradeSpace(opened(planned))
    assert make_brief(trade_space, trade_space.on_record()).request.is_on_record
    assert b"proposed in place of the burn on record" in to_json_request(make_brief(trade_space, Burn(20, 0.03)))


def test_no_burn_is_planned_for_a_satellite_that_cannot_make_one(analyst):
    analyst.receive(cdm(6e-4, SAT1_MANEUVERABLE="NO"))
    with pytest.raises(BeaconError, match="cannot manoeuvre"):
        record(analyst, PLAN)


def test_a_green_that_rests_on_a_burn_is_not_told_that_no_action_is_needed(analyst):
    analyst.receive(cdm(6e-4, **OURS))
    record(analyst, PLAN)
    assert later(analyst, "2025-03-01 09:00", cdm(1e-9, at(8), **OURS))["band"] == "green"
    assert opened(analyst).situation.advice is Advice.RESCREEN
    assert len(analyst.handover().section("action")) == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"burn_at": utc("2025-03-01 13:59")}, "needs 8 h"),
        ({"dv_m_s": 0.004}, "least burn is 0.5 cm/s"),
        ({"dv_m_s": float("nan")}, "size is above 0"),
        ({"burn_at": utc("2025-03-04 12:00")}, "before TCA"),
        ({"stage": Stage.FLOWN}, "still ahead"),
        ({"stage": Stage.SCREENED, "burn_at": utc("2025-03-01 05:00")}, "has passed"),
    ],
)
def test_a_plan_that_cannot_be_true_is_refused(analyst, changes, words):
    analyst.receive(cdm(6e-4))
    with pytest.raises(BeaconError, match=words):
        record(analyst, replace(PLAN, **changes))
    assert analyst.event()["status"] == "undecided"


def test_a_repeat_is_one_write_and_a_colleagues_plan_is_not_replaced_unseen(analyst):
    analyst.receive(cdm(6e-4))
    screen = analyst.open_queue()
    screen.table()
    assert [record(analyst, plan, screen=screen) for plan in (PLAN, PLAN, replace(PLAN, dv_m_s=0.02))] == [1, 0, 1]
    with pytest.raises(WriteConflictError):
        record(analyst, PLAN, screen=screen, name="B")
