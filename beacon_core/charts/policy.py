"""The cost of each policy against the risk that it leaves."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts.style import BLUE, GREY, ORANGE, PURPLE, SKY, VERMILION, Trace, axis, figure, line, pc_axis
from beacon_core.triage.policy import Policy
from beacon_core.words import limit_words

_LOOKS = ((SKY, "dot"), (PURPLE, "dashdot"), (BLUE, "solid"), (ORANGE, "dash"), (VERMILION, "longdash"), (GREY, "dot"))


def burns_against_risk(grid: pd.DataFrame, present: Policy, chosen: Policy) -> go.Figure:
    """`grid` is a Replay's table. Burns go by their square root, which spreads out the few and still has a 0."""
    is_dated = grid["burns_a_year"].notna().all()
    grid = grid.assign(cost=grid["burns_a_year" if is_dated else "burns"])
    traces = []
    for number, (hours, rows) in enumerate(grid.groupby("commit_hours")):
        colour, dash = _LOOKS[number % len(_LOOKS)]
        look = {"color": colour, "dash": dash, "width": 3 if hours == chosen.commit_hours else 1.3}
        traces.append(_points(rows, f"{hours:g} h", mode="lines+markers", line=look, marker={"size": 5}))

    def marked(policy: Policy, name: str, symbol: str) -> Trace:
        row = grid[(grid["threshold"] == policy.threshold) & (grid["commit_hours"] == policy.commit_hours)]
        reach = {
            "array": row["risk_left_high"] - row["risk_left"],
            "arrayminus": row["risk_left"] - row["risk_left_low"],
        }
        marker = {"symbol": symbol, "size": 15, "color": GREY, "line": {"width": 2.5}}
        return _points(row, name, mode="markers", marker=marker, error_y=reach | {"color": GREY, "thickness": 1.2})

    traces.append(marked(present, "Present policy", "diamond-open"))
    if chosen != present:
        traces.append(marked(chosen, "Chosen", "circle-open"))
    ticks = np.outer(10.0 ** np.arange(-1, 6), [1, 2, 5]).ravel()
    ticks = np.append(0, ticks[ticks >= grid["cost"].max() / 200])
    x = axis(
        "Burns a year" if is_dated else "Burns", tickvals=np.sqrt(ticks), ticktext=[f"{tick:,g}" for tick in ticks]
    )
    return figure(traces, x, pc_axis("Risk left, over the record", grid["risk_left"].to_numpy()), height=360)


def _points(rows: pd.DataFrame, name: str, **style: object) -> Trace:
    words = [
        f"{limit_words(row.threshold)} at {row.commit_hours:g} h: {row.burns:,} burnt, {row.late:,} late"
        for row in rows.itertuples()
    ]
    return line(np.sqrt(rows["cost"]), rows["risk_left"], name=name, hovertext=words, hoverinfo="text", **style)
