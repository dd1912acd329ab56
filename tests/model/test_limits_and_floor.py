"""The chance at every lead time, the chance of ending red, and the floor."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from beacon_core import api
from beacon_core.evaluation.study import held_out_events
from beacon_core.events.fleet import Satellite
from beacon_core.model.ensemble import member_weights
from beacon_core.model.examples import build_examples, join_examples
from beacon_core.model.order import fit_floors, is_below_floor, tolerance_rank
from beacon_core.model.predictor import fit_predictor, mean_of_members
from beacon_core.service.loading import LoadedFiles
from beacon_core.triage.settings import Settings
from tests.support import LOW_THRESHOLD, cdm, labelled, load, queue_of, read


def single_messages(days, risks):
    rows = [(f"{day} {risk}", day, risk) for day in days for risk in risks]
    return pd.DataFrame(rows, columns=["event_id", "time_to_tca", "risk"])


def test_there_is_a_chance_from_seven_days_down_to_six_hours():
    queue = api.score(single_messages([0.2, 0.25, 0.5, 1, 1.5, 4, 7], [-20, -6, -3.5]))
    given = queue[["probability", "uncertainty", "probability_red"]].notna()
    assert given.eq(queue["time_to_tca"] >= 0.25, axis=0).all(axis=None)


@given(st.floats(0.25, 7), st.floats(-30, -1))
def test_the_chance_of_a_limit_is_never_above_that_of_a_lower_one(esa_model, days, risk):
    limits = np.linspace(-6, -2, 17)
    members = np.zeros((len(limits), 20))
    shares = esa_model.predictor.exceedance_shares(limits, members, *np.full((2, len(limits)), [[risk], [days]]))
    assert (shares[0] == 1).all()
    assert (np.diff(shares, axis=0) <= 0).all()


def test_the_chance_of_ending_red_is_about_the_satellites_own_limit(esa_model):
    messages = read(cdm(3e-5)).messages
    usual, strict, below_the_model = (
        queue_of(messages, esa_model, Settings(fleet=(Satellite("111", red_pc=limit),))).iloc[0]
        for limit in (1e-4, 1e-5, 5e-7)
    )
    assert 0 < usual["probability_red"] < strict["probability_red"] < strict["probability"] == usual["probability"]
    assert np.isnan(below_the_model["probability_red"])


@pytest.mark.filterwarnings("ignore:This model was trained on simulated")
@pytest.mark.parametrize("stored", ["bundle_1", "bundle_2"])
def test_an_older_bundle_gives_no_chance_of_red_and_sets_nothing_aside(stored):
    model = Path(__file__).parents[1] / "stored" / stored
    queue = api.score(single_messages([2.5, 3], [-30, -3.5]), model=model)
    assert not queue["probability_red"].notna().any()
    assert not queue["set_aside"].any()


def test_the_tolerance_rank_against_wilks_and_the_binomial():
    # The classic sample sizes for a one-sided bound at 95% confidence.
    assert [tolerance_rank(count) for count in (28, 29, 45, 46, 60, 61)] == [0, 1, 1, 2, 2, 3]
    assert [tolerance_rank(count, 0.05) for count in (58, 59, 92, 93)] == [0, 1, 1, 2]
    for count in (30, 150, 999):
        rank = tolerance_rank(count)
        assert binom.sf(rank - 1, count, 0.1) >= 0.95 > binom.sf(rank, count, 0.1)


def test_the_floor_keeps_its_promise_on_fresh_draws():
    random = np.random.default_rng(0)
    # Scores are uniform, so a floor is the share of all positives that stand below it.
    floors = [fit_floors(random.random(150), np.full(150, 2.2), np.arange(150))[2] for _ in range(400)]
    assert 0.93 < np.mean(np.array(floors) <= 0.1) < 0.99


def test_passes_of_one_pair_count_once_toward_a_floor_and_a_day_without_one_has_none():
    assert fit_floors(np.arange(100.0), np.full(100, 1.5), np.arange(100) // 4) == [None, None]
    below = is_below_floor([None, 0.0], np.array([-9, -9, np.nan, 0, -9]), np.array([0.5, 1.5, 1.5, 1.5, 2.5]))
    assert below.tolist() == [False, True, False, False, False]


@pytest.mark.parametrize(
    ("files", "least"),
    [(["esa/test_data.csv.gz", "esa/test_data_private.csv"], 0.75), (["nasa_series/hubble.csv.gz"], 0.69)],
)
def test_at_two_days_the_floor_holds_most_routine_events_and_few_others(reference, files, least):
    loaded = load([reference / name for name in files])
    queue = api.score(loaded.messages, horizon=2)
    labels = labelled(loaded).labels.query("resolved").set_index("event_id")["high_risk"]
    share = queue["set_aside"].groupby(queue["event_id"].map(labels)).mean()
    assert share[0] >= least
    assert share[1] <= 0.1


def test_all_passes_of_a_pair_are_on_one_side_of_a_split_and_of_a_bag(traffic):
    number = traffic.messages["event_id"].str[-5:].astype(int)
    messages = traffic.messages.assign(t_id="1", c_id=(100 + number // 4).astype("str"))
    examples = build_examples(labelled(LoadedFiles(messages), LOW_THRESHOLD))
    assert len(set(examples.pair)) < len(examples.pair) / 2
    assert (pd.Series(held_out_events(examples, 0)).groupby(examples.pair).nunique() == 1).all()
    weights = member_weights(examples, np.arange(len(examples.event)), np.random.default_rng(0))
    assert (pd.DataFrame(weights).groupby(examples.pair[examples.event]).nunique() == 1).all(axis=None)


def test_an_enriched_second_source_does_not_raise_the_chances(traffic):
    plain = traffic.messages[["event_id", "time_to_tca", "risk"]]
    first = build_examples(labelled(LoadedFiles(plain), LOW_THRESHOLD))
    other = build_examples(labelled(LoadedFiles(plain.assign(time_to_tca=plain["time_to_tca"] + 1e-3)), LOW_THRESHOLD))
    enriched = replace(other, pair=other.pair + 1).of_events(other.label | (np.arange(len(other.label)) % 8 == 0))
    joined = join_examples([first, enriched])
    predictor = fit_predictor(joined, np.flatnonzero(joined.is_trainable), 0)
    rows = np.flatnonzero(first.is_trainable)
    members = predictor.ensemble.member_scores(first.features.iloc[rows], first.key[first.event[rows]])
    chance = predictor.member_probabilities(mean_of_members(members), predictor.training_rate)
    assert chance.mean() == pytest.approx(first.label[first.event[rows]].mean(), rel=0.15)
