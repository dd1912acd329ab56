"""A cache of results by event, so that a new message scores only its own event.

Each event has a version, which is a hash of all that its result depends on. A result is computed again when that
version changes. The first scoring is simply the case in which no version matches.
"""

import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd

from beacon_core.service.sources import MessageSource

Tables = tuple[pd.DataFrame, ...]


class EventCache:
    """Some tables with at most one row for each event, and the versions that the events had when they were made."""

    def __init__(self, events_a_batch: int) -> None:
        self._batch = events_a_batch
        self._lock = threading.Lock()
        self._versions = pd.Series(dtype="uint64", index=pd.Index([], dtype="str"))
        self._tables: Tables | None = None

    def refresh(self, versions: pd.Series, compute: Callable[[list[str]], Tables]) -> Tables:
        """Return the tables for these events, in their order. `compute` is called with the ids of those that changed.

        The versions and the tables are all indexed by event id.
        """
        with self._lock:
            old_versions = self._versions.reindex(versions.index, fill_value=0)
            is_unchanged = (old_versions == versions).to_numpy()
            changed = versions.index[~is_unchanged].tolist()
            batches = [compute(changed[start : start + self._batch]) for start in range(0, len(changed), self._batch)]
            if self._tables is None:
                self._tables = batches[0] if batches else compute([])
            self._tables = tuple(
                _merged(versions.index, is_unchanged, cached, [tables[number] for tables in batches])
                for number, cached in enumerate(self._tables)
            )
            self._versions = versions
            return self._tables


def hash_by_event(table: pd.DataFrame, ids: pd.Index) -> pd.Series:
    """Return for each event a hash of its rows in a table that is indexed by event id; 0 if it has none."""
    hashes = pd.util.hash_pandas_object(table, index=False)
    return hashes.groupby(level=0, sort=False).sum().reindex(ids, fill_value=0)


def cache_for(source: MessageSource, *shared_inputs: object) -> EventCache:
    """Return the cache of a source's events, for results that also depend on these inputs."""
    return _cache(source.events_a_batch, source.cache_key, *shared_inputs)


@lru_cache(maxsize=12)
def _cache(events_a_batch: int, *key: object) -> EventCache:
    return EventCache(events_a_batch)


def _merged(ids: pd.Index, is_unchanged: np.ndarray, cached: pd.DataFrame, fresh: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the cached rows of the unchanged events and the fresh rows of the others, in the order of the ids."""
    if len(fresh) == 1 and fresh[0].index.equals(ids):
        return fresh[0]
    rows = np.where(is_unchanged, cached.index.get_indexer(ids), -1)
    if fresh := [table for table in fresh if len(table)]:
        new = pd.concat(fresh)
        rows[ids.get_indexer(new.index)] = len(cached) + np.arange(len(new))
        cached = pd.concat([cached, new]) if len(cached) else new
    return cached.take(rows[rows >= 0])
