"""How a posed model disagrees with a view, as the rows of a least-squares problem.

The pose maps the data to the model. Each column of the scratch table is one residual: its
derivative by a small motion of the data in the model's frame (a rotation about the model's
centre, then a translation), and its value in metres. The work is split into short loops over
single-precision lines of one table of fixed shape, which the compiler turns into vector code.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.vectors import (
    Vector,
    column_of,
    cross,
    dot,
    float32,
    minus,
    plus,
    row_of,
    set_column,
    single,
    times,
    uint32,
)
from ipoly_ros.kernels import step
from ipoly_ros.recognition.models.surface import (
    BEHIND,
    CELL,
    SPACING,
    Surface,
    grid_frame,
    look_up,
    normal_of,
    walk_closer,
)
from ipoly_ros.recognition.observation import free_space

TURN, SHIFT, RESIDUAL, WEIGHT = 0, 3, 6, 7
DATA, DATA_WEIGHT, MOVED, SURFEL, NORMAL = 8, 11, 12, 15, 18
SAMPLE, SAMPLE_NORMAL, SEEN_AT, FACING, SUNK = 21, 24, 27, 30, 31
"""Lines of the scratch table. Vectors take three."""

MOST_POINTS, MOST_SAMPLES = 1000, 800
TABLE = (32, MOST_POINTS + MOST_SAMPLES + 8)

ZERO, ONE = float32(0.0), float32(1.0)


@step
def single_pose(pose: np.ndarray) -> tuple:
    rows = single(row_of(pose, 0)), single(row_of(pose, 1)), single(row_of(pose, 2))
    return rows, single((pose[0, 3], pose[1, 3], pose[2, 3]))


@step
def _turned(rows: tuple, a: Vector) -> Vector:
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@step
def turned_back(rows: tuple, a: Vector) -> Vector:
    return plus(plus(times(rows[0], a[0]), times(rows[1], a[1])), times(rows[2], a[2]))


@step
def in_view(
    point: Vector, rows: tuple, shift: Vector, window: np.ndarray, distance: float
) -> tuple[Vector, Vector]:
    """Return a point of the model in the data frame, and its column, row and depth."""
    x, y, z = seen = turned_back(rows, minus(point, shift))
    left, top, per_cell = single((window[0], window[1], 1.0 / window[free_space.CELL]))
    z = max(z + float32(distance), float32(1e-6))
    return seen, ((x / z - left) * per_cell, (y / z - top) * per_cell, z)


@step
def _write(table: np.ndarray, at: int, point: Vector, direction: Vector, residual: float) -> None:
    set_column(table, TURN, at, cross(point, direction))
    set_column(table, SHIFT, at, direction)
    table[RESIDUAL, at] = residual


@step
def load(table: np.ndarray, points: np.ndarray, surfels: np.ndarray) -> None:
    """Put the data's points, and the surfels to test against free space, into the table."""
    for i in range(len(points)):
        set_column(table, DATA, i, row_of(points, i))
        table[DATA_WEIGHT, i] = points[i, 3]
    for i in range(len(surfels)):
        set_column(table, SAMPLE, i, row_of(surfels, i))
        set_column(table, SAMPLE_NORMAL, i, normal_of(surfels, i))


@step
def _match(
    surface: Surface, table: np.ndarray, nearest: np.ndarray, eye: Vector, sided: bool, exact: bool
) -> None:
    """Find the surfel of each moved point: the nearest that faces the eye, if `sided`."""
    surfels, links, grid, measures = surface
    frame = grid_frame(grid, measures)
    for i in range(len(nearest)):
        nearest[i] = look_up(grid, frame, column_of(table, MOVED, i))
    for i in range(len(nearest) if sided else 0):
        ray = minus(column_of(table, MOVED, i), eye)
        away = dot(normal_of(surfels, nearest[i]), ray)
        behind = links[nearest[i], BEHIND]
        nearest[i] = behind if away * abs(away) > float32(0.0025) * dot(ray, ray) else nearest[i]
    for i in range(len(nearest) if exact else 0):
        nearest[i] = walk_closer(surfels, links, nearest[i], column_of(table, MOVED, i))
    for i in range(len(nearest)):
        set_column(table, SURFEL, i, row_of(surfels, nearest[i]))
        set_column(table, NORMAL, i, normal_of(surfels, nearest[i]))


@step
def surface_residuals(
    surface: Surface,
    table: np.ndarray,
    nearest: np.ndarray,
    pose: np.ndarray,
    distance: float,
    exact: bool,
) -> None:
    """Write each point's distance to the disc of its surfel.

    The sensor is `distance` behind the data's origin; at 0 there is none, and any side serves.
    """
    rows, shift = single_pose(pose)
    for i in range(len(nearest)):
        set_column(table, MOVED, i, plus(_turned(rows, column_of(table, DATA, i)), shift))
    eye = plus(_turned(rows, single((0.0, 0.0, -distance))), shift)
    _match(surface, table, nearest, eye, distance > 0, exact)
    reach = float32(surface.measures[SPACING] + (0.3 if exact else 0.7) * surface.measures[CELL])
    for i in range(len(nearest)):
        point, normal = column_of(table, MOVED, i), column_of(table, NORMAL, i)
        offset = minus(point, column_of(table, SURFEL, i))
        above = dot(offset, normal)
        above = math.copysign(abs(above) + float32(1e-9), above)
        beside = minus(offset, times(normal, above))
        beyond = max(ONE - reach / math.sqrt(dot(beside, beside)), ZERO)
        offset = plus(times(normal, above), times(beside, beyond))
        residual = math.sqrt(dot(offset, offset))
        _write(table, i, point, times(offset, ONE / residual), residual)


@step
def _project_samples(table: np.ndarray, samples: int, sight: tuple, pose: np.ndarray) -> None:
    """Find each sample's cell and depth, how squarely it faces the sensor, and its depth under
    the support."""
    _, window, distance, support, _, _ = sight
    rows, shift = single_pose(pose)
    up, height = single((support[0], support[1], support[2])), float32(support[3])
    for i in range(samples):
        point, place = in_view(column_of(table, SAMPLE, i), rows, shift, window, distance)
        table[SUNK, i] = -(dot(up, point) + height)
        normal = turned_back(rows, column_of(table, SAMPLE_NORMAL, i))
        table[FACING, i] = -dot(normal, (point[0], point[1], place[2])) / place[2]
        set_column(table, SEEN_AT, i, place)


@step
def free_space_residuals(
    table: np.ndarray,
    samples: int,
    chosen: np.ndarray,
    sight: tuple,
    pose: np.ndarray,
    slack: float,
    first: int,
) -> tuple[int, float, float, float]:
    """Write a residual for each sample that lies where the sensor saw through.

    Returns:
        The end of the residuals, then three shares of the model's area, as the sensor faces it:
        in free space or under the support, over invalid pixels, and behind other things.
    """
    image, window, distance, support, blur, _ = sight
    _project_samples(table, samples, sight, pose)
    soft = 0.5 * window[free_space.CELL] * distance + slack + blur
    count = 0
    for i in range(samples):
        chosen[count] = i
        count += (table[FACING, i] > -0.1) | (table[SUNK, i] > 2.0 * soft)
    end, violated, missing, hidden = first, 0.0, 0.0, 0.0
    for k in range(count):
        i = chosen[k]
        share, excess = 0.25, table[SUNK, i] - 2.0 * soft
        push = (support[0], support[1], support[2])
        if excess <= 0:
            share = max(table[FACING, i], 0.2)
            column, row, z = column_of(table, SEEN_AT, i)
            if not (0 <= column < image.shape[1] and 0 <= row < image.shape[0]):
                missing += share
                continue
            at_row, at_column = uint32(row), uint32(column)
            clear, across, down = row_of(image[at_row], at_column)
            excess, push = clear - z - 2.0 * slack - blur, (0.0, 0.0, 1.0)
            beside = across * across + down * down > 2.5
            missing += share * (beside & (clear == 0))
            hidden += share * (beside & (clear != 0) & (excess <= 0))
            if excess > 0 and (across != 0 or down != 0):
                toward = (across + at_column + 0.5 - column, down + at_row + 0.5 - row, 0.0)
                cells_out = math.sqrt(dot(toward, toward))
                outside = (cells_out - 0.5) * z * window[free_space.CELL] - blur
                if outside < excess:
                    excess, push = outside, times(toward, 1.0 / cells_out)
        if excess > 0:
            violated += share * excess * excess / (excess * excess + soft * soft)
            direction = _turned(single_pose(pose)[0], single(push))
            _write(table, end, column_of(table, SAMPLE, i), direction, excess)
            end += 1
    return end, violated / samples, missing / samples, hidden / samples


@step
def raise_buried(
    table: np.ndarray, count: int, surfels: np.ndarray, sight: tuple, pose: np.ndarray, slack: float
) -> None:
    """Give each point that the model would hide a residual of at least its depth in the model.

    The nearest surfel is no measure of that: the floor under a stud is near the floor round it.
    """
    _, window, distance, _, blur, cells = sight
    rows, shift = single_pose(pose)
    for i in range(len(surfels)):
        point, (column, row, z) = in_view(row_of(surfels, i), rows, shift, window, distance)
        if not (0 <= column < cells.shape[1] and 0 <= row < cells.shape[0]):
            continue
        in_front = cells[uint32(row), uint32(column), free_space.NEAREST] - z
        if blur < in_front < np.inf:
            normal = turned_back(rows, normal_of(surfels, i))
            facing = -dot(normal, (point[0], point[1], z)) / z
            at = int(cells[uint32(row), uint32(column), free_space.POINT])
            if facing > 0.3 and at < count:
                under = dot(normal, minus(point, column_of(table, DATA, at)))
                depth = min(under, in_front * facing) - blur
                if depth > table[RESIDUAL, at] + slack:
                    table[RESIDUAL, at] = depth


@step
def apply_motion(pose: np.ndarray, turn: Vector, shift: Vector) -> None:
    """Move the data in the model's frame, turning by the Cayley map of `turn`."""
    factor = 1.0 / (1.0 + 0.25 * dot(turn, turn))
    for column in range(4):
        before = column_of(pose, 0, column)
        swing = cross(turn, before)
        after = plus(before, times(plus(swing, times(cross(turn, swing), 0.5)), factor))
        set_column(pose, 0, column, after)
    set_column(pose, 0, 3, plus(column_of(pose, 0, 3), shift))
