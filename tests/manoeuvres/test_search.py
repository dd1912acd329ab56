"""A burn's effect, the search for one, and `beacon burn`."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from beacon_core.encounter.burn import burn_effects
from beacon_core.events.fleet import Satellite
from beacon_core.events.geometry import state_of
from beacon_core.manoeuvres.burn_grid import burn_grid
from beacon_core.manoeuvres.limits import BurnLimits
from beacon_core.manoeuvres.search import BurnSearch, candidate_times
from beacon_core.service.context import open_demo
from beacon_core.service.event import find_event
from beacon_core.service.manoeuvres import open_trade_space
from beacon_core.service.models import open_models
from beacon_core.service.queue import open_queue
from beacon_core.simulation.demo import CANDIDATE_BURNS
from beacon_core.triage.assessment import Advice
from tests.encounter import orbits
from tests.manoeuvres.world import World, at, readings_of
from tests.support import beacon, cdm, load, soon, summary, utc


@pytest.fixture(scope="module")
def nasa(reference):
    return load([reference / "cdm" / "nasa_real"]).messages


@pytest.fixture(scope="module")
def demo():
    context = open_demo()
    return open_queue(context, context.source(), open_models(None, context.source()))


def grid(message, hours, sizes):
    return burn_grid(readings_of(message), BurnLimits(), 3e-6, 0, [hours], list(sizes))


def as_tuple(burn, scale=1.0, slip_h=0.0):
    return (burn.at - utc(at(0))) / pd.Timedelta(hours=1) + slip_h, scale * burn.dv_m_s


@pytest.mark.parametrize(
    "state",
    [
        [7e6, 0, 0, 0, 7550, 0],
        [7e6, 0, 0, 0, 3382, 6750],  # the critical inclination
        [6.7e6, 0, 0, 0, 8900, 4900],  # a transfer orbit
        [42164e3, 0, 0, 0, 3074.66, 0],
    ],
)
def test_the_closed_form_effect_agrees_with_a_numerical_propagation(state):
    state, before_s = np.array(state, dtype=float), 20 * 3600.0
    then = orbits.fly(state, 0, -before_s)(-before_s)
    impulse = np.append(np.zeros(3), 1e-3 * orbits.axes(then)[1])
    faster, slower = (orbits.fly(then + way * impulse, 0, before_s)(before_s) for way in (1, -1))
    expected = orbits.axes(state) @ (faster - slower)[:3] / 2e-3
    found = burn_effects(np.array([state, state]), np.array([before_s, -1]))
    assert found[0, :3] == pytest.approx(expected, abs=1e-4 * np.linalg.norm(expected))
    assert not found[1].any()


@pytest.mark.parametrize("row", range(0, 35, 5))
def test_misses_agree_with_a_numerical_propagation_with_j2(nasa, row):
    message = nasa.iloc[[row]]
    primary, secondary = (state_of(message, side)[0] for side in "tc")
    for hours, dv in ((0.8, 0.1), (11.3, -0.05), (36.0, 0.02)):
        expected = orbits.miss_after_burn(primary, secondary, hours, dv)
        assert grid(message, hours, [dv])["miss_distance"][0] == pytest.approx(expected, rel=0.02)


def test_no_burn_changes_nothing(nasa):
    message = nasa[nasa["t_id"] == "20580"]
    row = grid(message, 12, [0]).iloc[0]
    assert [row["miss_distance"], row["pc"]] == pytest.approx(message[["miss_distance", "stated_pc"]].iloc[0], rel=0.01)


@pytest.mark.parametrize(("satellite", "hours"), [("20580", 39), ("35946", 39), ("35946", 29.2)])
def test_the_smallest_burn_is_just_enough_when_it_is_a_tenth_weak(nasa, satellite, hours):
    """The second is red only by its 3D Pc. At 29.2 hours, 2.3 cm/s backward is safe, and 4 cm/s is far worse."""
    message = nasa[nasa["t_id"] == satellite]
    epochs = pd.DatetimeIndex(message["tca"] - pd.Timedelta(hours=hours))
    (burn,) = BurnSearch.of(readings_of(message), pd.Series(), epochs).smallest(np.array([3e-6]), 0)
    assert (grid(message, hours, burn.dv_m_s * np.linspace(0.9, 2, 12))["pc"] <= 3e-6).all()
    assert grid(message, hours, [0.78 * burn.dv_m_s])["pc"][0] > 3e-6


def test_one_burn_clears_both_reds_and_spares_a_green_by_an_independent_propagation(in_memory):
    world = World().add(222, 28, along_m=300).add(444, 33, along_m=-300)
    in_memory.time = at(1)
    in_memory.receive(*world.screening(0))
    alone = in_memory.trade_space(222).suggested
    # This one lies in the way of that burn, at a size between those that a search might sample.
    world.add(333, 35, near=(as_tuple(alone, 1.57),))
    in_memory.receive(world.message(333, 0))
    space = in_memory.trade_space(222)
    assert len(space.reds) == len(space.suggestion.clears) == 2
    assert space.suggested != alone
    for scale, slip_h in ((0.9, 1 / 60), (0.9, -1 / 60), (1, 0), (1.57, 0), (2, 0)):
        burn = as_tuple(space.suggested, scale, slip_h)
        assert max(world.pc(number, [burn]) for number in (222, 333, 444)) <= 3.03e-6


def test_a_red_that_no_burn_can_clear_is_named(in_memory):
    in_memory.receive(cdm(6e-4), summary(1e-3, tca="2025-03-04T20:00:00", pair=(111, 333)))
    assert in_memory.trade_space(222).describe_suggestion().endswith("It leaves 1 red: SAT 111 / SAT 333.")


def test_without_a_burn_for_all_reds_the_earliest_gets_one(in_memory):
    # Nothing that a satellite can fly moves it out of this covariance.
    wide = {"SAT2_CR_R": 1e6, "SAT2_CT_T": 1e12, "COMMENT HBR": "900 [m]"}
    in_memory.receive(cdm(6e-4), cdm(None, tca="2025-03-04T13:00:00", pair=(111, 333), **wide))
    space = in_memory.trade_space(222)
    assert len(space.reds) == 2
    assert space.suggestion.clears == {in_memory.row(222)["event_id"]}
    assert "It leaves 1 red: SAT 111 / SAT 333" in space.describe_suggestion()


@pytest.mark.parametrize(("lead", "least"), [(0, 0), (8, 0.005), (30, 0.0123), (61.5, 0.3)])
def test_every_offered_burn_can_be_flown(in_memory, lead, least):
    in_memory.change_settings(fleet=(Satellite("111", lead_hours=lead, min_dv_m_s=least),))
    in_memory.receive(cdm(6e-4, tca="2025-03-04T12:00:47.3"))
    space = in_memory.trade_space()
    on_the_map = space.grid().dropna().query("dv_m_s != 0")[["burn_at", "dv_m_s"]].to_numpy().tolist()
    times, sizes = zip(*space.suggestion.by_time, *on_the_map, strict=True)
    assert min(times) >= utc(in_memory.time) + pd.Timedelta(hours=lead)
    assert min(map(abs, sizes)) >= least
    assert {time.second for time in times} == {0}
    assert space.suggested.at <= utc("2025-03-04 06:00")


def test_the_safe_pc_follows_the_red_limit_unless_it_is_set(in_memory):
    in_memory.receive(cdm(6e-4))
    in_memory.change_settings(red_pc=4e-4)
    assert in_memory.trade_space().safe_pc == pytest.approx(1.2e-5)
    in_memory.change_settings(safe_pc=1e-8)
    assert in_memory.brief().event_after["pc_with_plan"] <= 1e-8


def test_while_the_advice_is_to_wait_the_burn_is_one_that_waiting_leaves(in_memory):
    in_memory.change_settings(min_dv_m_s=0)
    in_memory.receive(cdm(6e-4))
    space = in_memory.trade_space()
    assert in_memory.situation().advice is Advice.WAIT
    assert space.suggested.at >= utc("2025-03-01 08:00") + pd.Timedelta(hours=8)
    assert abs(space.suggested.dv_m_s) >= abs(space.smallest(space.now).dv_m_s)


def test_under_half_an_orbit_before_tca_the_earliest_time_is_tried():
    tca = utc("2025-03-04 12:00:30")
    assert candidate_times(tca, 6000, utc("2025-03-04 11:30")).tolist() == [utc("2025-03-04 11:30")]
    assert candidate_times(tca, 6000, tca).empty


@pytest.mark.parametrize(("event_id", "reds"), [("SIM59-00642", 2), ("SIM59-00681", 1)])
def test_the_demos_screened_candidates_are_the_suggested_burns(demo, event_id, reds):
    space = open_trade_space(demo, find_event(demo, event_id).iloc[0])
    assert len(space.suggestion.clears) == reds
    assert space.suggested == CANDIDATE_BURNS[space.name]
    before, after = space.events["pc"], space.proposing(space.suggested, set()).events["pc_with_plan"]
    assert not (after > np.maximum(1.05 * before, 3e-6)).any()


def test_the_map_shows_the_total_that_the_plan_would_have(demo):
    space = open_trade_space(demo, find_event(demo, "SIM59-00642").iloc[0])
    for burn_at, dv_m_s, total in space.grid().dropna().query("dv_m_s != 0").sample(6, random_state=0).to_numpy():
        outcome = space.proposing(space.suggested._replace(at=burn_at, dv_m_s=dv_m_s), set())
        assert total == pytest.approx(outcome.total_pc()[1], rel=0.01)


def test_the_command_and_the_queue_give_one_pc(capsys, tmp_path):
    """The stated Pc is five times BEACON's own, so the radius has to be enlarged."""
    tca = soon(hours=40)
    (tmp_path / "a.kvn").write_text(cdm(3e-3, soon(hours=-1), tca, CONJUNCTION_ID="E1"))
    beacon(capsys, "import", tmp_path / "a.kvn")
    sized = beacon(capsys, "burn", "--workspace", "--hours", "20", "--dv", "0,0.005")[1]
    burn_at = (utc(tca) - pd.Timedelta(hours=20)).isoformat()
    beacon(capsys, "decide", "E1", "manoeuvred", "--name", "A", "--burn-at", burn_at, "--dv", "0.005")
    beacon(capsys, "score", "--workspace", "--output", tmp_path / "queue.json")
    (row,) = json.loads((tmp_path / "queue.json").read_text())
    assert pd.read_csv(io.StringIO(sized))["pc"].tolist() == pytest.approx([3e-3, row["pc_with_plan"]], rel=1e-3)
    assert beacon(capsys, "burn", "--workspace", "--hours", "20", "--dv", "0,0.005")[1] == sized


def test_the_command_offers_nothing_to_a_satellite_that_cannot_manoeuvre(capsys, tmp_path):
    (tmp_path / "a.kvn").write_text(cdm(6e-4, SAT1_MANEUVERABLE="NO"))
    _, out, err = beacon(capsys, "burn", tmp_path / "a.kvn")
    assert pd.read_csv(io.StringIO(out)).empty
    assert "cannot manoeuvre" in err


def test_the_command_writes_a_useful_grid(capsys, tmp_path):
    (tmp_path / "a.kvn").write_text(cdm(6e-4))
    code, out, err = beacon(capsys, "burn", tmp_path / "a.kvn")
    grid = pd.read_csv(io.StringIO(out))
    assert code == 0
    assert "must screen" in err
    assert grid["hours_before"].max() <= 84
    assert (grid["pc"][grid["dv_m_s"] == 0] > 1e-4).all()
    assert 0.2 < (grid["pc"] < 3e-6).mean() < 0.95


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (cdm() + cdm(pair=(5, 6)), [], "Name one with --event"),
        (cdm(), ["--event", "nine"], "no event nine"),
        (cdm(), ["--dv", "5"], "in m/s"),
        (cdm(), ["--dv", "nan"], "in m/s"),
        (cdm(), ["--hours", "-3"], "above 0"),
        (cdm(), ["--hours", "3;4"], "commas"),
        (cdm(SAT1_X=None), [], "lacks the states"),
        (cdm(None, **{"COMMENT HBR": None}), [], "--radius"),
    ],
    ids=range(8),
)
def test_the_command_names_what_is_wrong(capsys, tmp_path, content, options, words):
    (tmp_path / "a.kvn").write_text(content)
    code, _, err = beacon(capsys, "burn", tmp_path / "a.kvn", *options)
    assert code == 2
    assert words in err
