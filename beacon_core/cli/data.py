"""Commands that move data: convert, fetch, simulate."""

from pathlib import Path
from typing import Annotated

from typer import Option

from beacon_core.cli import options
from beacon_core.cli.console import progress_bars, say, write_table
from beacon_core.errors import BeaconError
from beacon_core.formatting import format_count


def convert(
    paths: options.Paths = None,
    radius: options.Radius = None,
    output: options.Output = None,
    column: options.Columns = None,
) -> None:
    """Write the message table, with BEACON's own Pc."""
    from beacon_core.events.geometry import with_esa_geometry
    from beacon_core.schema import COLUMNS, REQUIRED_COLUMNS

    _, data = options.read(paths, column, radius_m=radius)
    messages = with_esa_geometry(data.with_3d_checks().messages, radius)
    always = (*REQUIRED_COLUMNS, "message_id", "computed_pc", "pc_3d")
    names = [name for name in COLUMNS if name in always or (name in messages and messages[name].notna().any())]
    write_table(messages.reindex(columns=names), output)


def fetch(
    url: Annotated[str | None, Option(help="A mirror of the archive. Its checksum must be the same.")] = None,
) -> None:
    """Download and verify ESA's archive (221 MB), and print where it is."""
    from beacon_core.readers import archive

    with progress_bars() as progress:
        path = archive.fetch_archive(url=url or archive.URL, md5=archive.MD5, progress=progress)
    print(path)


def simulate(
    events: Annotated[int, Option(min=1, help="How many close approaches.")],
    output: Annotated[Path, Option(help="A .csv, .csv.gz or .parquet table, or a .kvn file of CCSDS messages.")],
    seed: options.Seed = 0,
    start: Annotated[
        str | None, Option(metavar="TIME", help="TCAs follow this time, 50 a day. By default they are all past.")
    ] = None,
) -> None:
    """Write simulated traffic."""
    from beacon_core.reports.files import write_file
    from beacon_core.service.clock import Clock
    from beacon_core.simulation.demo import to_kvn
    from beacon_core.simulation.traffic import MAX_EVENTS, simulate_fields, simulate_messages

    if events > MAX_EVENTS:
        raise BeaconError(f"At most {MAX_EVENTS:,} events at a time. Use several seeds for more.")
    first = None if start is None else Clock.parse(start).now()
    if output.suffix.lower() in (".kvn", ".cdm", ".txt"):
        write_file(output, "\n".join(to_kvn(simulate_fields(events, seed=seed, start=first))).encode())
    else:
        write_table(simulate_messages(events, seed=seed, start=first), output)
    say(f"Wrote {format_count(events, 'simulated event')} to {output}.")
