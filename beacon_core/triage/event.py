"""Everything about one event, message by message."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.model.bundle import Model
from beacon_core.model.examples import event_keys
from beacon_core.model.features import FEATURES, build_features
from beacon_core.model.labels import label_events
from beacon_core.model.predictor import explain
from beacon_core.model.snapshots import Timeline
from beacon_core.readers.geometry import with_esa_geometry
from beacon_core.readers.load import Loaded
from beacon_core.schema import has_placeholder, numbers, texts
from beacon_core.triage.scoring import created_by, score_rows
from beacon_core.words import pc_words

_REASONS_SHOWN = 8


@dataclass(frozen=True)
class EventDetail:
    """`messages` are those known at the moment shown, with `pc`, `probability` and `uncertainty` after each.

    `current` is the position of the one that speaks for the event. `reasons` has words, value and factor.
    """

    messages: pd.DataFrame
    current: int
    member_probabilities: np.ndarray
    reasons: pd.DataFrame
    outcome: pd.Series

    def has(self, name: str) -> bool:
        return name in self.messages and bool(self.messages[name].notna().any())

    def series(self) -> pd.DataFrame:
        """The messages of the series that speaks for the event, less those with a placeholder covariance."""
        own = self.messages["series"] == self.messages["series"].iloc[self.current]
        return self.messages[own & ~has_placeholder(self.messages)]

    def series_has(self, name: str) -> bool:
        return bool(np.isfinite(numbers(self.series(), name)).any())


def describe_event(
    loaded: Loaded, event_id: str, model: Model, *, base_rate: float, horizon: str, as_of: pd.Timestamp | None
) -> EventDetail:
    messages = loaded.messages[loaded.messages["event_id"] == event_id].reset_index(drop=True)
    timeline, predictor = Timeline(messages), model.predictor
    known = created_by(messages, as_of) & timeline.known_at(horizon)
    rows, snapshot = np.flatnonzero(known), timeline.snapshots(horizon, known)
    current = int(np.searchsorted(rows, snapshot[0]))
    _, members = score_rows(model, messages, timeline, rows)
    probability, uncertainty = predictor.summarise(members, base_rate)

    reasons = pd.DataFrame(columns=["words", "value", "factor"])
    if np.isfinite(probability[current]):
        shares = explain(predictor, build_features(messages, timeline, snapshot), event_keys(timeline)[0])[
            :_REASONS_SHOWN
        ]
        values = [_value_words(name, value) for name, value in shares["value"].items()]
        reasons = shares.assign(words=[FEATURES[name].meaning for name in shares.index], value=values)
    shown = with_esa_geometry(messages.iloc[rows].reset_index(drop=True)).assign(
        series=texts(messages, "series").iloc[rows].array,
        pc=10.0 ** np.where(timeline.usable, timeline.risk, np.nan)[rows],
        probability=probability,
        uncertainty=uncertainty,
    )
    votes = predictor.member_probabilities(members[current], base_rate)
    outcome = outcomes_of(messages, loaded.outcomes, model.card.threshold).iloc[0]
    return EventDetail(shown, current, votes[np.isfinite(votes)], reasons, outcome)


def outcomes_of(messages: pd.DataFrame, outcomes: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """By event id: `ended` (high-risk, routine or unresolved) and `final_pc`."""
    fitting = outcomes[outcomes["final_risk"].notna() | (outcomes["threshold"] == threshold)]
    labels = label_events(messages, fitting, threshold).set_index("event_id")
    ended = np.select([~labels["resolved"], labels["high_risk"] == 1], ["unresolved", "high-risk"], "routine")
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
