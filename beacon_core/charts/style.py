"""The colours, traces, axes and layout that all charts share.

Traces and axes are plain dicts, which `figure` turns into a Plotly figure. The colours are Okabe and Ito's
colour-blind-safe ones, and a dash or a symbol always repeats what a colour means.
"""

import html
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from beacon_core.evaluation.evidence import METHOD_LABELS

BLUE = "#1f83c4"
ORANGE = "#E69F00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
VERMILION = "#D55E00"
GREY = "#8b949e"
BAND_COLOURS = {"red": "#d92d20", "yellow": "#d9a400", "green": GREEN, "unknown": GREY}
_METHODS = {
    "served": (BLUE, "solid", "triangle-up"),
    "ensemble": (SKY, "dashdot", "circle"),
    "raw": (PURPLE, "dashdot", "circle-open"),
    "single": (GREY, "longdash", "cross"),
    "ablation": (PURPLE, "dot", "x"),
    **dict.fromkeys(("risk", "risk_isotonic", "risk_sigmoid"), (ORANGE, "dash", "square")),
    **dict.fromkeys(("fair", "fair_isotonic"), (VERMILION, "longdashdot", "diamond")),
    "pc_at_deadline": (VERMILION, "dashdot", "square-open"),
    "uncertainty": (PURPLE, "longdash", "diamond"),
    "random": (GREY, "dot", "star"),
}
Trace = dict[str, Any]


def escape_label(text: object) -> str:
    """Escape text for a label, since Plotly would render some HTML in it."""
    return html.escape(str(text), quote=False)


def faded(colour: str, opacity: float) -> str:
    """Return a "#rrggbb" colour as "rgba(...)" with that opacity."""
    return f"rgba({','.join(str(int(colour[i : i + 2], 16)) for i in (1, 3, 5))},{opacity})"


def method_style(method: str, **line: Any) -> Trace:
    """Return the name, line and marker that a ranking method has on every chart. `line` overrides line options."""
    colour, dash, symbol = _METHODS[method]
    return {
        "name": METHOD_LABELS[method],
        "legendgroup": method,
        "line": {"color": colour, "dash": dash, "width": 2.2} | line,
        "marker": {"color": colour, "symbol": symbol, "size": 8},
    }


def line(x: Any, y: Any, **style: Any) -> Trace:
    """Return a scatter trace, drawn as a line unless `style` gives another mode."""
    return {"type": "scatter", "mode": "lines", "x": np.asarray(x), "y": np.asarray(y)} | style


def markers(x: Any, y: Any, **style: Any) -> Trace:
    return line(x, y, mode="markers", **style)


def error_bars(value: pd.Series, low: pd.Series, high: pd.Series, **style: Any) -> Trace:
    """Return the `error_x` or `error_y` of a trace, reaching from `low` to `high`."""
    return {"array": (high - value).to_numpy(), "arrayminus": (value - low).to_numpy()} | style


def reference_line(x: Any, y: Any, name: str, dash: str = "dot") -> Trace:
    return line(x, y, name=name, line={"color": GREY, "dash": dash, "width": 1.3}, hoverinfo="skip")


def sd_band(x: Any, mean: np.ndarray, sd: np.ndarray, style: Trace) -> list[Trace]:
    """Return two traces that shade one standard deviation each side of `mean`, within 0 to 1, in that line's style."""
    edge = {"width": 0, "shape": style["line"].get("shape", "linear")}
    shared = {"line": edge, "showlegend": False, "hoverinfo": "skip", "legendgroup": style.get("legendgroup")}
    sd = np.nan_to_num(sd)
    fill = {"fill": "tonexty", "fillcolor": faded(style["line"]["color"], 0.13)}
    return [line(x, np.clip(mean - sd, 0, 1), **shared), line(x, np.clip(mean + sd, 0, 1), **shared, **fill)]


def vertical_line(x: float | pd.Timestamp) -> Trace:
    """Return a layout shape: a vertical line over the chart's full height."""
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": {"color": GREY, "width": 1.5}}


def axis(title: str, **options: Any) -> Trace:
    return {"title": {"text": title, "standoff": 16}, "automargin": not title, "zeroline": False} | options


def log_share_axis(title: str, lowest: float) -> Trace:
    """Return a log axis from `lowest` to 1, labelled in per cent."""
    ticks = 10.0 ** np.arange(np.ceil(np.log10(lowest)), 1)
    words = [f"{tick * 100:.10f}".rstrip("0").rstrip(".") + "%" for tick in ticks]
    return axis(title, type="log", range=[np.log10(lowest), 0.06], tickvals=ticks, ticktext=words, showgrid=True)


def figure(traces: list[Trace], x: Trace, y: Trace, *, height: int = 380, **layout: Any) -> go.Figure:
    """Return a figure with the standard margins and legend. `layout` overrides them."""
    frame = {
        "height": height,
        # The top margin grows when a narrow screen wraps the legend.
        "margin": {"l": 72, "r": 16, "t": 44, "b": 56},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.01, "x": 0, "traceorder": "normal"},
        "xaxis": x,
        "yaxis": y,
    }
    return go.Figure(traces, frame | layout)


def horizontal_bars(bars: Trace, x: Trace, height: int, **y_options: Any) -> go.Figure:
    """Return a horizontal bar chart, with the first bar on top and room for long labels."""
    y = axis("", autorange="reversed", **y_options)
    margin = {"l": 8, "r": 16, "t": 8, "b": 56}
    return figure([{"type": "bar", "orientation": "h"} | bars], x, y, height=height, margin=margin)


def side_by_side(left: go.Figure, right: go.Figure) -> go.Figure:
    """Combine two figures into one, which a browser draws almost as fast as either alone."""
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
