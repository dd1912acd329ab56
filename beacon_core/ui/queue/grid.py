"""The queue's table, with its tick boxes and the line at which the budget ends.

The browser reports ticks by row position. Here they are kept as (event id, version) pairs, so that a tick follows its
event when the rows move, and comes off when the event gets a new message.
"""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.formatting import to_hours
from beacon_core.model.model_set import chance_sentence
from beacon_core.service.queue import Queue
from beacon_core.triage.columns import GRID_COLUMNS
from beacon_core.triage.decisions import PlanEffect, describe_notes
from beacon_core.triage.event_detail import Ending
from beacon_core.triage.queue import event_labels
from beacon_core.triage.reasons import Reason, queue_reasons
from beacon_core.ui import widgets
from beacon_core.ui.decisions import clear_warnings

_LOWEST_DRAWN, _HIGHEST_DRAWN = -10, -2
_ROW_PX, _HEADER_PX, _MAX_ROWS_IN_VIEW = 28, 37, 15
_BUDGET_ENDS, _LINE = "Budget ends here", "\u2501" * 60
_NO_EVENT = ("", "")
_WHY_COLOURS: dict[str, str] = {
    **dict.fromkeys(Reason, "gray"),
    **dict.fromkeys((Reason.RED, Reason.RED_WITH_PLAN, Reason.REOPENED), "red"),
    **dict.fromkeys(
        (Reason.DUE, Reason.RED_TOGETHER, Reason.CLOSE_MISS, Reason.IN_DOUBT, Reason.HIGH_PC, Reason.LAPSED), "orange"
    ),
    **dict.fromkeys((Reason.LIKELY, Reason.POSSIBLE, Reason.NEXT, Reason.UNSURE), "blue"),
    **dict.fromkeys((Reason.WATCHED, Reason.ESCALATED, Reason.BURN_PLANNED, Reason.BURN_SCREENED), "violet"),
    _BUDGET_ENDS: "#55606e",
}
_ENDING_COLOURS = {
    **dict.fromkeys((Ending.HIGH_RISK, Ending.STILL_RED), "red"),
    **dict.fromkeys((Ending.ROUTINE, Ending.NO_LONGER_RED), "gray"),
    Ending.UNRESOLVED: "yellow",
}


def draw(table: pd.DataFrame, line: int | None, queue: Queue, outcomes: pd.DataFrame | None) -> pd.DataFrame:
    """Draw the rows, with the budget's line above the row at position `line`, and return the ticked ones."""
    state, ids = st.session_state, table["event_id"].tolist()
    # While the slider moves, only the reasons and the line differ.
    if state.get("grid cells", (None,))[0] is not queue or state["grid cells"][1] != ids:
        state["grid cells"] = queue, ids, _cells(table, queue, outcomes), _columns(queue, table)
    cells, columns = state["grid cells"][2:]
    cells = cells.assign(why=_badges(queue_reasons(table)))
    drawn = list(zip(ids, _versions(table), strict=True))
    # The browser holds ticks by position, so no row may move under one. Until they are off, the line's row stays put.
    ticked = state.get("selected", {}).items() & set(drawn)
    place = state.get("grid line") if ticked else line
    state["grid line"] = place = None if place is None else min(place, len(ids))
    if place is not None:
        cells = _with_line(cells, place, is_drawn=place == line)
        drawn.insert(place, _NO_EVENT)

    # Streamlit reports positions. These two are called with the rows that were on the screen.
    def open_event() -> None:
        if (row := drawn[state["open grid"]["row"]]) != _NO_EVENT:
            state["open_event"] = row[0]

    def remember() -> None:
        now = {drawn[row] for row in state["grid"]["selection"]["rows"] if row < len(drawn)} - {_NO_EVENT}
        # The browser also echoes ticks that were taken off. Acting on that would remove a form that is being typed in.
        if now != ticked:
            clear_warnings()
            state["selected"] = dict(now)

    # The grid stays the same one, and so keeps its sort. Its ticks are put back on their events when the rows move.
    rows = [place for place, row in enumerate(drawn) if row in ticked]
    if state.get("grid rows") != drawn or state.get("grid", {}).get("selection", {}).get("rows", []) != rows:
        state["grid"], state["grid rows"] = {"selection": {"rows": rows}}, drawn
    opener = column.ButtonColumn("", width=52, type="tertiary", on_click=open_event, key="open grid")
    widgets.grid(
        cells,
        columns | {"open": opener},
        key="grid",
        height=_HEADER_PX + _ROW_PX * min(len(cells), _MAX_ROWS_IN_VIEW),
        row_height=_ROW_PX,
        on_select=remember,
        alt="The ranked queue of close approaches",
    )
    return table[table["event_id"].isin([drawn[row][0] for row in rows])]


def describe_unticked(table: pd.DataFrame) -> str:
    """Return a warning about the events that lost their tick because they changed, or "" if none did."""
    ticks = st.session_state.get("selected", {})
    if not ticks:
        return ""
    rows = table[table["event_id"].isin(list(ticks))]
    changed = rows[rows["event_id"].map(ticks) != _versions(rows)]
    if len(changed) == 0:
        return ""
    names = ", ".join(event_labels(changed)[:8])
    return f"Changed since you ticked: {names}. The tick is off and your note is kept. Look again."


def chance_help(queue: Queue) -> str:
    """Return the text that says what the chances are of, and which base rate they assume."""
    rates = " and ".join(f"{queue.settings.base_rate_for(model):.2%}" for model in queue.models)
    assumed = "" if queue.models.failure else f" It assumes a base rate of {rates}."
    return chance_sentence(queue.models) + assumed


def _with_line(cells: pd.DataFrame, place: int, *, is_drawn: bool) -> pd.DataFrame:
    """Insert a row for a line across the table. A grid has no other way to draw one."""
    rows = cells.reset_index(drop=True).reindex([*range(place), -1, *range(place, len(cells))])
    if is_drawn:
        rows.loc[-1, rows.columns.intersection(["objects", "event_id", "flags"])] = _LINE
        rows.at[-1, "why"] = [_BUDGET_ENDS]
    return rows


def _versions(table: pd.DataFrame) -> list[str]:
    """Return a text for each event that changes whenever it gets a new message, or a burn changes it."""
    states = table[["last_arrival", "time_to_tca", "pc", "pc_with_plan"]].to_numpy().tolist()
    return [" ".join(map(str, state)) for state in states]


def _cells(table: pd.DataFrame, queue: Queue, outcomes: pd.DataFrame | None) -> pd.DataFrame:
    """Return the grid's columns. Those up to the flags fit a screen of 1280 pixels."""
    named = (table["c_id"] != "").any()
    timed = queue.as_of is not None and table["tca"].notna().any()
    is_running = timed and not queue.all_past
    cells = {"rank": table["rank"], "open": "Open", "why": None}
    if outcomes is not None:
        cells["ended"] = _badges(table["event_id"].map(outcomes["ended"]))
    cells |= {"objects": event_labels(table)} if named else {"event_id": table["event_id"]}
    cells |= {"band": _lists(widgets.band_cells(table), table.index), "pc": table["pc"]}
    if (has_plan := table["plan_effect"].isin([PlanEffect.CLEAR, PlanEffect.RED])).any():
        cells["pc_with_plan"] = table["pc_with_plan"].where(has_plan)
    cells |= {"probability": table["probability"], "uncertainty": table["uncertainty"] * 100}
    if len(queue.models) > 1:
        cells["chance_of"] = widgets.chance_of_cells(table, queue.models)
    if is_running:
        cells["deadline"] = to_hours(table["deadline"] - queue.now)
    else:
        cells["time_to_tca"] = table["time_to_tca"]
    flags_and_notes = zip(table["own_flags"], describe_notes(table), strict=True)
    cells["flags"] = ["; ".join(filter(None, parts)) for parts in flags_and_notes]

    if table["probability_red"].notna().any():
        cells["probability_red"] = table["probability_red"]
    cells["miss_distance"] = table["miss_distance"]
    cells["history"] = _lists([_sparkline(np.array(risks)) for risks in table["trend"].tolist()], table.index)
    if is_running:
        cells["age"] = to_hours(queue.now - table["governing_since"])
    extras = {"series": table["series"].nunique() > 1, "tca": timed, "event_id": named}
    extras |= {name: (table[name].notna() & (table[name] != "")).any() for name in GRID_COLUMNS}
    return pd.DataFrame(cells | {name: table[name] for name, shown in extras.items() if shown})


def _sparkline(risks: np.ndarray) -> list[float]:
    """Return the points of a Pc trend, in log10. A single point is doubled, to draw a line.

    They are clipped, since a value beyond either limit would rescale the cell, and a high Pc would seem to have fallen.
    """
    known = risks[np.isfinite(risks)].clip(_LOWEST_DRAWN, _HIGHEST_DRAWN)
    return known.astype(float).round(1).tolist() * (2 if len(known) == 1 else 1)


def _badges(values: pd.Series) -> pd.Series:
    return _lists([[value] for value in values.tolist()], values.index)


def _lists(values: list, index: pd.Index) -> pd.Series:
    return pd.Series(values, index=index, dtype=object)


def _badge_column(label: str, colours: dict[Any, str], **options: Any) -> object:
    return column.MultiselectColumn(label, options=list(map(str, colours)), color=list(colours.values()), **options)


def _columns(queue: Queue, table: pd.DataFrame) -> dict:

    return {
        "rank": column.NumberColumn("#", format="%d", width=38 if table["rank"].max() < 1000 else 56),
        "why": _badge_column("Why", _WHY_COLOURS, width=128, help="Why it is under review, or what was decided."),
        "ended": _badge_column("Ended", _ENDING_COLOURS, width=104),
        "event_id": column.TextColumn("Event", width=130),
        "objects": column.TextColumn("Objects", width=int(min(7 * event_labels(table).str.len().max() + 12, 215))),
        "time_to_tca": column.NumberColumn(
            "To TCA", format="%.2f d", width=68, help="From the message shown to closest approach."
        ),
        "pc": widgets.pc_column(width=84 if (table["pc"] < 1.01e-30).any() else 64),
        "pc_with_plan": widgets.pc_column("With plan", width=84),
        "miss_distance": widgets.miss_column(),
        "band": widgets.band_column(cells=widgets.band_cells(table)),
        "history": column.LineChartColumn(
            "Trend",
            width=60,
            y_min=_LOWEST_DRAWN,
            y_max=_HIGHEST_DRAWN,
            color="orange",
            help="Pc by message, from 1e-10 to 1e-02.",
        ),
        "probability": widgets.chance_column("Chance", chance_help(queue)),
        "probability_red": widgets.chance_column("Ends red", "The chance of ending at the event's own red limit."),
        "chance_of": column.TextColumn("Of", width=104),
        "uncertainty": column.NumberColumn(
            "Uncert.",
            format="± %.1f",
            width=60,
            help="How far the members disagree, in percentage points. Not a confidence interval.",
        ),
        "deadline": widgets.deadline_column(),
        "age": column.NumberColumn("Age", format="%.0f h", width=48, help="Since the governing message."),
        "flags": column.TextColumn("Flags and notes", width=250, help="Tick a row to read them in full."),
        "series": column.TextColumn("Worst series"),
        "tca": widgets.time_column("TCA"),
        **GRID_COLUMNS,
    }
