import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from beacon_core import paths
from beacon_core.errors import BeaconError
from beacon_core.evaluation.evidence import from_json
from beacon_core.leakage import summaries
from beacon_core.leakage.audit import Audit, run_audit
from beacon_core.leakage.experiment import LEAK_PERCENTS, GroupedRows, class_scores, split_rows
from beacon_core.leakage.lab import read_lab, run_lab
from beacon_core.model.bundle import find_bundle, read_bundle
from beacon_core.simulation.video import simulate_video_tracks
from tests.support import labelled, load


def grouped_table(groups=60, size=12, classes=2):
    """Labels that only a memorised group can predict."""
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(groups), size)
    columns = {
        "group": group,
        "label": random.integers(classes, size=groups)[group],
        "noise": random.random(len(group)),
    }
    return pd.DataFrame(columns | {"serial": random.random(groups)[group], "site": [f"s{g % 3}" for g in group]})


@given(st.integers(0, 1000))
def test_only_the_leak_changes_along_the_slider(seed):
    random = np.random.default_rng(seed)
    group = np.repeat(np.arange(100), random.integers(2, 9, 100))
    data = GroupedRows(np.empty((len(group), 0)), (group < 20).astype(int), group, ["a", "b"])
    splits = [split_rows(data, "slider", leak, seed) for leak in LEAK_PERCENTS]
    shared = [len(set(group[train]) & set(group[test])) for train, test in splits]
    assert (shared[0], shared[-1]) == (0, 20)
    assert np.abs(np.array(shared) - np.array(LEAK_PERCENTS) / 5).max() < 2
    assert shared == sorted(shared)
    for train, test in splits:
        assert (test == splits[0][1]).all()
        assert train.sum() == splits[0][0].sum()
        assert not (train & test).any()
    train, test = split_rows(data, "group", 0, seed)
    assert not set(group[train]) & set(group[test])


def test_no_gap_when_rows_are_independent():
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    table = pd.DataFrame({"x": x, "label": x + random.normal(size=3000) > 0, "group": random.integers(300, size=3000)})
    audit = run_audit(table, label="label", group="group", repeats=3)
    assert audit.mean("pr_auc", leak=100) == pytest.approx(audit.mean("pr_auc"), abs=0.03)
    assert audit.mean("pr_auc", "row") == pytest.approx(audit.mean("pr_auc", "group"), abs=0.04)


def test_an_audit_finds_the_gap_and_its_cause():
    table = grouped_table(classes=3)
    table.loc[:2, "label"] = np.nan
    table.loc[table["group"] == 59, "label"] = 7
    audit = run_audit(table, label="LABEL", group="group", repeats=2)
    assert audit.mean("macro_f1", "row") > audit.mean("macro_f1", "group") + 0.3
    assert audit.features["feature"].tolist() == ["noise", "serial", "site"]
    assert audit.features.query("same_group > 0.5")["feature"].tolist() == ["serial"]
    assert audit.notes[0] == "Left out 3 rows without a label."
    assert audit.notes[1] == "Taken as categories: site."
    assert audit.notes[2].endswith("left out of macro-F1: 7.")
    assert audit.answers["answer"][0].startswith("60 groups in 717 rows")
    assert audit.answers["answer"][3] == "0 of the 1 group of '7'."


def test_a_feature_that_is_the_answer_is_named():
    table = grouped_table(20, 6)
    audit = run_audit(
        table.assign(verdict=table["label"].map({0: "no", 1: "yes"})), label="label", group="group", repeats=2
    )
    assert audit.answers["answer"][2].startswith("1 of 4: verdict (1.00)")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"group": 1}, "only 1 group"),
        ({"label": lambda t: t["noise"]}, "looks continuous"),
        ({"label": "same"}, "only one class"),
        ({"label": lambda t: t["group"] == 0}, "single group"),
        ({"label": np.nan}, "no row has"),
    ],
)
def test_tables_that_cannot_be_audited(change, cause):
    with pytest.raises(BeaconError, match=cause):
        run_audit(grouped_table().assign(**change), label="label", group="group")


def test_f1_agrees_with_scikit_learn():
    label, guess = np.random.default_rng(0).integers(4, size=(2, 300))
    found = class_scores(GroupedRows(np.empty((300, 0)), label, np.arange(300), list("abcd")), label, guess)
    assert found["macro_f1"] == pytest.approx(f1_score(label, guess, average="macro"))
    assert [found[f"f1_{name}"] for name in "abcd"] == pytest.approx(f1_score(label, guess, average=None))


def test_the_stored_lab_on_real_data():
    lab = read_lab(read_bundle(find_bundle("esa")))
    assert lab.mean("pr_auc", "row") > 0.97
    assert lab.mean("pr_auc", "group") == pytest.approx(0.5, abs=0.08)
    assert len({lab.mean("control", leak=leak) for leak in LEAK_PERCENTS}) == 1
    assert (lab.definitions.query("leak == 0 and split != 'row'")["shared_groups"] == 0).all()
    assert lab.other_leaks["leaky"][0] > 0.99
    assert "no stale labels" in summaries.stale_sentence(lab)


def test_stale_labels_in_the_training_part(reference):
    loaded = load([reference / "esa" / "train_part.csv.gz", reference / "esa" / "train_part_outcomes.csv"])
    lab = run_lab(labelled(loaded), repeats=1)
    assert (lab.stale_events, lab.stale_positives) == (679, 47)
    stale = lab.other_leaks.query("leak == 'stale'").set_index("scorer")
    assert stale.loc["risk", ["honest", "leaky"]].tolist() == pytest.approx([0.12, 0.5], abs=0.05)
    assert stale.loc["model", "leaky"] > 0.6


def test_the_video_example():
    table, audit = simulate_video_tracks(), from_json(Audit, paths.EXAMPLE_AUDIT.read_bytes())
    assert (len(table), table["frame"].nunique(), table["class"].nunique()) == (8900, 146, 7)
    assert table["class"].value_counts(normalize=True)[["car", "bicycle"]].tolist() == pytest.approx([0.42, 0.01])
    assert (audit.rows, audit.groups) == (len(table), table["track_id"].nunique())
    sag, collapse = (audit.mean(metric, "row") - audit.mean(metric, "group") for metric in ("accuracy", "macro_f1"))
    assert collapse > 2 * sag > 0


def test_dates_and_numbers_with_a_stray_cell_keep_their_order():
    table = grouped_table(30, 8)
    days = table["label"] * 50 + table["noise"] * 40
    stray = days.astype(str).mask(table.index == 0, "?")
    for column in (stray, (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")).astype(str)):
        audit = run_audit(table[["label", "group"]].assign(x=column), label="label", group="group", repeats=2)
        assert audit.mean("pr_auc", "group") > 0.95
