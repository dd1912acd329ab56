"""One palette and one frame for every chart. Colours are Okabe and Ito's, and a line's dash repeats its meaning."""

import html
from typing import Any

import numpy as np
import plotly.graph_objects as go

from beacon_core.evaluation.methods import METHOD_WORDS
from beacon_core.words import limit_words

BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, GREY = (
    "#1f83c4",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#8b949e",
)
BAND_COLOURS = {"red": "#d92d20", "yellow": "#d9a400", "green": GREEN, "unknown": GREY}
_METHODS = {
    "served": (BLUE, "solid", "triangle-up"),
    "ensemble": (SKY, "dashdot", "circle"),
    "raw": (PURPLE, "dashdot", "circle-open"),
    "single": (GREY, "longdash", "cross"),
    "ablation": (PURPLE, "dot", "x"),
    **dict.fromkeys(("risk", "risk_isotonic", "risk_sigmoid"), (ORANGE, "dash", "square")),
    **dict.fromkeys(("fair", "fair_isotonic"), (VERMILION, "longdashdot", "diamond")),
    "uncertainty": (PURPLE, "longdash", "diamond"),
    "random": (GREY, "dot", "star"),
}
Trace = dict[str, Any]
LONG_LABELS: Trace = {"margin": {"l": 8, "r": 16, "t": 8, "b": 56}}


def literal(text: object) -> str:
    """Plotly renders some HTML in labels, and users' text must stay text."""
    return html.escape(str(text), quote=False)


def shortened(names: list[str], each_end: int = 6) -> list[str]:
    """In the middle, since long names often begin alike."""
    return [
        literal(name if len(name) <= 2 * each_end + 1 else f"{name[:each_end]}\u2026{name[-each_end:]}")
        for name in names
    ]


def faded(colour: str, opacity: float) -> str:
    return f"rgba({','.join(str(int(colour[i : i + 2], 16)) for i in (1, 3, 5))},{opacity})"


def method_style(method: str, **line: Any) -> Trace:
    colour, dash, symbol = _METHODS[method]
    return {
        "name": METHOD_WORDS[method],
        "legendgroup": method,
        "line": {"color": colour, "dash": dash, "width": 2.2} | line,
        "marker": {"color": colour, "symbol": symbol, "size": 8},
    }


def line(x: Any, y: Any, **style: Any) -> Trace:
    return {"type": "scatter", "mode": "lines", "x": np.asarray(x), "y": np.asarray(y)} | style


def guide(x: Any, y: Any, name: str, dash: str = "dot") -> Trace:
    return line(x, y, name=name, line={"color": GREY, "dash": dash, "width": 1.3}, hoverinfo="skip")


def band(x: Any, mean: np.ndarray, sd: np.ndarray, style: Trace) -> list[Trace]:
    """One sd either side of a share, under the line that has this style."""
    edge = {"width": 0, "shape": style["line"].get("shape", "linear")}
    shared = {"line": edge, "showlegend": False, "hoverinfo": "skip", "legendgroup": style.get("legendgroup")}
    sd = np.nan_to_num(sd)
    fill = {"fill": "tonexty", "fillcolor": faded(style["line"]["color"], 0.13)}
    return [line(x, np.clip(mean - sd, 0, 1), **shared), line(x, np.clip(mean + sd, 0, 1), **shared, **fill)]


def marker_line(x: float) -> Trace:
    """A shape: an upright line at the chosen value."""
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": {"color": GREY, "width": 1.5}}


def axis(title: str, **options: Any) -> Trace:
    return {"title": {"text": title, "standoff": 16}, "automargin": not title, "zeroline": False} | options


def log_share_axis(title: str, lowest: float) -> Trace:
    ticks = 10.0 ** np.arange(np.ceil(np.log10(lowest)), 1)
    words = [f"{tick * 100:.10f}".rstrip("0").rstrip(".") + "%" for tick in ticks]
    return axis(title, type="log", range=[np.log10(lowest), 0.06], tickvals=ticks, ticktext=words, showgrid=True)


def pc_axis(title: str, values: np.ndarray) -> Trace:
    """A log axis whose ticks are written as any Pc is."""
    shown = np.log10(np.append(values[values > 0], [] if (values > 0).any() else [1e-6]))
    low, high = np.floor(shown.min()), np.ceil(shown.max())
    ticks = np.outer(10 ** np.arange(low, high + 1), [1, 2, 5] if high - low <= 3 else [1]).ravel()
    return axis(title, type="log", tickvals=ticks, ticktext=list(map(limit_words, ticks)))


def figure(traces: list[Trace], x: Trace, y: Trace, *, height: int = 380, **layout: Any) -> go.Figure:
    frame = {
        "height": height,
        # The top one grows when a narrow screen wraps the legend.
        "margin": {"l": 72, "r": 16, "t": 44, "b": 56},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.01, "x": 0, "traceorder": "normal"},
        "xaxis": x,
        "yaxis": y,
    }
    return go.Figure(traces, frame | layout)


def side_by_side(left: go.Figure, right: go.Figure) -> go.Figure:
    """Two figures as one, which a browser draws in little more than the time of either."""
    first, second = left.to_dict(), right.to_dict()
    layout, other = first["layout"], second["layout"]
    moved = [trace | {"xaxis": "x2", "yaxis": "y2", "legend": "legend2"} for trace in second["data"]]
    layout["xaxis"]["domain"] = [0, 0.48]
    layout["xaxis2"] = other["xaxis"] | {"domain": [0.54, 1], "anchor": "y2"}
    # Between the panels, a narrow screen would lay this axis over the left one.
    layout["yaxis2"] = other["yaxis"] | {"anchor": "x2", "side": "right"}
    # Each legend sits in a lower corner of its own panel, where a rising or falling curve leaves room.
    corner = {"orientation": "v", "y": 0.01, "yanchor": "bottom", "traceorder": "normal", "tracegroupgap": 0}
    layout["legend"], layout["legend2"] = corner | {"x": 0.48, "xanchor": "right"}, corner | {"x": 0.55}
    layout["margin"] |= {"t": 12, "r": 64, "autoexpand": False}  # or Plotly draws several times over
    return go.Figure(first["data"] + moved, layout)
