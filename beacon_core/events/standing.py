"""Which Pc stands for the analyst. A model takes the messages as they are, and here they have to prove a fall."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beacon_core.events.fleet import Fleet, strictest
from beacon_core.events.own_pc import has_users_radius
from beacon_core.events.proof import GRAVE, Doubt, Proof, own_risk
from beacon_core.events.silence import PublicFeed
from beacon_core.events.timeline import ALTERNATIVES_WITHIN_S, Timeline
from beacon_core.schema import RED_PC, YELLOW_PC, numbers

# A Pc that is exactly at a limit must stay there on its way to a logarithm and back.
ROUNDING = 1e-12
# Without a usable Pc, an event is reviewed only if it passes this near. For the others, one can only ask for data.
CLOSE_MISS_M = 1000.0


def limit_risk(pc: Any) -> Any:
    """Return the lowest risk that reaches a limit, for one Pc or an array of them."""
    return np.log10(pc) - ROUNDING


@dataclass(frozen=True)
class Bands:
    """The Pcs from which an event is red and yellow. A satellite of the fleet may have a red one of its own."""

    red_pc: float = RED_PC
    yellow_pc: float = YELLOW_PC
    fleet: Fleet = ()

    def red_risk(self, rows: pd.DataFrame) -> np.ndarray:
        return limit_risk(strictest(self.fleet, rows, "red_pc", self.red_pc, np.fmin))


class InForce(NamedTuple):
    """One entry an event: the message to show, the one whose Pc stands, and its risk, which is NaN if unknown.

    `doubt` says why a red is not cleared, or what is wrong with a milder event's newest word. `must_see` marks the
    milder ones that could be hiding a red.
    """

    rows: np.ndarray
    source: np.ndarray
    risk: np.ndarray
    doubt: np.ndarray
    must_see: np.ndarray


def risk_in_force(standing: np.ndarray, newest_is_usable: np.ndarray, yellow_risk: float) -> np.ndarray:
    """Return the risk that counts. A newer message without a usable Pc leaves a yellow, and makes a green unknown."""
    return np.where(newest_is_usable | (standing >= yellow_risk), standing, np.nan)


class Standing(Timeline):
    """A timeline in which any red Pc is `usable`, and a Pc that would calm an event only with proof."""

    def __init__(self, messages: pd.DataFrame, feed: PublicFeed | None = None, bands: Bands | None = None) -> None:
        super().__init__(messages, feed)
        bands = bands or Bands()
        self.red_risk, self._yellow_risk = bands.red_risk(messages), limit_risk(bands.yellow_pc)
        # The provider's Pc is for its own radius. At the user's, a red of BEACON's own takes its place.
        own = np.where(has_users_radius(messages), own_risk(messages), np.nan)
        self.is_own = (own >= self.red_risk) & (own > self.checked_risk)
        self.checked_risk = np.where(self.is_own, own, self.checked_risk)
        self.is_red = self.checked_risk >= self.red_risk
        self.proof = Proof(messages, self.checked_risk, self.red_risk)
        self._is_close = numbers(messages, "miss_distance") < CLOSE_MISS_M

        is_sound = self.is_red | (self.proof.flaw == Doubt.NONE)
        self._could_be_used = is_sound | (self.usable & (self.checked_risk >= self._yellow_risk))
        self._replaces_summary = self._follows_summaries & is_sound
        self._limit(np.ones(len(messages), dtype=bool))

    def in_force(self, known: np.ndarray) -> InForce:
        """Return what stands for each event that has one of the known messages. It must be limited to those."""
        rows = self.snapshots("latest", known)
        standing, worry = self.standing_of(rows), self._worries(known)[self.event[rows]]
        risk = risk_in_force(standing, self.usable[rows] & (worry < 0), self._yellow_risk)
        is_red = risk >= self.red_risk[rows]
        must_see = (worry >= 0) & ~is_red

        rows = np.where(must_see & np.isnan(risk), worry, rows)
        source = np.where(self.usable[rows] | np.isnan(risk), rows, self.source[rows])
        doubt = np.where(self.usable[rows], Doubt.NONE, self.proof.flaw[rows])
        doubt[must_see] = self.proof.flaw[worry[must_see]]
        doubt[is_red] = self._why_not_cleared(source[is_red], known)
        return InForce(rows, source, risk, doubt, must_see)

    def could_stand(self, allowed: np.ndarray) -> np.ndarray:
        """Mark the messages whose Pcs may stand, whatever those turn out to be in 3D.

        These are each series' newest and its alternatives, or all of a series in which one could not clear a red.
        """
        rows = np.flatnonzero(allowed)
        follows = self.series[rows[1:]] == self.series[rows[:-1]]
        in_doubt = rows[1:][follows & (self.proof.why_not_cleared(rows[:-1], rows[1:]) != Doubt.NONE)]
        is_recent = self._series_end_s(allowed) - self.written_s <= ALTERNATIVES_WITHIN_S
        return allowed & (is_recent | np.isin(self.series, self.series[in_doubt]))

    def _limit(self, allowed: np.ndarray) -> None:
        """Settle the Pcs, taking out each message that would clear a red without proof, until none is left."""
        self.usable = self._could_be_used.copy()
        while True:
            telling = self._without_milder_ties(self.usable & allowed)
            self._settle(telling)
            newer = np.flatnonzero(telling & ~self.is_red & (np.diff(self.series, prepend=-1) == 0))
            newer = newer[self.standing[newer - 1] >= self.red_risk[newer]]
            unproven = newer[self.proof.why_not_cleared(self.source[newer - 1], newer) != Doubt.NONE]
            if len(unproven) == 0:
                return
            self.usable[unproven] = False

    def _without_milder_ties(self, telling: np.ndarray) -> np.ndarray:
        """Keep only the worst of the messages that one series has at one time."""
        moment = np.cumsum((np.diff(self.series, prepend=-1) != 0) | (np.diff(self.written_s, prepend=np.nan) != 0))
        worst = np.full(len(moment) + 1, -np.inf)
        np.maximum.at(worst, moment[telling], self.checked_risk[telling])
        return telling & (self.checked_risk == worst[moment])

    def _series_end_s(self, allowed: np.ndarray) -> np.ndarray:
        """Return for each message when the newest allowed one of its series was written."""
        newest, ends_s = self.newest_rows(allowed), np.full(len(self.series), np.nan)
        ends_s[self.series[newest]] = self.written_s[newest]
        return ends_s[self.series]

    def _may_replace(self, summaries: np.ndarray, full: np.ndarray) -> np.ndarray:
        calms = self.is_red[summaries] & ~self.is_red[full]
        return ~calms | (self.proof.why_not_cleared(summaries, full) == Doubt.NONE)

    def _worries(self, known: np.ndarray) -> np.ndarray:
        """Return by event the message that could be hiding a red, or -1.

        That is a series' newest word with no usable Pc, if it has a grave flaw or is a close miss from the event's
        last screening. A Pc that could not be read is a worry even where BEACON's own stands in for it.
        """
        rows = np.flatnonzero(self.without_candidates(known))
        rows, last_s = rows[self._series_end_s(known)[rows] == self.written_s[rows]], np.full(self.event_count, -np.inf)
        np.maximum.at(last_s, self.event[rows], self.written_s[rows])
        flaw, is_recent = (
            self.proof.flaw[rows],
            last_s[self.event[rows]] - self.written_s[rows] <= ALTERNATIVES_WITHIN_S,
        )
        is_blind = ~self.usable[rows] & (np.isin(flaw, GRAVE) | (self._is_close[rows] & is_recent))
        rows = rows[is_blind | (flaw == Doubt.PC_UNREAD)]
        return self._by_event(rows, self.written_s[rows])

    def _why_not_cleared(self, reds: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Return for each red that stands the Doubt of the newest message that would otherwise have replaced it."""
        red = self._by_event(reds, self.written_s[reds])[self.event]
        rows = np.flatnonzero(known & ~self.is_red & (red >= 0) & (self.written_s >= self.written_s[red]))
        is_rival = (self.series[rows] == self.series[red[rows]]) | (
            self.summary[red[rows]] & self._follows_summaries[rows]
        )
        is_rival |= ~self.summary[rows] & self.proof.hides_its_series(red[rows], rows)
        rival = self._by_event(rows[is_rival], self.written_s[rows[is_rival]])[self.event[reds]]
        return np.where(rival >= 0, self.proof.why_not_cleared(reds, rival), Doubt.NONE)
