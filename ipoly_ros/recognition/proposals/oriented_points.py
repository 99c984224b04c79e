"""Proposals that need no outline, for views of a small part of an object.

One smooth spot of the data is laid on each of a model's first surfels, normal on normal, and
turned about that normal. A few points around the spot then judge each placement.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.cells import farthest_first
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.geometry.vectors import Vector, cross, dot, minus, plus, row_of, times, unit
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.surface import AREA, grid_frame, look_up, normal_of
from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.proposals.index import Seeds

ROLLS = 12
JUDGES = 16
SPOT_POINTS = 24
FEWEST_ANCHORS, MOST_ANCHORS = 64, 512
KEPT_PER_OBJECT = 16


def oriented_point_seeds(
    library: Library, observation: Observation, model_ids: np.ndarray
) -> Seeds:
    """Return the best placements of the view's smoothest central spot on each of these models."""
    T_spot_data = _smooth_spot(observation.points[:, :3])
    local = transform_points(T_spot_data, observation.points[:, :3])
    ranges = np.linalg.norm(local, axis=1)
    local = local[ranges <= np.quantile(ranges, 0.8)]
    judges = local[farthest_first(np.ascontiguousarray(local.T, np.float32), JUDGES)]
    reach = float(np.linalg.norm(judges, axis=1).max())
    parts = []
    for owner in model_ids:
        surfels, _, grid, measures = library.models[owner].surface
        count = int(np.clip(measures[AREA] / (0.25 * reach) ** 2, FEWEST_ANCHORS, MOST_ANCHORS))
        parts.append(_place(surfels, grid, measures, min(count, len(surfels)), judges, 0.2 * reach))
    poses = np.concatenate(parts)
    filled = poses[:, 3, 3] == 1.0
    return Seeds(np.repeat(model_ids, KEPT_PER_OBJECT)[filled], poses[filled] @ T_spot_data)


def _smooth_spot(points: np.ndarray) -> np.ndarray:
    """Return the pose of the data in a frame on that spot, with z towards the sensor."""
    middles = points[:32][np.argsort(np.linalg.norm(points[:32], axis=1))[:16]]
    order = np.argsort(np.linalg.norm(points - middles[:, None], axis=-1), axis=1)
    spots = points[order[:, :SPOT_POINTS]].astype(float)
    centres = spots.mean(axis=1)
    spread = spots - centres[:, None]
    variances, axes = np.linalg.eigh(spread.transpose(0, 2, 1) @ spread)
    best = np.argmin(variances[:, 0] / (variances[:, 1] + 1e-18))
    normal = axes[best, :, 0] * (1.0 if axes[best, 2, 0] < 0 else -1.0)
    pose = np.eye(4)
    pose[:3, :3] = axes[best, :, 2], np.cross(normal, axes[best, :, 2]), normal
    pose[:3, 3] = -pose[:3, :3] @ centres[best]
    return pose


@step
def _frame(normal: Vector, roll: int) -> tuple[Vector, Vector, Vector]:
    first = unit(cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.7 else (0.0, 1.0, 0.0)))
    x = plus(times(first, _COSINES[roll]), times(cross(normal, first), _SINES[roll]))
    return x, cross(normal, x), normal


_COSINES = np.cos(np.arange(ROLLS) * 2 * math.pi / ROLLS)
_SINES = np.sin(np.arange(ROLLS) * 2 * math.pi / ROLLS)


@kernel
def _place(
    surfels: np.ndarray,
    grid: np.ndarray,
    measures: np.ndarray,
    anchors: int,
    judges: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Return the poses, from the spot's frame to the model, that the judges find best.

    Places that no pose earned are left zero.
    """
    costs = np.full(KEPT_PER_OBJECT, 0.25 * len(judges))
    poses = np.zeros((KEPT_PER_OBJECT, 4, 4))
    frame, worst = grid_frame(grid, measures), 0
    for anchor in range(anchors):
        origin = row_of(surfels, anchor)
        for roll in range(ROLLS):
            x, y, z = _frame(normal_of(surfels, anchor), roll)
            cost = 0.0
            for k in range(len(judges)):
                across = plus(times(x, judges[k, 0]), times(y, judges[k, 1]))
                point = plus(plus(origin, across), times(z, judges[k, 2]))
                nearest = look_up(grid, frame, point)
                offset = minus(point, row_of(surfels, nearest))
                square = dot(offset, normal_of(surfels, nearest)) ** 2 + 0.1 * dot(offset, offset)
                cost += min(square / tolerance**2, 1.0)
                if cost > costs[worst] * min((k + 3.0) / 10.0, 1.0) + 0.2:
                    cost = np.inf
                    break
            if cost < costs[worst]:
                costs[worst], poses[worst, 3, 3] = cost, 1.0
                for axis in range(3):
                    for column, value in enumerate((x[axis], y[axis], np.float64(z[axis]))):
                        poses[worst, axis, column] = value
                    poses[worst, axis, 3] = origin[axis]
                for slot in range(KEPT_PER_OBJECT):
                    worst = slot if costs[slot] > costs[worst] else worst
    return poses
