"""A workspace with 50,000 open events: memory, time against `beacon score` on Parquet, and an unchanged inbox."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import patch

from benchmarks.timing import BEACON, peak_gigabytes, report, seconds

if TYPE_CHECKING:
    import pandas as pd

EVENTS, MESSAGES_AN_EVENT, INBOX_FILES = 50_000, 10, 20_000
_AT_A_TIME = 20_000


def open_fields(events: int) -> "pd.DataFrame":
    """Return each event's first messages, moved in time so that its last one came in the past eight hours."""
    import pandas as pd

    from beacon_core.readers.cdm.fields import TIME_FIELDS
    from beacon_core.schema import TIME_DTYPE
    from beacon_core.simulation.traffic import simulate_fields

    fields = simulate_fields(events, seed=5).groupby("CONJUNCTION_ID").head(MESSAGES_AN_EVENT).reset_index(drop=True)
    event = pd.factorize(fields["CONJUNCTION_ID"])[0]
    fields["SAT2_OBJECT_DESIGNATOR"] = pd.Series(1_000_000 + event).astype("str")  # so that no two events join
    age = pd.to_timedelta(event % (8 * 3600), unit="s")
    last = fields.groupby("CONJUNCTION_ID")["CREATION_DATE"].transform("max")
    shift = pd.Timestamp.now("UTC").floor("s") - age - last
    for name in TIME_FIELDS:
        fields[name] = (fields[name] + shift).astype(TIME_DTYPE)
    return fields


def write_traffic(folder: Path) -> str:
    from beacon_core.events.geometry import with_own_pc
    from beacon_core.readers.cdm.messages import messages_from_fields
    from beacon_core.schema import sort_messages
    from beacon_core.simulation.demo import to_kvn

    fields = open_fields(EVENTS)
    sort_messages(with_own_pc(messages_from_fields(fields))).to_parquet(folder / "all.parquet", index=False)
    with (folder / "all.kvn").open("w") as file:
        for start in range(0, len(fields), _AT_A_TIME):
            file.writelines(to_kvn(fields[start : start + _AT_A_TIME]))
    (folder / "inbox").mkdir()
    for number, text in enumerate(to_kvn(fields[:INBOX_FILES])):
        (folder / "inbox" / f"{number}.kvn").write_text(text)
    return f"{EVENTS:,} open events, {len(fields):,} messages"


def measure(name: str, *arguments: object, repeats: int = 3) -> float:
    peaks = []
    span = seconds(lambda: peaks.append(peak_gigabytes([*BEACON, *map(str, arguments)])), repeats)
    print(f"{name}: {span:.1f} s, at most {max(peaks):.2f} GB", flush=True)
    return span


def run(folder: Path) -> None:
    # A child's peak memory starts at its parent's, so this process must stay small.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        print(pool.submit(write_traffic, folder).result(), flush=True)
    for form in ("parquet", "kvn"):
        os.environ["BEACON_HOME"] = str(folder / form)
        measure(f"import as {form}", "import", folder / f"all.{form}", repeats=1)
    baseline = measure("score on Parquet", "score", folder / "all.parquet")
    report("score --workspace", measure("score --workspace", "score", "--workspace"), baseline)
    report("report", measure("report", "report", "--output", folder / "handover.html"), baseline)

    from beacon_core.readers.reader import Reader
    from beacon_core.service.context import open_workspace

    os.environ["BEACON_HOME"] = str(folder / "from inbox")
    first = seconds(lambda: open_workspace().import_files([folder / "inbox"]), 1)
    with patch.object(Reader, "read", autospec=True, side_effect=Reader.read) as read:
        again = seconds(lambda: open_workspace().import_files([folder / "inbox"]), 1)
    report(
        f"An unchanged inbox of {INBOX_FILES:,} files, {read.call_count} parsed, against its first import", again, first
    )
