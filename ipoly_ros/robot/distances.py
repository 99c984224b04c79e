"""Distances from an arm's trees of balls to boxes, to points and to each other.

A search has two `limits`: it ends early with any distance under the first, and looks for none over
the second, which it returns if it finds none.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.vectors import Vector, length, minus, moved, row_of, set_row
from ipoly_ros.kernels import kernel, step
from ipoly_ros.robot.chain import place_frames

CELL, OBJECTS, ITSELF = range(3)
"""The order of the three distances: to the table or a wall, to what was seen, and between links."""
_DEEPEST = 64


class Body(NamedTuple):
    """An arm, as kernels take it.

    Attributes:
        origins: As in `Chain`.
        sliding: As in `Chain`.
        trees: Balls (n, nodes, 4), each tree in its own frame. Node 1 is its root.
        owners: The frame of each tree.
        pairs: The trees (m, 2) that must not meet.
        exempt: Which trees may be near the table, the walls and the objects.
    """

    origins: np.ndarray
    sliding: np.ndarray
    trees: np.ndarray
    owners: np.ndarray
    pairs: np.ndarray
    exempt: np.ndarray


@step
def _box_distance(point: Vector, boxes: np.ndarray, box: int) -> float:
    """Return the distance to a box, negative inside it."""
    outside, deepest = 0.0, -np.inf
    for axis in range(3):
        beyond = max(boxes[box, 0, axis] - point[axis], point[axis] - boxes[box, 1, axis])
        outside += max(beyond, 0.0) ** 2
        deepest = max(deepest, beyond)
    return np.sqrt(outside) + min(deepest, 0.0)


@step
def _centre(frames: np.ndarray, frame: int, trees: np.ndarray, tree: int, node: int) -> Vector:
    return moved(frames[frame], (trees[tree, node, 0], trees[tree, node, 1], trees[tree, node, 2]))


@step
def _is_leaf(trees: np.ndarray, tree: int, node: int) -> bool:
    return 2 * node >= trees.shape[1] or trees[tree, 2 * node, 3] < 0


@step
def _next_node(node: int) -> int:
    """Return the node after a whole subtree, depth first, or 1 when there is none."""
    while node & 1 and node > 1:
        node >>= 1
    return node + (node > 1)


@step
def _to_box(
    pose: np.ndarray, tree: np.ndarray, boxes: np.ndarray, box: int, side: float, limits: tuple
) -> float:
    """Return a tree's distance to a box from outside (`side` 1), or to its walls from inside."""
    enough, least = limits
    node = 1
    while True:
        gap = side * _box_distance(moved(pose, row_of(tree, node)), boxes, box) - tree[node, 3]
        if gap < least:
            if 2 * node < len(tree) and tree[2 * node, 3] > 0:
                node *= 2
                continue
            least = gap
        node = _next_node(node)
        if node == 1 or least < enough:
            return least


@step
def _to_cell(
    body: Body, frames: np.ndarray, centres: np.ndarray, cell: np.ndarray, limits: tuple
) -> float:
    """A link that only turns on the base cannot come nearer, and is left out."""
    enough, least = limits
    for tree in range(len(centres)):
        owner = body.owners[tree]
        if body.exempt[tree] or (owner == 1 and not body.sliding[0]):
            continue
        for box, side in ((0, 1.0), (1, -1.0)):
            gap = side * _box_distance(row_of(centres, tree), cell, box) - body.trees[tree, 1, 3]
            if enough <= least and gap < least:
                least = _to_box(frames[owner], body.trees[tree], cell, box, side, (enough, least))
    return least


@step
def _to_objects(
    body: Body, frames: np.ndarray, centres: np.ndarray, boxes: np.ndarray, limits: tuple
) -> float:
    """`boxes` is a tree too, numbered as those of balls are."""
    enough, least = limits
    for tree in range(len(centres) - 1, -1, -1):
        owner, centre, box = body.owners[tree], row_of(centres, tree), 1
        while len(boxes) and not body.exempt[tree] and least >= enough:
            if _box_distance(centre, boxes, box) - body.trees[tree, 1, 3] < least:
                if 2 * box < len(boxes):
                    box *= 2
                    continue
                least = _to_box(frames[owner], body.trees[tree], boxes, box, 1.0, (enough, least))
            box = _next_node(box)
            if box == 1:
                break
    return least


@step
def _to_itself(
    body: Body, frames: np.ndarray, centres: np.ndarray, waiting: np.ndarray, limits: tuple
) -> float:
    """Open the larger of two balls that are too near, until both are leaves."""
    enough, least = limits
    trees, owners, pairs = body.trees, body.owners, body.pairs
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        apart = length(minus(row_of(centres, first), row_of(centres, second)))
        if apart - trees[first, 1, 3] - trees[second, 1, 3] >= least:
            continue
        waiting[0, 0], waiting[0, 1], count = 1, 1, 1
        while count and least >= enough:
            count -= 1
            one, other = waiting[count, 0], waiting[count, 1]
            here = _centre(frames, owners[first], trees, first, one)
            there = _centre(frames, owners[second], trees, second, other)
            gap = length(minus(here, there)) - trees[first, one, 3] - trees[second, other, 3]
            if gap >= least:
                continue
            one_ends, other_ends = _is_leaf(trees, first, one), _is_leaf(trees, second, other)
            if one_ends and other_ends:
                least = gap
                continue
            is_larger = trees[first, one, 3] > trees[second, other, 3]
            opens_one = other_ends or (is_larger and not one_ends)
            for child in range(2):
                waiting[count, 0] = 2 * one + child if opens_one else one
                waiting[count, 1] = other if opens_one else 2 * other + child
                count += 1
    return least


@step
def _place(body: Body, joints: np.ndarray, frames: np.ndarray, centres: np.ndarray) -> None:
    place_frames(body.origins, body.sliding, joints, frames)
    for tree in range(len(centres)):
        set_row(centres, tree, _centre(frames, body.owners[tree], body.trees, tree, 1))


@kernel
def distances(
    body: Body,
    cell: np.ndarray,
    objects: np.ndarray,
    joints: np.ndarray,
    enough: np.ndarray,
    cap: np.ndarray,
) -> np.ndarray:
    """Return the three distances (n, 3) of postures (n, joints).

    `cell` is the table's box and the box that the arm stays in.
    """
    found = np.full((len(joints), 3), -np.inf)
    frames, centres = np.empty((len(body.origins) + 1, 4, 4)), np.empty((len(body.trees), 3))
    waiting = np.empty((_DEEPEST, 2), np.int64)
    for case in range(len(joints)):
        _place(body, joints[case], frames, centres)
        found[case, CELL] = _to_cell(body, frames, centres, cell, (enough[CELL], cap[CELL]))
        if found[case, CELL] >= enough[CELL]:
            limits = enough[OBJECTS], cap[OBJECTS]
            found[case, OBJECTS] = _to_objects(body, frames, centres, objects, limits)
        if found[case, OBJECTS] >= enough[OBJECTS]:
            limits = enough[ITSELF], cap[ITSELF]
            found[case, ITSELF] = _to_itself(body, frames, centres, waiting, limits)
    return found


@kernel
def are_near(body: Body, joints: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    """Return which points (n, 3) are within `reach` of the arm's surface in one posture."""
    frames, centres = np.empty((len(body.origins) + 1, 4, 4)), np.empty((len(body.trees), 3))
    _place(body, joints, frames, centres)
    near, box = np.zeros(len(points), np.bool_), np.empty((1, 2, 3))
    for tree in range(len(centres)):
        pose, balls, centre = frames[body.owners[tree]], body.trees[tree], row_of(centres, tree)
        for i in range(len(points)):
            if length(minus(row_of(points, i), centre)) < balls[1, 3] + reach and not near[i]:
                box[0, 0], box[0, 1] = points[i], points[i]
                near[i] = _to_box(pose, balls, box, 0, 1.0, (reach, reach)) < reach
    return near
