"""Stored settings. Every format keeps them alike, so a command that needs nothing else migrates nothing."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from beacon_core.readers.headings import Choice
from beacon_core.store.rows import scalar
from beacon_core.store.team import read_fleet
from beacon_core.triage.settings import Settings

_SAVE = "INSERT OR REPLACE INTO settings VALUES (?, ?)"


def read_settings(db: sqlite3.Connection) -> Settings:
    values = dict(db.execute("SELECT name, value FROM settings"))
    values.update(fleet=read_fleet(db), headings=_read_headings(db))
    return Settings(**values)


def change_settings(db: sqlite3.Connection, changes: Mapping[str, Any]) -> None:
    """Only the named ones are written, so that a save from an older view undoes nothing."""
    replace(read_settings(db), **changes)  # raises if they do not fit the others
    db.executemany(_SAVE, changes.items())


def set_choice(db: sqlite3.Connection, choice: Choice, *, remembered: bool) -> None:
    others = [other for other in _read_headings(db) if other != choice]
    db.execute(_SAVE, ("headings", json.dumps([choice, *others] if remembered else others)))


def _read_headings(db: sqlite3.Connection) -> tuple[Choice, ...]:
    stored = json.loads(scalar(db, "SELECT value FROM settings WHERE name = 'headings'") or "[]")
    return tuple(tuple((name, own) for name, own in choice) for choice in stored)
