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
    # The first and last table that held an undated row: its import times 2 ** 20, plus its place in that import.
    "ALTER TABLE messages ADD COLUMN first_table INTEGER",
    "ALTER TABLE messages ADD COLUMN last_table INTEGER",
    """UPDATE messages SET (first_table, last_table) =
        (SELECT min(import) << 20, max(import) << 20 FROM deliveries WHERE message = id) WHERE tca IS NULL""",
    # A message whose Pc stood before an upgrade, in an event that the upgrade may have calmed.
    "CREATE TABLE stood_before (message INTEGER PRIMARY KEY, risk REAL NOT NULL)",
    f"""UPDATE OR IGNORE fleet SET number = (9 + instr('{_ALPHA_5}', substr(number, 1, 1))) || substr(number, 2)
        WHERE number GLOB '[{_ALPHA_5}][0-9][0-9][0-9][0-9]'""",
)


def apply(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
    _settle_format_1(db)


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
        (risk,) = struct.unpack_from("<d", doubles, 8 * layouts[layout]["numbers"].index("risk"))
        if is_as_released and not math.isnan(risk):
            newest[event_id, words["series"]] = message, risk
        if words["t_ephemeris"]:
            changed.append(("\x1f".join((words | {"t_ephemeris": "", "c_ephemeris": ""}).values()), message))
    db.executemany("UPDATE contents SET texts = ? WHERE message = ?", changed)
    db.executemany("INSERT INTO stood_before VALUES (?, ?)", newest.values())
