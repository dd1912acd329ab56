"""What a brief says of an event: its satellite's plan or the burn to ask for, and a draft to the other operator."""

from dataclasses import dataclass

import pandas as pd

from beacon_core.formatting import format_burn, format_pc, format_time
from beacon_core.manoeuvres.plan import Burn, satellites_of
from beacon_core.manoeuvres.search import TrialBurn
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.manoeuvres.verdict import is_red_with_plan
from beacon_core.schema import numbers
from beacon_core.triage.assessment import Assessment, Mobility, is_inert, newest_text
from beacon_core.triage.decisions import Stage
from beacon_core.triage.settings import Band


@dataclass(frozen=True, eq=False)
class Brief:
    """The content of a brief. It has either a `request`, or the reason `why_no_burn`.

    `trade_space` is the satellite as it stands. `outcome` is the same, with the request if that is only proposed.
    """

    assessment: Assessment
    trade_space: TradeSpace
    outcome: TradeSpace
    request: TrialBurn | None = None
    why_no_burn: str = ""

    @property
    def is_proposal(self) -> bool:
        return self.outcome is not self.trade_space

    @property
    def event_after(self) -> pd.Series:
        """The event's row, with the columns of the outcome's plan."""
        events = self.outcome.events
        return events[events["event_id"] == self.assessment.event["event_id"]].iloc[0]

    @property
    def burn_on_record(self) -> Burn | None:
        return burn_of_event(self.trade_space, self.assessment.event)

    @property
    def decide_by(self) -> pd.Timestamp:
        """The event's deadline, or the time by which the burn must be decided if that is sooner."""
        burns = [each.at for each in self.outcome.plan if each.is_ahead and each.at is not None]
        return min([self.assessment.event["deadline"], *map(self.trade_space.decide_by, burns)])

    def summary(self) -> str:
        """Return the advice on the event, and the time to decide by if a proposed burn brings that forward."""
        sentence = self.assessment.situation.sentence()
        if self.is_proposal and self.decide_by < self.assessment.event["deadline"]:
            return f"{sentence} The proposed burn must be decided sooner, {self._by()}."
        return sentence

    def object_name(self, side: str) -> str:
        name, number = (newest_text(self.assessment.detail.messages, f"{side}_{part}") for part in ("name", "id"))
        return f"{name} ({number})" if name and number else name or number or "an unnamed object"

    def relation_to_plan(self) -> str:
        """Return a phrase that says whether a proposed burn replaces one on record, or adds to those; else empty."""
        if not (self.is_proposal and self.trade_space.plan):
            return ""
        return "in place of the burn on record" if self.trade_space.replaced else "in addition to what is on record"

    def draft_note(self) -> str:
        """Return a draft for the other object's operator. It holds none of the team's own notes."""
        event, message = self.assessment.event, self.assessment.detail.governing
        if is_inert(self.assessment.detail.messages, "c").all():
            return f"{self.object_name('c')} is debris or a rocket body, and has no operator to write to."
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

    def _by(self) -> str:
        return f"by {format_time(self.decide_by)}" if self.decide_by > self.assessment.now else "as soon as you can"

    def _intention(self) -> list[str]:
        situation, ours, theirs = self.assessment.situation, self.object_name("t"), self.object_name("c")
        if situation.is_over or situation.is_history:
            return ["That time has passed, and we need nothing from you."]
        other = satellites_of(self.assessment.event.to_frame().T, "c").iloc[0]
        lines = [
            _describe_burn(burn, ours if burn.satellite == self.trade_space.satellite else theirs)
            for burn in self.trade_space.plan
            if burn.satellite in (self.trade_space.satellite, other)
            and not (burn.at and burn.at >= self.assessment.event["ends"])
        ]
        if self.request is not None and self.is_proposal:
            burn = f"{format_burn(self.request.dv_m_s)} at {format_time(self.request.at)}"
            relation = self.relation_to_plan() and f" It would be {self.relation_to_plan()}."
            lines.append(
                f"We are considering a burn of {ours} along its track: {burn}. It is not yet decided.{relation}"
            )
        if any(burn.satellite == other for burn in self.trade_space.plan):
            return [*lines, f"Please confirm the burn of {theirs} {self._by()}, and send us your ephemeris."]
        if situation.mobility[0] is Mobility.CANNOT:
            return [f"{ours} cannot manoeuvre.", f"Please tell us {self._by()} whether {theirs} can and will."]
        lines = lines or [f"We have no burn of {ours} planned at present."]
        if situation.mobility[1] is Mobility.CANNOT:
            return [*lines, f"We understand that {theirs} cannot manoeuvre. If it can, please tell us {self._by()}."]
        return [*lines, f"Please tell us {self._by()} whether {theirs} will manoeuvre, so that only one of us moves."]


def make_brief(assessment: Assessment, trade_space: TradeSpace, picked: TrialBurn | None = None) -> Brief:
    """Return an event's brief, from the trade space of its primary.

    Its burn is the picked one, else the one on record, else the suggested one if the event is red.
    """
    event, on_record = assessment.event, burn_of_event(trade_space, assessment.event)

    def without_burn(why: str) -> Brief:
        return Brief(assessment, trade_space, trade_space, why_no_burn=why)

    if assessment.situation.is_over:
        return without_burn("TCA has passed")
    if picked is None and on_record is not None and on_record.is_ahead:
        if on_record.satellite != trade_space.satellite:
            return without_burn("the other object moves")
        if not on_record.is_sized:
            return without_burn(f"one is already {on_record.stage}, though its time and size are not on record")
        if on_record.is_overdue(assessment.now):
            return without_burn("the time of the burn on record has passed, and it is not marked flown")
        return Brief(assessment, trade_space, trade_space, TrialBurn(on_record.at, on_record.dv_m_s or 0))
    if picked is None and not is_red_with_plan(event.to_frame().T.infer_objects()).iloc[0]:
        if on_record is not None:
            return without_burn("the burn on record has been flown")
        return without_burn("its Pc is not known" if event["band"] == Band.UNKNOWN else "it is not red")
    burn = picked or trade_space.suggested
    if burn is None:
        return without_burn(trade_space.suggestion.why_none)
    if picked is None and event["event_id"] not in trade_space.suggestion.clears and burn.at >= event["tca"]:
        return without_burn(trade_space.obstacle(event["event_id"]))
    if obstacle := trade_space.why_not_flyable(burn):
        return without_burn(f"the one that was picked cannot be flown, as {obstacle}")
    return Brief(assessment, trade_space, trade_space.proposing(burn, {event["event_id"]}), burn)


def burn_of_event(trade_space: TradeSpace, event: pd.Series) -> Burn | None:
    """Return the burn of the plan that an event's commands and brief are about; None if there is none.

    That is the next one ahead that was meant for it, else the satellite's next before its TCA, else the last flown.
    """
    meant = [burn for burn in trade_space.plan if event["event_id"] in burn.events]
    own = [burn for burn in trade_space.plan if burn.satellite == trade_space.satellite]
    before = [burn for burn in own if not (burn.at and burn.at >= event["ends"])]
    choices = [burn for burn in (*meant, *before) if burn.is_ahead] + meant[::-1] + before[::-1]
    return choices[0] if choices else None


def _describe_burn(burn: Burn, who: str) -> str:
    size = f" of {format_burn(burn.dv_m_s)} along its track" if burn.dv_m_s else ""
    when = f" at {format_time(burn.at)}" if burn.at else ""
    return f"{who} {'has flown' if burn.stage is Stage.FLOWN else 'is to fly'} a burn{size}{when}."
