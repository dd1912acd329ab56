"""Labelled snapshots, ready to fit or to test on."""

import hashlib
import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from beacon_core.events.standing import Standing
from beacon_core.events.timeline import STUDY_HORIZONS, Snapshots, Timeline
from beacon_core.model.domain import domain_inputs
from beacon_core.model.features import OPTIONAL, build_features
from beacon_core.model.labels import RESOLVED_WITHIN_DAYS, Labelled, before_label
from beacon_core.model.question import Question
from beacon_core.schema import RISK_FLOOR, times

_LEAST_COVERAGE = 0.05
# Silence is an input for public summaries, so their snapshots go by the clock: these many days before TCA.
_CLOCK_DAYS = np.arange(1, 3, 0.25)


@dataclass(frozen=True)
class Examples:
    """`features`, `facts` (see domain_inputs), `event`, `trains` and `is_first` have one row a snapshot.

    `label`, `key` and `tca` have one row an event, and `event` indexes them. `at` lists the snapshots of each horizon.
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
    key: np.ndarray
    tca: pd.Series

    def of_events(self, chosen: np.ndarray) -> "Examples":
        """The same, with only the chosen events' snapshots left to train and test on."""
        kept = chosen[self.event]
        return replace(self, trains=self.trains & kept, at={name: rows[kept[rows]] for name, rows in self.at.items()})

    def usable_features(self) -> list[str]:
        coverage = self.features[self.trains].notna().mean()
        return [name for name in self.features if name not in OPTIONAL or coverage[name] >= _LEAST_COVERAGE]


def event_keys(timeline: Timeline) -> np.ndarray:
    """Two fingerprints of each event's first message. Ids repeat between files and series grow, but these stay.

    Lead time and risk make the second. At the risk floor many events share those, so there the first adds the creation
    time, if there is one. A model stores the first, where bundle format 1 stored the second, and knows either.
    """
    first = timeline.first_rows()
    digests = []
    for days, risk, created_s in np.column_stack([timeline.days, timeline.risk, timeline.created_s])[first].tolist():
        plain = f"{days:.6f} {risk:.6f}"
        dated = f"{plain} {created_s:.0f}" if risk <= RISK_FLOOR and not math.isnan(created_s) else plain
        digests += [hashlib.blake2b(text.encode(), digest_size=8).digest() for text in (dated, plain)]
    return np.frombuffer(b"".join(digests), dtype="<u8").reshape(-1, 2)


def input_messages(timeline: Timeline, labels: pd.DataFrame, *, keep_stale: bool = False) -> np.ndarray:
    """Which messages may be inputs: those of resolved events, before the label. `keep_stale` lets the leak in."""
    resolved = labels["resolved"].to_numpy()[timeline.event]
    stale = labels["high_risk"].notna().to_numpy()[timeline.event] & ~resolved
    return np.isfinite(timeline.risk) & ((resolved & before_label(timeline, labels)) | (stale & keep_stale))


def build_examples(labelled: Labelled, *, keep_stale: bool = False) -> Examples:
    messages, labels = labelled.messages, labelled.labels
    timeline = Timeline(messages)
    allowed = input_messages(timeline, labels, keep_stale=keep_stale)
    choose = _by_the_clock if labelled.question is Question.STILL_RED else _by_whole_days
    chosen = choose(timeline, allowed)
    rows = chosen.snapshots.rows
    events, first_snapshot, event = np.unique(timeline.event[rows], return_index=True, return_inverse=True)
    return Examples(
        question=labelled.question,
        threshold=labelled.threshold,
        features=build_features(labelled.question, messages, timeline, chosen.snapshots),
        facts=domain_inputs(messages, Standing(messages), chosen.snapshots).assign(days=chosen.days),
        event=event,
        trains=chosen.days >= RESOLVED_WITHIN_DAYS,
        is_first=chosen.is_first,
        at=chosen.at,
        label=labels["high_risk"].to_numpy()[events] == 1,
        key=event_keys(timeline)[events],
        tca=times(messages, "tca").iloc[rows[first_snapshot]].reset_index(drop=True),
    )


@dataclass(frozen=True)
class _Chosen:
    """`days` is how long before TCA each snapshot is taken."""

    snapshots: Snapshots
    days: np.ndarray
    is_first: np.ndarray
    at: dict[str, np.ndarray]


def _by_whole_days(timeline: Timeline, allowed: np.ndarray) -> _Chosen:
    """Each event's first message and its snapshot at each whole day. A message that is several of these counts once."""
    days = range(1, max(4, int(timeline.days[allowed].max(initial=0)) + 1))
    by_horizon = {horizon: timeline.snapshots(horizon, allowed) for horizon in ("early", *map(str, days))}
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
