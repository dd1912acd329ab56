"""Sentences and tables that report leakage results, shared by the pages and the terminal.

The arguments `group` and `row` are the nouns to use for them, such as "event" and "message".
"""

import numpy as np
import pandas as pd

from beacon_core.evaluation.metrics import corrected_interval
from beacon_core.evaluation.wording import format_mean_sd
from beacon_core.leakage.audit import Audit, format_metric
from beacon_core.leakage.experiment import TEST_SHARE, Leakage
from beacon_core.leakage.lab import Lab

# A smaller rise does not matter, however sure it is.
_MIN_LEAK = 0.03


def finds_a_leak(leakage: Leakage) -> bool:
    """Return whether the score clearly rises with the leak, on the slider or from a split by group to one by row."""
    return any(mean >= _MIN_LEAK and low > 0 for mean, low, _ in _gaps(leakage))


def _gaps(leakage: Leakage) -> list[tuple[float, float, float]]:
    """Return the mean and the 95% interval of each of those two rises, paired by seed.

    The seeds share their data, so the intervals allow for that. Each is above zero on noise one time in forty.
    """
    rows = leakage.results[leakage.results["metric"] == leakage.main_metric]
    scores = rows.pivot(index="seed", columns=["split", "leak"], values="value")
    pairs = ((("slider", 100), ("slider", 0)), (("row", 0), ("group", 0)))
    gaps = [(scores[leaky] - scores[honest]).dropna() for leaky, honest in pairs]
    return [(gap.mean(), *corrected_interval(gap.to_numpy(), TEST_SHARE)) for gap in gaps]


def headline(leakage: Leakage, group: str, row: str) -> str:
    """Return the main finding: the score with groups kept whole, against the score with the full leak."""
    metric = format_metric(leakage.main_metric)
    if isinstance(leakage, Audit) and leakage.learnt_nothing:
        return (
            f"The model learnt nothing from these {leakage.rows:,} rows, so this audit cannot tell whether they leak. "
            f"Split by row, its {metric} is {leakage.mean(leakage.main_metric, 'row'):.2f}, where guessing gets "
            f"{leakage.guessing_score:.2f}. It needs more rows, or inputs that say more."
        )
    honest, naive = (leakage.mean(leakage.main_metric, leak=leak) for leak in (0, 100))
    if not finds_a_leak(leakage):
        _, low, high = _gaps(leakage)[0]
        interval = "" if np.isnan(low) else f" (95% interval of the gap {low:+.2f} to {high:+.2f})"
        return (
            f"No leak stands clear of the spread, so the test cannot tell whether {group}s leak. The {metric} is "
            f"{honest:.2f} when they are kept whole, and {naive:.2f} when their other {row}s are in training{interval}."
        )
    return (
        f"The same model on the same test {row}s has a {metric} of {honest:.2f} when {group}s are kept whole, "
        f"and reports {naive:.2f} when their other {row}s are in training."
    )


def leak_explanation(group: str, row: str) -> str:
    return (
        f"Why a leak raises the score: the {row}s of one {group} are near-copies with one label. A model that was "
        f"trained on some of them recognises the {group}, and recalls its label instead of predicting it."
    )


def metric_changes_sentence(leakage: Leakage, group: str) -> str:
    """Say how each metric changes from the split by group to the split by row."""
    changes = (
        f"{format_metric(name)} {leakage.mean(name, 'group'):.2f} to {leakage.mean(name, 'row'):.2f}"
        for name in dict.fromkeys(("accuracy", "macro_f1", leakage.main_metric))
    )
    return f"Which metric notices, from the split by {group} to the split by row: {', '.join(changes)}."


def comparison_table(leakage: Leakage, group: str) -> pd.DataFrame:
    """Return a row for each metric, and a column for the splits by row, by group and, if there is one, by time."""
    rows = leakage.comparison()
    cells = rows.assign(text=[format_mean_sd(*pair, ".2f") for pair in zip(rows["mean"], rows["sd"], strict=True)])
    order = sorted(cells["metric"].unique(), key=lambda metric: metric != leakage.main_metric)
    table = cells.pivot(index="metric", columns="split", values="text").loc[order]
    names = {"row": "Split by row", "group": f"Split by {group}", "time": "Split by time"}
    splits = {words: table[split].array for split, words in names.items() if split in table}
    return pd.DataFrame({"Metric": map(format_metric, order), **splits})


def other_leaks_table(lab: Lab) -> pd.DataFrame:
    """Return the PR-AUC without and with each of the lab's other leaks."""
    words = {
        ("answer", "model"): "The answer as an input",
        ("stale", "model"): "Stale labels: a model of time and risk",
        ("stale", "risk"): "Stale labels: the Pc",
    }
    rows = [
        (
            words[row.leak, row.scorer],
            format_mean_sd(row.honest, row.honest_sd or np.nan, ".2f"),
            format_mean_sd(row.leaky, row.leaky_sd or np.nan, ".2f"),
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
