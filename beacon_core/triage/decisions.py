"""What earlier decisions mean for today's queue."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from beacon_core.events.silence import has_lapsed
from beacon_core.schema import TIME_DTYPE, numbers, risk_from_pc, seconds, texts, times
from beacon_core.triage import columns
from beacon_core.triage.plans import (
    CATALOGUE_IS_BEHIND,
    RESTS_ON_NO_BURN,
    Plan,
    Stage,
    outdated_by_burns,
    plans_on_record,
    rests_on_a_burn,
)
from beacon_core.triage.queue import Ranking
from beacon_core.triage.settings import Band, Settings, deadlines
from beacon_core.triage.team import with_remarks
from beacon_core.triage.worsening import TENFOLD, CloseUp, Earlier, Worsening, find_worsenings
from beacon_core.words import pc_words

NEAR_DEADLINE = pd.Timedelta(hours=24)
_SAME_MOMENT_DAYS = 1e-9
_VERDICT = dict.fromkeys(("status", "name", "note", "band", "reason"), "str") | {
    "decided_at": TIME_DTYPE,
    "decisions": int,
    "passes_pc": float,
    "plan": object,
    "awaits_burn": bool,
    "rests_on_burn": bool,
}
_SIGHT = ["seen_arrival", "seen_created", "time_to_tca"]


class Status(StrEnum):
    UNDECIDED = "undecided"
    REOPENED = "reopened"
    WATCH = "watch"
    ESCALATE = "escalate"
    DISMISS = "dismiss"
    MANOEUVRED = "manoeuvred"


CHOICES = (Status.WATCH, Status.ESCALATE, Status.DISMISS, Status.MANOEUVRED)
FOLLOWED = (Status.WATCH, Status.ESCALATE)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """`last` has each decided event's last decision, with a count of its `decisions`, and its `plan`.

    Both it and `reopenings` are by event number.
    """

    close_up: CloseUp
    last: pd.DataFrame
    reopenings: dict[int, Worsening]

    def by_id(self) -> pd.DataFrame:
        """Return what the queue needs of them. `reason` says why an event is reopened, and is empty if it is not."""
        reasons = {event: why.in_words() for event, why in self.reopenings.items()}
        table = self.last.assign(reason=[reasons.get(event, "") for event in self.last.index])
        table["passes_pc"] = np.fmax(numbers(table, "passes_pc"), numbers(table, "pc"))
        return table.set_index("event_id")[list(_VERDICT)].astype(_VERDICT)


def no_verdicts() -> pd.DataFrame:
    return pd.DataFrame(columns=list(_VERDICT), index=pd.Index([], dtype="str")).astype(_VERDICT)


def basis_of(rows: pd.DataFrame, at: pd.Timestamp) -> pd.DataFrame:
    """What a decision on each of these rows of the queue says that its author saw."""
    shown = ["event_id", "stored_as", "message_id", "created", "time_to_tca", "series", "band", "pc", "probability"]
    return rows[[*shown, "t_id", "c_id"]].assign(
        seen_arrival=rows["last_arrival"],
        seen_created=rows["last_heard"],
        base_rate=rows["base_rate"],
        passes_pc=rows["passes_pc"],
        model=rows["model_version"],
        decided_at=at,
    )


def weigh_decisions(close_up: CloseUp, decisions: pd.DataFrame) -> Verdicts:
    """`decisions` have a `status` and the columns of `basis_of`, oldest first."""
    histories = close_up.histories
    last = decisions.drop_duplicates("event_id", keep="last")
    last = last.assign(decisions=last["event_id"].map(decisions["event_id"].value_counts()))
    last = last.merge(histories.events[["event_id", "event"]], on="event_id").set_index("event")
    if last.empty:
        return Verdicts(close_up, last.assign(plan=None, awaits_burn=False, rests_on_burn=False), {})

    now = close_up.events.loc[last.index]
    silence = histories.timeline.feed.silence_hours(seconds(last["seen_created"]), seconds(last["decided_at"]))
    # Chances are compared within one model and at today's base rate, so that changing either reopens nothing.
    chance = expit(logit(last["probability"]) - logit(last["base_rate"]) + logit(now["base_rate"]))
    burns = decisions["event_id"][decisions["status"] == Status.MANOEUVRED].value_counts()
    last, outdated = _with_plans(last, decisions, close_up)
    earlier = Earlier(
        seen=was_seen(histories.messages, last[_SIGHT].reindex(histories.timeline.event)),
        event=last.index.to_numpy(),
        risk=risk_from_pc(last["pc"].to_numpy()),
        severity=last["band"].map({band.value: band.severity for band in Band}).to_numpy(),
        chance=chance.where(last["model"] == now["model_version"]).to_numpy(),
        lapsed=has_lapsed(silence, now["only_summaries"].to_numpy()),
        manoeuvred=(last["status"] == Status.MANOEUVRED).to_numpy(),
        withdrawn=numbers(last, "withdrawn") == 1,
        joined=numbers(last, "joined") == 1,
        other_model=(last["model"] != now["model_version"]).to_numpy(),
        confirmed=(last["event_id"].map(burns) > 1).to_numpy(),
        outdated=outdated,
        dropped=(last["rests_on_burn"] & (texts(last, "stage") == Stage.DROPPED)).to_numpy(),
    )
    return Verdicts(close_up, last, find_worsenings(close_up, earlier))


def _with_plans(last: pd.DataFrame, decisions: pd.DataFrame, close_up: CloseUp) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the last decisions with each event's plan, and a mark on the messages that those burns have outdated."""
    histories, now = close_up.histories, close_up.events.loc[last.index]
    is_of_a_burn = (decisions["status"] == Status.MANOEUVRED) | (texts(decisions, "stage") != "")
    plans = plans_on_record(decisions[is_of_a_burn], close_up.events)
    standing = {event: plan.standing for event, plan in plans.items() if plan.standing}
    manoeuvred = last["status"] == Status.MANOEUVRED
    outdated = outdated_by_burns(histories, {event: plan for event, plan in standing.items() if manoeuvred[event]})
    resting = [
        event
        for event, plan in plans.items()
        if rests_on_a_burn(histories.messages.iloc[[now["standing_row"][event]]], plan)
    ]
    is_red = now["band"] == Band.RED
    return last.assign(
        plan=pd.Series([standing.get(event) for event in last.index], last.index, dtype=object),
        awaits_burn=is_red & outdated[now["standing_row"]],
        rests_on_burn=~is_red & last.index.isin(resting),
    ), outdated


def was_seen(messages: pd.DataFrame, sight: pd.DataFrame) -> np.ndarray:
    """A message was seen if it had arrived and the clock did not hide it. `sight` has a decision for each."""
    sight = sight.set_axis(messages.index)
    created = times(messages, "created")
    by_lead_time = messages["time_to_tca"] >= sight["time_to_tca"] - _SAME_MOMENT_DAYS
    shown = (created <= sight["seen_created"]).where(created.notna() & sight["seen_created"].notna(), by_lead_time)
    return shown.to_numpy(dtype=bool) & ~(numbers(messages, "arrival") > sight["seen_arrival"].to_numpy())


def start_of_day(now: pd.Timestamp, settings: Settings) -> pd.Timestamp:
    offset = pd.Timedelta(hours=settings.day_starts_hour)
    return (now - offset).floor("D") + offset


def reviews_used(decisions: pd.DataFrame, now: pd.Timestamp, settings: Settings) -> int:
    return decisions["event_id"][decisions["decided_at"] >= start_of_day(now, settings)].nunique()


def apply_decisions(
    ranking: Ranking, verdicts: pd.DataFrame, remarks: pd.DataFrame, now: pd.Timestamp | None
) -> pd.DataFrame:
    """Return the ranked queue with columns.DECIDED. `verdicts` are by id. Without a `now`, nothing is past or due."""
    queue, settings = ranking.queue, ranking.settings
    deadline = deadlines(queue)
    past = pd.Series(False, index=queue.index) if now is None else queue["ends"] < now
    decided = pd.Series(verdicts.index.get_indexer(queue["event_id"]) >= 0, index=queue.index)

    def spread(values: pd.Series, default: object) -> pd.Series:
        return values.reindex(queue.index, fill_value=default)

    events = queue["event_id"][decided]
    last = verdicts.loc[events].set_axis(events.index)
    # The sum rests on other events, so it is weighed here, and not with the verdicts that are kept by event.
    total, total_seen = queue["passes_pc"][decided], last["passes_pc"]
    is_news = ~(total_seen >= 10 ** queue["red_risk"][decided]) | (total >= 10**TENFOLD * total_seen)
    now_add_up = queue["leads_passes"][decided] & is_news & (last["reason"] == "")
    words = "its pair's passes now add up to " + total[now_add_up].map(pc_words).astype("str")
    reason = last["reason"].mask(now_add_up, words)
    reopened = reason != ""
    status = last["status"].mask(reopened, Status.REOPENED.value)
    near, overdue = pd.Series(False, index=events.index), pd.Series(False, index=events.index)
    if now is not None and len(last):
        # A burn without a time cannot fall due, so its event is followed as a watched one is.
        is_untimed = _of_plans(last, lambda plan: plan.is_ahead and plan.burn_at is None) & ~reopened
        followed = (status.isin(FOLLOWED) | is_untimed) & ~past[decided]
        near = followed & _near_deadline(last, deadline[decided], now, settings)
        overdue = followed & _overdue(last, deadline[decided], now, settings)
        timing = np.where(deadline[decided] < now, "deadline has passed", "deadline is near")
        reason = reason.mask(near | overdue, timing)
        unflown = ~past[decided] & _of_plans(last, lambda plan: plan.is_overdue(now))
        reason = reason.mask(
            unflown, ("burn was due, and is not marked flown; " + reason.where(reopened, "")).str.strip("; ")
        )
        overdue |= unflown & ~reopened

    recalled = spread(reopened | near | overdue, False) & ~past
    awaits_burn = spread(last["awaits_burn"], False)
    is_to_come = _of_plans(last, lambda plan: plan.is_ahead and (now is None or not plan.is_overdue(now)))
    burn_missed, flags = spread(last["rests_on_burn"] & ~is_to_come, False), queue["flags"]
    for words, marked in ((CATALOGUE_IS_BEHIND, awaits_burn), (RESTS_ON_NO_BURN, burn_missed)):
        flags = flags.mask(marked, (f"{words}; " + flags[marked]).str.removesuffix("; "))
    queue = queue.assign(
        status=spread(status, Status.UNDECIDED.value),
        manoeuvred=spread(last["status"] == Status.MANOEUVRED, False),
        decided_by=spread(last["name"], ""),
        decided_at=last["decided_at"].reindex(queue.index),
        note=spread(last["note"], ""),
        reason=spread(reason, ""),
        plan=spread(last["plan"], None).where(decided, None),
        awaits_burn=awaits_burn,
        burn_missed=burn_missed,
        flags=flags,
        deadline=deadline,
        past=past,
        overdue=spread(overdue, False),
        recalled=recalled,
        pending=(~decided & ~past) | recalled,
    )
    queue = with_remarks(queue, remarks)
    set_aside = queue["below_floor"] & ~decided & ~past & (queue["taken_by"] == "")
    return columns.declared(queue.assign(set_aside=set_aside), columns.DECIDED)


def _of_plans(last: pd.DataFrame, holds: Callable[[Plan], bool]) -> pd.Series:
    return pd.Series([plan is not None and holds(plan) for plan in last["plan"]], last.index, dtype=bool)


def _near_deadline(last: pd.DataFrame, deadline: pd.Series, now: pd.Timestamp, settings: Settings) -> pd.Series:
    """A followed event is looked at once a day as its deadline nears. A decision after it is the last word."""
    stale = (last["decided_at"] < start_of_day(now, settings)) & (last["decided_at"] < deadline)
    return stale & (now >= deadline - NEAR_DEADLINE)


def _overdue(last: pd.DataFrame, deadline: pd.Series, now: pd.Timestamp, settings: Settings) -> pd.Series:
    """Inside the alarm window, an event must be decided again. Starting to watch a red there settles nothing."""
    opens = deadline - pd.Timedelta(hours=settings.alarm_hours)
    only_watched = (last["decisions"] == 1) & (last["status"] == Status.WATCH) & (last["band"] == Band.RED)
    return (now >= opens) & ((last["decided_at"] < opens) | only_watched)
