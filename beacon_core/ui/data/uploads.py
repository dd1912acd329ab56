"""The Data page's uploader. Uploads are previewed at once, and enter the workspace only when the user adds them."""

from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import streamlit as st

from beacon_core.errors import BeaconError, describe_error
from beacon_core.formatting import escape, format_count
from beacon_core.readers.notes import FileNote, NothingReadError
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.description import Descriptions
from beacon_core.service.context import Context
from beacon_core.service.imports.importing import MAX_PREFIX, ImportOptions, ImportReport, file_digest
from beacon_core.service.loading import OutcomesOnlyError, load
from beacon_core.store.corrections import Namesake
from beacon_core.store.imports import ImportCounts
from beacon_core.ui import access, sources, widgets
from beacon_core.ui.budget import PERCENT
from beacon_core.ui.data.description import description_form, session_descriptions
from beacon_core.ui.data.imports import file_report
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.navigation import go_to
from beacon_core.ui.sources import DataChoice

_ABOUT = "CCSDS KVN or XML, a provider's JSON, any table of conjunctions, outcomes, or zips of them"
_WHY_ADD = "Keep these messages, so that you can decide on them. You can undo it on the Data page."
_MAX_NAMED = 3


@dataclass
class Uploads:
    """The session's uploaded files, by upload id, and the result of reading them.

    `present` are in the uploader now. It forgets its files on a change of page, and they then move to `earlier`.
    `read_as` is the value of `reading` when they were last read.
    """

    earlier: dict[str, Source] = field(default_factory=dict)
    present: dict[str, Source] = field(default_factory=dict)
    read_as: tuple[tuple[str, ...], Descriptions | None] = ((), None)
    notes: tuple[FileNote, ...] = ()
    error: BeaconError | None = None
    digests: frozenset[str] = frozenset()
    edition: int = 0  # part of the uploader's key, so that raising it empties the uploader

    def files(self) -> dict[str, Source]:
        """Return each file once. Two that share a name and differ are two files."""
        return self.earlier | {key: file for key, file in self.present.items() if file not in self.earlier.values()}

    def reading(self, descriptions: Descriptions) -> tuple[tuple[str, ...], Descriptions | None]:
        """Return the upload ids and the descriptions. The files are read again when these change."""
        keys = tuple(self.files())
        return keys, descriptions if keys else None


def upload_control(context: Context) -> None:
    """Draw the uploader and the Add button, and read the files if they have changed."""
    uploads, whole_folder = _session_uploads(), st.session_state.get("whole_folder", False)
    key = f"uploader {whole_folder} {uploads.edition}"
    if key not in st.session_state:
        uploads.earlier, uploads.present = uploads.files(), {}
    uploaded = st.file_uploader(_ABOUT, accept_multiple_files="directory" if whole_folder else True, key=key)
    st.toggle("Choose a whole folder", key="whole_folder")
    uploads.present = {upload.file_id: Source(upload.name, upload.getvalue()) for upload in uploaded}
    _earlier_files(uploads)

    descriptions = session_descriptions(context)
    if uploads.reading(descriptions) != uploads.read_as:
        _read(uploads, descriptions)
        st.session_state.pop("imported", None)
        st.rerun()
    _add_control(uploads)


def upload_problems(context: Context) -> None:
    """Draw the form for a table whose columns must be chosen, and the reason if nothing could be read."""
    uploads = _session_uploads()
    tables = [note for note in uploads.notes if note.sample is not None]
    asking = [note for note in tables if note.sample and note.sample.needs_choice]
    opened = [note for note in tables if note.file == st.session_state.get("columns_of")] or asking
    if opened and opened[0].sample is not None:
        with st.container(border=True):
            description_form(context, opened[0], opened[0].sample)
        if len(uploads.notes) == len(tables):
            return
    if "imported" in st.session_state:  # its report leads the page, and what is still open was left out of it
        return
    if isinstance(uploads.error, OutcomesOnlyError):
        st.info("These are outcomes. Upload their messages too, or add them to the workspace if it has those.")
    elif isinstance(uploads.error, NothingReadError) and len(uploads.notes) > _MAX_NAMED:
        st.error("No messages were read. The table gives the cause for each file.")
        file_report(uploads.notes, "unread_files")
    elif uploads.error is not None:
        st.error(escape(uploads.error))


def columns_control() -> None:
    """Offer the form for any table that was uploaded."""
    if names := list(dict.fromkeys(note.file for note in _session_uploads().notes if note.sample is not None)):
        label = "Choose the columns of a table"
        st.selectbox(label, names, None, key="columns_of", placeholder=label, label_visibility="collapsed", width=420)


def add_button() -> None:
    """Draw the button that a preview has in place of those that decide or save. It adds the files to the workspace.

    The page stays the same, unless the import has problems or the preview has a view of its own, such as a look-back.
    Then it goes to the Data page, since the browser keeps the values of hidden controls until their page is left.
    """
    if st.button("Add to the workspace", type="primary", disabled=not access.may_change(), help=_WHY_ADD):
        state = st.session_state
        event_id = state.get("event")
        has_own_view = state.get("horizon", "latest") != "latest" or state.get("unit") == PERCENT
        has_own_view |= not set(st.query_params) <= {"data", "event", "clock"}
        if _namesakes(_session_uploads()):  # the Data page asks whether they are corrections
            go_to("data")
        report = _add_to_workspace()
        state["event"] = event_id
        if (
            has_own_view
            or report.failure
            or report.id_clash
            or report.counts.skipped
            or report.counts.withdrawn
            or report.warnings
        ):
            go_to("data")
        widgets.announce(str(report))
        st.rerun()


def _add_control(uploads: Uploads) -> None:
    """Draw the Data page's form of that button, which also takes a prefix for ids, and the result of pressing it."""
    count, answers = len(_files_to_add(uploads)), {}
    for name, earlier in _namesakes(uploads).items():
        question = (
            f"Import {earlier.number} had a table named {escape(name)}, with these headings. Is this the same file?"
        )
        choices = {earlier.path: "Yes. Let it correct what that one said", "": "No. Keep all the rows of both"}
        answers[name] = st.radio(
            question, list(choices), None, choices.__getitem__, f"corrects {name} {earlier.number}"
        )
    may_add = count and access.may_change() and None not in answers.values()
    with st.container(horizontal=True, vertical_alignment="center"):
        label = f"Add {format_count(count, 'file')} to the workspace" if uploads.files() else "Add to the workspace"
        asked = st.button(label, disabled=not may_add, help=_WHY_ADD)
        prefix = st.text_input(
            "Prefix for the ids in tables",
            placeholder="Id prefix (optional)",
            max_chars=MAX_PREFIX,
            width=160,
            label_visibility="collapsed",
            disabled=not count,
            key=f"prefix {hash(uploads.read_as[0])}",
        )
        widgets.link("queue", "Go to the queue")
    if asked:
        _add_to_workspace(prefix, tuple((name, path) for name, path in answers.items() if path))
        st.rerun()


def _namesakes(uploads: Uploads) -> dict[str, Namesake]:
    """Return by an uploaded table's name the earlier one that it may correct. An upload has no path to tell by."""
    store, found = access.team_context().store, {}
    for note in uploads.notes:
        if note.sample is not None and note.messages:
            name = next(file.name for file in uploads.files().values() if note.file.startswith(file.name))
            earlier = store.find_namesake(
                PurePath(name).name + note.file[len(name) :], note.sample.description.headings
            )
            if earlier is not None and earlier.origin not in uploads.digests:
                found[note.file] = earlier
    return found


def _files_to_add(uploads: Uploads) -> list[Path | Source]:
    """Return the uploads, or else the files that `beacon app` was given."""
    return list(uploads.files().values()) or list(LAUNCH.loaded.items if LAUNCH.loaded else ())


def _add_to_workspace(prefix: str = "", corrects: tuple[tuple[str, str], ...] = ()) -> ImportReport:
    """Import the open files, and show the workspace. Uploads that were refused, or need describing, stay open."""
    uploads, team = _session_uploads(), access.team_context()
    options = ImportOptions() if uploads.files() or LAUNCH.import_options is None else LAUNCH.import_options
    try:
        with st.spinner("Importing"):
            report = team.import_files(_files_to_add(uploads), replace(options, prefix=prefix, corrects=corrects))
    except (BeaconError, OSError) as error:
        report = ImportReport(number=None, counts=ImportCounts(), failure=describe_error(error))
    st.session_state["imported"] = report
    if report.failure is None:
        unfinished = report.unfinished()
        uploads.earlier = {key: file for key, file in uploads.files().items() if file_digest(file) in unfinished}
        uploads.present, uploads.edition = {}, uploads.edition + 1
        _read(uploads, session_descriptions(team))
        sources.switch_to(DataChoice.WORKSPACE)
    return report


def _session_uploads() -> Uploads:
    return st.session_state.setdefault("held_uploads", Uploads())


def _earlier_files(uploads: Uploads) -> None:
    """Name the files that are still open from an earlier visit to the page, with a button that closes them."""
    names = [source.name for key, source in uploads.files().items() if key in uploads.earlier]
    if not names:
        return
    more = f" and {format_count(len(names) - _MAX_NAMED, 'other file')}" if len(names) > _MAX_NAMED else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"Still open, and read with whatever you add: {escape(', '.join(names[:_MAX_NAMED]))}{more}.")
        if st.button("Close these"):
            uploads.earlier = {}
            st.rerun()


def _read(uploads: Uploads, descriptions: Descriptions) -> None:
    """Read the uploaded files and show them, or keep the reason why they could not be read."""
    loaded = None
    try:
        if uploads.files():
            with st.spinner("Reading"):
                loaded = load(uploads.files().values(), descriptions=descriptions)
        uploads.notes = () if loaded is None else loaded.notes
        uploads.error = None
    except BeaconError as error:
        uploads.notes = error.notes if isinstance(error, NothingReadError) else ()
        uploads.error = error
    uploads.read_as = uploads.reading(descriptions)
    uploads.digests = frozenset(map(file_digest, uploads.files().values()))
    sources.show_uploads(loaded)
