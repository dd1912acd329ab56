"""How the outlook has done on finished events: the bands that it expected at the deadline, against those seen."""

import numpy as np
import pandas as pd

from beacon_core.encounter.outlook import assumed_pcs, usual_shrinkage
from beacon_core.encounter.plane import Plane
from beacon_core.evaluation.track_record import Tally
from beacon_core.events.geometry import plane_of
from beacon_core.events.own_pc import with_esa_geometry
from beacon_core.events.timeline import Timeline
from beacon_core.schema import numbers, times
from beacon_core.triage.outlook import BANDS, band_shares, expected_messages, matching_radius
from beacon_core.triage.settings import Band, Settings

DAYS_BEFORE_DEADLINE = 1.0
MOST_EVENTS = 10_000
# Only sums over events are shown, so each needs few draws.
_DRAWS = 100


def grade_outlook(
    messages: pd.DataFrame, settings: Settings, until: pd.Timestamp, most: int = MOST_EVENTS
) -> dict[tuple[Band, Band], Tally]:
    """By the band that an event had a day before its deadline, and a band that it could have at the deadline.

    An event counts if its series has a later message before the deadline: one that stopped says nothing.
    """
    timeline, deadline_days = Timeline(messages), settings.limits.deadline_days
    over = (
        ~(times(messages, "tca") - pd.Timedelta(days=deadline_days) > until).to_numpy()
        & timeline.usable
        & ~timeline.candidate
    )
    then = timeline.snapshots("latest", over & (timeline.days >= deadline_days + DAYS_BEFORE_DEADLINE))
    last = timeline.newest_rows(over & (timeline.days >= deadline_days))
    last = last[np.searchsorted(timeline.series[last], timeline.series[then])]
    went_on = np.flatnonzero(timeline.days[last] < deadline_days + DAYS_BEFORE_DEADLINE)[-most:]
    then, last = then[went_on], last[went_on]

    if len(then) == 0:
        return {}

    # Where a 3D Pc stands, the plane is not that of the message. Those few are left out, to keep this quick.
    shown = with_esa_geometry(messages.iloc[then].reset_index(drop=True))
    plane, radius = (
        plane_of(shown),
        matching_radius(plane_of(shown), numbers(shown, "radius"), 10 ** timeline.risk[then]),
    )
    radius[timeline.checked_risk[then] > timeline.risk[then]] = np.nan
    final_days = np.array([_last_expected(timeline, row, deadline_days) for row in then])
    graded = np.isfinite(radius) & np.isfinite(plane.sigma_major) & np.isfinite(final_days)
    if not graded.any():
        return {}

    from_days, to_days = timeline.days[then][graded], final_days[graded]
    plane, ratio = Plane(*np.array(plane)[:, graded]), usual_shrinkage(from_days, to_days)
    pcs = assumed_pcs(plane, radius[graded], ratio, from_days - to_days, _DRAWS)
    before, after = (settings.band(timeline.checked_risk[rows[graded]]) for rows in (then, last))
    shares = band_shares(pcs, settings)
    return {
        (start, end): Tally.of(pd.DataFrame({"chance": shares[:, place], "label": after == end})[before == start])
        for start in BANDS
        for place, end in enumerate(BANDS)
    }


def _last_expected(timeline: Timeline, row: int, deadline_days: float) -> float:
    first = np.searchsorted(timeline.series, timeline.series[row])
    days = expected_messages(timeline.days[first : row + 1], deadline_days + DAYS_BEFORE_DEADLINE, deadline_days).days
    return days[-1] if len(days) else np.nan
