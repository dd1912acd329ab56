"""Seeded splits, and running many fits side by side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError, Progress

Result = TypeVar("Result")
FORWARD_SHARE = 0.25
_CUT_AT_A_MONTH_FROM = pd.Timedelta(days=180)


def stratified_test_side(strata: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Which units go to test: the share of each stratum, at least one if it has two, and never all."""
    order = np.random.default_rng(seed).permutation(len(strata))
    test = np.zeros(len(strata), dtype=bool)
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        test[members[: min(max(round(share * len(members)), 1), len(members) - 1)]] = True
    return test


def stratified_folds(label: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each unit's fold, with every class dealt out evenly."""
    order = np.lexsort((np.random.default_rng(seed).random(len(label)), label))
    return np.argsort(order) % folds


def forward_cut(tca: pd.Series) -> pd.Timestamp | None:
    """Where the last quarter of a record begins: at the start of its month, or in a short record of its day."""
    if tca.empty or tca.isna().any():
        return None
    span = tca.max() - tca.min()
    cut = (tca.max() - span * FORWARD_SHARE).floor("D")
    return cut.replace(day=1) if span >= _CUT_AT_A_MONTH_FROM else cut


def run_all(
    task: str, work: Callable[..., Result], calls: Sequence[tuple], jobs: int, progress: Progress
) -> list[Result]:
    """`work(*call)` for each call, in order. Each seeds itself, so the number of workers changes nothing."""
    results: list[Result] = []
    progress(task, 0, len(calls))
    from joblib import Parallel, delayed  # slow to import, and the queue does not need it

    for result in Parallel(n_jobs=jobs, return_as="generator", batch_size=1)(delayed(work)(*call) for call in calls):
        results.append(result)
        progress(task, len(results), len(calls))
    return results


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Within this block, `run_all` uses the Dask scheduler at that address, if one is given."""
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client

        client = Client(scheduler, timeout=10)
    except ImportError as error:
        raise BeaconError('--scheduler needs Dask: pip install "dask[distributed]"') from error
    except (OSError, ValueError) as error:
        raise BeaconError(f"No Dask scheduler answers at {scheduler} ({error}).") from error
    with client, parallel_config(backend="dask"):
        yield
