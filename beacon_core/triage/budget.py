"""Apply the review budget to the queue, and summarise the result."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from beacon_core.evaluation.metrics import review_count
from beacon_core.formatting import format_count, format_duration
from beacon_core.model.order import ReviewRule
from beacon_core.triage import columns
from beacon_core.triage.alarms import concerns_the_team
from beacon_core.triage.decisions import Status
from beacon_core.triage.event_detail import Ending


class View(StrEnum):
    """The lists into which the queue's events fall. The values are shown to users."""

    TO_DO = "To do"
    BEYOND_BUDGET = "Beyond budget"
    DECIDED = "Decided"
    SET_ASIDE = "Set aside"
    NEEDS_DATA = "Needs data"
    PAST = "Past"


def mark_review(queue: pd.DataFrame, slots: int, *, uncertain_share: float = 0.0) -> pd.DataFrame:
    """Return the queue with `review` and `rule` set, for a budget of `slots` reviews. It adds columns.REVIEWED.

    Events that must be seen or are recalled are always under review, even beyond the budget, and each uses a slot. The
    remaining slots go to the next pending events, except those that are set aside or need data. `uncertain_share` also
    adds that share of the open events, taking those on which the ensemble disagrees most. With a fleet, the free slots
    go only to its own events.

    A recalled event moves up to just below those that must be seen, and keeps its rank number.
    """
    recalled = queue["recalled"].to_numpy()
    pending = (queue["pending"] & ~queue["needs_data"] & ~queue["set_aside"]).to_numpy()
    is_ours = ~queue["of_others"].to_numpy()
    rule = queue["rule"].to_numpy(dtype=object, copy=True)
    leading = (queue["must_see"] & ~queue["past"]).to_numpy()
    forced = (leading & pending) | recalled
    free = max(slots - count_forced(queue), 0)
    rule[np.flatnonzero(pending & ~forced & is_ours)[:free]] = ReviewRule.BUDGET.value
    if uncertain_share:
        uncertainty = queue["uncertainty"].where(~queue["past"] & is_ours).to_numpy()
        count = int(review_count(uncertain_share, (~queue["past"] & is_ours).sum()))
        most_uncertain = np.argsort(-uncertainty, kind="stable")[:count]
        can_be_added = (rule == "") & pending & ~recalled & np.isfinite(uncertainty)
        rule[most_uncertain[can_be_added[most_uncertain]]] = ReviewRule.UNCERTAIN.value
    queue = queue.assign(rule=pd.array(rule, dtype="str"), review=((rule != "") & pending) | recalled)
    if recalled.any():
        queue = queue.iloc[np.lexsort((~recalled & ~leading, ~leading))]
    return columns.declared(queue, columns.REVIEWED)


def count_forced(queue: pd.DataFrame) -> int:
    """Count the team's events that are under review whatever the budget."""
    must_see = queue["must_see"] & queue["pending"] & ~queue["needs_data"] & ~queue["set_aside"]
    return int(((must_see | queue["recalled"]) & concerns_the_team(queue)).sum())


def views(queue: pd.DataFrame) -> pd.Series:
    """Return the one View that lists each event. `queue` has columns.REVIEWED."""
    applies = {
        View.PAST: queue["past"],
        View.TO_DO: queue["review"],
        View.DECIDED: ~queue["pending"],
        View.NEEDS_DATA: queue["needs_data"],
        View.SET_ASIDE: queue["set_aside"],
    }
    return pd.Series(np.select(list(applies.values()), list(map(str, applies)), str(View.BEYOND_BUDGET)), queue.index)


def describe_reds_to_decide(count: int) -> str:
    return f"{count:,} reds need a decision" if count > 1 else f"{count or 'No'} red needs a decision"


def summarise_queue(queue: pd.DataFrame, now: pd.Timestamp | None, excess: int) -> tuple[str, str]:
    """Return a sentence on the reds that need a decision, and one on the rest. `excess` are over the budget."""
    needed = ["counts_as_red", "lapsed", "review", "recalled", "must_see", "needs_data", "deadline"]
    events = queue.loc[~queue["past"], needed]
    is_red = events["counts_as_red"]
    is_forced = events["review"] & (events["must_see"] | events["recalled"])
    urgent = is_red & is_forced
    count, first = int(urgent.sum()), events["deadline"][urgent].min()
    reds = describe_reds_to_decide(count)
    if now is not None and pd.notna(first):
        when = f"within {format_duration((first - now) / pd.Timedelta(days=1))}" if first > now else "past its deadline"
        if count > 1:
            reds += f", the first {when}"
        else:
            reds += f" {when}" if first > now else f", and is {when}"

    others = {
        "{:,} more to review" if count else "{:,} to review": events["review"] & ~urgent,
        "{:,} of those reopened or due again": events["recalled"] & ~urgent,
        "{:,} red and decided": is_red & ~urgent & ~events["lapsed"],
        "{:,} red and lapsed": is_red & ~urgent & events["lapsed"],
        "{:,} without a Pc": events["needs_data"],
    }
    parts = [words.format(rows.sum()) for words, rows in others.items() if rows.any()]
    parts = parts or ["no other to review" if count else "none to review"]
    over = f" That is {excess:,} over the budget." if excess > 0 else ""
    return f"{reds}.", f"Of {format_count(len(events), 'open event')}: {', '.join(parts)}.{over}"


def expected_high_risk(queue: pd.DataFrame) -> tuple[float, float] | None:
    """Return the expected numbers of high-risk events under review and outside it; None if no event has a chance.

    Each is a sum of the open events' chances. An event that is already decided counts as under review.
    """
    events = queue[~queue["past"] & queue["probability"].notna()]
    inside = events["review"] | ~events["pending"]
    return None if events.empty else (events["probability"][inside].sum(), events["probability"][~inside].sum())


@dataclass(frozen=True)
class CatchCounts:
    """How many events have a known outcome, how many of those are high-risk, and how many of those were caught."""

    resolved: int
    unresolved: int
    high_risk: int
    caught: int


def count_caught(queue: pd.DataFrame, outcomes: pd.DataFrame) -> CatchCounts:
    """Count how the open events end. `outcomes` is from `event_detail.endings`.

    A high-risk event is caught if it is under review, or has any decision but a dismissal.
    """
    queue = queue[~queue["past"]]
    ended = queue["event_id"].map(outcomes["ended"])
    high, unresolved = ended.isin([Ending.HIGH_RISK, Ending.STILL_RED]), int((ended == Ending.UNRESOLVED).sum())
    taken_up = queue["review"] | ~queue["status"].isin([Status.UNDECIDED, Status.DISMISS])
    return CatchCounts(len(queue) - unresolved, unresolved, int(high.sum()), int((high & taken_up).sum()))
