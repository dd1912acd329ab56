"""Read a workspace's messages again from their kept text, when BEACON's reader is newer than the one that read them."""

from itertools import groupby

import numpy as np
import pandas as pd

from beacon_core.errors import Progress, no_progress
from beacon_core.events.fleet import apply_fleet
from beacon_core.events.governing import GoverningTimeline
from beacon_core.readers.reader import Reader
from beacon_core.schema import numbers
from beacon_core.store.messages import update_checks
from beacon_core.store.staging import open_staging
from beacon_core.store.workspace import Workspace
from beacon_core.triage.columns import MESSAGE_COLUMNS
from beacon_core.triage.settings import Band

_TASK = "Reading the workspace's messages again, after an upgrade"


def read_again_if_outdated(store: Workspace, progress: Progress = no_progress) -> None:
    """Derive every message and event again, keeping ids and decisions. If it is killed, the next call starts over."""
    if not store.count_outdated():
        return
    progress(_TASK, 0, 1)
    with open_staging(store.path) as staging:
        total, done = store.count_outdated(), 0
        if not total:  # another process did it while this one waited
            return
        before = _governing_risks(store)
        for kept in staging.outdated_texts():
            reader = Reader(keep_text=True)
            for name, rows in groupby(kept, key=lambda row: row[0]):
                for batch in reader.read_stored(name, [text for _, text in rows]):
                    staging.stage(batch.messages)
            for batch in reader.finish():
                staging.stage(batch.messages)
            done += len(kept)
            progress(_TASK, done, total + total // 4)  # grouping and checking take about a quarter as long again
        staging.replace_readings(before.loc[before["severity"] >= Band.YELLOW.severity, ["message", "risk"]])
        update_checks(store.path)
        _keep_only_the_eased(store)
    progress(_TASK, 1, 1)


def _governing_risks(store: Workspace) -> pd.DataFrame:
    """Return by event id the governing `message`, its `risk` and `severity`, and the event's `red_risk`."""
    settings = store.settings.read()
    messages = apply_fleet(store.load(columns=MESSAGE_COLUMNS).messages, settings.fleet, settings.default_radius_m)
    timeline = GoverningTimeline(messages, bands=settings.bands)
    found = timeline.governing_pc(np.ones(len(messages), dtype=bool))
    red_risk = timeline.red_risk[found.rows]
    return pd.DataFrame(
        {
            "message": numbers(messages, "stored_as")[found.source].astype(int),
            "risk": found.risk,
            "severity": settings.severity(found.risk, red_risk),
            "red_risk": red_risk,
        },
        index=messages["event_id"].iloc[found.rows],
    )


def _keep_only_the_eased(store: Workspace) -> None:
    """Forget the earlier risk wherever the band did not fall, so that a later fall is not blamed on the upgrade."""
    before = store.risk_before_upgrade()
    now = _governing_risks(store).reindex(before.index)
    severity_before = store.settings.read().severity(before.to_numpy(), now["red_risk"].to_numpy())
    store.forget_risk_before_upgrade(before.index[~(now["severity"] < severity_before)].tolist())
