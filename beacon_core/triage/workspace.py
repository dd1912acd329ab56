"""The analyst's own store: messages, outcomes, decisions, handovers and settings.

Decisions and handovers have a scope, so that those on the demo or a one-off file stay apart from the workspace's.
"""

import hashlib
import json
import sqlite3
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pandas as pd

from beacon_core import paths
from beacon_core.errors import BeaconError
from beacon_core.readers import events
from beacon_core.readers.esa import OUTCOME_COLUMNS
from beacon_core.readers.geometry import with_own_pc
from beacon_core.readers.load import Loaded
from beacon_core.schema import COLUMNS, ESSENTIAL, TIME_DTYPE, sort_messages, times
from beacon_core.triage.database import check_intact, insert, microseconds, select, transaction
from beacon_core.triage.decisions import STATUSES
from beacon_core.triage.settings import Settings
from beacon_core.words import counted

WORKSPACE_SCOPE, DEMO_SCOPE = "workspace", "demo"
QUIET_FEED = pd.Timedelta(hours=12)
MAX_NAME, MAX_NOTE = 100, 2000
_BASIS = ["event_id", "message_id", "created", "time_to_tca", "series", "band", "pc", "probability"]
_FOR_EVER = 2**62
_UPSERT_EVENTS = """INSERT INTO events ON CONFLICT (event_id) DO UPDATE SET tca = coalesce(excluded.tca, tca),
    last_tca = iif(excluded.tca IS NULL, min(last_tca, excluded.last_tca), max(last_tca, excluded.last_tca))"""


@dataclass(frozen=True)
class Imported:
    new_messages: int
    already_there: int
    new_events: int
    outcomes: int
    stray_outcomes: int

    def in_words(self) -> str:
        stray = f" Outcomes that match no event there: {self.stray_outcomes:,}; check their ids."
        return (
            f"Added {counted(self.new_messages, 'message')}, {counted(self.new_events, 'new event')} "
            f"and {counted(self.outcomes, 'outcome')}. "
            f"Already in the workspace: {counted(self.already_there, 'message')}.{stray if self.stray_outcomes else ''}"
        )


@dataclass(frozen=True)
class Contents:
    messages: int
    events: int
    past_events: int
    newest: pd.Timestamp | None

    def feed_warning(self, now: pd.Timestamp) -> str | None:
        if self.newest is None or now - self.newest < QUIET_FEED:
            return None
        hours = (now - self.newest) / pd.Timedelta(hours=1)
        return f"No message has arrived for {hours:,.0f} hours: the newest is from {self.newest:%Y-%m-%d %H:%M} UTC."


@dataclass(frozen=True)
class Workspace:
    path: Path = field(default_factory=paths.workspace_file)

    def add(self, loaded: Loaded) -> Imported:
        """Add what is new, all or nothing."""
        with transaction(self.path, write=True) as db:
            check_intact(db, self.path)
            messages = loaded.messages
            dated = messages.reindex(columns=[*events.KNOWN_COLUMNS, "created"]).notna().all(axis=1)
            if dated.any():
                # Ids that we made up while reading give way to those that the workspace already has.
                fresh = messages[dated]
                since = microseconds(fresh["tca"].min() - events.WINDOW)
                known = select(db, "SELECT event_id, t_id, c_id, tca FROM events WHERE last_tca >= ?", since).dropna()
                fresh = fresh.assign(event_id=fresh["event_id"].mask(events.has_generated_id(fresh)))
                messages = sort_messages(pd.concat([messages[~dated], events.group_events(fresh, known)]))
            digests = _digests(messages)
            added = insert(db, "INSERT OR IGNORE INTO messages", messages.assign(digest=digests))

            count = "SELECT count(*) FROM events"
            before = db.execute(count).fetchone()[0]
            insert(db, _UPSERT_EVENTS, _event_rows(messages))
            insert(db, "INSERT OR REPLACE INTO outcomes", loaded.outcomes)
            stray = db.execute("SELECT count(*) FROM outcomes WHERE event_id NOT IN (SELECT event_id FROM events)")
            new_events = db.execute(count).fetchone()[0] - before
            return Imported(added, len(messages) - added, new_events, len(loaded.outcomes), stray.fetchone()[0])

    def revision(self) -> int:
        """Grows with every import that adds something; 0 while there are no messages."""
        with transaction(self.path) as db:
            query = "SELECT max(rowid) + (SELECT coalesce(max(rowid), 0) FROM outcomes) FROM messages"
            return db.execute(query).fetchone()[0] or 0

    def decision_count(self) -> int:
        with transaction(self.path) as db:
            return db.execute("SELECT max(id) FROM decisions").fetchone()[0] or 0

    def tca_of(self, event_id: str) -> pd.Timestamp | None:
        with transaction(self.path) as db:
            return _time(db, "SELECT last_tca FROM events WHERE event_id = ?", event_id)

    def contents(self, now: pd.Timestamp) -> Contents:
        with transaction(self.path) as db:
            count, total, past = db.execute(
                "SELECT (SELECT coalesce(max(rowid), 0) FROM messages), (SELECT count(*) FROM events), "
                "(SELECT count(*) FROM events WHERE last_tca < ?)",
                (microseconds(now),),
            ).fetchone()
            newest = _time(db, "SELECT max(created) FROM messages WHERE created <= ?", microseconds(now))
        return Contents(count, total, past, newest)

    def load(
        self, *, tca_from: pd.Timestamp | None = None, radius_m: float | None = None, last_message: int = _FOR_EVER
    ) -> Loaded:
        """Every event, or those with a TCA from that time on."""
        wanted = "SELECT event_id FROM events WHERE last_tca >= ?"
        start = -_FOR_EVER if tca_from is None else microseconds(tca_from)
        with transaction(self.path) as db:
            # The plus keeps SQLite on the index of events, rather than scanning every id.
            query = f"SELECT {', '.join(COLUMNS)} FROM messages WHERE event_id IN ({wanted}) AND +id <= ?"
            messages = select(db, query, start, last_message)
            outcomes = select(
                db, f"SELECT {', '.join(OUTCOME_COLUMNS)} FROM outcomes WHERE event_id IN ({wanted})", start
            )
        messages = messages.loc[:, messages.notna().any() | messages.columns.isin(ESSENTIAL)]
        messages = with_own_pc(messages, radius_m=radius_m, default_radius_m=self.settings().default_radius_m)
        return Loaded(sort_messages(messages), outcomes)

    def decide(
        self,
        scope: str,
        rows: pd.DataFrame,
        *,
        status: str,
        name: str,
        note: str,
        at: pd.Timestamp,
        model: str,
        base_rate: float,
    ) -> None:
        """Append one decision for each row of the queue, with the message and the model that it rests on."""
        if status not in STATUSES:
            raise BeaconError(f"A decision is one of: {', '.join(STATUSES)}.")
        if not name.strip():
            raise BeaconError("Give your name, so that the next shift knows whom to ask.")
        if len(name) > MAX_NAME or len(note) > MAX_NOTE:
            raise BeaconError(f"A name has at most {MAX_NAME} characters and a note {MAX_NOTE:,}.")
        record = {"scope": scope, "status": status, "name": name.strip(), "note": note.strip(), "model": model}
        table = rows[_BASIS].assign(**record, base_rate=base_rate, decided_at=at, recorded_at=pd.Timestamp.now("UTC"))
        with transaction(self.path, write=True) as db:
            insert(db, "INSERT INTO decisions", table)

    def decisions(self, scope: str, *, tca_from: pd.Timestamp | None = None) -> pd.DataFrame:
        """Oldest first. With `tca_from`, only those made since then or on an event that `load` would give."""
        with transaction(self.path) as db:
            if tca_from is None or scope != WORKSPACE_SCOPE:
                return select(db, "SELECT * FROM decisions WHERE scope = ? ORDER BY decided_at, id", scope)
            query = """SELECT * FROM decisions WHERE id IN (
                SELECT id FROM decisions WHERE scope = ?1 AND decided_at >= ?2
                UNION SELECT id FROM events CROSS JOIN decisions USING (event_id)
                WHERE scope = ?1 AND last_tca >= ?2) ORDER BY decided_at, id"""
            return select(db, query, scope, microseconds(tca_from))

    def decisions_on(self, scope: str, event_id: str) -> pd.DataFrame:
        with transaction(self.path) as db:
            return select(db, "SELECT * FROM decisions WHERE scope = ? AND event_id = ? ORDER BY id", scope, event_id)

    def manoeuvred(self, scope: str = WORKSPACE_SCOPE) -> frozenset[str]:
        """Events ever marked as manoeuvred. What they would have come to is unknown, so they give no label."""
        decisions = self.decisions(scope)
        return frozenset(decisions["event_id"][decisions["status"] == "manoeuvred"])

    def mark_handover(self, scope: str, at: pd.Timestamp) -> None:
        if scope == WORKSPACE_SCOPE and at > pd.Timestamp.now("UTC"):
            raise BeaconError("A handover cannot be marked in the future: the changes up to then would be skipped.")
        with transaction(self.path, write=True) as db:
            statement = "INSERT INTO handovers SELECT ?, ?, coalesce(max(id), 0) FROM messages"
            db.execute(statement, (scope, microseconds(at)))

    def messages_at_handover(self, at: pd.Timestamp) -> pd.DataFrame | None:
        """The open events' messages that had been imported when a handover was marked at that time, if one was."""
        with transaction(self.path) as db:
            query = "SELECT max(last_message) FROM handovers WHERE scope = ? AND at = ?"
            last = db.execute(query, (WORKSPACE_SCOPE, microseconds(at))).fetchone()[0]
        return None if last is None else self.load(tca_from=at, last_message=last).messages

    def last_handover(self, scope: str, before: pd.Timestamp) -> pd.Timestamp | None:
        with transaction(self.path) as db:
            return _time(db, "SELECT max(at) FROM handovers WHERE scope = ? AND at <= ?", scope, microseconds(before))

    def settings(self) -> Settings:
        with transaction(self.path) as db:
            return Settings(**dict(db.execute("SELECT name, value FROM settings").fetchall()))

    def save_settings(self, settings: Settings) -> None:
        with transaction(self.path, write=True) as db:
            db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", asdict(settings).items())


def scope_of_files(messages: pd.DataFrame) -> str:
    """The same for the same messages, wherever they are opened from."""
    digest = hashlib.blake2b("\n".join(messages["event_id"].unique()).encode(), digest_size=8)
    digest.update((messages["time_to_tca"].to_numpy() * 1e6).round().astype("<i8").tobytes())
    return f"files:{digest.hexdigest()}"


def _event_rows(messages: pd.DataFrame) -> pd.DataFrame:
    """A message without a date was written before now, so its TCA is at the latest its lead time from now."""
    latest = pd.Timestamp.now("UTC") + pd.to_timedelta(messages["time_to_tca"], unit="D")
    rows = messages.reindex(columns=["event_id", "t_id", "c_id"]).assign(tca=times(messages, "tca"), latest=latest)
    by_event = rows.groupby("event_id")
    last_tca = by_event["tca"].max().fillna(by_event["latest"].min().astype(TIME_DTYPE))
    return by_event[["t_id", "c_id", "tca"]].last().assign(last_tca=last_tca).reset_index()


def _digests(messages: pd.DataFrame) -> list[bytes]:
    """Part of the stored format: the same message must give the same digest in every release."""
    identity = events.identity(messages)
    identity["created"] = identity["created"].astype("int64")
    return [hashlib.blake2b(json.dumps(row).encode(), digest_size=16).digest() for row in identity.to_numpy().tolist()]


def _time(db: sqlite3.Connection, query: str, *parameters: object) -> pd.Timestamp | None:
    found = db.execute(query, parameters).fetchone()
    return None if found is None or found[0] is None else pd.Timestamp(found[0], unit="us", tz="UTC")
