"""Charts of one satellite: the timeline of its events and burns, and the map of its total Pc after a burn."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts import style
from beacon_core.charts.event import pc_axis
from beacon_core.charts.style import BAND_COLOURS, BLUE, Trace, axis, escape_label, faded, figure, line, markers
from beacon_core.formatting import format_burn, format_pc
from beacon_core.manoeuvres.search import TrialBurn
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.schema import risk_from_pc
from beacon_core.triage.decisions import PlanEffect
from beacon_core.triage.queue import event_labels
from beacon_core.triage.settings import Settings

_LOWEST_RISK, _HIGHEST_RISK = -10.0, -2.0


def satellite_timeline(space: TradeSpace, settings: Settings) -> go.Figure:
    """Plot each event's Pc at its TCA, and its Pc with the plan, with the burns and the reds' deadlines."""
    events, floor = space.events, 10 ** min(_LOWEST_RISK, settings.yellow_risk - 1)
    burns = [burn for burn in space.plan if burn.at is not None]
    moments = pd.Series([space.now, *events["tca"], *(burn.at for burn in burns)])
    margin = (moments.max() - moments.min()) / 40
    span = [moments.min() - margin, moments.max() + margin]
    y = pc_axis("Pc", floor, np.nanmax([*events["pc"], *events["pc_with_plan"], 10 * settings.red_pc]))

    def points(rows: pd.DataFrame, column: str, name: str, **marker: object) -> Trace:
        hover = [
            f"{escape_label(label)}: {format_pc(pc)}"
            for label, pc in zip(event_labels(rows), rows[column], strict=True)
        ]
        bands = settings.band(risk_from_pc(rows[column].to_numpy()), rows["red_risk"].to_numpy())
        marker["color"] = [BAND_COLOURS[band] for band in bands]
        heights = rows[column].clip(lower=floor)
        return markers(rows["tca"], heights, name=name, text=hover, hoverinfo="text+x", marker=marker, showlegend=False)

    def key(name: str, **marker: object) -> Trace:
        return markers([None], [None], name=name, marker={"color": style.GREY} | marker)

    red = line(span, [settings.red_pc] * 2, mode="lines+text", text=["", "red"], textposition="top left")
    red |= {
        "line": {"color": BAND_COLOURS["red"], "dash": "dash", "width": 1.3},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    stated, planned = {"symbol": "circle-open", "size": 9, "line": {"width": 2}}, {"symbol": "diamond", "size": 9}
    traces = [red, points(events, "pc", "Pc", **stated), key("Pc of the messages", **stated)]
    if len(moved := events[events["plan_effect"].isin([PlanEffect.CLEAR, PlanEffect.RED])]):
        ends = np.column_stack(
            [moved["pc"].clip(lower=floor), moved["pc_with_plan"].clip(lower=floor), np.full(len(moved), np.nan)]
        )
        change = {"line": {"color": faded(style.GREY, 0.6), "width": 1}, "hoverinfo": "skip", "showlegend": False}
        traces += [line(moved["tca"].repeat(3), ends.ravel(), **change)]
        traces += [points(moved, "pc_with_plan", "With the plan", **planned), key("With the plan", **planned)]
    top = 10 ** (y["range"][1] - 0.3)
    if len(unknown := events[events["pc"].isna()]):
        hover = list(map(escape_label, event_labels(unknown)))
        cross = {"symbol": "x-thin-open", "size": 8, "color": style.GREY, "line": {"width": 2}}
        traces.append(
            markers(
                unknown["tca"], [top] * len(unknown), name="Pc not known", text=hover, hoverinfo="text", marker=cross
            )
        )
    if len(reds := events[events["counts_as_red"]]):
        hover = [f"Deadline of {escape_label(label)}" for label in event_labels(reds)]
        flag = {"symbol": "triangle-down", "size": 10, "color": style.PURPLE}
        traces.append(
            markers(
                reds["deadline"].clip(lower=space.now),
                [top] * len(reds),
                name="A red's deadline",
                text=hover,
                hoverinfo="text",
                marker=flag,
            )
        )

    shapes = [_labelled_line(space.now, "now", style.GREY)]
    shapes += [_labelled_line(burn.at, format_burn(burn.dv_m_s) if burn.dv_m_s else "burn", BLUE) for burn in burns]
    return figure(traces, axis("UTC", type="date", range=span), y, height=270, shapes=shapes, hovermode="closest")


def total_pc_by_burn(
    grid: pd.DataFrame, tca: pd.Timestamp, smallest: list[TrialBurn], chosen: TrialBurn | None, settings: Settings
) -> go.Figure:
    """Plot a heat map of the total Pc after a burn, by its hours before a TCA and its size. A click selects one.

    Each band has its own colour, which deepens with the Pc. The `smallest` safe burns and the `chosen` one are marked.
    """
    grid = grid.assign(hours_before=(tca - grid["burn_at"]) / pd.Timedelta(hours=1), pc=grid["total_pc"])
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
        "colorbar": {
            "title": {"text": "Total Pc"},
            "tickvals": ticks,
            "ticktext": [f"{10**tick:.0e}" for tick in ticks],
        }
        | {"thickness": 12, "outlinewidth": 0},
        "hoverinfo": "skip",
    }
    # A heat map's cells cannot be selected, so each has an invisible point.
    flyable = grid[grid["pc"].notna() & (grid["dv_m_s"] != 0)]
    points = markers(flyable["hours_before"], 100 * flyable["dv_m_s"], showlegend=False)
    points |= {
        "marker": {"color": faded(BLUE, 0)},
        "text": [format_pc(pc) for pc in flyable["pc"]],
    }
    points["hovertemplate"] = "%{y:.4~g} cm/s, %{x:.1f} h before TCA: total Pc %{text}<extra></extra>"
    shown = [burn for burn in smallest if 0 < abs(burn.dv_m_s) <= pc.index.max()]
    marks = _burn_markers(shown, tca, name="Smallest burn that clears the reds", showlegend=True)
    marks["hovertemplate"] = "%{y:.4~g} cm/s, %{x:.1f} h before TCA<extra></extra>"
    marks["marker"] = {"color": BLUE, "symbol": "diamond", "size": 9}
    ring = _burn_markers([chosen] if chosen else [], tca, name="Picked", hoverinfo="skip")
    ring["marker"] = {"color": style.PURPLE, "symbol": "circle-open", "size": 20, "line": {"width": 3}}
    x = axis(f"Burn time, hours before the TCA of {tca:%m-%d %H:%M}", autorange="reversed", fixedrange=True)
    y = axis("Burn, cm/s (forward is +)", showgrid=False, fixedrange=True)
    margin = {"l": 72, "r": 84, "t": 36, "b": 56, "autoexpand": False}
    return figure([cells, points, marks, ring], x, y, height=340, margin=margin, hovermode="closest", hoverdistance=60)


def _labelled_line(time: pd.Timestamp, text: str, colour: str) -> Trace:
    label = {"text": f" {text} ", "textposition": "middle", "textangle": 0, "xanchor": "left"}
    return style.vertical_line(time) | {"label": label, "line": {"color": colour, "width": 1.5}}


def _burn_markers(burns: list[TrialBurn], tca: pd.Timestamp, **options: object) -> Trace:
    hours, cm_s = [(tca - burn.at) / pd.Timedelta(hours=1) for burn in burns], [100 * burn.dv_m_s for burn in burns]
    return markers(hours, cm_s, unselected={"marker": {"opacity": 1}}, **options)
