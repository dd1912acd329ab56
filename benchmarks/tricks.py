"""Importing LightGBM alone leans on how it looks for scikit-learn. That stays only while it is worth 15%."""

import subprocess
import sys
from pathlib import Path

from benchmarks.timing import BEACON, peak_gigabytes, report, seconds

WITH_SCIKIT_LEARN = "from beacon_core.model import ensemble; ensemble.import_lightgbm_alone = lambda: None"


def beacon_after(statement: str) -> list[str]:
    return [sys.executable, "-c", f"{statement}; from beacon_core.cli.main import main; main()"]


def run(folder: Path) -> None:
    subprocess.run([*BEACON, "simulate", "--events", "300", "--output", folder / "day.kvn"], check=True)

    def score(program: list[str]) -> float:
        return seconds(lambda: peak_gigabytes([*program, "score", str(folder / "day.kvn")]))

    report(
        "Scoring a day's traffic, if LightGBM imports scikit-learn",
        score(beacon_after(WITH_SCIKIT_LEARN)),
        score(BEACON),
    )
