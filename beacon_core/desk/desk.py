"""One user, one store, one clock. Work on a queue goes on from here, in board.py."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from beacon_core import paths
from beacon_core.desk import datasets, file_decisions
from beacon_core.desk.clock import Clock
from beacon_core.desk.datasets import WORKSPACE_SCOPE, DataKind, Dataset, Traffic
from beacon_core.desk.imports.importing import ImportOptions, ImportReport, import_files
from beacon_core.desk.imports.rereading import read_again_if_outdated
from beacon_core.desk.loading import Loaded, find_text
from beacon_core.desk.stored_traffic import WorkspaceReader, stored_traffic
from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.events.fleet import Fleet
from beacon_core.model.labels import Labelled
from beacon_core.model.question import Question
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.headings import Choice, HeadingChoices
from beacon_core.schema import COLUMNS, times
from beacon_core.simulation.demo import DEMO_CLOCK, demo_source
from beacon_core.store.decisions import KeptReport
from beacon_core.store.messages import Original, update_checks
from beacon_core.store.workspace import Workspace
from beacon_core.triage.alarms import Alarm, import_alarms
from beacon_core.triage.changes import HandedOver, Period
from beacon_core.triage.decisions import Status
from beacon_core.triage.failures import PULLS_JUDGED_OVER, failure_alarms, pull_failures
from beacon_core.triage.handover import DEFAULT_PERIOD
from beacon_core.triage.settings import Settings

MAX_NAME, MAX_NOTE = 100, 2000


@dataclass(frozen=True)
class Desk:
    """`guard` is called before every change, and raises if the user may not make one at that moment."""

    store: Workspace
    clock: Clock
    settings: Settings
    user: str = field(default="", compare=False)
    guard: Callable[[], None] = field(default=lambda: None, compare=False)

    def now(self, kind: DataKind = DataKind.WORKSPACE) -> pd.Timestamp:
        """The demo has a moment of its own, until the clock is set."""
        return DEMO_CLOCK if kind is DataKind.DEMO and self.clock.set_to is None else self.clock.now()

    def files(self, loaded: Loaded) -> Dataset:
        """Return files as a dataset with the fleet applied, without the 3D check, which training does not need."""
        return datasets.files_dataset(loaded, self.settings.fleet, self.settings.default_radius_m)

    def workspace(
        self, open_at: pd.Timestamp | None = None, *, columns: Collection[str] = COLUMNS, radius_m: float | None = None
    ) -> Dataset:
        """Every event, or at least those that are not over at that time."""
        return replace(self.reading, radius_m=radius_m).whole(open_at and open_at.floor("D"), columns)

    def stored_traffic(self, open_at: pd.Timestamp | None = None) -> Traffic:
        """Return the same events without reading their messages, which is how a live queue needs them."""
        return stored_traffic(self.reading, open_at and open_at.floor("D"), self.now())

    @property
    def reading(self) -> WorkspaceReader:
        return WorkspaceReader(self.store, self.settings.fleet, self.settings.default_radius_m)

    def original(self, data: Traffic, message: pd.DataFrame) -> Original | None:
        """`message` is one row of the data."""
        if data.kind is DataKind.WORKSPACE:
            return self.store.original(int(message["stored_as"].iloc[0]))
        items = [demo_source(message["event_id"].iloc[0])] if data.kind is DataKind.DEMO else data.whole().loaded.items
        found = find_text(items, message)
        return None if found is None else Original(None, None, *found)

    def decisions(self, data: Traffic, open_at: pd.Timestamp | None = None) -> pd.DataFrame:
        """Oldest first. `open_at` spares a workspace those on its events that were over by then."""
        if data.kind is DataKind.FILES:
            return file_decisions.decisions_on(data.whole(), self.store)
        return self.store.decisions.read(data.scope, open_at=open_at if data.kind is DataKind.WORKSPACE else None)

    def events_a_day(self, data: Traffic) -> int | None:
        """Return how many events a day the data has, from its first TCA to its last. None if it has no dates."""
        if data.kind is DataKind.WORKSPACE:
            tcas = self.store.ends_of_events()
        else:
            messages = data.whole().messages
            tcas = times(messages, "tca").groupby(messages["event_id"]).first().dropna()
        return (
            max(round(len(tcas) / max((tcas.max() - tcas.min()) / pd.Timedelta(days=1), 1)), 1) if len(tcas) else None
        )

    def manoeuvred(self, data: Traffic) -> frozenset[str]:
        decisions = self.decisions(data)
        return frozenset(decisions["event_id"][decisions["status"] == Status.MANOEUVRED])

    def labelled(self, data: Dataset, question: Question, threshold: float, *, with_decisions: bool = True) -> Labelled:
        """How each event that is over ended. What a manoeuvred one would have come to is unknown."""
        return data.labelled(question, threshold, self.manoeuvred(data) if with_decisions else (), self.clock.real())

    def period(self, data: Traffic | None, since: pd.Timestamp | None = None) -> Period:
        """Up to now: from a chosen time, else the last handover, else a day back. No data means the workspace."""
        now = self.now(DataKind.WORKSPACE if data is None else data.kind)
        handed = self.store.decisions.last_handover(self._scopes(data), now if since is None else since)
        if handed is not None and since in (None, handed.at):
            return Period(handed.at, now, handed)
        return Period(now - DEFAULT_PERIOD if since is None else since, now)

    def accept_handover(self, data: Traffic, handed: HandedOver) -> None:
        self.guard()
        self.store.decisions.accept_handover(self._scopes(data), handed.at, self.signature())

    def reports(self, data: Traffic) -> list[KeptReport]:
        """Return the handovers that were kept, newest first."""
        return self.store.decisions.reports(self._scopes(data))

    def signature(self, note: str = "") -> str:
        """The user's name, for something that they are about to record with that note."""
        if not self.user.strip():
            raise BeaconError("Give your name, so that the next shift knows whom to ask.")
        if len(self.user) > MAX_NAME or len(note) > MAX_NOTE:
            raise BeaconError(f"A name has at most {MAX_NAME} characters and a note {MAX_NOTE:,}.")
        return self.user.strip()

    def _scopes(self, data: Traffic | None) -> tuple[str, ...]:
        if data is not None and data.kind is DataKind.FILES:
            return file_decisions.scopes_of(data.whole(), self.store)
        return (WORKSPACE_SCOPE if data is None else data.scope,)

    def choices(self, given: Choice = ()) -> HeadingChoices:
        """How to read tables under the user's own headings."""
        return HeadingChoices(given, self.settings.headings)

    def remember_headings(self, choice: Choice) -> None:
        self.guard()
        self.store.settings.set_headings(choice, remembered=True)

    def forget_headings(self, choice: Choice) -> None:
        self.guard()
        self.store.settings.set_headings(choice, remembered=False)

    def import_files(self, items: Sequence[Path | Source], options: ImportOptions | None = None) -> ImportReport:
        self.guard()
        options = options or ImportOptions()
        options = replace(options, choices=self.choices(options.choices.given))
        return import_files(self.store, items, options, self.clock)

    def import_alarms(self) -> list[Alarm]:
        return import_alarms(list(self.store.revision().imports))

    def watcher_alarms(self) -> list[Alarm]:
        """Return the alarms for the watcher's work that keeps failing."""
        now = self.clock.real()
        pulls = self.store.pulls.since(now - PULLS_JUDGED_OVER)
        return failure_alarms(pull_failures(pulls) + self.store.failures.read(), now)

    def acknowledge_imports(self, numbers: Collection[int] | None = None) -> int:
        """Clear the alarm of those imports, or of all. Returns how many had one."""
        self.guard()
        alarming = [number for number in self.store.revision().imports if numbers is None or number in numbers]
        self.store.imports.acknowledge(alarming, self.clock.real())
        return len(alarming)

    def undo_import(self, number: int) -> int:
        self.guard()
        return self.store.imports.undo(number, self.clock.real())

    def change_settings(self, seen: Mapping[str, Any] | None = None, **changes: Any) -> None:
        """Save changed settings, unless they are no longer as `seen`. The fleet and headings have their own methods."""
        self.guard()
        self.store.settings.change(changes, seen or {})
        if "default_radius_m" in changes:
            update_checks(self.store.path, radius_changed=True)

    def save_fleet(self, fleet: Fleet, seen: Fleet | None = None) -> None:
        self.guard()
        self.store.settings.save_fleet(fleet, seen)
        update_checks(self.store.path, radius_changed=True)


def open_desk(clock: Clock | None = None, progress: Progress = no_progress) -> Desk:
    """Open the user's own workspace, after reading again any messages that an older reader read."""
    store = own_workspace()
    read_again_if_outdated(store, progress)
    return Desk(store, clock or Clock(), store.settings.read())


def own_workspace() -> Workspace:
    return Workspace(paths.workspace_file())
