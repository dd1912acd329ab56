import io

import numpy as np
import pandas as pd
import pytest

from beacon_core.events.geometry import state_of, swap_objects
from beacon_core.events.pc_3d import pairs_of
from beacon_core.manoeuvres import search
from beacon_core.manoeuvres.effect import OtherEventsEffect
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.service.event import assess
from tests.encounter import orbits
from tests.support import beacon, cdm, load, read


@pytest.fixture(scope="module")
def nasa(reference):
    return load([reference / "cdm" / "nasa_real"]).messages


def study(message, hours):
    return search.prepare_search(message, message["radius"].iloc[0], np.array(hours))


@pytest.mark.parametrize("row", range(0, 35, 5))
def test_misses_agree_with_a_numerical_propagation_with_j2(nasa, row):
    message = nasa.iloc[[row]]
    primary, secondary = (state_of(message, side)[0] for side in "tc")
    for hours, dv in ((0.8, 0.1), (11.3, -0.05), (36.0, 0.02)):
        expected = orbits.miss_after_burn(primary, secondary, hours, dv)
        assert study(message, [hours]).grid(np.array([dv]))["miss_distance"][0] == pytest.approx(expected, rel=0.02)


def test_no_burn_changes_nothing(nasa):
    message = nasa[nasa["t_id"] == "20580"]
    row = study(message, [12]).grid(np.zeros(1)).iloc[0]
    assert [row["miss_distance"], row["pc"]] == pytest.approx(
        message[["miss_distance", "stated_pc"]].iloc[0], rel=0.005
    )


@pytest.mark.parametrize("satellite", ["20580", "35946"])
def test_the_smallest_burn_is_just_enough(nasa, satellite):
    """The second is red only by its 3D Pc."""
    message = nasa[nasa["t_id"] == satellite]
    (burn,) = study(message, search.candidate_hours(message, 40)[:1]).smallest(3e-6)
    pc = study(message, [burn.hours_before]).grid(burn.dv_m_s * np.array([1, 0.88, -0.88]))["pc"]
    assert pc[0] <= 3e-6 < min(pc[1], pc[2])


def test_waiting_costs_what_a_later_burn_needs_more(in_memory):
    in_memory.time = "2025-03-03 00:00"
    in_memory.receive(cdm(6e-4, "2025-03-03T00:00:00"))
    in_memory.change_settings(lead_hours=0, min_dv_m_s=0)
    screen = in_memory.open_queue()
    trade_space = TradeSpace(assess(screen, screen.table().iloc[0], "latest"))
    now, later = trade_space.if_decided_now, trade_space.after_waiting
    assert 32 < now.hours_before <= 36
    assert 25 < later.hours_before <= 28
    # The drift along the track grows in step with the time, so the burn needed falls likewise.
    longer = now.hours_before / later.hours_before
    assert trade_space.cost_of_waiting_m_s == pytest.approx(abs(now.dv_m_s) * (longer - 1), rel=0.3)


def test_a_burns_effect_on_a_later_event_of_the_same_satellite(nasa):
    message, later_s = nasa[nasa["t_id"] == "20580"].reset_index(drop=True), 30 * 3600.0
    primary = orbits.fly(pairs_of(message).first[0], 0, later_s)(later_s)
    radial, along, across = orbits.axes(primary)
    secondary = primary + np.append(200 * radial + 900 * (along + across), 7500 * (across - along))
    keys = [f"SAT{side}_{axis}{dot}" for side in "12" for dot in ("", "_DOT") for axis in "XYZ"]
    tca = (message["tca"][0] + pd.Timedelta(seconds=later_s)).strftime("%Y-%m-%dT%H:%M:%S.%f")
    states = dict(zip(keys, np.append(primary, secondary) / 1000, strict=True))
    other = read(cdm(None, "2021-03-13T00:00:00", tca, (20580, 9), MISS_DISTANCE=None, RELATIVE_SPEED=None, **states))

    expected = orbits.miss_after_burn(pairs_of(message).first[0], secondary, 10, 0.01, later_s)
    for listed in (other.messages, swap_objects(other.messages, np.array([True]))):
        effect = OtherEventsEffect(message, (10,), listed).after(search.Burn(10, 0.01)).iloc[0]
        assert effect["miss_after"] == pytest.approx(expected, rel=0.02)
        assert effect["miss_after"] != pytest.approx(effect["miss_distance"], rel=0.2)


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


def test_the_smallest_burn_is_not_in_a_gap_between_two_dangers(nasa):
    """Here 2.3 cm/s backward is safe, and 4 cm/s is five times as bad as no burn."""
    chosen = study(nasa[nasa["t_id"] == "35946"], [29.2])
    assert chosen.grid(np.array([-0.04]))["pc"][0] > 5e-4
    (burn,) = chosen.smallest(3e-6)
    assert (chosen.grid(burn.dv_m_s * np.linspace(1, 2, 21))["pc"] <= 3e-6).all()
