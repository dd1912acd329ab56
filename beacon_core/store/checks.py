"""Keep each message's 3D Pc, so that it is computed once. It is a cache: a load computes whatever is missing."""

import sqlite3

from beacon_core.readers import fleet
from beacon_core.readers.geometry import PLANE_COLUMNS, with_other_side, with_own_pc
from beacon_core.readers.pc_3d import INPUT_COLUMNS, RESULT_COLUMNS, with_3d_pc
from beacon_core.schema import numbers
from beacon_core.store.connection import within
from beacon_core.store.messages import read_received
from beacon_core.store.rows import fill_scratch, plain_values
from beacon_core.triage.settings import Settings

_BATCH = 20_000
_COLUMNS_READ = with_other_side({*INPUT_COLUMNS, *PLANE_COLUMNS, *fleet.COLUMNS_READ})
# Those never checked, and the doubtful ones whose radius may have changed.
_DUE = """SELECT id FROM messages LEFT JOIN checks ON message = id
    WHERE +live AND (message IS NULL OR (doubtful_2d AND (:all OR chosen_radius != coalesce(radius_3d, 0))))"""


def update_checks(db: sqlite3.Connection, settings: Settings, *, radius_changed: bool = False) -> None:
    """The workspace is locked only while each batch is written."""
    with within(db):
        due = [row[0] for row in db.execute(_DUE, {"all": radius_changed})]
    for start in range(0, len(due), _BATCH):
        with within(db):
            fill_scratch(db, "due", due[start : start + _BATCH])
            messages = read_received(db, "id IN temp.due", (), _COLUMNS_READ)
        messages = with_own_pc(messages, radius_m=numbers(messages, "chosen_radius"))
        messages = with_3d_pc(fleet.with_radii(messages, settings.fleet, settings.default_radius_m))
        rows = zip(*(plain_values(messages[name]) for name in ("stored_as", *RESULT_COLUMNS)), strict=True)
        with within(db, write=True):
            db.executemany("INSERT OR REPLACE INTO checks VALUES (?, ?, ?, ?)", rows)
