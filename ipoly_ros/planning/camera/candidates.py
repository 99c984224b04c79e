"""The poses that the sensor may go to."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior.patches import Patches, z_onto
from ipoly_ros.estimation.posterior.prior import directions
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.poses import look_at, rotation_about
from ipoly_ros.geometry.view import View
from ipoly_ros.planning.settings import PlanningSettings
from ipoly_ros.planning.visibility import Sight

Reachable = Callable[[np.ndarray], np.ndarray]
"""Says which of the optical-frame poses (n, 4, 4) the sensor can reach."""

SAME_VIEW = 0.1
"""Poses are one view if nearer than this share of the stand-off, with axes within this angle."""
REPEAT_DISTANCE, REPEAT_ANGLE = 0.005, 0.02
"""A frame within this distance (m) and angle (rad) of the last view repeats it."""
ROLLS = (np.pi / 2, -np.pi / 2, np.pi)
CLOSE_GAP = 0.18
"""A close view stays this far from the object (m), or `min_range` if that is more."""
BLIND_WITHIN, BLIND_DEPTH = 0.3, 0.02
"""Surface within the first range (m) is lost to the sensor if this depth of it gave no points."""


def candidate_poses(
    surfaces: Sequence[Patches], current: np.ndarray, support: np.ndarray | None, sight: Sight
) -> np.ndarray:
    """Return poses (n, 4, 4) all round the surfaces, each with the roll nearest to the current.

    The sensor aims at the middle of what fits its field of view, and at the nearer side of
    what does not. Among several objects, the poses take turns at each and at all together.
    """
    settings = sight.settings
    outwards = _directions(settings, support)
    groups = [surface.points for surface in surfaces]
    if len(groups) > 1:
        groups.append(np.vstack(groups))
    aims = np.empty_like(outwards)
    for turn, points in enumerate(groups):
        share = slice(turn, None, len(groups))
        aims[share] = _aims(points, outwards[share], sight)
    nearest_side = (outwards @ groups[-1].T).max(axis=1) - (outwards * aims).sum(axis=1)
    distances = np.maximum(settings.usual_standoff, nearest_side + 1.05 * settings.min_range)
    return look_at(aims + distances[:, None] * outwards, aims, -current[:3, 1])


def close_poses(poses: np.ndarray, outline: np.ndarray, sight: Sight) -> np.ndarray:
    """Return the poses moved in along their axes, while some points stay in sight and in range.

    The way round an object is shorter there. Poses that can hardly move in are left out.
    """
    settings, axes = sight.settings, poses[:, :3, 2]
    eyes, points = poses[:, :3, 3] - outline[0], outline - outline[0]
    ahead = axes @ points.T - (axes * eyes).sum(axis=1, keepdims=True)
    squares = (eyes**2).sum(axis=1, keepdims=True) + (points**2).sum(axis=1) - 2 * eyes @ points.T
    aside = np.sqrt(np.maximum(squares - ahead**2, 0.0))
    gap = max(CLOSE_GAP, 1.05 * settings.min_range)
    ways = (ahead - np.maximum(aside / math.tan(sight.half_angle), gap)).min(axis=1)
    close = poses.copy()
    close[:, :3, 3] += ways[:, None] * axes
    return close[ways > SAME_VIEW * settings.usual_standoff]


def is_too_close(pose: np.ndarray, surface: Patches, views: Sequence[View]) -> bool:
    """Return whether a sensor near a surface measured nothing as near: it is blind there."""
    gap = np.linalg.norm(surface.points - pose[:3, 3], axis=1).min(initial=np.inf)
    ranges = (np.linalg.norm(thinned(view.points, 500), axis=1).min() for view in views)
    return bool(gap < BLIND_WITHIN and min(ranges, default=np.inf) > gap + BLIND_DEPTH)


def allowed(
    poses: np.ndarray, excluded: Sequence[np.ndarray], settings: PlanningSettings
) -> np.ndarray:
    """Return which poses are in the workspace, and not the same view as an excluded one."""
    eyes = poses[:, :3, 3]
    inside = np.all((eyes >= settings.workspace_min) & (eyes <= settings.workspace_max), axis=1)
    if not len(excluded):
        return inside
    others = np.array(excluded)
    near = distances_between(poses, others) < max(
        SAME_VIEW * settings.usual_standoff, 2 * REPEAT_DISTANCE
    )
    aligned = poses[:, :3, 2] @ others[:, :3, 2].T > math.cos(SAME_VIEW)
    return inside & ~(near & aligned).any(axis=1)


def within_reach(poses: np.ndarray, reachable: Reachable | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the poses that can be reached, turned about their axis if need be, and which."""
    if reachable is None:
        return poses, np.ones(len(poses), bool)
    poses, reached = poses.copy(), np.zeros(len(poses), bool)
    for roll in (0.0, *ROLLS):
        left = np.flatnonzero(~reached)
        if not len(left):
            break
        turned = poses[left] @ rotation_about((0, 0, 1), roll)
        answers = np.asarray(reachable(turned), bool)
        if answers.shape != left.shape:
            raise InputError(f"the reachability test must answer for each of {len(left)} poses")
        poses[left[answers]], reached[left[answers]] = turned[answers], True
    return poses[reached], reached


def distances_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the straight-line travel (n, m) between two sets of poses."""
    origin = second[0, :3, 3]
    a, b = first[:, :3, 3] - origin, second[:, :3, 3] - origin
    squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    return np.sqrt(np.maximum(squares, 0.0))


def _directions(settings: PlanningSettings, support: np.ndarray | None) -> np.ndarray:
    """Return evenly spread unit vectors over the sphere, or over the cap above the support."""
    if support is None:
        return directions(settings.candidates)
    share = (1.0 - math.sin(settings.min_elevation)) / 2
    cap = directions(math.ceil(settings.candidates / share))[: settings.candidates]
    return cap @ z_onto(support[:3]).T


def _aims(points: np.ndarray, outwards: np.ndarray, sight: Sight) -> np.ndarray:
    """Return where to aim from each direction."""
    axes_first = points.T.copy()
    centre = (axes_first.min(axis=1) + axes_first.max(axis=1)) / 2
    offsets = points - centre
    radius = math.sqrt((offsets * offsets).sum(axis=1).max())
    spill = 1.0 - sight.settings.usual_standoff * math.tan(sight.half_angle) / radius
    if spill <= 0:
        return np.broadcast_to(centre, outwards.shape)
    # Stretched to a ball, a long object gets as many aims along its sides as at its ends.
    spreads, axes = np.linalg.eigh(offsets.T @ offsets)
    round_offsets = (offsets @ axes / np.sqrt(spreads + 1e-3 * spreads[-1])) @ axes.T
    round_offsets /= np.linalg.norm(round_offsets, axis=1, keepdims=True) + 1e-12
    return centre + min(1.0, 1.3 * spill) * offsets[np.argmax(outwards @ round_offsets.T, axis=1)]
