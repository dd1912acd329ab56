"""Small pieces that several pages draw."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from beacon_core.desk.export import to_csv
from beacon_core.errors import Progress
from beacon_core.ui.navigation import go_to, page_path
from beacon_core.ui.text import plain

_BADGE_COLOURS = {"red": "red", "yellow": "yellow", "green": "green", "unknown": "gray"}
# The theme's badge colours are too pale in a grid for a red to stand out.
_CELL_COLOURS = ["#d92d20", "#fbe38e", "#bfe8d2", "#d5dae0"]
BASE_RATE_HELP = (
    "The share of screened events that end high-risk. It moves probabilities, not the order. It is the rate of "
    "unfiltered screening: for a feed already cut at some Pc, that feed's own rate overcorrects."
)


def chart(figure: go.Figure, about: str) -> None:
    st.plotly_chart(figure, key=f"chart {about}", alt=about, config={"displayModeBar": False})


def table(rows: pd.DataFrame, name: str, *, file: pd.DataFrame | None = None, **options: Any) -> None:
    """A table with its download. `file` is what downloads, where that differs from what is shown."""
    st.dataframe(rows, hide_index=True, placeholder="", alt=name.replace("_", " "), **options)
    download(rows if file is None else file, name)


def download(rows: pd.DataFrame, name: str, label: str = "Download CSV", columns: list[str] | None = None) -> None:
    download_button(lambda: to_csv(rows[columns or list(rows)]), name, label)


def download_button(content: Callable[[], bytes], name: str, label: str = "Download CSV") -> None:
    st.download_button(
        label,
        content,
        f"{name}.csv",
        "text/csv",
        key=f"download {name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def warnings(texts: list[str]) -> None:
    """All in one box. Its place is kept while there are none, so that nothing below loses what is being typed."""
    slot = st.empty()
    if texts:
        slot.warning("  \n".join(map(plain, texts)))


def link(page: str, label: str) -> None:
    st.page_link(page_path(page), label=f":primary[{label}]")


def band_badge(band: str) -> str:
    return f":{_BADGE_COLOURS[band]}-badge[{band}]"


def band_column(label: str = "Band") -> Any:
    """For a column of one-item lists."""
    return st.column_config.MultiselectColumn(label, options=list(_BADGE_COLOURS), color=_CELL_COLOURS, width=80)


def time_column(label: str) -> Any:
    return st.column_config.DatetimeColumn(f"{label} (UTC)", format="YYYY-MM-DD HH:mm", timezone="UTC")


def base_rate_control(assumed: float) -> None:
    st.sidebar.expander("Base rate").number_input(
        "High-risk events, %",
        0.01,
        50.0,
        None,
        0.1,
        key="base_rate",
        placeholder=f"{assumed * 100:.2g}",
        help=BASE_RATE_HELP,
        bind="query-params",
    )


def early_number(key: str, low: float, high: float) -> float | None:
    """A bound control's value before the control is drawn."""
    if key in st.session_state:
        return st.session_state[key]
    value = pd.to_numeric(st.query_params.get(key, ""), errors="coerce")
    return float(value) if low <= value <= high else None


@contextmanager
def progress_bar() -> Iterator[Progress]:
    bar = st.progress(0.0, "Starting")

    def update(task: str, done: int, total: int) -> None:
        bar.progress(done / max(total, 1), f"{task}: {done / max(total, 1):.0%}")

    try:
        yield update
    finally:
        bar.empty()


def early_switch(key: str) -> bool:
    return st.session_state.get(key, st.query_params.get(key) == "true")


def follow_click() -> None:
    """Go to the event whose Open button was clicked. A callback cannot change page itself."""
    if "open_event" in st.session_state:
        st.session_state["event"] = st.session_state.pop("open_event")
        go_to("event", event=st.session_state["event"])
