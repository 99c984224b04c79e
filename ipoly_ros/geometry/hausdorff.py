"""The farthest that one surface strays from another, by branch and bound.

The distance to one triangle is convex, so over a convex piece of surface it peaks at a corner.
That bounds the piece's distance to the whole mesh from above, and any point's own distance bounds
the answer from below. Pieces are cut until the two bounds meet, so no feature is too small.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.proximity import (
    BoxTree,
    box_tree,
    nearest_triangle,
    squared_to_triangle,
    triangle_of,
)
from ipoly_ros.geometry.vectors import Vector, cross, dot, minus, plus, row_of, set_row, times, unit
from ipoly_ros.kernels import kernel, step


def farthest_from(
    target: Mesh, source: Mesh, tolerance: float, at_least: float = 0.0, enough: float = np.inf
) -> float:
    """Return the largest distance from a point of `source` to `target`, or `at_least` if more.

    The answer is too small by at most `tolerance`. The search ends at any distance past `enough`.
    """
    shuffled = np.random.default_rng(0).permutation(len(source.triangles))
    triangles = source.vertices[source.triangles[shuffled]]
    return _farthest(box_tree(target), triangles, float(tolerance), float(at_least), float(enough))


@kernel
def _farthest(
    tree: BoxTree, triangles: np.ndarray, tolerance: float, farthest: float, enough: float
) -> float:
    pieces = [(triangles[index], 0) for index in range(len(triangles))]
    while pieces and farthest <= enough:
        piece, guess = pieces.pop()
        nearest, distance = nearest_triangle(tree, _middle(piece), guess)
        farthest = max(farthest, distance)
        corner, bound = _worst_corner(piece, tree.corners, nearest)
        if bound > farthest + tolerance:
            farthest = max(farthest, nearest_triangle(tree, corner, nearest)[1])
        if bound > farthest + tolerance:
            normal, offset = _cutting_plane(piece, tree.corners, nearest, tolerance)
            pieces.append((_clipped(piece, normal, offset), nearest))
            pieces.append((_clipped(piece, times(normal, -1.0), -offset), nearest))
    return farthest


@step
def _middle(piece: np.ndarray) -> Vector:
    total = (0.0, 0.0, 0.0)
    for index in range(len(piece)):
        total = plus(total, row_of(piece, index))
    return times(total, 1.0 / len(piece))


@step
def _worst_corner(piece: np.ndarray, corners: np.ndarray, triangle: int) -> tuple[Vector, float]:
    """Return the corner of a piece that is farthest from a triangle, and its distance."""
    worst, most = 0, 0.0
    for index in range(len(piece)):
        squared = squared_to_triangle(corners, triangle, row_of(piece, index))
        if squared > most:
            worst, most = index, squared
    return row_of(piece, worst), math.sqrt(most)


@step
def _span(piece: np.ndarray, direction: Vector) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for index in range(len(piece)):
        along = dot(row_of(piece, index), direction)
        low, high = min(low, along), max(high, along)
    return low, high


@kernel
def _cutting_plane(
    piece: np.ndarray, corners: np.ndarray, triangle: int, tolerance: float
) -> tuple[Vector, float]:
    """Cut where a piece overhangs its nearest triangle, or else across its longest chord.

    Halving alone would follow every edge of a flat face down to the tolerance.
    """
    points = triangle_of(corners, triangle)
    normal = cross(minus(points[1], points[0]), minus(points[2], points[1]))
    for side in range(3):
        outward = unit(cross(minus(points[(side + 1) % 3], points[side]), normal))
        low, high = _span(piece, outward)
        edge = dot(points[side], outward)
        if low + tolerance / 4 < edge < high - tolerance / 4:
            return outward, edge
    longest = (0.0, 0.0, 0.0)
    for first in range(len(piece)):
        for second in range(first):
            chord = minus(row_of(piece, first), row_of(piece, second))
            if dot(chord, chord) > dot(longest, longest):
                longest = chord
    low, high = _span(piece, longest)
    return longest, (low + high) / 2


@kernel
def _clipped(piece: np.ndarray, normal: Vector, offset: float) -> np.ndarray:
    """Return the part of a convex polygon that lies below a plane."""
    kept, count = np.empty((2 * len(piece), 3)), 0
    for index in range(len(piece)):
        start, end = row_of(piece, index - 1), row_of(piece, index)
        before, after = dot(start, normal) - offset, dot(end, normal) - offset
        if (before <= 0) != (after <= 0):
            set_row(kept, count, plus(start, times(minus(end, start), before / (before - after))))
            count += 1
        if after <= 0:
            set_row(kept, count, end)
            count += 1
    return kept[:count]
