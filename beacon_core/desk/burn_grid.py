"""A table of burns for one message, which needs no queue and no model."""

import numpy as np
import pandas as pd

from beacon_core.desk.datasets import Dataset
from beacon_core.errors import BeaconError
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.schema import numbers, times
from beacon_core.triage import burns
from beacon_core.triage.burn_geometry import standing_radius
from beacon_core.triage.history import Moment, build_histories
from beacon_core.triage.settings import Settings


def standing_message(data: Dataset, event_id: str | None, settings: Settings) -> pd.DataFrame:
    """Return the one row whose Pc stands for that event, or for the only event."""
    ids = data.messages["event_id"].unique().tolist()
    if (event_id is None and len(ids) > 1) or (event_id is not None and event_id not in ids):
        problem = f"There are {len(ids):,} events" if event_id is None else f"There is no event {event_id}"
        raise BeaconError(f"{problem}. Name one with --event, such as {', '.join(ids[:3])}.")
    messages = with_3d_pc(data.messages[data.messages["event_id"] == (event_id or ids[0])].reset_index(drop=True))
    return build_histories(messages, Moment(bands=settings.bands)).standing_messages()


def burn_grid(
    message: pd.DataFrame, settings: Settings, now: pd.Timestamp, hours: list[float] | None, dv_m_s: list[float] | None
) -> pd.DataFrame:
    """Return the miss and BEACON's own Pc after each burn. By default, only burns that can be flown.

    It uses the message's radius or, without one, that which gives the stated Pc.
    """
    event_id = message["event_id"].iloc[0]
    if not burns.can_be_sized(message)[0]:
        raise BeaconError(f"No burn can be sized for event {event_id}: its message lacks the states or a covariance.")
    radius_m = numbers(message, "radius")[0]
    radius_m = standing_radius(message)[0] if np.isnan(radius_m) else radius_m
    if np.isnan(radius_m):
        raise BeaconError(f"Event {event_id} has no hard-body radius. Give one with --radius.")

    lead_hours, least_m_s = settings.own_limits(message)[["lead_hours", "min_dv_m_s"]].iloc[0]
    spans = 24 * float(message["time_to_tca"].iloc[0]), (times(message, "tca").iloc[0] - now) / pd.Timedelta(hours=1)
    hours_left = min((span for span in spans if span > 0), default=24.0)
    when = burns.useful_hours(message, hours_left - lead_hours) if hours is None else np.array(hours)
    if len(when) == 0:
        return pd.DataFrame(columns=["hours_before", "dv_m_s", "miss_distance", "pc"], dtype=float)
    study = burns.study_burns(message, radius_m, when)
    if dv_m_s is not None:
        return study.grid(np.array(dv_m_s))
    sizes = burns.useful_sizes(study.smallest(settings.safe_pc, least_m_s))
    return study.grid(sizes[~burns.is_too_small(sizes, least_m_s)])
