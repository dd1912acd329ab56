"""Count each message once, however many copies of it came, and whether whole or cut short."""

from enum import IntEnum

import numpy as np
import pandas as pd

from beacon_core.events.own_pc import RadiusSource, with_radius
from beacon_core.events.series import EPHEMERIS_COLUMNS, own_series
from beacon_core.schema import is_simulated, is_summary, numbers, risk_from_pc, texts, times, with_columns

# What tells a CDM's copies apart. A table's rows have none of these.
COPY_COLUMNS = ("copy_kind", "stated_values", "t_designator", "c_designator")
# With those, all that this module reads.
COMPARED_COLUMNS = (
    *("provider", "series", "message_id", "created", "tca", "time_to_tca"),
    *("risk", "stated_pc", "miss_distance", "plane_sigma_major", *EPHEMERIS_COLUMNS),
)
_STAMP = ["provider", "created", "tca", "message_id"]


class CopyKind(IntEnum):
    """From the least trusted. These numbers are stored."""

    WITHOUT_TEXT = 0
    MAYBE_CUT = 1
    WHOLE = 2


def whole_copies(messages: pd.DataFrame) -> np.ndarray:
    """Return for each message the position of the fuller copy that it gives way to, or else its own."""
    whole = np.arange(len(messages))
    if not (numbers(messages, "copy_kind") < CopyKind.WHOLE).any():
        return whole
    pairs = _with_fuller_rivals(messages)
    pairs = pairs[_could_be_one_message(pairs)]
    fullest_last = pairs.sort_values(["rank_whole", "stated_pc_whole", "t_designator_whole", "c_designator_whole"])
    best = fullest_last.drop_duplicates("at", keep="last")
    whole[best["at"]] = best["at_whole"]
    while (whole[whole] != whole).any():  # the fuller copy may itself give way
        whole = whole[whole]
    return whole


def _with_fuller_rivals(messages: pd.DataFrame) -> pd.DataFrame:
    """A row for each copy that may be cut and each fuller message with its stamp, whose columns end in `_whole`."""
    rows = messages.reindex(columns=[*_STAMP, *COPY_COLUMNS, "stated_pc", "miss_distance"])
    rows = rows.assign(at=np.arange(len(rows))).dropna(subset="copy_kind")
    rows = rows[rows.duplicated(_STAMP, keep=False)]
    rows = rows.assign(
        rank=len(CopyKind) * rows["stated_values"] + rows["copy_kind"],  # by values, and then by kind
        stamp=rows.groupby(_STAMP, dropna=False).ngroup(),
        t_designator=texts(rows, "t_designator"),
        c_designator=texts(rows, "c_designator"),
    ).drop(columns=_STAMP)
    outranked = rows["rank"] < rows.groupby("stamp")["rank"].transform("max")
    pairs = rows[outranked & (rows["copy_kind"] < CopyKind.WHOLE)].merge(rows, on="stamp", suffixes=("", "_whole"))
    return pairs[pairs["rank"] < pairs["rank_whole"]]


def _could_be_one_message(pairs: pd.DataFrame) -> np.ndarray:
    """Tell whether all that the shorter copy says agrees, as MESSAGE_ID is not unique. Its last value may be cut."""
    first, second = (pairs[f"{side}_designator"].to_numpy(dtype=str) for side in "tc")
    whole_first, whole_second = (pairs[f"{side}_designator_whole"].to_numpy(dtype=str) for side in "tc")
    says_less = (pairs["stated_values"] < pairs["stated_values_whole"]).to_numpy()

    def begins(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
        return np.strings.startswith(whole, np.strings.lstrip(part, "0"))

    cut_before_objects = (first == "") & (second == "")
    cut_in_first = (second == "") & begins(whole_first, first)
    cut_in_second = (first == whole_first) & begins(whole_second, second) & says_less
    same_objects = (first == whole_first) & (second == whole_second)
    turned_round = (first == whole_second) & (second == whole_first)

    same_pc = (pairs["stated_pc"].fillna(-1) == pairs["stated_pc_whole"].fillna(-1)).to_numpy()
    same_miss = (pairs["miss_distance"].isna() | (pairs["miss_distance"] == pairs["miss_distance_whole"])).to_numpy()
    return cut_before_objects | ((cut_in_first | cut_in_second | same_objects | turned_round) & same_pc & same_miss)


def misleading_copies(messages: pd.DataFrame) -> np.ndarray:
    """Mark the cut copies that gave way, and had shown another Pc or left an object out."""
    whole, stated = whole_copies(messages), np.nan_to_num(numbers(messages, "stated_pc"), nan=-1)
    lacks_an_object = (texts(messages, "c_designator") == "").to_numpy()
    return (whole != np.arange(len(whole))) & ((stated != stated[whole]) | lacks_an_object)


def without_cut_copies(messages: pd.DataFrame) -> pd.DataFrame:
    """Drop each copy that gives way to a fuller one, which takes its radius if that is larger.

    A fuller copy that says nothing new about the Pc counts as having arrived with the first.
    """
    whole = whole_copies(messages)
    cut = np.flatnonzero(whole != np.arange(len(messages)))
    if len(cut) == 0:
        return messages
    larger = np.full(len(messages), np.nan)
    np.fmax.at(larger, whole[cut], numbers(messages, "radius")[cut])
    messages = with_radius(
        messages, np.where(larger <= numbers(messages, "radius"), np.nan, larger), RadiusSource.CHOSEN
    )
    if "arrival" in messages:
        has_pc = np.isfinite(numbers(messages, "risk")) | np.isfinite(numbers(messages, "plane_sigma_major"))
        alike = cut[(has_pc[cut] == has_pc[whole[cut]]) & (texts(messages, "t_designator").to_numpy()[cut] != "")]
        arrival = messages["arrival"].to_numpy(copy=True)
        np.minimum.at(arrival, whole[alike], arrival[alike])
        messages = with_columns(messages, arrival=arrival)
    return messages[whole == np.arange(len(messages))]


def repeat_keys(messages: pd.DataFrame) -> pd.DataFrame:
    """Return what a repeat shares with its original: not its message id, nor a Pc that depends on our radius."""
    dated = times(messages, "created").notna().to_numpy()
    # One format of a message may drop the fractions of a second that another prints.
    has_times = dated & times(messages, "tca").notna().to_numpy()
    stated, risk = numbers(messages, "stated_pc"), numbers(messages, "risk")
    ours = np.isnan(stated) & dated & np.isfinite(numbers(messages, "plane_sigma_major"))
    return pd.DataFrame(
        {
            "event_id": messages["event_id"],
            "series": own_series(messages).str.replace("_", " "),
            "created": times(messages, "created").dt.floor("s"),
            "time_to_tca": messages["time_to_tca"].round(8).mask(has_times),
            "risk": np.where(ours, np.nan, np.where(np.isnan(stated), risk, risk_from_pc(stated))).round(6),
            "miss": np.where(dated, numbers(messages, "miss_distance"), np.nan).round(2),
            "sigma": np.where(ours, numbers(messages, "plane_sigma_major"), np.nan).round(2),
        }
    )


def without_repeats(messages: pd.DataFrame, turned: np.ndarray | None = None) -> pd.DataFrame:
    """Keep each message once. Copies complete each other, in an order that does not depend on how they came.

    A copy that was `turned` to face its event's way has an approximate geometry, so it comes after one that was not.
    """
    keys = repeat_keys(messages)
    is_copy = keys.duplicated(keep=False).to_numpy()
    if not is_copy.any():
        return messages
    copies = messages[is_copy].reset_index(drop=True)
    group = keys[is_copy].groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
    preference = pd.DataFrame(
        {
            "turned": False if turned is None else turned[is_copy],
            "kind": -numbers(copies, "copy_kind"),
            "radius": -numbers(copies, "radius"),
            **{name: -times(copies, name).dt.microsecond for name in ("tca", "created")},
            "message": texts(copies, "message_id"),
            "sigma": numbers(copies, "mahalanobis_distance"),
        }
    )
    order = preference.sort_values(list(preference)).index
    merged = copies.take(order).groupby(group[order]).first()
    doubts = [name for name in ("cut_short", "bad_covariance") if name in copies]
    merged[doubts] = copies[doubts].take(order).groupby(group[order]).first(skipna=False)  # a whole copy has neither
    if "arrival" in copies:
        merged[["arrival", "arrived", "ends"]] = copies[["arrival", "arrived", "ends"]].groupby(group).min()
        # The radius that was asked for last is on the copy that was imported with it.
        asked = copies.sort_values("radius_import")
        merged["chosen_radius"] = asked["chosen_radius"].groupby(group[asked.index]).last()
    return pd.concat([messages[~is_copy], merged], ignore_index=True)


def count_messages(messages: pd.DataFrame) -> pd.DataFrame:
    """Return `event_id`, `tca`, `arrival`, `ends`, `summary` and `simulated` for each stored message, counted once."""
    rows = without_cut_copies(messages)
    keys = repeat_keys(rows)
    rows = rows.assign(tca=times(rows, "tca"), summary=is_summary(rows), simulated=is_simulated(rows))
    by_message = rows.groupby([keys[name] for name in keys], dropna=False, sort=False)
    how = {"event_id": "first", "tca": "max", "arrival": "min", "ends": "min", "summary": "max", "simulated": "max"}
    return by_message.agg(how).reset_index(drop=True)
