"""The queue's clock: now, unless the user sets it back."""

from datetime import datetime, timedelta

import pandas as pd
import streamlit as st

from beacon_core.desk.clock import Clock
from beacon_core.desk.datasets import DataKind
from beacon_core.desk.desk import Desk
from beacon_core.ui.navigation import keep_in_url

_STEP = timedelta(hours=8)
EARLIEST, LATEST = datetime(1957, 1, 1), datetime(2200, 1, 1)


def read_clock() -> Clock:
    """The clock's value, which is needed before its control can be drawn."""
    if "clock" not in st.session_state:
        linked = pd.to_datetime(st.query_params.get("clock"), errors="coerce", utc=True, format="ISO8601")
        known = pd.notna(linked) and EARLIEST.year <= linked.year < LATEST.year
        st.session_state["clock"] = linked.tz_localize(None).to_pydatetime() if known else None
    chosen = st.session_state["clock"]
    return Clock(None if chosen is None else pd.Timestamp(chosen, tz="UTC"))


def set_clock(moment: pd.Timestamp | None) -> None:
    st.session_state["clock"] = None if moment is None else moment.ceil("min").tz_localize(None).to_pydatetime()


def clock_control(desk: Desk, kind: DataKind) -> None:
    now = desk.now(kind)
    with st.sidebar:
        chosen = st.datetime_input(
            "Clock (UTC)", None, EARLIEST, LATEST, key="clock", format="YYYY-MM-DD", persist_state="session"
        )
        keep_in_url("clock", None if chosen is None else chosen.isoformat(timespec="minutes"))
        with st.container(horizontal=True, gap="xsmall"):
            st.button("-8 h", on_click=set_clock, args=(now - _STEP,), size="small")
            st.button("+8 h", on_click=set_clock, args=(now + _STEP,), size="small")
            st.button(
                "Reset" if kind is DataKind.DEMO else "Now",
                on_click=set_clock,
                args=(None,),
                disabled=desk.clock.set_to is None,
                size="small",
            )
