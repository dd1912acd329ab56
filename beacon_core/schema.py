"""The message table: one row a message, under ESA's column names and units, plus what a CCSDS message adds.

Only `event_id`, `time_to_tca` and `risk` are always there. Rows are sorted by event, then series, then oldest first.
`t_` is the target (the protected satellite) and `c_` the chaser.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

RISK_FLOOR = -30.0
RED_PC = 1e-4
YELLOW_PC = 1e-7
DEFAULT_THRESHOLD = -6.0
# Providers write ten Earth radii, 63,781,363 m, where they have no covariance.
PLACEHOLDER_SIGMA_M = 1e7
SIMULATED_PROVIDER = "BEACON-SIMULATION"
TIME_DTYPE = "datetime64[us, UTC]"
# pandas warns when a column is added to a table held in more pieces than about this. A copy is in a few.
_MAX_PIECES = 95
# The column that `mark_loaded` adds.
_LOADED = "loaded_columns"
REQUIRED_COLUMNS = ("event_id", "time_to_tca", "risk")
RTN = ("r", "t", "n")
STATE_AXES = (*RTN, "rdot", "tdot", "ndot")
STATE_COLUMNS = ("x", "y", "z", "x_dot", "y_dot", "z_dot")
AXIS_NAMES = {"r": "radial", "t": "along-track", "n": "cross-track"}
AXIS_NAMES |= {f"{axis}dot": f"{word} velocity" for axis, word in AXIS_NAMES.items()}
DAY_S = 86_400.0
# The methods for non-linear relative motion in the CCSDS registry, and NASA's.
_3D_METHODS = r"3.?D|HALL|COPPOLA|MCKINLEY|PATERA.?2003|ALFANO.?(?:PARAL|TUBES|VOXELS)"


@dataclass(frozen=True)
class Column:
    """The unit, meaning and type of one column of the message table."""

    unit: str
    meaning: str
    kind: Literal["number", "text", "time"] = "number"


def _object_columns(prefix: str, who: str) -> dict[str, Column]:
    """Return the columns that describe one object, such as `t_sigma_r` for the prefix `t`."""
    columns = {
        "id": Column("", "catalogue number", "text"),
        "name": Column("", "name", "text"),
        "object_type": Column("", "type", "text"),
        "time_lastob_start": Column("d", "age of last observation, at most"),
        "time_lastob_end": Column("d", "age of last observation, at least"),
        "recommended_od_span": Column("d", "recommended orbit-fit span"),
        "actual_od_span": Column("d", "orbit-fit span"),
        "obs_available": Column("", "observations available"),
        "obs_used": Column("", "observations used"),
        "residuals_accepted": Column("%", "residuals accepted"),
        "weighted_rms": Column("", "weighted RMS of the orbit fit"),
        "rcs_estimate": Column("m²", "radar cross-section"),
        "cd_area_over_mass": Column("m²/kg", "drag area-to-mass"),
        "cr_area_over_mass": Column("m²/kg", "solar area-to-mass"),
        "sedr": Column("W/kg", "energy dissipation rate"),
        "j2k_sma": Column("km", "semi-major axis"),
        "j2k_ecc": Column("", "eccentricity"),
        "j2k_inc": Column("deg", "inclination"),
        "h_apo": Column("km", "apogee height"),
        "h_per": Column("km", "perigee height"),
        "span": Column("m", "diameter"),
        "position_covariance_det": Column("m⁶", "position covariance determinant"),
    }
    for index, axis in enumerate(STATE_AXES):
        columns[f"sigma_{axis}"] = Column("m" if axis in RTN else "m/s", f"{AXIS_NAMES[axis]} sigma")
        for other in STATE_AXES[:index]:
            columns[f"c{axis}_{other}"] = Column("", f"correlation of {AXIS_NAMES[axis]} and {AXIS_NAMES[other]} error")
    return {f"{prefix}_{name}": Column(c.unit, f"{who}'s {c.meaning}", c.kind) for name, c in columns.items()}


def _later_object_columns(prefix: str, who: str) -> dict[str, Column]:
    """Return an object's other columns, which come near the end of the table."""
    columns = {
        "operator": Column("", "operator", "text"),
        "contact": Column("", "operator's contact", "text"),
        "fleet_radius": Column("m", "radius in the user's fleet list"),
        "manoeuvrable": Column("", "ability to manoeuvre, as stated: YES or NO", "text"),
        **{name: Column("m/s" if "dot" in name else "m", f"inertial {name} at TCA") for name in STATE_COLUMNS},
    }
    return {f"{prefix}_{name}": Column(c.unit, f"{who}'s {c.meaning}", c.kind) for name, c in columns.items()}


COLUMNS: dict[str, Column] = {
    "event_id": Column("", "the close approach that the message is about", "text"),
    "time_to_tca": Column("d", "time to closest approach (TCA)"),
    "risk": Column("log10 Pc", "Pc"),
    "mission_id": Column("", "mission", "text"),
    "message_id": Column("", "the provider's id of the message, not always unique", "text"),
    "created": Column("UTC", "creation time", "time"),
    "tca": Column("UTC", "time of closest approach", "time"),
    "provider": Column("", "who issued the message", "text"),
    "series": Column("", "provider and newest ephemerides; trends are read within one series only", "text"),
    "summary_only": Column("", "1 for a public summary row, which has no states or covariance"),
    "faults": Column("", "what was wrong with the message as read", "text"),
    "stated_pc": Column("", "the provider's collision probability"),
    "computed_pc": Column("", "BEACON's own 2D collision probability"),
    "radius": Column("m", "combined hard-body radius"),
    "max_risk_estimate": Column("log10 Pc", "highest Pc over all covariance scales"),
    "max_risk_scaling": Column("", "covariance scale of the highest Pc"),
    "miss_distance": Column("m", "miss distance"),
    "relative_speed": Column("m/s", "relative speed"),
    "mahalanobis_distance": Column("", "miss distance in sigmas"),
    **{f"relative_position_{axis}": Column("m", f"{AXIS_NAMES[axis]} miss") for axis in RTN},
    **{f"relative_velocity_{axis}": Column("m/s", f"{AXIS_NAMES[axis]} relative velocity") for axis in RTN},
    "geocentric_latitude": Column("deg", "latitude of the encounter"),
    "azimuth": Column("deg", "azimuth of the approach"),
    "elevation": Column("deg", "elevation of the approach"),
    "plane_miss_x": Column("m", "horizontal miss in the encounter plane"),
    "plane_miss_y": Column("m", "upward miss in the encounter plane"),
    "plane_sigma_major": Column("m", "longer sigma in the encounter plane"),
    "plane_sigma_minor": Column("m", "shorter sigma in the encounter plane"),
    "plane_angle": Column("deg", "angle of the longer sigma from the horizontal"),
    **_object_columns("t", "target"),
    **_object_columns("c", "chaser"),
    "F10": Column("sfu", "10.7 cm solar flux"),
    "F3M": Column("sfu", "81-day mean of the solar flux"),
    "SSN": Column("", "sunspot number"),
    "AP": Column("", "geomagnetic index"),
    "t_ephemeris": Column("", "the operator's ephemeris of the target; empty for the catalogue's orbit", "text"),
    "c_ephemeris": Column("", "the operator's ephemeris of the chaser; empty for the catalogue's orbit", "text"),
    "t_exclusion_radius": Column("m", "radius of the target's exclusion volume"),
    "c_exclusion_radius": Column("m", "radius of the chaser's exclusion volume"),
    "t_size_class": Column("", "target's radar size in a public summary: small, medium or large", "text"),
    "c_size_class": Column("", "chaser's radar size in a public summary: small, medium or large", "text"),
    "pc_3d": Column("", "BEACON's 3D collision probability, where the 2D one is doubtful"),
    "doubtful_2d": Column("", "1 where the 2D method may fail, and 0 where it holds"),
    "radius_3d": Column("m", "the radius for which the 3D collision probability was computed"),
    "radius_source": Column("", "where the radius comes from", "text"),
    **_later_object_columns("t", "target"),
    **_later_object_columns("c", "chaser"),
    "miss_contradicted": Column("", "1 where the states contradict the stated miss distance"),
    "orbit_centre": Column("", "the body that is orbited, where it is not the Earth", "text"),
    "cut_short": Column("", "1 where the message ends before it should"),
    "pc_unread": Column("", "1 where a field that looks like a Pc could not be read"),
    "bad_covariance": Column(
        "", "1 where a covariance is zero, incomplete or impossible, unless an ephemeris has none"
    ),
    "default_covariance": Column("", "1 where an object's covariance is a default, and was not calculated"),
    "orbits_named": Column("", "how many of the two objects say whose orbit they use"),
    "id_part": Column("", "which of several undated tables it is from, where those share nothing but the event's id"),
    "orbit_unread": Column("", "1 where something that it gives for a state or a covariance could not be read"),
    "pc_method": Column("", "the provider's method for its Pc", "text"),
    "lower_bound_pc": Column("", "BEACON's own 2D Pc at one object's radius, where the other object has none"),
    "t_observation_age": Column("d", "time from the target's last observation to the message"),
    "c_observation_age": Column("d", "time from the chaser's last observation to the message"),
}
# Only a workspace's table has these.
ARRIVAL_COLUMNS: dict[str, Column] = {
    "stored_as": Column("", "the workspace's number for the message"),
    "arrival": Column("", "its place in the order of arrival"),
    "arrived": Column("UTC", "when it was imported", "time"),
    "ends": Column("UTC", "its TCA; without one, its arrival plus its lead time", "time"),
}


def mark_loaded(messages: pd.DataFrame, columns: Collection[str]) -> pd.DataFrame:
    """Note on a table that only these columns were loaded, so that asking it for any other raises.

    A column that the data lacks is simply empty. One that was left out to save time must not look the same. The note
    is the list of categories of an empty column, which survives every selection of rows at almost no cost.
    """
    if COLUMNS.keys() <= set(columns):
        return messages
    marker = pd.Categorical.from_codes(np.full(len(messages), -1), sorted(columns))
    return with_columns(messages, **{_LOADED: marker})


def _has_column(messages: pd.DataFrame, name: str) -> bool:
    if name in messages:
        return True
    if _LOADED in messages and name in COLUMNS and name not in messages[_LOADED].dtype.categories:
        raise KeyError(f"The column {name} was not loaded. Add it to MESSAGE_COLUMNS in triage/columns.py.")
    return False


def numbers(messages: pd.DataFrame, name: str) -> np.ndarray:
    """Return a numeric column, all NaN where the data lacks it."""
    return messages[name].to_numpy(dtype=float) if _has_column(messages, name) else np.full(len(messages), np.nan)


def as_strings(values: pd.Series) -> pd.Series:
    """Return the values as text. This is far quicker than `astype` where they already are."""
    is_text = isinstance(values.dtype, pd.StringDtype) and values.dtype.na_value is not pd.NA
    return values if is_text else values.astype("str")


def texts(messages: pd.DataFrame, name: str) -> pd.Series:
    """Return a text column, empty where a value or the column is missing."""
    if not _has_column(messages, name):
        return pd.Series("", index=messages.index, dtype="str")
    values = as_strings(messages[name])
    return values.fillna("") if values.array.isna().any() else values


def times(messages: pd.DataFrame, name: str) -> pd.Series:
    """Return a time column, all NaT where the table lacks it."""
    if not _has_column(messages, name):
        return pd.Series(pd.NaT, index=messages.index, dtype=TIME_DTYPE)
    return messages[name]


def column_of(messages: pd.DataFrame, name: str) -> np.ndarray | pd.Series:
    """Return any column of the message table, as `numbers`, `texts` or `times` gives it."""
    kind = (COLUMNS | ARRIVAL_COLUMNS)[name].kind
    if kind == "number":
        return numbers(messages, name)
    return texts(messages, name) if kind == "text" else times(messages, name)


def seconds(moments: pd.Series) -> np.ndarray:
    """Return seconds since 1970; NaN where a time is missing."""
    return ((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)).to_numpy(dtype=float)


def creation_seconds(messages: pd.DataFrame) -> np.ndarray:
    """Return when each message was written, in whole seconds since 1970.

    Fractions are dropped because some formats omit them. A message without a creation time gets a negative value: the
    seconds from its TCA back to it.
    """
    created = np.floor(seconds(times(messages, "created")))
    return np.where(np.isnan(created), -DAY_S * numbers(messages, "time_to_tca"), created)


def with_columns(messages: pd.DataFrame, **columns: object) -> pd.DataFrame:
    """Return the table with these columns added or replaced.

    Unlike `assign`, it does not warn about a large table that is held column by column to save a copy.
    """
    added = {name: values for name, values in columns.items() if name not in messages}
    messages = messages.assign(**{name: values for name, values in columns.items() if name not in added})
    return pd.concat([messages, pd.DataFrame(added, messages.index, copy=False)], axis=1) if added else messages


def risk_from_pc(pc: np.ndarray) -> np.ndarray:
    """Return log10 of each Pc, but no less than RISK_FLOOR."""
    return np.log10(np.maximum(pc, 10.0**RISK_FLOOR))


def has_placeholder(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages whose covariance is a placeholder.

    Where a table has no sigmas, the miss distance divided by the Mahalanobis distance stands in for them.
    """
    found = numbers(messages, "miss_distance") > PLACEHOLDER_SIGMA_M * numbers(messages, "mahalanobis_distance")
    found &= numbers(messages, "mahalanobis_distance") > 0
    for name in ("t_sigma_r", "t_sigma_t", "c_sigma_r", "c_sigma_t"):
        found |= numbers(messages, name) > PLACEHOLDER_SIGMA_M
    return found


def is_simulated(messages: pd.DataFrame) -> np.ndarray:
    return (texts(messages, "provider") == SIMULATED_PROVIDER).to_numpy()


def is_maximum_pc(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages whose stated Pc is a maximum over covariances, by its method."""
    return matches(texts(messages, "pc_method"), "MAX") & np.isfinite(numbers(messages, "stated_pc"))


def is_3d_pc(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages whose stated Pc allows for curved paths, by its method."""
    return matches(texts(messages, "pc_method"), _3D_METHODS) & np.isfinite(numbers(messages, "stated_pc"))


def matches(values: pd.Series, pattern: str) -> np.ndarray:
    """Mark the texts that contain a pattern, which is written in upper case. Each distinct text is searched once."""
    codes, distinct = pd.factorize(values)
    return pd.Series(distinct, dtype="str").str.upper().str.contains(pattern).to_numpy(dtype=bool)[codes]


def is_summary(messages: pd.DataFrame) -> np.ndarray:
    """Mark the public summaries, which have no states or covariance."""
    return numbers(messages, "summary_only") == 1


def run_starts(*keys: pd.Series) -> np.ndarray:
    """Mark each row whose keys differ from those of the row before."""
    starts = np.arange(len(keys[0])) == 0
    for key in keys:
        starts[1:] |= np.asarray(key.array[1:] != key.array[:-1], dtype=bool)
    return starts


def sort_messages(messages: pd.DataFrame) -> pd.DataFrame:
    """Return the table in its standard order, so that no result depends on the order of rows or columns in a file."""
    ids = messages["event_id"]
    keys = pd.DataFrame(
        {
            "length": ids.str.len(),  # so that 9 comes before 10
            "event": ids,
            "series": texts(messages, "series"),
            "created": times(messages, "created"),
            "elapsed": -messages["time_to_tca"],
            "risk": messages["risk"],  # of two messages at one moment, the worse counts as the newer
            "miss": -numbers(messages, "miss_distance"),
            **{name: messages[name] for name in ("t_ephemeris", "c_ephemeris") if name in messages},
        }
    ).reset_index(drop=True)
    order = keys.sort_values(list(keys), na_position="first").index.to_numpy()
    ordered = in_column_order(messages)
    if (np.diff(order) != 1).any():
        ordered = ordered.take(order)
    ordered = ordered.reset_index(drop=True)
    return ordered.copy() if ordered.shape[1] > _MAX_PIECES else ordered


def in_column_order(messages: pd.DataFrame) -> pd.DataFrame:
    """Return the table with its columns in the standard order, and without any temporary ones."""
    return messages[[name for name in (*COLUMNS, *ARRIVAL_COLUMNS, _LOADED) if name in messages]]


def empty_messages() -> pd.DataFrame:
    return pd.DataFrame(columns=REQUIRED_COLUMNS, dtype=float).astype({"event_id": "str"})


def normalise_text(values: pd.Series) -> pd.Series:
    """Return text as the CCSDS standard compares it: in upper case, with one blank for any blanks or underscores."""
    return map_distinct(values, lambda text: text.str.upper().str.replace(r"[\s_]+", " ", regex=True))


def map_distinct(values: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Apply a function to a text column, calling it only on the distinct values. Names and ids repeat a lot."""
    codes, distinct = values.array.factorize()
    return pd.Series(change(pd.Series(distinct)).array.take(codes, allow_fill=True), values.index, name=values.name)
