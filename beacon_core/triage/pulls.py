"""Pulls from Space-Track, and the alarm for failing ones, which other providers' messages would otherwise hide."""

from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from beacon_core.triage.alarms import QUIET_FEED, Alarm, AlarmKind

# A refused login is tried once a day, so a feed with no attempt for longer than this is no longer wanted.
IN_USE_FOR = pd.Timedelta(hours=26)
PULLS_JUDGED_OVER = pd.Timedelta(days=30)


class Feed(StrEnum):
    CDM = "cdm"
    PUBLIC = "cdm_public"


class Outcome(StrEnum):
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
    outcome: Outcome
    asked: bool
    new_messages: int
    detail: str
    login_mark: int | None


_NEED_A_PERSON = (Outcome.REFUSED, Outcome.FORBIDDEN)


def pull_alarms(pulls: list[Pull], now: pd.Timestamp) -> list[Alarm]:
    """At once where only a person can mend it, and otherwise when it has lasted."""
    alarms = []
    for feed in Feed:
        failures: list[Pull] = []
        for pull in pulls:
            if pull.feed is feed and pull.outcome is not Outcome.UNFINISHED:
                failures = [] if pull.outcome is Outcome.DONE else [*failures, pull]
        if not failures or now - failures[-1].started > IN_USE_FOR:
            continue
        since, outcome = failures[0].started, failures[-1].outcome
        if outcome in _NEED_A_PERSON or now - since >= QUIET_FEED:
            words = f"Every pull of {feed} has failed since {since:%Y-%m-%d %H:%M} UTC ({outcome}). See Settings."
            alarms.append(Alarm(AlarmKind.FAILED_PULLS, words, f"{feed} {since}"))
    return alarms
