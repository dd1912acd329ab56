"""Which events of the queue are under review, for a budget."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.evaluation.metrics import review_count
from beacon_core.formatting import format_count, format_duration
from beacon_core.model.order import ReviewRule
from beacon_core.triage import columns
from beacon_core.triage.decisions import Status
from beacon_core.triage.event_detail import Ending
from beacon_core.triage.settings import Band


def mark_review(queue: pd.DataFrame, slots: int, *, uncertain_share: float = 0.0) -> pd.DataFrame:
    """From columns.DECIDED to columns.REVIEWED. Events that must be seen or are recalled take slots, and need none.

    A recalled event moves up to just below those that must be seen, and keeps its rank. One that is set aside takes no
    slot. Nor does one that needs data, unless it is recalled.
    """
    recalled = queue["recalled"].to_numpy()
    pending = (queue["pending"] & ~queue["needs_data"] & ~queue["set_aside"]).to_numpy()
    rule = queue["rule"].to_numpy(dtype=object, copy=True)
    leading = (queue["must_see"] & ~queue["past"]).to_numpy()
    forced = (leading & pending) | recalled
    free = max(slots - int(forced.sum()), 0)
    rule[np.flatnonzero(pending & ~forced)[:free]] = ReviewRule.BUDGET.value
    if uncertain_share:
        uncertainty = queue["uncertainty"].where(~queue["past"]).to_numpy()
        most = np.argsort(-uncertainty, kind="stable")[: int(review_count(uncertain_share, (~queue["past"]).sum()))]
        most = most[(rule[most] == "") & pending[most] & ~recalled[most] & np.isfinite(uncertainty[most])]
        rule[most] = ReviewRule.UNCERTAIN.value
    queue = queue.assign(rule=pd.array(rule, dtype="str"), review=((rule != "") & pending) | recalled)
    if recalled.any():
        queue = queue.iloc[np.lexsort((~recalled & ~leading, ~leading))]
    return columns.declared(queue, columns.REVIEWED)


def summarise_queue(queue: pd.DataFrame, now: pd.Timestamp | None, slots: int) -> tuple[str, str]:
    """Return a sentence on the reds that need a decision, and one on the rest. `slots` are the reviews left."""
    events = queue.loc[
        ~queue["past"], ["band", "lapsed", "review", "recalled", "must_see", "needs_data", "deadline", "burn_missed"]
    ]
    is_red = (events["band"] == Band.RED) | events["burn_missed"]
    is_forced = events["review"] & (events["must_see"] | events["recalled"])
    urgent = is_red & is_forced
    count, first = int(urgent.sum()), events["deadline"][urgent].min()
    reds = (
        f"{format_count(count, 'red')} {'needs' if count == 1 else 'need'} a decision"
        if count
        else "No red needs a decision"
    )
    if now is not None and pd.notna(first):
        when = f"within {format_duration((first - now) / pd.Timedelta(days=1))}" if first > now else "past its deadline"
        reds += f", the first {when}" if count > 1 else f" {when}" if first > now else f", and is {when}"

    forced = int(is_forced.sum())
    others = {
        "{:,} more to review" if count else "{:,} to review": events["review"] & ~urgent,
        "{:,} of those reopened or due again": events["recalled"] & ~urgent,
        "{:,} red and decided": is_red & ~urgent & ~events["lapsed"],
        "{:,} red and lapsed": is_red & ~urgent & events["lapsed"],
        "{:,} without a Pc": events["needs_data"],
    }
    parts = [words.format(rows.sum()) for words, rows in others.items() if rows.any()] or [
        "no other to review" if count else "none to review"
    ]
    over = f" That is {forced - max(slots, 0):,} over the budget." if forced > max(slots, 0) else ""
    return f"{reds}.", f"Of {format_count(len(events), 'open event')}: {', '.join(parts)}.{over}"


def budget_line(queue: pd.DataFrame) -> int | None:
    """Return how many rows stand above the budget's line; None if it leaves no event out."""
    is_inside = (queue["review"] & (queue["rule"] != ReviewRule.UNCERTAIN)).to_numpy()
    place = int(np.flatnonzero(is_inside).max(initial=-1)) + 1
    left_out = queue["pending"] & ~(queue["review"] | queue["set_aside"] | queue["needs_data"])
    return place if left_out[place:].any() else None


def expected_high_risk(queue: pd.DataFrame) -> tuple[float, float] | None:
    """The sum of the open events' chances, inside review and outside. One that was dealt with counts as inside."""
    events = queue[~queue["past"] & queue["probability"].notna()]
    inside = events["review"] | ~events["pending"]
    return None if events.empty else (events["probability"][inside].sum(), events["probability"][~inside].sum())


@dataclass(frozen=True)
class CatchCounts:
    resolved: int
    unresolved: int
    high_risk: int
    caught: int


def count_caught(queue: pd.DataFrame, outcomes: pd.DataFrame) -> CatchCounts:
    """How the open events end, and how many of the high-risk ones are under review or were taken up."""
    queue = queue[~queue["past"]]
    ended = queue["event_id"].map(outcomes["ended"])
    high, unresolved = ended.isin([Ending.HIGH_RISK, Ending.STILL_RED]), int((ended == Ending.UNRESOLVED).sum())
    taken_up = queue["review"] | ~queue["status"].isin([Status.UNDECIDED, Status.DISMISS])
    return CatchCounts(len(queue) - unresolved, unresolved, int(high.sum()), int((high & taken_up).sum()))
