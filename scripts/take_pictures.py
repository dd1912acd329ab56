"""Take the pictures of the guide: `python -m scripts.take_pictures`. It needs Chromium."""

import os
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.driving import BROWSER_FLAGS, serving, settled
from benchmarks.timing import BEACON

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"
VIEWS = {
    "queue": "",
    "handover": "handover",
    "event": "event?event=SIM59-00642",
    "manoeuvre": "manoeuvre?satellite=900006",
    "burn": "manoeuvre?satellite=900006",
    "budget": "budget?daily=50",
    "policy": "policy",
    "leak_honest": "leakage",
    "leak_naive": "leakage?leak=100",
}
_DRAWING_MS = 2000


def main() -> None:
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ["BEACON_HOME"] = home
        chromium = shutil.which(os.environ.get("BEACON_CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        with serving([*BEACON, "app", "--port"], Path(home)) as url:
            for name, view in VIEWS.items():
                page.goto(f"{url}/{view}")
                settled(page).wait_for_timeout(_DRAWING_MS)
                if name == "burn":
                    page.get_by_text("Size a new burn").evaluate("label => label.scrollIntoView()")
                page.screenshot(path=FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
