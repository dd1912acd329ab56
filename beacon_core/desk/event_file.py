"""All that is needed to decide on one event: its situation, its forecast and its burn."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from beacon_core.desk.board import Board
from beacon_core.desk.datasets import Dataset
from beacon_core.errors import BeaconError
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.model.question import Question
from beacon_core.schema import numbers, risk_from_pc, texts
from beacon_core.triage import burns
from beacon_core.triage.advice import Situation, expected_messages, mobility_of
from beacon_core.triage.burn_geometry import MOST_MISMATCH, standing_radius
from beacon_core.triage.burns import Burn, BurnStudy
from beacon_core.triage.event_detail import EventDetail
from beacon_core.triage.flags import Flag, withheld_words
from beacon_core.triage.history import Histories, Moment, build_histories
from beacon_core.triage.queue import objects
from beacon_core.triage.settings import Settings

# Times to burn are counted from the next multiple of this, so that a study lasts while the clock runs.
_ROUNDED_HOURS = 0.25
# A later burn may be smaller, but leaves no time to screen it or to try again. It is offered only if no other is left.
LEAST_LEAD_HOURS = 6.0


@dataclass(frozen=True, eq=False)
class BurnPlan:
    """`now` and `after_waiting` are the smallest safe burns, before and after the next message, if any is."""

    study: BurnStudy
    by_time: list[Burn]
    now: Burn | None
    after_waiting: Burn | None
    grid: pd.DataFrame

    @property
    def cost_of_waiting_m_s(self) -> float | None:
        if self.now is None or self.after_waiting is None:
            return None
        return max(abs(self.after_waiting.dv_m_s) - abs(self.now.dv_m_s), 0)


@dataclass(frozen=True, eq=False)
class EventFile:
    board: Board
    horizon: str
    detail: EventDetail
    situation: Situation

    @property
    def event(self) -> pd.Series:
        return self.situation.event

    @property
    def settings(self) -> Settings:
        return self.board.desk.settings.for_event(self.event)

    @property
    def is_timed(self) -> bool:
        return _clock_applies(self.board, self.event, self.horizon)

    @property
    def why_no_forecast(self) -> str:
        """Empty if there is one. A chance assumes more tracking, so it must not calm an event that gets none."""
        if self.event["withheld"]:
            return withheld_words(self.event, self.board.models)
        has_stopped = self.situation.schedule.has_stopped and self.event["question"] == Question.FINAL_RISK
        return "its messages have stopped: go by Pc" if has_stopped else ""

    def age_days(self, lead_days: float) -> float:
        """Of a message that was written that long before TCA."""
        return lead_days - self.situation.now_days

    def why_no_burn(self) -> str | None:
        message = self.detail.standing
        if self.situation.is_over or _rounded_down(24 * self.situation.now_days) <= 0:
            return "TCA is too near"
        if not burns.can_be_sized(message)[0]:
            return "the message lacks the states or a usable covariance"
        if Flag.CANDIDATE in Flag(int(self.event["raised"])):
            return "only a candidate burn has been screened, and not the orbit that is being flown"
        if np.isnan(self._burn_radius_m):
            has_radius = np.isfinite(numbers(message, "radius")[0])
            return (
                "the message's geometry does not explain its Pc"
                if has_radius
                else "the message has no hard-body radius"
            )
        return None

    @cached_property
    def _burn_radius_m(self) -> float:
        """The message's, or the larger one that gives the Pc that stands. BEACON's own Pc needs none larger."""
        message = self.detail.standing
        own = float(numbers(message, "radius")[0])
        if (Flag.PC_3D | Flag.AT_USERS_RADIUS) & Flag(int(self.event["raised"])):
            return own
        matched = standing_radius(message)[0]
        return np.nan if np.isnan(matched) else float(np.fmax(matched, own))

    def burn_plan(self, safe_pc: float) -> BurnPlan | None:
        if self.why_no_burn():
            return None
        radius_m, schedule = self._burn_radius_m, self.situation.schedule
        hours_left = _rounded_down(24 * self.situation.now_days)
        hours_after_waiting = _rounded_down(24 * schedule.days[0]) if len(schedule.days) else None
        return _plan(self._history, radius_m, hours_left, hours_after_waiting, safe_pc)

    @property
    def _history(self) -> Histories:
        return self.board.histories([self.event["event_id"]], self.horizon)

    def effect_on_others(self, burn: Burn) -> pd.DataFrame:
        """The satellite's other open events that come after the burn, those that it makes worse first."""
        queue, satellite = self.board.queue(self.horizon), self.event["t_id"]
        burned_at = self.event["tca"] - pd.Timedelta(hours=burn.hours_before)
        involved = (queue["t_id"] == satellite) | (queue["c_id"] == satellite)
        others = queue[involved & (queue["event_id"] != self.event["event_id"]) & (queue["tca"] > burned_at)]
        found = _effect(self._history, burn, self.board.histories(sorted(others["event_id"]), self.horizon))
        rows = others[["event_id", "tca"]].assign(objects=objects(others), standing_pc=others["pc"])
        rows = rows.merge(found, on="event_id")
        unexplained = rows["standing_pc"] > np.fmax(MOST_MISMATCH * rows["pc"], self.settings.yellow_pc)
        rows["pc_after"] = rows["pc_after"].mask(unexplained)
        before, after = (self.settings.severity(risk_from_pc(rows[name].to_numpy())) for name in ("pc", "pc_after"))
        rows["worse"] = (after > before) & rows["pc_after"].notna()
        rows["gravest"] = rows["pc_after"].fillna(rows["standing_pc"])
        return rows.sort_values(["worse", "gravest"], ascending=False).drop(columns="gravest")


def open_event(board: Board, event: pd.Series, horizon: str) -> EventFile:
    """`event` is a row of the queue. Without a clock, it is taken as it stood at its newest message."""
    detail, settings = board.describe(event, horizon), board.desk.settings.for_event(event)
    now_days, deadline_days = float(event["time_to_tca"]), settings.limits.deadline_days
    if _clock_applies(board, event, horizon):
        now_days = (event["ends"] - board.now) / pd.Timedelta(days=1)
        now_days = min(now_days, max((event["tca"] - board.now) / pd.Timedelta(days=1), 0))

    messages, standing = detail.messages, detail.standing
    own_series = messages[texts(messages, "series") == standing["series"].iloc[0]]
    schedule = expected_messages(own_series["time_to_tca"].to_numpy(), now_days, deadline_days)
    mobility = mobility_of(messages, "t"), mobility_of(messages, "c")
    situation = Situation(event, now_days, deadline_days, schedule, mobility, is_history=board.all_past)
    return EventFile(board, horizon, detail, situation)


def _clock_applies(board: Board, event: pd.Series, horizon: str) -> bool:
    return board.as_of is not None and not board.all_past and horizon == "latest" and pd.notna(event["tca"])


def _rounded_down(hours: float) -> float:
    return float(np.floor(hours / _ROUNDED_HOURS) * _ROUNDED_HOURS)


@lru_cache(maxsize=16)
def _plan(
    history: Histories, radius_m: float, hours_left: float, hours_after_waiting: float | None, safe_pc: float
) -> BurnPlan:
    message = history.standing_messages()
    study = burns.study_burns(message, radius_m, burns.useful_hours(message, hours_left, hours_after_waiting or 0))
    by_time = study.smallest(safe_pc)

    def least(within_hours: float | None) -> Burn | None:
        possible = [each for each in by_time if within_hours is not None and each.hours_before <= within_hours + 1e-3]
        possible = [each for each in possible if each.hours_before >= LEAST_LEAD_HOURS] or possible
        return min(possible, key=lambda each: abs(each.dv_m_s), default=None)

    return BurnPlan(
        study, by_time, least(hours_left), least(hours_after_waiting), study.grid(burns.useful_sizes(by_time))
    )


@lru_cache(maxsize=16)
def _effect(history: Histories, burn: Burn, others: Histories) -> pd.DataFrame:
    return burns.effect_on_others(history.standing_messages(), burn, others.standing_messages())


def standing_message(data: Dataset, event_id: str | None, settings: Settings) -> pd.DataFrame:
    """The one row whose Pc stands for that event, or for the only event."""
    ids = data.messages["event_id"].unique().tolist()
    if (event_id is None and len(ids) > 1) or (event_id is not None and event_id not in ids):
        problem = f"There are {len(ids):,} events" if event_id is None else f"There is no event {event_id}"
        raise BeaconError(f"{problem}. Name one with --event, such as {', '.join(ids[:3])}.")
    messages = with_3d_pc(data.messages[data.messages["event_id"] == (event_id or ids[0])].reset_index(drop=True))
    return build_histories(messages, Moment(bands=settings.bands)).standing_messages()


def burn_grid(
    message: pd.DataFrame, safe_pc: float, hours: list[float] | None = None, dv_m_s: list[float] | None = None
) -> pd.DataFrame:
    """With BEACON's own Pc at the message's radius. Without one, the radius is that which gives the stated Pc."""
    event_id = message["event_id"].iloc[0]
    if not burns.can_be_sized(message)[0]:
        raise BeaconError(f"No burn can be sized for event {event_id}: its message lacks the states or a covariance.")
    radius_m = numbers(message, "radius")[0]
    radius_m = standing_radius(message)[0] if np.isnan(radius_m) else radius_m
    if np.isnan(radius_m):
        raise BeaconError(f"Event {event_id} has no hard-body radius. Give one with --radius.")

    hours_left = 24 * float(message["time_to_tca"].iloc[0])
    times = burns.useful_hours(message, hours_left if hours_left > 0 else 24.0) if hours is None else np.array(hours)
    study = burns.study_burns(message, radius_m, times)
    return study.grid(burns.useful_sizes(study.smallest(safe_pc)) if dv_m_s is None else np.array(dv_m_s))
