"""The queue as a grid, and the events selected in it."""

import hashlib

import numpy as np
import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.triage.decisions import REOPENED, STATUSES, UNDECIDED, duration_words
from beacon_core.triage.queue import BUDGET, MUST_SEE, UNCERTAIN, objects
from beacon_core.ui import widgets
from beacon_core.ui.session import Desk

_LOWEST_DRAWN = -10
_BELOW = "below cut"
_RULE_COLOURS = dict(zip((*MUST_SEE, BUDGET, UNCERTAIN), ("red", "orange", "orange", "blue", "violet"), strict=True))
_RULE_COLOURS |= {REOPENED: "red", _BELOW: "gray"} | dict.fromkeys(STATUSES, "green")


def draw(queue: pd.DataFrame, desk: Desk, outcomes: pd.DataFrame | None) -> pd.DataFrame:
    """Draw these rows, and return the selected ones. A click on Open goes to the event's page."""
    ids = queue["event_id"].tolist()
    # A tick is on an event as it stood. A new message takes it off, so that nobody dismisses what they have not seen.
    states = [f"{event_id} {days} {pc}" for event_id, days, pc in queue[["event_id", "time_to_tca", "pc"]].to_numpy()]
    # Streamlit reports positions, which hold only for the rows that were drawn; so other rows are another grid.
    key = "grid " + hashlib.blake2b("\n".join(states).encode(), digest_size=8).hexdigest()

    def open_event() -> None:
        st.session_state["open_event"] = ids[st.session_state[f"open {key}"]["row"]]

    def remember() -> None:
        st.session_state["selected"] = [states[row] for row in st.session_state[key]["selection"]["rows"]]

    key += f" {st.session_state.get('decisions_made', 0)}"
    selected = pd.Index(states).isin(st.session_state.get("selected", []))
    opener = column.ButtonColumn("", width=52, type="tertiary", on_click=open_event, key=f"open {key}")
    st.dataframe(
        _cells(queue, desk, outcomes),
        key=key,
        height=min(38 + 31 * len(queue), 412),
        row_height=31,
        hide_index=True,
        placeholder="",
        column_config=_columns(desk)
        | {"open": opener, "rank": column.NumberColumn("#", width=38 if queue["rank"].max() < 1000 else 56)},
        on_select=remember,
        selection_default={"selection": {"rows": np.flatnonzero(selected).tolist()}},
        alt="The ranked queue of close approaches",
    )
    return queue[selected]


def _cells(queue: pd.DataFrame, desk: Desk, outcomes: pd.DataFrame | None) -> pd.DataFrame:
    rule = queue["rule"].mask(queue["rule"] == "", _BELOW)
    rule = rule.where(queue["pending"] & (queue["status"] != REOPENED), queue["status"])
    named, timed = (queue["c_id"] != "").any(), desk.as_of is not None and queue["tca"].notna().any()
    cells = {"rank": queue["rank"], "open": "Open", "rule": _badges(rule)}
    if outcomes is not None:
        cells["ended"] = _badges(queue["event_id"].map(outcomes["ended"]))
    if named:
        cells["objects"] = objects(queue).replace("", np.nan).fillna(queue["event_id"])
    else:
        cells["event_id"] = queue["event_id"]
    if timed and not desk.all_past:
        cells["countdown"] = duration_words(queue["tca"] - desk.now, "past")
    else:
        cells["time_to_tca"] = queue["time_to_tca"]
    cells |= {
        "pc": queue["pc"],
        "band": _badges(queue["band"]),
        "history": _lists(list(map(_sparkline, queue["history"])), queue.index),
        "probability": queue["probability"] * 100,
        "uncertainty": queue["uncertainty"] * 100,
    }
    if timed and not desk.all_past:
        cells["deadline"] = duration_words(queue["deadline"] - desk.now)
        cells["age"] = (desk.now - queue["last_heard"]) / pd.Timedelta(hours=1)
    cells["flags"] = (queue["reason"] + "; " + queue["flags"]).str.strip("; ")
    extras = {
        "status": (queue["status"] != UNDECIDED).any(),
        "series": queue["series"].nunique() > 1,
        "tca": timed,
        "event_id": named,
        "mission_id": (queue["mission_id"] != "").any(),
    }
    return pd.DataFrame(cells | {name: queue[name] for name, shown in extras.items() if shown})


def _sparkline(risks: np.ndarray) -> np.ndarray:
    known = risks[np.isfinite(risks)].clip(_LOWEST_DRAWN)
    return np.repeat(known, 2) if len(known) == 1 else known


def _badges(values: pd.Series) -> pd.Series:
    return _lists([[value] for value in values.tolist()], values.index)


def _lists(values: list, index: pd.Index) -> pd.Series:
    return pd.Series(values, index=index, dtype=object)


def _columns(desk: Desk) -> dict:
    def badges(label: str, colours: dict[str, str], width: int, about: str | None = None) -> object:
        return column.MultiselectColumn(
            label, options=list(colours), color=list(colours.values()), width=width, help=about
        )

    threshold = f"{10**desk.model.card.threshold:.0e}"
    return {
        "rule": badges("Review", _RULE_COLOURS, 100, "The rule that puts the event under review, or its decision."),
        "ended": badges("Ended", {"high-risk": "red", "routine": "gray", "unresolved": "yellow"}, 92),
        "event_id": column.TextColumn("Event"),
        "objects": column.TextColumn("Objects"),
        "countdown": column.TextColumn("TCA in", width=84),
        "time_to_tca": column.NumberColumn(
            "To TCA", format="%.2f d", width=68, help="From the message shown to closest approach."
        ),
        "pc": column.NumberColumn("Pc", format="%.1e", width=58, help="The collision probability."),
        "band": widgets.band_column(),
        "history": column.LineChartColumn(
            "Trend", width=60, y_min=_LOWEST_DRAWN, y_max=-2, color="orange", help="Pc by message, from 1e-10 to 1e-02."
        ),
        "probability": column.NumberColumn(
            "Chance",
            format="%.1f%%",
            width=62,
            help=f"The model's chance of ending high-risk: a final Pc of {threshold} or more.",
        ),
        "uncertainty": column.NumberColumn(
            "Uncert.",
            format="± %.1f",
            width=60,
            help="How far the members disagree, in percentage points. Not a confidence interval.",
        ),
        "deadline": column.TextColumn("Decide in", width=86, help="Time left to the decision deadline."),
        "age": column.NumberColumn("Age", format="%.0f h", width=48, help="Since the last message."),
        "status": column.TextColumn("Status"),
        "flags": column.TextColumn("Flags", width=300),
        "series": column.TextColumn("Worst series"),
        "tca": widgets.time_column("TCA"),
        "mission_id": column.TextColumn("Mission"),
    }
