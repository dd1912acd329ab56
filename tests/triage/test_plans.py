"""The burn on record, and the one exception to "a red after a manoeuvre reopens it"."""

from dataclasses import replace

import pytest

from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.events.fleet import Satellite
from beacon_core.manoeuvres.brief import make_brief
from beacon_core.manoeuvres.plan import Plan, with_plan
from beacon_core.manoeuvres.search import Burn
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.reports.brief import to_json_request
from beacon_core.reports.handover import as_files
from beacon_core.service import decisions
from beacon_core.service.event import assess
from beacon_core.triage.assessment import Advice
from beacon_core.triage.decisions import Stage, decision_basis
from beacon_core.triage.flags import CATALOGUE_IS_BEHIND, RESTS_ON_NO_BURN
from tests.support import AnalystInMemory, alarms_of, apart, by_case, cdm, summary, utc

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


def with_a_plan(analyst):
    analyst.receive(cdm(6e-4))
    record(analyst, PLAN, "agreed with flight dynamics")
    return analyst


@pytest.fixture
def planned(in_memory):
    return with_a_plan(in_memory)


@pytest.fixture
def stored_plan(analyst):
    """The same in a workspace, for what the store must keep of a plan."""
    return with_a_plan(analyst)


def after_planning(model, cases):
    """An analyst at 17:00 with one event for each case. Each had a burn planned, and then got the case's messages."""
    analyst = AnalystInMemory(model)
    analyst.receive(*apart([cdm(6e-4)] for _ in cases))
    basis = decision_basis(analyst.queue(), utc(analyst.time))
    analyst.store.decisions.append(with_plan(basis.assign(status="manoeuvred", name="A", note=""), PLAN))
    analyst.time = "2025-03-01 17:00"
    analyst.receive(*apart(cases))
    return analyst


# A message that shows the burn to clear the event, and a red from the catalogue.
WITH_PROOF = [
    [cdm(1e-9, at(8), SAT1_EPHEMERIS_NAME=ephemeris), red]
    for ephemeris in ("sat111_oper", "sat111_special")
    for red in (cdm(6e-4, at(16)), cdm(2e-2, at(16)), cdm(6e-4, at(7)), summary(3e-3, at(16)))
]


@pytest.fixture(scope="module")
def with_proof(esa_model):
    analyst = after_planning(esa_model, WITH_PROOF)
    return analyst.open_queue(), by_case(analyst.handover().section("action"))


@pytest.mark.parametrize("case", range(len(WITH_PROOF)))
def test_a_catalogue_red_before_the_burn_stays_red_and_says_why(with_proof, case):
    queue, in_handover = with_proof
    row = by_case(queue.table())[case]
    assert (row["band"].item(), row["status"].item(), alarms_of(row)) == ("red", "manoeuvred", [])
    assert row["flags"].item().startswith(CATALOGUE_IS_BEHIND)
    assert assess(queue, row.iloc[0]).situation.advice is Advice.KEEP_TO_PLAN
    assert CATALOGUE_IS_BEHIND in in_handover[case]["story"].item()


WITHOUT_PROOF = {
    "no ephemeris": [],
    "an ephemeris from before the plan": [cdm(1e-9, "2025-02-28T20:00:00", **OURS)],
    "the other object's": [cdm(1e-9, at(8), SAT2_EPHEMERIS_NAME="theirs")],
    "red on ours": [cdm(2e-4, at(8), **OURS)],
    "then no Pc": [cdm(1e-9, at(8), **OURS), cdm(None, at(9), **OURS, SAT2_CR_R=None)],
    "a placeholder": [cdm(1e-6, at(8), **OURS, SAT2_CT_T=4e15)],
    "red by its own geometry": [cdm(2e-6, at(8), **OURS)],
    "cut short": [cdm(1e-9, at(8), **OURS)[:-30]],
    "red candidate": [cdm(1e-9, at(8), **OURS), cdm(3e-4, at(9), SAT1_EPHEMERIS_NAME="a_special")],
    "orbit not named": [cdm(1e-9, at(8), **OURS), cdm(6e-4, at(9), SAT1_EPHEMERIS_NAME=None)],
}


@pytest.fixture(scope="module")
def without_proof(esa_model):
    cases = [[*messages, cdm(6e-4, at(16))] for messages in WITHOUT_PROOF.values()]
    return by_case(after_planning(esa_model, cases).queue())


@pytest.mark.parametrize("case", range(len(WITHOUT_PROOF)), ids=list(WITHOUT_PROOF))
def test_without_proof_a_catalogue_red_reopens_it(without_proof, case):
    row = without_proof[case]
    assert (row["status"].item(), alarms_of(row)) == ("reopened", ["REOPENED"])


def test_a_catalogue_red_from_after_the_burn_reopens_it(planned):
    later(planned, "2025-03-02 23:30", cdm(1e-9, at(8), **OURS), cdm(6e-4, at(23, 2)))
    planned.time = "2025-03-03 00:30"
    record(planned, replace(PLAN, stage=Stage.FLOWN))
    assert planned.event()["awaits_burn"]
    assert opened(planned).situation.advice == Advice.AWAIT_TRACKING
    assert "before the last burn was flown" in TradeSpace(opened(planned)).why_not_sizable()
    event = later(planned, "2025-03-03 02:00", cdm(6e-4, at(1, 3)))
    assert event["status"] == "reopened"
    assert not event["awaits_burn"]
    assert planned.alarms() == ["REOPENED"]
    assert TradeSpace(opened(planned)).why_not_sizable() == ""


def test_a_burn_without_a_time_may_have_been_flown_once_its_lead_has_gone_by(in_memory):
    in_memory.receive(cdm(6e-4))
    in_memory.decide("manoeuvred")
    assert later(in_memory, "2025-03-01 14:00", cdm(1e-9, at(8), **OURS), cdm(6e-4, at(13)))["status"] == "manoeuvred"
    assert later(in_memory, "2025-03-01 16:00", cdm(6e-4, at(15)))["status"] == "reopened"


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


def test_when_the_other_object_moves_it_is_its_ephemeris_that_counts(in_memory):
    in_memory.receive(cdm(6e-4))
    record(in_memory, Plan(Stage.PLANNED, "c", PLAN.burn_at))
    event = later(in_memory, "2025-03-01 17:00", cdm(1e-9, at(8), SAT2_EPHEMERIS_NAME="theirs"), cdm(6e-4, at(16)))
    assert (event["status"], str(event["plan"])) == ("manoeuvred", "Burn planned: SAT 222, 2025-03-03 00:00 UTC")
    assert make_brief(TradeSpace(opened(in_memory))).request is None


def test_a_plan_stays_with_its_mover_when_the_fleet_swaps_the_objects(stored_plan):
    stored_plan.context.save_fleet((Satellite("222"),))
    assert (stored_plan.event()["t_id"], stored_plan.event()["plan"].name) == ("222", "SAT 111")
    assert make_brief(TradeSpace(opened(stored_plan))).request is None


def test_a_reopened_event_keeps_its_plan_and_note_and_gets_no_second_burn(stored_plan):
    event = later(stored_plan, "2025-03-01 17:00", cdm(6e-4, at(16)))
    assert (event["status"], event["note"]) == ("reopened", "agreed with flight dynamics")
    assert opened(stored_plan).situation.advice is Advice.CHECK_PLAN
    request = make_brief(TradeSpace(opened(stored_plan))).request
    assert request.epoch == PLAN.burn_at
    assert request.dv_m_s == -0.012
    assert request.is_on_record
    for report in as_files(stored_plan.handover()):
        assert b"Burn planned: SAT 111, 1.2 cm/s backward, 2025-03-03 00:00 UTC" in report
        assert b"agreed with flight dynamics" in report

    stored_plan.decide("manoeuvred")
    assert stored_plan.event()["plan"].dv_m_s == -0.012
    record(stored_plan, replace(PLAN, stage=Stage.DROPPED))
    assert (stored_plan.event()["plan"], stored_plan.event()["status"]) == (None, "watch")


def test_a_burn_that_was_due_comes_back_until_somebody_says_that_it_was_flown(planned):
    planned.time = "2025-03-03 00:05"
    assert planned.event()["recalled"]
    assert planned.alarms() == ["OVERDUE"]
    assert make_brief(TradeSpace(opened(planned))).request is None
    planned.decide("manoeuvred")
    assert planned.alarms() == ["OVERDUE"]
    record(planned, replace(PLAN, stage=Stage.FLOWN))
    assert not planned.event()["recalled"]
    assert planned.alarms() == []


def test_a_reopened_event_still_says_that_its_burn_was_due(planned):
    assert later(planned, "2025-03-03 02:00", cdm(6e-4, at(1, 3)))["reason"].startswith(
        "burn was due, and is not marked"
    )


def test_a_burn_without_a_time_comes_back_at_the_deadline(in_memory):
    in_memory.receive(cdm(6e-4))
    record(in_memory, Plan(Stage.SCREENED, "c"))
    in_memory.time = "2025-03-03 07:00"
    assert in_memory.alarms() == ["OVERDUE"]


@pytest.mark.parametrize("is_dropped", [True, False])
def test_a_green_that_rests_on_a_burn_alarms_if_that_is_not_flown(in_memory, is_dropped):
    in_memory.receive(cdm(6e-4, **OURS))
    record(in_memory, PLAN)
    assert not later(in_memory, "2025-03-01 09:00", cdm(1e-9, at(8), **OURS))["burn_missed"]
    in_memory.time = "2025-03-03 03:00"
    if is_dropped:
        record(in_memory, replace(PLAN, stage=Stage.DROPPED))
    assert in_memory.alarms() == ["REOPENED" if is_dropped else "OVERDUE"]
    assert in_memory.event()["flags"].startswith(RESTS_ON_NO_BURN)
    if is_dropped:
        in_memory.decide("watch")
        assert (in_memory.alarms(), opened(in_memory).situation.advice) == ([], Advice.ASK)
        assert not later(in_memory, "2025-03-03 05:00", cdm(1e-9, at(4, 3), **OURS))["burn_missed"]


def test_a_burn_that_screened_red_is_not_kept_to_and_spares_nothing(planned):
    later(planned, "2025-03-01 09:00", cdm(3e-3, at(8), **OURS))
    record(planned, replace(PLAN, stage=Stage.SCREENED))
    assert (opened(planned).situation.advice, planned.event()["note"]) == (
        Advice.CHECK_PLAN,
        "agreed with flight dynamics",
    )
    assert later(planned, "2025-03-01 17:00", cdm(6e-4, at(16)))["status"] == "reopened"


def test_a_flown_burn_stays_on_record_through_a_further_one(stored_plan):
    stored_plan.time = "2025-03-03 00:30"
    record(stored_plan, replace(PLAN, stage=Stage.FLOWN))
    further = Plan(Stage.PLANNED, "t", utc("2025-03-03 20:00"), 0.03)
    record(stored_plan, further)
    assert "3 cm/s forward, 2025-03-03 20:00 UTC. Burn flown: SAT 111, 1.2 cm/s" in str(stored_plan.event()["plan"])
    record(stored_plan, replace(further, stage=Stage.DROPPED))
    assert (stored_plan.event()["plan"].stage, stored_plan.event()["plan"].dv_m_s) == (Stage.FLOWN, -0.012)


def test_a_burn_for_one_event_rules_out_a_second_for_another(planned):
    planned.receive(cdm(6e-4, tca="2025-03-04T12:00:20", pair=(111, 333), SAT2_X=6999.9))
    screen = planned.open_queue()
    row = screen.table().query("c_id == '333'")
    brief = make_brief(TradeSpace(assess(screen, row.iloc[0], "latest")))
    assert brief.request is None
    assert "already has one" in brief.why_no_burn
    assert "After it the miss is" in brief.other_plans[0]
    assert "has a burn for another" in brief.draft_note()
    with pytest.raises(BeaconError, match="No second burn"):
        decisions.record_plan(screen, decisions.on_screen(screen, row), replace(PLAN, dv_m_s=0.012), "")
    assert decisions.record_plan(screen, decisions.on_screen(screen, row), PLAN, "") == 1


def test_a_brief_says_when_its_burn_would_replace_the_plan(planned):
    trade_space = TradeSpace(opened(planned))
    assert make_brief(trade_space, trade_space.on_record()).request.is_on_record
    assert b"proposed in place of the burn on record" in to_json_request(make_brief(trade_space, Burn(20, 0.03)))


def test_no_burn_is_planned_for_a_satellite_that_cannot_make_one(in_memory):
    in_memory.receive(cdm(6e-4, SAT1_MANEUVERABLE="NO"))
    with pytest.raises(BeaconError, match="cannot manoeuvre"):
        record(in_memory, PLAN)


def test_a_green_that_rests_on_a_burn_is_not_told_that_no_action_is_needed(in_memory):
    in_memory.receive(cdm(6e-4, **OURS))
    record(in_memory, PLAN)
    assert later(in_memory, "2025-03-01 09:00", cdm(1e-9, at(8), **OURS))["band"] == "green"
    assert opened(in_memory).situation.advice is Advice.RESCREEN
    assert len(in_memory.handover().section("action")) == 1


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
def test_a_plan_that_cannot_be_true_is_refused(in_memory, changes, words):
    in_memory.receive(cdm(6e-4))
    with pytest.raises(BeaconError, match=words):
        record(in_memory, replace(PLAN, **changes))
    assert in_memory.event()["status"] == "undecided"


def test_a_repeat_is_one_write_and_a_colleagues_plan_is_not_replaced_unseen(analyst):
    analyst.receive(cdm(6e-4))
    screen = analyst.open_queue()
    screen.table()
    assert [record(analyst, plan, screen=screen) for plan in (PLAN, PLAN, replace(PLAN, dv_m_s=0.02))] == [1, 0, 1]
    with pytest.raises(WriteConflictError):
        record(analyst, PLAN, screen=screen, name="B")
