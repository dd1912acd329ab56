"""Where the 3D Pc governs, and how often it is computed."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from beacon_core import api
from beacon_core.events import pc_3d
from beacon_core.events.geometry import swap_objects
from beacon_core.simulation.demo import to_kvn
from beacon_core.simulation.traffic import simulate_fields, simulate_messages
from tests.support import beacon, read, with_long_errors

ANY_RADIUS = "(COMMENT HBR|COMMENT EXCLUSION_VOLUME_RADIUS|AREA_PC)"


@pytest.fixture(scope="module")
def hidden_red(reference):
    """Its stated Pc is 4e-23, and Monte Carlo gives 1.5e-04."""
    (path,) = (reference / "cdm" / "nasa_real").glob("000035946_conj_000030648*")
    return path.read_text()


@pytest.fixture
def computed(monkeypatch):
    """How many messages each call computed a 3D Pc for."""
    counts, original = [], pc_3d.collisions_3d

    def counting(pairs, radius_m):
        counts.append(int(np.isfinite(radius_m).sum()))
        return original(pairs, radius_m)

    monkeypatch.setattr(pc_3d, "collisions_3d", counting)
    return counts


def with_value(text, key, value):
    return re.sub(rf"(?m)^{key}\s*=.*$", "" if value is None else f"{key} = {value}", text)


def before_tca(text, analyst):
    analyst.time = str(read(text).messages["created"][0].tz_localize(None) + pd.Timedelta(hours=1))


# The stated Pc, whether the 3D Pc governs, and whether the event has a chance.
STATED = [(3e-4, False, True), (1.3e-4, False, True), (1.2e-4, True, True), (1e-5, True, False)]


@pytest.fixture(scope="module")
def by_stated_pc(hidden_red):
    files = [
        with_value(hidden_red, "COLLISION_PROBABILITY", stated).replace("000035946", str(1000 + case))
        for case, (stated, *_) in enumerate(STATED)
    ]
    return api.score(read(*files).messages).set_index("t_id")


@pytest.mark.parametrize("case", range(len(STATED)))
def test_it_governs_from_20_percent_higher_and_from_tenfold_there_is_no_chance(by_stated_pc, case):
    stated, governs, has_chance = STATED[case]
    row = by_stated_pc.loc[str(1000 + case)]
    assert row["pc"] == pytest.approx(1.52e-4 if governs else stated, rel=0.02)
    assert row["flags"].startswith("3D Pc") == governs
    assert (row["probability"] > 0) == has_chance


@pytest.mark.parametrize("missing", ["CNDOT_NDOT", ANY_RADIUS])
def test_a_doubt_that_cannot_be_checked_is_flagged_first(hidden_red, missing):
    row = api.score(read(with_value(hidden_red, missing, None)).messages).iloc[0]
    assert row["band"] == "green"
    assert row["flags"].startswith("2D Pc doubtful")


def test_it_is_the_same_from_the_other_object_and_after_a_conversion(hidden_red, tmp_path, capsys):
    messages = read(hidden_red).messages
    assert api.score(swap_objects(messages, np.array([True])))["pc"][0] == pytest.approx(
        api.score(messages)["pc"][0], rel=1e-3
    )
    (tmp_path / "a.kvn").write_text(hidden_red)
    table = pd.read_csv(io.StringIO(beacon(capsys, "convert", tmp_path / "a.kvn")[1]))
    assert table["pc_3d"][0] == pytest.approx(1.52e-4, rel=0.02)
    assert table["risk"][0] < -20
    assert api.score(table[["event_id", "time_to_tca", "risk", "pc_3d"]])["band"][0] == "red"


def test_a_one_off_score_checks_only_what_governs_and_loses_nothing_by_it(doubtful_traffic, computed):
    lazily = api.score(doubtful_traffic.messages, horizon=3)
    few, computed[:] = sum(computed), []
    pd.testing.assert_frame_equal(lazily, api.score(pc_3d.with_3d_pc(doubtful_traffic.messages), horizon=3))
    assert 0 < few < sum(computed) / 5
    assert lazily["flags"].str.contains("3D Pc").any()


def test_a_workspace_computes_it_once_and_alarms(hidden_red, analyst, computed):
    before_tca(hidden_red, analyst)
    analyst.receive(hidden_red)
    analyst.receive(hidden_red, again=True)
    assert (analyst.event()["band"], analyst.alarms()) == ("red", ["UNDECIDED"])
    assert analyst.decide("watch") == 1
    assert sum(computed) == 1


def test_a_new_radius_is_computed_once_more(hidden_red, analyst, computed):
    before_tca(hidden_red, analyst)
    analyst.receive(with_value(hidden_red, ANY_RADIUS, None))
    assert analyst.event()["band"] == "green"
    analyst.change_settings(default_radius_m=20.0)
    by_default = analyst.event()["pc"]
    analyst.receive(with_value(hidden_red, ANY_RADIUS, None), radius_m=10.0)
    assert analyst.event()["pc"] == pytest.approx(by_default / 4, rel=0.2)
    assert sum(computed) == 2


def test_an_import_that_died_before_its_checks_hides_no_red(hidden_red, analyst, monkeypatch):
    before_tca(hidden_red, analyst)
    monkeypatch.setattr("beacon_core.service.imports.importing.update_checks", lambda *_, **__: None)
    analyst.receive(hidden_red)
    assert analyst.open_queue().table()["band"][0] == "red"


def test_a_message_that_is_red_only_in_3d_reopens_a_dismissal(hidden_red, analyst):
    before_tca(hidden_red, analyst)
    earlier = (read(hidden_red).messages["created"][0] - pd.Timedelta(hours=8)).strftime("%Y-%m-%dT%H:%M:%S")
    analyst.receive(with_value(with_value(hidden_red, "CREATION_DATE", earlier), "CNDOT_NDOT", None))
    analyst.decide("dismiss")
    analyst.receive(hidden_red)
    assert analyst.event()["reason"] == "band went from green to red"


@pytest.mark.slow
@pytest.mark.parametrize("radius_m", [None, 40.0])
def test_checks_made_beside_an_import_are_those_that_a_load_makes(analyst, computed, monkeypatch, radius_m):
    monkeypatch.setattr("beacon_core.service.imports.early_checks._MIN_MESSAGES", 1)
    texts = to_kvn(with_long_errors(simulate_fields(25, seed=2)))
    analyst.receive("".join(texts[::2]), radius_m=radius_m)
    analyst.receive("".join(texts), radius_m=radius_m)
    stored = analyst.messages()
    assert computed == []
    again = pc_3d.with_3d_pc(stored.drop(columns=list(pc_3d.RESULT_COLUMNS)))
    assert again["pc_3d"].notna().sum() > 5
    np.testing.assert_allclose(stored[list(pc_3d.RESULT_COLUMNS)], again[list(pc_3d.RESULT_COLUMNS)], rtol=1e-6)


@pytest.mark.parametrize("dropped", [[], ["plane_sigma_major"]])
def test_the_columns_that_score_leaves_unread_change_nothing(capsys, tmp_path, dropped):
    messages = simulate_messages(40, seed=2).drop(columns=dropped)
    swap_objects(messages, messages.duplicated("event_id").to_numpy()).to_csv(tmp_path / "all.csv", index=False)
    scored = pd.read_csv(io.StringIO(beacon(capsys, "score", tmp_path / "all.csv", "--horizon", "2")[1]))
    from_all = api.score(api.read_messages(tmp_path / "all.csv"), horizon=2)
    np.testing.assert_allclose(scored[["pc", "probability"]], from_all[["pc", "probability"]], rtol=1e-6)
