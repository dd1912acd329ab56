"""Format 4: what destinations were told, the causes of import alarms, burns, base rates by model, and corrections."""

import json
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
    # The entries with one `burn` are that burn's history. `ephemerides` is JSON: from when each name includes it.
    """CREATE TABLE burns (id INTEGER PRIMARY KEY, scope TEXT NOT NULL, burn TEXT NOT NULL, satellite TEXT NOT NULL,
        stage TEXT NOT NULL, burn_at INTEGER, dv_m_s REAL, ephemerides TEXT NOT NULL, name TEXT NOT NULL,
        note TEXT NOT NULL, at INTEGER NOT NULL)""",
    *(
        f"CREATE TRIGGER no_{change}_of_burns BEFORE {change} ON burns "
        "BEGIN SELECT RAISE(ABORT, 'burns are only appended'); END"
        for change in ("update", "delete")
    ),
    # The burn that a decision went with, a plan whose red it accepted, and the Pc with the plan that its author saw.
    *(f"ALTER TABLE decisions ADD COLUMN {name}" for name in ("burn TEXT", "accepted_plan TEXT", "pc_with_plan REAL")),
    "CREATE INDEX decisions_by_burn ON decisions (burn) WHERE burn NOTNULL",
    # Each table of each import. `member` is its place in an archive or a workbook. Its headings are JSON.
    # It `waits` if it would have withdrawn rows, but its file might still have been growing.
    """CREATE TABLE table_files (id INTEGER PRIMARY KEY, import INTEGER NOT NULL, origin TEXT NOT NULL,
        name TEXT NOT NULL, path TEXT NOT NULL, member TEXT NOT NULL, is_upload INTEGER NOT NULL,
        headings TEXT NOT NULL, description TEXT NOT NULL, size INTEGER NOT NULL, waits INTEGER NOT NULL DEFAULT 0)""",
    *(f"CREATE INDEX table_files_by_{name} ON table_files ({name})" for name in ("origin", "path", "name")),
    # The table and row that brought a message, or 0 if two tables did, and the later import that withdrew it.
    *(f"ALTER TABLE deliveries ADD COLUMN {name} INTEGER" for name in ("table_file", "data_row", "withdrawn_by")),
    "CREATE INDEX withdrawn_deliveries ON deliveries (withdrawn_by) WHERE withdrawn_by NOTNULL",
    # A row that an import took out, its risk, the row that took its place, and the newest decision at that time.
    """CREATE TABLE withdrawn (message INTEGER PRIMARY KEY, import INTEGER NOT NULL, risk REAL, successor INTEGER,
        successor_risk REAL, after_decision INTEGER NOT NULL)""",
    "ALTER TABLE imports ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0",
)
_ESCALATIONS_SENT = """SELECT coalesce(destination, ''), alerts.event_id, decided_at FROM alerts
    JOIN decisions ON recorded_at = alerts.raised AND decisions.event_id = alerts.event_id
    LEFT JOIN alerts_sent ON alert = alerts.id AND facts NOTNULL
    WHERE headline = 'Escalated' AND delivered NOTNULL"""

_PLANS = """SELECT d.id, scope, coalesce(m.event_id, d.event_id), stage, mover, burn_at, dv_m_s, name, note, decided_at
    FROM decisions d LEFT JOIN messages m ON m.id = stored_as
    WHERE (status = 'manoeuvred' OR stage != '') AND scope NOT GLOB 'files:*' ORDER BY decided_at, d.id"""


def apply(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
    for destination, event_id, decided_at in db.execute(_ESCALATIONS_SENT).fetchall():
        occasion = str(datetime.fromtimestamp(0, UTC) + timedelta(microseconds=decided_at))
        statement = "INSERT OR IGNORE INTO told VALUES (?, ?, 'ESCALATED', ?, 0, 0, 0, 0)"
        db.execute(statement, (destination, event_id, occasion))
    for table in ("raised", "destinations", "alerts_sent", "alerts_failed", "open_ends"):
        db.execute(f"DROP TABLE {table}")
    _base_rates_by_model(db)
    db.execute("DROP TRIGGER no_update")
    _plans_become_burns(db)
    db.execute(
        "CREATE TRIGGER no_update BEFORE update ON decisions "
        "BEGIN SELECT RAISE(ABORT, 'decisions are only appended'); END"
    )


def _base_rates_by_model(db: sqlite3.Connection) -> None:
    """Give each stored base rate to the model that was the team's."""
    stored = dict(db.execute("SELECT name, value FROM settings"))
    has_real_messages = db.execute("SELECT 1 FROM events WHERE messages AND NOT simulated").fetchone()
    shipped = ["esa"] if has_real_messages else ["esa", "simulated"]
    rates = dict.fromkeys([stored["model"]] if stored.get("model") else shipped, stored.get("base_rate"))
    rates[stored.get("public_model") or "public"] = stored.get("public_base_rate")
    db.execute("DELETE FROM settings WHERE name IN ('base_rate', 'public_base_rate')")
    if kept := {name: rate for name, rate in rates.items() if rate is not None}:
        db.execute("INSERT INTO settings VALUES ('base_rates', ?)", (json.dumps(kept),))


def _plans_become_burns(db: sqlite3.Connection) -> None:
    """Replay the plans that format 3 kept on each event's decisions, and write them as the history of burns.

    The same time and size on two events of a satellite was one burn. A new plan replaced one that was not yet flown.
    """
    held: dict[tuple[str, str], list[tuple]] = {}  # each event's burns, as (scope, key, satellite, time, size)
    stages: dict[tuple, str] = {}

    def write(burn: tuple, stage: str, said: list) -> None:
        scope, key, satellite, at, size = burn
        stages[burn] = stage
        statement = "INSERT INTO burns VALUES (NULL, ?, ?, ?, ?, ?, ?, '{}', ?, ?, ?)"
        db.execute(statement, (scope, key, satellite, stage, at, size, *said))

    def drop_the_last(own: list[tuple], said: list) -> None:
        burn = own.pop()
        if not any(burn in burns for burns in held.values()):
            write(burn, "dropped", said)

    for number, scope, event_id, stage, mover, at, size, *said in db.execute(_PLANS).fetchall():
        own = held.setdefault((scope, event_id), [])
        burn = own[-1] if own else None
        if stage == "dropped":
            if own:
                drop_the_last(own, said)
        elif stage or not own:
            satellite = (mover or "").upper().lstrip("0") if mover not in (None, "primary", "secondary") else mover
            satellite = "primary" if satellite in (None, "", "UNKNOWN") else satellite
            is_shared = at is not None and satellite not in ("primary", "secondary")
            burn = (scope, f"{satellite} {at} {size} {'' if is_shared else event_id}", satellite, at, size)
            if own and own[-1] != burn and stages[own[-1]] != "flown":
                drop_the_last(own, said)
            if burn not in own:
                own.append(burn)
            write(burn, stage or "ordered", said)
        if burn is not None:
            db.execute("UPDATE decisions SET burn = ? WHERE id = ?", (burn[1], number))
