"""The miss and Pc of one event after each of many burns, as `beacon burn` writes them."""

import numpy as np
import pandas as pd

from beacon_core.encounter import burn as physics
from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS, MAX_BURN_M_S
from beacon_core.errors import BeaconError
from beacon_core.manoeuvres.effect import Readings
from beacon_core.manoeuvres.limits import BurnLimits
from beacon_core.manoeuvres.search import BurnSearch, candidate_sizes, candidate_times, is_too_small

MAX_GRID_POINTS = 20_000
GRID_COLUMNS = ["hours_before", "dv_m_s", "miss_distance", "pc"]
_HOUR = pd.Timedelta(hours=1)


def burn_grid(
    readings: Readings,
    limits: BurnLimits,
    safe_pc: float,
    hours_left: float,
    hours: list[float] | None = None,
    dv_m_s: list[float] | None = None,
) -> pd.DataFrame:
    """Return GRID_COLUMNS for burns of the primary, each added to one event's readings and judged by the worst.

    Without `hours` before TCA or sizes, it takes those that the satellite can fly in the `hours_left`.
    """
    if hours is not None and not all(0 < each <= MAX_BURN_LEAD_HOURS for each in hours):
        raise BeaconError(f"A burn's time is in hours before TCA, above 0 and at most {MAX_BURN_LEAD_HOURS:g}.")
    if dv_m_s is not None and not all(abs(each) <= MAX_BURN_M_S for each in dv_m_s):
        raise BeaconError(f"A burn is in m/s, such as 0.02 for 2 cm/s, and at most {MAX_BURN_M_S:g} either way.")

    worst = readings.table["pc"].fillna(0).where(readings.table["radius_m"].notna()).idxmax()
    tca = pd.to_datetime(readings.table["tca_s"][worst], unit="s", utc=True).round("us")
    if hours is not None:
        epochs = tca - pd.to_timedelta(hours, unit="h")
    else:
        period_s = physics.period_s(readings.pairs.first[worst])
        epochs = candidate_times(tca, period_s, tca - hours_left * _HOUR + limits.lead)
    if len(epochs) == 0 or not (limits.can_manoeuvre or (hours and dv_m_s)):
        return pd.DataFrame(columns=GRID_COLUMNS, dtype=float)
    if len(epochs) * (len(dv_m_s) if dv_m_s else len(candidate_sizes([], 0))) > MAX_GRID_POINTS:
        raise BeaconError(f"A grid has at most {MAX_GRID_POINTS:,} burns.")

    search = BurnSearch.of(readings, pd.Series("t", readings.table["event_id"].unique()), epochs)
    sizes = np.array(dv_m_s)
    if dv_m_s is None:
        smallest = search.smallest(np.full(len(search.table), safe_pc), limits.least_m_s)
        sizes = candidate_sizes(smallest, limits.least_m_s)
        sizes = sizes[~is_too_small(sizes, limits.least_m_s)]
    return _worst_after_each(search, np.array(hours or (tca - epochs) / _HOUR), sizes)


def _worst_after_each(search: BurnSearch, hours: np.ndarray, sizes: np.ndarray) -> pd.DataFrame:
    times, dv_m_s, rows = (
        each.ravel() for each in np.meshgrid(range(len(hours)), sizes, search.table.index, indexing="ij")
    )
    after = search.after(rows, times, dv_m_s)
    pc = physics.conservative_pc(after, search.table["radius_m"].to_numpy()[rows])
    every = pd.DataFrame(dict(zip(GRID_COLUMNS, (hours[times], dv_m_s, physics.miss_m(after), pc), strict=True)))
    worst = np.nan_to_num(pc).reshape(-1, len(search.table)).argmax(axis=1)
    return every.iloc[np.arange(len(worst)) * len(search.table) + worst].reset_index(drop=True)
