"""The record of what was asked of Space-Track. Every process reads it, so the limits hold across them and restarts."""

import sqlite3
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import pandas as pd

from beacon_core.store.connection import transaction
from beacon_core.store.rows import as_time, microseconds, scalar
from beacon_core.triage.alarms import FAILURE_EXPIRY, AlarmKind, Failure

# Ids may not appear strictly in order, so each pull asks again from this many rows back.
OVERLAP_ROWS = 100
_KEPT = pd.Timedelta(days=30)
_COLUMNS = "id, feed, event_id, started, outcome, asked, new_messages, detail, login_mark"


class Feed(StrEnum):
    CDM = "cdm"
    PUBLIC = "cdm_public"


class PullOutcome(StrEnum):
    """These values are stored. A pull that was killed stays unfinished."""

    UNFINISHED = "unfinished"
    DONE = "done"
    OUTAGE = "outage"
    RATE_LIMIT = "rate limit"
    REFUSED = "login refused"
    FORBIDDEN = "no rights"
    NOT_IMPORTED = "not imported"


@dataclass(frozen=True)
class Pull:
    """`event_id` is empty for a pull of everything. It was `asked` if a query for messages may have gone out."""

    number: int
    feed: Feed
    event_id: str
    started: pd.Timestamp
    outcome: PullOutcome
    asked: bool
    new_messages: int
    detail: str
    login_mark: int | None


@dataclass(frozen=True)
class Page:
    """The ids of the rows that an import brings."""

    feed: Feed
    cdm_ids: tuple[int, ...]


@dataclass(frozen=True)
class PullLog:
    path: Path

    def since(self, start: pd.Timestamp) -> list[Pull]:
        """Oldest first."""
        with transaction(self.path) as db:
            rows = db.execute(f"SELECT {_COLUMNS} FROM pulls WHERE started >= ? ORDER BY id", (microseconds(start),))
            return [
                Pull(
                    number,
                    Feed(feed),
                    event_id,
                    pd.Timestamp(as_time(started)),
                    PullOutcome(outcome),
                    bool(asked),
                    *rest,
                )
                for number, feed, event_id, started, outcome, asked, *rest in rows
            ]

    def failures(self, now: pd.Timestamp) -> list[Failure]:
        """Return each feed's present run of failed pulls."""
        return pull_failures(self.since(now - PULL_HISTORY))

    def begin(self, feed: Feed, event_id: str, now: pd.Timestamp) -> int:
        with transaction(self.path, write=True) as db:
            db.execute("DELETE FROM pulls WHERE started < ?", (microseconds(now - _KEPT),))
            statement = "INSERT INTO pulls (feed, event_id, started, outcome) VALUES (?, ?, ?, ?) RETURNING id"
            return db.execute(statement, (feed, event_id, microseconds(now), PullOutcome.UNFINISHED)).fetchall()[0][0]

    def mark_asked(self, number: int, now: pd.Timestamp) -> None:
        """Before the query goes out, so that one that is killed still counts."""
        with transaction(self.path, write=True) as db:
            db.execute("UPDATE pulls SET asked = 1, started = ? WHERE id = ?", (microseconds(now), number))

    def finish(
        self, number: int, outcome: PullOutcome, new_messages: int, detail: str = "", login_mark: int | None = None
    ) -> None:
        with transaction(self.path, write=True) as db:
            statement = "UPDATE pulls SET outcome = ?, new_messages = ?, detail = ?, login_mark = ? WHERE id = ?"
            db.execute(statement, (outcome, new_messages, detail, login_mark, number))

    def requests_since(self, start: pd.Timestamp) -> list[pd.Timestamp]:
        with transaction(self.path) as db:
            rows = db.execute("SELECT at FROM requests WHERE at > ? ORDER BY at", (microseconds(start),))
            return [pd.Timestamp(as_time(at)) for (at,) in rows]

    def record_request(self, now: pd.Timestamp) -> None:
        with transaction(self.path, write=True) as db:
            db.execute("DELETE FROM requests WHERE at < ?", (microseconds(now - pd.Timedelta(days=1)),))
            db.execute("INSERT INTO requests VALUES (?)", (microseconds(now),))

    def newest_ids(self, feed: Feed) -> set[int]:
        with transaction(self.path) as db:
            return {row[0] for row in db.execute("SELECT cdm_id FROM pulled WHERE feed = ?", (feed,))}


def record_page(db: sqlite3.Connection, page: Page) -> None:
    """Call it in the import's own transaction: the cursor moves with the messages, or not at all."""
    db.executemany("INSERT OR IGNORE INTO pulled VALUES (?, ?)", ((page.feed, cdm_id) for cdm_id in page.cdm_ids))
    query = "SELECT cdm_id FROM pulled WHERE feed = ? ORDER BY cdm_id DESC LIMIT 1 OFFSET ?"
    db.execute(
        "DELETE FROM pulled WHERE feed = ? AND cdm_id <= ?", (page.feed, scalar(db, query, page.feed, OVERLAP_ROWS))
    )


@dataclass(frozen=True)
class FailureLog:
    path: Path

    def read(self) -> list[Failure]:
        with transaction(self.path) as db:
            rows = db.execute("SELECT kind, work, cause, since, last, times FROM failures").fetchall()
        return [
            Failure(AlarmKind[kind], work, cause, pd.Timestamp(as_time(since)), pd.Timestamp(as_time(last)), times)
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
        """End a run of failures. A calm round writes nothing."""
        if any(failure.work == work for failure in self.read()):
            with transaction(self.path, write=True) as db:
                db.execute("DELETE FROM failures WHERE work = ?", (work,))


PULL_HISTORY = pd.Timedelta(days=30)


_NEED_A_PERSON = (PullOutcome.REFUSED, PullOutcome.FORBIDDEN)


def pull_failures(pulls: list[Pull]) -> list[Failure]:
    """Return the failures at the end of each feed's record. Full pulls and refreshes are judged apart."""
    runs: dict[tuple[Feed, bool], list[Pull]] = {}
    for pull in pulls:
        own, other = (pull.feed, not pull.event_id), (pull.feed, bool(pull.event_id))
        if pull.outcome is PullOutcome.DONE:
            runs.pop(own, None)
            if other in runs and runs[other][-1].outcome in _NEED_A_PERSON:  # the login works again for both
                del runs[other]
        elif pull.outcome is not PullOutcome.UNFINISHED:
            runs.setdefault(own, []).append(pull)
    failures = []
    for (feed, is_full), run in runs.items():
        work, last = f"The full pull of {feed}" if is_full else f"Refreshing reds from {feed}", run[-1]
        urgent = last.outcome in _NEED_A_PERSON
        failures.append(
            Failure(AlarmKind.FAILED_PULLS, work, last.detail, run[0].started, last.started, len(run), urgent)
        )
    return failures
