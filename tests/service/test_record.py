from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score

from beacon_core.evaluation.track_record import TrackRecord, queue_warning, shortfall_sentence, side_by_side
from beacon_core.model.bundle import find_bundle, load_model, read_bundle
from beacon_core.model.model_set import Models
from beacon_core.service.context import open_demo
from beacon_core.service.past_events import monthly_review, open_past, record_warnings, track_record
from beacon_core.service.training import TrainingOptions, compare, train_candidate
from beacon_core.triage.settings import Settings
from tests.support import cdm, labelled, preview_of, queue_of, read, utc


def record_of(loaded, model, horizon, **settings):
    context = preview_of(loaded, Settings(**settings))
    return track_record(context, open_past(context, context.dataset()), model, horizon)


def made_up(model, chance, label, *, red=False, served=None, risk=None):
    served = chance if served is None else served
    rows = pd.DataFrame({"label": label, "chance": chance, "was_red": red, "served": served})
    rows = rows.assign(risk=served if risk is None else risk, event=rows.index, pair=rows.index)
    return TrackRecord(
        model, "2", 0.02, -4, rows.assign(month="", in_training=False, red_chance=np.nan, ended_red=False)
    )


def test_the_record_is_that_of_the_queue_as_it_was(extract, esa_model):
    record, queue = record_of(extract, esa_model, "2"), queue_of(extract.messages, esa_model, horizon="2")
    label = labelled(extract).labels.set_index("event_id")["high_risk"][queue["event_id"]].to_numpy()
    tally, scored = record.tally, queue["probability"].notna()
    assert (tally.events, tally.seen) == (scored.sum(), label[scored].sum())
    assert tally.expected == pytest.approx(queue["probability"].sum(), rel=1e-3)
    interval = binomtest(int(tally.seen), int(tally.events)).proportion_ci()
    assert [tally.low, tally.high] == pytest.approx([interval.low * tally.events, interval.high * tally.events])
    assert record.comparisons["risk"].queue == pytest.approx(average_precision_score(label, -queue["rank"]), abs=0.003)
    assert record.comparisons["risk"].rival == pytest.approx(0.6651, abs=1e-4)


def test_the_base_rate_that_fits_clears_the_warning(extract, esa_model):
    """The extract is enriched to three times the rate that the model assumes."""
    record = record_of(extract, esa_model, "2")
    assert "its chances are too low" in queue_warning(record)
    fitted = record_of(extract, esa_model, "2", base_rates=((esa_model.name, record.fit_base_rate()),))
    assert fitted.tally.expected == pytest.approx(fitted.tally.seen, rel=0.01)
    assert queue_warning(fitted) is None


def test_a_right_model_is_seldom_accused(esa_model):
    random, accused = np.random.default_rng(0), 0
    for _ in range(200):
        chance = random.beta(0.1, 3, random.integers(20, 300))
        record = made_up(esa_model, chance, random.random(len(chance)) < chance, red=chance > 0.3)
        accused += bool(record.verdict.fault)
    assert accused <= 10


def test_a_gross_error_shows_on_few_positives_and_a_slight_one_never_warns(esa_model):
    gross = made_up(esa_model, np.full(1000, 0.032), np.arange(1000) < 5)
    assert "too high (32.0 expected, 5 seen)" in queue_warning(gross)
    assert "needs 15 more" in shortfall_sentence(gross)
    slight = made_up(esa_model, np.full(5000, 0.44), np.arange(5000) < 2000)
    assert queue_warning(slight) is None
    assert "a little too high" in slight.verdict.sentence("high-risk")


def test_one_positive_lowers_the_base_rate_only_a_little(esa_model):
    record = made_up(esa_model, np.full(1000, 0.008), np.arange(1000) < 1)
    assert record.fit_base_rate() == pytest.approx(0.02 * (1 + 5.56) / 2 / 8, rel=0.02)


def test_calm_reds_are_found_even_if_the_total_fits(esa_model):
    red = np.arange(1100) < 100
    label = np.where(red, np.arange(1100) % 2 == 0, np.arange(1100) % 100 == 0)
    record = made_up(esa_model, np.where(red, 0.22, 0.038), label, red=red)
    assert record.tally.expected == pytest.approx(record.tally.seen)
    assert "chances for reds are too low (22.0 expected, 50 seen)" in queue_warning(record)


def test_a_loss_to_pc_is_said(esa_model):
    random = np.random.default_rng(0)
    label = np.arange(600) < 60
    record = made_up(esa_model, np.full(600, 0.1), label, served=random.random(600), risk=label + random.random(600))
    assert queue_warning(record).endswith("it ranks worse than the Pc.")


def test_months_add_up_and_only_finished_events_count(public_month, public_model):
    context = preview_of(public_month)
    record = record_of(public_month, public_model, "1")
    assert list(record.months) == ["2026-07", "2026-08"]
    assert sum(month.tally.seen for month in record.months.values()) == record.tally.seen > 20

    set_back = replace(context, clock=replace(context.clock, set_to=utc("2026-07-31")))
    earlier = track_record(set_back, open_past(set_back, context.dataset()), public_model, "1")
    assert list(earlier.months) == ["2026-07"]
    assert len(earlier.rows) < len(record.months["2026-07"].rows)


@pytest.mark.slow
def test_the_demos_model_is_calibrated_on_the_demos_reds():
    context, model = open_demo(), load_model(read_bundle(find_bundle("simulated")))
    record = track_record(context, open_past(context, context.source()), model, "1")
    assert record.positives_needed == 0
    assert record.rows["in_training"].sum() < 3
    reds = record.verdict.parts["for reds"]
    assert not reds.is_outside_interval
    assert not record.verdict.ending_red.is_clearly_off
    assert reds.expected / reds.events > 0.4
    assert record_warnings(context, context.source(), Models((model,))) == []


def test_a_candidate_and_the_present_model_meet_on_events_that_neither_saw(public_month, public_model):
    context = preview_of(public_month)
    past, threshold = open_past(context, context.dataset()), public_model.card.threshold
    both = compare(train_candidate(past, public_model, "new", threshold, TrainingOptions(splits=0)), context.settings)
    present, candidate = (record.rows for record in both)
    assert len(present) > 50
    assert present["event"].equals(candidate["event"])
    assert not (present["in_training"] | candidate["in_training"]).any()
    assert len(side_by_side(*both)) == 2


def test_a_manoeuvred_event_is_not_graded(analyst, esa_model):
    pairs = ((1, 2), (3, 4))
    analyst.receive(*(cdm(3e-4, "2025-03-01T00:00:00", "2025-03-03T12:00:00", pair) for pair in pairs))
    analyst.decide("manoeuvred", "t_id == '1'")
    analyst.time = "2025-03-05"
    analyst.receive(*(cdm(1e-12, "2025-03-03T06:00:00", "2025-03-03T12:00:00", pair) for pair in pairs))
    past = open_past(analyst.context, analyst.context.source(utc(analyst.time)))
    assert len(track_record(analyst.context, past, esa_model, "2").rows) == 1


def test_the_monthly_review(analyst):
    """The deadline is 2025-03-03 12:00."""
    in_time, late, never, dismissed, red_late, green = ((1, 11), (1, 12), (2, 13), (2, 14), (3, 15), (3, 16))
    analyst.receive(*(cdm(3e-4, pair=pair) for pair in (in_time, late, never)))
    analyst.receive(*(cdm(1e-6, pair=pair) for pair in (dismissed, red_late)), cdm(1e-12, pair=green))
    analyst.decide("dismiss", "c_id in ('11', '14', '16')", note="looks fine")
    analyst.time = "2025-03-02 01:00"
    analyst.receive(cdm(7e-4, "2025-03-02T00:00:00", pair=dismissed))
    analyst.time = "2025-03-03 20:00"
    analyst.receive(cdm(2e-4, "2025-03-03T06:00:00", pair=red_late))
    analyst.receive(cdm(1e-9, "2025-03-03T00:00:00", pair=dismissed), cdm(2e-4, tca="2025-04-01T00:00:00"))
    analyst.decide("escalate", "c_id == '12'")

    review = monthly_review(analyst.context, open_past(analyst.context, analyst.context.dataset()))
    assert review.by("month").to_numpy().tolist() == [["2025-03", 5, 4, 1], ["2025-04", 1, 0, 0]]
    by_satellite = review.of_month("2025-03").by("satellite").to_numpy().tolist()
    assert by_satellite == [["SAT 1", 2, 2, 1], ["SAT 2", 2, 2, 0], ["SAT 3", 1, 0, 0]]
    (row,) = review.dismissed.to_dict("records")
    assert (row["objects"], row["note"], row["later_pc"]) == ("SAT 2 / SAT 14", "looks fine", pytest.approx(7e-4))


def test_an_undated_table_has_a_review_without_months():
    context = preview_of(read("event_id,time_to_tca,risk\n1,3,-3\n2,3,-9\n"))
    review = monthly_review(context, open_past(context, context.dataset()))
    assert (len(review.reds), review.months(), review.reds["due"].sum()) == (1, [], 0)
