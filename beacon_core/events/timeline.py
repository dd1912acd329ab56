"""Index a sorted message table by event and series, and pick the message that represents an event at a horizon.

A horizon is a number of days before TCA written as text, such as "2". It may also be "early", an event's first message,
or "latest". A snapshot is an event as it was known at a horizon. Messages are taken at face value here; `governing`
adds the stricter rules for clearing a red.
"""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from beacon_core.events.pc_3d import checked_risk
from beacon_core.events.public_feed import PublicFeed, has_lapsed
from beacon_core.events.series import has_ephemeris, is_candidate, is_from_space_force, own_series
from beacon_core.schema import (
    DAY_S,
    creation_seconds,
    has_placeholder,
    is_summary,
    numbers,
    run_starts,
    seconds,
    texts,
    times,
)

STUDY_HORIZONS: tuple[str, ...] = ("0.25", "1", "2", "3", "early")
QUEUE_HORIZONS: tuple[str, ...] = ("latest", "1", "2", "3", "early")
HORIZON_LABELS: dict[str, str] = {
    "latest": "latest",
    "0.25": "6 hours",
    "1": "1 day",
    "2": "2 days",
    "3": "3 days",
    "early": "early",
}
# Two ephemerides that are screened this close together may be alternatives, either of which could be flown.
ALTERNATIVES_WITHIN_S = 4 * 3600


def describe_horizon(horizon: str) -> str:
    """Return a phrase such as "at 2 days"."""
    return "at the first message" if horizon == "early" else f"at {HORIZON_LABELS[horizon]}"


@dataclass(frozen=True)
class Snapshots:
    """Events as they were known at some moment, one entry a snapshot.

    `rows` is the position of its message. `silence_hours` is how long the public feed had run without reporting the
    event, and `lapsed` whether that was long enough to presume that its Pc fell.
    """

    rows: np.ndarray
    silence_hours: np.ndarray
    lapsed: np.ndarray

    def where(self, chosen: np.ndarray) -> "Snapshots":
        return Snapshots(self.rows[chosen], self.silence_hours[chosen], self.lapsed[chosen])


class Timeline:
    """Arrays that describe a sorted message table, each with one entry a message.

    - `event`, `series`: the number of its event and of its series, counted through the whole table.
    - `days`: its time to TCA.
    - `risk`: log10 of its Pc as stated, which is what a model reads.
    - `checked_risk`: the same, or that of its 3D Pc where this is clearly higher.
    - `usable`: it has a Pc, and its covariance is not a placeholder.
    - `candidate`, `summary`: it screens a candidate burn; it is a public summary.
    - `from_summary_provider`: it is a full message from the provider of those summaries.
    - `source`: the position of the message whose Pc governs the series once this one has arrived, or -1.
    - `governing_risk`: the checked risk of that source, or NaN.

    In the methods, `allowed` and `known` are boolean masks over the messages, and `rows` are positions. Pass `feed`
    only if there are public summaries besides those in the table.
    """

    # A message replaces those on the same orbits that were written more than this long before it. Here that is all.
    _replaces_after_s: float = -1

    def __init__(self, messages: pd.DataFrame, feed: PublicFeed | None = None) -> None:
        self.feed = feed or PublicFeed.of(messages)
        opens_event = run_starts(messages["event_id"])
        self.event = np.cumsum(opens_event) - 1
        self.series = np.cumsum(opens_event | run_starts(texts(messages, "series"))) - 1
        self.event_count = int(opens_event.sum())
        self.days = numbers(messages, "time_to_tca")
        self.risk = numbers(messages, "risk")
        self.checked_risk = checked_risk(messages)
        self.usable = np.isfinite(self.risk) & ~has_placeholder(messages)
        self.candidate = is_candidate(messages)
        self.summary = is_summary(messages)
        self.from_summary_provider = is_from_space_force(messages) & ~self.summary & ~self.candidate
        self._replaces_summary = self.from_summary_provider & self.usable
        self.created_s = seconds(times(messages, "created"))
        self.written_s = creation_seconds(messages)
        self._has_ephemeris = has_ephemeris(messages)
        self._ephemeris = pd.factorize(own_series(messages))[0] if self._has_ephemeris.any() else self.series
        self._set_governing(self.usable)

    def limited_to(self, allowed: np.ndarray) -> Self:
        """Return a copy in which only the allowed messages' Pcs can govern. Positions stay the same."""
        limited = copy.copy(self)
        if not allowed.all():
            limited._limit(allowed)
        return limited

    def with_feed(self, feed: PublicFeed) -> Self:
        changed = copy.copy(self)
        changed.feed = feed
        return changed

    def first_rows(self) -> np.ndarray:
        """Return the position of each event's first message."""
        opening = np.flatnonzero(np.diff(self.series, prepend=-1))
        return self._best_rows(opening, self.days[opening])

    def known_at(self, horizon: str) -> np.ndarray:
        """Mark the messages that had been written by the horizon."""
        if horizon == "early":
            return np.bincount(self.first_rows(), minlength=len(self.days)) > 0
        return self.days >= (-np.inf if horizon == "latest" else float(horizon))

    def newest_rows(self, allowed: np.ndarray) -> np.ndarray:
        """Return the last allowed message of each series."""
        rows = np.flatnonzero(allowed)
        return rows[np.diff(self.series[rows], append=-1) != 0]

    def without_candidates(self, allowed: np.ndarray) -> np.ndarray:
        """Leave out the candidate burns, which are not the orbit being flown, unless an event has nothing else."""
        has_other = np.bincount(self.event[allowed & ~self.candidate], minlength=self.event_count) > 0
        return allowed & ~(self.candidate & has_other[self.event])

    def contending_rows(self, allowed: np.ndarray) -> np.ndarray:
        """Return the last allowed message of each series that may set its event's band.

        Candidate burns are left out. So is a public summary once its provider has sent a full message that is at least
        as new, because summaries just stop when the Pc falls.
        """
        rows = self.newest_rows(self.without_candidates(allowed))
        full = np.flatnonzero(allowed & self._replaces_summary)
        full = self._best_by_event(full, self.written_s[full])[self.event[rows]]
        source = self.source[rows]
        replaces = (self.written_s[full] >= self.written_s[source]) & self._may_replace(source, full)
        return rows[~(self.summary[rows] & (full >= 0) & (replaces | (source < 0)))]

    def snapshot_rows(self, horizon: str, allowed: np.ndarray | None = None) -> np.ndarray:
        """Return one position for each event that has a message at the horizon, from its highest-risk series."""
        known = self.known_at(horizon)
        known = known if allowed is None else known & allowed
        rows = self.contending_rows(known)
        rows = self._best_rows(rows, np.nan_to_num(self.governing_risk[rows], nan=-np.inf))
        return np.where(self.usable[rows] & known[self.source[rows]], self.source[rows], rows)

    def snapshots_at(self, rows: np.ndarray, horizon: str | np.ndarray, known: np.ndarray) -> Snapshots:
        """Return those messages as snapshots at the horizon. `known` marks all messages that had arrived by then.

        An array gives each event a horizon of its own, in days.
        """
        written_s = np.where(self.summary[rows], self.created_s[rows], np.nan)
        if not isinstance(horizon, str):
            at_s = written_s + (self.days[rows] - horizon[self.event[rows]]) * DAY_S
        elif horizon == "early":
            at_s = written_s
        elif horizon == "latest":
            at_s = np.full(len(rows), np.inf)
        else:
            at_s = written_s + (self.days[rows] - float(horizon)) * DAY_S
        silence = self.feed.silence_hours(self._last_heard_s(rows, known, written_s), at_s)
        return Snapshots(rows, silence, has_lapsed(silence, self.only_summaries(known)[self.event[rows]]))

    def snapshots_on_arrival(self, rows: np.ndarray) -> Snapshots:
        """Return those messages as snapshots at the moment when each arrived, so with no silence."""
        return Snapshots(rows, np.zeros(len(rows)), np.zeros(len(rows), dtype=bool))

    def only_summaries(self, known: np.ndarray) -> np.ndarray:
        """Return for each event whether all of its known messages are public summaries."""
        return np.bincount(self.event[known & ~self.summary], minlength=self.event_count) == 0

    def _last_heard_s(self, rows: np.ndarray, known: np.ndarray, written_s: np.ndarray) -> np.ndarray:
        """Return when each row's event was last in a summary, including summaries without a Pc."""
        summaries = np.flatnonzero(known & self.summary)
        newest_s = np.full(self.event_count, np.nan)
        np.fmax.at(newest_s, self.event[summaries], self.created_s[summaries])
        return np.maximum(written_s, newest_s[self.event[rows]])

    def governing_risk_of(self, snapshots: np.ndarray) -> np.ndarray:
        """Return the risk at each position: the message's own if usable, or else that governing its series."""
        return np.where(self.usable[snapshots], self.checked_risk[snapshots], self.governing_risk[snapshots])

    def _best_rows(self, rows: np.ndarray, preference: np.ndarray) -> np.ndarray:
        """Return each event's row with the highest preference. Of equal ones, that nearest to TCA wins."""
        rows = rows[np.lexsort((-self.days[rows], preference, self.event[rows]))]
        return rows[np.diff(self.event[rows], append=-1) != 0]

    def _best_by_event(self, rows: np.ndarray, preference: np.ndarray) -> np.ndarray:
        """Return the same as `_best_rows`, but indexed by event number, with -1 for an event that has no row."""
        chosen = self._best_rows(rows, preference)
        found = np.full(self.event_count, -1)
        found[self.event[chosen]] = chosen
        return found

    def _may_replace(self, summaries: np.ndarray, full: np.ndarray) -> np.ndarray:
        """Mark the full messages that may replace their summaries. Here all may; a subclass can be stricter."""
        return np.ones(len(summaries), dtype=bool)

    def _limit(self, allowed: np.ndarray) -> None:
        self._set_governing(self.usable & allowed)

    def _set_governing(self, usable: np.ndarray) -> None:
        """Set `source` and `governing_risk` at each row, from the usable Pcs of its series up to there."""
        position = np.arange(len(usable))
        last = np.maximum.accumulate(np.where(usable, position, -1))
        position[usable] = self._worst_not_replaced(np.flatnonzero(usable))
        self.source = np.where((last >= 0) & (self.series[last] == self.series), position[last], -1)
        self.governing_risk = np.where(self.source >= 0, self.checked_risk[self.source], np.nan)

    def _worst_not_replaced(self, rows: np.ndarray) -> np.ndarray:
        """Return for each row the highest-risk message of its series that has not been replaced when it arrives.

        A later message on the same orbits replaces one after `_replaces_after_s`. On another ephemeris it does so only
        after ALTERNATIVES_WITHIN_S. The loop looks one row further back each time, for all rows at once.
        """
        written_s, series, risk = self.written_s[rows], self.series[rows], self.checked_risk[rows]
        reach_s = np.where(self._has_ephemeris[rows], ALTERNATIVES_WITHIN_S, self._replaces_after_s)
        replaced_at = self._replaced_at(rows)
        worst, later = np.arange(len(rows)), np.arange(len(rows))
        for back in range(1, len(rows)):
            later = later[later >= back]
            is_together = written_s[later] - written_s[later - back] <= reach_s[later]
            later = later[is_together & (series[later] == series[later - back])]
            if len(later) == 0:
                break
            is_worse = (risk[later - back] > risk[worst[later]]) & (replaced_at[later - back] > later)
            worst[later[is_worse]] = later[is_worse] - back
        return rows[worst]

    def _replaced_at(self, rows: np.ndarray) -> np.ndarray:
        """Return for each row the index in `rows` of the first that replaces it on the same ephemeris, or infinity."""
        replaced_at = np.full(len(rows), np.inf)
        named = np.flatnonzero(self._has_ephemeris[rows])
        if len(named):
            keys = {"series": self.series[rows[named]], "ephemeris": self._ephemeris[rows[named]]}
            later = pd.DataFrame(keys | {"at": self.written_s[rows[named]], "index": named})
            later = later.sort_values(["at", "index"])
            due = later.assign(at=later["at"] + max(self._replaces_after_s, 0))
            found = pd.merge_asof(due, later, on="at", by=list(keys), direction="forward", allow_exact_matches=False)
            replaced_at[found["index_x"]] = found["index_y"].fillna(np.inf)
        return replaced_at


def why_horizon_unsupported(horizon: str, snapshot_days: np.ndarray) -> str | None:
    """Return why snapshots with these lead times cannot represent the horizon, or None if they can.

    At least half of them must lie within a day of it.
    """
    if len(snapshot_days) == 0:
        return f"No event has a message {describe_horizon(horizon)}."
    if horizon in ("latest", "early"):
        return None
    near = float(np.mean(snapshot_days < float(horizon) + 1))
    if near >= 0.5:
        return None
    return (
        f"This data has no horizon of {HORIZON_LABELS[horizon]}: {near:.0%} of its snapshots lie within a day of it, "
        f"and the median is {np.median(snapshot_days):.1f} days before TCA."
    )
