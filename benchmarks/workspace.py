"""Opening the queue of a workspace with a year of past events, against one with a week."""

from functools import partial
from pathlib import Path

from benchmarks.timing import report, seconds


def run(folder: Path) -> None:
    import pandas as pd

    from beacon_core.desk import datasets, deciding, live, stored_traffic
    from beacon_core.desk.board import open_board
    from beacon_core.desk.clock import Clock
    from beacon_core.desk.desk import Desk
    from beacon_core.desk.models import open_models
    from beacon_core.readers.sources import Source
    from beacon_core.simulation.traffic import EVENTS_A_DAY, simulate_messages
    from beacon_core.store.workspace import Workspace
    from beacon_core.triage.decisions import Status
    from beacon_core.triage.settings import Settings

    now = pd.Timestamp("2025-06-01", tz="UTC")
    messages = simulate_messages(372 * EVENTS_A_DAY, start=now - pd.Timedelta(days=365)).query("created <= @now")
    models = open_models(None, datasets.demo_dataset())

    def open_queue(desk: Desk) -> None:
        stored_traffic._stored_traffic.cache_clear()
        live._kept.cache_clear()
        desk.store.contents(desk.now())
        open_board(desk, desk.stored_traffic(now), models).queue()

    spans = []
    for days in (365, 7):
        store, kept = Workspace(folder / f"{days}.sqlite"), messages[messages["tca"] > now - pd.Timedelta(days=days)]
        earlier = Desk(store, Clock(real=lambda: now - pd.Timedelta(days=2)), Settings(), "A")
        earlier.import_files([Source("traffic", kept.to_parquet())])
        board = open_board(earlier, earlier.workspace(), models)
        deciding.decide(board, deciding.on_screen(board, board.queue(with_past=True)[::3]), Status.DISMISS, "")
        spans.append(seconds(partial(open_queue, Desk(store, Clock(real=lambda: now), Settings())), 15))
    report("A year's workspace against a week's", *spans)
