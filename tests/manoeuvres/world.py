"""A satellite and its encounters, with messages and Pcs from an independent propagation.

Times are in hours from START. Burns are tuples of (hours, m/s).
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.manoeuvres.effect import apply_plan
from beacon_core.triage.timelines import Moment, build_timelines
from tests.encounter import orbits
from tests.support import cdm, utc

START = pd.Timestamp("2025-03-01")
RADIUS_M = 10
_LOW_ORBIT = np.array([7_050_000, 0, 0, 0, -1050, 7450.0])
_COVARIANCES = np.diag([30.0, 100, 20]) ** 2, np.diag([40.0, 300, 20]) ** 2
_LOWER_TRIANGLE = {"CR_R": (0, 0), "CT_R": (1, 0), "CT_T": (1, 1), "CN_R": (2, 0), "CN_T": (2, 1), "CN_N": (2, 2)}


def at(hours):
    return (START + pd.Timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%S.%f")


def readings_of(message):
    """BEACON's own readings of a table of one message, without any burn."""
    return apply_plan(build_timelines(with_3d_pc(message.reset_index(drop=True)), Moment()), (), utc(at(0)))


class World:
    """The satellite is number 111. `state` is its state at START."""

    def __init__(self, state=_LOW_ORBIT, hours=36):
        self._state, self._end_s, self._others = state, 3600 * hours, {}
        self.path = cache(self._path)

    def add(self, number, hours, *, near=(), radial_m=30.0, along_m=0.0):
        """Add an object that crosses the track that the satellite has with the burns `near`."""
        satellite = self.path(near)(3600 * hours)
        radial, along, across = orbits.axes(satellite)
        velocity = np.linalg.norm(satellite[3:]) * (0.3 * along + 0.954 * across)
        self.add_state(number, hours, np.append(satellite[:3] + radial_m * radial + along_m * along, velocity))
        return self

    def add_state(self, number, hours, state, covariances=_COVARIANCES):
        self._others[number] = 3600 * hours, orbits.fly(orbits.fly(state, 0, -120)(-120), -120, 120), covariances

    def pc(self, number, burns=()):
        """The 2D Pc, summed over a polar grid on the hard body's disc."""
        _, first, second = self.encounter(number, burns)
        turned = (
            orbits.axes(state).T @ own @ orbits.axes(state)
            for state, own in zip((first, second), self._others[number][2], strict=True)
        )
        plane = np.linalg.svd((second - first)[None, 3:])[2][1:]
        covariance, miss = plane @ sum(turned) @ plane.T, plane @ (second - first)[:3]
        radius, angle = np.meshgrid(
            RADIUS_M * (np.arange(40) + 0.5) / 40, np.linspace(0, 2 * np.pi, 60, endpoint=False)
        )
        points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1) - miss
        density = np.exp(-0.5 * (points @ np.linalg.inv(covariance) * points).sum(axis=-1))
        return (density * radius).sum() * (RADIUS_M / 40) / 60 / np.sqrt(np.linalg.det(covariance))

    def miss_m(self, number, burns=()):
        _, first, second = self.encounter(number, burns)
        return np.linalg.norm((second - first)[:3])

    def encounter(self, number, burns):
        """The time of closest approach in seconds, and both states then."""
        tca_s, other, _ = self._others[number]
        ours = self.path(tuple(sorted(burns)))
        nearest = minimize_scalar(
            lambda s: np.sum((ours(tca_s + s) - other(s))[:3] ** 2), bounds=(-120, 120), options={"xatol": 1e-7}
        ).x
        return tca_s + nearest, ours(tca_s + nearest), other(nearest)

    def message(self, number, hours, burns=(), ephemeris="NONE", **changes):
        """The CDM that is written then, on an orbit of the satellite that includes those burns."""
        tca_s, *states = self.encounter(number, burns)
        fields = {"MISS_DISTANCE": None, "RELATIVE_SPEED": None, "COMMENT HBR": f"{RADIUS_M} [m]"}
        fields |= {"MESSAGE_ID": f"{number}-{hours}-{ephemeris}", "SAT1_EPHEMERIS_NAME": ephemeris}
        for side, state, covariance in zip("12", states, self._others[number][2], strict=True):
            keys = [f"SAT{side}_{axis}{dot}" for dot in ("", "_DOT") for axis in "XYZ"]
            fields |= dict(zip(keys, state / 1000, strict=True))
            fields |= {f"SAT{side}_{key}": covariance[place] for key, place in _LOWER_TRIANGLE.items()}
        pc = max(self.pc(number, burns), 1e-30)
        return cdm(pc, at(hours), at(tca_s / 3600), (111, number), **fields | changes)

    def screening(self, hours, burns=(), ephemeris="NONE"):
        """A message about each object that is still ahead."""
        ahead = [number for number, (tca_s, *_) in self._others.items() if tca_s > 3600 * hours]
        return [self.message(number, hours, burns, ephemeris) for number in ahead]

    def _path(self, burns):
        """The satellite's state as a function of seconds."""
        if not burns:
            return orbits.fly(self._state, 0, self._end_s)
        before, (hours, dv_m_s) = self.path(burns[:-1]), burns[-1]
        then = before(3600 * hours)
        after = orbits.fly(then + np.append(np.zeros(3), dv_m_s * orbits.axes(then)[1]), 3600 * hours, self._end_s)
        return lambda seconds: (after if seconds >= 3600 * hours else before)(seconds)
