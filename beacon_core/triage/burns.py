"""Size an along-track burn of an event's primary. The provider must still screen it, since it can make new events."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from beacon_core.encounter import burn
from beacon_core.encounter.pair import Pairs
from beacon_core.errors import BeaconError
from beacon_core.events.geometry import mirrored
from beacon_core.events.pc_3d import pairs_of
from beacon_core.schema import has_placeholder, numbers, texts, times

# Beyond these, a first-order change of the orbit is not enough.
MOST_DV_M_S, MOST_HOURS = 2.0, 240.0
MOST_GRID_POINTS = 20_000
_TIMES, _SIZES_EACH_WAY = 12, 16
_COARSE_M_S = np.geomspace(1e-4, MOST_DV_M_S, 17)
# A burn can carry the satellite out of one danger and into another. So it must stay safe at this many times its size.
SAFE_UP_TO = 2.0
_FINE_STEPS, _HALVINGS = 24, 5


@dataclass(frozen=True)
class Burn:
    """A positive `dv_m_s` is forward."""

    hours_before: float
    dv_m_s: float


@dataclass(frozen=True, eq=False)
class BurnStudy:
    """One encounter, and the times before its TCA at which a burn is considered."""

    pair: Pairs
    radius_m: float
    hours: np.ndarray

    @cached_property
    def _effects(self) -> np.ndarray:
        return burn.burn_effects(self.pair.first[0], -3600 * self.hours, np.zeros(1))[:, 0]

    def grid(self, dv_m_s: np.ndarray) -> pd.DataFrame:
        """hours_before, dv_m_s, miss_distance and pc, for each size at each time."""
        if not (np.abs(dv_m_s) <= MOST_DV_M_S).all():
            raise BeaconError(f"A burn is in m/s, such as 0.02 for 2 cm/s, and at most {MOST_DV_M_S:g} either way.")
        if len(dv_m_s) * len(self.hours) > MOST_GRID_POINTS:
            raise BeaconError(f"A grid has at most {MOST_GRID_POINTS:,} burns.")
        times, sizes = np.repeat(np.arange(len(self.hours)), len(dv_m_s)), np.tile(dv_m_s, len(self.hours))
        miss, pc = self._after(times, sizes)
        return pd.DataFrame({"hours_before": self.hours[times], "dv_m_s": sizes, "miss_distance": miss, "pc": pc})

    def smallest(self, safe_pc: float) -> list[Burn]:
        """At each time that has one: the smallest burn that reaches the safe Pc, with room for being too large."""
        if self._after(np.zeros(1, dtype=int), np.zeros(1))[1][0] <= safe_pc:
            return [Burn(hours, 0.0) for hours in self.hours.tolist()]
        tries = pd.DataFrame(product(range(len(self.hours)), (1, -1)), columns=["time", "way"])

        def is_safe(rows: pd.DataFrame, size: pd.Series | float) -> np.ndarray:
            return self._after(rows["time"].to_numpy(), (rows["way"] * size).to_numpy())[1] <= safe_pc

        # First the scale of a safe burn, roughly.
        tries["rough"] = np.nan
        for size in _COARSE_M_S:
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
        best = tries.sort_values("safe").drop_duplicates("time")
        return [Burn(float(self.hours[row.time]), row.safe * row.way) for row in best.itertuples()]

    def _after(self, times: np.ndarray, dv_m_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs = burn.after_change(
            self.pair.take(np.zeros(len(times), dtype=int)), self._effects[times] * dv_m_s[:, None]
        )
        return burn.miss_m(pairs), burn.best_pc(pairs, np.full(len(times), self.radius_m))


def can_be_sized(messages: pd.DataFrame) -> np.ndarray:
    """Whether each message has both states and a covariance."""
    has_plane = np.isfinite(numbers(messages, "plane_sigma_major"))
    return (
        has_plane
        & (numbers(messages, "t_h_per") > 0)
        & np.isfinite(numbers(messages, "t_x"))
        & ~has_placeholder(messages)
    )


def study_burns(message: pd.DataFrame, radius_m: float, hours: np.ndarray) -> BurnStudy:
    if not ((hours > 0) & (hours <= MOST_HOURS)).all():
        raise BeaconError(f"A burn's time is in hours before TCA, above 0 and at most {MOST_HOURS:g}.")
    return BurnStudy(pairs_of(message), radius_m, hours)


def useful_hours(message: pd.DataFrame, *hours_left: float) -> np.ndarray:
    """Some odd half orbits before TCA, where a burn moves the satellite most in height. The earliest comes first.

    They include the earliest within each of those spans. In a span of under half an orbit, that is its start.
    """
    period_h = burn.period_s(pairs_of(message).first[0]) / 3600
    half_orbits = np.arange(period_h / 2, min(max(hours_left), MOST_HOURS), period_h)
    spread_out = half_orbits[:: max(len(half_orbits) // _TIMES, 1)]
    earliest = [half_orbits[half_orbits <= span].max(initial=0) or span for span in hours_left]
    hours = np.union1d(spread_out, earliest).round(3)
    return hours[hours > 0][::-1]


def useful_sizes(smallest: list[Burn]) -> np.ndarray:
    """Round sizes either way, up to about twice what a burn at a middling time needs."""
    needed = np.median([abs(each.dv_m_s) for each in smallest]) if smallest else MOST_DV_M_S
    least_step = min(2 * (needed or 0.02), MOST_DV_M_S) / _SIZES_EACH_WAY
    steps = np.outer(10.0 ** np.arange(-5, 0), [1, 2, 5]).ravel()
    sizes = steps[np.searchsorted(steps, least_step)] * np.arange(-_SIZES_EACH_WAY, _SIZES_EACH_WAY + 1)
    return sizes[np.abs(sizes) <= MOST_DV_M_S].round(6)


def effect_on_others(message: pd.DataFrame, chosen: Burn, others: pd.DataFrame) -> pd.DataFrame:
    """The miss and BEACON's own Pc of the satellite's other messages, before and after. NaN where they lack a state."""
    others = mirrored(others, (texts(others, "t_id") != message["t_id"].iloc[0]).to_numpy())
    seen_s = (times(others, "tca") - message["tca"].iloc[0]).dt.total_seconds().to_numpy()
    usable = can_be_sized(others) & (seen_s <= 3600 * MOST_HOURS)
    pairs, radius = pairs_of(others[usable]), numbers(others, "radius")[usable]
    change = burn.burn_effects(pairs_of(message).first[0], np.array([-3600 * chosen.hours_before]), seen_s[usable])[0]
    burned = burn.after_change(pairs, chosen.dv_m_s * change)
    found = {"pc": burn.best_pc(pairs, radius), "pc_after": burn.best_pc(burned, radius)}
    found |= {"miss_distance": burn.miss_m(pairs), "miss_after": burn.miss_m(burned)}
    return pd.DataFrame(found, index=others.index[usable]).reindex(others.index).assign(event_id=others["event_id"])
