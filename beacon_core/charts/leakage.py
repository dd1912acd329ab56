"""Charts of the leakage lab."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts import style
from beacon_core.charts.style import axis, band, figure, line, method_style
from beacon_core.evaluation.audit import metric_words
from beacon_core.evaluation.leakage import Leakage

_HEIGHT = 300
_LOOKS = {"pr_auc": (style.BLUE, "solid"), "macro_f1": (style.PURPLE, "dashdot"), "accuracy": (style.GREY, "longdash")}


def score_against_leak(leakage: Leakage, leak: int) -> go.Figure:
    slider = leakage.summary().query("split == 'slider'")
    traces = []
    for metric in (*_LOOKS, "control"):
        rows = slider[slider["metric"] == metric]
        if len(rows):
            look = method_style("risk") | {"name": "Current risk's PR-AUC"}
            if metric != "control":
                look = {"name": metric_words(metric), "line": dict(zip(("color", "dash"), _LOOKS[metric], strict=True))}
            traces += band(rows["leak"], rows["mean"].to_numpy(), rows["sd"].to_numpy(), look)
            traces.append(line(rows["leak"], rows["mean"], **look, mode="lines+markers", hovertemplate="%{y:.2f}"))
    x = axis("Leak", ticksuffix="%", range=[-3, 103])
    return figure(
        traces,
        x,
        axis("Score", range=[0, 1.03]),
        height=_HEIGHT,
        shapes=[style.marker_line(leak)],
        hovermode="x unified",
    )


def two_curves(leakage: Leakage, leak: int) -> go.Figure:
    traces = []
    for name, at, colour, dash in (
        ("Honest", 0, style.BLUE, "solid"),
        (f"Reported at {leak}%", leak, style.VERMILION, "dash"),
    ):
        curve = leakage.curves[leakage.curves["leak"] == at]
        traces.append(
            line(curve["recall"], curve["precision"], name=name, line={"color": colour, "dash": dash, "shape": "vh"})
        )
    return figure(traces, axis("Recall", range=[0, 1]), axis("Precision", range=[0, 1.03]), height=_HEIGHT)


def class_f1(leakage: Leakage, leak: int) -> go.Figure:
    bars = [
        {"type": "bar", "name": name, "marker": {"color": colour, "pattern": {"shape": pattern}}}
        | {
            "x": [style.literal(kind) for kind in leakage.classes],
            "y": [leakage.mean(f"f1_{kind}", leak=at) for kind in leakage.classes],
        }
        for name, at, colour, pattern in (
            ("Honest", 0, style.BLUE, ""),
            (f"Reported at {leak}%", leak, style.VERMILION, "/"),
        )
    ]
    return figure(bars, axis("", type="category"), axis("F1", range=[0, 1.03], hoverformat=".2f"), height=_HEIGHT)


def schematic(dots: pd.DataFrame, group_word: str, row_word: str) -> go.Figure:
    """`dots` has group, position and side."""
    looks = {
        "training": (style.GREY, "circle"),
        "tested": (style.BLUE, "square"),
        "leaked": (style.VERMILION, "diamond"),
        "unused": (style.GREY, "circle-open"),
    }
    traces = [
        line(rows["position"], rows["group"], mode="markers", name=side, hoverinfo="name")
        | {"marker": {"color": colour, "symbol": symbol, "size": 9}}
        for side, (colour, symbol) in looks.items()
        for rows in [dots[dots["side"] == side]]
    ]
    hidden = {"showticklabels": False, "showgrid": False}
    limits = {"range": [np.max(dots["group"]) + 0.7, -0.7]}
    return figure(
        traces,
        axis(f"One dot a {row_word}", **hidden),
        axis(f"One line a {group_word}".replace("a e", "an e"), **hidden, **limits),
        height=_HEIGHT,
    )
