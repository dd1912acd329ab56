"""The models that rank one queue. Each event gets the one that fits its data."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from beacon_core.model.bundle import Model
from beacon_core.model.question import Question


@dataclass(frozen=True)
class Models:
    """At most one for each question. An event that fits none falls to the first, which gives it no chance."""

    each: tuple[Model, ...]

    def __iter__(self) -> Iterator[Model]:
        return iter(self.each)

    def answering(self, question: str) -> Model:
        return next((model for model in self.each if model.question == question), self.each[0])

    def shared_out(self, is_summary: np.ndarray) -> Iterator[tuple[Model, np.ndarray]]:
        """Each model, with a mask of the messages that are its own."""
        for_summaries, for_others = self.answering(Question.STILL_RED), self.answering(Question.FINAL_RISK)
        for model in self.each:
            yield model, np.where(is_summary, model is for_summaries, model is for_others)

    @property
    def in_brief(self) -> dict[str, str]:
        """By question, what a chance is of, for a cell of a table."""
        return {model.question: model.question.in_brief(model.card.threshold) for model in self.each}

    @property
    def versions(self) -> str:
        return " and ".join(model.version for model in self.each)
