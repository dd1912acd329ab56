"""The live queue: results are kept by event, and worked out again only for the events that have changed.

Each event has a stamp of all that its result rests on. A first or full scoring is the case in which no stamp matches.
"""

import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd

from beacon_core.desk.datasets import Traffic
from beacon_core.desk.scoring import close_up, forecast_dataset
from beacon_core.model.bundle import Models
from beacon_core.triage.decisions import no_verdicts, weigh_decisions
from beacon_core.triage.forecast import COLUMNS_READ, Forecast
from beacon_core.triage.history import Moment
from beacon_core.triage.settings import Settings

# Only this many events' messages are in memory at once.
_EVENTS_A_BATCH = 4000
Tables = tuple[pd.DataFrame, ...]


class KeptByEvent:
    """Some tables, each with at most one row an event, and the stamps that the events had when these were made."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stamps = pd.Series(dtype="uint64", index=pd.Index([], dtype="str"))
        self._tables: Tables | None = None

    def refresh(self, stamps: pd.Series, work_out: Callable[[list[str]], Tables]) -> Tables:
        """Return the tables for these events, in their order. Both the stamps and the tables are indexed by id."""
        with self._lock:
            before = self._stamps.index.get_indexer(stamps.index)
            is_clean = (before >= 0) & (np.append(self._stamps.to_numpy(), np.uint64(0))[before] == stamps.to_numpy())
            dirty = stamps.index[~is_clean].tolist()
            fresh = [
                work_out(dirty[start : start + _EVENTS_A_BATCH]) for start in range(0, len(dirty), _EVENTS_A_BATCH)
            ]
            if self._tables is None:
                self._tables = fresh[0] if fresh else work_out([])
            self._tables = tuple(
                _spliced(stamps.index, is_clean, kept, [tables[number] for tables in fresh])
                for number, kept in enumerate(self._tables)
            )
            self._stamps = stamps
            return self._tables


def _spliced(ids: pd.Index, is_clean: np.ndarray, kept: pd.DataFrame, fresh: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the kept rows of the clean events and the fresh rows of the others, in the order of the ids."""
    rows = np.where(is_clean, kept.index.get_indexer(ids), -1)
    if fresh := [table for table in fresh if len(table)]:
        new = pd.concat(fresh)
        rows[ids.get_indexer(new.index)] = len(kept) + np.arange(len(new))
        kept = pd.concat([kept, new]) if len(kept) else new
    return kept.take(rows[rows >= 0])


def forecast_of(data: Traffic, models: Models, moment: Moment) -> Forecast:
    def work_out(ids: list[str]) -> Tables:
        return forecast_dataset(data.of_events(ids, COLUMNS_READ), models, moment).by_id()

    kept = _kept(data.lineage, models, moment.live, moment.horizon, moment.bands)
    return Forecast.of_tables(models, moment.horizon, *kept.refresh(data.stamps(moment.as_of), work_out))


def verdicts_of(
    data: Traffic, models: Models, moment: Moment, settings: Settings, decisions: pd.DataFrame
) -> pd.DataFrame:
    """Return each decided event's last decision and whether it stands, as `Verdicts.by_id` gives them."""

    def work_out(ids: list[str]) -> Tables:
        own = decisions[decisions["event_id"].isin(ids)]
        return (weigh_decisions(close_up(data.of_events(ids, COLUMNS_READ), models, moment, settings), own).by_id(),)

    if decisions.empty:
        return no_verdicts()
    of_decisions = pd.util.hash_pandas_object(decisions, index=False).groupby(decisions["event_id"]).sum()
    of_events = data.stamps(moment.as_of)
    decided = of_decisions.index.intersection(of_events.index)
    kept = _kept(data.lineage, models, moment.live, moment.horizon, settings)
    return kept.refresh(of_decisions[decided] ^ of_events[decided], work_out)[0]


@lru_cache(maxsize=8)
def _kept(*common_to_all_events: object) -> KeptByEvent:
    return KeptByEvent()
