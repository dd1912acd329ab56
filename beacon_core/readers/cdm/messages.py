"""Turn checked CDM fields into the columns of the message table.

The encounter's geometry is computed from the two state vectors, because the relative state that a CDM prints is
rounded. Helpers that take `faults` append to it in place.
"""

import numpy as np
import pandas as pd

from beacon_core.encounter import geometry
from beacon_core.encounter.geometry import determinant, is_positive_definite, mahalanobis_distance, project
from beacon_core.events.duplicates import CopyKind
from beacon_core.events.geometry import plane_columns, radius_columns, relative_columns
from beacon_core.events.series import UNKNOWN_PROVIDER, series_name
from beacon_core.readers.cdm.fields import (
    CONTACT,
    COVARIANCE,
    LIKE_AN_ORBIT,
    OBJECTS,
    ORBIT_FIT,
    RELATIVE_STATE,
    STATE,
    add_fault,
    describe_unknown_orbit,
)
from beacon_core.readers.values import join_text
from beacon_core.schema import STATE_AXES, STATE_COLUMNS, normalise_text, numbers, risk_from_pc, with_columns

_INERTIAL = ("EME2000", "GCRF", "GCRS", "ICRF", "ICRS", "ICRF3", "J2000", "TEME")
# A stated miss distance or speed may differ from the computed one by this fraction, plus an allowance for rounding.
_TOLERANCE, _ROUNDING_M, _ROUNDING_M_S = 0.2, 5.0, 2.0
# The columns that `stated_values` counts. Stored counts are compared with new ones, so this list must never change.
_COUNTED_COLUMNS = (
    *("miss_distance", "relative_speed", "stated_pc"),
    *(f"{side}_{name}" for side in "tc" for name in ("name", "object_type", "j2k_sma", "sigma_n", "sigma_ndot")),
)


def messages_from_fields(fields: pd.DataFrame) -> pd.DataFrame:
    """Return one row of the message table for each row of fields from `check_fields`.

    `event_id` is the provider's own, and `risk` is log10 of the stated Pc; either may be missing. A Pc of 0 with no
    method counts as not stated.
    """
    faults = fields["faults"].to_numpy(dtype=object, copy=True)
    is_full = fields["SUMMARY_ONLY"].isna().to_numpy()  # a full CDM, which should have states and covariances
    stated_pc = fields["COLLISION_PROBABILITY"]
    stated_pc = stated_pc.mask((stated_pc == 0) & fields["COLLISION_PROBABILITY_METHOD"].isna())
    columns = {
        "event_id": fields["CONJUNCTION_ID"],
        "time_to_tca": (fields["TCA"] - fields["CREATION_DATE"]) / pd.Timedelta(days=1),
        "risk": risk_from_pc(stated_pc.to_numpy()),
        "message_id": fields["MESSAGE_ID"],
        "created": fields["CREATION_DATE"],
        "tca": fields["TCA"],
        "provider": fields["ORIGINATOR"].fillna(UNKNOWN_PROVIDER),
        "summary_only": fields["SUMMARY_ONLY"],
        "stated_pc": stated_pc,
        "orbit_centre": _non_earth_centre(fields),
        "pc_method": fields["COLLISION_PROBABILITY_METHOD"],
    }
    not_earth = columns["orbit_centre"].notna().to_numpy()
    centres = columns["orbit_centre"][not_earth]
    add_fault(faults, not_earth, [f"the orbit is about {name[:40]}, not the Earth" for name in centres])
    ref_frames = {side: normalise_text(fields[f"{side}_REF_FRAME"].fillna("")).str.replace(" ", "") for side in OBJECTS}
    columns["series"] = series_name(columns["provider"], *(fields[f"{side}_EPHEMERIS_NAME"] for side in OBJECTS))
    # Damaged values may overflow or divide by zero; what comes out as NaN is flagged below.
    with np.errstate(all="ignore"):
        states, covariances = [], []
        for side, prefix in OBJECTS.items():
            state = _state(fields, side, ref_frames[side], faults, is_full, not_earth)
            covariance = _covariance(fields, side, faults, is_full)
            own = _object_metadata(fields, side, faults) | _orbit_columns(*state) | _covariance_columns(covariance)
            columns |= {f"{prefix}_{name}": values for name, values in own.items()}
            states.append(state)
            covariances.append(covariance[:, :3, :3])
        is_empty = _ephemerides_without_covariance(fields, covariances)
        columns |= _quality_flags(fields, covariances, is_empty)
        covariances = list(np.where(is_empty[:, :, None, None], 0.0, covariances))
        columns |= _encounter_columns(fields, ref_frames, states, covariances, faults)
        is_unread = _has_unread_orbit(fields, ref_frames, states, faults) & ~not_earth
        columns["orbit_unread"] = np.where(is_unread, 1.0, np.nan)
    messages = pd.DataFrame({**columns, "faults": pd.Series(faults, dtype="str").mask(faults == "")})
    messages = messages.replace([np.inf, -np.inf], np.nan)
    return with_columns(messages, **radius_columns(messages, fields["HBR"].fillna(fields["EFFECTIVE_HBR"]).to_numpy()))


def _ephemerides_without_covariance(fields: pd.DataFrame, covariances: list[np.ndarray]) -> np.ndarray:
    """Mark for each object, (2, n), an ephemeris whose covariance is absent or zero while the other one is sound."""
    is_ephemeris = np.array([fields[f"{side}_EPHEMERIS_NAME"].notna() for side in OBJECTS])
    is_empty = ~np.nan_to_num(covariances).any(axis=(2, 3))
    other_is_sound = np.array([is_positive_definite(covariance) for covariance in reversed(covariances)])
    return is_ephemeris & is_empty & other_is_sound


def _quality_flags(fields: pd.DataFrame, covariances: list[np.ndarray], is_empty: np.ndarray) -> dict[str, np.ndarray]:
    """Return the flags that only the reader can set, each 1 or NaN, and the count `orbits_named`.

    No covariance at all is not a bad one, and nor is one that `is_empty` marks.
    """
    is_default = np.array([normalise_text(fields[f"{side}_COVARIANCE_METHOD"]) == "DEFAULT" for side in OBJECTS])
    is_given = np.isfinite(covariances).any(axis=(0, 2, 3))
    is_sound = np.array([is_positive_definite(covariance) for covariance in covariances])
    masks = {
        **{name: numbers(fields, name) == 1 for name in ("cut_short", "pc_unread")},
        "bad_covariance": is_given & ~(is_sound | is_empty).all(axis=0),
        "default_covariance": (is_default & ~is_empty).any(axis=0),
    }
    flags = {name: np.where(mask, 1.0, np.nan) for name, mask in masks.items()}
    named = numbers(fields, "orbits_named")
    return flags | {"orbits_named": np.where(named > 0, named, np.nan)}


def _has_unread_orbit(
    fields: pd.DataFrame, ref_frames: dict[str, pd.Series], states: list[tuple], faults: np.ndarray
) -> np.ndarray:
    """Mark the messages that give something for a state or a covariance that could not be used.

    That is a bad value, a state that is incomplete or in an unknown frame, or a keyword that BEACON does not know.
    """
    is_given = np.array([fields[[f"{side}_{key}" for key in STATE]].fillna(0).any(axis=1) for side in OBJECTS])
    is_used = np.array([np.isfinite(position[:, 0]) for position, _ in states])
    has_covariances = fields[[f"{side}_CR_R" for side in OBJECTS]].notna().all(axis=1).to_numpy()
    has_unknown_keyword = fields[LIKE_AN_ORBIT].notna().to_numpy() & ~(is_given.all(axis=0) & has_covariances)
    unknown_keys = fields[LIKE_AN_ORBIT][has_unknown_keyword]
    add_fault(faults, has_unknown_keyword, [describe_unknown_orbit(keys.split(", ")) for keys in unknown_keys])
    is_dropped = (is_given & ~is_used).any(axis=0) | (is_used.all(axis=0) & _frames_differ(ref_frames))
    return (numbers(fields, "orbit_unread") == 1) | is_dropped | has_unknown_keyword


def _non_earth_centre(fields: pd.DataFrame) -> pd.Series:
    first, second = (normalise_text(fields[f"{side}_ORBIT_CENTER"]).replace("EARTH", None) for side in OBJECTS)
    return first.fillna(second).astype("str")


def _state(
    fields: pd.DataFrame, side: str, frame: pd.Series, faults: np.ndarray, is_full: np.ndarray, not_earth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return one object's position (m) and inertial velocity (m/s), each (n, 3), with NaN where they are unusable."""
    names = [f"{side}_{key}" for key in STATE]
    state = fields[names].to_numpy(dtype=float) * 1000
    missing = _report_missing(faults, state, names, is_full, "state vector") | not_earth
    position, velocity = state[:, :3], state[:, 3:]
    zeroed = ~missing & ~((geometry.length(position) > 0.9 * geometry.EARTH_RADIUS_M) & (geometry.length(velocity) > 0))
    add_fault(faults, zeroed, f"{side} state vector is zeroed or inside the Earth")
    earth_fixed = frame.str.startswith("ITRF").to_numpy()
    unknown = ~missing & ~earth_fixed & ~frame.isin(_INERTIAL).to_numpy()
    add_fault(faults, unknown, f"{side}_REF_FRAME is missing or unknown")
    velocity = np.where(earth_fixed[:, None], geometry.inertial_velocity(position, velocity), velocity)
    unusable = (missing | zeroed | unknown)[:, None]
    return np.where(unusable, np.nan, position), np.where(unusable, np.nan, velocity)


def _covariance(fields: pd.DataFrame, side: str, faults: np.ndarray, is_full: np.ndarray) -> np.ndarray:
    """Return one object's RTN covariance, (n, 6, 6). Only its position block is required."""
    names = [f"{side}_{key}" for key in COVARIANCE]
    values = fields[names].to_numpy(dtype=float)
    missing = _report_missing(faults, values[:, :6], names[:6], is_full, "covariance")
    rows, columns = np.array(list(COVARIANCE.values())).T
    covariance = np.empty((len(fields), 6, 6))
    covariance[:, rows, columns] = covariance[:, columns, rows] = values
    indefinite = ~missing & ~is_positive_definite(covariance[:, :3, :3])
    add_fault(faults, indefinite, f"{side} covariance is not positive definite")
    return covariance


def _report_missing(
    faults: np.ndarray, values: np.ndarray, names: list[str], is_full: np.ndarray, what: str
) -> np.ndarray:
    """Return a mask of the rows that lack any value, and add their faults. A summary may lack all the values."""
    absent = np.isnan(values)
    add_fault(faults, is_full & absent.all(axis=1), f"{names[0][:4]} {what} is missing")
    partly = absent.any(axis=1) & ~absent.all(axis=1)
    add_fault(faults, partly, [f"{names[at]} is missing from the {what}" for at in absent[partly].argmax(axis=1)])
    return absent.any(axis=1)


def _object_metadata(fields: pd.DataFrame, side: str, faults: np.ndarray) -> dict[str, pd.Series]:
    age_days = (fields["CREATION_DATE"] - fields[f"{side}_TIME_LASTOB_END"]) / pd.Timedelta(days=1)
    min_age_days = np.floor(age_days.round(3)).clip(0, 2) + 0.0
    catalogue_number = fields[f"{side}_NORAD_ID"]
    is_number = catalogue_number.str.fullmatch(r"[A-Z]?0*[1-9]\d*")
    ids = catalogue_number.where(is_number, fields[f"{side}_OBJECT_DESIGNATOR"])
    add_fault(faults, ids.isna().to_numpy(), f"{side}_OBJECT_DESIGNATOR is missing")
    return {
        "id": ids.fillna("unknown"),
        "ephemeris": fields[f"{side}_EPHEMERIS_NAME"],
        "name": fields[f"{side}_OBJECT_NAME"],
        "object_type": normalise_text(fields[f"{side}_OBJECT_TYPE"]),
        "operator": fields[f"{side}_OPERATOR_ORGANIZATION"],
        "contact": join_text([fields[f"{side}_{key}"] for key in CONTACT], ", "),
        "manoeuvrable": fields[f"{side}_MANEUVERABLE"].str.upper(),
        "time_lastob_start": min_age_days.map({0: 1.0, 1: 2.0, 2: 180.0}),  # ESA's bins: 0-1, 1-2, 2-180 days
        "time_lastob_end": min_age_days,
        "observation_age": age_days,
        "rcs_estimate": fields[f"{side}_AREA_PC"],
        "size_class": fields[f"{side}_SIZE_CLASS"].str.upper(),
        "exclusion_radius": fields[f"{side}_EXCLUSION_VOLUME_RADIUS"],
        "span": 2 * fields[f"{side}_HBR"],
        **_orbit_fit(fields, side),
    }


def _orbit_fit(fields: pd.DataFrame, side: str) -> dict[str, pd.Series]:
    """Return the orbit determination columns, with NaN for the zeros that some providers write for "not given".

    No real fit has an RMS of 0, or uses observations and accepts none of them.
    """
    fit = {key.lower(): fields[f"{side}_{key}"] for key in ORBIT_FIT}
    rms, accepted = fit["weighted_rms"], fit["residuals_accepted"]
    not_given = (accepted == 0) & ((fit["obs_used"] > 0) | (rms == 0))
    return fit | {"weighted_rms": rms.mask(rms == 0), "residuals_accepted": accepted.mask(not_given)}


def _orbit_columns(position: np.ndarray, velocity: np.ndarray) -> dict[str, np.ndarray]:
    semi_major_m, eccentricity, inclination = geometry.orbit_shape(position, velocity)
    return {
        **dict(zip(STATE_COLUMNS, np.hstack([position, velocity]).T, strict=True)),
        "j2k_sma": semi_major_m / 1000,
        "j2k_ecc": eccentricity,
        "j2k_inc": inclination,
        "h_apo": (semi_major_m * (1 + eccentricity) - geometry.EARTH_RADIUS_M) / 1000,
        "h_per": (semi_major_m * (1 - eccentricity) - geometry.EARTH_RADIUS_M) / 1000,
    }


def _covariance_columns(covariance: np.ndarray) -> dict[str, np.ndarray]:
    """Return the sigmas, the correlation coefficients and the determinant of the position block."""
    sigma = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    columns = {f"sigma_{axis}": sigma[:, i] for i, axis in enumerate(STATE_AXES)}
    for key, (i, j) in COVARIANCE.items():
        if i != j:
            columns[key.lower()] = covariance[:, i, j] / (sigma[:, i] * sigma[:, j])
    return columns | {"position_covariance_det": determinant(covariance[:, :3, :3])}


def _encounter_columns(
    fields: pd.DataFrame, ref_frames: dict[str, pd.Series], states: list[tuple], covariances: list, faults: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the relative geometry in the target's RTN frame, checked against the stated miss and speed.

    Where the states are unusable or contradict the miss distance, the printed relative state is used instead.
    """
    target_axes, chaser_axes = (geometry.rtn_axes(*state) for state in states)
    position, velocity = (geometry.rotate(target_axes, chaser - target) for target, chaser in zip(*states, strict=True))
    mixed = np.isfinite(geometry.length(position)) & _frames_differ(ref_frames)
    add_fault(faults, mixed, "the two states are in different reference frames")
    stated_miss, stated_speed = (fields[name].to_numpy() for name in ("MISS_DISTANCE", "RELATIVE_SPEED"))
    # States given slightly before or after TCA are further apart than the miss, so also try their closest approach.
    nearest = geometry.length(np.cross(position, geometry.unit(velocity)))
    contradicted = ~mixed & _differ(geometry.length(position), stated_miss, _ROUNDING_M)
    contradicted &= np.isnan(nearest) | _differ(nearest, stated_miss, _ROUNDING_M)
    add_fault(faults, contradicted, "the states contradict MISS_DISTANCE")
    wrong_speed = ~mixed & ~contradicted & _differ(geometry.length(velocity), stated_speed, _ROUNDING_M_S)
    add_fault(faults, wrong_speed, "the states contradict RELATIVE_SPEED, so theirs is used")
    stated_speed = np.where(wrong_speed, geometry.length(velocity), stated_speed)
    position[mixed | contradicted] = np.nan
    add_fault(faults, geometry.length(velocity) == 0, "the relative speed is zero")

    combined = covariances[0] + geometry.rotate_covariance(target_axes @ chaser_axes.mT, covariances[1])
    relative = np.hstack([position, velocity])
    printed = fields[list(RELATIVE_STATE)].to_numpy(dtype=float)
    relative = np.where(np.isnan(relative).any(axis=1)[:, None], printed, relative)
    return {
        "miss_distance": fields["MISS_DISTANCE"].fillna(pd.Series(geometry.length(relative[:, :3]))).to_numpy(),
        "relative_speed": np.where(np.isnan(stated_speed), geometry.length(relative[:, 3:]), stated_speed),
        "miss_contradicted": np.where(contradicted, 1.0, np.nan),
        "mahalanobis_distance": mahalanobis_distance(position, combined),
        "geocentric_latitude": np.degrees(np.arcsin(geometry.unit(states[0][0])[:, 2])),
        **relative_columns(relative[:, :3], relative[:, 3:]),
        **plane_columns(project(position, velocity, combined)),
    }


def _frames_differ(ref_frames: dict[str, pd.Series]) -> np.ndarray:
    first, second = (frame.str[:4].to_numpy() for frame in ref_frames.values())
    return first != second


def _differ(computed: np.ndarray, stated: np.ndarray, rounding: float) -> np.ndarray:
    return np.abs(computed - stated) > rounding + _TOLERANCE * np.minimum(computed, stated)


def copy_columns(fields: pd.DataFrame, messages: pd.DataFrame) -> pd.DataFrame:
    """Return the columns by which `events.duplicates` picks the fullest copy of a message that came twice."""
    maybe_cut = fields["no_line_end"] | fields["cut_short"]
    columns = {
        "copy_kind": np.where(maybe_cut, CopyKind.MAYBE_TRUNCATED, CopyKind.WHOLE).astype(float),
        "stated_values": messages[list(_COUNTED_COLUMNS)].notna().sum(axis=1).astype(float),
        **{f"{prefix}_designator": fields[f"{side}_OBJECT_DESIGNATOR"] for side, prefix in OBJECTS.items()},
    }
    return pd.DataFrame(columns)
