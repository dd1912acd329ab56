"""The Data page apart from uploading.

It has the switch between kinds of data, the totals, the examples and the demo's reset. It also has the result of the
last import, and the list of all imports, in which one can be undone.
"""

import io
import zipfile

import pandas as pd
import streamlit as st

from beacon_core import paths
from beacon_core.formatting import escape
from beacon_core.readers.notes import FileNote, FileStatus, notes_table, with_status
from beacon_core.service.context import Context
from beacon_core.service.imports.importing import ImportReport
from beacon_core.store.imports import ImportRecord
from beacon_core.ui import access, sources, widgets

_MAX_OFFERED = 500


def show_report(report: ImportReport) -> None:
    """Draw the result of the import that was just made."""
    if report.id_clash:
        st.warning(
            "A table was left out, because the workspace holds other events under its ids. To keep them apart, type a "
            "prefix such as week2- above, and add it again. The cause is under Imports."
        )
    if report.failure is not None:
        if not report.id_clash:
            st.error(escape(report.failure))
    elif report.counts.skipped:
        st.warning(f"{report} Skipped: {report.counts.skipped:,}, listed under Imports.")
    else:
        st.info(str(report))
    for warning in report.warnings:
        st.warning(escape(warning))


def imports_section(context: Context) -> None:
    """List the workspace's imports, with controls to acknowledge their alarm, see their problems and undo one."""
    records = context.store.imports.records()[::-1]
    if not records:
        return
    st.subheader("Imports", anchor=False)
    if alarming := [record.number for record in records if record.alarming]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(context.import_alarms()[0].words)
            about = "Clears the alarm. The list keeps what was skipped."
            if st.button("Acknowledge", type="primary", disabled=not access.may_change(), help=about):
                context.acknowledge_imports(st.session_state.get("alarming_shown", alarming))
                st.rerun()
    st.session_state["alarming_shown"] = alarming  # a click must not clear what failed after the page was drawn
    _imports_table(records)

    offered = {record.number: record for record in records[:_MAX_OFFERED]}
    first_shown = next((place for place, record in enumerate(offered.values()) if record.alarming), 0)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        number = st.selectbox("Import", list(offered), first_shown, lambda at: f"{at}: {offered[at].source}", width=420)
        can_undo = offered[number].can_be_undone and access.may_change()
        # Once the import is undone this is another popover, which starts closed.
        key = f"undo {number} {can_undo}"
        with st.popover(f"Undo import {number}", disabled=not can_undo, key=key, on_change="rerun"):
            st.markdown(
                "This takes out what only this import brought, and brings back what it withdrew. Decisions stay."
            )
            if st.button("Take it back", key=f"undo {number}", disabled=not can_undo):
                st.session_state["undone"] = f"Undid import {number}: {context.undo_import(number)}."
                st.session_state.pop("imported", None)
                st.rerun()
    if undone := st.session_state.pop("undone", None):
        st.toast(undone)
    if offered[number].failure:
        st.error(escape(offered[number].failure))
    elif notes := context.store.imports.notes(number):
        file_report(notes, "import_problems")
    else:
        st.caption(f"Import {number} skipped and flagged nothing.")


def file_report(notes: list[FileNote] | tuple[FileNote, ...], name: str) -> None:
    """Draw a table of what happened to each file, which downloads under that name."""
    rows = notes_table(notes)
    shown = rows.assign(file=_without_shared_folders(rows["file"]))
    widgets.table(shown.rename(columns=str.capitalize), name, file=rows)


def data_control() -> None:
    """Draw the switch between the open files, the workspace and the demo."""
    st.session_state["data_shown"] = sources.current_choice()
    st.segmented_control(
        "Show",
        sources.available_choices(),
        required=True,
        key="data_shown",
        on_change=lambda: sources.switch_to(st.session_state["data_shown"]),
        label_visibility="collapsed",
    )


def totals(context: Context) -> None:
    if context.is_team:
        stored = context.store.counts(context.now())
        counts = {"Messages": stored.messages, "Events": stored.events, "Past TCA": stored.past_events}
    else:
        loaded = context.dataset().loaded
        counts = {
            "Messages": len(loaded.messages),
            "Events": loaded.messages["event_id"].nunique(),
            "Outcomes": len(loaded.outcomes),
            "Flagged": len(with_status(loaded.notes, FileStatus.FLAGGED)),
            "Skipped": len(with_status(loaded.notes, FileStatus.SKIPPED)),
        }
    for cell, (name, count) in zip(st.columns(5), counts.items(), strict=False):
        cell.metric(name, f"{count:,}")


def examples_control() -> None:
    def zipped() -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as packed:
            for path in sorted(paths.EXAMPLE_MESSAGES.iterdir()):
                packed.writestr(path.name, path.read_bytes())
        return buffer.getvalue()

    st.download_button("Download the examples", zipped, "simulated_examples.zip", "application/zip", on_click="ignore")


def reset_control(demo: Context) -> None:
    def reset() -> None:
        demo.reset_demo()
        sources.switch_to(sources.DataChoice.DEMO)
        st.session_state["confirm reset"] = False
        widgets.announce("The demo is as it was at the start.")

    with st.popover("Reset the demo", disabled=not access.may_change(), key="confirm reset", on_change="rerun"):
        st.markdown("This deletes the demo's decisions, notes, handovers and settings, for everyone.")
        st.button("Delete them", on_click=widgets.showing_errors(reset))


def _imports_table(records: list[ImportRecord]) -> None:
    rows = pd.DataFrame(
        {
            "Import": [record.number for record in records],
            "started": pd.to_datetime([record.started for record in records], utc=True),
            "Result": [text[:1].upper() + text[1:] for text in map(str, records)],
            "From": [record.source for record in records],
        }
    )
    columns = {"Import": st.column_config.NumberColumn(width=60), "started": widgets.time_column("Started")}
    widgets.table(rows, "imports", columns, max_height=200)


def _without_shared_folders(names: pd.Series) -> pd.Series:
    """Remove the leading folders that all these paths share."""
    while True:
        folders = names.astype("str").str.extract(r"^([^/\\]*[/\\])", expand=False)
        if folders.isna().any() or folders.nunique() != 1:
            return names
        names = names.str.slice(len(folders.iloc[0]))
