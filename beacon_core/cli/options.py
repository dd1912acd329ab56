"""Arguments that several commands share."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from beacon_core.cli.console import column_advice, progress_bars, report_files, warn
from beacon_core.errors import BeaconError

if TYPE_CHECKING:
    from beacon_core.desk.datasets import Dataset
    from beacon_core.desk.desk import Desk
    from beacon_core.desk.loading import Loaded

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
        "--column", metavar="NAME=HEADING", help="Read a table under its own headings, as in pc=Probability. Repeat it."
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
    if text is None:
        return None
    try:
        return [float(part) for part in text.split(",")]
    except ValueError as error:
        raise BeaconError(f"{option} takes numbers with commas between them, such as 0.5,1.5, not '{text}'.") from error


def desk_for(workspace: bool, as_of: str | None = None) -> "Desk":
    """Open a desk. Files are judged by the usual settings, but with the workspace's fleet, limits and headings."""
    from beacon_core.desk.clock import Clock
    from beacon_core.desk.desk import Desk, open_desk, own_workspace
    from beacon_core.schema import YELLOW_PC
    from beacon_core.triage.settings import Settings

    clock = Clock.typed(as_of)
    if workspace:
        with progress_bars() as progress:
            return open_desk(clock, progress)
    try:
        stored = own_workspace().settings.read()
    except (BeaconError, OSError) as error:
        warn([f"No fleet or default radius is used. {error}"])
        stored = Settings()
    yellow_pc = min(stored.yellow_pc, YELLOW_PC) if stored.fleet else YELLOW_PC  # it is below each satellite's red
    kept = {
        name: getattr(stored, name) for name in ("default_radius_m", "fleet", "headings", "lead_hours", "min_dv_m_s")
    }
    return Desk(own_workspace(), clock, Settings(**kept, yellow_pc=yellow_pc))


def read_files(
    desk: "Desk",
    paths: list[Path] | None,
    headings: list[str] | None,
    *,
    outcomes: Path | None = None,
    radius_m: float | None = None,
    columns: Collection[str] | None = None,
) -> "Loaded":
    """What PATH names, with its problems reported."""
    from beacon_core.desk.loading import load
    from beacon_core.readers.notes import NothingReadError
    from beacon_core.readers.tables.headings import parse_choice
    from beacon_core.schema import COLUMNS

    if not paths:
        raise BeaconError("Give a PATH: a file, a folder or an archive.")
    choices = desk.choices(parse_choice(headings or ()))
    try:
        loaded = load(paths, outcomes=outcomes, radius_m=radius_m, columns=columns or COLUMNS, choices=choices)
    except NothingReadError as error:
        raise BeaconError(f"{error}\n{column_advice(error.notes)}".strip()) from error
    report_files(loaded.notes)
    warn(loaded.warnings + loaded.contradictions)
    return loaded


def read(
    desk: "Desk",
    paths: list[Path] | None,
    headings: list[str] | None,
    *,
    workspace: bool = False,
    outcomes: Path | None = None,
    radius_m: float | None = None,
    columns: Collection[str] | None = None,
) -> "Dataset":
    """What PATH or --workspace names."""
    from beacon_core.schema import COLUMNS

    if not workspace:
        return desk.files(read_files(desk, paths, headings, outcomes=outcomes, radius_m=radius_m, columns=columns))
    if paths:
        raise BeaconError("Give either a PATH or --workspace.")
    if headings:
        raise BeaconError("--column is for a PATH. The workspace's messages were read when they were imported.")
    if outcomes is not None:
        raise BeaconError("Add outcomes to the workspace with `beacon import FILE`, not with --outcomes.")
    require_messages(desk)
    return desk.workspace(columns=columns or COLUMNS, radius_m=radius_m)


def require_messages(desk: "Desk") -> None:
    if not desk.store.has_messages():
        raise BeaconError("The workspace has no messages yet. Add some with `beacon import PATH`.")
