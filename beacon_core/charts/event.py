"""Charts of one event.

`messages` is the event's part of the message table, with a `pc` column added. `series` is the part of that which
belongs to one series.
"""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts import style
from beacon_core.charts.style import BAND_COLOURS, BLUE, Trace, axis, escape_label, faded, figure, line, markers
from beacon_core.encounter.probability_2d import collision_probability
from beacon_core.events.geometry import plane_of
from beacon_core.formatting import format_chance, format_pc, format_points
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import AXIS_NAMES, RISK_FLOOR, RTN, numbers
from beacon_core.triage.event_detail import is_red_ending

_HEIGHT = 310
_LEGEND_LINE, _MAX_LEGEND_LINES = 20, 8
_LOWEST_PC = 1e-12
_CIRCLE = np.linspace(0, 2 * np.pi, 181)
_DOTS = {"mode": "lines+markers"}
_SYMBOLS = ("circle", "square", "diamond", "cross")


def _days_axis(messages: pd.DataFrame) -> Trace:
    days = messages["time_to_tca"]
    return axis("Days before TCA", range=[max(days.max(), 1) + 0.3, min(days.min(), 0) - 0.1], hoverformat=".2f")


def _each_series(messages: pd.DataFrame, colour: str) -> Iterator[tuple[pd.DataFrame, Trace]]:
    """Yield each series' rows and trace style. Series get separate lines, since a jump between two is not a trend."""
    looks = cycle(zip((colour, style.PURPLE, style.SKY, style.VERMILION), _SYMBOLS, strict=True))
    for (name, rows), (own, symbol) in zip(messages.groupby("series"), looks, strict=False):
        named = {"name": escape_label(name), "showlegend": messages["series"].nunique() > 1}
        yield rows, _DOTS | named | {"line": {"color": own}, "marker": {"symbol": symbol, "size": 7}}


def _series_layout(messages: pd.DataFrame) -> Trace:
    """Return a layout with one line of the legend for each series, as their names can be long."""
    count = min(messages["series"].nunique(), _MAX_LEGEND_LINES)
    extra = _LEGEND_LINE * (count - 1)
    legend = {"orientation": "v", "yanchor": "bottom", "y": 1.01, "x": 0}
    margin = {"l": 72, "r": 16, "t": 28 + extra, "b": 56, "autoexpand": False}
    return {"height": _HEIGHT + extra, "legend": legend, "margin": margin}


def pc_axis(title: str, lowest: float, highest: float) -> Trace:
    low, high = np.floor(np.log10(lowest)), np.ceil(np.log10(highest))
    ticks = 10.0 ** np.arange(high, low - 1, -max(1, (high - low) // 5))
    labels = [f"{tick:.0e}" for tick in ticks]
    return axis(title, type="log", range=[low - 0.4, high + 0.3], tickvals=ticks, ticktext=labels)


def pc_history(messages: pd.DataFrame, red_pc: float, yellow_pc: float, deadline_days: float) -> go.Figure:
    """Plot each series' Pc against the days before TCA, with the red and yellow limits and the deadline."""
    x = _days_axis(messages)
    traces = []
    for name, pc, dash in (("red", red_pc, "dash"), ("yellow", yellow_pc, "dot")):
        limit = line(x["range"], [pc, pc], mode="lines+text", text=["", name], textposition="top left")
        limit["line"] = {"color": BAND_COLOURS[name], "dash": dash, "width": 1.3}
        traces.append(limit | {"hoverinfo": "skip", "showlegend": False})
    floor = min(_LOWEST_PC, yellow_pc / 100)
    for rows, look in _each_series(messages, style.ORANGE):
        look["marker"]["symbol"] = np.where(rows["pc"] < floor, "triangle-down-open", look["marker"]["symbol"]).tolist()
        words = list(map(format_pc, rows["pc"]))
        traces.append(line(rows["time_to_tca"], rows["pc"].clip(lower=floor), **look, text=words, hoverinfo="x+text"))
    drawn = messages["pc"]
    y = pc_axis("Pc", max(np.nanmin([*drawn, yellow_pc / 10]), floor), np.nanmax([*drawn, red_pc * 10]))
    label = {"text": "deadline", "textposition": "end", "textangle": 0, "xanchor": "right", "yanchor": "top"}
    deadline = style.vertical_line(deadline_days) | {"label": label}
    return figure(traces, x, y, shapes=[deadline], **_series_layout(messages))


def outcome_chances(endings: pd.DataFrame, target: PredictionTarget, red_risk: float) -> go.Figure:
    """Plot the chance of each outcome, with its interval. `endings` has `limit`, `chance`, `low` and `high`."""
    is_red = [is_red_ending(target, limit, red_risk) for limit in endings["limit"]]
    names = [
        f"{target.describe_briefly(limit)}{', red' if red else ''}: <b>{escape_label(format_chance(chance))}</b>"
        for limit, red, chance in zip(endings["limit"], is_red, endings["chance"], strict=True)
    ]
    bars = {
        "x": endings["chance"].to_numpy(),
        "y": names,
        "width": 0.55,
        "hoverinfo": "skip",
        "marker": {"color": [BAND_COLOURS["red"] if red else BLUE for red in is_red]},
        "error_x": style.error_bars(endings["chance"], endings["low"], endings["high"], color=style.GREY, thickness=2),
    }
    x = axis("Chance", tickformat=".0%", range=[0, 1], dtick=0.25, showgrid=True)
    return style.horizontal_bars(bars, x, height=70 + 40 * len(endings))


def miss_history(messages: pd.DataFrame) -> go.Figure:
    traces = [
        line(rows["time_to_tca"], rows["miss_distance"], **look) for rows, look in _each_series(messages, style.GREY)
    ]
    y = axis("Miss distance, m", rangemode="tozero", tickformat="~s")
    return figure(traces, _days_axis(messages), y, **_series_layout(messages))


def sigma_history(series: pd.DataFrame) -> go.Figure:
    """Plot both objects' position sigmas in RTN against the days before TCA."""
    traces = []
    for side, who, dash in (("c", "secondary", "solid"), ("t", "primary", "dot")):
        for name, colour, symbol in zip(RTN, (style.VERMILION, style.SKY, style.PURPLE), _SYMBOLS, strict=False):
            sigma = numbers(series, f"{side}_sigma_{name}")
            look = {"line": {"color": colour, "dash": dash, "width": 1.5}, "marker": {"symbol": symbol, "size": 5}}
            traces.append(line(series["time_to_tca"], sigma, **_DOTS, **look, name=f"{who} {AXIS_NAMES[name]}"))
    y = axis("Sigma, m", type="log", dtick=1, tickformat="~s")
    return figure(traces, _days_axis(series), y, height=_HEIGHT)


def encounter_plane(series: pd.DataFrame, *, true_scale: bool) -> go.Figure:
    """Plot the last message's 1 and 3 sigma ellipses, some earlier ones faded, and the hard body at the origin."""
    series = series.dropna(subset="plane_sigma_major")
    plane = plane_of(series)

    earlier = np.unique(np.linspace(0, len(series) - 1, 6).astype(int))[:-1]
    quiet = {"hoverinfo": "skip"}
    traces = [
        line(*plane.ellipse(at, 1), name="earlier 1 sigma", showlegend=order == 0, legendgroup="earlier", **quiet)
        | {"line": {"color": faded(style.GREY, 0.3 + 0.1 * order), "width": 1}}
        for order, at in enumerate(earlier)
    ]
    traces += [
        line(*plane.ellipse(-1, sigmas), name=f"{sigmas} sigma", line={"color": BLUE, "dash": dash}, **quiet)
        for sigmas, dash in ((1, "solid"), (3, "dash"))
    ]
    words = [f"{days:.2f} days before TCA" for days in series["time_to_tca"]]
    dots = {"size": [4] * (len(series) - 1) + [10], "color": BLUE}
    track = {"color": faded(BLUE, 0.35), "width": 1}
    traces.append(line(plane.miss_x, plane.miss_y, **_DOTS, name="miss", text=words, marker=dots, line=track))
    radius = numbers(series, "radius")[-1]
    red = BAND_COLOURS["red"]
    if np.isfinite(radius):
        disc = {"fill": "toself", "line": {"color": red}, "name": f"hard body, {radius:g} m"}
        traces.append(line(radius * np.cos(_CIRCLE), radius * np.sin(_CIRCLE), **disc, **quiet))
    traces.append(markers([0], [0], name="primary", marker={"color": red, "symbol": "cross-thin-open", "size": 11}))
    y = axis("Upward, m", tickformat="~s") | ({"scaleanchor": "x"} if true_scale else {})
    return figure(traces, axis("Sideways, m", tickformat="~s"), y, height=_HEIGHT)


def pc_against_scale(series: pd.DataFrame) -> go.Figure:
    """Plot how the 2D Pc changes when every sigma is scaled, for the last message that has BEACON's own Pc."""
    message = series.dropna(subset="computed_pc").tail(1)
    factor = np.logspace(-2, 2, 121)
    pc = np.maximum(collision_probability(plane_of(message).scaled(factor), numbers(message, "radius")), 10**RISK_FLOOR)
    peak, now = int(pc.argmax()), len(factor) // 2
    y = pc_axis("BEACON's own Pc", max(min(pc[now], pc[-1]) / 10, pc[peak] * 1e-12), pc[peak])
    curve = line(factor, pc, line={"color": style.ORANGE}, showlegend=False, text=list(map(format_pc, pc)))
    curve["hovertemplate"] = "%{x:.2f}: %{text}<extra></extra>"
    reported = style.reference_line([1, 1], 10 ** np.array(y["range"]), f"as reported, {format_pc(pc[now])}")
    highest = markers([factor[peak]], [pc[peak]], name=f"highest, {format_pc(pc[peak])}")
    highest["marker"] = {"color": style.VERMILION, "size": 9}
    return figure([curve, reported, highest], axis("Every sigma multiplied by", type="log", dtick=1), y, height=360)


def chance_shares(shares: pd.DataFrame) -> go.Figure:
    """Plot how much each feature adds to the chance. `shares` has `words`, `value` and `points`."""
    points = shares["points"].to_numpy(dtype=float)
    bars = {
        "x": points,
        "y": (shares["words"] + ": " + shares["value"]).tolist(),
        "text": list(map(format_points, points)),
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {"color": np.where(points > 0, style.VERMILION, style.SKY).tolist()},
    }
    room = 0.3 * max(np.ptp(np.append(points, 0)), 1e-6)
    x = axis("Points of chance, against a typical event", showticklabels=False, showgrid=False, zeroline=True)
    x["range"] = [min(points.min(), 0) - room, max(points.max(), 0) + room]
    return style.horizontal_bars(bars, x, height=_HEIGHT)
