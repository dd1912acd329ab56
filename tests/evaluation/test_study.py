from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, brier_score_loss

from beacon_core.evaluation import study, wording
from beacon_core.evaluation.budget import budget_curves
from beacon_core.evaluation.evidence import evidence_files, read_evidence
from beacon_core.evaluation.metrics import roc_auc
from beacon_core.evaluation.splits import dask_cluster
from beacon_core.evaluation.study import run_backtest
from beacon_core.model.bundle import find_bundle, read_bundle
from beacon_core.model.examples import build_examples
from beacon_core.model.labels import label_events
from beacon_core.service.loading import LoadedFiles
from beacon_core.triage.settings import Settings
from tests.support import LOW_THRESHOLD, labelled, load, queue_of


@pytest.fixture(scope="module")
def examples(traffic):
    messages = traffic.messages[["event_id", "time_to_tca", "risk", "miss_distance"]]
    return build_examples(labelled(LoadedFiles(messages), LOW_THRESHOLD))


@pytest.fixture(scope="module")
def serial(examples):
    return study.run_study(examples, splits=2)[0]


@pytest.fixture(scope="module")
def shipped():
    return read_evidence(read_bundle(find_bundle("esa")))


def assert_same(first, second):
    for name in ("scores", "per_split", "gains", "sigmoids"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


@pytest.mark.slow
def test_parallel_equals_serial(examples, serial):
    assert_same(study.run_study(examples, splits=2, jobs=2)[0], serial)


@pytest.mark.slow
def test_a_dask_cluster_equals_serial(examples, serial):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options |= {"processes": False, "protocol": "tcp"}  # workers in threads, but every task crosses a socket
    with LocalCluster(**options) as local, dask_cluster(local.scheduler_address):
        assert_same(study.run_study(examples, splits=2, jobs=-1)[0], serial)
        assert local.scheduler.n_tasks > 0


def test_nothing_that_is_fitted_sees_a_test_event(examples):
    """With the test events' labels flipped, every score and every sigmoid must stay as it was."""
    test = study.held_out_events(examples, 0)
    assert test.mean() == pytest.approx(0.15, abs=0.01)
    trial = study.run_split(examples, {0: ["2"]}, 0, None)[0]
    flipped = replace(examples, label=examples.label ^ test, final_risk=np.where(test, -2, examples.final_risk))
    again = study.fit_and_test(flipped, test, {0: ["2"]}, 0)[0]
    assert test[trial.scores["event"]].all()
    pd.testing.assert_frame_equal(*(each.scores.drop(columns=["label", "ended_red"]) for each in (trial, again)))
    pd.testing.assert_frame_equal(trial.sigmoids, again.sigmoids)


@pytest.mark.slow
def test_shuffled_labels_show_no_gain_over_chance(examples, serial):
    assert serial.summary("2").loc[("ensemble", "roc_auc"), "mean"] > 0.9
    pooled = []
    for seed in range(4):
        label = np.random.default_rng(seed).permutation(np.arange(len(examples.label)) % 2 == 0)
        pooled.append(study.run_study(replace(examples, label=label), splits=1, seed=seed)[0])
    scores = pd.concat([evidence.scores for evidence in pooled])
    # The rivals too: they are not scored out of bag, so a test event that reached training would show in them.
    for method in ("ensemble", "single", "ablation"):
        assert roc_auc(scores["label"].to_numpy(), scores[method].to_numpy()) == pytest.approx(0.5, abs=0.08)
    mean = pd.concat([evidence.table() for evidence in pooled]).groupby(["method", "metric"])["mean"].mean()
    assert mean["ensemble", "roc_auc"] == pytest.approx(0.5, abs=0.08)
    assert mean["ensemble", "pr_auc"] - mean["random", "pr_auc"] < 0.1


def test_stored_scores_hold_no_ids_and_shrink_to_fit(serial):
    columns = {"horizon", "split", "event", "label", "risk", "ensemble", "uncertainty", "served", "single", "ablation"}
    assert set(serial.scores) == columns | {
        "withheld",
        "risk_isotonic",
        "pair",
        "was_red",
        "ended_red",
        "red_share",
        "set_aside",
    }
    shell = read_bundle(find_bundle("esa"))
    whole = evidence_files(serial, 0, 10**7)
    assert_same(read_evidence(replace(shell, files=whole)), serial)
    cut = read_evidence(replace(shell, files=evidence_files(serial, 0, sum(map(len, whole.values())) - 1)))
    assert (cut.scores["split"].nunique(), cut.per_split["split"].nunique()) == (1, 2)


@pytest.mark.parametrize("horizon", ["2", "3", "early"])
def test_the_shipped_model_is_calibrated_and_beats_calibrated_risk(extract, esa_model, horizon):
    """The model is run as the queue runs it. Each event is scored only by the members that never saw it."""
    labels = label_events(extract.messages, extract.outcomes, -6).set_index("event_id")["high_risk"] == 1
    own_rate = Settings().with_base_rate("esa", labels.mean())
    queue = queue_of(extract.messages, esa_model, own_rate, horizon=horizon).dropna(subset="probability")
    label, chance, risk = labels[queue["event_id"]].to_numpy(), queue["probability"].to_numpy(), queue[["risk"]]
    assert chance.sum() == pytest.approx(label.sum(), rel=0.2)
    assert 0.8 < LogisticRegression(C=1e9).fit(logit(chance)[:, None], label).coef_[0, 0] < 1.25
    by_risk = LogisticRegression(C=1e9).fit(risk, label).predict_proba(risk)[:, 1]
    assert brier_score_loss(label, chance) < brier_score_loss(label, by_risk)


def test_budget_curves_agree_with_the_summaries_and_respect_the_ceiling(shipped):
    own, reweighted = (budget_curves(shipped, "2", rate) for rate in (None, 0.021))
    assert own.at(0.1, 1).loc["risk", "recall"] == pytest.approx(
        shipped.summary("2").loc[("risk", "recall_10"), "mean"]
    )
    assert own.gain_over_rule(0.1) == pytest.approx(tuple(shipped.gain("2", "recall_10", "served")))
    assert own.best_possible()[10] == pytest.approx(0.73, abs=0.015)
    assert reweighted.at(0.05, 1).loc["ensemble", "recall"] > own.best_possible()[10] - 0.1
    day = reweighted.at(0.1, 1000).loc["ensemble"]
    assert day["caught"] + day["missed"] == pytest.approx(21)
    assert day["reviews_per_catch"] == pytest.approx(100 / day["caught"])
    assert reweighted.at(reweighted.needed(0.9, 1).loc["ensemble", "share"], 1).loc["ensemble", "recall"] > 0.9 - 1e-9
    assert (np.diff(reweighted.cut_off) <= 0).all()


def test_reweighting_equals_repeating_the_routine_events(shipped):
    def curves(scores, rate):
        return budget_curves(replace(shipped, scores=scores), "2", rate)

    split = shipped.scores.query("horizon == '2' and split == 0")
    repeated = pd.concat([split, *[split[~split["label"]]] * 3])
    weighted, plain = curves(split, repeated["label"].mean()), curves(repeated, None)
    # Only the rounding up of K differs, by less than one event in 325.
    np.testing.assert_allclose(weighted.recall["risk"][0, 20:], plain.recall["risk"][0, 20:], atol=0.003)
    assert weighted.recall["risk"][0, 10] > curves(split, None).recall["risk"][0, 10] + 0.2


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        ((0.1, 0.02, 0.2), "a clear gain"),
        ((0.1, -0.02, 0.2), "no gain is shown"),
        ((-0.01, -0.1, 0.1), "the Pc is ahead"),
        ((-0.1, -0.2, -0.01), "the Pc wins"),
        ((0.1, np.nan, np.nan), "too little data"),
    ],
)
def test_a_loss_or_a_tie_is_said_as_one(gain, words):
    assert words in wording.judge_gain(*gain)


def test_backtest_on_the_training_part(reference, esa_model):
    loaded = load([reference / "esa" / "train_part.csv.gz", reference / "esa" / "train_part_outcomes.csv"])
    evidence = run_backtest(esa_model, labelled(loaded))
    mean = evidence.summary("2")["mean"]
    assert evidence.counts("2")[["events", "positives"]].tolist() == [1891, 13]
    assert mean["risk", "pr_auc"] == pytest.approx(0.12, abs=0.005)
    assert mean["ensemble", "pr_auc"] > mean["risk", "pr_auc"]


@pytest.mark.slow
def test_a_backtest_on_the_training_data_says_so_and_does_not_flatter(extract, esa_model, shipped):
    evidence = run_backtest(esa_model, labelled(extract))
    assert evidence.counts("2")["seen"] == 2167
    ours, held_out = (e.summary("2").loc[("ensemble", "pr_auc"), "mean"] for e in (evidence, shipped))
    assert ours < held_out + 0.03


@pytest.mark.parametrize(("horizon", "least"), [("2", 0.69), ("3", 0.55), ("early", 0.36)])
def test_the_queue_beats_sorting_by_pc(shipped, horizon, least):
    mean = shipped.summary(horizon)["mean"]
    assert mean["served", "pr_auc"] >= least
    assert mean["served", "pr_auc"] > mean["risk", "pr_auc"]
    assert wording.ranking_sentence(shipped, horizon).startswith("The queue's")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("horizon", "precision", "brier"), [("2", 0.711, 0.0334), ("3", 0.549, 0.0413), ("early", 0.367, 0.0561)]
)
def test_the_study_measures_the_queue_that_is_served(extract, esa_model, horizon, precision, brier):
    """Against independent figures for this order and for isotonic calibration, on the whole extract."""
    labels = labelled(extract).labels.set_index("event_id")["high_risk"]
    queue = queue_of(extract.messages, esa_model, horizon=horizon)
    served = average_precision_score(labels[queue["event_id"]], -queue["rank"])
    mean = run_backtest(esa_model, labelled(extract)).summary(horizon)["mean"]
    assert served == pytest.approx(precision, abs=0.015)
    assert mean["served", "pr_auc"] == pytest.approx(served, abs=0.003)
    assert mean["risk_isotonic", "brier"] == pytest.approx(brier, abs=0.001)


def test_no_gain_in_calibration_is_claimed_at_two_days(shipped):
    assert "a clear gain" not in wording.forecast_sentence(shipped, "2")
    assert "a clear gain" in wording.forecast_sentence(shipped, "early")
