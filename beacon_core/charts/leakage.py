"""Charts of the leakage experiment. `leak` is its slider's setting in per cent, where 0 is the honest split."""

import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts import style
from beacon_core.charts.style import BLUE, GREY, PURPLE, VERMILION, axis, figure, line, method_style, sd_band
from beacon_core.leakage.audit import format_metric
from beacon_core.leakage.experiment import Leakage

_HEIGHT = 340
_LOOKS = {"pr_auc": (BLUE, "solid"), "macro_f1": (PURPLE, "dashdot"), "accuracy": (GREY, "longdash")}
_LABEL_END_LENGTH = 6
_MARKS = {
    "training": f'<circle r="5.5" fill="{GREY}"/>',
    "tested": f'<path d="M-5-5h10v10h-10z" fill="{BLUE}"/>',
    "leaked": f'<path d="M0-7l7 7l-7 7l-7-7z" fill="{VERMILION}"/>',
    "unused": f'<circle r="4.5" fill="none" stroke="{GREY}"/>',
}


def scores_at(leakage: Leakage, leak: int) -> go.Figure:
    """Plot the scores against the leak, beside a comparison of the honest result with that at this leak."""
    detail = _precision_recall_curves if len(leakage.curves) else _class_f1
    return style.side_by_side(_score_against_leak(leakage, leak), detail(leakage, leak))


def _score_against_leak(leakage: Leakage, leak: int) -> go.Figure:
    slider = leakage.summary[leakage.summary["split"] == "slider"]
    traces = []
    for metric in (*_LOOKS, "control"):
        rows = slider[slider["metric"] == metric]
        if rows.empty:
            continue
        if metric == "control":
            look = method_style("risk") | {"name": "Pc alone"}
        else:
            colour, dash = _LOOKS[metric]
            look = {"name": format_metric(metric), "line": {"color": colour, "dash": dash}}
        traces += sd_band(rows["leak"], rows["mean"].to_numpy(), rows["sd"].to_numpy(), look)
        traces.append(line(rows["leak"], rows["mean"], **look, mode="lines+markers", hovertemplate="%{y:.2f}"))
    x = axis("Leak", ticksuffix="%", range=[-3, 103])
    y = axis("Score", range=[0, 1.03])
    return figure(traces, x, y, height=_HEIGHT, shapes=[style.vertical_line(leak)], hovermode="x unified")


def _precision_recall_curves(leakage: Leakage, leak: int) -> go.Figure:
    traces = []
    for name, at, colour, dash in (("Honest", 0, BLUE, "solid"), (f"Reported at {leak}%", leak, VERMILION, "dash")):
        curve = leakage.curves[leakage.curves["leak"] == at]
        look = {"color": colour, "dash": dash, "shape": "vh"}
        traces.append(line(curve["recall"], curve["precision"], name=name, line=look))
    return figure(traces, axis("Recall", range=[0, 1]), axis("Precision", range=[0, 1.03]), height=_HEIGHT)


def _class_f1(leakage: Leakage, leak: int) -> go.Figure:
    names = [style.escape_label(kind) for kind in leakage.classes]
    bars = []
    for name, at, colour, pattern in (("Honest", 0, BLUE, ""), (f"Reported at {leak}%", leak, VERMILION, "/")):
        scores = [leakage.mean(f"f1_{kind}", leak=at) for kind in leakage.classes]
        marker = {"color": colour, "pattern": {"shape": pattern}}
        bars.append({"type": "bar", "name": name, "marker": marker, "x": names, "y": scores})
    x = axis("", type="category", tickangle=-35, tickvals=names, ticktext=list(map(_short_label, leakage.classes)))
    y = axis("F1", range=[-0.28, 1.03], tickvals=[0, 0.5, 1], hoverformat=".2f")
    return figure(bars, x, y, height=_HEIGHT)


def _short_label(name: str) -> str:
    """Shorten a long name in the middle, since long names often begin alike."""
    if len(name) > 2 * _LABEL_END_LENGTH + 1:
        name = f"{name[:_LABEL_END_LENGTH]}\u2026{name[-_LABEL_END_LENGTH:]}"
    return style.escape_label(name)


def schematic(dots: pd.DataFrame) -> str:
    """Return an SVG sketch of a split. `dots` has the columns `group`, `position` and `side`.

    It is not a Plotly figure, because a second one would double the slider's delay.
    """

    def mark(side: str, x: float, y: float) -> str:
        return f'<g transform="translate({x} {y})">{_MARKS[side]}</g>'

    marks = [
        mark(side, 14 + 24 * at, 56 + 19 * group) for group, side, at in dots[["group", "side", "position"]].to_numpy()
    ]
    for index, side in enumerate(_MARKS):
        x, y = 14 + 100 * (index % 2), 10 + 18 * (index // 2)
        marks.append(mark(side, x, y) + f'<text x="{x + 12}" y="{y + 4}" fill="{GREY}">{side}</text>')
    frame = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 220 316" font-family="sans-serif" font-size="13"'
    return f"<svg {frame}>{''.join(marks)}</svg>"
