"""The analyst's own store. Each method is one transaction, and only a write creates the file."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers.assembly import assemble
from beacon_core.readers.fleet import Fleet
from beacon_core.readers.headings import Choice
from beacon_core.readers.load import Loaded
from beacon_core.readers.notes import FileNote
from beacon_core.readers.outcomes import one_an_event
from beacon_core.schema import COLUMNS
from beacon_core.store import connection, decisions, imports, team
from beacon_core.store.alerts import AlertBox, add_alerts
from beacon_core.store.checks import update_checks
from beacon_core.store.connection import transaction
from beacon_core.store.imports import ImportRecord
from beacon_core.store.intake import Intake, open_intake
from beacon_core.store.messages import Original, read_original, read_received, read_summary_times
from beacon_core.store.outcomes import read_outcomes
from beacon_core.store.pulls import PullLog
from beacon_core.store.rows import as_time, fill_scratch, microseconds, scalar
from beacon_core.store.settings import change_settings, read_settings, set_choice
from beacon_core.triage.alerts import Alert
from beacon_core.triage.changes import HandedOver
from beacon_core.triage.settings import Settings

_NEWEST_ENTRIES = ("SELECT id, recorded_at FROM decisions ORDER BY id DESC", "SELECT max(id) FROM remarks")
_SMALL_TABLES = ("SELECT * FROM settings", "SELECT * FROM fleet", "SELECT * FROM handovers ORDER BY rowid DESC LIMIT 5")


@dataclass(frozen=True)
class Revision:
    """Equal as long as nothing has happened. `messages` is None while there are none."""

    messages: int | None
    decisions: tuple
    imports: tuple
    # Of the settings, the fleet and the handovers.
    others: int = 0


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

    @property
    def pulls(self) -> PullLog:
        return PullLog(self.path)

    @property
    def alerts(self) -> AlertBox:
        return AlertBox(self.path)

    def lock(self, work: str) -> AbstractContextManager[None]:
        return connection.locked(self.path, self.path.with_name(f"{self.path.name}.{work}.lock"))

    def revision(self) -> Revision:
        with transaction(self.path) as db:
            return Revision(
                scalar(db, "SELECT token FROM revision WHERE EXISTS (SELECT 1 FROM events WHERE ends NOTNULL)"),
                tuple(db.execute(query).fetchone() for query in _NEWEST_ENTRIES),
                tuple(record.number for record in imports.list_imports(db, self.path, only_alarming=True)),
                hash(tuple(row for query in _SMALL_TABLES for row in db.execute(query))),
            )

    def contents(self, now: pd.Timestamp) -> Contents:
        with transaction(self.path) as db:
            query = "SELECT total(messages), count(*), total(ends < ?) FROM events WHERE messages"
            return Contents(*map(int, db.execute(query, (microseconds(now),)).fetchone()))

    def last_fresh(self, by: pd.Timestamp) -> pd.Timestamp | None:
        """The latest moment, up to that one, at which a message was both written and here."""
        with transaction(self.path) as db:
            return as_time(scalar(db, "SELECT max(fresh) FROM messages WHERE live AND fresh <= ?", microseconds(by)))

    def last_arrived(self) -> pd.Timestamp | None:
        with transaction(self.path) as db:
            return as_time(scalar(db, "SELECT arrived FROM messages WHERE +live ORDER BY arrival DESC LIMIT 1"))

    def hours_heard(self, fleet: Fleet, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        with transaction(self.path) as db:
            return team.hours_heard(db, fleet, start, end)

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
        settings = self.settings()
        with connection.connected(self.path) as db:
            update_checks(db, settings, radius_changed=radius_changed)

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

    def append_decisions(self, rows: pd.DataFrame, alerts: Mapping[object, Alert] | None = None) -> int:
        """Returns how many were new. `alerts` are by the rows' index, and are stored with their decisions."""
        with transaction(self.path, write=True) as db:
            new = decisions.append_decisions(db, rows)
            if alerts:
                add_alerts(db, [alerts[row] for row in new], rows["recorded_at"].iloc[0])
        return len(new)

    def remarks(self, scope: str) -> pd.DataFrame:
        with transaction(self.path) as db:
            return team.read_remarks(db, scope)

    def append_remarks(self, rows: pd.DataFrame) -> None:
        with transaction(self.path, write=True) as db:
            team.append_remarks(db, rows)

    def accept_handover(self, scopes: tuple[str, ...], at: pd.Timestamp, name: str) -> None:
        with transaction(self.path, write=True) as db:
            decisions.accept_handover(db, scopes, at, name)

    def append_handover(self, scope: str, handed: HandedOver) -> None:
        with transaction(self.path, write=True) as db:
            decisions.append_handover(db, scope, handed)

    def last_handover(self, scopes: tuple[str, ...], by: pd.Timestamp) -> HandedOver | None:
        with transaction(self.path) as db:
            return decisions.last_handover(db, scopes, by)

    def settings(self) -> Settings:
        with connection.connected(self.path, migrate=False) as db:
            return read_settings(db)

    def change_settings(self, **changes: float | str | None) -> None:
        with transaction(self.path, write=True) as db:
            change_settings(db, changes)

    def set_headings(self, choice: Choice, *, remembered: bool) -> None:
        with transaction(self.path, write=True) as db:
            set_choice(db, choice, remembered=remembered)

    def save_fleet(self, fleet: Fleet) -> None:
        with transaction(self.path, write=True) as db:
            team.replace_fleet(db, fleet)

    def sign_out(self, address: str, issued: float) -> None:
        with transaction(self.path, write=True) as db:
            statement = "INSERT INTO sign_outs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET issued = max(issued, ?2)"
            db.execute(statement, (address, issued))

    def is_signed_out(self, address: str, issued: float) -> bool:
        with transaction(self.path) as db:
            return bool(scalar(db, "SELECT 1 FROM sign_outs WHERE address = ? AND issued >= ?", address, issued))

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
