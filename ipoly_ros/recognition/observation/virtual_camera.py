"""A camera at the sensor that faces the object, and averages its points in a few hundred cells."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.vectors import cross, length, minus, rotated, row_of, set_row, unit
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.observation.free_space import CELL, LEFT, TOP

CELLS_ON_OBJECT = 600
MOST_CELLS_ACROSS = 100
STRAY = 5.0
"""A point this many median distances from the median point is not of the object."""

COUNT, ORDER, PLACE = 3, 4, 5
"""Columns after a cell's mean point: how many points it holds, its rank in an order of which
every prefix is spread evenly, and its place in the flattened image."""


@step
def _middle(values: np.ndarray) -> float:
    """Return the median of a few values."""
    for candidate in values:
        below = equal = 0
        for value in values:
            below += value < candidate
            equal += value == candidate
        if below <= len(values) // 2 < below + equal:
            return candidate
    return math.nan


@kernel
def face(points: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the virtual camera's rotation, its distance, and x / z, y / z and z (3, n)."""
    sample = np.empty((4, min(len(points), 127)))
    for k in range(sample.shape[1]):
        i = int((k * 0.6180339887) % 1.0 * len(points))
        sample[0, k], sample[1, k], sample[2, k] = row_of(points, i)
    centre = (_middle(sample[0]), _middle(sample[1]), _middle(sample[2]))
    for k in range(sample.shape[1]):
        sample[3, k] = length(minus((sample[0, k], sample[1, k], sample[2, k]), centre))
    reach = STRAY * _middle(sample[3])
    forward = unit(centre)
    right = unit(cross((0.0, 1.0, 0.0) if abs(forward[1]) < 0.9 else (1.0, 0.0, 0.0), forward))
    rotation = np.empty((3, 3))
    set_row(rotation, 0, right)
    set_row(rotation, 1, cross(forward, right))
    set_row(rotation, 2, forward)
    rays = np.empty((3, len(points)), np.float32)
    count = 0
    for i in range(len(points)):
        x, y, z = rotated(rotation, row_of(points, i))
        if length(minus(row_of(points, i), centre)) < reach and 3.0 * z > max(abs(x), abs(y)):
            rays[0, count], rays[1, count], rays[2, count] = x / z, y / z, z
            count += 1
    return rotation, length(centre), rays[:, :count].copy()


@kernel
def _covered_area(rays: np.ndarray, left: float, top: float, cell: float, side: int) -> float:
    """Return the area of the occupied cells, where those on the outline count as half full."""
    occupied = np.zeros((side + 3, side + 3), np.bool_)
    for i in range(rays.shape[1]):
        occupied[int((rays[1, i] - top) / cell) + 1, int((rays[0, i] - left) / cell) + 1] = True
    count = 0.0
    for row in range(1, side + 2):
        for column in range(1, side + 2):
            if occupied[row, column]:
                across = occupied[row, column - 1] and occupied[row, column + 1]
                down = occupied[row - 1, column] and occupied[row + 1, column]
                count += 1.0 if across and down else 0.55
    return count * cell * cell


def lay_out(rays: np.ndarray) -> tuple[np.ndarray, tuple[int, int], float]:
    """Return the image's window and shape, and the spacing of the rays."""
    (left, top), (right, bottom) = rays[:2].min(axis=1).tolist(), rays[:2].max(axis=1).tolist()
    span = max(right - left, bottom - top, 1e-7)
    cell = span / 12
    for _ in range(3):
        area = _covered_area(rays, left, top, cell, int(span / cell) + 1)
        spacing = math.sqrt(area / rays.shape[1])
        cell = max(math.sqrt(area / CELLS_ON_OBJECT), 1.5 * spacing, span / MOST_CELLS_ACROSS)
    margin = 0.5 * span + 2 * cell
    shape = int((bottom - top + 2 * margin) / cell), int((right - left + 2 * margin) / cell)
    return np.array([left - margin, top - margin, cell]), shape, spacing


@kernel
def average(
    rays: np.ndarray, window: np.ndarray, shape: tuple, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's least depth, and rows of mean point, count, place in the order and cell.

    Where a cell spans a jump in depth, the side with more points is averaged.
    """
    nearest = np.full(shape, np.inf, np.float32)
    slots = np.full(shape, -1, np.int32)
    slot_of = np.empty(rays.shape[1], np.int32)
    cells = np.empty((rays.shape[1], 6))
    leader, lead = np.empty(rays.shape[1]), np.zeros(rays.shape[1], np.int32)
    count = 0
    for i in range(rays.shape[1]):
        row = int((rays[1, i] - window[TOP]) / window[CELL])
        column = int((rays[0, i] - window[LEFT]) / window[CELL])
        nearest[row, column] = min(nearest[row, column], rays[2, i])
        if slots[row, column] < 0:
            slots[row, column] = count
            set_row(cells, count, (0.0, 0.0, 0.0))
            cells[count, COUNT], cells[count, ORDER] = (
                0.0,
                (0.7548776662 * column + 0.569840291 * row) % 1,
            )
            cells[count, PLACE] = row * shape[1] + column
            count += 1
        slot = slot_of[i] = slots[row, column]
        if lead[slot] == 0:
            leader[slot] = rays[2, i]
        lead[slot] += 1 if abs(rays[2, i] - leader[slot]) <= tolerance else -1
    for i in range(rays.shape[1]):
        slot, z = slot_of[i], rays[2, i]
        if abs(z - leader[slot]) <= tolerance:
            for axis, value in enumerate((rays[0, i] * z, rays[1, i] * z, z, np.float32(1.0))):
                cells[slot, axis] += value
    for slot in range(count):
        for axis in range(3):
            cells[slot, axis] /= cells[slot, COUNT]
    return nearest, cells[:count]
