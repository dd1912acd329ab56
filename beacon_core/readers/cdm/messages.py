"""Checked CDM fields into message-table columns. Geometry comes from the two states, not the rounded print."""

import numpy as np
import pandas as pd

from beacon_core.encounter import frames
from beacon_core.encounter.plane import determinant, is_positive_definite, mahalanobis_distance, project
from beacon_core.events.copies import CopyKind
from beacon_core.events.geometry import plane_columns, relative_columns
from beacon_core.events.own_pc import radius_columns
from beacon_core.events.series import UNKNOWN_PROVIDER, series_name
from beacon_core.readers.cdm.fields import CONTACT, COVARIANCE, OBJECTS, ORBIT_FIT, RELATIVE_STATE, STATE, add_fault
from beacon_core.schema import STATE_AXES, STATE_COLUMNS, numbers, risk_from_pc, spelling, with_columns

_INERTIAL = ("EME2000", "GCRF", "GCRS", "ICRF", "ICRS", "ICRF3", "J2000", "TEME")
# A stated miss or speed may differ from the states' by this share, and by what rounding the print can add.
_TOLERANCE, _ROUNDING_M, _ROUNDING_M_S = 0.2, 5.0, 2.0
# Stored counts are compared with new ones, so this list never changes.
_COUNTED = (
    *("miss_distance", "relative_speed", "stated_pc"),
    *(f"{side}_{name}" for side in "tc" for name in ("name", "object_type", "j2k_sma", "sigma_n", "sigma_ndot")),
)


def messages_from_fields(fields: pd.DataFrame) -> pd.DataFrame:
    """One message a row. `event_id` is the message's own, if it has one; `risk` is the stated one, if any."""
    faults = fields["faults"].to_numpy(dtype=object, copy=True)
    full = fields["SUMMARY_ONLY"].isna().to_numpy()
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
        "orbit_centre": _other_centre(fields),
    }
    elsewhere = columns["orbit_centre"].notna().to_numpy()
    add_fault(
        faults,
        elsewhere,
        [f"the orbit is about {name[:40]}, not the Earth" for name in columns["orbit_centre"][elsewhere]],
    )
    columns["series"] = series_name(columns["provider"], *(fields[f"{side}_EPHEMERIS_NAME"] for side in OBJECTS))
    # Damaged values may overflow or divide by zero; what comes out as NaN is flagged below.
    with np.errstate(all="ignore"):
        states, covariances = [], []
        for side, prefix in OBJECTS.items():
            states.append(_state(fields, side, faults, full, elsewhere))
            covariances.append(_covariance(fields, side, faults, full))
            own: dict[str, pd.Series] = _described(fields, side) | _orbit(*states[-1]) | _spread(covariances[-1])
            add_fault(faults, own["id"].isna().to_numpy(), f"{side}_OBJECT_DESIGNATOR is missing")
            own["id"] = own["id"].fillna("unknown")
            columns |= {f"{prefix}_{name}": values for name, values in own.items()}
        covariances = [covariance[:, :3, :3] for covariance in covariances]
        columns |= _encounter(fields, states, covariances, faults) | _doubts(fields, covariances)
    messages = pd.DataFrame({**columns, "faults": pd.Series(faults, dtype="str").mask(faults == "")})
    messages = messages.replace([np.inf, -np.inf], np.nan)
    return with_columns(messages, **radius_columns(messages, fields["HBR"].fillna(fields["EFFECTIVE_HBR"]).to_numpy()))


def _doubts(fields: pd.DataFrame, covariances: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Return what only the reader can see of whether a message proves anything. One with no covariance is sound."""
    methods = (spelling(fields[f"{side}_COVARIANCE_METHOD"]) for side in OBJECTS)
    is_given = np.isfinite(covariances).any(axis=(0, 2, 3))
    doubts = {
        **{name: numbers(fields, name) == 1 for name in ("cut_short", "pc_unread")},
        "bad_covariance": is_given & ~np.all(list(map(is_positive_definite, covariances)), axis=0),
        "default_covariance": np.any([method == "DEFAULT" for method in methods], axis=0),
    }
    named = numbers(fields, "orbits_named")
    return {name: np.where(found, 1.0, np.nan) for name, found in doubts.items()} | {
        "orbits_named": np.where(named > 0, named, np.nan)
    }


def _other_centre(fields: pd.DataFrame) -> pd.Series:
    first, second = (spelling(fields[f"{side}_ORBIT_CENTER"]).replace("EARTH", None) for side in OBJECTS)
    return first.fillna(second).astype("str")


def _frame(fields: pd.DataFrame, side: str) -> pd.Series:
    return spelling(fields[f"{side}_REF_FRAME"].fillna("")).str.replace(" ", "")


def _state(
    fields: pd.DataFrame, side: str, faults: np.ndarray, full: np.ndarray, elsewhere: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Position and inertial velocity in SI units, NaN where they cannot be used."""
    names = [f"{side}_{key}" for key in STATE]
    state = fields[names].to_numpy(dtype=float) * 1000
    missing = _report_missing(faults, state, names, full, "state vector") | elsewhere
    position, velocity = state[:, :3], state[:, 3:]
    zeroed = ~missing & ~((frames.length(position) > 0.9 * frames.EARTH_RADIUS_M) & (frames.length(velocity) > 0))
    add_fault(faults, zeroed, f"{side} state vector is zeroed or inside the Earth")
    frame = _frame(fields, side)
    fixed = frame.str.startswith("ITRF").to_numpy()
    unknown = ~missing & ~fixed & ~frame.isin(_INERTIAL).to_numpy()
    add_fault(faults, unknown, f"{side}_REF_FRAME is missing or unknown")
    velocity = np.where(fixed[:, None], frames.inertial_velocity(position, velocity), velocity)
    unusable = (missing | zeroed | unknown)[:, None]
    return np.where(unusable, np.nan, position), np.where(unusable, np.nan, velocity)


def _covariance(fields: pd.DataFrame, side: str, faults: np.ndarray, full: np.ndarray) -> np.ndarray:
    names = [f"{side}_{key}" for key in COVARIANCE]
    values = fields[names].to_numpy(dtype=float)
    missing = _report_missing(faults, values[:, :6], names[:6], full, "covariance")
    rows, columns = np.array(list(COVARIANCE.values())).T
    covariance = np.empty((len(fields), 6, 6))
    covariance[:, rows, columns] = covariance[:, columns, rows] = values
    indefinite = ~missing & ~is_positive_definite(covariance[:, :3, :3])
    add_fault(faults, indefinite, f"{side} covariance is not positive definite")
    return covariance


def _report_missing(
    faults: np.ndarray, values: np.ndarray, names: list[str], full: np.ndarray, what: str
) -> np.ndarray:
    absent = np.isnan(values)
    add_fault(faults, full & absent.all(axis=1), f"{names[0][:4]} {what} is missing")
    partly = absent.any(axis=1) & ~absent.all(axis=1)
    add_fault(faults, partly, [f"{names[at]} is missing from the {what}" for at in absent[partly].argmax(axis=1)])
    return absent.any(axis=1)


def _described(fields: pd.DataFrame, side: str) -> dict[str, pd.Series]:
    age_days = (fields["CREATION_DATE"] - fields[f"{side}_TIME_LASTOB_END"]) / pd.Timedelta(days=1)
    at_least = np.floor(age_days.round(3)).clip(0, 2) + 0.0
    catalogue_number = fields[f"{side}_NORAD_ID"]
    is_number = catalogue_number.str.fullmatch(r"[A-Z]?0*[1-9]\d*")
    return {
        "id": catalogue_number.where(is_number, fields[f"{side}_OBJECT_DESIGNATOR"]),
        "ephemeris": fields[f"{side}_EPHEMERIS_NAME"],
        "name": fields[f"{side}_OBJECT_NAME"],
        "object_type": spelling(fields[f"{side}_OBJECT_TYPE"]),
        "operator": fields[f"{side}_OPERATOR_ORGANIZATION"],
        "contact": _joined([fields[f"{side}_{key}"] for key in CONTACT]),
        "manoeuvrable": fields[f"{side}_MANEUVERABLE"].str.upper(),
        "time_lastob_start": at_least.map({0: 1.0, 1: 2.0, 2: 180.0}),  # ESA's buckets
        "time_lastob_end": at_least,
        "rcs_estimate": fields[f"{side}_AREA_PC"],
        "size_class": fields[f"{side}_SIZE_CLASS"].str.upper(),
        "exclusion_radius": fields[f"{side}_EXCLUSION_VOLUME_RADIUS"],
        "span": 2 * fields[f"{side}_HBR"],
        **_orbit_fit(fields, side),
    }


def _orbit_fit(fields: pd.DataFrame, side: str) -> dict[str, pd.Series]:
    """Some providers write 0 for "not given". No fit has an RMS of 0, or uses observations and accepts none."""
    fit = {key.lower(): fields[f"{side}_{key}"] for key in ORBIT_FIT}
    rms, accepted = fit["weighted_rms"], fit["residuals_accepted"]
    not_given = (accepted == 0) & ((fit["obs_used"] > 0) | (rms == 0))
    return fit | {"weighted_rms": rms.mask(rms == 0), "residuals_accepted": accepted.mask(not_given)}


def _joined(parts: list[pd.Series]) -> pd.Series:
    joined = parts[0]
    for part in [part for part in parts[1:] if part.count()]:
        joined = (joined + ", " + part).fillna(joined).fillna(part)
    return joined


def _orbit(position: np.ndarray, velocity: np.ndarray) -> dict[str, np.ndarray]:
    semi_major_m, eccentricity, inclination = frames.orbit_shape(position, velocity)
    return {
        **dict(zip(STATE_COLUMNS, np.hstack([position, velocity]).T, strict=True)),
        "j2k_sma": semi_major_m / 1000,
        "j2k_ecc": eccentricity,
        "j2k_inc": inclination,
        "h_apo": (semi_major_m * (1 + eccentricity) - frames.EARTH_RADIUS_M) / 1000,
        "h_per": (semi_major_m * (1 - eccentricity) - frames.EARTH_RADIUS_M) / 1000,
    }


def _spread(covariance: np.ndarray) -> dict[str, np.ndarray]:
    sigma = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    columns = {f"sigma_{axis}": sigma[:, i] for i, axis in enumerate(STATE_AXES)}
    for key, (i, j) in COVARIANCE.items():
        if i != j:
            columns[key.lower()] = covariance[:, i, j] / (sigma[:, i] * sigma[:, j])
    return columns | {"position_covariance_det": determinant(covariance[:, :3, :3])}


def _encounter(
    fields: pd.DataFrame, states: list[tuple[np.ndarray, np.ndarray]], covariances: list[np.ndarray], faults: np.ndarray
) -> dict[str, np.ndarray]:
    target_axes, chaser_axes = (frames.rtn_axes(*state) for state in states)
    position, velocity = (frames.rotate(target_axes, chaser - target) for target, chaser in zip(*states, strict=True))
    first, second = (_frame(fields, side).str[:4].to_numpy() for side in OBJECTS)
    mixed = np.isfinite(frames.length(position)) & (first != second)
    add_fault(faults, mixed, "the two states are in different reference frames")
    stated_miss, stated_speed = (fields[name].to_numpy() for name in ("MISS_DISTANCE", "RELATIVE_SPEED"))
    # States that are given a moment off TCA lie further apart than the miss, along the relative velocity.
    nearest = frames.length(np.cross(position, frames.unit(velocity)))
    contradicted = ~mixed & _differ(frames.length(position), stated_miss, _ROUNDING_M)
    contradicted &= np.isnan(nearest) | _differ(nearest, stated_miss, _ROUNDING_M)
    add_fault(faults, contradicted, "the states contradict MISS_DISTANCE")
    wrong_speed = ~mixed & ~contradicted & _differ(frames.length(velocity), stated_speed, _ROUNDING_M_S)
    add_fault(faults, wrong_speed, "the states contradict RELATIVE_SPEED, so theirs is used")
    stated_speed = np.where(wrong_speed, frames.length(velocity), stated_speed)
    position[mixed | contradicted] = np.nan
    add_fault(faults, frames.length(velocity) == 0, "the relative speed is zero")

    combined = covariances[0] + frames.rotate_covariance(target_axes @ chaser_axes.mT, covariances[1])
    relative = np.hstack([position, velocity])
    printed = fields[list(RELATIVE_STATE)].to_numpy(dtype=float)
    relative = np.where(np.isnan(relative).any(axis=1)[:, None], printed, relative)
    return {
        "miss_distance": fields["MISS_DISTANCE"].fillna(pd.Series(frames.length(relative[:, :3]))).to_numpy(),
        "relative_speed": np.where(np.isnan(stated_speed), frames.length(relative[:, 3:]), stated_speed),
        "miss_contradicted": np.where(contradicted, 1.0, np.nan),
        "mahalanobis_distance": mahalanobis_distance(position, combined),
        "geocentric_latitude": np.degrees(np.arcsin(frames.unit(states[0][0])[:, 2])),
        **relative_columns(relative[:, :3], relative[:, 3:]),
        **plane_columns(project(position, velocity, combined)),
    }


def _differ(computed: np.ndarray, stated: np.ndarray, rounding: float) -> np.ndarray:
    return np.abs(computed - stated) > rounding + _TOLERANCE * np.minimum(computed, stated)


def copy_columns(fields: pd.DataFrame, messages: pd.DataFrame) -> pd.DataFrame:
    """Return what tells the copies of one message apart."""
    maybe_cut = fields["open_ended"] | fields["cut_short"]
    return pd.DataFrame(
        {
            "copy_kind": np.where(maybe_cut, CopyKind.MAYBE_CUT, CopyKind.WHOLE).astype(float),
            "stated_values": messages[list(_COUNTED)].notna().sum(axis=1).astype(float),
            **{f"{prefix}_designator": fields[f"{side}_OBJECT_DESIGNATOR"] for side, prefix in OBJECTS.items()},
        }
    )
