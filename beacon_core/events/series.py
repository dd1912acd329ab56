"""Split an event's messages into series, within which one Pc can be compared with the next.

A series is one provider and, for each object, one kind of orbit: the catalogue's, the operator's ephemeris, or a
candidate burn. Operators rename their ephemeris files, so a new file name does not start a new series.
"""

import numpy as np
import pandas as pd

from beacon_core.schema import matches, normalise_text, texts, times

UNKNOWN_PROVIDER = "unknown provider"
EPHEMERIS_COLUMNS = ("t_ephemeris", "c_ephemeris")
# Space-Track's convention: `special` marks a candidate burn, and `oper` the orbit that is being flown.
_SPECIAL = r"(?:^|[^A-Z0-9])SPECIAL(?:[^A-Z0-9]|$)"
# Its standard name is MEME_<number>_<name>_<DDDHHMM>_<kind>_<free text>, and the name or the text may hold any word.
_STANDARD_OPERATIONAL = r"MEME_[A-Z0-9]+_.*_[0-9]{7}_OPER(?:ATIONAL)?(?:[_.]|$)"
_SPACE_FORCE = r"(?:^|[^A-Z0-9])(?:[CJ]SPOC|1[89](?:TH)?[ _-]*(?:SDS|SPCS))(?:[^A-Z0-9]|$)"


def series_name(provider: pd.Series, first: pd.Series, second: pd.Series) -> pd.Series:
    """Return names such as "PROVIDER / EPHEMERIS". Ephemerides are sorted, so the objects' order does not matter."""
    name, first, second = (part.fillna("").str.upper() for part in (provider, first, second))
    for ephemeris in (first.where(first <= second, second), second.where(first <= second, first)):
        name = name.where(ephemeris == "", name + " / " + ephemeris)
    return name


def has_ephemeris(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages that name an operator's ephemeris for either object."""
    named = np.zeros(len(messages), dtype=bool)
    for name in EPHEMERIS_COLUMNS:
        if name in messages:
            named |= (texts(messages, name) != "").to_numpy()
    return named


def own_series(messages: pd.DataFrame) -> pd.Series:
    """Return each message's series name, built from the ephemerides that this message itself names."""
    named = has_ephemeris(messages)
    if not named.any():
        return texts(messages, "series")
    parts = (texts(messages, name) for name in ("provider", *EPHEMERIS_COLUMNS))
    return texts(messages, "series").mask(named, series_name(*parts))


def joined_series(messages: pd.DataFrame) -> pd.Series:
    """Return one name for all messages of a series, that of its newest message.

    All messages of an event must already have the same primary.
    """
    names = own_series(messages)
    distinct = pd.Series(names.unique(), dtype="str")
    if distinct.str.replace("_", " ").duplicated().any():  # NORTH_WATCH and NORTH WATCH are one provider
        names = names.groupby([messages["event_id"], names.str.replace("_", " ")]).transform("min")
    if not (is_named := has_ephemeris(messages)).any():
        return names.replace("", None)
    named = messages[is_named]
    rows = pd.DataFrame(
        {
            "event_id": named["event_id"],
            "provider": normalise_text(texts(named, "provider")),
            "kinds": 10 * _orbit_kind(texts(named, "t_ephemeris")) + _orbit_kind(texts(named, "c_ephemeris")),
            "created": times(named, "created"),
            "name": names[named.index],
        }
    ).sort_values(["created", "name"])
    rows["name"] = rows.groupby(["event_id", "provider", "kinds"])["name"].transform("last")
    # Two operators may give their files one name.
    first_kinds = rows.groupby(["event_id", "name"])["kinds"].transform("first")
    joined = rows["name"].mask(rows["kinds"] != first_kinds, rows["name"] + " / OTHER OBJECT")
    return joined.reindex(messages.index).fillna(names).replace("", None)


def is_candidate(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages that screen a candidate burn of the primary. A candidate of the secondary does not count."""
    return is_special(texts(messages, "t_ephemeris"))


def is_from_space_force(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages from the US Space Force, which also issues the public summaries."""
    return matches(texts(messages, "provider"), _SPACE_FORCE)


def _orbit_kind(ephemeris: pd.Series) -> np.ndarray:
    """Return 0 for the catalogue's orbit, 1 for an operator's ephemeris and 2 for a candidate burn."""
    return (ephemeris != "").to_numpy().astype(int) + is_special(ephemeris)


def is_special(ephemeris: pd.Series) -> np.ndarray:
    """Mark the names of Special ephemerides, which are candidate burns."""
    return matches(ephemeris, _SPECIAL) & ~matches(ephemeris, _STANDARD_OPERATIONAL)
