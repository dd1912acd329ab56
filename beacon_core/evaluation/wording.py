"""The evidence in words and tables, the same on a page and in a terminal. A loss or a tie is said as one."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from beacon_core.evaluation.budget import BudgetCurves
from beacon_core.evaluation.evidence import METHOD_WORDS, Evidence
from beacon_core.evaluation.metrics import calibration_slope
from beacon_core.model.snapshots import horizon_phrase
from beacon_core.words import counted

RANKING_METRICS = {"pr_auc": "PR-AUC"} | {
    f"{kind}_{percent}": f"{kind.capitalize()}, top {percent}%"
    for kind in ("recall", "precision")
    for percent in (5, 10, 20)
}
FORECAST_METRICS = {"brier": "Brier score", "log_loss": "Log loss", "ece": "ECE"}
MISLEADING_METRICS = {"accuracy": "Accuracy", "roc_auc": "ROC-AUC"}


def verdict(mean: float, low: float, high: float) -> str:
    """For a gain where more is better."""
    if np.isnan(low):
        return ("current risk is ahead, " if mean < 0 else "") + "on too little data for an interval"
    if high < 0:
        return "current risk wins"
    if low > 0:
        return "a clear gain"
    return (
        "current risk is ahead, though the interval spans zero"
        if mean < 0
        else "the interval spans zero, so no gain is proven"
    )


def _gain_words(gain: Iterable[float], style: str, scale: float = 1, unit: str = "") -> str:
    mean, low, high = gain
    interval = "" if np.isnan(low) else f", 95% interval {low * scale:{style}} to {high * scale:{style}}"
    return f"{verdict(mean, low, high)} ({mean * scale:{style}}{unit}{interval})"


def ranking_sentence(evidence: Evidence, horizon: str, method: str = "ensemble") -> str:
    mean = evidence.summary(horizon)["mean"]
    openings = {"ablation": "Without risk or anything derived from it, the model's", "served": "The served order's"}
    opening = openings.get(method, "The model's")
    return (
        f"{opening} PR-AUC {horizon_phrase(horizon)} is {mean[method, 'pr_auc']:.2f} against current risk's "
        f"{mean['risk', 'pr_auc']:.2f}: {_gain_words(evidence.gain(horizon, 'pr_auc', method), '+.3f')}."
    )


def always_no_sentence(evidence: Evidence, horizon: str) -> str:
    mean = evidence.summary(horizon)["mean"]
    return (
        f"A model that always says no catches nothing, and is {mean['always_no', 'accuracy']:.1%} accurate. "
        f"Current risk alone has a ROC-AUC of {mean['risk_sigmoid', 'roc_auc']:.2f}, because most events are plainly "
        "routine. Neither figure says how many reviews a catch takes."
    )


def bins_sentence(bins: pd.DataFrame, calibration_slope: float, *, quantile: bool) -> str:
    crowd = bins["events"].max() / bins["events"].sum()
    why = (
        ""
        if quantile
        else f" Equal-width bins put {crowd:.0%} of events in one bin, and leave the rest too thin to judge."
    )
    return (
        f"The calibration slope is {calibration_slope:.2f}, where 1 is right and less is overconfident. "
        f"Bars are 95% intervals.{why}"
    )


def forecast_sentence(evidence: Evidence, horizon: str) -> str:
    mean = evidence.summary(horizon)["mean"]
    worse, low, high = evidence.gain(horizon, "brier")
    return (
        f"The model's Brier score {horizon_phrase(horizon)} is {mean['ensemble', 'brier']:.4f} against calibrated "
        f"current risk's {mean['risk_sigmoid', 'brier']:.4f}: {_gain_words((-worse, -high, -low), '+.4f')}."
    )


def budget_sentence(curves: BudgetCurves, percent: float) -> str:
    recall = curves.at(percent / 100, 1)["recall"]
    gain = _gain_words(curves.gain_over_risk(percent / 100), "+.1f", 100, " points")
    return (
        f"Reviewing the model's top {percent:g}% of events catches {recall['ensemble']:.0%} of the high-risk ones; "
        f"current risk catches {recall['risk']:.0%}: {gain}. The queue's served order catches {recall['served']:.0%}."
    )


def budget_limits(curves: BudgetCurves, percent: float, *, reweighted: bool) -> str:
    rate = (
        f"Reweighted to the queue's base rate of {curves.rate:.2%}"
        if reweighted
        else f"At the data's own base rate of {curves.rate:.2%}"
    )
    best = percent / 100 / curves.rate
    ceiling = f", no ranking catches more than {best:.0%} in the top {percent:g}%" if best < 1 else ""
    return (
        f"{rate}{ceiling}. The cut-off is a chance of {curves.cut_off_at(percent / 100):.1%}. This is recall at one "
        "horizon, not over a whole week, in which an event has several chances to be caught."
    )


def budget_table(curves: BudgetCurves, percent: float, events_a_day: int) -> pd.DataFrame:
    rows = curves.at(percent / 100, events_a_day)
    caught = [spread(mean, sd or np.nan, ".0%") for mean, sd in zip(rows["recall"], rows["sd"], strict=True)]
    names = {"caught": "Caught a day", "missed": "Missed a day", "reviews_per_catch": "Reviews per catch"}
    return pd.DataFrame(
        {"Method": rows.index.map(METHOD_WORDS), "Recall": caught}
        | {words: rows[name].array for name, words in names.items()}
    )


def needed_table(curves: BudgetCurves, target_percent: float, events_a_day: int) -> pd.DataFrame:
    rows = curves.needed(target_percent / 100, events_a_day)
    return pd.DataFrame(
        {
            "Method": rows.index.map(METHOD_WORDS),
            "Share to review": rows["share"].map("{:.1%}".format).array,
            "Reviews a day": rows["reviews"].round(1).array,
            "Saved against current risk": rows["saved"].round(1).array,
        }
    )


def basis(evidence: Evidence, horizon: str) -> str:
    """How many events and positives stand behind a horizon's figures."""
    counts, mean = evidence.counts(horizon), evidence.summary(horizon)["mean"]
    whole = (
        f"{counts['events']:,} events, {counts['positives']:,} of them high-risk "
        f"(final Pc of {10**evidence.threshold:.0e} or more)"
    )
    if evidence.kind == "backtest":
        return (
            f"{whole}. {counts['seen']:,} were in training, going by their first message, and are scored by the "
            "members that never saw them; a rounded or trimmed copy of a training event goes unrecognised and "
            f"flatters the model. Its figures include {counts['withheld']:,} to which the queue gives no chance."
        )
    return (
        f"{whole}. Mean ± sd over {counted(evidence.splits, 'split')}, "
        f"each testing about {mean['all', 'events']:,.0f} events with {mean['all', 'positives']:.0f} high-risk."
    )


def spread(mean: float, sd: float, style: str = ".3f") -> str:
    return f"{mean:{style}}" + ("" if np.isnan(sd) else f" ± {sd:{style}}")


def metric_table(evidence: Evidence, horizon: str, names: dict[str, str], style: str = ".3f") -> pd.DataFrame:
    """One row a method, one `mean ± sd` column a metric."""
    summary = evidence.summary(horizon).reset_index()
    summary = summary[summary["metric"].isin(names) & (summary["method"] != "uncertainty")]
    cells = summary.assign(text=[spread(*pair, style) for pair in zip(summary["mean"], summary["sd"], strict=True)])
    table = cells.pivot(index="method", columns="metric", values="text").loc[cells["method"].unique(), list(names)]
    return table.rename(index=METHOD_WORDS, columns=names).rename_axis(index="Method", columns=None).reset_index()


def ranking_table(
    evidence: Evidence, horizon: str, names: dict[str, str] = RANKING_METRICS, style: str = ".3f"
) -> pd.DataFrame:
    table = metric_table(evidence, horizon, names, style)
    gains = evidence.gains[(evidence.gains["horizon"] == horizon) & (evidence.gains["metric"] == "pr_auc")]
    words = {
        METHOD_WORDS[row.method]: f"{row.mean:+.3f}"
        + ("" if np.isnan(row.low) else f" ({row.low:+.3f} to {row.high:+.3f})")
        for row in gains.itertuples()
    }
    table.insert(2, "Gain (95% interval)", table["Method"].map(words).fillna(""))
    return table


def escalation_table(curves: BudgetCurves) -> pd.DataFrame:
    table = curves.escalation().loc[["uncertainty", "ensemble", "risk", "random"]]
    columns = {
        f"Top {percent}%": [spread(mean, sd or np.nan, ".0%") for mean, sd in table[percent].to_numpy()]
        for percent in table.columns.unique(0)
    }
    return pd.DataFrame({"Escalate by": table.index.map(METHOD_WORDS | {"ensemble": "Probability"}), **columns})


def slope(scores: pd.DataFrame, column: str = "probability") -> float:
    """The calibration slope over all held-out scores of a horizon."""
    return calibration_slope(scores["label"].to_numpy(), scores[column].to_numpy())


def one_split_sentence(evidence: Evidence) -> str:
    horizon = "2" if "2" in evidence.supported() else evidence.supported()[0]
    rows = evidence.per_split
    values = rows["value"][(rows["horizon"] == horizon) & (rows["method"] == "ensemble") & (rows["metric"] == "pr_auc")]
    return (
        f"Over {counted(len(values), 'honest split')}, the ensemble's PR-AUC {horizon_phrase(horizon)} "
        f"runs from {values.min():.2f} to {values.max():.2f}, around a mean of {values.mean():.2f}. "
        "Any one of them could have been the result reported."
    )
