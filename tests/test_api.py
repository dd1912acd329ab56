import doctest

import pandas as pd
import pytest

from beacon_core import api
from tests.support import cdm


def test_the_public_names():
    assert api.__all__ == ["BeaconError", "read_messages", "score"]


@pytest.mark.parametrize("function", [api.read_messages, api.score])
def test_the_example_in_each_docstring(function, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder().find(function, globs={function.__name__: function})
    result = doctest.DocTestRunner().run(example)
    assert result.failed == 0
    assert result.attempted > 0


def test_reading_warns_of_what_it_skipped(tmp_path):
    (tmp_path / "good.kvn").write_text(cdm(2e-4))
    (tmp_path / "bad.kvn").write_text(cdm(tca=None))
    with pytest.warns(UserWarning, match="bad.kvn: message 1: TCA is missing"):
        messages = api.read_messages(tmp_path)
    assert api.score(messages)["band"].tolist() == ["red"]
    assert api.score(messages, as_of="2025-03-05").empty


def test_a_frame_made_by_hand_is_checked_and_sorted():
    frame = pd.DataFrame({"event_id": [2, 1, 2], "time_to_tca": [3.0, 3.0, 5.0], "risk": [-5.0, -20.0, -9.0]})
    assert api.score(frame, horizon=3)[["event_id", "risk"]].to_numpy().tolist() == [["2", -5], ["1", -20]]
    with pytest.raises(api.BeaconError, match="looks like a probability"):
        api.score(frame.assign(risk=1e-5))
    with pytest.raises(api.BeaconError, match="horizon"):
        api.score(frame, horizon=7)


def test_whatever_was_read_can_be_scored(tmp_path):
    far = cdm(3e-4, tca="2025-04-10T00:00:00", pair=(5, 6))
    (tmp_path / "a.kvn").write_text(cdm(1.0) + far + cdm(1e-9, pair=(7, 8), SAT1_EPHEMERIS_NAME="OWN"))
    queue = api.score(api.read_messages(tmp_path))
    assert queue[["pc", "time_to_tca"]].round(9).to_numpy().tolist() == [[1, 3.5], [3e-4, 40], [1e-9, 3.5]]


def test_ids_may_be_of_mixed_types_and_any_other_fault_is_our_error():
    frame = pd.DataFrame({"event_id": [1, "a", 1.0], "time_to_tca": [3, 3, 2.5], "risk": [-9, "-3", -8]}, index=[7] * 3)
    assert api.score(frame)[["event_id", "risk"]].to_numpy().tolist() == [["a", -3], ["1", -8]]
    faults = {"no column risk": frame.drop(columns="risk"), "not a plain number": frame.assign(risk=[[1], {}, ()])}
    faults |= {"two columns": frame.assign(RISK=-3), "looks like a probability": frame.assign(risk=0)}
    for cause, faulty in faults.items():
        with pytest.raises(api.BeaconError, match=cause):
            api.score(faulty)
