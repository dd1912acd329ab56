"""What a team has set: the settings, the fleet, remembered headings, and who has signed out."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any

from beacon_core.errors import WriteConflictError
from beacon_core.events.fleet import Fleet, Satellite, describe_fleet_change
from beacon_core.readers.tables.description import Description
from beacon_core.store.connection import transaction
from beacon_core.store.rows import StorePart
from beacon_core.triage.settings import Settings

_SAVE = "INSERT OR REPLACE INTO settings VALUES (?, ?)"


class SettingsStore(StorePart):
    def read(self) -> Settings:
        with transaction(self.path) as db:
            return _read_settings(db)

    def change(self, changes: Mapping[str, Any], seen: Mapping[str, Any]) -> None:
        """Write the named settings and no others.

        `seen` has the values that their author saw. It raises if a colleague has since set one of those to something
        else.
        """
        with transaction(self.path, write=True) as db:
            stored = _read_settings(db)
            for name in seen.keys() & changes.keys():
                if (now := getattr(stored, name)) not in (seen[name], changes[name]):
                    value = "other values" if isinstance(now, tuple) else "its default" if now is None else now
                    raise WriteConflictError(
                        f"Not saved. Meanwhile a colleague set {name.replace('_', ' ')} to {value}. "
                        "Save again to replace that."
                    )
            changed = replace(stored, **changes)  # raises if they do not fit the others
            if "safe_pc" in changes:
                changed.check_safe_pc()
            for name, value in changes.items():
                db.execute(_SAVE, (name, json.dumps(dict(value)) if name == "base_rates" else value))

    def save_fleet(self, fleet: Fleet, seen: Fleet | None) -> None:
        """Replace the fleet list. It raises if a colleague has changed it from `seen`."""
        with transaction(self.path, write=True) as db:
            stored = _read_settings(db)
            if seen is not None and stored.fleet not in (seen, fleet):
                raise WriteConflictError(f"Meanwhile a colleague {describe_fleet_change(seen, stored.fleet)}.")
            replace(stored, fleet=fleet)  # raises if a red limit is not above the yellow one
            db.execute("DELETE FROM fleet")
            db.executemany("INSERT INTO fleet VALUES (?, ?, ?, ?, ?, ?, ?, ?)", map(astuple, fleet))

    def set_headings(self, description: Description, *, remembered: bool) -> None:
        """Remember or forget a table's description. It takes the place of any other for the same headings."""
        with transaction(self.path, write=True) as db:
            kept = [other for other in _read_settings(db).headings if other != description]
            if remembered:
                kept = [
                    description,
                    *(other for other in kept if not other.headings or other.headings != description.headings),
                ]
            db.execute(_SAVE, ("headings", json.dumps([each.pairs() for each in kept])))

    def sign_out(self, address: str, issued: float) -> None:
        """End a person's sign-ins that were issued up to a time, in seconds since 1970."""
        statement = "INSERT INTO sign_outs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET issued = max(issued, ?2)"
        self._write(statement, address, issued)

    def is_signed_out(self, address: str, issued: float) -> bool:
        """Tell whether a person has signed out of the sign-in that was `issued` then, in seconds since 1970."""
        return bool(self._value("SELECT 1 FROM sign_outs WHERE address = ? AND issued >= ?", address, issued))


def _read_settings(db: sqlite3.Connection) -> Settings:
    values = dict(db.execute("SELECT name, value FROM settings"))
    values["headings"] = tuple(map(Description.of_pairs, json.loads(values.get("headings", "[]"))))
    values["base_rates"] = tuple(sorted(json.loads(values.get("base_rates", "{}")).items()))
    values["fleet"] = tuple(
        Satellite(number, name, radius, None if can is None else bool(can), *limits)
        for number, name, radius, can, *limits in db.execute("SELECT * FROM fleet ORDER BY rowid")
    )
    return Settings(**values)
