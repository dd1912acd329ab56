"""The events that nobody can review, because they have no usable Pc."""

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.desk.board import Board
from beacon_core.events.standing import CLOSE_MISS_M
from beacon_core.triage.columns import DOWNLOAD_COLUMNS
from beacon_core.triage.flags import remedies
from beacon_core.triage.queue import objects_or_id
from beacon_core.ui import widgets


def draw(events: pd.DataFrame, board: Board) -> None:
    if events.empty:
        st.info("No event listed needs data.")
        return
    st.caption(
        "These have no usable Pc, so their risk is not known. They take no review slot, and the nearest miss comes "
        f"first. Any that passes within {CLOSE_MISS_M:,.0f} m is in the queue instead."
    )
    events = events.assign(remedy=remedies(events))
    shown = pd.DataFrame(
        {
            "Objects": objects_or_id(events),
            "miss": events["miss_distance"],
            "days": events["time_to_tca"],
            "Remedy": events["remedy"],
            "Why": events["flags"],
            "Status": events["status"],
            "Event": events["event_id"],
        }
    )
    if board.as_of is not None and not board.all_past:
        shown["days"] = ((events["tca"] - board.now) / pd.Timedelta(days=1)).fillna(shown["days"])
    columns = {
        "miss": widgets.miss_column(),
        "days": column.NumberColumn("To TCA", format="%.1f d"),
    }
    widgets.event_table(shown, events["event_id"], "events that need data", columns)
    widgets.download(events, "needs_data", columns=[*DOWNLOAD_COLUMNS, "remedy"])
