import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from beacon_core.errors import BeaconError
from beacon_core.events.timeline import Timeline
from beacon_core.model import ensemble
from beacon_core.model.calibration import Sigmoid, base_rate_shift, fit_isotonic, fit_sigmoid
from beacon_core.model.examples import build_examples
from beacon_core.model.fingerprints import event_keys
from beacon_core.model.predictor import describe_shortfall, explain, fit_predictor
from tests.support import LOW_THRESHOLD, cdm, labelled, read


def examples_of(loaded, threshold=LOW_THRESHOLD):
    return build_examples(labelled(loaded, threshold))


@pytest.fixture(scope="module")
def fitted(traffic):
    examples = examples_of(traffic)
    return examples, fit_predictor(examples, np.flatnonzero(examples.is_trainable), seed=0)


def test_every_event_is_left_out_of_at_least_four_members():
    weights = ensemble.bootstrap_weights(5000, np.random.default_rng(0))
    assert weights.shape == (5000, 20)
    assert (weights == 0).sum(axis=1).min() == 4
    assert weights.mean() == pytest.approx(1, abs=0.03)


def test_a_training_event_is_scored_only_by_members_that_never_saw_it(fitted):
    examples, predictor = fitted
    keys = examples.key[examples.event]
    scores = predictor.ensemble.member_scores(examples.features, keys)
    saw = predictor.ensemble.in_bag[np.searchsorted(predictor.ensemble.keys, keys[:, 0])]
    by_trees = ~predictor.ensemble.goes_by_pc(examples.features["time_to_tca"].to_numpy())
    np.testing.assert_array_equal(np.isnan(scores), saw & by_trees[:, None])
    assert np.isfinite(predictor.ensemble.member_scores(examples.features, keys + 1)).all()


def test_the_score_never_falls_as_risk_rises(fitted):
    examples, predictor = fitted
    raised = examples.features.copy()
    raised[["risk", "risk_close_up", "risk_max"]] += 1.5
    low, high = (
        predictor.ensemble.member_scores(f, examples.key[examples.event] + 1) for f in (examples.features, raised)
    )
    assert (high >= low).all()


def test_probability_and_uncertainty(fitted):
    _, predictor = fitted
    scores = np.array([[-1.0, 1.0, np.nan], [np.nan] * 3])
    probability, uncertainty = predictor.summarise(scores, predictor.training_rate)
    assert probability[0] == pytest.approx(expit(predictor.sigmoid.intercept))
    assert uncertainty[0] == pytest.approx(np.std(predictor.sigmoid(scores[0, :2])))
    assert np.isnan([probability[1], uncertainty[1]]).all()


def test_contributions_account_for_the_difference_between_two_events(fitted):
    examples, predictor = fitted
    rows, unseen = examples.features.iloc[[0, examples.features["risk"].argmax()]], np.ones(2, dtype="u8")
    factors = [np.exp(explain(predictor, rows.iloc[[i]], unseen)["log_odds"].sum()) for i in (0, 1)]
    scores = predictor.ensemble.member_scores(rows, np.array([unseen] * 2)).mean(axis=1)
    assert np.log(factors[1] / factors[0]) == pytest.approx(predictor.sigmoid.slope * (scores[1] - scores[0]))


def test_the_sigmoid_agrees_with_scikit_learn_and_never_reorders():
    random = np.random.default_rng(0)
    score = random.normal(size=4000)
    label = random.random(4000) < expit(1.7 * score - 3)
    theirs, ours = (
        LogisticRegression(C=1e9, tol=1e-9).fit(score[:, None], label),
        fit_sigmoid(score, label, soften=False),
    )
    assert [ours.slope, ours.intercept] == pytest.approx([theirs.coef_[0, 0], theirs.intercept_[0]], abs=1e-3)
    assert fit_sigmoid(-score, label).slope > 0


def test_the_base_rate_shift_is_bayes_rule():
    assert Sigmoid(1, 0)(np.array([0.0]), base_rate_shift(0.5, 0.1))[0] == pytest.approx(0.1)
    with pytest.raises(BeaconError, match="between 0 and 1"):
        base_rate_shift(0.5, 2.1)


def test_too_few_positives_are_counted(traffic):
    examples = examples_of(traffic, -5)
    assert describe_shortfall(examples).startswith(f"Too few high-risk events to train on: {examples.label.sum()} of")


def test_isotonic_calibration_agrees_with_scikit_learn_and_is_never_certain():
    random = np.random.default_rng(0)
    score = random.normal(size=4000)
    label = random.random(4000) < expit(2 * score)
    grid = np.linspace(-1, 1, 50)
    ours = fit_isotonic(score, label)
    np.testing.assert_allclose(ours(grid), IsotonicRegression().fit(score, label).predict(grid))
    assert 0 < ours(np.array([-99]))[0] < ours(np.array([99]))[0] < 1


@pytest.mark.slow
def test_lightgbm_imported_alone_scores_and_leaves_scikit_learn_importable():
    script = """
import sys
from beacon_core.model.ensemble import import_lightgbm_alone
import_lightgbm_alone()
assert "lightgbm" in sys.modules and "sklearn" not in sys.modules
from beacon_core import api
import pandas
assert 0 < api.score(pandas.DataFrame({"event_id": [1], "time_to_tca": [3], "risk": [-5]}))["probability"][0] < 1
import sklearn.tree
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_events_that_start_alike_at_the_risk_floor_are_told_apart_by_their_dates(fitted):
    _, predictor = fitted
    twins = read(cdm(0), cdm(0, "2025-04-01T00:00:00", "2025-04-04T12:00:00")).messages
    keys = event_keys(twins, Timeline(twins))
    assert replace(predictor.ensemble, keys=keys[:1, 0]).trained_on(keys).tolist() == [True, False]
    as_format_1 = replace(predictor.ensemble, keys=keys[:1, 1])
    assert as_format_1.trained_on(keys).all()
