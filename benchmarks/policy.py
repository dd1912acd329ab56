"""`beacon policy` over its whole grid, against `beacon score` on the same events."""

import subprocess
from pathlib import Path

from benchmarks.timing import BEACON, peak_gigabytes, report, seconds

EVENTS = 100_000


def run(folder: Path) -> None:
    file = str(folder / "archive.parquet")
    subprocess.run([*BEACON, "simulate", "--events", str(EVENTS), "--output", file], check=True)
    policy, score = (
        seconds(lambda name=name: peak_gigabytes([*BEACON, name, file]), 1) for name in ("policy", "score")
    )
    report(f"Replay {EVENTS:,} simulated events", policy, score)
