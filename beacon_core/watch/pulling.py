"""Pull from Space-Track into the workspace, within its limits."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pandas as pd

from beacon_core.desk.desk import Desk
from beacon_core.desk.imports.importing import ImportOptions
from beacon_core.errors import BeaconError, explain
from beacon_core.events.identity import WINDOW
from beacon_core.readers.sources import Source
from beacon_core.store.pulls import Page
from beacon_core.triage.alerts import is_followed_closely
from beacon_core.triage.pulls import Feed, Outcome, Pull
from beacon_core.triage.settings import Band
from beacon_core.watch import limits, spacetrack
from beacon_core.watch.spacetrack import Account, Client, FeedError
from beacon_core.words import counted, time_words

log = logging.getLogger("beacon")
# The rest of the hour's requests are kept for a pull of everything.
MOST_REFRESHES = 200
_JUST_PAST = pd.Timedelta(days=1)


@dataclass
class _Attempt:
    new_messages: int = 0


@dataclass(frozen=True)
class Puller:
    """One process at a time talks to Space-Track. It reads what the others did before it asks anything."""

    desk: Desk
    feed: Feed
    account: Account
    sleep: Callable[[float], None] = time.sleep

    def next_pull(self) -> pd.Timestamp:
        return limits.next_full_pull(self._recent(), self.feed, limits.login_mark(self.account))

    def pull(self) -> None:
        """All that is new, if a pull is due. Each page is imported as it comes, and moves the cursor with it."""
        with self.desk.store.lock("feed"):
            if self.next_pull() > self._now():
                return
            with closing(self._client()) as client, self._attempt(client, "", log_in=True) as attempt:
                known = self.desk.store.pulls.newest_ids(self.feed)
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
            log.info("Pulled %s: %s.", self.feed, counted(attempt.new_messages, "new message"))

    def refresh(self, queue: pd.DataFrame) -> None:
        """Ask again for each of the user's own reds that is due, the soonest first."""
        with self.desk.store.lock("feed"):
            due = self._due_reds(queue)
            if not due:
                return
            with closing(self._client()) as client:
                for place, red in enumerate(due):
                    with self._attempt(client, red["event_id"], log_in=place == 0) as attempt:
                        rows = client.event(self.feed, (int(red["t_id"]), int(red["c_id"])), red["tca"], WINDOW)
                        attempt.new_messages = self._import(rows, None)
            log.info("Refreshed %s from %s.", counted(len(due), "red event"), self.feed)

    def trouble(self) -> str:
        """Return why the feed is pausing after a failure, or nothing if it is not."""
        with self.desk.store.lock("feed"):  # another process's pull is unfinished until it lets go
            pulls = self._recent()
        own = [pull for pull in pulls if pull.feed is self.feed]
        failed = [pull for pull in own if not pull.event_id][-1:]
        if limits.paused_until(pulls, self.feed, limits.login_mark(self.account)) > self._now():
            failed += [pull for pull in pulls if pull.outcome in limits.PAUSES][-1:]
        for pull in failed:
            if pull.outcome is not Outcome.DONE:
                return f"Pausing after the pull at {time_words(pull.started)}. {pull.detail or 'It was stopped.'}"
        return ""

    def _due_reds(self, queue: pd.DataFrame) -> list[dict]:
        pulls, now = self._recent(), self._now()
        if limits.paused_until(pulls, self.feed, limits.login_mark(self.account)) > now:
            return []
        numbered = queue["t_id"].str.fullmatch(r"[0-9]{1,9}") & queue["c_id"].str.fullmatch(r"[0-9]{1,9}")
        of_this_feed = queue["only_summaries"] == (self.feed is Feed.PUBLIC)
        reds = queue[
            (queue["band"] == Band.RED) & (queue["tca"] > now) & numbered & of_this_feed & is_followed_closely(queue)
        ]
        reds = reds.sort_values("tca")[["event_id", "t_id", "c_id", "tca"]].to_dict("records")
        due = [red for red in reds if limits.next_refresh(pulls, self.feed, red["event_id"]) <= now]
        room = MOST_REFRESHES - sum(bool(pull.event_id) and pull.started > now - limits.EVENT_EVERY for pull in pulls)
        return due[: max(room, 0)]

    @contextmanager
    def _attempt(self, client: Client, event_id: str, *, log_in: bool) -> Iterator[_Attempt]:
        pulls, attempt = self.desk.store.pulls, _Attempt()
        number = pulls.begin(self.feed, event_id, self._now())
        try:
            if log_in:
                client.log_in()
            self._wait_for_room()
            pulls.mark_asked(number, self._now())
            yield attempt
        except Exception as error:
            outcome = error.outcome if isinstance(error, FeedError) else Outcome.NOT_IMPORTED
            mark = limits.login_mark(self.account) if outcome is Outcome.REFUSED else None
            pulls.finish(number, outcome, attempt.new_messages, explain(error), mark)
            if isinstance(error, BeaconError | OSError):
                raise FeedError(outcome, explain(error)) from None
            raise
        pulls.finish(number, Outcome.DONE, attempt.new_messages)

    def _import(self, rows: list[dict], page: Page | None) -> int:
        if not rows:
            return 0
        name = f"Space-Track {self.feed} at {self._now():%Y-%m-%d %H:%M}"
        # As if from a folder, so that an import that was undone does not come back.
        source = Source(name, json.dumps(rows).encode(), in_folder=True)
        report = self.desk.import_files([source], ImportOptions(page=page, is_refresh=page is None))
        if report.tally.skipped:
            log.warning(
                "Skipped %s of %s; see `beacon import --list`.", counted(report.tally.skipped, "row"), self.feed
            )
        return report.tally.new_messages

    def _client(self) -> Client:
        def before_request() -> None:
            self._wait_for_room()
            self.desk.store.pulls.note_request(self._now())

        return Client(self.account, before_request)

    def _wait_for_room(self) -> None:
        now = self._now()
        wait = limits.wait_before_request(self.desk.store.pulls.requests_since(now - limits.EVENT_EVERY), now)
        if wait > pd.Timedelta(0):
            log.info("Waiting %.0f s, to keep within Space-Track's limits.", wait.total_seconds())
            self.sleep(wait.total_seconds())

    def _recent(self) -> list[Pull]:
        return self.desk.store.pulls.since(self._now() - limits.LOOK_BACK)

    def _now(self) -> pd.Timestamp:
        return self.desk.clock.real()
