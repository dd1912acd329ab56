"""Measure how long an event has been missing from Space-Track's public summaries.

Space-Track publishes nothing once a Pc falls below 1e-04: the event's summaries just stop. Silence therefore suggests
that the Pc fell, but only while summaries of other events keep coming. So it is measured in the feed's uptime, not by
the wall clock, and a feed that is down never makes an event lapse.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from beacon_core.schema import is_summary, seconds, times

HOUR_S = 3600.0
LAPSES_AFTER_HOURS = 12.0
# A longer gap between any two summaries is an outage, and does not count as silence.
OUTAGE_HOURS = 12.0
# A longer gap can hide all of an event's last screenings, so it leaves a hole in the record.
HOLE_HOURS = 18.0


@dataclass(frozen=True, eq=False)
class PublicFeed:
    """The creation times of all public summaries, of any event, in seconds since 1970 and sorted."""

    written_s: np.ndarray

    @classmethod
    def of(cls, messages: pd.DataFrame, written: pd.Series | None = None) -> "PublicFeed":
        """Return the feed of the summaries among `messages`, or of the creation times in `written` if given."""
        if written is None:
            written = times(messages, "created")[is_summary(messages)].dropna()
        return cls(np.unique(seconds(written)))

    def until(self, moment: pd.Timestamp | None) -> "PublicFeed":
        """Return the feed as it was at that moment, or all of it for None."""
        if moment is None:
            return self
        return PublicFeed(self.written_s[self.written_s <= seconds(pd.Series([moment]))[0]])

    def uptime_s(self, at_s: np.ndarray) -> np.ndarray:
        """Return the seconds that the feed had run, without outages, up to the newest summary at each time."""
        return self._cumulative_uptime_s[np.searchsorted(self.written_s, at_s, side="right")]

    def silence_hours(self, since_s: np.ndarray, at_s: np.ndarray) -> np.ndarray:
        """Return the feed's hours of uptime between the two times; 0 where `since_s` is NaN."""
        silence = (self.uptime_s(at_s) - self.uptime_s(since_s)) / HOUR_S
        return np.where(np.isnan(since_s), 0.0, silence.clip(0))

    def covers(self, start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
        """Mark the time spans that lie within the feed's record and overlap no gap of more than HOLE_HOURS."""
        if len(self.written_s) == 0:
            return np.zeros(len(start_s), dtype=bool)
        holes = np.flatnonzero(np.diff(self.written_s) > HOLE_HOURS * HOUR_S)
        opened_before_the_end = np.searchsorted(self.written_s[holes], end_s, side="left")
        closed_by_the_start = np.searchsorted(self.written_s[holes + 1], start_s, side="right")
        inside = (start_s >= self.written_s[0]) & (end_s <= self.written_s[-1])
        return inside & (opened_before_the_end == closed_by_the_start)

    @cached_property
    def _cumulative_uptime_s(self) -> np.ndarray:
        """The uptime before the first summary, which is 0, and then at each summary."""
        gaps_s = np.diff(self.written_s, prepend=self.written_s[:1])
        running_s = np.cumsum(np.where(gaps_s > OUTAGE_HOURS * HOUR_S, 0, gaps_s))
        return np.append(0, running_s)


def has_lapsed(silence_hours: np.ndarray, only_summaries: np.ndarray) -> np.ndarray:
    """Mark the events that are known only from summaries, and have been silent long enough to presume a fall."""
    return only_summaries & (np.round(silence_hours, 6) >= LAPSES_AFTER_HOURS)
