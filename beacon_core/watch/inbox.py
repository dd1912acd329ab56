"""Import what has arrived in the watcher's folder."""

import logging
from dataclasses import replace
from pathlib import Path

from beacon_core.errors import BeaconError
from beacon_core.readers.sources import Source, find_files
from beacon_core.service.context import Context
from beacon_core.service.imports.importing import ImportOptions
from beacon_core.store.connection import StoreError, StoreFault

log = logging.getLogger("beacon")


def import_inbox(context: Context, folder: Path, options: ImportOptions) -> None:
    """Import the folder's new files together. If that fails, try each alone, so that a bad one blocks no other."""
    if not folder.is_dir():
        raise BeaconError("It is missing, or is not a folder.")
    if next(find_files([folder]), None) is None:
        return
    # This is retried every round, so a failure raises the watcher's alarm instead of recording a failed import.
    options = replace(options, records_failure=False, waits_for_writers=True)
    try:
        _import(context, folder, options)
    except Exception as error:
        if isinstance(error, StoreError) and error.fault is StoreFault.BUSY:
            raise
        _import_smallest_first(context, folder, options)


def _import_smallest_first(context: Context, folder: Path, options: ImportOptions) -> None:
    files = [found for found in find_files([folder]) if isinstance(found, Source)]
    faults = []
    for file in sorted(files, key=lambda file: file.size):
        try:
            _import(context, file, options)
        except StoreError:  # a larger file would fare no better
            raise
        except Exception as error:
            faults.append(error)
    if faults:
        raise faults[0]
    _import(context, folder, options)  # for whatever could not be opened


def _import(context: Context, item: Path | Source, options: ImportOptions) -> None:
    report = context.import_files([item], options)
    if report.number is not None:
        skipped = f" Skipped {report.counts.skipped:,}." if report.counts.skipped else ""
        log.info("Inbox: %s%s", str(report), skipped)
