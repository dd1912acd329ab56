"""The queue's table, with its tick boxes. It shows as many of its columns as fit the page.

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
from beacon_core.triage.decisions import PlanEffect, describe_notes, describe_rises
from beacon_core.triage.event_detail import Ending
from beacon_core.triage.flags import flags_of_the_event
from beacon_core.triage.queue import event_labels
from beacon_core.triage.reasons import Reason, queue_reasons
from beacon_core.ui import widgets
from beacon_core.ui.decisions import clear_warnings

_LOWEST_DRAWN, _HIGHEST_DRAWN = -10, -2
_ROW_PX, _HEADER_PX, _MAX_ROWS_IN_VIEW = 28, 37, 15
_TICK_AND_SCROLLBAR_PX, _LETTER_PX, _BADGE_PX, _LEAST_NOTES_PX = 46, 5.8, 20, 105
# If the page is too narrow for all columns, these are kept in this order. The others may be shown from the grid's menu.
_BY_IMPORTANCE = (
    *("rank", "open", "objects", "event_id", "band", "pc", "ended", "pc_with_plan", "deadline", "time_to_tca", "tca"),
    *(
        "probability",
        "chance_of",
        "uncertainty",
        "flags",
        "history",
        "miss_distance",
        "probability_red",
        "age",
        "series",
    ),
)
# The band or the view says these already.
_PLAIN_REASONS = (Reason.RED, Reason.SET_ASIDE, Reason.PAST)
_WHY_COLOURS: dict[str, str] = {
    **dict.fromkeys(Reason, "gray"),
    **dict.fromkeys((Reason.RED, Reason.RED_WITH_PLAN, Reason.REOPENED), "red"),
    **dict.fromkeys(
        (Reason.DUE, Reason.RED_TOGETHER, Reason.CLOSE_MISS, Reason.IN_DOUBT, Reason.HIGH_PC, Reason.LAPSED), "orange"
    ),
    **dict.fromkeys((Reason.LIKELY, Reason.POSSIBLE, Reason.NEXT, Reason.UNSURE), "blue"),
    **dict.fromkeys((Reason.WATCHED, Reason.ESCALATED, Reason.BURN_PLANNED, Reason.BURN_SCREENED), "violet"),
}
_ENDING_COLOURS = {
    **dict.fromkeys((Ending.HIGH_RISK, Ending.STILL_RED), "red"),
    **dict.fromkeys((Ending.ROUTINE, Ending.NO_LONGER_RED), "gray"),
    Ending.UNRESOLVED: "yellow",
}


def draw(table: pd.DataFrame, queue: Queue, outcomes: pd.DataFrame | None, width: int) -> pd.DataFrame:
    """Draw the rows on a page that is `width` pixels wide, and return the ticked ones."""
    state = st.session_state
    cells = _cells(table, queue, outcomes)
    columns = _columns(queue, cells)
    shown = _fitted(cells, columns, width)
    drawn = list(zip(table["event_id"], _versions(table), strict=True))
    ticked = state.get("selected", {}).items() & set(drawn)

    # After a decision it is a new grid. The old one may still report the decided row's tick, where another now stands.
    key = f"grid {state.get('forms sent', 0)}"

    # Streamlit reports positions. These two are called with the rows that were on the screen.
    def open_event() -> None:
        state["open_event"] = drawn[state["open grid"]["row"]][0]

    def remember() -> None:
        now = {drawn[row] for row in state[key]["selection"]["rows"] if row < len(drawn)}
        # The browser also echoes ticks that were taken off. Acting on that would remove a form that is being typed in.
        if now != ticked:
            clear_warnings()
            state["selected"] = dict(now)

    # Otherwise the grid stays the same one, and keeps its sort. Ticks are put back on their events when rows move.
    rows = [place for place, row in enumerate(drawn) if row in ticked]
    if state.get("grid rows") != drawn or state.get(key, {}).get("selection", {}).get("rows", []) != rows:
        state[key], state["grid rows"] = {"selection": {"rows": rows}}, drawn
    opener = column.ButtonColumn(
        "", width=columns["open"]["width"], type="tertiary", on_click=open_event, key="open grid"
    )
    widgets.grid(
        cells,
        columns | {"open": opener},
        key=key,
        column_order=shown,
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


def _fitted(cells: pd.DataFrame, columns: dict, width: int) -> list[str]:
    """Return the columns that fit. The notes get what is left, up to their length, and are shortened to that."""
    room, kept = width - _TICK_AND_SCROLLBAR_PX, []
    # Of a decided event, which has no uncertainty shown, the notes matter more than the figures.
    first = (
        ()
        if "uncertainty" in cells
        else ("rank", "open", "objects", "event_id", "band", "pc", "pc_with_plan", "ended", "flags")
    )
    for name in dict.fromkeys(name for name in (*first, *_BY_IMPORTANCE, *cells) if name in cells):
        needed = columns[name]["width"]
        if name == "flags" and room >= min(needed, _LEAST_NOTES_PX):
            needed = columns[name]["width"] = min(needed, room)
            cells[name] = [_shortened(text, int((needed - 18) / _LETTER_PX)) for text in cells[name]]
        if needed > room:
            break
        room -= needed
        kept.append(name)
    return [name for name in cells if name in kept]


def _shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1].rstrip(" ;,") + "\u2026"


def _versions(table: pd.DataFrame) -> list[str]:
    """Return a text for each event that changes whenever it gets a new message, or a burn changes it."""
    states = table[["last_arrival", "time_to_tca", "pc", "pc_with_plan"]].to_numpy().tolist()
    return [" ".join(map(str, state)) for state in states]


def _cells(table: pd.DataFrame, queue: Queue, outcomes: pd.DataFrame | None) -> pd.DataFrame:
    """Return the grid's columns, in the order in which they are shown."""
    named = (table["c_id"] != "").any()
    timed = queue.as_of is not None and table["tca"].notna().any()
    is_running = timed and not queue.all_past
    cells = {"rank": table["rank"], "open": "Open"}
    cells |= {"objects": event_labels(table)} if named else {"event_id": table["event_id"]}
    whys = [[] if why in _PLAIN_REASONS else [why] for why in queue_reasons(table)]
    cells["band"] = _lists([band + why for band, why in zip(widgets.band_cells(table), whys, strict=True)], table.index)
    if outcomes is not None:
        cells["ended"] = _badges(table["event_id"].map(outcomes["ended"]))
    cells["pc"] = table["pc"]
    if (has_plan := table["plan_effect"].isin([PlanEffect.CLEAR, PlanEffect.RED])).any():
        cells["pc_with_plan"] = table["pc_with_plan"].where(has_plan)
    cells["probability"] = table["probability"]
    if table["pending"].any():
        cells["uncertainty"] = table["uncertainty"] * 100
    if len(queue.models) > 1:
        cells["chance_of"] = widgets.chance_of_cells(table, queue.models)
    if not is_running:
        cells["time_to_tca"] = table["time_to_tca"]
    elif table["pending"].any():
        cells["deadline"] = to_hours(table["deadline"] - queue.now)
    if timed:
        cells["tca"] = table["tca"]
    cells["flags"] = describe_rows(table)
    if table["probability_red"].notna().any():
        cells["probability_red"] = table["probability_red"]
    cells["miss_distance"] = table["miss_distance"]
    cells["history"] = _lists([_sparkline(np.array(risks)) for risks in table["trend"].tolist()], table.index)
    if is_running:
        cells["age"] = to_hours(queue.now - table["governing_since"])
    extras = {"series": table["series"].nunique() > 1}
    extras |= {name: (table[name].notna() & (table[name] != "")).any() for name in GRID_COLUMNS}
    return pd.DataFrame(cells | {name: table[name] for name, shown in extras.items() if shown})


def describe_rows(table: pd.DataFrame) -> list[str]:
    """Return for each event why it is back, its notes and its flags."""
    parts = zip(
        table["reason"], describe_rises(table), describe_notes(table), flags_of_the_event(table["flags"]), strict=True
    )
    return ["; ".join(filter(None, own)) for own in parts]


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


def _columns(queue: Queue, cells: pd.DataFrame) -> dict:
    """Return each column's configuration, which always has its width."""

    def text(name: str, label: str, most_px: int, **options: Any) -> object:
        letters = max([len(label), *cells.get(name, pd.Series(dtype="str")).astype("str").fillna("").str.len()])
        return column.TextColumn(label, width=min(int(1.15 * _LETTER_PX * letters) + 18, most_px), **options)

    badges_px = max(sum(_LETTER_PX * len(word) + _BADGE_PX for word in words) for words in cells["band"])
    about = "Its band, and why it is under review or what was decided."
    return {
        "rank": column.NumberColumn("#", format="%d", width=38 if cells["rank"].max() < 1000 else 56),
        "open": {"width": 52},
        "band": _badge_column("Band", widgets.BAND_COLOURS | _WHY_COLOURS, width=int(badges_px) + 12, help=about),
        "ended": _badge_column("Ended", _ENDING_COLOURS, width=104),
        "event_id": text("event_id", "Event", 230),
        "objects": text("objects", "Objects", 230),
        "time_to_tca": column.NumberColumn(
            "To TCA", format="%.2f d", width=68, help="From the message shown to closest approach."
        ),
        "pc": widgets.pc_column(width=84 if (cells["pc"] < 1.01e-30).any() else 68),
        "pc_with_plan": widgets.pc_column("With plan", width=84),
        "miss_distance": widgets.miss_column() | {"width": 70},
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
        "flags": text("flags", "Notes and flags", 900, help="Tick a row to read them in full."),
        "series": text("series", "Worst series", 160),
        "tca": column.DatetimeColumn("TCA (UTC)", format="MM-DD HH:mm", timezone="UTC", width=88),
        **{name: text(name, label, 160) for name, label in GRID_COLUMNS.items()},
    }
