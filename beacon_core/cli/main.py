"""The `beacon` command. Commands import what they need when they run, so that `--help` and `score` start quickly."""

import os
import sys

import typer

from beacon_core.cli import data, evidence, triage
from beacon_core.cli.console import say
from beacon_core.errors import BeaconError

app = typer.Typer(
    help="Satellite conjunction triage. Research software, not validated for operations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(triage.app)
app.command()(triage.score)
app.command()(triage.report)
app.command("import")(data.import_)
app.command()(data.convert)
app.command()(data.fetch)
app.command()(data.simulate)
app.command()(evidence.train)
app.command()(evidence.evaluate)
app.command()(evidence.audit)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="beacon")
    except BeaconError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error.strerror or error}" + (f": {os.fsdecode(error.filename)}" if error.filename else ""))
        sys.exit(2)
