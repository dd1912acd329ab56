"""The Pc with the plan, and the alarms and advice that follow from it."""

from dataclasses import replace

import pytest

from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.events.fleet import Satellite
from beacon_core.manoeuvres.search import TrialBurn
from beacon_core.service import burns
from beacon_core.service.decisions import on_screen
from beacon_core.service.manoeuvres import open_trade_space
from beacon_core.triage.assessment import Advice
from beacon_core.triage.budget import mark_review
from beacon_core.triage.flags import RESTS_ON_NO_BURN
from beacon_core.watch.alerts import StandingAlarms
from tests.manoeuvres.world import World, at
from tests.support import cdm, summary, utc

GOOD, WEAK, OTHER = (12, 0.02), (12, -0.005), (14, -0.03)
# 222 is red. 333 is far away, until GOOD takes the satellite to it. 444 is red too, and GOOD clears it.
WORLD = World().add(222, 32, along_m=-150).add(333, 35, near=(GOOD,)).add(444, 34)


def close_to(pc):
    return pytest.approx(pc, rel=0.03, abs=1e-14)


def plan(analyst, burn, stage=None, secondary=222, **options):
    return analyst.burn(at(burn[0]), burn[1], stage, secondary=secondary, **options)


def later(analyst, hours, *messages):
    analyst.time = at(hours)
    if messages:
        analyst.receive(*messages)


def with_a_red(analyst):
    later(analyst, 1, WORLD.message(222, 0))
    return analyst


@pytest.fixture
def red(in_memory):
    return with_a_red(in_memory)


@pytest.fixture
def planned(red):
    plan(red, GOOD, note="agreed with flight dynamics")
    return red


def test_a_screening_that_returns_a_new_red_fails_the_plan(planned):
    later(planned, 3, *(WORLD.message(number, 2, [GOOD], "a_special") for number in (222, 333)))
    planned.burn(stage="screened", secondary=222)
    assert planned.alarms() == ["RED_WITH_PLAN"]
    assert planned.situation(222).advice is Advice.CHANGE_PLAN
    assert "SAT 333 red" in planned.situation(222).sentence()


@pytest.mark.parametrize("is_sized", [True, False])
def test_a_green_that_the_burn_makes_red_alarms_even_once_it_is_flown(red, is_sized):
    # Without a radius, only the screening can show it.
    later(red, 3, WORLD.message(333, 0, **{"COMMENT HBR": None}), WORLD.message(333, 2, [GOOD], "a_special"))
    assert red.row(333)["band"] == "green"
    plan(red, GOOD) if is_sized else red.decide("manoeuvred", "c_id == '222'")
    for hours, stage in ((3, None), (13, "flown")):
        later(red, hours)
        if stage:
            red.burn(stage=stage, secondary=222)
        row = red.row(333)
        assert (row["band"], row["pc_with_plan"]) == ("green", close_to(WORLD.pc(333, [GOOD])))
        assert "RED_WITH_PLAN" in red.alarms()
        assert (row["rank"], row["set_aside"]) == (2, False)
        assert mark_review(red.queue(), 0).set_index("c_id").at["333", "review"]
        assert row["event_id"] in red.handover().section("action")["event_id"].tolist()


def test_a_green_that_the_burn_makes_red_alarms_before_any_screening_and_alerts(planned):
    later(planned, 2, WORLD.message(333, 0))
    assert planned.row(333)["pc_with_plan"] == close_to(WORLD.pc(333, [GOOD]))
    standing = StandingAlarms(utc(planned.time))
    standing.add_event_alarms(planned.open_queue())
    (alert,) = standing.alerts.values()
    assert alert.headline == "Red with the plan"
    assert f"red with the plan, at {WORLD.pc(333, [GOOD]):.1e}" in str(alert)


def test_the_burns_of_two_events_are_combined(planned):
    later(planned, 2, WORLD.message(444, 0))
    plan(planned, (16, 0.03), secondary=444)
    for number in (222, 444):
        assert planned.row(number)["miss_with_plan"] == pytest.approx(WORLD.miss_m(number, [GOOD, (16, 0.03)]), 1e-3)


@pytest.mark.parametrize("ephemeris", ["a_special", "a_oper"])
def test_a_burn_that_replaces_another_is_counted_alone(planned, ephemeris):
    later(planned, 3, WORLD.message(222, 2, [GOOD], ephemeris))
    planned.burn(ephemeris=ephemeris)
    assert planned.row()["miss_with_plan"] == pytest.approx(WORLD.miss_m(222, [GOOD]), 1e-3)
    plan(planned, WEAK)
    assert [burn.dv_m_s for burn in planned.trade_space().plan] == [WEAK[1]]
    assert planned.row()["pc_with_plan"] == close_to(WORLD.pc(222, [WEAK]))
    assert planned.brief().event_after["pc_with_plan"] == planned.row()["pc_with_plan"]


def test_a_burn_that_leaves_its_event_red_alarms_until_that_is_accepted_with_a_note(red):
    weak = (30.5, -0.005)
    plan(red, weak, "screened", note="a note on the burn accepts nothing")
    assert WORLD.pc(222, [weak]) > 1e-4
    for status, note in (("dismiss", ""), ("escalate", "help"), ("manoeuvred", " ")):
        assert (red.alarms(), red.situation().advice) == (["RED_WITH_PLAN"], Advice.CHANGE_PLAN)
        red.decide(status, note=note)
    red.decide("manoeuvred", note="the best that we can do")
    assert (red.alarms(), red.situation().advice) == ([], Advice.CHECK_PLAN)
    later(red, 2, WORLD.message(222, 1.5))
    assert red.alarms() == []
    plan(red, (30.6, -0.005))
    assert red.alarms() == ["RED_WITH_PLAN"]


def test_an_accepted_red_alarms_again_when_it_has_risen_tenfold(planned):
    later(planned, 3, cdm(2e-4, at(2), at(35), (111, 333), SAT1_EPHEMERIS_NAME="a_special"))
    planned.decide("dismiss", "c_id == '333'", "accepted")
    assert planned.alarms() == []
    later(planned, 5, cdm(3e-3, at(4), at(35), (111, 333), SAT1_EPHEMERIS_NAME="a_special"))
    assert planned.alarms() == ["RED_WITH_PLAN"]


def test_news_of_the_secondary_that_defeats_the_burn_alarms(planned):
    later(planned, 3, WORLD.message(222, 2, [GOOD], "a_special"))
    planned.burn(stage="screened", ephemeris="a_special")
    moved = World().add(222, 32, near=(GOOD,))
    later(planned, 9, moved.message(222, 8))
    assert planned.row()["pc_with_plan"] == close_to(moved.pc(222, [GOOD]))
    assert planned.alarms() == ["RED_WITH_PLAN"]


def test_routine_catalogue_reds_reopen_nothing_that_the_plan_clears(planned):
    planned.burn(stage="screened")
    later(planned, 9, WORLD.message(222, 8), WORLD.message(222, 8, ORIGINATOR="BETA"))
    row = planned.row()
    assert (row["band"], row["status"], row["note"]) == ("red", "manoeuvred", "agreed with flight dynamics")
    assert (planned.alarms(), planned.situation().advice) == ([], Advice.KEEP_TO_PLAN)


def test_an_undecided_red_alarms_whatever_the_plan_does_to_it(planned):
    later(planned, 2, WORLD.message(444, 0))
    assert planned.row(444)["pc_with_plan"] < 1e-10
    assert planned.alarms() == ["UNDECIDED"]


def test_a_new_red_reopens_a_dismissed_green_whatever_the_plan_does_to_it(planned):
    later(planned, 2, World().add(444, 34, radial_m=900).message(444, 0))
    planned.decide("dismiss", "c_id == '444'")
    later(planned, 9, WORLD.message(444, 8))
    assert planned.alarms() == ["REOPENED"]


def test_a_decision_that_relied_on_a_burn_reopens_when_that_is_dropped(planned):
    later(planned, 2, WORLD.message(444, 0))
    planned.decide("dismiss", "c_id == '444'")
    planned.burn(stage="dropped", secondary=222)
    assert (planned.row(222)["status"], planned.row(444)["status"]) == ("watch", "reopened")
    assert planned.alarms() == ["REOPENED"]


def test_an_event_that_shared_a_dropped_burn_is_not_left_manoeuvred(red):
    later(red, 2, summary(1e-3, at(0), at(34), (111, 444)))
    red.decide("manoeuvred")
    assert len(red.trade_space(222).plan) == 1
    red.burn(stage="dropped", secondary=222)
    assert "burn is dropped" in red.row(444)["reason"]
    assert red.alarms() == ["REOPENED"]


def test_no_plan_is_kept_to_while_an_earlier_event_is_red(planned):
    later(planned, 2, cdm(1e-3, at(0), at(11), (111, 555)))
    planned.burn(stage="screened", secondary=222)
    assert planned.situation(222).advice is Advice.CHANGE_PLAN
    planned.decide("dismiss", "c_id == '555'")
    assert (planned.alarms(), planned.situation(222).advice) == ([], Advice.CHECK_PLAN)


# The burn is recorded at hour 1, is at hour 12, and is marked flown at once. Each message states the Pc without it.
BEFORE = {"SAT1_TIME_LASTOB_END": at(11)}
INCLUSIONS = {
    "catalogue, within 2 hours": (13.9, "NONE", {}, "no"),
    "catalogue, after 2 hours": (14.1, "NONE", {}, "unknown"),
    "catalogue, from 8 hours": (20, "NONE", {}, "yes"),
    "catalogue, last observed before": (20, "NONE", BEFORE, "no"),
    "operational, before the burn": (11, "b_oper", {}, "unknown"),
    "operational, after it": (12.5, "b_oper", {}, "yes"),
    "orbit not stated": (11, None, {}, "unknown"),
    "named": (11, "A_OPER.txt", {}, "yes"),
}


@pytest.mark.parametrize(("hours", "ephemeris", "changes", "included"), INCLUSIONS.values(), ids=list(INCLUSIONS))
def test_which_messages_include_a_flown_burn(red, hours, ephemeris, changes, included):
    plan(red, GOOD, ephemeris="a_oper")
    later(red, 12.1)
    red.burn(stage="flown")
    # One of these is red as stated, and the other only with the burn.
    later(red, 21, *(WORLD.message(number, hours, (), ephemeris, **changes) for number in (444, 333)))
    is_red = [red.row(number)["pc_with_plan"] > 1e-4 for number in (444, 333)]
    assert is_red == {"no": [False, True], "unknown": [True, True], "yes": [True, False]}[included]


def test_an_operational_ephemeris_that_had_arrived_does_not_include_the_burn(red):
    later(red, 2, WORLD.message(222, 1.5, (), "b_oper"))
    plan(red, GOOD)
    assert red.row()["pc_with_plan"] == close_to(WORLD.pc(222, [GOOD]))


def test_a_milder_alternative_ephemeris_is_not_hidden_by_the_one_that_governs(red):
    later(red, 2, WORLD.message(222, 1.5, (), "b_oper"))
    plan(red, GOOD, ephemeris="c_oper")
    later(red, 3, cdm(1.5e-4, at(2.5), at(32), SAT1_EPHEMERIS_NAME="c_oper"))
    assert red.row()["pc"] > 2e-4
    assert red.row()["pc_with_plan"] == pytest.approx(1.5e-4)


def test_other_candidates_are_left_out_once_the_burn_names_its_own(planned):
    later(planned, 3, WORLD.message(222, 2, [GOOD], "a_special"), WORLD.message(222, 2, (), "b_special"))
    assert planned.alarms() == ["RED_WITH_PLAN"]
    planned.burn(ephemeris="A_special")
    assert planned.alarms() == []
    assert planned.situation().advice is Advice.KEEP_TO_PLAN
    assert "submit it again as Operational" in planned.situation().sentence()
    planned.burn(stage="screened", ephemeris="a_oper")
    assert "Operational" not in planned.situation().sentence()


def test_a_reused_name_counts_only_from_the_screening_that_was_attached(red):
    later(red, 7, WORLD.message(333, 0), WORLD.message(333, 1, [GOOD], "x_special"))
    later(red, 7, WORLD.message(222, 6, [(16, -0.03)], "x_special"))
    plan(red, (16, -0.03), ephemeris="x_special")
    assert red.alarms() == []


def test_a_burn_that_was_due_alarms_until_somebody_says_that_it_was_flown(planned):
    later(planned, 12.1)
    assert (planned.alarms(), planned.situation().advice) == (["OVERDUE"], Advice.CHECK_PLAN)
    assert planned.row()["pc_with_plan"] == close_to(WORLD.pc(222))
    assert planned.brief().request is None
    planned.decide("manoeuvred", note="accepting is not enough")
    assert planned.alarms() == ["OVERDUE"]
    planned.burn(stage="flown")
    assert (planned.alarms(), planned.situation().advice) == ([], Advice.AWAIT_TRACKING)


def test_an_overdue_burn_is_still_named_when_its_own_event_is_over(planned):
    later(planned, 33, World().add(444, 34, radial_m=900).message(444, 30))
    assert "mark it flown or drop it" in planned.open_queue().warnings()[-1]


def test_long_after_a_flown_burn_a_new_red_is_an_ordinary_one(planned):
    later(planned, 12.1)
    planned.burn(stage="flown")
    later(planned, 21, WORLD.message(333, 20.5, [GOOD]))
    assert planned.alarms() == ["UNDECIDED"]
    planned.decide("dismiss", "c_id == '333'")
    assert planned.alarms() == []


@pytest.mark.parametrize("is_dropped", [True, False])
@pytest.mark.parametrize("ephemeris", ["a_oper", None])
def test_a_green_that_may_include_a_burn_that_was_not_flown_clears_nothing(in_memory, is_dropped, ephemeris):
    later(in_memory, 1, WORLD.message(222, 0, (), "old_oper"))
    plan(in_memory, GOOD, ephemeris=ephemeris)
    later(in_memory, 6, WORLD.message(222, 5, [GOOD], "a_oper"))
    assert (in_memory.row()["band"], in_memory.alarms()) == ("green", [])
    later(in_memory, 13)
    if is_dropped:
        in_memory.burn(stage="dropped")
    assert in_memory.alarms() == ["REOPENED" if is_dropped else "OVERDUE"]
    assert in_memory.row()["flags"].startswith(RESTS_ON_NO_BURN)
    assert in_memory.row()["pc_with_plan"] == close_to(WORLD.pc(222))
    if is_dropped:
        in_memory.decide("dismiss")
        assert (in_memory.alarms(), in_memory.situation().advice) == ([], Advice.ASK)
        later(in_memory, 15, World().add(222, 32, radial_m=900).message(222, 14, (), "new_oper"))
        assert not in_memory.row()["counts_as_red"]


CANNOT_APPLY = {
    "no size": (WORLD.message(222, 0), None, "no time or size"),
    "a summary": (summary(1e-3, at(0), at(32)), GOOD, "lacks the states"),
    "unexplained": (WORLD.message(222, 0, COLLISION_PROBABILITY=0.3), GOOD, "does not explain"),
    "a newer unread Pc": (
        WORLD.message(222, 0) + WORLD.message(222, 0.5, COLLISION_PROBABILITY="1 in 20", ORIGINATOR="BETA"),
        GOOD,
        "flawed",
    ),
}


@pytest.mark.parametrize(("message", "burn", "why"), CANNOT_APPLY.values(), ids=list(CANNOT_APPLY))
def test_a_burn_that_cannot_be_applied_says_so_and_its_event_is_followed(in_memory, message, burn, why):
    later(in_memory, 1, message)
    plan(in_memory, burn, "screened") if burn else in_memory.decide("manoeuvred")
    row = in_memory.row()
    assert why in row["flags"]
    assert row["pc_with_plan"] == pytest.approx(row["pc"])
    assert (in_memory.alarms(), in_memory.situation().advice) == ([], Advice.CHECK_PLAN)
    later(in_memory, 3)
    assert in_memory.alarms() == ["OVERDUE"]


def test_another_operators_promise_is_followed_and_asks_for_no_burn_of_ours(in_memory):
    later(in_memory, 1, WORLD.message(222, 0, SAT1_MANEUVERABLE="NO"))
    in_memory.decide("manoeuvred")
    assert in_memory.row()["plan"] == "Burn ordered: SAT 222, no time on record"
    assert in_memory.brief().why_no_burn == "the other object moves"
    later(in_memory, 3)
    assert in_memory.alarms() == ["OVERDUE"]


def test_a_burn_is_not_applied_after_tca_or_over_240_hours_before_it(planned):
    later(planned, 2, cdm(2e-5, at(0), at(11), (111, 555)), cdm(2e-5, at(0), at(252.1), (111, 666)))
    assert [planned.row(number)["pc_with_plan"] for number in (555, 666)] == pytest.approx([2e-5, 2e-5])


def test_when_both_objects_are_ours_both_plans_apply(planned):
    later(planned, 2, cdm(1e-9, at(0), at(30), (222, 777)))
    planned.change_settings(fleet=(Satellite("111"), Satellite("222")))
    alone = planned.row(222)["miss_with_plan"]
    plan(planned, GOOD, secondary=777)
    # Each comes equally late to the crossing, so the two burns nearly cancel.
    assert alone > 3000
    assert planned.row(222)["miss_with_plan"] < 400


def test_a_burn_stays_with_its_satellite_when_the_fleet_swaps_the_objects(analyst):
    plan(with_a_red(analyst), GOOD)
    analyst.context.save_fleet((Satellite("222"),))
    row = analyst.row()
    assert (row["t_id"], row["plan"][:21]) == ("222", "Burn planned: SAT 111")
    assert row["miss_with_plan"] == pytest.approx(WORLD.miss_m(222, [GOOD]), 1e-3)


def test_the_same_burn_for_two_events_is_one_burn(planned):
    later(planned, 2, WORLD.message(444, 0))
    plan(planned, GOOD, secondary=444)
    (burn,) = planned.trade_space(444).plan
    assert len(burn.events) == 2


@pytest.mark.parametrize(
    ("burn", "stage", "words"),
    [
        ((8.9, 0.02), "planned", "needs 8 h"),
        ((8.9, 0.02), "screened", "needs 8 h"),
        ((12, 0.004), "screened", "least burn is 0.5 cm/s"),
        ((12, float("nan")), "planned", "size is above 0"),
        ((32.1, 0.02), "planned", "before TCA"),
        (GOOD, "flown", "still ahead"),
        ((0.5, 0.02), "screened", "has passed"),
        (GOOD, "dropped", "no such burn"),
    ],
)
def test_a_burn_that_cannot_be_true_is_refused(red, burn, stage, words):
    with pytest.raises(BeaconError, match=words):
        plan(red, burn, stage)
    assert (red.row()["status"], red.open_queue().burns) == ("undecided", ())


def test_a_burn_that_was_decided_in_time_can_be_marked_screened_within_its_lead(planned):
    later(planned, 11)
    planned.burn(stage="screened")
    assert planned.row()["burn_stage"] == "screened"


def test_a_satellite_that_cannot_manoeuvre_gets_no_burn(in_memory):
    later(in_memory, 1, WORLD.message(222, 0, SAT1_MANEUVERABLE="NO", SAT2_OBJECT_TYPE=None, SAT2_OBJECT_NAME="X DEB"))
    assert in_memory.trade_space().suggested is None
    assert in_memory.situation().advice is Advice.RIDE_OUT
    for attempt in (lambda: plan(in_memory, GOOD), lambda: plan(in_memory, (0.5, 0.02), "flown")):
        with pytest.raises(BeaconError, match="cannot manoeuvre"):
            attempt()
    with pytest.raises(BeaconError, match="neither object"):
        in_memory.decide("manoeuvred")


def test_a_repeat_is_one_write_and_a_colleagues_plan_is_not_changed_unseen(analyst):
    later(with_a_red(analyst), 1, WORLD.message(444, 0))
    screen = analyst.open_queue()
    screen.table()
    assert [plan(analyst, GOOD, screen=screen), plan(analyst, GOOD, screen=screen)] == [1, 0]
    with pytest.raises(WriteConflictError, match="A changed this satellite's plan"):
        plan(analyst, OTHER, secondary=444, screen=screen, name="B")
    assert analyst.row(444)["status"] == "undecided"
    assert len(analyst.open_queue().burn_entries) == 1


def test_a_stage_is_not_recorded_over_a_red_that_its_author_did_not_see(analyst):
    plan(with_a_red(analyst), GOOD)
    screen = analyst.open_queue()
    space = analyst.trade_space()
    seen = on_screen(screen, space.events)
    later(analyst, 3, WORLD.message(333, 2, [GOOD], "a_special"))
    screened = replace(space.plan[0], stage=burns.Stage.SCREENED)
    with pytest.raises(WriteConflictError, match="SAT 333 is red with the plan"):
        burns.record_burn(replace(screen, context=analyst.context), space, seen, (screened,), [], "")


def test_a_dismissal_is_not_recorded_if_a_colleagues_burn_has_just_made_it_red(analyst):
    later(with_a_red(analyst), 1, WORLD.message(333, 0))
    screen = analyst.open_queue()
    screen.table()
    plan(analyst, GOOD, name="B")
    with pytest.raises(WriteConflictError, match="red with the plan"):
        analyst.decide("dismiss", "c_id == '333'", "far away", screen)


def test_a_picked_burn_is_shown_in_place_of_the_one_that_it_replaces(planned):
    space = planned.trade_space()
    outcome = replace(space, replaced=space.plan[0]).proposing(TrialBurn(utc(at(WEAK[0])), WEAK[1]), set())
    assert outcome.events["pc_with_plan"].item() == close_to(WORLD.pc(222, [WEAK]))


def test_the_size_that_was_achieved_corrects_a_flown_burn(red):
    later(red, 1, WORLD.message(333, 0))
    plan(red, (12, 0.0195))
    later(red, 13)
    red.burn(stage="flown", secondary=222)
    plan(red, GOOD, "flown")
    assert [burn.dv_m_s for burn in red.trade_space(222).plan] == [GOOD[1]]
    assert red.row(333)["pc_with_plan"] == close_to(WORLD.pc(333, [GOOD]))
    assert "RED_WITH_PLAN" in red.alarms()


@pytest.mark.parametrize("options", [{"ephemeris": "a_special"}, {"stage": "screened"}])
def test_a_new_burn_is_not_cleared_by_the_screening_of_the_one_that_it_replaces(red, options):
    plan(red, OTHER)
    later(red, 3, *(WORLD.message(number, 2, [OTHER], "a_special") for number in (222, 333)))
    plan(red, GOOD, **options)
    assert red.row(333)["pc_with_plan"] == close_to(WORLD.pc(333, [GOOD]))
    assert red.trade_space(222).verdict.advice is Advice.CHANGE_PLAN


def test_naming_an_operational_ephemeris_before_it_is_screened_again_hides_no_red(red):
    later(red, 1, WORLD.message(333, 0, ephemeris="ops"))
    later(red, 2)
    plan(red, GOOD, "screened", ephemeris="ops")
    assert red.row(333)["pc_with_plan"] == close_to(WORLD.pc(333, [GOOD]))


def test_the_other_satellite_is_not_told_to_keep_to_a_burn_that_makes_a_red(red):
    later(red, 1, WORLD.message(333, 0))
    plan(red, GOOD, "screened")
    other = open_trade_space(red.open_queue(), red.row(222), side="c")
    assert other.verdict.advice is Advice.CHANGE_PLAN


def test_escalating_withdraws_the_acceptance_of_a_red(planned):
    later(planned, 2, WORLD.message(333, 0))
    planned.decide("watch", "c_id == '333'", note="accepted")
    assert planned.alarms() == []
    planned.decide("escalate", "c_id == '333'", note="not acceptable")
    assert planned.alarms() == ["RED_WITH_PLAN"]


def test_a_red_of_a_rejected_candidate_is_settled_by_dismissing_it(planned):
    later(planned, 2, *(WORLD.message(number, 1.5, [GOOD], "a_special") for number in (222, 333)))
    planned.burn(secondary=222, ephemeris="a_special")
    plan(planned, OTHER)
    later(planned, 4, WORLD.message(222, 3.5, [OTHER], "b_special"))
    planned.burn(stage="screened", secondary=222, ephemeris="b_special")
    assert planned.trade_space(222).verdict.advice is Advice.CHECK_PLAN
    planned.decide("dismiss", "c_id == '333'", note="only on the first option")
    verdict = planned.trade_space(222).verdict
    assert verdict.advice is Advice.KEEP_TO_PLAN
    assert "SAT 333 cannot be worked out" in verdict.reason


def test_a_red_soon_after_a_flown_burn_says_that_the_catalogue_may_not_know(planned):
    later(planned, 13)
    planned.burn(stage="flown", secondary=222)
    later(planned, 16, WORLD.message(222, 15))
    assert "may not include the flown burn" in planned.trade_space().verdict.reason


def test_a_burn_is_dropped_only_through_an_event_that_it_was_meant_for(planned):
    later(planned, 2, WORLD.message(444, 0))
    with pytest.raises(BeaconError, match="no such burn"):
        planned.burn(stage="dropped", secondary=444)


def test_no_burn_is_offered_on_top_of_one_of_unknown_size(red):
    red.decide("manoeuvred")
    assert red.trade_space().suggested is None
