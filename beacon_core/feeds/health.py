"""Whether the pulls are failing. Other providers' messages would hide that from the alarm for a quiet feed."""

import pandas as pd

from beacon_core.store.pulls import Feed, Outcome, Pull
from beacon_core.triage.alarms import QUIET_FEED, Alarm, AlarmKind

# A refused login is tried once a day, so a feed with no attempt for longer than this is no longer wanted.
IN_USE_FOR = pd.Timedelta(hours=26)
LOOK_BACK = pd.Timedelta(days=30)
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
