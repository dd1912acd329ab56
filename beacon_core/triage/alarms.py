"""What must wake someone. Each alarm can be cleared by dealing with it, and none needs a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

import pandas as pd

from beacon_core.formatting import format_count, format_time
from beacon_core.triage.decisions import Status
from beacon_core.triage.settings import Band

QUIET_FEED = pd.Timedelta(hours=12)


class AlarmKind(Enum):
    """The names are stored."""

    UNDECIDED = auto()
    REOPENED = auto()
    OVERDUE = auto()
    QUIET_FEED = auto()
    IMPORT = auto()
    FAILED_PULLS = auto()
    FAILED_STEP = auto()
    UNDELIVERED = auto()
    NO_MODEL = auto()


@dataclass(frozen=True)
class Alarm:
    """One with another `occasion` is a new alarm, and one with other words alone is not."""

    kind: AlarmKind
    words: str
    occasion: str = ""


def concerns_the_team(queue: pd.DataFrame) -> pd.Series:
    """A full message was sent to this user, whoever's objects it names. A public summary of others' objects was not."""
    return ~(queue["only_summaries"] & queue["of_others"])


def alarming_reds(queue: pd.DataFrame) -> dict[AlarmKind, pd.Series]:
    """Which rows of a DECIDED queue alarm. A lapsed red has probably fallen, and will alarm again if it returns."""
    is_red = (queue["band"] == Band.RED) | (queue["red_candidate"] & queue["manoeuvred"]) | queue["burn_missed"]
    counts = is_red & ~queue["past"] & ~queue["lapsed"] & concerns_the_team(queue)
    return {
        AlarmKind.UNDECIDED: counts & (queue["status"] == Status.UNDECIDED),
        AlarmKind.REOPENED: counts & (queue["status"] == Status.REOPENED),
        AlarmKind.OVERDUE: counts & queue["overdue"],
    }


def event_alarms(queue: pd.DataFrame) -> list[Alarm]:
    sentences = {
        AlarmKind.UNDECIDED: "No decision yet on {}.",
        AlarmKind.REOPENED: "Worse since the last decision: {}.",
        AlarmKind.OVERDUE: "Near or past the deadline, or past the time of a planned burn: {}. Decide again.",
    }
    counts = {kind: int(rows.sum()) for kind, rows in alarming_reds(queue).items()}
    return [
        Alarm(kind, sentences[kind].format(format_count(count, "red event"))) for kind, count in counts.items() if count
    ]


def feed_alarms(last_fresh: pd.Timestamp | None, now: pd.Timestamp) -> list[Alarm]:
    """A message is as fresh as the earlier of its creation and its arrival, so no date can make a dead feed live."""
    if last_fresh is None or now - last_fresh < QUIET_FEED:
        return []
    hours = (now - last_fresh) / pd.Timedelta(hours=1)
    words = f"No message has arrived for {hours:,.0f} hours: the newest is from {format_time(last_fresh)}."
    return [Alarm(AlarmKind.QUIET_FEED, words, str(last_fresh))]


def import_alarms(numbers: list[int]) -> list[Alarm]:
    """`numbers` are those of the imports with a problem that nobody has acknowledged."""
    if not numbers:
        return []
    which = f"Import {numbers[0]}" if len(numbers) == 1 else f"{len(numbers):,} imports, up to number {max(numbers)},"
    return [Alarm(AlarmKind.IMPORT, f"{which} failed or skipped what may have been a message.", str(numbers))]


# A refused login is tried once a day, so work that has not been tried for longer than this is no longer wanted.
FAILURE_EXPIRY = pd.Timedelta(hours=26)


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
        Alarm(each.kind, f"{each.work} has failed since {format_time(each.since)}. {each.cause}", each.work)
        for each in failures
        if (each.times >= 2 or each.urgent) and now - each.last <= FAILURE_EXPIRY
    ]
