"""The parts of the Handover page: its period, the last handover, the form that hands over, and the lists of events."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from beacon_core.errors import BeaconError
from beacon_core.formatting import escape, format_time, to_hours
from beacon_core.reports.handover import as_files, format_burns, format_rows, last_shift_sentence, to_html
from beacon_core.service.context import MAX_NOTE
from beacon_core.service.queue import Queue
from beacon_core.store.decisions import StoredReport
from beacon_core.triage.decisions import Status
from beacon_core.triage.handover import BurnRecord, Handover, HandoverRecord, Period
from beacon_core.ui import access, widgets
from beacon_core.ui.decisions import show_refusal, with_typed_name
from beacon_core.ui.session import clocked_context, session_queue

_MAX_IN_FULL = 40


def open_period() -> tuple[Queue, Period]:
    """Draw the Since field. Return the queue, with enough of the past loaded, and the handover's period."""
    context = clocked_context()
    about = "Empty means since the last handover, or else a day back."
    with st.sidebar:
        since = widgets.time_field("Since (UTC)", "since", help=about, bind="query-params")
    try:
        period = context.period(since)
    except BeaconError:
        session_queue(context)  # this draws the clock, which the user may need to correct
        raise
    if since is None and period.opened_by is None and context.clock.is_running:
        # A start that moved with the clock would have every event compared again at each redraw.
        period = replace(period, since=period.since.floor("10min"))
    return session_queue(context, open_at=period.since), period


def last_shift(queue: Queue, period: Period) -> None:
    """Show the handover that this period starts from, and offer the reports that were kept."""
    handed, reports = period.opened_by, queue.context.store.decisions.reports()
    if handed is None and not reports:
        return
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            if handed is not None:
                st.markdown(escape(last_shift_sentence(handed)))
                if not handed.accepted_by and access.may_change():
                    name = with_typed_name(queue.context).user.strip()
                    label = f"Accept as {escape(name)}" if name else "Accept"
                    accept = widgets.showing_errors(_accept)
                    st.button(label, key="accept", on_click=accept, args=(queue, handed), size="small")
        if handed is not None and handed.note:
            st.markdown(f"**Shift note:** {escape(handed.note)}")
        if reports:
            _kept_reports(queue, reports)


def hand_over_form(queue: Queue, handover: Handover) -> None:
    """Draw the form that stores the report as it is on the screen, with a note, and starts the next period."""
    if queue.context.is_preview:
        show_refusal(queue, "These files are only a preview. Add them to the workspace to hand them over.")
        return
    if not access.may_change():
        st.button("Mark as handed over", help="You may view, but not hand over.", disabled=True)
        return
    obstacle = None
    if queue.context.is_team and not queue.live:
        obstacle = "Set the clock to Now first."
    elif handover.period.since > queue.context.period().since:
        obstacle = "Clear Since first. The changes before it would be in no report."
    # A form sends the note with the click, however soon after typing that comes.
    with st.form("hand over", border=False, enter_to_submit=False), st.container(horizontal=True, gap="xsmall"):
        widgets.text_field("A note for the next shift", "shift_note", MAX_NOTE)
        st.form_submit_button(
            "Mark as handed over",
            on_click=widgets.showing_errors(_hand_over),
            args=(queue, handover),
            type="primary",
            help=obstacle or "Keeps this report with your note, for anyone to download. The next starts where it ends.",
            disabled=obstacle is not None,
        )


def draft_downloads(handover: Handover) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("This page as a draft, which has no shift note and hands nothing over:", width="content")
        widgets.download_button(lambda: to_html(handover), "draft", "Draft as HTML", "html")
        widgets.download_button(lambda: as_files(handover).csv, "draft", "Draft as CSV")


def event_lists(handover: Handover) -> None:
    """List the reds that need a decision, then the other events that do, and then the decided ones."""
    undecided, decided = handover.undecided(), handover.decided()
    is_red = undecided["counts_as_red"]
    _event_list(handover, "Reds to decide", undecided[is_red], in_full=True)
    _event_list(handover, "Undecided and not routine", undecided[~is_red], in_full=True)
    is_followed = (decided["status"] != Status.DISMISS) | (decided["rise"] != "")
    _event_list(handover, "Decided", decided, in_full=is_followed)


def _event_list(handover: Handover, title: str, events: pd.DataFrame, *, in_full: pd.Series | bool) -> None:
    """Draw a heading, a line for each of the first 40 events that are wanted `in_full`, and a table of the rest."""
    if events.empty:
        return
    st.subheader(f"{title} ({len(events):,})", anchor=False)
    listed = events[pd.Series(in_full, events.index)][:_MAX_IN_FULL]
    with st.container(gap="xsmall"):
        for row in format_rows(handover, listed).to_dict("records"):
            _in_full(row)
    if len(events) > len(listed):
        if len(listed):
            st.caption(f"And {len(events) - len(listed):,} more:")
        event_grid(handover, events.drop(listed.index), title.lower())


def burn_tables(record: BurnRecord) -> None:
    """Draw the burns of a period or a month, and each satellite's total."""
    if record.burns.empty:
        return
    st.subheader("Burns", anchor=False)
    shown, joined = format_burns(record), {name: record.burns[name].map(" ".join) for name in ("events", "ephemerides")}
    widgets.table(shown.burns, "burns", file=record.burns.assign(**joined), max_height=350)
    st.caption(
        "A Pc is the sum over the events that the burn was meant for: before, as they stood when it was decided on, "
        "and after, with the plan. After is empty if the burn was dropped, or its effect is not known."
    )
    if len(record.totals):
        widgets.table(shown.totals, "burns_by_satellite", file=record.totals, max_height=350)


def event_grid(handover: Handover, events: pd.DataFrame, name: str) -> None:
    """Draw some of the handover's events as a table, with an Open button on each row."""
    # Numbers in place of the report's text, so that they sort as numbers.
    shown = format_rows(handover, events).assign(Band=widgets.band_cells(events), Pc=events["pc"])
    shown["Deadline in"] = to_hours(events["deadline"] - handover.period.until).where(events["pending"])
    parts = shown[["What changed", "Note", "Flags"]].to_numpy()
    shown["Changes, notes and flags"] = ["; ".join(filter(None, own)) for own in parts]
    columns = {
        "Deadline in": widgets.deadline_column(),
        "Band": widgets.band_column(cells=shown["Band"]),
        "Pc": widgets.pc_column(),
    }
    shown["Objects"] = shown["Objects"].where(shown["Objects"] != "", shown["Event"])
    order = [
        "Objects",
        "Band",
        "Pc",
        *["Deadline in"] * bool(events["pending"].any()),
        "Status",
        "Changes, notes and flags",
    ]
    widgets.event_table(shown[order], events["event_id"], name, columns, horizon="latest")


def _kept_reports(queue: Queue, reports: list[StoredReport]) -> None:
    def label(report: StoredReport) -> str:
        return f"Report of {format_time(report.at)}, {report.given_by}".removesuffix(", ")

    with st.container(horizontal=True, vertical_alignment="center"):
        key = f"report after {reports[0].number}"
        report = st.selectbox("Kept report", reports, 0, label, key, label_visibility="collapsed", width=360)
        name = f"handover_{report.at:%Y-%m-%d_%H%M}"
        files = partial(queue.context.store.decisions.report_files, report.number)
        widgets.download_button(lambda: files().html, name, "Download HTML", "html", quiet=False)
        widgets.download_button(lambda: files().csv, name)


def _accept(queue: Queue, handed: HandoverRecord) -> None:
    with_typed_name(queue.context).accept_handover(handed)


def _hand_over(queue: Queue, on_screen: Handover) -> None:
    note = st.session_state.get("shift_note", "").strip()
    handover = replace(on_screen, given_by=with_typed_name(queue.context).signature(note), note=note)
    queue.mark_handed_over(handover, as_files(handover))
    st.session_state.update(
        since=None, shift_note="", analyst=""
    )  # on a shared console, the next to act is someone else
    st.toast(f"Handed over. The report is kept, and changes now count from {handover.period.until:%H:%M} UTC.")


def _in_full(row: dict[str, str]) -> None:
    due = {"": "", "passed": ", deadline passed"}.get(row["Deadline in"], f", decide in {row['Deadline in']}")
    colour = "red" if row["Status"] == Status.REOPENED else "gray"
    status = "" if row["Status"] == Status.UNDECIDED else f" :{colour}-badge[{row['Status']}]"
    story = "; ".join(filter(None, [row["What changed"], row["Note"], row["Flags"]]))
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        choices = {"open_event": row["Event"], "horizon": "latest"}
        st.button("Open", key=f"open {row['Event']}", on_click=st.session_state.update, args=(choices,), size="small")
        name, band = escape(row["Objects"] or row["Event"]), widgets.band_badge(row["Band"])
        st.markdown(f"{band} **{name}**, {row['Pc']}{due}.{status} {escape(story[:1].upper() + story[1:])}")
