"""The workspace: one SQLite file with a team's messages, decisions and settings.

`Workspace` reads the messages and events itself, and gives the other parts of the store as properties. Only a write
creates the file.
"""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from beacon_core.events.assembly import assemble
from beacon_core.events.fleet import Fleet
from beacon_core.events.outcomes import one_per_event
from beacon_core.readers.reader import READER_VERSION
from beacon_core.schema import COLUMNS, mark_loaded
from beacon_core.store import backups, connection, corrections
from beacon_core.store.alerts import AlertLog
from beacon_core.store.connection import STORE_ERRORS, transaction
from beacon_core.store.decisions import TEAM_SCOPE, DecisionLog, newest_entries
from beacon_core.store.events import EventIndex, read_outcomes
from beacon_core.store.imports import ImportLog, list_imports
from beacon_core.store.messages import Original, read_received, read_summary_times
from beacon_core.store.rows import StorePart, as_frame, as_time, fill_temp_table, microseconds, scalar
from beacon_core.store.settings import SettingsStore
from beacon_core.store.watcher_log import FailureLog, PullLog, PullOutcome
from beacon_core.triage.alarms import FEED_LAG, FeedState

_SMALL_TABLES = ("SELECT * FROM settings", "SELECT * FROM fleet", "SELECT * FROM handovers ORDER BY rowid DESC LIMIT 5")
_MESSAGES_VERSION = "SELECT token FROM revision WHERE EXISTS (SELECT 1 FROM events WHERE ends NOTNULL)"
_HOUR_IN_MICROSECONDS = 3600 * 10**6


@dataclass(frozen=True)
class Revision:
    """A value that changes when the messages, decisions, import alarms or settings do.

    `messages` is None while there are none.
    """

    messages: int | None
    decisions: tuple
    imports: tuple
    # A hash of the settings, the fleet and the latest handovers.
    others: int = 0


@dataclass(frozen=True)
class WorkspaceCounts:
    messages: int
    events: int
    past_events: int


class LoadedEvents(NamedTuple):
    """Some of a workspace's events. `summary_times` are those of the whole workspace."""

    messages: pd.DataFrame
    outcomes: pd.DataFrame
    summary_times: pd.Series | None


@dataclass(frozen=True)
class StoredEvent:
    event_id: str
    ends: pd.Timestamp | None


@dataclass(frozen=True)
class Workspace(StorePart):
    """A workspace's file. `scope` says whether its decisions are the team's or the demo's."""

    scope: str = TEAM_SCOPE

    @property
    def settings(self) -> SettingsStore:
        return SettingsStore(self.path)

    @property
    def index(self) -> EventIndex:
        return EventIndex(self.path)

    @property
    def imports(self) -> ImportLog:
        return ImportLog(self.path)

    @property
    def decisions(self) -> DecisionLog:
        return DecisionLog(self.path, self.scope)

    @property
    def pulls(self) -> PullLog:
        return PullLog(self.path)

    @property
    def alerts(self) -> AlertLog:
        return AlertLog(self.path)

    @property
    def failures(self) -> FailureLog:
        return FailureLog(self.path)

    def lock(self, work: str) -> AbstractContextManager[None]:
        """Return a lock that lets one process at a time do the named work."""
        return connection.locked(self.path, self.path.with_name(f"{self.path.name}.{work}.lock"))

    @contextmanager
    def lock_if_possible(self, work: str) -> Iterator[None]:
        """Hold a lock if it can be had, and go on without it if not.

        It is for work that is better repeated than missed.
        """
        with ExitStack() as held:
            with suppress(*STORE_ERRORS):
                held.enter_context(self.lock(work))
            yield

    def identity(self) -> int | None:
        """Return a number that tells this workspace from any that is made in its place; None if there is none."""
        return self._value("SELECT id FROM identity") if connection.exists(self.path) else None

    def revision(self) -> Revision:
        with transaction(self.path) as db:
            return Revision(
                scalar(db, _MESSAGES_VERSION),
                newest_entries(db),
                tuple(record.number for record in list_imports(db, self.path, only_alarming=True)),
                hash(tuple(row for query in _SMALL_TABLES for row in db.execute(query))),
            )

    def counts(self, now: pd.Timestamp) -> WorkspaceCounts:
        query = "SELECT total(messages), count(*), total(ends < ?) FROM events WHERE messages"
        return WorkspaceCounts(*map(int, self._rows(query, microseconds(now))[0]))

    def ends_of_dated_events(self) -> pd.Series:
        """Return the time at which each event that has a TCA is over."""
        rows = self._rows("SELECT ends FROM events WHERE messages AND dated AND ends IS NOT NULL")
        return as_frame(rows, {"ends": "time"})["ends"]

    def feed_state(self, by: pd.Timestamp) -> FeedState:
        """Return what was known of the supply of messages at a time."""
        pulls = f"pulls.event_id = '' AND outcome = '{PullOutcome.DONE}' AND started <= ?1"
        # A pull imports its own messages within minutes, so one that arrived an hour later was missed.
        query = f"""SELECT (SELECT max(fresh) FROM messages WHERE live AND fresh <= ?1),
            (SELECT started FROM pulls WHERE {pulls} ORDER BY id DESC),
            (SELECT started FROM imports WHERE new_messages AND undone IS NULL AND started <= ?1 ORDER BY id DESC),
            EXISTS (SELECT 1 FROM pulls CROSS JOIN messages ON created BETWEEN started - ?2 AND started - 1
                WHERE {pulls} AND arrived BETWEEN started + {_HOUR_IN_MICROSECONDS} AND ?1)"""
        ((*moments, comes_late),) = self._rows(query, microseconds(by), FEED_LAG // pd.Timedelta(microseconds=1))
        fresh, pulled, imported = map(as_time, moments)
        return FeedState(fresh, pulled, imported, bool(comes_late))

    def last_arrived(self) -> pd.Timestamp | None:
        """Return when the newest import of a message happened, or None if there are no messages."""
        return as_time(self._value("SELECT arrived FROM messages WHERE +live ORDER BY arrival DESC LIMIT 1"))

    def message_hours(self, fleet: Fleet, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """Return `number` and `heard`: each hour in which a full message about one of these satellites was written."""
        query = f"""SELECT DISTINCT number, created / {_HOUR_IN_MICROSECONDS} * {_HOUR_IN_MICROSECONDS} FROM (
            SELECT iif(side, substr(pair, instr(pair, '|') + 1), substr(pair, 1, instr(pair, '|') - 1)) AS number,
            created FROM messages, (SELECT 0 AS side UNION SELECT 1)
            WHERE +live AND NOT summary AND created BETWEEN ? AND ?) WHERE number IN temp.fleet_numbers"""
        with transaction(self.path) as db:
            fill_temp_table(db, "fleet_numbers", [satellite.number for satellite in fleet])
            rows = db.execute(query, (microseconds(start), microseconds(end))).fetchall()
        return as_frame(rows, {"number": "text", "heard": "time"})

    def load(
        self,
        *,
        open_at: pd.Timestamp | None = None,
        event_ids: Collection[str] | None = None,
        columns: Collection[str] = COLUMNS,
    ) -> LoadedEvents:
        """Return every event, those not over at a time, or those named."""
        with transaction(self.path) as db:
            condition, parameters = "1", tuple[int, ...]()
            if event_ids is not None:
                fill_temp_table(db, "wanted", event_ids)
                condition = "event_id IN temp.wanted"
            elif open_at is not None:
                condition = "event_id IN (SELECT event_id FROM events WHERE ends >= ?)"
                parameters = (microseconds(open_at),)
            outcomes = one_per_event(read_outcomes(db, condition, parameters))
            messages = mark_loaded(assemble(read_received(db, condition, parameters, columns)), columns)
            return LoadedEvents(messages, outcomes, read_summary_times(db, messages))

    def count_outdated(self) -> int:
        """Return how many messages an older reader read."""
        return self._value("SELECT count(*) FROM messages WHERE reader < ?", READER_VERSION)

    def withdrawn_rows(self) -> pd.DataFrame:
        with transaction(self.path) as db:
            return corrections.withdrawn_rows(db)

    def find_namesake(self, name: str, headings: tuple[str, ...]) -> corrections.Namesake | None:
        """Return the last table that was imported under a name and these headings, which an upload may correct."""
        with transaction(self.path) as db:
            return corrections.find_namesake(db, name, headings)

    def risk_before_upgrade(self) -> pd.Series:
        """Return by event id the governing risk before an upgrade, for the events whose band the upgrade lowered."""
        query = """SELECT event_id, max(risk) FROM stood_before JOIN messages ON id = message
            WHERE live GROUP BY event_id"""
        return pd.Series(dict(self._rows(query)), dtype=float)

    def forget_risk_before_upgrade(self, event_ids: Collection[str]) -> None:
        """Remove these events from what `risk_before_upgrade` returns."""
        statement = "DELETE FROM stood_before WHERE message IN (SELECT id FROM messages WHERE event_id = ?)"
        with transaction(self.path, write=True) as db:
            db.executemany(statement, ((event_id,) for event_id in event_ids))

    def messages_version(self) -> int | None:
        """Return a number that changes whenever the messages or outcomes do. None while there are no messages."""
        return self._value(_MESSAGES_VERSION)

    def has_messages(self) -> bool:
        return self.messages_version() is not None

    def find_event(self, name: str) -> StoredEvent | None:
        """Return the event with this id or alias, or None."""
        query = """SELECT event_id, ends FROM events
            WHERE event_id = coalesce((SELECT event_id FROM aliases WHERE alias = ?1), ?1)"""
        rows = self._rows(query, name)
        return StoredEvent(rows[0][0], as_time(rows[0][1])) if rows else None

    def events_of(self, stored_as: list[int]) -> list[str | None]:
        """Return the id of the event that each stored message belongs to now; None if the message was undone."""
        with transaction(self.path) as db:
            return [scalar(db, "SELECT event_id FROM messages WHERE id = ? AND live", number) for number in stored_as]

    def original(self, stored_as: int) -> Original | None:
        """Return a message as it was received; None if it was undone."""
        query = """SELECT (SELECT min(import) FROM deliveries JOIN imports ON imports.id = import
                WHERE deliveries.message = messages.id AND undone IS NULL), arrived, file, position, text
            FROM messages LEFT JOIN originals ON message = id WHERE id = ? AND live"""
        rows = self._rows(query, stored_as)
        return Original(rows[0][0], as_time(rows[0][1]), *rows[0][2:]) if rows else None

    def check_writable(self) -> None:
        connection.check_writable(self.path)

    def clear(self) -> None:
        """Delete all that it holds. Only the demo is ever cleared."""
        connection.clear(self.path)

    def back_up(self, target: Path) -> None:
        backups.back_up(self.path, target)

    def restore(self, backup: Path, now: pd.Timestamp) -> Path | None:
        """Replace the workspace by a backup, and return where the replaced one is kept."""
        return backups.restore(self.path, backup, now)
