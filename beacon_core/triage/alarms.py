"""Alarms: red events that need a decision, a quiet feed, failed imports and work that keeps failing.

Each alarm ends when its cause is dealt with, and none depends on a model.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import pandas as pd

from beacon_core.events.validation import QualityFlag
from beacon_core.formatting import format_count, format_time
from beacon_core.triage.decisions import PlanEffect, Status

QUIET_FEED = pd.Timedelta(hours=12)
# A message can take this long to appear on Space-Track after it was written.
FEED_LAG = pd.Timedelta(hours=4)
# A refused login is tried once a day, so work that has not been tried for longer than this is no longer wanted.
FAILURE_EXPIRY = pd.Timedelta(hours=26)


class AlarmKind(Enum):
    """What an alarm is about. The members' names are stored."""

    UNDECIDED = auto()
    REOPENED = auto()
    OVERDUE = auto()
    RED_WITH_PLAN = auto()
    PC_UNREAD = auto()
    RED_WITHDRAWN = auto()
    ESCALATED = auto()  # this one only alerts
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


class FeedState(NamedTuple):
    """What is known of the supply of messages at some time.

    - `fresh`: the newest message's time, by the earlier of its creation and its arrival. So neither a date in the
      future nor the import of an old file makes a dead feed look alive.
    - `pulled`, `imported`: the last full pull that worked, and the last import that brought a message.
    - `comes_late`: whether a pull has lately missed a message that had already been written.
    """

    fresh: pd.Timestamp | None
    pulled: pd.Timestamp | None
    imported: pd.Timestamp | None
    comes_late: bool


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
    fails_plan = (queue["plan_effect"] == PlanEffect.RED) & ~queue["plan_accepted"] & ~queue["burn_overdue"]
    is_red = (queue["counts_as_red"] | queue["burn_overdue"]) & ~fails_plan
    is_unread = ~queue["counts_as_red"] & (queue["quality_flag"] == QualityFlag.PC_UNREAD)
    is_undecided, is_reopened = queue["status"] == Status.UNDECIDED, queue["status"] == Status.REOPENED
    return {
        AlarmKind.UNDECIDED: matters & is_red & is_undecided,
        AlarmKind.REOPENED: matters & is_red & is_reopened,
        AlarmKind.OVERDUE: matters & is_red & queue["overdue"],
        AlarmKind.RED_WITH_PLAN: matters & fails_plan,
        AlarmKind.PC_UNREAD: matters & is_unread & (is_undecided | is_reopened),
        AlarmKind.RED_WITHDRAWN: matters & queue["withdrawn_pc"].notna(),
    }


def event_alarms(queue: pd.DataFrame) -> list[Alarm]:
    """Return one alarm for each kind that any event raises, with the number of events in its text."""
    sentences = {
        AlarmKind.UNDECIDED: "No decision yet on {reds}.",
        AlarmKind.REOPENED: "Worse since the last decision: {reds}.",
        AlarmKind.OVERDUE: "Near or past the deadline, or past the time of a planned burn: {events}. Decide again.",
        AlarmKind.RED_WITH_PLAN: "Red with the plan: {events}. Change the plan, or accept it by deciding with a note.",
        AlarmKind.PC_UNREAD: "The Pc of {events} could not be read, and may be red. Read the message, then decide.",
        AlarmKind.RED_WITHDRAWN: "A corrected file has withdrawn a red row of {events}. Decide, or undo its import.",
    }
    counts = {kind: int(rows.sum()) for kind, rows in alarming_events(queue).items() if rows.any()}
    return [
        Alarm(kind, sentences[kind].format(reds=format_count(count, "red event"), events=format_count(count, "event")))
        for kind, count in counts.items()
    ]


def feed_alarms(feed: FeedState, now: pd.Timestamp) -> list[Alarm]:
    """Return an alarm if the feed was quiet when BEACON last looked, or if it has not looked for QUIET_FEED.

    A look is a full pull or, without a recent one, an import. Between two looks nothing is known, so nothing is wrong.
    """
    fresh, pulled, imported, comes_late = feed
    if fresh is None:
        return []
    if pulled is not None and now - pulled < QUIET_FEED:
        is_quiet = pulled - fresh >= (QUIET_FEED + FEED_LAG if comes_late else QUIET_FEED)
    else:
        looked = max(each for each in (fresh, pulled, imported) if each is not None)
        is_quiet = max(looked - fresh, now - looked) >= QUIET_FEED
    if not is_quiet:
        return []
    hours = (now - fresh) / pd.Timedelta(hours=1)
    words = f"No message has arrived for {hours:,.0f} hours: the newest is from {format_time(fresh)}."
    if pulled is not None and now - pulled >= QUIET_FEED:
        words += f" The last pull that worked was at {format_time(pulled)}; check that the watcher runs."
    return [Alarm(AlarmKind.QUIET_FEED, words)]


def import_alarms(numbers: list[int]) -> list[Alarm]:
    """Return one alarm for all these imports, which have a problem that nobody has acknowledged."""
    if not numbers:
        return []
    which = f"Import {numbers[0]}" if len(numbers) == 1 else f"{len(numbers):,} imports, up to number {max(numbers)},"
    return [Alarm(AlarmKind.IMPORT, f"{which} failed or skipped what may have been a message.", str(numbers))]


def failure_alarms(failures: Iterable[Failure], now: pd.Timestamp) -> list[Alarm]:
    """Return an alarm for each recent failure that has happened twice in a row, or is urgent.

    Full pulls and refreshes share an occasion, as one outage stops both.
    """
    return [
        Alarm(
            each.kind,
            f"{each.work} has failed since {format_time(each.since)}. {each.cause}",
            "" if each.kind is AlarmKind.FAILED_PULLS else each.work,
        )
        for each in failures
        if (each.times >= 2 or each.urgent) and now - each.last <= FAILURE_EXPIRY
    ]
