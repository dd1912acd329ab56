"""Group messages into events. An event is the same two objects, in either order, at about the same TCA.

`pair_keys` identifies the objects, and `find_clusters` splits each pair's messages at gaps between their TCAs. The
result does not depend on the order of the messages. Providers' event ids are not reliable, so they group only rows that
lack the objects or the TCA, and the drifting TCAs of a slow encounter.
"""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from beacon_core.events.duplicates import fullest_copy_rows
from beacon_core.schema import (
    as_strings,
    creation_seconds,
    normalise_text,
    numbers,
    run_starts,
    texts,
    times,
)

# A longer gap between two TCAs of a pair starts a new event.
TCA_WINDOW = pd.Timedelta(minutes=15)
# Formation flyers have distinct encounters three minutes apart.
SLOW_WINDOW = pd.Timedelta(seconds=90)
SLOW_SPEED_M_S = 50.0
# Any number of objects share an unknown designator, so their TCAs must match almost exactly.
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
    """Return designators in one spelling: `A0417` and `000100417` become `100417`. Other text is left as it is."""
    return _respell(given, _catalogue_number)


def _catalogue_number(text: str) -> str:
    if _IN_ALPHA_5.fullmatch(text):
        return f"{10 + _ALPHA_5.index(text[0].upper())}{text[1:]}"
    return (text.lstrip("0") or "0") if text.isdigit() else text


def _object_key(text: str) -> str:
    key = _catalogue_number(text).upper().lstrip("0")
    return _UNKNOWN if key in UNKNOWN_DESIGNATORS else key


def _respell(values: pd.Series, change: Callable[[str], str]) -> pd.Series:
    """Apply `change` to each distinct designator. Plain numbers, which nearly all are, are skipped for speed."""
    values = as_strings(values)
    unusual = [text for text in values.array.unique().dropna().tolist() if not _is_plain_number(text)]
    if not unusual:
        return values
    return values.mask(values.isin(unusual), values.map({text: change(text) for text in unusual}))


def _is_plain_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and text[0] != "0" and text not in UNKNOWN_DESIGNATORS


def object_keys(messages: pd.DataFrame, side: str) -> pd.Series:
    """Return a key for one side's object: its catalogue number or, if that is unknown, "?" and its name."""
    keys = _respell(texts(messages, f"{side}_id"), _object_key)
    if f"{side}_name" not in messages or not (unknown := keys == _UNKNOWN).any():
        return keys
    names = normalise_text(texts(messages, f"{side}_name"))
    return keys.mask(unknown, _UNKNOWN + names.mask(names.isin(UNKNOWN_DESIGNATORS), ""))


def object_numbers(messages: pd.DataFrame, side: str) -> pd.Series:
    """Return the key of one side's object where it has a number, and else an empty text."""
    keys = object_keys(messages, side)
    return keys.mask(keys.str.startswith(_UNKNOWN), "")


def has_unidentified_object(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages that give an object's designator as unknown. An empty designator does not count."""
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
    """Return a key for each message. Only messages with the same key can belong to one event."""
    label, dated = texts(messages, "event_id"), times(messages, "tca").notna()
    if not dated.any():
        return "id:" + label
    first, second = object_keys(messages, "t"), object_keys(messages, "c")
    pair = _in_either_order(first, second)
    stated = (texts(messages, "t_id") != "") & (texts(messages, "c_id") != "")
    pair = pair.mask(~stated, pair + "|" + label)
    if (nameless := stated & (first == _UNKNOWN) & (second == _UNKNOWN)).any():
        # Nothing shows that two of these are about the same objects, so each is grouped only with its duplicates.
        contents = zip(creation_seconds(messages[nameless]), messages["risk"][nameless].round(6), strict=True)
        pair[nameless] += "|" + label[nameless] + [f"|{written:.0f}|{risk}" for written, risk in contents]
    return pair.where(dated, "id:" + label)


def find_clusters(messages: pd.DataFrame) -> np.ndarray:
    """Return a cluster number for each message. The messages of one event share a number."""
    rows = pd.DataFrame(
        {
            "pair": pd.factorize(pair_keys(messages))[0],
            "tca": times(messages, "tca").array,
            "unknown": has_unidentified_object(messages),
            "slow": numbers(messages, "relative_speed") < SLOW_SPEED_M_S,
        }
    )
    whole = fullest_copy_rows(messages)
    rows = rows[whole == np.arange(len(rows))].sort_values(["pair", "tca"])
    gap = rows["tca"].diff()
    opens_pair = run_starts(rows["pair"])
    # A summary gives no speed. It must not bridge two slow encounters, so one slow message narrows its neighbours too.
    slow = rows["slow"].groupby((opens_pair | (gap > TCA_WINDOW)).cumsum()).transform("any")
    window = pd.Series(TCA_WINDOW, index=rows.index).mask(slow, SLOW_WINDOW).mask(rows["unknown"], UNKNOWN_WINDOW)
    clusters = np.empty(len(messages), dtype=int)
    clusters[rows.index] = (opens_pair | (gap > window)).cumsum() - 1
    if (is_split_as_slow := slow & ~rows["unknown"]).any():
        chosen = rows.index[is_split_as_slow]
        clusters[chosen] = len(messages) + _joined_by_label(
            messages.iloc[chosen], rows["pair"][chosen], clusters[chosen]
        )
        clusters[rows.index] = pd.factorize(clusters[rows.index])[0]
    clusters[rows.index] = _split_by_label_and_name(messages, rows.index, clusters[rows.index])
    return clusters[whole]


def _joined_by_label(slow: pd.DataFrame, pairs: pd.Series, clusters: np.ndarray) -> np.ndarray:
    """Join the clusters of slow encounters that one provider gives one id, within the usual TCA_WINDOW.

    At 5 m/s, a shift of 1 km moves the TCA by 200 s. The messages are sorted by pair and TCA.
    """
    label = texts(slow, "event_id").replace("", None)
    key = pairs.astype("str").to_numpy() + " " + normalise_text(texts(slow, "provider")) + " " + label
    gaps_so_far = (times(slow, "tca").groupby(key).diff() > TCA_WINDOW).groupby(key).cumsum()
    return connected_components(pd.Series(clusters, dtype="str"), key + " " + gaps_so_far.astype("str"))


def _split_by_label_and_name(messages: pd.DataFrame, rows: pd.Index, clusters: np.ndarray) -> np.ndarray:
    """Split each cluster in which one provider uses two event ids and two names for the same catalogue number.

    That number is then a placeholder for several objects. Messages stay together if they share an id or both names.
    """
    labels = texts(messages, "event_id").replace("", None).iloc[rows]
    if not (labels.groupby(clusters).nunique() > 1).any():
        return clusters
    about = messages.reindex(columns=["event_id", "provider", "t_id", "t_name", "c_id", "c_name"]).iloc[rows]
    about = about.reset_index(drop=True).assign(cluster=clusters)
    about = about[about.groupby("cluster")["event_id"].transform("nunique") > 1]
    cluster, provider = about["cluster"].astype("str"), normalise_text(texts(about, "provider"))
    first, second = (texts(about, f"{side}_name").str.upper().str.replace(r"[\W_]", "", regex=True) for side in "tc")
    in_order = object_keys(about, "t") <= object_keys(about, "c")
    names = pd.DataFrame({"lower": first.where(in_order, second), "higher": second.where(in_order, first)})
    labelled = names.mask(names.isin(UNKNOWN_DESIGNATORS)).where(about["event_id"].notna())
    must_split = (labelled.groupby([cluster, provider]).transform("nunique") > 1).any(axis=1)
    must_split = must_split.groupby(cluster).transform("any")
    by_label = cluster + " label " + about["event_id"]
    by_names = cluster + " " + names["lower"] + " " + names["higher"]
    parts = np.zeros(len(clusters), dtype=int)
    parts[about.index[must_split]] = connected_components(by_label[must_split], by_names[must_split])
    return np.unique(np.column_stack([clusters, parts]), axis=0, return_inverse=True)[1]


def id_parts(messages: pd.DataFrame) -> np.ndarray:
    """Number the parts of each undated event that have nothing in common but its id. NaN for an event in one part.

    The `tables` column lists the tables that held each row. Two rows are in the same part if they come from one table,
    or share a time and risk, a secondary or a relative speed. A shared primary or mission also links them, if their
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
    components = connected_components(*(rows["event_id"] + " " + key for key in shared))
    found = pd.Series(components, rows.index).groupby(rows["event_id"])
    parts[rows.index] = found.rank(method="dense").where(found.transform("nunique") > 1)
    return parts


def connected_components(*keys: pd.Series) -> np.ndarray:
    """Return a component number for each row. Rows with an equal value in the keys are connected, unless it is NaN."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and few loads need it

    # The graph has a node for each row, followed by a node for each distinct value.
    count = len(keys[0])
    codes, values = pd.factorize(pd.concat(keys))
    rows = np.tile(np.arange(count), len(keys))[codes >= 0]
    edges = coo_array((np.ones(len(rows)), (rows, count + codes[codes >= 0])), shape=(count + len(values),) * 2)
    return csgraph.connected_components(edges, directed=False)[1][:count]
