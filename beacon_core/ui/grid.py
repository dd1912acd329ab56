"""Grids and fields that write a Pc or a chance as the text does. The browser would write 1.6e-04 as 1.6e-4."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from beacon_core.errors import BeaconError
from beacon_core.words import chance_words, pc_words

# A Styler gives a number its words and keeps it sorting as a number. It is slow, so it formats only the first columns.
_MOST_WORDED_COLUMNS = 5
pd.set_option("styler.render.max_columns", _MOST_WORDED_COLUMNS)
pd.set_option("styler.render.max_elements", 10**9)


class _WordedColumn(dict):
    """The configuration of a column of numbers, with the function that writes one."""

    def __init__(self, words: Callable[[float], str], label: str, **options: Any) -> None:
        super().__init__(st.column_config.NumberColumn(label, **options))
        self.words = words


def pc_column(label: str = "Pc", width: int | None = None, words: Callable[[float], str] = pc_words) -> Any:
    return _WordedColumn(words, label, width=width)


def chance_column(label: str, about: str | None = None) -> Any:
    return _WordedColumn(chance_words, label, width=66, help=about)


def draw(rows: pd.DataFrame, column_config: dict[str, Any] | None = None, **options: Any) -> None:
    """Draw rows with `st.dataframe`'s options."""
    columns, shown = column_config or {}, rows
    if worded := {name: columns[name].words for name in rows if isinstance(columns.get(name), _WordedColumn)}:
        shown = rows[[*worded, *(name for name in rows if name not in worded)]].reset_index(drop=True)
        shown = shown.style.format(worded, subset=list(worded))
    plain: Any = {name: dict(each) if name in worded else each for name, each in columns.items()}
    st.dataframe(shown, hide_index=True, placeholder="", column_order=list(rows), column_config=plain, **options)


def typed_pc(text: str, label: str) -> float:
    """Return the Pc in a text field."""
    try:
        pc = float(text.replace(",", "."))
    except ValueError:
        pc = 0.0
    if not 1e-15 <= pc <= 1:
        raise BeaconError(f"{label}: '{text}' is not a Pc between 1e-15 and 1. Write it like 1e-05.")
    return pc
