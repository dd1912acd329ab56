"""The arguments that several commands share, and functions that open the data, settings and model that they name."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from beacon_core.cli.console import column_advice, progress_bars, report_files, say, warn
from beacon_core.errors import BeaconError

if TYPE_CHECKING:
    from beacon_core.service.context import Context
    from beacon_core.service.imports.importing import ImportOptions
    from beacon_core.service.loading import LoadedFiles
    from beacon_core.service.queue import Queue
    from beacon_core.service.sources import Dataset, MessageSource
    from beacon_core.triage.settings import Settings

Paths = Annotated[
    list[Path] | None, Argument(metavar="PATH...", help="Files, folders or archives, in any supported format.")
]
Outcomes = Annotated[Path | None, Option(help="A table of event_id with true_risk or high_risk.")]
ModelName = Annotated[
    str | None, Option(help="A bundle's name or folder. By default esa, public or simulated, as fits each event.")
]
BaseRate = Annotated[float | None, Option(help="The share of events that end high-risk, such as 0.021.")]
Radius = Annotated[float | None, Option(metavar="METRES", help="The combined hard-body radius for BEACON's own Pc.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="NAME=HEADING",
        help="How a table is written: pc=Probability, tca=Date+Time, decimal=comma, zone=Europe/Berlin. Repeat it.",
    ),
]
AsOf = Annotated[str | None, Option(metavar="TIME", help="A UTC time such as 2025-06-14T08:00, or now.")]
Output = Annotated[
    Path | None, Option(help="A .csv, .csv.gz, .parquet or .json file. By default, CSV to standard output.")
]
UseWorkspace = Annotated[bool, Option("--workspace", help="Use the workspace instead of PATH.")]
Seed = Annotated[int, Option(min=0, max=2**30, help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option(min=-1, help="Worker processes. By default, one a core.")]


def number_list(text: str | None, option: str) -> list[float] | None:
    """Parse an option's value such as "0.5,1.5". Return None if the option was not given."""
    if text is None:
        return None
    try:
        return [float(part) for part in text.split(",")]
    except ValueError as error:
        raise BeaconError(f"{option} takes numbers with commas between them, such as 0.5,1.5, not '{text}'.") from error


def import_options(headings: list[str] | None, **options: Any) -> "ImportOptions":
    """Return the options of an import, with the headings that `--column` names."""
    from beacon_core.readers.tables.description import Descriptions, parse_description
    from beacon_core.service.imports.importing import ImportOptions

    return ImportOptions(descriptions=Descriptions(parse_description(headings or ())), **options)


def queue_with_model(context: "Context", source: "MessageSource", model: str | None, **options: bool) -> "Queue":
    """Return the source's queue, ranked by the model that `--model` names, or else the usual ones."""
    from beacon_core.service.models import open_models
    from beacon_core.service.queue import open_queue

    return open_queue(context, source, open_models(model, source, context.settings), **options)


def open_team(as_of: str | None = None) -> "Context":
    """Open the team's workspace, with a progress bar if it must be upgraded first."""
    from beacon_core.service.clock import Clock
    from beacon_core.service.context import open_workspace

    with progress_bars() as progress:
        return open_workspace(Clock.parse(as_of), progress)


def settings_for_files() -> "Settings":
    """Return the team's limits, fleet and headings. On files, the model and the base rate come only from options."""
    from beacon_core.service.context import team_store
    from beacon_core.triage.settings import Settings

    try:
        stored = team_store().settings.read()
    except (BeaconError, OSError) as error:
        warn([f"The team's limits and fleet could not be read, so the defaults are used. {error}"])
        return Settings()
    return replace(stored, model=None, public_model=None, base_rates=())


def name_limits(settings: "Settings") -> None:
    """Say on standard error which limits are not the default."""
    if changed := settings.changed_limits():
        say(f"Limits from the settings: {'; '.join(changed)}.")


def read(
    paths: list[Path] | None,
    headings: list[str] | None,
    *,
    radius_m: float | None = None,
    columns: Collection[str] | None = None,
    **options: Any,
) -> "tuple[Context, Dataset]":
    """Return what `open_data` does, with all its messages in memory."""
    from beacon_core.schema import COLUMNS

    context = open_data(paths, headings, radius_m=radius_m, columns=columns, **options)
    return context, context.dataset(columns or COLUMNS, radius_m)


def open_data(
    paths: list[Path] | None,
    headings: list[str] | None,
    *,
    workspace: bool = False,
    as_of: str | None = None,
    outcomes: Path | None = None,
    radius_m: float | None = None,
    columns: Collection[str] | None = None,
) -> "Context":
    """Return the context that PATH or --workspace names."""
    from beacon_core.service.clock import Clock
    from beacon_core.service.context import open_preview

    if not workspace:
        clock, settings = Clock.parse(as_of), settings_for_files()
        files = read_files(settings, paths, headings, outcomes=outcomes, radius_m=radius_m, columns=columns)
        context = open_preview(files, settings, clock)
    elif paths:
        raise BeaconError("Give either a PATH or --workspace.")
    elif headings:
        raise BeaconError("--column is for a PATH. The workspace's messages were read when they were imported.")
    elif outcomes is not None:
        raise BeaconError("Add outcomes to the workspace with `beacon import FILE`, not with --outcomes.")
    else:
        context = open_team(as_of)
        require_messages(context)
    name_limits(context.settings)
    return context


def read_files(
    settings: "Settings",
    paths: list[Path] | None,
    headings: list[str] | None,
    *,
    outcomes: Path | None = None,
    radius_m: float | None = None,
    columns: Collection[str] | None = None,
) -> "LoadedFiles":
    """Read what PATH names, and report its problems on standard error."""
    from beacon_core.readers.notes import NothingReadError
    from beacon_core.readers.tables.description import Descriptions, parse_description
    from beacon_core.schema import COLUMNS
    from beacon_core.service.loading import load

    if not paths:
        raise BeaconError("Give a PATH: a file, a folder or an archive.")
    descriptions = Descriptions(parse_description(headings or ()), settings.headings)
    try:
        loaded = load(
            paths, outcomes=outcomes, radius_m=radius_m, columns=columns or COLUMNS, descriptions=descriptions
        )
    except NothingReadError as error:
        raise BeaconError(f"{error}\n{column_advice(error.notes)}".strip()) from error
    report_files(loaded.notes)
    warn(loaded.warnings + loaded.contradictions)
    return loaded


def require_messages(context: "Context") -> None:
    if not context.store.has_messages():
        raise BeaconError("The workspace has no messages yet. Add some with `beacon import PATH`.")
