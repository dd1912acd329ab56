"""The burns that an event's primary can fly, and what one of them would do."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.desk.event_file import EventFile
from beacon_core.encounter.burn import MOST_DV_M_S, MOST_HOURS
from beacon_core.schema import numbers, times
from beacon_core.triage import burns
from beacon_core.triage.advice import Advice, Mobility
from beacon_core.triage.burn_geometry import burn_radius
from beacon_core.triage.burn_outcome import BurnOutcome
from beacon_core.triage.burns import Burn, WiderStudy
from beacon_core.triage.flags import Flag
from beacon_core.triage.history import Histories
from beacon_core.triage.plans import Plan, Stage, may_hold_the_burn, why_not_flyable
from beacon_core.triage.queue import objects_or_id
from beacon_core.triage.settings import Band
from beacon_core.words import pc_words, two_digits

_HOUR = pd.Timedelta(hours=1)
# Times to burn are counted from the next multiple of this, so that a study lasts while the clock runs.
_ROUNDED_HOURS = 0.25
# A later burn may be smaller, but leaves no time to try again. It is offered only if no other is left.
LAST_RESORT_HOURS = 6.0
_OWN_PC = Flag.PC_3D | Flag.AT_USERS_RADIUS


class BurnOptions(NamedTuple):
    """`by_time` has the smallest safe burn at each time. `grid` has no Pc for a burn that is too small to fly."""

    by_time: list[Burn]
    grid: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Sizing:
    """The burns of one event. `tried_safe_pc` takes the place of the team's."""

    file: EventFile
    tried_safe_pc: float | None = None

    @property
    def safe_pc(self) -> float:
        return two_digits(self.tried_safe_pc or self.file.settings.safe_pc, up=False)

    @cached_property
    def radius_m(self) -> float:
        return float(
            burn_radius(self.file.detail.standing, np.array(bool(self.file.event["raised"] & _OWN_PC.value)))[0]
        )

    def why_none(self) -> str:
        """Return why no burn can be sized; empty if one can. None is sized as if another had not been ordered."""
        plan = self.file.plan
        if plan is not None and plan.stage is Stage.FLOWN and not self.starts_from_the_plan:
            return "the message that stands was written before the last burn was flown"
        return self._why_no_geometry() or self.why_not_a_second()

    def why_not_a_second(self) -> str:
        if self.file.plan is not None or not self.other_plans:
            return ""
        other = next(iter(self.other_plans))
        return f"the satellite already has one, for event {other}. Change that one, or wait for a message that holds it"

    def _why_no_geometry(self) -> str:
        file, message = self.file, self.file.detail.standing
        if file.situation.is_over:
            return "TCA has passed"
        if not burns.can_be_sized(message)[0] or pd.isna(self._tca):
            return "the message lacks the states or a usable covariance"
        if Flag.CANDIDATE in Flag(int(file.event["raised"])):
            return "only a candidate burn has been screened, and not the orbit that is being flown"
        if np.isnan(self.radius_m):
            has_radius = np.isfinite(numbers(message, "radius")[0])
            return "the message's geometry does not explain its Pc" if has_radius else "it has no hard-body radius"
        return ""

    @property
    def starts_from_the_plan(self) -> bool:
        """Tell whether the message that stands may already hold the burn that is on record."""
        plan = self.file.plan
        if plan is None:
            return False
        return self.file.situation.has_heard_since_the_burn or bool(may_hold_the_burn(self.file.detail.standing, plan))

    def options(self) -> BurnOptions:
        return _options(self._history, self.radius_m, self._chart_hours, self.safe_pc, self.file.event["min_dv_m_s"])

    @cached_property
    def if_decided_now(self) -> Burn | None:
        return self._smallest_within(self._spans_h[0])

    @cached_property
    def after_waiting(self) -> Burn | None:
        """Return the smallest burn that is left if the decision waits for the next message."""
        return self._smallest_within(self._spans_h[1]) if len(self._spans_h) > 1 else None

    @property
    def cost_of_waiting_m_s(self) -> float | None:
        if self.if_decided_now is None or self.after_waiting is None:
            return None
        return max(abs(self.after_waiting.dv_m_s) - abs(self.if_decided_now.dv_m_s), 0)

    def suggested(self) -> Burn | None:
        """Return the smallest burn. While the advice is to wait, it is one that waiting does not rule out."""
        return (self.after_waiting if self.file.situation.advice is Advice.WAIT else None) or self.if_decided_now

    def offered(self, span_h: float = np.inf) -> list[Burn]:
        """Return the smallest burn at each time within that many hours of TCA, the last resorts aside."""
        possible = [each for each in self.options().by_time if each.hours_before <= span_h + 1e-6]
        return [each for each in possible if each.hours_before >= LAST_RESORT_HOURS] or possible

    def _smallest_within(self, span_h: float) -> Burn | None:
        """Return the smallest that turns no other event red, if one does. Of equal ones, the latest."""
        tries = [
            Burn(each.hours_before, math.copysign(two_digits(factor * abs(each.dv_m_s), up=True), each.dv_m_s))
            for each in self.offered(span_h)
            for factor in (1, 1.4, burns.SAFE_UP_TO)
            if factor * abs(each.dv_m_s) <= MOST_DV_M_S
        ]
        tries.sort(key=lambda each: (abs(each.dv_m_s), each.hours_before))
        return next(chain(filter(self._is_harmless, tries), tries), None)

    def _is_harmless(self, burn: Burn) -> bool:
        outcome = self.outcome(burn)
        return outcome.pc <= self.safe_pc and not outcome.leaves_a_red

    @cached_property
    def _spans_h(self) -> tuple[float, ...]:
        """Return how long before TCA a burn can be at the most: if it is decided now, and at the next message."""
        hours = np.append((self._tca - self.file.now) / _HOUR, 24 * self.file.situation.schedule.days[:1])
        return tuple(np.floor((hours - self.file.event["lead_hours"]) / _ROUNDED_HOURS) * _ROUNDED_HOURS)

    def why_none_is_enough(self) -> str:
        if self.options().grid.empty:
            return f"TCA is too near for a satellite that needs {self.file.event['lead_hours']:g} h to make a burn"
        return f"no burn of up to {MOST_DV_M_S:g} m/s reaches {pc_words(self.safe_pc)} in the time that is left"

    def why_not_flyable(self, burn: Burn) -> str:
        if not 0 < burn.hours_before <= MOST_HOURS:
            return f"a burn comes before TCA, by at most {MOST_HOURS:g} h"
        if self.file.situation.mobility[0] is Mobility.CANNOT:
            return "the primary cannot manoeuvre"
        return why_not_flyable(self.epoch(burn), burn.dv_m_s, self.file.now, self.file.event)

    def on_record(self) -> Burn | None:
        """Return the primary's burn that is still to be flown, if its time and size are on record."""
        plan = self.file.plan
        if plan is None or not plan.is_ahead or plan.burn_at is None or plan.dv_m_s is None or plan.side != "t":
            return None
        return self.burn_at(plan.burn_at, plan.dv_m_s)

    def epoch(self, burn: Burn) -> pd.Timestamp:
        return (self._tca - burn.hours_before * _HOUR).round("min")

    def burn_at(self, epoch: pd.Timestamp, dv_m_s: float) -> Burn:
        return Burn(round((self._tca - epoch) / _HOUR, 6), dv_m_s)

    def outcome(self, burn: Burn) -> BurnOutcome:
        """Return what a burn does to each of the satellite's open events."""
        file, events = self.file, self.satellites_events
        own_pcs = frozenset(events["event_id"][events["raised"] & _OWN_PC.value != 0])
        # One propagation serves all the times on the chart.
        hours = self._chart_hours if burn.hours_before in self._chart_hours else (burn.hours_before,)
        found = _effect(
            self._history, file.board.histories(sorted(events["event_id"]), file.horizon), own_pcs, hours, burn
        )
        rows = events[["event_id", "tca", "pc", "band", "red_risk"]].assign(objects=objects_or_id(events))
        return BurnOutcome.of(rows.join(found, "event_id"), file.event["event_id"], self.epoch(burn), file.settings)

    @cached_property
    def _chart_hours(self) -> tuple[float, ...]:
        return tuple(burns.useful_hours(self.file.detail.standing, *self._spans_h).round(6).tolist())

    @cached_property
    def satellites_events(self) -> pd.DataFrame:
        """Return the open events of the primary, as either object. This one is among them."""
        event, queue = self.file.event, self.file.board.queue(self.file.horizon, with_past=True)
        involved = ((queue["t_id"] == event["t_id"]) | (queue["c_id"] == event["t_id"])) & (event["t_id"] != "")
        return queue[(involved & ~queue["past"]) | (queue["event_id"] == event["event_id"])]

    @cached_property
    def other_plans(self) -> dict[str, Plan]:
        """Return by event id the primary's burns for other events, which the message that stands cannot hold."""
        event, events, message = self.file.event, self.satellites_events, self.file.detail.standing
        others = events[events["plan"].notna() & (events["event_id"] != event["event_id"])].to_dict("records")
        plans = {each["event_id"]: each["plan"] for each in others if each[f"{each['plan'].side}_id"] == event["t_id"]}
        return {
            event_id: plan
            for event_id, plan in plans.items()
            if not (plan.burn_at and plan.burn_at >= self._tca)
            and (plan.is_ahead or not event["standing_since"] >= plan.may_be_flown)
            and not may_hold_the_burn(message, replace(plan, side="t"))[0]
        }

    def other_plans_words(self) -> list[str]:
        """Return a sentence for each of those, with what it alone does to this event."""
        lines = []
        for event_id, plan in self.other_plans.items():
            lines.append(f"{plan}, for event {event_id}.")
            if plan.burn_at and plan.dv_m_s and not self._why_no_geometry():
                lines[-1] += f" {self.outcome(self.burn_at(plan.burn_at, plan.dv_m_s)).own_sentence()}"
        return lines

    @property
    def is_needed(self) -> bool:
        return self.file.event["band"] == Band.RED and not self.file.situation.is_over

    @property
    def _tca(self) -> pd.Timestamp:
        return times(self.file.detail.standing, "tca").iloc[0]

    @property
    def _history(self) -> Histories:
        return self.file.board.histories([self.file.event["event_id"]], self.file.horizon)


@lru_cache(maxsize=16)
def _options(
    history: Histories, radius_m: float, hours: tuple[float, ...], safe_pc: float, least_m_s: float
) -> BurnOptions:
    if not hours:
        return BurnOptions([], pd.DataFrame())
    study = burns.study_burns(history.standing_messages(), radius_m, np.array(hours))
    by_time = study.smallest(safe_pc, least_m_s)
    grid = study.grid(burns.useful_sizes(by_time))
    grid.loc[burns.is_too_small(grid["dv_m_s"].to_numpy(), least_m_s), ["miss_distance", "pc"]] = np.nan
    return BurnOptions(by_time, grid)


@lru_cache(maxsize=8)
def _wider_study(
    history: Histories, events: Histories, own_pcs: frozenset[str], hours: tuple[float, ...]
) -> WiderStudy:
    messages = events.standing_messages()
    messages = messages.assign(radius=burn_radius(messages, messages["event_id"].isin(own_pcs).to_numpy()))
    return WiderStudy(history.standing_messages(), hours, messages)


@lru_cache(maxsize=256)
def _effect(
    history: Histories, events: Histories, own_pcs: frozenset[str], hours: tuple[float, ...], burn: Burn
) -> pd.DataFrame:
    return _wider_study(history, events, own_pcs, hours).after(burn)
