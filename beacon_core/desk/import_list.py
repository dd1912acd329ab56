"""Past imports in words, the same on the Data page and in a terminal."""

from beacon_core.store.imports import ImportRecord, ImportState


def summary(record: ImportRecord) -> str:
    tally, added = record.tally, record.tally.in_words()
    words = {
        ImportState.RUNNING: "still running.",
        ImportState.DONE: f"added {added}.",
        ImportState.UNDONE: f"undone; it had added {added}.",
        ImportState.FAILED: f"failed. {record.failure.removesuffix('.')}.",
    }[record.state]
    skipped = f" Skipped {tally.skipped:,}." if tally.skipped else ""
    return words + skipped + (" Not yet acknowledged." if record.alarming else "")


def can_be_undone(record: ImportRecord) -> bool:
    return record.state is ImportState.DONE
