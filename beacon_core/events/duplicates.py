"""Keep each message once, however many copies of it were received.

There are two steps. A truncated copy is dropped if a fuller copy of the same message exists
(`without_truncated_copies`). Then messages with the same content are merged (`without_duplicates`).
"""

from enum import IntEnum

import numpy as np
import pandas as pd

from beacon_core.events.geometry import RadiusSource, with_radius
from beacon_core.events.series import EPHEMERIS_COLUMNS, own_series
from beacon_core.schema import is_simulated, is_summary, numbers, risk_from_pc, texts, times, with_columns

# What tells a CDM's copies apart. A table's rows have none of these.
COPY_COLUMNS = ("copy_kind", "stated_values", "t_designator", "c_designator")
# The other columns that identify a message and its duplicates.
COMPARED_COLUMNS = (
    *("provider", "series", "message_id", "created", "tca", "time_to_tca"),
    *("risk", "stated_pc", "miss_distance", "plane_sigma_major", *EPHEMERIS_COLUMNS),
)
_HEADER = ["provider", "created", "tca", "message_id"]


class CopyKind(IntEnum):
    """How complete a copy of a message is known to be, from least to most trusted. These numbers are stored."""

    WITHOUT_TEXT = 0
    MAYBE_TRUNCATED = 1
    WHOLE = 2


def fullest_copy_rows(messages: pd.DataFrame) -> np.ndarray:
    """Return for each message the position of the fuller copy that replaces it, or else its own position."""
    whole = np.arange(len(messages))
    if not (numbers(messages, "copy_kind") < CopyKind.WHOLE).any():
        return whole
    pairs = _pair_with_fuller_copies(messages)
    pairs = pairs[_could_be_one_message(pairs)]
    fullest_last = pairs.sort_values(["rank_whole", "stated_pc_whole", "t_designator_whole", "c_designator_whole"])
    best = fullest_last.drop_duplicates("at", keep="last")
    whole[best["at"]] = best["at_whole"]
    while (whole[whole] != whole).any():  # the fuller copy may itself be replaced
        whole = whole[whole]
    return whole


def _pair_with_fuller_copies(messages: pd.DataFrame) -> pd.DataFrame:
    """Pair each copy that may be truncated with each fuller message that has the same header.

    The fuller message's columns end in `_whole`, and `at` is a position in the table.
    """
    rows = messages.reindex(columns=[*_HEADER, *COPY_COLUMNS, "stated_pc", "miss_distance"])
    rows = rows.assign(at=np.arange(len(rows))).dropna(subset="copy_kind")
    rows = rows[rows.duplicated(_HEADER, keep=False)]
    rows = rows.assign(
        rank=len(CopyKind) * rows["stated_values"] + rows["copy_kind"],  # by values, and then by kind
        stamp=rows.groupby(_HEADER, dropna=False).ngroup(),
        t_designator=texts(rows, "t_designator"),
        c_designator=texts(rows, "c_designator"),
    ).drop(columns=_HEADER)
    outranked = rows["rank"] < rows.groupby("stamp")["rank"].transform("max")
    pairs = rows[outranked & (rows["copy_kind"] < CopyKind.WHOLE)].merge(rows, on="stamp", suffixes=("", "_whole"))
    return pairs[pairs["rank"] < pairs["rank_whole"]]


def _could_be_one_message(pairs: pd.DataFrame) -> np.ndarray:
    """Mark the pairs in which everything that the shorter copy states agrees with the fuller one.

    MESSAGE_ID is not unique, so the header alone is not enough. The shorter copy's last value may itself be truncated.
    """
    first, second = (pairs[f"{side}_designator"].to_numpy(dtype=str) for side in "tc")
    whole_first, whole_second = (pairs[f"{side}_designator_whole"].to_numpy(dtype=str) for side in "tc")
    says_less = (pairs["stated_values"] < pairs["stated_values_whole"]).to_numpy()

    def begins(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
        return np.strings.startswith(whole, np.strings.lstrip(part, "0"))

    cut_before_objects = (first == "") & (second == "")
    cut_in_first = (second == "") & begins(whole_first, first)
    cut_in_second = (first == whole_first) & begins(whole_second, second) & says_less
    same_objects = (first == whole_first) & (second == whole_second)
    swapped_objects = (first == whole_second) & (second == whole_first)

    same_pc = (pairs["stated_pc"].fillna(-1) == pairs["stated_pc_whole"].fillna(-1)).to_numpy()
    same_miss = (pairs["miss_distance"].isna() | (pairs["miss_distance"] == pairs["miss_distance_whole"])).to_numpy()
    return cut_before_objects | ((cut_in_first | cut_in_second | same_objects | swapped_objects) & same_pc & same_miss)


def misleading_copies(messages: pd.DataFrame) -> np.ndarray:
    """Mark the truncated copies that were replaced, and that had stated a different Pc or lacked the second object."""
    whole = fullest_copy_rows(messages)
    stated = np.nan_to_num(numbers(messages, "stated_pc"), nan=-1)
    lacks_an_object = (texts(messages, "c_designator") == "").to_numpy()
    return (whole != np.arange(len(whole))) & ((stated != stated[whole]) | lacks_an_object)


def without_truncated_copies(messages: pd.DataFrame) -> pd.DataFrame:
    """Drop each copy that a fuller one replaces.

    The fuller copy takes the dropped copy's radius if that is larger. It also takes the earlier place in the order of
    arrival, provided that the dropped copy named an object and that both or neither have a Pc.
    """
    whole = fullest_copy_rows(messages)
    cut = np.flatnonzero(whole != np.arange(len(messages)))
    if len(cut) == 0:
        return messages
    larger = np.full(len(messages), np.nan)
    np.fmax.at(larger, whole[cut], numbers(messages, "radius")[cut])
    larger[larger <= numbers(messages, "radius")] = np.nan
    messages = with_radius(messages, larger, RadiusSource.CHOSEN)
    if "arrival" in messages:
        has_pc = np.isfinite(numbers(messages, "risk")) | np.isfinite(numbers(messages, "plane_sigma_major"))
        alike = cut[(has_pc[cut] == has_pc[whole[cut]]) & (texts(messages, "t_designator").to_numpy()[cut] != "")]
        arrival = messages["arrival"].to_numpy(copy=True)
        np.minimum.at(arrival, whole[alike], arrival[alike])
        messages = with_columns(messages, arrival=arrival)
    return messages[whole == np.arange(len(messages))]


def duplicate_keys(messages: pd.DataFrame) -> pd.DataFrame:
    """Return the values that a duplicate shares with its original, one row a message.

    The message id is left out. So is a Pc that BEACON computed, since it depends on the radius chosen.
    """
    dated = times(messages, "created").notna().to_numpy()
    # One format of a message may drop the fractions of a second that another prints.
    has_times = dated & times(messages, "tca").notna().to_numpy()
    stated = numbers(messages, "stated_pc")
    risk = np.where(np.isnan(stated), numbers(messages, "risk"), risk_from_pc(stated))
    is_own_pc = np.isnan(stated) & dated & np.isfinite(numbers(messages, "plane_sigma_major"))
    return pd.DataFrame(
        {
            "event_id": messages["event_id"],
            "series": own_series(messages).str.replace("_", " "),
            "created": times(messages, "created").dt.floor("s"),
            "time_to_tca": messages["time_to_tca"].round(8).mask(has_times),
            "risk": np.where(is_own_pc, np.nan, risk).round(6),
            "miss": np.where(dated, numbers(messages, "miss_distance"), np.nan).round(2),
            "sigma": np.where(is_own_pc, numbers(messages, "plane_sigma_major"), np.nan).round(2),
        }
    )


def without_duplicates(messages: pd.DataFrame, swapped: np.ndarray) -> pd.DataFrame:
    """Merge the copies of each message into one row, which does not depend on their order of arrival.

    Each column comes from the most preferred copy that has a value. `swapped` marks the copies whose objects were
    swapped. Their geometry is only approximate, so they are preferred least.
    """
    keys = duplicate_keys(messages)
    is_copy = keys.duplicated(keep=False).to_numpy()
    if not is_copy.any():
        return messages
    copies = messages[is_copy].reset_index(drop=True)
    group = keys[is_copy].groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
    preference = pd.DataFrame(
        {
            "swapped": swapped[is_copy],
            "kind": -numbers(copies, "copy_kind"),
            "radius": -numbers(copies, "radius"),
            **{name: -times(copies, name).dt.microsecond for name in ("tca", "created")},
            "message": texts(copies, "message_id"),
            "sigma": numbers(copies, "mahalanobis_distance"),
            "speed": numbers(copies, "relative_speed"),
        }
    )
    order = preference.sort_values(list(preference)).index
    preferred_first = copies.take(order).groupby(group[order])
    merged = preferred_first.first()
    # These are empty in a sound copy, and must not be filled in from a damaged one.
    damage = [name for name in ("cut_short", "bad_covariance", "orbit_unread") if name in copies]
    merged[damage] = preferred_first[damage].first(skipna=False)
    if "arrival" in copies:
        merged[["arrival", "arrived", "ends"]] = copies[["arrival", "arrived", "ends"]].groupby(group).min()
        # Each copy has the radius that was chosen when it was imported. The latest choice wins.
        asked = copies.sort_values("radius_import")
        merged["chosen_radius"] = asked["chosen_radius"].groupby(group[asked.index]).last()
    return pd.concat([messages[~is_copy], merged], ignore_index=True)


def count_messages(messages: pd.DataFrame) -> pd.DataFrame:
    """Return `event_id`, `tca`, `arrival`, `ends`, `summary` and `simulated` for each stored message, counted once."""
    rows = without_truncated_copies(messages)
    keys = duplicate_keys(rows)
    rows = rows.assign(tca=times(rows, "tca"), summary=is_summary(rows), simulated=is_simulated(rows))
    by_message = rows.groupby([keys[name] for name in keys], dropna=False, sort=False)
    how = {"event_id": "first", "tca": "max", "arrival": "min", "ends": "min", "summary": "max", "simulated": "max"}
    return by_message.agg(how).reset_index(drop=True)
