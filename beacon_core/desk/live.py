"""The live queue: results are kept by event, and worked out again only for the events that have changed.

Each event has a stamp of all that its result rests on. A first or full scoring is the case in which no stamp matches.
"""

import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd

from beacon_core.desk.datasets import Dataset, Traffic
from beacon_core.model.bundle import Models
from beacon_core.triage.decisions import no_verdicts, weigh_decisions
from beacon_core.triage.forecast import COLUMNS_READ, Forecast, forecast_events
from beacon_core.triage.history import Moment, build_histories
from beacon_core.triage.queue import rank_events
from beacon_core.triage.settings import Settings
from beacon_core.triage.worsening import CloseUp

Tables = tuple[pd.DataFrame, ...]


class KeptByEvent:
    """Some tables, each with at most one row an event, and the stamps that the events had when these were made."""

    def __init__(self, events_a_batch: int) -> None:
        self._batch = events_a_batch
        self._lock = threading.Lock()
        self._stamps = pd.Series(dtype="uint64", index=pd.Index([], dtype="str"))
        self._tables: Tables | None = None

    def refresh(self, stamps: pd.Series, work_out: Callable[[list[str]], Tables]) -> Tables:
        """Return the tables for these events, in their order. Both the stamps and the tables are indexed by id."""
        with self._lock:
            before = self._stamps.index.get_indexer(stamps.index)
            is_clean = (before >= 0) & (np.append(self._stamps.to_numpy(), np.uint64(0))[before] == stamps.to_numpy())
            dirty = stamps.index[~is_clean].tolist()
            fresh = [work_out(dirty[start : start + self._batch]) for start in range(0, len(dirty), self._batch)]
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


def forecast_of(data: Traffic, models: Models, moment: Moment, *, keep: bool = True) -> Forecast:
    """Return the forecast of every event. Without `keep`, none is taken from an earlier call or kept for a later."""

    def work_out(ids: list[str]) -> Tables:
        some = data.of_events(ids, COLUMNS_READ)
        return forecast_events(build_histories(some.messages, moment, some.feed), models).by_id()

    common = data.lineage, models, moment.live, moment.horizon, moment.bands
    kept = _kept(data.events_a_batch, *common) if keep else KeptByEvent(data.events_a_batch)
    return Forecast.of_tables(models, moment.horizon, *kept.refresh(data.stamps(moment.as_of), work_out))


def close_up(data: Dataset, models: Models, moment: Moment, settings: Settings) -> CloseUp:
    """Return events with their messages. They are ranked without a clock, which has no part in what got worse."""
    histories = build_histories(data.messages, moment, data.feed)
    return CloseUp(histories, rank_events(forecast_events(histories, models), settings))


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
    kept = _kept(data.events_a_batch, data.lineage, models, moment.live, moment.horizon, settings)
    return kept.refresh(of_decisions[decided] ^ of_events[decided], work_out)[0]


@lru_cache(maxsize=8)
def _kept(events_a_batch: int, *common_to_all_events: object) -> KeptByEvent:
    return KeptByEvent(events_a_batch)
