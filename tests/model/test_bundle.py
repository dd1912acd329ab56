import shutil
from pathlib import Path

import numpy as np
import pytest

from beacon_core import paths
from beacon_core.cli.evidence_text import bundle_text
from beacon_core.errors import BeaconError
from beacon_core.evaluation.evidence import read_evidence
from beacon_core.leakage.lab import read_lab
from beacon_core.model import bundle
from beacon_core.model.examples import build_examples
from beacon_core.model.predictor import fit_predictor
from tests.support import LOW_THRESHOLD, labelled, queue_of, read, train_on

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.slow
def test_the_same_seed_gives_the_same_bytes_and_they_score_as_the_fit_did(traffic, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train_on(traffic, tmp_path / name, threshold=LOW_THRESHOLD, splits=0, seed=seed)
    a, b, c = (bundle.read_bundle(tmp_path / name) for name in "abc")
    assert a.files == b.files != c.files

    examples = build_examples(labelled(traffic, LOW_THRESHOLD))
    fresh, stored = fit_predictor(examples, np.flatnonzero(examples.is_trainable), 1), bundle.load_model(a).predictor
    keys = examples.key[examples.event]
    np.testing.assert_array_equal(*(p.ensemble.member_scores(examples.features, keys) for p in (fresh, stored)))
    np.testing.assert_allclose(*(p.ensemble.contributions(examples.features[:1], keys[0]) for p in (fresh, stored)))
    assert (fresh.sigmoid, fresh.domain) == (stored.sigmoid, stored.domain)


@pytest.mark.parametrize(
    ("name", "horizons", "splits"),
    [
        ("esa", ["2", "3", "early"], 20),
        ("public", ["1", "2", "early"], 20),
        ("simulated", ["0.25", "1", "2", "3", "early"], 4),
    ],
)
def test_shipped_bundles(name, horizons, splits):
    folder = paths.SHIPPED_MODELS / name
    shipped = bundle.read_bundle(folder)
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 8_000_000
    assert shipped.card.simulated == (name == "simulated")
    evidence = read_evidence(shipped)
    assert evidence.supported() == horizons
    assert evidence.splits == splits
    assert not evidence.is_of_first_release
    assert bool(read_lab(shipped).stale_events) == (name == "simulated")


@pytest.mark.parametrize("file", ["manifest.json", "card.json", "members.json.gz", "seen.npy.gz", "scores.parquet"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-40])])
def test_a_damaged_bundle_gets_a_message(tmp_path, file, damage):
    shutil.copytree(paths.SHIPPED_MODELS / "esa", tmp_path / "copy")
    damage(tmp_path / "copy" / file)
    with pytest.raises(BeaconError, match=f"damaged: {file}"):
        bundle.read_bundle(tmp_path / "copy")


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(f'{{"format_version": {bundle.FORMAT_VERSION + 1}}}')
    with pytest.raises(BeaconError, match="newer BEACON"):
        bundle.read_bundle(tmp_path)


def test_a_failed_write_keeps_the_old_bundle_and_other_folders_are_never_replaced(tmp_path):
    bundle.write_bundle(tmp_path / "m", {"a": b"old"})
    with pytest.raises(FileNotFoundError):
        bundle.write_bundle(tmp_path / "m", {"a": b"new", "no/such/folder": b""})
    assert (tmp_path / "m" / "a").read_bytes() == b"old"
    bundle.write_bundle(tmp_path / "m", {"b": b"new"})
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["b", "m", "manifest.json"]
    (tmp_path / "m" / "thesis.txt").write_text("mine")
    with pytest.raises(BeaconError, match="holds more than a model bundle"):
        bundle.write_bundle(tmp_path / "m", {})


def test_the_old_bundle_is_put_back_if_the_new_one_cannot_take_its_place(tmp_path, monkeypatch):
    bundle.write_bundle(tmp_path / "m", {"a": b"old"})
    rename = Path.rename

    def failing(path, target):
        if path.name == "new":
            raise OSError("the disk is gone")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(OSError, match="the disk is gone"):
        bundle.write_bundle(tmp_path / "m", {"a": b"new"})
    assert (tmp_path / "m" / "a").read_bytes() == b"old"


def test_a_bundle_of_format_1_still_opens_whole():
    stored = bundle.read_bundle(STORED / "bundle_1")
    messages = read("event_id,time_to_tca,risk,miss_distance\n1,5,-9,900\n1,3,-7,500\n").messages
    assert queue_of(messages, bundle.load_model(stored))["probability"][0] == pytest.approx(0.145045, abs=1e-6)
    evidence = read_evidence(stored)
    assert len(evidence.scores_at("2"))
    # Its queue had another order, which must not pass for today's.
    assert (evidence.headline, evidence.calibrated_rule) == ("ensemble", "risk_sigmoid")
    assert "first release" in bundle_text(stored)
    assert read_lab(stored).mean("pr_auc", leak=100) > 0


def test_a_model_that_learnt_nothing_is_not_written(tmp_path):
    rows = "".join(f"{i},3,{-5 - i}\n{i},0.5,{-5 if i < 10 else -20}\n" for i in range(20))
    with pytest.raises(BeaconError, match="too few to learn anything"):
        train_on(read("event_id,time_to_tca,risk\n" + rows), tmp_path / "m", splits=0)
    assert not (tmp_path / "m").exists()


def test_a_bundle_of_format_2_still_opens_whole():
    stored = bundle.read_bundle(STORED / "bundle_2")
    messages = read("event_id,time_to_tca,risk,miss_distance\n1,5,-9,900\n1,3,-7,500\n").messages
    event = queue_of(messages, bundle.load_model(stored)).iloc[0]
    assert event[["probability", "uncertainty"]].tolist() == pytest.approx([0.136517, 0.155723], abs=1e-6)
    assert read_evidence(stored).headline == "served"
    assert len(read_evidence(stored).scores_at("2")) > 0
    assert read_lab(stored).mean("pr_auc", leak=100) > 0
