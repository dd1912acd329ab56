"""Opening the queue of a workspace with a year of past events, against one with a week."""

from functools import partial
from pathlib import Path

from benchmarks.timing import report, seconds


def run(folder: Path) -> None:
    import pandas as pd

    from beacon_core.readers.sources import Source
    from beacon_core.service import decisions, event_cache, sources
    from beacon_core.service.clock import Clock
    from beacon_core.service.context import Context
    from beacon_core.service.demo import demo_messages
    from beacon_core.service.models import open_models
    from beacon_core.service.queue import open_queue
    from beacon_core.simulation.traffic import EVENTS_A_DAY, simulate_messages
    from beacon_core.store.workspace import Workspace
    from beacon_core.triage.decisions import Status
    from beacon_core.triage.settings import Settings

    now = pd.Timestamp("2025-06-01", tz="UTC")
    messages = simulate_messages(372 * EVENTS_A_DAY, start=now - pd.Timedelta(days=365)).query("created <= @now")
    models = open_models(None, demo_messages())

    def first_queue(context: Context) -> None:
        sources._stored_messages.cache_clear()
        event_cache._cache.cache_clear()
        context.store.counts(context.now())
        open_queue(context, context.source(now), models).table()

    spans = []
    for days in (365, 7):
        store, kept = Workspace(folder / f"{days}.sqlite"), messages[messages["tca"] > now - pd.Timedelta(days=days)]
        earlier = Context(store, Clock(real=lambda: now - pd.Timedelta(days=2)), Settings(), "A")
        earlier.import_files([Source("traffic", kept.to_parquet())])
        queue = open_queue(earlier, earlier.dataset(), models)
        seen = decisions.on_screen(queue, queue.table(with_past=True)[::3])
        decisions.decide(queue, seen, Status.DISMISS, "")
        spans.append(seconds(partial(first_queue, Context(store, Clock(real=lambda: now), Settings())), 15))
    report("A year's workspace against a week's", *spans)
