"""Leakage results as small tables and sentences, the same on a page and in a terminal."""

import numpy as np
import pandas as pd

from beacon_core.evaluation.wording import spread
from beacon_core.leakage.any_table import metric_words
from beacon_core.leakage.conjunctions import Lab
from beacon_core.leakage.slider import Leakage


def comparison_table(leakage: Leakage, group: str) -> pd.DataFrame:
    """The split by row beside the split by group, and by time where there is one. One row a metric."""
    rows = leakage.comparison()
    cells = rows.assign(text=[spread(*pair, ".2f") for pair in zip(rows["mean"], rows["sd"], strict=True)])
    order = sorted(cells["metric"].unique(), key=lambda metric: metric != leakage.main_metric)
    table = cells.pivot(index="metric", columns="split", values="text").loc[order]
    names = {"row": "Split by row", "group": f"Split by {group}", "time": "Split by time"}
    splits = {words: table[split].array for split, words in names.items() if split in table}
    return pd.DataFrame({"Metric": map(metric_words, order), **splits})


def other_leaks_table(lab: Lab) -> pd.DataFrame:
    words = {
        ("answer", "model"): "The answer as an input",
        ("stale", "model"): "Stale labels: a model of time and risk",
        ("stale", "risk"): "Stale labels: current risk",
    }
    rows = [
        (
            words[row.leak, row.scorer],
            spread(row.honest, row.honest_sd or np.nan, ".2f"),
            spread(row.leaky, row.leaky_sd or np.nan, ".2f"),
        )
        for row in lab.other_leaks.itertuples()
    ]
    return pd.DataFrame(rows, columns=["Leak", "Honest PR-AUC", "With the leak"])


def stale_sentence(lab: Lab) -> str:
    if not lab.stale_events:
        return "This data has no stale labels: no event's answer comes from the message that is its 2-day snapshot."
    return (
        f"{lab.stale_events:,} events, {lab.stale_positives:,} of them high-risk, stop so early that their 2-day "
        "snapshot is also their label."
    )
