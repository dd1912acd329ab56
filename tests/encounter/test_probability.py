import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from beacon_core.encounter import geometry
from beacon_core.encounter.geometry import Plane, mahalanobis_distance, project
from beacon_core.encounter.probability_2d import collision_probability, maximum_probability
from beacon_core.events.geometry import covariance_of, relative_state, with_esa_geometry
from tests.support import load


def plane(x, y, major, minor, angle=0.0):
    return Plane(*np.array([[x], [y], [major], [minor], [angle]], dtype=float))


def by_scipy(x, y, major, minor):
    """Adaptive quadrature along the other axis than ours, on a unit disc."""

    def strip(along):
        half = np.sqrt(1 - along**2)
        density = np.exp(-(((along - x) / major) ** 2) / 2) / (major * np.sqrt(2 * np.pi))
        return density * (special.ndtr((half - y) / minor) - special.ndtr((-half - y) / minor))

    edges = np.sqrt(np.maximum(1 - (y + minor * np.array([-8, 0, 8])) ** 2, 0))
    points = np.clip([x - 8 * major, x, x + 8 * major, *edges, *-edges], -1, 1)
    return integrate.quad(strip, -1, 1, points=np.unique(points), epsabs=0, epsrel=1e-9, limit=500)[0]


@pytest.mark.parametrize("minor", 10.0 ** np.arange(-3, 7))
@pytest.mark.parametrize("aspect", [1, 30])
def test_matches_scipy_from_a_thousandth_to_a_million_radii(minor, aspect):
    major = minor * aspect
    for x, y in [(0, 0), (0.6 + major, 0.8), (0.1, 1 + 2 * minor), (1 + 3 * major, 0), (0.2, 0.5 + minor)]:
        assert collision_probability(plane(x, y, major, minor), 1.0)[0] == pytest.approx(
            by_scipy(x, y, major, minor), rel=1e-6, abs=0
        )


@given(st.floats(-3, 5), st.floats(0, 6), st.floats(0, 360))
def test_a_round_covariance_gives_the_noncentral_chi_square(log_sigma, sigmas_outside, direction):
    sigma = 10**log_sigma
    miss = 1 + sigmas_outside * sigma
    found = collision_probability(plane(miss * np.cos(direction), miss * np.sin(direction), sigma, sigma, 17), 1.0)
    assert found[0] == pytest.approx(stats.ncx2.cdf(1 / sigma**2, 2, (miss / sigma) ** 2), rel=1e-6, abs=0)


def test_the_maximum_is_the_peak_over_scales():
    encounter, scales = plane(900, 300, 700, 60, 20), np.logspace(-1, 1.5, 2000)
    curve = collision_probability(encounter.scaled(scales), 2.0)
    highest, scaling = maximum_probability(encounter, 2.0)
    assert highest[0] == pytest.approx(curve.max(), rel=1e-3)
    assert scaling[0] == pytest.approx(scales[curve.argmax()] ** 2, rel=1e-2)
    assert maximum_probability(plane(0, 0, 10, 10), 2.0)[0] == 1


@pytest.mark.parametrize(
    ("velocity", "variances"), [([0, 0, 0], [1, 1, 1]), ([0, 1, 0], [1, 1, -1]), ([0, 1, 0], [0, 0, 0])]
)
def test_an_impossible_encounter_has_no_pc_rather_than_zero(velocity, variances):
    found = project(np.array([[5.0, 0, 0]]), np.array([velocity], dtype=float), np.diag(variances)[None] * 1.0)
    assert np.isnan(collision_probability(found, 1.0)[0])


@pytest.fixture(scope="module")
def published(reference):
    table = pd.read_csv(reference / "cdm" / "published_pc.csv")
    messages = load([reference / "cdm" / name for name in table["file"]]).messages
    ids = table["file"].str.extract(r"/(.*)\.cdm")[0].str.replace("AlfanoTestCase", "A09_case_")
    return table.join(messages.set_index("message_id").loc[ids].copy().reset_index())


def test_matches_nasas_published_values(published):
    error = (published["computed_pc"] / published["pc_2d"] - 1).abs()
    real = published["file"].str.startswith("nasa_real")
    assert (real.sum(), (~real).sum()) == (35, 11)
    assert (published["radius"] == published["hbr_m"]).all()
    assert (error[real] < 1e-6).all()
    assert (error[~real] < 1e-3).all()


def test_matches_esas_columns(reference):
    esa = load([reference / "esa" / "full_width_rows.csv"]).messages
    ours = with_esa_geometry(esa.drop(columns=["max_risk_estimate", "max_risk_scaling"]))
    assert ((np.log10(ours["computed_pc"].clip(lower=1e-30)) - esa["risk"]).abs() < 0.01).sum() == 114
    assert ((ours["max_risk_scaling"] / esa["max_risk_scaling"] - 1).abs() < 0.01).sum() == 121
    assert ((ours["max_risk_estimate"] - esa["max_risk_estimate"]).abs() < 0.01).sum() == 114

    position, velocity, axes = relative_state(esa)
    target, chaser = (covariance_of(esa, side, ("r", "t", "n")) for side in "tc")
    combined = target + geometry.rotate_covariance(axes.mT, chaser)
    np.testing.assert_allclose(mahalanobis_distance(position, combined), esa["mahalanobis_distance"], rtol=0.02)
    np.testing.assert_allclose(np.linalg.det(chaser), esa["c_position_covariance_det"], rtol=1e-2)
    np.testing.assert_allclose(geometry.approach_angles(velocity), esa[["azimuth", "elevation"]].T, atol=0.02)
