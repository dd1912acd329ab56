"""How each event ended."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.silence import PublicFeed
from beacon_core.events.timeline import Timeline
from beacon_core.model.question import PUBLISHED_FROM_RISK, Question
from beacon_core.schema import DAY_S, RISK_FLOOR, is_summary, seconds, times

RESOLVED_WITHIN_DAYS = 1.0
_SAME_MOMENT_DAYS = 1e-6


@dataclass(frozen=True, eq=False)
class Labelled:
    """The messages that a question is about, and its answer for each of their events, as `label_events` gives it."""

    question: Question
    threshold: float
    messages: pd.DataFrame
    labels: pd.DataFrame


def label_for(
    question: Question,
    messages: pd.DataFrame,
    outcomes: pd.DataFrame,
    threshold: float,
    *,
    manoeuvred: Collection[str] = (),
    now: pd.Timestamp | None = None,
) -> Labelled:
    """A public record says nothing below 1e-04, so its threshold is at least that."""
    if not RISK_FLOOR < threshold < 0:
        raise BeaconError(f"The threshold is log10 of a Pc, such as -6 for 1e-06, not {threshold:g}.")
    if question is Question.FINAL_RISK:
        labels = label_events(messages, outcomes, threshold, manoeuvred=manoeuvred, now=now)
        return Labelled(question, threshold, messages, labels)
    summaries, threshold = messages[is_summary(messages)].reset_index(drop=True), max(threshold, PUBLISHED_FROM_RISK)
    labels = label_summaries(summaries, threshold, PublicFeed.of(summaries).until(now), manoeuvred=manoeuvred)
    return Labelled(question, threshold, summaries, labels)


def label_summaries(
    summaries: pd.DataFrame, threshold: float, feed: PublicFeed, *, manoeuvred: Collection[str] = ()
) -> pd.DataFrame:
    """As `label_events`, where the answer is whether the event is reported at the threshold in its last day.

    An event has no label if none of its rows has a Pc, or if the record does not cover its last day. That holds even
    for one that was seen red then: keeping those alone would flatter the share.
    """
    days = summaries["time_to_tca"]
    last_day = days < RESOLVED_WITHIN_DAYS
    rows = pd.DataFrame(
        {
            "event_id": summaries["event_id"],
            "risk": summaries["risk"],
            "final_risk": summaries["risk"].where(last_day),
            "label_days": days.where(last_day, 0),
            "tca_s": seconds(times(summaries, "tca")),
        }
    )
    events = rows.groupby("event_id", sort=False).max().reset_index()
    tca_s = events["tca_s"].to_numpy()
    covered = feed.covers(tca_s - RESOLVED_WITHIN_DAYS * DAY_S, tca_s)
    resolved = covered & events["risk"].notna() & ~events["event_id"].isin(manoeuvred)
    high_risk = (events["final_risk"] >= threshold).astype(float).where(resolved)
    return events[["event_id", "final_risk", "label_days"]].assign(high_risk=high_risk, resolved=resolved)


def label_events(
    messages: pd.DataFrame,
    outcomes: pd.DataFrame,
    threshold: float,
    *,
    manoeuvred: Collection[str] = (),
    now: pd.Timestamp | None = None,
) -> pd.DataFrame:
    """One row an event, in the table's order.

    Columns: event_id; final_risk; high_risk (1, 0, or NaN for no label); label_days, the lead time of the message
    that gave the label (NaN if an outcomes file does not say); and resolved.
    """
    timeline = Timeline(messages)
    first = timeline.first_rows()
    # A public summary just stops when the risk falls, and an event that is still ahead has not ended.
    ahead = np.zeros(len(messages), dtype=bool) if now is None else (times(messages, "tca") > now).to_numpy()
    telling = np.isfinite(timeline.risk) & (timeline.days >= 0) & ~timeline.summary & ~ahead
    # A placeholder's Pc overrules no real one. A series of nothing else counts as it stands, as in ESA's labels.
    telling &= timeline.usable | np.isnan(timeline.standing)
    telling = timeline.without_candidates(telling)
    last_day = telling & (timeline.days < RESOLVED_WITHIN_DAYS)
    final_risk, label_days = np.full((2, timeline.event_count), np.nan)
    for allowed in (telling, last_day):  # a series tracked into the last day overrules one that stopped
        rows = timeline.snapshots("latest", allowed)
        final_risk[timeline.event[rows]] = timeline.risk[rows]
        label_days[timeline.event[rows]] = timeline.days[rows]

    ids = messages["event_id"].iloc[first].reset_index(drop=True)
    told = ids.isin(outcomes["event_id"]).to_numpy()
    given = outcomes.set_index("event_id").reindex(ids[told]).astype(float)
    unfit = given["threshold"][given["final_risk"].isna() & (given["threshold"] != threshold)]
    if len(unfit):
        raise BeaconError(
            f"The outcomes give high_risk for a threshold of {unfit.iloc[0]:g}, not {threshold:g}. "
            "Give true_risk instead, or add a threshold column that says which one high_risk was made with."
        )
    final_risk[told] = given["final_risk"]
    own_days = np.where(label_days[told] < RESOLVED_WITHIN_DAYS, label_days[told], np.nan)
    label_days[told] = np.where(given["time_to_tca"].isna(), own_days, given["time_to_tca"])
    high_risk = np.where(np.isnan(final_risk), np.nan, final_risk >= threshold)
    high_risk[told] = np.where(np.isnan(final_risk[told]), given["high_risk"], high_risk[told])
    high_risk[ids.isin(manoeuvred)] = np.nan
    resolved = np.isfinite(high_risk) & ~(label_days >= RESOLVED_WITHIN_DAYS)
    return pd.DataFrame(
        {
            "event_id": ids,
            "final_risk": final_risk,
            "high_risk": high_risk,
            "label_days": label_days,
            "resolved": resolved,
        }
    )


def before_label(timeline: Timeline, labels: pd.DataFrame) -> np.ndarray:
    """Which messages came before their event's label message, and so may be inputs."""
    return timeline.days > labels["label_days"].fillna(0).to_numpy()[timeline.event] + _SAME_MOMENT_DAYS


def is_finished_table(messages: pd.DataFrame, outcomes: pd.DataFrame) -> bool:
    """Whether most events run into their last day or have an outcome, so that the latest message is the answer."""
    nearest = messages["time_to_tca"].groupby(messages["event_id"]).min()
    return bool(((nearest < RESOLVED_WITHIN_DAYS) | nearest.index.isin(outcomes["event_id"])).mean() >= 0.5)
