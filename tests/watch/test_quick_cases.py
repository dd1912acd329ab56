"""The everyday ways in which an alert could be false, late or missing. These run with the quick tests."""

import os
import shutil

import pandas as pd

from beacon_core import paths
from beacon_core.service.context import restore_workspace
from beacon_core.store.watcher_log import Feed
from beacon_core.watch.spacetrack import Account
from tests.support import cdm, zipped
from tests.watch.driving import full, later, rounds, said, titles, watch, watcher


def test_a_destination_that_is_set_later_is_told_only_what_still_stands(analyst, hook):
    analyst.receive(cdm(3e-4))
    analyst.decide("escalate")
    assert watch(analyst)
    later(analyst, days=60)
    analyst.receive(cdm(1e-9, "2025-04-30T05:00:00", "2025-05-03T00:00:00"))
    assert watch(analyst, hook)
    assert hook.posts == []


def test_a_restore_from_before_a_decision_alerts_again(analyst, hook, tmp_path):
    analyst.receive(cdm(3e-4))
    running = watcher(analyst, hook)
    running.run_once()
    analyst.context.store.back_up(tmp_path / "backup.sqlite")
    analyst.decide("dismiss")
    restore_workspace(tmp_path / "backup.sqlite", analyst.context.clock)
    assert rounds(analyst, running, 2) == [True, True]
    assert titles(hook) == ["New red", "New red"]


def test_one_502_holds_a_red_back_for_a_quarter_of_an_hour(server, analyst, hook):
    server.rows, server.script = [full(1, 3e-4)], [(502, "")]
    running = watcher(analyst, hook, feed=(Feed.CDM, Account.from_environment(os.environ)))
    assert rounds(analyst, running, 2, seconds=900) == [False, True]
    assert titles(hook) == ["New red"]


def test_silence_is_judged_at_a_pull_and_a_dead_watcher_is_not_calm(server, analyst, hook):
    running = watcher(analyst, hook, feed=(Feed.CDM, Account.from_environment(os.environ)))
    for number in range(3):
        server.rows.append(full(number + 1, created=str(pd.Timestamp(analyst.time) - pd.Timedelta(hours=5))))
        assert rounds(analyst, running, 2, seconds=7.9 * 3600) == [True, True]
        later(analyst, hours=-7.8)
    assert (hook.posts, analyst.handover().alarms) == ([], [])
    later(analyst, hours=4)
    assert "check that the watcher runs" in analyst.handover().alarms[0].words
    rounds(analyst, running, 3, seconds=8 * 3600)
    assert titles(hook) == ["Quiet feed"]


def test_a_workspace_that_is_deleted_under_the_watcher_alerts_once(analyst, hook):
    analyst.receive(cdm(1e-9))
    running = watcher(analyst, hook)
    running.run_once()
    shutil.rmtree(paths.home())
    analyst.receive(cdm(1e-9, pair=(1, 2)))
    rounds(analyst, running, 3)
    assert titles(hook) == ["Import problem"]
    assert "was deleted" in said(hook)


def test_a_zip_that_arrives_in_parts_has_no_alarm_once_it_is_whole(analyst, hook, inbox):
    whole = zipped({f"{number}.kvn": cdm(1e-9, pair=(1, number)) for number in range(2, 9)})
    for quarters in (1, 2, 3, 4):
        (inbox / "day.zip").write_bytes(whole[: len(whole) * quarters // 4])
        watch(analyst, hook, inbox=inbox)
    assert (titles(hook), analyst.alarms(), len(analyst.queue())) == (["Import problem"], [], 7)
    assert "day.zip" in said(hook)


def test_an_old_bad_row_in_a_growing_log_alerts_once(analyst, hook, inbox):
    log = "t_id,c_id,created,tca,pc\n1,5,2025-03-01T01:00:00,TBD,1e-9\n"
    for number in (6, 7, 8):
        log += f"1,{number},2025-03-01T01:00:00,2025-03-04T12:00:00,1e-9\n"
        (inbox / "log.csv").write_text(log)
        watch(analyst, hook, inbox=inbox)
    assert titles(hook) == ["Import problem"]


def test_a_pull_that_fails_and_has_used_its_8_hours_alerts_at_once(server, analyst, hook):
    server.script = [(500, "You've violated your query rate limit")]
    watch(analyst, hook, feed=(Feed.CDM, Account.from_environment(os.environ)))
    assert titles(hook) == ["Feed failing"]


def test_a_failing_destination_that_is_removed_alarms_no_more(analyst, hook, other_hook):
    analyst.receive(cdm(3e-4))
    other_hook.is_up = False
    rounds(analyst, watcher(analyst, hook, other_hook), 2, seconds=60)
    assert "UNDELIVERED" in analyst.alarms()
    watch(analyst, hook)
    assert "UNDELIVERED" not in analyst.alarms()
