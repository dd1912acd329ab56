"""Commands of the daily job: app, score, report."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from beacon_core.cli import options
from beacon_core.cli.console import Alarmed, say, warn, write_table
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
    from beacon_core.desk.access import SignIn, check_host
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.ui.launcher import serve

    check_host("localhost" if host is None else host, SignIn.from_environment(os.environ))
    import_lightgbm_alone()
    loaded = options.read_files(options.desk_for(workspace=False), paths, column, radius_m=radius) if paths else None
    serve(loaded, model, port, host=host)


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
    from beacon_core.desk.models import stored_model_warnings
    from beacon_core.desk.scoring import score_once
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.reports.tables import list_queue
    from beacon_core.triage.forecast import COLUMNS_READ, COLUMNS_SCORED

    import_lightgbm_alone()
    desk = options.desk_for(workspace, as_of)
    columns = COLUMNS_READ if workspace else COLUMNS_SCORED
    data = options.read(desk, paths, column, workspace=workspace, radius_m=radius, columns=columns)
    warn([] if model else stored_model_warnings(desk.settings))
    clock = None if as_of is None else desk.clock
    scoring, ranking, queue = score_once(
        data,
        desk.settings,
        clock,
        model=model,
        horizon=horizon,
        base_rate=base_rate,
        decided_on=desk if workspace else None,
    )
    listing = list_queue(ranking, queue, scoring.as_of)
    for note in listing.notes:
        say(note)
    warn(listing.warnings + scoring.future_warnings(desk.clock.real()))
    write_table(listing.queue, output)


def report(
    output: Annotated[Path, Option(help="A .html or .csv file.")],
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
    from beacon_core.desk.board import open_board
    from beacon_core.desk.clock import Clock
    from beacon_core.desk.datasets import demo_dataset
    from beacon_core.desk.models import open_models, stored_model_warnings
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.reports.handover import as_files
    from beacon_core.reports.tables import write_file
    from beacon_core.store.errors import StoreError
    from beacon_core.triage.alarms import AlarmKind
    from beacon_core.triage.forecast import COLUMNS_READ

    if output.suffix.lower() not in (".html", ".htm", ".csv"):
        raise BeaconError(f"{output}: a report is written as .html or .csv.")
    import_lightgbm_alone()
    desk = options.desk_for(workspace=True, as_of=as_of or None)
    if not (demo or desk.store.has_messages() or desk.import_alarms() or desk.watcher_alarms()):
        raise BeaconError("The workspace has no messages yet. Add some with `beacon import PATH`, or try --demo.")
    period = desk.period(demo_dataset() if demo else None, Clock.typed(since).now() if since else None)
    data = demo_dataset() if demo else desk.workspace(period.since, columns=COLUMNS_READ)
    board = open_board(desk, data, open_models(model, data, None if demo else desk.settings))
    warn([] if model else stored_model_warnings(desk.settings))
    handover = board.handover(period)
    files = as_files(handover)
    write_file(output, files.csv if output.suffix.lower() == ".csv" else files.html)
    if mark:
        board.mark_handed_over(handover, files)
    warn(handover.warnings)
    for raised in handover.alarms:
        say(f"Alarm: {raised.words}" + (_IMPORT_REMEDY if raised.kind is AlarmKind.IMPORT else ""))
    if alarm and not demo and board.live:
        try:
            desk.store.check_writable()  # a watcher cannot record that it cannot write
        except StoreError as error:
            say(f"Alarm: {error}")
            raise Alarmed from None
    if alarm and handover.alarms:
        raise Alarmed
