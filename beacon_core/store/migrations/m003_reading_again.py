"""Format 3: which reader read each message, and what stood before an upgrade.

What format 1 left unsaid is settled here, so that no later read has to know of it.
"""

import json
import math
import sqlite3
import struct

_ALPHA_5 = "ABCDEFGHJKLMNPQRSTUVWXYZ"
_STATEMENTS = (
    "ALTER TABLE messages ADD COLUMN reader INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX messages_by_reader ON messages (reader)",
    # For an undated row, the tables of that import that held it.
    "ALTER TABLE deliveries ADD COLUMN tables TEXT",
    # A message whose Pc stood before an upgrade, in an event that the upgrade may have calmed.
    "CREATE TABLE stood_before (message INTEGER PRIMARY KEY, risk REAL NOT NULL)",
    f"""UPDATE OR IGNORE fleet SET number = (9 + instr('{_ALPHA_5}', substr(number, 1, 1))) || substr(number, 2)
        WHERE number GLOB '[{_ALPHA_5}][0-9][0-9][0-9][0-9]'""",
)


def apply(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
    _settle_format_1(db)
    _keep_summaries_beside_candidates(db)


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


def _risk(layout: dict, doubles: bytes) -> float:
    return struct.unpack_from("<d", doubles, 8 * layout["numbers"].index("risk"))[0]
