"""Commands of the daily job: app, score, report."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from beacon_core.cli import options
from beacon_core.cli.console import AlarmExit, say, warn, write_table
from beacon_core.errors import BeaconError

_IMPORT_REMEDY = " See `beacon import --list`, and clear this with `beacon import --acknowledge`."


def app(
    paths: options.Paths = None,
    model: options.ModelName = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="By default 8501, or the next free one.")] = None,
    radius: options.Radius = None,
    host: Annotated[
        str | None, Option(help="The address to listen on. Any but this machine's own needs sign-in.")
    ] = None,
    column: options.Columns = None,
) -> None:
    """Open the dashboard: on PATH, else on the workspace, else on simulated traffic."""
    from beacon_core.service.access import SignIn, check_host
    from beacon_core.ui.launcher import LAUNCH, serve

    check_host("localhost" if host is None else host, SignIn.from_environment(os.environ))
    if paths:
        LAUNCH.loaded = options.read_files(options.settings_for_files(), paths, column, radius_m=radius)
        LAUNCH.import_options = options.import_options(column, radius_m=radius)
    serve(model, port, host)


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
    column: options.Columns = None,
) -> None:
    """Write the ranked queue, one row an event."""
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.reports.queue import list_queue
    from beacon_core.service.models import stored_model_warnings
    from beacon_core.triage.columns import MESSAGE_COLUMNS

    import_lightgbm_alone()
    context = options.open_data(
        paths, column, workspace=workspace, as_of=as_of, radius_m=radius, columns=MESSAGE_COLUMNS
    )
    data = context.source(radius_m=radius) if workspace else context.dataset()
    warn([] if model else stored_model_warnings(context.settings))
    listing = list_queue(context, data, model=model, horizon=horizon, base_rate=base_rate, use_clock=as_of is not None)
    for note in listing.notes:
        say(note)
    warn(listing.warnings)
    write_table(listing.table, output)


def report(
    output: Annotated[Path, Option(help="A .html, .csv or .json file.")],
    as_of: options.AsOf = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="By default the last handover, or else a day back.")
    ] = None,
    model: options.ModelName = None,
    alarm: Annotated[
        bool, Option("--alarm", help="Exit 1 if a red needs a decision, or anything else needs attention.")
    ] = False,
    mark: Annotated[bool, Option("--mark", help="Keep this as the handover that the next one starts from.")] = False,
    demo: Annotated[bool, Option("--demo", help="Report on the simulated demo traffic, at its clock.")] = False,
) -> None:
    """Write the handover of the workspace."""
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.reports.files import write_file
    from beacon_core.reports.handover import as_files, as_json
    from beacon_core.service.clock import Clock
    from beacon_core.service.context import open_demo
    from beacon_core.service.models import stored_model_warnings
    from beacon_core.store.connection import StoreError
    from beacon_core.triage.alarms import AlarmKind

    if output.suffix.lower() not in (".html", ".htm", ".csv", ".json"):
        raise BeaconError(f"{output}: a report is written as .html, .csv or .json.")
    import_lightgbm_alone()
    context = open_demo(Clock.parse(as_of or None)) if demo else options.open_team(as_of or None)
    if not (demo or context.store.has_messages() or context.import_alarms() or context.watcher_alarms()):
        raise BeaconError("The workspace has no messages yet. Add some with `beacon import PATH`, or try --demo.")
    options.name_limits(context.settings)
    period = context.period(Clock.parse(since).now() if since else None)
    queue = options.queue_with_model(context, context.source(period.since), model)
    warn([] if model else stored_model_warnings(context.settings))
    handover = queue.handover(period)
    files = as_files(handover)
    write_file(output, {".csv": files.csv, ".json": as_json(handover)}.get(output.suffix.lower(), files.html))
    if mark:
        queue.mark_handed_over(handover, files)
    warn(handover.warnings)
    for raised in handover.alarms:
        say(f"Alarm: {raised.words}" + (_IMPORT_REMEDY if raised.kind is AlarmKind.IMPORT else ""))
    if alarm and queue.live:
        try:
            context.store.check_writable()  # a watcher cannot record that it cannot write
        except StoreError as error:
            say(f"Alarm: {error}")
            raise AlarmExit from None
    if alarm and handover.alarms:
        raise AlarmExit
