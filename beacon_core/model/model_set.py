"""The set of models that scores a queue, and which of them takes each event."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.model.bundle import Card, Model
from beacon_core.model.calibration import Sigmoid
from beacon_core.model.domain import Domain
from beacon_core.model.ensemble import Ensemble
from beacon_core.model.target import PUBLISHED_FROM_RISK, PredictionTarget
from beacon_core.schema import DEFAULT_THRESHOLD


@dataclass(frozen=True)
class Models:
    """The models in use. `each` has at most one for each target.

    An event that fits none of them goes to the first, which gives it no chance. `for_simulated` takes the simulated
    events where real and simulated ones are mixed, so an event's model never depends on what else is in the queue. If
    no model is usable, `failure` says why, and `each` holds null models.
    """

    each: tuple[Model, ...]
    failure: str = ""
    for_simulated: Model | None = None

    def __iter__(self) -> Iterator[Model]:
        return iter(self.each if self.for_simulated is None else (*self.each, self.for_simulated))

    def __len__(self) -> int:
        return len(self.each) + (self.for_simulated is not None)

    def for_target(self, target: str, simulated: bool = False) -> Model:
        """Return the model for a PredictionTarget or its value, or the first model if there is none."""
        if simulated and self.for_simulated is not None and target == PredictionTarget.FINAL_RISK:
            return self.for_simulated
        return next((model for model in self.each if model.target == target), self.each[0])

    def for_event(self, event: Mapping[str, Any]) -> Model:
        """Return the model of a row of the queue."""
        return self.for_target(event["target"], event["simulated"])

    def message_masks(self, is_summary: np.ndarray, is_simulated: np.ndarray) -> Iterator[tuple[Model, np.ndarray]]:
        """Yield each model, with a mask of the messages that it scores."""
        for model in self:
            takes_real = model is self.for_target(PredictionTarget.FINAL_RISK)
            takes_simulated = model is self.for_target(PredictionTarget.FINAL_RISK, simulated=True)
            takes_full = np.where(is_simulated, takes_simulated, takes_real)
            yield model, np.where(is_summary, model is self.for_target(PredictionTarget.STILL_RED), takes_full)

    def event_masks(self, events: pd.DataFrame) -> Iterator[tuple[Model, np.ndarray]]:
        """Yield each model, with a mask of the rows of a queue that it scores."""
        is_summary = (events["target"] == PredictionTarget.STILL_RED).to_numpy()
        return self.message_masks(is_summary, events["simulated"].to_numpy())

    def describe_briefly(self, events: pd.DataFrame) -> pd.Series:
        """Return a short phrase for each row of a queue that says what its chance is of, such as "still red"."""
        words = pd.Series("", index=events.index, dtype="str")
        for model, own in self.event_masks(events):
            words[own] = model.target.describe_briefly(model.card.threshold)
        return words

    def data_of(self, model: Model) -> str:
        """Return the name of the kind of message that one of these models scores."""
        return "simulated messages" if model is self.for_simulated else model.target.data

    @property
    def versions(self) -> str:
        return " and ".join(model.version for model in self)


def chance_sentence(models: Models) -> str:
    """Return a sentence that says which outcome each model's chance refers to."""
    if models.failure:
        return "No chance is given, as there is no usable model."
    if len(models) == 1:
        return f"A chance is that of {models.each[0].card.chance_of}."
    each = (f"for {models.data_of(model)}, of {model.card.chance_of}" for model in models)
    return f"A chance is, {'; and '.join(each)}."


@cache
def null_model(target: PredictionTarget) -> Model:
    """Return a model without members. It gives no chances, so the queue is ordered by Pc."""
    domain, sigmoid = Domain(0.0, np.inf, None, None, target), Sigmoid(1.0, 0.0)
    threshold = DEFAULT_THRESHOLD if target is PredictionTarget.FINAL_RISK else PUBLISHED_FROM_RISK
    card = Card("", [], False, False, 0, threshold, 0.5, 0.5, 0, 0, 0, 0, {}, domain, sigmoid)
    ensemble = Ensemble([], [], np.empty(0, np.uint64), np.empty((0, 0), bool), {}, [], [])
    return Model("none", "none", card, card.predictor(ensemble))
