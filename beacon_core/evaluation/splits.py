"""Make seeded splits of the data, and run their fits in parallel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError, Progress

Result = TypeVar("Result")
FORWARD_SHARE = 0.25
_CUT_AT_A_MONTH_FROM = pd.Timedelta(days=180)


def stratified_test_mask(strata: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Return a mask that puts a random share of each stratum in the test set.

    A stratum of two or more has at least one unit on each side. A stratum of one goes to training.
    """
    order = np.random.default_rng(seed).permutation(len(strata))
    test = np.zeros(len(strata), dtype=bool)
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        test[members[: min(max(round(share * len(members)), 1), len(members) - 1)]] = True
    return test


def stratified_folds(label: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Return each unit's fold number, with each class spread evenly over the folds."""
    order = np.lexsort((np.random.default_rng(seed).random(len(label)), label))
    return np.argsort(order) % folds


def forward_cutoff(tca: pd.Series) -> pd.Timestamp | None:
    """Return when the last quarter of the TCAs' span begins, or None if any TCA is missing.

    The time is rounded down to the start of its month, or of its day if the span is under 180 days.
    """
    if tca.empty or tca.isna().any():
        return None
    span = tca.max() - tca.min()
    cut = (tca.max() - span * FORWARD_SHARE).floor("D")
    return cut.replace(day=1) if span >= _CUT_AT_A_MONTH_FROM else cut


def run_parallel(
    task: str, work: Callable[..., Result], calls: Sequence[tuple], jobs: int, progress: Progress
) -> list[Result]:
    """Return `work(*call)` for each call, in order. Each call has its own seed, so `jobs` does not affect results."""
    results: list[Result] = []
    progress(task, 0, len(calls))
    from joblib import Parallel, delayed  # slow to import, and the queue does not need it

    for result in Parallel(n_jobs=jobs, return_as="generator", batch_size=1)(delayed(work)(*call) for call in calls):
        results.append(result)
        progress(task, len(results), len(calls))
    return results


@contextmanager
def dask_cluster(scheduler: str | None) -> Iterator[None]:
    """Within this block, `run_parallel` uses the Dask scheduler at that address, if one is given."""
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
