"""The floor: a score so low that few events which end high-risk ever stand below it."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

MOST_BELOW, CONFIDENCE = 0.10, 0.95

# By whole days before TCA, from 0. None where training had too few positives for the promise.
Floors = list[float | None]


def tolerance_rank(count: int, most_below: float = MOST_BELOW) -> int:
    """Return the largest k for which, with CONFIDENCE, at most that share of a population lies below the k-th lowest of
    `count` draws (Wilks, 1941). It is 0 if even the lowest will not do.
    """
    ranks = np.arange(1, count + 1)
    return int((betaincinv(ranks, count - ranks + 1, CONFIDENCE) <= most_below).sum())


def fit_floors(score: np.ndarray, days: np.ndarray, pair: np.ndarray) -> Floors:
    """Return the floors from the positives' out-of-bag snapshots. A pair counts once a day, by its lowest score."""
    floors: Floors = []
    for day in range(int(days.max()) + 1):
        that_day = np.floor(days) == day
        lowest = np.sort(pd.Series(score[that_day]).groupby(pair[that_day]).min())
        rank = tolerance_rank(len(lowest))
        floors.append(float(lowest[rank - 1]) if rank else None)
    return floors


def is_below_floor(floors: Floors, score: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Tell which scores lie below the floor of their lead time. A NaN does not, and nor does one that has no floor."""
    below = np.zeros(len(score), dtype=bool)
    for day, floor in enumerate(floors):
        if floor is not None:
            below |= (np.floor(days) == day) & (score < floor)
    return below


def set_aside_words(events: int) -> str:
    return (
        f"{events:,} set aside; in tests, at most 1 in {1 / MOST_BELOW:.0f} events that ended high-risk stood this low."
    )
