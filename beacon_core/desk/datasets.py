"""The three things that can lie on the desk: some files, the workspace, or the demo."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property

import pandas as pd

from beacon_core.desk.caching import shared_cache
from beacon_core.model.labels import Labelled, is_finished_table, label_for
from beacon_core.model.question import Question
from beacon_core.model.silence import PublicFeed
from beacon_core.readers.fleet import Fleet, with_fleet
from beacon_core.readers.geometry import with_other_side
from beacon_core.readers.load import Loaded
from beacon_core.readers.pc_3d import INPUT_COLUMNS, is_unchecked, with_3d_pc
from beacon_core.schema import is_simulated, is_summary, sort_messages, times
from beacon_core.simulation.demo import demo_traffic, traffic_before_the_demo
from beacon_core.store.workspace import Workspace
from beacon_core.triage.history import Moment, could_stand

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
    return Dataset(DataKind.DEMO, demo_traffic())


@cache
def demo_with_past() -> Dataset:
    loaded = demo_dataset().loaded
    messages = pd.concat([traffic_before_the_demo(), loaded.messages], ignore_index=True)
    return Dataset(DataKind.DEMO, replace(loaded, messages=sort_messages(messages)))


@shared_cache(4)
def files_dataset(loaded: Loaded, fleet: Fleet, default_radius_m: float | None) -> Dataset:
    return Dataset(DataKind.FILES, as_ours(loaded, fleet, default_radius_m))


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
    """`revision` stands for the store's content, so that it is read again only when that changes."""
    loaded, last_arrival = store.load(open_at=open_at, columns=columns, radius_m=radius_m)
    loaded = as_ours(loaded, fleet, default_radius_m)
    if is_unchecked(loaded.messages).any() and not columns >= PC_3D_COLUMNS:
        del loaded
        return workspace_dataset(store, revision, open_at, columns | PC_3D_COLUMNS, radius_m, fleet, default_radius_m)
    return Dataset(DataKind.WORKSPACE, replace(loaded, messages=with_3d_pc(loaded.messages)), last_arrival)


@shared_cache(4)
def checked(data: Dataset, moment: Moment | None = None) -> Dataset:
    """With the 3D Pc of every doubtful message, or for a one-off queue only of those that could stand at its moment."""
    if not is_unchecked(data.messages).any():
        return data
    wanted = True if moment is None else could_stand(data.messages, moment)
    return replace(data, loaded=replace(data.loaded, messages=with_3d_pc(data.messages, wanted)))


def as_ours(loaded: Loaded, fleet: Fleet, default_radius_m: float | None) -> Loaded:
    return replace(loaded, messages=with_fleet(loaded.messages, fleet, default_radius_m))
