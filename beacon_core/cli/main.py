"""The `beacon` command. Commands import what they need when they run, so that `--help` and `score` start quickly."""

import gc
import sys
import traceback

import typer

from beacon_core.cli import budget, data, event, evidence, triage, workspace
from beacon_core.cli.console import AlarmExit, say
from beacon_core.errors import BeaconError, describe_error
from beacon_core.store.sqlite_version import check_sqlite

app = typer.Typer(
    help="Satellite conjunction triage. Research software, not validated for operations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(triage.app)
app.command()(triage.score)
app.command()(event.burn)
app.command()(event.brief)
app.command()(event.decide)
app.command()(triage.report)
app.command("import")(workspace.import_)
app.command()(workspace.watch)
app.command()(workspace.fleet)
app.command()(workspace.backup)
app.command()(workspace.restore)
app.command()(data.convert)
app.command()(data.fetch)
app.command()(data.simulate)
app.command()(evidence.train)
app.command()(evidence.evaluate)
app.command()(budget.budget)
app.command()(evidence.policy)
app.command()(evidence.audit)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exit 0 if all is well, 1 for an alarm, 2 for bad input or an expected failure, and 3 for a bug."""
    gc.set_threshold(50_000)  # the default sweeps hundreds of times while the libraries load, and finds nothing
    try:
        check_sqlite()
        app(arguments, prog_name="beacon")
    except AlarmExit:
        sys.exit(1)
    except SystemExit as stop:  # the libraries use 1 for a closed pipe, an abort or a port in use
        sys.exit(2 if stop.code == 1 else stop.code)
    except (BeaconError, OSError) as error:
        say(f"Error: {describe_error(error)}")
        sys.exit(2)
    except Exception:
        say(f"{traceback.format_exc()}Error: BEACON failed unexpectedly. This is a fault in BEACON, not an alarm.")
        sys.exit(3)
