"""The verdict on a satellite's plan: whether to keep to it, and what the next step is."""

from typing import NamedTuple

import pandas as pd

from beacon_core.events.series import is_special
from beacon_core.formatting import format_count, format_pc, format_time
from beacon_core.manoeuvres.inclusion import CATALOGUE_LEARNS_BY_S, SCREENING_TAKES
from beacon_core.manoeuvres.plan import Burns
from beacon_core.schema import risk_from_pc
from beacon_core.triage.assessment import Advice
from beacon_core.triage.decisions import PlanEffect, Stage, Status
from beacon_core.triage.queue import event_labels
from beacon_core.triage.settings import Band

_MAX_NAMED = 3


class Verdict(NamedTuple):
    """The advice, and its reason as a clause to follow "as"."""

    advice: Advice
    reason: str

    def __str__(self) -> str:
        return f"{self.advice.value}, as {self.reason}."


def judge_plan(events: pd.DataFrame, plan: Burns, now: pd.Timestamp) -> Verdict:
    """Return the verdict on a plan of at least one burn. `events` are the satellite's open ones, with columns.DECIDED.

    It never says to keep to a plan with which any event is red.
    """
    if overdue := [burn for burn in plan if burn.is_overdue(now)]:
        return Verdict(Advice.CHECK_PLAN, f"a burn was due at {format_time(overdue[0].at)}, and is not marked flown")

    is_unknown, is_red = events["plan_effect"] == PlanEffect.UNKNOWN, is_red_with_plan(events)
    reds = events[is_red & ~is_unknown]
    is_untouched = reds["plan_effect"] == PlanEffect.NONE
    if len(open_reds := reds[reds["pending"].where(is_untouched, ~reds["plan_accepted"])]):
        return Verdict(Advice.CHANGE_PLAN, f"it leaves {_describe_reds(open_reds)}{_doubt(open_reds, plan)}")
    if len(reds):
        return Verdict(Advice.CHECK_PLAN, f"it leaves {_describe_reds(reds)}, though that has been accepted")
    # An event that only another option had is never screened again, so dismissing it settles it.
    is_settled = events["pc_with_plan"].isna() & (events["status"] == Status.DISMISS)
    matters = is_red | ((events["band"] == Band.RED) & ~is_settled) | (events["burn_stage"] != "")
    if len(unknown := events[is_unknown & matters]):
        names, why = name_events(unknown), unknown["why_not_applied"].iloc[0]
        return Verdict(Advice.CHECK_PLAN, f"its effect on {names} cannot be worked out: {why}")
    advice, reason = _next_step(events, plan)
    if is_unknown.any():
        reason += f". Its effect on {name_events(events[is_unknown])} cannot be worked out"
    return Verdict(advice, reason)


def is_red_with_plan(events: pd.DataFrame) -> pd.Series:
    return risk_from_pc(events["pc_with_plan"].to_numpy()) >= events["red_risk"]


def name_events(events: pd.DataFrame) -> str:
    """Return the first few events' objects, and how many more there are."""
    more = f", and {format_count(len(events) - _MAX_NAMED, 'more event')}" if len(events) > _MAX_NAMED else ""
    return " and ".join(event_labels(events[:_MAX_NAMED])) + more


def _describe_reds(reds: pd.DataFrame) -> str:
    worst = reds.sort_values("pc_with_plan").tail(1)
    event = worst.iloc[0]
    source = f" on {event['series_with_plan']}" if event["series_with_plan"] != event["series"] else ""
    others = f", and {format_count(len(reds) - 1, 'other event')} too" if len(reds) > 1 else ""
    return f"{name_events(worst)} red, at {format_pc(event['pc_with_plan'])}{source}{others}"


def _doubt(reds: pd.DataFrame, plan: Burns) -> str:
    """Return a further sentence if the reds may come from not knowing which messages include a burn."""
    if reds["on_candidate"].any() and any(not burn.ephemerides for burn in plan):
        return ". Every candidate counts until the burn names its own ephemeris"
    flown = [burn.at for burn in plan if burn.stage is Stage.FLOWN and burn.at is not None]
    if flown and (reds["governing_since"] - max(flown)).dt.total_seconds().between(0, CATALOGUE_LEARNS_BY_S).all():
        return ". Its message may not include the flown burn yet, so ask the provider before you burn again"
    return ""


def _next_step(events: pd.DataFrame, plan: Burns) -> Verdict:
    """Return the verdict on a plan that leaves no red."""
    ahead = [burn for burn in plan if burn.is_ahead]
    if not ahead:
        return Verdict(Advice.AWAIT_TRACKING, "the burn has been flown, and no event is red with it")
    burn = ahead[0]
    specials = is_special(pd.Series([each.name for each in burn.ephemerides], dtype="str"))
    # A screening from before the burn was recorded may be of another burn, so then only its stage can say.
    is_new = all(each.since is None or each.since + SCREENING_TAKES > burn.recorded_at for each in burn.ephemerides)
    is_screened = burn.stage is Stage.SCREENED or (specials.any() and is_new and events["on_candidate"].any())
    if not is_screened:
        return Verdict(Advice.RESCREEN, "it leaves no event red, but can make new ones that only the provider sees")
    if specials.all() and (specials.any() or events["on_candidate"].any()):
        next_step = "Its ephemeris was Special, so submit it again as Operational"
        return Verdict(Advice.KEEP_TO_PLAN, f"its burn has been screened, and leaves no event red. {next_step}")
    return Verdict(Advice.KEEP_TO_PLAN, "its burn has been screened, and leaves no event red")
