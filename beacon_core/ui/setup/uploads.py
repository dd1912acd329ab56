"""Uploads are opened as soon as they arrive. They enter the workspace only when that is asked for."""

from dataclasses import dataclass, field

import streamlit as st

from beacon_core.desk.desk import Desk
from beacon_core.desk.loading import OutcomesOnlyError, load
from beacon_core.errors import BeaconError
from beacon_core.readers.notes import FileNote, NothingReadError
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.headings import HeadingChoices
from beacon_core.ui import sources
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

    def files(self) -> dict[str, Source]:
        """A file that is uploaded again replaces the earlier one of its name."""
        names = {source.name for source in self.present.values()}
        return {key: source for key, source in self.earlier.items() if source.name not in names} | self.present


def upload_control(desk: Desk) -> None:
    held, whole_folder = _held(), st.session_state.get("whole_folder", False)
    key = f"uploader {whole_folder}"
    if key not in st.session_state:
        held.earlier, held.present = held.files(), {}
    uploads = st.file_uploader(_ABOUT, accept_multiple_files="directory" if whole_folder else True, key=key)
    st.toggle("Choose a whole folder", key="whole_folder")
    held.present = {upload.file_id: Source(upload.name, upload.getvalue()) for upload in uploads}
    _earlier_files(held)

    choices = session_choices(desk)
    wanted = (tuple(held.files()), choices if held.files() else None)
    if wanted != held.read_as:
        _open(held, choices)
        held.read_as = wanted
        st.session_state.pop("imported", None)
        st.rerun()
    add_control(desk, list(held.files().values()), str(hash(held.read_as[0])))


def upload_problems(desk: Desk) -> None:
    held = _held()
    for note in held.notes:
        if note.unknown_table is not None:
            with st.container(border=True):
                headings_form(desk, note, note.unknown_table)
            if len(held.notes) == 1:
                return
            break
    if isinstance(held.error, OutcomesOnlyError):
        st.info("These are outcomes. Upload their messages too, or add them to the workspace if it has those.")
    elif isinstance(held.error, NothingReadError) and len(held.notes) > _MOST_NAMED:
        st.error("No messages were read. The table gives the cause for each file.")
        file_report(held.notes, "unread_files")
    elif held.error is not None:
        st.error(plain(held.error))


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


def _open(held: Held, choices: HeadingChoices) -> None:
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
    if loaded is None:
        sources.close_files()
    else:
        sources.show_files(loaded)
