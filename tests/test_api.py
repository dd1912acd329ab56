import pandas as pd
import pytest

from beacon_core import api
from tests.support import cdm


def test_the_public_names():
    assert api.__all__ == ["BeaconError", "read_messages", "score"]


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
