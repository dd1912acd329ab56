import numpy as np
import pytest
from scipy.stats import ncx2

from beacon_core.desk.datasets import demo_with_past
from beacon_core.encounter.outlook import assumed_pcs, later_pcs
from beacon_core.encounter.plane import Plane
from beacon_core.encounter.probability import collision_probability
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.triage.outlook import NoOutlook, expected_messages, outlook_of
from beacon_core.triage.outlook_record import grade_outlook
from beacon_core.triage.settings import Band, Settings
from tests.support import cdm, load, read, utc

PLANE = Plane(*np.array([[300.0], [80.0], [500.0], [60.0], [20.0]]))
RADIUS = np.array([2.0])


def outlook(text, shrinkage=None, **settings):
    message = with_3d_pc(read(text).messages)
    days = message["time_to_tca"].to_numpy()
    return outlook_of(message, expected_messages(days, days[0], 1), Settings(**settings), shrinkage)


@pytest.mark.parametrize("shrinkage", [0.3, 0.9])
def test_the_mean_of_the_later_pc_is_todays(shrinkage):
    later = assumed_pcs(PLANE, RADIUS, np.array([shrinkage]), np.array([1.0]), 200_000)
    assert later.mean() == pytest.approx(collision_probability(PLANE, RADIUS)[0], rel=0.02)


@pytest.mark.parametrize(("ratio", "pc"), [(0.3, 1e-4), (0.6, 1e-5), (0.6, 1e-2)])
def test_the_chance_of_reaching_a_pc_has_its_closed_form(ratio, pc):
    reach = max(2 * np.log(RADIUS[0] ** 2 / (2 * pc * ratio**2 * 500 * 60)), 0)
    expected = ncx2.cdf(ratio**2 * reach / (1 - ratio**2), 2, PLANE.squared_distance()[0] / (1 - ratio**2))
    assert (later_pcs(PLANE, RADIUS, np.full((2, 1, 100_000), ratio)) >= pc).mean() == pytest.approx(
        expected, abs=0.004
    )


def test_messages_are_expected_at_the_series_own_gap_until_the_deadline():
    assert expected_messages(np.array([2.0]), 1.5, 1).days == pytest.approx([4 / 3, 1])
    assert expected_messages(np.array([4, 3.5, 3.49, 3, 2.5]), 2.5, 1).days == pytest.approx([2, 1.5, 1])
    assert len(expected_messages(np.array([1.2]), 1.1, 1).days) == 0


def test_with_no_shrinkage_the_band_stays_even_if_our_own_pc_is_in_another():
    ours = read(cdm()).messages["computed_pc"][0]
    assert outlook(cdm(1.5 * ours), 1.0, red_pc=1.2 * ours).chances[Band.RED] == 1
    usual, sharp = (outlook(cdm(ours), shrinkage).chances for shrinkage in (None, 0.05))
    assert sum(usual.values()) == pytest.approx(1)
    assert sharp[Band.GREEN] > usual[Band.GREEN]


def test_a_red_that_its_geometry_does_not_explain_gets_no_calm_outlook():
    assert outlook(cdm(3e-4, SAT2_X=7000.9, MISS_DISTANCE=900)) is NoOutlook.MISMATCH
    assert outlook(cdm(3e-4, SAT2_CT_T=4e15)) is NoOutlook.NO_COVARIANCE
    assert outlook(cdm(3e-4, **{"COMMENT HBR": None})).chances[Band.RED] > 0.2


def test_a_red_that_is_red_only_in_3d_has_an_outlook_to_match(reference):
    (path,) = (reference / "cdm" / "nasa_real").glob("000035946_conj_000030648*")
    assert load([path]).messages["computed_pc"][0] < 1e-20
    assert outlook(path.read_text(), 0.99).chances[Band.RED] > 0.9


@pytest.mark.slow
def test_it_is_calibrated_on_simulated_traffic_that_it_was_not_chosen_on():
    tallies = grade_outlook(demo_with_past().messages, Settings(), utc("2030-01-01"))
    assert tallies[Band.YELLOW, Band.GREEN].events > 500
    assert not [pair for pair, tally in tallies.items() if tally.is_clearly_off]
