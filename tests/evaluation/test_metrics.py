import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as theirs
from sklearn.calibration import calibration_curve

from beacon_core.evaluation import held_out, metrics
from beacon_core.evaluation.reliability import reliability_bins

EVERY = held_out.METRICS | {
    "roc_auc": metrics.roc_auc,
    "accuracy": metrics.accuracy,
    "slope": metrics.calibration_slope,
}


def sample(seed, size=200):
    random = np.random.default_rng(seed)
    probability = random.integers(1, 20, size) / 20  # many ties
    return random.random(size) < probability**2, probability


@given(st.integers(0, 1000))
def test_agreement_with_scikit_learn(seed):
    label, probability = sample(seed)
    pairs = {
        metrics.average_precision: theirs.average_precision_score,
        metrics.roc_auc: theirs.roc_auc_score,
        metrics.brier: theirs.brier_score_loss,
        metrics.log_loss: theirs.log_loss,
        metrics.accuracy: lambda y, p: theirs.accuracy_score(y, p >= 0.5),
    }
    for ours, reference in pairs.items():
        assert ours(label, probability) == pytest.approx(reference(label, probability))
    precision, recall, _ = theirs.precision_recall_curve(label, probability)
    np.testing.assert_allclose(metrics.pr_curve(label, probability), [recall[-2::-1], precision[-2::-1]])
    bins = reliability_bins(label, probability + 0.001, quantile=False)
    np.testing.assert_allclose(
        bins[["observed", "predicted"]].T, calibration_curve(label, probability + 0.001, n_bins=10)
    )


@pytest.mark.parametrize("name", EVERY)
class TestInvariants:
    def test_row_order(self, name):
        label, probability = sample(0)
        order = np.random.default_rng(1).permutation(len(label))
        assert EVERY[name](label[order], probability[order]) == pytest.approx(EVERY[name](label, probability))

    def test_all_scores_tied(self, name):
        label = np.arange(100) < 20
        expected = {"pr_auc": 0.2, "roc_auc": 0.5, "accuracy": 0.8, "brier": 0.16, "ece": 0, "slope": np.nan}
        expected["log_loss"] = stats.entropy([0.2, 0.8])
        for percent in held_out.TOP_PERCENTS:
            expected |= {f"recall_{percent}": percent / 100, f"precision_{percent}": 0.2}
        assert EVERY[name](label, np.full(100, 0.2)) == pytest.approx(expected[name], nan_ok=True)

    def test_no_positives(self, name):
        undefined = name.startswith(("pr_auc", "recall", "roc_auc", "slope"))
        assert np.isnan(EVERY[name](np.zeros(200, dtype=bool), sample(0)[1])) == undefined

    def test_one_event(self, name):
        expected = {"brier": 0.04, "log_loss": -np.log(0.8), "ece": 0.2, "roc_auc": np.nan, "slope": np.nan}
        assert EVERY[name](np.array([True]), np.array([0.8])) == pytest.approx(expected.get(name, 1), nan_ok=True)


def test_top_k_rounds_up_and_shares_ties():
    label, score = np.array([1, 1, 0, 0, 0, 1, 0, 0, 0, 0]) == 1, np.array([9, 5, 5, 5, 5, 1, 1, 1, 1, 1.0])
    assert metrics.top_recall(label, score, 0.21) == pytest.approx((1 + 2 / 4) / 3)
    assert metrics.top_precision(label, score, 0.21) == pytest.approx((1 + 2 / 4) / 3)
    assert metrics.review_count(0.07, 100) == 7


def test_the_corrected_interval_is_a_widened_t_interval():
    differences = np.random.default_rng(0).normal(0.05, 0.03, 20)
    plain = stats.ttest_1samp(differences, 0).confidence_interval()
    low, high = metrics.corrected_interval(differences, 0.15)
    assert (high - low) / (plain.high - plain.low) == pytest.approx(np.sqrt(1 + 20 * 15 / 85))
    assert (low + high) / 2 == pytest.approx(differences.mean())


def test_bins_keep_ties_together_and_count_a_repeated_event_once():
    label, probability = sample(3, 1000)
    bins = reliability_bins(label, probability)
    assert (bins["start"][1:].to_numpy() > bins["end"][:-1].to_numpy()).all()
    for row in bins.itertuples():
        exact = stats.binomtest(round(row.positives), round(row.events)).proportion_ci()
        assert (row.low, row.high) == pytest.approx(exact)
    thrice = reliability_bins(np.tile(label, 3), np.tile(probability, 3), event=np.tile(np.arange(1000), 3))
    np.testing.assert_allclose(thrice[["events", "low", "high"]], bins[["events", "low", "high"]])
    assert reliability_bins(label, np.linspace(0, 1, 1000))["rows"].tolist()[-5:] == [100, 50, 25, 12, 13]
