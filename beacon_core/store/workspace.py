"""The analyst's own store. Each method is one transaction, and only a write creates the file."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.assembly import assemble
from beacon_core.readers.load import Loaded
from beacon_core.readers.notes import FileNote
from beacon_core.readers.outcomes import one_an_event
from beacon_core.schema import COLUMNS
from beacon_core.store import connection, decisions, imports
from beacon_core.store.checks import update_checks
from beacon_core.store.connection import transaction
from beacon_core.store.decisions import HandedOver
from beacon_core.store.imports import ImportRecord
from beacon_core.store.intake import Intake, open_intake
from beacon_core.store.messages import Original, read_original, read_received, read_summary_times
from beacon_core.store.outcomes import read_outcomes
from beacon_core.store.rows import as_time, fill_scratch, microseconds, scalar
from beacon_core.triage.settings import Settings


@dataclass(frozen=True)
class Revision:
    """Equal as long as nothing has happened. `messages` is None while there are none."""

    messages: int | None
    decisions: tuple
    imports: tuple


@dataclass(frozen=True)
class Contents:
    messages: int
    events: int
    past_events: int


@dataclass(frozen=True)
class StoredEvent:
    event_id: str
    ends: pd.Timestamp | None


@dataclass(frozen=True)
class Workspace:
    path: Path

    def revision(self) -> Revision:
        with transaction(self.path) as db:
            return Revision(
                scalar(db, "SELECT token FROM revision WHERE EXISTS (SELECT 1 FROM events WHERE ends NOTNULL)"),
                db.execute("SELECT id, recorded_at FROM decisions ORDER BY id DESC").fetchone() or (),
                tuple(record.number for record in imports.list_imports(db, self.path, only_alarming=True)),
            )

    def contents(self, now: pd.Timestamp) -> Contents:
        with transaction(self.path) as db:
            query = "SELECT total(messages), count(*), total(ends < ?) FROM events WHERE messages"
            return Contents(*map(int, db.execute(query, (microseconds(now),)).fetchone()))

    def last_fresh(self, by: pd.Timestamp) -> pd.Timestamp | None:
        """The latest moment, up to that one, at which a message was both written and here."""
        with transaction(self.path) as db:
            return as_time(scalar(db, "SELECT max(fresh) FROM messages WHERE live AND fresh <= ?", microseconds(by)))

    def load(
        self,
        *,
        open_at: pd.Timestamp | None = None,
        event_ids: Collection[str] | None = None,
        columns: Collection[str] = COLUMNS,
        radius_m: float | None = None,
    ) -> tuple[Loaded, int]:
        """Every event, those not over at a time, or those named; and the last arrival in the whole workspace."""
        with transaction(self.path) as db:
            condition, parameters = "1", tuple[int, ...]()
            if event_ids is not None:
                fill_scratch(db, "wanted", event_ids)
                condition = "event_id IN temp.wanted"
            elif open_at is not None:
                condition = "event_id IN (SELECT event_id FROM events WHERE ends >= ?)"
                parameters = (microseconds(open_at),)
            outcomes = one_an_event(read_outcomes(db, condition, parameters))
            last_arrival = scalar(db, "SELECT coalesce(max(arrival), 0) FROM messages")
            messages = assemble(read_received(db, condition, parameters, columns), radius_m=radius_m)
            return Loaded(messages, outcomes, summary_times=read_summary_times(db, messages)), last_arrival

    def find_event(self, name: str) -> StoredEvent | None:
        """By its id or an alias."""
        with transaction(self.path) as db:
            row = db.execute(
                """SELECT event_id, ends FROM events
                WHERE event_id = coalesce((SELECT event_id FROM aliases WHERE alias = ?1), ?1)""",
                (name,),
            ).fetchone()
        return None if row is None else StoredEvent(row[0], as_time(row[1]))

    def events_of(self, stored_as: list[int]) -> list[str | None]:
        """The event that each of these messages belongs to now; None if it was undone."""
        with transaction(self.path) as db:
            return [scalar(db, "SELECT event_id FROM messages WHERE id = ? AND live", number) for number in stored_as]

    def original(self, stored_as: int) -> Original | None:
        with transaction(self.path) as db:
            return read_original(db, stored_as)

    def intake(self) -> AbstractContextManager[Intake]:
        return open_intake(self.path)

    def update_checks(self, *, radius_changed: bool = False) -> None:
        default_radius_m = self.settings().default_radius_m
        with connection.connected(self.path) as db:
            update_checks(db, default_radius_m, radius_changed=radius_changed)

    def imports(self) -> list[ImportRecord]:
        with transaction(self.path) as db:
            return imports.list_imports(db, self.path)

    def import_notes(self, numbers: list[int]) -> dict[int, list[FileNote]]:
        with transaction(self.path) as db:
            return imports.notes_by_import(db, numbers)

    def acknowledge(self, numbers: list[int], now: pd.Timestamp) -> None:
        if numbers:
            with transaction(self.path, write=True) as db:
                imports.acknowledge(db, numbers, now)

    def undo_import(self, number: int, now: pd.Timestamp) -> int:
        self._check_exists()
        with imports.import_lock(self.path), transaction(self.path, write=True) as db:
            return imports.undo(db, number, now)

    def decisions(self, scope: str, *, open_at: pd.Timestamp | None = None) -> pd.DataFrame:
        with transaction(self.path) as db:
            return decisions.read_decisions(db, scope, open_at)

    def format_1_file_decisions(self) -> pd.DataFrame:
        with transaction(self.path) as db:
            return decisions.read_format_1_file_decisions(db)

    def append_decisions(self, rows: pd.DataFrame) -> int:
        with transaction(self.path, write=True) as db:
            return decisions.append_decisions(db, rows)

    def append_handover(self, scope: str, handed: HandedOver) -> None:
        with transaction(self.path, write=True) as db:
            decisions.append_handover(db, scope, handed)

    def last_handover(self, scopes: tuple[str, ...], by: pd.Timestamp) -> HandedOver | None:
        with transaction(self.path) as db:
            return decisions.last_handover(db, scopes, by)

    def settings(self) -> Settings:
        """Every format keeps these alike, so a command that needs nothing else migrates nothing."""
        with connection.connected(self.path, migrate=False) as db:
            return Settings(**dict(db.execute("SELECT name, value FROM settings")))

    def save_settings(self, settings: Settings) -> None:
        with transaction(self.path, write=True) as db:
            db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", asdict(settings).items())

    def back_up(self, target: Path) -> None:
        self._check_exists()
        if target.is_dir():
            raise BeaconError(f"{target} is a folder. Name the backup's file, such as {target / 'backup.sqlite'}.")
        if target.exists() and (target.samefile(self.path) or not target.is_file()):
            raise BeaconError(f"{target} is the workspace itself, or not a plain file. Choose another name.")
        connection.back_up(self.path, target)

    def _check_exists(self) -> None:
        if not connection.exists(self.path):
            raise BeaconError(f"There is no workspace yet at {self.path}.")
