"""How each event ended."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.model.snapshots import Timeline
from beacon_core.schema import numbers, times

RESOLVED_WITHIN_DAYS = 1.0
_SAME_MOMENT_DAYS = 1e-6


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
    telling = np.isfinite(timeline.risk) & (timeline.days >= 0) & (numbers(messages, "summary_only") != 1) & ~ahead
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
