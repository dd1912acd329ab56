"""The three things that can lie on the desk: some files, the workspace, or the demo."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from beacon_core import paths
from beacon_core.desk.loading import Loaded
from beacon_core.desk.work import shared_cache
from beacon_core.events.fleet import Fleet, apply_fleet
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.events.silence import PublicFeed
from beacon_core.model.labels import Labelled, is_finished_table, label_for
from beacon_core.model.question import Question
from beacon_core.readers.notes import FileNote, FileStatus
from beacon_core.schema import COLUMNS, is_simulated, is_summary, sort_messages, times
from beacon_core.simulation.demo import demo_traffic, is_before_the_demo, traffic_before_the_demo
from beacon_core.store.index import Census
from beacon_core.words import counted

WORKSPACE_SCOPE, DEMO_SCOPE = "workspace", "demo"


class DataKind(StrEnum):
    FILES = "Files"
    WORKSPACE = "Workspace"
    DEMO = "Demo"


class Traffic(ABC):
    """Events as a queue needs them: what they are like, which have changed, and the messages of any of them.

    One never changes, so caches go by the object itself.
    """

    kind: DataKind
    # So many are scored together, which bounds the memory that it takes.
    events_a_batch: ClassVar[int] = 20_000

    @property
    @abstractmethod
    def census(self) -> Census: ...

    @property
    @abstractmethod
    def lineage(self) -> Hashable:
        """What it shares with the other states of the same traffic. Only their stamps can be compared."""

    @abstractmethod
    def stamps(self, as_of: pd.Timestamp | None) -> pd.Series:
        """Return by event id a number that changes whenever the event may look different at a time."""

    @abstractmethod
    def newest_written(self, by: pd.Timestamp) -> pd.Timestamp | None:
        """Return when the last message before a time was written, of all that can change a score."""

    @abstractmethod
    def written_after(self, time: pd.Timestamp) -> pd.Series:
        """Return the event id of each message that is dated after a time."""

    @abstractmethod
    def of_events(self, ids: Collection[str], columns: Collection[str] = COLUMNS) -> "Dataset":
        """Return the messages of some events, with at least those columns."""

    @abstractmethod
    def whole(self, columns: Collection[str] = COLUMNS) -> "Dataset":
        """Return the messages of all its events, with at least those columns."""

    @property
    def first_end(self) -> pd.Timestamp | None:
        """When the first of a workspace's events is over."""
        return None

    @property
    def scope(self) -> str:
        """What decisions on it are filed under."""
        return DEMO_SCOPE if self.kind is DataKind.DEMO else WORKSPACE_SCOPE

    @property
    def name(self) -> str:
        return "demo traffic" if self.kind is DataKind.DEMO else "the workspace"

    @property
    def finished(self) -> bool:
        """Whether these are undated files whose latest messages are the answers."""
        return False

    @property
    def simulated(self) -> bool:
        return 0 < self.census.simulated == self.census.messages

    @property
    def words(self) -> str:
        nature = "simulated" if self.simulated else "partly simulated" if self.census.simulated else "real"
        return f"{self.name} ({nature})" if self.census.messages else self.name

    @property
    def questions(self) -> tuple[Question, ...]:
        """What can be asked of its messages."""
        if not self.census.summaries:
            return (Question.FINAL_RISK,)
        return (Question.STILL_RED,) if self.census.summaries == self.census.messages else tuple(Question)


def stamps_of(events: pd.DataFrame, hidden: pd.Series, feed_version: int) -> pd.Series:
    """Return one number for each event's version and its `hidden` messages. Silence ties summaries to the feed."""
    parts = events[["version"]].assign(
        hidden=hidden.value_counts().reindex(events.index, fill_value=0),
        feed=np.where(events["has_summaries"], feed_version, 0),
    )
    return pd.util.hash_pandas_object(parts, index=False)


@dataclass(frozen=True, eq=False)
class Dataset(Traffic):
    """Traffic whose messages are all in memory. `last_arrival` is 0 outside the workspace."""

    kind: DataKind
    loaded: Loaded
    last_arrival: int = 0

    @property
    def messages(self) -> pd.DataFrame:
        return self.loaded.messages

    @cached_property
    def census(self) -> Census:
        return Census(len(self.messages), int(is_summary(self.messages).sum()), int(is_simulated(self.messages).sum()))

    @property
    def lineage(self) -> Hashable:
        return self

    def stamps(self, as_of: pd.Timestamp | None) -> pd.Series:
        has_summaries = pd.Series(is_summary(self.messages)).groupby(self.messages["event_id"], sort=False).any()
        events = has_summaries.to_frame("has_summaries").assign(version=0)
        hidden = self.messages["event_id"][:0] if as_of is None else self.written_after(as_of)
        return stamps_of(events, hidden, len(self.feed.until(as_of).written_s))

    def newest_written(self, by: pd.Timestamp) -> pd.Timestamp | None:
        known = self.creation_times.searchsorted(by.floor("us"), side="right")
        return self.creation_times[known - 1] if known else None

    def written_after(self, time: pd.Timestamp) -> pd.Series:
        return self.messages["event_id"][times(self.messages, "created") > time]

    def of_events(self, ids: Collection[str], columns: Collection[str] = COLUMNS) -> "Dataset":
        wanted = self.messages["event_id"].isin(ids)
        if wanted.all():
            return self
        messages = self.messages[wanted].reset_index(drop=True)
        return replace(self, loaded=replace(self.loaded, messages=messages, summary_times=self._summary_times))

    def whole(self, columns: Collection[str] = COLUMNS) -> "Dataset":
        return self

    @cached_property
    def first_end(self) -> pd.Timestamp | None:
        first = times(self.messages, "ends").min()
        return first if pd.notna(first) else None

    @cached_property
    def scope(self) -> str:
        """For files it is the same wherever those messages are opened from."""
        if self.kind is not DataKind.FILES:
            return super().scope
        digest = hashlib.blake2b("\n".join(self.messages["event_id"].unique()).encode(), digest_size=8)
        digest.update((self.messages["time_to_tca"].to_numpy() * 1e6).round().astype("<i8").tobytes())
        return f"files:{digest.hexdigest()}"

    @property
    def name(self) -> str:
        if self.kind is not DataKind.FILES:
            return super().name
        files = self.loaded.files_read()
        return files[0] if len(files) == 1 else f"{len(files):,} files"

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
        """Of all that can change a score, which includes the summaries of events that were not loaded."""
        created = pd.concat([times(self.messages, "created"), self.loaded.summary_times])
        return pd.DatetimeIndex(created.dropna()).sort_values()

    @cached_property
    def last_tca(self) -> pd.Timestamp | None:
        last = times(self.messages, "tca").max()
        return last if len(self.creation_times) and pd.notna(last) else None

    @cached_property
    def finished(self) -> bool:
        undated_files = self.kind is DataKind.FILES and self.last_tca is None
        return undated_files and is_finished_table(self.messages, self.loaded.outcomes)

    def labelled(
        self, question: Question, threshold: float, manoeuvred: Collection[str], until: pd.Timestamp
    ) -> Labelled:
        return label_for(question, self.messages, self.loaded.outcomes, threshold, manoeuvred=manoeuvred, now=until)


@cache
def demo_dataset() -> Dataset:
    messages = demo_traffic()
    note = FileNote(paths.DEMO_TRAFFIC.name, FileStatus.READ, counted(len(messages), "message"))
    return Dataset(DataKind.DEMO, Loaded(messages, notes=(note,)))


@cache
def demo_with_past() -> Dataset:
    loaded = demo_dataset().loaded
    messages = pd.concat([traffic_before_the_demo(), loaded.messages], ignore_index=True)
    return Dataset(DataKind.DEMO, replace(loaded, messages=sort_messages(messages)))


@shared_cache(2)
def demo_with_event(event_id: str) -> Dataset:
    """Return the demo, with that event added if it is one of the past before it."""
    if not is_before_the_demo(event_id):
        return demo_dataset()
    earlier = with_3d_checks(demo_with_past().of_events([event_id])).messages
    messages = sort_messages(pd.concat([earlier, demo_dataset().messages], ignore_index=True))
    return Dataset(DataKind.DEMO, replace(demo_dataset().loaded, messages=messages))


@shared_cache(4)
def files_dataset(loaded: Loaded, fleet: Fleet, default_radius_m: float | None) -> Dataset:
    return Dataset(DataKind.FILES, replace(loaded, messages=apply_fleet(loaded.messages, fleet, default_radius_m)))


def with_3d_checks(data: Dataset, wanted: np.ndarray | bool = True) -> Dataset:
    """Return the dataset with the 3D Pc of each wanted message whose 2D Pc is doubtful."""
    return replace(data, loaded=replace(data.loaded, messages=with_3d_pc(data.messages, wanted)))


checked_files = shared_cache(4)(with_3d_checks)
