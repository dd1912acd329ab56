"""How long an event has gone unreported, by the clock of the public feed itself.

Space-Track never publishes a fall below 1e-04: the event's rows just stop. So silence is news, but only while other
summaries keep coming. It never runs on the wall clock or on full messages, because a dead feed must not calm anything.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from beacon_core.schema import is_summary, seconds, times

HOUR_S = 3600.0
LAPSES_AFTER_HOURS = 12.0
# A longer gap between any two summaries is an outage, and counts for no silence at all.
OUTAGE_HOURS = 12.0
# A longer gap can hide all of an event's last screenings, so it leaves a hole in the record.
HOLE_HOURS = 18.0


@dataclass(frozen=True, eq=False)
class PublicFeed:
    """When each public summary was written, whatever its event: seconds since 1970, sorted."""

    written_s: np.ndarray

    @classmethod
    def of(cls, messages: pd.DataFrame, written: pd.Series | None = None) -> "PublicFeed":
        """Return the feed of these messages, or of the times that a workspace gives for all its summaries."""
        if written is None:
            written = times(messages, "created")[is_summary(messages)].dropna()
        return cls(np.unique(seconds(written)))

    def until(self, moment: pd.Timestamp | None) -> "PublicFeed":
        if moment is None:
            return self
        return PublicFeed(self.written_s[self.written_s <= seconds(pd.Series([moment]))[0]])

    def seconds_run(self, at_s: np.ndarray) -> np.ndarray:
        """How long the feed had run, outages aside, by the newest summary that existed at each time."""
        return self._seconds_run[np.searchsorted(self.written_s, at_s, side="right")]

    def silence_hours(self, since_s: np.ndarray, at_s: np.ndarray) -> np.ndarray:
        """0 where `since_s` is not known."""
        silence = (self.seconds_run(at_s) - self.seconds_run(since_s)) / HOUR_S
        return np.where(np.isnan(since_s), 0.0, silence.clip(0))

    def covers(self, start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
        """Whether the record runs through each span without a hole."""
        if len(self.written_s) == 0:
            return np.zeros(len(start_s), dtype=bool)
        holes = np.flatnonzero(np.diff(self.written_s) > HOLE_HOURS * HOUR_S)
        opened_before_the_end = np.searchsorted(self.written_s[holes], end_s, side="left")
        closed_by_the_start = np.searchsorted(self.written_s[holes + 1], start_s, side="right")
        inside = (start_s >= self.written_s[0]) & (end_s <= self.written_s[-1])
        return inside & (opened_before_the_end == closed_by_the_start)

    @cached_property
    def _seconds_run(self) -> np.ndarray:
        """Before the first summary, and then at each."""
        gaps_s = np.diff(self.written_s, prepend=self.written_s[:1])
        running_s = np.cumsum(np.where(gaps_s > OUTAGE_HOURS * HOUR_S, 0, gaps_s))
        return np.append(0, running_s)


def has_lapsed(silence_hours: np.ndarray, only_summaries: np.ndarray) -> np.ndarray:
    return only_summaries & (np.round(silence_hours, 6) >= LAPSES_AFTER_HOURS)
