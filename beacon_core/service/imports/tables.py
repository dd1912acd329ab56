"""The tables of one import. Undated ones have only ids, so one whose ids contradict the workspace is refused whole."""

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
from beacon_core.store.staging import Staging


@dataclass(frozen=True)
class CheckedTables:
    """`outcomes` are those to store, under the workspace's ids."""

    refused: set[FileRef]
    outcomes: pd.DataFrame
    notes: list[FileNote]
    warnings: list[str]


class IncomingTables:
    def __init__(self, staging: Staging, prefix: str, now: pd.Timestamp) -> None:
        self._staging, self._prefix, self._now = staging, prefix, now
        self._undated: dict[FileRef, pd.DataFrame] = {}
        self._ids: list[str] = []  # without the prefix
        self._refused: dict[FileRef, IdConflict] = {}
        self._continued: dict[FileRef, list[str]] = {}

    def admit(self, file: FileRef, messages: pd.DataFrame) -> pd.DataFrame:
        """The messages under the ids that they get in the workspace. Whether they may stay is settled in `check`."""
        messages = with_part_prefix(file.name, messages)
        self._ids += messages["event_id"].dropna().unique().tolist()
        messages = messages.assign(event_id=self._prefix + messages["event_id"])
        undated = id_conflicts.undated_rows(messages)
        if len(undated):
            stored = self._staging.messages_with_ids(undated["event_id"])
            if clash := self._clash_with_held(stored, undated):
                self._refused[file] = clash
            self._continued[file] = stored["event_id"].unique().tolist()
            self._undated[file] = undated
        return messages

    def check(self, given: list[tuple[FileRef, pd.DataFrame]]) -> CheckedTables:
        if not given and not self._undated:
            return CheckedTables(set(), no_outcomes(), [], [])
        tables = self._under_our_ids(given)
        stored = self._staging.stored_outcomes()
        for file, table in tables:
            disputed = disputed_ids(pd.concat([stored, table.drop_duplicates("event_id")], ignore_index=True))
            if ids := disputed.intersection(table["event_id"]).tolist():
                clash = IdConflict(ids, "their outcomes differ")
                self._refused |= dict.fromkeys((file, *self._tables_with(ids)), clash)
        # The outcomes of a refused table would land on the events that already have its ids.
        for refused in [file for file in self._refused if file in self._undated]:
            for file, table in tables:
                if table["event_id"].isin(self._undated[refused]["event_id"].unique()).any():
                    self._refused.setdefault(file, self._refused[refused])

        outcomes, notes = merge_outcomes([(file, table) for file, table in tables if file not in self._refused])
        notes += [
            FileNote(file.name, FileStatus.SKIPPED, _refusal(clash), file.origin)
            for file, clash in self._refused.items()
        ]
        taken = sort_messages(self._taken())
        warnings = [
            *id_conflicts.warnings_within_events(taken),
            *stale_warnings(outcomes, taken),
            *self._doubts_about(outcomes),
        ]
        warnings += [
            _continuing(file, ids) for file, ids in self._continued.items() if ids and file not in self._refused
        ]
        return CheckedTables(set(self._refused), outcomes, notes, warnings)

    def _doubts_about(self, outcomes: pd.DataFrame) -> list[str]:
        """Outcomes that come alone may be meant for a table that was given a prefix."""
        if self._ids or self._prefix or outcomes.empty:
            return []
        ids, _ = self._staging.known_ids()
        return [
            f"These outcomes went to the events with no prefix, but would also fit those under {prefix}. "
            "If they belong there, undo this import and import them with that prefix."
            for prefix in self._staging.prefixes()
            if (prefix + outcomes["event_id"]).isin(ids).any()
        ]

    def _clash_with_held(self, stored: pd.DataFrame, undated: pd.DataFrame) -> IdConflict | None:
        dated = times(stored, "tca").notna()
        if dated.any():
            return IdConflict(stored["event_id"][dated].unique().tolist(), "events with dates have them")
        over = stored["event_id"][stored["ends"] < self._now].unique()
        return id_conflicts.find_id_conflict(
            pd.concat([id_conflicts.undated_rows(stored), self._taken()]), undated, over
        )

    def _taken(self) -> pd.DataFrame:
        tables = [table for file, table in self._undated.items() if file not in self._refused]
        return pd.concat([empty_messages(), *tables], ignore_index=True)

    def _tables_with(self, ids: list[str]) -> list[FileRef]:
        return [file for file, table in self._undated.items() if table["event_id"].isin(ids).any()]

    def _under_our_ids(self, given: list[tuple[FileRef, pd.DataFrame]]) -> list[tuple[FileRef, pd.DataFrame]]:
        """Outcomes look first among the tables that came with them."""
        here = pd.Series(self._ids, dtype="str").drop_duplicates()
        stored, aliases = self._staging.known_ids()
        known = pd.concat([stored, self._prefix + here]).drop_duplicates()
        tables = []
        for file, table in given:
            ids = self._prefix + match_ids(with_part_prefix(file.name, table)["event_id"], here, {})
            tables.append((file, table.assign(event_id=match_ids(ids, known, aliases))))
        return tables


def _refusal(clash: IdConflict) -> str:
    return (
        f"nothing of it was added, because it contradicts what is already held under {clash}. "
        "If these are other events, import it with a prefix for its ids. "
        "If it corrects an earlier import, undo that first"
    )


def _continuing(file: FileRef, ids: list[str]) -> str:
    return (
        f"{file.name} has no dates, and continued {format_count(len(ids), 'event')} of an earlier import, such as id "
        f"{ids[0]}. If these are other events, undo this import and import it with a prefix."
    )
