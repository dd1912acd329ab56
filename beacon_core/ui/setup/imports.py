"""The Data page's imports: adding uploads to the workspace, the list of those so far, and taking one back."""

import pandas as pd
import streamlit as st

from beacon_core.desk.desk import Desk
from beacon_core.desk.imports.importing import MAX_PREFIX, ImportOptions, ImportReport
from beacon_core.errors import BeaconError
from beacon_core.readers.notes import FileNote, notes_table
from beacon_core.readers.sources import Source
from beacon_core.store.imports import ImportRecord
from beacon_core.ui import access, widgets
from beacon_core.words import counted, plain

_MOST_OFFERED = 500


def add_control(desk: Desk, held: list[Source], upload_key: str) -> ImportReport | None:
    """Draw the button that adds the uploads, and return its report if it has just been pressed."""
    with st.container(horizontal=True, vertical_alignment="center"):
        label = f"Add {counted(len(held), 'file')} to the workspace" if held else "Add to the workspace"
        asked = st.button(
            label,
            disabled=not (held and access.may_change()),
            help="Keep these messages for later shifts, with what was decided on them. You can undo it below.",
        )
        prefix = st.text_input(
            "Prefix for the ids in tables",
            placeholder="Id prefix (optional)",
            max_chars=MAX_PREFIX,
            width=160,
            label_visibility="collapsed",
            disabled=not held,
            key=f"prefix {upload_key}",
        )
        widgets.link("queue", "Go to the queue")
    if asked:
        try:
            with st.spinner("Importing"):
                report = st.session_state["imported"] = desk.import_files(held, ImportOptions(prefix=prefix))
        except (BeaconError, OSError) as error:
            st.error(plain(error))
            return None
        return report
    if "imported" in st.session_state:
        _show_result(st.session_state["imported"])
    return None


def _show_result(report: ImportReport) -> None:
    if report.id_clash:
        st.warning(
            "A table was left out, because the workspace holds other events under its ids. To keep them apart, type a "
            "prefix such as week2- above, and add it again. The cause is under Imports."
        )
    if report.failure is not None:
        if not report.id_clash:
            st.error(plain(report.failure))
    elif report.tally.skipped:
        st.warning(f"{report.in_words()} Skipped: {report.tally.skipped:,}, listed under Imports.")
    else:
        st.success(report.in_words())
    for warning in report.warnings:
        st.warning(plain(warning))


def imports_section(desk: Desk) -> None:
    records = desk.store.imports.records()[::-1]
    if not records:
        return
    st.subheader("Imports", anchor=False)
    if alarming := [record.number for record in records if record.alarming]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(desk.import_alarms()[0].words)
            if st.button(
                "Acknowledge",
                type="primary",
                disabled=not access.may_change(),
                help="Clears the alarm. The list keeps what was skipped.",
            ):
                desk.acknowledge_imports(st.session_state.get("alarming_shown", alarming))
                st.rerun()
    st.session_state["alarming_shown"] = alarming  # a click must not clear what failed after the page was drawn
    _imports_table(records)

    offered = {record.number: record for record in records[:_MOST_OFFERED]}
    first_shown = next((place for place, record in enumerate(offered.values()) if record.alarming), 0)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        number = st.selectbox(
            "Import", list(offered), first_shown, format_func=lambda at: f"{at}: {offered[at].source}", width=420
        )
        can_undo = offered[number].can_be_undone and access.may_change()
        # Once the import is undone this is another popover, which starts closed.
        with st.popover(
            f"Undo import {number}", disabled=not can_undo, key=f"undo {number} {can_undo}", on_change="rerun"
        ):
            st.markdown("This takes out the messages and outcomes that only this import brought. Decisions stay.")
            if st.button("Take it back", key=f"undo {number}", disabled=not can_undo):
                st.session_state["undone"] = (
                    f"Undid import {number}: {counted(desk.undo_import(number), 'message')} taken out."
                )
                st.session_state.pop("imported", None)
                st.rerun()
    if undone := st.session_state.pop("undone", None):
        st.toast(undone)
    if offered[number].failure:
        st.error(plain(offered[number].failure))
    elif notes := desk.store.imports.notes(number):
        file_report(notes, "import_problems")
    else:
        st.caption(f"Import {number} skipped and flagged nothing.")


def _imports_table(records: list[ImportRecord]) -> None:
    rows = pd.DataFrame(
        {
            "Import": [record.number for record in records],
            "started": pd.to_datetime([record.started for record in records], utc=True),
            "Result": [words[:1].upper() + words[1:] for words in map(ImportRecord.in_words, records)],
            "From": [record.source for record in records],
        }
    )
    columns = {"Import": st.column_config.NumberColumn(width=60), "started": widgets.time_column("Started")}
    widgets.table(rows, "imports", column_config=columns, row_height=31, height=min(38 + 31 * len(rows), 200))


def file_report(notes: list[FileNote] | tuple[FileNote, ...], name: str) -> None:
    rows = notes_table(notes)
    shown = rows.assign(file=_without_shared_folders(rows["file"]))
    widgets.table(shown.rename(columns=str.capitalize), name, file=rows)


def _without_shared_folders(paths: pd.Series) -> pd.Series:
    while (first := paths.astype("str").str.extract(r"^([^/\\]*[/\\])", expand=False)).nunique(
        dropna=False
    ) == 1 and first.notna().all():
        paths = paths.str.slice(len(first.iloc[0]))
    return paths
