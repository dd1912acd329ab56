"""Check an import's messages in 3D while the rest of it is still being read. The two take about as long."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import Any

import pandas as pd

from beacon_core.events.geometry import with_chosen_radius
from beacon_core.store.messages import CHECKED_COLUMNS, check_results
from beacon_core.triage.settings import Settings

# Fewer are not worth starting a process for. They are checked once they are stored.
_MIN_MESSAGES = 5000


class EarlyChecks:
    """3D checks that run in a second process during an import. Call `close` to end that process.

    They only save time. Whatever they leave unchecked is checked later.
    """

    def __init__(self, settings: Settings, radius_m: float | None) -> None:
        self._settings, self._radius_m = settings, radius_m
        self._waiting: list[tuple[list[bytes], Future[pd.DataFrame]]] = []
        self._worker: Any = None

    def start(self, messages: pd.DataFrame, digests: pd.Series) -> None:
        """Start checking the new messages of a batch, which are those that have a digest."""
        is_new = digests.notna().to_numpy()
        if "plane_sigma_major" not in messages or is_new.sum() < _MIN_MESSAGES:
            return
        from joblib.externals.loky import ProcessPoolExecutor

        inputs = with_chosen_radius(messages.loc[is_new, messages.columns.isin(CHECKED_COLUMNS)], self._radius_m)
        with suppress(BrokenExecutor, OSError):
            self._worker = self._worker or ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(),))
            results = self._worker.submit(check_results, inputs, self._settings.fleet, self._settings.default_radius_m)
            self._waiting.append((digests[is_new].tolist(), results))

    def results(self) -> Iterator[pd.DataFrame]:
        """Wait for each batch's results, and give them by digest."""
        for digests, results in self._waiting:
            if results.exception() is None:
                yield results.result().set_axis(digests)

    def close(self) -> None:
        if self._worker is not None:
            self._worker.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    """Make this worker exit if its parent is killed. It would otherwise wait for ever to return a result."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)  # the team's pages come first
