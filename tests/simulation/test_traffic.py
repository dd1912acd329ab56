import numpy as np
import pandas as pd
import pytest

from beacon_core import paths
from beacon_core.events.pc_3d import needs_3d_check, pairs_of
from beacon_core.events.series import is_candidate
from beacon_core.model.labels import label_events
from beacon_core.schema import has_placeholder, is_simulated
from beacon_core.simulation import demo, traffic
from beacon_core.simulation.traffic import simulate_messages
from benchmarks.realism import compare
from tests.support import beacon, load


@pytest.fixture(scope="module")
def few_events():
    return simulate_messages(25, seed=4)


@pytest.mark.parametrize("name", ["t.kvn", "t.csv", "t.csv.gz", "t.parquet"])
def test_what_is_written_reads_back_as_the_same_table(tmp_path, capsys, few_events, name):
    assert beacon(capsys, "simulate", "--events", 25, "--seed", 4, "--output", tmp_path / name)[0] == 0
    pd.testing.assert_frame_equal(load([tmp_path / name]).messages, few_events, rtol=1e-12)


def test_seeds():
    first, again, other = (simulate_messages(5, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not set(first["miss_distance"]) & set(other["miss_distance"])


def test_it_has_what_real_feeds_have(traffic):
    messages = traffic.messages
    events = messages.groupby("event_id")
    assert 1 - label_events(messages, traffic.outcomes, -6)["resolved"].mean() == pytest.approx(0.25, abs=0.06)
    assert (events["time_to_tca"].max() < 5).mean() > 0.1
    assert events["time_to_tca"].diff().median() == pytest.approx(-1 / 3, abs=0.03)
    assert 0 < has_placeholder(messages).mean() < 0.05
    assert 0 < messages["c_weighted_rms"].isna().mean() < 0.15
    assert (events["c_sigma_t"].last() < events["c_sigma_t"].first()).mean() > 0.8
    assert (messages["c_sigma_t"] > messages["c_sigma_r"]).mean() > 0.9
    np.testing.assert_allclose(messages["risk"], np.log10(messages["computed_pc"].clip(lower=1e-30)))
    assert messages["faults"].isna().all()


def test_each_tca_is_the_closest_approach_of_the_messages_own_states(traffic):
    position, velocity, _ = pairs_of(traffic.messages).relative()
    along_the_path = (position * velocity).sum(axis=1) / np.linalg.norm(velocity, axis=1)
    assert np.abs(along_the_path).max() < 0.1
    np.testing.assert_allclose(np.linalg.norm(position, axis=1), traffic.messages["miss_distance"], atol=1)


def test_estimates_wander_as_their_covariances_say():
    days = np.tile(np.linspace(6.9, 0.1, traffic.SCREENINGS), (4000, 1))
    tracks = traffic.track_chasers(days, np.full(4000, 700), np.full(4000, True), np.random.default_rng(0))
    np.testing.assert_allclose((tracks.error / tracks.sigma).std(axis=0), 1, atol=0.06)


@pytest.mark.slow
def test_it_is_about_as_hard_as_the_real_problem(reference):
    precision = compare(reference).filter(like="PR-AUC of the Pc", axis=0)
    assert len(precision) == 3
    assert ((precision["real"] - precision["simulated"]).abs() < 0.15).all()


def test_the_shipped_demo():
    messages = demo.demo_traffic()
    assert sum(path.stat().st_size for path in paths.DEMO_TRAFFIC.parent.rglob("*")) <= 4_000_000
    assert is_simulated(messages).all()
    assert not needs_3d_check(messages).any()
    messages = messages[~is_candidate(messages)]
    fresh = simulate_messages(demo.DEMO_EVENTS, seed=demo.DEMO_SEED, start=demo.DEMO_START)
    np.testing.assert_allclose(messages["risk"], fresh["risk"], atol=1e-3)
    open_now = messages[(messages["created"] <= demo.DEMO_CLOCK) & (messages["tca"] > demo.DEMO_CLOCK)]
    risks = open_now.groupby("event_id")["risk"].last()
    assert 200 < len(risks) < 500
    assert (risks >= -4).sum() >= 3
    assert is_simulated(load([paths.EXAMPLE_MESSAGES]).messages).all()
