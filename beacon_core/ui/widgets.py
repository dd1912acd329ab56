"""Small pieces that several pages draw."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from beacon_core.errors import BeaconError
from beacon_core.formatting import escape, format_chance, format_pc
from beacon_core.model.model_set import Models
from beacon_core.reports.files import to_csv, with_links
from beacon_core.service.access import Role
from beacon_core.triage.flags import BAND_MARKS, band_marks
from beacon_core.ui.access import visitor
from beacon_core.ui.navigation import go_to, page_path

_BADGE_COLOURS = {"red": "red", "yellow": "yellow", "green": "green", "unknown": "gray"}
# The theme's badge colours are too pale in a grid for a red to stand out.
_CELL_COLOURS = ["#d92d20", "#fbe38e", "#bfe8d2", "#d5dae0"]
_MARK_COLOURS = ["#d5dae0", "#f7b267"]
_MEDIA_TYPES = {"csv": "text/csv", "html": "text/html", "json": "application/json"}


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


def table(rows: pd.DataFrame, name: str, *, file: pd.DataFrame | None = None, **options: Any) -> None:
    """A table with its download. `file` is what downloads, where that differs from what is shown."""
    grid(rows, alt=name.replace("_", " "), **options)
    download(rows if file is None else file, name)


def event_table(rows: pd.DataFrame, ids: pd.Series, name: str, columns: dict[str, Any], **on_open: str) -> None:
    """Each row has a button that opens its event. `on_open` are choices that go with it."""

    def open_event() -> None:
        st.session_state.update(on_open, open_event=ids.iloc[st.session_state[f"open {name}"]["row"]])

    opener = st.column_config.ButtonColumn("", width=58, type="tertiary", on_click=open_event, key=f"open {name}")
    grid(
        rows.assign(open="Open")[["open", *rows]],
        column_config={"open": opener} | columns,
        row_height=31,
        height=min(38 + 31 * len(rows), 500),
        alt=name.capitalize(),
    )


def download(rows: pd.DataFrame, name: str, label: str = "Download CSV", columns: list[str] | None = None) -> None:
    download_button(lambda: to_csv(rows[columns or list(rows)]), name, label)


def guarded(content: Callable[[], bytes]) -> Callable[[], bytes]:
    """A download is made when it is clicked, which may be after its page's user has signed out."""
    who = visitor()

    def checked() -> bytes:
        who.require(Role.VIEWER)
        return content()

    return checked


def download_button(
    content: Callable[[], bytes], name: str, label: str = "Download CSV", kind: str = "csv", *, quiet: bool = True
) -> None:
    st.download_button(
        label,
        guarded(content),
        f"{name}.{kind}",
        _MEDIA_TYPES[kind],
        key=f"download {name}" + ("" if kind == "csv" else f".{kind}"),
        on_click="ignore",
        type="tertiary" if quiet else "secondary",
        icon=":material/download:",
    )


def warnings(texts: list[str]) -> None:
    """All in one box. Its place is kept while there are none, so that nothing below loses what is being typed."""
    slot = st.empty()
    if texts:
        slot.warning("\n".join(f"{'- ' if len(texts) > 1 else ''}{escape(text)}" for text in texts))


def link(page: str, label: str) -> None:
    st.page_link(page_path(page), label=f":primary[{label}]")


def band_badge(band: str) -> str:
    return f":{_BADGE_COLOURS[band]}-badge[{band}]"


def band_cells(events: pd.DataFrame) -> list[list[str]]:
    return [[band, *band_marks(raised)] for band, raised in zip(events["band"], events["flag_bits"], strict=True)]


def chance_of_cells(events: pd.DataFrame, models: Models) -> pd.Series:
    """What each chance is of, for a table with two models."""
    return models.describe_briefly(events).where(events["probability"].notna())


def band_column(label: str = "Band", cells: Iterable[list[str]] = ()) -> Any:
    """For a column of lists, as `band_cells` makes them."""
    options, colours = [*_BADGE_COLOURS, *BAND_MARKS.values()], [*_CELL_COLOURS, *_MARK_COLOURS]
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
    """A bound switch's value before the switch is drawn."""
    return st.session_state.get(key, st.query_params.get(key) == "true")


def follow_click() -> None:
    """Go to the event whose Open button was clicked. A callback cannot change page itself."""
    if "open_event" in st.session_state:
        st.session_state["event"] = st.session_state.pop("open_event")
        go_to("event", event=st.session_state["event"])


def rerun_for_click() -> None:
    """Call it in a fragment. It runs the whole page after a click that opens an event, or changes more."""
    if "open_event" in st.session_state or st.session_state.pop("redraw_page", False):
        st.rerun()


def showing_errors(action: Callable[..., object]) -> Callable[..., None]:
    """Return a button's callback that shows its refusal at the top of the page."""

    def callback(*arguments: object) -> None:
        try:
            action(*arguments)
        except (BeaconError, OSError) as error:
            st.error(escape(error))

    return callback


def announce(text: str) -> None:
    """Keep a callback's news for `show_announcements`. In a fragment, a callback may draw nothing itself."""
    st.session_state.setdefault("announcements", []).append(text)


def show_announcements() -> None:
    for text in st.session_state.pop("announcements", []):
        st.toast(text)


# A Styler gives a number its words and keeps it sorting as a number. It is slow, so it formats only the first columns.
_MAX_FORMATTED_COLUMNS = 5
pd.set_option("styler.render.max_columns", _MAX_FORMATTED_COLUMNS)
pd.set_option("styler.render.max_elements", 10**9)


class _FormattedColumn(dict):
    """The configuration of a column of numbers, with the function that writes one."""

    def __init__(self, words: Callable[[float], str], label: str, **options: Any) -> None:
        super().__init__(st.column_config.NumberColumn(label, **options))
        self.words = words


def pc_column(label: str = "Pc", width: int | None = None, words: Callable[[float], str] = format_pc) -> Any:
    return _FormattedColumn(words, label, width=width)


def chance_column(label: str, about: str | None = None) -> Any:
    return _FormattedColumn(format_chance, label, width=66, help=about)


def grid(rows: pd.DataFrame, column_config: dict[str, Any] | None = None, **options: Any) -> None:
    """Draw rows with `st.dataframe`'s options."""
    columns, shown = column_config or {}, rows
    if worded := {name: columns[name].words for name in rows if isinstance(columns.get(name), _FormattedColumn)}:
        shown = rows[[*worded, *(name for name in rows if name not in worded)]].reset_index(drop=True)
        shown = shown.style.format(worded, subset=list(worded))
    plain: Any = {name: dict(each) if name in worded else each for name, each in columns.items()}
    st.dataframe(shown, hide_index=True, placeholder="", column_order=list(rows), column_config=plain, **options)


def parse_pc(text: str, label: str) -> float:
    """Return the Pc in a text field."""
    try:
        pc = float(text.replace(",", "."))
    except ValueError:
        pc = 0.0
    if not 1e-15 <= pc <= 1:
        raise BeaconError(f"{label}: '{text}' is not a Pc between 1e-15 and 1. Write it like 1e-05.")
    return pc
