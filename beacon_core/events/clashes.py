"""Notice an id that covers two close approaches, in tables that have nothing but ids to go by."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.events.series import own_series
from beacon_core.schema import numbers, run_starts, texts, times
from beacon_core.words import counted

CLASH_COLUMNS = ("event_id", "series", "time_to_tca", "risk", "relative_speed", "mission_id", "t_id", "c_id")
# Real messages of one event jump now and then, so a jump counts only if this share of the shared ids has one.
_JUMPS_BY_CHANCE = 0.05


@dataclass(frozen=True)
class Clash:
    ids: list[str]
    cause: str

    def in_words(self) -> str:
        return f"{counted(len(self.ids), 'event id')}, such as {', '.join(self.ids[:3])}: {self.cause}"

    def as_warning(self) -> str:
        return (
            f"Messages contradict each other under {self.in_words()}. "
            "An id is taken as one event; if these are different events, give them different ids."
        )


def undated_rows(messages: pd.DataFrame) -> pd.DataFrame:
    return messages[[name for name in CLASH_COLUMNS if name in messages]][times(messages, "tca").isna()]


def within_events(messages: pd.DataFrame) -> list[str]:
    """Warnings about events whose sorted messages cannot all describe one close approach."""
    follows = ~run_starts(messages["event_id"])
    suspects = _contradictions(messages) | _speed_jumps(messages)
    found = [Clash(_ids(messages, rows & follows), cause) for cause, rows in suspects.items()]
    return [clash.as_warning() for clash in found if clash.ids]


def between_tables(tables: list[pd.DataFrame]) -> list[str]:
    """A warning about ids that two undated files both use for the same hour, with risks far apart."""
    if len(tables) < 2:
        return []
    rows, follows = _interleaved([undated_rows(table) for table in tables])
    found = [Clash(_ids(rows, jumps & follows), cause) for cause, jumps in _risk_jumps(rows).items()]
    return [clash.as_warning() for clash in found if clash.ids]


def find_clash(stored: pd.DataFrame, incoming: pd.DataFrame, over: Collection[str] = ()) -> Clash | None:
    """Why an undated table cannot be about the events that already have its ids; None if it can.

    `over` are the ids of the stored events that have ended.
    """
    shared = np.intersect1d(stored["event_id"].unique().tolist(), incoming["event_id"].unique().tolist()).tolist()
    if not shared:
        return None
    stored, incoming = (table[table["event_id"].isin(shared)] for table in (stored, incoming))
    # Rows that are already there prove nothing, whatever their neighbours say.
    held = pd.MultiIndex.from_frame(_moments(stored))
    is_repeat = pd.MultiIndex.from_frame(_moments(incoming)).isin(held)
    rows, follows = _interleaved([stored, incoming[~is_repeat]])
    for cause, suspect in _contradictions(rows).items():
        if ids := _ids(rows, suspect & follows):
            return Clash(ids, cause)
    for cause, suspect in (_speed_jumps(rows) | _risk_jumps(rows)).items():
        if len(ids := _ids(rows, suspect & follows)) > _JUMPS_BY_CHANCE * len(shared):
            return Clash(ids, cause)
    nearest, nearest_stored = (table.groupby("event_id")["time_to_tca"].min() for table in (incoming, stored))
    restarted = nearest.index[nearest > nearest_stored].intersection(list(over))
    ids = restarted.difference(incoming["event_id"][is_repeat]).tolist()
    return Clash(ids, "events that are over would start again") if len(ids) > _JUMPS_BY_CHANCE * len(shared) else None


def _moments(table: pd.DataFrame) -> pd.DataFrame:
    names = {name: texts(table, name) for name in ("event_id", "mission_id", "c_id")}
    return pd.DataFrame(names | {name: table[name].round(6).fillna(1) for name in ("time_to_tca", "risk")})


def _interleaved(tables: list[pd.DataFrame]) -> tuple[pd.DataFrame, np.ndarray]:
    """All rows by event and time, and which of them follow a row of the same event from another table."""
    rows = pd.concat([table.assign(table=number) for number, table in enumerate(tables)])
    rows = rows.sort_values(["event_id", "time_to_tca"], ignore_index=True)
    return rows, ~run_starts(rows["event_id"]) & run_starts(rows["table"])


def _step(rows: pd.DataFrame, name: str) -> np.ndarray:
    return np.abs(np.diff(numbers(rows, name), prepend=np.nan))


def _contradictions(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each cause, the rows that cannot be about the same close approach as the row before."""
    same_moment = ~run_starts(own_series(rows)) & (_step(rows, "time_to_tca") < 1e-6)
    found = {"different risks at the same time": same_moment & (_step(rows, "risk") > 0.01)}
    undated = times(rows, "tca").isna().to_numpy()
    for name, cause in (("mission_id", "different missions"), ("c_id", "different objects")):
        values = texts(rows, name)
        found[cause] = undated & run_starts(values) & ((values != "") & (values.shift() != "")).to_numpy()
    return found


def _speed_jumps(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    return {"different relative speeds": _step(rows, "relative_speed") > 20 + 0.1 * numbers(rows, "relative_speed")}


def _risk_jumps(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    within_an_hour = ~run_starts(texts(rows, "series")) & (_step(rows, "time_to_tca") < 1 / 24)
    return {"two files give very different risks within an hour": within_an_hour & (_step(rows, "risk") > 3)}


def _ids(rows: pd.DataFrame, chosen: np.ndarray) -> list[str]:
    return rows["event_id"][chosen].unique().tolist()
