import numpy as np
import pandas as pd
import pytest
from scipy.integrate import lebedev_rule

from beacon_core import api
from beacon_core.encounter import probability_3d
from beacon_core.encounter.elements import Orbits
from beacon_core.encounter.geometry import Pairs
from beacon_core.encounter.probability_2d import collision_probability, is_2d_doubtful
from beacon_core.encounter.probability_3d import collisions_3d
from beacon_core.events.pc_3d import pairs_of, with_3d_pc
from beacon_core.schema import has_placeholder
from tests.encounter import orbits
from tests.support import load


@pytest.fixture(scope="module")
def nasa(reference):
    published = pd.read_csv(reference / "cdm" / "published_pc.csv").dropna(subset="pc_monte_carlo")
    files = [reference / "cdm" / file for file in published["file"]]
    messages = load(files).messages
    in_published_order = messages.set_index("message_id", drop=False).loc[[file.stem for file in files]]
    return in_published_order.reset_index(drop=True), published


def test_elements_follow_a_numerical_orbit_and_their_derivatives_are_exact(monkeypatch):
    monkeypatch.setattr(orbits, "J2", 0)
    state = np.array([7e6, 1e6, -2e6, -500, 9000, 3000.0])
    found, derivatives = Orbits.of(state[None]).linearised(9000.0)
    np.testing.assert_allclose(found[0], orbits.fly(state, 0, 9000)(9000), atol=0.01)
    change = np.array([1e-11, 1e-7, -2e-7, 1e-7, 3e-7, 1e-7])
    moved = Orbits.of(state[None]).moved(change).states(9000.0)
    np.testing.assert_allclose(derivatives[0] @ change, (moved - found)[0], rtol=1e-4)


@pytest.mark.slow
def test_nasas_messages_are_within_15_percent_of_monte_carlo(nasa):
    messages, published = nasa
    pc = collisions_3d(pairs_of(messages), messages["radius"].to_numpy())
    assert len(pc) == 35
    np.testing.assert_allclose(pc, published["pc_monte_carlo"], rtol=0.15)


@pytest.mark.slow
def test_the_cheap_test_misses_none_that_nasa_marks_and_none_is_ranked_too_low(nasa):
    messages, published = nasa
    checked = with_3d_pc(messages)
    assert (checked["doubtful_2d"] >= published["nasa_2d_violation"].to_numpy()).all()
    assert (checked["doubtful_2d"] == 0).sum() >= 15
    np.testing.assert_allclose(checked["pc_3d"].fillna(checked["computed_pc"]), published["pc_monte_carlo"], rtol=0.15)
    queue = api.score(messages).set_index("event_id").loc[messages["event_id"]]
    assert (queue["pc"].to_numpy() >= 0.75 * published["pc_monte_carlo"]).all()


def test_a_green_2d_pc_that_is_truly_red_is_ranked_red_with_no_chance(nasa):
    row = api.score(nasa[0]).query("t_id == '35946'").iloc[0]
    assert row["band"] == "red"
    assert row["rule"] == "red"
    assert np.isnan(row["probability"])
    assert row["flags"].startswith("3D Pc; the 3D Pc is far above")


def test_where_the_cheap_test_passes_the_two_methods_agree(doubtful_traffic):
    messages = doubtful_traffic.messages
    messages = messages[~has_placeholder(messages) & (messages["risk"] > -12)][::3]
    pairs, radius = pairs_of(messages), messages["radius"].to_numpy()
    error = np.abs(collisions_3d(pairs, radius) / messages["computed_pc"].to_numpy() - 1)
    doubtful = is_2d_doubtful(pairs, radius)
    assert len(messages) > 200
    assert 0.05 < doubtful.mean() < 0.5
    assert error[~doubtful].max() < 0.12
    # The cheap test errs on the safe side, so it also flags encounters on which the methods agree. Of the 60 that it
    # flags here, 24 differ by more than any that it passes, 26 differ by less, and 10 get no 3D Pc.
    assert (error[doubtful] > 0.12).mean() > 1 / 3
    assert np.isnan(error[doubtful]).mean() < 0.2


def assert_monte_carlo_agrees(pair, radius_m, span_s, steps, draws):
    random = np.random.default_rng(0)
    first = orbits.drawn_states(pair.first[0], pair.first_covariance[0], draws, random)
    second = orbits.drawn_states(pair.second[0], pair.second_covariance[0], draws, random)
    counted, pc = (
        orbits.monte_carlo(first, second, radius_m, span_s, steps),
        collisions_3d(pair, np.array([radius_m])),
    )
    assert counted * draws > 100
    assert pc[0] == pytest.approx(counted, abs=3.5 * np.sqrt(counted / draws))
    return pc[0]


@pytest.mark.slow
@pytest.mark.parametrize("case", [1, 2, 4, 5, 6, 8, 10])
def test_alfanos_slow_cases_against_a_monte_carlo(reference, case):
    message = load([reference / "cdm" / "nasa_samples" / f"AlfanoTestCase{case:02}.cdm"]).messages
    pair = pairs_of(message)
    half_orbit_s = np.pi / Orbits.of(pair.first).elements[0, 0]
    draws = {2: 10_000, 6: 16_000}.get(case, 4000)
    assert_monte_carlo_agrees(pair, message["radius"][0], half_orbit_s, 800 if case == 10 else 160, draws)


@pytest.mark.parametrize("seed", range(4))
def test_seeded_slow_encounters_against_a_monte_carlo(seed):
    random = np.random.default_rng(seed)
    first = np.array([7e6, 0, 0, 0, 7546, 0])
    closing = np.array([random.normal(0, 0.05), 0, random.uniform(0.2, 1)])
    second = first + np.append([*random.normal(0, [30, 150]), 0], closing)
    coupling = np.vstack([np.eye(3), [[0, -1.078e-3, 0], [-1.078e-3, 0, 0], [0, 0, 0]]])
    spread = coupling @ np.diag(random.uniform([10, 100, 10], [40, 400, 40]) ** 2) @ coupling.T + np.diag(
        [0] * 3 + [1e-4] * 3
    )
    pair = Pairs(first[None], second[None], spread[None], spread[None])
    pc = assert_monte_carlo_agrees(pair, 40.0, np.pi / 1.078e-3, 160, 8000)
    assert is_2d_doubtful(pair, np.array([40.0]))[0]
    assert pc != pytest.approx(collision_probability(pair.plane(), 40.0)[0], rel=0.1)


def test_the_shipped_sphere_rules_are_scipys():
    for order in probability_3d.SPHERES:
        np.testing.assert_allclose(np.vstack(probability_3d._sphere(order)), np.vstack(lebedev_rule(order)), atol=1e-14)


def test_the_derivatives_of_tilted_and_eccentric_orbits_match_differences():
    random = np.random.default_rng(0)
    elements = np.column_stack(
        [random.uniform(1e-4, 1e-3, 50), random.normal(0, 0.2, (50, 4)), random.uniform(0, 6, 50)]
    )
    orbits, seconds = Orbits(elements, np.tile(np.eye(3), (50, 1, 1))), random.normal(0, 3000, 50)
    derivatives = orbits.linearised(seconds)[1]
    for element, step in enumerate(np.diag([1e-9, *[1e-5] * 5])):
        difference = (orbits.moved(step).states(seconds) - orbits.moved(-step).states(seconds)) / (2 * step[element])
        for part in (slice(0, 3), slice(3, 6)):
            assert (
                np.abs(derivatives[:, part, element] - difference[:, part]).max()
                < 1e-6 * np.abs(difference[:, part]).max()
            )
