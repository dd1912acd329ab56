"""Which messages make one event: the same two objects, in either direction, at one TCA.

The result depends only on the set of messages. A provider's event id is a label, not proof, so it groups only the
rows that name no objects or no TCA.
"""

import numpy as np
import pandas as pd

from beacon_core.readers.copies import whole_copies
from beacon_core.readers.values import spelling
from beacon_core.schema import numbers, run_starts, texts, times

WINDOW = pd.Timedelta(minutes=15)
# Formation flyers have distinct encounters three minutes apart.
SLOW_WINDOW = pd.Timedelta(seconds=90)
SLOW_SPEED_M_S = 50.0
# Any number of objects share an unknown designator, so only the very same approach may join.
UNKNOWN_WINDOW = pd.Timedelta(seconds=10)
UNKNOWN_DESIGNATORS = ("", "UNKNOWN", "UNK", "TBA", "TBD")
GROUPING_COLUMNS = ("event_id", "t_id", "t_name", "c_id", "c_name", "tca", "created", "relative_speed")
_UNKNOWN = "?"


def object_keys(messages: pd.DataFrame, side: str) -> pd.Series:
    """One spelling for each object: its number, or else a question mark and its name."""
    codes, given = pd.factorize(texts(messages, f"{side}_id"))
    given = pd.Series(given, dtype="str")
    keys = given.str.upper().str.lstrip("0")
    unknown = keys.isin(UNKNOWN_DESIGNATORS).to_numpy()[codes]
    keys = keys.take(codes).set_axis(messages.index)
    return keys.mask(unknown, _UNKNOWN + spelling(texts(messages, f"{side}_name"))) if unknown.any() else keys


def pair_keys(messages: pd.DataFrame) -> pd.DataFrame:
    """`pair`, the same for all messages that can share an event, and whether an object of it is `unknown`."""
    label, dated = texts(messages, "event_id"), times(messages, "tca").notna()
    if not dated.any():
        return pd.DataFrame({"pair": undated_pair(label), "unknown": False})
    first, second = object_keys(messages, "t"), object_keys(messages, "c")
    pair = (first + "|" + second).where(first <= second, second + "|" + first)
    nameless = (first == _UNKNOWN) & (second == _UNKNOWN)
    # A table without these columns says nothing of its objects, which is not the same as calling one unknown.
    stated = (texts(messages, "t_id") != "") & (texts(messages, "c_id") != "")
    unknown = stated & (first.str.startswith(_UNKNOWN) | second.str.startswith(_UNKNOWN))
    pair = pair.mask(nameless | ~stated, pair + "|" + label)
    return pd.DataFrame({"pair": pair.where(dated, undated_pair(label)), "unknown": unknown})


def undated_pair(ids: pd.Series) -> pd.Series:
    return "id:" + ids


def find_clusters(messages: pd.DataFrame) -> np.ndarray:
    """A number for each message, shared by those of one event."""
    keys = pair_keys(messages)
    rows = pd.DataFrame(
        {
            "pair": pd.factorize(keys["pair"])[0],
            "tca": times(messages, "tca").array,
            "unknown": keys["unknown"].to_numpy(),
            "slow": numbers(messages, "relative_speed") < SLOW_SPEED_M_S,
        }
    )
    whole = whole_copies(messages)
    rows = rows[whole == np.arange(len(rows))].sort_values(["pair", "tca"])
    gap, opens_pair = rows["tca"].diff(), run_starts(rows["pair"])
    # A summary gives no speed. It must not bridge two slow encounters, so one slow message narrows its neighbours too.
    slow = rows["slow"].groupby((opens_pair | (gap > WINDOW)).cumsum()).transform("any")
    window = pd.Series(WINDOW, index=rows.index).mask(slow, SLOW_WINDOW).mask(rows["unknown"], UNKNOWN_WINDOW)
    clusters = np.empty(len(messages), dtype=int)
    clusters[rows.index] = (opens_pair | (gap > window)).cumsum() - 1
    return clusters[whole]
