"""Check an import's messages in 3D while the rest of it is still being read. The two take about as long."""

from collections.abc import Iterator
from concurrent.futures import Future

import pandas as pd

from beacon_core.events.own_pc import with_chosen_radius
from beacon_core.store.messages import CHECKED_COLUMNS, check_results
from beacon_core.triage.settings import Settings

# Fewer are not worth starting a process for. They are checked once they are stored.
_LEAST_MESSAGES = 5000
_IDLE_SECONDS = 10


class EarlyChecks:
    def __init__(self, settings: Settings, radius_m: float | None) -> None:
        self._settings, self._radius_m = settings, radius_m
        self._waiting: list[tuple[list[bytes], Future[pd.DataFrame]]] = []

    def start(self, messages: pd.DataFrame, digests: pd.Series) -> None:
        """Begin on those of some messages that have a digest, which are the new ones."""
        is_new = digests.notna().to_numpy()
        if "plane_sigma_major" not in messages or is_new.sum() < _LEAST_MESSAGES:
            return
        from joblib.externals.loky import get_reusable_executor

        inputs = with_chosen_radius(messages.loc[is_new, messages.columns.isin(CHECKED_COLUMNS)], self._radius_m)
        worker = get_reusable_executor(1, timeout=_IDLE_SECONDS)
        results = worker.submit(check_results, inputs, self._settings.fleet, self._settings.default_radius_m)
        self._waiting.append((digests[is_new].tolist(), results))

    def results(self) -> Iterator[pd.DataFrame]:
        """Wait for each batch's results, and give them by digest. One that failed is left to be checked later."""
        for digests, results in self._waiting:
            if results.exception() is None:
                yield results.result().set_axis(digests)
