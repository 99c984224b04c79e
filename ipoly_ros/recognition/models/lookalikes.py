"""Whether two models coincide, by tests of rising cost, since a library has many pairs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.poses import from_motions, invert, make_pose
from ipoly_ros.recognition.models.global_registration import (
    ROUGH,
    gaps,
    global_registrations,
    refine,
)
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.models.surface import EVEN_PREFIX

SENSOR_RESOLUTION = 0.001
"""Surfaces that lie within this many metres of each other look the same to a depth camera."""

STRAY_SHARES = {1: 0.025, 3: 5e-4}
"""The share of a look-alike's surface that may be farther off than so many resolutions."""

NEAR_MISS = 0.15
"""With more of its surface off than this at the best start, no other start will fit."""

DISTINCT_AXIS = 0.1
"""A principal axis whose spread differs from the others' by this share is found reliably."""

SAMPLES = (96, 512, 2048, None)
_SPINS = from_motions(np.outer(np.arange(18), (0, 0, np.pi / 9, 0, 0, 0)))
_TURNS = np.concatenate([_SPINS, _SPINS @ np.diag([1.0, -1.0, -1.0, 1.0])])


@dataclass(frozen=True, eq=False)
class Profile:
    """A model's principal axes.

    Attributes:
        measures: The size, then the spread along each axis, which no motion changes.
        radii: Quantiles of three weighted distances from the centroid. No motion changes them,
            and moving the surface a little moves them no farther.
        T_model_axes: A frame at the centroid, whose z is the most distinct axis; None if none is.
    """

    measures: np.ndarray
    radii: np.ndarray
    T_model_axes: np.ndarray | None

    @classmethod
    def of(cls, model: Model) -> Profile:
        points = model.surface.surfels[:EVEN_PREFIX, :3].astype(float)
        variances, axes = np.linalg.eigh(np.cov(points.T))
        spreads = 2 * np.sqrt(np.abs(variances))
        steps = np.diff(spreads) / spreads[2]
        z = axes[:, 0 if steps[0] > steps[1] else 2]
        pose = make_pose(np.column_stack([axes[:, 1], np.cross(z, axes[:, 1]), z]), points.mean(0))
        surface = model.surface.surfels[:, :3].T.astype(float, order="C")
        squares = (axes.T @ (surface - surface.mean(axis=1, keepdims=True))) ** 2
        shares = np.abs(variances) / variances[2]
        radii = np.sort(np.sqrt(np.array([np.ones(3), shares, 1 - shares]) @ squares))
        radii = radii[:, (np.linspace(0.02, 0.98, 25) * radii.shape[1]).astype(int)]
        is_distinct = steps.max() > DISTINCT_AXIS
        return cls(np.array([model.size, *spreads]), radii, pose if is_distinct else None)


def apart(measures: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Compare a profile's measures with others (n, 4): 1 or more means no look-alike."""
    differences = np.abs(others - measures)
    allowed = 2 * SENSOR_RESOLUTION + 0.01 * np.minimum(others[:, 0], measures[0])
    is_near = differences[:, 0] < 3 * SENSOR_RESOLUTION
    return np.where(is_near, differences[:, 1:].max(axis=1) / allowed, np.inf)


def coincidence(
    first: Model, second: Model, profiles: tuple[Profile, Profile]
) -> np.ndarray | None:
    """Return the pose that lays the second model on the first, if they are look-alikes."""
    shift = np.abs(profiles[0].radii - profiles[1].radii).mean(axis=1).max()
    if shift > 1.25 * SENSOR_RESOLUTION + 0.002 * first.size:  # With room for their sampling.
        return None
    poses = _overlays(first, second, profiles)
    return next((pose for pose in poses if _coincide(first, second, pose)), None)


def _overlays(
    first: Model, second: Model, profiles: tuple[Profile, Profile]
) -> Iterator[np.ndarray]:
    """Start from the principal axes, and go past the best start only if it nearly fits."""
    fixed, moving = (each.T_model_axes for each in profiles)
    if fixed is None or moving is None:
        yield from global_registrations(first.surface, second.surface)[:8]
        return
    poses = fixed @ _TURNS @ invert(moving)
    poses = poses[np.argsort(refine(first.surface, second.surface, poses, ROUGH)[0])]
    for batch in (poses[:2], poses[2:12]):
        batch = batch[np.argsort(refine(first.surface, second.surface, batch)[0])]
        misses = gaps(first.surface, second.surface, batch[0], SAMPLES[0]) > SENSOR_RESOLUTION
        if misses.mean() > NEAR_MISS:
            return
        yield from batch[:4]


def _coincide(first: Model, second: Model, pose: np.ndarray) -> bool:
    """Count the strays both ways, in growing samples, and stop once there are plainly too many."""
    ways = (first.surface, second.surface, pose), (second.surface, first.surface, invert(pose))
    for count in SAMPLES:
        for way in ways:
            distances = gaps(*way, count) / SENSOR_RESOLUTION
            for times, share in STRAY_SHARES.items():
                expected = share * len(distances)
                allowed = expected if count is None else expected + 3 * expected**0.5 + 1
                if np.count_nonzero(distances > times) >= allowed:
                    return False
    return True
