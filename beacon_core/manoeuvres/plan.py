"""The burn that is on record for an event, and which messages cannot know of it.

A plan is part of a decision, so it is only ever appended, and follows its event as a decision does.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from beacon_core.events.series import own_series
from beacon_core.events.validation import QualityFlag
from beacon_core.formatting import format_burn, format_speed, format_time
from beacon_core.manoeuvres.search import is_too_small
from beacon_core.schema import TIME_DTYPE, numbers, texts, times
from beacon_core.triage.decisions import Burns, Stage, Status
from beacon_core.triage.timelines import Timelines
from beacon_core.triage.worsening import EventHistory

_COLUMNS = {"stage": "str", "mover": "str", "burn_at": TIME_DTYPE, "dv_m_s": float}
_ROLES = {"t": "primary", "c": "secondary"}


STEPS = (Stage.PLANNED, Stage.SCREENED, Stage.FLOWN)


@dataclass(frozen=True)
class Plan:
    """A burn that was decided on.

    `side` is "t" if the primary moves, and "c" if the secondary does. A positive `dv_m_s` is forward.

    A stored plan also has the other fields. `name` is that of the object that moves, and `may_be_flown` the earliest
    time at which the burn can have happened. `after` is when the newest message was written as the plan was first
    recorded, so only later messages may include the burn. `earlier` is a burn that was flown before this one was
    planned.
    """

    stage: Stage
    side: str = "t"
    burn_at: pd.Timestamp | None = None
    dv_m_s: float | None = None
    name: str = ""
    may_be_flown: pd.Timestamp | None = None
    after: pd.Timestamp | None = None
    earlier: "Plan | None" = None

    def __str__(self) -> str:
        size = [format_burn(self.dv_m_s)] if self.dv_m_s else []
        when = format_time(self.burn_at) if self.burn_at else "no time on record"
        return f"Burn {self.stage}: {', '.join([self.name, *size, when])}" + (
            f". {self.earlier}" if self.earlier else ""
        )

    @property
    def is_ahead(self) -> bool:
        """Whether it is planned or screened, and so has still to be flown."""
        return self.stage in (Stage.PLANNED, Stage.SCREENED)

    def is_overdue(self, now: pd.Timestamp) -> bool:
        return self.is_ahead and self.burn_at is not None and self.burn_at <= now

    @property
    def current(self) -> "Plan | None":
        """The plan that now applies: this one or, if it was dropped, the burn before it."""
        return self.earlier if self.stage is Stage.DROPPED else self


def why_not_flyable(burn_at: pd.Timestamp, dv_m_s: float | None, now: pd.Timestamp, event: pd.Series) -> str:
    """Return which of the primary's limits a burn breaks, if it is decided now; empty if it breaks none."""
    earliest = now + pd.Timedelta(hours=event["lead_hours"])
    if burn_at < earliest:
        lead = f"{event['lead_hours']:g} h from a decision to a burn"
        return f"the satellite needs {lead}, so the earliest is at {format_time(earliest.ceil('min'))}"
    if dv_m_s and is_too_small(np.array(dv_m_s), event["min_dv_m_s"]):
        return f"the satellite's least burn is {format_speed(event['min_dv_m_s'])}"
    return "its size is 0" if dv_m_s == 0 else ""


def with_plan(decisions: pd.DataFrame, plan: Plan | None) -> pd.DataFrame:
    """Add the columns that store a plan. The mover goes by its number, since a fleet list can swap the two objects."""
    if plan is None:
        return decisions.reindex(columns=[*decisions, *_COLUMNS]).astype(_COLUMNS)
    mover = decisions[f"{plan.side}_id"].replace("", _ROLES[plan.side])
    return decisions.assign(stage=plan.stage.value, mover=mover, burn_at=plan.burn_at, dv_m_s=plan.dv_m_s).astype(
        _COLUMNS
    )


def burns_on_record(history: EventHistory, decisions: pd.DataFrame) -> Burns:
    """Return what the burns in these decisions, which are oldest first, mean for their events."""
    timelines = history.timelines
    is_of_a_burn = (decisions["status"] == Status.MANOEUVRED) | (texts(decisions, "stage") != "")
    if not is_of_a_burn.any():
        return Burns({}, [], np.zeros(len(timelines.messages), dtype=bool))
    plans = _last_plans(decisions[is_of_a_burn], history.events)
    current = {event: plan.current for event, plan in plans.items() if plan.current}
    last_status = history.events["event_id"].map(decisions.groupby("event_id")["status"].last())
    still_wanted = {event: plan for event, plan in current.items() if last_status[event] == Status.MANOEUVRED}
    relied_on = [
        event
        for event, plan in plans.items()
        if _rests_on_a_burn(timelines.messages.iloc[[history.events.at[event, "governing_row"]]], plan)
    ]
    return Burns(current, relied_on, _outdated_by_burns(timelines, still_wanted))


def may_hold_the_burn(messages: pd.DataFrame, plan: Plan) -> np.ndarray:
    """Mark the messages on the mover's own ephemeris that were written after the plan was made."""
    is_own = texts(messages, f"{plan.side}_ephemeris") != ""
    return (is_own & (times(messages, "created") > (plan.after or pd.NaT))).to_numpy()


def is_red_with_the_burn(messages: pd.DataFrame, plan: Plan | None, red_pc: float) -> bool:
    """Tell whether the newest message of any series that may hold the burn is red. The messages have a `pc`."""
    if plan is None:
        return False
    newest = messages[may_hold_the_burn(messages, plan)].drop_duplicates("series", keep="last")
    return bool((newest["pc"] >= red_pc).any())


def _last_plans(burns: pd.DataFrame, events: pd.DataFrame) -> dict[int, Plan]:
    """Return each event's last plan, by event number. `burns` are the decisions about a burn, oldest first.

    For a dropped plan, `may_be_flown` is the time at which it was dropped.
    """
    about = events[["event_id", "c_id", "satellite", "secondary", "lead_hours"]].reset_index()
    entries = burns.reindex(columns=["event_id", "decided_at", "seen_created", *_COLUMNS]).merge(about).astype(object)
    plans: dict[int, Plan] = {}
    for entry in entries.where(entries.notna(), None).to_dict("records"):
        before = plans[entry["event"]].current if entry["event"] in plans else None
        if entry["stage"] != Stage.DROPPED and (entry["stage"] or before is None):
            plans[entry["event"]] = _updated(before, entry)
        elif entry["stage"] and before is not None:
            plans[entry["event"]] = replace(before, stage=Stage.DROPPED, may_be_flown=entry["decided_at"])
    return plans


def _updated(before: Plan | None, entry: dict) -> Plan:
    stage, at, burn_at = Stage(entry["stage"] or Stage.ORDERED), entry["decided_at"], entry["burn_at"]
    side = "c" if entry["mover"] in (entry["c_id"], _ROLES["c"]) else "t"
    # Without a time, our own burn cannot come sooner than its lead. Nothing is known of another operator's.
    flown, after = burn_at or at + pd.Timedelta(hours=entry["lead_hours"] * (side == "t")), entry["seen_created"]
    earlier = before if before is None or before.stage is Stage.FLOWN else before.earlier
    if before is not None and (before.side, before.burn_at, before.dv_m_s) == (side, burn_at, entry["dv_m_s"]):
        flown, after, earlier = before.may_be_flown, before.after, before.earlier
    name = entry["satellite" if side == "t" else "secondary"] or f"the {_ROLES[side]}"
    return Plan(
        stage, side, burn_at, entry["dv_m_s"], name, min(flown, at) if stage is Stage.FLOWN else flown, after, earlier
    )


def _predates_the_burn(messages: pd.DataFrame, plan: Plan) -> np.ndarray:
    """Mark the messages that say that the mover's orbit is the catalogue's, and were written before it could burn."""
    says_so = (numbers(messages, "orbits_named") == 2) | (numbers(messages, "summary_only") == 1)
    is_catalogue = says_so & (texts(messages, f"{plan.side}_ephemeris") == "")
    return (is_catalogue & (times(messages, "created") < plan.may_be_flown)).to_numpy()


def _rests_on_a_burn(message: pd.DataFrame, plan: Plan) -> bool:
    """Tell whether one message may hold a burn that has not been flown. One written after it was dropped does not."""
    is_current = plan.is_ahead or (
        plan.stage is Stage.DROPPED and times(message, "created").iloc[0] < plan.may_be_flown
    )
    return bool(is_current and may_hold_the_burn(message, plan)[0])


def _outdated_by_burns(timelines: Timelines, plans: dict[int, Plan]) -> np.ndarray:
    """Mark the messages on the catalogue's orbit that a burn has made irrelevant.

    That applies only if the burn is shown to work: the newest message on each of the mover's own ephemerides since the
    plan must be usable, free of quality flags and below red.
    """
    timeline = timelines.timeline
    is_clear = timeline.usable & ~timeline.is_red & (timeline.validation.quality_flag == QualityFlag.NONE)
    outdated = np.zeros(len(is_clear), dtype=bool)
    for event, plan in plans.items():
        rows = np.flatnonzero(timelines.known & (timeline.event == event))
        messages = timelines.messages.iloc[rows]
        own = pd.DataFrame({"series": own_series(messages), "written": timeline.written_s[rows], "row": rows})
        own = own[may_hold_the_burn(messages, plan)]
        newest = own["row"][own["written"] == own.groupby("series")["written"].transform("max")]
        if len(newest) and is_clear[newest].all():
            outdated[rows] = _predates_the_burn(messages, plan) & timeline.usable[rows]
    return outdated
