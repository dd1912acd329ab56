"""Uploads are previewed as soon as they arrive. They enter the workspace only when that is asked for."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import streamlit as st

from beacon_core.errors import BeaconError, describe_error
from beacon_core.formatting import escape, format_count
from beacon_core.readers.notes import FileNote, NothingReadError
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.headings import HeadingChoices
from beacon_core.service.context import Context
from beacon_core.service.imports.importing import MAX_PREFIX, ImportOptions, ImportReport, file_digest
from beacon_core.service.loading import OutcomesOnlyError, load
from beacon_core.store.imports import ImportCounts
from beacon_core.ui import access, sources, widgets
from beacon_core.ui.data.headings import headings_form, session_choices
from beacon_core.ui.data.imports import file_report, show_report
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.navigation import go_to
from beacon_core.ui.sources import DataChoice

_ABOUT = "CCSDS KVN or XML, a provider's JSON, any table of conjunctions, outcomes, or zips of them"
_WHY_ADD = "Keep these messages, so that you can decide on them. You can undo it on the Data page."
_MAX_NAMED = 3


@dataclass
class Uploads:
    """The session's files by upload id. The uploader forgets its own on a change of page; those become `earlier`."""

    earlier: dict[str, Source] = field(default_factory=dict)
    present: dict[str, Source] = field(default_factory=dict)
    read_as: tuple[tuple[str, ...], HeadingChoices | None] = ((), None)
    notes: tuple[FileNote, ...] = ()
    error: BeaconError | None = None
    edition: int = 0  # a new one empties the uploader

    def files(self) -> dict[str, Source]:
        """Return each file once. Two that share a name and differ are two files."""
        return self.earlier | {key: file for key, file in self.present.items() if file not in self.earlier.values()}

    def reading(self, choices: HeadingChoices) -> tuple[tuple[str, ...], HeadingChoices | None]:
        """Return what a reading of these files depends on."""
        keys = tuple(self.files())
        return keys, choices if keys else None


def upload_control(context: Context) -> None:
    held, whole_folder = _held(), st.session_state.get("whole_folder", False)
    key = f"uploader {whole_folder} {held.edition}"
    if key not in st.session_state:
        held.earlier, held.present = held.files(), {}
    uploads = st.file_uploader(_ABOUT, accept_multiple_files="directory" if whole_folder else True, key=key)
    st.toggle("Choose a whole folder", key="whole_folder")
    held.present = {upload.file_id: Source(upload.name, upload.getvalue()) for upload in uploads}
    _earlier_files(held)

    choices = session_choices(context)
    if held.reading(choices) != held.read_as:
        _open(held, choices)
        st.session_state.pop("imported", None)
        st.rerun()
    _add_control(held)


def upload_problems(context: Context) -> None:
    held = _held()
    tables = [note for note in held.notes if note.sample is not None]
    asking = [note for note in tables if note.sample and note.sample.needs_choice]
    opened = [note for note in tables if note.file == st.session_state.get("columns_of")] or asking
    if opened and opened[0].sample is not None:
        with st.container(border=True):
            headings_form(context, opened[0], opened[0].sample)
        if len(held.notes) == 1:
            return
    if isinstance(held.error, OutcomesOnlyError):
        st.info("These are outcomes. Upload their messages too, or add them to the workspace if it has those.")
    elif isinstance(held.error, NothingReadError) and len(held.notes) > _MAX_NAMED:
        st.error("No messages were read. The table gives the cause for each file.")
        file_report(held.notes, "unread_files")
    elif held.error is not None:
        st.error(escape(held.error))


def columns_control() -> None:
    """Offer the form for any table that was uploaded."""
    if names := list(dict.fromkeys(note.file for note in _held().notes if note.sample is not None)):
        label = "Choose the columns of a table"
        st.selectbox(label, names, None, key="columns_of", placeholder=label, label_visibility="collapsed", width=420)


def add_button() -> None:
    """Draw the button that stands in for those that a preview lacks. It adds the files, and stays on the page."""
    if st.button("Add to the workspace", type="primary", disabled=not access.may_change(), help=_WHY_ADD):
        event_id = st.session_state.get("event")
        report = _add_to_workspace("")
        if report.failure or report.id_clash or report.counts.skipped or report.warnings:
            go_to("data")
        st.session_state["event"] = event_id
        widgets.announce(str(report))
        st.rerun()


def _add_control(held: Uploads) -> None:
    """Draw the Data page's form of that button, which also takes a prefix for ids, and the result of pressing it."""
    count = len(_files_to_add(held))
    with st.container(horizontal=True, vertical_alignment="center"):
        label = f"Add {format_count(count, 'file')} to the workspace" if held.files() else "Add to the workspace"
        asked = st.button(label, disabled=not (count and access.may_change()), help=_WHY_ADD)
        prefix = st.text_input(
            "Prefix for the ids in tables",
            placeholder="Id prefix (optional)",
            max_chars=MAX_PREFIX,
            width=160,
            label_visibility="collapsed",
            disabled=not count,
            key=f"prefix {hash(held.read_as[0])}",
        )
        widgets.link("queue", "Go to the queue")
    if asked:
        _add_to_workspace(prefix)
        st.rerun()
    if "imported" in st.session_state:
        show_report(st.session_state["imported"])


def _files_to_add(held: Uploads) -> list[Path | Source]:
    """Return the uploads, or else the files that `beacon app` was given."""
    return list(held.files().values()) or list(LAUNCH.loaded.items if LAUNCH.loaded else ())


def _add_to_workspace(prefix: str) -> ImportReport:
    """Import the open files, and show the workspace. Uploads that were refused whole stay open."""
    held, team = _held(), access.team_context()
    options = ImportOptions() if held.files() else LAUNCH.import_options
    try:
        with st.spinner("Importing"):
            report = team.import_files(_files_to_add(held), replace(options, prefix=prefix))
    except (BeaconError, OSError) as error:
        report = ImportReport(number=None, counts=ImportCounts(), failure=describe_error(error))
    st.session_state["imported"] = report
    if report.failure is None:
        refused = report.refused_whole()
        held.earlier = {key: file for key, file in held.files().items() if file_digest(file) in refused}
        held.present, held.edition = {}, held.edition + 1
        _open(held, session_choices(team))
        sources.switch_to(DataChoice.WORKSPACE)
    return report


def _held() -> Uploads:
    return st.session_state.setdefault("held_uploads", Uploads())


def _earlier_files(held: Uploads) -> None:
    names = [source.name for key, source in held.files().items() if key in held.earlier]
    if not names:
        return
    more = f" and {format_count(len(names) - _MAX_NAMED, 'other file')}" if len(names) > _MAX_NAMED else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"Still open, and read with whatever you add: {escape(', '.join(names[:_MAX_NAMED]))}{more}.")
        if st.button("Close these"):
            held.earlier = {}
            st.rerun()


def _open(held: Uploads, choices: HeadingChoices) -> None:
    loaded = None
    notes: tuple[FileNote, ...] = ()
    failure: BeaconError | None = None
    try:
        if held.files():
            with st.spinner("Reading"):
                loaded = load(held.files().values(), choices=choices)
    except NothingReadError as error:
        notes, failure = error.notes, error
    except BeaconError as error:
        failure = error
    held.notes, held.error = notes if loaded is None else loaded.notes, failure
    held.read_as = held.reading(choices)
    sources.show_uploads(loaded)
