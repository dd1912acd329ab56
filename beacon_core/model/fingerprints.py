"""Hashes by which a model recognises an event that it was trained on. Event ids will not do, as files reuse them.

Each event has several hashes, called its keys. A model stores only some, and a match on any of them identifies the
event. Two are exact hashes of its first message. The rest are fuzzy: they are of rounded values, so some of them
survive in a copy that was rounded or has lost messages.
"""

import hashlib
import math

import numpy as np
import pandas as pd

from beacon_core.events.timeline import Timeline
from beacon_core.schema import DAY_S, RISK_FLOOR, numbers

# More fuzzy hashes are looked up than are stored, because a copy of an event may have extra or altered ones.
_FUZZY_HASHES = 32
_MAX_STORED_PER_EVENT, _MAX_STORED = 16, 80_000
NO_HASH = np.uint64(0)


def event_keys(messages: pd.DataFrame, timeline: Timeline) -> np.ndarray:
    """Return uint64 hashes with shape (events, 34): the two exact ones, and then the fuzzy ones padded with NO_HASH."""
    miss_m = numbers(messages, "miss_distance")
    return np.hstack([_exact_hashes(timeline, miss_m), _fuzzy_hashes(timeline, miss_m)])


def keys_to_store(keys: np.ndarray) -> np.ndarray:
    """Return the columns of `event_keys` that a model stores. With very many events, each gets fewer fuzzy hashes."""
    fuzzy_count = int(np.clip(_MAX_STORED // len(keys), 1, _MAX_STORED_PER_EVENT))
    return keys[:, [0, *range(2, 2 + fuzzy_count)]]


def _exact_hashes(timeline: Timeline, miss_m: np.ndarray) -> np.ndarray:
    """Return two hashes of each event's first message.

    The second is of the lead time and the risk, and is the one that older bundles store. Many events at the risk floor
    share those values, so for them the first hash adds the creation time or, without one, the miss distance.
    """
    facts = np.column_stack([timeline.days, timeline.risk, timeline.created_s, miss_m])[timeline.first_rows()]
    digests = []
    for days, risk, created_s, miss in facts.tolist():
        plain = f"{days:.6f} {risk:.6f}"
        detail = f"miss {miss:.0f}" if math.isnan(created_s) else f"{created_s:.0f}"
        full = f"{plain} {detail}" if risk <= RISK_FLOOR else plain
        digests += [hashlib.blake2b(text.encode(), digest_size=8).digest() for text in (full, plain)]
    return np.frombuffer(b"".join(digests), dtype="<u8").reshape(-1, 2)


def _fuzzy_hashes(timeline: Timeline, miss_m: np.ndarray) -> np.ndarray:
    """Return each event's lowest hashes of runs of one, two and three messages, in ascending order.

    Unrelated events often share a lead time and a risk. So each hash also takes in the date, and either the miss
    distance or further messages.
    """
    day, miss = np.floor(timeline.created_s / DAY_S), np.rint(miss_m)
    fine = _hash_rows(day, np.rint(100 * timeline.days), np.rint(100 * timeline.risk))
    coarse = _hash_rows(day, np.rint(10 * timeline.days), miss)
    # One undated message at the risk floor is too common to identify its event.
    one = np.flatnonzero(np.isfinite(miss) & (np.isfinite(day) | (timeline.risk > RISK_FLOOR)))
    two = np.flatnonzero((timeline.series[:-1] == timeline.series[1:]) & np.isfinite(miss[:-1] + miss[1:]))
    three = np.flatnonzero(timeline.series[:-2] == timeline.series[2:])
    three = three[np.any([timeline.risk[three + step] > RISK_FLOOR for step in range(3)], axis=0)]
    hashes = np.concatenate(
        [
            _hash_rows(fine[one], miss[one]),
            _hash_rows(coarse[two], coarse[two + 1]),
            _hash_rows(fine[three], fine[three + 1], fine[three + 2]),
        ]
    )
    event = timeline.event[np.concatenate([one, two, three])]
    order = np.lexsort((hashes, event))
    hashes, event = hashes[order], event[order]
    place = np.arange(len(event)) - np.searchsorted(event, event)
    lowest, is_low = np.full((timeline.event_count, _FUZZY_HASHES), NO_HASH), place < _FUZZY_HASHES
    lowest[event[is_low], place[is_low]] = hashes[is_low]
    return lowest


def _hash_rows(*columns: np.ndarray) -> np.ndarray:
    """Hash each row of some columns of whole numbers. Bundles store the results, so the algorithm must not change."""
    state = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        whole = np.nan_to_num(column).clip(-1e15, 1e15).astype(np.int64) if column.dtype.kind == "f" else column
        state = (state ^ whole.view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        state ^= state >> np.uint64(29)
    return state
