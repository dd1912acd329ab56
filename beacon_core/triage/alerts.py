"""The alerts that the standing alarms call for, and when one is due again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from beacon_core.triage.alarms import Alarm, AlarmKind, alarming_reds
from beacon_core.triage.flags import Flag, doubt_words
from beacon_core.words import pc_words, time_words

# A destination that fails has no headline: the others have had their alerts, and are not troubled with it.
_HEADLINES = {
    AlarmKind.UNDECIDED: "New red",
    AlarmKind.REOPENED: "Red reopened",
    AlarmKind.OVERDUE: "Red near its deadline",
    AlarmKind.QUIET_FEED: "Quiet feed",
    AlarmKind.IMPORT: "Import problem",
    AlarmKind.FAILED_PULLS: "Feed failing",
    AlarmKind.FAILED_STEP: "Watcher failing",
    AlarmKind.NO_MODEL: "No usable model",
}
_TOLD = [
    *("event_id", "t_id", "t_name", "c_id", "c_name", "band", "pc", "raised", "doubt", "only_summaries", "simulated"),
    *("tca", "time_to_tca", "deadline", "status", "decided_by", "decided_at", "reason"),
]
_TENFOLD = 10 * (1 - 1e-9)


class Key(NamedTuple):
    """What makes an alarm the same one as before. These are stored."""

    event_id: str
    kind: str
    occasion: str


class Urgency(NamedTuple):
    """How an event stood at an alert. A `pc` of 0 means that it had none."""

    pc: float = 0.0
    has_full_message: bool = False
    in_alarm_window: bool = False


@dataclass(frozen=True)
class EventFacts:
    """What an alert says of its event. Times are in ISO 8601, and None where the messages have no dates."""

    objects: tuple[tuple[str, str], ...]  # the number and name of the primary, then of the secondary
    band: str
    pc: float | None
    tca: str | None
    deadline: str | None
    reason: str
    simulated: bool


@dataclass(frozen=True)
class Alert:
    """The `headline` is our own words alone, since it becomes a subject line. `number` is its id once it is stored."""

    headline: str
    text: str
    event_id: str = ""
    facts: EventFacts | None = None
    urgency: Urgency = field(default=Urgency(), compare=False)
    number: int | None = field(default=None, compare=False)


def red_alerts(queue: pd.DataFrame, window_reaches: pd.Timestamp) -> dict[Key, Alert]:
    """Return an alert for each red that alarms. A deadline by `window_reaches` is in its alarm window.

    There are about 19 new public reds a day, so those alert only if they are the fleet's.
    """
    found = {}
    for kind, rows in alarming_reds(queue).items():
        for red in queue.loc[rows & is_followed_closely(queue), _TOLD].to_dict("records"):
            # A decision ends one occasion, even if no check falls between it and the next alarm.
            key = Key(red["event_id"], kind.name, str(red["decided_at"]))
            pc = red["pc"] if pd.notna(red["pc"]) else 0.0
            urgency = Urgency(pc, not red["only_summaries"], bool(red["deadline"] <= window_reaches))
            found[key] = replace(_event_alert(_HEADLINES[kind], red, _why_it_alarms(kind, red)), urgency=urgency)
    return found


def is_followed_closely(queue: pd.DataFrame) -> pd.Series:
    """Mark the events that earn alerts and hourly refreshes: the fleet's, and any with a full message."""
    return ~queue["only_summaries"] | queue["in_fleet"]


def other_alerts(alarms: list[Alarm]) -> dict[Key, Alert]:
    """Return an alert for each alarm that is about no one event."""
    told = [alarm for alarm in alarms if alarm.kind in _HEADLINES]
    return {Key("", alarm.kind.name, alarm.occasion): Alert(_HEADLINES[alarm.kind], alarm.words) for alarm in told}


def due_alerts(standing: Mapping[Key, Alert], told: Mapping[Key, Urgency]) -> dict[Key, Alert]:
    """Return the alerts of the alarms that are new, or that have become more urgent since they were told."""
    due = {}
    for key, alert in standing.items():
        if key not in told:
            due[key] = alert
        elif alert.facts is not None and (news := _what_is_more_urgent(told[key], alert.urgency)):
            headline, reason = news[0][0], " ".join([*(words for _, words in news), "It still needs a decision."])
            text = alert.text.removesuffix(alert.facts.reason) + reason
            due[key] = replace(alert, headline=headline, text=text, facts=replace(alert.facts, reason=reason))
    return due


def escalation(event: Mapping[str, Any], name: str, note: str) -> Alert:
    said = f": {' '.join(note.split())}" if note.strip() else "."
    return _event_alert("Escalated", event, f"Escalated by {name}{said}")


def _what_is_more_urgent(before: Urgency, now: Urgency) -> list[tuple[str, str]]:
    """Return a headline and a sentence for each reason to alert again."""
    news = []
    if now.has_full_message and not before.has_full_message:
        news.append(("Red in a full message", "A full message has followed the public summary."))
    if before.pc > 0 and now.pc >= _TENFOLD * before.pc:
        news.append(("Red has risen", f"Its Pc has risen from {pc_words(before.pc)} since the last alert."))
    if now.in_alarm_window and not before.in_alarm_window:
        news.append((_HEADLINES[AlarmKind.OVERDUE], "Its alarm window has opened."))
    return news


def _event_alert(headline: str, event: Mapping[str, Any], reason: str) -> Alert:
    """Return the alert on a row of the queue."""
    objects = tuple((event[f"{side}_id"], event[f"{side}_name"]) for side in "tc")
    subject = " and ".join(f"{name} ({number})".strip() for number, name in objects if number)
    in_3d = " by BEACON's 3D method" if Flag.PC_3D in Flag(int(event["raised"])) else ""
    when, tca, deadline = f"TCA is {event['time_to_tca']:.1f} days after its newest message.", None, None
    if pd.notna(event["tca"]):
        when = f"Deadline {time_words(event['deadline'])}, TCA {time_words(event['tca'])}."
        tca, deadline = (f"{event[name]:%Y-%m-%dT%H:%M:%S}Z" for name in ("tca", "deadline"))
    subject = ("Simulated: " if event["simulated"] else "") + (subject or f"Event {event['event_id']}")
    text = f"{subject}: {event['band']}, Pc {pc_words(event['pc'])}{in_3d}. {when} {reason}"
    pc = float(event["pc"]) if pd.notna(event["pc"]) else None
    facts = EventFacts(objects, event["band"], pc, tca, deadline, reason, bool(event["simulated"]))
    return Alert(headline, text, event["event_id"], facts)


def _why_it_alarms(kind: AlarmKind, red: Mapping[str, Any]) -> str:
    if kind is AlarmKind.UNDECIDED and red["doubt"]:
        return f"It is {doubt_words(red['doubt'], red['band'])}. Nobody has decided on it."
    if kind is AlarmKind.UNDECIDED:
        return "It has become red, and nobody has decided on it."
    if kind is AlarmKind.REOPENED:
        return f"Since {red['decided_by']} decided: {red['reason']}."
    return f"Its status is {red['status']}, by {red['decided_by']}, and its {red['reason']}. Decide again."
