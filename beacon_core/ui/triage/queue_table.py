"""The queue as a grid, and the events selected in it."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.desk.board import Board
from beacon_core.model.bundle import chance_sentence
from beacon_core.model.order import Rule
from beacon_core.triage.decisions import FOLLOWED, Status
from beacon_core.triage.event_detail import Ending
from beacon_core.triage.queue import objects_or_id
from beacon_core.triage.team import notes_on
from beacon_core.ui import widgets
from beacon_core.ui.triage.deciding import look_again
from beacon_core.words import hours

_LOWEST_DRAWN, _HIGHEST_DRAWN = -10, -2
_MUST_SEE, _BELOW, _ASIDE, _PAST, _DUE = "must see", "below cut", "set aside", "past", "due"
_REVIEW_COLOURS = {
    _MUST_SEE: "red",
    Rule.GO_BY_PC: "orange",
    Rule.UNSCORED: "orange",
    Rule.BUDGET: "blue",
    Rule.UNCERTAIN: "violet",
    Status.REOPENED: "red",
    _DUE: "orange",
    **dict.fromkeys(FOLLOWED, "blue"),
    **dict.fromkeys((Status.DISMISS, Status.MANOEUVRED, _BELOW, _ASIDE, _PAST), "gray"),
}
_ENDING_COLOURS = {
    **dict.fromkeys((Ending.HIGH_RISK, Ending.STILL_RED), "red"),
    **dict.fromkeys((Ending.ROUTINE, Ending.NO_LONGER_RED), "gray"),
    Ending.UNRESOLVED: "yellow",
}


def draw(queue: pd.DataFrame, board: Board, outcomes: pd.DataFrame | None) -> pd.DataFrame:
    """Draw these rows, and return the selected ones. A click on Open goes to the event's page."""
    ids, states = queue["event_id"].tolist(), _states(queue)
    state = st.session_state

    # Streamlit reports positions. These two are called with the rows that were on the screen.
    def open_event() -> None:
        state["open_event"] = ids[state["open grid"]["row"]]

    def remember() -> None:
        look_again()
        state["selected"] = {ids[row]: states[row] for row in state["grid"]["selection"]["rows"] if row < len(ids)}

    ticks = state.get("selected", {})
    selected = np.array([ticks.get(event_id) == stood for event_id, stood in zip(ids, states, strict=True)])
    # The grid stays the same one, and so keeps its sort. Its ticks are put back on their events when the rows move.
    rows, drawn = np.flatnonzero(selected).tolist(), (ids, states)
    if state.get("grid rows") != drawn or state.get("grid", {}).get("selection", {}).get("rows", []) != rows:
        state["grid"], state["grid rows"] = {"selection": {"rows": rows}}, drawn
    opener = column.ButtonColumn("", width=52, type="tertiary", on_click=open_event, key="open grid")
    # While the slider moves, only the rule differs.
    if state.get("grid cells", (None,))[0] is not board or state["grid cells"][1] != ids:
        state["grid cells"] = board, ids, _cells(queue, board, outcomes), _columns(board, queue)
    cells, columns = state["grid cells"][2:]
    st.dataframe(
        cells.assign(rule=_rules(queue)),
        key="grid",
        height=min(38 + 31 * len(queue), 412),
        row_height=31,
        hide_index=True,
        placeholder="",
        column_config=columns
        | {"open": opener, "rank": column.NumberColumn("#", width=38 if queue["rank"].max() < 1000 else 56)},
        on_select=remember,
        alt="The ranked queue of close approaches",
    )
    return queue.iloc[rows] if rows else queue[:0]


def unticked_words(queue: pd.DataFrame) -> str:
    """Which events lost their tick because they changed; empty if none did."""
    ticks = st.session_state.get("selected", {})
    if not ticks:
        return ""
    rows = queue[queue["event_id"].isin(list(ticks))]
    changed = rows[[ticks[event_id] != state for event_id, state in zip(rows["event_id"], _states(rows), strict=True)]]
    if len(changed) == 0:
        return ""
    ranks = ", ".join(f"rank {rank}" for rank in changed["rank"][:8])
    return f"Changed since you ticked: {ranks}. The tick is off and your note is kept. Look again."


def _states(queue: pd.DataFrame) -> list[str]:
    """A tick is on an event as it stood. A new message takes it off, so nobody dismisses what they have not seen."""
    return [" ".join(map(str, state)) for state in queue[["last_arrival", "time_to_tca", "pc"]].to_numpy().tolist()]


def _rules(queue: pd.DataFrame) -> pd.Series:
    rule = queue["rule"].replace({"": _BELOW, Rule.RED.value: _MUST_SEE})  # the band beside it says "red"
    rule = rule.mask(queue["set_aside"], _ASIDE).where(queue["status"] == Status.UNDECIDED, queue["status"])
    rule = rule.mask(queue["recalled"] & (queue["status"] != Status.REOPENED), _DUE).mask(queue["past"], _PAST)
    return _badges(rule)


def _cells(queue: pd.DataFrame, board: Board, outcomes: pd.DataFrame | None) -> pd.DataFrame:
    named, timed = (queue["c_id"] != "").any(), board.as_of is not None and queue["tca"].notna().any()
    cells = {"rank": queue["rank"], "open": "Open", "rule": None}
    if outcomes is not None:
        cells["ended"] = _badges(queue["event_id"].map(outcomes["ended"]))
    if named:
        cells["objects"] = objects_or_id(queue)
    else:
        cells["event_id"] = queue["event_id"]
    cells["band"] = _lists(widgets.band_cells(queue), queue.index)
    cells |= {"pc": queue["pc"], "miss_distance": queue["miss_distance"]}
    if timed and not board.all_past:
        cells |= {"deadline": hours(queue["deadline"] - board.now), "countdown": hours(queue["tca"] - board.now)}
    else:
        cells["time_to_tca"] = queue["time_to_tca"]
    cells["probability"] = queue["probability"] * 100
    if len(board.models) > 1:
        cells["chance_of"] = widgets.chance_of_cells(queue, board.models)
    cells["uncertainty"] = queue["uncertainty"] * 100
    if queue["probability_red"].notna().any():
        cells["probability_red"] = queue["probability_red"] * 100
    cells["history"] = _lists([_sparkline(np.array(risks)) for risks in queue["trend"].tolist()], queue.index)
    if any(notes := notes_on(queue)):
        cells["notes"] = notes
    if timed and not board.all_past:
        cells["age"] = hours(board.now - queue["standing_since"])
    cells["flags"] = queue["flags"]
    extras = {
        "status": (queue["status"] != Status.UNDECIDED).any(),
        "series": queue["series"].nunique() > 1,
        "tca": timed,
        "event_id": named,
        "mission_id": (queue["mission_id"] != "").any(),
    }
    return pd.DataFrame(cells | {name: queue[name] for name, shown in extras.items() if shown})


def _sparkline(risks: np.ndarray) -> np.ndarray:
    """A value beyond either limit would rescale the cell, and a high Pc would seem to have collapsed."""
    known = risks[np.isfinite(risks)].clip(_LOWEST_DRAWN, _HIGHEST_DRAWN)
    return np.repeat(known, 2) if len(known) == 1 else known


def _badges(values: pd.Series) -> pd.Series:
    return _lists([[value] for value in values.tolist()], values.index)


def _lists(values: list, index: pd.Index) -> pd.Series:
    return pd.Series(values, index=index, dtype=object)


def _columns(board: Board, queue: pd.DataFrame) -> dict:
    def badges(label: str, colours: dict[Any, str], width: int, about: str | None = None) -> object:
        return column.MultiselectColumn(
            label, options=list(map(str, colours)), color=list(colours.values()), width=width, help=about
        )

    return {
        "rule": badges("Review", _REVIEW_COLOURS, 96, "The rule that puts the event under review, or its decision."),
        "ended": badges("Ended", _ENDING_COLOURS, 104),
        "notes": column.TextColumn("Plan and notes", width="large"),
        "event_id": column.TextColumn("Event"),
        "objects": column.TextColumn("Objects"),
        "countdown": widgets.hours_column("TCA in", "Hours to closest approach.", 60),
        "time_to_tca": column.NumberColumn(
            "To TCA", format="%.2f d", width=68, help="From the message shown to closest approach."
        ),
        "pc": widgets.pc_column(),
        "miss_distance": widgets.miss_column(),
        "band": widgets.band_column(cells=widgets.band_cells(queue)),
        "history": column.LineChartColumn(
            "Trend",
            width=60,
            y_min=_LOWEST_DRAWN,
            y_max=_HIGHEST_DRAWN,
            color="orange",
            help="Pc by message, from 1e-10 to 1e-02.",
        ),
        "probability": widgets.chance_column(chance_sentence(board.models)),
        "probability_red": widgets.chance_column("The chance of ending at the event's own red limit.", "Ends red"),
        "chance_of": column.TextColumn("Of", width=104),
        "uncertainty": column.NumberColumn(
            "Uncert.",
            format="± %.1f",
            width=60,
            help="How far the members disagree, in percentage points. Not a confidence interval.",
        ),
        "deadline": widgets.deadline_column(),
        "age": column.NumberColumn("Age", format="%.0f h", width=48, help="Since the message whose Pc stands."),
        "status": column.TextColumn("Status", width=90),
        "flags": column.TextColumn("Flags", width="large"),
        "series": column.TextColumn("Worst series"),
        "tca": widgets.time_column("TCA"),
        "mission_id": column.TextColumn("Mission"),
    }
