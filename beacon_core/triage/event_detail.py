"""Everything about one event, message by message."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from beacon_core.events.own_pc import with_esa_geometry
from beacon_core.events.series import is_candidate, own_series
from beacon_core.model.bundle import Model
from beacon_core.model.examples import event_keys
from beacon_core.model.features import FEATURES, build_features
from beacon_core.model.predictor import explain
from beacon_core.schema import has_placeholder, numbers, texts, times, with_columns
from beacon_core.triage.forecast import score_rows
from beacon_core.triage.history import Histories, newest_candidates
from beacon_core.words import pc_words

_REASONS_SHOWN = 8


class Ending(StrEnum):
    HIGH_RISK = "high-risk"
    ROUTINE = "routine"
    STILL_RED = "still red"
    NO_LONGER_RED = "no longer red"
    UNRESOLVED = "unresolved"


class SeriesRole(StrEnum):
    """What a series' Pc means for its event."""

    STANDS = "sets the band"
    MILDER = "not the worst"
    GAVE_WAY = "gave way to a full message"
    CANDIDATE = "candidate burn"


@dataclass(frozen=True)
class EventDetail:
    """`messages` are those known at the moment shown, with `pc`, `probability` and `uncertainty` after each.

    `current` is the position of the one whose Pc stands. `reasons` has words, value and factor.
    `by_series` has series, role, pc, miss_distance, time_to_tca and created, for each series and candidate burn.
    """

    messages: pd.DataFrame
    current: int
    member_probabilities: np.ndarray
    reasons: pd.DataFrame
    by_series: pd.DataFrame

    def has(self, name: str) -> bool:
        return name in self.messages and bool(self.messages[name].notna().any())

    @property
    def standing(self) -> pd.DataFrame:
        """That message, as a table of one row."""
        return self.messages.iloc[[self.current]].reset_index(drop=True)

    def flown(self) -> pd.DataFrame:
        """Without the candidate burns, unless there is nothing else."""
        candidate = is_candidate(self.messages)
        return self.messages if candidate.all() else self.messages[~candidate]

    def series(self) -> pd.DataFrame:
        """The series that speaks for the event, up to its message that does, less any placeholder covariance."""
        rows = self.messages[: self.current + 1]
        return rows[(rows["series"] == rows["series"].iloc[-1]) & ~has_placeholder(rows)]

    def series_has(self, name: str) -> bool:
        return bool(np.isfinite(numbers(self.series(), name)).any())


def describe_event(history: Histories, model: Model, base_rate: float) -> EventDetail:
    """`history` is that of one event, and `model` the one that fits it.

    Each message's chance is the one that it had when it came. The votes and reasons allow for any silence since.
    """
    messages, timeline, predictor = history.messages, history.timeline, model.predictor
    rows, standing_row = np.flatnonzero(history.known), history.events["standing_row"].to_numpy()
    current = int(np.searchsorted(rows, standing_row[0]))
    members = score_rows(model, messages, timeline, timeline.as_they_came(rows)).members
    probability, uncertainty = predictor.summarise(members, base_rate)
    members_now = score_rows(model, messages, timeline, history.snapshots()).members[0]

    reasons = pd.DataFrame(columns=["words", "value", "factor"])
    if np.isfinite(members_now).any():
        features = build_features(model.question, messages, timeline, history.snapshots())
        shares = explain(predictor, features, event_keys(timeline)[0])[:_REASONS_SHOWN]
        values = [_value_words(name, value) for name, value in shares["value"].items()]
        reasons = shares.assign(words=[FEATURES[name].meaning for name in shares.index], value=values)
    shown = with_columns(
        with_esa_geometry(messages.iloc[rows].reset_index(drop=True)),
        series=texts(messages, "series").iloc[rows].array,
        pc=10.0 ** np.where(timeline.usable, timeline.checked_risk, np.nan)[rows],
        probability=probability,
        uncertainty=uncertainty,
    )
    votes = predictor.member_probabilities(members_now, base_rate)
    return EventDetail(shown, current, votes[np.isfinite(votes)], reasons, _by_series(history))


def _by_series(history: Histories) -> pd.DataFrame:
    timeline, known, names = history.timeline, history.known, own_series(history.messages)
    newest, contending = timeline.newest_rows(known & ~timeline.candidate), timeline.contending_rows(known)
    standing = timeline.series[history.events["standing_row"].iloc[0]]
    found = []
    for row in newest:
        role = SeriesRole.MILDER if row in contending else SeriesRole.GAVE_WAY
        source = timeline.source[row] if timeline.source[row] >= 0 else row
        found.append((source, SeriesRole.STANDS if timeline.series[row] == standing else role))
    found += [(row, SeriesRole.CANDIDATE) for row in newest_candidates(history.messages, timeline, known)]
    found.sort(key=lambda entry: list(SeriesRole).index(entry[1]))
    rows = [row for row, _ in found]
    return pd.DataFrame(
        {
            "series": names.iloc[rows].array,
            "role": [role.value for _, role in found],
            "pc": 10.0 ** np.where(timeline.usable, timeline.checked_risk, np.nan)[rows],
            "miss_distance": numbers(history.messages, "miss_distance")[rows],
            "time_to_tca": timeline.days[rows],
            "created": times(history.messages, "created").iloc[rows].array,
        }
    )


def endings(labels: pd.DataFrame, summary_labels: pd.DataFrame) -> pd.DataFrame:
    """By event id: `ended`, an Ending, and `final_pc`. Public summaries tell only where nothing else does."""
    labels = labels.set_index("event_id")
    still_red = summary_labels.set_index("event_id")["high_risk"].reindex(labels.index)
    conditions = {
        Ending.HIGH_RISK: labels["resolved"] & (labels["high_risk"] == 1),
        Ending.ROUTINE: labels["resolved"],
        Ending.STILL_RED: still_red == 1,
        Ending.NO_LONGER_RED: still_red == 0,
    }
    ended = np.select(list(conditions.values()), [ending.value for ending in conditions], Ending.UNRESOLVED.value)
    return pd.DataFrame({"ended": ended, "final_pc": 10.0 ** labels["final_risk"].where(labels["resolved"])})


def _value_words(name: str, value: float) -> str:
    unit = FEATURES[name].unit
    if np.isnan(value):
        return "not available"
    if unit == "log10 Pc":
        return f"Pc {pc_words(10**value)}"
    if unit == "log10 m":
        return f"{10**value:,.0f} m"
    return f"{value:,.0f} {unit}".strip() if abs(value) >= 100 else f"{value:.3g} {unit}".strip()
