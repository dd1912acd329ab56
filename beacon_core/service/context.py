"""The context of every use case: a workspace, a clock, the settings and the user.

There are three kinds. The team's workspace holds imported messages. The demo is a second workspace, with its own
settings and clock. A preview shows some files under the team's settings, and has no workspace to write to.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from beacon_core import paths
from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.events.fleet import Fleet
from beacon_core.model.labels import Labelled, label_for
from beacon_core.model.target import PredictionTarget
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.description import Description, Descriptions
from beacon_core.schema import COLUMNS, times
from beacon_core.service.clock import Clock
from beacon_core.service.demo import demo_messages, demo_store
from beacon_core.service.imports.importing import ImportOptions, ImportReport, import_files
from beacon_core.service.imports.rereading import read_again_if_outdated
from beacon_core.service.loading import LoadedFiles
from beacon_core.service.sources import Dataset, MessageSource, WorkspaceReader, files_dataset, with_all_checked
from beacon_core.simulation.demo import DEMO_CLOCK
from beacon_core.store.decisions import DEMO_SCOPE
from beacon_core.store.imports import Undone
from beacon_core.store.messages import update_checks
from beacon_core.store.workspace import Workspace
from beacon_core.triage.alarms import Alarm, failure_alarms, feed_alarms, import_alarms
from beacon_core.triage.decisions import Status
from beacon_core.triage.handover import DEFAULT_PERIOD, HandoverRecord, Period
from beacon_core.triage.settings import Settings

MAX_NAME, MAX_NOTE = 100, 2000
ONLY_A_PREVIEW = "These files are only a preview. Add them to the workspace to decide on them."
# An empty file reads as a workspace that holds nothing.
_NO_WORKSPACE = Workspace(Path(os.devnull))
_RECENT_DAYS = 21


@dataclass(frozen=True)
class Context:
    """What a use case works with.

    `guard` is called before every change, and raises if the user may not make one. Only a preview has `files`.
    """

    store: Workspace
    clock: Clock
    settings: Settings
    user: str = field(default="", compare=False)
    guard: Callable[[], None] = field(default=lambda: None, compare=False)
    files: LoadedFiles | None = None

    @property
    def is_preview(self) -> bool:
        return self.files is not None

    @property
    def is_demo(self) -> bool:
        return self.store.scope == DEMO_SCOPE

    @property
    def is_team(self) -> bool:
        return not (self.is_preview or self.is_demo)

    @property
    def owner(self) -> str:
        """Whose settings these are, for a button's label."""
        return "the demo" if self.is_demo else "the team"

    def now(self) -> pd.Timestamp:
        return self.clock.now()

    def source(self, open_at: pd.Timestamp | None = None, radius_m: float | None = None) -> MessageSource:
        """Return its messages, ready for a queue. A workspace leaves out events that ended before `open_at`'s day."""
        if self.is_team:
            return replace(self._reader, radius_m=radius_m).source(open_at and open_at.floor("D"), self.now())
        return self.dataset() if self.is_demo else with_all_checked(self.dataset())

    def dataset(self, columns: Collection[str] = COLUMNS, radius_m: float | None = None) -> Dataset:
        """Return all its messages in memory. A preview's are not yet checked in 3D.

        `columns` and `radius_m` apply only to the team's workspace. For files, they were chosen on loading.
        """
        if self.files is not None:
            return files_dataset(self.files, self.settings.fleet, self.settings.default_radius_m)
        if self.is_demo:
            return demo_messages(self.settings.fleet)
        return replace(self._reader, radius_m=radius_m).whole(None, columns)

    @property
    def _reader(self) -> WorkspaceReader:
        return WorkspaceReader(self.store, self.settings.fleet, self.settings.default_radius_m)

    def events_a_day(self) -> int | None:
        """Return how many events a usual day has, among the latest days that have any. None if there are no dates.

        It is the median. A day that has under a fifth as many as a typical event's day is left out, since it has only a
        stray message, or is only partly known.
        """
        if self.is_team:
            tcas = self.store.ends_of_dated_events()
        else:
            messages = self.dataset().messages
            tcas = times(messages, "tca").groupby(messages["event_id"]).first().dropna()
        by_day = tcas.dt.floor("D").value_counts().sort_index().tail(_RECENT_DAYS)
        return round(by_day[by_day >= by_day.repeat(by_day).median() / 5].median()) if len(by_day) else None

    def manoeuvred(self) -> frozenset[str]:
        """Return the ids of the events that were ever marked manoeuvred."""
        decisions = self.store.decisions.read()
        return frozenset(decisions["event_id"][decisions["status"] == Status.MANOEUVRED])

    def labelled(self, data: Dataset, target: PredictionTarget, threshold: float) -> Labelled:
        """Return the messages with how each event ended. A manoeuvred event gets no label: its outcome is unknown."""
        outcomes, now = data.loaded.outcomes, self.clock.real()
        return label_for(target, data.messages, outcomes, threshold, manoeuvred=self.manoeuvred(), now=now)

    def period(self, since: pd.Timestamp | None = None) -> Period:
        """Return the period of a handover that ends now: from `since`, else the last handover, else a day back."""
        now = self.now()
        handed = self.store.decisions.last_handover(now if since is None else since)
        if handed is not None and since in (None, handed.at):
            return Period(handed.at, now, handed)
        return Period(now - DEFAULT_PERIOD if since is None else since, now)

    def accept_handover(self, handed: HandoverRecord) -> None:
        self.guard()
        self.store.decisions.accept_handover(handed.at, self.signature())

    def signature(self, note: str = "") -> str:
        """Return the user's name, to record with a note. It raises if there is no name, or if either is too long."""
        if not self.user.strip():
            raise BeaconError(
                "Give your name, so that the next shift knows whom to ask. In the app it is in the sidebar."
            )
        if len(self.user) > MAX_NAME or len(note) > MAX_NOTE:
            raise BeaconError(f"A name has at most {MAX_NAME} characters and a note {MAX_NOTE:,}.")
        return self.user.strip()

    def set_headings(self, description: Description, *, remembered: bool) -> None:
        """Remember or forget how the tables with some headings are written."""
        self.guard()
        self.store.settings.set_headings(description, remembered=remembered)

    def import_files(self, items: Sequence[Path | Source], options: ImportOptions | None = None) -> ImportReport:
        """Add files to the workspace, and remember any description given. A bad file is skipped and reported."""
        self.guard()
        options = options or ImportOptions()
        descriptions = Descriptions(options.descriptions.given, self.settings.headings)
        report = import_files(self.store, items, replace(options, descriptions=descriptions), self.clock)
        for description in report.described:
            self.set_headings(description, remembered=True)
        return report

    def import_alarms(self) -> list[Alarm]:
        """Return the alarm for imports that failed or skipped something, if nobody has acknowledged them."""
        return import_alarms(self.store.imports.alarming())

    def feed_alarms(self, now: pd.Timestamp) -> list[Alarm]:
        """Return the alarm for a feed that was quiet, or had not been looked at, at a time."""
        return feed_alarms(self.store.feed_state(now), now)

    def watcher_alarms(self) -> list[Alarm]:
        """Return the alarms for the watcher's work that keeps failing."""
        now = self.clock.real()
        return failure_alarms(self.store.pulls.failures(now) + self.store.failures.read(), now)

    def acknowledge_imports(self, numbers: Collection[int] | None = None) -> int:
        """Clear the alarm of those imports, or of all, and return how many had one."""
        self.guard()
        alarming = [number for number in self.store.imports.alarming() if numbers is None or number in numbers]
        self.store.imports.acknowledge(alarming, self.clock.real())
        return len(alarming)

    def undo_import(self, number: int) -> Undone:
        """Undo an import, and return what that changed. A description that it replaced is remembered again."""
        self.guard()
        undone = self.store.imports.undo(number, self.clock.real())
        for own, earlier in self.store.imports.descriptions_replaced(number):
            if own in self.store.settings.read().headings:
                self.set_headings(earlier, remembered=True)
        return undone

    def change_settings(self, seen: Mapping[str, Any] | None = None, **changes: Any) -> None:
        """Save some settings. It raises if a colleague has changed one of them from its value in `seen`."""
        self.guard()
        self.store.settings.change(changes, seen or {})
        if "default_radius_m" in changes:
            update_checks(self.store.path, radius_changed=True)

    def save_fleet(self, fleet: Fleet, seen: Fleet | None = None) -> None:
        """Replace the fleet list. It raises if a colleague has changed it from `seen`."""
        self.guard()
        self.store.settings.save_fleet(fleet, seen)
        update_checks(self.store.path, radius_changed=True)

    def reset_demo(self) -> None:
        """Delete the demo's decisions, notes, handovers and settings."""
        self.guard()
        demo_store().clear()


def team_store() -> Workspace:
    return Workspace(paths.workspace_file())


def open_workspace(clock: Clock | None = None, progress: Progress = no_progress) -> Context:
    """Open the team's workspace, after reading again any messages that an older reader read."""
    store = team_store()
    read_again_if_outdated(store, progress)
    return Context(store, clock or Clock(), store.settings.read())


def open_demo(clock: Clock | None = None) -> Context:
    """Open the demo. Its clock stands still at the demo's own moment, unless the user sets it."""
    store = demo_store()
    if not store.path.exists():
        store.decisions.copy_from(team_store().path)  # up to format 3, the team's workspace held the demo's decisions
    return Context(store, replace(clock or Clock(), default=DEMO_CLOCK), store.settings.read())


def open_preview(files: LoadedFiles, settings: Settings, clock: Clock | None = None) -> Context:
    """Open some files to look at. Nothing can be decided or saved."""
    return Context(_NO_WORKSPACE, clock or Clock(), settings, guard=_refuse_changes, files=files)


def restore_workspace(backup: Path, clock: Clock) -> Path | None:
    """Put a backup in the place of the team's workspace, and return where the replaced one is kept."""
    kept = team_store().restore(backup, clock.real())
    demo_store().decisions.copy_from(team_store().path)
    return kept


def _refuse_changes() -> None:
    raise BeaconError(ONLY_A_PREVIEW)
