"""Which model ranks which data."""

from pathlib import Path

from beacon_core.desk.datasets import Dataset
from beacon_core.model.bundle import REAL_MODEL, SIMULATED_MODEL, Model, find_bundle, load_model, read_bundle


def default_model(data: Dataset) -> str:
    """The model follows the data, unless the user chooses."""
    return SIMULATED_MODEL if data.simulated else REAL_MODEL


def open_model(name: str | Path | None, data: Dataset) -> Model:
    return load_model(read_bundle(find_bundle(name or default_model(data))))
