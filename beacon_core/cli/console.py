"""Data goes to standard output or a file; everything else goes to standard error."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from beacon_core.errors import Progress

if TYPE_CHECKING:
    import pandas as pd

    from beacon_core.readers.load import Loaded

_MOST_NOTES = 50


def printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def report_load(loaded: "Loaded") -> None:
    problems = loaded.files[loaded.files["status"] != "read"].sort_values("status", ascending=False, kind="stable")
    for file, status, detail in problems.head(_MOST_NOTES).itertuples(index=False):
        say(f"{status.capitalize()}: {file}: {detail}.")
    for status, count in problems["status"][_MOST_NOTES:].value_counts().items():
        say(f"And {count:,} more {status}; the app's Data page lists them all.")
    with_ignored_columns = loaded.files[loaded.files["detail"].str.contains("; ignored")]
    for file, _, detail in with_ignored_columns.head(5).itertuples(index=False):
        say(f"Read: {file}: {detail}.")
    for warning in loaded.warnings:
        say(f"Warning: {warning}")


def write_table(table: "pd.DataFrame", output: Path | None) -> None:
    from beacon_core.desk.export import table_bytes, to_csv, write_file

    if output is None:
        sys.stdout.buffer.write(to_csv(table))
        sys.stdout.flush()
    else:
        write_file(output, table_bytes(table, output.name))


@contextmanager
def progress_bars() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True)) as bars:
        tasks = {}

        def update(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)

        yield update
