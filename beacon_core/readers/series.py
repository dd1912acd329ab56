"""A series is a provider and, for each object, the kind of orbit. An ephemeris file's name is not the series."""

import numpy as np
import pandas as pd

from beacon_core.readers.copies import CopyKind
from beacon_core.readers.values import spelling
from beacon_core.schema import numbers, texts, times

EPHEMERIS_COLUMNS = ("t_ephemeris", "c_ephemeris")
# Space-Track's convention: `special` marks a candidate burn, and `oper` the orbit that is being flown.
_CANDIDATE = r"(?:^|[^A-Z0-9])SPECIAL(?:[^A-Z0-9]|$)"
_SPACE_FORCE = r"(?:^|[^A-Z0-9])(?:[CJ]SPOC|1[89](?:TH)?[ _-]*(?:SDS|SPCS))(?:[^A-Z0-9]|$)"


def series_name(provider: pd.Series, first: pd.Series, second: pd.Series) -> pd.Series:
    """The provider, then any named ephemerides in an order that is the same from either direction."""
    name, first, second = (part.fillna("").str.upper() for part in (provider, first, second))
    for ephemeris in (first.where(first <= second, second), second.where(first <= second, first)):
        name = name.where(ephemeris == "", name + " / " + ephemeris)
    return name


def has_ephemeris(messages: pd.DataFrame) -> np.ndarray:
    return np.any([texts(messages, name) != "" for name in EPHEMERIS_COLUMNS], axis=0)


def own_series(messages: pd.DataFrame) -> pd.Series:
    """Each message's series, named after the ephemerides of that very message."""
    named = has_ephemeris(messages)
    if not named.any():
        return texts(messages, "series")
    parts = (texts(messages, name) for name in ("provider", *EPHEMERIS_COLUMNS))
    return texts(messages, "series").mask(named, series_name(*parts))


def in_one_spelling(series: pd.Series) -> pd.Series:
    """`NORTH_WATCH` and `NORTH WATCH` are one provider."""
    names = pd.Series(series.dropna().unique(), dtype="str")
    chosen = names.groupby(names.str.replace("_", " ")).transform("min")
    return series if chosen.equals(names) else series.map(chosen.set_axis(names)).astype("str")


def joined_series(messages: pd.DataFrame) -> pd.Series:
    """One name for all messages of a series: that of its newest. The messages face their event's way."""
    first, second = (texts(messages, name) for name in EPHEMERIS_COLUMNS)
    rows = pd.DataFrame(
        {
            "event_id": messages["event_id"],
            "provider": spelling(texts(messages, "provider")),
            "kinds": pd.Series(10 * _orbit_kind(first) + _orbit_kind(second), messages.index).astype("str"),
            "side_unknown": (numbers(messages, "copy_kind") == CopyKind.WITHOUT_TEXT)
            & ((first == "") | (second == "")),
            "created": times(messages, "created"),
            "name": own_series(messages),
        }
    )[has_ephemeris(messages)].sort_values(["created", "name"])
    if rows["side_unknown"].any():
        rows["kinds"] = _kinds_by_name(rows)
    rows["name"] = rows.groupby(["event_id", "provider", "kinds"])["name"].transform("last")
    # Two operators may give their files one name.
    first_kinds = rows.groupby(["event_id", "name"])["kinds"].transform("first")
    names = rows["name"].mask(rows["kinds"] != first_kinds, rows["name"] + " / OTHER OBJECT")
    return names.reindex(messages.index).fillna(texts(messages, "series"))


def _kinds_by_name(rows: pd.DataFrame) -> pd.Series:
    """Workspace format 1 did not keep whose ephemeris it was, so names must be alike but for their digits."""
    stem = rows["name"].str.replace(r"\d", "", regex=True)
    known = rows["kinds"].mask(rows["side_unknown"])
    return known.fillna(known.groupby([rows["event_id"], stem]).transform("first")).fillna(stem)


def is_candidate(messages: pd.DataFrame) -> np.ndarray:
    """Whether each message screens a burn that is only being considered."""
    return np.any([_matches(texts(messages, name), _CANDIDATE) for name in EPHEMERIS_COLUMNS], axis=0)


def is_from_space_force(messages: pd.DataFrame) -> np.ndarray:
    """Whether each message is from the source of the public summaries."""
    return _matches(texts(messages, "provider"), _SPACE_FORCE)


def _orbit_kind(ephemeris: pd.Series) -> np.ndarray:
    """0 for the catalogue's orbit, 1 for an operator's, 2 for a candidate burn."""
    return (ephemeris != "").to_numpy().astype(int) + _matches(ephemeris, _CANDIDATE)


def _matches(values: pd.Series, pattern: str) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    return pd.Series(distinct, dtype="str").str.upper().str.contains(pattern).to_numpy(dtype=bool)[codes]
