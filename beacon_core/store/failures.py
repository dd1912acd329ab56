"""The watcher's work that is failing, for the app and reports to see."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from beacon_core.store.connection import transaction
from beacon_core.store.rows import as_time, microseconds
from beacon_core.triage.alarms import AlarmKind
from beacon_core.triage.failures import IN_USE_FOR, Failure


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
            db.execute("DELETE FROM failures WHERE last < ?", (microseconds(failure.last - IN_USE_FOR),))
            db.execute(statement, (failure.kind.name, failure.work, failure.cause, *moments, failure.times))

    def clear(self, work: str) -> None:
        """End a run of failures. A calm round writes nothing."""
        if any(failure.work == work for failure in self.read()):
            with transaction(self.path, write=True) as db:
                db.execute("DELETE FROM failures WHERE work = ?", (work,))
