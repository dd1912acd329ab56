"""Build the sorted message table from messages as they were received, for both files and the workspace."""

import numpy as np
import pandas as pd

from beacon_core.events.duplicates import without_duplicates, without_truncated_copies
from beacon_core.events.event_ids import AssignedIds, assign_event_ids
from beacon_core.events.geometry import RadiusSource, swap_objects, with_radius
from beacon_core.events.identity import catalogue_numbers, find_clusters, id_parts, object_keys
from beacon_core.events.series import has_ephemeris, joined_series
from beacon_core.schema import numbers, sort_messages, texts, times, with_columns


def assemble(received: pd.DataFrame) -> pd.DataFrame:
    """Return the sorted message table, given messages that already have their event ids.

    Duplicates are merged, all messages of an event get the same primary, each is assigned to its series, and any
    `chosen_radius` is applied.
    """
    messages = without_truncated_copies(received).reset_index(drop=True)
    del received  # the steps below copy, and a large table must not be held twice
    object_ids = {name: catalogue_numbers(messages[name]) for name in ("t_id", "c_id") if name in messages}
    messages = with_columns(messages, **object_ids)
    if np.isfinite(parts := id_parts(messages)).any():
        messages = with_columns(messages, id_part=parts)
    is_swapped = _has_swapped_objects(messages)
    messages = without_duplicates(swap_objects(messages, is_swapped), swapped=is_swapped).reset_index(drop=True)
    if "series" in messages or has_ephemeris(messages).any():
        messages = with_columns(messages, series=joined_series(messages))
    return sort_messages(with_radius(messages, numbers(messages, "chosen_radius"), RadiusSource.CHOSEN))


def group_messages(received: pd.DataFrame) -> tuple[pd.DataFrame, AssignedIds]:
    """Group messages into events. Return the message table and the ids that were assigned."""
    assigned = assign_event_ids(received, find_clusters(received))
    return assemble(with_columns(received, event_id=assigned.ids)), assigned


def _has_swapped_objects(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages that list the two objects in the opposite order to their event's earliest message."""
    is_swapped = np.zeros(len(messages), dtype=bool)
    if "t_id" not in messages or "tca" not in messages:
        return is_swapped
    event = pd.factorize(messages["event_id"])[0]
    primary = pd.Series(pd.factorize(texts(messages, "t_id"))[0])
    mixed = (primary.groupby(event).transform("nunique") > 1) & times(messages, "tca").notna()
    if not mixed.any():
        return is_swapped
    rows = messages.reindex(columns=["event_id", "created", "t_id", "t_name", "c_id", "c_name"])[mixed]
    rows = rows.assign(first=object_keys(rows, "t"), second=object_keys(rows, "c")).sort_values(["created", "t_id"])
    earliest = rows.groupby("event_id")["first"].transform("first")
    is_swapped[rows.index] = (rows["first"] != earliest) & (rows["second"] == earliest)
    return is_swapped
