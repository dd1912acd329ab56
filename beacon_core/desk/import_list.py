"""Past imports in words, the same on the Data page and in a terminal."""

from beacon_core.store.imports import ImportRecord, ImportState
from beacon_core.words import counted


def summary(record: ImportRecord) -> str:
    tally = record.tally
    added = (
        f"{counted(tally.new_messages, 'message')}, {counted(tally.new_events, 'new event')} "
        f"and {counted(tally.outcomes, 'outcome')}"
    )
    words = {
        ImportState.RUNNING: "still running.",
        ImportState.DONE: f"added {added}.",
        ImportState.UNDONE: f"undone; it had added {added}.",
        ImportState.FAILED: f"failed. {record.failure}",
    }[record.state]
    skipped = f" Skipped {tally.skipped:,}." if tally.skipped else ""
    return words + skipped + (" Not yet acknowledged." if record.alarming else "")


def can_be_undone(record: ImportRecord) -> bool:
    return record.state is ImportState.DONE
