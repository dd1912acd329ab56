"""Which events of the queue are under review, for a budget."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.evaluation.metrics import review_count
from beacon_core.model.order import MUST_SEE, Rule
from beacon_core.triage import columns
from beacon_core.triage.decisions import Status
from beacon_core.triage.event_detail import Ending
from beacon_core.triage.settings import Band


def mark_review(queue: pd.DataFrame, slots: int, *, uncertain_share: float = 0.0) -> pd.DataFrame:
    """From columns.DECIDED to columns.REVIEWED. Events that must be seen or are recalled take slots, and need none.

    A recalled event moves up to just below those that must be seen, and keeps its rank.
    """
    pending, recalled = queue["pending"].to_numpy(), queue["recalled"].to_numpy()
    rule = queue["rule"].to_numpy(dtype=object, copy=True)
    leading = (rule != "") & ~queue["past"].to_numpy()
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
    """Bands and expected counts are of open events; the latter only of those with a chance.

    One that was dealt with counts as inside. `forced` are under review whatever the budget.
    """

    events: int
    red: int
    yellow: int
    under_review: int
    reopened: int
    forced: int
    cut_off_rank: int
    without_probability: int
    expected_inside: float
    expected_outside: float


def totals(queue: pd.DataFrame) -> Totals:
    ahead, review = ~queue["past"], queue["review"]
    inside, must_see = review | ~queue["pending"], review & queue["rule"].isin(MUST_SEE)
    above_cut = must_see | (queue["rule"] == Rule.BUDGET)
    return Totals(
        events=len(queue),
        red=int((ahead & (queue["band"] == Band.RED)).sum()),
        yellow=int((ahead & (queue["band"] == Band.YELLOW)).sum()),
        under_review=int(review.sum()),
        reopened=int((ahead & (queue["status"] == Status.REOPENED)).sum()),
        forced=int((must_see | queue["recalled"]).sum()),
        cut_off_rank=int(queue["rank"].to_numpy()[above_cut].max(initial=0)),
        without_probability=int(queue["probability"].isna().sum()),
        expected_inside=float(queue["probability"][ahead & inside].sum()),
        expected_outside=float(queue["probability"][ahead & ~inside].sum()),
    )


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
    high, unresolved = ended == Ending.HIGH_RISK, int((ended == Ending.UNRESOLVED).sum())
    taken_up = queue["review"] | ~queue["status"].isin([Status.UNDECIDED, Status.DISMISS])
    return Catch(len(queue) - unresolved, unresolved, int(high.sum()), int((high & taken_up).sum()))
