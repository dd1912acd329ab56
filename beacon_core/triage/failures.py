"""Work of the watcher that keeps failing, and when that is an alarm."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from beacon_core.triage.alarms import Alarm, AlarmKind
from beacon_core.triage.pulls import Feed, Outcome, Pull
from beacon_core.words import time_words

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
        Alarm(each.kind, f"{each.work} has failed since {time_words(each.since)}. {each.cause}", each.work)
        for each in failures
        if (each.times >= 2 or each.urgent) and now - each.last <= IN_USE_FOR
    ]


def pull_failures(pulls: list[Pull]) -> list[Failure]:
    """Return the failures at the end of each feed's record. Full pulls and refreshes are judged apart."""
    runs: dict[tuple[Feed, bool], list[Pull]] = {}
    for pull in pulls:
        own, other = (pull.feed, not pull.event_id), (pull.feed, bool(pull.event_id))
        if pull.outcome is Outcome.DONE:
            runs.pop(own, None)
            if other in runs and runs[other][-1].outcome in _NEED_A_PERSON:  # the login works again for both
                del runs[other]
        elif pull.outcome is not Outcome.UNFINISHED:
            runs.setdefault(own, []).append(pull)
    failures = []
    for (feed, is_full), run in runs.items():
        work, last = f"The full pull of {feed}" if is_full else f"Refreshing reds from {feed}", run[-1]
        urgent = last.outcome in _NEED_A_PERSON
        failures.append(
            Failure(AlarmKind.FAILED_PULLS, work, last.detail, run[0].started, last.started, len(run), urgent)
        )
    return failures
