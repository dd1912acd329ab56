"""The grid of burns that `beacon burn` writes."""

import numpy as np
import pandas as pd

from beacon_core.desk.datasets import Dataset
from beacon_core.errors import BeaconError
from beacon_core.readers.pc_3d import with_3d_pc
from beacon_core.schema import numbers
from beacon_core.triage import burns
from beacon_core.triage.history import Moment, build_histories
from beacon_core.triage.outlook import geometry_of


def standing_message(data: Dataset, event_id: str | None) -> pd.DataFrame:
    """The one row whose Pc stands for that event, or for the only event."""
    ids = data.messages["event_id"].unique().tolist()
    if (event_id is None and len(ids) > 1) or (event_id is not None and event_id not in ids):
        problem = f"There are {len(ids):,} events" if event_id is None else f"There is no event {event_id}"
        raise BeaconError(f"{problem}. Name one with --event, such as {', '.join(ids[:3])}.")
    messages = with_3d_pc(data.messages[data.messages["event_id"] == (event_id or ids[0])].reset_index(drop=True))
    return messages.iloc[build_histories(messages, Moment()).events["standing_row"]]


def burn_grid(
    message: pd.DataFrame, safe_pc: float, hours: list[float] | None = None, dv_m_s: list[float] | None = None
) -> pd.DataFrame:
    """With BEACON's own Pc at the message's radius. Without one, the radius is that which gives the stated Pc."""
    event_id = message["event_id"].iloc[0]
    if not burns.can_be_sized(message)[0]:
        raise BeaconError(f"No burn can be sized for event {event_id}: its message lacks the states or a covariance.")
    radius_m = numbers(message, "radius")[0]
    radius_m = geometry_of(message)[1][0] if np.isnan(radius_m) else radius_m
    if np.isnan(radius_m):
        raise BeaconError(f"Event {event_id} has no hard-body radius. Give one with --radius.")

    hours_left = 24 * float(message["time_to_tca"].iloc[0])
    times = burns.useful_hours(message, hours_left if hours_left > 0 else 24.0) if hours is None else np.array(hours)
    study = burns.study_burns(message, radius_m, times)
    return study.grid(burns.useful_sizes(study.smallest(safe_pc)) if dv_m_s is None else np.array(dv_m_s))
