"""Keeping the arm clear of the table, the cell's walls, what was seen, and itself."""

from __future__ import annotations

import copy

import numpy as np

from ipoly_ros.geometry.splits import median_splits
from ipoly_ros.robot.balls import cover, pairs_to_check, whole_ball
from ipoly_ros.robot.description import Description
from ipoly_ros.robot.distances import Body, are_near, distances
from ipoly_ros.robot.settings import ArmSettings

STEP = 0.01
"""No part of the arm moves farther than this between two checked postures (m)."""
COLUMN = 0.04
"""Seen points become square columns of this side, from the table up (m)."""
MAX_COLUMNS = 1024
"""Beyond this many the columns grow wider, since MoveIt is sent them all."""
AMPLE = 0.02
"""Margins beyond this are not measured (m)."""
OWN_SURFACE = 0.025
"""A point this near to a link is the link itself, given errors of depth and calibration (m)."""
_FIRST_PASS = 16
"""A line is first checked at one posture in so many, which finds most collisions."""


class Clearance:
    """How far postures are from the table and walls, from objects, and from the arm itself.

    Attributes:
        body: The links and the sensor, as trees of balls.
        wanted: The three clearances, in the order of `distances`.
        levers: How far any part moves, at most, for a unit of each joint's motion.
        objects: Low and high corners (m, 2, 3) of the boxes that hold what has been seen.
    """

    def __init__(self, description: Description, settings: ArmSettings) -> None:
        chain = description.chain
        covers = [(frame, cover(solid)) for frame, solid in description.solids]
        if not settings.sensor_is_in_urdf:
            sensor = whole_ball(chain.origins[-1, :3, 3], settings.sensor_radius)
            covers.append((len(chain.names), sensor))
        covers.sort(key=lambda each: each[0])
        trees = np.concatenate([trees for _, trees in covers])
        owners = np.concatenate([np.full(len(trees), frame) for frame, trees in covers])
        roots = trees[:, 1]
        pairs = pairs_to_check(chain, roots, owners)
        self.body = Body(chain.origins, chain.sliding, trees, owners, pairs, owners == 0)
        self._cell = np.array(
            [(settings.table_min, settings.table_max), (settings.cell_min, settings.cell_max)]
        )
        self.wanted = np.array([settings.table_clearance, settings.object_clearance, STEP / 2])
        extents = np.linalg.norm(roots[:, :3], axis=1) + roots[:, 3]
        self.levers = chain.levers(owners, extents)
        self._base = chain.origins[0, :2, 3]
        self._reach = chain.reach + extents[owners > 0].max() + settings.object_clearance
        self._table_top = settings.table_max[2]
        self.avoid(np.empty((0, 3)))

    def avoid(self, points: np.ndarray) -> None:
        """Take these points (n, 3) of the fixed frame, and all below them, as the objects."""
        points = np.asarray(points, float).reshape(-1, 3)
        points = points[np.isfinite(points).all(axis=1)]
        (table_low, table_high), (cell_low, cell_high) = self._cell
        feet = points[:, :2]
        on_table = ((feet > table_low[:2]) & (feet < table_high[:2])).all(axis=1)
        on_table &= points[:, 2] < self._table_top + STEP
        in_cell = ((feet > cell_low[:2]) & (feet < cell_high[:2])).all(axis=1)
        in_reach = np.linalg.norm(feet - self._base, axis=1) < self._reach
        self.objects = _columns(points[in_cell & in_reach & ~on_table], self._table_top)
        self._object_tree = _box_tree(self.objects)

    def without(self, trees: np.ndarray) -> Clearance:
        """Return a copy that checks the marked trees only against the arm itself."""
        other = copy.copy(self)
        other.body = self.body._replace(exempt=trees)
        return other

    def margins(self, joints: np.ndarray) -> np.ndarray:
        """Return by how much postures (n, joints) exceed the three clearances, up to AMPLE."""
        return self._distances(joints, np.full(3, -np.inf), self.wanted + AMPLE) - self.wanted

    def is_clear(self, joints: np.ndarray, least: np.ndarray | float = 0.0) -> np.ndarray:
        """Return which postures (n, joints) have margins of `least` or more."""
        enough = self.wanted + least
        return (self._distances(joints, enough, enough) >= enough).all(axis=1)

    def line_is_clear(self, start: np.ndarray, end: np.ndarray, least: np.ndarray) -> bool:
        """Return whether the margins stay at `least` or more on a straight line of joints."""
        count = int(np.abs(end - start) @ self.levers / STEP) + 2
        line = np.linspace(start, end, count)
        passes = line[::-_FIRST_PASS].copy(), line
        return all(self.is_clear(each, least).all() for each in passes)

    def touches(self, joints: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return which points (n, 3) lie on the arm in one posture."""
        return are_near(self.body, joints, np.ascontiguousarray(points, float), OWN_SURFACE)

    def _distances(self, joints: np.ndarray, enough: np.ndarray, cap: np.ndarray) -> np.ndarray:
        return distances(self.body, self._cell, self._object_tree, joints, enough, cap)


def _columns(points: np.ndarray, floor: float) -> np.ndarray:
    """Return the box (m, 2, 3) round the points of each square, and down to the floor."""
    side = COLUMN
    while True:
        squares = np.floor(points[:, :2] / side)
        _, columns = np.unique(squares[:, 0] + 1j * squares[:, 1], return_inverse=True)
        if columns.max(initial=0) < MAX_COLUMNS:
            break
        side *= 1.25
    order = np.argsort(columns)
    starts = np.flatnonzero(np.diff(columns[order], prepend=-1))
    low, high = (extreme.reduceat(points[order], starts) for extreme in (np.minimum, np.maximum))
    low[:, 2] = np.minimum(low[:, 2], floor)
    return np.stack([low, high], axis=1)


def _box_tree(boxes: np.ndarray) -> np.ndarray:
    """Return a tree whose leaves are the boxes, numbered as a tree of balls is."""
    if not len(boxes):
        return boxes
    low, high = boxes.transpose(1, 0, 2)
    levels = median_splits(high, 1 << (len(boxes) - 1).bit_length())
    nodes = [np.stack([low[each].min(axis=1), high[each].max(axis=1)], axis=1) for each in levels]
    return np.concatenate([boxes[:1], *nodes])
