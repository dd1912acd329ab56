"""Simulate close approaches, and the CDMs that a provider would send about them.

`simulate_fields` draws each event's true geometry (`Encounters`), its screenings, and how well each object is tracked
at each (`Tracking`). `simulate_messages` reads the result into the message table.

Tracking arrays have one row an event and one column a screening. `days` is the time from each screening to TCA.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.encounter import geometry
from beacon_core.events.geometry import with_own_pc
from beacon_core.readers.cdm.fields import COVARIANCE, FIELDS, NUMBER_FIELDS, OBJECTS, STATE, TIME_FIELDS
from beacon_core.readers.cdm.messages import messages_from_fields
from beacon_core.schema import SIMULATED_PROVIDER, TIME_DTYPE, sort_messages

SCREENINGS = 21
# A chaser's median sigmas for a week's prediction, and the spread between objects in powers of ten.
RADIAL_SIGMA_M, ALONG_SIGMA_M, ACROSS_SIGMA_M = 300.0, 9000.0, 40.0
QUALITY_DECADES = 0.26
# Sigmas grow with these powers of the prediction time, and scatter from fit to fit by JUMP_DECADES.
RADIAL_GROWTH, ALONG_GROWTH = 1.2, 2.0
JUMP_DECADES = 0.04
# The chance that a typical chaser has new tracking at a screening.
SEEN_CHANCE = 0.45
# Added to the prediction time, so that even a fit made at TCA has some error.
FIT_DAYS = 0.1
# A new fit drops old observations, so its error's correlation with the one before is reduced by this factor.
ERROR_KEPT = 0.7

END = pd.Timestamp("2025-05-01", tz="UTC")
EVENTS_A_DAY = 50
MAX_EVENTS = 150_000
# name: height in km, inclination in degrees, hard-body radius in metres
FLEET = {
    "SIM-ALDER": (510, 97.4, 3.0),
    "SIM-BIRCH": (620, 97.9, 4.5),
    "SIM-CEDAR": (695, 98.2, 8.0),
    "SIM-HAZEL": (720, 92.0, 2.5),
    "SIM-LARCH": (785, 98.6, 5.0),
    "SIM-ROWAN": (815, 98.7, 6.0),
}
# The shares of events that are first reported late, stop early, have an untracked chaser, or lack an optional field.
LATE_SHARE, STOPPED_SHARE, PLACEHOLDER_SHARE, MISSING_SHARE = 0.3, 0.25, 0.015, 0.05
# ESA's misses have a sharper peak at zero than a Gaussian has, so near and wide misses are drawn separately.
NEAR_SHARE, NEAR_MISS_M, WIDE_MISS_M = 0.006, 700.0, 14_000.0
NEAR_RADIAL_M, WIDE_RADIAL_M = 300.0, 950.0
_PLACEHOLDER_SIGMA_M = 10 * geometry.EARTH_RADIUS_M


@dataclass(frozen=True)
class Tracking:
    """One object's tracking in each event.

    `sigma` and `error` are its stated and true position errors in metres, with a last axis of RTN. `age_days` is the
    age of its last observation, and `orbit_fit` holds the CDM's orbit determination fields by keyword.
    """

    sigma: np.ndarray
    error: np.ndarray
    age_days: np.ndarray
    orbit_fit: dict[str, np.ndarray]


@dataclass(frozen=True)
class Encounters:
    """The true geometry at TCA, one row an event. `satellite` indexes FLEET, and states are (n, 6) in SI units."""

    satellite: np.ndarray
    height_km: np.ndarray
    target: np.ndarray
    chaser: np.ndarray


def track_targets(days: np.ndarray, height_km: np.ndarray, random: np.random.Generator) -> Tracking:
    """Simulate the operator's own satellites, which have new and accurate tracking at every screening."""
    events = len(days)
    week_sigma = np.column_stack([np.full(events, 5.0), 500 * _drag(height_km) ** 0.5, np.full(events, 2.5)])
    observations = random.integers(200, 700, events)
    return _track(days, week_sigma, np.ones(events), observations, np.full(events, 0.014), 1.1, random)


def track_chasers(days: np.ndarray, height_km: np.ndarray, small: np.ndarray, random: np.random.Generator) -> Tracking:
    """Simulate the other objects. Small, light, low ones are seen seldom and feel more drag, so have larger sigmas."""
    events = len(days)
    poorness = random.normal(np.where(small, 0.3, -1.2), 0.9)
    area_to_mass = np.where(small, 0.35, 0.02) * 10 ** random.normal(0.1 * poorness, 0.3)
    quality = 10 ** (QUALITY_DECADES * poorness[:, None] + random.normal(0, 0.15, (events, 3)))
    week_sigma = quality * [RADIAL_SIGMA_M, ALONG_SIGMA_M, ACROSS_SIGMA_M]
    week_sigma[:, 1] *= (_drag(height_km) * area_to_mass / 0.3) ** 0.35
    seen_chance = np.clip(SEEN_CHANCE - 0.2 * poorness, 0.08, 0.95)
    observations = np.maximum(12, 35 * 10 ** (-0.35 * poorness)).round()
    return _track(days, week_sigma, seen_chance, observations, area_to_mass, np.where(small, 1.9, 1.05), random)


def simulate_messages(events: int, *, seed: int = 0, start: pd.Timestamp | None = None) -> pd.DataFrame:
    """Return the message table of that many simulated events. See `simulate_fields` for `start`."""
    return as_messages(simulate_fields(events, seed=seed, start=start))


def as_messages(fields: pd.DataFrame) -> pd.DataFrame:
    """Convert CDM fields into the message table, with the same code that reads real CDMs."""
    return sort_messages(with_own_pc(messages_from_fields(fields)))


def id_prefix(seed: int) -> str:
    return f"SIM{seed}-"


def simulate_fields(events: int, *, seed: int = 0, start: pd.Timestamp | None = None) -> pd.DataFrame:
    """Return the CDM fields of that many events, one row a message.

    Their TCAs follow `start` at a rate of EVENTS_A_DAY. Without a start, they run up to END.
    """
    start = (END - pd.Timedelta(days=events / EVENTS_A_DAY) if start is None else start).floor("s")
    random = np.random.default_rng(seed)
    truth = _encounters(events, random)
    days, sent = _schedule(events, random)
    event = np.nonzero(sent)[0]
    tca = start + pd.to_timedelta((np.sort(random.random(events)) * events / EVENTS_A_DAY * 86400).round(), unit="s")
    created = tca[event] - pd.to_timedelta((days[sent] * 86400).round(), unit="s")
    serial = pd.Series(np.arange(events)).astype("str").str.zfill(5)
    ids = (id_prefix(seed) + serial).array[event]
    fields = {
        "ORIGINATOR": SIMULATED_PROVIDER,
        "CONJUNCTION_ID": ids,
        "MESSAGE_ID": ids + "-" + pd.Series(np.cumsum(sent, axis=1)[sent]).astype("str"),
        "CREATION_DATE": created.astype(TIME_DTYPE),
        "TCA": tca[event].astype(TIME_DTYPE),
    }

    kind = random.choice(["DEBRIS", "ROCKET BODY", "PAYLOAD"], events, p=[0.8, 0.08, 0.12])
    small = kind == "DEBRIS"
    number = pd.Series(910_000 + random.integers(90_000, size=events)).astype("str")
    label = pd.Series(kind).map({"DEBRIS": "DEB", "ROCKET BODY": "R/B", "PAYLOAD": "SAT"})
    described = {
        "SAT1_OBJECT_DESIGNATOR": pd.Series(900_001 + truth.satellite).astype("str"),
        "SAT1_OBJECT_NAME": pd.Series(np.array(list(FLEET))[truth.satellite]),
        "SAT1_OBJECT_TYPE": pd.Series(["PAYLOAD"] * events),
        "SAT1_HBR": pd.Series(np.array(list(FLEET.values()))[truth.satellite, 2]),
        "SAT2_OBJECT_DESIGNATOR": number,
        "SAT2_OBJECT_NAME": "SIM " + label + " " + number.str[1:],
        "SAT2_OBJECT_TYPE": pd.Series(kind),
        "SAT2_HBR": pd.Series(np.where(small, 1.0, random.uniform(1, 4, events).round(1))),
    }
    described |= _operators(kind, number)
    fields |= {name: values.array[event] for name, values in described.items()}

    untracked = (random.random(events) < PLACEHOLDER_SHARE)[event]
    for side, state, tracking in (
        ("SAT1", truth.target, track_targets(days, truth.height_km, random)),
        ("SAT2", truth.chaser, track_chasers(days, truth.height_km, small, random)),
    ):
        own = _estimate(state[event], tracking, sent, untracked & (side == "SAT2"))
        last_observed = created - pd.to_timedelta(np.floor(tracking.age_days[sent]), unit="D")
        own["TIME_LASTOB_END"] = last_observed.astype(TIME_DTYPE)
        for key, values in tracking.orbit_fit.items():
            is_optional = key in ("CD_AREA_OVER_MASS", "WEIGHTED_RMS", "AREA_PC")
            absent = (random.random(events) < MISSING_SHARE)[event] & is_optional
            own[key] = np.where(absent, np.nan, round_significant(values[sent], 4))
        fields |= {f"{side}_{key}": values for key, values in own.items()}
    fields |= _at_closest_approach(*(np.column_stack([fields[f"{side}_{key}"] for key in STATE]) for side in OBJECTS))
    texts = [name for name in FIELDS if name not in (*NUMBER_FIELDS, *TIME_FIELDS)]
    table = pd.DataFrame(fields).reindex(columns=FIELDS).astype(dict.fromkeys(texts, "str"))
    return table.copy().assign(faults="", orbits_named=2.0)


def round_significant(values: np.ndarray, digits: int) -> np.ndarray:
    """Round to that many significant digits, as a provider would print the values."""
    places = digits - 1 - np.floor(np.log10(np.where(values == 0, 1, np.abs(values))))
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    return np.round(values * up / down) * down / up


def _drag(height_km: np.ndarray) -> np.ndarray:
    """Return the air density relative to that at 700 km."""
    return np.exp((700 - height_km) / 90)


def _track(
    days: np.ndarray,
    week_sigma: np.ndarray,
    seen_chance: np.ndarray,
    observations: np.ndarray,
    area_to_mass: np.ndarray,
    typical_rms: np.ndarray | float,
    random: np.random.Generator,
) -> Tracking:
    events = len(days)
    seen = random.random(days.shape) < seen_chance[:, None]
    seen[:, 0] = True
    last_seen = np.maximum.accumulate(np.where(seen, np.arange(SCREENINGS), 0), axis=1)

    def held(values: np.ndarray) -> np.ndarray:
        """Repeat each value until the next screening that has new tracking."""
        return np.take_along_axis(values, last_seen, axis=1)

    span = (held(days) + FIT_DAYS) / (7 + FIT_DAYS)
    jump = 10 ** held(random.normal(0, JUMP_DECADES, days.shape))
    sigma = week_sigma[:, None, :] * (jump[:, :, None] * span[:, :, None] ** [RADIAL_GROWTH, ALONG_GROWTH, 0.2])

    # The errors are built backwards from the last screening. Each has exactly its stated sigma. As in a Kalman
    # filter, its correlation with the next is the ratio of their sigmas, and lower after a new fit.
    normal = random.normal(size=sigma.shape)
    for slot in range(SCREENINGS - 2, -1, -1):
        ratio = sigma[:, slot + 1] / sigma[:, slot]
        kept = np.minimum(ratio, 1 / ratio) * np.where(seen[:, slot + 1, None], ERROR_KEPT, 1)
        normal[:, slot] = kept * normal[:, slot + 1] + np.sqrt(1 - kept**2) * normal[:, slot]

    def wandering(level: np.ndarray | float, decades: float) -> np.ndarray:
        return np.reshape(level, (-1, 1)) * 10 ** held(random.normal(0, decades, days.shape))

    available = (wandering(observations, 0.03) / np.sqrt(jump)).round()
    fit_span = wandering(np.clip(80 / np.sqrt(observations), 3.7, 20), 0.04)
    orbit_fit = {
        "OBS_AVAILABLE": available,
        "OBS_USED": available - held(random.poisson(0.5, days.shape)),
        "RESIDUALS_ACCEPTED": (100 - held(random.exponential(2.5, days.shape))).round(1),
        "WEIGHTED_RMS": wandering(typical_rms * 10 ** random.normal(0, 0.04, events), 0.03),
        "RECOMMENDED_OD_SPAN": fit_span,
        "ACTUAL_OD_SPAN": fit_span,
        "CD_AREA_OVER_MASS": wandering(area_to_mass, 0.05),
        "CR_AREA_OVER_MASS": wandering(area_to_mass / 2, 0.05),
        "SEDR": wandering(area_to_mass * 2e-3, 0.05),
        "AREA_PC": wandering(0.02 / area_to_mass, 0),
    }
    return Tracking(sigma, sigma * normal, held(days) - days, orbit_fit)


def _at_closest_approach(target_km: np.ndarray, chaser_km: np.ndarray) -> dict[str, np.ndarray]:
    """Move the chaser along the relative velocity until the two estimates are closest at TCA.

    Return its new position, the miss distance and the relative speed. The encounter plane, and so the Pc, is unchanged.
    """
    apart, velocity = np.hsplit(chaser_km - target_km, 2)
    track = geometry.unit(velocity)
    miss = apart - track * (apart * track).sum(axis=1, keepdims=True)
    position = (target_km[:, :3] + miss).round(6)
    return {
        **{f"SAT2_{key}": values for key, values in zip(STATE[:3], position.T, strict=True)},
        "MISS_DISTANCE": (1000 * geometry.length(miss)).round(),
        "RELATIVE_SPEED": (1000 * geometry.length(velocity)).round(),
    }


def _operators(kind: np.ndarray, number: pd.Series) -> dict[str, pd.Series]:
    """Return the operators' fields. Another payload is active if its number is even, which needs no random draw."""
    live = pd.Series((kind == "PAYLOAD") & (number.astype(int) % 2 == 0))
    ours = pd.Series("", index=live.index)
    return {
        "SAT1_OPERATOR_ORGANIZATION": ours + "SIMULATED FLEET",
        "SAT1_OPERATOR_EMAIL": ours + "flight@fleet.example",
        "SAT1_MANEUVERABLE": ours + "YES",
        "SAT2_OPERATOR_ORGANIZATION": (ours + "SIMULATED OPERATOR").where(live),
        "SAT2_OPERATOR_EMAIL": (ours + "safety@operator.example").where(live),
        "SAT2_MANEUVERABLE": live.map({True: "YES", False: "NO"}),
    }


def _encounters(events: int, random: np.random.Generator) -> Encounters:
    """Draw each event's satellite, the place on its orbit, the crossing angle and the true miss."""
    satellite = random.integers(len(FLEET), size=events)
    height_km, inclination, _ = np.array(list(FLEET.values()))[satellite].T
    tilt, node = np.radians(inclination), random.uniform(0, 2 * np.pi, events)
    # Near-polar orbits crowd together, and so meet, near the poles.
    near_pole = random.random(events) < 0.6
    phase = np.where(near_pole, random.normal(np.pi / 2, 0.25, events), random.uniform(0, np.pi, events))
    phase += np.pi * random.integers(2, size=events)
    to_node = np.column_stack([np.cos(node), np.sin(node), np.zeros(events)])
    normal = np.column_stack([np.sin(node) * np.sin(tilt), -np.cos(node) * np.sin(tilt), np.cos(tilt)])
    radial = to_node * np.cos(phase)[:, None] + np.cross(normal, to_node) * np.sin(phase)[:, None]
    to_inertial = np.stack([radial, np.cross(normal, radial), normal], axis=2)
    orbit_m = geometry.EARTH_RADIUS_M + 1000 * height_km
    speed = np.sqrt(geometry.EARTH_MU / orbit_m)

    crossing = np.pi * (0.01 + 0.98 * random.beta(1.35, 0.9, events)) * random.choice([-1, 1], events)
    chaser_speed = speed * (1 + random.normal(0, 0.004, events))
    heading = np.column_stack([random.normal(0, 0.008, events), np.cos(crossing), np.sin(crossing)])
    velocity = geometry.unit(heading) * chaser_speed[:, None]
    forward = geometry.unit(velocity - np.outer(speed, [0, 1, 0]))
    sideways = geometry.unit(np.cross([1.0, 0.0, 0.0], forward))
    near = random.random(events) < NEAR_SHARE
    near_miss = random.laplace(0, NEAR_MISS_M, events)
    wide_miss = random.normal(0, WIDE_MISS_M, events) * random.uniform(0.4, 1.8, events)
    across = np.where(near, near_miss, wide_miss)
    above = random.normal(0, np.where(near, NEAR_RADIAL_M, WIDE_RADIAL_M))
    miss = sideways * across[:, None] + np.cross(forward, sideways) * above[:, None]

    position = radial * orbit_m[:, None]
    target = np.hstack([position, to_inertial[:, :, 1] * speed[:, None]])
    chaser = np.hstack([position + geometry.rotate(to_inertial, miss), geometry.rotate(to_inertial, velocity)])
    return Encounters(satellite, height_km, target, chaser)


def _schedule(events: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the days before TCA of each screening, about every eight hours for a week, and which gave a message."""
    offset = random.uniform(0.2, 0.8, (events, 1))
    jitter = random.uniform(-0.18, 0.18, (events, SCREENINGS))
    days = 7 - (np.arange(SCREENINGS) + offset + jitter) / 3
    first = np.where(random.random(events) < LATE_SHARE, random.integers(1, 15, events), 0)
    stop = first + 1 + (random.random(events) * (SCREENINGS - 4 - first)).astype(int)
    stop = np.where(random.random(events) < STOPPED_SHARE, stop, SCREENINGS)
    slot = np.arange(SCREENINGS)
    sent = (slot > first[:, None]) & (slot < stop[:, None]) & (random.random((events, SCREENINGS)) > 0.08)
    return days, sent | (slot == first[:, None])


def _estimate(state: np.ndarray, tracking: Tracking, sent: np.ndarray, untracked: np.ndarray) -> dict[str, np.ndarray]:
    """Return one object's state and covariance fields. An `untracked` object gets a placeholder covariance."""
    axes = geometry.rtn_axes(state[:, :3], state[:, 3:])
    position = state[:, :3] + geometry.rotate(axes.mT, tracking.error[sent])
    estimate = np.hstack([position, state[:, 3:]]) / 1000
    fields: dict[str, np.ndarray] = {key: estimate[:, i].round(6 if i < 3 else 9) for i, key in enumerate(STATE)}

    sigma = np.where(untracked[:, None], _PLACEHOLDER_SIGMA_M, tracking.sigma[sent])
    # In a near-circular orbit, an along-track error comes with a radial velocity error, and the other way round.
    rate = geometry.length(state[:, 3:]) / geometry.length(state[:, :3])
    sigma = np.hstack([sigma, sigma[:, [1, 0, 2]] * rate[:, None]])
    correlation = np.eye(6)
    correlation[3, 1] = correlation[4, 0] = -0.99
    for key, (i, j) in COVARIANCE.items():
        fields[key] = round_significant(correlation[i, j] * sigma[:, i] * sigma[:, j], 5)
    return fields | {"REF_FRAME": np.full(len(state), "EME2000", dtype=object)}
