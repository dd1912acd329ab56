"""Against a stand-in for Space-Track on loopback."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from beacon_core import paths
from beacon_core.errors import BeaconError
from beacon_core.events.fleet import Satellite
from beacon_core.store.staging import Staging
from beacon_core.store.watcher_log import Feed, PullOutcome
from beacon_core.watch import spacetrack
from beacon_core.watch.feed import Puller
from beacon_core.watch.spacetrack import Account
from tests.servers import SpaceTrack
from tests.support import beacon, soon, summary, utc
from tests.watch.driving import full, later, said, titles, watch

RATE_LIMIT = json.dumps(
    [{"error": "You've violated your query rate limit. Please refer to our Acceptable Use guidelines"}]
)


def public(number, **changes):
    return json.loads(summary(3e-4, **{"pair": (number, 900)} | changes))[0] | {"CDM_ID": str(1000 + number)}


def puller(analyst, feed=Feed.CDM):
    """A new one each time, as after a restart. Its clock moves while it sleeps."""
    context = analyst.context
    context = type(context)(context.store, type(context.clock)(real=lambda: utc(analyst.time)), context.settings)
    return Puller(context, feed, Account.from_environment(os.environ), lambda seconds: later(analyst, seconds=seconds))


def last_pull(analyst):
    return analyst.context.store.pulls.since(utc("2020-01-01"))[-1]


@pytest.mark.parametrize(("feed", "row", "controller"), [(Feed.CDM, full, "expanded"), (Feed.PUBLIC, public, "basic")])
def test_it_pages_by_id_and_pulls_everything_at_most_every_eight_hours(server, analyst, feed, row, controller):
    server.rows = [row(number) for number in range(1, 11)]
    puller(analyst, feed).pull()
    assert [query["CDM_ID"] for query in server.queries] == [">0", ">1004", ">1008"]
    assert (server.queries[0][f"{controller}spacedata"], server.queries[0]["class"]) == ("query", feed)
    assert len(analyst.messages()) == last_pull(analyst).new_messages == 10

    server.rows.append(row(11))
    later(analyst, hours=7, minutes=59)
    puller(analyst, feed).pull()
    assert (server.logins, len(server.queries)) == (1, 3)
    later(analyst, minutes=1)
    puller(analyst, feed).pull()
    assert (len(analyst.messages()), last_pull(analyst).new_messages) == (11, 1)


def test_a_row_that_appears_late_under_a_lower_id_or_an_older_date_is_not_lost(server, analyst):
    server.rows = [full(1), full(3)]
    puller(analyst).pull()
    server.rows += [full(2), full(4, created="2025-02-27T00:00:00")]
    later(analyst, hours=8)
    puller(analyst).pull()
    assert sorted(analyst.messages()["t_id"]) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("reply", [(200, "[]"), (204, ""), (200, ""), (200, '{"request_metadata": {}, "data": []}')])
def test_nothing_new_is_no_error(server, analyst, reply):
    server.script = [reply]
    puller(analyst).pull()
    assert (last_pull(analyst).outcome, analyst.context.store.imports.records()) == (PullOutcome.DONE, [])


def test_rows_under_data_and_an_expired_session(server, analyst):
    server.script = ["expire", (200, json.dumps({"request_metadata": {}, "data": [full(1)]}))]
    puller(analyst).pull()
    assert (server.logins, len(analyst.messages())) == (2, 1)


@pytest.mark.parametrize(
    ("replies", "outcome"),
    [
        ([(500, RATE_LIMIT)], PullOutcome.RATE_LIMIT),
        ([(200, RATE_LIMIT)], PullOutcome.RATE_LIMIT),
        (
            [(200, json.dumps([{"error": f"no such user {SpaceTrack.IDENTITY}:{SpaceTrack.PASSWORD}"}]))],
            PullOutcome.OUTAGE,
        ),
        ([(503, "down")], PullOutcome.OUTAGE),
        ([(302, "", {"Location": "/elsewhere"})], PullOutcome.OUTAGE),
        ([(200, "<html>Maintenance</html>")], PullOutcome.OUTAGE),
        ([(200, '[{"CDM_ID": "10', {"Content-Length": 999})], PullOutcome.OUTAGE),
        ([(200, '{"status": "ok"}')], PullOutcome.OUTAGE),
        (["hang"], PullOutcome.OUTAGE),
        (["expire", "expire"], PullOutcome.FORBIDDEN),
    ],
    ids=["500", "limit in a 200", "error", "5xx", "redirect", "HTML", "cut", "no list", "hang", "no rights"],
)
def test_a_failure_in_mid_pull_is_recorded_and_is_caught_up(server, analyst, monkeypatch, replies, outcome):
    monkeypatch.setattr(spacetrack, "SILENT_SECONDS", 1.0)
    server.rows, server.script = [full(number) for number in range(1, 7)], [None, *replies]
    with pytest.raises(BeaconError) as failure:
        puller(analyst).pull()
    assert (last_pull(analyst).outcome, len(analyst.messages())) == (outcome, 4)
    written = str(failure.value).encode() + paths.workspace_file().read_bytes()
    assert SpaceTrack.PASSWORD.encode() not in written
    assert SpaceTrack.IDENTITY.encode() not in written

    asked = len(server.queries)
    later(analyst, minutes=14 if outcome is PullOutcome.OUTAGE else 479)
    puller(analyst).pull()
    assert len(server.queries) == asked
    later(analyst, minutes=1)
    puller(analyst).pull()
    assert (
        len(analyst.messages())
        == sum(record.counts.new_messages for record in analyst.context.store.imports.records())
        == 6
    )


@pytest.mark.parametrize("reply", [None, (401, "")])
def test_a_refused_password_is_not_tried_again_but_a_new_one_is(server, analyst, monkeypatch, reply):
    server.login_reply = reply
    monkeypatch.setenv("SPACETRACK_PASSWORD", "wrong")
    with pytest.raises(BeaconError, match="refused the login"):
        puller(analyst).pull()
    later(analyst, hours=23)
    puller(analyst).pull()
    assert server.logins == 1
    server.login_reply = None
    monkeypatch.setenv("SPACETRACK_PASSWORD", server.PASSWORD)
    puller(analyst).pull()
    assert last_pull(analyst).outcome is PullOutcome.DONE


def test_an_outage_before_any_query_costs_only_a_short_pause(server, analyst):
    server.login_reply = (503, "")
    with pytest.raises(BeaconError, match="HTTP 503"):
        puller(analyst).pull()
    assert puller(analyst).next_pull() == utc(analyst.time) + pd.Timedelta(minutes=15)


def test_the_cursor_moves_only_with_the_import(server, analyst, monkeypatch):
    server.rows = [full(1)]
    with monkeypatch.context() as patch, pytest.raises(BeaconError):
        patch.setattr(Staging, "move_cursor", lambda *_: (_ for _ in ()).throw(BeaconError("The disk is full.")))
        puller(analyst).pull()
    assert (len(analyst.messages()), analyst.context.store.pulls.newest_ids(Feed.CDM)) == (0, set())
    later(analyst, hours=8)
    puller(analyst).pull()
    assert len(analyst.messages()) == 1


def test_a_red_is_refreshed_hourly_and_that_moves_no_cursor(server, analyst):
    server.rows = [full(1, 3e-4), full(2)]
    puller(analyst).pull()
    server.rows += [full(300), full(500, 7e-3, created="2025-03-01T06:30:00", pair=(900, 1))]
    for _ in range(5):
        later(analyst, minutes=30)
        puller(analyst).refresh(analyst.queue())
    assert [query.get("SAT1_OBJECT_DESIGNATOR") for query in server.queries] == [None, "1,900", "1,900"]
    assert analyst.queue()["pc"][0] == pytest.approx(7e-3)
    assert analyst.context.store.pulls.newest_ids(Feed.CDM) == {1001, 1002}


def test_requests_stay_under_30_a_minute_and_300_an_hour(server, analyst, monkeypatch):
    monkeypatch.setattr(spacetrack, "PAGE_ROWS", 1)
    monkeypatch.setattr(Puller, "_import", lambda *_: 0)
    server.rows = [{"CDM_ID": number} for number in range(1, 311)]
    puller(analyst).pull()
    times = pd.Series(1, analyst.context.store.pulls.requests_since(utc("2020-01-01")))
    assert len(times) == server.logins + len(server.queries) == 312
    assert times.rolling("60s").sum().max() < 30
    assert times.rolling("1h").sum().max() < 300


def test_only_the_fleets_public_reds_are_refreshed_and_no_other_looks_silent_for_it(server, analyst):
    server.rows = [public(1), public(2)]
    puller(analyst, Feed.PUBLIC).pull()
    server.rows.append(public(3, pair=(1, 900), created="2025-03-01T06:30:00"))
    later(analyst, hours=1)
    puller(analyst, Feed.PUBLIC).refresh(analyst.queue())
    assert len(server.queries) == 1

    analyst.context.save_fleet((Satellite("1"),))
    puller(analyst, Feed.PUBLIC).refresh(analyst.queue())
    assert [query.get("SAT_1_ID") for query in server.queries] == [None, "1,900"]
    assert (len(analyst.messages()), analyst.queue()["silence_hours"].max()) == (3, 0)
    server.rows.append(public(4, created="2025-03-01T07:00:00"))
    later(analyst, hours=7)
    puller(analyst, Feed.PUBLIC).pull()
    assert analyst.queue().set_index("t_id")["silence_hours"].to_dict() == {"1": 0.5, "2": 7, "4": 0}


def test_the_first_pull_leaves_out_events_that_are_long_past(server, analyst):
    past = [full(number, created="2025-02-01T00:00:00", tca="2025-02-03T00:00:00") for number in range(1, 9)]
    server.rows, server.script = [*past, *(full(number) for number in range(9, 15))], [None, (503, "")]
    with pytest.raises(BeaconError):
        puller(analyst).pull()
    assert (len(analyst.queue()), server.queries[0]["TCA"]) == (4, ">2025-02-28T06:00:00")
    later(analyst, hours=8)
    puller(analyst).pull()
    assert len(analyst.messages()) == 6
    assert "TCA" not in server.queries[-1]


def test_an_outage_is_tried_again_at_doubling_pauses_and_alerts_once_at_its_second_failure(server, analyst, hook):
    server.rows, feed = [full(1, 3e-4, tca="2025-03-07T00:00:00")], (Feed.CDM, Account.from_environment(os.environ))
    assert watch(analyst, hook, feed=feed)
    server.script, pauses, alerts = [(502, "")] * 99, [], []
    for _ in range(9):
        analyst.time = str(puller(analyst).next_pull().tz_localize(None))
        assert not watch(analyst, hook, feed=feed)
        pauses.append((puller(analyst).next_pull() - utc(analyst.time)) / pd.Timedelta(minutes=1))
        alerts.append(len(hook.posts))
    assert pauses == [15, 30, 60, 120, 240, 480, 480, 480, 480]
    assert alerts == [1] + [2] * 8
    assert "The full pull of cdm has failed" in said(hook)

    server.script = []
    later(analyst, hours=8)
    server.rows.append(full(2, created=analyst.time, tca="2025-03-07T00:00:00"))
    assert watch(analyst, hook, feed=feed)
    assert (titles(hook), analyst.handover().alarms[1:]) == (["New red", "Feed failing"], [])


def test_a_watcher_that_starts_after_a_long_stop_pulls_before_it_judges_silence(server, analyst, hook):
    for number in (1, 2):
        server.rows.append(full(number, created=analyst.time))
        assert watch(analyst, hook, feed=(Feed.CDM, Account.from_environment(os.environ)))
        later(analyst, hours=20)
    assert hook.posts == []


@pytest.mark.parametrize("failing", ["login", "query"])
def test_once_fails_while_it_is_pausing(server, capsys, failing):
    server.login_reply, server.script = (503, "") if failing == "login" else None, [(503, "")]
    for _ in range(2):
        code, _, log = beacon(capsys, "watch", "--feed", "cdm", "--once")
        assert code == 2
        assert "HTTP 503" in log
        assert server.logins == 1


def test_a_kill_in_mid_pull_loses_nothing_and_a_second_process_asks_nothing(server, analyst, capsys):
    server.rows = [full(number, created=soon(hours=-1), tca=soon(days=3)) for number in range(1, 7)]
    server.script = [None, "hang"]
    script = (
        "from beacon_core.watch import spacetrack as s; s.PAGE_ROWS = 4; from beacon_core.cli.main import main; main()"
    )
    watcher = subprocess.Popen([sys.executable, "-c", script, "watch", "--feed", "cdm"], stderr=subprocess.DEVNULL)
    assert server.reached.wait(120)
    watcher.kill()
    watcher.wait()

    code, _, log = beacon(capsys, "watch", "--feed", "cdm", "--once")
    assert code == 2
    assert len(server.queries) == 2
    assert "The next pull of cdm is allowed from" in log
    assert len(analyst.messages()) == 4
    analyst.time = soon(hours=8, minutes=1)
    puller(analyst).pull()
    assert len(analyst.messages()) == 6


def test_the_command_logs_a_failure_without_a_secret(server, capsys, monkeypatch):
    monkeypatch.setenv("SPACETRACK_PASSWORD", "hunter2")
    code, out, log = beacon(capsys, "watch", "--feed", "cdm_public", "--once")
    assert code == 2
    assert "refused the login" in log
    assert "hunter2" not in out + log
    assert server.IDENTITY not in log


def test_without_an_account_it_says_how_to_get_one(capsys, monkeypatch):
    monkeypatch.delenv("SPACETRACK_PASSWORD", raising=False)
    code, _, message = beacon(capsys, "watch", "--feed", "cdm_public", "--once")
    assert code == 2
    assert "free account" in message


@pytest.mark.parametrize(("hours_late", "alerts"), [(0, ["Quiet feed"]), (1, [])])
def test_a_feed_that_has_come_late_may_be_silent_for_four_hours_more(server, analyst, hook, hours_late, alerts):
    feed = (Feed.CDM, Account.from_environment(os.environ))
    watch(analyst, hook, feed=feed)
    server.rows = [full(1, created=f"2025-03-01T0{6 - hours_late}:30:00"), full(2, created="2025-03-01T09:00:00")]
    for _ in range(2):
        later(analyst, hours=8)
        watch(analyst, hook, feed=feed)
    assert titles(hook) == alerts
