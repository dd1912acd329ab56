"""The model of public summaries: silence, labels, and its place in the queue."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from beacon_core import api
from beacon_core.evaluation.evidence import EvidenceKind, read_evidence
from beacon_core.evaluation.study import run_backtest
from beacon_core.leakage.lab import read_lab
from beacon_core.leakage.summaries import comparison_table
from beacon_core.model.bundle import find_bundle, read_bundle
from beacon_core.model.examples import build_examples
from beacon_core.model.model_set import Models
from beacon_core.model.target import PredictionTarget
from tests.support import Analyst, beacon, cdm, labelled, load, queue_of, read, summary, utc

START, TCA = utc("2025-03-01"), "2025-03-03T20:00:00"


def at(hours):
    return (START + pd.Timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%S")


def reported(*hours, pc=3e-4):
    return [summary(pc, at(hour), TCA) for hour in hours]


def feed(*hours):
    """Summaries of other events, which show that the feed is alive."""
    return [summary(2e-4, at(hour), at(hour + 60), (5000 + hour, 9000)) for hour in hours]


def ours(queue):
    return queue[queue["t_id"] == "111"].iloc[0]


@pytest.mark.parametrize(
    ("others", "silence"),
    [((), 0), ((6, 11), 11), ((6, 12), 12), ((4, 24, 28), 8)],
    ids=["dead feed", "not yet", "lapsed", "an outage is no silence"],
)
def test_silence_goes_by_the_public_feed(public_model, others, silence):
    row = ours(queue_of(read(*reported(0), *feed(*others)).messages, public_model))
    assert row["silence_hours"] == silence
    assert row["lapsed"] == (silence >= 12)
    assert row["band"] == "red"
    assert row["must_see"] == (silence < 12)
    assert row["flags"].startswith("lapsed") == (silence >= 12)


def test_silence_lowers_a_chance_but_a_feed_that_stops_does_not():
    alive, dead = (read(*reported(0, 8), *feed(*hours)).messages for hours in ((4, 12, 20, 28), (4,)))
    at_first = ours(api.score(dead, as_of=at(9)))["probability"]
    assert ours(api.score(alive, as_of=at(30)))["probability"] < at_first / 2
    assert ours(api.score(dead, as_of=at(30)))["probability"] == at_first

    full_messages = [cdm(1e-9, at(hour), at(90), (7, 8)) for hour in (12, 20, 28)]
    still_dead = ours(api.score(read(*reported(0, 8), *feed(4), *full_messages).messages, as_of=at(30)))
    assert (still_dead["probability"], still_dead["rule"]) == (at_first, "red")


def test_when_the_real_feed_stops_no_chance_falls_and_no_red_lapses(public_month):
    stop = utc("2026-08-05 12:00")
    messages = public_month.messages[public_month.messages["created"] <= stop]
    then, later = (api.score(messages, as_of=stop + pd.Timedelta(hours=h)).set_index("event_id") for h in (0, 20))
    scored = later.dropna(subset="probability")
    assert len(scored) >= 5
    pd.testing.assert_series_equal(scored["probability"], then["probability"][scored.index])
    assert (later["rule"] == then["rule"][later.index]).all()


@pytest.mark.parametrize("moment", ["2026-07-30 03:00", "2026-08-11 17:00"])
def test_later_messages_change_no_score(public_month, moment):
    messages = public_month.messages
    with_later, without = (api.score(m, as_of=moment) for m in (messages, messages[messages["created"] <= utc(moment)]))
    assert with_later["probability"].notna().sum() >= 10
    pd.testing.assert_frame_equal(with_later, without)


@pytest.fixture(scope="module")
def examples(public_month):
    return build_examples(labelled(public_month, question=PredictionTarget.STILL_RED))


@pytest.mark.parametrize("horizon", ["1", "2", "early"])
def test_a_training_snapshot_is_what_the_queue_showed_at_that_time(public_month, examples, public_model, horizon):
    """So nothing that came after a snapshot, the feed's later life included, is among its inputs."""
    for row in examples.at[horizon][10::60]:
        event, facts = examples.event[row], examples.facts.iloc[row]
        moment = examples.tca[event] - pd.Timedelta(days=facts["days"]) + pd.Timedelta(milliseconds=1)
        queue = queue_of(public_month.messages[public_month.messages["created"] <= moment], public_model)
        same_tca = (queue["tca"] - examples.tca[event]).abs() < pd.Timedelta(seconds=2)
        shown = queue[same_tca & (queue["message_risk"] == facts["risk"])].iloc[0]
        members = public_model.predictor.ensemble.member_scores(examples.features.iloc[[row]], examples.key[[event]])
        chance, _ = public_model.predictor.summarise(members, public_model.card.base_rate)
        assert (shown["probability"], shown["lapsed"]) == (pytest.approx(chance[0]), facts["lapsed"])


def test_both_directions_of_a_screening_count_once(public_model):
    turned = [summary(3e-4, at(hour + 0.05), TCA, (222, 111)) for hour in (0, 8)]
    messages = read(*reported(0, 8, 16), *turned, *feed(*range(0, 80, 6))).messages
    examples = build_examples(labelled(read(messages.to_parquet()), question=PredictionTarget.STILL_RED))
    assert examples.features["screenings"].max() == 3


@pytest.mark.parametrize(
    ("own", "others", "label"),
    [
        (reported(0, 50), range(0, 80, 6), 1),
        (reported(0, 40), range(0, 80, 6), 0),
        (reported(0) + reported(50, pc=None), range(0, 80, 6), 0),
        (reported(0, 50), range(0, 60, 6), None),
        (reported(0), [*range(0, 43, 6), 70, 76], None),
        (reported(0, 50, pc=None), range(0, 80, 6), None),
    ],
    ids=["red in its last day", "silent", "no Pc then", "the record ends", "a hole", "never a Pc"],
)
def test_labels(own, others, label):
    labels = labelled(read(*own, *feed(*others)), question=PredictionTarget.STILL_RED).labels
    (found,) = labels["high_risk"][labels["event_id"].str.startswith("111-")]
    assert np.isnan(found) if label is None else found == label


@pytest.mark.slow
def test_each_event_of_a_mixed_queue_gets_the_model_that_fits_it():
    summaries, full = [*reported(0), *feed(2)], [cdm(3e-4, at(0), at(90), (7, 8))]
    mixed = api.score(read(*summaries, *full).messages).set_index("event_id")
    apart = pd.concat([api.score(read(*files).messages) for files in (summaries, full)]).set_index("event_id")
    assert mixed.loc[apart.index, ["model", "threshold"]].to_numpy().tolist() == [["public", -4]] * 2 + [["esa", -6]]
    assert mixed["probability"].notna().all()
    pd.testing.assert_series_equal(mixed["probability"][apart.index], apart["probability"])
    # A base rate that suits full messages must not calm public reds.
    assert (
        ours(api.score(read(*summaries, *full).messages, base_rate=0.001))["probability"] == ours(mixed)["probability"]
    )


@pytest.mark.parametrize(("model", "content"), [("public", cdm(3e-4)), ("esa", reported(0)[0])])
def test_a_model_gives_no_chance_to_the_other_kind_of_message(model, content):
    row = api.score(read(content).messages, model=model).iloc[0]
    assert np.isnan(row["probability"])
    assert row["rule"] == "red"


def test_an_event_with_a_full_message_never_lapses(public_model, esa_model):
    messages = read(*reported(0), cdm(1e-9, at(0), TCA, ORIGINATOR="BETA"), *feed(6, 12, 18)).messages
    row = ours(queue_of(messages, Models((esa_model, public_model))))
    assert row["band"] == "red"
    assert not row["lapsed"]
    assert row["must_see"]


def test_a_lapsed_red_sounds_no_alarm_until_it_returns(public_model):
    analyst = Analyst(public_model, at(14))
    analyst.receive(*reported(0), *feed(6, 13))
    analyst.decide("dismiss", "t_id != '111'")
    assert (analyst.alarms(), analyst.handover().figures()["lapsed red"]) == ([], 1)
    analyst.time = at(16)
    analyst.receive(*reported(15))
    assert analyst.alarms() == ["UNDECIDED"]


def test_a_red_that_was_dismissed_for_having_lapsed_reopens_when_it_returns(public_model):
    analyst = Analyst(public_model, at(14))
    analyst.receive(*reported(0), *feed(6, 13))
    analyst.decide("dismiss")
    analyst.time = at(16)
    analyst.receive(*reported(15))
    assert ours(analyst.queue())["reason"] == "it had lapsed, and is reported red again"


def test_a_workspace_counts_the_summaries_of_past_events_as_the_feed(public_model):
    analyst = Analyst(public_model, at(49))
    analyst.receive(*reported(20), *(summary(2e-4, at(hour), at(hour + 1), (hour, 9000)) for hour in (28, 36)))
    data = analyst.context.source(utc(at(49))).whole()
    assert (data.messages["event_id"].nunique(), len(data.feed.written_s)) == (1, 3)


@pytest.mark.parametrize(
    ("horizon", "least", "events", "by_pc", "fair"),
    [("1", 0.775, 1386, 0.534, 0.709), ("2", 0.56, 938, 0.453, 0.486), ("early", 0.56, 1386, 0.434, 0.434)],
)
def test_the_shipped_forward_test(horizon, least, events, by_pc, fair):
    """The counts and the simple rules are checked against an independent analysis of the same record."""
    forward = read_evidence(read_bundle(find_bundle("public")), EvidenceKind.FORWARD)
    mean = forward.summary(horizon)["mean"]
    assert forward.tested.startswith("2025-11-01")
    assert mean["all", "events"] == pytest.approx(events, abs=2)
    assert [mean["risk", "pr_auc"], mean["fair", "pr_auc"]] == pytest.approx([by_pc, fair], abs=0.002)
    # The queue scores 0.782, 0.570 and 0.564. The first is the README's 0.78, which holds down to 0.775.
    assert mean["served", "pr_auc"] >= least
    assert forward.gain(horizon, "pr_auc", "served")["low"] > 0
    assert mean["all", "expected"] == pytest.approx(mean["all", "positives"], rel=0.1)


def test_the_shipped_bundle_has_three_splits_and_names_no_object(public_month):
    bundle = read_bundle(find_bundle("public"))
    assert list(comparison_table(read_lab(bundle), "event"))[1:] == ["Split by row", "Split by event", "Split by time"]
    text = b"".join(gzip.decompress(data) if name.endswith(".gz") else data for name, data in bundle.files.items())
    assert not [name for name in public_month.messages["t_name"].unique() if len(name) > 8 and name.encode() in text]


@pytest.mark.slow
def test_it_beats_pc_on_a_later_month(public_month, public_model):
    evidence = run_backtest(public_model, labelled(public_month, question=PredictionTarget.STILL_RED))
    mean = evidence.summary("1")["mean"]
    assert evidence.counts("1")["seen"] == 0
    assert mean["served", "pr_auc"] > mean["fair", "pr_auc"] > mean["risk", "pr_auc"]


@pytest.mark.slow
def test_a_workspace_of_public_summaries_trains_a_public_model(capsys, reference, tmp_path):
    month = reference / "cdm" / "spacetrack" / "cdm_public.json"
    assert beacon(capsys, "import", month)[0] == 0
    assert beacon(capsys, "train", "--workspace", "--splits", 0, "--output", tmp_path / "own")[0] == 0
    card = json.loads((tmp_path / "own" / "card.json").read_text())
    assert (card["domain"]["question"], card["threshold"]) == ("still red", -4)
    assert api.score(load([month]).messages, model=tmp_path / "own", horizon=1)["probability"].notna().any()


def test_a_short_public_record_is_refused_in_its_own_terms(capsys, tmp_path):
    (tmp_path / "short.json").write_text(reported(0)[0])
    code, _, error = beacon(capsys, "train", tmp_path / "short.json", "--output", tmp_path / "own")
    assert code == 2
    assert "a record that covers its last day" in error
