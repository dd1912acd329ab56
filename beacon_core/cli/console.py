"""The commands' output. Data goes to standard output or a file, and everything else to standard error."""

import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from beacon_core.errors import Progress
from beacon_core.formatting import CONTROL_CHARACTERS

if TYPE_CHECKING:
    import pandas as pd

    from beacon_core.readers.notes import FileNote

_MAX_NOTES = 50


class AlarmExit(Exception):
    """Ends a command with exit code 1, which means an alarm and nothing else."""


def printable(text: str) -> str:
    """Replace control characters, so that text from a file cannot send commands to the terminal."""
    return re.sub(CONTROL_CHARACTERS, "?", text)


def show(text: str) -> None:
    """Print a command's result on standard output. A character that the terminal cannot encode becomes "?"."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "replace").decode(encoding))


def say(text: str) -> None:
    """Print a message on standard error."""
    print(printable(text), file=sys.stderr)


def report_files(notes: "Sequence[FileNote]") -> None:
    """Say on standard error which files were skipped or flagged, and why."""
    from beacon_core.readers.notes import FileStatus, worst_first

    problems = [note for note in worst_first(notes) if note.status is not FileStatus.READ]
    with_ignored_columns = [note for note in notes if note.ignored_columns]
    for note in problems[:_MAX_NOTES] + with_ignored_columns[:5]:
        say(f"{note.status.capitalize()}: {note.file}: {note}.")
    for status, count in Counter(note.status for note in problems[_MAX_NOTES:]).items():
        say(f"And {count:,} more {status}; the app's Data page lists them all.")
    if advice := column_advice(notes):
        say(advice)


def column_advice(notes: "Sequence[FileNote]") -> str:
    """Suggest `--column` options for the first table that needs them. Return "" if none does."""
    import pandas as pd

    from beacon_core.readers.notes import tables_needing_choice
    from beacon_core.readers.tables.guessing import guess_description, still_to_choose
    from beacon_core.readers.values import heading_key, is_ambiguous_date

    for sample in tables_needing_choice(notes):
        guess = guess_description(sample)
        pairs = dict(guess.parts())
        if "time_to_tca" not in pairs:
            pairs |= dict.fromkeys(still_to_choose(guess), "HEADING")
        if not guess.dates and is_ambiguous_date(pd.Series([cell for row in sample.rows for cell in row])).any():
            pairs["dates"] = "day-first"
        news = [
            pair for pair in pairs.items() if heading_key(pair[1]) != pair[0] and pair not in sample.description.parts()
        ]
        options = " ".join(f"--column {shlex.quote('='.join(pair))}" for pair in news)
        guessed = f"A guess, to be checked: {options}" if news else "It also takes decimal=, dates= and zone=."
        return f"To read a table as it is written, describe it with --column. {guessed}"
    return ""


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def write_table(table: "pd.DataFrame", output: Path | None) -> None:
    """Write a table in the format that the file's ending names, or as CSV to standard output if there is no file."""
    from beacon_core.reports.files import table_bytes, to_csv, write_file

    if output is None:
        sys.stdout.buffer.write(to_csv(table))
        sys.stdout.flush()
    else:
        write_file(output, table_bytes(table, output.name))


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a progress callback that draws bars. Nothing is drawn, or imported, until it is first called."""
    with ExitStack() as stack:
        start = cache(lambda: stack.enter_context(_bars()))
        yield lambda task, done, total: start()(task, done, total)


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    with Bars(console=Console(stderr=True)) as bars:
        tasks: dict[str, TaskID] = {}

        def update(task: str, done: int, total: int) -> None:
            if task not in tasks:
                for finished in tasks.values():  # a wait has no total, and is over when the next task begins
                    if bars.tasks[finished].total is None:
                        bars.update(finished, visible=False)
                tasks[task] = bars.add_task(task, total=total or None)
                if not total and not bars.console.is_terminal:  # a log shows the bars only at the end
                    say(f"{task}.")
            bars.update(tasks[task], completed=done, total=total or None)

        yield update
