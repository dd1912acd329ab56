"""The Policy page's monthly review: the reds, how promptly they were decided, and wrong dismissals."""

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.desk.desk import Desk
from beacon_core.desk.policy import monthly_review
from beacon_core.desk.record import Past
from beacon_core.triage.columns import DECISION_COLUMNS
from beacon_core.triage.monthly_review import MonthlyReview
from beacon_core.ui import widgets
from beacon_core.ui.grid import pc_column
from beacon_core.words import counted


def review_section(desk: Desk, past: Past) -> None:
    whole, decisions = monthly_review(desk, past), desk.decisions(past.data)
    with st.container(horizontal=True, vertical_alignment="center"):
        month = st.selectbox(
            "Month of TCA", whole.months(), None, key="month", placeholder="All", width=160, bind="query-params"
        )
        widgets.download(
            decisions, "decisions", f"Download all {counted(len(decisions), 'decision')}", DECISION_COLUMNS
        )

    review = whole.of_month(month)
    st.markdown(f"**{_review_sentence(review)}**")
    st.caption(
        "A red is due if it was here, and red, before a deadline that has passed. "
        "It is in time if it was decided as a red by then."
    )
    left, right = st.columns(2)
    with left:
        _reds_table(review.by("satellite").sort_values("reds", ascending=False), "satellite")
    with right:
        _reds_table(whole.by("month")[::-1], "month")

    if len(review.dismissed):
        st.subheader("Dismissed, and later red", anchor=False)
        columns = {
            "objects": "Objects",
            "decided_at": widgets.time_column("Dismissed"),
            "name": "By",
            "pc": pc_column("Pc then"),
            "later_pc": pc_column("Pc later"),
            "note": "Note",
            "event_id": "Event",
        }
        shown = review.dismissed[list(columns)]
        widgets.table(shown, "dismissed_and_later_red", file=review.dismissed, column_config=columns, row_height=31)


def _review_sentence(review: MonthlyReview) -> str:
    reds, due, in_time = len(review.reds), int(review.reds["due"].sum()), int(review.reds["in_time"].sum())
    promptly = (
        f" Of the {due:,} that fell due, {in_time:,} ({in_time / due:.0%}) had a decision in time." if due else ""
    )
    return f"Red at some point: {counted(reds, 'event')}.{promptly} Dismissed and later red: {len(review.dismissed):,}."


def _reds_table(rows: pd.DataFrame, by: str) -> None:
    shown = rows.assign(share=100 * rows["in_time"] / rows["due"].where(rows["due"] > 0))
    columns = {by: by.capitalize(), "reds": "Reds", "due": "Due", "in_time": "In time"}
    widgets.table(
        shown.replace({by: {"": "not known"}}),
        f"reds_by_{by}",
        file=rows,
        column_config=columns | {"share": column.NumberColumn("Share in time", format="%.0f%%")},
        row_height=31,
        height=min(38 + 31 * max(len(rows), 1), 350),
    )
