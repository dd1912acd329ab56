"""Charts of one event. `messages` is its slice of the message table with `pc`."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts import style
from beacon_core.charts.style import BAND_COLOURS, BLUE, Trace, axis, faded, figure, guide, line, literal
from beacon_core.encounter.probability import collision_probability
from beacon_core.events.geometry import plane_of
from beacon_core.model.question import Question
from beacon_core.schema import AXIS_WORDS, RISK_FLOOR, RTN, numbers, risk_from_pc
from beacon_core.triage.burns import Burn
from beacon_core.triage.event_detail import is_red_ending
from beacon_core.triage.settings import Settings
from beacon_core.words import chance_words, pc_words, two_digits

_HEIGHT = 310
_LEGEND_LINE, _MOST_LEGEND_LINES = 20, 8
_LOWEST_PC = 1e-12
_CIRCLE = np.linspace(0, 2 * np.pi, 181)
_DOTS = {"mode": "lines+markers"}
_LOWEST_RISK, _HIGHEST_RISK = -10.0, -2.0


def _days_axis(messages: pd.DataFrame) -> Trace:
    days = messages["time_to_tca"]
    return axis("Days before TCA", range=[max(days.max(), 1) + 0.3, min(days.min(), 0) - 0.1], hoverformat=".2f")


def _each_series(messages: pd.DataFrame, colour: str) -> Iterator[tuple[pd.DataFrame, Trace]]:
    """Series are never joined by a line: the jump between two is no trend."""
    looks = cycle(
        zip((colour, style.PURPLE, style.SKY, style.VERMILION), ("circle", "square", "diamond", "cross"), strict=True)
    )
    for (name, rows), (own, symbol) in zip(messages.groupby("series"), looks, strict=False):
        named = {"name": literal(name), "showlegend": messages["series"].nunique() > 1}
        yield rows, _DOTS | named | {"line": {"color": own}, "marker": {"symbol": symbol, "size": 7}}


def _room_for_series(messages: pd.DataFrame) -> Trace:
    """A line of the legend for each series, as their names can be long."""
    count = min(messages["series"].nunique(), _MOST_LEGEND_LINES)
    extra = _LEGEND_LINE * (count - 1)
    legend = {"orientation": "v", "yanchor": "bottom", "y": 1.01, "x": 0}
    margin = {"l": 72, "r": 16, "t": 28 + extra, "b": 56, "autoexpand": False}
    return {"height": _HEIGHT + extra, "legend": legend, "margin": margin}


def _pc_axis(title: str, lowest: float, highest: float) -> Trace:
    low, high = np.floor(np.log10(lowest)), np.ceil(np.log10(highest))
    ticks = 10.0 ** np.arange(high, low - 1, -max(1, (high - low) // 5))
    return axis(
        title, type="log", range=[low - 0.4, high + 0.3], tickvals=ticks, ticktext=[f"{tick:.0e}" for tick in ticks]
    )


def pc_history(messages: pd.DataFrame, red_pc: float, yellow_pc: float, deadline_days: float) -> go.Figure:
    x = _days_axis(messages)
    traces = [
        line(
            x["range"],
            [pc, pc],
            mode="lines+text",
            text=["", name],
            textposition="top left",
            line={"color": style.BAND_COLOURS[name], "dash": dash, "width": 1.3},
        )
        | {"hoverinfo": "skip", "showlegend": False}
        for name, pc, dash in (("red", red_pc, "dash"), ("yellow", yellow_pc, "dot"))
    ]
    floor = min(_LOWEST_PC, yellow_pc / 100)
    for rows, look in _each_series(messages, style.ORANGE):
        look["marker"]["symbol"] = np.where(rows["pc"] < floor, "triangle-down-open", look["marker"]["symbol"]).tolist()
        words = list(map(pc_words, rows["pc"]))
        traces.append(line(rows["time_to_tca"], rows["pc"].clip(lower=floor), **look, text=words, hoverinfo="x+text"))
    drawn = messages["pc"]
    y = _pc_axis("Pc", max(np.nanmin([*drawn, yellow_pc / 10]), floor), np.nanmax([*drawn, red_pc * 10]))
    label = {"text": "deadline", "textposition": "end", "textangle": 0, "xanchor": "right", "yanchor": "top"}
    deadline = style.marker_line(deadline_days) | {"label": label}
    return figure(traces, x, y, shapes=[deadline], **_room_for_series(messages))


def likely_endings(endings: pd.DataFrame, question: Question, red_risk: float) -> go.Figure:
    """`endings` has limit, chance, low and high."""
    is_red = [is_red_ending(question, limit, red_risk) for limit in endings["limit"]]
    names = [
        f"{question.in_brief(limit)}{', red' * red}: <b>{literal(chance_words(chance))}</b>"
        for limit, red, chance in zip(endings["limit"], is_red, endings["chance"], strict=True)
    ]
    reach = {"array": endings["high"] - endings["chance"], "arrayminus": endings["chance"] - endings["low"]}
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": endings["chance"].to_numpy(),
        "y": names,
        "width": 0.55,
        "hoverinfo": "skip",
        "marker": {"color": [BAND_COLOURS["red"] if red else BLUE for red in is_red]},
        "error_x": {name: values.to_numpy() for name, values in reach.items()} | {"color": style.GREY, "thickness": 2},
    }
    x = axis("Chance", tickformat=".0%", range=[0, 1], dtick=0.25, showgrid=True)
    return figure([bars], x, axis("", autorange="reversed"), height=70 + 40 * len(endings), **style.LONG_LABELS)


def miss_history(messages: pd.DataFrame) -> go.Figure:
    traces = [
        line(rows["time_to_tca"], rows["miss_distance"], **look) for rows, look in _each_series(messages, style.GREY)
    ]
    y = axis("Miss distance, m", rangemode="tozero", tickformat="~s")
    return figure(traces, _days_axis(messages), y, **_room_for_series(messages))


def sigma_history(series: pd.DataFrame) -> go.Figure:
    traces = [
        line(series["time_to_tca"], numbers(series, f"{side}_sigma_{name}"), **_DOTS, name=f"{who} {AXIS_WORDS[name]}")
        | {"line": {"color": colour, "dash": dash, "width": 1.5}, "marker": {"symbol": symbol, "size": 5}}
        for side, who, dash in (("c", "secondary", "solid"), ("t", "primary", "dot"))
        for name, colour, symbol in zip(
            RTN, (style.VERMILION, style.SKY, style.PURPLE), ("circle", "square", "diamond"), strict=True
        )
    ]
    y = axis("Sigma, m", type="log", dtick=1, tickformat="~s")
    return figure(traces, _days_axis(series), y, height=_HEIGHT)


def encounter_plane(series: pd.DataFrame, *, true_scale: bool) -> go.Figure:
    """The last message's ellipses about its miss, earlier ones fading behind it, and the disc at the origin."""
    series = series.dropna(subset="plane_sigma_major")
    plane = plane_of(series)

    def ellipse(at: int, sigmas: float) -> tuple[np.ndarray, np.ndarray]:
        points = sigmas * (plane.sigma_major[at] * np.cos(_CIRCLE) + 1j * plane.sigma_minor[at] * np.sin(_CIRCLE))
        points = points * np.exp(1j * np.radians(plane.angle[at])) + plane.miss_x[at] + 1j * plane.miss_y[at]
        return points.real, points.imag

    earlier = np.unique(np.linspace(0, len(series) - 1, 6).astype(int))[:-1]
    quiet = {"hoverinfo": "skip"}
    traces = [
        line(*ellipse(at, 1), name="earlier 1 sigma", showlegend=order == 0, legendgroup="earlier", **quiet)
        | {"line": {"color": style.faded(style.GREY, 0.3 + 0.1 * order), "width": 1}}
        for order, at in enumerate(earlier)
    ]
    traces += [
        line(*ellipse(-1, sigmas), name=f"{sigmas} sigma", line={"color": style.BLUE, "dash": dash}, **quiet)
        for sigmas, dash in ((1, "solid"), (3, "dash"))
    ]
    words = [f"{days:.2f} days before TCA" for days in series["time_to_tca"]]
    dots = {"size": [4] * (len(series) - 1) + [10], "color": style.BLUE}
    traces.append(
        line(
            plane.miss_x,
            plane.miss_y,
            **_DOTS,
            name="miss",
            text=words,
            marker=dots,
            line={"color": style.faded(style.BLUE, 0.35), "width": 1},
        )
    )
    radius, red = numbers(series, "radius")[-1], style.BAND_COLOURS["red"]
    if np.isfinite(radius):
        disc = {"fill": "toself", "line": {"color": red}, "name": f"hard body, {radius:g} m"}
        traces.append(line(radius * np.cos(_CIRCLE), radius * np.sin(_CIRCLE), **disc, **quiet))
    traces.append(
        line([0], [0], mode="markers", name="primary", marker={"color": red, "symbol": "cross-thin-open", "size": 11})
    )
    y = axis("Upward, m", tickformat="~s") | ({"scaleanchor": "x"} if true_scale else {})
    return figure(traces, axis("Sideways, m", tickformat="~s"), y, height=360)


def pc_against_scale(series: pd.DataFrame) -> go.Figure:
    """For the last message that has our own Pc."""
    message = series.dropna(subset="computed_pc").tail(1)
    factor = np.logspace(-2, 2, 121)
    pc = np.maximum(collision_probability(plane_of(message).scaled(factor), numbers(message, "radius")), 10**RISK_FLOOR)
    peak, now = int(pc.argmax()), len(factor) // 2
    y = _pc_axis("BEACON's own Pc", max(min(pc[now], pc[-1]) / 10, pc[peak] * 1e-12), pc[peak])
    traces = [
        line(
            factor,
            pc,
            line={"color": style.ORANGE},
            showlegend=False,
            text=list(map(pc_words, pc)),
            hovertemplate="%{x:.2f}: %{text}<extra></extra>",
        ),
        guide([1, 1], 10 ** np.array(y["range"]), f"as reported, {pc_words(pc[now])}"),
        line(
            [factor[peak]],
            [pc[peak]],
            mode="markers",
            name=f"highest, {pc_words(pc[peak])}",
            marker={"color": style.VERMILION, "size": 9},
        ),
    ]
    return figure(traces, axis("Every sigma multiplied by", type="log", dtick=1), y, height=360)


def reasons(shares: pd.DataFrame) -> go.Figure:
    """`shares` has words, value and factor."""
    push = np.log10(shares["factor"].to_numpy(dtype=float))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": push,
        "y": (shares["words"] + ": " + shares["value"]).tolist(),
        "text": [f"odds \u00d7 {factor:.2f}" for factor in shares["factor"]],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {"color": np.where(push > 0, style.VERMILION, style.SKY).tolist()},
    }
    room = 0.3 * max(np.ptp(np.append(push, 0)), 0.01)
    x = axis("Lowers or raises the odds, against a typical event", showticklabels=False, showgrid=False, zeroline=True)
    x["range"] = [min(push.min(), 0) - room, max(push.max(), 0) + room]
    return figure([bars], x, axis("", autorange="reversed"), height=_HEIGHT, **style.LONG_LABELS)


def pc_by_burn(grid: pd.DataFrame, smallest: list[Burn], chosen: Burn | None, settings: Settings) -> go.Figure:
    """Each band has its own colour, which deepens with the Pc. A click selects a burn, in hours and cm/s."""
    pc = grid.pivot(index="dv_m_s", columns="hours_before", values="pc")
    low, high = min(_LOWEST_RISK, settings.yellow_risk - 1), max(_HIGHEST_RISK, settings.red_risk + 1)
    yellow, red = ((risk - low) / (high - low) for risk in (settings.yellow_risk, settings.red_risk))
    stops = [(0, "green", 0.08), (yellow, "green", 0.3), (yellow, "yellow", 0.25), (red, "yellow", 0.8)]
    stops += [(red, "red", 0.7), (1, "red", 1)]
    ticks = np.arange(np.ceil(low), high + 1, 2)
    cells = {
        "type": "heatmap",
        "x": pc.columns.to_numpy(),
        "y": 100 * pc.index.to_numpy(),
        "z": risk_from_pc(pc.to_numpy()),
        "zmin": low,
        "zmax": high,
        "colorscale": [[at, faded(BAND_COLOURS[band], depth)] for at, band, depth in stops],
        "colorbar": {"title": {"text": "Pc"}, "tickvals": ticks, "ticktext": [f"{10**tick:.0e}" for tick in ticks]}
        | {"thickness": 12, "outlinewidth": 0},
        "hoverinfo": "skip",
    }
    # A heat map's cells cannot be selected, so each has an unseen point.
    flyable = grid[grid["pc"].notna() & (grid["dv_m_s"] != 0)]
    points = line(flyable["hours_before"], 100 * flyable["dv_m_s"], mode="markers", showlegend=False)
    points |= {"marker": {"color": faded(BLUE, 0)}, "text": [pc_words(two_digits(pc, up=True)) for pc in flyable["pc"]]}
    points["hovertemplate"] = "%{y:.4~g} cm/s, %{x:.1f} h before TCA: Pc %{text}<extra></extra>"
    shown = [burn for burn in smallest if 0 < abs(burn.dv_m_s) <= pc.index.max()]
    marks = line([burn.hours_before for burn in shown], [100 * burn.dv_m_s for burn in shown], mode="markers")
    marks |= {"name": f"Smallest burn that reaches {pc_words(settings.safe_pc)}", "showlegend": True}
    marks |= {
        "hovertemplate": "%{y:.4~g} cm/s, %{x:.1f} h before TCA<extra></extra>",
        "unselected": {"marker": {"opacity": 1}},
    }
    marks["marker"] = {"color": BLUE, "symbol": "diamond", "size": 9}
    ring = line([chosen.hours_before] if chosen else [], [100 * chosen.dv_m_s] if chosen else [], mode="markers")
    ring |= {"name": "Picked", "hoverinfo": "skip", "unselected": {"marker": {"opacity": 1}}}
    ring["marker"] = {"color": style.PURPLE, "symbol": "circle-open", "size": 20, "line": {"width": 3}}
    x = axis("Burn time, hours before TCA", autorange="reversed", fixedrange=True)
    y = axis("Burn, cm/s (forward is +)", showgrid=False, fixedrange=True)
    margin = {"l": 72, "r": 84, "t": 36, "b": 56, "autoexpand": False}
    return figure([cells, points, marks, ring], x, y, height=340, margin=margin, hovermode="closest", hoverdistance=60)
