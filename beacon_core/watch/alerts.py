"""Turn the queue's alarms into alerts, and store those that are due.

An alarm is a condition that lasts, such as a red that nobody has decided on. An alert is a message about it, sent once
when it starts and again if it becomes more urgent. `AlertRaiser` does this each round, and `delivery` sends them.
"""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.errors import describe_error
from beacon_core.formatting import format_count, format_pc, format_time
from beacon_core.schema import risk_from_pc
from beacon_core.service.context import Context
from beacon_core.service.models import null_models, open_models
from beacon_core.service.queue import Queue, open_queue
from beacon_core.store.alerts import AlarmKey, Alert, AlertLog, EventFacts, Urgency
from beacon_core.store.connection import STORE_ERRORS
from beacon_core.triage.alarms import Alarm, AlarmKind, alarming_events, import_alarms
from beacon_core.triage.flags import Flag, describe_quality_flag
from beacon_core.triage.worsening import has_risen_tenfold

# The alarm for a failing destination has no headline, so it sends no alert to the destinations that work.
_HEADLINES = {
    AlarmKind.UNDECIDED: "New red",
    AlarmKind.REOPENED: "Red reopened",
    AlarmKind.OVERDUE: "Red near its deadline",
    AlarmKind.PC_UNREAD: "Unreadable Pc",
    AlarmKind.QUIET_FEED: "Quiet feed",
    AlarmKind.IMPORT: "Import problem",
    AlarmKind.FAILED_PULLS: "Feed failing",
    AlarmKind.FAILED_STEP: "Watcher failing",
    AlarmKind.NO_MODEL: "No usable model",
}
_ALERT_COLUMNS = [
    *(
        "event_id",
        "t_id",
        "t_name",
        "c_id",
        "c_name",
        "band",
        "pc",
        "flag_bits",
        "quality_flag",
        "only_summaries",
        "simulated",
    ),
    *("tca", "time_to_tca", "deadline", "status", "decided_by", "decided_at", "reason"),
]

_log = logging.getLogger("beacon")


@dataclass
class AlertRaiser:
    """Stores the alerts that are due. Any that the workspace cannot take stay in `unstored`, and are still sent."""

    unstored: dict[AlarmKey, Alert] = field(default_factory=dict)
    # As last read, so that a workspace that can no longer be read does not make every alarm new.
    _alerted: dict[AlarmKey, Urgency] = field(default_factory=dict)

    def raise_all(self, queue: Queue, unrecorded: list[Alarm]) -> None:
        """Alert on the queue's alarms and on the `unrecorded` ones, and mark all others as ended.

        The alarm of a lapsed red is not ended, so there is no second alert if that red comes back.
        """
        context, table = queue.context, queue.table()
        imports = [alarm for number in context.store.imports.alarming() for alarm in import_alarms([number])]
        active = red_alerts(table, queue.now + pd.Timedelta(hours=context.settings.alarm_hours))
        active |= _other_alerts(queue.system_alarms() + imports + unrecorded)
        lapsed = set(table["event_id"][table["lapsed"]])
        ended = [key for key in context.store.alerts.alerted() if key not in active and key.event_id not in lapsed]
        self._raise(context.store.alerts, active, ended, queue.now)

    def raise_only(self, alert_log: AlertLog, alarms: list[Alarm], now: pd.Timestamp) -> None:
        """Raise these alarms and end none, for a round in which the queue could not be built."""
        with suppress(*STORE_ERRORS):
            self._raise(alert_log, _other_alerts(alarms), (), now)

    def _raise(
        self, alert_log: AlertLog, active: Mapping[AlarmKey, Alert], ended: Collection[AlarmKey], now: pd.Timestamp
    ) -> None:
        with suppress(*STORE_ERRORS):
            self._alerted = alert_log.alerted()
        if due := due_alerts(active, self._alerted | {key: alert.urgency for key, alert in self.unstored.items()}):
            _log.info("Raised %s.", format_count(len(due), "alert"))
        self.unstored |= due
        alert_log.add(self.unstored, ended, now)
        self._alerted |= {key: alert.urgency for key, alert in self.unstored.items()}
        self.unstored = {}


def red_alerts(table: pd.DataFrame, window_reaches: pd.Timestamp) -> dict[AlarmKey, Alert]:
    """Return an alert for each red that alarms. A red is in its alarm window if its deadline is by `window_reaches`.

    There are about 19 new public reds a day, so those alert only if they are the fleet's.
    """
    found = {}
    for kind, rows in alarming_events(table).items():
        for red in table.loc[rows & gets_alerts(table), _ALERT_COLUMNS].to_dict("records"):
            # The key has the last decision's time, so an alarm after a decision is new even if no round saw it end.
            key = AlarmKey(red["event_id"], kind.name, str(red["decided_at"]))
            pc = red["pc"] if pd.notna(red["pc"]) else 0.0
            urgency = Urgency(pc, not red["only_summaries"], bool(red["deadline"] <= window_reaches))
            found[key] = replace(_event_alert(_HEADLINES[kind], red, _why_it_alarms(kind, red)), urgency=urgency)
    return found


def gets_alerts(table: pd.DataFrame) -> pd.Series:
    """Return a mask of the events that get alerts and hourly refreshes: the fleet's, and any with a full message."""
    return ~table["only_summaries"] | table["in_fleet"]


def due_alerts(active: Mapping[AlarmKey, Alert], alerted: Mapping[AlarmKey, Urgency]) -> dict[AlarmKey, Alert]:
    """Return those `active` alerts that are new, or more urgent now than when they were last `alerted`."""
    due = {}
    for key, alert in active.items():
        if key not in alerted:
            due[key] = alert
        elif alert.facts is not None and (news := _what_is_more_urgent(alerted[key], alert.urgency)):
            headline, reason = news[0][0], " ".join([*(sentence for _, sentence in news), "It still needs a decision."])
            text = alert.text.removesuffix(alert.facts.reason) + reason
            due[key] = replace(alert, headline=headline, text=text, facts=replace(alert.facts, reason=reason))
    return due


def escalation(event: Mapping[str, Any], name: str, note: str) -> Alert:
    """Return the alert for an event that an analyst has escalated."""
    said = f": {' '.join(note.split())}" if note.strip() else "."
    return _event_alert("Escalated", event, f"Escalated by {name}{said}")


def watched_queue(context: Context) -> Queue:
    """Return the queue of the workspace's open events. If the model fails in any way, they are ranked by Pc."""
    source = context.source(context.now())
    queue = open_queue(context, source, open_models(None, source, context.settings))
    try:
        queue.ranking()
    except Exception as error:
        return open_queue(context, source, null_models(source, describe_error(error)))
    return queue


def _other_alerts(alarms: list[Alarm]) -> dict[AlarmKey, Alert]:
    """Return an alert for each alarm that is about the system, and not about an event."""
    wanted = [alarm for alarm in alarms if alarm.kind in _HEADLINES]
    return {
        AlarmKey("", alarm.kind.name, alarm.occasion): Alert(_HEADLINES[alarm.kind], alarm.words) for alarm in wanted
    }


def _what_is_more_urgent(before: Urgency, now: Urgency) -> list[tuple[str, str]]:
    """Return a headline and a sentence for each reason to alert again."""
    news = []
    if now.has_full_message and not before.has_full_message:
        news.append(("Red in a full message", "A full message has followed the public summary."))
    if before.pc > 0 and has_risen_tenfold(*risk_from_pc(np.array([before.pc, now.pc]))):
        news.append(("Red has risen", f"Its Pc has risen from {format_pc(before.pc)} since the last alert."))
    if now.in_alarm_window and not before.in_alarm_window:
        news.append((_HEADLINES[AlarmKind.OVERDUE], "Its alarm window has opened."))
    return news


def _event_alert(headline: str, event: Mapping[str, Any], reason: str) -> Alert:
    """Return the alert on a row of the queue."""
    objects = tuple((event[f"{side}_id"], event[f"{side}_name"]) for side in "tc")
    subject = " and ".join(f"{name} ({number})".strip() for number, name in objects if number)
    in_3d = " by BEACON's 3D method" if Flag.PC_3D in Flag(int(event["flag_bits"])) else ""
    when, tca, deadline = f"TCA is {event['time_to_tca']:.1f} days after its newest message.", None, None
    if pd.notna(event["tca"]):
        when = f"Deadline {format_time(event['deadline'])}, TCA {format_time(event['tca'])}."
        tca, deadline = (f"{event[name]:%Y-%m-%dT%H:%M:%S}Z" for name in ("tca", "deadline"))
    subject = ("Simulated: " if event["simulated"] else "") + (subject or f"Event {event['event_id']}")
    text = f"{subject}: {event['band']}, Pc {format_pc(event['pc'])}{in_3d}. {when} {reason}"
    pc = float(event["pc"]) if pd.notna(event["pc"]) else None
    facts = EventFacts(objects, event["band"], pc, tca, deadline, reason, bool(event["simulated"]))
    return Alert(headline, text, event["event_id"], facts)


def _why_it_alarms(kind: AlarmKind, red: Mapping[str, Any]) -> str:
    if kind is AlarmKind.UNDECIDED and red["quality_flag"]:
        return f"It is {describe_quality_flag(red['quality_flag'], red['band'])}. Nobody has decided on it."
    if kind is AlarmKind.UNDECIDED:
        return "It has become red, and nobody has decided on it."
    if kind is AlarmKind.REOPENED:
        return f"Since {red['decided_by']} decided: {red['reason']}."
    return f"Its status is {red['status']}, by {red['decided_by']}, and its {red['reason']}. Decide again."
