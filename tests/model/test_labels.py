import numpy as np
import pytest

from beacon_core.errors import BeaconError
from beacon_core.evaluation.metrics import average_precision, top_recall
from beacon_core.events.timeline import Timeline, why_horizon_unsupported
from beacon_core.model.examples import build_examples
from beacon_core.model.features import MESSAGE_FEATURES, MESSAGE_FROM_RISK, build_message_features
from beacon_core.model.labels import label_events
from tests.support import cdm, labelled, load, read, utc

SERIES = """event_id,time_to_tca,risk
whole,5,-9
whole,3.2,-7
whole,2.1,-8
whole,0.5,-5
whole,-0.1,-30
stale,4,-7
stale,2.5,-4
single,0.4,-5
"""


def labels_of(loaded, threshold=-6, **options):
    return label_events(loaded.messages, loaded.outcomes, threshold, **options)


def test_the_label_is_the_last_message_before_tca():
    labels = labels_of(read(SERIES)).set_index("event_id")
    assert labels["final_risk"].to_dict() == {"whole": -5, "stale": -4, "single": -5}
    assert labels["resolved"].to_dict() == {"whole": True, "stale": False, "single": True}


def test_the_label_message_is_never_a_snapshot_unless_stale_ones_are_kept():
    loaded = read(SERIES)

    def snapshots(**options):
        examples = build_examples(labelled(loaded), **options)
        return {horizon: sorted(examples.facts["days"].iloc[rows]) for horizon, rows in examples.at.items()}

    assert snapshots() == {"0.25": [], "1": [2.1], "2": [2.1], "3": [3.2], "early": [5]}
    assert snapshots(keep_stale=True)["2"] == [2.1, 2.5]


def test_outcomes_overrule_messages():
    labels = labels_of(read(SERIES, "event_id,true_risk,time_to_tca\nstale,-6,\nwhole,-20,1.5\n")).set_index("event_id")
    assert labels.loc["stale", ["high_risk", "resolved"]].tolist() == [1, True]
    assert labels.loc["whole", ["high_risk", "resolved"]].tolist() == [0, False]


def test_high_risk_fits_one_threshold_only():
    with pytest.raises(BeaconError, match="threshold of -6, not -5"):
        labels_of(read(SERIES, "event_id,high_risk\nstale,1\n"), -5)
    assert labels_of(read(SERIES, "event_id,high_risk,threshold\nstale,1,-5\n"), -5)["resolved"].all()


def test_what_gives_no_label():
    assert labels_of(read(SERIES), manoeuvred={"whole"})["resolved"].sum() == 1
    assert not labels_of(
        read(cdm(created="2150-01-01T00:00:00", tca="2150-01-01T06:00:00")), now=utc("2150-01-01 05:00")
    )["resolved"].any()
    public = (
        '[{"CREATED":"2025-01-01 00:00:00","TCA":"2025-01-01T06:00:00","PC":"0.001","SAT_1_ID":"1","SAT_2_ID":"2"}]'
    )
    assert not labels_of(read(public))["resolved"].any()


def test_history_worked_by_hand():
    messages = read(SERIES).messages
    row = np.flatnonzero(messages["time_to_tca"] == 2.1)
    found = build_message_features(messages, Timeline(messages), row).iloc[0].dropna().to_dict()
    assert found == pytest.approx(
        {"time_to_tca": 2.1, "risk": -8, "risk_close_up": -8, "risk_max": -7, "risk_min": -9, "risk_mean": -8}
        | {"risk_change_1": -1, "risk_change_first": 1, "risk_below_peak": 1, "message_number": 3, "gap_days": 1.1}
    )


def test_the_jump_between_two_series_is_no_trend():
    messages = read(cdm(1e-9), cdm(1e-3, "2025-03-02T00:00:00", SAT1_EPHEMERIS_NAME="BURN")).messages
    features = build_message_features(messages, Timeline(messages), np.arange(2))
    assert features["risk_change_1"].isna().all()
    assert features["message_number"].tolist() == [1, 1]


def test_the_ablation_leaves_nothing_that_moves_with_risk(traffic):
    messages = traffic.messages
    changed = messages.assign(risk=messages["risk"] * 0.7, max_risk_estimate=-1.0, max_risk_scaling=1.0)
    before, after = (build_message_features(m, Timeline(m), np.arange(len(m))) for m in (messages, changed))
    assert {name for name in MESSAGE_FEATURES if not before[name].equals(after[name])} == MESSAGE_FROM_RISK


@pytest.mark.parametrize(
    ("horizon", "events", "positives", "precision", "recall"),
    [("2", 2167, 150, 0.6651, 0.827), ("3", 2045, 138, 0.4876, 0.739), ("early", 2167, 150, 0.2701, 0.420)],
)
def test_counts_and_current_risk_on_the_extract(extract, horizon, events, positives, precision, recall):
    examples = build_examples(labelled(extract))
    rows = examples.at[horizon]
    label, risk = examples.label[examples.event[rows]], examples.facts["risk"].to_numpy()[rows]
    assert (len(label), label.sum()) == (events, positives)
    assert average_precision(label, risk) == pytest.approx(precision, abs=5e-5)
    assert top_recall(label, risk, 0.1) == pytest.approx(recall, abs=5e-4)
    assert why_horizon_unsupported(horizon, examples.facts["days"].to_numpy()[rows]) is None
    assert "no horizon of 1 day" in why_horizon_unsupported("1", examples.facts["days"].to_numpy()[examples.at["1"]])


def test_esas_published_baseline(extract):
    timeline, truth = Timeline(extract.messages), labels_of(extract)["final_risk"].to_numpy()
    guess = timeline.risk[timeline.snapshot_rows("2")]
    guess, high = np.where(guess < -6, -6.001, guess), truth >= -6
    hits = (high & (guess >= -6)).sum()
    assert np.mean((guess - truth)[high] ** 2) == pytest.approx(0.5129, abs=5e-5)
    assert 5 * hits / (4 * high.sum() + (guess >= -6).sum()) == pytest.approx(0.7391, abs=5e-5)


def test_resolved_events_of_the_training_part(reference):
    labels = labels_of(load([reference / "esa" / "train_part.csv.gz", reference / "esa" / "train_part_outcomes.csv"]))
    assert (len(labels), labels["resolved"].sum(), labels["high_risk"][labels["resolved"]].sum()) == (2712, 1891, 13)


def test_a_placeholder_never_replaces_a_real_final_risk():
    table = "event_id,time_to_tca,risk,c_sigma_t\na,0.8,-3,900\na,0.2,-14,63781363\nb,2,-3,900\nb,0.2,-14,63781363\n"
    assert labels_of(read(table))[["final_risk", "resolved"]].to_numpy().tolist() == [[-3, True], [-3, False]]


def test_a_candidate_burn_is_not_how_an_event_ended():
    burn = cdm(1e-12, "2025-03-04T06:00:00", SAT1_EPHEMERIS_NAME="SAT_special_1")
    assert labels_of(read(cdm(3e-4), burn))[["final_risk", "resolved"]].round(1).to_numpy().tolist() == [[-3.5, False]]
