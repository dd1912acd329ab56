"""The one function from the message table to model inputs, for training and serving alike."""

import pandas as pd

from beacon_core.events.timeline import Snapshots, Timeline
from beacon_core.model import message_features, summary_features
from beacon_core.model.question import Question

FEATURES = message_features.FEATURES | summary_features.FEATURES
OPTIONAL = message_features.OPTIONAL | summary_features.OPTIONAL
FROM_RISK = message_features.FROM_RISK | summary_features.FROM_RISK


def build_features(
    question: Question, messages: pd.DataFrame, timeline: Timeline, snapshots: Snapshots
) -> pd.DataFrame:
    """One row a snapshot; NaN where the table lacks the input."""
    if question is Question.STILL_RED:
        return summary_features.build_features(messages, timeline, snapshots)
    return message_features.build_features(messages, timeline, snapshots.rows)


def direction(name: str) -> int:
    """1 if more of a feature may never lower the chance, -1 if it may never raise it, and otherwise 0."""
    if name in message_features.RISING | summary_features.RISING:
        return 1
    return -1 if name in summary_features.FALLING else 0


def by_source(values: pd.Series) -> pd.Series:
    """Per-feature shares, with each close-up added to the column that it copies."""
    return values.groupby(lambda name: message_features.CLOSE_UPS.get(name, (name,))[0], sort=False).sum()
