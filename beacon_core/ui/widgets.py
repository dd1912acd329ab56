"""The Streamlit elements that several pages share: titles, inputs, charts, tables, table columns and downloads.

A button's callback cannot change page, and in a fragment it cannot draw. So it leaves a request in the session state,
which `follow_click`, `rerun_for_click` or `show_announcements` carries out.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.errors import BeaconError
from beacon_core.formatting import escape, format_chance, format_pc
from beacon_core.model.model_set import Models
from beacon_core.reports.files import to_csv, with_links
from beacon_core.service.access import Role
from beacon_core.service.context import Context
from beacon_core.triage.flags import BAND_MARKS, band_marks
from beacon_core.ui.access import visitor
from beacon_core.ui.navigation import go_to, page_path

_BADGE_COLOURS = {"red": "red", "yellow": "yellow", "green": "green", "unknown": "gray"}
# The theme's badge colours are too pale in a grid for a red to stand out.
BAND_COLOURS = {"red": "#d92d20", "yellow": "#fbe38e", "green": "#bfe8d2", "unknown": "#d5dae0"}
BAND_COLOURS |= zip(BAND_MARKS.values(), ["#d5dae0", "#f7b267"], strict=True)
_MEDIA_TYPES = {"csv": "text/csv", "html": "text/html", "json": "application/json", "opm": "text/plain"}
_HEADER_PX, _COMPACT_ROW_PX = 38, 31
EARLIEST, LATEST = datetime(1957, 1, 1), datetime(2200, 1, 1)

# A Styler shows a number as text that still sorts as a number. It is slow, so it is limited to the first few columns.
_MAX_FORMATTED_COLUMNS = 5
pd.set_option("styler.render.max_columns", _MAX_FORMATTED_COLUMNS)
pd.set_option("styler.render.max_elements", 10**9)


class _FormattedColumn(dict):
    """The configuration of a column of numbers, together with the function that formats them."""

    def __init__(self, formatter: Callable[[float], str], label: str, **options: Any) -> None:
        super().__init__(st.column_config.NumberColumn(label, **options))
        self.formatter = formatter


def title_row(title: str) -> DeltaGenerator:
    """Draw a page's title, and return its row, in which controls go to the right."""
    row = st.container(horizontal=True, vertical_alignment="bottom")
    row.title(title, anchor=False)
    return row


def text_row(text: str, **options: Any) -> DeltaGenerator:
    """Draw a line of Markdown, and return its row, in which a button or a link can follow."""
    row = st.container(horizontal=True, vertical_alignment="center", **options)
    row.markdown(text, width="content")
    return row


def switch(label: str, choices: Sequence[str], default: str, key: str, **options: Any) -> str:
    """Draw a row of buttons with a hidden label, and return the chosen one. The choice is kept in the URL."""
    options |= {"required": True, "label_visibility": "collapsed", "bind": "query-params"}
    return st.segmented_control(label, choices, default=default, key=key, **options) or default


def text_field(label: str, key: str, max_chars: int, **options: Any) -> None:
    """Draw a text field that has its label as the placeholder. Its text survives a change of page."""
    options |= {"placeholder": label, "label_visibility": "collapsed", "persist_state": "session"}
    st.text_input(label, key=key, max_chars=max_chars, **options)


def time_field(label: str, key: str, **options: Any) -> pd.Timestamp | None:
    """Draw a field for a date and time, and return its value in UTC, or None if it is empty."""
    chosen = st.datetime_input(label, None, EARLIEST, LATEST, key=key, format="YYYY-MM-DD", **options)
    return None if chosen is None else pd.Timestamp(chosen, tz="UTC")


def chart(figure: go.Figure, about: str, on_click: Callable[[float, float], None] | None = None) -> None:
    """Draw a chart. `on_click` is given the x and y of a point that is clicked."""

    def clicked() -> None:
        if on_click and (points := st.session_state[f"chart {about}"]["selection"]["points"]):
            on_click(points[-1]["x"], points[-1]["y"])

    options: dict[str, Any] = {"on_select": clicked, "selection_mode": "points"} if on_click else {}
    st.plotly_chart(figure, key=f"chart {about}", alt=about, config={"displayModeBar": False}, **options)


def contact(text: str) -> None:
    """Draw a contact whose addresses can be clicked. It is never read as Markdown."""
    st.html(f'<div style="font-size: 0.875rem; overflow-wrap: anywhere">{with_links(text)}</div>')


def table(
    rows: pd.DataFrame, name: str, columns: dict | None = None, *, file: pd.DataFrame | None = None, **options: Any
) -> None:
    """Draw a `grid` with a download button. `file` is the table to download, if it differs from the one shown."""
    grid(rows, columns, alt=name.replace("_", " "), **options)
    download(rows if file is None else file, name)


def event_table(
    rows: pd.DataFrame, ids: pd.Series, name: str, columns: dict[str, Any], *, max_height: int = 500, **on_open: str
) -> None:
    """Draw a table with an Open button on each row. `on_open` is put in the session state when one is clicked."""

    def open_event() -> None:
        st.session_state.update(on_open, open_event=ids.iloc[st.session_state[f"open {name}"]["row"]])

    opener = st.column_config.ButtonColumn("", width=58, type="tertiary", on_click=open_event, key=f"open {name}")
    shown = rows.assign(open="Open")[["open", *rows]]
    grid(shown, {"open": opener} | columns, max_height=max_height, alt=name.capitalize())


def download(rows: pd.DataFrame, name: str, label: str = "Download CSV", columns: list[str] | None = None) -> None:
    """Draw a button that downloads the rows, or only these `columns` of them, as `name`.csv."""
    download_button(lambda: to_csv(rows[columns or list(rows)]), name, label)


def download_button(
    content: Callable[[], bytes], name: str, label: str = "Download CSV", kind: str = "csv", *, quiet: bool = True
) -> None:
    """Draw a button that downloads `name`.`kind`. `content` is only called when it is clicked."""
    who = visitor()

    def checked_content() -> bytes:
        who.require(Role.VIEWER)  # they may have signed out since the page was drawn
        return content()

    key = f"download {name}" if kind == "csv" else f"download {name}.{kind}"
    style: dict[str, Any] = {"type": "tertiary" if quiet else "secondary", "icon": ":material/download:"}
    st.download_button(
        label, checked_content, f"{name}.{kind}", _MEDIA_TYPES[kind], key=key, on_click="ignore", **style
    )


def warnings(texts: list[str]) -> None:
    """Draw all the warnings in one box.

    Its place is kept when there are none. Otherwise a new warning would move the fields below, and wipe their text.
    """
    slot = st.empty()
    if texts:
        slot.warning("\n".join(f"{'- ' if len(texts) > 1 else ''}{escape(text)}" for text in texts))


def link(page: str, label: str) -> None:
    st.page_link(page_path(page), label=f":primary[{label}]")


def band_badge(band: str) -> str:
    """Return the Markdown for a badge in the band's colour."""
    return f":{_BADGE_COLOURS[band]}-badge[{band}]"


def band_cells(events: pd.DataFrame) -> list[list[str]]:
    """Return each event's cell for `band_column`: a list of its band and any marks that qualify it."""
    return [[band, *band_marks(bits)] for band, bits in zip(events["band"], events["flag_bits"], strict=True)]


def chance_of_cells(events: pd.DataFrame, models: Models) -> pd.Series:
    """Return a few words on what each event's chance is of, for a table that mixes two models."""
    return models.describe_briefly(events).where(events["probability"].notna())


def band_column(label: str = "Band", cells: Iterable[list[str]] = ()) -> Any:
    """Return the configuration of a column of `band_cells`, wide enough for the longest of `cells`."""
    options, colours = list(BAND_COLOURS), list(BAND_COLOURS.values())
    width = 76 + 56 * (max(map(len, cells), default=1) - 1)
    return st.column_config.MultiselectColumn(label, options=options, color=colours, width=width)


def time_column(label: str) -> Any:
    return st.column_config.DatetimeColumn(f"{label} (UTC)", format="YYYY-MM-DD HH:mm", timezone="UTC")


def deadline_column() -> Any:
    about = "Hours left to the deadline. Below 0, it has passed."
    return st.column_config.NumberColumn("Decide in", format="%.1f h", width=72, help=about)


def miss_column(label: str = "Miss, m") -> Any:
    return st.column_config.NumberColumn(label, format="localized", step=1, help="The miss distance.")


def toggle_value(key: str) -> bool:
    """Return the value of a toggle that is bound to the URL, before the toggle has been drawn."""
    return st.session_state.get(key, st.query_params.get(key) == "true")


def follow_click() -> None:
    """Go to the event or the satellite whose button was clicked. A callback cannot change page itself."""
    if "open_satellite" in st.session_state:
        # The queue's filter owns `satellite` in the URL until its page is left, so the session carries the choice.
        choice = st.session_state.pop("open_satellite")
        st.session_state["manoeuvre_of"] = choice.pop("satellite")
        go_to("manoeuvre", **choice)
    if "open_event" in st.session_state:
        st.session_state["event"] = st.session_state.pop("open_event")
        go_to("event", event=st.session_state["event"])


def rerun_for_click() -> None:
    """From inside a fragment, rerun the whole page if a click opened another or asked for a redraw."""
    if {"open_event", "open_satellite"} & set(st.session_state) or st.session_state.pop("redraw_page", False):
        st.rerun()


def showing_errors(action: Callable[..., object]) -> Callable[..., None]:
    """Wrap an action as a button's callback, which shows any expected error at the top of the page."""

    def callback(*arguments: object) -> None:
        try:
            action(*arguments)
        except (BeaconError, OSError) as error:
            st.error(escape(error))

    return callback


def announce(text: str) -> None:
    """Queue a toast for `show_announcements`. A callback in a fragment may not draw one itself."""
    st.session_state.setdefault("announcements", []).append(text)


def save_settings(context: Context, confirmation: str, **changes: Any) -> None:
    """Change the workspace's settings from a callback, and announce the confirmation or the error."""
    try:
        context.change_settings(vars(context.settings), **changes)
    except (BeaconError, OSError) as error:
        announce(escape(error))
    else:
        announce(confirmation)


def show_announcements() -> None:
    for text in st.session_state.pop("announcements", []):
        st.toast(text)


def pc_column(label: str = "Pc", width: int | None = None, formatter: Callable[[float], str] = format_pc) -> Any:
    return _FormattedColumn(formatter, label, width=width)


def chance_column(label: str, about: str | None = None) -> Any:
    return _FormattedColumn(format_chance, label, width=66, help=about)


def grid(
    rows: pd.DataFrame, columns: dict | None = None, *, compact: bool = False, max_height: int = 0, **options: Any
) -> None:
    """Draw rows with `st.dataframe`, to which `columns` is the column configuration.

    A `compact` table has lower rows. So has one with a `max_height` in pixels, which grows with its rows up to that.
    """
    if compact or max_height:
        options["row_height"] = _COMPACT_ROW_PX
    if max_height:
        options["height"] = min(_HEADER_PX + _COMPACT_ROW_PX * max(len(rows), 1), max_height)
    columns, shown = columns or {}, rows
    formatters = {name: columns[name].formatter for name in rows if isinstance(columns.get(name), _FormattedColumn)}
    if formatters:
        # These go first, where the Styler reaches them. `column_order` puts them back on the screen.
        shown = rows[[*formatters, *(name for name in rows if name not in formatters)]].reset_index(drop=True)
        shown = shown.style.format(formatters, subset=list(formatters))
    plain: Any = {name: dict(each) if name in formatters else each for name, each in columns.items()}
    options.setdefault("column_order", list(rows))
    st.dataframe(shown, hide_index=True, placeholder="", column_config=plain, **options)


def parse_pc(text: str, label: str) -> float:
    """Return the Pc typed into the field with that label. Raise a BeaconError if it is not one."""
    try:
        pc = float(text.replace(",", "."))
    except ValueError:
        pc = 0.0
    if not 1e-15 <= pc <= 1:
        raise BeaconError(f"{label}: '{text}' is not a Pc between 1e-15 and 1. Write it like 1e-05.")
    return pc
