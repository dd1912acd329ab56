import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from beacon_core import paths
from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.schema import ARRIVAL_COLUMNS, sort_messages
from beacon_core.service import decisions
from beacon_core.store import connection
from beacon_core.store.connection import StoreError, StoreFault
from beacon_core.store.imports import INTERRUPTED, ImportState
from beacon_core.store.migrations import FORMAT_VERSION
from beacon_core.store.staging import open_staging
from beacon_core.store.workspace import Workspace
from beacon_core.triage.decisions import Status
from beacon_core.triage.settings import Settings
from tests.support import beacon, cdm, utc


@pytest.mark.slow
def test_it_is_created_by_the_first_write_and_gives_back_what_went_in(analyst, traffic, home):
    assert not analyst.context.store.has_messages()
    assert len(analyst.messages()) == 0
    assert analyst.context.settings == Settings()
    assert not home.exists()
    assert analyst.receive(traffic.messages.to_parquet()).counts.new_messages == len(traffic.messages)
    stored = analyst.messages().drop(columns=list(ARRIVAL_COLUMNS))
    pd.testing.assert_frame_equal(stored, sort_messages(with_3d_pc(traffic.messages)).dropna(axis=1, how="all"))
    again = analyst.receive(traffic.messages[::-1].to_parquet()).counts
    assert (again.new_messages, again.new_events, again.already_there) == (0, 0, len(traffic.messages))


def test_only_the_events_that_are_needed_are_loaded(analyst):
    analyst.receive(cdm(), cdm(pair=(5, 6), created="2025-02-27T00:00:00", tca="2025-02-28T01:00:00"))
    assert analyst.context.source(utc(analyst.time)).whole().messages["t_id"].tolist() == ["111"]
    assert analyst.context.store.counts(analyst.context.now()).past_events == 1


@pytest.mark.slow
def test_a_killed_import_loses_nothing_alarms_and_can_be_backed_up(analyst, traffic, tmp_path, capsys):
    analyst.receive(cdm(1e-9))
    traffic.messages.to_parquet(tmp_path / "more.parquet")
    die_after_the_messages = f"""
import os
from beacon_core.cli.main import main
from beacon_core.store import staging
staging.regroup = lambda db: os._exit(9)
main(["import", {str(tmp_path / "more.parquet")!r}])
"""
    assert subprocess.run([sys.executable, "-c", die_after_the_messages]).returncode == 9
    assert (
        paths.workspace_file().with_suffix(".sqlite-wal").stat().st_size > 2**20
    )  # the kill came with rows already on disk

    assert beacon(capsys, "backup", "--output", tmp_path / "copy.sqlite")[0] == 0
    with closing(sqlite3.connect(tmp_path / "copy.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert len(Workspace(tmp_path / "copy.sqlite").load().messages) == len(analyst.messages()) == 1
    assert (analyst.context.store.imports.records()[1].failure, analyst.alarms()) == (INTERRUPTED, ["IMPORT"])
    analyst.context.import_files([tmp_path / "more.parquet"])
    assert (
        len(analyst.messages())
        == analyst.context.store.counts(analyst.context.now()).messages
        == 1 + len(traffic.messages)
    )


def test_a_running_import_is_no_alarm_and_stops_neither_a_decision_nor_a_backup(analyst, tmp_path):
    analyst.receive(cdm(3e-4))
    with open_staging(analyst.context.store.path) as staging:
        staging.begin("inbox", utc(analyst.time), None, "", "")
        analyst.decide("dismiss")
        analyst.context.store.back_up(tmp_path / "copy.sqlite")
        assert (analyst.context.store.imports.records()[1].state, analyst.alarms()) == (ImportState.RUNNING, [])
    assert len(Workspace(tmp_path / "copy.sqlite").decisions.read()) == 1


def test_a_backup_never_replaces_the_workspace_or_a_good_copy_by_a_damaged_one(analyst, tmp_path):
    analyst.receive(cdm())
    context, copy = analyst.context, tmp_path / "copy.sqlite"
    for target, cause in ((context.store.path, "the workspace itself"), (tmp_path, "is a folder")):
        with pytest.raises(BeaconError, match=cause):
            context.store.back_up(target)
    context.store.back_up(copy)
    good = copy.read_bytes()
    overwritten(context.store.path)
    with pytest.raises(StoreError, match="damaged"):
        context.store.back_up(copy)
    assert copy.read_bytes() == good


def test_of_people_deciding_at_once_one_is_recorded_and_the_others_are_told(analyst):
    analyst.receive(cdm())
    screen = analyst.open_queue()
    seen = decisions.on_screen(screen, screen.table())

    def decide(name):
        with suppress(WriteConflictError):
            own = replace(screen, context=replace(screen.context, user=name))
            return decisions.decide(own, seen, Status.WATCH, "") and name

    with ThreadPoolExecutor(8) as pool:
        (first,) = filter(None, pool.map(decide, "abcdefgh"))
    recorded = analyst.open_queue().decisions
    assert recorded["name"].tolist() == [first]
    assert recorded.loc[0, ["message_id", "model"]].tolist() == ["M-2025-03-01T00:00:00", analyst.model.version]
    for statement in ("UPDATE decisions SET status = 'dismiss'", "DELETE FROM decisions"):
        with closing(sqlite3.connect(screen.context.store.path)) as db, pytest.raises(sqlite3.IntegrityError):
            db.execute(statement)


@pytest.mark.parametrize("late", [{}, {"pair": (222, 111)}, {"CONJUNCTION_ID": "NAMED-LATER"}])
def test_a_late_message_keeps_its_events_id_and_decisions(analyst, late):
    analyst.receive(cdm())
    analyst.decide("watch")
    analyst.receive(cdm(created="2025-02-27T00:00:00", tca="2025-03-04T11:58:00", **late))
    primary = str(late.get("pair", [111])[0])
    assert analyst.messages()[["event_id", "t_id"]].to_numpy().tolist() == [["111-222-20250304T120000", primary]] * 2
    assert len(analyst.context.store.decisions.read(open_at=utc("2025-03-03"))) == 1
    assert analyst.context.store.decisions.read(open_at=utc("2025-03-05")).empty


def test_settings_are_kept_and_the_default_radius_serves_only_where_there_is_none(analyst):
    changes = {"red_pc": 1e-3, "reviews_a_day": 7, "default_radius_m": 5.0, "day_starts_hour": 6, "model": "esa"}
    analyst.receive(cdm(None), cdm(None, pair=(5, 6), **{"COMMENT HBR": None}))
    assert analyst.messages()["risk"].isna().sum() == 1
    analyst.change_settings(**changes)
    assert vars(analyst.context.settings) == vars(Settings(**changes))
    assert analyst.messages().dropna(subset="risk")["radius"].tolist() == [5, 10]
    with pytest.raises(BeaconError, match="below the red"):
        Settings(yellow_pc=1e-3)


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE other (x)")


def overwritten(path):
    content = path.read_bytes()
    path.write_bytes(content[:32_768] + b"\xff" * (len(content) - 32_768))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (newer, "newer BEACON"),
        (foreign, "another program"),
        (lambda path: path.write_bytes(b"not a database at all" * 50), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (overwritten, "damaged"),
    ],
)
def test_a_newer_or_damaged_workspace_is_refused_untouched(analyst, spoil, cause):
    analyst.receive(cdm())
    store = analyst.context.store
    spoil(store.path)
    before = store.path.read_bytes()
    for action in (
        store.load,
        lambda: analyst.receive(cdm(pair=(5, 6))),
        lambda: store.settings.change({"alarm_hours": 1}, {}),
    ):
        with pytest.raises(BeaconError, match=cause):
            action()
    assert store.path.read_bytes() == before


@pytest.mark.parametrize(
    ("pragma", "trouble"), [("max_page_count = 1", StoreFault.DISK_FULL), ("query_only = 1", StoreFault.NOT_WRITABLE)]
)
def test_a_full_disk_or_a_read_only_folder_is_not_called_damage(analyst, monkeypatch, pragma, trouble):
    """These pragmas make SQLite fail with the same codes."""
    analyst.receive(cdm())
    connect = connection._connect

    def hampered(where):
        db = connect(where)
        db.execute(f"PRAGMA {pragma}")
        return db

    monkeypatch.setattr(connection, "_connect", hampered)
    with pytest.raises(StoreError) as raised:
        analyst.receive(*(cdm(pair=(number, 900)) for number in range(1, 200)))
    assert raised.value.fault == trouble
    assert "damage" not in str(raised.value)
    assert len(analyst.messages()) == 1


def test_a_locked_workspace_is_called_busy(analyst, monkeypatch):
    analyst.receive(cdm())
    monkeypatch.setattr(connection, "WAIT_SECONDS", 0)
    with connection.transaction(paths.workspace_file(), write=True), pytest.raises(StoreError, match="busy"):
        analyst.change_settings(reviews_a_day=1)


@pytest.mark.parametrize("command", [("watch", "--once"), ("app",), ("score", "--demo")])
def test_too_old_an_sqlite_is_refused_at_the_start_by_name(capsys, monkeypatch, command):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    code, _, message = beacon(capsys, *command)
    assert code == 2
    assert "SQLite 3.31.1. BEACON needs 3.35" in message


def test_a_checkpoint_runs_only_while_no_other_connection_can_commit(analyst, monkeypatch):
    """That keeps clear of SQLite's WAL-reset bug. The log still does not grow while someone always has it open."""
    analyst.receive(cdm())
    path, could_commit, connect = paths.workspace_file(), [], connection._connect

    def before_each(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(path, 0)) as rival, suppress(sqlite3.OperationalError):
                could_commit.append(False)
                could_commit[-1] = bool(rival.execute("BEGIN IMMEDIATE"))

    def traced(where):
        db = connect(where)
        db.set_trace_callback(before_each)
        return db

    monkeypatch.setattr(connection, "_connect", traced)
    monkeypatch.setattr(connection, "_LOG_KEPT_BYTES", 2**19)
    with connection.connected(path) as bystander:
        assert bystander.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
        for number in range(100):
            analyst.context.store.pulls.record_request(pd.Timestamp(number, tz="UTC"))
        assert Path(f"{path}-wal").stat().st_size < 2**20
    assert set(could_commit) == {False}
