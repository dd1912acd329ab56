"""Orbits and local frames, for batches of states. Vectors have shape (n, 3), in metres and seconds."""

import numpy as np

EARTH_RADIUS_M = 6_378_137.0
EARTH_MU = 3.986004418e14
EARTH_ROTATION = np.array([0.0, 0.0, 7.292115146706979e-5])


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ni,ni->n", vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors, NaN for a vector of no length."""
    size = length(vectors)
    return vectors / np.where(size > 0, size, np.nan)[:, None]


def rotate(axes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->ni", axes, vectors)


def rotate_covariance(axes: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return axes @ covariance @ axes.mT


def rtn_axes(position: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """Matrices whose rows are the radial, along-track and cross-track directions."""
    radial = unit(position)
    normal = unit(np.cross(position, velocity))
    return np.stack([radial, np.cross(normal, radial), normal], axis=1)


def inertial_velocity(position: np.ndarray, earth_fixed_velocity: np.ndarray) -> np.ndarray:
    return earth_fixed_velocity + np.cross(EARTH_ROTATION, position)


def orbit_shape(position: np.ndarray, velocity: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Osculating semi-major axis in metres, eccentricity, and inclination in degrees."""
    momentum = np.cross(position, velocity)
    semi_major_m = 1 / (2 / length(position) - length(velocity) ** 2 / EARTH_MU)
    eccentricity = length(np.cross(velocity, momentum) / EARTH_MU - unit(position))
    return semi_major_m, eccentricity, np.degrees(np.arccos(np.clip(unit(momentum)[:, 2], -1, 1)))


def chaser_axes(relative_position: np.ndarray, relative_velocity: np.ndarray, orbit_m: np.ndarray) -> np.ndarray:
    """The chaser's RTN axes in the target's frame, without states. Holds for a target in a near-circular orbit."""
    radial, along = np.eye(3)[:2]
    position = relative_position + np.outer(orbit_m, radial)
    return rtn_axes(position, relative_velocity + np.outer(np.sqrt(EARTH_MU / orbit_m), along))


def approach_angles(relative_velocity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth and elevation of the approach in degrees, by ESA's convention."""
    radial, along, across = unit(relative_velocity).T
    return np.degrees(np.arctan2(across, -along)), -np.degrees(np.arcsin(np.clip(radial, -1, 1)))
