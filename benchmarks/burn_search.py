"""The CPU time of the search for one burn, for satellites with over 50 open events, against ranking the demo."""

import time
from collections.abc import Callable
from pathlib import Path

from beacon_core.service.context import open_demo
from beacon_core.service.event import find_event
from beacon_core.service.manoeuvres import open_trade_space
from beacon_core.service.models import open_models
from beacon_core.service.queue import open_queue
from benchmarks.timing import report


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def run(folder: Path) -> None:
    demo = open_demo()
    queue = open_queue(demo, demo.source(), open_models(None, demo.source()))
    ranking = cpu_seconds(queue.table)
    for event_id in ("SIM59-00642", "SIM59-00681"):
        space = open_trade_space(queue, find_event(queue, event_id).iloc[0])
        search = cpu_seconds(lambda space=space: space.suggested)
        report(f"Search for {space.name}: {len(space.reds)} red of {len(space.events)} events", search, ranking)
