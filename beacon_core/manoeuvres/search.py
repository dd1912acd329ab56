"""Find the smallest burn that clears a satellite's reds, and harms none of its other events.

A `BurnSearch` adds one more burn to the readings of a plan, at each of a few times. An exact Pc is slow, so a linear
estimate first rules out the encounters that stay far away. The provider must still screen the burn, since it can make
events that BEACON has no message about.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.encounter import burn as physics
from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS, MAX_BURN_M_S
from beacon_core.encounter.geometry import Pairs, Plane, length
from beacon_core.encounter.probability_2d import is_2d_doubtful
from beacon_core.manoeuvres.effect import Readings

# A burn must hold from this share of its size, as thrusters can be weak, up to that multiple: a larger one can carry
# the satellite out of one danger and into another.
WEAKEST, STRONGEST = 0.9, 2.0
_SCALES = np.array([1, 1.2, 1.45, 1.7, STRONGEST])
# Times are printed to the minute, so a burn must also hold that much earlier or later.
_SLIPS_S = np.array([0, -60, 60])
# Sizes are printed with two digits, and these are all that there are from 0.1 mm/s.
_SIZES_M_S = np.outer(10.0 ** np.arange(-5, 0), np.arange(10, 100)).ravel().round(6)
_COARSE_RATIO = 1.25
# An estimate is trusted only if it is this far below the Pc that matters.
_ESTIMATE_MARGIN = 1e-3
_SMALL_M_S = 1e-4
_TIMES, _SIZES_EACH_WAY = 12, 16


class TrialBurn(NamedTuple):
    """A burn that is not on record. A positive `dv_m_s` is forward."""

    at: pd.Timestamp
    dv_m_s: float


@dataclass(frozen=True, eq=False)
class BurnSearch:
    """The readings that a burn can be applied to, and the times at which one is considered.

    `table` is `Readings.table` with `side`, which is 0 where the satellite is the primary and 1 where it is the
    secondary. In the methods, `rows`, `times` and `dv_m_s` are arrays of one length: positions in the table, positions
    in `epochs`, and sizes.
    """

    table: pd.DataFrame
    pairs: Pairs
    changes: np.ndarray
    epochs: pd.DatetimeIndex

    @classmethod
    def of(cls, readings: Readings, sides: pd.Series, epochs: pd.DatetimeIndex) -> "BurnSearch":
        """`sides` gives by event id which object the satellite is: "t" or "c"."""
        usable = readings.table["radius_m"].notna().to_numpy()
        table = readings.table[usable].reset_index(drop=True)
        table = table.assign(side=(table["event_id"].map(sides) == "c").astype(int))
        return cls(table, readings.pairs.take(usable), readings.changes[usable], epochs)

    def after(self, rows: np.ndarray, times: np.ndarray, dv_m_s: np.ndarray, slip: int = 0) -> Pairs:
        """Return the encounters after the plan and one more burn."""
        changes = self.changes[rows]
        changes[np.arange(len(rows)), self._sides[rows]] += self._effects[slip, times, rows] * dv_m_s[:, None]
        return physics.apply_state_changes(self.pairs.take(rows), changes)

    def exact_pc(self, rows: np.ndarray, times: np.ndarray, dv_m_s: np.ndarray, slip: int = 0) -> np.ndarray:
        return physics.conservative_pc(self.after(rows, times, dv_m_s, slip), self._radius_m[rows])

    def pc(
        self, rows: np.ndarray, times: np.ndarray, dv_m_s: np.ndarray, matters: np.ndarray | float, slip: int = 0
    ) -> np.ndarray:
        """Return the Pcs after a burn. One that is far below the Pc that `matters` is only an estimate."""
        pc = self._estimate(rows, times, dv_m_s)
        is_near = ~(pc < matters * _ESTIMATE_MARGIN) | self._is_doubtful[rows]
        is_before_the_burn = ~self._effects[slip, times, rows].any(axis=1)
        if (wanted := is_near & ~is_before_the_burn).any():
            pc[wanted] = self.exact_pc(rows[wanted], times[wanted], dv_m_s[wanted], slip)
        return np.where(is_before_the_burn, self.pc_without[rows], pc)

    @cached_property
    def pc_without(self) -> np.ndarray:
        """BEACON's own Pc of each reading with the plan alone."""
        return physics.conservative_pc(self._without, self._radius_m)

    def smallest(self, limits: np.ndarray, least_m_s: float) -> list[TrialBurn]:
        """Return for each time the smallest burn that keeps every reading within its limit, if there is one.

        It tries sizes in coarse steps each way, and then halves the gap below the first that holds.
        """
        sizes = _SIZES_M_S[~is_too_small(_SIZES_M_S, least_m_s) & (_SIZES_M_S <= MAX_BURN_M_S)]
        times, ways = np.repeat(np.arange(len(self.epochs)), 2), np.tile([1, -1], len(self.epochs))
        # For each time and way, the positions in `sizes` of the last that failed and of the first that held.
        failed, held = np.full(len(times), -1), np.full(len(times), -1)

        def try_sizes(tries: np.ndarray, places: np.ndarray) -> None:
            holds = self._holds(times[tries], ways[tries] * sizes[places], limits)
            held[tries[holds]], failed[tries[~holds]] = places[holds], places[~holds]

        steps = np.unique(np.floor(np.log(sizes) / np.log(_COARSE_RATIO)), return_index=True)[1]
        for place in np.union1d(steps, np.arange(len(sizes))[-1:]):
            unsolved = np.flatnonzero(~np.isin(times, times[held >= 0]))
            if len(unsolved):
                try_sizes(unsolved, np.full(len(unsolved), place))
        while len(tries := np.flatnonzero(held - failed > 1)):
            try_sizes(tries, (held[tries] + failed[tries]) // 2)

        found = pd.DataFrame({"time": times, "way": ways, "place": held})[held >= 0]
        best = found.sort_values(["time", "place"]).drop_duplicates("time")
        return [TrialBurn(self.epochs[time], float(way * sizes[place])) for time, way, place in best.to_numpy()]

    def _holds(self, times: np.ndarray, dv_m_s: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Mark the burns that keep every reading within its limit, however weak, strong, early or late they are."""
        holds = np.ones(len(times), dtype=bool)
        limited, to_clear = np.flatnonzero(limits < 1), np.flatnonzero(self.pc_without > limits)

        def check(readings: np.ndarray, scale: float | None, slip: int = 0) -> None:
            burns, rows = (each.ravel() for each in np.meshgrid(np.flatnonzero(holds), readings))
            scales = self._worst_scale(rows, times[burns], dv_m_s[burns]) if scale is None else scale
            pc = self.pc(rows, times[burns], scales * dv_m_s[burns], limits[rows], slip)
            holds[burns[~(pc <= limits[rows])]] = False

        # Each check sees only the burns that have passed the others, so those that fail most come first.
        check(to_clear, WEAKEST)
        check(limited, None)
        for scale in _SCALES:
            check(np.union1d(to_clear, limited[self._is_doubtful[limited]]), scale)
        for slip in range(1, len(_SLIPS_S)):
            check(to_clear, WEAKEST, slip)
        return holds

    def _worst_scale(self, rows: np.ndarray, times: np.ndarray, dv_m_s: np.ndarray) -> np.ndarray:
        """Return the multiple of each burn, from WEAKEST to STRONGEST, that passes nearest in sigmas."""
        sigmas = self._sigmas[rows]
        miss, shift = self._miss[rows] / sigmas, self._shifts[times, rows] * dv_m_s[:, None] / sigmas
        return np.clip(-(miss * shift).sum(axis=1) / np.maximum((shift**2).sum(axis=1), 1e-30), WEAKEST, STRONGEST)

    def _estimate(self, rows: np.ndarray, times: np.ndarray, dv_m_s: np.ndarray) -> np.ndarray:
        """Return a generous estimate of each Pc, as if the miss moved along a straight line.

        An orbit bends away from that line, over the burn's drift and over the position errors. So the sigmas are
        widened by that much, and by the radius.
        """
        miss = self._miss[rows] + self._shifts[times, rows] * dv_m_s[:, None]
        reach_m = length(self._effects[0, times, rows, :3]) * np.abs(dv_m_s) + 3 * self._position_sigma_m[rows]
        slack_m = reach_m**2 / length(self.pairs.first[rows, :3]) + self._radius_m[rows]
        squared = (miss**2 / (self._sigmas[rows] ** 2 + slack_m[:, None] ** 2)).sum(axis=1)
        return np.minimum(self._radius_m[rows] ** 2 / (2 * self._sigmas[rows].prod(axis=1)), 1) * np.exp(-squared / 2)

    @cached_property
    def _sides(self) -> np.ndarray:
        return self.table["side"].to_numpy()

    @cached_property
    def _radius_m(self) -> np.ndarray:
        return self.table["radius_m"].to_numpy()

    @cached_property
    def _effects(self) -> np.ndarray:
        """The effect of 1 m/s, by slip, time and reading: (3, times, n, 6)."""
        states = np.where(self._sides[:, None] == 1, self.pairs.second, self.pairs.first)
        burn_s = np.array([epoch.timestamp() for epoch in self.epochs]) + _SLIPS_S[:, None]
        before_s = self.table["tca_s"].to_numpy() - burn_s[:, :, None]
        before_s = np.where(before_s <= 3600 * MAX_BURN_LEAD_HOURS, before_s, 0)
        return physics.burn_effects(np.tile(states, (burn_s.size, 1)), before_s.ravel()).reshape(*before_s.shape, 6)

    @cached_property
    def _without(self) -> Pairs:
        return physics.apply_state_changes(self.pairs, self.changes)

    @cached_property
    def _plane(self) -> Plane:
        return self._without.plane()

    @cached_property
    def _miss(self) -> np.ndarray:
        """The miss in metres along the axes of each covariance ellipse, (n, 2)."""
        return np.column_stack(self._plane.miss_on_axes())

    @cached_property
    def _sigmas(self) -> np.ndarray:
        return np.column_stack([self._plane.sigma_major, self._plane.sigma_minor])

    @cached_property
    def _position_sigma_m(self) -> np.ndarray:
        return np.sqrt(np.trace(self._without.relative()[2], axis1=1, axis2=2))

    @cached_property
    def _shifts(self) -> np.ndarray:
        """How far 1 m/s moves each miss along those axes, by time and reading: (times, n, 2)."""
        rows, times = (each.ravel() for each in np.meshgrid(np.arange(len(self.table)), np.arange(len(self.epochs))))
        moved = self.after(rows, times, np.full(len(rows), _SMALL_M_S)).plane()._replace(angle=self._plane.angle[rows])
        shifts = (np.column_stack(moved.miss_on_axes()) - self._miss[rows]) / _SMALL_M_S
        return shifts.reshape(len(self.epochs), len(self.table), 2)

    @cached_property
    def _is_doubtful(self) -> np.ndarray:
        """Mark the readings on which the 2D method may fail, and so the estimate too."""
        doubtful = self._without.is_complete()
        doubtful[doubtful] = is_2d_doubtful(self._without.take(doubtful), self._radius_m[doubtful])
        return doubtful


def candidate_times(tca: pd.Timestamp, period_s: float, *earliest: pd.Timestamp) -> pd.DatetimeIndex:
    """Return the times at which to try a burn for an encounter, in order, each on a whole minute.

    They are odd numbers of half orbits before TCA, where a burn changes the height at TCA most. They include the first
    such time from each of `earliest`, or that time itself if under half an orbit is left.
    """
    end, period_h = tca.floor("min"), period_s / 3600
    spans = np.array([min((end - time) / pd.Timedelta(hours=1), MAX_BURN_LEAD_HOURS - 0.1) for time in earliest])
    half_orbits = np.arange(period_h / 2, spans.max(), period_h).round(1)
    half_orbits = half_orbits[half_orbits <= spans.max()]
    spread_out = half_orbits[:: max(len(half_orbits) // _TIMES, 1)]
    first = [half_orbits[half_orbits <= span].max(initial=0) or np.floor(10 * span) / 10 for span in spans]
    hours = np.union1d(spread_out, first)
    return end - pd.to_timedelta(np.round(60 * hours[hours > 0][::-1]), unit="min")


def candidate_sizes(smallest: list[TrialBurn], least_m_s: float) -> np.ndarray:
    """Return round sizes in m/s, forward and backward, up to about twice the median of the smallest burns."""
    needed = np.median([abs(each.dv_m_s) for each in smallest]) if smallest else max(4 * least_m_s, 0.02)
    least_step = min(2 * needed, MAX_BURN_M_S) / _SIZES_EACH_WAY
    steps = np.outer(10.0 ** np.arange(-5, 0), [1, 2, 5]).ravel()
    sizes = steps[np.searchsorted(steps, least_step)] * np.arange(-_SIZES_EACH_WAY, _SIZES_EACH_WAY + 1)
    return sizes[np.abs(sizes) <= MAX_BURN_M_S].round(6)


def is_too_small(dv_m_s: np.ndarray, least_m_s: float) -> np.ndarray:
    """Mark the burns that the satellite cannot fly. No burn at all is always possible."""
    return (dv_m_s != 0) & (np.abs(dv_m_s) < least_m_s * (1 - 1e-9))
