"""The queue's chart."""

import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts.style import BLUE, GREY, axis, figure, literal

_MOST_POINTS = 5000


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
