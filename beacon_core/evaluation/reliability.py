"""Do events given a probability of p end high-risk that often?"""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

# Nearly all positives are in the top bin, so its halves are split off three times.
_TAIL_SPLITS = np.array([2, 4, 8])


def bin_numbers(probability: np.ndarray, bins: int = 10, *, quantile: bool = True) -> np.ndarray:
    """Return each probability's bin. Some numbers may go unused."""
    edges = np.arange(1, bins) / bins
    if quantile:
        edges = np.unique(np.quantile(probability, np.append(edges, 1 - 1 / (bins * _TAIL_SPLITS)), method="lower"))
    return np.searchsorted(edges, probability)


def reliability_bins(
    label: np.ndarray,
    probability: np.ndarray,
    *,
    event: np.ndarray | None = None,
    bins: int = 10,
    quantile: bool = True,
) -> pd.DataFrame:
    """One row a filled bin: start, end, predicted, observed, rows, events, positives, and a 95% interval low to high.

    Ties stay together.
    """
    _, which = np.unique(bin_numbers(probability, bins, quantile=quantile), return_inverse=True)
    weight = np.ones(len(label)) if event is None else event_weights(event)
    events, positives = np.bincount(which, weight), np.bincount(which, weight * label)
    negatives = np.bincount(which, weight * ~label)
    span, (low, high) = pd.Series(probability).groupby(which), share_interval(positives, negatives)
    return pd.DataFrame(
        {
            "start": span.min(),
            "end": span.max(),
            "predicted": np.bincount(which, weight * probability) / events,
            "observed": positives / events,
            "rows": np.bincount(which),
            "events": events,
            "positives": positives,
            "low": low,
            "high": high,
        }
    )


def event_weights(event: np.ndarray) -> np.ndarray:
    """An event that is in several splits counts once in all: its rows share a weight of one."""
    return 1 / np.bincount(event)[event]


def share_interval(positives: np.ndarray, negatives: np.ndarray, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    """The interval of a share (Clopper-Pearson)."""
    low = np.where(positives > 0, betaincinv(np.maximum(positives, 1e-9), negatives + 1, (1 - level) / 2), 0.0)
    high = np.where(negatives > 0, betaincinv(positives + 1, np.maximum(negatives, 1e-9), (1 + level) / 2), 1.0)
    return low, high
