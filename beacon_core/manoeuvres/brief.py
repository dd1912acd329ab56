"""What a brief says of an event: the burn to ask flight dynamics for, and a draft note to the other operator."""

from dataclasses import dataclass

import pandas as pd

from beacon_core.formatting import format_burn, format_pc, format_time
from beacon_core.manoeuvres.effect import BurnEffect
from beacon_core.manoeuvres.search import Burn
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.schema import numbers
from beacon_core.triage.assessment import Assessment, Mobility, newest_text
from beacon_core.triage.decisions import Stage
from beacon_core.triage.settings import Band


@dataclass(frozen=True)
class BurnRequest:
    """A burn of the primary to ask for. Its `effect` is None if the governing message cannot give it."""

    epoch: pd.Timestamp
    dv_m_s: float
    effect: BurnEffect | None
    is_on_record: bool = False


@dataclass(frozen=True, eq=False)
class Brief:
    """The content of a brief. It has either a `request`, or the reason `why_no_burn`."""

    assessment: Assessment
    request: BurnRequest | None
    why_no_burn: str
    other_plans: list[str]

    def object_name(self, side: str) -> str:
        name, number = (newest_text(self.assessment.detail.messages, f"{side}_{part}") for part in ("name", "id"))
        return f"{name} ({number})" if name and number else name or number or "an unnamed object"

    def relation_to_plan(self) -> str:
        """Return a phrase that says whether a proposed burn replaces the one on record, or adds to it."""
        is_flown = self.assessment.plan.stage is Stage.FLOWN
        return "in addition to the burn that has been flown" if is_flown else "in place of the burn on record"

    def draft_note(self) -> str:
        """Return a draft for the other object's operator. It holds none of the team's own notes."""
        event, message = self.assessment.event, self.assessment.detail.governing
        when = f" at {event['tca']:%Y-%m-%d %H:%M:%S} UTC" if pd.notna(event["tca"]) else ""
        miss, message_id = numbers(message, "miss_distance")[0], newest_text(message, "message_id")
        figures = [f"the Pc is {format_pc(event['pc'])}", *([f"the miss {miss:,.0f} m"] if miss >= 0 else [])]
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
        assessment, plan, request = self.assessment, self.assessment.plan, self.request
        ours, theirs = self.object_name("t"), self.object_name("c")
        is_ahead = assessment.situation.days_to_deadline > 0 and pd.notna(assessment.event["deadline"])
        by = f"by {format_time(assessment.event['deadline'])}" if is_ahead else "as soon as you can"
        if assessment.situation.is_over or assessment.situation.is_history:
            return ["That time has passed, and we need nothing from you."]
        if plan is not None and plan.side == "c":
            when = f" at {format_time(plan.burn_at)}" if plan.burn_at else ""
            verb = "has manoeuvred" if plan.stage is Stage.FLOWN else "will manoeuvre"
            return [
                f"We understand that {theirs} {verb}{when}, and plan no burn of our own.",
                f"Please confirm that {by}, and send us your ephemeris.",
            ]
        if request is not None and not request.is_on_record:
            burn = f"{format_burn(request.dv_m_s)} at {format_time(request.epoch)}"
            intention = f"We are considering a burn of {ours} along its track: {burn}. It is not yet decided."
            intention += f" It would be {self.relation_to_plan()}." if plan else ""
        elif plan is not None:
            size = f" of {format_burn(plan.dv_m_s)} along its track" if plan.dv_m_s else ""
            when = f" at {format_time(plan.burn_at)}" if plan.burn_at else ""
            intention = f"{ours} {'has flown' if plan.stage is Stage.FLOWN else 'is to fly'} a burn{size}{when}."
        elif self.other_plans:
            intention = f"{ours} has a burn for another close approach, which will change this one."
        elif assessment.situation.mobility[0] is Mobility.CANNOT:
            return [f"{ours} cannot manoeuvre.", f"Please tell us {by} whether {theirs} can and will."]
        else:
            intention = f"We have no burn of {ours} planned at present."
        if assessment.situation.mobility[1] is Mobility.CANNOT:
            return [intention, f"We understand that {theirs} cannot manoeuvre. If it can, please tell us {by}."]
        return [intention, f"Please tell us {by} whether {theirs} will manoeuvre, so that only one of us moves."]


def make_brief(trade_space: TradeSpace, picked: Burn | None = None) -> Brief:
    """Return the brief. Its burn is the picked one, else the one on record, else the suggested one if it is red."""
    assessment, others = trade_space.assessment, trade_space.describe_other_plans()
    if assessment.plan is not None and picked in (None, trade_space.on_record()):
        return Brief(assessment, *_on_record(trade_space), others)
    if picked is None and not trade_space.is_needed:
        not_red = "its Pc is not known" if assessment.event["band"] == Band.UNKNOWN else "it is not red"
        return Brief(assessment, None, "TCA has passed" if assessment.situation.is_over else not_red, others)
    if obstacle := trade_space.why_not_sizable():
        return Brief(assessment, None, obstacle, others)
    burn = picked or trade_space.suggested()
    if burn is None:
        return Brief(assessment, None, trade_space.why_no_burn_suffices(), others)
    if burn.dv_m_s == 0:
        return Brief(assessment, None, "its size is 0", others)
    if obstacle := trade_space.why_not_flyable(burn):
        return Brief(
            assessment, None, f"the one that was picked cannot be flown, as {obstacle}" if picked else obstacle, others
        )
    return Brief(assessment, BurnRequest(trade_space.epoch(burn), burn.dv_m_s, trade_space.effect(burn)), "", others)


def _on_record(trade_space: TradeSpace) -> tuple[BurnRequest | None, str]:
    plan = trade_space.assessment.plan
    if plan.side == "c":
        return None, "the other object moves"
    if plan.stage is Stage.FLOWN:
        return None, "the burn on record has been flown"
    if plan.burn_at is None or plan.dv_m_s is None:
        return None, f"one is already {plan.stage}, though its time and size are not on record"
    if plan.burn_at <= trade_space.assessment.now:
        return None, "the time of the burn on record has passed, and it is not marked flown"
    burn = trade_space.burn_at(plan.burn_at, plan.dv_m_s)
    is_known = not trade_space.why_not_sizable() and not trade_space.includes_planned_burn
    return BurnRequest(plan.burn_at, plan.dv_m_s, trade_space.effect(burn) if is_known else None, is_on_record=True), ""
