"""Space-Track's limits. It suspends an account that asks for more."""

import hashlib

import pandas as pd

from beacon_core.triage.pulls import Feed, Outcome, Pull
from beacon_core.watch.spacetrack import Account

FULL_PULL_EVERY, EVENT_EVERY = pd.Timedelta(hours=8), pd.Timedelta(hours=1)
# Space-Track allows under 30 a minute and 300 an hour. The rest is left for a person who uses the same account.
MOST_REQUESTS = {pd.Timedelta(minutes=1): 25, pd.Timedelta(hours=1): 270}
# After each of these, nothing is asked for a while.
PAUSES = {
    Outcome.UNFINISHED: pd.Timedelta(minutes=15),
    Outcome.OUTAGE: pd.Timedelta(minutes=15),
    Outcome.RATE_LIMIT: pd.Timedelta(hours=1),
    Outcome.FORBIDDEN: FULL_PULL_EVERY,
    Outcome.REFUSED: pd.Timedelta(days=1),
}
LOOK_BACK = max(PAUSES.values())
_LONG_AGO = pd.Timestamp(0, tz="UTC")


def login_mark(account: Account) -> int:
    """One byte: enough to notice that a refused login has been changed, and too little to give it away."""
    login = f"{account.identity}\n{account.password}".encode(errors="replace")
    return hashlib.scrypt(login, salt=b"beacon", n=2**12, r=8, p=1, dklen=1)[0]


def paused_until(pulls: list[Pull], feed: Feed, mark: int | None) -> pd.Timestamp:
    """A refusal holds only for the login that was refused, and a lack of rights only for that feed."""
    ends = [_LONG_AGO]
    for pull in pulls:
        other_login = pull.outcome is Outcome.REFUSED and mark not in (None, pull.login_mark)
        other_feed = pull.outcome is Outcome.FORBIDDEN and pull.feed is not feed
        if pull.outcome in PAUSES and not (other_login or other_feed):
            ends.append(pull.started + PAUSES[pull.outcome])
    return max(ends)


def next_full_pull(pulls: list[Pull], feed: Feed, mark: int | None) -> pd.Timestamp:
    """An attempt counts even if it failed."""
    attempts = [pull.started for pull in pulls if pull.feed is feed and pull.asked and not pull.event_id]
    return max(max(attempts, default=_LONG_AGO) + FULL_PULL_EVERY, paused_until(pulls, feed, mark))


def next_refresh(pulls: list[Pull], feed: Feed, event_id: str) -> pd.Timestamp:
    """A pull of everything was a pull of this event too."""
    attempts = [pull.started for pull in pulls if pull.feed is feed and pull.asked and pull.event_id in ("", event_id)]
    return max(attempts, default=_LONG_AGO) + EVENT_EVERY


def wait_before_request(requests: list[pd.Timestamp], now: pd.Timestamp) -> pd.Timedelta:
    """`requests` are the times of the earlier ones, in order."""
    free_at = [requests[-most] + span for span, most in MOST_REQUESTS.items() if len(requests) >= most]
    return max([now, *free_at]) - now
