import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from beacon_core.errors import BeaconError
from beacon_core.readers.load import load
from beacon_core.triage.settings import Settings
from beacon_core.triage.workspace import DEMO_SCOPE, WORKSPACE_SCOPE, Workspace
from tests.support import cdm, queue_of, read, utc

NOW = utc("2025-03-01 06:00")


def decide(store, model, status="watch", name="A", scope=WORKSPACE_SCOPE):
    rows = queue_of(store.load().messages, model)
    store.decide(scope, rows, status=status, name=name, note="", at=NOW, model=model.version, base_rate=0.021)


def test_it_is_created_by_the_first_write_and_gives_back_what_went_in(traffic, home):
    store = Workspace()
    assert (store.revision(), len(store.load().messages), store.settings()) == (0, 0, Settings())
    assert not home.exists()
    assert store.add(traffic).new_messages == len(traffic.messages)
    pd.testing.assert_frame_equal(store.load().messages, traffic.messages.dropna(axis=1, how="all"))
    again = store.add(traffic)
    assert (again.new_messages, again.new_events, again.already_there) == (0, 0, len(traffic.messages))


def test_the_same_message_with_another_radius_is_no_new_one():
    assert [Workspace().add(read(cdm(None), radius_m=radius)).new_messages for radius in (None, 5)] == [1, 0]


def test_esas_parts_stay_apart_over_two_imports():
    for name in ("train_data.csv", "test_data.csv"):
        Workspace().add(read((name, "event_id,time_to_tca,risk\n0,3,-9\n"), name_parts=True))
    assert Workspace().load(tca_from=NOW).messages["event_id"].tolist() == ["test-0", "train-0"]


def test_only_the_events_that_are_needed_are_loaded():
    Workspace().add(read(cdm(), cdm(pair=(5, 6), tca="2025-03-01T01:00:00")))
    assert Workspace().load(tca_from=NOW).messages["t_id"].tolist() == ["111"]
    assert Workspace().contents(NOW).past_events == 1
    assert Workspace().contents(NOW).feed_warning(NOW) is None
    assert "13 hours" in Workspace().contents(NOW).feed_warning(utc("2025-03-01 13:00"))


def test_killing_an_import_midway_loses_and_duplicates_nothing(traffic, tmp_path):
    store = Workspace()
    store.add(read(cdm()))
    traffic.messages.to_parquet(tmp_path / "more.parquet")
    die_after_the_messages = f"""
import os
from beacon_core.cli.main import main
from beacon_core.triage import workspace
insert = workspace.insert
workspace.insert = lambda *arguments: insert(*arguments) and os._exit(9)
main(["import", {str(tmp_path / "more.parquet")!r}])
"""
    size = store.path.stat().st_size
    assert subprocess.run([sys.executable, "-c", die_after_the_messages]).returncode == 9
    assert store.path.stat().st_size > size  # the kill came with rows already on disk
    assert len(store.load().messages) == 1
    store.add(load([tmp_path / "more.parquet"]))
    assert len(store.load().messages) == store.contents(NOW).messages == 1 + len(traffic.messages)


def test_people_deciding_at_once_all_keep_their_decision(esa_model):
    Workspace().add(read(cdm()))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: decide(Workspace(), esa_model, name=name), "abcdefgh"))
    decisions = Workspace().decisions(WORKSPACE_SCOPE)
    assert sorted(decisions["name"]) == list("abcdefgh")
    assert decisions.loc[0, ["message_id", "model"]].tolist() == ["M-2025-03-01T00:00:00", esa_model.version]
    with closing(sqlite3.connect(Workspace().path)) as db, pytest.raises(sqlite3.IntegrityError, match="only appended"):
        db.execute("UPDATE decisions SET status = 'dismiss'")


@pytest.mark.parametrize("late", [{}, {"pair": (222, 111)}, {"CONJUNCTION_ID": "NAMED-LATER"}])
def test_a_late_message_keeps_its_events_id_and_decisions(esa_model, late):
    store = Workspace()
    store.add(read(cdm()))
    decide(store, esa_model)
    store.add(read(cdm(created="2025-02-27T00:00:00", tca="2025-03-04T11:58:00", **late)))
    messages = store.load().messages
    assert messages[["event_id", "t_id"]].to_numpy().tolist() == [["111-222-20250304T120000", "111"]] * 2
    assert len(store.decisions_on(WORKSPACE_SCOPE, messages["event_id"][0])) == 1
    assert len(store.decisions(WORKSPACE_SCOPE, tca_from=utc("2025-03-03"))) == 1


def test_scopes_never_mix(esa_model):
    store = Workspace()
    store.add(read(cdm()))
    decide(store, esa_model, "manoeuvred", scope=DEMO_SCOPE)
    assert (len(store.decisions(WORKSPACE_SCOPE)), store.manoeuvred()) == (0, frozenset())
    decide(store, esa_model, "manoeuvred")
    assert store.manoeuvred() == {"111-222-20250304T120000"}


def test_settings_are_kept_and_the_default_radius_serves_only_where_there_is_none():
    store, settings = Workspace(), Settings(red_pc=1e-3, reviews_a_day=7, default_radius_m=5.0, day_starts_hour=6)
    store.add(read(cdm(None), cdm(None, pair=(5, 6), **{"COMMENT HBR": None})))
    assert store.load().messages["risk"].isna().sum() == 1
    store.save_settings(settings)
    assert Workspace().settings() == settings
    assert store.load().messages.dropna(subset="risk")["radius"].tolist() == [5, 10]
    with pytest.raises(BeaconError, match="below the red"):
        Settings(yellow_pc=1e-3)


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE other (x)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (newer, "newer BEACON"),
        (foreign, "another program"),
        (lambda path: path.write_bytes(b"not a database at all" * 50), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-30_000] + b"\xff" * 30_000), "damaged"),
    ],
)
def test_a_newer_or_damaged_workspace_is_refused_untouched(spoil, cause):
    store = Workspace()
    store.add(read(cdm()))
    spoil(store.path)
    before = store.path.read_bytes()
    for action in (store.load, lambda: store.add(read(cdm(pair=(5, 6)))), lambda: store.save_settings(Settings())):
        with pytest.raises(BeaconError, match=cause):
            action()
    assert store.path.read_bytes() == before


def test_a_workspace_of_format_1_still_opens_whole(tmp_path):
    store = Workspace(Path(shutil.copy(Path(__file__).parents[1] / "stored" / "workspace_1.sqlite", tmp_path)))
    loaded = store.load()
    assert loaded.messages["risk"].tolist() == [-9, -5]
    assert loaded.outcomes["final_risk"].tolist() == [-7]
    assert store.decisions(WORKSPACE_SCOPE)[["status", "note"]].to_numpy().tolist() == [["watch", "A note."]]
    assert (store.settings().reviews_a_day, store.last_handover(WORKSPACE_SCOPE, NOW)) == (7, NOW)
    assert store.add(read(cdm(), "event_id,time_to_tca,risk\n1,3,-9\n")).new_messages == 0


def test_outcomes_that_match_nothing_are_counted():
    imported = Workspace().add(read(cdm(), "event_id,true_risk\n5,-9\n"))
    assert "match no event there: 1" in imported.in_words()


def test_an_undated_event_is_past_once_its_lead_time_has_gone_by():
    Workspace().add(read("event_id,time_to_tca,risk\n1,3,-4\n1,2,-4\n"))
    today = pd.Timestamp.now("UTC")
    assert [Workspace().contents(today + pd.Timedelta(days=days)).past_events for days in (1.9, 2.1)] == [0, 1]
