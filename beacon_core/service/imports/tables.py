"""Check the tables of one import against the workspace.

An undated table's events are known only by their ids. So a table whose ids contradict stored events is refused whole.
"""

from dataclasses import dataclass

import pandas as pd

from beacon_core.events import id_conflicts
from beacon_core.events.id_conflicts import IdConflict
from beacon_core.events.outcomes import disputed_ids, match_ids, no_outcomes, stale_warnings
from beacon_core.formatting import format_count
from beacon_core.readers.archive import with_part_prefix
from beacon_core.readers.notes import FileNote, FileStatus
from beacon_core.readers.reader import FileRef
from beacon_core.schema import empty_messages, sort_messages, times
from beacon_core.service.loading import merge_outcomes
from beacon_core.store.corrections import TableFile
from beacon_core.store.staging import Staging


@dataclass(frozen=True)
class CheckedTables:
    """The result of the check. `outcomes` are those to store, under the workspace's ids."""

    refused: set[FileRef]
    outcomes: pd.DataFrame
    notes: list[FileNote]
    warnings: list[str]


class IncomingTables:
    """The tables of one import. Call `admit` for each table of messages, and then `check` once."""

    def __init__(self, staging: Staging, prefix: str, now: pd.Timestamp) -> None:
        self._staging, self._prefix, self._now = staging, prefix, now
        self._undated: dict[FileRef, pd.DataFrame] = {}
        self._ids: list[str] = []  # without the prefix
        self._refused: dict[FileRef, IdConflict] = {}
        self._continued: dict[FileRef, list[str]] = {}

    def admit(self, file: FileRef, table: TableFile, messages: pd.DataFrame) -> pd.DataFrame:
        """Return a table's messages under the ids that they get in the workspace. `check` may still refuse them."""
        messages = with_part_prefix(file.name, messages)
        self._ids += messages["event_id"].dropna().unique().tolist()
        messages = messages.assign(event_id=self._prefix + messages["event_id"])
        undated = id_conflicts.undated_rows(messages)
        if len(undated):
            stored = self._staging.messages_with_ids(undated["event_id"])
            stored = self._without_corrected(stored, table, undated)
            if conflict := self._find_conflict(stored, undated):
                self._refused[file] = conflict
            self._continued[file] = stored["event_id"].unique().tolist()
            self._undated[file] = undated
        return messages

    def check(self, given: list[tuple[FileRef, pd.DataFrame]]) -> CheckedTables:
        """Check the `given` tables of outcomes, and return which files are refused and which outcomes to store."""
        if not given and not self._undated:
            return CheckedTables(set(), no_outcomes(), [], [])
        tables = self._with_workspace_ids(given)
        stored = self._staging.stored_outcomes()
        for file, table in tables:
            disputed = disputed_ids(pd.concat([stored, table.drop_duplicates("event_id")], ignore_index=True))
            if ids := disputed.intersection(table["event_id"]).tolist():
                conflict = IdConflict(ids, "their outcomes differ")
                self._refused |= dict.fromkeys((file, *self._tables_with(ids)), conflict)
        # The outcomes of a refused table would land on the events that already have its ids.
        for refused in [file for file in self._refused if file in self._undated]:
            for file, table in tables:
                if table["event_id"].isin(self._undated[refused]["event_id"].unique()).any():
                    self._refused.setdefault(file, self._refused[refused])

        outcomes, notes = merge_outcomes([(file, table) for file, table in tables if file not in self._refused])
        for file, conflict in self._refused.items():
            notes.append(FileNote(file.name, FileStatus.SKIPPED, _describe_refusal(conflict), file.origin))
        taken = sort_messages(self._taken())
        warnings = [*id_conflicts.warnings_within_events(taken), *stale_warnings(outcomes, taken)]
        warnings += self._prefix_warnings(outcomes)
        for file, ids in self._continued.items():
            if ids and file not in self._refused:
                warnings.append(_describe_continuation(file, ids))
        return CheckedTables(set(self._refused), outcomes, notes, warnings)

    def _without_corrected(self, stored: pd.DataFrame, table: TableFile, undated: pd.DataFrame) -> pd.DataFrame:
        """Leave out the stored rows that this table corrects, as they are no contradiction of it."""
        if stored.empty:
            return stored
        same_bytes, same_file = map(stored["stored_as"].isin, self._staging.rows_of_earlier_versions(table))
        keys = ["event_id", "time_to_tca"]
        is_restated = pd.MultiIndex.from_frame(stored[keys]).isin(pd.MultiIndex.from_frame(undated[keys]))
        return stored[~(same_bytes | (same_file & is_restated))]

    def _prefix_warnings(self, outcomes: pd.DataFrame) -> list[str]:
        """Return warnings if outcomes that came alone would also fit a table that was imported with a prefix."""
        if self._ids or self._prefix or outcomes.empty:
            return []
        ids, _ = self._staging.known_ids()
        return [
            f"These outcomes went to the events with no prefix, but would also fit those under {prefix}. "
            "If they belong there, undo this import and import them with that prefix."
            for prefix in self._staging.prefixes()
            if (prefix + outcomes["event_id"]).isin(ids).any()
        ]

    def _find_conflict(self, stored: pd.DataFrame, undated: pd.DataFrame) -> IdConflict | None:
        dated = times(stored, "tca").notna()
        if dated.any():
            return IdConflict(stored["event_id"][dated].unique().tolist(), "events with dates have them")
        over = stored["event_id"][stored["ends"] < self._now].unique()
        earlier = pd.concat([id_conflicts.undated_rows(stored), self._taken()])
        return id_conflicts.find_id_conflict(earlier, undated, over)

    def _taken(self) -> pd.DataFrame:
        tables = [table for file, table in self._undated.items() if file not in self._refused]
        return pd.concat([empty_messages(), *tables], ignore_index=True)

    def _tables_with(self, ids: list[str]) -> list[FileRef]:
        return [file for file, table in self._undated.items() if table["event_id"].isin(ids).any()]

    def _with_workspace_ids(self, given: list[tuple[FileRef, pd.DataFrame]]) -> list[tuple[FileRef, pd.DataFrame]]:
        """Return the outcomes under the workspace's ids. They are matched first with this import's own tables."""
        here = pd.Series(self._ids, dtype="str").drop_duplicates()
        stored, aliases = self._staging.known_ids()
        known = pd.concat([stored, self._prefix + here]).drop_duplicates()
        tables = []
        for file, table in given:
            ids = self._prefix + match_ids(with_part_prefix(file.name, table)["event_id"], here, {})
            tables.append((file, table.assign(event_id=match_ids(ids, known, aliases))))
        return tables


def _describe_refusal(conflict: IdConflict) -> str:
    return (
        f"nothing of it was added, because it contradicts what is already held under {conflict}. "
        "If these are other events, import it with a prefix for its ids. "
        "If it corrects another file, undo the import of that one first"
    )


def _describe_continuation(file: FileRef, ids: list[str]) -> str:
    return (
        f"{file.name} has no dates, and continued {format_count(len(ids), 'event')} of an earlier import, such as id "
        f"{ids[0]}. If these are other events, undo this import and import it with a prefix."
    )
