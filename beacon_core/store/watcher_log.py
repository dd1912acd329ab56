"""The watcher's records: its pulls from Space-Track (`PullLog`), and its other failing work (`FailureLog`).

Every process reads the same records, so Space-Track's rate limits are kept across processes and restarts.
"""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from beacon_core.store.connection import transaction
from beacon_core.store.rows import StorePart, as_time, microseconds
from beacon_core.triage.alarms import FAILURE_EXPIRY, AlarmKind, Failure

# Ids may not appear strictly in order, so each pull asks again from this many rows back.
OVERLAP_ROWS = 100
_COLUMNS = "id, feed, event_id, started, outcome, asked, new_messages, detail, login_mark"
PULL_HISTORY = pd.Timedelta(days=30)


class Feed(StrEnum):
    """A Space-Track request class: an operator's own CDMs, or the public summaries."""

    CDM = "cdm"
    PUBLIC = "cdm_public"


class PullOutcome(StrEnum):
    """How a pull ended. The values are stored. A pull that was killed stays unfinished."""

    UNFINISHED = "unfinished"
    DONE = "done"
    OUTAGE = "outage"
    RATE_LIMIT = "rate limit"
    REFUSED = "login refused"
    FORBIDDEN = "no rights"
    NOT_IMPORTED = "not imported"


@dataclass(frozen=True)
class Pull:
    """One attempt to fetch messages.

    `event_id` is empty for a full pull, and names the event for a refresh. `asked` is true if a query for messages may
    have been sent.
    """

    number: int
    feed: Feed
    event_id: str
    started: pd.Timestamp
    outcome: PullOutcome
    asked: bool
    new_messages: int
    detail: str
    login_mark: int | None

    @property
    def has_used_its_turn(self) -> bool:
        """Whether it counts toward Space-Track's 8 hours or its hour. A full pull that met an outage does not."""
        return self.asked and (bool(self.event_id) or self.outcome is not PullOutcome.OUTAGE)


@dataclass(frozen=True)
class Page:
    """The CDM ids in one reply of a feed."""

    feed: Feed
    cdm_ids: tuple[int, ...]


class PullLog(StorePart):
    def since(self, start: pd.Timestamp) -> list[Pull]:
        """Return the pulls that started at or after a time, oldest first."""
        rows = self._rows(f"SELECT {_COLUMNS} FROM pulls WHERE started >= ? ORDER BY id", microseconds(start))
        return [
            Pull(number, Feed(feed), event_id, as_time(started), PullOutcome(outcome), bool(asked), *rest)
            for number, feed, event_id, started, outcome, asked, *rest in rows
        ]

    def failures(self, now: pd.Timestamp) -> list[Failure]:
        """Return each feed's present run of failed pulls."""
        return pull_failures(self.since(now - PULL_HISTORY))

    def begin(self, feed: Feed, event_id: str, now: pd.Timestamp) -> int:
        """Record the start of a pull, and return its number. Old pulls are deleted."""
        with transaction(self.path, write=True) as db:
            db.execute("DELETE FROM pulls WHERE started < ?", (microseconds(now - PULL_HISTORY),))
            statement = "INSERT INTO pulls (feed, event_id, started, outcome) VALUES (?, ?, ?, ?) RETURNING id"
            return db.execute(statement, (feed, event_id, microseconds(now), PullOutcome.UNFINISHED)).fetchall()[0][0]

    def mark_asked(self, number: int, now: pd.Timestamp) -> None:
        """Record that a pull sends its query. Call it beforehand, so that a pull that is killed still counts."""
        self._write("UPDATE pulls SET asked = 1, started = ? WHERE id = ?", microseconds(now), number)

    def finish(
        self, number: int, outcome: PullOutcome, new_messages: int, detail: str = "", login_mark: int | None = None
    ) -> None:
        statement = "UPDATE pulls SET outcome = ?, new_messages = ?, detail = ?, login_mark = ? WHERE id = ?"
        self._write(statement, outcome, new_messages, detail, login_mark, number)

    def requests_since(self, start: pd.Timestamp) -> list[pd.Timestamp]:
        """Return the times of the requests after a time, oldest first. They are kept for a day."""
        rows = self._rows("SELECT at FROM requests WHERE at > ? ORDER BY at", microseconds(start))
        return [as_time(at) for (at,) in rows]

    def record_request(self, now: pd.Timestamp) -> None:
        with transaction(self.path, write=True) as db:
            db.execute("DELETE FROM requests WHERE at < ?", (microseconds(now - pd.Timedelta(days=1)),))
            db.execute("INSERT INTO requests VALUES (?)", (microseconds(now),))

    def newest_ids(self, feed: Feed) -> set[int]:
        """Return the highest CDM ids that were imported from a feed, at most OVERLAP_ROWS of them."""
        return {row[0] for row in self._rows("SELECT cdm_id FROM pulled WHERE feed = ?", feed)}


class FailureLog(StorePart):
    def read(self) -> list[Failure]:
        rows = self._rows("SELECT kind, work, cause, since, last, times FROM failures")
        return [
            Failure(AlarmKind[kind], work, cause, as_time(since), as_time(last), times)
            for kind, work, cause, since, last, times in rows
        ]

    def add(self, failure: Failure) -> None:
        """Start a run of failures, or lengthen the one that its work already has."""
        statement = """INSERT INTO failures VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT DO UPDATE SET cause = ?3, last = ?5, times = times + ?6"""
        moments = microseconds(failure.since), microseconds(failure.last)
        with transaction(self.path, write=True) as db:
            db.execute("DELETE FROM failures WHERE last < ?", (microseconds(failure.last - FAILURE_EXPIRY),))
            db.execute(statement, (failure.kind.name, failure.work, failure.cause, *moments, failure.times))

    def clear(self, work: str) -> None:
        """End a run of failures. It writes nothing if there is none."""
        if self._value("SELECT 1 FROM failures WHERE work = ?", work):
            self._write("DELETE FROM failures WHERE work = ?", work)

    def clear_other_destinations(self, works: Collection[str]) -> None:
        """End the failures to deliver that are not of these works, as their destinations have been removed."""
        for failure in self.read():
            if failure.kind is AlarmKind.UNDELIVERED and failure.work not in works:
                self.clear(failure.work)


_NEED_A_PERSON = (PullOutcome.REFUSED, PullOutcome.FORBIDDEN)


def record_page(db: sqlite3.Connection, page: Page) -> None:
    """Record a page's ids as imported. Call it in the import's transaction, so that both are stored or neither."""
    db.executemany("INSERT OR IGNORE INTO pulled VALUES (?, ?)", ((page.feed, cdm_id) for cdm_id in page.cdm_ids))
    last_dropped = "SELECT cdm_id FROM pulled WHERE feed = ?1 ORDER BY cdm_id DESC LIMIT 1 OFFSET ?2"
    db.execute(f"DELETE FROM pulled WHERE feed = ?1 AND cdm_id <= ({last_dropped})", (page.feed, OVERLAP_ROWS))


def pull_failures(pulls: list[Pull]) -> list[Failure]:
    """Return a Failure for each feed whose latest pulls failed. Full pulls and refreshes are counted separately."""
    runs: dict[tuple[Feed, bool], list[Pull]] = {}
    for pull in pulls:
        own, other = (pull.feed, not pull.event_id), (pull.feed, bool(pull.event_id))
        if pull.outcome is PullOutcome.DONE:
            ends_an_outage = runs.pop(own, None) is not None and not pull.event_id
            if other in runs and (ends_an_outage or runs[other][-1].outcome in _NEED_A_PERSON):  # both work again
                del runs[other]
        elif pull.outcome is not PullOutcome.UNFINISHED:
            runs.setdefault(own, []).append(pull)
    failures = []
    for (feed, is_full), run in runs.items():
        work = f"The full pull of {feed}" if is_full else f"Refreshing reds from {feed}"
        since, last = run[0].started, run[-1]
        # A full pull that has used its 8 hours will not fail a second time before then.
        urgent = last.outcome in _NEED_A_PERSON or (is_full and last.has_used_its_turn)
        failures.append(Failure(AlarmKind.FAILED_PULLS, work, last.detail, since, last.started, len(run), urgent))
    return failures
