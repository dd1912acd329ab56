"""Commands of the daily job: app, score, report."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from beacon_core.cli import options
from beacon_core.cli.console import say, write_table
from beacon_core.errors import BeaconError


def app(
    paths: options.Paths = None,
    model: options.ModelName = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="By default 8501, or the next free one.")] = None,
    radius: options.Radius = None,
) -> None:
    """Open the dashboard: on PATH, else on the workspace, else on simulated traffic."""
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.ui.launcher import serve

    import_lightgbm_alone()
    serve(options.read(paths, radius_m=radius) if paths else None, model, port)


def score(
    paths: options.Paths = None,
    model: options.ModelName = None,
    horizon: Annotated[
        Literal["latest", "1", "2", "3", "early"], Option(help="Look back to this many days before TCA.")
    ] = "latest",
    as_of: options.AsOf = None,
    base_rate: options.BaseRate = None,
    radius: options.Radius = None,
    output: options.Output = None,
    workspace: options.UseWorkspace = False,
) -> None:
    """Write the ranked queue, one row an event."""
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.readers.values import to_time
    from beacon_core.triage.queue import public_queue
    from beacon_core.triage.scoring import COLUMNS_READ, open_model
    from beacon_core.triage.settings import Settings
    from beacon_core.triage.workspace import Workspace

    import_lightgbm_alone()
    moment = None if as_of is None else to_time(as_of)
    settings = Workspace().settings() if workspace else Settings()
    settings = settings if base_rate is None else replace(settings, base_rate=base_rate)
    messages = options.read(paths, workspace=workspace, radius_m=radius, columns=COLUMNS_READ).messages
    queue, notes = public_queue(messages, open_model(model, messages), settings, horizon=horizon, as_of=moment)
    for note in notes:
        say(note)
    write_table(queue, output)


def report(
    output: Annotated[Path, Option(help="A .html or .csv file.")],
    as_of: options.AsOf = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="By default the last handover, or else a day back.")
    ] = None,
    model: options.ModelName = None,
    alarm: Annotated[
        bool, Option("--alarm", help="Exit 1 if a red event is undecided or the feed has gone quiet.")
    ] = False,
    mark: Annotated[bool, Option("--mark", help="Record this as the handover that the next one starts from.")] = False,
    demo: Annotated[bool, Option("--demo", help="Report on the simulated demo traffic, at its clock.")] = False,
) -> None:
    """Write the handover of the workspace."""
    import pandas as pd

    from beacon_core.desk.export import to_csv, write_file
    from beacon_core.desk.report import to_html
    from beacon_core.readers.values import to_time
    from beacon_core.simulation.demo import DEMO_CLOCK, demo_traffic
    from beacon_core.triage.handover import default_since, stored_handover
    from beacon_core.triage.scoring import open_model
    from beacon_core.triage.workspace import DEMO_SCOPE, WORKSPACE_SCOPE, Workspace

    if output.suffix.lower() not in (".html", ".htm", ".csv"):
        raise BeaconError(f"{output}: a report is written as .html or .csv.")
    store, scope = Workspace(), DEMO_SCOPE if demo else WORKSPACE_SCOPE
    end = to_time(as_of) if as_of else DEMO_CLOCK if demo else pd.Timestamp.now("UTC")
    start = to_time(since) if since else default_since(store.last_handover(scope, end), end)
    if not demo and not store.revision():
        raise BeaconError("The workspace has no messages yet. Add some with `beacon import PATH`, or try --demo.")
    messages = (demo_traffic() if demo else store.load(tca_from=start)).messages
    chosen = open_model(model, messages)
    handover = stored_handover(store, scope, messages, chosen, store.settings(), since=start, as_of=end)
    write_file(output, to_csv(handover.rows) if output.suffix.lower() == ".csv" else to_html(handover))
    if mark:
        store.mark_handover(scope, end)
    for text in handover.warnings:
        say(f"Warning: {text}")
    for text in handover.alarms():
        say(f"Alarm: {text}")
    if alarm and handover.alarms():
        raise Exit(1)
