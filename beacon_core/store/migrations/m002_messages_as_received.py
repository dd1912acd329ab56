"""Format 2: messages as received, imports, aliases, and what each decision's author saw. Never edit this.

Times are whole microseconds since 1970, in UTC. The messages of format 1 become one import. Their `pair` is left
empty, which asks the store to group them by the rules of the day.
"""

import hashlib
import json
import math
import re
import sqlite3
from array import array
from sys import byteorder
from typing import Any

_TABLES = (
    "ALTER TABLE messages RENAME TO old_messages",
    "ALTER TABLE events RENAME TO old_events",
    "ALTER TABLE outcomes RENAME TO old_outcomes",
    "DROP TRIGGER no_update",
    # `state` is running, done or failed. `acknowledged` and `undone` are times.
    """CREATE TABLE imports (id INTEGER PRIMARY KEY AUTOINCREMENT, started INTEGER, source TEXT NOT NULL,
        state TEXT NOT NULL, failure TEXT NOT NULL DEFAULT '', radius REAL, prefix TEXT NOT NULL DEFAULT '',
        headings TEXT NOT NULL DEFAULT '',
        new_messages INTEGER NOT NULL DEFAULT 0, already_there INTEGER NOT NULL DEFAULT 0,
        new_events INTEGER NOT NULL DEFAULT 0, outcomes INTEGER NOT NULL DEFAULT 0, skipped INTEGER NOT NULL DEFAULT 0,
        alarming INTEGER NOT NULL DEFAULT 0, acknowledged INTEGER, undone INTEGER)""",
    "CREATE INDEX imports_to_attend ON imports (id) WHERE acknowledged IS NULL AND (alarming OR state = 'running')",
    # A file is known by its content. It is `settled` if all of it was taken. `reader` is the version that read it.
    """CREATE TABLE import_files (digest TEXT NOT NULL, import INTEGER NOT NULL, name TEXT NOT NULL,
        reader INTEGER NOT NULL, messages INTEGER NOT NULL, settled INTEGER NOT NULL,
        PRIMARY KEY (digest, import, name)) WITHOUT ROWID""",
    """CREATE TABLE import_notes (import INTEGER NOT NULL, file TEXT NOT NULL, status TEXT NOT NULL,
        detail TEXT NOT NULL)""",
    "CREATE INDEX notes_by_import ON import_notes (import)",
    # One row a copy of a message. It is `live` while an import that delivered it stands.
    # It is `superseded` if it was cut short, and its whole copy says something else. A `summary` is a public one.
    """CREATE TABLE messages (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, live INTEGER NOT NULL,
        event_id TEXT, pair TEXT, created INTEGER, tca INTEGER, time_to_tca REAL, arrival INTEGER, arrived INTEGER,
        fresh INTEGER, ends INTEGER, chosen_radius REAL, radius_import INTEGER,
        superseded INTEGER NOT NULL DEFAULT 0, summary INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE deliveries (message INTEGER NOT NULL, import INTEGER NOT NULL, PRIMARY KEY (message, import))
        WITHOUT ROWID""",
    "CREATE TABLE originals (message INTEGER PRIMARY KEY, file TEXT NOT NULL, position INTEGER NOT NULL, text TEXT)",
    # What the reader made of each message: little-endian doubles and joined texts, in its layout's order.
    "CREATE TABLE layouts (id INTEGER PRIMARY KEY, columns TEXT NOT NULL)",
    """CREATE TABLE contents (message INTEGER PRIMARY KEY, layout INTEGER NOT NULL, numbers BLOB NOT NULL,
        texts TEXT NOT NULL)""",
    # Whether its 2D Pc is doubtful, and if so its 3D Pc for a radius. The first is null if it has no geometry.
    "CREATE TABLE checks (message INTEGER PRIMARY KEY, doubtful_2d INTEGER, radius_3d REAL, pc_3d REAL)",
    # Decisions up to number `joined_after` were made on parts of the event that were decided differently.
    """CREATE TABLE events (age INTEGER PRIMARY KEY AUTOINCREMENT, event_id TEXT NOT NULL UNIQUE,
        messages INTEGER NOT NULL, ends INTEGER, joined_after INTEGER NOT NULL DEFAULT 0)""",
    "CREATE TABLE aliases (alias TEXT PRIMARY KEY, event_id TEXT NOT NULL)",
    """CREATE TABLE outcomes (import INTEGER NOT NULL, event_id TEXT NOT NULL, final_risk REAL, high_risk REAL,
        threshold REAL, time_to_tca REAL)""",
    # It takes a new value whenever the messages or outcomes change.
    "CREATE TABLE revision (token INTEGER NOT NULL)",
    "INSERT INTO revision VALUES (random())",
    "ALTER TABLE decisions ADD COLUMN stored_as INTEGER",
    "ALTER TABLE decisions ADD COLUMN seen_arrival INTEGER",
    "ALTER TABLE decisions ADD COLUMN seen_created INTEGER",
    "ALTER TABLE handovers RENAME COLUMN last_message TO last_arrival",
)
_FOR_A_TEAM = (
    *(
        f"ALTER TABLE handovers ADD COLUMN {name} TEXT NOT NULL DEFAULT ''"
        for name in ("given_by", "note", "accepted_by")
    ),
    """CREATE TABLE fleet (number TEXT NOT NULL UNIQUE, name TEXT NOT NULL, radius_m REAL, manoeuvrable INTEGER,
        deadline_hours REAL, red_pc REAL)""",
    """CREATE TABLE remarks (id INTEGER PRIMARY KEY, scope TEXT NOT NULL, event_id TEXT NOT NULL, stored_as INTEGER,
        kind TEXT NOT NULL, name TEXT NOT NULL, note TEXT NOT NULL, at INTEGER NOT NULL)""",
    # Every sign-in of that address that was issued up to then, in seconds by the provider's clock, is over.
    "CREATE TABLE sign_outs (address TEXT PRIMARY KEY, issued REAL NOT NULL)",
    # Each attempt to get messages from Space-Track, each request that it took, and the highest ids imported.
    """CREATE TABLE pulls (id INTEGER PRIMARY KEY, feed TEXT NOT NULL, event_id TEXT NOT NULL, started INTEGER NOT NULL,
        outcome TEXT NOT NULL, asked INTEGER NOT NULL DEFAULT 0, new_messages INTEGER NOT NULL DEFAULT 0,
        detail TEXT NOT NULL DEFAULT '', login_mark INTEGER)""",
    "CREATE TABLE requests (at INTEGER NOT NULL)",
    "CREATE TABLE pulled (feed TEXT NOT NULL, cdm_id INTEGER NOT NULL, PRIMARY KEY (feed, cdm_id)) WITHOUT ROWID",
    # The alarms that have had their alert, the alerts, and which destination has taken which.
    "CREATE TABLE raised (event_id TEXT NOT NULL, kind TEXT NOT NULL, occasion TEXT NOT NULL)",
    """CREATE TABLE alerts (id INTEGER PRIMARY KEY, raised INTEGER NOT NULL, headline TEXT NOT NULL, text TEXT NOT NULL,
        event_id TEXT NOT NULL, delivered INTEGER, failure TEXT NOT NULL DEFAULT '')""",
    "CREATE TABLE alerts_sent (alert INTEGER NOT NULL, destination TEXT NOT NULL, PRIMARY KEY (alert, destination))",
)
_MOVES = (
    """INSERT INTO imports (id, source, state, new_messages, new_events, outcomes)
        SELECT 1, 'everything in the workspace of format 1', 'done', (SELECT count(*) FROM old_messages),
            (SELECT count(*) FROM old_events), (SELECT count(*) FROM old_outcomes)
        WHERE EXISTS (SELECT 1 FROM old_messages) OR EXISTS (SELECT 1 FROM old_outcomes)""",
    """INSERT INTO messages (id, digest, live, event_id, created, tca, time_to_tca, arrival, fresh, ends, summary)
        SELECT id, digest, 1, event_id, created, m.tca, time_to_tca, id, created, coalesce(m.tca, last_tca),
            summary_only IS 1
        FROM old_messages m LEFT JOIN old_events USING (event_id)""",
    "INSERT INTO deliveries SELECT id, 1 FROM old_messages",
    """INSERT INTO events (event_id, messages)
        SELECT event_id, count(*) FROM old_messages GROUP BY event_id ORDER BY min(id)""",
    "INSERT INTO outcomes SELECT 1, event_id, final_risk, high_risk, threshold, time_to_tca FROM old_outcomes",
    "UPDATE decisions SET seen_arrival = (SELECT max(id) FROM old_messages) WHERE scope = 'workspace'",
)
_FINISH = (
    "DROP TABLE old_messages",
    "DROP TABLE old_events",
    "DROP TABLE old_outcomes",
    "CREATE TRIGGER no_update BEFORE update ON decisions BEGIN SELECT RAISE(ABORT, 'decisions are only appended'); END",
    "CREATE INDEX messages_by_event ON messages (event_id)",
    "CREATE INDEX messages_by_pair ON messages (pair)",
    "CREATE INDEX messages_by_stamp ON messages (created, tca)",
    "CREATE INDEX messages_by_arrival ON messages (arrival)",
    "CREATE INDEX messages_by_freshness ON messages (fresh) WHERE live",
    "CREATE INDEX summaries_by_creation ON messages (created) WHERE summary AND live",
    "CREATE INDEX deliveries_by_import ON deliveries (import)",
    "CREATE INDEX events_by_end ON events (ends)",
    "CREATE INDEX aliases_by_event ON aliases (event_id)",
    "CREATE INDEX outcomes_by_event ON outcomes (event_id)",
    "CREATE INDEX decisions_by_message ON decisions (stored_as)",
)
_COUNTED = (
    *("miss_distance", "relative_speed", "stated_pc"),
    *(f"{side}_{name}" for side in "tc" for name in ("name", "object_type", "j2k_sma", "sigma_n", "sigma_ndot")),
)


def apply(db: sqlite3.Connection) -> None:
    for statement in (*_TABLES, *_FOR_A_TEAM, *_MOVES):
        db.execute(statement)
    _pack_messages(db)
    _anchor_decisions(db)
    for statement in _FINISH:
        db.execute(statement)


def _pack_messages(db: sqlite3.Connection) -> None:
    kinds = {name: kind for _, name, kind, *_ in db.execute("PRAGMA table_info(old_messages)")}
    numbers = [name for name, kind in kinds.items() if kind == "REAL"] + ["copy_kind", "stated_values"]
    texts = [name for name, kind in kinds.items() if kind == "TEXT"]
    texts += ["t_ephemeris", "c_ephemeris", "t_designator", "c_designator"]
    columns = json.dumps({"numbers": numbers, "times": ["created", "tca"], "texts": texts})
    layout = int.from_bytes(hashlib.blake2b(columns.encode(), digest_size=6).digest())
    db.execute("INSERT INTO layouts SELECT ?, ? WHERE EXISTS (SELECT 1 FROM old_messages)", (layout, columns))

    def packed(values: tuple) -> tuple[int, int, bytes, str]:
        row = dict(zip(kinds, values, strict=True))
        row |= _ephemerides(row) | _as_a_copy(row)
        doubles = array(
            "d", [math.nan if row.get(name) is None else row[name] for name in (*numbers, "created", "tca")]
        )
        if byteorder == "big":
            doubles.byteswap()
        words = "\x1f".join((row.get(name) or "").replace("\x1f", " ") for name in texts)
        return row["id"], layout, doubles.tobytes(), words

    db.executemany("INSERT INTO contents VALUES (?, ?, ?, ?)", map(packed, db.execute("SELECT * FROM old_messages")))


def _ephemerides(row: dict[str, Any]) -> dict[str, str]:
    """Format 1 kept their names inside the series, and not whose they were. One alone goes in the first column."""
    opening = f"{(row['provider'] or '').upper()} / "
    if not (row["series"] or "").startswith(opening):
        return {}
    names = row["series"].removeprefix(opening).split(" / ", 1)
    return dict(zip(("t_ephemeris", "c_ephemeris"), names, strict=False))


def _as_a_copy(row: dict[str, Any]) -> dict[str, object]:
    """What lets a dated row give way to its message, when the original file is imported again."""
    if row["created"] is None or row["tca"] is None:
        return {}
    made_up = re.fullmatch(r"(.*)-\d{8}T\d{6}", row["event_id"])
    is_ours = made_up and made_up[1] == "-".join(sorted([row["t_id"] or "", row["c_id"] or ""]))
    designators = {f"{side}_designator": row[f"{side}_id"] for side in "tc"}
    for number, side in enumerate("tc", 1):
        if f"SAT{number}_OBJECT_DESIGNATOR is missing" in (row["faults"] or ""):
            designators |= {f"{side}_designator": None, f"{side}_id": "unknown"}
    return designators | {
        "copy_kind": 0,
        "stated_values": sum(row[name] is not None for name in _COUNTED),
        "event_id": None if is_ours else row["event_id"],  # from here on, this is only the provider's label
    }


def _anchor_decisions(db: sqlite3.Connection) -> None:
    """A decision follows the message that it rested on, wherever regrouping takes that."""
    query = "SELECT id, event_id, created, message_id, pc FROM decisions WHERE scope = 'workspace'"
    for decision, event_id, created, message_id, pc in db.execute(query).fetchall():
        anchor = db.execute(
            """SELECT id FROM old_messages WHERE event_id = ?1 ORDER BY created IS ?2 DESC,
            coalesce(message_id, '') = coalesce(?3, '') DESC, coalesce(abs(risk - ?4), 99), id LIMIT 1""",
            (event_id, created, message_id, math.log10(pc) if pc else None),
        ).fetchone()
        if anchor:
            db.execute("UPDATE decisions SET stored_as = ? WHERE id = ?", (anchor[0], decision))
