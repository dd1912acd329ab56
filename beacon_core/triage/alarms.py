"""Alarms: red events that need a decision, a quiet feed, failed imports and work that keeps failing.

Each alarm ends when its cause is dealt with, and none depends on a model.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

import pandas as pd

from beacon_core.events.validation import QualityFlag
from beacon_core.formatting import format_count, format_time
from beacon_core.triage.decisions import Status
from beacon_core.triage.settings import Band

QUIET_FEED = pd.Timedelta(hours=12)
# A refused login is tried once a day, so work that has not been tried for longer than this is no longer wanted.
FAILURE_EXPIRY = pd.Timedelta(hours=26)


class AlarmKind(Enum):
    """What an alarm is about. The members' names are stored."""

    UNDECIDED = auto()
    REOPENED = auto()
    OVERDUE = auto()
    PC_UNREAD = auto()
    QUIET_FEED = auto()
    IMPORT = auto()
    FAILED_PULLS = auto()
    FAILED_STEP = auto()
    UNDELIVERED = auto()
    NO_MODEL = auto()


@dataclass(frozen=True)
class Alarm:
    """One alarm, with its text in `words`. It counts as a new one when its `occasion` changes, but not its text."""

    kind: AlarmKind
    words: str
    occasion: str = ""


@dataclass(frozen=True)
class Failure:
    """A piece of `work` that has failed `times` times in a row. An `urgent` one alarms the first time."""

    kind: AlarmKind
    work: str
    cause: str
    since: pd.Timestamp
    last: pd.Timestamp
    times: int = 1
    urgent: bool = False


def concerns_the_team(queue: pd.DataFrame) -> pd.Series:
    """Mark the events that are the team's business.

    That is all but those known only from public summaries about objects outside the fleet. A full message was sent to
    this team, so it counts whichever objects it names.
    """
    return ~(queue["only_summaries"] & queue["of_others"])


def alarming_events(queue: pd.DataFrame) -> dict[AlarmKind, pd.Series]:
    """Mark for each kind of alarm the rows that raise it. `queue` has columns.DECIDED.

    A lapsed red raises none. Its Pc has probably fallen, and it will alarm again if it returns.
    """
    matters = ~queue["past"] & ~queue["lapsed"] & concerns_the_team(queue)
    is_red = (queue["band"] == Band.RED) | (queue["red_candidate"] & queue["manoeuvred"]) | queue["burn_missed"]
    is_unread = ~is_red & (queue["quality_flag"] == QualityFlag.PC_UNREAD)
    is_undecided, is_reopened = queue["status"] == Status.UNDECIDED, queue["status"] == Status.REOPENED
    return {
        AlarmKind.UNDECIDED: matters & is_red & is_undecided,
        AlarmKind.REOPENED: matters & is_red & is_reopened,
        AlarmKind.OVERDUE: matters & is_red & queue["overdue"],
        AlarmKind.PC_UNREAD: matters & is_unread & (is_undecided | is_reopened),
    }


def event_alarms(queue: pd.DataFrame) -> list[Alarm]:
    """Return one alarm for each kind that any event raises, with the number of events in its text."""
    sentences = {
        AlarmKind.UNDECIDED: "No decision yet on {reds}.",
        AlarmKind.REOPENED: "Worse since the last decision: {reds}.",
        AlarmKind.OVERDUE: "Near or past the deadline, or past the time of a planned burn: {reds}. Decide again.",
        AlarmKind.PC_UNREAD: "The Pc of {events} could not be read, and may be red. Read the message, then decide.",
    }
    counts = {kind: int(rows.sum()) for kind, rows in alarming_events(queue).items() if rows.any()}
    return [
        Alarm(kind, sentences[kind].format(reds=format_count(count, "red event"), events=format_count(count, "event")))
        for kind, count in counts.items()
    ]


def feed_alarms(last_fresh: pd.Timestamp | None, now: pd.Timestamp) -> list[Alarm]:
    """Return an alarm if no fresh message has come for QUIET_FEED.

    `last_fresh` goes by the earlier of each message's creation and arrival. So neither a date in the future nor the
    import of an old file makes a dead feed look alive.
    """
    if last_fresh is None or now - last_fresh < QUIET_FEED:
        return []
    hours = (now - last_fresh) / pd.Timedelta(hours=1)
    words = f"No message has arrived for {hours:,.0f} hours: the newest is from {format_time(last_fresh)}."
    return [Alarm(AlarmKind.QUIET_FEED, words, str(last_fresh))]


def import_alarms(numbers: list[int]) -> list[Alarm]:
    """Return one alarm for all these imports, which have a problem that nobody has acknowledged."""
    if not numbers:
        return []
    which = f"Import {numbers[0]}" if len(numbers) == 1 else f"{len(numbers):,} imports, up to number {max(numbers)},"
    return [Alarm(AlarmKind.IMPORT, f"{which} failed or skipped what may have been a message.", str(numbers))]


def failure_alarms(failures: Iterable[Failure], now: pd.Timestamp) -> list[Alarm]:
    """Return an alarm for each recent failure that has happened twice in a row, or is urgent."""
    return [
        Alarm(each.kind, f"{each.work} has failed since {format_time(each.since)}. {each.cause}", each.work)
        for each in failures
        if (each.times >= 2 or each.urgent) and now - each.last <= FAILURE_EXPIRY
    ]
