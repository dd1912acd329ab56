"""Where a queue's messages come from: a table in memory (files and the demo), or the workspace's database.

Both are a MessageSource. A source lists its events with a version for each, so that a queue scores again only the
events that have changed, and reads only their messages.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from beacon_core.events.fleet import Fleet, apply_fleet
from beacon_core.events.geometry import with_chosen_radius
from beacon_core.events.pc_3d import INPUT_COLUMNS, needs_3d_check, with_3d_pc
from beacon_core.events.public_feed import PublicFeed
from beacon_core.model.labels import is_finished_table
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import COLUMNS, is_simulated, is_summary, times
from beacon_core.service.jobs import shared_cache
from beacon_core.service.loading import LoadedFiles, find_text
from beacon_core.store.events import EventList, MessageCounts
from beacon_core.store.messages import Original
from beacon_core.store.workspace import Workspace

_WORKSPACE = "the workspace"


class MessageSource(ABC):
    """The events that a queue ranks. A source never changes, so caches use the object itself as their key."""

    name: str
    # The number of the newest import that it holds; 0 outside a workspace.
    last_arrival: int
    # How many events are scored together, which bounds the memory that scoring takes.
    events_a_batch: ClassVar[int] = 20_000

    @property
    @abstractmethod
    def counts(self) -> MessageCounts: ...

    @property
    @abstractmethod
    def cache_key(self) -> Hashable:
        """A key that is shared by all states of the same source. Versions are comparable only under one key."""

    @property
    @abstractmethod
    def first_end(self) -> pd.Timestamp | None:
        """When the first of its events is over. Only a workspace's events have that time."""

    @abstractmethod
    def versions(self, as_of: pd.Timestamp | None) -> pd.Series:
        """Return by event id a number that changes whenever the event's messages up to `as_of` do."""

    @abstractmethod
    def newest_written(self, by: pd.Timestamp) -> pd.Timestamp | None:
        """Return the creation time of the newest message up to a time."""

    @abstractmethod
    def written_after(self, time: pd.Timestamp) -> pd.Series:
        """Return the event id of each message that is dated after a time."""

    @abstractmethod
    def is_imported_after(self, time: pd.Timestamp) -> bool:
        """Tell whether all its messages came into a workspace after a time."""

    @abstractmethod
    def of_events(self, ids: Collection[str], columns: Collection[str] = COLUMNS) -> "Dataset":
        """Return the messages of some events, with at least those columns."""

    @abstractmethod
    def whole(self, columns: Collection[str] = COLUMNS) -> "Dataset":
        """Return the messages of all its events, with at least those columns."""

    @abstractmethod
    def original(self, message: pd.DataFrame) -> Original | None:
        """Return a message, given as a table of one row, as it was received. None if that cannot be found."""

    @property
    def open_at(self) -> pd.Timestamp | None:
        """The time before which events have been left out, if any have."""
        return None

    def past(self, until: pd.Timestamp, columns: Collection[str]) -> "Dataset":
        """Return at least the events whose outcome may be known by a time."""
        return self.whole()

    def past_version(self, until: pd.Timestamp) -> Hashable:
        """Return a value that changes when the result of `past` does."""
        return until

    def describe_past(self) -> str:
        return str(self)

    def including(self, event_id: str) -> "MessageSource":
        """Return the source with one more event from its past. Only the demo keeps its past apart."""
        return self

    def current_ids(self, rows: pd.DataFrame) -> list[str | None]:
        """Return the event that each row of an earlier queue belongs to now; None if its message was undone."""
        return rows["event_id"].tolist()

    @property
    def has_dates(self) -> bool:
        """Whether its messages have absolute times, so that a clock applies to them."""
        return True

    @property
    def finished(self) -> bool:
        """Whether this is an undated table of events that are over, such as ESA's."""
        return False

    @property
    def simulated(self) -> bool:
        return 0 < self.counts.simulated == self.counts.messages

    @property
    def targets(self) -> tuple[PredictionTarget, ...]:
        """What a model can predict from its messages: one target for full messages, and one for public summaries."""
        if not self.counts.summaries:
            return (PredictionTarget.FINAL_RISK,)
        return (
            (PredictionTarget.STILL_RED,) if self.counts.summaries == self.counts.messages else tuple(PredictionTarget)
        )

    def __str__(self) -> str:
        if not self.counts.messages:
            return self.name
        nature = "simulated" if self.simulated else "partly simulated" if self.counts.simulated else "real"
        return f"{self.name} ({nature})"


@dataclass(frozen=True, eq=False)
class Dataset(MessageSource):
    """A source whose messages are all in memory."""

    loaded: LoadedFiles
    name: str = "the table"
    last_arrival: int = 0

    @property
    def messages(self) -> pd.DataFrame:
        return self.loaded.messages

    def with_messages(self, messages: pd.DataFrame) -> "Dataset":
        return replace(self, loaded=replace(self.loaded, messages=messages))

    def with_3d_checks(self, wanted: np.ndarray | bool = True) -> "Dataset":
        """Return it with the 3D Pc of each wanted message whose 2D Pc is doubtful."""
        return self.with_messages(with_3d_pc(self.messages, wanted))

    @cached_property
    def counts(self) -> MessageCounts:
        summaries, simulated = is_summary(self.messages), is_simulated(self.messages)
        return MessageCounts(len(self.messages), int(summaries.sum()), int(simulated.sum()))

    @cached_property
    def cache_key(self) -> Hashable:
        return object()  # not the dataset itself, whose messages a cache would then keep in memory

    @cached_property
    def first_end(self) -> pd.Timestamp | None:
        first = times(self.messages, "ends").min()
        return first if pd.notna(first) else None

    def versions(self, as_of: pd.Timestamp | None) -> pd.Series:
        has_summaries = pd.Series(is_summary(self.messages)).groupby(self.messages["event_id"], sort=False).any()
        events = has_summaries.to_frame("has_summaries").assign(version=0)
        hidden = self.messages["event_id"][:0] if as_of is None else self.written_after(as_of)
        return _versions(events, hidden, len(self.feed.until(as_of).written_s))

    def newest_written(self, by: pd.Timestamp) -> pd.Timestamp | None:
        known = self.creation_times.searchsorted(by.floor("us"), side="right")
        return self.creation_times[known - 1] if known else None

    def written_after(self, time: pd.Timestamp) -> pd.Series:
        return self.messages["event_id"][times(self.messages, "created") > time]

    def is_imported_after(self, time: pd.Timestamp) -> bool:
        return bool((times(self.messages, "arrived") > time).all())

    def of_events(self, ids: Collection[str], columns: Collection[str] = COLUMNS) -> "Dataset":
        wanted = self.messages["event_id"].isin(ids)
        if wanted.all():
            return self
        messages = self.messages[wanted].reset_index(drop=True)
        return replace(self, loaded=replace(self.loaded, messages=messages, summary_times=self._summary_times))

    def whole(self, columns: Collection[str] = COLUMNS) -> "Dataset":
        return self

    def original(self, message: pd.DataFrame) -> Original | None:
        return find_text(self.loaded.items, message)

    @cached_property
    def feed(self) -> PublicFeed:
        return PublicFeed.of(self.messages, self._summary_times)

    @cached_property
    def _summary_times(self) -> pd.Series:
        if self.loaded.summary_times is not None:
            return self.loaded.summary_times
        return times(self.messages, "created")[is_summary(self.messages)].dropna()

    @cached_property
    def creation_times(self) -> pd.DatetimeIndex:
        """The sorted creation times of its messages, and of the public summaries of events that were not loaded."""
        created = pd.concat([times(self.messages, "created"), self.loaded.summary_times])
        return pd.DatetimeIndex(created.dropna()).sort_values()

    @property
    def has_dates(self) -> bool:
        return len(self.creation_times) > 0

    @cached_property
    def last_tca(self) -> pd.Timestamp | None:
        last = times(self.messages, "tca").max()
        return last if self.has_dates and pd.notna(last) else None

    @cached_property
    def finished(self) -> bool:
        return self.last_tca is None and is_finished_table(self.messages, self.loaded.outcomes)


@shared_cache(4)
def files_dataset(files: LoadedFiles, fleet: Fleet, default_radius_m: float | None) -> Dataset:
    """Return files as a dataset, with the fleet applied and without the slow 3D check."""
    names = files.files_read()
    data = Dataset(files, names[0] if len(names) == 1 else f"{len(names):,} files")
    return data.with_messages(apply_fleet(files.messages, fleet, default_radius_m))


with_all_checked = shared_cache(4)(Dataset.with_3d_checks)


@dataclass(frozen=True)
class WorkspaceReader:
    """Reads a workspace's messages with the settings that change them. `radius_m` replaces every message's radius."""

    store: Workspace
    fleet: Fleet
    default_radius_m: float | None
    radius_m: float | None = None

    def read(self, columns: Collection[str] = COLUMNS, **which: Any) -> Dataset:
        """Return some events, with their Pcs checked in 3D. `which` chooses them, as in `Workspace.load`."""
        stored = self.store.load(columns=columns, **which)
        messages = apply_fleet(with_chosen_radius(stored.messages, self.radius_m), self.fleet, self.default_radius_m)
        if needs_3d_check(messages).any() and not INPUT_COLUMNS.issubset(columns):
            del stored, messages
            return self.read({*columns, *INPUT_COLUMNS}, **which)
        loaded = LoadedFiles(with_3d_pc(messages), stored.outcomes, summary_times=stored.summary_times)
        return Dataset(loaded, _WORKSPACE)

    def whole(self, open_at: pd.Timestamp | None, columns: Collection[str]) -> Dataset:
        """Return the events that are not over at a time, or all. They are read again only after a change."""
        return _whole(self, self.store.messages_version(), open_at, frozenset(columns))

    def source(self, open_at: pd.Timestamp | None, now: pd.Timestamp) -> "StoredMessages":
        """Return the same events as a source, without reading their messages. It is one object until they change."""
        has_past = open_at is None or open_at < now.floor("D")
        return _stored_messages(self, self.store.messages_version(), open_at, has_past)


@dataclass(frozen=True, eq=False)
class StoredMessages(MessageSource):
    """A workspace's events that are not over at `open_at`, or all. Messages are read only when they are asked for."""

    reader: WorkspaceReader
    has_past: bool
    listed: EventList
    last_arrival: int
    open_at: pd.Timestamp | None = None

    name = _WORKSPACE
    events_a_batch = 4000

    @property
    def counts(self) -> MessageCounts:
        return self.listed.counts

    @property
    def cache_key(self) -> Hashable:
        # A view of the past has its own key, so that it does not push the live queue's events out of the cache.
        return self.reader, self.has_past

    @property
    def first_end(self) -> pd.Timestamp | None:
        return self.listed.first_end

    def versions(self, as_of: pd.Timestamp | None) -> pd.Series:
        later = self.reader.store.index.written_after(as_of or pd.Timestamp.max)
        return _versions(self.listed.events, later["event_id"], self.listed.feed_version + int(later["summary"].sum()))

    def newest_written(self, by: pd.Timestamp) -> pd.Timestamp | None:
        return self.reader.store.index.newest_written(by)

    def written_after(self, time: pd.Timestamp) -> pd.Series:
        ids = self.reader.store.index.written_after(time)["event_id"]
        return ids[self.listed.events.index.get_indexer(ids) >= 0]

    def is_imported_after(self, time: pd.Timestamp) -> bool:
        return not self.reader.store.index.any_arrived_by(time, self.open_at)

    def of_events(self, ids: Collection[str], columns: Collection[str] = COLUMNS) -> Dataset:
        return self.reader.read(columns, event_ids=ids)

    def whole(self, columns: Collection[str] = COLUMNS) -> Dataset:
        return self.reader.whole(self.open_at, columns)

    def original(self, message: pd.DataFrame) -> Original | None:
        return self.reader.store.original(int(message["stored_as"].iloc[0]))

    def past(self, until: pd.Timestamp, columns: Collection[str]) -> Dataset:
        return _gradable(self.reader, until, self.past_version(until), frozenset(columns))

    def past_version(self, until: pd.Timestamp) -> Hashable:
        return self.reader.store.index.gradable_version(until)

    def current_ids(self, rows: pd.DataFrame) -> list[str | None]:
        return self.reader.store.events_of(rows["stored_as"].astype(int).tolist())


def _versions(events: pd.DataFrame, hidden: pd.Series, feed_version: int) -> pd.Series:
    """Return by event id a hash of its stored version, and of how many of its messages the clock hides.

    A public summary lapses when the feed goes on without it, so an event with summaries also changes with the feed.
    """
    parts = events[["version"]].assign(
        hidden=hidden.value_counts().reindex(events.index, fill_value=0),
        feed=np.where(events["has_summaries"], feed_version, 0),
    )
    return pd.util.hash_pandas_object(parts, index=False)


# In these three, `version` is only a key: it makes the cache read the store again after a change.


@shared_cache(3)
def _stored_messages(
    reader: WorkspaceReader, version: object, open_at: pd.Timestamp | None, has_past: bool
) -> StoredMessages:
    listed = reader.store.index.listed(open_at)
    return StoredMessages(reader, has_past, listed, listed.last_arrival, open_at)


@shared_cache(2)
def _whole(reader: WorkspaceReader, version: object, open_at: pd.Timestamp | None, columns: frozenset[str]) -> Dataset:
    return reader.read(columns, open_at=open_at)


@shared_cache(1)
def _gradable(reader: WorkspaceReader, until: pd.Timestamp, version: object, columns: frozenset[str]) -> Dataset:
    return reader.read(columns, event_ids=reader.store.index.gradable(until))
