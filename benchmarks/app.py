"""Start-up and controls in Chromium, against a trivial Streamlit app with a slider and a table of the same size."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.driving import BROWSER_FLAGS, serving, settled
from benchmarks.timing import BEACON, report

TRIVIAL = """
import numpy as np, pandas as pd, streamlit as st
st.set_page_config(layout="wide")
st.title("Trivial")
table = st.cache_resource(lambda: pd.DataFrame(np.random.default_rng(0).random(({rows}, 12))).add_prefix("c"))()
budget = st.slider("Budget", 0, 100, 10)
st.dataframe(table.assign(review=table.index < budget))
"""
# From the key press until the script has finished and the next frame is painted.
TIME_ONE_RUN = """() => { window.timed = new Promise(resolve => {
    const app = document.querySelector('[data-testid=stApp]');
    let start, ran = false;
    document.addEventListener('keydown', () => { start = performance.now() }, {once: true, capture: true});
    const watcher = new MutationObserver(() => {
        ran ||= app.dataset.testScriptState !== 'notRunning';
        if (!ran || app.dataset.testScriptState !== 'notRunning') return;
        watcher.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
    });
    setTimeout(() => resolve(null), 5000);  // a run can be too short for the page to show it
    watcher.observe(app, {attributes: true});
}) }"""


def first_table(browser: Browser, command: list[str], folder: Path) -> float:
    page, start = browser.new_page(viewport={"width": 1440, "height": 900}), time.perf_counter()
    with serving(command, folder) as url:
        page.goto(url)
        page.get_by_test_id("data-grid-canvas").first.wait_for()
        span = time.perf_counter() - start
        page.close()
    return span


def slider_move(page: Page, url: str) -> float:
    page.goto(url)
    settled(page).wait_for_timeout(3000)
    spans = []
    for key in (["ArrowRight"] * 4 + ["ArrowLeft"] * 4) * 2:
        page.evaluate(TIME_ONE_RUN)
        page.get_by_role("slider").first.press(key)
        spans.append(page.evaluate("window.timed"))
        page.wait_for_timeout(500)
    seen = [span / 1000 for span in spans if span and span > 0]
    if len(seen) < len(spans) / 2:
        raise RuntimeError(f"The slider at {url} does not answer.")
    return statistics.median(seen)


def run(folder: Path) -> None:
    def trivial(rows: int) -> list[str]:
        (folder / f"trivial_{rows}.py").write_text(TRIVIAL.format(rows=rows))
        options = [
            "--server.address",
            "127.0.0.1",
            "--browser.gatherUsageStats",
            "false",
            "--server.fileWatcherType",
            "none",
        ]
        return [sys.executable, "-m", "streamlit", "run", f"trivial_{rows}.py", *options, "--server.port"]

    fleet = folder / "fleet.parquet"
    subprocess.run([*BEACON, "simulate", "--events", "20000", "--output", str(fleet)], check=True)
    demo = [*BEACON, "app", "--port"]
    with sync_playwright() as playwright:
        chromium = shutil.which(os.environ.get("BEACON_CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        starts = []
        for attempt in range(5):
            os.environ["BEACON_HOME"] = str(folder / f"home {attempt}")
            starts.append([first_table(browser, command, folder) for command in (demo, demo, trivial(300))])
        first, again, baseline = map(statistics.median, zip(*starts, strict=True))
        report("Start to first queue, the first time", first, baseline)
        report("Start to first queue, again", again, baseline)

        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(120_000)
        with serving(trivial(300), folder) as url:
            baseline = slider_move(page, url)
        with serving(demo, folder) as url:
            for name in ("", "leakage", "budget", "reliability", "policy"):
                report(f"Slider on /{name}", slider_move(page, f"{url}/{name}"), baseline)
        with serving(trivial(20_000), folder) as url:
            baseline = slider_move(page, url)
        with serving([*BEACON, "app", str(fleet), "--port"], folder) as url:
            report("Budget with 20,000 events", slider_move(page, f"{url}/?horizon=2+days"), baseline)
