"""The evidence in words and tables, the same on a page and in a terminal. A loss or a tie is said as one."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from beacon_core.evaluation.budget import BudgetCurves
from beacon_core.evaluation.evidence import Evidence, EvidenceKind
from beacon_core.evaluation.methods import FORECAST_WORDS, METHOD_WORDS, RULE_WORDS
from beacon_core.evaluation.metrics import calibration_slope
from beacon_core.evaluation.reliability import event_weights
from beacon_core.evaluation.verdict import Tally, Verdict, amount_words
from beacon_core.events.timeline import HORIZON_WORDS, horizon_phrase
from beacon_core.words import counted

RANKING_METRICS = {"pr_auc": "PR-AUC"} | {
    f"{kind}_{percent}": f"{kind.capitalize()}, top {percent}%"
    for kind in ("recall", "precision")
    for percent in (5, 10, 20)
}
FORECAST_METRICS = {"brier": "Brier score", "log_loss": "Log loss", "ece": "ECE"}
MISLEADING_METRICS = {"accuracy": "Accuracy", "roc_auc": "ROC-AUC"}
FIRST_RELEASE = (
    "This evidence is from BEACON's first release. Its queue had an order that is no longer served, and its baseline "
    "is the Pc through a sigmoid, which is too easy to beat. Train the model again to measure today's."
)
_OWNERS = {
    "served": "The queue's",
    "ensemble": "The bare model's",
    "ablation": "Without the Pc or anything derived from it, the model's",
}


def verdict(mean: float, low: float, high: float, rival: str = RULE_WORDS["risk"]) -> str:
    """For a gain where more is better."""
    if np.isnan(low):
        return (f"{rival} is ahead, " if mean < 0 else "") + "on too little data for an interval"
    if _is_flat(low, high):
        return (f"{rival} is ahead, " if mean < 0 else "") + "the same in every test, which gives no interval"
    if high < 0:
        return f"{rival} wins"
    if low > 0:
        return "a clear gain"
    return f"{rival} is ahead, though not clearly" if mean < 0 else "no gain is shown"


def _is_flat(low: float, high: float) -> bool:
    """Splits that happen to agree exactly give an interval of no width, which would claim certainty."""
    return not high - low > 1e-12


def gain_words(gain: Iterable[float], rival: str, style: str, scale: float = 1, unit: str = "") -> str:
    mean, low, high = gain
    interval = "" if _is_flat(low, high) else f", 95% interval {low * scale:{style}} to {high * scale:{style}}"
    return f"{verdict(mean, low, high, rival)} ({mean * scale:{style}}{unit}{interval})"


def ranking_sentence(evidence: Evidence, horizon: str, method: str | None = None) -> str:
    """Without a method, for the ranking that the analyst gets."""
    mean, method = evidence.summary(horizon)["mean"], method or evidence.headline
    rival, gain = RULE_WORDS[evidence.rule], evidence.gain(horizon, "pr_auc", method)
    return (
        f"{_OWNERS[method]} PR-AUC {horizon_phrase(horizon)} is {mean[method, 'pr_auc']:.2f} against {rival}'s "
        f"{mean[evidence.rule, 'pr_auc']:.2f}: {gain_words(gain, rival, '+.3f')}."
    )


def always_no_sentence(evidence: Evidence, horizon: str) -> str:
    mean = evidence.summary(horizon)["mean"]
    return (
        f"A model that always says no catches nothing, and is {mean['always_no', 'accuracy']:.1%} accurate. "
        f"The Pc alone has a ROC-AUC of {mean['risk_sigmoid', 'roc_auc']:.2f}. Both come out high merely "
        "because most events are routine. Neither says how many reviews a catch takes."
    )


def forecast_sentence(evidence: Evidence, horizon: str, metric: str = "brier") -> str:
    """Less is better for each of these metrics, so the gain is the baseline's value less the model's."""
    mean, rival = evidence.summary(horizon)["mean"], f"{RULE_WORDS[evidence.rule]}, calibrated,"
    worse, low, high = evidence.gain(horizon, metric)
    name = FORECAST_METRICS[metric].replace("Log", "log")
    return (
        f"The model's {name} {horizon_phrase(horizon)} is {mean['ensemble', metric]:.4f}, and {rival} gets "
        f"{mean[evidence.calibrated_rule, metric]:.4f}: "
        f"{gain_words((-worse, -high, -low), RULE_WORDS[evidence.rule], '+.4f')}."
    )


def forecast_sentences(evidence: Evidence, horizon: str) -> list[str]:
    """One for each metric whose gain was measured, the Brier score first."""
    measured = evidence.gains["metric"][evidence.gains["horizon"] == horizon].tolist()
    return [forecast_sentence(evidence, horizon, metric) for metric in FORECAST_METRICS if metric in measured]


def budget_sentence(curves: BudgetCurves, percent: float, positive: str) -> str:
    recall, rival = curves.at(percent / 100, 1)["recall"], RULE_WORDS[curves.rule]
    gain = gain_words(curves.gain_over_rule(percent / 100), rival, "+.1f", 100, " points")
    return (
        f"Reviewing {_OWNERS[curves.headline].lower()} top {percent:g}% of events catches "
        f"{recall[curves.headline]:.1%} of the {positive} ones; {rival} catches {recall[curves.rule]:.1%}: {gain}."
    )


def target_sentence(curves: BudgetCurves, target_percent: float, events_a_day: int, positive: str) -> str:
    needed = curves.needed(target_percent / 100, events_a_day)
    reviews, surely = needed["reviews"], needed["reviews_surely"][curves.headline]
    confident = f"or {surely:,.0f} to be 95% sure of it"
    if np.isnan(surely):
        confident = f"though these {curves.positives} are too few to be 95% sure of any budget"
    return (
        f"To catch {target_percent:g}% of the {positive} events on average, review {_OWNERS[curves.headline].lower()} "
        f"top {reviews[curves.headline]:,} of {events_a_day:,} a day, {confident}. By {RULE_WORDS[curves.rule]} the "
        f"average takes {reviews[curves.rule]:,}."
    )


def floor_sentence(scores: pd.DataFrame, horizon: str, positive: str) -> str:
    """Say what the floor did to held-out events."""
    aside, label = scores["set_aside"].to_numpy(), scores["label"].to_numpy()
    if not aside.any():
        return (
            f"No event is set aside {horizon_phrase(horizon)}: this model has no floor there, or none stood below it."
        )
    weight = event_weights(scores["event"].to_numpy())
    missed = Tally.of(np.zeros(len(label)), aside, weight * label)
    return (
        f"The floor sets aside {np.average(aside[~label], weights=weight[~label]):.0%} of routine events "
        f"{horizon_phrase(horizon)}, and {missed.seen / missed.events:.0%} of {positive} ones (95% interval "
        f"{missed.low / missed.events:.0%} to {missed.high / missed.events:.0%}, of {missed.events:,.0f})."
    )


def budget_limits(curves: BudgetCurves, percent: float, reweighted_for: str | None) -> str:
    """`reweighted_for` names the model whose assumed base rate the curves are at."""
    rate = (
        f"Reweighted to the base rate of {curves.rate:.2%} that is assumed with model {reweighted_for}"
        if reweighted_for
        else f"At the data's own base rate of {curves.rate:.2%}"
    )
    best = percent / 100 / curves.rate
    ceiling = f", no ranking catches more than {best:.0%} in the top {percent:g}%" if best < 1 else ""
    return (
        f"{rate}{ceiling}. Ranked by the model alone, the last event reviewed has a chance of "
        f"{curves.cut_off_at(percent / 100):.1%}. This is recall at one horizon, not over a whole week, in which an "
        "event has several chances to be caught."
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
            "Reviews a day": rows["reviews"].array,
            "To be 95% sure": rows["reviews_surely"].astype("Int64").array,
            f"Saved against {RULE_WORDS[curves.rule]}": rows["saved"].array,
        }
    )


def basis(evidence: Evidence, horizon: str) -> str:
    """How many events and positives stand behind a horizon's figures."""
    counts, mean = evidence.counts(horizon), evidence.summary(horizon)["mean"]
    positive = evidence.question.positive
    whole = (
        f"{counts['events']:,} events, {counts['positives']:,} of them {positive} "
        f"({evidence.question.chance_of(evidence.threshold)})"
    )
    whole = f"{evidence.source}: {whole}" if evidence.source else whole
    if evidence.kind is EvidenceKind.LEFT_OUT:
        return f"{whole}. Everything was fitted on the other sources."
    if evidence.kind is EvidenceKind.FORWARD:
        return f"{whole}, with TCAs from {evidence.tested}. Everything was fitted on earlier events."
    if evidence.kind is EvidenceKind.BACKTEST:
        withheld = f"The figures include {counts['withheld']:,} to which the queue gives no chance."
        return " ".join(
            filter(None, [f"{whole}.", training_sentence(counts["seen"]), withheld * bool(counts["withheld"])])
        )
    return (
        f"{whole}. Mean ± sd over {counted(evidence.splits, 'split')}, "
        f"each testing about {mean['all', 'events']:,.0f} events with {mean['all', 'positives']:.0f} {positive}."
    )


def training_sentence(events: int) -> str:
    """Return how events that the model has seen are scored; empty if there are none."""
    if not events:
        return ""
    return f"The model was trained on {events:,} of them. Each is scored by the members that never saw it."


def bins_sentence(bins: pd.DataFrame, events: int, calibration_slope: float, *, quantile: bool) -> str:
    binned = round(bins["events"].sum())
    parts = ["Bars are 95% intervals."]
    if binned < events:
        parts.append(f"The bins hold {binned:,} of the {events:,} events; the others were in no split's test set.")
    if not quantile:
        crowd = bins["events"].max() / bins["events"].sum()
        parts.append(f"Equal-width bins put {crowd:.0%} of events in one bin, and leave the rest too thin to judge.")
    parts.append(
        f"The calibration slope is {calibration_slope:.2f}. Under 1, chances are too extreme, and over 1 too timid. "
        "It does not show whether they are all too high or too low."
    )
    return " ".join(parts)


def overview_table(tests: Iterable[Evidence]) -> pd.DataFrame:
    """Return expected against seen, and the gain over the best simple rule, for each test and horizon."""
    lines = []
    for test in tests:
        for horizon in test.supported():
            found, mean = Verdict.of(test.scores_at(horizon), horizon), test.summary(horizon)["mean"]
            line = {"Test": test.title, "Horizon": HORIZON_WORDS[horizon], "Events": test.counts(horizon)["events"]}
            line["Expected / seen (95%)"] = _tally_cell(found.whole)
            if found.ending_red.events:
                line["Ending red"] = _tally_cell(found.ending_red)
            line[METHOD_WORDS[test.headline]] = f"{mean[test.headline, 'pr_auc']:.3f}"
            line[METHOD_WORDS[test.rule]] = f"{mean[test.rule, 'pr_auc']:.3f}"
            lines.append(line | {"Gain (95%)": gain_cell(*test.gain(horizon, "pr_auc", test.headline))})
    return pd.DataFrame(lines).fillna("")


def _tally_cell(tally: Tally) -> str:
    return f"{amount_words(tally.expected)} / {tally.seen:,.0f} ({tally.interval})"


def gain_cell(gain: float, low: float, high: float) -> str:
    if np.isnan(gain):
        return ""
    return f"{gain:+.3f} ({'too few for an interval' if _is_flat(low, high) else f'{low:+.3f} to {high:+.3f}'})"


def spread(mean: float, sd: float, style: str = ".3f") -> str:
    return f"{mean:{style}}" + ("" if np.isnan(sd) else f" ± {sd:{style}}")


def metric_table(evidence: Evidence, horizon: str, names: dict[str, str], style: str = ".3f") -> pd.DataFrame:
    """One row a method, one `mean ± sd` column a metric."""
    summary = evidence.summary(horizon).reset_index()
    summary = summary[summary["metric"].isin(names) & (summary["method"] != "uncertainty")]
    cells = summary.assign(text=[spread(*pair, style) for pair in zip(summary["mean"], summary["sd"], strict=True)])
    table = cells.pivot(index="method", columns="metric", values="text").loc[cells["method"].unique(), list(names)]
    words = METHOD_WORDS if "pr_auc" in names else FORECAST_WORDS
    return table.rename(index=words, columns=names).rename_axis(index="Method", columns=None).reset_index()


def ranking_table(
    evidence: Evidence, horizon: str, names: dict[str, str] = RANKING_METRICS, style: str = ".3f"
) -> pd.DataFrame:
    table = metric_table(evidence, horizon, names, style)
    gains = evidence.gains[(evidence.gains["horizon"] == horizon) & (evidence.gains["metric"] == "pr_auc")]
    words = {
        METHOD_WORDS[row.method]: f"{row.mean:+.3f}"
        + ("" if _is_flat(row.low, row.high) else f" ({row.low:+.3f} to {row.high:+.3f})")
        for row in gains.itertuples()
    }
    table.insert(2, "Gain (95% interval)", table["Method"].map(words).fillna(""))
    return table


def escalation_table(curves: BudgetCurves) -> pd.DataFrame:
    table = curves.escalation()
    columns = {
        f"Top {percent}%": [spread(mean, sd or np.nan, ".0%") for mean, sd in table[percent].to_numpy()]
        for percent in table.columns.unique(0)
    }
    return pd.DataFrame({"Escalate by": table.index.map(METHOD_WORDS), **columns})


def slope(scores: pd.DataFrame, column: str = "probability") -> float:
    """The calibration slope over all held-out scores of a horizon."""
    return calibration_slope(scores["label"].to_numpy(), scores[column].to_numpy())


def one_split_sentence(evidence: Evidence) -> str:
    horizon = "2" if "2" in evidence.supported() else evidence.supported()[0]
    rows = evidence.per_split
    chosen = (rows["horizon"] == horizon) & (rows["method"] == evidence.headline) & (rows["metric"] == "pr_auc")
    values, owner = rows["value"][chosen], _OWNERS[evidence.headline].lower()
    return (
        f"Over {counted(len(values), 'honest split')}, {owner} PR-AUC {horizon_phrase(horizon)} "
        f"runs from {values.min():.2f} to {values.max():.2f}, around a mean of {values.mean():.2f}. "
        "Any one of them could have been the result reported."
    )
