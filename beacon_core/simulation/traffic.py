"""Simulated conjunction traffic from a physical model.

Each event has a true miss and a crossing geometry. Each message estimates both states with errors drawn from the
covariances that it reports. Risk is then whatever BEACON's own Pc makes of that message.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.encounter import frames
from beacon_core.events.own_pc import with_own_pc
from beacon_core.readers.cdm.fields import COVARIANCE, FIELDS, NUMBER_FIELDS, OBJECTS, STATE, TIME_FIELDS
from beacon_core.readers.cdm.messages import messages_from_fields
from beacon_core.schema import SIMULATED_PROVIDER, TIME_DTYPE, sort_messages
from beacon_core.simulation.tracking import SLOTS, Tracking, track_chasers, track_targets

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
LATE_SHARE, STOPPED_SHARE, PLACEHOLDER_SHARE, MISSING_SHARE = 0.3, 0.25, 0.015, 0.05
# ESA's misses have a sharper peak at zero than one bell curve has.
NEAR_SHARE, NEAR_MISS_M, WIDE_MISS_M = 0.006, 700.0, 14_000.0
NEAR_RADIAL_M, WIDE_RADIAL_M = 300.0, 950.0
_PLACEHOLDER_SIGMA_M = 10 * frames.EARTH_RADIUS_M


@dataclass(frozen=True)
class Encounters:
    """The truth at TCA, one row an event. States are position then velocity, in SI units."""

    satellite: np.ndarray
    height_km: np.ndarray
    target: np.ndarray
    chaser: np.ndarray


def simulate_messages(events: int, *, seed: int = 0, start: pd.Timestamp | None = None) -> pd.DataFrame:
    return as_messages(simulate_fields(events, seed=seed, start=start))


def as_messages(fields: pd.DataFrame) -> pd.DataFrame:
    """Return the message table, by the same route as real CDMs take."""
    return sort_messages(with_own_pc(messages_from_fields(fields)))


def id_prefix(seed: int) -> str:
    return f"SIM{seed}-"


def simulate_fields(events: int, *, seed: int = 0, start: pd.Timestamp | None = None) -> pd.DataFrame:
    """CDM fields for that many events, whose TCAs follow `start` at EVENTS_A_DAY, or else run up to END."""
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
        own["TIME_LASTOB_END"] = (created - pd.to_timedelta(np.floor(tracking.age_days[sent]), unit="D")).astype(
            TIME_DTYPE
        )
        for key, values in tracking.orbit_fit.items():
            absent = (random.random(events) < MISSING_SHARE)[event] & (
                key in ("CD_AREA_OVER_MASS", "WEIGHTED_RMS", "AREA_PC")
            )
            own[key] = np.where(absent, np.nan, significant(values[sent], 4))
        fields |= {f"{side}_{key}": values for key, values in own.items()}
    fields |= _at_closest_approach(*(np.column_stack([fields[f"{side}_{key}"] for key in STATE]) for side in OBJECTS))
    texts = [name for name in FIELDS if name not in (*NUMBER_FIELDS, *TIME_FIELDS)]
    return (
        pd.DataFrame(fields)
        .reindex(columns=FIELDS)
        .astype(dict.fromkeys(texts, "str"))
        .copy()
        .assign(faults="", orbits_named=2.0)
    )


def _at_closest_approach(target_km: np.ndarray, chaser_km: np.ndarray) -> dict[str, np.ndarray]:
    """Return the miss and speed, with the chaser slid along the relative track until the estimates are closest at TCA.

    That leaves the encounter plane, and so the Pc, as it was.
    """
    apart, velocity = np.hsplit(chaser_km - target_km, 2)
    track = frames.unit(velocity)
    miss = apart - track * (apart * track).sum(axis=1, keepdims=True)
    position = (target_km[:, :3] + miss).round(6)
    return {
        **{f"SAT2_{key}": values for key, values in zip(STATE[:3], position.T, strict=True)},
        "MISS_DISTANCE": (1000 * frames.length(miss)).round(),
        "RELATIVE_SPEED": (1000 * frames.length(velocity)).round(),
    }


def _operators(kind: np.ndarray, number: pd.Series) -> dict[str, pd.Series]:
    """Half of the other payloads are live. This goes by their number, so it draws nothing."""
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
    satellite = random.integers(len(FLEET), size=events)
    height_km, inclination, _ = np.array(list(FLEET.values()))[satellite].T
    tilt, node = np.radians(inclination), random.uniform(0, 2 * np.pi, events)
    # Near-polar orbits crowd together, and so meet, near the poles.
    phase = np.where(
        random.random(events) < 0.6, random.normal(np.pi / 2, 0.25, events), random.uniform(0, np.pi, events)
    )
    phase += np.pi * random.integers(2, size=events)
    to_node = np.column_stack([np.cos(node), np.sin(node), np.zeros(events)])
    normal = np.column_stack([np.sin(node) * np.sin(tilt), -np.cos(node) * np.sin(tilt), np.cos(tilt)])
    radial = to_node * np.cos(phase)[:, None] + np.cross(normal, to_node) * np.sin(phase)[:, None]
    to_inertial = np.stack([radial, np.cross(normal, radial), normal], axis=2)
    orbit_m = frames.EARTH_RADIUS_M + 1000 * height_km
    speed = np.sqrt(frames.EARTH_MU / orbit_m)

    crossing = np.pi * (0.01 + 0.98 * random.beta(1.35, 0.9, events)) * random.choice([-1, 1], events)
    chaser_speed = speed * (1 + random.normal(0, 0.004, events))
    heading = np.column_stack([random.normal(0, 0.008, events), np.cos(crossing), np.sin(crossing)])
    velocity = frames.unit(heading) * chaser_speed[:, None]
    forward = frames.unit(velocity - np.outer(speed, [0, 1, 0]))
    sideways = frames.unit(np.cross([1.0, 0.0, 0.0], forward))
    near = random.random(events) < NEAR_SHARE
    across = np.where(
        near,
        random.laplace(0, NEAR_MISS_M, events),
        random.normal(0, WIDE_MISS_M, events) * random.uniform(0.4, 1.8, events),
    )
    above = random.normal(0, np.where(near, NEAR_RADIAL_M, WIDE_RADIAL_M))
    miss = sideways * across[:, None] + np.cross(forward, sideways) * above[:, None]

    position = radial * orbit_m[:, None]
    target = np.hstack([position, to_inertial[:, :, 1] * speed[:, None]])
    chaser = np.hstack([position + frames.rotate(to_inertial, miss), frames.rotate(to_inertial, velocity)])
    return Encounters(satellite, height_km, target, chaser)


def _schedule(events: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Days before TCA of each screening, every eight hours for a week, and which of them gave a message."""
    days = (
        7
        - (np.arange(SLOTS) + random.uniform(0.2, 0.8, (events, 1)) + random.uniform(-0.18, 0.18, (events, SLOTS))) / 3
    )
    first = np.where(random.random(events) < LATE_SHARE, random.integers(1, 15, events), 0)
    stop = first + 1 + (random.random(events) * (SLOTS - 4 - first)).astype(int)
    stop = np.where(random.random(events) < STOPPED_SHARE, stop, SLOTS)
    slot = np.arange(SLOTS)
    sent = (slot > first[:, None]) & (slot < stop[:, None]) & (random.random((events, SLOTS)) > 0.08)
    return days, sent | (slot == first[:, None])


def _estimate(state: np.ndarray, tracking: Tracking, sent: np.ndarray, untracked: np.ndarray) -> dict[str, np.ndarray]:
    """One object's state and covariance fields."""
    axes = frames.rtn_axes(state[:, :3], state[:, 3:])
    position = state[:, :3] + frames.rotate(axes.mT, tracking.error[sent])
    estimate = np.hstack([position, state[:, 3:]]) / 1000
    fields: dict[str, np.ndarray] = {key: estimate[:, i].round(6 if i < 3 else 9) for i, key in enumerate(STATE)}

    sigma = np.where(untracked[:, None], _PLACEHOLDER_SIGMA_M, tracking.sigma[sent])
    # In a near-circular orbit, an along-track error comes with a radial velocity error, and the other way round.
    rate = frames.length(state[:, 3:]) / frames.length(state[:, :3])
    sigma = np.hstack([sigma, sigma[:, [1, 0, 2]] * rate[:, None]])
    correlation = np.eye(6)
    correlation[3, 1] = correlation[4, 0] = -0.99
    for key, (i, j) in COVARIANCE.items():
        fields[key] = significant(correlation[i, j] * sigma[:, i] * sigma[:, j], 5)
    return fields | {"REF_FRAME": np.full(len(state), "EME2000", dtype=object)}


def significant(values: np.ndarray, digits: int) -> np.ndarray:
    """Rounded as a provider would print them."""
    places = digits - 1 - np.floor(np.log10(np.where(values == 0, 1, np.abs(values))))
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    return np.round(values * up / down) * down / up
