"""Charts of the study: budgets, precision and recall, reliability."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts import style
from beacon_core.charts.style import BLUE, GREY, axis, band, figure, guide, line, literal, method_style
from beacon_core.evaluation.budget import SHARES, BudgetCurves
from beacon_core.evaluation.evidence import Evidence
from beacon_core.evaluation.methods import FORECAST_WORDS
from beacon_core.events.timeline import HORIZON_WORDS

_UNIT = [0, 1.02]
_MOST_POINTS = 5000


def recall_against_budget(curves: BudgetCurves, percent: float, positive: str) -> go.Figure:
    share = percent / 100
    has_floor = curves.above_floor < 1
    widest = min(1, max(0.3, share * 1.3, curves.rate * 2.5, curves.above_floor * 1.15 * has_floor))
    shown = slice(np.searchsorted(SHARES, widest) + 1)
    traces = [guide(SHARES[shown], curves.best_possible()[shown], "Best possible", "solid")]
    for method in curves.recall:
        mean, sd = (values[shown] for values in curves.band(method))
        if method in (curves.headline, curves.rule):
            traces += band(SHARES[shown], mean, sd, method_style(method))
        traces.append(line(SHARES[shown], mean, **method_style(method), hovertemplate="%{y:.0%}"))
    if has_floor:
        traces.append(guide([curves.above_floor] * 2, _UNIT, "The floor: the rest are set aside", "dash"))
    x = axis("Share of events reviewed", tickformat=".0%", hoverformat=".1%", range=[0, widest])
    y = axis(f"{positive.capitalize()} events caught", tickformat=".0%", range=_UNIT)
    return figure(traces, x, y, shapes=[style.marker_line(share)], hovermode="x unified")


def uncertainty_distribution(shares: pd.DataFrame) -> go.Figure:
    looks = dict(zip(shares, ((style.GREY, "dot"), (style.PURPLE, "solid")), strict=True))
    traces = [
        line(shares.index, shares[kind], name=kind, line={"color": colour, "dash": dash, "shape": "vh"}, fill="tozeroy")
        | {"fillcolor": style.faded(colour, 0.2)}
        for kind, (colour, dash) in looks.items()
    ]
    x = style.log_share_axis("Uncertainty (the members' sd)", shares.index[0])
    return figure(traces, x, axis("Share of those events", tickformat=".0%"), height=280)


def precision_recall(by_method: dict[str, pd.DataFrame], prevalence: float, split: int | None = None) -> go.Figure:
    """Each frame is precision by recall level and split. Without a split: the mean, with a band."""
    traces = []
    for method, precision in by_method.items():
        look = method_style(method, shape="vh")
        recall, shown = np.append(0, precision.index), precision.iloc[np.append(0, np.arange(len(precision)))]
        if split is None:
            traces += band(recall, shown.mean(axis=1).to_numpy(), shown.std(axis=1).to_numpy(), look)
        traces.append(line(recall, shown.mean(axis=1) if split is None else shown[split], **look))
    traces.append(guide([0, 1], [prevalence] * 2, f"Prevalence, {prevalence:.1%}"))
    return figure(
        traces, axis("Recall", range=[0, 1], hoverformat=".2f"), axis("Precision", range=_UNIT, hoverformat=".2f")
    )


def pr_auc_by_horizon(evidence: Evidence, methods: list[str]) -> go.Figure:
    rows, horizons = evidence.per_split[evidence.per_split["metric"] == "pr_auc"], evidence.supported()
    traces = []
    for index, method in enumerate(methods):
        own = rows[rows["method"] == method]
        offset = (index - (len(methods) - 1) / 2) * 0.8 / max(len(methods), 3)
        x = own["horizon"].map(horizons.index).to_numpy(dtype=float) + offset
        look = method_style(method)
        dots = look["marker"] | {"size": 6, "opacity": 0.55}
        traces.append(
            line(
                x + (own["split"] % 5 - 2) * 0.018,
                own["value"],
                **look | {"marker": dots},
                mode="markers",
                hoverinfo="y",
            )
        )
        means = own["value"].groupby(x).mean()
        bar = {"symbol": "line-ew", "size": 26, "line": {"width": 3, "color": dots["color"]}}
        traces.append(
            line(means.index, means, mode="markers", marker=bar, showlegend=False, legendgroup=method, hoverinfo="y")
        )
    x_axis = axis("Horizon", tickvals=list(range(len(horizons))), ticktext=[HORIZON_WORDS[h] for h in horizons])
    return figure(
        traces, x_axis | {"range": [-0.5, len(horizons) - 0.5]}, axis("PR-AUC", range=_UNIT, hoverformat=".3f")
    )


def reliability(bins_by_method: dict[str, pd.DataFrame], chance_of: str, *, log: bool) -> go.Figure:
    """On log axes, a bin with no positives is a triangle on the floor, with its interval above it."""
    lowest = min(bins["predicted"].min() for bins in bins_by_method.values())
    floor = float(np.clip(lowest / 2, 1e-7, 1e-2)) if log else 0
    traces = [guide([floor, 1], [floor, 1], "Perfect")]
    for method, bins in bins_by_method.items():
        look, empty = method_style(method, width=1.2), (bins["positives"] == 0) & log
        observed = bins["observed"].clip(lower=floor)
        reach = {
            "array": (bins["high"] - observed).to_numpy(),
            "arrayminus": (observed - bins["low"].clip(lower=floor)).to_numpy(),
        }
        # A legend takes its symbol from the first point, so it gets a trace of its own.
        traces.append(line([None], [None], **method_style(method) | {"name": FORECAST_WORDS[method]}, mode="markers"))
        look["showlegend"] = False
        look["marker"]["symbol"] = np.where(empty, "triangle-down-open", look["marker"]["symbol"]).tolist()
        words = [
            f"{row.positives:.1f} of {row.events:,.0f}<br>predicted {row.predicted:.2%}, observed {row.observed:.2%}"
            for row in bins.itertuples()
        ]
        errors = reach | {"thickness": 1, "width": 2, "color": style.faded(look["line"]["color"], 0.6)}
        traces.append(
            line(
                bins["predicted"].clip(lower=floor),
                observed,
                **look,
                mode="markers",
                error_y=errors,
                text=words,
                hoverinfo="text",
            )
        )
    x, y = (
        style.log_share_axis(title, floor / 1.4) if log else axis(title, tickformat=".0%", range=[-0.02, 1.02])
        for title in (f"Predicted chance of {chance_of}", "Share that did")
    )
    return figure(traces, x, y, height=420)


def importance(shares: pd.Series) -> go.Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": shares.to_numpy(),
        "y": shares.index.tolist(),
        "marker": {"color": style.BLUE},
    }
    x = axis("Share of gain", nticks=3, tickangle=0, tickformat=".0%", hoverformat=".1%")
    return figure([bars], x, axis("", autorange="reversed", dtick=1), height=70 + 22 * len(shares), **style.LONG_LABELS)


def probability_against_uncertainty(queue: pd.DataFrame, chance_of: str) -> go.Figure:
    """Of a very long queue, those under review and then the likeliest: the rest all sit at the origin."""
    scored = queue[["event_id", "probability", "uncertainty", "review"]].dropna()
    scored = scored.sort_values(["review", "probability"]).tail(_MOST_POINTS)
    kinds = (("Not under review", False, GREY, "circle-open"), ("Under review", True, BLUE, "diamond"))
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": rows["probability"].to_numpy(),
            "y": rows["uncertainty"].to_numpy() * 100,
            "text": [literal(event_id) for event_id in rows["event_id"].tolist()],
            "marker": {"color": colour, "symbol": symbol, "size": 7},
            "hovertemplate": "%{text}<br>%{x:.1%} ± %{y:.1f} points<extra></extra>",
        }
        for name, review, colour, symbol in kinds
        for rows in [scored[scored["review"] == review]]
    ]
    x = axis(f"Chance of {chance_of}", tickformat=".0%", rangemode="tozero")
    return figure(traces, x, axis("Uncertainty, percentage points", rangemode="tozero"), height=420, showlegend=True)
