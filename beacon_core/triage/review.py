"""Which events of the queue are under review, for a budget."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.evaluation.metrics import review_count
from beacon_core.model.order import Rule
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
    rule[np.flatnonzero(pending & ~forced)[:free]] = Rule.BUDGET.value
    if uncertain_share:
        uncertainty = queue["uncertainty"].where(~queue["past"]).to_numpy()
        most = np.argsort(-uncertainty, kind="stable")[: int(review_count(uncertain_share, (~queue["past"]).sum()))]
        most = most[(rule[most] == "") & pending[most] & ~recalled[most] & np.isfinite(uncertainty[most])]
        rule[most] = Rule.UNCERTAIN.value
    queue = queue.assign(rule=pd.array(rule, dtype="str"), review=((rule != "") & pending) | recalled)
    if recalled.any():
        queue = queue.iloc[np.lexsort((~recalled & ~leading, ~leading))]
    return columns.declared(queue, columns.REVIEWED)


@dataclass(frozen=True)
class Totals:
    """Bands are of open events, and `lapsed` are among the red ones. `forced` are under review whatever the budget."""

    events: int
    red: int
    yellow: int
    under_review: int
    reopened: int
    lapsed: int
    needs_data: int
    forced: int
    cut_off_rank: int
    without_probability: int


def totals(queue: pd.DataFrame) -> Totals:
    ahead, review = ~queue["past"], queue["review"]
    must_see = review & queue["must_see"]
    above_cut = must_see | (queue["rule"] == Rule.BUDGET)
    return Totals(
        events=len(queue),
        red=int((ahead & (queue["band"] == Band.RED)).sum()),
        yellow=int((ahead & (queue["band"] == Band.YELLOW)).sum()),
        under_review=int(review.sum()),
        reopened=int((ahead & (queue["status"] == Status.REOPENED)).sum()),
        lapsed=int((ahead & queue["lapsed"] & (queue["band"] == Band.RED)).sum()),
        needs_data=int((ahead & queue["needs_data"]).sum()),
        forced=int((must_see | queue["recalled"]).sum()),
        cut_off_rank=int(queue["rank"].to_numpy()[above_cut].max(initial=0)),
        without_probability=int(queue["probability"].isna().sum()),
    )


def expected(queue: pd.DataFrame) -> tuple[float, float] | None:
    """The sum of the open events' chances, inside review and outside. One that was dealt with counts as inside."""
    events = queue[~queue["past"] & queue["probability"].notna()]
    inside = events["review"] | ~events["pending"]
    return None if events.empty else (events["probability"][inside].sum(), events["probability"][~inside].sum())


@dataclass(frozen=True)
class Catch:
    resolved: int
    unresolved: int
    high_risk: int
    caught: int


def catch(queue: pd.DataFrame, outcomes: pd.DataFrame) -> Catch:
    """How the open events end, and how many of the high-risk ones are under review or were taken up."""
    queue = queue[~queue["past"]]
    ended = queue["event_id"].map(outcomes["ended"])
    high, unresolved = ended.isin([Ending.HIGH_RISK, Ending.STILL_RED]), int((ended == Ending.UNRESOLVED).sum())
    taken_up = queue["review"] | ~queue["status"].isin([Status.UNDECIDED, Status.DISMISS])
    return Catch(len(queue) - unresolved, unresolved, int(high.sum()), int((high & taken_up).sum()))
