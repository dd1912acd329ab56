"""The watcher's steps fail apart, and one that keeps failing is an alarm."""

import shutil
import sqlite3
from pathlib import Path

import pandas as pd
import pytest

from beacon_core import paths
from beacon_core.model.bundle import find_bundle
from beacon_core.model.ensemble import Ensemble
from beacon_core.readers.reader import Reader
from beacon_core.service.context import open_workspace
from beacon_core.store import connection
from beacon_core.store.watcher_log import Feed, Pull, PullOutcome, pull_failures
from beacon_core.triage.alarms import failure_alarms
from beacon_core.watch.watcher import Heartbeat
from tests.support import as_files, beacon, cdm, soon, utc
from tests.watch.driving import later, rounds, said, titles, watch, watcher

NOW = utc("2025-03-02")


def breaks(*_, **__):
    raise ZeroDivisionError("t0ps3cret")


def open_with(patch, pragma):
    """Every connection to the workspace gets this limit, so that SQLite itself fails."""
    connect = connection._connect

    def limited(where):
        db = connect(where)
        return db.execute(pragma) and db if where == paths.workspace_file() else db

    patch.setattr(connection, "_connect", limited)


def leave_room(patch, pages):
    open_with(patch, f"PRAGMA max_page_count = {paths.workspace_file().stat().st_size // 32768 + pages}")


@pytest.mark.parametrize(
    ("hours_ago", "alarms"),
    [
        ({0: PullOutcome.REFUSED}, 1),
        ({27: PullOutcome.REFUSED}, 0),
        ({2: PullOutcome.REFUSED, 1: PullOutcome.DONE}, 0),
        ({0: PullOutcome.OUTAGE}, 0),
        ({8: PullOutcome.OUTAGE, 0: PullOutcome.OUTAGE}, 1),
        ({16: PullOutcome.OUTAGE, 8: PullOutcome.OUTAGE, 0: PullOutcome.UNFINISHED}, 1),
        ({16: PullOutcome.OUTAGE, 8: PullOutcome.DONE, 0: PullOutcome.OUTAGE}, 0),
    ],
)
@pytest.mark.parametrize("event_id", ["", "a red"])
def test_failing_pulls_alarm(hours_ago, alarms, event_id):
    pulls = [
        Pull(hours, Feed.CDM, event_id, NOW - pd.Timedelta(hours=hours), outcome, True, 0, "", None)
        for hours, outcome in hours_ago.items()
    ]
    assert len(failure_alarms(pull_failures(pulls), NOW)) == alarms


def test_a_full_pull_neither_hides_nor_clears_failing_refreshes():
    for outcome in (PullOutcome.OUTAGE, PullOutcome.DONE):
        record = [("a red", PullOutcome.OUTAGE), ("", outcome), ("a red", PullOutcome.OUTAGE)]
        pulls = [Pull(1, Feed.CDM, event_id, NOW, how, True, 0, "", None) for event_id, how in record]
        assert [alarm.words[:15] for alarm in failure_alarms(pull_failures(pulls), NOW)] == ["Refreshing reds"]


@pytest.mark.parametrize(
    ("file", "damage"), [("members.json.gz", lambda file: file.write_bytes(b"x")), ("manifest.json", Path.unlink)]
)
def test_a_damaged_model_stops_no_red_and_is_an_alarm(hook, capsys, monkeypatch, tmp_path, file, damage):
    monkeypatch.setenv("BEACON_NOTIFY", hook.url)
    damage(shutil.copytree(find_bundle("esa"), paths.saved_models() / "own") / file)
    open_workspace().change_settings(model="own")
    messages = (cdm(pc, soon(hours=-1), soon(days=3), (number, 9)) for number, pc in enumerate((2e-7, 3e-4, 5e-7), 1))
    open_workspace().import_files(as_files(*messages))
    assert [beacon(capsys, "watch", "--once")[0] for _ in range(2)] == [2, 2]
    assert titles(hook) == ["2 alerts (New red: 1, No usable model: 1)"]

    code, queue, notes = beacon(capsys, "score", "--workspace")
    assert [line.split(",")[1][0] for line in queue.splitlines()[1:]] == ["2", "3", "1"]
    assert code == 0
    assert "goes by Pc" in notes
    assert file in notes
    assert "base rate" not in notes
    code, _, alarms = beacon(capsys, "report", "--alarm", "--output", tmp_path / "r.html")
    assert code == 1
    assert "Alarm: There is no usable model" in alarms
    assert (
        beacon(capsys, "evaluate", "--workspace")[0] == beacon(capsys, "score", "--workspace", "--model", "own")[0] == 2
    )


def test_a_model_that_fails_while_it_scores_stops_no_red(analyst, hook, monkeypatch):
    analyst.receive(cdm(3e-4))
    monkeypatch.setattr(Ensemble, "member_scores", breaks)
    assert not watch(analyst, hook)
    assert titles(hook) == ["2 alerts (New red: 1, No usable model: 1)"]


def test_an_unexpected_fault_in_one_file_stops_no_alert_and_no_other_file(analyst, hook, inbox, monkeypatch):
    analyst.receive(cdm(3e-4))
    (inbox / "a.kvn").write_text(cdm(3e-4, pair=(1, 2)))
    (inbox / "b.kvn").write_text(cdm(3e-4, pair=(3, 4)))
    read = Reader.read
    monkeypatch.setattr(
        Reader, "read", lambda self, file, *rest: (breaks if "a.kvn" in file.name else read)(self, file, *rest)
    )
    assert rounds(analyst, watcher(analyst, hook, inbox=inbox), 4) == [False] * 4
    assert titles(hook) == ["2 alerts (New red: 2)", "Watcher failing"]
    assert "ZeroDivisionError" in said(hook)
    assert "t0ps3cret" not in said(hook)


def test_a_queue_that_cannot_be_built_is_an_alarm(analyst, hook, monkeypatch):
    analyst.receive(cdm(3e-4))
    watch(analyst, hook)
    with monkeypatch.context() as patch:
        patch.setattr("beacon_core.watch.alerts.alarming_events", breaks)
        assert rounds(analyst, watcher(analyst, hook), 4) == [False] * 4
    assert all(rounds(analyst, watcher(analyst, hook), 2))
    assert (titles(hook), analyst.alarms()) == (["New red", "Watcher failing"], ["UNDECIDED"])


def test_a_vanished_inbox_alarms_once_at_its_second_failure_until_it_is_back(
    hook, inbox, capsys, monkeypatch, tmp_path
):
    def round_and_report():
        watched = beacon(capsys, "watch", "--inbox", inbox, "--once")[0]
        return watched, beacon(capsys, "report", "--alarm", "--output", tmp_path / "r.html")[0], len(hook.posts)

    monkeypatch.setenv("BEACON_NOTIFY", hook.url)
    open_workspace().import_files(as_files(cdm(1e-9, soon(hours=-1), soon(days=3))))
    inbox.rmdir()
    assert [round_and_report() for _ in range(3)] == [(2, 0, 0), (2, 1, 1), (2, 1, 1)]
    assert f"Importing {inbox} has failed since" in said(hook)
    inbox.mkdir()
    assert round_and_report() == (0, 0, 1)
    inbox.rmdir()
    assert [round_and_report() for _ in range(2)] == [(2, 0, 1), (2, 1, 2)]


def test_the_failure_of_work_that_is_no_longer_tried_ends(analyst, hook, inbox):
    analyst.receive(cdm(1e-9))
    rounds(analyst, watcher(analyst, hook, inbox=inbox / "gone"), 2)
    assert analyst.alarms() == ["FAILED_STEP"]
    later(analyst, hours=27)
    assert analyst.alarms() == []


def test_a_workspace_that_cannot_be_written_still_alerts_and_repeats_nothing(analyst, hook, inbox, monkeypatch):
    analyst.receive(cdm(3e-4))
    (inbox / "a.kvn").write_text(cdm(1e-9, pair=(1, 2)))
    running = watcher(analyst, hook, inbox=inbox)
    with monkeypatch.context() as patch:
        open_with(patch, "PRAGMA query_only = 1")
        assert rounds(analyst, running, 4) == [False] * 4
    assert rounds(analyst, running, 3) == [True] * 3 and watch(analyst, hook)
    assert (said(hook).count("New red."), said(hook).count("Watcher failing."), len(analyst.queue())) == (1, 2, 2)


def test_a_damaged_workspace_is_told_once(analyst, hook):
    analyst.receive(cdm(1e-9))
    paths.workspace_file().write_bytes(b"x" * 9000)
    running = watcher(analyst, hook)
    assert not running.run_once()
    assert len(hook.posts) == 1
    assert rounds(analyst, running, 3) == [False] * 3
    assert titles(hook) == ["Watcher failing"]
    assert "is damaged" in said(hook)


def test_a_report_sees_a_full_disk_that_nothing_could_record(capsys, monkeypatch, tmp_path):
    open_workspace().import_files(as_files(cdm(1e-9, soon(hours=-1), soon(days=3))))
    before, report = paths.workspace_file().read_bytes(), ("report", "--alarm", "--output", tmp_path / "r.html")
    assert beacon(capsys, *report)[0] == 0
    assert paths.workspace_file().read_bytes() == before
    with sqlite3.connect(paths.workspace_file(), isolation_level=None) as busy:
        busy.execute("BEGIN IMMEDIATE")
        assert beacon(capsys, *report)[0] == 0
        busy.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")  # free pages would be room
    leave_room(monkeypatch, 0)
    code, _, words = beacon(capsys, *report)
    assert code == 1
    assert "the disk is full" in words


def test_a_nearly_full_disk_lets_a_small_red_in_and_alerts_once(analyst, hook, inbox, monkeypatch):
    analyst.receive(cdm(1e-9))
    (inbox / "a_large.kvn").write_text("".join(cdm(1e-9, pair=(number, 9)) for number in range(1000, 1300)))
    (inbox / "b_small.kvn").write_text(cdm(3e-4, pair=(1, 2)))
    running = watcher(analyst, hook, inbox=inbox)
    with monkeypatch.context() as patch:
        leave_room(patch, 4)
        assert rounds(analyst, running, 4) == [False] * 4
    assert titles(hook) == ["New red", "Watcher failing"]
    assert "the disk is full" in said(hook)
    assert [record.state for record in analyst.context.store.imports.records()] == ["done", "done"]
    assert running.run_once()
    assert len(analyst.queue()) == 302
    assert analyst.alarms() == ["UNDECIDED"]


def test_the_heartbeat_follows_good_rounds_at_most_once_a_minute(analyst, hook, other_hook, inbox):
    heartbeat = Heartbeat(f"http://127.0.0.1:{other_hook.port}/t0ps3cret")
    running = watcher(analyst, hook, inbox=inbox, heartbeat=heartbeat)
    assert all(rounds(analyst, running, 13))
    assert other_hook.tries == 3
    inbox.rmdir()
    assert not any(rounds(analyst, running, 3, seconds=60))
    assert other_hook.tries == 3
    inbox.mkdir()
    other_hook.is_up = False
    rounds(analyst, running, 3, seconds=60)
    assert "heartbeat has failed" in said(hook)
    assert "t0ps3cret" not in said(hook)


def test_the_command_takes_the_heartbeat_from_the_environment(hook, capsys, monkeypatch):
    monkeypatch.setenv("BEACON_HEARTBEAT_URL", f"http://127.0.0.1:{hook.port}/t0ps3cret")
    assert (beacon(capsys, "watch", "--once")[0], hook.tries) == (0, 1)
    monkeypatch.setenv("BEACON_HEARTBEAT_URL", "t0ps3cret")
    code, _, words = beacon(capsys, "watch", "--once")
    assert code == 2
    assert "BEACON_HEARTBEAT_URL" in words
    assert "t0ps3cret" not in words
