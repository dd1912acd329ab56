"""The watcher keeps its events' alarms while nothing happens. They must be those that it would work out afresh."""

import pandas as pd
import pytest

from beacon_core.watch import alerts
from beacon_core.watch.alerts import EventAlarms
from tests.support import cdm, utc


def said(found):
    return {key: (str(alert), alert.urgency) for key, alert in found.standing.alerts.items()}


def test_no_alarm_changes_before_the_time_that_it_is_kept_until(analyst, monkeypatch):
    monkeypatch.setattr(alerts, "_LONGEST_KEPT", pd.Timedelta(days=30))
    analyst.receive(cdm(3e-4), cdm(3e-4, tca="2025-03-03T05:30:00", pair=(5, 6)))
    analyst.receive(
        cdm(6e-4, tca="2025-03-04T03:00:00", pair=(7, 8)),
        cdm(1e-9, "2025-03-01T09:15:00", "2025-03-04T03:00:00", (7, 8)),
    )
    analyst.decide("watch", "t_id == '111'")
    seen = []
    while analyst.context.now() < utc("2025-03-04 13:00"):
        kept = EventAlarms.current(analyst.context, None)
        seen.append(said(kept))
        analyst.time = f"{kept.until - pd.Timedelta(seconds=1):%Y-%m-%d %H:%M:%S}"
        assert EventAlarms.current(analyst.context, kept) is kept
        assert said(EventAlarms.current(analyst.context, None)) == seen[-1]
        analyst.time = f"{kept.until + pd.Timedelta(seconds=11):%Y-%m-%d %H:%M:%S}"
    assert {key.kind for each in seen for key in each} == {"UNDECIDED", "OVERDUE"}


@pytest.mark.parametrize("change", ["a message", "a decision", "a limit"])
def test_any_change_to_the_workspace_is_seen_at_once(analyst, change):
    analyst.receive(cdm(3e-4), cdm(5e-5, pair=(5, 6)))
    kept = EventAlarms.current(analyst.context, None)
    {
        "a message": lambda: analyst.receive(cdm(3e-4, pair=(7, 8))),
        "a decision": lambda: analyst.decide("dismiss"),
        "a limit": lambda: analyst.change_settings(red_pc=1e-5),
    }[change]()
    assert said(EventAlarms.current(analyst.context, kept)) != said(kept)
