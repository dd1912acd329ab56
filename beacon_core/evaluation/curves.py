"""Precision-recall curves and the spread of uncertainty, from stored scores."""

import numpy as np
import pandas as pd

from beacon_core.evaluation import metrics

RECALL_LEVELS = np.arange(1, 201) / 200
UNCERTAINTY_EDGES = np.logspace(-4, 0, 17)


def pr_by_split(scores: pd.DataFrame, method: str) -> pd.DataFrame:
    """Precision by split (columns) at each of RECALL_LEVELS (rows), read off the steps without interpolation."""
    return pd.DataFrame(
        {
            split: metrics.precision_at(part["label"].to_numpy(), part[method].to_numpy(), RECALL_LEVELS)
            for split, part in scores.groupby("split")
            if part["label"].any()
        },
        index=RECALL_LEVELS,
    )


def uncertainty_shares(scores: pd.DataFrame, positive: str) -> pd.DataFrame:
    """The share of positive and of routine events in each bin, indexed by its upper edge."""
    values = scores["uncertainty"].clip(lower=UNCERTAINTY_EDGES[0])
    kinds = {"Routine": ~scores["label"], positive.capitalize(): scores["label"]}
    shares = {kind: np.histogram(values[rows], UNCERTAINTY_EDGES)[0] / rows.sum() for kind, rows in kinds.items()}
    return pd.DataFrame(shares, index=UNCERTAINTY_EDGES[1:])
