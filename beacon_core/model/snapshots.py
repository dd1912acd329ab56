"""Which message speaks for an event at a given horizon."""

from typing import Literal

import numpy as np
import pandas as pd

from beacon_core.schema import has_placeholder, numbers, run_starts, texts

Horizon = Literal["latest", "1", "2", "3", "early"]
STUDY_HORIZONS: tuple[Horizon, ...] = ("1", "2", "3", "early")
HORIZON_WORDS: dict[str, str] = {"latest": "latest", "1": "1 day", "2": "2 days", "3": "3 days", "early": "early"}


def horizon_phrase(horizon: str) -> str:
    return "at the first message" if horizon == "early" else f"at {HORIZON_WORDS[horizon]}"


class Timeline:
    """The layout of a sorted message table: for each row, its event, its series and the risk that stands there."""

    def __init__(self, messages: pd.DataFrame) -> None:
        opens_event = run_starts(messages["event_id"])
        self.event = np.cumsum(opens_event) - 1
        self.series = np.cumsum(opens_event | run_starts(texts(messages, "series"))) - 1
        self.event_count = int(opens_event.sum())
        self.days = numbers(messages, "time_to_tca")
        self.risk = numbers(messages, "risk")
        self.usable = np.isfinite(self.risk) & ~has_placeholder(messages)
        # A message without a usable risk leaves the one before it standing.
        self.standing = pd.Series(np.where(self.usable, self.risk, np.nan)).groupby(self.series).ffill().to_numpy()

    def first_rows(self) -> np.ndarray:
        """Each event's first message."""
        opening = np.flatnonzero(np.diff(self.series, prepend=-1))
        return self._one_an_event(opening, self.days[opening])

    def known_at(self, horizon: str) -> np.ndarray:
        """Which messages had arrived by the horizon."""
        if horizon == "early":
            return np.bincount(self.first_rows(), minlength=len(self.days)) > 0
        return self.days >= (-np.inf if horizon == "latest" else float(horizon))

    def newest_rows(self, allowed: np.ndarray) -> np.ndarray:
        """The last allowed message of each series."""
        rows = np.flatnonzero(allowed)
        return rows[np.diff(self.series[rows], append=-1) != 0]

    def snapshots(self, horizon: str, allowed: np.ndarray | None = None) -> np.ndarray:
        """One row for each event that has a message at the horizon: the newest of its worst series."""
        known = self.known_at(horizon)
        rows = self.newest_rows(known if allowed is None else known & allowed)
        return self._one_an_event(rows, np.nan_to_num(self.standing[rows], nan=-np.inf))

    def _one_an_event(self, rows: np.ndarray, preference: np.ndarray) -> np.ndarray:
        rows = rows[np.lexsort((-self.days[rows], preference, self.event[rows]))]
        return rows[np.diff(self.event[rows], append=-1) != 0]


def lack_of_support(horizon: str, snapshot_days: np.ndarray) -> str | None:
    """Why snapshots with these lead times cannot stand for the horizon; None if they can."""
    if len(snapshot_days) == 0:
        return f"No event has a message {horizon_phrase(horizon)}."
    if horizon in ("latest", "early"):
        return None
    near = float(np.mean(snapshot_days < float(horizon) + 1))
    if near >= 0.5:
        return None
    return (
        f"This data has no {horizon}-day horizon: {near:.0%} of its snapshots lie within a day of it, "
        f"and the median is {np.median(snapshot_days):.1f} days before TCA."
    )
