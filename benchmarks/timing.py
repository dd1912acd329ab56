"""Clocks and the report line."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

BEACON = [sys.executable, "-m", "beacon_core.cli"]
REFERENCE = Path(os.environ.get("BEACON_REFERENCE_DATA", "../shared/data")).resolve()


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median of several runs."""
    spans = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        spans.append(time.perf_counter() - start)
    return statistics.median(spans)


def peak_gigabytes(command: list[str]) -> float:
    """Run a process and give its peak memory. Linux counts it in kilobytes."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return usage.ru_maxrss * 1024 / 1e9


def report(what: str, ours: float, baseline: float, unit: str = "s") -> None:
    print(f"{what}: {ours:,.3f} {unit} against {baseline:,.3f} {unit}, ratio {ours / baseline:.2f}", flush=True)
