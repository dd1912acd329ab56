"""The queue by satellite."""

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.desk.board import Board
from beacon_core.triage.satellites import by_satellite
from beacon_core.ui import grid, widgets
from beacon_core.ui.grid import pc_column


def draw(board: Board, queue: pd.DataFrame, names: list[str]) -> None:
    now = None if board.all_past else board.as_of
    rows = by_satellite(queue, names, now)
    if rows.empty:
        st.info(
            "No open event names its satellite. Load messages with the objects, or a table with t_id or mission_id."
        )
        return

    def show_its_events() -> None:
        for row, _ in st.session_state["satellite grid"]["selection"]["cells"]:
            st.session_state.update(satellite=[rows["satellite"].iloc[row]], view="Table", redraw_page=True)

    share = column.ProgressColumn("Open events", format="%d", max_value=int(rows["events"].max()), color="gray")
    grid.draw(
        rows,
        key="satellite grid",
        on_select=show_its_events,
        selection_mode="single-cell",
        row_height=31,
        height=min(38 + 31 * len(rows), 500),
        column_config={
            "satellite": "Satellite",
            "events": share,
            "reds": "Reds",
            "unknown": column.NumberColumn("Risk unknown", help="Events without a usable Pc. The sum leaves them out."),
            "summed_pc": pc_column("Summed Pc"),
            "next_deadline": widgets.time_column("Next deadline"),
        },
        alt="Open events by satellite, the worst first",
    )
    st.caption("Click a satellite to see its events.")
    widgets.download(rows, "satellites")
