"""Choose and open the models for a queue. If one cannot be opened, the queue is ranked by Pc instead."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from beacon_core.errors import BeaconError, describe_error
from beacon_core.model.bundle import (
    PUBLIC_MODEL,
    REAL_MODEL,
    SIMULATED_MODEL,
    Bundle,
    Card,
    Model,
    available_bundles,
    find_bundle,
    load_model,
    read_bundle,
)
from beacon_core.model.calibration import check_base_rate
from beacon_core.model.model_set import Models, null_model
from beacon_core.model.target import PredictionTarget
from beacon_core.service.jobs import shared_cache
from beacon_core.service.sources import MessageSource
from beacon_core.triage.settings import MODEL_FIELDS, Settings

Name = TypeVar("Name", bound=str | Path)


def names_in_use(data: MessageSource, chosen: Mapping[PredictionTarget, Name]) -> list[Name | str]:
    """Return a model's name for each kind of message in the data: the chosen one, or else the shipped one."""
    return [chosen.get(target, shipped_name(target, data)) for target in data.targets]


def shipped_name(target: PredictionTarget, data: MessageSource) -> str:
    """Return the name of the shipped model for one kind of message in the data."""
    if target is PredictionTarget.STILL_RED:
        return PUBLIC_MODEL
    return SIMULATED_MODEL if data.simulated else REAL_MODEL


def open_models(name: str | Path | None, data: MessageSource, settings: Settings | None = None) -> Models:
    """Return the models for a queue: the one that is named, which must open, or else the team's."""
    if name:
        return Models((open_model(name),))
    return open_chosen(data, {} if settings is None else team_choice(settings, data))


def team_choice(settings: Settings, data: MessageSource) -> dict[PredictionTarget, str]:
    """Return the stored choices that exist and suit the data. A simulated model ranks real events only when named."""
    choice = {}
    for target, field in MODEL_FIELDS.items():
        if (name := getattr(settings, field)) in available_bundles():
            card = card_if_readable(name)
            if card is None or data.simulated or not card.simulated:
                choice[target if card is None else card.target] = name
    return choice


def card_if_readable(name: str | Path) -> Card | None:
    """Return a bundle's card, or None if it cannot be read."""
    try:
        return open_bundle(name).card
    except Exception:  # opening it for use will give the cause
        return None


def open_chosen(data: MessageSource, chosen: Mapping[PredictionTarget, str | Path]) -> Models:
    """Return the chosen models, or the defaults. If any fails to open, it returns `null_models` and does not raise."""
    try:
        is_mixed = data.counts.simulated and not data.simulated and PredictionTarget.FINAL_RISK not in chosen
        for_simulated = open_model(SIMULATED_MODEL) if is_mixed else None
        return Models(tuple(map(open_model, names_in_use(data, chosen))), for_simulated=for_simulated)
    except Exception as error:
        return null_models(data, describe_error(error))


def null_models(data: MessageSource, cause: str) -> Models:
    """Return stand-in models that give no chances, with the cause in their `failure`."""
    return Models(tuple(map(null_model, data.targets)), f"There is no usable model, so the queue goes by Pc. {cause}")


def require_usable(models: Models) -> Models:
    """Return the models, or raise if they failed to open. It is for work that cannot fall back on the Pc."""
    if models.failure:
        raise BeaconError(models.failure)
    return models


def open_bundle(name: str | Path) -> Bundle:
    """Return a bundle by its name or folder. It is read again only if the folder has changed."""
    folder = find_bundle(name).absolute()
    return _bundle(folder, folder.stat().st_mtime_ns)


def open_model(name: str | Path) -> Model:
    return _model(open_bundle(name))


def describe_missing_model(name: str) -> str:
    return f"There is no model named {name}, so another is in use. It may have been deleted."


def stored_model_warnings(settings: Settings) -> list[str]:
    """Return a warning for each model in the settings that no longer exists."""
    stored = [getattr(settings, field) for field in MODEL_FIELDS.values()]
    return [describe_missing_model(name) for name in stored if name and name not in available_bundles()]


def with_base_rate(base_rate: float | None, settings: Settings, models: Models, *, named: bool) -> Settings:
    """Return the settings with a base rate that the user gave.

    It applies to full messages, unless the user `named` a model of public summaries. Otherwise a rate such as 2% would
    also lower the chances of public reds, whose own base rate is far higher.
    """
    if base_rate is None:
        return settings
    check_base_rate(base_rate)
    for model in models:
        if named or model.target is PredictionTarget.FINAL_RISK:
            settings = settings.with_base_rate(model.name, base_rate)
    return settings


@shared_cache(16)
def _bundle(folder: Path, changed_ns: int) -> Bundle:
    return read_bundle(folder)


@shared_cache(4)
def _model(bundle: Bundle) -> Model:
    return load_model(bundle)
