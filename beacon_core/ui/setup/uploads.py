"""Uploads are opened as soon as they arrive. They enter the workspace only when that is asked for."""

from dataclasses import dataclass, field

import streamlit as st

from beacon_core.desk.carrying import carry_work, has_work_on
from beacon_core.desk.datasets import DataKind
from beacon_core.desk.desk import Desk
from beacon_core.desk.imports.importing import ImportReport, origin_of
from beacon_core.desk.loading import OutcomesOnlyError, load
from beacon_core.errors import BeaconError
from beacon_core.readers.notes import FileNote, NothingReadError
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.headings import HeadingChoices
from beacon_core.ui import access, sources
from beacon_core.ui.setup.headings_form import headings_form, session_choices
from beacon_core.ui.setup.imports import add_control, file_report
from beacon_core.words import counted, plain

_ABOUT = "CCSDS KVN or XML, a provider's JSON, any table of conjunctions, outcomes, or zips of them"
_MOST_NAMED = 3


@dataclass
class Held:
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


def upload_control(desk: Desk) -> None:
    held, whole_folder = _held(), st.session_state.get("whole_folder", False)
    key = f"uploader {whole_folder} {held.edition}"
    if key not in st.session_state:
        held.earlier, held.present = held.files(), {}
    uploads = st.file_uploader(_ABOUT, accept_multiple_files="directory" if whole_folder else True, key=key)
    st.toggle("Choose a whole folder", key="whole_folder")
    held.present = {upload.file_id: Source(upload.name, upload.getvalue()) for upload in uploads}
    _earlier_files(held)

    choices = session_choices(desk)
    if held.reading(choices) != held.read_as:
        _open(desk, held, choices)
        st.session_state.pop("imported", None)
        st.rerun()
    if report := add_control(desk, list(held.files().values()), str(hash(held.read_as[0]))):
        if report.failure is None:
            _let_go(desk, held, report)
        st.rerun()


def upload_problems(desk: Desk) -> None:
    held = _held()
    tables = [note for note in held.notes if note.sample is not None]
    asking = [note for note in tables if note.sample and note.sample.asks]
    opened = [note for note in tables if note.file == st.session_state.get("columns_of")] or asking
    if opened and opened[0].sample is not None:
        with st.container(border=True):
            headings_form(desk, opened[0], opened[0].sample)
        if len(held.notes) == 1:
            return
    if isinstance(held.error, OutcomesOnlyError):
        st.info("These are outcomes. Upload their messages too, or add them to the workspace if it has those.")
    elif isinstance(held.error, NothingReadError) and len(held.notes) > _MOST_NAMED:
        st.error("No messages were read. The table gives the cause for each file.")
        file_report(held.notes, "unread_files")
    elif held.error is not None:
        st.error(plain(held.error))


def columns_control() -> None:
    """Offer the form for any table that was uploaded."""
    if names := list(dict.fromkeys(note.file for note in _held().notes if note.sample is not None)):
        label = "Choose the columns of a table"
        st.selectbox(label, names, None, key="columns_of", placeholder=label, label_visibility="collapsed", width=420)


def _let_go(desk: Desk, held: Held, report: ImportReport) -> None:
    """Close the files that are now in the workspace, taking along the work on them. Those that were refused stay."""
    if (opened := sources.uploaded()) is not None and has_work_on(desk, files := desk.files(opened)):
        carry_work(desk, files, desk.workspace())
    refused = report.refused_whole()
    held.earlier = {key: file for key, file in held.files().items() if origin_of(file) in refused}
    held.present, held.edition = {}, held.edition + 1
    _open(desk, held, session_choices(desk))
    sources.switch_to(DataKind.WORKSPACE)


def _held() -> Held:
    return st.session_state.setdefault("held_uploads", Held())


def _earlier_files(held: Held) -> None:
    names = [source.name for key, source in held.files().items() if key in held.earlier]
    if not names:
        return
    more = f" and {counted(len(names) - _MOST_NAMED, 'other file')}" if len(names) > _MOST_NAMED else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"Still open, and read with whatever you add: {plain(', '.join(names[:_MOST_NAMED]))}{more}.")
        if st.button("Close these"):
            held.earlier = {}
            st.rerun()


def _open(desk: Desk, held: Held, choices: HeadingChoices) -> None:
    loaded, before = None, sources.uploaded()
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
    if loaded is None:
        sources.close_files()
        return
    if before is not None and access.may_change() and has_work_on(desk, desk.files(before)):
        carry_work(desk, desk.files(before), desk.files(loaded))
    sources.show_files(loaded)
