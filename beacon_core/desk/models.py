"""Which model ranks which data."""

from pathlib import Path

from beacon_core.desk.datasets import Dataset
from beacon_core.model.bundle import (
    PUBLIC_MODEL,
    REAL_MODEL,
    SIMULATED_MODEL,
    Model,
    find_bundle,
    load_model,
    read_bundle,
)
from beacon_core.model.choice import Models
from beacon_core.model.question import Question
from beacon_core.triage.settings import Settings


def default_model(question: Question, data: Dataset) -> str:
    """The model follows the data, unless the user chooses."""
    if question is Question.STILL_RED:
        return PUBLIC_MODEL
    return SIMULATED_MODEL if data.simulated else REAL_MODEL


def open_models(name: str | Path | None, data: Dataset) -> Models:
    """A model that is named is the only one used."""
    names = [name] if name else [default_model(question, data) for question in data.questions]
    return Models(tuple(map(open_model, names)))


def open_model(name: str | Path) -> Model:
    return load_model(read_bundle(find_bundle(name)))


def assuming(base_rate: float | None, settings: Settings, models: Models, *, named: bool) -> Settings:
    """A base rate is for full messages, unless the user named another model: 2% must not calm public reds unasked."""
    if base_rate is None:
        return settings
    return settings.with_base_rate(models.each[0].question if named else Question.FINAL_RISK, base_rate)
