"""What earlier decisions and remarks mean for today's queue.

`decision_states` takes each event's last decision, and asks `worsening` whether it still holds. `apply_decisions` adds
the result to a ranked queue, and recalls the events whose deadline has come near. Both take `with_plan`, which has
columns.WITH_PLAN by event id for the events on which a burn bears.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from beacon_core.events.governing import RISK_TOLERANCE
from beacon_core.events.public_feed import has_lapsed
from beacon_core.formatting import format_pc
from beacon_core.model.order import ReviewRule, Tier
from beacon_core.schema import TIME_DTYPE, numbers, risk_from_pc, seconds, texts, times, with_columns
from beacon_core.triage import columns
from beacon_core.triage.flags import RESTS_ON_NO_BURN
from beacon_core.triage.queue import Ranking, renumber
from beacon_core.triage.settings import Band, Settings, deadlines
from beacon_core.triage.worsening import (
    Baseline,
    Cause,
    EventHistory,
    Worsening,
    describe_red_with_plan,
    find_worsenings,
    has_risen_tenfold,
)

NEAR_DEADLINE = pd.Timedelta(hours=24)
_SAME_MOMENT_DAYS = 1e-9
_NOTABLE_RISE = 3  # a tenfold one reopens the decision
_STATE_COLUMNS = dict.fromkeys(("status", "name", "note", "band", "reason"), "str") | {
    "decided_at": TIME_DTYPE,
    "decisions": int,
    "pc": float,
    "plan_accepted": bool,
}
_WITHOUT_PLAN: dict[str, Any] = {
    **dict.fromkeys(("series_with_plan", "plan_effect", "why_not_applied", "plan", "plan_key", "burn_stage"), ""),
    **dict.fromkeys(("on_candidate", "burn_missed", "burn_overdue"), False),
    "radial_miss_with_plan": np.nan,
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


class PlanEffect(StrEnum):
    """What the burns on record do to an event."""

    NONE = ""  # no burn bears on it, or its messages already include them all
    CLEAR = "clear"  # it is below red with them
    RED = "red"
    UNKNOWN = "unknown"  # they cannot be applied to one of its messages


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
    """Return what is stored with a decision on these rows of the queue, to record what its author saw.

    `accepted_plan` names a plan with which the event is red. It is stored only with a decision that accepts that.
    """
    shown = ["event_id", "stored_as", "message_id", "created", "time_to_tca", "series", "band", "pc", "probability"]
    return rows[[*shown, "t_id", "c_id", "base_rate", "passes_pc"]].assign(
        pc_with_plan=rows["pc_with_plan"],
        accepted_plan=rows["plan_key"].where(rows["plan_effect"] == PlanEffect.RED, ""),
        seen_arrival=rows["last_arrival"],
        seen_created=rows["newest_created"],
        model=rows["model_version"],
        decided_at=at,
    )


def decision_states(history: EventHistory, decisions: pd.DataFrame, with_plan: pd.DataFrame) -> DecisionStates:
    """Return each event's last decision, and whether the event has got worse since.

    `decisions` are oldest first, with a `status` and the columns of `decision_basis`.
    """
    last = decisions.drop_duplicates("event_id", keep="last")
    last = last.assign(decisions=last["event_id"].map(decisions["event_id"].value_counts()))
    last = last.assign(note=_last_notes(decisions, last))
    last = last.merge(history.events["event_id"].reset_index(), on="event_id").set_index("event")
    now = add_plan(history.events.loc[last.index], with_plan)
    last = last.assign(plan_accepted=_is_accepted(now, decisions))
    if last.empty:
        return DecisionStates(history, last, {})

    timelines = history.timelines
    silence = timelines.timeline.feed.silence_hours(seconds(last["seen_created"]), seconds(last["decided_at"]))
    # Chances are compared within one model and at today's base rate, so that changing either reopens nothing.
    chance = expit(logit(last["probability"]) - logit(last["base_rate"]) + logit(now["base_rate"]))
    is_same_model = last["model"] == now["model_version"]
    baseline = Baseline(
        seen=was_seen(timelines.messages, last, timelines.timeline.event),
        event=last.index.to_numpy(),
        risk=risk_from_pc(last["pc"].to_numpy()),
        severity=last["band"].map({band.value: band.severity for band in Band}).to_numpy(),
        chance=chance.where(is_same_model).to_numpy(),
        lapsed=has_lapsed(silence, now["only_summaries"].to_numpy()),
        passes_risk=risk_from_pc(np.fmax(numbers(last, "passes_pc"), numbers(last, "pc"))),
        manoeuvred=((last["status"] == Status.MANOEUVRED) & ~last["plan_accepted"]).to_numpy(),
        withdrawn=numbers(last, "withdrawn") == 1,
        joined=numbers(last, "joined") == 1,
        other_model=~is_same_model.to_numpy(),
    )
    reopenings = _judged_with_plan(find_worsenings(history, baseline), last, now, history.ranking.settings)
    return DecisionStates(history, last, reopenings)


def _last_notes(decisions: pd.DataFrame, last: pd.DataFrame) -> pd.Series:
    """Return for each `last` decision its event's newest note. One from someone else's earlier decision says so."""
    noted = decisions[texts(decisions, "note") != ""].drop_duplicates("event_id", keep="last")
    note, name = (
        last["event_id"].map(texts(noted, each).set_axis(noted["event_id"])).astype("str") for each in ("note", "name")
    )
    return note.where(name == texts(last, "name"), "earlier, " + name + " wrote: " + note).fillna("")


def add_plan(events: pd.DataFrame, with_plan: pd.DataFrame) -> pd.DataFrame:
    """Return some ranked events with columns.WITH_PLAN."""
    found = pd.DataFrame(_WITHOUT_PLAN | {"pc_with_plan": events["pc"], "miss_with_plan": events["miss_distance"]})
    if (has_burn := events["event_id"].isin(with_plan.index)).any():
        own = with_plan.loc[events["event_id"][has_burn]].set_axis(events.index[has_burn])
        found = pd.concat([found[~has_burn], own]).loc[events.index]
    return pd.concat([events, found], axis=1)


def _is_accepted(now: pd.DataFrame, decisions: pd.DataFrame) -> np.ndarray:
    """Mark the events whose red with the plan has been accepted, under the same burns and at over a tenth of its Pc."""
    # Escalating accepts nothing, and withdraws an earlier acceptance.
    has_a_say = (texts(decisions, "accepted_plan") != "") | (decisions["status"] == Status.ESCALATE)
    accepting = decisions[has_a_say].drop_duplicates("event_id", keep="last")
    accepted = accepting.set_index("event_id").reindex(now["event_id"])
    has_risen = has_risen_tenfold(*(risk_from_pc(numbers(each, "pc_with_plan")) for each in (accepted, now)))
    is_same_plan = texts(accepted, "accepted_plan").to_numpy() == now["plan_key"].to_numpy()
    return (now["plan_effect"] == PlanEffect.RED).to_numpy() & is_same_plan & ~has_risen


def _judged_with_plan(
    by_messages: dict[int, Worsening], last: pd.DataFrame, now: pd.DataFrame, settings: Settings
) -> dict[int, Worsening]:
    """Return the reopenings once the plan is allowed for. `last` and `now` are each event's decision and its row."""
    effect, red_risk = now["plan_effect"], now["red_risk"].to_numpy()
    pc_seen = last["pc_with_plan"].fillna(last["pc"])
    seen, risk = risk_from_pc(pc_seen.to_numpy()), risk_from_pc(now["pc_with_plan"].to_numpy())
    is_red, was_red, is_manoeuvred = risk >= red_risk, seen >= red_risk, last["status"] == Status.MANOEUVRED

    # Whatever its messages say, a red that was decided on and that the plan clears is judged by its Pc with the plan.
    is_covered = (effect == PlanEffect.CLEAR) & (is_manoeuvred | (last["band"] == Band.RED))
    found = {event: how for event, how in by_messages.items() if not is_covered[event]}

    rests_on_plan = (effect != PlanEffect.NONE) | (seen < risk_from_pc(last["pc"].to_numpy()) - RISK_TOLERANCE)
    is_unsafe = now["pc_with_plan"] > settings.safe_pcs(red_risk)
    is_news = ~was_red | (texts(last, "stage") == Stage.DROPPED)
    # The first that applies is the cause. Only the first takes the place of a cause that the messages give.
    causes = {
        Cause.RED_WITH_PLAN: (effect == PlanEffect.RED) & ~last["plan_accepted"] & ~now["burn_overdue"],
        Cause.BURN_DROPPED: (is_red & is_manoeuvred & (now["burn_stage"] == "") & (effect == PlanEffect.NONE))
        | (now["burn_missed"] & (effect == PlanEffect.NONE) & is_news),
        Cause.WORSE_WITH_PLAN: rests_on_plan
        & is_unsafe
        & ~now["burn_overdue"]
        & (has_risen_tenfold(seen, risk) | (is_red & ~was_red)),
    }
    for cause, applies in causes.items():
        for event in last.index[applies]:
            if cause is Cause.RED_WITH_PLAN or event not in found:
                band = Band(now.at[event, "band"])
                found[event] = Worsening(cause, pc_seen[event], now.at[event, "pc_with_plan"], band, band)
    return found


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


def reviews_used(decisions: pd.DataFrame, queue: pd.DataFrame, now: pd.Timestamp, settings: Settings) -> int:
    """Count the events decided since the start of the team's day, except those that are back and so count as to do."""
    decided = decisions["event_id"][decisions["decided_at"] >= start_of_day(now, settings)]
    return decided[~decided.isin(queue["event_id"][queue["recalled"]])].nunique()


def recall_times(queue: pd.DataFrame, now: pd.Timestamp, settings: Settings) -> pd.Series:
    """Return when the clock will next recall each watched or escalated event, for those that it will recall."""
    events = queue[queue["status"].isin(FOLLOWED) & ~queue["recalled"]]
    tomorrow = start_of_day(now, settings) + pd.Timedelta(days=1)
    near = (events["deadline"] - NEAR_DEADLINE).clip(lower=tomorrow).where(events["decided_at"] < events["deadline"])
    alarm = events["deadline"] - pd.Timedelta(hours=settings.alarm_hours)
    first = pd.concat([near, alarm.where(alarm > now)], axis=1).min(axis=1)
    return first[first < events["ends"]]


def apply_decisions(
    ranking: Ranking,
    with_plan: pd.DataFrame,
    states: pd.DataFrame,
    remarks: pd.DataFrame,
    withdrawn: pd.DataFrame,
    now: pd.Timestamp | None,
) -> pd.DataFrame:
    """Return the ranked queue with columns.DECIDED.

    `states` is from `DecisionStates.by_id`, and `withdrawn` from the workspace's `withdrawn_rows`. If `now` is None, no
    event is past or due.
    """
    queue = _with_plans_reds(add_plan(ranking.queue, with_plan))
    deadline = deadlines(queue)
    past = pd.Series(False, index=queue.index) if now is None else queue["ends"] < now
    is_decided = states.index.get_indexer(queue["event_id"]) >= 0
    undecided: dict[str, Any] = dict.fromkeys(("decided_by", "note", "reason"), "")
    undecided |= dict.fromkeys(("plan_accepted", "overdue", "recalled"), False)
    undecided |= {
        "decided_pc": np.nan,
        "status": Status.UNDECIDED.value,
        "decided_at": pd.Series(pd.NaT, queue.index, TIME_DTYPE),
    }
    found = pd.DataFrame(undecided, queue.index)
    if (is_red_with_plan := (queue["plan_effect"] == PlanEffect.RED) & ~past).any():
        reasons = queue["pc_with_plan"][is_red_with_plan].map(describe_red_with_plan)
        found = found.assign(recalled=is_red_with_plan, reason=found["reason"].mask(is_red_with_plan, reasons))
    if is_decided.any():
        last = states.loc[queue["event_id"][is_decided]].set_axis(queue.index[is_decided])
        last = last.join(queue[["plan_effect", "burn_overdue"]]).assign(deadline=deadline, past=past)
        found = pd.concat([found[~is_decided], _decided_columns(last, now, ranking.settings)]).sort_index()
    withdrawn_pc = _withdrawn_reds(queue, withdrawn).mask(past)
    if (lost_a_red := withdrawn_pc.notna()).any():
        reasons = withdrawn_pc[lost_a_red].map(describe_withdrawn_red)
        found = found.assign(recalled=found["recalled"] | lost_a_red, reason=found["reason"].mask(lost_a_red, reasons))
    taken_by, remark = _remark_columns(queue["event_id"], remarks)
    is_waiting = ~is_decided & ~past
    found = with_columns(
        found,
        deadline=deadline,
        past=past,
        withdrawn_pc=withdrawn_pc,
        pending=is_waiting | found["recalled"],
        taken_by=taken_by,
        remark=remark,
        set_aside=queue["below_floor"] & is_waiting & (taken_by == "") & ~lost_a_red,
    )
    return columns.declared(pd.concat([queue, found], axis=1), columns.DECIDED)


def describe_withdrawn_red(pc: float) -> str:
    return f"its file has withdrawn a red row, at {format_pc(pc)}"


def _withdrawn_reds(queue: pd.DataFrame, withdrawn: pd.DataFrame) -> pd.Series:
    """Return `withdrawn_pc`. A red row does not count if the row in its place is red too."""
    if withdrawn.empty:
        return pd.Series(np.nan, queue.index)
    rows = withdrawn.merge(queue.loc[~queue["counts_as_red"], ["event_id", "red_risk"]])
    reds = rows[(rows["risk"] >= rows["red_risk"]) & ~(rows["successor_risk"] >= rows["red_risk"])]
    return 10 ** queue["event_id"].map(reds.groupby("event_id")["risk"].max()).astype(float)


def _with_plans_reds(queue: pd.DataFrame) -> pd.DataFrame:
    """Add `counts_as_red` and the plan's flags. An event that the plan makes red moves up, to just below the reds."""
    is_red, effect = queue["band"] == Band.RED, queue["plan_effect"]
    is_made_red = ~is_red & ((effect == PlanEffect.RED) | queue["burn_missed"])
    queue = queue.assign(counts_as_red=is_red | is_made_red)
    if not (is_made_red | (effect != PlanEffect.NONE)).any():
        return queue
    is_of_note = queue["counts_as_red"] | (queue["burn_stage"] != "")
    with_plan = queue["pc_with_plan"][is_of_note].map(format_pc).astype("str").reindex(queue.index, fill_value="")
    of_plan = np.select(
        [~is_of_note, queue["burn_missed"], effect == PlanEffect.UNKNOWN, effect == PlanEffect.RED],
        [
            "",
            RESTS_ON_NO_BURN,
            "burn not applied, as " + queue["why_not_applied"],
            "red with the plan, at " + with_plan,
        ],
        "",
    )
    queue = queue.assign(
        flags=(pd.Series(of_plan, queue.index, "str") + "; " + queue["flags"]).str.strip("; "),
        plan=queue["plan"].where(is_of_note, ""),
        tier=queue["tier"].mask(is_made_red, Tier.RED.value),
        rule=queue["rule"].mask(is_made_red, ReviewRule.RED.value),
        must_see=queue["must_see"] | is_made_red,
        needs_data=queue["needs_data"] & ~is_made_red,
        below_floor=queue["below_floor"] & ~is_made_red,
    )
    last_red = queue["rank"][is_red & queue["must_see"]].to_numpy().max(initial=0)
    return renumber(queue.iloc[queue["rank"].mask(is_made_red, last_red + 0.5).argsort(kind="stable")])


def _decided_columns(last: pd.DataFrame, now: pd.Timestamp | None, settings: Settings) -> pd.DataFrame:
    """Return the queue's columns for the decided events.

    Their states also have the queue's `plan_effect`, `burn_overdue`, `deadline` and `past`.
    """
    reason, is_open = last["reason"], ~last["past"]
    reopened = reason != ""
    near = overdue = pd.Series(False, index=last.index)
    if now is not None:
        # Where a burn cannot be applied, nothing shows that it works, so its event is followed as a watched one is.
        is_unproven = (last["status"] == Status.MANOEUVRED) & (last["plan_effect"] == PlanEffect.UNKNOWN)
        followed = (last["status"].isin(FOLLOWED) | is_unproven) & is_open & ~reopened
        near, overdue = followed & _near_deadline(last, now, settings), followed & _overdue(last, now, settings)
        timing = np.where(last["deadline"] < now, "deadline has passed", "deadline is near")
        reason = reason.mask(near | overdue, timing)
        is_late = last["burn_overdue"] & is_open
        reason = reason.mask(is_late, ("burn was due, and is not marked flown; " + last["reason"]).str.strip("; "))
        overdue = overdue | (is_late & ~reopened)
    return last[["note", "decided_at", "plan_accepted"]].assign(
        status=last["status"].mask(reopened, Status.REOPENED.value),
        decided_by=last["name"],
        decided_pc=last["pc"],
        reason=reason,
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


def describe_rises(events: pd.DataFrame) -> list[str]:
    """Return a clause for each dismissed red whose Pc has since risen threefold, and "" for any other row."""
    has_risen = (events["band"] == Band.RED) & (events["pc"] >= _NOTABLE_RISE * events["decided_pc"] * (1 - 1e-9))
    parts = zip(has_risen & (events["status"] == Status.DISMISS), events["decided_pc"], events["pc"], strict=True)
    return [
        f"dismissed at {format_pc(then)}, and has since risen to {format_pc(pc)}" if rose else ""
        for rose, then, pc in parts
    ]


def describe_notes(events: pd.DataFrame) -> list[str]:
    """Return for each row of the queue its plan, who has taken it, its decision's note and its latest other note."""
    taken = ("Taken by " + events["taken_by"]).where(events["taken_by"] != "", "")
    decided = (events["decided_by"] + ": " + events["note"]).where(events["note"] != "", "By " + events["decided_by"])
    decided = decided.where(events["decided_by"] != "", "")
    parts = zip(events["plan"], taken, decided, events["remark"], strict=True)
    return ["; ".join(filter(None, own)) for own in parts]
