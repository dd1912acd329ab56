"""Format 3: each message's reader, each event's version, a record for each destination, and kept handovers.

What format 1 left unsaid is settled here, so that no later read has to know of it.
"""

import json
import math
import re
import sqlite3
import struct
from contextlib import suppress
from pathlib import Path

_ALPHA_5 = "ABCDEFGHJKLMNPQRSTUVWXYZ"
_STATEMENTS = (
    "ALTER TABLE messages ADD COLUMN reader INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX messages_by_reader ON messages (reader)",
    # These are filled in when the messages are read again.
    *(
        f"ALTER TABLE events ADD COLUMN {name} INTEGER NOT NULL DEFAULT 0"
        for name in ("version", "summaries", "simulated", "dated")
    ),
    # For an undated row, the tables of that import that held it.
    "ALTER TABLE deliveries ADD COLUMN tables TEXT",
    # A message whose Pc stood before an upgrade, in an event that the upgrade may have calmed.
    "CREATE TABLE stood_before (message INTEGER PRIMARY KEY, risk REAL NOT NULL)",
    f"""UPDATE OR IGNORE fleet SET number = (9 + instr('{_ALPHA_5}', substr(number, 1, 1))) || substr(number, 2)
        WHERE number GLOB '[{_ALPHA_5}][0-9][0-9][0-9][0-9]'""",
    # The last row of a table that had no last line end, so that it may have been caught while it was being written.
    """CREATE TABLE open_ends (name TEXT NOT NULL, size INTEGER NOT NULL, digest TEXT NOT NULL, import INTEGER NOT NULL,
        message INTEGER NOT NULL, position INTEGER NOT NULL)""",
    "CREATE INDEX open_ends_by_name ON open_ends (name)",
    """CREATE TABLE reports (id INTEGER PRIMARY KEY, scope TEXT NOT NULL, at INTEGER NOT NULL, given_by TEXT NOT NULL,
        html BLOB NOT NULL, csv BLOB NOT NULL)""",
    "CREATE INDEX reports_by_scope ON reports (scope, id, at, given_by)",
    # The sum over a pair's passes, as the author of a decision saw it.
    "ALTER TABLE decisions ADD COLUMN passes_pc REAL",
    # The plan for a burn, on each decision that made or changed it.
    *(
        f"ALTER TABLE decisions ADD COLUMN {name}"
        for name in ("stage TEXT", "mover TEXT", "burn_at INTEGER", "dv_m_s REAL")
    ),
    *(f"ALTER TABLE fleet ADD COLUMN {name} REAL" for name in ("lead_hours", "min_dv_m_s")),
    "ALTER TABLE imports ADD COLUMN is_refresh INTEGER NOT NULL DEFAULT 0",
    """CREATE TABLE failures (kind TEXT NOT NULL, work TEXT PRIMARY KEY, cause TEXT NOT NULL, since INTEGER NOT NULL,
        last INTEGER NOT NULL, times INTEGER NOT NULL)""",
    # An alarm's last alert, and how its event stood then. Destinations have new keys, so older alerts are not linked.
    "ALTER TABLE raised ADD COLUMN alert INTEGER",
    "ALTER TABLE raised ADD COLUMN pc REAL NOT NULL DEFAULT 0",
    "ALTER TABLE raised ADD COLUMN has_full_message INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE raised ADD COLUMN in_alarm_window INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE alerts ADD COLUMN facts TEXT",
    "ALTER TABLE alerts DROP COLUMN failure",
    "CREATE TABLE destinations (destination TEXT PRIMARY KEY, after_alert INTEGER NOT NULL)",
    """CREATE TABLE alerts_failed (alert INTEGER NOT NULL, destination TEXT NOT NULL, cause TEXT NOT NULL,
        PRIMARY KEY (alert, destination))""",
)


def apply(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
    _settle_format_1(db)
    _keep_summaries_beside_candidates(db)
    _note_how_alerted_events_stood(db)
    _file_the_model_by_its_kind(db)


def _settle_format_1(db: sqlite3.Connection) -> None:
    """Keep the series of format 1 as it had them, since it did not say whose an ephemeris was.

    Its rows are those without an original. Those that have never been regrouped come straight from that release,
    which showed the worst of each series' newest Pc.
    """
    layouts = {number: json.loads(text) for number, text in db.execute("SELECT id, columns FROM layouts")}
    query = """SELECT id, layout, numbers, texts, event_id, pair IS NULL FROM messages JOIN contents ON message = id
        WHERE id NOT IN (SELECT message FROM originals) ORDER BY created, time_to_tca DESC"""
    newest, changed = {}, []
    for message, layout, doubles, joined, event_id, is_as_released in db.execute(query):
        words = dict(zip(layouts[layout]["texts"], joined.split("\x1f"), strict=True))
        risk = _risk(layouts[layout], doubles)
        if is_as_released and not math.isnan(risk):
            newest[event_id, words["series"]] = message, risk
        if words["t_ephemeris"]:
            changed.append(("\x1f".join((words | {"t_ephemeris": "", "c_ephemeris": ""}).values()), message))
    db.executemany("UPDATE contents SET texts = ? WHERE message = ?", changed)
    db.executemany("INSERT INTO stood_before VALUES (?, ?)", newest.values())


def _keep_summaries_beside_candidates(db: sqlite3.Connection) -> None:
    """Note each summary that stood because all its event's full messages were candidates, as some no longer are."""
    query = """SELECT messages.id, columns, numbers, max(created)
        FROM messages JOIN contents ON message = messages.id JOIN layouts ON layouts.id = layout
        WHERE live AND summary AND event_id IN (SELECT event_id FROM messages JOIN contents ON message = id
            WHERE live AND NOT summary GROUP BY event_id HAVING min(instr(lower(texts), 'special')))
        GROUP BY event_id"""
    risks = {message: _risk(json.loads(columns), doubles) for message, columns, doubles, _ in db.execute(query)}
    db.executemany("INSERT OR IGNORE INTO stood_before VALUES (?, ?)", risks.items())


def _note_how_alerted_events_stood(db: sqlite3.Connection) -> None:
    """Take each alarm's Pc and deadline from the words of its last alert, which is all that format 2 kept."""
    query = """SELECT raised.rowid, text, max(alerts.raised), EXISTS (
            SELECT 1 FROM messages WHERE event_id = raised.event_id AND NOT summary AND arrived <= alerts.raised)
        FROM raised JOIN alerts USING (event_id) WHERE event_id != '' GROUP BY raised.rowid"""
    window = db.execute("SELECT coalesce(max(value), 6) / 24.0 FROM settings WHERE name = 'alarm_hours'").fetchone()[0]
    statement = """UPDATE raised SET pc = ?, has_full_message = ?,
        in_alarm_window = coalesce(julianday(?) - ? <= julianday(? / 1e6, 'unixepoch'), 0) WHERE rowid = ?"""
    for row, text, raised, has_full_message in db.execute(query).fetchall():
        pc, deadline = re.search(r", Pc (\d\.\de[-+]\d+)", text), re.search(r"Deadline ([-\d :]{16}) UTC", text)
        db.execute(
            statement, (float(pc[1]) if pc else 0, has_full_message, deadline and deadline[1], window, raised, row)
        )


def _file_the_model_by_its_kind(db: sqlite3.Connection) -> None:
    """Move the one chosen model to `public_model`, if it is for public summaries."""
    saved = (
        Path(db.execute("SELECT file FROM pragma_database_list WHERE name = 'main'").fetchone()[0]).parent / "models"
    )
    for (name,) in db.execute("SELECT value FROM settings WHERE name = 'model' AND value NOTNULL").fetchall():
        is_public = name == "public"
        with suppress(OSError, ValueError, KeyError):
            is_public = json.loads((saved / name / "card.json").read_bytes())["domain"]["question"] == "still red"
        if is_public:
            db.execute("UPDATE settings SET name = 'public_model' WHERE name = 'model'")


def _risk(layout: dict, doubles: bytes) -> float:
    return struct.unpack_from("<d", doubles, 8 * layout["numbers"].index("risk"))[0]
