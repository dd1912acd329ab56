"""A month on a moved clock: the public record through the stand-in feed, and a log that grows in the inbox."""

import os
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from beacon_core import paths
from beacon_core.events.fleet import Satellite
from beacon_core.service.context import restore_workspace
from beacon_core.store.watcher_log import Feed
from beacon_core.triage.alarms import FeedState, feed_alarms
from beacon_core.watch import spacetrack
from beacon_core.watch.spacetrack import Account
from tests.support import utc
from tests.watch.driving import watcher

START, HOUR = pd.Timestamp("2025-06-01"), pd.Timedelta(hours=1)
REPEATS = {"Red has risen", "Red near its deadline"}


@pytest.fixture(scope="module")
def record(reference):
    rows = pd.read_csv(reference / "public" / "cdm_public_history.csv.gz", dtype=str)
    return rows.assign(written=pd.to_datetime(rows["CREATED"], format="mixed")).sort_values("written")


class Desk:
    """Runs the rounds that matter: at each pull, just before it, and whenever the log grows."""

    def __init__(self, record, analyst, server, inbox, *destinations):
        month = record[record["written"].between(START, START + 30 * 24 * HOUR)]
        # A row gets its id when it appears, up to 4 hours late. On two days of three, all are as late as that.
        lag = np.where(month["written"].dt.day % 3, 4, np.random.default_rng(0).uniform(0, 4, len(month)))
        month = month.assign(appears=month["written"] + pd.to_timedelta(lag, "h")).sort_values("appears")
        self.rows = month.assign(CDM_ID=[str(number) for number in range(1, len(month) + 1)])
        self.fleet = tuple(map(Satellite, month["SAT_1_ID"].drop_duplicates()[::20]))
        self.analyst, self.server, self.inbox, self.hook = analyst, server, inbox, destinations[0]
        self.now = analyst.time = START + 6 * HOUR
        analyst.context.save_fleet(self.fleet)
        feed = (Feed.PUBLIC, Account.from_environment(os.environ))
        self.watcher = watcher(analyst, *destinations, inbox=inbox, feed=feed, wait_s=5)
        self.log, self.log_grows = ["t_id,c_id,created,tca,pc\n"], self.now
        self.known, self.alerts, self.full_pulls = {}, [], []

    def run_until(self, day):
        while self.now < START + day * 24 * HOUR:
            self.round()
            pull = self.watcher._next_pull.tz_localize(None)
            self.now = self.analyst.time = min(
                each for each in (pull - HOUR / 6, pull, self.log_grows) if each > self.now
            )

    def round(self):
        visible = self.rows[self.rows["appears"] <= self.now]
        self.server.rows = (
            visible.tail(1500).drop(columns=["written", "appears"]).replace(np.nan, None).to_dict("records")
        )
        if self.now >= self.log_grows:
            self.grow_the_log()
        posts, queries, was_down = len(self.hook.posts), len(self.server.queries), bool(self.server.script)
        self.watcher.run_once()
        if not was_down and any("CDM_ID" in query for query in self.server.queries[queries:]):
            self.full_pulls.append(self.now)
            self.note_reds_among(visible)
        for post in self.hook.posts[posts:]:
            events = iter(post["events"])
            for entry in post["message"].split("\n\n"):
                event = next(events) if "/event?" in entry else None
                self.alerts.append((entry.partition(".")[0], event, self.now))

    def grow_the_log(self):
        number, is_red, tca = 900_000 + len(self.log), len(self.log) % 10 == 0, self.now + 72 * HOUR
        self.log.append(f"900000,{number},{self.now},{tca},{3e-4 if is_red else 1e-9}\n")
        (self.inbox / "log.csv").write_text("".join(self.log))
        self.log_grows += 13 * HOUR
        if is_red:
            self.known[frozenset(("900000", str(number))), tca.round("h")] = self.now

    def note_reds_among(self, visible):
        """From the rows alone, and not from BEACON: the fleet's reds that this pull could have brought."""
        ours = [satellite.number for satellite in self.fleet]
        reds = visible[(visible["SAT_1_ID"].isin(ours) | visible["SAT_2_ID"].isin(ours))]
        for red in reds[reds["PC"].astype(float) >= 1e-4].itertuples():
            if pd.Timestamp(red.TCA) > self.now:
                self.known.setdefault(
                    (frozenset((red.SAT_1_ID, red.SAT_2_ID)), pd.Timestamp(red.TCA).round("h")), self.now
                )

    def new_reds(self):
        """When each red was announced."""
        found = {}
        for headline, event, at in self.alerts:
            if headline == "New red":
                key = frozenset(each["id"] for each in event["objects"]), pd.Timestamp(event["tca"][:-1]).round("h")
                found.setdefault(key, []).append(at)
        return found

    def late_reds(self):
        announced = self.new_reds()
        return [red for red, at in self.known.items() if red not in announced or announced[red][0] > at + HOUR / 2]

    def faults(self):
        return Counter(headline for headline, _, _ in self.alerts if headline not in {"New red", *REPEATS})


@pytest.fixture(autouse=True)
def real_pages(server, monkeypatch):
    monkeypatch.setattr(spacetrack, "PAGE_ROWS", 1000)
    monkeypatch.setattr("beacon_core.watch.feed._wait_before_request", lambda *_: pd.Timedelta(0))


def test_a_month_of_a_healthy_desk_sends_no_false_alert(record, analyst, server, inbox, hook):
    desk = Desk(record, analyst, server, inbox, hook)
    desk.run_until(30)
    print(f"{len(desk.rows)} rows, {len(desk.full_pulls)} pulls, {len(desk.known)} reds, {len(desk.alerts)} alerts")
    assert len(desk.known) > 15
    assert desk.faults() == {}
    assert desk.late_reds() == []
    assert {red: len(times) for red, times in desk.new_reds().items()} == dict.fromkeys(desk.known, 1)
    assert set(np.diff(desk.full_pulls)) == {8 * HOUR}


def test_in_a_month_with_faults_each_alerts_once(
    record, analyst, server, inbox, hook, other_hook, tmp_path, monkeypatch
):
    monkeypatch.setattr("beacon_core.watch.destinations.ANSWER_SECONDS", 0.5)
    desk, expected = Desk(record, analyst, server, inbox, hook, other_hook.url + "?rto=0.5"), Counter()

    def outage(until_day):
        server.script = [(502, "")] * 999
        desk.run_until(until_day)
        server.script = []

    def check(day, headline):
        desk.run_until(day)
        expected[headline] += 1
        assert desk.faults() == expected

    desk.run_until(3)
    outage(3.5)
    check(6, "Feed failing")
    outage(7.5)
    check(10, "Feed failing")
    other_hook.answers.clear()
    desk.run_until(14)
    other_hook.answers.set()
    check(16, "Alerts failing")
    assert {len(times) for times in desk.new_reds().values()} == {1}

    analyst.context.store.back_up(tmp_path / "backup.sqlite")
    desk.run_until(16.4)
    restore_workspace(tmp_path / "backup.sqlite", analyst.context.clock)
    check(23, "Import problem")
    shutil.rmtree(paths.home())
    analyst.context.save_fleet(desk.fleet)
    check(30, "Import problem")
    assert desk.late_reds() == []
    # A restore and a deletion each forget what was told, so a red that stood then is announced once more.
    assert {len(times) for times in desk.new_reds().values()} <= {1, 2}
    assert min(np.diff(desk.full_pulls)) >= 8 * HOUR


@pytest.mark.parametrize("lag_hours", [0, 4])
def test_on_the_whole_record_a_quiet_feed_alarms_only_in_a_real_gap(record, lag_hours):
    written = pd.DatetimeIndex(record["written"].unique(), tz="UTC")
    gap_after, alarmed = pd.Series(written.diff()[1:], written[:-1]), set()
    for pulled in pd.date_range(utc("2024-12-06 02:00"), written[-1], freq="8h"):
        fresh = written[written.searchsorted(pulled - lag_hours * HOUR, "right") - 1]
        if feed_alarms(FeedState(fresh, pulled, pulled, lag_hours > 0), pulled + 7.9 * HOUR):
            alarmed.add(fresh)
    print(f"{len(alarmed)} alarms in {(gap_after > 12 * HOUR).sum()} gaps")
    assert alarmed
    assert (gap_after[list(alarmed)] > 12 * HOUR).all()
