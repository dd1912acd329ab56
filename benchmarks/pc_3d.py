"""The 3D Pc: its cost for one message, and for a whole `beacon score` of KVN."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import BEACON, REFERENCE, peak_gigabytes, report, seconds

_WITHOUT = """
import sys
from unittest.mock import patch
from beacon_core.cli.main import main
patch("beacon_core.service.queue.needs_3d_check", lambda messages: messages.index[:0]).start()
main(sys.argv[1:])
"""


def run(folder: Path) -> None:
    traffic = str(folder / "traffic.kvn")
    subprocess.run([*BEACON, "simulate", "--events", "20000", "--output", traffic], check=True)
    for options in ([], ["--horizon", "early"]):
        commands = ([*program, "score", traffic, *options] for program in (BEACON, [sys.executable, "-c", _WITHOUT]))
        spans = (seconds(partial(peak_gigabytes, command), 1) for command in commands)
        report(f"Score 20,000 events of KVN {' '.join(options)}, with and without it", *spans)

    from beacon_core.events.pc_3d import with_3d_pc
    from beacon_core.service.loading import load

    nasa = load([REFERENCE / "cdm" / "nasa_real"]).messages
    doubtful = nasa[with_3d_pc(nasa)["doubtful_2d"] == 1]
    report("A doubtful NASA message, against 20 ms", seconds(partial(with_3d_pc, doubtful)) / len(doubtful), 0.02)
