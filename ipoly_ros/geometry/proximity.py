"""Exact distances from points to a mesh, through a tree of bounding boxes."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.splits import median_splits
from ipoly_ros.geometry.vectors import Vector, cross, dot, minus, row_of, times
from ipoly_ros.kernels import kernel, step

DEEPEST = 64
"""No tree has more levels than this."""


class BoxTree(NamedTuple):
    """A complete binary tree. Node 1 is the root, and the children of k are 2k and 2k + 1.

    Attributes:
        corners: Of the triangles, (n, 9). Triangle i is node n + i. Some are there twice.
        boxes: Each node's lowest and highest corner, (2n, 6).
    """

    corners: np.ndarray
    boxes: np.ndarray


@lru_cache(maxsize=128)
def box_tree(mesh: Mesh) -> BoxTree:
    """Halve a mesh's triangles along their widest spread, again and again."""
    triangles = mesh.vertices[mesh.triangles]
    levels = (len(triangles) - 1).bit_length()
    leaves = triangles[median_splits(triangles.mean(axis=1), 2**levels)[-1].ravel()]
    nodes = [leaves.reshape(2**level, -1, 3) for level in (0, *range(levels + 1))]
    boxes = np.vstack([np.hstack([each.min(axis=1), each.max(axis=1)]) for each in nodes])
    return BoxTree(leaves.reshape(-1, 9), boxes)


def distances_to_mesh(mesh: Mesh, points: np.ndarray) -> np.ndarray:
    """Return the distance from each point (n, 3) to the nearest point of any triangle."""
    return _nearest(box_tree(mesh), np.array(points, float, order="C"), 0.0)[1]


def nearest_triangles(mesh: Mesh, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners (n, 3, 3) of the triangle nearest to each point, and its distance."""
    tree = box_tree(mesh)
    numbers, distances = _nearest(tree, np.array(points, float, order="C"), 0.0)
    return tree.corners[numbers].reshape(-1, 3, 3), distances


def are_within(mesh: Mesh, points: np.ndarray, reach: float) -> np.ndarray:
    """Return which points lie within a distance of the mesh. Neighbours in a row save time."""
    return _nearest(box_tree(mesh), np.array(points, float, order="C"), reach)[1] <= reach


@step
def triangle_of(corners: np.ndarray, index: int) -> tuple[Vector, Vector, Vector]:
    """Return the corners of one of a tree's triangles."""
    return (
        (corners[index, 0], corners[index, 1], corners[index, 2]),
        (corners[index, 3], corners[index, 4], corners[index, 5]),
        (corners[index, 6], corners[index, 7], corners[index, 8]),
    )


@step
def _squared_to_edge(offset: Vector, edge: Vector) -> float:
    share = min(max(dot(offset, edge) / max(dot(edge, edge), 1e-300), 0.0), 1.0)
    rest = minus(offset, times(edge, share))
    return dot(rest, rest)


@kernel
def squared_to_triangle(corners: np.ndarray, index: int, point: Vector) -> float:
    """Return the squared distance from a point to a triangle, which may have no area."""
    a, b, c = triangle_of(corners, index)
    ab, bc, ca = minus(b, a), minus(c, b), minus(a, c)
    from_a, from_b, from_c = minus(point, a), minus(point, b), minus(point, c)
    normal = cross(ab, bc)
    if (
        dot(cross(ab, from_a), normal) > 0
        and dot(cross(bc, from_b), normal) > 0
        and dot(cross(ca, from_c), normal) > 0
        and dot(normal, normal) > 1e-20 * dot(ab, ab) * dot(bc, bc)
    ):
        return dot(from_a, normal) ** 2 / dot(normal, normal)
    return min(
        _squared_to_edge(from_a, ab), _squared_to_edge(from_b, bc), _squared_to_edge(from_c, ca)
    )


@step
def _squared_to_box(boxes: np.ndarray, node: int, point: Vector) -> float:
    x = max(boxes[node, 0] - point[0], point[0] - boxes[node, 3], 0.0)
    y = max(boxes[node, 1] - point[1], point[1] - boxes[node, 4], 0.0)
    z = max(boxes[node, 2] - point[2], point[2] - boxes[node, 5], 0.0)
    return x * x + y * y + z * z


@kernel
def nearest_triangle(tree: BoxTree, point: Vector, guess: int) -> tuple[int, float]:
    """Return the triangle nearest to a point, and its distance. A good guess saves time."""
    corners, boxes = tree
    best, least = guess, squared_to_triangle(corners, guess, point)
    waiting, count = np.ones(DEEPEST, np.int64), 1
    while count:
        count -= 1
        node = waiting[count]
        if _squared_to_box(boxes, node, point) >= least:
            continue
        if node < len(corners):
            left, right = 2 * node, 2 * node + 1
            if _squared_to_box(boxes, left, point) < _squared_to_box(boxes, right, point):
                left, right = right, left
            waiting[count], waiting[count + 1] = left, right
            count += 2
            continue
        squared = squared_to_triangle(corners, node - len(corners), point)
        if squared < least:
            best, least = node - len(corners), squared
    return best, math.sqrt(least)


@kernel
def _nearest(tree: BoxTree, points: np.ndarray, enough: float) -> tuple[np.ndarray, np.ndarray]:
    """The last point's triangle serves for the next too, if that is near `enough` to it."""
    numbers, distances = np.empty(len(points), np.int64), np.empty(len(points))
    nearest = len(tree.corners) - 1
    for index in range(len(points)):
        point = row_of(points, index)
        distances[index] = math.sqrt(squared_to_triangle(tree.corners, nearest, point))
        if distances[index] > enough:
            nearest, distances[index] = nearest_triangle(tree, point, nearest)
        numbers[index] = nearest
    return numbers, distances
