"""Format 4: what each destination has been told, in place of a backlog of alerts, and the causes of import alarms."""

import sqlite3
from datetime import UTC, datetime, timedelta

_STATEMENTS = (
    # The standing alarms that a destination was sent. `pc` is null if it did not take the alert. Format 2 did not say
    # where an alert went, so its rows have an empty destination, which stands for all.
    """CREATE TABLE told (destination TEXT NOT NULL, event_id TEXT NOT NULL, kind TEXT NOT NULL, occasion TEXT NOT NULL,
        at INTEGER NOT NULL, pc REAL, has_full_message INTEGER, in_alarm_window INTEGER,
        UNIQUE (destination, event_id, kind, occasion))""",
    """INSERT OR IGNORE INTO told SELECT destination, event_id, kind, occasion, 0, pc, has_full_message, in_alarm_window
        FROM raised JOIN alerts_sent USING (alert)""",
    """INSERT OR IGNORE INTO told SELECT '', event_id, kind, occasion, 0, pc, has_full_message, in_alarm_window
        FROM raised WHERE alert IS NULL AND NOT EXISTS (SELECT 1 FROM alerts
            WHERE event_id = raised.event_id AND delivered IS NULL AND headline != 'Escalated')""",
    "UPDATE OR IGNORE told SET occasion = '' WHERE kind = 'QUIET_FEED'",
    # From now on `alerts` is only a log of what was sent.
    "ALTER TABLE alerts ADD COLUMN sent_to TEXT NOT NULL DEFAULT ''",
    "UPDATE alerts SET sent_to = 'nobody' WHERE delivered IS NULL",
    # The bad rows and files that imports have met. `import` raised the alarm, and `last_import` last met the cause.
    """CREATE TABLE import_problems (cause TEXT PRIMARY KEY, description TEXT NOT NULL, is_row INTEGER NOT NULL,
        name TEXT NOT NULL, digest TEXT NOT NULL, size INTEGER NOT NULL, import INTEGER NOT NULL,
        last_import INTEGER NOT NULL)""",
    """INSERT OR IGNORE INTO import_problems SELECT name, name, 1, name, digest, 0, import, import
        FROM import_files JOIN imports ON id = import WHERE alarming AND acknowledged IS NULL AND NOT settled""",
    # By this a running watcher notices that its workspace was deleted, and another made in its place.
    "CREATE TABLE identity AS SELECT random() AS id",
)
_ESCALATIONS_SENT = """SELECT coalesce(destination, ''), alerts.event_id, decided_at FROM alerts
    JOIN decisions ON recorded_at = alerts.raised AND decisions.event_id = alerts.event_id
    LEFT JOIN alerts_sent ON alert = alerts.id AND facts NOTNULL
    WHERE headline = 'Escalated' AND delivered NOTNULL"""


def apply(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
    for destination, event_id, decided_at in db.execute(_ESCALATIONS_SENT).fetchall():
        occasion = str(datetime.fromtimestamp(0, UTC) + timedelta(microseconds=decided_at))
        statement = "INSERT OR IGNORE INTO told VALUES (?, ?, 'ESCALATED', ?, 0, 0, 0, 0)"
        db.execute(statement, (destination, event_id, occasion))
    for table in ("raised", "destinations", "alerts_sent", "alerts_failed"):
        db.execute(f"DROP TABLE {table}")
