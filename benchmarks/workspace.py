"""Opening the queue of a workspace with a year of past events, against one with a week."""

from functools import partial
from pathlib import Path

from benchmarks.timing import report, seconds


def run(folder: Path) -> None:
    import pandas as pd

    from beacon_core.readers.load import Loaded
    from beacon_core.simulation.traffic import EVENTS_A_DAY, simulate_messages
    from beacon_core.triage.decisions import apply_decisions
    from beacon_core.triage.queue import rank_events, still_ahead
    from beacon_core.triage.scoring import open_model, score_events
    from beacon_core.triage.workspace import WORKSPACE_SCOPE, Workspace

    now = pd.Timestamp("2025-06-01", tz="UTC")
    messages = simulate_messages(372 * EVENTS_A_DAY, start=now - pd.Timedelta(days=365)).query("created <= @now")
    model = open_model(None, messages)

    def open_queue(store: Workspace) -> None:
        settings = store.settings()
        store.contents(now)
        queue = still_ahead(
            rank_events(score_events(store.load(tca_from=now).messages, model, as_of=now), settings), now
        )
        apply_decisions(
            queue, store.decisions(WORKSPACE_SCOPE, tca_from=now), settings, model="m", base_rate=0.01, now=now
        )

    spans = []
    for days in (365, 7):
        store, kept = Workspace(folder / f"{days}.sqlite"), messages[messages["tca"] > now - pd.Timedelta(days=days)]
        store.add(Loaded(kept))
        decided = rank_events(score_events(kept, model), store.settings())[::3]
        at = now - pd.Timedelta(days=2)
        store.decide(WORKSPACE_SCOPE, decided, status="dismiss", name="A", note="", at=at, model="m", base_rate=0.01)
        spans.append(seconds(partial(open_queue, store), 15))
    report("A year's workspace against a week's", *spans)
