"""The queue's clock: now, unless the user sets it back."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd
import streamlit as st

from beacon_core.simulation.demo import DEMO_CLOCK
from beacon_core.ui.datasets import DEMO

_STEP = timedelta(hours=8)
EARLIEST, LATEST = datetime(1957, 1, 1), datetime(2200, 1, 1)


@dataclass(frozen=True)
class Clock:
    as_of: pd.Timestamp
    is_set: bool


def read_clock(kind: str) -> Clock:
    """The clock's value, which is needed before its control can be drawn."""
    if "clock" not in st.session_state:
        linked = pd.to_datetime(st.query_params.get("clock"), errors="coerce", utc=True, format="ISO8601")
        known = pd.notna(linked) and EARLIEST.year <= linked.year < LATEST.year
        st.session_state["clock"] = linked.tz_localize(None).to_pydatetime() if known else None
    if (chosen := st.session_state["clock"]) is not None:
        return Clock(pd.Timestamp(chosen, tz="UTC"), True)
    return Clock(DEMO_CLOCK if kind == DEMO else pd.Timestamp.now("UTC"), False)


def set_clock(moment: pd.Timestamp | None) -> None:
    st.session_state["clock"] = None if moment is None else moment.ceil("min").tz_localize(None).to_pydatetime()


def clock_control(clock: Clock, kind: str) -> None:
    with st.sidebar:
        st.datetime_input("Clock (UTC)", None, EARLIEST, LATEST, key="clock", format="YYYY-MM-DD", bind="query-params")
        with st.container(horizontal=True, gap="xsmall"):
            st.button("-8 h", on_click=set_clock, args=(clock.as_of - _STEP,), size="small")
            st.button("+8 h", on_click=set_clock, args=(clock.as_of + _STEP,), size="small")
            st.button(
                "Reset" if kind == DEMO else "Now",
                on_click=set_clock,
                args=(None,),
                disabled=not clock.is_set,
                size="small",
            )
