"""When a decision reopens, and when an alarm sounds."""

from dataclasses import replace

import pytest

from beacon_core.errors import BeaconError
from beacon_core.service import decisions
from beacon_core.service.clock import Clock
from beacon_core.service.queue import open_queue
from beacon_core.triage.budget import mark_review
from beacon_core.triage.worsening import Cause
from tests.cases import at, cut
from tests.support import AnalystInMemory, alarms_of, apart, as_models, by_case, cdm, summary, utc

NO_PC = {"pc": None, "COMMENT HBR": None}


def series(*steps, start=0):
    """Messages an hour apart: a Pc of provider A, or a provider with its Pc. They are too far from TCA for a chance."""
    named = [step if isinstance(step, tuple) else ("A", step) for step in steps]
    return [cdm(pc, at(start + hour), at(400), ORIGINATOR=provider) for hour, (provider, pc) in enumerate(named)]


# The messages before a dismissal, those after it, and why the event then comes back.
DISMISSALS = [
    ([1e-9], [2e-7], "band went from green to yellow"),
    ([2e-7], [2e-6], "Pc rose from 2.0e-07 to 2.0e-06"),
    ([2e-7], [1.9e-6], ""),
    ([1e-25], [9e-9], ""),
    ([1e-25], [1e-8], "Pc rose from 1.0e-25 to 1.0e-08"),
    ([3e-4], [1e-9], ""),
    ([3e-4], [4e-4], ""),
    ([3e-4], [1e-10, 2e-4], "band went from green to red"),
    ([2e-6], [5e-4, 3e-6], "band went from yellow to red"),
    ([1e-3, ("B", 1e-10)], [("B", 8e-4)], "band went from green to red in series B"),
    ([1e-2, ("B", 1e-10)], [("B", 1e-4)], "band went from green to red in series B"),
    ([1e-3, ("B", 1e-10)], [("B", 5e-5)], ""),
    ([3e-6], [("B", 9e-4), ("B", 1e-6)], "band went from yellow to red in series B"),
    ([1e-3], [("B", 9e-4)], "a first red came at 9.0e-04 in series B"),
    ([1e-3, ("B", 9e-4)], [("B", 9e-4)], ""),
]


@pytest.fixture(scope="module")
def dismissals(esa_model):
    """Each case's row once its later messages have come, and again once it has been dismissed a second time."""
    analyst = AnalystInMemory(esa_model)
    analyst.receive(*apart(series(*before) for before, _, _ in DISMISSALS))
    analyst.decide("dismiss")
    analyst.receive(*apart(series(*after, start=3) for _, after, _ in DISMISSALS))
    with_news = by_case(analyst.queue())
    analyst.decide("dismiss")
    return with_news, by_case(analyst.queue())


@pytest.mark.parametrize("case", range(len(DISMISSALS)), ids=lambda case: "{} then {}".format(*DISMISSALS[case]))
def test_when_a_dismissed_event_comes_back(dismissals, case):
    *_, reason = DISMISSALS[case]
    with_news, dismissed_again = (rows[case] for rows in dismissals)
    assert with_news["reason"].item() == reason
    assert with_news["pending"].item() == bool(reason)
    assert with_news["status"].item() == ("reopened" if reason else "dismiss")
    assert dismissed_again["status"].item() == "dismiss"
    assert alarms_of(dismissed_again) == []


def test_what_arrives_later_is_news_whatever_its_creation_time(analyst):
    analyst.receive(cdm(1e-9, at(5)))
    analyst.decide("dismiss")
    analyst.receive(cdm(3e-4, at(1)))
    assert (analyst.event()["band"], analyst.event()["reason"]) == (
        "green",
        "Pc reached 3.0e-04, and has since eased to green",
    )


def test_a_late_green_does_not_make_a_governing_red_look_new(in_memory):
    in_memory.receive(cdm(3e-4, at(3)))
    in_memory.decide("dismiss")
    in_memory.receive(cdm(1e-9, at(1)), cdm(3e-4, at(5)))
    assert in_memory.event()["status"] == "dismiss"


def test_a_summary_that_turns_up_again_reopens_even_if_it_gives_way_again(in_memory):
    in_memory.receive(summary(3e-4, at(0)), cdm(1e-9, at(1), ORIGINATOR="CSpOC"))
    in_memory.decide("dismiss")
    in_memory.receive(summary(3e-4, at(2)), cdm(1e-9, at(3), ORIGINATOR="CSpOC"))
    assert (in_memory.event()["band"], in_memory.event()["status"]) == ("green", "reopened")


def test_a_green_that_loses_its_pc_reopens(in_memory):
    in_memory.receive(cdm(1e-9))
    in_memory.decide("dismiss")
    in_memory.receive(cdm(created=at(1), **NO_PC))
    assert in_memory.event()["reason"] == "band went from green to unknown"


@pytest.mark.parametrize(("status", "alarms"), [("manoeuvred", ["REOPENED"]), ("dismiss", [])])
def test_after_a_manoeuvre_any_red_message_reopens(in_memory, status, alarms):
    in_memory.receive(cdm(3e-3))
    in_memory.decide(status)
    in_memory.receive(cdm(2e-4, at(1)))
    assert in_memory.alarms() == alarms


def test_a_rising_chance_reopens_but_a_new_base_rate_or_model_does_not(in_memory):
    """Nearer to TCA, the same Pc is likelier to last."""
    in_memory.time, tca = "2025-03-05 12:00", "2025-03-07T12:00:00"
    in_memory.receive(cdm(5e-5, at(0), tca))
    in_memory.decide("dismiss")
    in_memory.change_settings(base_rates=(("esa", 0.04),))
    assert in_memory.event()["status"] == "dismiss"
    in_memory.receive(cdm(5e-5, at(100), tca))
    assert in_memory.event()["reason"].startswith("chance of ending at a Pc of 1e-06 or more rose from")
    in_memory.model = replace(in_memory.model, version="another@1")
    assert in_memory.event()["status"] == "dismiss"


def test_a_change_of_model_does_not_calm_a_red_that_has_risen(in_memory):
    in_memory.receive(cdm(3e-4))
    in_memory.decide("dismiss")
    in_memory.model = replace(in_memory.model, version="another@1")
    assert in_memory.event()["status"] == "dismiss"
    in_memory.receive(cdm(7e-4, at(1)))
    assert (in_memory.event()["reason"], in_memory.alarms()) == ("Pc rose from 3.0e-04 to 7.0e-04", ["REOPENED"])


def test_what_changes_without_a_message_is_named_as_what_it_is(analyst):
    def cause():
        screen = analyst.open_queue()
        return [how.cause for how in screen.states_after(screen.decisions).reopenings.values()]

    analyst.receive(cdm(None), radius_m=1)
    analyst.decide("dismiss")
    analyst.change_settings(red_pc=1e-6)
    assert (cause(), analyst.event()["reason"]) == (
        [Cause.THRESHOLD],
        "a changed threshold makes it red, where it was yellow",
    )
    analyst.change_settings(red_pc=1e-4)
    assert cause() == []
    analyst.receive(cdm(None), radius_m=20)
    assert (cause(), analyst.alarms()) == ([Cause.RECALCULATED], ["REOPENED"])


def test_undoing_the_message_that_cleared_a_red_reopens_it(analyst):
    analyst.receive(cdm(3e-4))
    cleared = analyst.receive(cdm(1e-9, at(1)))
    analyst.decide("dismiss")
    analyst.context.undo_import(cleared.number)
    assert analyst.alarms() == ["REOPENED"]


def test_a_pc_at_the_very_threshold_can_be_dismissed(in_memory):
    in_memory.change_settings(red_pc=3e-4)
    in_memory.receive(cdm(3e-4))
    in_memory.decide("dismiss")
    assert (in_memory.event()["band"], in_memory.event()["status"]) == ("red", "dismiss")


def test_a_decision_from_a_stale_screen_is_refused_only_if_the_event_is_worse(analyst):
    analyst.receive(cdm(2e-7))
    screen = analyst.open_queue()
    analyst.receive(cdm(3e-7, at(1)))
    assert analyst.decide("watch", screen=screen) == 1
    analyst.receive(cdm(7e-3, at(2)))
    with pytest.raises(decisions.StaleScreenError, match="band went from yellow to red"):
        analyst.decide("dismiss", note="barely yellow", screen=screen)
    assert analyst.open_queue().decisions["status"].tolist() == ["watch"]


def test_a_decision_on_a_message_that_was_undone_is_refused(analyst):
    number, screen = analyst.receive(cdm()).number, analyst.open_queue()
    screen.table()
    analyst.context.undo_import(number)
    with pytest.raises(BeaconError, match="was undone"):
        analyst.decide("dismiss", screen=screen)


def test_a_double_click_is_one_decision(analyst):
    analyst.receive(cdm(3e-4))
    assert analyst.decide("escalate", note="burn planned") == 1
    analyst.time = "2025-03-01 06:00:00.7"
    assert (analyst.decide("escalate"), analyst.event()["note"]) == (0, "burn planned")
    assert [analyst.decide("escalate", note="more to say"), analyst.decide("watch")] == [1, 1]
    analyst.time = "2025-03-01 06:01"
    assert analyst.decide("watch") == 1


def test_slots_through_the_days(analyst):
    analyst.receive(cdm(1e-6), cdm(1e-9, pair=(5, 6)))
    analyst.decide("watch", "t_id == '111'")

    def state(now, **settings):
        context = analyst.context
        context = replace(context, clock=Clock(utc(now)), settings=replace(context.settings, **settings))
        screen = open_queue(context, context.dataset(), as_models(analyst.model))
        queue = mark_review(screen.table(), 1 - screen.reviews_used())
        return screen.reviews_used(), queue["t_id"][queue["review"]].tolist(), queue["reason"][0]

    assert state("2025-03-01 05:00") == (0, ["111"], "")
    assert state("2025-03-01 07:00") == (1, [], "")
    assert state("2025-03-01 09:00", day_starts_hour=8) == (0, ["5"], "")
    assert state("2025-03-02 11:00") == (0, ["5"], "")
    assert state("2025-03-02 13:00") == (0, ["111"], "deadline is near")


def test_recalled_events_are_under_review_whatever_the_budget(in_memory):
    in_memory.receive(cdm(1e-12), cdm(1e-9, pair=(5, 6)), cdm(1e-8, pair=(7, 8)))
    in_memory.decide("dismiss", "t_id == '111'")
    in_memory.decide("watch", "t_id == '5'")
    in_memory.time = "2025-03-02 13:00"
    in_memory.receive(cdm(2e-7, at(8)), cdm(1e-12, at(9)))
    queue = mark_review(in_memory.queue(), 0)
    assert sorted(queue["t_id"][:2]) == sorted(queue["t_id"][queue["review"]]) == ["111", "5"]
    assert ((queue["status"] == "reopened").sum(), (queue["must_see"] | queue["recalled"]).sum()) == (1, 2)


def test_a_decision_after_the_deadline_is_the_last_word(in_memory):
    """The deadline is at noon on the 3rd. A followed event comes back once a day until it is decided after that."""
    in_memory.receive(cdm(2e-7), cdm(2e-7, pair=(5, 6)))
    for in_memory.time, primary in (("2025-03-03 11:00", "111"), ("2025-03-03 13:00", "5")):
        in_memory.decide("watch", f"t_id == '{primary}'")
    in_memory.time = "2025-03-04 01:00"
    assert in_memory.queue().set_index("t_id")["reason"].to_dict() == {"111": "deadline has passed", "5": ""}


def test_a_followed_red_alarms_near_its_deadline_until_it_is_decided_again(in_memory):
    def watch_one_and_escalate_the_other():
        in_memory.decide("watch", "t_id == '111'")
        in_memory.decide("escalate", "t_id == '5'")

    def alarms_at(time):
        in_memory.time = time
        watched, escalated = (alarms_of(row) for _, row in in_memory.open_queue().all_events().groupby("t_id"))
        assert watched == escalated
        return watched

    in_memory.receive(cdm(3e-4), cdm(3e-4, pair=(5, 6)))
    assert alarms_at(in_memory.time) == ["UNDECIDED"]
    watch_one_and_escalate_the_other()
    moments = ("2025-03-03 05:59", "2025-03-03 06:00", "2025-03-04 11:59", "2025-03-04 12:01")
    assert list(map(alarms_at, moments)) == [[], ["OVERDUE"], ["OVERDUE"], []]
    in_memory.change_settings(alarm_hours=2.0)
    assert [alarms_at("2025-03-03 09:00"), alarms_at("2025-03-03 10:00")] == [[], ["OVERDUE"]]
    watch_one_and_escalate_the_other()
    assert alarms_at("2025-03-04 11:00") == []


@pytest.mark.parametrize(("status", "alarms"), [("watch", ["OVERDUE"]), ("escalate", [])])
def test_starting_to_watch_a_red_past_its_deadline_settles_nothing(in_memory, status, alarms):
    in_memory.time = "2025-03-03 18:00"
    in_memory.receive(cdm(3e-4))
    in_memory.decide(status)
    assert (in_memory.alarms(), in_memory.event()["pending"]) == (alarms, bool(alarms))
    in_memory.time = "2025-03-03 18:01"
    in_memory.decide(status)
    assert in_memory.alarms() == []


def test_a_message_dated_ahead_can_raise_an_event_and_never_calms_one(in_memory):
    in_memory.receive(cdm(1e-9), cdm(3e-4, at(8)), cdm(1e-6, at(9), **{"COMMENT HBR": 1}))
    in_memory.receive(cdm(3e-4, pair=(5, 6)), cdm(1e-9, at(8), pair=(5, 6)))
    assert in_memory.queue()["band"].tolist() == ["red", "red"]
    in_memory.decide("dismiss")
    assert in_memory.alarms() == []
    in_memory.time = "2025-03-01 10:00"
    assert in_memory.queue()["band"].tolist() == ["yellow", "green"]


def test_the_feed_is_quiet_by_arrivals_and_by_creation_times(analyst):
    def quiet_at(time):
        analyst.time = time
        return bool(analyst.open_queue().system_alarms())

    analyst.receive(cdm(created=at(40)))
    assert not quiet_at("2025-03-01 17:00")
    assert quiet_at("2025-03-02 17:00")
    analyst.receive(cdm(created=at(1)))
    assert quiet_at("2025-03-02 17:00")
    analyst.receive("event_id,time_to_tca,risk\n1,3,-9\n")
    assert not quiet_at("2025-03-02 18:00")
    assert quiet_at("2025-03-03 06:00")


def test_an_undated_red_stops_alarming_once_its_lead_time_has_gone_by(analyst):
    analyst.receive("event_id,time_to_tca,risk\n1,3,-3\n1,2,-3\n")
    analyst.time = "2025-03-03 05:00"
    assert (analyst.alarms(), analyst.context.store.counts(analyst.context.now()).past_events) == (["UNDECIDED"], 0)
    analyst.time = "2025-03-03 07:00"
    assert (analyst.alarms(), analyst.context.store.counts(analyst.context.now()).past_events) == ([], 1)


@pytest.mark.parametrize("end", ["1.5e-0", "OBJECT = OBJECT2"])
def test_dismissing_a_cut_copy_does_not_dismiss_the_whole(analyst, end):
    """Of two pairs, the first has only the cut copy. The second also has an earlier message."""
    wholes = apart([cdm("1.5e-02", at(hour))] for hour in (1, 2))
    analyst.receive(*apart([[], [cdm(3e-4)]]), *(cut(whole, end) for whole in wholes))
    assert analyst.decide("dismiss", "c_id == 'unknown'") == 2
    analyst.receive(*wholes)
    assert [alarms_of(rows) for rows in by_case(analyst.queue()).values()] == [["REOPENED"], ["REOPENED"]]


def test_a_dismissal_does_not_spread_over_a_join(analyst):
    """Three pairs have two events each. The later is dismissed; the earlier is undecided, escalated or dismissed."""

    def receive(minute):
        analyst.receive(*apart([[cdm(3e-4, tca=f"2025-03-04T12:{minute}:00")]] * 3))

    receive("00")
    _, escalated, dismissed = (rows["event_id"].item() for rows in by_case(analyst.queue()).values())
    receive("20")
    analyst.decide("escalate", f"event_id == '{escalated}'")
    analyst.decide("dismiss", f"event_id == '{dismissed}' or tca.dt.minute == 20")
    receive("10")
    assert [rows["status"].item() for rows in by_case(analyst.queue()).values()] == ["reopened", "reopened", "dismiss"]
    analyst.decide("dismiss")
    assert analyst.alarms() == []


def test_a_decision_on_a_message_that_was_since_undone_does_not_cover_the_rest(analyst):
    analyst.receive(cdm(3e-4))
    test_message = analyst.receive(cdm(5e-2, at(1)))
    analyst.decide("dismiss")
    analyst.context.undo_import(test_message.number)
    assert analyst.alarms() == ["REOPENED"]
    assert "has been undone" in analyst.event()["reason"]


def test_a_misdated_green_never_replaces_a_red_that_was_written_after_it_arrived(analyst):
    analyst.receive(cdm(1e-9, at(12)))
    analyst.time = "2025-03-01 11:30"
    analyst.receive(cdm(5e-3, at(11)))
    analyst.time = "2025-03-01 13:30"
    assert analyst.alarms() == ["UNDECIDED"]
    analyst.receive(cdm(1e-9, at(13)))
    assert analyst.alarms() == []


def test_a_red_that_is_dated_ahead_is_news_even_below_the_governing_pc(in_memory):
    in_memory.receive(*series(1e-3, ("B", 1e-10)))
    in_memory.decide("dismiss")
    in_memory.receive(*series(("B", 8e-4), start=8))
    assert in_memory.alarms() == ["REOPENED"]
