"""Which pieces of surface a sensor would measure from each of many poses."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.geometry.sensor import SensorModel
from ipoly_ros.geometry.vectors import (
    Vector,
    cross,
    dot,
    float32,
    length,
    minus,
    row_of,
    single,
    unit,
)
from ipoly_ros.kernels import kernel, step

NORMAL, SPACING = 3, 6
"""Rows of a table of patches, after those of the point."""
COLUMN, ROW, RANGE, COSINE = range(4)
"""Rows of a table of patches as one eye sees them."""
BUFFER = 64
"""The most cells on a side of the depth buffer that finds occlusions."""


def visibility(
    sensor: SensorModel,
    poses: np.ndarray,
    targets: Sequence[Patches],
    bodies: Sequence[Patches],
    fringe: float = 0.0,
) -> np.ndarray:
    """Return the cosine of incidence (poses, targets), or 0 where nothing is measured.

    A target is hidden by any of the bodies, its own among them. `fringe` (rad) widens the limit on
    incidence.
    """
    sums = [np.ones(len(body)) @ body.points for body in bodies]
    origin = np.sum(sums, axis=0) / sum(map(len, bodies))
    wanted, blocking = _columns(targets, origin), _columns(bodies, origin)
    eyes = np.hstack([poses[:, :3, 3] - origin, poses[:, :3, 2]])
    radius = float(np.sqrt((blocking[:3] ** 2).sum(axis=0).max()))
    cell = max(0.8 * min(body.spacing for body in bodies), 2.4 * radius / BUFFER)
    limits = (
        math.cos(sensor.half_angle),
        math.cos(min(sensor.max_incidence + fringe, 1.55)),
        float(sensor.min_range),
        float(sensor.max_range),
    )
    return _visibility(eyes, wanted, blocking, limits, 1.2 * radius, cell)


def _columns(sets: Sequence[Patches], origin: np.ndarray) -> np.ndarray:
    """Return a column for each patch: its point, its normal and its spacing."""
    columns, start = np.empty((7, sum(map(len, sets))), np.float32), 0
    for each in sets:
        own = columns[:, start : (start := start + len(each))]
        own[:3], own[3:6], own[6] = each.points.T - origin[:, None], each.normals.T, each.spacing
    return columns


@step
def _project(patches: np.ndarray, eye: Vector, cell: float, side: int, seen: np.ndarray) -> None:
    """Write each patch's column, row, range and cosine of incidence, looking at the origin."""
    back = unit(eye)
    right = unit(cross(back, (0.6, 0.0, 0.8) if abs(back[1]) > 0.5 else (0.0, 1.0, 0.0)))
    toward, across, up = single(back), single(right), single(cross(back, right))
    at, focal, middle = single(eye), float32(length(eye) / cell), float32(side / 2)
    for i in range(patches.shape[1]):
        ray = minus(at, (patches[0, i], patches[1, i], patches[2, i]))
        zoom = focal / max(dot(ray, toward), float32(1e-6))
        distance = np.sqrt(dot(ray, ray))
        seen[COLUMN, i] = dot(ray, across) * zoom + middle
        seen[ROW, i] = dot(ray, up) * zoom + middle
        seen[RANGE, i] = distance
        seen[COSINE, i] = dot(ray, (patches[3, i], patches[4, i], patches[5, i])) / distance


@step
def _splat(
    bodies: np.ndarray, seen: np.ndarray, focal: float, side: int, nearest: np.ndarray
) -> None:
    """Keep in each cell the nearest patch that faces the eye, as range bits over its index."""
    for i in range(side * side):
        nearest[i] = 1 << 62
    for i in range(bodies.shape[1]):
        if seen[COSINE, i] > 0 and 0 <= seen[COLUMN, i] < side and 0 <= seen[ROW, i] < side:
            width = min(max(int(1.3 * bodies[SPACING, i] * focal / seen[RANGE, i] + 0.8), 2), side)
            left = max(int(seen[COLUMN, i] - width / 2 + 0.5), 0)
            top = max(int(seen[ROW, i] - width / 2 + 0.5), 0)
            key = (int(seen[RANGE, i] * 1e5) << 24) + i
            for row in range(top, min(top + width, side)):
                for column in range(left, min(left + width, side)):
                    place = np.uint64(row * side + column)
                    nearest[place] = min(nearest[place], key)


@step
def _hides(bodies: np.ndarray, body: int, targets: np.ndarray, target: int, lead: float) -> bool:
    """A patch hides a target if it is clearly nearer, and above the target's tangent plane."""
    height = 0.0
    for axis in range(3):
        height += (bodies[axis, body] - targets[axis, target]) * targets[NORMAL + axis, target]
    return lead > 1.5 * bodies[SPACING, body] and height > 0.75 * bodies[SPACING, body]


@kernel
def _visibility(
    eyes: np.ndarray,
    targets: np.ndarray,
    bodies: np.ndarray,
    limits: tuple,
    radius: float,
    cell: float,
) -> np.ndarray:
    cone, grazing, near, far = limits
    side = int(2 * radius / cell) + 1
    quality = np.zeros((len(eyes), targets.shape[1]), np.float32)
    wanted = np.empty((4, targets.shape[1]), np.float32)
    blocking = np.empty((4, bodies.shape[1]), np.float32)
    nearest = np.empty(side * side, np.int64)
    for view in range(len(eyes)):
        eye, axis = row_of(eyes, view), (eyes[view, 3], eyes[view, 4], eyes[view, 5])
        _project(targets, eye, cell, side, wanted)
        drawn = False
        for i in range(targets.shape[1]):
            if wanted[COSINE, i] < grazing or not near <= wanted[RANGE, i] <= far:
                continue
            ray = minus((targets[0, i], targets[1, i], targets[2, i]), eye)
            if dot(ray, axis) < cone * wanted[RANGE, i]:
                continue
            if not drawn:
                _project(bodies, eye, cell, side, blocking)
                _splat(bodies, blocking, length(eye) / cell, side, nearest)
                drawn = True
            if 0 <= wanted[COLUMN, i] < side and 0 <= wanted[ROW, i] < side:
                key = nearest[int(wanted[ROW, i]) * side + int(wanted[COLUMN, i])]
                lead = wanted[RANGE, i] - (key >> 24) * 1e-5
                if lead > 0 and _hides(bodies, key & 0xFFFFFF, targets, i, lead):
                    continue
            quality[view, i] = wanted[COSINE, i]
    return quality
