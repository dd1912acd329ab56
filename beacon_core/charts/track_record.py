"""Charts of a track record. `months` is `record_wording.month_table`."""

import pandas as pd
import plotly.graph_objects as go

from beacon_core.charts.style import GREY, Trace, axis, figure, line, method_style
from beacon_core.evaluation.methods import RULE_WORDS
from beacon_core.model.question import Question

_HEIGHT = 300


def expected_against_seen(months: pd.DataFrame, question: Question) -> go.Figure:
    rows = months[:-1] if len(months) > 1 else months  # the total would dwarf the months
    seen = line(rows["month"], rows["seen"], mode="markers", name="Seen, with 95% interval")
    seen |= {"marker": {"color": GREY, "symbol": "square", "size": 8}}
    seen |= _error_bars(rows["seen"], rows["seen_low"], rows["seen_high"], GREY)
    expected = line(rows["month"], rows["expected"], **method_style("ensemble") | {"name": "Expected"}, mode="markers")
    expected["marker"]["size"] = 11
    y = axis(f"{question.positive.capitalize()} events", rangemode="tozero", hoverformat=".1f")
    return figure([seen, expected], _month_axis(rows), y, height=_HEIGHT)


def gain_by_month(months: pd.DataFrame, rules: list[str]) -> go.Figure:
    traces = []
    for rule in rules:
        gain, look = months["queue_pr_auc"] - months[f"{rule}_pr_auc"], method_style(rule)
        look |= {"name": f"Over {RULE_WORDS[rule]}", "mode": "markers", "offsetgroup": rule}
        bars = _error_bars(gain, months[f"{rule}_gain_low"], months[f"{rule}_gain_high"], look["marker"]["color"])
        traces.append(line(months["month"], gain, **look, **bars))
    y = axis("Queue's gain in PR-AUC", zeroline=True, zerolinecolor=GREY, rangemode="tozero", hoverformat="+.2f")
    return figure(traces, _month_axis(months), y, height=_HEIGHT, showlegend=True, scattermode="group", scattergap=0.6)


def _month_axis(rows: pd.DataFrame) -> Trace:
    return axis("TCA", type="category", nticks=7, tickangle=-30, range=[-0.5, len(rows) - 0.5])


def _error_bars(value: pd.Series, low: pd.Series, high: pd.Series, colour: str) -> Trace:
    reach = {"array": (high - value).to_numpy(), "arrayminus": (value - low).to_numpy()}
    return {"error_y": reach | {"thickness": 1.2, "width": 3, "color": colour}}
