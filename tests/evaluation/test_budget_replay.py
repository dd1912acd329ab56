"""The day-by-day replay of the review budget."""

import io
from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
import pytest

from beacon_core.errors import BeaconError
from beacon_core.model.bundle import read_bundle
from beacon_core.model.examples import build_examples
from beacon_core.policy import daily_scores
from beacon_core.policy.budget_replay import Order, replay_budgets
from beacon_core.policy.daily_scores import DailyScores, read_daily_scores, score_own_calendar
from beacon_core.service.loading import LoadedFiles
from beacon_core.service.models import open_bundle
from beacon_core.triage.budget import mark_review
from beacon_core.triage.settings import Settings
from tests.support import beacon, cdm, labelled, load, preview_of, read, train_on, utc

RED, YELLOW, GREEN = -3.5, -6.5, -12.0


def calendar(*events, last_day=0):
    """Each event is its label, its risks on the mornings up to 1.5 days before TCA, and its chances."""
    tracks, mornings = [], []
    for track, (label, risks, chances) in enumerate(events):
        tracks.append((track, track, label, len(risks) + 0.6, 0.5, last_day))
        for days_earlier, risk, chance in zip(range(len(risks), 0, -1), risks, chances, strict=True):
            mornings.append((track, days_earlier, risk, risk, chance))
    return DailyScores(
        pd.DataFrame(tracks, columns=["event", "pair", "label", "first_days", "last_morning", "last_day"]),
        pd.DataFrame(mornings, columns=["track", "days_earlier", "risk", "peak_risk", "chance"]).assign(
            below_floor=False, miss_m=np.nan, lapsed=False, may_hide_red=False
        ),
        base_rate=0.021,
        nearest_days=0.25,
    )


def replayed(scores, reviews, **settings):
    card = open_bundle("esa").card
    return replay_budgets(scores, card, Settings(**settings), base_rate=0.021, budgets=(reviews,))


def test_the_queue_goes_by_chance_and_its_rivals_by_pc():
    high_pc, rising = (0, [-6.2, -6.2], [0.01, 0.01]), (1, [-6.8, -6.1], [0.3, 0.3])
    rows = replayed(calendar(high_pc, rising), 1).at(1)
    assert rows["caught"][["queue", "pc", "pc_at_deadline"]].tolist() == [1, 1, 1]
    assert rows["notice_days"][["queue", "pc", "pc_at_deadline"]].tolist() == [2.5, 1.5, 1.5]


def test_a_red_is_reviewed_whatever_the_budget_and_uses_a_slot():
    scores = calendar((0, [RED], [0.9]), (1, [YELLOW], [0.5]))
    assert replayed(scores, 1).at(1)["caught"].tolist() == [0] * 4
    assert replayed(scores, 2).at(2)["caught"].tolist() == [1] * 4
    assert replayed(calendar((1, [RED], [0.9])), 0).at(0)["caught"].tolist() == [1] * 4


@pytest.mark.parametrize(
    ("risks", "chances", "caught"),
    [([-6.9, -6.5], [0.3, 0.3], 1), ([-6.9, -5.8], [0.3, 0.3], 0), ([-6.9, -6.9], [0.3, 0.45], 0)],
    ids=["steady", "tenfold", "a higher chance"],
)
def test_an_event_that_reopens_takes_the_slot_of_another(risks, chances, caught):
    scores = calendar((0, risks, chances), (1, [YELLOW], [0.2]))
    assert replayed(scores, 1).at(1).at["queue", "caught"] == caught


def test_an_event_that_is_set_aside_gets_no_slot_from_the_queue():
    scores = calendar((1, [GREEN], [0.001]))
    rows = replayed(replace(scores, mornings=scores.mornings.assign(below_floor=True)), 5).at(5)
    assert rows["caught"][["queue", "pc"]].tolist() == [0, 1]


def test_an_event_that_first_appears_after_its_deadline_is_missed_and_counted_apart():
    scores = calendar((1, [YELLOW] * 3, [0.2] * 3), (1, [RED], [0.9]))
    replay = replayed(scores, 5, deadline_hours=48)
    assert (replay.positives, replay.late) == (2, 1)
    assert replay.at(5)["caught"].tolist() == [0.5] * 4


def test_a_deadline_nearer_than_the_data_reaches_is_refused():
    esa = read_daily_scores(open_bundle("esa"))[0]
    with pytest.raises(BeaconError, match="stop 2 days before TCA"):
        replayed(esa, 5, deadline_hours=47)


def test_no_morning_sees_a_later_message(traffic, esa_model):
    messages = traffic.messages
    is_later = messages["time_to_tca"] < 3
    changed = messages.assign(
        risk=messages["risk"].mask(is_later, -3.0), miss_distance=messages["miss_distance"] + is_later
    )
    real, other = (
        score_own_calendar(labelled(LoadedFiles(each)), esa_model, Settings()) for each in (messages, changed)
    )
    before = real.mornings["days_earlier"] >= 3
    pd.testing.assert_frame_equal(real.mornings[before], other.mornings[other.mornings["days_earlier"] >= 3])
    assert not real.mornings[~before]["risk"].equals(other.mornings[other.mornings["days_earlier"] < 3]["risk"])


def test_the_message_that_gives_the_label_is_never_seen(esa_model):
    loaded = read(cdm(1e-9, "2025-03-01T00:00:00"), cdm(1e-3, "2025-03-03T20:00:00"))
    assert score_own_calendar(labelled(loaded), esa_model, Settings()).mornings["risk"].max() == pytest.approx(-9)


def test_it_reviews_what_an_analyst_who_follows_the_real_queue_reviews(in_memory, esa_model):
    """One message an event a day, with Pcs that wander, so that some events turn red and some reopen."""
    random, start, messages = np.random.default_rng(3), utc("2025-03-01"), defaultdict(list)
    for number in range(14):
        tca, risk = start + pd.Timedelta(days=4 + number % 3, hours=9, minutes=number), random.uniform(-6.9, -4.5)
        for written in pd.date_range(start - pd.Timedelta(hours=2), tca):
            risk = np.clip(risk + random.normal(0, 0.7), -6.9, -3.2)
            message = cdm(10**risk, f"{written:%FT%T}", f"{tca:%FT%T}", (100 + number, 200 + number))
            messages[written.ceil("D")].append(message)

    reviews = 0
    for morning in pd.date_range(start, periods=6):
        in_memory.time = f"{morning:%F}"
        in_memory.receive(*messages[morning])
        queue = in_memory.queue()
        queue = queue[queue["deadline"] >= morning]
        queue = queue.assign(recalled=queue["status"] == "reopened")
        chosen = mark_review(queue, 3).query("review")["event_id"].tolist()
        in_memory.decide("dismiss", f"event_id in {chosen}", note="seen")
        reviews += len(chosen)

    scores = score_own_calendar(labelled(read(*chain(*messages.values()))), esa_model, Settings())
    replay = replayed(scores, 3)
    row = replay.at(3).loc["queue"]
    assert row["reopened"] > 0
    assert row["reviews_used"] * replay.days == pytest.approx(reviews, abs=1e-3)


def test_stored_scores_come_from_models_that_never_saw_their_events(traffic, tmp_path, monkeypatch):
    seen, score = [], daily_scores._score_three_tracks

    def spy(events, model, *rest):
        seen.append(model.predictor.ensemble.trained_on(build_examples(events).key).any())
        return score(events, model, *rest)

    monkeypatch.setattr(daily_scores, "_score_three_tracks", spy)
    card, source = train_on(traffic, tmp_path / "m", -20.0, splits=0), labelled(traffic, -20.0)
    found = daily_scores.score_out_of_fold([source], build_examples(source), card, 1, lambda *_: None)
    assert seen == [False] * daily_scores.FOLDS
    assert found[0].tracks["event"].nunique() == source.finished[0]
    assert not read_daily_scores(read_bundle(tmp_path / "m"))


def test_on_esas_events_the_queue_clearly_beats_the_pc_and_more_reviews_catch_more(capsys):
    code, out, err = beacon(capsys, "budget", "--reviews", "0,3,5,10")
    table = pd.read_csv(io.StringIO(out))
    assert code == 0
    assert list(table)[:4] == ["order", "reviews_a_day", "caught", "notice_days"]
    assert "This is for 48 h" in err
    by_order = table.set_index(["order", "reviews_a_day"])
    assert by_order.at[("pc", 5), "queue_gain_low"] > 0.05
    assert by_order.at[("pc_at_deadline", 5), "queue_notice_gain_low"] > 1
    for order in Order:
        assert by_order.loc[order.value, "caught"].is_monotonic_increasing


def test_a_deadline_that_esa_cannot_show_is_replayed_on_a_source_that_can(capsys):
    _, out, err = beacon(capsys, "budget", "--reviews", "5", "--deadline-hours", "24")
    assert "cannot be replayed" in err
    assert set(pd.read_csv(io.StringIO(out))["data"]) == {"NASA Hubble's data"}


@pytest.mark.parametrize("option", [("--reviews", "2.5"), ("--reviews", "-1"), ("--events-a-day", "0")])
def test_a_bad_number_is_refused(capsys, option):
    code, _, err = beacon(capsys, "budget", *option)
    assert code == 2
    assert "must be" in err or "whole number" in err


def test_busy_traffic_is_replayed_to_scale():
    hubble, card = read_daily_scores(open_bundle("esa"))[1], open_bundle("esa").card
    usual, busy = (
        replay_budgets(hubble, card, Settings(), base_rate=0.021, events_a_day=size, budgets=(size // 10,)).table
        for size in (300, 30_000)
    )
    assert busy["caught"].tolist() == pytest.approx(usual["caught"].tolist(), abs=0.01)
    assert busy["reviews_used"].tolist() == pytest.approx((100 * usual["reviews_used"]).tolist(), rel=0.01)


def test_one_old_message_does_not_change_the_events_a_day():
    today = [cdm(pair=(1, 10 + number), tca=f"2025-03-04T{number % 24:02d}:00:00") for number in range(50)]
    old = cdm(created="2025-02-18T00:00:00", tca="2025-02-20T00:00:00")
    assert preview_of(read(*today, old)).events_a_day() == 50


def test_in_the_last_day_the_chance_follows_the_pc_alone(reference, esa_model):
    examples = build_examples(labelled(load([reference / "nasa_series" / "hubble.csv.gz"])))
    rows = np.flatnonzero(examples.facts["days"] < 1)
    features = examples.features.iloc[rows]
    scores = esa_model.predictor.ensemble.member_scores(features, examples.key[examples.event[rows]]).mean(axis=1)
    by_risk = pd.Series(scores, features["risk"]).sort_index()
    assert by_risk.is_monotonic_increasing
    assert by_risk.groupby(level=0).nunique().max() == 1


def test_events_that_come_after_their_last_morning_are_missed_and_that_is_said(tmp_path, capsys):
    rows = [
        f"{pc},2025-03-0{day},2025-03-04T20:00,1,{other}"
        for other, pc in ((2, 1e-3), (3, 1e-9))
        for day in ("3T04:00", "4T10:00")
    ]
    (path := tmp_path / "log.csv").write_text("\n".join(["pc,created,tca,t_id,c_id", *rows, ""]))
    assert "100% appeared between their last morning and their deadline" in beacon(capsys, "budget", path)[2]
    path.write_text(path.read_text().replace("03T04", "04T04"))
    assert "1 of the 1 high-risk events first appeared after" in beacon(capsys, "budget", path)[2]
