"""Sentences and tables that report a replay of the review budget, shared by the page and the terminal.

`positive` is the adjective for an event that is to be caught, such as "high-risk".
"""

import math

import numpy as np
import pandas as pd

from beacon_core.evaluation.evidence import METHOD_LABELS
from beacon_core.evaluation.wording import describe_gain
from beacon_core.formatting import format_count
from beacon_core.policy.budget_replay import BudgetReplay, Order

# Each order's name among the methods, which gives it its label and its colour.
METHOD_OF = {Order.QUEUE: "served", Order.PC: "risk", Order.PC_AT_DEADLINE: "pc_at_deadline", Order.RANDOM: "random"}
# A desk counts as over its budget if it needs this many more reviews a day.
_OVER_BUDGET = 0.5


def caught_sentence(replay: BudgetReplay, reviews: int, positive: str) -> str:
    """Say how many positives the queue catches with a budget, how early, and how many the Pc does."""
    queue, by_pc = (replay.at(reviews).loc[order] for order in (Order.QUEUE, Order.PC))
    notice = f", on average {queue['notice_days']:.1f} days before TCA" if queue["caught"] else ""
    return (
        f"With {format_count(reviews, 'review')} a day the queue catches {queue['caught']:.0%} of the {positive} "
        f"events{notice}, against {by_pc['caught']:.0%} by Pc."
    )


def gain_sentences(replay: BudgetReplay, reviews: int) -> str:
    """Compare the queue with the Pc, and with waiting for the deadline."""
    rows = replay.at(reviews)

    def gain(order: Order, rival: str) -> str:
        used, rival_used = rows.loc[[Order.QUEUE, order], "reviews_used"]
        if used >= max(reviews, rival_used) + _OVER_BUDGET:
            return f"no fair comparison, as that takes {rival_used:,.1f} reviews a day and the queue {used:,.1f}"
        figures = rows.loc[order, ["queue_gain", "queue_gain_low", "queue_gain_high"]]
        return describe_gain(figures, rival, "+.1f", 100, " points")

    waiting = rows.loc[Order.PC_AT_DEADLINE]
    sooner = waiting["queue_notice_gain"]
    notice = "" if np.isnan(sooner) else f", {abs(sooner):.1f} days {'later' if sooner >= 0 else 'sooner'}"
    return (
        f"The queue against the Pc: {gain(Order.PC, 'the Pc')}. Waiting for the deadline catches "
        f"{waiting['caught']:.0%}{notice}. The queue against that: {gain(Order.PC_AT_DEADLINE, 'waiting')}."
    )


def cautions(replay: BudgetReplay, reviews: int, positive: str) -> list[str]:
    """Say how many positives came too late for any budget, and whether the desk must go over this one."""
    found, used = [], replay.at(reviews).at[Order.QUEUE, "reviews_used"]
    if replay.late:
        found.append(
            f"{replay.late:,} of the {replay.positives:,} {positive} events first appeared after their deadline. "
            "No budget catches those, and they count as missed."
        )
    if (between := 1 - replay.late / replay.positives - replay.reachable) >= 0.005:
        found.append(f"{between:.0%} appeared between their last morning and their deadline, and are missed too.")
    if used >= reviews + _OVER_BUDGET:
        found.append(f"Reds and reopened events are reviewed whatever the budget, so it takes {used:,.1f} a day.")
    return found


def basis_sentence(replay: BudgetReplay, positive: str) -> str:
    """Say what traffic was replayed."""
    positives = format_count(replay.all_positives, f"{positive} event")
    if replay.positives < replay.all_positives:
        positives += f", of which {replay.positives:,} were drawn"
    deadline = f"The deadline is {24 * replay.deadline_days:g} h before TCA."
    if replay.base_rate is None:
        return (
            f"{format_count(replay.days, 'day')} of the events' own calendar, with {replay.events_a_day:,.1f} events a "
            f"day and {positives} in all. {deadline}"
        )
    return (
        f"{replay.days:,} days of {format_count(round(replay.events_a_day), 'event')} a day, drawn at a base rate of "
        f"{replay.base_rate:.2%} from a record with {positives}. {deadline}"
    )


def target_sentence(replay: BudgetReplay, percent: int, positive: str) -> str:
    """Say how many reviews a day each order needs to catch a share of the positives."""

    def needed(order: Order) -> str:
        reviews = replay.needed(order, percent / 100)
        return f"over {max(replay.budgets):,}" if reviews is None else f"{reviews:,}"

    if percent / 100 > replay.reachable + 1e-9:
        in_time = f"{math.floor(100 * replay.reachable)}% had appeared by their last morning"
        return f"No budget catches {percent}% of the {positive} events, since only {in_time}."
    return (
        f"To catch {percent}% of the {positive} events, the reviews a day are {needed(Order.QUEUE)} with the queue, "
        f"{needed(Order.PC)} by Pc, and {needed(Order.PC_AT_DEADLINE)} by waiting for the deadline."
    )


def order_table(replay: BudgetReplay, reviews: int) -> pd.DataFrame:
    """Return a row of text for each order at one budget."""
    rows = replay.at(reviews)

    def with_interval(name: str, style: str, scale: int = 1) -> pd.Series:
        mean, low, high = ((scale * rows[name + end]).map(style.format, "ignore") for end in ("", "_low", "_high"))
        return mean.astype("str").fillna("") + (" (" + low.astype("str") + " to " + high.astype("str") + ")").fillna("")

    is_rival = rows.index != Order.QUEUE
    table = {
        "Order": rows.index.map(METHOD_OF).map(METHOD_LABELS),
        "Caught (95%)": with_interval("caught", "{:.0%}"),
        "The queue's gain, points": with_interval("queue_gain", "{:+.1f}", 100).where(is_rival, ""),
        "Notice, days": rows["notice_days"].round(1),
        "The queue's gain, days": with_interval("queue_notice_gain", "{:+.1f}").where(is_rival, ""),
        "Reviews a day": rows["reviews_used"].round(1),
        "Of them reopened": rows["reopened"].round(1),
    }
    return pd.DataFrame(table).reset_index(drop=True)


def written_table(replay: BudgetReplay, data: str) -> pd.DataFrame:
    """Return the table to download, with what it was measured on in each row."""
    return replay.table.assign(
        positives=replay.positives,
        late=replay.late,
        events_a_day=round(replay.events_a_day, 2),
        deadline_hours=24 * replay.deadline_days,
        data=data,
    )
