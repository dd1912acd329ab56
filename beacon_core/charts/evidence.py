"""Charts of how well the ranking works: review budgets, precision and recall, reliability, policies, track record."""

from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts import style
from beacon_core.charts.style import Trace, axis, error_bars, figure, line, markers, method_style, reference_line
from beacon_core.evaluation.budget import REVIEW_SHARES, BudgetCurves
from beacon_core.evaluation.evidence import FORECAST_LABELS, RULE_LABELS, Evidence
from beacon_core.events.timeline import HORIZON_LABELS
from beacon_core.formatting import format_limit
from beacon_core.model.target import PredictionTarget
from beacon_core.policy.budget_replay import BudgetReplay
from beacon_core.policy.budget_wording import METHOD_OF
from beacon_core.policy.replay import Policy

_UNIT_RANGE = [0, 1.02]
_HOVERED = ("threshold", "commit_hours", "burns", "late")
_MAX_POINTS = 5000
_MONTHS_HEIGHT = 300
_COMMIT_TIME_COLOURS = (style.SKY, style.PURPLE, style.BLUE, style.ORANGE, style.VERMILION, style.GREY)
_COMMIT_TIME_DASHES = ("dot", "dashdot", "solid", "dash", "longdash", "dot")


def caught_and_notice(replay: BudgetReplay, reviews: int, positive: str) -> go.Figure:
    """Plot the share that each order catches, and beside it their notice, with a line at a budget of `reviews`."""
    caught, notice = [], []
    for order, method in METHOD_OF.items():
        rows, look = replay.table[replay.table["order"] == order], method_style(method)
        caught.append(line(rows["reviews_a_day"], rows["caught"], **look, hovertemplate="%{y:.0%}"))
        on_the_right = {"xaxis": "x2", "yaxis": "y2", "showlegend": False, "hovertemplate": "%{y:.1f} days"}
        notice.append(line(rows["reviews_a_day"], rows["notice_days"], **look, **on_the_right))
    x = axis("Reviews a day", range=[0, max(replay.budgets)])
    return figure(
        caught + notice,
        x | {"domain": [0, 0.55]},
        axis(f"{positive.capitalize()} events caught", tickformat=".0%", range=_UNIT_RANGE),
        height=340,
        xaxis2=x | {"domain": [0.65, 1], "anchor": "y2"},
        yaxis2=axis("Mean notice, days before TCA", anchor="x2", rangemode="tozero"),
        shapes=[style.vertical_line(reviews), style.vertical_line(reviews) | {"xref": "x2"}],
        hovermode="x unified",
    )


def recall_against_budget(curves: BudgetCurves, percent: float, positive: str) -> go.Figure:
    """Plot each method's recall against the share of events reviewed, with a line at `percent`.

    `positive` is the word for the events to catch, such as "high-risk".
    """
    share = percent / 100
    has_floor = curves.above_floor < 1
    past_floor = curves.above_floor * 1.15 if has_floor else 0
    widest = min(1, max(0.3, share * 1.3, curves.rate * 2.5, past_floor))
    shown = slice(np.searchsorted(REVIEW_SHARES, widest) + 1)
    traces = [reference_line(REVIEW_SHARES[shown], curves.best_possible()[shown], "Best possible", "solid")]
    for method in curves.recall:
        mean, sd = (values[shown] for values in curves.band(method))
        if method in (curves.headline, curves.rule):
            traces += style.sd_band(REVIEW_SHARES[shown], mean, sd, method_style(method))
        traces.append(line(REVIEW_SHARES[shown], mean, **method_style(method), hovertemplate="%{y:.0%}"))
    if has_floor:
        floor = [curves.above_floor] * 2
        traces.append(reference_line(floor, _UNIT_RANGE, "The floor: the rest are set aside", "dash"))
    x = axis("Share of events reviewed", tickformat=".0%", hoverformat=".1%", range=[0, widest])
    y = axis(f"{positive.capitalize()} events caught", tickformat=".0%", range=_UNIT_RANGE)
    return figure(traces, x, y, shapes=[style.vertical_line(share)], hovermode="x unified")


def uncertainty_distribution(shares: pd.DataFrame) -> go.Figure:
    """Plot two histograms of the ensemble's uncertainty. `shares` has one column for each, and is indexed by bin."""
    looks = dict(zip(shares, ((style.GREY, "dot"), (style.PURPLE, "solid")), strict=True))
    traces = [
        line(shares.index, shares[kind], name=kind, line={"color": colour, "dash": dash, "shape": "vh"}, fill="tozeroy")
        | {"fillcolor": style.faded(colour, 0.2)}
        for kind, (colour, dash) in looks.items()
    ]
    x = style.log_share_axis("Uncertainty (the members' sd)", shares.index[0])
    return figure(traces, x, axis("Share of those events", tickformat=".0%"), height=280)


def precision_recall(by_method: dict[str, pd.DataFrame], prevalence: float, split: int | None = None) -> go.Figure:
    """Plot each method's precision-recall curve for one split or, without one, their mean with a band.

    Each frame holds precision, with one row a recall level and one column a split.
    """
    traces = []
    for method, precision in by_method.items():
        look = method_style(method, shape="vh")
        recall = np.append(0, precision.index)  # the first precision is repeated at a recall of 0
        shown = precision.iloc[np.append(0, np.arange(len(precision)))]
        if split is None:
            traces += style.sd_band(recall, shown.mean(axis=1).to_numpy(), shown.std(axis=1).to_numpy(), look)
        traces.append(line(recall, shown.mean(axis=1) if split is None else shown[split], **look))
    traces.append(reference_line([0, 1], [prevalence] * 2, f"Prevalence, {prevalence:.1%}"))
    x = axis("Recall", range=[0, 1], hoverformat=".2f")
    return figure(traces, x, axis("Precision", range=_UNIT_RANGE, hoverformat=".2f"))


def pr_auc_by_horizon(evidence: Evidence, methods: list[str]) -> go.Figure:
    """Plot each method's PR-AUC at each horizon: a dot for each split, and a bar for their mean."""
    rows = evidence.per_split[evidence.per_split["metric"] == "pr_auc"]
    horizons = evidence.supported()
    traces = []
    for index, method in enumerate(methods):
        own = rows[rows["method"] == method]
        offset = (index - (len(methods) - 1) / 2) * 0.8 / max(len(methods), 3)
        x = own["horizon"].map(horizons.index).to_numpy(dtype=float) + offset
        jitter = (own["split"] % 5 - 2) * 0.018
        look = method_style(method)
        look["marker"] |= {"size": 6, "opacity": 0.55}
        traces.append(markers(x + jitter, own["value"], **look, hoverinfo="y"))
        means = own["value"].groupby(x).mean()
        bar = {"symbol": "line-ew", "size": 26, "line": {"width": 3, "color": look["marker"]["color"]}}
        traces.append(markers(means.index, means, marker=bar, showlegend=False, legendgroup=method, hoverinfo="y"))
    labels = [HORIZON_LABELS[horizon] for horizon in horizons]
    x_axis = axis("Horizon", tickvals=list(range(len(horizons))), ticktext=labels, range=[-0.5, len(horizons) - 0.5])
    return figure(traces, x_axis, axis("PR-AUC", range=_UNIT_RANGE, hoverformat=".3f"))


def reliability(bins_by_method: dict[str, pd.DataFrame], chance_of: str, *, log: bool) -> go.Figure:
    """Plot the observed share of positives against the predicted chance, bin by bin.

    On log axes, a bin with no positives is a triangle at the bottom, with its interval above it.
    """
    lowest = min(bins["predicted"].min() for bins in bins_by_method.values())
    floor = float(np.clip(lowest / 2, 1e-7, 1e-2)) if log else 0
    traces = [reference_line([floor, 1], [floor, 1], "Perfect")]
    for method, bins in bins_by_method.items():
        # A legend takes its symbol from the first point, so it gets a trace of its own.
        traces.append(markers([None], [None], **method_style(method) | {"name": FORECAST_LABELS[method]}))
        look: Trace = method_style(method, width=1.2) | {"showlegend": False}
        is_empty = (bins["positives"] == 0) & log
        look["marker"]["symbol"] = np.where(is_empty, "triangle-down-open", look["marker"]["symbol"]).tolist()
        hover = [
            f"{row.positives:.1f} of {row.events:,.0f}<br>predicted {row.predicted:.2%}, observed {row.observed:.2%}"
            for row in bins.itertuples()
        ]
        predicted, observed, low = (bins[name].clip(lower=floor) for name in ("predicted", "observed", "low"))
        colour = style.faded(look["line"]["color"], 0.6)
        errors = error_bars(observed, low, bins["high"], thickness=1, width=2, color=colour)
        traces.append(markers(predicted, observed, **look, error_y=errors, text=hover, hoverinfo="text"))
    x, y = (
        style.log_share_axis(title, floor / 1.4) if log else axis(title, tickformat=".0%", range=[-0.02, 1.02])
        for title in (f"Predicted chance of {chance_of}", "Share that did")
    )
    return figure(traces, x, y, height=420)


def importance(shares: pd.Series) -> go.Figure:
    """Plot each feature's share of the model's gain. `shares` is indexed by the features' labels."""
    bars = {"x": shares.to_numpy(), "y": shares.index.tolist(), "marker": {"color": style.BLUE}}
    x = axis("Share of gain", nticks=3, tickangle=0, tickformat=".0%", hoverformat=".1%")
    return style.horizontal_bars(bars, x, height=70 + 22 * len(shares), dtick=1)


def probability_against_uncertainty(queue: pd.DataFrame, chance_of: str) -> go.Figure:
    """Plot each event's uncertainty against its chance.

    A very long queue is cut to the events under review and then the likeliest, since the rest all sit at the origin.
    """
    scored = queue[["event_id", "probability", "uncertainty", "review"]].dropna()
    scored = scored.sort_values(["review", "probability"]).tail(_MAX_POINTS)
    kinds = (("Not under review", False, style.GREY, "circle-open"), ("Under review", True, style.BLUE, "diamond"))
    traces = []
    for name, review, colour, symbol in kinds:
        rows = scored[scored["review"] == review]
        trace = markers(rows["probability"], rows["uncertainty"] * 100, name=name)
        trace["marker"] = {"color": colour, "symbol": symbol, "size": 7}
        trace["text"] = [style.escape_label(event_id) for event_id in rows["event_id"].tolist()]
        trace["hovertemplate"] = "%{text}<br>%{x:.1%} ± %{y:.1f} points<extra></extra>"
        traces.append(trace)
    x = axis(f"Chance of {chance_of}", tickformat=".0%", rangemode="tozero")
    return figure(traces, x, axis("Uncertainty, percentage points", rangemode="tozero"), height=420, showlegend=True)


def burns_against_reds(grid: pd.DataFrame, present: Policy, chosen: Policy) -> go.Figure:
    """Plot how many of the events that ended red each policy burns, against its burns. Each commit time has a line.

    `grid` is a replay's table, one row a policy. The x axis is a square root, which spreads small counts and has a 0.
    """
    is_dated = grid["burns_a_year"].notna().all()
    grid = grid[[*_HOVERED, "ended_red", "ended_red_burnt"]].assign(cost=grid["burns_a_year" if is_dated else "burns"])
    traces = []
    looks = zip(cycle(_COMMIT_TIME_COLOURS), cycle(_COMMIT_TIME_DASHES))
    for (hours, rows), (colour, dash) in zip(grid.groupby("commit_hours"), looks, strict=False):
        look = {"color": colour, "dash": dash, "width": 3 if hours == chosen.commit_hours else 1.3}
        traces.append(_policy_points(rows, f"{hours:g} h", mode="lines+markers", line=look, marker={"size": 5}))

    def marked(policy: Policy, name: str, symbol: str) -> Trace:
        row = grid[(grid["threshold"] == policy.threshold) & (grid["commit_hours"] == policy.commit_hours)]
        marker = {"symbol": symbol, "size": 15, "color": style.GREY, "line": {"width": 2.5}}
        return _policy_points(row, name, mode="markers", marker=marker)

    traces.append(marked(present, "Present policy", "diamond-open"))
    if chosen != present:
        traces.append(marked(chosen, "Chosen", "circle-open"))
    ticks = np.outer(10.0 ** np.arange(-1, 6), [1, 2, 5]).ravel()
    ticks = np.append(0, ticks[ticks >= grid["cost"].max() / 200])
    title = "Burns a year" if is_dated else "Burns"
    x = axis(title, tickvals=np.sqrt(ticks), ticktext=[f"{tick:,g}" for tick in ticks])
    reds = int(grid["ended_red"].max())
    y = axis(
        f"Burnt, of the {reds:,} that ended red", range=[-0.06 * max(reds, 1), 1.08 * max(reds, 1)], tickformat=",d"
    )
    return figure(traces, x, y | ({"dtick": 1} if reds < 8 else {}), height=360)


def _policy_points(rows: pd.DataFrame, name: str, **options: object) -> Trace:
    hover = [
        f"{format_limit(threshold)} at {hours:g} h: {burns:,} burnt, {late:,} late"
        for threshold, hours, burns, late in zip(*(rows[name].tolist() for name in _HOVERED), strict=True)
    ]
    return line(np.sqrt(rows["cost"]), rows["ended_red_burnt"], name=name, hovertext=hover, hoverinfo="text", **options)


def expected_against_seen(months: pd.DataFrame, target: PredictionTarget) -> go.Figure:
    """Plot the expected and observed numbers of positive events. `months` has one row a month, and then the total."""
    rows = months[:-1] if len(months) > 1 else months  # the total would dwarf the months
    seen = markers(rows["month"], rows["seen"], name="Seen, with 95% interval")
    seen["marker"] = {"color": style.GREY, "symbol": "square", "size": 8}
    low, high = rows["seen_low"], rows["seen_high"]
    seen["error_y"] = error_bars(rows["seen"], low, high, thickness=1.2, width=3, color=style.GREY)
    expected = markers(rows["month"], rows["expected"], **method_style("ensemble") | {"name": "Expected"})
    expected["marker"]["size"] = 11
    y = axis(f"{target.positive.capitalize()} events", rangemode="tozero", hoverformat=".1f")
    return figure([seen, expected], _month_axis(rows), y, height=_MONTHS_HEIGHT)


def gain_by_month(months: pd.DataFrame, rules: list[str]) -> go.Figure:
    """Plot how far the queue's PR-AUC is above that of each simple rule, month by month, with intervals."""
    traces = []
    for rule in rules:
        gain = months["queue_pr_auc"] - months[f"{rule}_pr_auc"]
        low, high = months[f"{rule}_gain_low"], months[f"{rule}_gain_high"]
        look: Trace = method_style(rule) | {"name": f"Over {RULE_LABELS[rule]}", "offsetgroup": rule}
        errors = error_bars(gain, low, high, thickness=1.2, width=3, color=look["marker"]["color"])
        traces.append(markers(months["month"], gain, **look, error_y=errors))
    x = _month_axis(months)
    y = axis("Queue's gain in PR-AUC", zeroline=True, zerolinecolor=style.GREY, rangemode="tozero", hoverformat="+.2f")
    return figure(traces, x, y, height=_MONTHS_HEIGHT, showlegend=True, scattermode="group", scattergap=0.6)


def _month_axis(rows: pd.DataFrame) -> Trace:
    return axis("TCA", type="category", nticks=7, tickangle=-30, range=[-0.5, len(rows) - 0.5])
