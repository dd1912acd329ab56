"""Turn the alarms that stand now into alerts.

An alarm is a condition that lasts, such as a red that nobody has decided on. An alert is a standing alarm that a
destination has not been told of. Nothing is queued: each round works out the alarms, and `delivery` sends each
destination those that it lacks.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.errors import describe_error
from beacon_core.formatting import format_pc, format_time
from beacon_core.schema import TIME_DTYPE, risk_from_pc
from beacon_core.service.context import Context
from beacon_core.service.models import null_models, open_models
from beacon_core.service.queue import TABLE_LASTS, Queue, open_queue
from beacon_core.store.alerts import AlarmKey, Urgency
from beacon_core.triage.alarms import Alarm, AlarmKind, alarming_events
from beacon_core.triage.decisions import NEAR_DEADLINE, Status, describe_withdrawn_red, start_of_day
from beacon_core.triage.flags import RESTS_ON_NO_BURN, Flag, describe_quality_flag
from beacon_core.triage.worsening import describe_red_with_plan, has_risen_tenfold

# A headline becomes a subject line, so it holds no text from messages or users.
_HEADLINES = {
    AlarmKind.UNDECIDED: "New red",
    AlarmKind.REOPENED: "Red reopened",
    AlarmKind.OVERDUE: "Red near its deadline",
    AlarmKind.RED_WITH_PLAN: "Red with the plan",
    AlarmKind.PC_UNREAD: "Unreadable Pc",
    AlarmKind.RED_WITHDRAWN: "Red withdrawn",
    AlarmKind.ESCALATED: "Escalated",
    AlarmKind.QUIET_FEED: "Quiet feed",
    AlarmKind.IMPORT: "Import problem",
    AlarmKind.FAILED_PULLS: "Feed failing",
    AlarmKind.FAILED_STEP: "Watcher failing",
    AlarmKind.UNDELIVERED: "Alerts failing",
    AlarmKind.NO_MODEL: "No usable model",
}
_LONGEST_NAME = 60
# A model's files can change without the workspace knowing, so alarms are worked out at least this often.
_LONGEST_KEPT = pd.Timedelta(minutes=10)


@dataclass(frozen=True)
class Alert:
    """What to say of one alarm. `event` is its event's row of the queue, or None for an alarm about the system."""

    headline: str
    reason: str
    event: Mapping[str, Any] | None = None
    urgency: Urgency = field(default_factory=Urgency)

    @property
    def event_id(self) -> str:
        return "" if self.event is None else self.event["event_id"]

    def __str__(self) -> str:
        if (event := self.event) is None:
            return self.reason
        subject = ("Simulated: " if event["simulated"] else "") + " and ".join(self.objects(_LONGEST_NAME))
        in_3d = " by BEACON's 3D method" if Flag.PC_3D in Flag(int(event["flag_bits"])) else ""
        when = f"TCA is {event['time_to_tca']:.1f} days after its newest message."
        if pd.notna(event["tca"]):
            when = f"Deadline {format_time(event['deadline'])}, TCA {format_time(event['tca'])}."
        return f"{subject}: {event['band']}, Pc {format_pc(event['pc'])}{in_3d}. {when} {self.reason}"

    def objects(self, longest: int) -> list[str]:
        """Return each object's name and number, cut to a length, or else the event's id."""
        event = self.event or {}
        named = [(event.get(f"{side}_name", ""), event.get(f"{side}_id", "")) for side in "tc"]
        found = [f"{name[:longest]} ({number[:longest]})".strip() for name, number in named if number]
        return found or [f"Event {self.event_id[: 2 * longest]}"]

    def news_since(self, told: Urgency | None) -> "Alert | None":
        """Return the alert for a destination that was last told of this alarm at that urgency; None if none is due."""
        if told is None:
            return self
        news = {}
        if self.urgency.has_full_message and not told.has_full_message:
            news["Red in a full message"] = "A full message has followed the public summary."
        if told.pc > 0 and has_risen_tenfold(*risk_from_pc(np.array([told.pc, self.urgency.pc]))):
            news["Red has risen"] = f"Its Pc has risen from {format_pc(told.pc)} since the last alert."
        if self.urgency.in_alarm_window and not told.in_alarm_window:
            news[_HEADLINES[AlarmKind.OVERDUE]] = "Its alarm window has opened."
        if not news:
            return None
        return replace(self, headline=next(iter(news)), reason=f"{' '.join(news.values())} It still needs a decision.")


@dataclass
class StandingAlarms:
    """The alarms that stand at a time.

    An alarm that is not among them has ended, unless its kind could not be worked out or its event has lapsed. So a
    lapsed red that comes back gets no second alert.
    """

    at: pd.Timestamp
    alerts: dict[AlarmKey, Alert] = field(default_factory=dict)
    kinds_known: set[AlarmKind] = field(default_factory=set)
    lapsed: set[str] = field(default_factory=set)

    def copy(self) -> "StandingAlarms":
        return replace(self, alerts=dict(self.alerts), kinds_known=set(self.kinds_known))

    def add(self, other: "StandingAlarms") -> None:
        self.alerts |= other.alerts
        self.kinds_known |= other.kinds_known
        self.lapsed |= other.lapsed

    def has_ended(self, key: AlarmKey) -> bool:
        return key not in self.alerts and AlarmKind[key.kind] in self.kinds_known and key.event_id not in self.lapsed

    def add_system_alarms(self, alarms: Iterable[Alarm], *kinds: AlarmKind) -> None:
        """Add all the alarms of some kinds that are not about an event."""
        found = {
            AlarmKey("", each.kind.name, each.occasion): Alert(_HEADLINES[each.kind], each.words) for each in alarms
        }
        self.alerts |= found
        self.kinds_known.update(kinds)

    def add_escalations(self, queue: Queue) -> None:
        """Add each open event whose last decision is Escalate."""
        last = queue.decisions.drop_duplicates("event_id", keep="last")
        table = queue.all_events()
        is_escalated = table["event_id"].isin(last["event_id"][last["status"] == Status.ESCALATE])
        for event in _records(table, is_escalated & ~table["past"]):
            said = f": {' '.join(event['note'].split())}" if event["note"] else "."
            self._add(AlarmKind.ESCALATED, event, f"Escalated by {event['decided_by']}{said}", Urgency())
        self.kinds_known.add(AlarmKind.ESCALATED)

    def add_event_alarms(self, queue: Queue) -> None:
        """Add each event that alarms. There are about 19 new public reds a day, so only the fleet's are added."""
        table = queue.all_events()
        window_reaches = queue.now + pd.Timedelta(hours=queue.settings.alarm_hours)
        for kind, rows in alarming_events(table).items():
            for event in _records(table, rows & gets_alerts(table)):
                pc = float(np.nan_to_num(event["pc_with_plan" if kind is AlarmKind.RED_WITH_PLAN else "pc"]))
                urgency = Urgency(pc, not event["only_summaries"], bool(event["deadline"] <= window_reaches))
                is_red = kind not in (AlarmKind.PC_UNREAD, AlarmKind.RED_WITHDRAWN)
                self._add(kind, event, _why_it_alarms(kind, event), urgency if is_red else Urgency())
            self.kinds_known.add(kind)
        self.lapsed = set(table["event_id"][table["lapsed"] & ~table["past"]])

    def _add(self, kind: AlarmKind, event: Mapping[str, Any], reason: str, urgency: Urgency) -> None:
        # The key has the last decision's time, so an alarm after a decision is new even if no round saw it end.
        key = AlarmKey(event["event_id"], kind.name, str(event["decided_at"]))
        self.alerts[key] = Alert(_HEADLINES[kind], reason, event, urgency)


@dataclass(frozen=True)
class EventAlarms:
    """The alarms of a queue's events, which hold `until` a time unless their `basis` changes.

    The watcher keeps them, so that a round in which nothing has happened does no work for each event. `reds` are the
    rows that the feed may have to refresh.
    """

    basis: tuple
    standing: StandingAlarms
    until: pd.Timestamp
    reds: pd.DataFrame
    model_failure: str

    @classmethod
    def current(cls, context: Context, last: "EventAlarms | None") -> "EventAlarms":
        """Return the `last` ones if they still hold, and otherwise work them out."""
        now, basis = context.clock.real(), (context.store.revision(), context.settings)
        if last is not None and last.basis == basis and last.standing.at <= now < last.until:
            return last
        queue, standing = watched_queue(context), StandingAlarms(now)
        standing.add_system_alarms(queue.model_alarms(), AlarmKind.NO_MODEL)
        standing.add_event_alarms(queue)
        standing.add_escalations(queue)
        until = now if queue.models.failure else min(next_change(queue), now + _LONGEST_KEPT)
        table = queue.all_events()
        return cls(basis, standing, until, table[table["counts_as_red"] & ~table["past"]], queue.models.failure)


def next_change(queue: Queue) -> pd.Timestamp:
    """Return the first time at which the clock alone could start, end or change an event's alarm.

    A queue may be TABLE_LASTS behind the clock, so the answer is now if such a time has only just passed.
    """
    table, since = queue.all_events(), queue.now - TABLE_LASTS
    is_handled = (table["status"] != Status.UNDECIDED) | (table["plan_effect"] != "") | (table["passes"] > 1)
    could_alarm = is_handled | table["counts_as_red"] | np.any(list(alarming_events(table).values()), axis=0)
    events = table.loc[could_alarm & ~table["past"], ["deadline", "ends"]]
    deadline, tomorrow = events["deadline"], start_of_day(since, queue.settings) + pd.Timedelta(days=1)
    times = pd.concat(
        [
            deadline - pd.Timedelta(hours=queue.settings.alarm_hours),
            deadline - NEAR_DEADLINE,
            deadline,
            events["ends"],
            events["ends"].dt.floor("min"),  # the sum over a pair's passes drops one at the start of its last minute
            queue.context.store.index.written_after(queue.now)["created"],
            pd.Series([tomorrow, *(burn.at for burn in queue.burns)], dtype=TIME_DTYPE),
        ]
    )
    return max(times[times >= since].min(), queue.now)


def escalations(queue: Queue) -> StandingAlarms:
    """Return the standing escalations alone, for a page or a command to send at once."""
    standing = StandingAlarms(queue.context.clock.real())
    standing.add_escalations(replace(queue))  # a new queue reads the decisions again
    standing.kinds_known.clear()  # its messages may be out of date, so only the watcher ends an alarm
    return standing


def gets_alerts(table: pd.DataFrame) -> pd.Series:
    """Return a mask of the events that get alerts and hourly refreshes: the fleet's, and any with a full message."""
    return ~table["only_summaries"] | table["in_fleet"]


def watched_queue(context: Context) -> Queue:
    """Return the queue of the workspace's open events. If the model fails in any way, they are ranked by Pc."""
    source = context.source(context.now())
    try:
        queue = open_queue(context, source, open_models(None, source, context.settings))
        queue.ranking()
    except Exception as error:
        return open_queue(context, source, null_models(source, describe_error(error)))
    return queue


def _records(events: pd.DataFrame, rows: pd.Series) -> list[Any]:
    return events[rows].to_dict("records") if rows.any() else []


def _why_it_alarms(kind: AlarmKind, event: Mapping[str, Any]) -> str:
    if kind is AlarmKind.PC_UNREAD:
        return "A message has a Pc that could not be read, so it may be red."
    if kind is AlarmKind.RED_WITHDRAWN:
        return f"{describe_withdrawn_red(event['withdrawn_pc']).capitalize()}. Check that this was meant."
    if kind is AlarmKind.RED_WITH_PLAN:
        return f"{describe_red_with_plan(event['pc_with_plan']).capitalize()}."
    if kind is AlarmKind.UNDECIDED and event["burn_missed"]:
        return f"It is {RESTS_ON_NO_BURN}. Nobody has decided on it."
    if kind is AlarmKind.UNDECIDED and event["quality_flag"]:
        return f"It is {describe_quality_flag(event['quality_flag'], event['band'])}. Nobody has decided on it."
    if kind is AlarmKind.UNDECIDED:
        return "It has become red, and nobody has decided on it."
    if kind is AlarmKind.REOPENED:
        return f"Since {event['decided_by']} decided: {event['reason']}."
    return f"Its status is {event['status']}, by {event['decided_by']}, and its {event['reason']}. Decide again."
