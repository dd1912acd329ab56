"""Import files into the workspace. One bad file never keeps the others out, and an unchanged one is not read twice."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from beacon_core.errors import BeaconError
from beacon_core.events.geometry import check_radius
from beacon_core.formatting import format_count
from beacon_core.readers.archive import part_of_archive
from beacon_core.readers.notes import FileNote, FileStatus, describe_nothing_read, with_status
from beacon_core.readers.reader import READER_VERSION, Batch, FileRef, Reader
from beacon_core.readers.sources import Source, UnopenedFile, find_files, is_missing, name_of
from beacon_core.readers.tables.description import Description, Descriptions
from beacon_core.service.clock import Clock
from beacon_core.service.imports.early_checks import EarlyChecks
from beacon_core.service.imports.tables import IncomingTables
from beacon_core.store.connection import STORE_ERRORS
from beacon_core.store.corrections import TableFile
from beacon_core.store.import_alarms import FileRead
from beacon_core.store.imports import INTERRUPTED, ImportCounts
from beacon_core.store.messages import add_checks, update_checks
from beacon_core.store.staging import FileRecord, LastImport, Staging, open_staging
from beacon_core.store.watcher_log import Page
from beacon_core.store.workspace import Workspace

MAX_PREFIX = 40
_NAMES_KEPT = 3
_STILL_AFTER_S = 60
_Items = Sequence[Path | Source]
_FoundFile = Source | UnopenedFile


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The choices for one import.

    `prefix` goes before the ids in tables. `again` reads every file, even one that is unchanged or was undone. `page`
    is the page of a feed that these files hold, and `is_refresh` says that they answer a query for one event. Without
    `records_failure`, an import that raises leaves no record and no alarm.

    With `waits_for_writers`, a table withdraws rows only once its file has stopped changing. An upload has no path, so
    `corrects` gives by its table's name the path of the earlier table that the user says it corrects.
    """

    page: Page | None = None
    is_refresh: bool = False
    records_failure: bool = True
    radius_m: float | None = None
    prefix: str = ""
    again: bool = False
    waits_for_writers: bool = False
    corrects: tuple[tuple[str, str], ...] = ()
    descriptions: Descriptions = field(default_factory=Descriptions)

    def __post_init__(self) -> None:
        check_radius(self.radius_m)
        if len(self.prefix) > MAX_PREFIX or not self.prefix.isprintable():
            raise BeaconError(f"A prefix is plain text of at most {MAX_PREFIX} characters, such as week2-.")


@dataclass(frozen=True, kw_only=True)
class ImportReport:
    """What an import did. `number` is None if every file was unchanged, so that nothing was recorded.

    `kept_out` counts the messages that stay out because their import was undone. `id_clash` says that a table was
    refused for its ids, which a prefix would mend. `failure` is why the import as a whole did not do what was asked.
    `described` are the whole descriptions of the tables for which one was given.
    """

    number: int | None
    counts: ImportCounts
    stray_outcomes: int = 0
    unchanged_files: int = 0
    kept_out: int = 0
    notes: tuple[FileNote, ...] = ()
    warnings: tuple[str, ...] = ()
    id_clash: bool = False
    failure: str | None = None
    described: tuple[Description, ...] = ()

    def unfinished(self) -> set[str]:
        """Return the origins of the files of which nothing was taken, or that hold a table that needs describing."""
        skipped, read = (with_status(self.notes, status) for status in (FileStatus.SKIPPED, FileStatus.READ))
        undescribed = {note.origin for note in self.notes if note.sample and note.sample.needs_choice}
        return undescribed | ({note.origin for note in skipped} - {note.origin for note in read})

    def __str__(self) -> str:
        already_there = format_count(self.counts.already_there, "message")
        parts = [f"Added {self.counts}.", f"Already in the workspace: {already_there}."]
        if self.counts.withdrawn:
            parts.append("To bring back what it withdrew, undo this import.")
        if self.unchanged_files:
            parts.append(f"Unchanged, so not read again: {format_count(self.unchanged_files, 'file')}.")
        if self.stray_outcomes:
            parts.append(f"Outcomes that match no event there: {self.stray_outcomes:,}; check their ids.")
        if self.number is not None:
            parts.append(f"This is import {self.number}.")
        return " ".join(parts)


def import_files(store: Workspace, items: _Items, options: ImportOptions, clock: Clock) -> ImportReport:
    """Import files, folders and uploads in one transaction, then store their 3D checks, and return the report."""
    if not items:
        raise BeaconError(describe_nothing_read([]))
    with closing(EarlyChecks(store.settings.read(), options.radius_m)) as checks:
        with open_staging(store.path) as staging:
            report = _Import(staging, items, options, clock, checks).run()
        if report.number is not None:
            with suppress(*STORE_ERRORS):  # the messages are in, and a load checks those that are left
                for results in checks.results():
                    add_checks(store.path, results)
                update_checks(store.path, of_import=report.number)
    return report


class _Import:
    """One run of an import. A file's origin is the digest of its content, by which the workspace remembers it."""

    def __init__(
        self, staging: Staging, items: _Items, options: ImportOptions, clock: Clock, checks: EarlyChecks
    ) -> None:
        self._checks = checks
        self._staging, self._items, self._options, self._clock = staging, items, options, clock
        self._reader = Reader(keep_text=True, descriptions=options.descriptions)
        self._tables = IncomingTables(staging, options.prefix, clock.real())
        self._read: set[FileRead] = set()
        self._with_problems = staging.files_with_problems()
        self._reported_before: set[str] = set()
        self._unasked: set[str] = set()
        self._not_reread: list[LastImport] = []
        self._also_included: list[tuple[_FoundFile, str, LastImport]] = []
        self._table_files: dict[FileRef, TableFile] = {}
        self._headings_seen: set[tuple[str, ...]] = set()  # of the tables that were read before
        self._reading: _FoundFile | None = None
        more = f" and {len(items) - _NAMES_KEPT:,} more" if len(items) > _NAMES_KEPT else ""
        self._source = ", ".join(map(name_of, items[:_NAMES_KEPT])) + more

    def run(self) -> ImportReport:
        """Do the import. If it raises, its failure is recorded first."""
        try:
            return self._read_and_commit()
        except BaseException as error:
            # If even this cannot be written, the import stays on record as unfinished, which alarms as well.
            with suppress(Exception):
                if self._options.records_failure:
                    self._staging.fail(str(error) or INTERRUPTED)
                else:
                    self._staging.withdraw()
            raise

    def _read_and_commit(self) -> ImportReport:
        for batch in self._batches():
            messages = batch.messages
            if batch.table and isinstance(self._reading, Source):
                table = self._table_files[batch.table] = self._table_file(self._reading, batch.table, batch)
                messages = self._tables.admit(batch.table, table, messages)
            self._checks.start(messages, self._staging.stage(messages))
        unchanged = [last for last in self._not_reread if not last.undone]
        held = sum(last.messages for last in unchanged)
        undone = sum(last.messages for last in self._not_reread) - held
        if self._staging.number is not None:
            return self._commit(len(unchanged), held, undone)
        if not self._not_reread:
            raise BeaconError(describe_nothing_read([]))
        counts = ImportCounts(already_there=held)
        report = ImportReport(number=None, counts=counts, unchanged_files=len(unchanged), kept_out=undone)
        descriptions = self._options.descriptions
        is_unused = descriptions.given and not any(map(descriptions.is_given_for, self._headings_seen))
        if is_unused and self._headings_seen and not self._options.waits_for_writers:
            return replace(
                report,
                failure=f"No table here has the heading '{next(own for _, own in descriptions.given.columns if own)}'.",
            )
        return report

    def _batches(self) -> Iterator[Batch]:
        try:
            for found in find_files(self._items):
                if origin := self._origin_if_due(found):
                    self._begin()
                    yield from self._reader.read(found, origin)
            if self._staging.number is not None:
                for found, origin, last in self._also_included:
                    self._not_reread.remove(last)
                    self._note_read(found, origin)
                    yield from self._reader.read(found, origin)
        except BeaconError:
            self._begin()  # a refusal of the whole import goes on record too
            raise
        yield from self._reader.finish()

    def _table_file(self, found: Source, file: FileRef, batch: Batch) -> TableFile:
        inner = file.name.removeprefix(found.name)
        member = f"{inner.removesuffix(f', sheet {batch.sheet}')}/{batch.sheet}"  # the same if it gains other sheets
        path = found.path or dict(self._options.corrects).get(file.name, "")
        is_still = (
            not self._options.waits_for_writers
            or self._clock.real().timestamp() - found.changed > _STILL_AFTER_S
            or any(table.waits for table in self._staging.tables_read(file.origin))  # it has not changed for a round
        )
        last = self._staging.last_version(path, member)
        is_redescribed = last is not None and last.description.parts() != batch.description.parts()
        return TableFile(
            origin=file.origin,
            named=file.name,
            name=PurePath(found.name).name + inner,
            path=path,
            member=member,
            description=batch.description,
            is_upload=not found.path,
            is_still=is_still,
            size=found.size,
            grown_from=last.origin
            if last and is_redescribed and _has_grown_from(found, last.size, last.origin)
            else "",
            is_json=batch.is_json,
        )

    def _begin(self) -> None:
        if self._staging.number is None:
            options, now = self._options, self._clock.real()
            self._staging.begin(
                self._source,
                now,
                options.radius_m,
                options.prefix,
                options.descriptions.key,
                is_refresh=options.is_refresh,
            )

    def _origin_if_due(self, found: _FoundFile) -> str | None:
        """Return a file's origin if it must be read, or None if it can be skipped."""
        origin, name = file_digest(found), PurePath(found.name).name
        asked = self._is_asked(found)
        # A path that cannot be opened has no content to be unchanged, so it is a failure every time.
        is_failure = isinstance(found, UnopenedFile) and not found.in_folder
        last = None if is_failure or self._options.page else self._staging.last_import(origin, name)
        if last is not None and not (self._is_due(last, asked) or self._has_news(found, origin, last)):
            self._not_reread.append(last)
            if self._must_include(origin, last, asked):
                self._also_included.append((found, origin, last))
            return None
        if last is not None and not last.settled:
            self._reported_before.add(origin)
        self._note_read(found, origin)
        return origin

    def _is_asked(self, found: _FoundFile) -> bool:
        """Tell whether the user asked for this very file, rather than for a folder that holds it."""
        return self._options.again or not found.in_folder

    def _note_read(self, found: _FoundFile, origin: str) -> None:
        self._reading = found
        if not self._is_asked(found):
            self._unasked.add(origin)
        if isinstance(found, UnopenedFile):
            self._read.add(FileRead(origin, found.name))
            return
        # While it is uploaded, a file may have a longer name, such as day.zip.part.
        namesakes = [old for old in self._with_problems if old.name.startswith(found.name)]
        grown_from = tuple(old.origin for old in namesakes if _has_grown_from(found, old.size, old.origin))
        self._read.add(FileRead(origin, found.name, found.size, grown_from))

    def _must_include(self, origin: str, last: LastImport, asked: bool) -> bool:
        """Tell whether an unchanged file also belongs to this import, so that it stays if the earlier one is undone.

        A file that merely still lies in the same folder does not. Otherwise no file in an inbox could ever be undone.
        """
        is_read_alike = last.prefix == self._options.prefix and not self._differs_in_description(origin)
        is_brought_again = asked or not self._staging.came_from(origin, self._source)
        return last.settled and not last.undone and is_read_alike and is_brought_again

    def _is_due(self, last: LastImport, asked: bool) -> bool:
        """Tell whether a file that was imported before must be read again."""
        if last.undone:
            return asked
        options = self._options
        if options.again or last.reader != READER_VERSION or options.radius_m not in (None, last.radius_m):
            return True
        # In a folder, a new prefix applies only to refused tables. The others would come in twice.
        other_prefix = options.prefix not in ("", last.prefix)
        other_headings = options.descriptions.key not in ("", last.headings)
        if last.settled:
            return asked and other_prefix
        return asked or other_prefix or other_headings

    def _has_news(self, found: _FoundFile, origin: str, last: LastImport) -> bool:
        """Tell whether an unchanged file may have something to correct, and so must be read again."""
        if last.undone or not isinstance(found, Source):
            return False
        descriptions, tables = self._options.descriptions, self._staging.tables_read(origin)
        self._headings_seen |= {table.description.headings for table in tables}
        has_other_descriptions = descriptions.key != last.headings
        if not tables:  # it was read as CDMs, or by an earlier release
            return has_other_descriptions and self._is_asked(found) and bool(descriptions.key)
        if any(table.waits for table in tables) or (found.path and self._staging.last_origin_at(found.path) != origin):
            return True
        # What is only remembered does not reach back to the old files of a folder, which may be from someone else.
        is_meant = self._is_asked(found) or any(descriptions.is_given_for(each.description.headings) for each in tables)
        return has_other_descriptions and is_meant and self._differs_in_description(origin)

    def _differs_in_description(self, origin: str) -> bool:
        """Tell whether one of a file's tables may now be read in another way than before."""
        for table in self._staging.tables_read(origin):
            stated = self._options.descriptions.for_table(table.description.headings, is_readable=True)
            if stated and stated.parts() != table.description.parts():
                return True
        return False

    def _commit(self, unchanged_files: int, held: int, undone: int) -> ImportReport:
        checked = self._tables.check(self._reader.outcomes)
        refused_names = {(file.name, file.origin) for file in checked.refused}
        notes = [note for note in self._reader.notes if (note.file, note.origin) not in refused_names] + checked.notes
        skipped = with_status(notes, FileStatus.SKIPPED)
        with self._staging.committing():
            files, now = self._reader.files, self._clock.real()
            added = self._staging.add_messages(
                files, now, refused=checked.refused, unasked=self._unasked, tables=self._table_files
            )
            strays = self._staging.add_outcomes(checked.outcomes)
            already_there = added.already_there + held
            counts = ImportCounts(
                added.messages, already_there, added.events, len(checked.outcomes), len(skipped), added.withdrawn
            )
            unsettled = {note.origin for note in skipped} | set(added.held_back)
            self._staging.finish(counts, notes, self._file_records(notes, unsettled))
            self._staging.update_alarms(notes, self._read, self._reported_before)
            if self._options.page is not None:
                self._staging.move_cursor(self._options.page)
        taken = [table.description for file, table in self._table_files.items() if file not in checked.refused]
        described = [each for each in taken if self._options.descriptions.is_given_for(each.headings)]
        return ImportReport(
            number=self._staging.number,
            counts=counts,
            stray_outcomes=strays,
            unchanged_files=unchanged_files,
            kept_out=undone + sum(added.held_back.values()),
            notes=tuple(notes),
            warnings=tuple(checked.warnings),
            id_clash=bool(checked.refused),
            failure=self._failure(notes),
            described=tuple(dict.fromkeys(described)),
        )

    def _file_records(self, notes: list[FileNote], unsettled: set[str]) -> list[FileRecord]:
        messages: Counter[str] = Counter()
        for note in notes:
            messages[note.origin] += note.messages
        return [
            FileRecord(origin, name, READER_VERSION, messages[origin], origin not in unsettled)
            for origin, name in {(file.origin, PurePath(file.name).name) for file in self._read}
        ]

    def _failure(self, notes: list[FileNote]) -> str | None:
        for item in filter(is_missing, self._items):
            return f"{name_of(item)}: no such file or folder."
        if with_status(notes, FileStatus.READ) or any(last.settled for last in self._not_reread):
            return None
        return describe_nothing_read(notes)


def _has_grown_from(file: Source, size: int, origin: str) -> bool:
    """Tell whether a file begins with the bytes of an earlier one, of that size and origin."""
    return size < file.size and file_digest(Source(file.name, file.read(size))) == origin


def file_digest(found: _FoundFile) -> str:
    """Return a file's origin: a hash of its content or, if it cannot be opened, of its name and the cause."""
    if isinstance(found, UnopenedFile):
        return hashlib.sha256(f"{found.name}\n{found.cause}".encode()).hexdigest()
    # The same rows under the name of another part of ESA's archive are other events.
    return found.digest() + (part_of_archive(found.name) or "")
