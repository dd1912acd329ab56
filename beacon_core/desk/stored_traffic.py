"""The workspace as traffic. It holds a list of events, and reads the messages of those that are asked for."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from beacon_core.desk.datasets import DataKind, Dataset, Traffic, stamps_of, with_3d_checks
from beacon_core.desk.loading import Loaded
from beacon_core.desk.work import shared_cache
from beacon_core.events.fleet import Fleet, apply_fleet
from beacon_core.events.own_pc import with_chosen_radius
from beacon_core.events.pc_3d import INPUT_COLUMNS, is_unchecked
from beacon_core.schema import COLUMNS
from beacon_core.store.index import Census, Listed
from beacon_core.store.workspace import Workspace


@dataclass(frozen=True)
class WorkspaceReader:
    """A workspace, and the settings that change what its messages say. `radius_m` replaces every message's own."""

    store: Workspace
    fleet: Fleet
    default_radius_m: float | None
    radius_m: float | None = None

    def dataset(self, columns: Collection[str] = COLUMNS, **which: Any) -> Dataset:
        """Read the events that `Workspace.load` is told of, with their Pcs checked."""
        held = self.store.load(columns=columns, **which)
        messages = apply_fleet(with_chosen_radius(held.messages, self.radius_m), self.fleet, self.default_radius_m)
        if is_unchecked(messages).any() and not INPUT_COLUMNS.issubset(columns):
            del held, messages
            return self.dataset({*columns, *INPUT_COLUMNS}, **which)
        loaded = Loaded(messages, held.outcomes, summary_times=held.summary_times)
        return with_3d_checks(Dataset(DataKind.WORKSPACE, loaded, held.last_arrival))

    def whole(self, open_at: pd.Timestamp | None, columns: Collection[str]) -> Dataset:
        """Return every event that is not over at a time, or all. They are read again only after a change."""
        return _whole(self, self.store.revision().messages, open_at, frozenset(columns))


@dataclass(frozen=True, eq=False)
class StoredTraffic(Traffic):
    """The events that are not over at `open_at`, or all. Their messages are read as they are by then."""

    reading: WorkspaceReader
    open_at: pd.Timestamp | None
    reaches_back: bool
    listed: Listed
    kind = DataKind.WORKSPACE
    events_a_batch = 4000

    @property
    def census(self) -> Census:
        return self.listed.census

    @property
    def first_end(self) -> pd.Timestamp | None:
        return self.listed.first_end

    @property
    def lineage(self) -> Hashable:
        """A look at the past is kept apart, so that it does not take turns with the live queue."""
        return self.reading, self.reaches_back

    def stamps(self, as_of: pd.Timestamp | None) -> pd.Series:
        later = self.reading.store.index.written_after(as_of or pd.Timestamp.max)
        return stamps_of(self.listed.events, later["event_id"], self.listed.feed_version + int(later["summary"].sum()))

    def newest_written(self, by: pd.Timestamp) -> pd.Timestamp | None:
        return self.reading.store.index.newest_written(by)

    def written_after(self, time: pd.Timestamp) -> pd.Series:
        ids = self.reading.store.index.written_after(time)["event_id"]
        return ids[self.listed.events.index.get_indexer(ids) >= 0]

    def of_events(self, ids: Collection[str], columns: Collection[str] = COLUMNS) -> Dataset:
        return self.reading.dataset(columns, event_ids=ids)

    def whole(self, columns: Collection[str] = COLUMNS) -> Dataset:
        return self.reading.whole(self.open_at, columns)


def stored_traffic(reading: WorkspaceReader, open_at: pd.Timestamp | None, now: pd.Timestamp) -> StoredTraffic:
    """Return one object for as long as no message comes or goes."""
    reaches_back = open_at is None or open_at < now.floor("D")
    return _stored_traffic(reading, reading.store.revision().messages, open_at, reaches_back)


@shared_cache(3)
def _stored_traffic(
    reading: WorkspaceReader, revision: object, open_at: pd.Timestamp | None, back: bool
) -> StoredTraffic:
    return StoredTraffic(reading, open_at, back, reading.store.index.listed(open_at))


@shared_cache(2)
def _whole(
    reading: WorkspaceReader, revision: object, open_at: pd.Timestamp | None, columns: frozenset[str]
) -> Dataset:
    return reading.dataset(columns, open_at=open_at)
