"""What a brief says of an event: the burn to ask flight dynamics for, and a draft for the other operator."""

from dataclasses import dataclass

import pandas as pd

from beacon_core.desk.event_file import EventFile
from beacon_core.desk.sizing import Sizing
from beacon_core.schema import numbers
from beacon_core.triage.advice import Mobility, newest_text
from beacon_core.triage.burn_outcome import BurnOutcome
from beacon_core.triage.burns import Burn
from beacon_core.triage.plans import Stage
from beacon_core.triage.settings import Band
from beacon_core.words import dv_words, pc_words, time_words


@dataclass(frozen=True)
class Request:
    """A burn of the primary. Its `outcome` is None where the message that stands cannot give it."""

    epoch: pd.Timestamp
    dv_m_s: float
    outcome: BurnOutcome | None
    is_on_record: bool = False


@dataclass(frozen=True, eq=False)
class Brief:
    """It has either a `request`, or the reason `why_no_burn`."""

    file: EventFile
    request: Request | None
    why_no_burn: str
    other_plans: list[str]

    def object_name(self, side: str) -> str:
        name, number = (newest_text(self.file.detail.messages, f"{side}_{part}") for part in ("name", "id"))
        return f"{name} ({number})" if name and number else name or number or "an unnamed object"

    def beside_the_plan(self) -> str:
        """Return how a burn that is only proposed stands to the one on record."""
        is_flown = self.file.event["plan"].stage is Stage.FLOWN
        return "in addition to the burn that has been flown" if is_flown else "in place of the burn on record"

    def note(self) -> str:
        """Return a draft for the other object's operator. It holds none of the team's own notes."""
        event, message = self.file.event, self.file.detail.standing
        when = f" at {event['tca']:%Y-%m-%d %H:%M:%S} UTC" if pd.notna(event["tca"]) else ""
        miss, message_id = numbers(message, "miss_distance")[0], newest_text(message, "message_id")
        figures = [f"the Pc is {pc_words(event['pc'])}", *([f"the miss {miss:,.0f} m"] if miss >= 0 else [])]
        objects = f"{self.object_name('t')} and {self.object_name('c')}"
        lines = [
            f"Subject: {'SIMULATED c' if event['simulated'] else 'C'}onjunction of {objects}",
            "",
            f"We are following a close approach of {objects}{when}.",
            f"From {f'message {message_id}' if message_id else 'our newest message'}, {' and '.join(figures)}.",
            *self._intention(),
        ]
        return "\n".join(lines)

    def _intention(self) -> list[str]:
        file, plan, request = self.file, self.file.plan, self.request
        ours, theirs = self.object_name("t"), self.object_name("c")
        is_ahead = file.situation.days_to_deadline > 0 and pd.notna(file.event["deadline"])
        by = f"by {time_words(file.event['deadline'])}" if is_ahead else "as soon as you can"
        if file.situation.is_over or file.situation.is_history:
            return ["That time has passed, and we need nothing from you."]
        if plan is not None and plan.side == "c":
            when = f" at {time_words(plan.burn_at)}" if plan.burn_at else ""
            verb = "has manoeuvred" if plan.stage is Stage.FLOWN else "will manoeuvre"
            return [
                f"We understand that {theirs} {verb}{when}, and plan no burn of our own.",
                f"Please confirm that {by}, and send us your ephemeris.",
            ]
        if request is not None and not request.is_on_record:
            burn = f"{dv_words(request.dv_m_s)} at {time_words(request.epoch)}"
            intention = f"We are considering a burn of {ours} along its track: {burn}. It is not yet decided."
            intention += f" It would be {self.beside_the_plan()}." if plan else ""
        elif plan is not None:
            size = f" of {dv_words(plan.dv_m_s)} along its track" if plan.dv_m_s else ""
            when = f" at {time_words(plan.burn_at)}" if plan.burn_at else ""
            intention = f"{ours} {'has flown' if plan.stage is Stage.FLOWN else 'is to fly'} a burn{size}{when}."
        elif self.other_plans:
            intention = f"{ours} has a burn for another close approach, which will change this one."
        elif file.situation.mobility[0] is Mobility.CANNOT:
            return [f"{ours} cannot manoeuvre.", f"Please tell us {by} whether {theirs} can and will."]
        else:
            intention = f"We have no burn of {ours} planned at present."
        if file.situation.mobility[1] is Mobility.CANNOT:
            return [intention, f"We understand that {theirs} cannot manoeuvre. If it can, please tell us {by}."]
        return [intention, f"Please tell us {by} whether {theirs} will manoeuvre, so that only one of us moves."]


def draw_up(sizing: Sizing, picked: Burn | None = None) -> Brief:
    """Return the brief. Its burn is the picked one, else the one on record, else a red's suggested one."""
    file, others = sizing.file, sizing.other_plans_words()
    if file.plan is not None and picked in (None, sizing.on_record()):
        return Brief(file, *_on_record(sizing), others)
    if picked is None and not sizing.is_needed:
        not_red = "its Pc is not known" if file.event["band"] == Band.UNKNOWN else "it is not red"
        return Brief(file, None, "TCA has passed" if file.situation.is_over else not_red, others)
    if obstacle := sizing.why_none():
        return Brief(file, None, obstacle, others)
    burn = picked or sizing.suggested()
    if burn is None:
        return Brief(file, None, sizing.why_none_is_enough(), others)
    if burn.dv_m_s == 0:
        return Brief(file, None, "its size is 0", others)
    if obstacle := sizing.why_not_flyable(burn):
        return Brief(
            file, None, f"the one that was picked cannot be flown, as {obstacle}" if picked else obstacle, others
        )
    return Brief(file, Request(sizing.epoch(burn), burn.dv_m_s, sizing.outcome(burn)), "", others)


def _on_record(sizing: Sizing) -> tuple[Request | None, str]:
    plan = sizing.file.event["plan"]
    if plan.side == "c":
        return None, "the other object moves"
    if plan.stage is Stage.FLOWN:
        return None, "the burn on record has been flown"
    if plan.burn_at is None or plan.dv_m_s is None:
        return None, f"one is already {plan.stage}, though its time and size are not on record"
    if plan.burn_at <= sizing.file.now:
        return None, "the time of the burn on record has passed, and it is not marked flown"
    burn = sizing.burn_at(plan.burn_at, plan.dv_m_s)
    is_known = not sizing.why_none() and not sizing.starts_from_the_plan
    return Request(plan.burn_at, plan.dv_m_s, sizing.outcome(burn) if is_known else None, is_on_record=True), ""
