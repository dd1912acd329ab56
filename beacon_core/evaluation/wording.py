"""Sentences and tables that report a model's evidence, shared by the pages and the terminal.

A gain is a mean with the two ends of its 95% interval. A loss or a tie is reported as plainly as a win. `style` is a
format specification, and `positive` is the adjective for a positive event, such as "high-risk".
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from beacon_core.evaluation.budget import BudgetCurves
from beacon_core.evaluation.evidence import FORECAST_LABELS, METHOD_LABELS, RULE_LABELS, Evidence, EvidenceKind
from beacon_core.evaluation.held_out import TOP_PERCENTS
from beacon_core.evaluation.metrics import calibration_slope
from beacon_core.evaluation.reliability import CalibrationVerdict, OutcomeTally, event_weights, format_amount
from beacon_core.events.timeline import HORIZON_LABELS, describe_horizon
from beacon_core.formatting import format_count
from beacon_core.model.bundle import Bundle, Model

RANKING_METRICS = {"pr_auc": "PR-AUC"} | {
    f"{kind}_{percent}": f"{kind.capitalize()}, top {percent}%"
    for kind in ("recall", "precision")
    for percent in TOP_PERCENTS
}
FORECAST_METRICS = {"brier": "Brier score", "log_loss": "Log loss", "ece": "ECE"}
MISLEADING_METRICS = {"accuracy": "Accuracy", "roc_auc": "ROC-AUC"}
FIRST_RELEASE_NOTE = (
    "This evidence is from BEACON's first release. Its queue had an order that is no longer served, and its baseline "
    "is the Pc through a sigmoid, which is too easy to beat. Train the model again to measure today's."
)
_POSSESSIVES = {
    "served": "The queue's",
    "ensemble": "The bare model's",
    "ablation": "Without the Pc or anything derived from it, the model's",
}


def data_name(model: Model | Bundle, source: str = "") -> str:
    """Return a name for the data of a model's stored test, to follow "on". `source` is the test's, if it has one."""
    if model.card.simulated:
        return f"simulated traffic{source and ', '}{source}"
    if source:
        return f"{source}'s data"
    return f"the {model.card.target.data} that model {model.name} was tested on"


def own_data_name(is_simulated: bool) -> str:
    """Return a name for the user's finished events, to follow "on"."""
    return "simulated traffic" if is_simulated else "your own events"


def on_data(name: str, sentence: str) -> str:
    """Return a sentence so that it begins by naming its data. Its first word must not be a name."""
    return f"On {name}, {sentence[0].lower()}{sentence[1:]}"


def left_out_sentence(
    finished: tuple[int, int] | None, events: int, positives: int, horizon: str, positive: str
) -> str:
    """Say how many of the `finished` events and positives are not among those at a horizon. Empty if none is."""
    if finished is None or finished[0] == events:
        return ""
    when = "before the one that settled them" if horizon == "early" else describe_horizon(horizon)
    return (
        f"{finished[0] - events:,} of the {finished[0]:,} finished events had no message {when}, and are left out. "
        f"That includes {finished[1] - positives:,} of the {finished[1]:,} {positive} ones."
    )


def judge_gain(mean: float, low: float, high: float, rival: str = RULE_LABELS["risk"]) -> str:
    """Return a phrase such as "a clear gain" or "the Pc wins". A positive gain must mean that the rival did worse."""
    ahead = f"{rival} is ahead, " if mean < 0 else ""
    if np.isnan(low):
        return f"{ahead}on too little data for an interval" if ahead else "too little data for an interval"
    if _lacks_interval(low, high):
        return "a tie" if abs(mean) < 1e-9 else f"{ahead}the same in every test, which gives no interval"
    if high < 0:
        return f"{rival} wins"
    if low > 0:
        return "a clear gain"
    return f"{ahead}though not clearly" if ahead else "no gain is shown"


def _lacks_interval(low: float, high: float) -> bool:
    """Return whether the interval is NaN or has no width. Splits that happen to agree exactly do not give certainty."""
    return not high - low > 1e-12


def describe_gain(gain: Iterable[float], rival: str, style: str, scale: float = 1, unit: str = "") -> str:
    """Return `judge_gain` with its figures, such as "a clear gain (+0.08, 95% interval +0.01 to +0.18)"."""
    mean, low, high = gain
    interval = "" if _lacks_interval(low, high) else f", 95% interval {low * scale:{style}} to {high * scale:{style}}"
    return f"{judge_gain(mean, low, high, rival)} ({mean * scale:{style}}{unit}{interval})"


def ranking_sentence(evidence: Evidence, horizon: str, method: str | None = None) -> str:
    """Compare a method's PR-AUC with the best simple rule's. By default, the method is the evidence's headline."""
    mean, method = evidence.summary(horizon)["mean"], method or evidence.headline
    rival, gain = RULE_LABELS[evidence.rule], evidence.gain(horizon, "pr_auc", method)
    return (
        f"{_POSSESSIVES[method]} PR-AUC {describe_horizon(horizon)} is {mean[method, 'pr_auc']:.2f} against {rival}'s "
        f"{mean[evidence.rule, 'pr_auc']:.2f}: {describe_gain(gain, rival, '+.3f')}."
    )


def always_no_sentence(evidence: Evidence, horizon: str) -> str:
    """Explain why accuracy and ROC-AUC mislead when positives are rare."""
    mean = evidence.summary(horizon)["mean"]
    return (
        f"A model that always says no catches nothing, and is {mean['always_no', 'accuracy']:.1%} accurate. "
        f"The Pc alone has a ROC-AUC of {mean['risk_sigmoid', 'roc_auc']:.2f}. Both come out high merely "
        "because most events are routine. Neither says how many reviews a catch takes."
    )


def forecast_sentence(evidence: Evidence, horizon: str, metric: str = "brier") -> str:
    """Compare the model with the calibrated rule. Lower is better for these metrics, so the gain's sign is flipped."""
    mean, rival = evidence.summary(horizon)["mean"], f"{RULE_LABELS[evidence.rule]}, calibrated,"
    worse, low, high = evidence.gain(horizon, metric)
    name = FORECAST_METRICS[metric].replace("Log", "log")
    return (
        f"The model's {name} {describe_horizon(horizon)} is {mean['ensemble', metric]:.4f}, and {rival} gets "
        f"{mean[evidence.calibrated_rule, metric]:.4f}: "
        f"{describe_gain((-worse, -high, -low), RULE_LABELS[evidence.rule], '+.4f')}."
    )


def forecast_sentences(evidence: Evidence, horizon: str) -> list[str]:
    """Return a `forecast_sentence` for each metric whose gain was measured, the Brier score first."""
    measured = evidence.gains["metric"][evidence.gains["horizon"] == horizon].tolist()
    return [forecast_sentence(evidence, horizon, metric) for metric in FORECAST_METRICS if metric in measured]


def budget_sentence(curves: BudgetCurves, percent: float, positive: str) -> str:
    """Say what share of the positives a review of the top `percent` of events catches."""
    recall, rival = curves.at(percent / 100, 1)["recall"], RULE_LABELS[curves.rule]
    gain = describe_gain(curves.gain_over_rule(percent / 100), rival, "+.1f", 100, " points")
    return (
        f"Reviewing {_POSSESSIVES[curves.headline].lower()} top {percent:g}% of events catches "
        f"{recall[curves.headline]:.1%} of the {positive} ones; {rival} catches {recall[curves.rule]:.1%}: {gain}."
    )


def recall_goal_sentence(curves: BudgetCurves, target_percent: float, events_a_day: int, positive: str) -> str:
    """Say how many reviews a day it takes to catch `target_percent` of the positives."""
    needed = curves.needed(target_percent / 100, events_a_day)
    reviews, surely = needed["reviews"], needed["reviews_surely"][curves.headline]
    confident = f"or {surely:,.0f} to be 95% sure of it"
    if np.isnan(surely):
        confident = f"though these {curves.positives} are too few to be 95% sure of any budget"
    return (
        f"To catch {target_percent:g}% of the {positive} events on average, review "
        f"{_POSSESSIVES[curves.headline].lower()} top {reviews[curves.headline]:,} of {events_a_day:,} a day, "
        f"{confident}. By {RULE_LABELS[curves.rule]} the average takes {reviews[curves.rule]:,}."
    )


def floor_sentence(scores: pd.DataFrame, horizon: str, positive: str) -> str:
    """Say what shares of the routine and the positive held-out events the floor sets aside."""
    aside, label = scores["set_aside"].to_numpy(), scores["label"].to_numpy()
    if not aside.any():
        return (
            f"No event is set aside {describe_horizon(horizon)}: this model has no floor there, or none stood below it."
        )
    weight = event_weights(scores["event"].to_numpy())
    missed = OutcomeTally.of(np.zeros(len(label)), aside, weight * label)
    return (
        f"The floor sets aside {np.average(aside[~label], weights=weight[~label]):.0%} of routine events "
        f"{describe_horizon(horizon)}, and {missed.seen / missed.events:.0%} of {positive} ones (95% interval "
        f"{missed.low / missed.events:.0%} to {missed.high / missed.events:.0%}, of {missed.events:,.0f})."
    )


def budget_caveats(curves: BudgetCurves, percent: float, reweighted_for: str | None) -> str:
    """State the assumptions behind a budget's recall.

    `reweighted_for` names the model whose base rate the curves were reweighted to, if they were.
    """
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
    """Return what each method catches and misses a day, when the top `percent` of events are reviewed."""
    rows = curves.at(percent / 100, events_a_day)
    caught = [format_mean_sd(mean, sd or np.nan, ".0%") for mean, sd in zip(rows["recall"], rows["sd"], strict=True)]
    names = {"caught": "Caught a day", "missed": "Missed a day", "reviews_per_catch": "Reviews per catch"}
    return pd.DataFrame(
        {"Method": rows.index.map(METHOD_LABELS), "Recall": caught}
        | {words: rows[name].array for name, words in names.items()}
    )


def needed_table(curves: BudgetCurves, target_percent: float, events_a_day: int) -> pd.DataFrame:
    """Return the budget that each method needs to catch `target_percent` of the positives."""
    rows = curves.needed(target_percent / 100, events_a_day)
    return pd.DataFrame(
        {
            "Method": rows.index.map(METHOD_LABELS),
            "Share to review": rows["share"].map("{:.1%}".format).array,
            "Reviews a day": rows["reviews"].array,
            "To be 95% sure": rows["reviews_surely"].astype("Int64").array,
            f"Saved against {RULE_LABELS[curves.rule]}": rows["saved"].array,
        }
    )


def basis_sentence(evidence: Evidence, horizon: str) -> str:
    """Say how many events and positives a horizon's figures are based on, how they were tested, and which are not."""
    events, positives = evidence.counts(horizon)[["events", "positives"]]
    left_out = left_out_sentence(evidence.finished, events, positives, horizon, evidence.question.positive)
    return f"{_describe_test(evidence, horizon)} {left_out}".strip()


def _describe_test(evidence: Evidence, horizon: str) -> str:
    counts, mean = evidence.counts(horizon), evidence.summary(horizon)["mean"]
    positive = evidence.question.positive
    whole = (
        f"{counts['events']:,} events, {counts['positives']:,} of them {positive} "
        f"({evidence.question.chance_of(evidence.threshold)})"
    )
    whole = f"{evidence.source}: {whole}" if evidence.source else whole
    how = {
        EvidenceKind.LEFT_OUT: "Everything was fitted on the other sources.",
        EvidenceKind.FORWARD: f"Their TCAs are from {evidence.tested}, and everything was fitted on earlier events.",
        EvidenceKind.BACKTEST: training_sentence(counts["seen"]),
        EvidenceKind.STUDY: (
            f"Mean ± sd over {format_count(evidence.splits, 'split')}, "
            f"each testing about {mean['all', 'events']:,.0f} events with {mean['all', 'positives']:.0f} {positive}."
        ),
    }[evidence.kind]
    return " ".join(filter(None, [f"{whole}.", how, _why_counts_differ(evidence, horizon)]))


def _why_counts_differ(evidence: Evidence, horizon: str) -> str:
    """Explain why fewer positives may be seen than the data has. Return "" if all are."""
    scores, total = evidence.scores_at(horizon), evidence.counts(horizon)["positives"]
    tested, seen = scores["event"][scores["label"]].nunique(), round(CalibrationVerdict.of(scores, horizon).whole.seen)
    steps = [f"{tested:,} fell in a split's test set"] if tested < total else []
    steps += [f"{seen:,} had a chance from the queue, and so count as seen"] if seen < tested else []
    return f"Of the {total:,} {evidence.question.positive} events, {', and '.join(steps)}." if steps else ""


def training_sentence(events: int) -> str:
    """Say how the events that the model was trained on are scored. Return "" if there are none."""
    if not events:
        return ""
    return f"The model was trained on {events:,} of them. Each is scored by the trees that never saw it."


def bins_sentence(bins: pd.DataFrame, events: int, calibration_slope: float, *, quantile: bool) -> str:
    """Return the caption of a reliability diagram."""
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
            found, mean = CalibrationVerdict.of(test.scores_at(horizon), horizon), test.summary(horizon)["mean"]
            line = {"Test": test.title, "Horizon": HORIZON_LABELS[horizon], "Events": test.counts(horizon)["events"]}
            line["Expected / seen (95%)"] = _tally_cell(found.whole)
            line["The chances"] = found.in_brief
            if found.ending_red.events:
                line["Ending red"] = _tally_cell(found.ending_red)
            line[METHOD_LABELS[test.headline]] = f"{mean[test.headline, 'pr_auc']:.3f}"
            line[METHOD_LABELS[test.rule]] = f"{mean[test.rule, 'pr_auc']:.3f}"
            lines.append(line | {"Gain (95%)": format_gain(*test.gain(horizon, "pr_auc", test.headline))})
    return pd.DataFrame(lines).fillna("")


def _tally_cell(tally: OutcomeTally) -> str:
    return f"{format_amount(tally.expected)} / {tally.seen:,.0f} ({tally.interval})"


def format_gain(gain: float, low: float, high: float) -> str:
    """Format a gain and its interval for a cell of a table."""
    if np.isnan(gain):
        return ""
    if _lacks_interval(low, high):
        return f"{gain:+.3f} ({'too few for an interval' if np.isnan(low) else 'the same in every test'})"
    return f"{gain:+.3f} ({low:+.3f} to {high:+.3f})"


def format_mean_sd(mean: float, sd: float, style: str = ".3f") -> str:
    return f"{mean:{style}}" + ("" if np.isnan(sd) else f" ± {sd:{style}}")


def metric_table(evidence: Evidence, horizon: str, names: dict[str, str], style: str = ".3f") -> pd.DataFrame:
    """Return a row for each method and a `mean ± sd` column for each metric. `names` maps metrics to headings."""
    summary = evidence.summary(horizon).reset_index()
    summary = summary[summary["metric"].isin(names) & (summary["method"] != "uncertainty")]
    cells = summary.assign(text=[format_mean_sd(row.mean, row.sd, style) for row in summary.itertuples()])
    table = cells.pivot(index="method", columns="metric", values="text").loc[cells["method"].unique(), list(names)]
    words = METHOD_LABELS if "pr_auc" in names else FORECAST_LABELS
    return table.rename(index=words, columns=names).rename_axis(index="Method", columns=None).reset_index()


def ranking_table(
    evidence: Evidence, horizon: str, names: dict[str, str] = RANKING_METRICS, style: str = ".3f"
) -> pd.DataFrame:
    """Return `metric_table` with a column for each method's gain in PR-AUC over the rule."""
    table = metric_table(evidence, horizon, names, style)
    cells = {}
    for row in evidence.gains.query("horizon == @horizon and metric == 'pr_auc'").itertuples():
        interval = "" if _lacks_interval(row.low, row.high) else f" ({row.low:+.3f} to {row.high:+.3f})"
        cells[METHOD_LABELS[row.method]] = f"{row.mean:+.3f}{interval}"
    table.insert(2, "Gain (95% interval)", table["Method"].map(cells).fillna(""))
    return table


def escalation_table(curves: BudgetCurves) -> pd.DataFrame:
    """Return each method's recall when the top 5%, 10% and 20% of events are escalated."""
    table = curves.escalation()
    columns = {
        f"Top {percent}%": [format_mean_sd(mean, sd or np.nan, ".0%") for mean, sd in table[percent].to_numpy()]
        for percent in table.columns.unique(0)
    }
    return pd.DataFrame({"Escalate by": table.index.map(METHOD_LABELS), **columns})


def pooled_calibration_slope(scores: pd.DataFrame, column: str = "probability") -> float:
    """Return the calibration slope over the held-out scores of all splits together."""
    return calibration_slope(scores["label"].to_numpy(), scores[column].to_numpy())


def one_split_sentence(evidence: Evidence) -> str:
    """Say how far the PR-AUC varies between splits, to show why one split is not enough."""
    horizon = "2" if "2" in evidence.supported() else evidence.supported()[0]
    rows = evidence.per_split
    chosen = (rows["horizon"] == horizon) & (rows["method"] == evidence.headline) & (rows["metric"] == "pr_auc")
    values, owner = rows["value"][chosen], _POSSESSIVES[evidence.headline].lower()
    return (
        f"Over {format_count(len(values), 'honest split')}, {owner} PR-AUC {describe_horizon(horizon)} "
        f"runs from {values.min():.2f} to {values.max():.2f}, around a mean of {values.mean():.2f}. "
        "Any one of them could have been the result reported."
    )
