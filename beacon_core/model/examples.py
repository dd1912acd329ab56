"""Labelled snapshots, ready to fit or to test on."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.model.domain import domain_inputs
from beacon_core.model.features import OPTIONAL, build_features
from beacon_core.model.labels import RESOLVED_WITHIN_DAYS, before_label
from beacon_core.model.snapshots import STUDY_HORIZONS, Timeline

_LEAST_COVERAGE = 0.05


@dataclass(frozen=True)
class Examples:
    """`features`, `facts` (see domain_inputs), `event` and `trains` have one row a snapshot.

    `label` and `key` have one row an event, and `event` indexes them. `at` lists the snapshots of each horizon.
    """

    features: pd.DataFrame
    facts: pd.DataFrame
    event: np.ndarray
    trains: np.ndarray
    at: dict[str, np.ndarray]
    label: np.ndarray
    key: np.ndarray

    def usable_features(self) -> list[str]:
        coverage = self.features[self.trains].notna().mean()
        return [name for name in self.features if name not in OPTIONAL or coverage[name] >= _LEAST_COVERAGE]


def event_keys(timeline: Timeline) -> np.ndarray:
    """A fingerprint of each event's first message. Ids repeat between files and series grow, but this stays."""
    first = timeline.first_rows()
    digests = (
        hashlib.blake2b(f"{days:.6f} {risk:.6f}".encode(), digest_size=8).digest()
        for days, risk in zip(timeline.days[first].tolist(), timeline.risk[first].tolist(), strict=True)
    )
    return np.frombuffer(b"".join(digests), dtype="<u8")


def input_messages(timeline: Timeline, labels: pd.DataFrame, *, keep_stale: bool = False) -> np.ndarray:
    """Which messages may be inputs: those of resolved events, before the label. `keep_stale` lets the leak in."""
    resolved = labels["resolved"].to_numpy()[timeline.event]
    stale = labels["high_risk"].notna().to_numpy()[timeline.event] & ~resolved
    return np.isfinite(timeline.risk) & ((resolved & before_label(timeline, labels)) | (stale & keep_stale))


def build_examples(messages: pd.DataFrame, labels: pd.DataFrame, *, keep_stale: bool = False) -> Examples:
    """Each labelled event's first message and its snapshot at each whole day."""
    timeline = Timeline(messages)
    allowed = input_messages(timeline, labels, keep_stale=keep_stale)
    days = range(1, max(4, int(timeline.days[allowed].max(initial=0)) + 1))
    snapshots = {horizon: timeline.snapshots(horizon, allowed) for horizon in ("early", *map(str, days))}
    rows = np.unique(np.concatenate(list(snapshots.values())))
    events, event = np.unique(timeline.event[rows], return_inverse=True)
    return Examples(
        features=build_features(messages, timeline, rows),
        facts=domain_inputs(messages, timeline, rows),
        event=event,
        trains=timeline.days[rows] >= RESOLVED_WITHIN_DAYS,
        at={horizon: np.searchsorted(rows, snapshots[horizon]) for horizon in STUDY_HORIZONS},
        label=labels["high_risk"].to_numpy()[events] == 1,
        key=event_keys(timeline)[events],
    )
