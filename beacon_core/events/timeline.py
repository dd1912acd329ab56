"""Which message speaks for an event at a given horizon, taking each message as it is."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from beacon_core.events.pc_3d import checked_risk
from beacon_core.events.series import has_ephemeris, is_candidate, is_from_space_force, own_series
from beacon_core.events.silence import PublicFeed, has_lapsed
from beacon_core.schema import (
    DAY_S,
    has_placeholder,
    is_summary,
    numbers,
    run_starts,
    seconds,
    texts,
    times,
    written_seconds,
)

STUDY_HORIZONS: tuple[str, ...] = ("0.25", "1", "2", "3", "early")
QUEUE_HORIZONS: tuple[str, ...] = ("latest", "1", "2", "3", "early")
HORIZON_WORDS: dict[str, str] = {
    "latest": "latest",
    "0.25": "6 hours",
    "1": "1 day",
    "2": "2 days",
    "3": "3 days",
    "early": "early",
}
# Two ephemerides that are screened this close together may be alternatives, either of which could be flown.
ALTERNATIVES_WITHIN_S = 4 * 3600


def horizon_phrase(horizon: str) -> str:
    return "at the first message" if horizon == "early" else f"at {HORIZON_WORDS[horizon]}"


@dataclass(frozen=True)
class Snapshots:
    """Some messages, each as it stood at a moment: with the public feed's silence since, and whether it had lapsed."""

    rows: np.ndarray
    silence_hours: np.ndarray
    lapsed: np.ndarray

    def where(self, chosen: np.ndarray) -> "Snapshots":
        return Snapshots(self.rows[chosen], self.silence_hours[chosen], self.lapsed[chosen])


class Timeline:
    """The layout of a sorted message table: for each row, its event, its series and the risk that stands there.

    `source` is the row whose Pc stands in the series after each row, or -1, and `standing` is its risk.
    `risk` is as stated, which is what a model reads. `checked_risk` is what counts: a 3D Pc may replace it.
    `feed` need be given only where there were public summaries beyond those in the table.
    """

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
        self._follows_summaries = is_from_space_force(messages) & ~self.summary & ~self.candidate
        self._replaces_summary = self._follows_summaries & self.usable
        self.created_s = seconds(times(messages, "created"))
        self.written_s = written_seconds(messages)
        self._named = has_ephemeris(messages)
        self._ephemeris = pd.factorize(own_series(messages))[0] if self._named.any() else self.series
        self._settle(self.usable)

    def limited_to(self, allowed: np.ndarray) -> Self:
        """Return the same layout, in which only the allowed messages' Pcs can stand."""
        limited = copy.copy(self)
        if not allowed.all():
            limited._limit(allowed)
        return limited

    def with_feed(self, feed: PublicFeed) -> Self:
        changed = copy.copy(self)
        changed.feed = feed
        return changed

    def first_rows(self) -> np.ndarray:
        """Return each event's first message."""
        opening = np.flatnonzero(np.diff(self.series, prepend=-1))
        return self._one_an_event(opening, self.days[opening])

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

        Public summaries stop when the Pc falls. So one gives way to a full message from the same source that is as new.
        """
        rows = self.newest_rows(self.without_candidates(allowed))
        full = np.flatnonzero(allowed & self._replaces_summary)
        full, source = self._by_event(full, self.written_s[full])[self.event[rows]], self.source[rows]
        replaces = (self.written_s[full] >= self.written_s[source]) & self._may_replace(source, full)
        return rows[~(self.summary[rows] & (full >= 0) & (replaces | (source < 0)))]

    def snapshots(self, horizon: str, allowed: np.ndarray | None = None) -> np.ndarray:
        """Return for each event that has a message at the horizon the one that speaks for its worst series."""
        known = self.known_at(horizon)
        known = known if allowed is None else known & allowed
        rows = self.contending_rows(known)
        rows = self._one_an_event(rows, np.nan_to_num(self.standing[rows], nan=-np.inf))
        return np.where(self.usable[rows] & known[self.source[rows]], self.source[rows], rows)

    def as_they_stood(self, rows: np.ndarray, horizon: str, known: np.ndarray) -> Snapshots:
        """Those messages as they stood at the horizon. `known` marks all messages that had come by then."""
        written_s = np.where(self.summary[rows], self.created_s[rows], np.nan)
        if horizon == "early":
            at_s = written_s
        elif horizon == "latest":
            at_s = np.full(len(rows), np.inf)
        else:
            at_s = written_s + (self.days[rows] - float(horizon)) * DAY_S
        silence = self.feed.silence_hours(self._last_heard_s(rows, known, written_s), at_s)
        return Snapshots(rows, silence, has_lapsed(silence, self.only_summaries(known)[self.event[rows]]))

    def as_they_came(self, rows: np.ndarray) -> Snapshots:
        return Snapshots(rows, np.zeros(len(rows)), np.zeros(len(rows), dtype=bool))

    def only_summaries(self, known: np.ndarray) -> np.ndarray:
        """By event, whether it has nothing but public summaries."""
        return np.bincount(self.event[known & ~self.summary], minlength=self.event_count) == 0

    def _last_heard_s(self, rows: np.ndarray, known: np.ndarray, written_s: np.ndarray) -> np.ndarray:
        """Return when each event was last in a summary. One without a Pc breaks its silence too."""
        newest_s, summaries = np.full(self.event_count, np.nan), np.flatnonzero(known & self.summary)
        np.fmax.at(newest_s, self.event[summaries], self.created_s[summaries])
        return np.maximum(written_s, newest_s[self.event[rows]])

    def standing_of(self, snapshots: np.ndarray) -> np.ndarray:
        """The risk that each snapshot stands for: its own if that is usable, or else the last that was."""
        return np.where(self.usable[snapshots], self.checked_risk[snapshots], self.standing[snapshots])

    def _one_an_event(self, rows: np.ndarray, preference: np.ndarray) -> np.ndarray:
        rows = rows[np.lexsort((-self.days[rows], preference, self.event[rows]))]
        return rows[np.diff(self.event[rows], append=-1) != 0]

    def _by_event(self, rows: np.ndarray, preference: np.ndarray) -> np.ndarray:
        """Return by event number the most preferred of its rows, or -1."""
        chosen, found = self._one_an_event(rows, preference), np.full(self.event_count, -1)
        found[self.event[chosen]] = chosen
        return found

    def _may_replace(self, summaries: np.ndarray, full: np.ndarray) -> np.ndarray:
        return np.ones(len(summaries), dtype=bool)

    def _limit(self, allowed: np.ndarray) -> None:
        self._settle(self.usable & allowed)

    def _settle(self, telling: np.ndarray) -> None:
        """Let each series' newest telling Pc stand. Any other message leaves the one before it standing."""
        position = np.arange(len(telling))
        last = np.maximum.accumulate(np.where(telling, position, -1))
        named = np.flatnonzero(telling & self._named)
        position[named] = self._worst_alternative(named)
        self.source = np.where((last >= 0) & (self.series[last] == self.series), position[last], -1)
        self.standing = np.where(self.source >= 0, self.checked_risk[self.source], np.nan)

    def _worst_alternative(self, rows: np.ndarray) -> np.ndarray:
        """For each row, the worst of the ephemerides screened with it, each by its own newest message."""
        places = pd.Series(np.arange(len(rows)))
        replaced_at = places.groupby([self.series[rows], self._ephemeris[rows]]).shift(-1).to_numpy()
        worst, later = rows.copy(), places.to_numpy()
        for back in range(1, len(rows)):
            later = later[later >= back]
            this, other = rows[later], rows[later - back]
            together = self.written_s[this] - self.written_s[other] <= ALTERNATIVES_WITHIN_S
            later = later[together & (self.series[this] == self.series[other])]
            if len(later) == 0:
                break
            higher = self.checked_risk[rows[later - back]] > self.checked_risk[worst[later]]
            worse = higher & ~(replaced_at[later - back] <= later)
            worst[later[worse]] = rows[later[worse] - back]
        return worst


def lack_of_support(horizon: str, snapshot_days: np.ndarray) -> str | None:
    """Why snapshots with these lead times cannot stand for the horizon; None if they can."""
    if len(snapshot_days) == 0:
        return f"No event has a message {horizon_phrase(horizon)}."
    if horizon in ("latest", "early"):
        return None
    near = float(np.mean(snapshot_days < float(horizon) + 1))
    if near >= 0.5:
        return None
    return (
        f"This data has no horizon of {HORIZON_WORDS[horizon]}: {near:.0%} of its snapshots lie within a day of it, "
        f"and the median is {np.median(snapshot_days):.1f} days before TCA."
    )
