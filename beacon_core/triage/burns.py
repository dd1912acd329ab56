"""Size an along-track burn of an event's primary. The provider must still screen it, since it can make new events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from beacon_core.encounter import burn
from beacon_core.encounter.pair import Pairs
from beacon_core.errors import BeaconError
from beacon_core.readers.geometry import mirrored
from beacon_core.readers.pc_3d import pairs_of
from beacon_core.schema import has_placeholder, numbers, texts

# Beyond these, a first-order change of the orbit is not enough.
MOST_DV_M_S, MOST_HOURS = 2.0, 240.0
MOST_GRID_POINTS = 20_000
_TIMES, _SIZES_EACH_WAY = 12, 16
_SEARCHED_M_S = np.append(0, np.geomspace(1e-4, MOST_DV_M_S, 17))
_HALVINGS = 6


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
        """At each time that has one: the smallest burn from which every larger one that way is safe too."""
        times, ways = np.repeat(np.arange(len(self.hours)), 2), np.tile([1, -1], len(self.hours))
        _, pc = self._after(np.repeat(times, len(_SEARCHED_M_S)), np.outer(ways, _SEARCHED_M_S).ravel())
        unsafe = ~(pc <= safe_pc).reshape(len(times), -1)
        if not unsafe[0, 0]:
            return [Burn(hours, 0.0) for hours in self.hours.tolist()]

        last_unsafe = len(_SEARCHED_M_S) - 1 - unsafe[:, ::-1].argmax(axis=1)
        found = ~unsafe[:, -1]
        times, ways = times[found], ways[found]
        low, high = _SEARCHED_M_S[last_unsafe[found]], _SEARCHED_M_S[last_unsafe[found] + 1]
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            safe = self._after(times, ways * middle)[1] <= safe_pc
            low, high = np.where(safe, low, middle), np.where(safe, middle, high)
        best = pd.DataFrame({"time": times, "size": high, "way": ways}).sort_values("size").drop_duplicates("time")
        return [Burn(float(self.hours[time]), size * way) for time, size, way in best.itertuples(index=False)]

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


def useful_hours(message: pd.DataFrame, hours_left: float, also_within: float | None = None) -> np.ndarray:
    """Some odd half orbits before TCA, where a burn moves the satellite most in height. The earliest comes first.

    They include the earliest that is left, and the earliest within another span. With under half an orbit, it is now.
    """
    period_h = burn.period_s(pairs_of(message).first[0]) / 3600
    spans = np.minimum([hours_left, also_within or hours_left], MOST_HOURS)
    earliest = np.floor(spans / period_h - 0.5)
    orbits = np.union1d(np.linspace(0, max(earliest[0], 0), _TIMES).round(), earliest)
    hours = (orbits[(orbits >= 0) & (orbits <= earliest[0])] + 0.5) * period_h
    return np.union1d(hours, spans[(earliest < 0) & (spans > 0)]).round(3)[::-1]


def useful_sizes(smallest: list[Burn]) -> np.ndarray:
    """Round sizes either way, up to about twice what a burn at a middling time needs."""
    needed = np.median([abs(each.dv_m_s) for each in smallest]) if smallest else MOST_DV_M_S
    least_step = min(2 * (needed or 0.02), MOST_DV_M_S) / _SIZES_EACH_WAY
    steps = np.outer(10.0 ** np.arange(-5, 0), [1, 2, 5]).ravel()
    sizes = steps[np.searchsorted(steps, least_step)] * np.arange(-_SIZES_EACH_WAY, _SIZES_EACH_WAY + 1)
    return sizes[np.abs(sizes) <= MOST_DV_M_S].round(6)


def effect_on_others(message: pd.DataFrame, chosen: Burn, others: pd.DataFrame) -> pd.DataFrame:
    """The miss and BEACON's own Pc of the satellite's other messages, before and after. NaN where they lack a state."""
    turned = (texts(others, "t_id") != message["t_id"].iloc[0]).to_numpy()
    if turned.any():
        others = pd.concat([others[~turned], mirrored(others[turned])]).loc[others.index]
    seen_s = (others["tca"] - message["tca"].iloc[0]).dt.total_seconds().to_numpy()
    usable = can_be_sized(others) & (seen_s <= 3600 * MOST_HOURS)
    pairs, radius = pairs_of(others[usable]), numbers(others, "radius")[usable]
    change = burn.burn_effects(pairs_of(message).first[0], np.array([-3600 * chosen.hours_before]), seen_s[usable])[0]
    burned = burn.after_change(pairs, chosen.dv_m_s * change)
    found = {"pc": burn.best_pc(pairs, radius), "pc_after": burn.best_pc(burned, radius)}
    found |= {"miss_distance": burn.miss_m(pairs), "miss_after": burn.miss_m(burned)}
    return pd.DataFrame(found, index=others.index[usable]).reindex(others.index).assign(event_id=others["event_id"])
