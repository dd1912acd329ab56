"""The three things that can lie on the desk: some files, the workspace, or the demo."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property

import numpy as np
import pandas as pd

from beacon_core import paths
from beacon_core.desk.loading import Loaded
from beacon_core.desk.work import shared_cache
from beacon_core.events.fleet import Fleet, apply_fleet
from beacon_core.events.geometry import with_other_side
from beacon_core.events.own_pc import with_chosen_radius
from beacon_core.events.pc_3d import INPUT_COLUMNS, is_unchecked, with_3d_pc
from beacon_core.events.silence import PublicFeed
from beacon_core.model.labels import Labelled, is_finished_table, label_for
from beacon_core.model.question import Question
from beacon_core.readers.notes import FileNote, FileStatus
from beacon_core.schema import is_simulated, is_summary, sort_messages, times
from beacon_core.simulation.demo import demo_traffic, traffic_before_the_demo
from beacon_core.store.workspace import HeldEvents, Workspace
from beacon_core.words import counted

PC_3D_COLUMNS = with_other_side(set(INPUT_COLUMNS))
WORKSPACE_SCOPE, DEMO_SCOPE = "workspace", "demo"


class DataKind(StrEnum):
    FILES = "Files"
    WORKSPACE = "Workspace"
    DEMO = "Demo"


@dataclass(frozen=True, eq=False)
class Dataset:
    """It never changes, so caches go by the object itself. `last_arrival` is 0 outside the workspace."""

    kind: DataKind
    loaded: Loaded
    last_arrival: int = 0

    @property
    def messages(self) -> pd.DataFrame:
        return self.loaded.messages

    @cached_property
    def scope(self) -> str:
        """What decisions on it are filed under. For files it is the same wherever those messages are opened from."""
        if self.kind is not DataKind.FILES:
            return DEMO_SCOPE if self.kind is DataKind.DEMO else WORKSPACE_SCOPE
        digest = hashlib.blake2b("\n".join(self.messages["event_id"].unique()).encode(), digest_size=8)
        digest.update((self.messages["time_to_tca"].to_numpy() * 1e6).round().astype("<i8").tobytes())
        return f"files:{digest.hexdigest()}"

    @cached_property
    def simulated(self) -> bool:
        return bool(len(self.messages) and is_simulated(self.messages).all())

    @cached_property
    def words(self) -> str:
        files = self.loaded.files_read()
        name = {
            DataKind.DEMO: "demo traffic",
            DataKind.WORKSPACE: "the workspace",
            DataKind.FILES: files[0] if len(files) == 1 else f"{len(files):,} files",
        }[self.kind]
        if self.messages.empty:
            return name
        nature = "simulated" if self.simulated else "partly simulated" if is_simulated(self.messages).any() else "real"
        return f"{name} ({nature})"

    @cached_property
    def questions(self) -> tuple[Question, ...]:
        """What can be asked of these messages."""
        summary = is_summary(self.messages)
        if not summary.any():
            return (Question.FINAL_RISK,)
        return (Question.STILL_RED,) if summary.all() else tuple(Question)

    @cached_property
    def feed(self) -> PublicFeed:
        return PublicFeed.of(self.messages, self.loaded.summary_times)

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
        """Whether these are undated files whose latest messages are the answers."""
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


@shared_cache(4)
def files_dataset(loaded: Loaded, fleet: Fleet, default_radius_m: float | None) -> Dataset:
    return Dataset(DataKind.FILES, replace(loaded, messages=apply_fleet(loaded.messages, fleet, default_radius_m)))


def held_dataset(
    held: HeldEvents, fleet: Fleet, default_radius_m: float | None, radius_m: float | None = None
) -> Dataset:
    """Return events of the workspace as a dataset. `radius_m` replaces every message's own."""
    messages = apply_fleet(with_chosen_radius(held.messages, radius_m), fleet, default_radius_m)
    return Dataset(
        DataKind.WORKSPACE, Loaded(messages, held.outcomes, summary_times=held.summary_times), held.last_arrival
    )


@shared_cache(3)
def workspace_dataset(
    store: Workspace,
    revision: int | None,
    open_at: pd.Timestamp | None,
    columns: frozenset[str],
    radius_m: float | None,
    fleet: Fleet,
    default_radius_m: float | None,
) -> Dataset:
    """Read the workspace. `revision` stands for its content, so that it is read again only when that changes."""
    data = held_dataset(store.load(open_at=open_at, columns=columns), fleet, default_radius_m, radius_m)
    if is_unchecked(data.messages).any() and not columns >= PC_3D_COLUMNS:
        del data
        return workspace_dataset(store, revision, open_at, columns | PC_3D_COLUMNS, radius_m, fleet, default_radius_m)
    return with_3d_checks(data)


def with_3d_checks(data: Dataset, wanted: np.ndarray | bool = True) -> Dataset:
    """Return the dataset with the 3D Pc of each wanted message whose 2D Pc is doubtful."""
    return replace(data, loaded=replace(data.loaded, messages=with_3d_pc(data.messages, wanted)))


checked_files = shared_cache(4)(with_3d_checks)
