"""Hashes by which a model knows an event that it was trained on. Ids are no use, as they repeat between files."""

import hashlib
import math

import numpy as np
import pandas as pd

from beacon_core.events.timeline import Timeline
from beacon_core.schema import DAY_S, RISK_FLOOR, numbers

# An event offers more marks than a model keeps of it, since a copy may have gained or spoilt some.
_MARKS_OFFERED, _MOST_KEPT_AN_EVENT, _MOST_KEPT = 32, 16, 80_000
NO_MARK = np.uint64(0)


def event_keys(messages: pd.DataFrame, timeline: Timeline) -> np.ndarray:
    """Return a row of hashes for each event, the surest first: two of its exact first message, and then its marks."""
    return np.hstack([_exact_keys(timeline), _marks(timeline, numbers(messages, "miss_distance"))])


def kept_keys(keys: np.ndarray) -> np.ndarray:
    """Return the columns that a model stores of its events' keys. With very many events, each keeps fewer marks."""
    marks = int(np.clip(_MOST_KEPT // len(keys), 1, _MOST_KEPT_AN_EVENT))
    return keys[:, [0, *range(2, 2 + marks)]]


def _exact_keys(timeline: Timeline) -> np.ndarray:
    """Lead time and risk make the second, which is the one that bundle format 1 stored.

    At the risk floor many events share those, so there the first adds the creation time, if there is one.
    """
    first = timeline.first_rows()
    digests = []
    for days, risk, created_s in np.column_stack([timeline.days, timeline.risk, timeline.created_s])[first].tolist():
        plain = f"{days:.6f} {risk:.6f}"
        dated = f"{plain} {created_s:.0f}" if risk <= RISK_FLOOR and not math.isnan(created_s) else plain
        digests += [hashlib.blake2b(text.encode(), digest_size=8).digest() for text in (dated, plain)]
    return np.frombuffer(b"".join(digests), dtype="<u8").reshape(-1, 2)


def _marks(timeline: Timeline, miss_m: np.ndarray) -> np.ndarray:
    """Return each event's lowest marks. A copy that was rounded, or lost some messages, still has some of them.

    Unrelated events often share a lead time and a risk, so each kind of mark takes more than that, and the date.
    """
    day, miss = np.floor(timeline.created_s / DAY_S), np.rint(miss_m)
    fine = _hashed(day, np.rint(100 * timeline.days), np.rint(100 * timeline.risk))
    coarse = _hashed(day, np.rint(10 * timeline.days), miss)
    one = np.flatnonzero(np.isfinite(miss))
    two = np.flatnonzero((timeline.series[:-1] == timeline.series[1:]) & np.isfinite(miss[:-1] + miss[1:]))
    three = np.flatnonzero(timeline.series[:-2] == timeline.series[2:])
    three = three[np.any([timeline.risk[three + step] > RISK_FLOOR for step in range(3)], axis=0)]
    marks = np.concatenate(
        [
            _hashed(fine[one], miss[one]),
            _hashed(coarse[two], coarse[two + 1]),
            _hashed(fine[three], fine[three + 1], fine[three + 2]),
        ]
    )
    event = timeline.event[np.concatenate([one, two, three])]
    order = np.lexsort((marks, event))
    marks, event = marks[order], event[order]
    place = np.arange(len(event)) - np.searchsorted(event, event)
    lowest, is_low = np.full((timeline.event_count, _MARKS_OFFERED), NO_MARK), place < _MARKS_OFFERED
    lowest[event[is_low], place[is_low]] = marks[is_low]
    return lowest


def _hashed(*columns: np.ndarray) -> np.ndarray:
    """Hash each row of some whole numbers. Bundles store the results, so no library's hash may stand in for this."""
    state = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        whole = np.nan_to_num(column).clip(-1e15, 1e15).astype(np.int64) if column.dtype.kind == "f" else column
        state = (state ^ whole.view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        state ^= state >> np.uint64(29)
    return state
