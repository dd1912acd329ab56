"""Leakage results as small tables and sentences, the same on a page and in a terminal."""

import numpy as np
import pandas as pd

from beacon_core.evaluation.wording import spread
from beacon_core.leakage.any_table import Audit, metric_words
from beacon_core.leakage.conjunctions import Lab
from beacon_core.leakage.slider import Leakage

# A smaller rise is within what the seed alone moves a score by.
_LEAST_LEAK = 0.03


def finds_a_leak(leakage: Leakage) -> bool:
    """Tell whether the score rises with the leak, on the slider or from a split by group to one by row."""
    metric = leakage.main_metric
    on_the_slider = leakage.mean(metric, leak=100) - leakage.mean(metric, leak=0)
    return not max(on_the_slider, leakage.mean(metric, "row") - leakage.mean(metric, "group")) < _LEAST_LEAK


def headline(leakage: Leakage, group: str, row: str) -> str:
    """`group` and `row` are what to call them, such as event and message."""
    metric = metric_words(leakage.main_metric)
    if isinstance(leakage, Audit) and leakage.learnt_nothing:
        return (
            f"The model learnt nothing from these {leakage.rows:,} rows, so this audit cannot say whether they leak. "
            f"Split by row, its {metric} is {leakage.mean(leakage.main_metric, 'row'):.2f}, where guessing gets "
            f"{leakage.guessing_score:.2f}. It needs more rows, or inputs that say more."
        )
    honest, naive = (leakage.mean(leakage.main_metric, leak=leak) for leak in (0, 100))
    if not finds_a_leak(leakage):
        return (
            f"No leak between {group}s was found. The {metric} is {honest:.2f} when {group}s are kept whole, and "
            f"{naive:.2f} when their other {row}s are in training."
        )
    return (
        f"The same model on the same test {row}s has a {metric} of {honest:.2f} when {group}s are kept whole, "
        f"and reports {naive:.2f} when their other {row}s are in training."
    )


def why_it_rises(group: str, row: str) -> str:
    return (
        f"Why a leak raises the score: the {row}s of one {group} are near-copies with one label. A model that was "
        f"trained on some of them recognises the {group}, and recalls its label instead of predicting it."
    )


def which_metric_notices(leakage: Leakage, group: str) -> str:
    """With the figures of `comparison_table`."""
    changes = (
        f"{metric_words(name)} {leakage.mean(name, 'group'):.2f} to {leakage.mean(name, 'row'):.2f}"
        for name in dict.fromkeys(("accuracy", "macro_f1", leakage.main_metric))
    )
    return f"Which metric notices, from the split by {group} to the split by row: {', '.join(changes)}."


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
        ("stale", "risk"): "Stale labels: the Pc",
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
