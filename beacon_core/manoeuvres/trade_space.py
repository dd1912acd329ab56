"""One satellite's open events and its plan, the burns that it could fly, and what each would do."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS, MAX_BURN_M_S, period_s
from beacon_core.formatting import format_burn, format_count, format_pc, format_speed, format_time
from beacon_core.manoeuvres.effect import Readings, apply_plan, pcs_with_plan
from beacon_core.manoeuvres.inclusion import ephemeris_key, recent_ephemerides
from beacon_core.manoeuvres.limits import BurnLimits
from beacon_core.manoeuvres.plan import (
    Burn,
    Burns,
    Ephemeris,
    events_of,
    last_overdue,
    new_burn,
    not_dropped,
    satellites_of,
    with_changes,
)
from beacon_core.manoeuvres.search import BurnSearch, TrialBurn, candidate_sizes, candidate_times, is_too_small
from beacon_core.manoeuvres.verdict import Verdict, is_red_with_plan, judge_plan, name_events
from beacon_core.schema import risk_from_pc
from beacon_core.triage.decisions import PlanEffect, Stage
from beacon_core.triage.settings import Band, Settings
from beacon_core.triage.timelines import Timelines

# The earliest time to burn is rounded up to this, so that a cached search lasts while the clock runs.
_ROUNDED_TO = "15min"
# A later burn may be smaller, but leaves no time to try again. It is offered only if no other is left.
LAST_RESORT = pd.Timedelta(hours=6)
# A burn that is entered this near to a flown one is a correction of it.
_SAME_BURN_WITHIN = pd.Timedelta(minutes=30)
# Flight dynamics has yet to make a proposed burn's ephemeris, so no candidate that was screened is that burn's.
_NOT_YET_MADE = (Ephemeris("not yet made"),)


class Suggestion(NamedTuple):
    """The smallest burn at each time that clears the events in `clears`. If there is none, `why_none` says why."""

    by_time: list[TrialBurn]
    clears: frozenset[str] = frozenset()
    why_none: str = ""


@dataclass(frozen=True, eq=False)
class TradeSpace:
    """A satellite with its open events, which have columns.DECIDED. `service.manoeuvres.open_trade_space` makes it.

    `burns` are those that bear on the events, whichever object flies them. A new burn takes the place of `replaced`.
    `elsewhere` are the other open events of any other satellite that flies one of them.
    `next_message` is when its first red's next message is expected, and `should_wait` whether to wait for that.
    """

    satellite: str
    name: str
    events: pd.DataFrame
    timelines: Timelines
    burns: Burns
    now: pd.Timestamp
    settings: Settings
    limits: BurnLimits
    elsewhere: pd.DataFrame
    replaced: Burn | None = None
    next_message: pd.Timestamp | None = None
    should_wait: bool = False

    @property
    def plan(self) -> Burns:
        return not_dropped(self.burns)

    @property
    def own_burns_ahead(self) -> Burns:
        return tuple(burn for burn in self.plan if burn.is_ahead and burn.satellite == self.satellite)

    @property
    def verdict(self) -> Verdict | None:
        """The verdict on the plan; None if no burn is ahead, and the messages already include any that was flown."""
        is_open = any(burn.is_ahead for burn in self.plan) or (self.events["plan_effect"] != PlanEffect.NONE).any()
        if not is_open:
            return None
        moved = self.elsewhere[events_of(self.elsewhere, {burn.satellite for burn in self.plan})]
        return judge_plan(pd.concat([self.events, moved], ignore_index=True), self.plan, self.now)

    @property
    def reds(self) -> pd.DataFrame:
        """The events that are red with the plan, the earliest first."""
        return self.events[is_red_with_plan(self.events) & ~self.events["past"]].sort_values("tca")

    def other_objects(self) -> pd.Series:
        """Return the name of each event's other object, or else the event's id."""
        names = self.events["secondary"].where(self._sides.to_numpy() == "t", self.events["satellite"])
        return names.mask(names == "", self.events["event_id"])

    def total_pc(self) -> tuple[float, float]:
        """Return the sum of the events' Pcs: as their messages give them, and with the plan."""
        return min(self.events["pc"].sum(), 1), min(self.events["pc_with_plan"].sum(), 1)

    def describe_total(self) -> str:
        before, after = map(format_pc, self.total_pc())
        events = format_count(len(self.events), "open event")
        words = f"Over its {events}, the satellite's total Pc goes from {before} to {after}."
        if (self.events["plan_effect"] == PlanEffect.UNKNOWN).any():
            words += " An effect that cannot be worked out is not counted as a gain."
        return words

    def after(self, *changed: Burn) -> "TradeSpace":
        """Return it as it would be once some burns were added or changed."""
        burns = with_changes(self.burns, changed)
        found = _cached_pcs(self.timelines, burns, last_overdue(burns, self.now)).loc[self.events["event_id"]]
        events = self.events.assign(**found.set_axis(self.events.index))
        is_accepted = events["plan_accepted"] & (events["plan_key"] == self.events["plan_key"])
        return replace(self, events=events.assign(plan_accepted=is_accepted), burns=burns)

    def as_burns(self, trial: TrialBurn, events: set[str]) -> Burns:
        """Return the changes that put a burn on record: any that it replaces or corrects dropped, and the new one."""
        burn = self.burn_for(self.satellite, trial.at, trial.dv_m_s, events)
        flown = [each for each in self.plan if each.satellite == self.satellite and each.stage is Stage.FLOWN]
        corrected = [each for each in flown if each.at and abs(each.at - trial.at) <= _SAME_BURN_WITHIN]
        dropped = (*self._dropping, *(each.at_stage(Stage.DROPPED, self.now) for each in corrected))
        return (*(each for each in dropped if each.key != burn.key), burn)

    def burn_for(self, satellite: str, at: pd.Timestamp | None, dv_m_s: float | None, events: set[str]) -> Burn:
        """Return a planned burn that is meant for some events. If it is on record already, it keeps its stage."""
        for burn in self.plan:
            if at is not None and (burn.satellite, burn.at, burn.dv_m_s) == (satellite, at, dv_m_s):
                return replace(burn, events=burn.events | events)
        name = self.name if satellite == self.satellite else ""
        return replace(new_burn(satellite, Stage.PLANNED, at, dv_m_s, events, self.now), satellite_name=name)

    def proposing(self, trial: TrialBurn, events: set[str]) -> "TradeSpace":
        """Return it as it would be with a burn that is only proposed."""
        *dropped, burn = self.as_burns(trial, events)
        return self.after(*dropped, replace(burn, ephemerides=burn.ephemerides or _NOT_YET_MADE))

    @cached_property
    def recent_ephemerides(self) -> list[Ephemeris]:
        return recent_ephemerides(self.timelines, self._sides)

    def with_ephemeris(self, burn: Burn, name: str) -> Burn:
        """Return a burn that also names an ephemeris, from its latest screening if it has had one."""
        key = ephemeris_key(name)
        if any(ephemeris_key(each.name) == key for each in burn.ephemerides):
            return burn
        screened = [each for each in self.recent_ephemerides if ephemeris_key(each.name) == key]
        return replace(burn, ephemerides=(*burn.ephemerides, screened[0] if screened else Ephemeris(name.strip())))

    def decide_by(self, burn_at: pd.Timestamp) -> pd.Timestamp:
        """Return when a burn must be decided: its lead before it, or at a red's deadline if that is sooner."""
        reds = self.events[(self.events["band"] == Band.RED) & (self.events["tca"] > burn_at)]
        return min([burn_at - self.limits.lead, *reds["deadline"][reds["deadline"] > self.now]])

    @cached_property
    def suggestion(self) -> Suggestion:
        """The burns that clear all the reds that one can or, failing that, the earliest red without making another."""
        readings = self._readings.table
        is_red = risk_from_pc(readings["pc"].to_numpy()) >= readings["red_risk"]
        reds = self.events[self.events["event_id"].isin(readings["event_id"][is_red]) & ~self.events["past"]]
        if reds.empty:
            return Suggestion([], why_none="no event is red")
        if not self.limits.can_manoeuvre:
            return Suggestion([], why_none="the satellite cannot manoeuvre")
        obstacles = {event_id: self.obstacle(event_id) for event_id in reds.sort_values("tca")["event_id"]}
        targets = [event_id for event_id, obstacle in obstacles.items() if not obstacle]
        if not targets:
            return Suggestion([], why_none=next(iter(obstacles.values())))
        for clears, is_strict in ((frozenset(targets), True), (frozenset(targets[:1]), False)):
            if found := _smallest(self._search, clears, is_strict, self.settings, self.limits.least_m_s):
                return Suggestion(found, clears)
        safe = format_pc(self.safe_pc)
        return Suggestion([], why_none=f"none of up to {MAX_BURN_M_S:g} m/s reaches {safe} without making a new red")

    @property
    def safe_pc(self) -> float:
        """The lowest of its events' safe Pcs."""
        return float(self.settings.safe_pcs(self.events["red_risk"].to_numpy()).min())

    def smallest(self, decided_at: pd.Timestamp | None) -> TrialBurn | None:
        """Return the smallest burn that is left if it is decided at a time. Of equal ones, it is the latest."""
        if decided_at is None or pd.isna(decided_at):
            return None
        possible = [each for each in self.suggestion.by_time if each.at >= decided_at + self.limits.lead]
        in_good_time = [each for each in possible if each.at <= self.first_tca - LAST_RESORT]
        return min(reversed(in_good_time or possible), key=lambda each: abs(each.dv_m_s), default=None)

    @property
    def suggested(self) -> TrialBurn | None:
        """The smallest burn. While the advice is to wait, it is one that waiting does not rule out."""
        return (self.smallest(self.next_message) if self.should_wait else None) or self.smallest(self.now)

    def describe_suggestion(self) -> str:
        """Return a sentence or two on the suggested burn, and on any red that it leaves."""
        burn, clears = self.suggested, self.suggestion.clears
        if burn is None:
            return f"No burn is offered: {self.suggestion.why_none}."
        cleared = self.events[self.events["event_id"].isin(clears)]
        left = self.proposing(burn, set(clears)).reds
        which = name_events(cleared) if len(left) else "its red" if len(clears) == 1 else f"its {len(clears)} reds"
        remains = f" It leaves {format_count(len(left), 'red')}: {name_events(left)}." if len(left) else ""
        return (
            f"The smallest burn of {self.name} that clears {which} is {format_burn(burn.dv_m_s)} at "
            f"{format_time(burn.at)}, and it must be decided by {format_time(self.decide_by(burn.at))}.{remains}"
        )

    def describe_waiting(self) -> str:
        """Return what waiting for the next message does to the burn; empty if that does not arise."""
        now, later = self.smallest(self.now), self.smallest(self.next_message)
        if now is None or self.next_message is None:
            return ""
        if later is None:
            return "After the next message, no burn is enough."
        cost = round(abs(later.dv_m_s) - abs(now.dv_m_s), 6)
        return f"Waiting for the next message adds {format_speed(cost) if cost > 0 else 'nothing'} to the burn."

    def why_not_flyable(self, burn: TrialBurn) -> str:
        """Return why a new burn cannot be flown, or would be of no use; empty if it can."""
        hours = (self.events["tca"] - burn.at) / pd.Timedelta(hours=1)
        if not ((hours > 0) & (hours <= MAX_BURN_LEAD_HOURS)).any():
            return f"a burn comes before an event's TCA, by at most {MAX_BURN_LEAD_HOURS:g} h"
        return self.limits.why_not_flyable(burn.at, burn.dv_m_s, self.now)

    def grid(self) -> pd.DataFrame:
        """Return `burn_at`, `dv_m_s` and the satellite's `total_pc` for round sizes at each time.

        The total is NaN for a burn that is too small to fly. There is no row if no burn can be sized.
        """
        sizes = candidate_sizes(self.suggestion.by_time, self.limits.least_m_s)
        grid = _totals(self._readings, self._search, tuple(sizes), self.settings.yellow_pc)
        return grid.assign(
            total_pc=grid["total_pc"].mask(is_too_small(grid["dv_m_s"].to_numpy(), self.limits.least_m_s))
        )

    @property
    def first_tca(self) -> pd.Timestamp:
        """The TCA that burns are timed for: that of the first red that one could clear, or else of the worst event."""
        readings = self._readings.table
        readings = readings[~readings["event_id"].map(self.obstacle).astype(bool)]
        reds = readings[risk_from_pc(readings["pc"].to_numpy()) >= readings["red_risk"]]
        chosen = reds.sort_values("tca_s") if len(reds) else readings.sort_values("pc", ascending=False)
        return pd.to_datetime(chosen["tca_s"][:1].min(), unit="s", utc=True).round("us")

    @cached_property
    def _earliest(self) -> list[pd.Timestamp]:
        """The earliest times to burn: if it is decided now, and if at the next message."""
        return [
            (time + self.limits.lead).ceil(_ROUNDED_TO) for time in (self.now, self.next_message) if time is not None
        ]

    @cached_property
    def _obstacles(self) -> dict[str, str]:
        readings = self._readings.table
        is_too_near = readings["tca_s"] < (self._earliest[0] + pd.Timedelta(minutes=7)).value / 1e9
        too_near = f"TCA is too near for a satellite that needs {self.limits.lead_hours:g} h to make a burn"
        obstacle = readings["obstacle"].mask(readings["obstacle"] == "", readings["why_unknown"])
        obstacle = obstacle.mask((obstacle == "") & is_too_near, too_near)
        # A reading that is already safe needs no clearing.
        matters = ~(readings["pc"] <= self.safe_pc) | (
            readings["pc"] == readings.groupby("event_id")["pc"].transform("max")
        )
        return obstacle[matters & (obstacle != "")].groupby(readings["event_id"]).first().to_dict()

    def obstacle(self, event_id: str) -> str:
        """Return why no burn can be sized for an event; empty if one can."""
        return self._obstacles.get(event_id, "")

    @property
    def _dropping(self) -> Burns:
        return () if self.replaced is None else (self.replaced.at_stage(Stage.DROPPED, self.now.ceil(_ROUNDED_TO)),)

    @cached_property
    def _sides(self) -> pd.Series:
        is_primary = satellites_of(self.events, "t") == self.satellite
        return pd.Series(np.where(is_primary, "t", "c"), self.events["event_id"])

    @cached_property
    def _readings(self) -> Readings:
        """The readings of the plan that a new burn is added to."""
        burns = with_changes(self.burns, self._dropping)
        return _cached_readings(self.timelines, burns, last_overdue(burns, self.now))

    @cached_property
    def _search(self) -> BurnSearch:
        can_be_timed = pd.notna(self.first_tca) and self.limits.can_manoeuvre
        earliest = tuple(self._earliest) if can_be_timed else ()
        return _prepare_search(self._readings, tuple(self._sides.items()), self.first_tca, earliest)


_cached_readings, _cached_pcs = lru_cache(maxsize=8)(apply_plan), lru_cache(maxsize=32)(pcs_with_plan)


@lru_cache(maxsize=8)
def _prepare_search(
    readings: Readings, sides: tuple[tuple[str, str], ...], tca: pd.Timestamp, earliest: tuple[pd.Timestamp, ...]
) -> BurnSearch:
    search = BurnSearch.of(readings, pd.Series(dict(sides)), pd.DatetimeIndex([], tz="UTC"))
    if not earliest:
        return search
    row = int(np.abs(search.table["tca_s"] - tca.timestamp()).argmin())
    state = (search.pairs.first, search.pairs.second)[search.table["side"][row]][row]
    return replace(search, epochs=candidate_times(tca, period_s(state), *earliest))


@lru_cache(maxsize=16)
def _smallest(
    search: BurnSearch, clears: frozenset[str], is_strict: bool, settings: Settings, least_m_s: float
) -> list[TrialBurn]:
    """Return the smallest burn at each time that brings some events to their safe Pc, and turns no other one red.

    If it `is_strict`, no other event may end above both its safe Pc and its present one.
    """
    table = search.table
    safe, below_red = settings.safe_pcs(table["red_risk"].to_numpy()), 10 ** table["red_risk"] * (1 - 1e-9)
    # BEACON's own Pc can be above the stated one. A burn is not blamed for that.
    present = np.fmax(table["pc"], search.pc_without).groupby(table["event_id"]).transform("max")
    if_not_red = np.minimum(np.maximum(safe, present), below_red) if is_strict else below_red
    others = np.where(present <= below_red, if_not_red, present if is_strict else 1)
    return search.smallest(np.where(table["event_id"].isin(clears), safe, others), least_m_s)


@lru_cache(maxsize=8)
def _totals(readings: Readings, search: BurnSearch, sizes: tuple[float, ...], matters: float) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product([range(len(search.epochs)), sizes], names=["time", "dv_m_s"]).to_frame(
        index=False
    )
    cell, rows = (each.ravel() for each in np.meshgrid(cells.index, search.table.index))
    pc = search.pc(rows, cells["time"].to_numpy()[cell], cells["dv_m_s"].to_numpy()[cell], matters)
    by_event = pd.DataFrame(pc.reshape(len(search.table), len(cells))).groupby(search.table["event_id"]).max()
    # A message that a burn cannot be trusted to clear keeps its Pc.
    table = readings.table
    floors = table["pc"].where(table["obstacle"] != "", 0).fillna(0).groupby(table["event_id"]).max()
    total = by_event.reindex(floors.index, fill_value=0).clip(lower=floors, axis=0).sum().clip(upper=1)
    return pd.DataFrame({"burn_at": search.epochs[cells["time"]], "dv_m_s": cells["dv_m_s"], "total_pc": total})
