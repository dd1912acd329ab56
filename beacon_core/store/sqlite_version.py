"""Refuse an SQLite that is too old, before any work begins."""

import sqlite3

from beacon_core.errors import BeaconError

# For RETURNING and DROP COLUMN.
_OLDEST = (3, 35)


def check_sqlite() -> None:
    """Raise a BeaconError that names the version, unless this Python's SQLite has all that the workspace needs."""
    if sqlite3.sqlite_version_info < _OLDEST or not hasattr(sqlite3.Connection, "serialize"):
        raise BeaconError(
            f"This Python has SQLite {sqlite3.sqlite_version}. BEACON needs {_OLDEST[0]}.{_OLDEST[1]} or later, built "
            "with `serialize`, as it is by default from 3.36. Use a newer Python or system."
        )
