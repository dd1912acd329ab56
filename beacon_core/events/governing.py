"""Decide which Pc governs each event: the one that sets its band in the queue.

A `Timeline`, which the models use, takes each series' newest usable Pc. A `GoverningTimeline` is more cautious: a red
stays until a newer message passes the checks in `validation`. For example, after a Pc of 3e-04, a truncated message
with 1e-07 leaves 3e-04 governing, and the event carries the flag CUT_SHORT.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beacon_core.events.fleet import Fleet, strictest_limit
from beacon_core.events.geometry import has_only_a_lower_bound, has_users_radius
from beacon_core.events.public_feed import PublicFeed
from beacon_core.events.timeline import ALTERNATIVES_WITHIN_S, Timeline
from beacon_core.events.validation import SAME_SCREENING_S, SEVERE_FLAGS, QualityFlag, Validation, own_risk
from beacon_core.schema import RED_PC, YELLOW_PC, numbers

# Allows for rounding in log10, so that a Pc exactly at a limit counts as reaching it.
RISK_TOLERANCE = 1e-12
# Without a usable Pc, an event is reviewed only if it passes this near. For the others, one can only ask for data.
CLOSE_MISS_M = 1000.0


def limit_risk(pc: Any) -> Any:
    """Return the lowest risk that reaches a limit, for one Pc or an array of them."""
    return np.log10(pc) - RISK_TOLERANCE


@dataclass(frozen=True)
class Bands:
    """The Pc limits at which an event is red or yellow. A satellite of the fleet may have its own red limit."""

    red_pc: float = RED_PC
    yellow_pc: float = YELLOW_PC
    fleet: Fleet = ()

    def red_risk(self, rows: pd.DataFrame) -> np.ndarray:
        """Return each row's red limit as log10 Pc."""
        return limit_risk(strictest_limit(self.fleet, rows, "red_pc", self.red_pc, np.fmin))


class GoverningPc(NamedTuple):
    """The governing Pc of each event. Every field has one entry an event.

    - `rows`: the position of the message to show.
    - `source`: the position of the message whose Pc governs.
    - `risk`: log10 of the governing Pc, or NaN if it is unknown.
    - `quality_flag`: why a red was not cleared or, for any other event, what is wrong with its newest message.
    - `may_hide_red`: the event is not red, but has a faulty message that could be hiding a red.
    """

    rows: np.ndarray
    source: np.ndarray
    risk: np.ndarray
    quality_flag: np.ndarray
    may_hide_red: np.ndarray


def effective_risk(governing: np.ndarray, newest_is_usable: np.ndarray, yellow_risk: float) -> np.ndarray:
    """Return the governing risk, or NaN where it is green and a newer message has no usable Pc.

    An older yellow or red is kept in that case. An older green is not, since the Pc may have risen.
    """
    return np.where(newest_is_usable | (governing >= yellow_risk), governing, np.nan)


class GoverningTimeline(Timeline):
    """A timeline in which any red Pc is usable, but a lower Pc clears a red only if its message passes validation.

    It adds these arrays, with one entry a message: `red_risk` (the red limit), `is_red`, and `uses_own_pc` (BEACON's
    own Pc has replaced the provider's, as it is red at the user's radius or as a lower bound).
    """

    _replaces_after_s = SAME_SCREENING_S

    def __init__(self, messages: pd.DataFrame, feed: PublicFeed | None = None, bands: Bands | None = None) -> None:
        super().__init__(messages, feed)
        bands = bands or Bands()
        self.red_risk = bands.red_risk(messages)
        self._yellow_risk = limit_risk(bands.yellow_pc)
        # The provider's Pc is for its own radius. If BEACON's Pc at the user's radius is red and higher, it is used.
        # So is a red lower bound, where the provider states no Pc.
        may_use_own = has_users_radius(messages) | has_only_a_lower_bound(messages)
        own = np.where(may_use_own, own_risk(messages), np.nan)
        self.uses_own_pc = (own >= self.red_risk) & ~(own <= self.checked_risk)
        self.checked_risk = np.where(self.uses_own_pc, own, self.checked_risk)
        self.is_red = self.checked_risk >= self.red_risk
        self.validation = Validation(messages, self.checked_risk, self.red_risk)
        # Such a message cannot clear a red that is so only by its 3D Pc.
        needed = ("plane_sigma_major", "t_sigma_ndot", "c_sigma_ndot")
        self._lacks_3d_inputs = np.isnan(np.sum([numbers(messages, name) for name in needed], axis=0))
        self._is_close = numbers(messages, "miss_distance") < CLOSE_MISS_M

        is_sound = self.is_red | (self.validation.quality_flag == QualityFlag.NONE)
        self._could_be_used = is_sound | (self.usable & (self.checked_risk >= self._yellow_risk))
        self._replaces_summary = self.from_summary_provider & is_sound
        self._limit(np.ones(len(messages), dtype=bool))

    def governing_pc(self, known: np.ndarray) -> GoverningPc:
        """Return the governing Pc of each event that has a `known` message. Call `limited_to(known)` first."""
        rows = self.snapshot_rows("latest", known)
        suspect = self._suspect_rows(known)[self.event[rows]]
        risk = effective_risk(self.governing_risk_of(rows), self.usable[rows] & (suspect < 0), self._yellow_risk)
        is_red = risk >= self.red_risk[rows]
        may_hide_red = (suspect >= 0) & ~is_red

        rows = np.where(may_hide_red & np.isnan(risk), suspect, rows)
        source = np.where(self.usable[rows] | np.isnan(risk), rows, self.source[rows])
        flag = np.where(self.usable[rows], QualityFlag.NONE, self.validation.quality_flag[rows])
        flag[may_hide_red] = self.validation.quality_flag[suspect[may_hide_red]]
        flag[is_red] = self._why_not_cleared(source[is_red], known)
        return GoverningPc(rows, source, risk, flag, may_hide_red)

    def could_govern(self, allowed: np.ndarray) -> np.ndarray:
        """Mark the allowed messages whose Pc could govern, so that only these need a 3D Pc.

        They are the newest message of each series and its alternative ephemerides. If any message of a series could not
        clear a red, an older one might govern, so the whole series is marked.
        """
        rows = np.flatnonzero(allowed)
        follows = self.series[rows[1:]] == self.series[rows[:-1]]
        flagged = rows[1:][follows & (self.validation.fails(rows[:-1], rows[1:]) | self._lacks_3d_inputs[rows[1:]])]
        is_recent = self._series_end_s(allowed) - self.written_s <= ALTERNATIVES_WITHIN_S
        return allowed & (is_recent | np.isin(self.series, self.series[flagged]))

    def _limit(self, allowed: np.ndarray) -> None:
        """Find the governing Pcs. A message that would clear a red but fails validation is made unusable.

        That exposes the next message to the same red, so this repeats until no message fails.
        """
        self.usable = self._could_be_used.copy()
        while True:
            usable_now = self._without_passing_dips(self.usable & allowed)
            self._set_governing(usable_now)
            newer = np.flatnonzero(usable_now & ~self.is_red & (np.diff(self.series, prepend=-1) == 0))
            newer = newer[self.governing_risk[newer - 1] >= self.red_risk[newer]]
            failed = newer[self.validation.fails(self.source[newer - 1], newer)]
            if len(failed) == 0:
                return
            self.usable[failed] = False

    def _without_passing_dips(self, usable_now: np.ndarray) -> np.ndarray:
        """Leave out each message that a higher one of its screening follows, so that its series shows no dip."""
        rows = np.flatnonzero(usable_now)
        this, following = rows[:-1], rows[1:]
        on_same_orbits = (self.series[this] == self.series[following]) & (
            self._ephemeris[this] == self._ephemeris[following]
        )
        is_soon = self.written_s[following] - self.written_s[this] <= SAME_SCREENING_S
        kept = usable_now.copy()
        kept[this[on_same_orbits & is_soon & (self.checked_risk[following] > self.checked_risk[this])]] = False
        return kept

    def _series_end_s(self, allowed: np.ndarray) -> np.ndarray:
        """Return for each message when the newest allowed one of its series was written."""
        newest = self.newest_rows(allowed)
        ends_s = np.full(len(self.series), np.nan)
        ends_s[self.series[newest]] = self.written_s[newest]
        return ends_s[self.series]

    def _may_replace(self, summaries: np.ndarray, full: np.ndarray) -> np.ndarray:
        would_clear_red = self.is_red[summaries] & ~self.is_red[full]
        return ~would_clear_red | (self.validation.why_not_cleared(summaries, full) == QualityFlag.NONE)

    def _suspect_rows(self, known: np.ndarray) -> np.ndarray:
        """Return for each event the position of a message that could be hiding a red, or -1.

        That is a message from a series' last screening that has no usable Pc, and either has a severe flag or is a
        recent close miss. An unreadable Pc always counts, even where BEACON could compute its own.
        """
        rows = np.flatnonzero(self.without_candidates(known))
        rows = rows[self._series_end_s(known)[rows] - self.written_s[rows] <= SAME_SCREENING_S]
        last_s = np.full(self.event_count, -np.inf)
        np.maximum.at(last_s, self.event[rows], self.written_s[rows])
        is_recent = last_s[self.event[rows]] - self.written_s[rows] <= ALTERNATIVES_WITHIN_S
        flag = self.validation.quality_flag[rows]
        could_hide_red = ~self.usable[rows] & (np.isin(flag, SEVERE_FLAGS) | (self._is_close[rows] & is_recent))
        is_unread = flag == QualityFlag.PC_UNREAD
        preference = np.where(is_unread, np.inf, self.written_s[rows])  # that one alarms, so it must be the one shown
        return self._best_by_event(rows[could_hide_red | is_unread], preference[could_hide_red | is_unread])

    def _why_not_cleared(self, reds: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Return for each governing red the quality flag of the newest message that would otherwise have cleared it."""
        red = self._best_by_event(reds, self.written_s[reds])[self.event]
        rows = np.flatnonzero(known & ~self.is_red & (red >= 0) & (self.written_s >= self.written_s[red]))
        could_replace = self.series[rows] == self.series[red[rows]]
        could_replace |= self.summary[red[rows]] & self.from_summary_provider[rows]
        could_replace |= ~self.summary[rows] & self.validation.omits_series(red[rows], rows)
        replacement = self._best_by_event(rows[could_replace], self.written_s[rows[could_replace]])[self.event[reds]]
        return np.where(replacement >= 0, self.validation.why_not_cleared(reds, replacement), QualityFlag.NONE)
