"""The handover page's period, downloads and tables."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd
import streamlit as st

from beacon_core import paths
from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.desk.desk import MAX_NOTE
from beacon_core.errors import BeaconError
from beacon_core.model.bundle import chance_sentence
from beacon_core.reports.handover import last_shift_sentence, readable_rows, to_html
from beacon_core.reports.tables import to_csv
from beacon_core.triage.changes import HandedOver, Period
from beacon_core.triage.handover import CSV_COLUMNS, Handover, Section
from beacon_core.ui import access, background, sources, widgets
from beacon_core.ui.clock import EARLIEST, LATEST
from beacon_core.ui.session import clocked_desk, session_board
from beacon_core.ui.triage import queue_reasons
from beacon_core.ui.triage.deciding import name_field, signed
from beacon_core.words import hours, plain


def open_period() -> tuple[Board, Period]:
    """The board, with enough of the past loaded, and the period that the handover covers."""
    desk = clocked_desk()
    about = "Empty means since the last handover, or else a day back."
    chosen = st.sidebar.datetime_input(
        "Since (UTC)", None, EARLIEST, LATEST, key="since", format="YYYY-MM-DD", help=about, bind="query-params"
    )
    kind = sources.current_kind(desk)
    data = None if kind is DataKind.WORKSPACE else sources.dataset_of(desk, kind)
    try:
        period = desk.period(data, None if chosen is None else pd.Timestamp(chosen, tz="UTC"))
    except BeaconError:
        session_board(desk)  # the clock's control, with which to mend it
        raise
    return session_board(desk, open_at=period.since), period


def last_shift(board: Board, period: Period) -> None:
    if (handed := period.opened_by) is None:
        return
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(plain(last_shift_sentence(handed)))
            if not handed.accepted_by and access.may_change():
                st.button("Accept", on_click=_accept, args=(board, handed), size="small")
        if handed.note:
            st.markdown(f"**Shift note:** {plain(handed.note)}")


def shift_fields(board: Board) -> None:
    if access.may_change():
        with st.container(horizontal=True, gap="xsmall"):
            name_field(board.desk)
            about = "A note for the next shift"
            st.text_input(
                about,
                key="shift_note",
                max_chars=MAX_NOTE,
                placeholder=about,
                label_visibility="collapsed",
                persist_state="session",
            )


def _accept(board: Board, handed: HandedOver) -> None:
    try:
        signed(board.desk).accept_handover(board.data, handed)
    except (BeaconError, OSError) as error:
        st.error(plain(error))


def buttons(board: Board, handover: Handover) -> None:
    """The next shift reads what was downloaded, so that is where its own period must start."""
    name, note = signed(board.desk).user.strip(), st.session_state.get("shift_note", "").strip()
    handover = replace(handover, given_by=name, note=note)
    downloaded, session = _downloaded(board), background.session_name()

    def noting(form: str, write: Callable[[Handover], bytes]) -> Callable[[], bytes]:
        def content() -> bytes:
            downloaded[session, form] = handover
            return write(handover)

        return content

    st.download_button(
        "Download HTML", widgets.guarded(noting("html", to_html)), "handover.html", "text/html", on_click="ignore"
    )
    widgets.download_button(noting("csv", lambda report: to_csv(report.rows[CSV_COLUMNS])), "handover")
    replaying = board.data.kind is DataKind.WORKSPACE and not board.live
    about = "The next handover starts where the report that you downloaded ends, or else where this page does."
    st.button(
        "Mark as handed over",
        on_click=_mark,
        args=(board, handover),
        type="primary",
        help="Set the clock to Now first." if replaying else about,
        disabled=replaying or not access.may_change(),
    )


@st.cache_resource(show_spinner=False)
def _downloads(workspace: Path, scope: str, clock: pd.Timestamp | None) -> dict[tuple[str, str], Handover]:
    """The latest by session and form. The server keeps them, so that a reload of the page forgets none."""
    return {}


def _downloaded(board: Board) -> dict[tuple[str, str], Handover]:
    return _downloads(paths.workspace_file(), board.data.scope, board.desk.clock.set_to)


def _mark(board: Board, on_screen: Handover) -> None:
    downloaded = _downloaded(board)
    # One of an earlier period has been followed by another mark.
    current = [report for report in list(downloaded.values()) if report.period.until > on_screen.period.since]
    handed = min([*current, on_screen], key=lambda report: report.period.until)
    try:
        note = st.session_state.get("shift_note", "").strip()
        board.mark_handed_over(replace(handed, given_by=signed(board.desk).user.strip(), note=note))
    except (BeaconError, OSError) as error:
        st.error(plain(error))
        return
    downloaded.clear()
    st.session_state.update(since=None, shift_note="")
    source = "this page" if handed is on_screen else "the downloaded report"
    st.toast(f"Handed over. Changes now count from {handed.period.until:%H:%M} UTC, where {source} ends.")


def section_table(handover: Handover, section: Section, when_empty: str) -> None:
    rows = readable_rows(handover, section)
    if rows.empty:
        st.caption(when_empty)
        return

    events = handover.section(section)
    queue_reasons.draw_recalled(events)
    # Numbers in place of the report's words, so that they sort as numbers.
    shown = rows.assign(Band=widgets.band_cells(events), Pc=events["pc"], Miss=events["miss_distance"])
    shown["Deadline in"], shown["Chance"] = (
        hours(events["deadline"] - handover.period.until),
        100 * events["probability"],
    )
    if len(handover.models.each) > 1:
        shown.insert(list(shown).index("Chance") + 1, "Of", widgets.chance_of_cells(events, handover.models))
    shown = shown[[name for name in shown if name != "TCA (UTC)"] + ["TCA (UTC)"]]
    columns = {
        "Deadline in": widgets.deadline_column(),
        "Band": widgets.band_column(cells=shown["Band"]),
        "Pc": widgets.pc_column(),
        "Miss": widgets.miss_column(),
        "Chance": widgets.chance_column(chance_sentence(handover.models)),
        "Flags": st.column_config.TextColumn(width="large"),
    }
    widgets.event_table(shown, events["event_id"], f"handover: {section}", columns, horizon="latest")
