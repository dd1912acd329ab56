"""A short use of every dependency, for an installation whose versions are in doubt. It writes to the current folder."""

from pathlib import Path

import pandas as pd
from streamlit.testing.v1 import AppTest

from beacon_core import api, paths
from beacon_core.cli.main import app
from beacon_core.readers import archive
from beacon_core.ui.navigation import SECTIONS, page_path
from beacon_core.watch.delivery import Notifier


def beacon(*arguments: str) -> None:
    app(list(arguments), standalone_mode=False)


def commands() -> None:
    beacon("simulate", "--events", "1500", "--output", "traffic.parquet")
    beacon("simulate", "--events", "20", "--output", "traffic.kvn")
    beacon("train", "traffic.parquet", "--threshold", "-9", "--splits", "0", "--output", "bundle")
    beacon("score", "traffic.kvn", "--horizon", "2", "--model", "bundle", "--output", "queue.csv")
    assert len(pd.read_csv("queue.csv")) > 10
    beacon("import", "traffic.kvn")
    beacon("report", "--demo", "--output", "handover.html")


def readers() -> None:
    row = {"created": "2025-03-01 06:00", "tca": "2025-03-04 12:00", "t_id": 1, "c_id": 2, "pc": 3e-4}
    table = pd.DataFrame([row | {"t_name": "Étoile"}])
    table.to_excel("own.xlsx", index=False)
    table.to_csv("own.csv", index=False, encoding="cp1252")
    for name in ("own.xlsx", "own.csv"):
        assert api.score(api.read_messages(name))[["band", "t_name"]].to_numpy().tolist() == [["red", "Étoile"]]


def clients() -> None:
    """Nothing is sent."""
    assert Notifier.from_environment({"BEACON_NOTIFY": "json://127.0.0.1:9"}).destinations
    try:
        archive.fetch_archive(url=Path("missing.zip").resolve().as_uri())
    except archive.DownloadError:
        return
    raise AssertionError("a file address was downloaded")


def pages() -> None:
    test = AppTest.from_string(f"import runpy; runpy.run_path({str(paths.APP_ROOT / 'app.py')!r})['main']()")
    test.query_params["data"] = "Demo"
    test.run(timeout=120)
    for name in (name for titles in SECTIONS.values() for name in titles):
        test.switch_page(str(page_path(name))).run(timeout=120)
        assert test.title and not test.exception, (name, test.exception)


if __name__ == "__main__":
    for step in (commands, readers, clients, pages):
        step()
    print("The smoke test passed.")
