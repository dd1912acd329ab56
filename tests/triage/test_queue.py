import numpy as np
import pandas as pd
import pytest

from beacon_core import api
from beacon_core.events.geometry import swap_objects
from beacon_core.service.context import open_workspace
from beacon_core.triage import budget
from beacon_core.triage import queue as queues
from beacon_core.triage.columns import MESSAGE_COLUMNS, PUBLIC_COLUMNS
from beacon_core.triage.decisions import apply_decisions, no_decision_states
from beacon_core.triage.settings import Settings
from tests.support import SLOW, apart, by_case, cdm, forecast_of, load, queue_of, read, utc

MIXED = """event_id,time_to_tca,risk,relative_speed,c_h_per,c_sigma_t
low,3,-20,9000,700,900
likely,2.2,-4.5,9000,700,900
red,4,-3,9000,700,900
near-red,0.15,-2,9000,700,900
near-yellow,0.2,-5.5,9000,700,900
near-low,0.1,-9,9000,700,900
slow,3,-8,5,700,900
high,3,-12,9000,35786,900
far,12,-15,9000,700,900
blank,5,,9000,700,900
placeholder,4.5,-14,9000,700,63781363
"""
SCORES = ["event_id", "risk", "probability", "uncertainty"]


@pytest.fixture(scope="module")
def mixed():
    return read(MIXED).messages


def undecided(messages, model):
    ranking, store = queues.rank_events(forecast_of(messages, model), Settings()), open_workspace().store
    return apply_decisions(
        ranking, pd.DataFrame(), no_decision_states(), store.decisions.remarks(), pd.DataFrame(), None
    )


def test_the_served_order(mixed, esa_model):
    queue = queue_of(mixed, esa_model).set_index("event_id")
    must_see = {"near-red": "red", "red": "red", "near-yellow": "go by Pc"}
    needs_data = ["blank", "placeholder"]
    assert queue.index.tolist() == [*must_see, "likely", "low", "slow", "near-low", "high", "far", *needs_data]
    assert queue["rule"][queue["rule"] != ""].to_dict() == must_see | dict.fromkeys(needs_data, "unscored")
    assert queue.index[queue["needs_data"]].tolist() == needs_data
    assert queue[["probability", "uncertainty"]].dropna(how="all").index.tolist() == ["red", "likely", "low"]
    reasons = {
        "near-low": "inside 6 hours: go by Pc",
        "slow": "2D Pc doubtful; far slower",
        "high": "far higher",
        "far": "beyond 9.7 days",
    }
    for name, reason in (reasons | {"placeholder": "placeholder", "blank": "no Pc", "low": "missing inputs"}).items():
        assert queue.loc[name, "flags"].startswith(reason)
    assert queue.loc[["placeholder", "blank"], "band"].tolist() == ["unknown", "unknown"]


def test_reds_go_by_deadline_within_a_day_of_it_and_then_by_their_chance_of_ending_red(esa_model):
    rows = "due-later,1.5,-2\ndue-sooner,0.3,-3.9\nlikely,2.1,-3\nunlikely,6.5,-3.9\nyellow,2.1,-4.1\n"
    queue = queue_of(read("event_id,time_to_tca,risk\n" + rows).messages, esa_model)
    assert queue["event_id"].tolist() == ["due-sooner", "due-later", "likely", "unlikely", "yellow"]
    assert queue["probability_red"][1] > queue["probability_red"][2] > queue["probability_red"][3]


@pytest.mark.parametrize(("risk", "place"), [(-2, 0), (-3.5, 1), (-3.95, 2)])
def test_a_red_without_a_chance_ranks_above_those_with_a_lower_pc(esa_model, risk, place):
    rows = f"likely,2.1,-3\nunlikely,6.5,-3.9\nfar,12,{risk}\n"
    order = queue_of(read("event_id,time_to_tca,risk\n" + rows).messages, esa_model)["event_id"].tolist()
    assert order.index("far") == place


def test_without_a_pc_a_close_miss_is_reviewed_and_the_others_need_data_nearest_first(esa_model):
    rows = "wide,3,,9000\nclose,3,,999\nnearer,5,,1000\nunknown,1,,\ngreen,3,-20,50\n"
    queue = undecided(read("event_id,time_to_tca,risk,miss_distance\n" + rows).messages, esa_model)
    assert queue["event_id"].tolist() == ["close", "green", "nearer", "wide", "unknown"]
    assert budget.mark_review(queue, 0)["review"].tolist() == [True, False, False, False, False]
    ample = budget.mark_review(queue, 99)
    assert ample["review"].tolist() == [True, True, False, False, False]
    assert ample["needs_data"].sum() == 3
    assert set(queue["band"][queue["needs_data"]]) == {"unknown"}


def test_a_yellow_without_a_chance_is_above_every_green_outside_the_top_tenth(esa_model):
    greens = "".join(f"green{i},4,{-7.1 - i / 4}\n" for i in range(30))
    queue = queue_of(read("event_id,time_to_tca,risk\nyellow,0.1,-6.5\n" + greens).messages, esa_model)
    assert queue["event_id"].tolist().index("yellow") == 3


def test_an_old_message_earns_no_chance_when_the_clock_is_near_tca():
    messages = read(cdm(5e-5)).messages
    early, late = (api.score(messages, as_of=time).iloc[0] for time in ("2025-03-02", "2025-03-04 09:00"))
    assert early["probability"] > 0
    assert np.isnan(late["probability"])
    assert late["rule"] == "go by Pc"
    assert api.score(messages)["probability"][0] == early["probability"]
    assert api.score(messages, as_of="2025-03-04 09:00", horizon=3)["probability"][0] == early["probability"]


def test_the_budget(mixed, esa_model):
    queue = undecided(mixed, esa_model)
    assert budget.mark_review(queue, 0)["review"].tolist() == [True] * 3 + [False] * 8
    four = budget.mark_review(queue, 4)
    assert four["rule"][3:5].tolist() == ["budget", ""]
    assert budget.views(four)[:5].tolist() == ["To do"] * 4 + ["Beyond budget"]
    assert budget.summarise_queue(budget.mark_review(queue, 1), None, budget.count_forced(queue) - 1)[1].endswith(
        "That is 2 over the budget."
    )
    assert budget.expected_high_risk(four) == pytest.approx((queue["probability"][:4].sum(), queue["probability"][4]))
    assert budget.mark_review(queue, 0, uncertain_share=1)["rule"][3:9].tolist() == ["uncertain"] * 2 + [""] * 4


def test_other_orders_and_base_rates(traffic, esa_model):
    scored = forecast_of(traffic.messages, esa_model, horizon="2")
    for order, column in queues.ORDERS.items():
        queue = queues.rank_events(scored, Settings(), order=order).queue
        assert queue[column or "probability"][queue["rule"] == ""].dropna().is_monotonic_decreasing
    rare, common = (queues.rank_events(scored, Settings().with_base_rate("esa", rate)).queue for rate in (0.005, 0.1))
    assert rare["event_id"].equals(common["event_id"])
    assert (rare["probability"].dropna() < common["probability"].dropna()).all()


@pytest.fixture(scope="module")
def rewritten(traffic):
    """Some simulated messages, and what is read of them with their outcomes added, and when they are shuffled."""
    messages = traffic.messages[traffic.messages["event_id"] < "SIM7-00080"]
    outcome = messages.assign(true_risk=messages.groupby("event_id")["risk"].transform("last"), high_risk=1)
    shuffled = messages.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    return messages, *(read(table.to_parquet(index=False)).messages for table in (outcome, shuffled))


@pytest.mark.parametrize("horizon", ["2", "3", "early"])
def test_nothing_later_and_no_reordering_changes_a_score(rewritten, esa_model, horizon):
    messages, with_outcomes, shuffled = rewritten
    expected = queue_of(messages, esa_model, horizon=horizon)[SCORES]
    known = (
        messages.groupby("event_id").head(1)
        if horizon == "early"
        else messages[messages["time_to_tca"] >= int(horizon)]
    )
    for table in (read(known.to_parquet(index=False)).messages, with_outcomes, shuffled):
        pd.testing.assert_frame_equal(queue_of(table, esa_model, horizon=horizon)[SCORES], expected)


def test_parsing_only_the_needed_columns_changes_nothing(traffic, esa_model):
    content = swap_objects(traffic.messages, traffic.messages.index % 3 == 1).to_parquet()
    whole, part = (
        undecided(read(content, **options).messages, esa_model) for options in ({}, {"columns": MESSAGE_COLUMNS})
    )
    pd.testing.assert_frame_equal(whole[PUBLIC_COLUMNS], part[PUBLIC_COLUMNS])


def test_a_horizon_counts_what_it_leaves_out(mixed, esa_model):
    assert forecast_of(mixed, esa_model, horizon="3").absent["left_out"].sum() == 4


def test_the_worst_series_sets_the_band_and_is_named(esa_model):
    row = queue_of(read(cdm(3e-4), cdm(1e-12, "2025-03-02T00:00:00", ORIGINATOR="BETA")).messages, esa_model).iloc[0]
    assert (row["band"], row["series"], row["newest_created"]) == ("red", "ALPHA", utc("2025-03-02"))
    assert "series disagree" in row["flags"]


# The first Pc, the newer message, and the band and the rule that follow.
WITHOUT_A_USABLE_PC = [
    (pc, later, band, rule)
    for later in ({"pc": None, "COMMENT HBR": None}, {"pc": 1e-14, "SAT2_CT_T": 4e15})
    for pc, band, rule in ((3e-4, "red", "red"), (1e-6, "yellow", "go by Pc"), (1e-9, "unknown", "unscored"))
]


@pytest.fixture(scope="module")
def without_a_usable_pc(esa_model):
    files = apart([cdm(pc), cdm(created="2025-03-02T00:00:00", **later)] for pc, later, *_ in WITHOUT_A_USABLE_PC)
    return by_case(queue_of(read(*files).messages, esa_model))


@pytest.mark.parametrize("case", range(len(WITHOUT_A_USABLE_PC)))
def test_a_newer_message_without_a_usable_pc_never_clears_a_band(without_a_usable_pc, case):
    *_, band, rule = WITHOUT_A_USABLE_PC[case]
    row = without_a_usable_pc[case]
    assert (row["band"].item(), row["rule"].item()) == (band, rule)
    assert np.isnan(row["probability"].item())


# How a red message differs from the usual one, and the flag that this earns.
FLAGGED = [
    ({"pc": 1e-9}, "Pc mismatch"),
    ({"SAT2_WEIGHTED_RMS": 1.6}, "high RMS"),
    ({"SAT2_RESIDUALS_ACCEPTED": 79}, "few residuals"),
    ({"SAT2_TIME_LASTOB_END": "2025-02-20T00:00:00"}, "old observation"),
    (SLOW, "slow encounter"),
    (SLOW, "2D Pc doubtful"),
]


@pytest.fixture(scope="module")
def flagged():
    return by_case(api.score(read(*apart([cdm(**{"pc": 6e-4} | changes)] for changes, _ in FLAGGED)).messages))


@pytest.mark.parametrize(("case", "flag"), [(case, flag) for case, (_, flag) in enumerate(FLAGGED)])
def test_quality_flags(flagged, case, flag):
    assert flag in flagged[case]["flags"].item()


def test_the_usual_message_has_no_quality_flag():
    assert api.score(read(cdm(6e-4)).messages)["flags"].item() == "missing inputs"


def test_dilution_is_flagged_only_where_the_band_could_change():
    files = apart([cdm(pc, SAT2_CR_R=1e5, **{"COMMENT HBR": None})] for pc in (6e-4, 5e-5, 2e-7))
    red, nearly_red, barely_yellow = (
        rows["flags"].item() for rows in by_case(api.score(read(*files).messages)).values()
    )
    assert "dilution" not in red
    assert "dilution" in nearly_red
    assert "dilution" not in barely_yellow


def test_the_clock():
    messages = read(cdm(1e-9), cdm(3e-4, "2025-03-02T00:00:00"), cdm(pair=(5, 6), tca="2025-03-01T06:00:00")).messages

    def bands(moment):
        return api.score(messages, as_of=moment)["band"].tolist()

    moments = (None, "2025-02-01", "2025-03-01 03:00", "2025-03-01 12:00", "2025-03-03", "2025-04-01")
    assert list(map(bands, moments)) == [["red", "yellow"], [], ["yellow", "green"], ["green"], ["red"], []]


def test_complete_events_down_to_the_last_hours(reference, esa_model):
    """Each event is there 21 times: with its first message, its first two, and so on."""
    messages = load([reference / "esa" / "complete_events.csv"]).messages
    heads = {count: messages.groupby("event_id").head(count) for count in range(1, 22)}
    stages = pd.concat(head.assign(event_id=f"{count:02}-" + head["event_id"]) for count, head in heads.items())
    queue = budget.mark_review(undecided(stages.reset_index(drop=True), esa_model), 0)
    assert len(queue) == 21 * messages["event_id"].nunique()
    assert queue["probability"][queue["time_to_tca"] < 0.25].isna().all()
    assert queue["probability"][queue["time_to_tca"].between(0.25, 2) & (queue["quality_flag"] == 0)].notna().all()
    assert queue["review"][queue["risk"] >= -4].all()
    assert (queue["band"][queue["event_id"].str.startswith("21-")] == "red").sum() == 2


def test_providers_in_a_table_are_series(esa_model):
    table = "event_id,provider,time_to_tca,risk\na,P,4,-3\na,Q,3.9,-20\nb,P,4,-3\nb,p,3.9,-20\n"
    assert queue_of(read(table).messages, esa_model)["band"].tolist() == ["red", "green"]


def test_an_older_series_never_hides_that_tca_is_near(esa_model):
    messages = read(cdm(9e-5), cdm(8e-5, "2025-03-04T09:00:00", ORIGINATOR="BETA")).messages
    row = queue_of(messages, esa_model).iloc[0]
    assert (row["rule"], row["time_to_tca"], row["series"]) == ("go by Pc", 0.125, "ALPHA")
