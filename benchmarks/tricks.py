"""Two tricks lean on libraries' private parts. Each stays only while doing without it takes 15% longer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.app import slider_move
from benchmarks.driving import BROWSER_FLAGS, serving
from benchmarks.timing import BEACON, peak_gigabytes, report, seconds

WITH_SCIKIT_LEARN = "from beacon_core.model import ensemble; ensemble.import_lightgbm_alone = lambda: None"
WITH_PLOTLYS_CHECKS = "from beacon_core.charts import style; style.unchecked_figure = style.go.Figure"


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

    with sync_playwright() as playwright:
        chromium = shutil.which(os.environ.get("BEACON_CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        for name in ("leakage", "budget", "reliability"):
            spans = []
            for program in (beacon_after(WITH_PLOTLYS_CHECKS), BEACON):
                with serving([*program, "app", "--port"], folder) as url:
                    spans.append(slider_move(page, f"{url}/{name}"))
            report(f"Slider on /{name}, if Plotly checks each figure", *spans)
