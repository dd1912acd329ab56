"""Pull messages from Space-Track into the workspace, within its limits.

Space-Track suspends an account that asks too often. The functions here work out from the stored record of pulls when
the next request is allowed, and `Puller` makes the requests through `spacetrack.Client`.
"""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import takewhile

import pandas as pd

from beacon_core.errors import BeaconError, describe_error
from beacon_core.events.identity import TCA_WINDOW
from beacon_core.formatting import format_count, format_time
from beacon_core.readers.sources import Source
from beacon_core.service.context import Context
from beacon_core.service.imports.importing import ImportOptions
from beacon_core.store.watcher_log import Feed, Page, Pull, PullOutcome
from beacon_core.triage.settings import Band
from beacon_core.watch import spacetrack
from beacon_core.watch.alerts import gets_alerts
from beacon_core.watch.spacetrack import Account, Client, FeedError

_FULL_PULL_EVERY, _EVENT_EVERY = pd.Timedelta(hours=8), pd.Timedelta(hours=1)
# Space-Track allows under 30 a minute and 300 an hour. The rest is left for a person who uses the same account.
_MAX_REQUESTS = {pd.Timedelta(minutes=1): 25, pd.Timedelta(hours=1): 270}
# After each of these, nothing is asked for a while.
_PAUSES = {
    PullOutcome.UNFINISHED: pd.Timedelta(minutes=15),
    PullOutcome.OUTAGE: pd.Timedelta(minutes=15),
    PullOutcome.RATE_LIMIT: pd.Timedelta(hours=1),
    PullOutcome.FORBIDDEN: _FULL_PULL_EVERY,
    PullOutcome.REFUSED: pd.Timedelta(days=1),
}
# Long enough to hold a run of outages whose pause has doubled to the longest.
_LOOK_BACK = pd.Timedelta(days=3)
_LONG_AGO = pd.Timestamp(0, tz="UTC")

_log = logging.getLogger("beacon")
# The rest of the hour's requests are kept for a pull of everything.
_MAX_REFRESHES = 200
_JUST_PAST = pd.Timedelta(days=1)


@dataclass
class _Attempt:
    new_messages: int = 0


@dataclass(frozen=True)
class Puller:
    """Pulls one feed. It takes a lock and reads the record of pulls first, so several processes share the limits."""

    context: Context
    feed: Feed
    account: Account
    sleep: Callable[[float], None] = time.sleep

    def next_pull(self) -> pd.Timestamp:
        return next_full_pull(self._recent(), self.feed, _login_hash(self.account))

    def pull(self) -> None:
        """Import all that is new, if a full pull is due. Each page is imported as it comes, so a failure loses none."""
        with self.context.store.lock("feed"):
            if self.next_pull() > self._now():
                return
            with closing(self._client()) as client, self._attempt(client, "", log_in=True) as attempt:
                known = self.context.store.pulls.newest_ids(self.feed)
                after = max(min(known, default=0) - 1, 0)
                # Space-Track gives the oldest first, so weeks of past events would come before any open one.
                tca_after = None if known else self._now() - _JUST_PAST
                while True:
                    rows = client.page_after(self.feed, after, tca_after)
                    ids = tuple(int(row["CDM_ID"]) for row in rows)
                    fresh = [row for row, cdm_id in zip(rows, ids, strict=True) if cdm_id not in known]
                    attempt.new_messages += self._import(fresh, Page(self.feed, ids))
                    if len(rows) < spacetrack.PAGE_ROWS or max(ids) <= after:
                        break
                    after = max(ids)
            _log.info("Pulled %s: %s.", self.feed, format_count(attempt.new_messages, "new message"))

    def refresh(self, queue: pd.DataFrame) -> None:
        """Ask again for each of the user's own reds that is due, the soonest first."""
        with self.context.store.lock("feed"):
            due = self._due_reds(queue)
            if not due:
                return
            with closing(self._client()) as client:
                for place, red in enumerate(due):
                    with self._attempt(client, red["event_id"], log_in=place == 0) as attempt:
                        rows = client.event(self.feed, (int(red["t_id"]), int(red["c_id"])), red["tca"], TCA_WINDOW)
                        attempt.new_messages = self._import(rows, None)
            _log.info("Refreshed %s from %s.", format_count(len(due), "red event"), self.feed)

    def why_paused(self) -> str:
        """Return why the feed is pausing after a failure, or "" if it is not."""
        with self.context.store.lock("feed"):  # another process's pull is unfinished until it lets go
            pulls = self._recent()
        own = [pull for pull in pulls if pull.feed is self.feed]
        failed = [pull for pull in own if not pull.event_id][-1:]
        if _paused_until(pulls, self.feed, _login_hash(self.account)) > self._now():
            failed += [pull for pull in pulls if pull.outcome in _PAUSES][-1:]
        for pull in failed:
            if pull.outcome is not PullOutcome.DONE:
                return f"Pausing after the pull at {format_time(pull.started)}. {pull.detail or 'It was stopped.'}"
        return ""

    def _due_reds(self, queue: pd.DataFrame) -> list[dict]:
        pulls, now = self._recent(), self._now()
        if _paused_until(pulls, self.feed, _login_hash(self.account)) > now:
            return []
        numbered = queue["t_id"].str.fullmatch(r"[0-9]{1,9}") & queue["c_id"].str.fullmatch(r"[0-9]{1,9}")
        of_this_feed = queue["only_summaries"] == (self.feed is Feed.PUBLIC)
        reds = queue[(queue["band"] == Band.RED) & (queue["tca"] > now) & numbered & of_this_feed & gets_alerts(queue)]
        reds = reds.sort_values("tca")[["event_id", "t_id", "c_id", "tca"]].to_dict("records")
        due = [red for red in reds if _next_refresh(pulls, self.feed, red["event_id"]) <= now]
        room = _MAX_REFRESHES - sum(bool(pull.event_id) and pull.started > now - _EVENT_EVERY for pull in pulls)
        return due[: max(room, 0)]

    @contextmanager
    def _attempt(self, client: Client, event_id: str, *, log_in: bool) -> Iterator[_Attempt]:
        """Record one pull and its outcome. `event_id` is "" for a full pull. An expected error becomes a FeedError."""
        pulls, attempt = self.context.store.pulls, _Attempt()
        number = pulls.begin(self.feed, event_id, self._now())
        try:
            if log_in:
                client.log_in()
            self._wait_for_room()
            pulls.mark_asked(number, self._now())
            yield attempt
        except Exception as error:
            outcome = error.outcome if isinstance(error, FeedError) else PullOutcome.NOT_IMPORTED
            mark = _login_hash(self.account) if outcome is PullOutcome.REFUSED else None
            pulls.finish(number, outcome, attempt.new_messages, describe_error(error), mark)
            if isinstance(error, BeaconError | OSError):
                raise FeedError(outcome, describe_error(error)) from None
            raise
        pulls.finish(number, PullOutcome.DONE, attempt.new_messages)

    def _import(self, rows: list[dict], page: Page | None) -> int:
        if not rows:
            return 0
        name = f"Space-Track {self.feed} at {self._now():%Y-%m-%d %H:%M}"
        # As if from a folder, so that an import that was undone does not come back.
        source = Source(name, json.dumps(rows).encode(), in_folder=True)
        report = self.context.import_files([source], ImportOptions(page=page, is_refresh=page is None))
        if report.counts.skipped:
            skipped = format_count(report.counts.skipped, "row")
            _log.warning("Skipped %s of %s; see `beacon import --list`.", skipped, self.feed)
        return report.counts.new_messages

    def _client(self) -> Client:
        def before_request() -> None:
            self._wait_for_room()
            self.context.store.pulls.record_request(self._now())

        return Client(self.account, before_request)

    def _wait_for_room(self) -> None:
        now = self._now()
        wait = _wait_before_request(self.context.store.pulls.requests_since(now - _EVENT_EVERY), now)
        if wait > pd.Timedelta(0):
            _log.info("Waiting %.0f s, to keep within Space-Track's limits.", wait.total_seconds())
            self.sleep(wait.total_seconds())

    def _recent(self) -> list[Pull]:
        return self.context.store.pulls.since(self._now() - _LOOK_BACK)

    def _now(self) -> pd.Timestamp:
        return self.context.clock.real()


def next_full_pull(pulls: list[Pull], feed: Feed, mark: int | None) -> pd.Timestamp:
    """Return when all that is new may next be pulled. The pause after an outage doubles with each one in a row."""
    full = [pull for pull in pulls if pull.feed is feed and not pull.event_id]
    earliest = [pull.started + _FULL_PULL_EVERY for pull in full if pull.has_used_its_turn]
    if outages := list(takewhile(lambda pull: pull.outcome is PullOutcome.OUTAGE, reversed(full))):
        doublings = min(len(outages) - 1, 10)
        earliest.append(outages[0].started + min(_PAUSES[PullOutcome.OUTAGE] * 2**doublings, _FULL_PULL_EVERY))
    return max([*earliest, _paused_until(pulls, feed, mark)])


def _login_hash(account: Account) -> int:
    """Return a one-byte hash: enough to notice that a refused login has changed, and too little to give it away."""
    login = f"{account.identity}\n{account.password}".encode(errors="replace")
    return hashlib.scrypt(login, salt=b"beacon", n=2**12, r=8, p=1, dklen=1)[0]


def _paused_until(pulls: list[Pull], feed: Feed, mark: int | None) -> pd.Timestamp:
    """Return when the pauses after failed pulls end. `mark` is the present login's hash, or None for any login.

    A refused login pauses only that login, and a lack of rights pauses only that feed.
    """
    ends = [_LONG_AGO]
    for pull in pulls:
        other_login = pull.outcome is PullOutcome.REFUSED and mark not in (None, pull.login_mark)
        other_feed = pull.outcome is PullOutcome.FORBIDDEN and pull.feed is not feed
        if pull.outcome in _PAUSES and not (other_login or other_feed):
            ends.append(pull.started + _PAUSES[pull.outcome])
    return max(ends)


def _next_refresh(pulls: list[Pull], feed: Feed, event_id: str) -> pd.Timestamp:
    """Return when one event may next be pulled. A full pull counts as a pull of every event."""
    attempts = [
        pull.started
        for pull in pulls
        if pull.feed is feed and pull.has_used_its_turn and pull.event_id in ("", event_id)
    ]
    return max(attempts, default=_LONG_AGO) + _EVENT_EVERY


def _wait_before_request(requests: list[pd.Timestamp], now: pd.Timestamp) -> pd.Timedelta:
    """Return how long to wait to keep within the rate limits. `requests` are the times of earlier ones, in order."""
    free_at = [requests[-most] + span for span, most in _MAX_REQUESTS.items() if len(requests) >= most]
    return max([now, *free_at]) - now
