"""The burns that an event's primary can fly, and what one of them would do."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS, MAX_BURN_M_S
from beacon_core.errors import BeaconError
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.formatting import format_pc, format_time, round_two_digits
from beacon_core.manoeuvres import search
from beacon_core.manoeuvres.effect import BurnEffect, OtherEventsEffect, burn_radius, governing_radius
from beacon_core.manoeuvres.plan import Plan, may_hold_the_burn, why_not_flyable
from beacon_core.manoeuvres.search import Burn
from beacon_core.schema import numbers, times
from beacon_core.triage.assessment import Advice, Assessment, Mobility
from beacon_core.triage.decisions import Stage
from beacon_core.triage.flags import Flag
from beacon_core.triage.queue import event_labels
from beacon_core.triage.settings import Band, Settings
from beacon_core.triage.timelines import Moment, Timelines, build_timelines

_HOUR = pd.Timedelta(hours=1)
# Times to burn are counted from the next multiple of this, so that a cached search lasts while the clock runs.
_ROUNDED_HOURS = 0.25
# A later burn may be smaller, but leaves no time to try again. It is offered only if no other is left.
LAST_RESORT_HOURS = 6.0
_OWN_PC = Flag.PC_3D | Flag.AT_USERS_RADIUS


class BurnOptions(NamedTuple):
    """`by_time` has the smallest safe burn at each time. `grid` has no Pc for a burn that is too small to fly."""

    by_time: list[Burn]
    grid: pd.DataFrame


@dataclass(frozen=True, eq=False)
class TradeSpace:
    """The possible burns for one event. `tried_safe_pc`, if given, replaces the team's safe Pc."""

    assessment: Assessment
    tried_safe_pc: float | None = None

    @property
    def safe_pc(self) -> float:
        return round_two_digits(self.tried_safe_pc or self.assessment.settings.safe_pc, up=False)

    @cached_property
    def radius_m(self) -> float:
        return float(
            burn_radius(
                self.assessment.detail.governing, np.array(bool(self.assessment.event["flag_bits"] & _OWN_PC.value))
            )[0]
        )

    def why_not_sizable(self) -> str:
        """Return why no burn can be sized; empty if one can. A burn is never sized while ignoring another one."""
        plan = self.assessment.plan
        if plan is not None and plan.stage is Stage.FLOWN and not self.includes_planned_burn:
            return "the governing message was written before the last burn was flown"
        return self._why_no_geometry() or self.why_no_second_burn()

    def why_no_second_burn(self) -> str:
        """Return why the satellite's burn for another event rules out one for this event; empty if there is none."""
        if self.assessment.plan is not None or not self.other_plans:
            return ""
        other = next(iter(self.other_plans))
        return f"the satellite already has one, for event {other}. Change that one, or wait for a message that holds it"

    def _why_no_geometry(self) -> str:
        assessment, message = self.assessment, self.assessment.detail.governing
        if assessment.situation.is_over:
            return "TCA has passed"
        if not search.can_be_sized(message)[0] or pd.isna(self._tca):
            return "the message lacks the states or a usable covariance"
        if Flag.CANDIDATE in Flag(int(assessment.event["flag_bits"])):
            return "only a candidate burn has been screened, and not the orbit that is being flown"
        if np.isnan(self.radius_m):
            has_radius = np.isfinite(numbers(message, "radius")[0])
            return "the message's geometry does not explain its Pc" if has_radius else "it has no hard-body radius"
        return ""

    @property
    def includes_planned_burn(self) -> bool:
        """Whether the governing message may already include the burn on record."""
        plan = self.assessment.plan
        if plan is None:
            return False
        return self.assessment.situation.has_message_after_burn or bool(
            may_hold_the_burn(self.assessment.detail.governing, plan)
        )

    def options(self) -> BurnOptions:
        return _options(
            self._history, self.radius_m, self._chart_hours, self.safe_pc, self.assessment.event["min_dv_m_s"]
        )

    @cached_property
    def if_decided_now(self) -> Burn | None:
        """The smallest safe burn that can be flown if it is decided now."""
        return self._smallest_within(self._spans_h[0])

    @cached_property
    def after_waiting(self) -> Burn | None:
        """Return the smallest burn that is left if the decision waits for the next message."""
        return self._smallest_within(self._spans_h[1]) if len(self._spans_h) > 1 else None

    @property
    def cost_of_waiting_m_s(self) -> float | None:
        """How much larger the burn is after the next message. None if there is no burn now, or none then."""
        if self.if_decided_now is None or self.after_waiting is None:
            return None
        return max(abs(self.after_waiting.dv_m_s) - abs(self.if_decided_now.dv_m_s), 0)

    def suggested(self) -> Burn | None:
        """Return the smallest burn. While the advice is to wait, it is one that waiting does not rule out."""
        return (self.after_waiting if self.assessment.situation.advice is Advice.WAIT else None) or self.if_decided_now

    def offered(self, span_h: float = np.inf) -> list[Burn]:
        """Return the smallest burn at each time within `span_h` of TCA. Very late ones come only as a last resort."""
        possible = [each for each in self.options().by_time if each.hours_before <= span_h + 1e-6]
        return [each for each in possible if each.hours_before >= LAST_RESORT_HOURS] or possible

    def _smallest_within(self, span_h: float) -> Burn | None:
        """Return the smallest that turns no other event red, if one does. Of equal ones, the latest."""
        tries = [
            Burn(each.hours_before, math.copysign(round_two_digits(factor * abs(each.dv_m_s), up=True), each.dv_m_s))
            for each in self.offered(span_h)
            for factor in (1, 1.4, search.SAFE_UP_TO)
            if factor * abs(each.dv_m_s) <= MAX_BURN_M_S
        ]
        tries.sort(key=lambda each: (abs(each.dv_m_s), each.hours_before))
        return next(chain(filter(self._is_harmless, tries), tries), None)

    def _is_harmless(self, burn: Burn) -> bool:
        effect = self.effect(burn)
        return effect.pc <= self.safe_pc and not effect.leaves_a_red

    @cached_property
    def _spans_h(self) -> tuple[float, ...]:
        """The most hours before TCA that a burn can come: if it is decided now, and if at the next message."""
        hours = np.append((self._tca - self.assessment.now) / _HOUR, 24 * self.assessment.situation.schedule.days[:1])
        return tuple(np.floor((hours - self.assessment.event["lead_hours"]) / _ROUNDED_HOURS) * _ROUNDED_HOURS)

    def why_no_burn_suffices(self) -> str:
        if self.options().grid.empty:
            return (
                f"TCA is too near for a satellite that needs {self.assessment.event['lead_hours']:g} h to make a burn"
            )
        return f"no burn of up to {MAX_BURN_M_S:g} m/s reaches {format_pc(self.safe_pc)} in the time that is left"

    def why_not_flyable(self, burn: Burn) -> str:
        """Return why the primary cannot fly a burn; empty if it can."""
        if not 0 < burn.hours_before <= MAX_BURN_LEAD_HOURS:
            return f"a burn comes before TCA, by at most {MAX_BURN_LEAD_HOURS:g} h"
        if self.assessment.situation.mobility[0] is Mobility.CANNOT:
            return "the primary cannot manoeuvre"
        return why_not_flyable(self.epoch(burn), burn.dv_m_s, self.assessment.now, self.assessment.event)

    def on_record(self) -> Burn | None:
        """Return the primary's burn that is still to be flown, if its time and size are on record."""
        plan = self.assessment.plan
        if plan is None or not plan.is_ahead or plan.burn_at is None or plan.dv_m_s is None or plan.side != "t":
            return None
        return self.burn_at(plan.burn_at, plan.dv_m_s)

    def epoch(self, burn: Burn) -> pd.Timestamp:
        return (self._tca - burn.hours_before * _HOUR).round("min")

    def burn_at(self, epoch: pd.Timestamp, dv_m_s: float) -> Burn:
        return Burn(round((self._tca - epoch) / _HOUR, 6), dv_m_s)

    def effect(self, burn: Burn) -> BurnEffect:
        """Return what a burn does to each of the satellite's open events."""
        assessment, events = self.assessment, self.satellite_events
        own_pcs = frozenset(events["event_id"][events["flag_bits"] & _OWN_PC.value != 0])
        # One propagation serves all the times on the chart.
        hours = self._chart_hours if burn.hours_before in self._chart_hours else (burn.hours_before,)
        found = _effect(self._history, assessment.timelines(sorted(events["event_id"])), own_pcs, hours, burn)
        rows = events[["event_id", "tca", "pc", "band", "red_risk"]].assign(objects=event_labels(events))
        return BurnEffect.of(
            rows.join(found, "event_id"), assessment.event["event_id"], self.epoch(burn), assessment.settings
        )

    @cached_property
    def _chart_hours(self) -> tuple[float, ...]:
        return tuple(search.candidate_hours(self.assessment.detail.governing, *self._spans_h).round(6).tolist())

    @cached_property
    def satellite_events(self) -> pd.DataFrame:
        """Return the open events of the primary, as either object. This one is among them."""
        event, table = self.assessment.event, self.assessment.all_events
        involved = ((table["t_id"] == event["t_id"]) | (table["c_id"] == event["t_id"])) & (event["t_id"] != "")
        return table[(involved & ~table["past"]) | (table["event_id"] == event["event_id"])]

    @cached_property
    def other_plans(self) -> dict[str, Plan]:
        """The primary's burns for other events, by event id, which the governing message cannot include."""
        event, events, message = self.assessment.event, self.satellite_events, self.assessment.detail.governing
        others = events[events["plan"].notna() & (events["event_id"] != event["event_id"])].to_dict("records")
        plans = {each["event_id"]: each["plan"] for each in others if each[f"{each['plan'].side}_id"] == event["t_id"]}
        return {
            event_id: plan
            for event_id, plan in plans.items()
            if not (plan.burn_at and plan.burn_at >= self._tca)
            and (plan.is_ahead or not event["governing_since"] >= plan.may_be_flown)
            and not may_hold_the_burn(message, replace(plan, side="t"))[0]
        }

    def describe_other_plans(self) -> list[str]:
        """Return a sentence for each of `other_plans`, with what that burn alone does to this event."""
        lines = []
        for event_id, plan in self.other_plans.items():
            lines.append(f"{plan}, for event {event_id}.")
            if plan.burn_at and plan.dv_m_s and not self._why_no_geometry():
                lines[-1] += f" {self.effect(self.burn_at(plan.burn_at, plan.dv_m_s)).own_sentence()}"
        return lines

    @property
    def is_needed(self) -> bool:
        return self.assessment.event["band"] == Band.RED and not self.assessment.situation.is_over

    @property
    def _tca(self) -> pd.Timestamp:
        return times(self.assessment.detail.governing, "tca").iloc[0]

    @property
    def _history(self) -> Timelines:
        return self.assessment.timelines([self.assessment.event["event_id"]])


def check_plan(plan: Plan, trade_space: TradeSpace, now: pd.Timestamp) -> None:
    """Raise if a burn cannot be recorded. One that is only planned must also be within the satellite's limits."""
    event = trade_space.assessment.event
    if plan.dv_m_s is not None and not 0 < abs(plan.dv_m_s) <= MAX_BURN_M_S:
        raise BeaconError(f"A burn's size is above 0, and at most {MAX_BURN_M_S:g} m/s either way.")
    is_our_new_plan = plan.stage is Stage.PLANNED and plan.side == "t"
    if is_our_new_plan:
        if trade_space.assessment.situation.mobility[0] is Mobility.CANNOT:
            raise BeaconError("Not recorded: the primary cannot manoeuvre.")
        other_burns = [(each.burn_at, each.dv_m_s) for each in trade_space.other_plans.values()]
        if (plan.burn_at, plan.dv_m_s) not in other_burns and (problem := trade_space.why_no_second_burn()):
            raise BeaconError(f"No second burn is recorded: {problem}.")
    if plan.burn_at is None:
        return
    if pd.isna(event["ends"]):
        raise BeaconError("This event has no dates, so leave the burn's time empty.")
    if not pd.Timedelta(0) < event["ends"] - plan.burn_at <= pd.Timedelta(hours=MAX_BURN_LEAD_HOURS):
        raise BeaconError(
            f"A burn comes within {MAX_BURN_LEAD_HOURS:g} h before TCA, which is at {format_time(event['ends'])}."
        )
    if plan.stage is Stage.FLOWN and plan.burn_at > now:
        raise BeaconError("That burn's time is still ahead. If it was flown sooner, change its time first.")
    if plan.stage is Stage.SCREENED and plan.burn_at <= now:
        raise BeaconError("That burn's time has passed. Mark it flown, change it or drop it.")
    if is_our_new_plan and (problem := why_not_flyable(plan.burn_at, plan.dv_m_s, now, event)):
        raise BeaconError(f"Not recorded: {problem}.")


def governing_message(messages: pd.DataFrame, event_id: str | None, settings: Settings) -> pd.DataFrame:
    """Return the governing message of an event, or of the only event, as a table of one row."""
    ids = messages["event_id"].unique().tolist()
    if (event_id is None and len(ids) > 1) or (event_id is not None and event_id not in ids):
        problem = f"There are {len(ids):,} events" if event_id is None else f"There is no event {event_id}"
        raise BeaconError(f"{problem}. Name one with --event, such as {', '.join(ids[:3])}.")
    messages = with_3d_pc(messages[messages["event_id"] == (event_id or ids[0])].reset_index(drop=True))
    return build_timelines(messages, Moment(bands=settings.bands)).governing_messages()


def burn_grid(
    message: pd.DataFrame, settings: Settings, now: pd.Timestamp, hours: list[float] | None, dv_m_s: list[float] | None
) -> pd.DataFrame:
    """Return the miss and BEACON's own Pc after each burn. By default, only burns that can be flown.

    It uses the message's radius or, without one, that which gives the stated Pc.
    """
    event_id = message["event_id"].iloc[0]
    if not search.can_be_sized(message)[0]:
        raise BeaconError(f"No burn can be sized for event {event_id}: its message lacks the states or a covariance.")
    radius_m = numbers(message, "radius")[0]
    radius_m = governing_radius(message)[0] if np.isnan(radius_m) else radius_m
    if np.isnan(radius_m):
        raise BeaconError(f"Event {event_id} has no hard-body radius. Give one with --radius.")

    lead_hours, least_m_s = settings.own_limits(message)[["lead_hours", "min_dv_m_s"]].iloc[0]
    spans = 24 * float(message["time_to_tca"].iloc[0]), (times(message, "tca").iloc[0] - now) / pd.Timedelta(hours=1)
    hours_left = min((span for span in spans if span > 0), default=24.0)
    when = search.candidate_hours(message, hours_left - lead_hours) if hours is None else np.array(hours)
    if len(when) == 0:
        return pd.DataFrame(columns=["hours_before", "dv_m_s", "miss_distance", "pc"], dtype=float)
    burn_search = search.prepare_search(message, radius_m, when)
    if dv_m_s is not None:
        return burn_search.grid(np.array(dv_m_s))
    sizes = search.candidate_sizes(burn_search.smallest(settings.safe_pc, least_m_s))
    return burn_search.grid(sizes[~search.is_too_small(sizes, least_m_s)])


@lru_cache(maxsize=16)
def _options(
    history: Timelines, radius_m: float, hours: tuple[float, ...], safe_pc: float, least_m_s: float
) -> BurnOptions:
    if not hours:
        return BurnOptions([], pd.DataFrame())
    burn_search = search.prepare_search(history.governing_messages(), radius_m, np.array(hours))
    by_time = burn_search.smallest(safe_pc, least_m_s)
    grid = burn_search.grid(search.candidate_sizes(by_time))
    grid.loc[search.is_too_small(grid["dv_m_s"].to_numpy(), least_m_s), ["miss_distance", "pc"]] = np.nan
    return BurnOptions(by_time, grid)


@lru_cache(maxsize=8)
def _other_events_effect(
    history: Timelines, events: Timelines, own_pcs: frozenset[str], hours: tuple[float, ...]
) -> OtherEventsEffect:
    messages = events.governing_messages()
    messages = messages.assign(radius=burn_radius(messages, messages["event_id"].isin(own_pcs).to_numpy()))
    return OtherEventsEffect(history.governing_messages(), hours, messages)


@lru_cache(maxsize=256)
def _effect(
    history: Timelines, events: Timelines, own_pcs: frozenset[str], hours: tuple[float, ...], burn: Burn
) -> pd.DataFrame:
    return _other_events_effect(history, events, own_pcs, hours).after(burn)
