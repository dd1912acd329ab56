"""A model must know a training event in whatever copy it comes, or its score there flatters it."""

import numpy as np
import pytest

from beacon_core.events.timeline import Timeline
from beacon_core.model.fingerprints import event_keys
from beacon_core.schema import RISK_FLOOR
from tests.support import load

COPIES = {
    "two decimals": lambda rows: rows.round({"time_to_tca": 2, "risk": 2, "miss_distance": 2}),
    "one decimal": lambda rows: rows.round({"time_to_tca": 1, "risk": 1, "miss_distance": 1}),
    "three decimals": lambda rows: rows.round({"time_to_tca": 3, "risk": 3}),
    "a Pc of three digits": lambda rows: rows.assign(
        risk=np.log10([float(f"{10**risk:.2e}") for risk in rows["risk"]])
    ),
    "single precision": lambda rows: rows.astype({"time_to_tca": "float32", "risk": "float32"}),
    "no first message": lambda rows: rows[rows["event_id"].duplicated()],
}


def known(model, messages):
    messages = messages.reset_index(drop=True)
    return model.predictor.ensemble.trained_on(event_keys(messages, Timeline(messages)))


@pytest.mark.parametrize("name", COPIES)
def test_a_rounded_or_trimmed_copy_is_known(esa_model, extract, name):
    assert known(esa_model, COPIES[name](extract.messages)).mean() > (0.9 if name == "one decimal" else 0.98)


def test_a_rounded_copy_is_scored_by_the_same_members(esa_model, extract):
    ensemble, copy = esa_model.predictor.ensemble, COPIES["two decimals"](extract.messages)
    exact, rounded = (ensemble._out_of_bag(event_keys(rows, Timeline(rows))) for rows in (extract.messages, copy))
    assert (exact == rounded).all(axis=1).mean() > 0.98


def test_other_events_are_not_taken_for_training_events(esa_model, public_model, public_month, reference, traffic):
    # One event of that file is a copy of a training event, to within two seconds and a hundredth in risk.
    assert known(esa_model, load([reference / "esa" / "train_part.csv.gz"]).messages).sum() == 1
    assert not known(public_model, public_month.messages).any()
    assert not known(esa_model, traffic.messages).any()


def test_two_undated_events_at_the_risk_floor_are_told_apart(esa_model, extract):
    firsts = extract.messages.drop_duplicates("event_id")
    at_floor = firsts[(firsts["risk"] == RISK_FLOOR) & firsts["miss_distance"].notna()]
    assert known(esa_model, at_floor).all()
    assert not known(esa_model, at_floor.assign(miss_distance=at_floor["miss_distance"] + 7)).any()
    assert not known(esa_model, at_floor.assign(time_to_tca=at_floor["time_to_tca"] + 1e-4)).any()
