import pandas as pd
import pytest

from beacon_core.triage.pulls import Feed, Outcome, Pull, pull_alarms
from tests.support import utc

NOW = utc("2025-03-02")


@pytest.mark.parametrize(
    ("hours_ago", "alarms"),
    [
        ({0: Outcome.REFUSED}, 1),
        ({27: Outcome.REFUSED}, 0),
        ({2: Outcome.REFUSED, 1: Outcome.DONE}, 0),
        ({8: Outcome.OUTAGE, 0: Outcome.OUTAGE}, 0),
        ({16: Outcome.OUTAGE, 8: Outcome.OUTAGE, 0: Outcome.UNFINISHED}, 1),
        ({16: Outcome.OUTAGE, 8: Outcome.DONE, 0: Outcome.OUTAGE}, 0),
    ],
)
def test_failing_pulls_alarm(hours_ago, alarms):
    pulls = [
        Pull(hours, Feed.CDM, "", NOW - pd.Timedelta(hours=hours), outcome, True, 0, "", None)
        for hours, outcome in hours_ago.items()
    ]
    assert len(pull_alarms(pulls, NOW)) == alarms
