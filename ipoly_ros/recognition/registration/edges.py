"""Pairing a model's occluding edges with the measured ones.

Edges hold the motions that faces leave loose: a plate's slide, and a flange's turn.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.vectors import (
    Vector,
    cross,
    dot,
    length,
    minus,
    moved,
    plus,
    rotated,
    row_of,
    times,
    unit,
)
from ipoly_ros.kernels import kernel, step

MOST_PAIRS = 1500
REACH = 4
"""A measured edge is sought this many pixels to either side of the model's."""

LEAST_FACING = 0.35
"""A sensor may lose a face whose cosine of incidence is less, and with it the face's edge."""


@step
def _off_plane(depth: np.ndarray, lens: tuple, face: tuple, column: int, row: int) -> tuple:
    """Return how far a pixel's depth is beyond a plane (NaN if it has none), and the plane's."""
    normal, offset = face
    expected = offset / dot(normal, ((column - lens[2]) / lens[0], (row - lens[3]) / lens[1], 1.0))
    if not (0 <= column < depth.shape[1] and 0 <= row < depth.shape[0]):
        return -np.inf, expected
    return depth[row, column] - expected if depth[row, column] > 0 else np.nan, expected


@step
def _measured_edge(
    depth: np.ndarray, lens: tuple, point: Vector, outward: Vector, face: tuple, margin: float
) -> Vector:
    """Walk outwards along a row or a column to where the face ends, with nothing in front.

    Returns a point with no depth if there is no such place nearby.
    """
    column = math.floor(point[0] / point[2] * lens[0] + lens[2] + 0.5)
    row = math.floor(point[1] / point[2] * lens[1] + lens[3] + 0.5)
    along_row = abs(outward[0]) > abs(outward[1])
    across = (1 if outward[0] > 0 else -1) if along_row else 0
    down = 0 if along_row else (1 if outward[1] > 0 else -1)
    run, last = 0, 0.0
    for k in range(-REACH - 1, REACH + 2):
        beyond, expected = _off_plane(depth, lens, face, column + k * across, row + k * down)
        if abs(beyond) < margin:
            run, last = run + 1, expected
            continue
        if run >= 2:
            further = _off_plane(depth, lens, face, column + (k + 1) * across, row + (k + 1) * down)
            if not (beyond < 0 or further[0] < 1.5 * margin):
                ray = (
                    (column + (k - 0.5) * across - lens[2]) / lens[0],
                    (row + (k - 0.5) * down - lens[3]) / lens[1],
                    1.0,
                )
                return times(ray, last)
        run = 0
    return 0.0, 0.0, 0.0


@kernel
def edge_pairs(
    creases: np.ndarray,
    T_image_model: np.ndarray,
    depth: np.ndarray,
    lens: tuple,
    margin: float,
    spacing: float,
) -> np.ndarray:
    """Return rows of a measured point, and the plane through the eye and its edge of the model.

    Both are in the image's frame. A plane (a, b, c) has its unit normal outwards.
    """
    pairs, count, travelled = np.empty((MOST_PAIRS, 6)), 0, 0.0
    for crease in creases:
        start, end = (
            moved(T_image_model, row_of(crease, 0)),
            moved(T_image_model, row_of(crease, 1)),
        )
        outward, sight = unit(cross(start, end)), unit(plus(start, end))
        first = rotated(T_image_model, row_of(crease, 2))
        second = rotated(T_image_model, row_of(crease, 3))
        sides = dot(first, outward), dot(second, outward)
        if sides[0] * sides[1] <= 0 or min(start[2], end[2]) <= 0:
            continue
        outward = times(outward, -1.0 if sides[0] > 0 else 1.0)
        along = minus(end, start)
        away = cross(unit(along), outward)
        away = times(away, 1.0 if dot(away, sight) > 0 else -1.0)
        nearer = dot(first, away) / abs(sides[0]) < dot(second, away) / abs(sides[1])
        normal = unit(cross(along, first if nearer else second))
        if abs(dot(normal, sight)) < LEAST_FACING:
            continue
        face, span = (normal, dot(normal, start)), length(along)
        while travelled < span and count < MOST_PAIRS:
            point = plus(start, times(along, travelled / span))
            point = _measured_edge(depth, lens, point, outward, face, margin)
            if point[2] > 0:
                for axis in range(3):
                    pairs[count, axis], pairs[count, 3 + axis] = point[axis], outward[axis]
                count += 1
            travelled += spacing
        travelled = max(travelled - span, 0.0)
    return pairs[:count]
