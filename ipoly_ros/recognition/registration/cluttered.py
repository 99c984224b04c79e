"""ICP of a model with a cluttered scene's oriented points, and a quick count of its support."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.solve import normal_equations, solve_in_place
from ipoly_ros.geometry.vectors import (
    Vector,
    cross,
    dot,
    int64,
    minus,
    moved,
    plus,
    rotated,
    row_of,
    set_column,
    times,
)
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.models.surface import (
    BEHIND,
    SPACING,
    Surface,
    grid_frame,
    look_up,
    normal_of,
)
from ipoly_ros.recognition.registration.residuals import apply_motion

MOST_POINTS = 256
FIRST_GATE = 0.07
"""Points within this share of the model's size are paired in the first step."""

ALIGNED = 0.75
"""The least cosine between the normals of a pair."""

TOO_WIDE = 0.3
GRAZING, OUTLINE = 0.15, 0.45
"""Cosines of incidence: under the first a surfel is not measured, and under the second it may be
on the outline."""

CONFIRMED, SEEN_THROUGH, TAKEN, STANDS_OUT = range(SUPPORT := 4)
"""Columns of `support_of`: three shares of the model's surface, as it faces the sensor, and the
share of its outline that has nothing close beside it. A ghost sunk in a wall has none of that."""


@step
def _partner(surface: Surface, frame: tuple, point: Vector, normal: Vector) -> int:
    """Return a surfel near a point that faces as it does, or -1. At edges, not the nearest."""
    surfels, links, grid, _ = surface
    nearest = int64(look_up(grid, frame, point))
    if dot(normal_of(surfels, nearest), normal) > ALIGNED:
        return nearest
    for slot in range(BEHIND, -1, -1):
        if dot(normal_of(surfels, links[nearest, slot]), normal) > ALIGNED:
            return int64(links[nearest, slot])
    return -1


@kernel
def align_in_clutter(
    arrays: tuple, size: float, points: np.ndarray, poses: np.ndarray, steps: int, gate: float
) -> None:
    """Refine poses from the scene to the model in place, narrowing the pairs' gate to `gate`."""
    surface = Surface(*arrays)
    surfels, frame = surface.surfels, grid_frame(surface.grid, surface.measures)
    near, slack = np.empty(len(points), np.int64), 2.0 * surface.measures[SPACING]
    rows, system = np.empty((7, MOST_POINTS), np.float32), np.empty((7, 7))
    for pose in poses:
        count = 0
        for i in range(len(points)):
            point = moved(pose, row_of(points, i))
            if dot(point, point) < (0.62 * size) ** 2:
                offset = minus(point, row_of(surfels, look_up(surface.grid, frame, point)))
                near[count] = i
                count += dot(offset, offset) < (2.0 * FIRST_GATE * size) ** 2
        for number in range(steps):
            width, paired = max(FIRST_GATE * size * 0.65**number, gate), 0
            for i in near[: count : count // MOST_POINTS + 1]:
                point, normal = moved(pose, row_of(points, i)), rotated(pose, normal_of(points, i))
                partner = _partner(surface, frame, point, normal)
                if partner < 0:
                    continue
                offset, normal = minus(point, row_of(surfels, partner)), normal_of(surfels, partner)
                if dot(offset, offset) < (width + slack) ** 2:
                    weight = 1.0 / (1.0 + (2.0 * dot(offset, normal) / width) ** 2)
                    pull = times(normal, weight)
                    set_column(rows, 0, paired, cross(point, pull))
                    set_column(rows, 3, paired, pull)
                    rows[6, paired] = dot(offset, pull)
                    paired += 1
            normal_equations(rows, paired, system)
            for axis in range(6):
                system[axis, axis] += 0.3 * (size**2 / 9 if axis < 3 else 1.0)
            solve_in_place(system)
            turn = (-system[0, 6], -system[1, 6], -system[2, 6])
            apply_motion(pose, turn, (-system[3, 6], -system[4, 6], -system[5, 6]))


@step
def _pixel_of(point: Vector, lens: tuple, shape: tuple) -> tuple[int, int]:
    """Return a point's row and column, or -1 twice if it is out of view."""
    column = point[0] / point[2] * lens[0] + lens[2] + 0.5
    row = point[1] / point[2] * lens[1] + lens[3] + 0.5
    if point[2] > 0 and 0 <= column < shape[1] and 0 <= row < shape[0]:
        return int(row), int(column)
    return -1, -1


@kernel
def support_of(
    surfels: np.ndarray,
    T_image_model: np.ndarray,
    depth: np.ndarray,
    is_free: np.ndarray,
    is_too_wide: np.ndarray,
    stride: int,
    lens: tuple,
    floor: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Return for each pose how much of the surface is measured on free pixels, is seen through or
    under the floor, and is measured on pixels that something else has taken.

    `is_too_wide` marks, for every `stride` pixels, the smooth surface that is wider than the model.
    That confirms little. Surface that gave no return is left half out of the count.
    """
    shares = np.zeros((len(T_image_model), SUPPORT))
    for k, pose in enumerate(T_image_model):
        total, outline, clear = 1e-9, 1.0, 0.0
        for i in range(len(surfels)):
            point, normal = moved(pose, row_of(surfels, i)), rotated(pose, normal_of(surfels, i))
            if dot(point, (floor[0], floor[1], floor[2])) + floor[3] < -2.0 * tolerance:
                shares[k, SEEN_THROUGH] += 0.5
            facing = -dot(normal, point) / math.sqrt(dot(point, point))
            if abs(facing) < OUTLINE:
                at = _pixel_of(plus(point, times(normal, 1.5 * tolerance)), lens, depth.shape)
                outline += 1
                clear += at[0] >= 0 and not 0 < depth[at] < point[2] + 0.3 * tolerance
            at = _pixel_of(point, lens, depth.shape)
            total += facing * (facing > GRAZING)
            if facing <= GRAZING or at[0] < 0:
                continue
            behind = (depth[at] - point[2]) * facing
            if not depth[at] > 0:
                total -= 0.5 * facing
            elif abs(behind) < tolerance:
                closeness = facing * (1.0 - 0.5 * (behind / tolerance) ** 2)
                closeness *= TOO_WIDE if is_too_wide[at[0] // stride, at[1] // stride] else 1.0
                shares[k, CONFIRMED if is_free[at] else TAKEN] += closeness
            elif behind > 0:
                shares[k, SEEN_THROUGH] += facing
        shares[k] /= total
        shares[k, STANDS_OUT] = clear / outline
    return shares


@kernel
def share_inside(arrays: tuple, points: np.ndarray, pose: np.ndarray, depth: float) -> float:
    """Return the share of points that a pose takes more than `depth` into a model."""
    surface = Surface(*arrays)
    frame, inside = grid_frame(surface.grid, surface.measures), 0
    for i in range(len(points)):
        point = moved(pose, row_of(points, i))
        nearest = look_up(surface.grid, frame, point)
        offset = minus(point, row_of(surface.surfels, nearest))
        under = -dot(offset, normal_of(surface.surfels, nearest))
        inside += under > depth and under * under > 0.5 * dot(offset, offset)
    return inside / len(points)
