"""Charts of the leakage lab."""

import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts import style
from beacon_core.charts.style import axis, band, figure, line, method_style
from beacon_core.leakage.any_table import metric_words
from beacon_core.leakage.slider import Leakage

_HEIGHT = 340
_LOOKS = {"pr_auc": (style.BLUE, "solid"), "macro_f1": (style.PURPLE, "dashdot"), "accuracy": (style.GREY, "longdash")}
_MARKS = {
    "training": f'<circle r="5.5" fill="{style.GREY}"/>',
    "tested": f'<path d="M-5-5h10v10h-10z" fill="{style.BLUE}"/>',
    "leaked": f'<path d="M0-7l7 7l-7 7l-7-7z" fill="{style.VERMILION}"/>',
    "unused": f'<circle r="4.5" fill="none" stroke="{style.GREY}"/>',
}


def scores_at(leakage: Leakage, leak: int) -> go.Figure:
    """The score against the leak, beside the honest and the reported result."""
    detail = _two_curves if len(leakage.curves) else _class_f1
    return style.side_by_side(_score_against_leak(leakage, leak), detail(leakage, leak))


def _score_against_leak(leakage: Leakage, leak: int) -> go.Figure:
    slider = leakage.summary[leakage.summary["split"] == "slider"]
    traces = []
    for metric in (*_LOOKS, "control"):
        rows = slider[slider["metric"] == metric]
        if len(rows):
            look = method_style("risk") | {"name": "Pc alone"}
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


def _two_curves(leakage: Leakage, leak: int) -> go.Figure:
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


def _class_f1(leakage: Leakage, leak: int) -> go.Figure:
    names = [style.literal(kind) for kind in leakage.classes]
    bars = [
        {"type": "bar", "name": name, "marker": {"color": colour, "pattern": {"shape": pattern}}}
        | {
            "x": names,
            "y": [leakage.mean(f"f1_{kind}", leak=at) for kind in leakage.classes],
        }
        for name, at, colour, pattern in (
            ("Honest", 0, style.BLUE, ""),
            (f"Reported at {leak}%", leak, style.VERMILION, "/"),
        )
    ]
    return figure(
        bars,
        axis("", type="category", tickangle=-35, tickvals=names, ticktext=style.shortened(leakage.classes)),
        axis("F1", range=[-0.28, 1.03], tickvals=[0, 0.5, 1], hoverformat=".2f"),
        height=_HEIGHT,
    )


def schematic(dots: pd.DataFrame) -> str:
    """An SVG of `dots`, which has group, position and side. As a figure it would double the slider's delay."""

    def mark(side: str, x: float, y: float) -> str:
        return f'<g transform="translate({x} {y})">{_MARKS[side]}</g>'

    marks = [
        mark(side, 14 + 24 * at, 56 + 19 * group) for group, side, at in dots[["group", "side", "position"]].to_numpy()
    ]
    for index, side in enumerate(_MARKS):
        x, y = 14 + 100 * (index % 2), 10 + 18 * (index // 2)
        marks.append(mark(side, x, y) + f'<text x="{x + 12}" y="{y + 4}" fill="{style.GREY}">{side}</text>')
    frame = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 220 316" font-family="sans-serif" font-size="13"'
    return f"<svg {frame}>{''.join(marks)}</svg>"
