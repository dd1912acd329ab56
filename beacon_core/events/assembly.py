"""Messages as received, with their events' ids, into the message table. Files and the workspace share this."""

import numpy as np
import pandas as pd

from beacon_core.events.copies import without_cut_copies, without_repeats
from beacon_core.events.geometry import mirrored
from beacon_core.events.identity import catalogue_numbers, find_clusters, id_parts, object_keys
from beacon_core.events.naming import Naming, name_events
from beacon_core.events.own_pc import RadiusSource, with_radius
from beacon_core.events.series import has_ephemeris, joined_series
from beacon_core.schema import numbers, sort_messages, texts, times, with_columns

_IDS = ("t_id", "c_id")


def assemble(received: pd.DataFrame) -> pd.DataFrame:
    """Return the sorted table: each message once, facing its event's way, in its series, with any `chosen_radius`."""
    messages = without_cut_copies(received).reset_index(drop=True)
    del received  # the steps below copy, and a large table must not be held twice
    messages = with_columns(messages, **{name: catalogue_numbers(messages[name]) for name in _IDS if name in messages})
    if np.isfinite(parts := id_parts(messages)).any():
        messages = with_columns(messages, id_part=parts)
    backwards = _faces_backwards(messages)
    messages = without_repeats(mirrored(messages, backwards), turned=backwards).reset_index(drop=True)
    if "series" in messages or has_ephemeris(messages).any():
        messages = with_columns(messages, series=joined_series(messages))
    return sort_messages(with_radius(messages, numbers(messages, "chosen_radius"), RadiusSource.CHOSEN))


def group_messages(received: pd.DataFrame) -> tuple[pd.DataFrame, Naming]:
    """Return the table of messages that carry only their providers' labels, and how their events were named."""
    naming = name_events(received, find_clusters(received))
    return assemble(with_columns(received, event_id=naming.ids)), naming


def _faces_backwards(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages whose first object is not that of their event's earliest message."""
    backwards = np.zeros(len(messages), dtype=bool)
    if "t_id" not in messages or "tca" not in messages:
        return backwards
    event, primary = pd.factorize(messages["event_id"])[0], pd.Series(pd.factorize(texts(messages, "t_id"))[0])
    mixed = (primary.groupby(event).transform("nunique") > 1) & times(messages, "tca").notna()
    if not mixed.any():
        return backwards
    rows = messages.reindex(columns=["event_id", "created", "t_id", "t_name", "c_id", "c_name"])[mixed]
    rows = rows.assign(first=object_keys(rows, "t"), second=object_keys(rows, "c")).sort_values(["created", "t_id"])
    earliest = rows.groupby("event_id")["first"].transform("first")
    backwards[rows.index] = (rows["first"] != earliest) & (rows["second"] == earliest)
    return backwards
