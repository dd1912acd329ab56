"""Which messages make one event: the same two objects, in either direction, at one TCA.

The result depends only on the set of messages. A provider's event id is a label, not proof, so it groups only the
rows of a table that names no objects or no TCA.
"""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from beacon_core.events.copies import whole_copies
from beacon_core.schema import for_each_distinct, numbers, run_starts, spelling, texts, times, written_seconds

WINDOW = pd.Timedelta(minutes=15)
# Formation flyers have distinct encounters three minutes apart.
SLOW_WINDOW = pd.Timedelta(seconds=90)
SLOW_SPEED_M_S = 50.0
# Any number of objects share an unknown designator, so only the very same approach may join.
UNKNOWN_WINDOW = pd.Timedelta(seconds=10)
UNKNOWN_DESIGNATORS = ("", "UNKNOWN", "UNK", "TBA", "TBD")
GROUPING_COLUMNS = ("event_id", "t_id", "t_name", "c_id", "c_name", "tca", "created", "relative_speed")
_UNKNOWN = "?"
# In Alpha-5, a letter stands for the ten-thousands from 10 up. I and O are left out, as they look like digits.
_ALPHA_5 = "ABCDEFGHJKLMNPQRSTUVWXYZ"
_IN_ALPHA_5 = re.compile(rf"[{_ALPHA_5}][0-9]{{4}}", re.I | re.ASCII)
# Relative speeds this near each other show that two undated tables describe one event.
_SAME_SPEED_M_S = 20.0


def catalogue_numbers(given: pd.Series) -> pd.Series:
    """Return designators in one spelling: `A0417` and `000100417` become `100417`. One that is no number stays."""
    return _respelt(given, _catalogue_number)


def _catalogue_number(text: str) -> str:
    if _IN_ALPHA_5.fullmatch(text):
        return f"{10 + _ALPHA_5.index(text[0].upper())}{text[1:]}"
    return (text.lstrip("0") or "0") if text.isdigit() else text


def _object_key(text: str) -> str:
    key = _catalogue_number(text).upper().lstrip("0")
    return _UNKNOWN if key in UNKNOWN_DESIGNATORS else key


def _respelt(values: pd.Series, change: Callable[[str], str]) -> pd.Series:
    """Change each designator, apart from the plain numbers, which nearly all are."""

    def change_the_unusual(distinct: pd.Series) -> pd.Series:
        distinct = distinct.astype("str")
        unusual = ~distinct.str.fullmatch("[1-9][0-9]*") | distinct.isin(UNKNOWN_DESIGNATORS)
        return distinct.mask(unusual, distinct[unusual].map(change)) if unusual.any() else distinct

    return for_each_distinct(values, change_the_unusual)


def object_keys(messages: pd.DataFrame, side: str) -> pd.Series:
    """Return one spelling for each object: its number, or else a question mark and its name."""
    keys = _respelt(texts(messages, f"{side}_id"), _object_key)
    if f"{side}_name" not in messages or not (unknown := keys == _UNKNOWN).any():
        return keys
    names = spelling(texts(messages, f"{side}_name"))
    return keys.mask(unknown, _UNKNOWN + names.mask(names.isin(UNKNOWN_DESIGNATORS), ""))


def has_unidentified_object(messages: pd.DataFrame) -> np.ndarray:
    """Tell which messages call an object unknown. A table without these columns says nothing of its objects."""
    if "t_id" not in messages or "c_id" not in messages:
        return np.zeros(len(messages), dtype=bool)
    stated = (texts(messages, "t_id") != "") & (texts(messages, "c_id") != "")
    first, second = (object_keys(messages, side).str.startswith(_UNKNOWN) for side in "tc")
    return (stated & (first | second)).to_numpy()


def identified_pairs(messages: pd.DataFrame) -> pd.Series:
    """Return a key that all passes of two objects share, whichever is the primary. Empty unless both have a number."""
    first, second = object_keys(messages, "t"), object_keys(messages, "c")
    return _in_either_order(first, second).mask(first.str.startswith(_UNKNOWN) | second.str.startswith(_UNKNOWN), "")


def _in_either_order(first: pd.Series, second: pd.Series) -> pd.Series:
    return (first + "|" + second).where(first <= second, second + "|" + first)


def pair_keys(messages: pd.DataFrame) -> pd.Series:
    """Return a key for each message, which is the same for all that can share an event."""
    label, dated = texts(messages, "event_id"), times(messages, "tca").notna()
    if not dated.any():
        return "id:" + label
    first, second = object_keys(messages, "t"), object_keys(messages, "c")
    pair = _in_either_order(first, second)
    stated = (texts(messages, "t_id") != "") & (texts(messages, "c_id") != "")
    pair = pair.mask(~stated, pair + "|" + label)
    if (nameless := stated & (first == _UNKNOWN) & (second == _UNKNOWN)).any():
        # Nothing shows that two of these are about the same objects, so each joins only its own repeats.
        stamps = zip(written_seconds(messages[nameless]), messages["risk"][nameless].round(6), strict=True)
        pair[nameless] += "|" + label[nameless] + [f"|{written:.0f}|{risk}" for written, risk in stamps]
    return pair.where(dated, "id:" + label)


def find_clusters(messages: pd.DataFrame) -> np.ndarray:
    """Return a number for each message, shared by those of one event."""
    rows = pd.DataFrame(
        {
            "pair": pd.factorize(pair_keys(messages))[0],
            "tca": times(messages, "tca").array,
            "unknown": has_unidentified_object(messages),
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
    clusters[rows.index] = _parted_by_label_and_name(messages, rows.index, clusters[rows.index])
    return clusters[whole]


def _parted_by_label_and_name(messages: pd.DataFrame, rows: pd.Index, clusters: np.ndarray) -> np.ndarray:
    """Split each cluster in which one provider uses two labels and two names for an object: its number is a filler."""
    labels = texts(messages, "event_id").replace("", None).iloc[rows]
    if not (labels.groupby(clusters).nunique() > 1).any():
        return clusters
    about = messages.reindex(columns=["event_id", "provider", "t_id", "t_name", "c_id", "c_name"]).iloc[rows]
    about = about.reset_index(drop=True).assign(cluster=clusters)
    about = about[about.groupby("cluster")["event_id"].transform("nunique") > 1]
    cluster, provider = about["cluster"].astype("str"), spelling(texts(about, "provider"))
    first, second = (texts(about, f"{side}_name").str.upper().str.replace(r"[\W_]", "", regex=True) for side in "tc")
    faces_first = object_keys(about, "t") <= object_keys(about, "c")
    names = pd.DataFrame({"lower": first.where(faces_first, second), "higher": second.where(faces_first, first)})
    labelled = names.mask(names.isin(UNKNOWN_DESIGNATORS)).where(about["event_id"].notna())
    is_crowded = (labelled.groupby([cluster, provider]).transform("nunique") > 1).any(axis=1)
    is_crowded = is_crowded.groupby(cluster).transform("any")
    by_label, by_names = cluster + " label " + about["event_id"], cluster + " " + names["lower"] + " " + names["higher"]
    parts = np.zeros(len(clusters), dtype=int)
    parts[about.index[is_crowded]] = linked(by_label[is_crowded], by_names[is_crowded])
    return np.unique(np.column_stack([clusters, parts]), axis=0, return_inverse=True)[1]


def id_parts(messages: pd.DataFrame) -> np.ndarray:
    """Number the parts of each undated event that share nothing but its id; NaN for an event that is in one part.

    `tables` names those that held a row. They are linked by a row, a secondary, a speed, or a primary or mission whose
    secondaries do not differ.
    """
    parts = numbers(messages, "id_part").copy()
    tables = texts(messages, "tables")
    tables = tables[times(messages, "tca").isna().to_numpy() & (tables != "")]
    if tables.nunique() < 2:
        return parts
    is_spread = tables.groupby(messages["event_id"]).transform("nunique") > 1
    rows = messages.iloc[tables.index[is_spread]].sort_values("time_to_tca", ascending=False)
    speed = numbers(rows, "relative_speed") / _SAME_SPEED_M_S
    given_part = pd.Series(parts[rows.index], rows.index).fillna(0).astype("str")
    named = {name: texts(rows, name).str.upper() for name in ("mission_id", "t_id", "c_id", "c_name")}
    named = {name: words.mask(words.isin(UNKNOWN_DESIGNATORS)) for name, words in named.items()}
    secondary = named["c_id"].fillna(named["c_name"])
    shared = [
        *("table " + table + " " + given_part for _, table in tables[rows.index].str.split(expand=True).items()),
        "row " + rows["time_to_tca"].round(6).astype("str") + " " + rows["risk"].round(6).astype("str"),
        "secondary " + secondary,
        *(f"{name} " + named[name] + " " + secondary.fillna("") for name in ("mission_id", "t_id")),
        *("speed " + pd.Series(np.floor(speed + shift) - shift, rows.index).astype("str") for shift in (0, 0.5)),
    ]
    found = pd.Series(linked(*(rows["event_id"] + " " + key for key in shared)), rows.index).groupby(rows["event_id"])
    parts[rows.index] = found.rank(method="dense").where(found.transform("nunique") > 1)
    return parts


def linked(*keys: pd.Series) -> np.ndarray:
    """Return a number for each row, shared by the rows that equal values connect. A missing value connects none."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and few loads need it

    count, (codes, values) = len(keys[0]), pd.factorize(pd.concat(keys))
    rows, size = np.tile(np.arange(count), len(keys))[codes >= 0], count + len(values)
    edges = coo_array((np.ones(len(rows)), (rows, count + codes[codes >= 0])), shape=(size, size))
    return csgraph.connected_components(edges, directed=False)[1][:count]
