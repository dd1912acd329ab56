"""The Pc after a burn, by its size and time."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts.style import BAND_COLOURS, BLUE, axis, faded, figure, line
from beacon_core.schema import risk_from_pc
from beacon_core.triage.burns import Burn
from beacon_core.triage.settings import Settings

_LOWEST_RISK, _HIGHEST_RISK = -10.0, -2.0


def pc_by_burn(grid: pd.DataFrame, smallest: list[Burn], settings: Settings) -> go.Figure:
    """Each band has its own colour, which deepens with the Pc."""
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
        "customdata": pc.to_numpy(),
        "zmin": low,
        "zmax": high,
        "colorscale": [[at, faded(BAND_COLOURS[band], depth)] for at, band, depth in stops],
        "colorbar": {"title": {"text": "Pc"}, "tickvals": ticks, "ticktext": [f"{10**tick:.0e}" for tick in ticks]}
        | {"thickness": 12, "outlinewidth": 0},
        "hovertemplate": "%{y:.2f} cm/s, %{x:.1f} h before TCA: Pc %{customdata:.1e}<extra></extra>",
    }
    shown = [burn for burn in smallest if 0 < abs(burn.dv_m_s) <= pc.index.max()]
    marks = line([burn.hours_before for burn in shown], [100 * burn.dv_m_s for burn in shown], mode="markers")
    marks |= {"name": f"Smallest burn that reaches {settings.safe_pc:.0e}", "showlegend": True, "hoverinfo": "x+y"}
    marks["marker"] = {"color": BLUE, "symbol": "diamond", "size": 9}
    x = axis("Burn time, hours before TCA", autorange="reversed", hoverformat=".1f")
    y = axis("Burn, cm/s (forward is +)", hoverformat=".2f", showgrid=False)
    return figure([cells, marks], x, y, height=360, margin={"l": 72, "r": 84, "t": 36, "b": 56, "autoexpand": False})
