"""Laying one surface over another, which finds both symmetries and look-alikes."""

from __future__ import annotations

from functools import cache

import numpy as np

from ipoly_ros.geometry.poses import from_motions, look_at, sphere_directions, transform_points
from ipoly_ros.recognition.models.surface import EVEN_PREFIX, Surface, distances_to
from ipoly_ros.recognition.registration.hypotheses import distinct
from ipoly_ros.recognition.registration.icp import MISFIT, NO_SIGHT, IcpLevel, align

NEAR, MOSTLY = 0.025, 0.6
"""A near-symmetry leaves most of the surface within this share of the size: a view may well be
fitted by the wrong one of the two poses."""

MOST_OVERLAYS = 64
ROUGH = IcpLevel(points=48, samples=0, steps=6, exact=False)
EXACT = IcpLevel(points=256, samples=0, steps=6, exact=True)
THOROUGH = IcpLevel(points=1000, samples=0, steps=8, exact=True)


def radius_of(surface: Surface) -> float:
    """Return the root-mean-square distance of the surface from its centre."""
    return float(np.sqrt(np.mean(surface.surfels[:EVEN_PREFIX, :3] ** 2) * 3))


def gaps(fixed: Surface, moving: Surface, pose: np.ndarray, count: int | None = None) -> np.ndarray:
    """Return the distances from the first surfels of `moving`, at a pose, to `fixed`."""
    return distances_to(fixed, transform_points(pose, moving.surfels[:count, :3]))


def refine(
    fixed: Surface, moving: Surface, poses: np.ndarray, level: IcpLevel = EXACT
) -> tuple[np.ndarray, np.ndarray]:
    """Refine poses of `moving` on `fixed` in place. Return their misfit and information."""
    points = moving.surfels[: level.points, :4].copy()
    points[:, 3] = 1.0
    radius = radius_of(moving)
    least = (0.01 if level.exact else 0.03) * radius
    statistics, information = align(
        tuple(fixed), points, NO_SIGHT, poses, tuple(level), least, radius
    )
    return statistics[:, MISFIT], information


def global_registrations(fixed: Surface, moving: Surface, reach: float = 1.0) -> np.ndarray:
    """Return distinct poses (n, 4, 4) at which `moving` lies well on `fixed`, best first.

    Their misfits are within `reach` of the best one's.
    """
    poses = np.tile(np.eye(4), (len(spread_rotations()), 1, 1))
    poses[:, :3, :3] = spread_rotations()
    middles = [surface.surfels[:EVEN_PREFIX, :3].mean(axis=0) for surface in (fixed, moving)]
    poses[:, :3, 3] = middles[0] - poses[:, :3, :3] @ middles[1]
    radius = radius_of(moving)
    for level in (ROUGH, EXACT):
        misfits = refine(fixed, moving, poses, level)[0]
        order = np.argsort(misfits)[: np.sum(misfits < misfits.min() + reach)]
        model_ids = np.zeros(len(poses), np.int64)
        poses = poses[distinct(model_ids, poses, order, radius, 0.08, MOST_OVERLAYS, MOST_OVERLAYS)]
    return poses


def share_near(fixed: Surface, moving: Surface, pose: np.ndarray, size: float) -> float:
    """Return the share of `moving`, at a pose, that lies `NEAR` to `fixed`."""
    return float(np.mean(gaps(fixed, moving, pose, 256) < NEAR * size))


def near_overlays(fixed: Surface, moving: Surface, size: float) -> np.ndarray:
    """Return the poses (n, 4, 4) at which `moving` lies `MOSTLY` on `fixed`, best first."""
    poses = global_registrations(fixed, moving, 3.0)
    return poses[[share_near(fixed, moving, pose, size) > MOSTLY for pose in poses]]


@cache
def spread_rotations(directions: int = 50, turns: int = 12) -> np.ndarray:
    """Return even rotations. By default no other is more than about 25 degrees from one."""
    facing = look_at(sphere_directions(directions), np.zeros(3))[:, :3, :3]
    rolls = from_motions(np.outer(np.arange(turns), (0, 0, 2 * np.pi / turns, 0, 0, 0)))[:, :3, :3]
    return (facing[:, None] @ rolls).reshape(-1, 3, 3)
