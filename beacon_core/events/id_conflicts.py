"""Detect an event id that is used for two different close approaches.

An undated table (one without TCAs, such as ESA's) has only its ids to group rows by. The checks here compare each row
with the one before it, looking for contradictions and for implausible jumps.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.events.series import own_series
from beacon_core.formatting import format_count
from beacon_core.schema import numbers, run_starts, texts, times

CONFLICT_COLUMNS = ("event_id", "series", "time_to_tca", "risk", "relative_speed", "mission_id", "t_id", "c_id")
# Real messages of one event sometimes jump, so jumps count only if more than this share of the shared ids have one.
_JUMPS_BY_CHANCE = 0.05


@dataclass(frozen=True)
class IdConflict:
    """Event ids whose messages cannot all be about one close approach, and the reason."""

    ids: list[str]
    cause: str

    def __str__(self) -> str:
        return f"{format_count(len(self.ids), 'event id')}, such as {', '.join(self.ids[:3])}: {self.cause}"


def undated_rows(messages: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have no TCA, with only the columns that these checks read."""
    return messages[[name for name in CONFLICT_COLUMNS if name in messages]][times(messages, "tca").isna()]


def warnings_within_events(messages: pd.DataFrame) -> list[str]:
    """Return warnings about events whose messages cannot all describe one close approach. The table must be sorted."""
    follows = ~run_starts(messages["event_id"])
    suspects = _contradictions(messages) | _speed_jumps(messages)
    return _warnings(messages, suspects, follows)


def warnings_between_tables(tables: list[pd.DataFrame]) -> list[str]:
    """Return a warning if two undated tables give one id very different risks within the same hour."""
    if len(tables) < 2:
        return []
    rows, follows = _interleaved([undated_rows(table) for table in tables])
    return _warnings(rows, _risk_jumps(rows), follows)


def find_id_conflict(stored: pd.DataFrame, incoming: pd.DataFrame, over: Collection[str] = ()) -> IdConflict | None:
    """Return why an incoming undated table cannot be about the stored events with the same ids, or None if it can.

    `over` holds the ids of the stored events that have ended.
    """
    shared = np.intersect1d(stored["event_id"].unique().tolist(), incoming["event_id"].unique().tolist()).tolist()
    if not shared:
        return None
    stored, incoming = (table[table["event_id"].isin(shared)] for table in (stored, incoming))
    # A row that is already stored is no evidence of a conflict, so it is left out of the comparison.
    stored_keys = pd.MultiIndex.from_frame(_row_keys(stored))
    is_repeat = pd.MultiIndex.from_frame(_row_keys(incoming)).isin(stored_keys)
    rows, follows = _interleaved([stored, incoming[~is_repeat]])
    for cause, suspect in _contradictions(rows).items():
        if ids := _ids(rows, suspect & follows):
            return IdConflict(ids, cause)
    for cause, suspect in (_speed_jumps(rows) | _risk_jumps(rows)).items():
        if len(ids := _ids(rows, suspect & follows)) > _JUMPS_BY_CHANCE * len(shared):
            return IdConflict(ids, cause)
    nearest, nearest_stored = (table.groupby("event_id")["time_to_tca"].min() for table in (incoming, stored))
    restarted = nearest.index[nearest > nearest_stored].intersection(list(over))
    ids = restarted.difference(incoming["event_id"][is_repeat]).tolist()
    return (
        IdConflict(ids, "events that are over would start again") if len(ids) > _JUMPS_BY_CHANCE * len(shared) else None
    )


def _warnings(rows: pd.DataFrame, suspects: dict[str, np.ndarray], follows: np.ndarray) -> list[str]:
    return [
        f"Messages contradict each other under {IdConflict(ids, cause)}. "
        "An id is taken as one event; if these are different events, give them different ids."
        for cause, suspect in suspects.items()
        if (ids := _ids(rows, suspect & follows))
    ]


def _row_keys(table: pd.DataFrame) -> pd.DataFrame:
    names = {name: texts(table, name) for name in ("event_id", "mission_id", "c_id")}
    return pd.DataFrame(names | {name: table[name].round(6).fillna(1) for name in ("time_to_tca", "risk")})


def _interleaved(tables: list[pd.DataFrame]) -> tuple[pd.DataFrame, np.ndarray]:
    """Merge the tables by event and time. Also mark the rows that follow a row of their event from another table."""
    rows = pd.concat([table.assign(table=number) for number, table in enumerate(tables)])
    rows = rows.sort_values(["event_id", "time_to_tca"], ignore_index=True)
    return rows, ~run_starts(rows["event_id"]) & run_starts(rows["table"])


def _change_from_previous(rows: pd.DataFrame, name: str) -> np.ndarray:
    return np.abs(np.diff(numbers(rows, name), prepend=np.nan))


def _contradictions(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """Mark, for each cause, the rows that cannot be about the same close approach as the row before."""
    same_moment = ~run_starts(own_series(rows)) & (_change_from_previous(rows, "time_to_tca") < 1e-6)
    found = {"different risks at the same time": same_moment & (_change_from_previous(rows, "risk") > 0.01)}
    undated = times(rows, "tca").isna().to_numpy()
    for name, cause in (("mission_id", "different missions"), ("c_id", "different objects")):
        values = texts(rows, name)
        found[cause] = undated & run_starts(values) & ((values != "") & (values.shift() != "")).to_numpy()
    return found


def _speed_jumps(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        "different relative speeds": _change_from_previous(rows, "relative_speed")
        > 20 + 0.1 * numbers(rows, "relative_speed")
    }


def _risk_jumps(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    within_an_hour = ~run_starts(texts(rows, "series")) & (_change_from_previous(rows, "time_to_tca") < 1 / 24)
    return {
        "two files give very different risks within an hour": within_an_hour & (_change_from_previous(rows, "risk") > 3)
    }


def _ids(rows: pd.DataFrame, chosen: np.ndarray) -> list[str]:
    return rows["event_id"][chosen].unique().tolist()
