"""The alerts that the standing alarms call for, in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from beacon_core.triage.alarms import Alarm, AlarmKind, alarming_reds
from beacon_core.triage.flags import Flag, doubt_words
from beacon_core.words import pc_words

_HEADLINES = {
    AlarmKind.UNDECIDED: "New red",
    AlarmKind.REOPENED: "Red reopened",
    AlarmKind.OVERDUE: "Red near its deadline",
    AlarmKind.QUIET_FEED: "Quiet feed",
    AlarmKind.IMPORT: "Import problem",
    AlarmKind.FAILED_PULLS: "Feed failing",
}


class Key(NamedTuple):
    """What makes an alarm the same one as before. These are stored."""

    event_id: str
    kind: str
    occasion: str


@dataclass(frozen=True)
class Alert:
    """The `headline` is our own words alone, since it becomes a subject line."""

    headline: str
    text: str
    event_id: str = ""


def alerts_for(queue: pd.DataFrame, other_alarms: list[Alarm]) -> dict[Key, Alert]:
    """There are about 19 new public reds a day, so those alert only if they are the fleet's."""
    found = {}
    may_alert = ~queue["only_summaries"] | queue["in_fleet"]
    for kind, rows in alarming_reds(queue).items():
        for red in queue[rows & may_alert].to_dict("records"):
            # A decision ends one occasion, even if no check falls between it and the next alarm.
            key = Key(red["event_id"], kind.name, str(red["decided_at"]))
            found[key] = Alert(_HEADLINES[kind], f"{describe(red)} {_what_changed(kind, red)}", red["event_id"])
    for alarm in other_alarms:
        found[Key("", alarm.kind.name, alarm.occasion)] = Alert(_HEADLINES[alarm.kind], alarm.words)
    return found


def escalation(event: Mapping[str, Any], name: str, note: str) -> Alert:
    said = f": {' '.join(note.split())}" if note.strip() else "."
    return Alert("Escalated", f"{describe(event)} Escalated by {name}{said}", event["event_id"])


def describe(event: Mapping[str, Any]) -> str:
    """From a row of the queue."""
    named = [f"{event[f'{side}_name']} ({event[f'{side}_id']})".strip() for side in "tc" if event[f"{side}_id"]]
    in_3d = " by BEACON's 3D method" if Flag.PC_3D in Flag(int(event["raised"])) else ""
    when = f"TCA is {event['time_to_tca']:.1f} days after its newest message."
    if pd.notna(event["tca"]):
        when = f"Deadline {event['deadline']:%Y-%m-%d %H:%M} UTC, TCA {event['tca']:%Y-%m-%d %H:%M} UTC."
    simulated = "Simulated: " if event["simulated"] else ""
    subject = " and ".join(named) or f"Event {event['event_id']}"
    return f"{simulated}{subject}: {event['band']}, Pc {pc_words(event['pc'])}{in_3d}. {when}"


def _what_changed(kind: AlarmKind, red: Mapping[str, Any]) -> str:
    if kind is AlarmKind.UNDECIDED and red["doubt"]:
        return f"It is {doubt_words(red['doubt'], red['band'])}. Nobody has decided on it."
    if kind is AlarmKind.UNDECIDED:
        return "It has become red, and nobody has decided on it."
    if kind is AlarmKind.REOPENED:
        return f"Since {red['decided_by']} decided: {red['reason']}."
    return f"Its status is {red['status']}, by {red['decided_by']}, and its {red['reason']}. Decide again."
