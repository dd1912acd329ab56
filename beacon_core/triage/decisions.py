"""What earlier decisions and remarks mean for today's queue.

`decision_states` takes each event's last decision, and asks `worsening` whether it still holds. `apply_decisions` adds
the result to a ranked queue, and recalls the events whose deadline or burn has come near.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from beacon_core.events.public_feed import has_lapsed
from beacon_core.schema import TIME_DTYPE, numbers, risk_from_pc, seconds, texts, times, with_columns
from beacon_core.triage import columns
from beacon_core.triage.flags import CATALOGUE_IS_BEHIND, RESTS_ON_NO_BURN
from beacon_core.triage.queue import Ranking
from beacon_core.triage.settings import Band, Settings, deadlines
from beacon_core.triage.worsening import Baseline, EventHistory, Worsening, find_worsenings

NEAR_DEADLINE = pd.Timedelta(hours=24)
_SAME_MOMENT_DAYS = 1e-9
_STATE_COLUMNS = dict.fromkeys(("status", "name", "note", "band", "reason"), "str") | {
    "decided_at": TIME_DTYPE,
    "decisions": int,
    "plan": object,
    "awaits_burn": bool,
    "rests_on_burn": bool,
}


class Status(StrEnum):
    """An event's status. The values of the last four are stored."""

    UNDECIDED = "undecided"
    REOPENED = "reopened"
    WATCH = "watch"
    ESCALATE = "escalate"
    DISMISS = "dismiss"
    MANOEUVRED = "manoeuvred"


CHOICES = (Status.WATCH, Status.ESCALATE, Status.DISMISS, Status.MANOEUVRED)
FOLLOWED = (Status.WATCH, Status.ESCALATE)


class Stage(StrEnum):
    """How far a burn has got. The values are stored. It is ORDERED if its event was only marked manoeuvred."""

    ORDERED = "ordered"
    PLANNED = "planned"
    SCREENED = "screened"
    FLOWN = "flown"
    DROPPED = "dropped"


class RemarkKind(StrEnum):
    """A remark never changes an event's status or clears an alarm. The values are stored."""

    TAKE = "take"
    RELEASE = "release"
    NOTE = "note"


class Burns(NamedTuple):
    """What the burns on record mean for some events. `manoeuvres.plan.burns_on_record` makes it."""

    plans: dict[int, Any]  # each event's Plan, by its number
    relied_on: list[int]  # the events whose governing message may hold a burn that has not been flown
    outdated: np.ndarray  # marks the messages that cannot know of a burn that has been shown to clear their event


@dataclass(frozen=True, eq=False)
class DecisionStates:
    """Each decided event's `last` decision, and the `reopenings` of those that have got worse, by event number."""

    history: EventHistory
    last: pd.DataFrame
    reopenings: dict[int, Worsening]

    def by_id(self) -> pd.DataFrame:
        """Return what `apply_decisions` needs, by event id. `reason` is empty unless the event is reopened."""
        reasons = [str(self.reopenings.get(event, "")) for event in self.last.index]
        return self.last.assign(reason=reasons).set_index("event_id")[list(_STATE_COLUMNS)].astype(_STATE_COLUMNS)


@cache
def no_decision_states() -> pd.DataFrame:
    """Return an empty table like that of `DecisionStates.by_id`."""
    return pd.DataFrame(columns=list(_STATE_COLUMNS), index=pd.Index([], dtype="str")).astype(_STATE_COLUMNS)


def decision_basis(rows: pd.DataFrame, at: pd.Timestamp) -> pd.DataFrame:
    """Return what is stored with a decision on these rows of the queue, to record what its author saw."""
    shown = ["event_id", "stored_as", "message_id", "created", "time_to_tca", "series", "band", "pc", "probability"]
    return rows[[*shown, "t_id", "c_id", "base_rate", "passes_pc"]].assign(
        seen_arrival=rows["last_arrival"],
        seen_created=rows["newest_created"],
        model=rows["model_version"],
        decided_at=at,
    )


def decision_states(history: EventHistory, decisions: pd.DataFrame, burns: Burns) -> DecisionStates:
    """Return each event's last decision, and whether the event has got worse since.

    `decisions` are oldest first, with a `status` and the columns of `decision_basis`.
    """
    last = decisions.drop_duplicates("event_id", keep="last")
    last = last.assign(decisions=last["event_id"].map(decisions["event_id"].value_counts()))
    last = last.merge(history.events["event_id"].reset_index(), on="event_id").set_index("event")
    now = history.events.loc[last.index]
    is_red = now["band"] == Band.RED
    last = last.assign(
        plan=pd.Series([burns.plans.get(event) for event in last.index], last.index, dtype=object),
        awaits_burn=is_red & burns.outdated[now["governing_row"]],
        rests_on_burn=~is_red & last.index.isin(burns.relied_on),
    )
    if last.empty:
        return DecisionStates(history, last, {})

    timelines = history.timelines
    silence = timelines.timeline.feed.silence_hours(seconds(last["seen_created"]), seconds(last["decided_at"]))
    # Chances are compared within one model and at today's base rate, so that changing either reopens nothing.
    chance = expit(logit(last["probability"]) - logit(last["base_rate"]) + logit(now["base_rate"]))
    is_same_model = last["model"] == now["model_version"]
    times_manoeuvred = decisions["event_id"][decisions["status"] == Status.MANOEUVRED].value_counts()
    baseline = Baseline(
        seen=was_seen(timelines.messages, last, timelines.timeline.event),
        event=last.index.to_numpy(),
        risk=risk_from_pc(last["pc"].to_numpy()),
        severity=last["band"].map({band.value: band.severity for band in Band}).to_numpy(),
        chance=chance.where(is_same_model).to_numpy(),
        lapsed=has_lapsed(silence, now["only_summaries"].to_numpy()),
        passes_risk=risk_from_pc(np.fmax(numbers(last, "passes_pc"), numbers(last, "pc"))),
        manoeuvred=(last["status"] == Status.MANOEUVRED).to_numpy(),
        confirmed=(last["event_id"].map(times_manoeuvred) > 1).to_numpy(),
        withdrawn=numbers(last, "withdrawn") == 1,
        joined=numbers(last, "joined") == 1,
        other_model=~is_same_model.to_numpy(),
        dropped=(last["rests_on_burn"] & (texts(last, "stage") == Stage.DROPPED)).to_numpy(),
        outdated=burns.outdated,
    )
    return DecisionStates(history, last, find_worsenings(history, baseline))


def was_seen(messages: pd.DataFrame, decisions: pd.DataFrame, keys: np.ndarray | pd.Series) -> np.ndarray:
    """Mark the messages that a decision's author saw: they had arrived, and the clock did not hide them.

    `keys` gives for each message the index of its decision.
    """
    seen = decisions[["seen_arrival", "seen_created", "time_to_tca"]].reindex(keys).set_axis(messages.index)
    created = times(messages, "created")
    by_lead_time = messages["time_to_tca"] >= seen["time_to_tca"] - _SAME_MOMENT_DAYS
    shown = (created <= seen["seen_created"]).where(created.notna() & seen["seen_created"].notna(), by_lead_time)
    return shown.to_numpy(dtype=bool) & ~(numbers(messages, "arrival") > seen["seen_arrival"].to_numpy())


def start_of_day(now: pd.Timestamp, settings: Settings) -> pd.Timestamp:
    """Return when the team's working day began, which is when its review budget was renewed."""
    offset = pd.Timedelta(hours=settings.day_starts_hour)
    return (now - offset).floor("D") + offset


def reviews_used(decisions: pd.DataFrame, now: pd.Timestamp, settings: Settings) -> int:
    """Count the events that have been decided since the start of the team's day."""
    return decisions["event_id"][decisions["decided_at"] >= start_of_day(now, settings)].nunique()


def apply_decisions(
    ranking: Ranking, states: pd.DataFrame, remarks: pd.DataFrame, now: pd.Timestamp | None
) -> pd.DataFrame:
    """Return the ranked queue with columns.DECIDED.

    `states` is from `DecisionStates.by_id`. If `now` is None, no event is past or due.
    """
    queue = ranking.queue
    deadline = deadlines(queue)
    past = pd.Series(False, index=queue.index) if now is None else queue["ends"] < now
    is_decided = states.index.get_indexer(queue["event_id"]) >= 0
    undecided: dict[str, Any] = dict.fromkeys(("decided_by", "note", "reason"), "")
    undecided |= {"status": Status.UNDECIDED.value, "plan": None}
    undecided |= dict.fromkeys(("manoeuvred", "awaits_burn", "burn_missed", "overdue", "recalled"), False)
    undecided["decided_at"] = pd.Series(pd.NaT, queue.index, TIME_DTYPE)
    found, flags = pd.DataFrame(undecided, queue.index), queue["flags"]
    if is_decided.any():
        last = states.loc[queue["event_id"][is_decided]].set_axis(queue.index[is_decided])
        decided = _decided_columns(last.assign(deadline=deadline, past=past), now, ranking.settings)
        found = pd.concat([found[~is_decided], decided]).sort_index()
        for words, name in ((CATALOGUE_IS_BEHIND, "awaits_burn"), (RESTS_ON_NO_BURN, "burn_missed")):
            if found[name].any():
                flags = flags.mask(found[name], (f"{words}; " + flags[found[name]]).str.removesuffix("; "))
    taken_by, remark = _remark_columns(queue["event_id"], remarks)
    is_waiting = ~is_decided & ~past
    found = with_columns(
        found,
        deadline=deadline,
        past=past,
        pending=is_waiting | found["recalled"],
        taken_by=taken_by,
        remark=remark,
        set_aside=queue["below_floor"] & is_waiting & (taken_by == ""),
    )
    return columns.declared(pd.concat([queue.assign(flags=flags), found], axis=1), columns.DECIDED)


def _decided_columns(last: pd.DataFrame, now: pd.Timestamp | None, settings: Settings) -> pd.DataFrame:
    """Return the queue's columns for the decided events, whose states also have `deadline` and `past`."""

    def has_plan(holds: Callable[[Any], bool]) -> pd.Series:
        return pd.Series([plan is not None and holds(plan) for plan in last["plan"]], last.index, dtype=bool)

    reason, is_open = last["reason"], ~last["past"]
    reopened = reason != ""
    near = overdue = is_late = pd.Series(False, index=last.index)
    if now is not None:
        # A burn without a time cannot fall due, so its event is followed as a watched one is.
        is_untimed = has_plan(lambda plan: plan.is_ahead and plan.burn_at is None)
        followed = (last["status"].isin(FOLLOWED) | is_untimed) & is_open & ~reopened
        near, overdue = followed & _near_deadline(last, now, settings), followed & _overdue(last, now, settings)
        timing = np.where(last["deadline"] < now, "deadline has passed", "deadline is near")
        reason = reason.mask(near | overdue, timing)
        is_late = has_plan(lambda plan: plan.is_overdue(now))
        with_late_burn = ("burn was due, and is not marked flown; " + last["reason"]).str.strip("; ")
        reason = reason.mask(is_late & is_open, with_late_burn)
        overdue = overdue | (is_late & is_open & ~reopened)
    is_to_come = has_plan(lambda plan: plan.is_ahead) & ~is_late
    return last[["note", "decided_at", "plan", "awaits_burn"]].assign(
        status=last["status"].mask(reopened, Status.REOPENED.value),
        decided_by=last["name"],
        reason=reason,
        manoeuvred=last["status"] == Status.MANOEUVRED,
        burn_missed=last["rests_on_burn"] & ~is_to_come,
        overdue=overdue,
        recalled=(reopened | near | overdue) & is_open,
    )


def _near_deadline(last: pd.DataFrame, now: pd.Timestamp, settings: Settings) -> pd.Series:
    """Mark the events in their last day before the deadline that were not decided today, or after the deadline."""
    is_stale = (last["decided_at"] < start_of_day(now, settings)) & (last["decided_at"] < last["deadline"])
    return is_stale & (now >= last["deadline"] - NEAR_DEADLINE)


def _overdue(last: pd.DataFrame, now: pd.Timestamp, settings: Settings) -> pd.Series:
    """Mark the events in their alarm window that were not decided in it. A first Watch of a red does not count."""
    opens = last["deadline"] - pd.Timedelta(hours=settings.alarm_hours)
    only_watched = (last["decisions"] == 1) & (last["status"] == Status.WATCH) & (last["band"] == Band.RED)
    return (now >= opens) & ((last["decided_at"] < opens) | only_watched)


def _remark_columns(event_ids: pd.Series, remarks: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return for each event who has taken it, and its latest note. `remarks` are oldest first."""
    taken_by, notes = {}, {}
    for event_id, kind, name, note in remarks[["event_id", "kind", "name", "note"]].to_numpy():
        if kind != RemarkKind.NOTE:
            taken_by[event_id] = name if kind == RemarkKind.TAKE else ""
        if note:
            notes[event_id] = f"{name}: {note}"
    return event_ids.map(taken_by).astype("str").fillna(""), event_ids.map(notes).astype("str").fillna("")


def describe_notes(events: pd.DataFrame) -> list[str]:
    """Return for each row of the queue its plan, who has taken it, its decision's note and its latest other note."""
    plans = ["" if plan is None else str(plan) for plan in events["plan"]]
    taken = ("Taken by " + events["taken_by"]).where(events["taken_by"] != "", "")
    decided = (events["decided_by"] + ": " + events["note"]).where(events["note"] != "", "By " + events["decided_by"])
    decided = decided.where(events["decided_by"] != "", "")
    return ["; ".join(filter(None, parts)) for parts in zip(plans, taken, decided, events["remark"], strict=True)]
