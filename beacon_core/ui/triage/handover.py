"""The handover page's period, downloads and tables."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.desk.desk import MAX_NOTE
from beacon_core.errors import BeaconError
from beacon_core.model.bundle import chance_sentence
from beacon_core.reports.handover import as_files, last_shift_sentence, readable_rows, to_html
from beacon_core.store.decisions import KeptReport
from beacon_core.triage.changes import HandedOver, Period
from beacon_core.triage.handover import Handover, Section
from beacon_core.ui import access, sources, widgets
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
    data = None if kind is DataKind.WORKSPACE else sources.traffic_of(desk, kind)
    try:
        period = desk.period(data, None if chosen is None else pd.Timestamp(chosen, tz="UTC"))
    except BeaconError:
        session_board(desk)  # the clock's control, with which to mend it
        raise
    return session_board(desk, open_at=period.since), period


def last_shift(board: Board, period: Period) -> None:
    """Show the handover that this period starts from, and offer the reports that were kept."""
    handed, reports = period.opened_by, board.desk.reports(board.data)
    if handed is None and not reports:
        return
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            if handed is not None:
                st.markdown(plain(last_shift_sentence(handed)))
                if not handed.accepted_by and access.may_change():
                    st.button("Accept", on_click=widgets.saying_errors(_accept), args=(board, handed), size="small")
        if handed is not None and handed.note:
            st.markdown(f"**Shift note:** {plain(handed.note)}")
        if reports:
            _kept_reports(board, reports)


def _kept_reports(board: Board, reports: list[KeptReport]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        report = st.selectbox(
            "Kept report",
            reports,
            format_func=lambda each: f"Report of {each.at:%Y-%m-%d %H:%M} UTC, {each.given_by}".removesuffix(", "),
            key=f"report after {reports[0].number}",
            label_visibility="collapsed",
            width=360,
        )
        name = f"handover_{report.at:%Y-%m-%d_%H%M}"
        files = partial(board.desk.store.decisions.report_files, report.number)
        widgets.download_button(lambda: files().html, name, "Download HTML", "html", quiet=False)
        widgets.download_button(lambda: files().csv, name)


def _accept(board: Board, handed: HandedOver) -> None:
    signed(board.desk).accept_handover(board.data, handed)


def hand_over_form(board: Board, handover: Handover) -> None:
    """One step keeps the report as it is on the screen, with its note, and starts the next period where it ends."""
    if not access.may_change():
        st.button("Mark as handed over", help="You may view, but not hand over.", disabled=True)
        return
    obstacle = None
    if board.data.kind is DataKind.WORKSPACE and not board.live:
        obstacle = "Set the clock to Now first."
    elif handover.period.since > board.desk.period(board.data).since:
        obstacle = "Clear Since first. The changes before it would be in no report."
    # A form sends the note with the click, however soon after typing that comes.
    with st.form("hand over", border=False, enter_to_submit=False), st.container(horizontal=True, gap="xsmall"):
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
        st.form_submit_button(
            "Mark as handed over",
            on_click=widgets.saying_errors(_hand_over),
            args=(board, handover),
            type="primary",
            help=obstacle or "Keeps this report with your note, for anyone to download. The next starts where it ends.",
            disabled=obstacle is not None,
        )


def _hand_over(board: Board, on_screen: Handover) -> None:
    note = st.session_state.get("shift_note", "").strip()
    handover = replace(on_screen, given_by=signed(board.desk).signature(note), note=note)
    board.mark_handed_over(handover, as_files(handover))
    st.session_state.update(since=None, shift_note="")
    st.toast(f"Handed over. The report is kept, and changes now count from {handover.period.until:%H:%M} UTC.")


def draft_downloads(handover: Handover) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("This page as a draft, which has no shift note and hands nothing over:", width="content")
        widgets.download_button(lambda: to_html(handover), "draft", "Draft as HTML", "html")
        widgets.download_button(lambda: as_files(handover).csv, "draft", "Draft as CSV")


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
    if len(handover.models) > 1:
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
