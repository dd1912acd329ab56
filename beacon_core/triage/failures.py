"""Work of the watcher that keeps failing, and when that is an alarm."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from beacon_core.triage.alarms import Alarm, AlarmKind
from beacon_core.triage.pulls import Feed, Outcome, Pull

# A refused login is tried once a day, so work that has not been tried for longer than this is no longer wanted.
IN_USE_FOR = pd.Timedelta(hours=26)
PULLS_JUDGED_OVER = pd.Timedelta(days=30)
_NEED_A_PERSON = (Outcome.REFUSED, Outcome.FORBIDDEN)


@dataclass(frozen=True)
class Failure:
    """One piece of `work` that has failed `times` running. An `urgent` one does not wait for a second time."""

    kind: AlarmKind
    work: str
    cause: str
    since: pd.Timestamp
    last: pd.Timestamp
    times: int = 1
    urgent: bool = False


def failure_alarms(failures: Iterable[Failure], now: pd.Timestamp) -> list[Alarm]:
    return [
        Alarm(each.kind, f"{each.work} has failed since {each.since:%Y-%m-%d %H:%M} UTC. {each.cause}", each.work)
        for each in failures
        if (each.times >= 2 or each.urgent) and now - each.last <= IN_USE_FOR
    ]


def pull_failures(pulls: list[Pull]) -> list[Failure]:
    """Return the failures at the end of each feed's record. A refresh that works says nothing of the full pull."""
    failures = []
    for feed in Feed:
        full, refreshes = list[Pull](), list[Pull]()
        for pull in pulls:
            if pull.feed is not feed or pull.outcome is Outcome.UNFINISHED:
                continue
            if pull.outcome is not Outcome.DONE:
                (refreshes if pull.event_id else full).append(pull)
            else:
                full, refreshes = full if pull.event_id else [], []
        # Where the full pull fails too, one alarm is enough.
        work, run = (f"The full pull of {feed}", full) if full else (f"Refreshing reds from {feed}", refreshes)
        if run:
            first, last = run[0], run[-1]
            times, urgent = len(run), any(pull.outcome in _NEED_A_PERSON for pull in (last, *refreshes[-1:]))
            failures.append(
                Failure(AlarmKind.FAILED_PULLS, work, last.detail, first.started, last.started, times, urgent)
            )
    return failures
