"""Size an along-track burn of an event's primary. The provider must still screen it, since it can make new events."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from beacon_core.encounter import burn
from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS, MAX_BURN_M_S
from beacon_core.encounter.geometry import Pairs
from beacon_core.errors import BeaconError
from beacon_core.events.pc_3d import pairs_of
from beacon_core.formatting import round_two_digits
from beacon_core.schema import has_placeholder, numbers, times

MAX_GRID_POINTS = 20_000
_TIMES, _SIZES_EACH_WAY = 12, 16
_COARSE_M_S = np.geomspace(1e-4, MAX_BURN_M_S, 17)
# A burn can carry the satellite out of one danger and into another. So it must stay safe at this many times its size.
SAFE_UP_TO = 2.0
_FINE_STEPS, _HALVINGS = 24, 5
# Times are printed to the minute, so a burn must be safe that much earlier or later.
_SLIPS_H = np.array([0, -1, 1]) / 60


@dataclass(frozen=True)
class Burn:
    """An along-track burn, `hours_before` TCA. A positive `dv_m_s` is forward."""

    hours_before: float
    dv_m_s: float


@dataclass(frozen=True, eq=False)
class BurnSearch:
    """One encounter, and the times before its TCA at which a burn is considered."""

    pair: Pairs
    radius_m: float
    hours: np.ndarray

    @cached_property
    def _effects(self) -> np.ndarray:
        """Return the effect of 1 m/s, by slip and time."""
        burn_s = -3600 * (self.hours + _SLIPS_H[:, None])
        return burn.burn_effects(self.pair.first[0], burn_s.ravel(), np.zeros(1)).reshape(*burn_s.shape, -1)

    def grid(self, dv_m_s: np.ndarray) -> pd.DataFrame:
        """Return `hours_before`, `dv_m_s`, `miss_distance` and `pc` for each size at each time."""
        if not (np.abs(dv_m_s) <= MAX_BURN_M_S).all():
            raise BeaconError(f"A burn is in m/s, such as 0.02 for 2 cm/s, and at most {MAX_BURN_M_S:g} either way.")
        if len(dv_m_s) * len(self.hours) > MAX_GRID_POINTS:
            raise BeaconError(f"A grid has at most {MAX_GRID_POINTS:,} burns.")
        times, sizes = np.repeat(np.arange(len(self.hours)), len(dv_m_s)), np.tile(dv_m_s, len(self.hours))
        miss, pc = self._after(times, sizes)
        return pd.DataFrame({"hours_before": self.hours[times], "dv_m_s": sizes, "miss_distance": miss, "pc": pc})

    def smallest(self, safe_pc: float, least_m_s: float = 0.0) -> list[Burn]:
        """Return the smallest burn that reaches the safe Pc, for each time that has one.

        Its size is rounded as it is printed. It stays safe up to SAFE_UP_TO times that size, and a minute early or
        late.
        """
        least_m_s = round_two_digits(least_m_s, up=True)
        if self._after(np.zeros(1, dtype=int), np.zeros(1))[1][0] <= safe_pc:
            return [Burn(hours, 0.0) for hours in self.hours.tolist()]
        tries = pd.DataFrame(product(range(len(self.hours)), (1, -1)), columns=["time", "way"])

        def is_safe(rows: pd.DataFrame, size: pd.Series | float, slip: int = 0) -> np.ndarray:
            return self._after(rows["time"].to_numpy(), (rows["way"] * size).to_numpy(), slip)[1] <= safe_pc

        # First the scale of a safe burn, roughly.
        tries["rough"] = np.nan
        for size in np.unique(_COARSE_M_S.clip(least_m_s)):
            unsolved = tries[tries["rough"].isna()]
            tries.loc[unsolved.index[is_safe(unsolved, size)], "rough"] = size
        tries = tries.dropna()

        # Then even steps to well beyond it, to find the last that is not safe.
        tries["step"] = tries["rough"] * SAFE_UP_TO / _FINE_STEPS
        steps = tries.merge(pd.DataFrame({"count": range(_FINE_STEPS + 1)}), how="cross")
        steps["size"] = steps["count"] * steps["step"]
        last_unsafe = steps[~is_safe(steps, steps["size"])].groupby(["time", "way"])["size"].max()
        tries = tries.join(last_unsafe.rename("unsafe"), on=["time", "way"])
        tries = tries[tries["unsafe"] < tries["rough"]].assign(safe=lambda rows: rows["unsafe"] + rows["step"])

        for _ in range(_HALVINGS):
            middle = (tries["unsafe"] + tries["safe"]) / 2
            safe = is_safe(tries, middle)
            tries = tries.assign(unsafe=tries["unsafe"].where(safe, middle), safe=middle.where(safe, tries["safe"]))

        # Last, the size as it is printed. It grows until a slip of the time does no harm.
        tries = tries.merge(pd.DataFrame({"margin": [1, 1.01, 1.03, 1.1, 1.3]}), how="cross")
        tries["size"] = [round_two_digits(max(size, least_m_s), up=True) for size in tries["safe"] * tries["margin"]]
        tries = (
            tries[tries["size"] <= MAX_BURN_M_S].sort_values(["size", "safe"]).drop_duplicates(["time", "way", "size"])
        )
        for slip in range(len(_SLIPS_H)):
            tries = tries[is_safe(tries, tries["size"], slip)]
        best = tries.drop_duplicates("time").sort_values("time")
        return [Burn(float(self.hours[row.time]), row.size * row.way) for row in best.itertuples()]

    def _after(self, times: np.ndarray, dv_m_s: np.ndarray, slip: int = 0) -> tuple[np.ndarray, np.ndarray]:
        pairs = burn.apply_state_change(
            self.pair.take(np.zeros(len(times), dtype=int)), self._effects[slip, times] * dv_m_s[:, None]
        )
        return burn.miss_m(pairs), burn.conservative_pc(pairs, np.full(len(times), self.radius_m))


def can_be_sized(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages that have both states and a real covariance."""
    has_plane = np.isfinite(numbers(messages, "plane_sigma_major"))
    return (
        has_plane
        & (numbers(messages, "t_h_per") > 0)
        & np.isfinite(numbers(messages, "t_x"))
        & ~has_placeholder(messages)
    )


def prepare_search(message: pd.DataFrame, radius_m: float, hours: np.ndarray) -> BurnSearch:
    """Return the search for one message, after checking that the hours before TCA are in range."""
    if not ((hours > 0) & (hours <= MAX_BURN_LEAD_HOURS)).all():
        raise BeaconError(f"A burn's time is in hours before TCA, above 0 and at most {MAX_BURN_LEAD_HOURS:g}.")
    return BurnSearch(pairs_of(message), radius_m, hours)


def candidate_hours(message: pd.DataFrame, *hours_left: float) -> np.ndarray:
    """Return the times at which to try a burn, in hours before TCA, the earliest first.

    They are odd numbers of half orbits, where a burn changes the height at TCA most. They include the earliest such
    time within each of `hours_left`, or the start of a span that is under half an orbit. Each falls on a whole minute
    of the clock, and within a minute of a whole tenth of an hour before TCA.
    """
    period_h = burn.period_s(pairs_of(message).first[0]) / 3600
    tca = times(message, "tca").iloc[0]
    odd_h = 0.0 if pd.isna(tca) else (tca - tca.floor("min")) / pd.Timedelta(hours=1)
    spans = np.minimum(hours_left, MAX_BURN_LEAD_HOURS) - odd_h
    half_orbits = np.arange(period_h / 2, spans.max(), period_h).round(1)
    half_orbits = half_orbits[half_orbits <= spans.max()]
    spread_out = half_orbits[:: max(len(half_orbits) // _TIMES, 1)]
    earliest = [half_orbits[half_orbits <= span].max(initial=0) or np.floor(10 * span) / 10 for span in spans]
    hours = np.union1d(spread_out, earliest)
    return hours[hours > 0][::-1] + odd_h


def candidate_sizes(smallest: list[Burn]) -> np.ndarray:
    """Return round sizes in m/s, forward and backward, up to about twice the median of the smallest burns."""
    needed = np.median([abs(each.dv_m_s) for each in smallest]) if smallest else MAX_BURN_M_S
    least_step = min(2 * (needed or 0.02), MAX_BURN_M_S) / _SIZES_EACH_WAY
    steps = np.outer(10.0 ** np.arange(-5, 0), [1, 2, 5]).ravel()
    sizes = steps[np.searchsorted(steps, least_step)] * np.arange(-_SIZES_EACH_WAY, _SIZES_EACH_WAY + 1)
    return sizes[np.abs(sizes) <= MAX_BURN_M_S].round(6)


def is_too_small(dv_m_s: np.ndarray, least_m_s: float) -> np.ndarray:
    """Mark the burns that the satellite cannot fly. No burn at all is always possible."""
    return (dv_m_s != 0) & (np.abs(dv_m_s) < least_m_s * (1 - 1e-9))
