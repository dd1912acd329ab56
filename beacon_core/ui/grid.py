"""Grids and fields in which a Pc is written as it is everywhere else. The browser would write 1.6e-04 as 1.6e-4."""

from typing import Any

import pandas as pd
import streamlit as st

from beacon_core.errors import BeaconError
from beacon_core.words import pc_words

# A Styler gives a number its words and keeps it sorting as a number. It is slow, so it formats only the first columns.
_MOST_PC_COLUMNS = 4
pd.set_option("styler.render.max_columns", _MOST_PC_COLUMNS)
pd.set_option("styler.render.max_elements", 10**9)


class PcColumn(dict):
    """The configuration of a column that holds Pcs."""


def pc_column(label: str = "Pc", width: int | None = None) -> Any:
    return PcColumn(st.column_config.NumberColumn(label, width=width))


def draw(rows: pd.DataFrame, **options: Any) -> None:
    """Draw rows with `st.dataframe`'s options."""
    pcs = [name for name in rows if isinstance(options.get("column_config", {}).get(name), PcColumn)]
    shown = rows
    if pcs:
        shown = rows[[*pcs, *(name for name in rows if name not in pcs)]].reset_index(drop=True)
        shown = shown.style.format(pc_words, subset=pcs)
    st.dataframe(shown, hide_index=True, placeholder="", column_order=list(rows), **options)


def typed_pc(text: str, label: str) -> float:
    """Return the Pc in a text field."""
    try:
        pc = float(text.replace(",", "."))
    except ValueError:
        pc = 0.0
    if not 1e-15 <= pc <= 1:
        raise BeaconError(f"{label}: '{text}' is not a Pc between 1e-15 and 1. Write it like 1e-05.")
    return pc
