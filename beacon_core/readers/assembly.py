"""Messages as received, with their events' ids, into the message table. Files and the workspace share this."""

import numpy as np
import pandas as pd

from beacon_core.readers.copies import without_cut_copies, without_repeats
from beacon_core.readers.geometry import mirrored, with_own_pc
from beacon_core.readers.grouping import object_keys
from beacon_core.readers.radius import check_radius
from beacon_core.readers.series import has_ephemeris, in_one_spelling, joined_series, own_series
from beacon_core.schema import numbers, sort_messages, texts, times


def assemble(received: pd.DataFrame, *, radius_m: float | None = None) -> pd.DataFrame:
    """`radius_m` replaces every message's radius, and a `chosen_radius` column that of its own rows."""
    check_radius(radius_m)
    messages = without_cut_copies(received).reset_index(drop=True)
    del received  # the steps below copy, and a large table must not be held twice
    named_ephemerides = has_ephemeris(messages).any()
    if named_ephemerides:
        messages["series"] = own_series(messages)
    if "series" in messages:
        messages["series"] = in_one_spelling(messages["series"])
    backwards = _faces_backwards(messages)
    if backwards.any():
        messages = pd.concat([messages[~backwards], mirrored(messages[backwards])], ignore_index=True)
    messages = without_repeats(messages, turned=np.sort(backwards))
    if named_ephemerides:
        messages["series"] = joined_series(messages)
    chosen = numbers(messages, "chosen_radius") if radius_m is None else radius_m
    return sort_messages(with_own_pc(messages, radius_m=chosen))


def _faces_backwards(messages: pd.DataFrame) -> np.ndarray:
    """An event's primary is that of its earliest message."""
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
