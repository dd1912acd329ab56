"""Build the examples that a model is fitted and tested on.

An example is a snapshot, which is what was known of an event at some time before TCA, with the event's final label.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.events.governing import GoverningTimeline
from beacon_core.events.identity import identified_pairs
from beacon_core.events.timeline import STUDY_HORIZONS, Snapshots, Timeline
from beacon_core.model.domain import domain_inputs
from beacon_core.model.features import OPTIONAL, build_features
from beacon_core.model.fingerprints import event_keys
from beacon_core.model.labels import RESOLVED_WITHIN_DAYS, Labelled, before_label
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import times

_MIN_COVERAGE = 0.05
# The perigee height identifies the satellite. With several sources, a model would learn their base rates from it.
_REVEALS_SOURCE = "c_h_per"
# Full messages have a snapshot at each whole day before TCA, and at these parts of the last day.
LAST_DAY_HORIZONS = ("0.25", "0.5")
# For public summaries, the silence since the last one is a feature. So snapshots are taken at fixed days before TCA.
_CLOCK_DAYS = np.arange(1, 3, 0.25)


@dataclass(frozen=True)
class Examples:
    """Snapshots of finished events, with their features and labels.

    `features`, `facts` (see `domain_inputs`), `event`, `is_trainable` and `is_first` have one row for each snapshot.
    `at` maps each horizon to the row numbers of its snapshots.

    The fields from `label` on have one row for each event, and `event` indexes them. `key` has the event's hashes.
    `pair` is shared by all passes of two objects, and `source` numbers the event's data set from 0.
    """

    target: PredictionTarget
    threshold: float
    features: pd.DataFrame
    facts: pd.DataFrame
    event: np.ndarray
    is_trainable: np.ndarray
    is_first: np.ndarray
    at: dict[str, np.ndarray]
    label: np.ndarray
    final_risk: np.ndarray
    event_id: np.ndarray
    key: np.ndarray
    tca: pd.Series
    pair: np.ndarray
    source: np.ndarray

    def of_events(self, chosen: np.ndarray) -> "Examples":
        """Return a copy that trains and tests only on the events in the mask. Row numbers stay the same."""
        kept = chosen[self.event]
        at = {horizon: rows[kept[rows]] for horizon, rows in self.at.items()}
        return replace(self, is_trainable=self.is_trainable & kept, at=at)

    def shares_a_pair_with(self, chosen: np.ndarray) -> np.ndarray:
        """Return a mask of the events whose two objects are those of a chosen event."""
        return np.isin(self.pair, self.pair[chosen])

    def positive_share(self, rows: np.ndarray) -> float:
        """Return the share of positives among the events of those snapshots that are from the first source."""
        events = np.unique(self.event[rows])
        return float(self.label[events[self.source[events] == 0]].mean())

    def usable_features(self) -> list[str]:
        """Return the features to fit on. An optional one must be present in 5% of some source's training snapshots."""
        source = self.source[self.event[self.is_trainable]]
        coverage = self.features[self.is_trainable].notna().groupby(source).mean().max()
        usable = [name for name in self.features if name not in OPTIONAL or coverage[name] >= _MIN_COVERAGE]
        return [name for name in usable if name != _REVEALS_SOURCE or not self.source.any()]


def input_messages(timeline: Timeline, labels: pd.DataFrame, *, keep_stale: bool = False) -> np.ndarray:
    """Return a mask of the messages that may be inputs: those of resolved events, from before the label's message.

    `keep_stale` adds the events whose messages stop early. Their label is one of their inputs, which is a leak.
    """
    resolved = labels["resolved"].to_numpy()[timeline.event]
    stale = labels["high_risk"].notna().to_numpy()[timeline.event] & ~resolved
    return np.isfinite(timeline.risk) & ((resolved & before_label(timeline, labels)) | (stale & keep_stale))


def build_examples(labelled: Labelled, *, keep_stale: bool = False) -> Examples:
    """Return the snapshots of the labelled events. For `keep_stale`, see `input_messages`."""
    messages, labels = labelled.messages, labelled.labels
    timeline = Timeline(messages)
    allowed = input_messages(timeline, labels, keep_stale=keep_stale)
    if labelled.target is PredictionTarget.STILL_RED:
        chosen, nearest_days = _select_by_clock(timeline, allowed), RESOLVED_WITHIN_DAYS
    else:
        chosen, nearest_days = _select_by_lead_time(timeline, allowed), float(LAST_DAY_HORIZONS[0])
    rows = chosen.snapshots.rows
    events, first_snapshot, event = np.unique(timeline.event[rows], return_index=True, return_inverse=True)
    return Examples(
        target=labelled.target,
        threshold=labelled.threshold,
        features=build_features(labelled.target, messages, timeline, chosen.snapshots),
        facts=domain_inputs(messages, GoverningTimeline(messages), chosen.snapshots).assign(days=chosen.days),
        event=event,
        is_trainable=chosen.days >= nearest_days,
        is_first=chosen.is_first,
        at=chosen.at,
        label=labels["high_risk"].to_numpy()[events] == 1,
        final_risk=labels["final_risk"].to_numpy()[events],
        event_id=labels["event_id"].to_numpy()[events],
        key=event_keys(messages, timeline)[events],
        tca=times(messages, "tca").iloc[rows[first_snapshot]].reset_index(drop=True),
        pair=pair_hashes(messages.iloc[rows[first_snapshot]]),
        source=np.zeros(len(events), dtype=int),
    )


def join_examples(parts: Sequence[Examples]) -> Examples:
    """Return the examples of several sources as one."""

    def join_indices(values: Sequence[np.ndarray], sizes: list[int]) -> np.ndarray:
        return np.concatenate([own + start for own, start in zip(values, np.cumsum([0, *sizes[:-1]]), strict=True)])

    events, snapshots = [len(part.label) for part in parts], [len(part.event) for part in parts]
    source = np.repeat(np.arange(len(parts)), events)
    stacked: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("is_trainable", "is_first", "label", "final_risk", "event_id", "key", "pair")
    }
    return replace(
        parts[0],
        **stacked,
        features=pd.concat([part.features for part in parts], ignore_index=True),
        facts=pd.concat([part.facts for part in parts], ignore_index=True),
        tca=pd.concat([part.tca for part in parts], ignore_index=True),
        event=join_indices([part.event for part in parts], events),
        at={name: join_indices([part.at[name] for part in parts], snapshots) for name in parts[0].at},
        source=source,
    )


def pair_hashes(messages: pd.DataFrame) -> np.ndarray:
    """Return a hash of each row's two objects. An event that does not identify both counts as a pair of its own."""
    pairs = identified_pairs(messages)
    pairs = pairs.mask(pairs == "", messages["event_id"])
    return pd.util.hash_array(pairs.to_numpy(dtype=object))


@dataclass(frozen=True)
class _Selection:
    """The snapshots chosen as examples. `days` is how long before TCA each is taken."""

    snapshots: Snapshots
    days: np.ndarray
    is_first: np.ndarray
    at: dict[str, np.ndarray]


def _select_by_lead_time(timeline: Timeline, allowed: np.ndarray) -> _Selection:
    """Select each event's first message and its snapshot at each horizon. A message counts only once.

    For a horizon inside the last day, the message must be from that day. The event then needs a later one for its
    label.
    """
    whole_days = range(1, max(4, int(timeline.days[allowed].max(initial=0)) + 1))
    by_horizon = {horizon: timeline.snapshot_rows(horizon, allowed) for horizon in ("early", *map(str, whole_days))}
    for horizon in LAST_DAY_HORIZONS:
        rows = timeline.snapshot_rows(horizon, allowed)
        by_horizon[horizon] = rows[timeline.days[rows] < RESOLVED_WITHIN_DAYS]
    rows = np.unique(np.concatenate(list(by_horizon.values())))
    opens_series = rows == np.searchsorted(timeline.series, timeline.series[rows])
    at = {horizon: np.searchsorted(rows, by_horizon[horizon]) for horizon in STUDY_HORIZONS}
    return _Selection(timeline.snapshots_on_arrival(rows), timeline.days[rows], opens_series, at)


def _select_by_clock(timeline: Timeline, allowed: np.ndarray) -> _Selection:
    """Select each event's first message, and its state every six hours from 2.75 days to 1 day before TCA."""
    parts, days = {}, []
    for horizon in ("early", *(f"{lead:g}" for lead in _CLOCK_DAYS)):
        rows = timeline.snapshot_rows(horizon, allowed & (timeline.days >= RESOLVED_WITHIN_DAYS))
        parts[horizon] = timeline.snapshots_at(rows, horizon, timeline.known_at(horizon))
        days.append(timeline.days[rows] if horizon == "early" else np.full(len(rows), float(horizon)))
    snapshots = Snapshots(
        np.concatenate([part.rows for part in parts.values()]),
        np.concatenate([part.silence_hours for part in parts.values()]),
        np.concatenate([part.lapsed for part in parts.values()]),
    )
    horizon_of = np.repeat(list(parts), [len(part.rows) for part in parts.values()])
    at = {horizon: np.flatnonzero(horizon_of == horizon) for horizon in STUDY_HORIZONS}
    return _Selection(snapshots, np.concatenate(days), horizon_of == "early", at)
