"""Labelled snapshots, ready to fit or to test on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.events.identity import identified_pairs
from beacon_core.events.standing import Standing
from beacon_core.events.timeline import STUDY_HORIZONS, Snapshots, Timeline
from beacon_core.model.domain import domain_inputs
from beacon_core.model.features import OPTIONAL, build_features
from beacon_core.model.fingerprints import event_keys
from beacon_core.model.labels import RESOLVED_WITHIN_DAYS, Labelled, before_label
from beacon_core.model.question import Question
from beacon_core.schema import times

_LEAST_COVERAGE = 0.05
# A height names the satellite. Given several sources, a model would learn their base rates from it.
_TELLS_THE_SOURCE = "c_h_per"
# Full messages have a snapshot at each whole day before TCA, and at these parts of the last day.
LAST_DAY_HORIZONS = ("0.25", "0.5")
# Silence is an input for public summaries, so their snapshots go by the clock: these many days before TCA.
_CLOCK_DAYS = np.arange(1, 3, 0.25)


@dataclass(frozen=True)
class Examples:
    """`features`, `facts` (see domain_inputs), `event`, `trains` and `is_first` have one row a snapshot.

    The fields from `label` on have one row an event, and `event` indexes them. `at` lists each horizon's snapshots.
    `pair` is shared by all passes of two objects, and `source` by the events of one data set.
    """

    question: Question
    threshold: float
    features: pd.DataFrame
    facts: pd.DataFrame
    event: np.ndarray
    trains: np.ndarray
    is_first: np.ndarray
    at: dict[str, np.ndarray]
    label: np.ndarray
    final_risk: np.ndarray
    key: np.ndarray
    tca: pd.Series
    pair: np.ndarray
    source: np.ndarray

    def of_events(self, chosen: np.ndarray) -> "Examples":
        """The same, with only the chosen events' snapshots left to train and test on."""
        kept = chosen[self.event]
        return replace(self, trains=self.trains & kept, at={name: rows[kept[rows]] for name, rows in self.at.items()})

    def shares_a_pair_with(self, chosen: np.ndarray) -> np.ndarray:
        return np.isin(self.pair, self.pair[chosen])

    def positive_share(self, rows: np.ndarray) -> float:
        """Return the share of positives among the events of those snapshots that are from the first source."""
        events = np.unique(self.event[rows])
        return float(self.label[events[self.source[events] == 0]].mean())

    def usable_features(self) -> list[str]:
        source = self.source[self.event[self.trains]]
        coverage = self.features[self.trains].notna().groupby(source).mean().max()
        usable = [name for name in self.features if name not in OPTIONAL or coverage[name] >= _LEAST_COVERAGE]
        return [name for name in usable if name != _TELLS_THE_SOURCE or not self.source.any()]


def input_messages(timeline: Timeline, labels: pd.DataFrame, *, keep_stale: bool = False) -> np.ndarray:
    """Which messages may be inputs: those of resolved events, before the label. `keep_stale` lets the leak in."""
    resolved = labels["resolved"].to_numpy()[timeline.event]
    stale = labels["high_risk"].notna().to_numpy()[timeline.event] & ~resolved
    return np.isfinite(timeline.risk) & ((resolved & before_label(timeline, labels)) | (stale & keep_stale))


def build_examples(labelled: Labelled, *, keep_stale: bool = False) -> Examples:
    messages, labels = labelled.messages, labelled.labels
    timeline = Timeline(messages)
    allowed = input_messages(timeline, labels, keep_stale=keep_stale)
    if labelled.question is Question.STILL_RED:
        chosen, nearest_days = _by_the_clock(timeline, allowed), RESOLVED_WITHIN_DAYS
    else:
        chosen, nearest_days = _by_lead_time(timeline, allowed), float(LAST_DAY_HORIZONS[0])
    rows = chosen.snapshots.rows
    events, first_snapshot, event = np.unique(timeline.event[rows], return_index=True, return_inverse=True)
    return Examples(
        question=labelled.question,
        threshold=labelled.threshold,
        features=build_features(labelled.question, messages, timeline, chosen.snapshots),
        facts=domain_inputs(messages, Standing(messages), chosen.snapshots).assign(days=chosen.days),
        event=event,
        trains=chosen.days >= nearest_days,
        is_first=chosen.is_first,
        at=chosen.at,
        label=labels["high_risk"].to_numpy()[events] == 1,
        final_risk=labels["final_risk"].to_numpy()[events],
        key=event_keys(messages, timeline)[events],
        tca=times(messages, "tca").iloc[rows[first_snapshot]].reset_index(drop=True),
        pair=pair_numbers(messages.iloc[rows[first_snapshot]]),
        source=np.zeros(len(events), dtype=int),
    )


def join_examples(parts: Sequence[Examples]) -> Examples:
    """Return the examples of several sources as one."""

    def numbered_on(values: Sequence[np.ndarray], sizes: list[int]) -> np.ndarray:
        return np.concatenate([own + start for own, start in zip(values, np.cumsum([0, *sizes[:-1]]), strict=True)])

    events, snapshots = [len(part.label) for part in parts], [len(part.event) for part in parts]
    source = np.repeat(np.arange(len(parts)), events)
    stacked: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("trains", "is_first", "label", "final_risk", "key", "pair")
    }
    return replace(
        parts[0],
        **stacked,
        features=pd.concat([part.features for part in parts], ignore_index=True),
        facts=pd.concat([part.facts for part in parts], ignore_index=True),
        tca=pd.concat([part.tca for part in parts], ignore_index=True),
        event=numbered_on([part.event for part in parts], events),
        at={name: numbered_on([part.at[name] for part in parts], snapshots) for name in parts[0].at},
        source=source,
    )


def pair_numbers(messages: pd.DataFrame) -> np.ndarray:
    """Return a number for each event's two objects. An event that does not identify both is a pair of its own."""
    pairs = identified_pairs(messages)
    pairs = pairs.mask(pairs == "", messages["event_id"])
    return pd.util.hash_array(pairs.to_numpy(dtype=object))


@dataclass(frozen=True)
class _Chosen:
    """`days` is how long before TCA each snapshot is taken."""

    snapshots: Snapshots
    days: np.ndarray
    is_first: np.ndarray
    at: dict[str, np.ndarray]


def _by_lead_time(timeline: Timeline, allowed: np.ndarray) -> _Chosen:
    """Each event's first message and its snapshot at each lead time. A message that is several of these counts once.

    In the last day, only a message of that day is a snapshot. So an event needs another after it, for its label.
    """
    whole_days = range(1, max(4, int(timeline.days[allowed].max(initial=0)) + 1))
    by_horizon = {horizon: timeline.snapshots(horizon, allowed) for horizon in ("early", *map(str, whole_days))}
    for horizon in LAST_DAY_HORIZONS:
        rows = timeline.snapshots(horizon, allowed)
        by_horizon[horizon] = rows[timeline.days[rows] < RESOLVED_WITHIN_DAYS]
    rows = np.unique(np.concatenate(list(by_horizon.values())))
    opens_series = rows == np.searchsorted(timeline.series, timeline.series[rows])
    at = {horizon: np.searchsorted(rows, by_horizon[horizon]) for horizon in STUDY_HORIZONS}
    return _Chosen(timeline.as_they_came(rows), timeline.days[rows], opens_series, at)


def _by_the_clock(timeline: Timeline, allowed: np.ndarray) -> _Chosen:
    """Each event's first message, and the event as it stood every six hours."""
    parts = {}
    for horizon in ("early", *(f"{days:g}" for days in _CLOCK_DAYS)):
        known = timeline.known_at(horizon)
        rows = timeline.snapshots(horizon, allowed & (timeline.days >= RESOLVED_WITHIN_DAYS))
        parts[horizon] = timeline.as_they_stood(rows, horizon, known)
    snapshots = Snapshots(
        np.concatenate([part.rows for part in parts.values()]),
        np.concatenate([part.silence_hours for part in parts.values()]),
        np.concatenate([part.lapsed for part in parts.values()]),
    )
    horizon_of = np.repeat(list(parts), [len(part.rows) for part in parts.values()])
    is_first = horizon_of == "early"
    days = np.where(is_first, timeline.days[snapshots.rows], np.where(is_first, "0", horizon_of).astype(float))
    at = {horizon: np.flatnonzero(horizon_of == horizon) for horizon in STUDY_HORIZONS}
    return _Chosen(snapshots, days, is_first, at)
