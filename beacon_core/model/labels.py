"""Label each event by how it ended.

An event is resolved if its label comes from its last day or from an outcomes file. A label from an earlier message is
stale, because the Pc may have changed since.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.public_feed import PublicFeed
from beacon_core.events.timeline import Timeline
from beacon_core.model.target import PUBLISHED_FROM_RISK, PredictionTarget
from beacon_core.schema import DAY_S, RISK_FLOOR, is_summary, seconds, times

RESOLVED_WITHIN_DAYS = 1.0
_SAME_MOMENT_DAYS = 1e-6


@dataclass(frozen=True, eq=False)
class Labelled:
    """The messages that a target applies to, and their events' labels, in the format of `label_events`."""

    target: PredictionTarget
    threshold: float
    messages: pd.DataFrame
    labels: pd.DataFrame

    @property
    def finished(self) -> tuple[int, int]:
        """The number of resolved events, and of the positives among them."""
        outcomes = self.labels["high_risk"][self.labels["resolved"]]
        return len(outcomes), int(outcomes.sum())

    def of_events(self, chosen: np.ndarray) -> "Labelled":
        """Return only the events in a mask over `labels`."""
        labels = self.labels[chosen].reset_index(drop=True)
        messages = self.messages[self.messages["event_id"].isin(labels["event_id"])].reset_index(drop=True)
        return Labelled(self.target, self.threshold, messages, labels)


def label_for(
    target: PredictionTarget,
    messages: pd.DataFrame,
    outcomes: pd.DataFrame,
    threshold: float,
    *,
    manoeuvred: Collection[str] = (),
    now: pd.Timestamp | None = None,
) -> Labelled:
    """Label the events for a target. `threshold` is in log10 Pc, and is raised to at least -4 for public summaries."""
    if not RISK_FLOOR < threshold < 0:
        raise BeaconError(f"The threshold is log10 of a Pc, such as -6 for 1e-06, not {threshold:g}.")
    if target is PredictionTarget.FINAL_RISK:
        labels = label_events(messages, outcomes, threshold, manoeuvred=manoeuvred, now=now)
        return Labelled(target, threshold, messages, labels)
    summaries, threshold = messages[is_summary(messages)].reset_index(drop=True), max(threshold, PUBLISHED_FROM_RISK)
    labels = label_summaries(summaries, threshold, PublicFeed.of(summaries).until(now), manoeuvred=manoeuvred)
    return Labelled(target, threshold, summaries, labels)


def label_summaries(
    summaries: pd.DataFrame, threshold: float, feed: PublicFeed, *, manoeuvred: Collection[str] = ()
) -> pd.DataFrame:
    """Label each event by whether a summary in its last day reaches the threshold. Columns are as in `label_events`.

    An event gets no label if none of its rows has a Pc, or if the feed does not cover its whole last day. That holds
    even if it was seen red that day, because keeping only such events would inflate the share of positives.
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
    """Return one row for each event, in the table's order. An outcomes file overrides the messages.

    The columns are:
    - event_id, final_risk and resolved.
    - high_risk: 1, 0, or NaN for no label. A manoeuvred event has none.
    - label_days: the lead time of the message that gave the label, or NaN if an outcomes file does not say.
    """
    timeline = Timeline(messages)
    first = timeline.first_rows()
    # A public summary just stops when the risk falls, and an event that is still ahead has not ended.
    ahead = np.zeros(len(messages), dtype=bool) if now is None else (times(messages, "tca") > now).to_numpy()
    eligible = np.isfinite(timeline.risk) & (timeline.days >= 0) & ~timeline.summary & ~ahead
    # A Pc from a placeholder covariance counts only if its series has had no usable one, as in ESA's labels.
    eligible &= timeline.usable | np.isnan(timeline.governing_risk)
    eligible = timeline.without_candidates(eligible)
    last_day = eligible & (timeline.days < RESOLVED_WITHIN_DAYS)
    final_risk, label_days = np.full((2, timeline.event_count), np.nan)
    for allowed in (eligible, last_day):  # a series tracked into the last day overrules one that stopped
        rows = timeline.snapshot_rows("latest", allowed)
        final_risk[timeline.event[rows]] = timeline.risk[rows]
        label_days[timeline.event[rows]] = timeline.days[rows]

    ids = messages["event_id"].iloc[first].reset_index(drop=True)
    in_file = ids.isin(outcomes["event_id"]).to_numpy()
    given = outcomes.set_index("event_id").reindex(ids[in_file]).astype(float)
    other_threshold = given["threshold"][given["final_risk"].isna() & (given["threshold"] != threshold)]
    if len(other_threshold):
        raise BeaconError(
            f"The outcomes give high_risk for a threshold of {other_threshold.iloc[0]:g}, not {threshold:g}. "
            "Give true_risk instead, or add a threshold column that says which one high_risk was made with."
        )
    final_risk[in_file] = given["final_risk"]
    own_days = np.where(label_days[in_file] < RESOLVED_WITHIN_DAYS, label_days[in_file], np.nan)
    label_days[in_file] = np.where(given["time_to_tca"].isna(), own_days, given["time_to_tca"])
    high_risk = np.where(np.isnan(final_risk), np.nan, final_risk >= threshold)
    high_risk[in_file] = np.where(np.isnan(final_risk[in_file]), given["high_risk"], high_risk[in_file])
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
    """Return a mask of the messages that came before the one that gave their event's label."""
    return timeline.days > labels["label_days"].fillna(0).to_numpy()[timeline.event] + _SAME_MOMENT_DAYS


def is_finished_table(messages: pd.DataFrame, outcomes: pd.DataFrame) -> bool:
    """Return whether at least half of the events have a message in their last day or a row in the outcomes."""
    nearest = messages["time_to_tca"].groupby(messages["event_id"]).min()
    return bool(((nearest < RESOLVED_WITHIN_DAYS) | nearest.index.isin(outcomes["event_id"])).mean() >= 0.5)
