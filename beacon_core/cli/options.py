"""Arguments that several commands share."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from beacon_core.cli.console import report_load
from beacon_core.errors import BeaconError

if TYPE_CHECKING:
    from beacon_core.readers.load import Loaded

Paths = Annotated[
    list[Path] | None, Argument(metavar="PATH...", help="Files, folders or archives, in any supported format.")
]
Outcomes = Annotated[Path | None, Option(help="A table of event_id with true_risk or high_risk.")]
ModelName = Annotated[
    str | None, Option(help="A bundle's name or folder. By default esa, or simulated for simulated traffic.")
]
BaseRate = Annotated[float | None, Option(help="The share of events that end high-risk, such as 0.021.")]
Radius = Annotated[float | None, Option(metavar="METRES", help="The combined hard-body radius for BEACON's own Pc.")]
AsOf = Annotated[str | None, Option(metavar="TIME", help="A UTC time such as 2025-06-14T08:00, or now.")]
Output = Annotated[Path | None, Option(help="A .csv, .csv.gz or .parquet file. By default, CSV to standard output.")]
UseWorkspace = Annotated[bool, Option("--workspace", help="Use the workspace instead of PATH.")]
Seed = Annotated[int, Option(min=0, max=2**30, help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option(min=-1, help="Worker processes. By default, one a core.")]


def read(
    paths: list[Path] | None,
    *,
    workspace: bool = False,
    outcomes: Path | None = None,
    radius_m: float | None = None,
    columns: Collection[str] | None = None,
) -> "Loaded":
    """What PATH or --workspace names, with its problems reported."""
    from beacon_core.readers.load import load
    from beacon_core.schema import COLUMNS

    if bool(paths) == workspace:
        raise BeaconError(
            "Give either a PATH or --workspace." if workspace else "Give a PATH: a file, a folder or an archive."
        )
    if paths:
        loaded = load(paths, outcomes=outcomes, radius_m=radius_m, columns=columns or COLUMNS)
        report_load(loaded)
        return loaded

    from beacon_core.triage.workspace import Workspace

    if outcomes is not None:
        raise BeaconError("Add outcomes to the workspace with `beacon import FILE`, not with --outcomes.")
    loaded = Workspace().load(radius_m=radius_m)
    if loaded.messages.empty:
        raise BeaconError("The workspace has no messages yet. Add some with `beacon import PATH`.")
    return loaded
