"""All that has been measured above the support, whether or not it is an object."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.vectors import dot, minus, row_of
from ipoly_ros.geometry.view import Frame
from ipoly_ros.kernels import kernel
from ipoly_ros.perception.grid import Grid, ImageGrid, neighbourhood
from ipoly_ros.perception.heights import raised_cells
from ipoly_ros.perception.obstacles_sight import MARGIN, MARGIN_SHARE, RangeImages, seen_through
from ipoly_ros.perception.obstacles_unseen import BLIND_BAND, SPACING, Continuations, edge_cells
from ipoly_ros.perception.scene import Scene
from ipoly_ros.perception.settings import PerceptionSettings
from ipoly_ros.perception.support import Support

IsRobot = Callable[[np.ndarray], np.ndarray]
"""Says which points (n, 3) of the fixed frame lie on the robot that carries the sensor."""

VOXEL = 0.01
"""One point is kept in each cube of this side, a sixth of an arm's usual clearance (m)."""
MOST_POINTS = 30_000
"""Beyond this many the cubes grow, so nothing is dropped and memory is bounded."""
KEPT_IMAGES = 24
"""More than the views of a run."""
FARTHEST = 2.5
"""No arm moves so far for one view, and depth is mostly noise there (m)."""
LEVEL = 0.9
"""The least z of a table's normal. A steeper support may be a wall, and is an obstacle too."""
SENSOR_RADIUS = 0.06
"""A view this near to an obstacle is inside it (m)."""


class ObstacleMap:
    """Gathers a run's frames. A point stays until a later frame sees through it.

    Args:
        settings: Their support and `min_range` apply. Their region does not: it is for objects.
        is_robot: Leaves out the robot's own links, as they are when a frame is given.

    Attributes:
        points: What was measured, and how it may go on out of sight (n, 3), in the fixed frame.
            The array is replaced when the map changes.
    """

    def __init__(
        self, settings: PerceptionSettings | None = None, is_robot: IsRobot | None = None
    ) -> None:
        self._settings, self._is_robot = settings or PerceptionSettings(), is_robot
        self.points = self._measured = np.empty((0, 3))
        self._rows = Continuations()
        self._images: RangeImages | None = None
        self._table: np.ndarray | None = None
        self._floor = np.inf
        self._voxel = VOXEL

    def update(self, frame: Frame, support: np.ndarray | None = None) -> None:
        """Take in a frame, given the support plane in the fixed frame if that is known."""
        known = self._table if support is None else support
        scene = Scene(frame, self._settings, self._settings.max_size, known)
        grid, pose = scene.grid, frame.T_world_sensor
        if not len(grid.valid):
            return
        table = scene.support
        if table is not None and table.plane[:3] @ pose[2, :3] < LEVEL:
            table = None
        if table is not None and self._table is None:
            self._table = table.plane @ invert(pose)
            heights = self._measured @ self._table[:3] + self._table[3]
            self._measured = self._measured[heights > MARGIN]
        image = RangeImages.of(frame, grid)
        self._images = image if self._images is None else self._images.then(image, KEPT_IMAGES)
        cells, points = self._raised(grid, table, pose)
        self._lower_floor(points, pose)
        self._remember(points, image)
        cut_off = self._cut_off(grid, cells, table)
        fresh = Continuations() + Continuations.beyond(grid, cut_off, pose, self._floor)
        kept = self._rows[~seen_through(image, self._rows.starts)[0]]
        self._rows = kept.bounded(image, self._floor) + fresh.bounded(self._images, self._floor)
        unseen = self._rows.below_seen_tops(self._measured, self._images)
        points = np.concatenate([self._measured, unseen.points(self._floor)])
        if not np.array_equal(points, self.points):
            self.points = points

    def allows(self, poses: np.ndarray, objects: Sequence[np.ndarray] = ()) -> np.ndarray:
        """Return which optical-frame poses (n, 4, 4) are neither inside an obstacle nor behind one.

        A view is behind whatever its axis meets before it comes to the object that it aims at, of
        the `objects`, which are each given as points (m, 3).
        """
        eyes, axes = (np.ascontiguousarray(poses[:, :3, column], float) for column in (3, 2))
        lengths = _sight_lengths(eyes, axes, [each for each in objects if len(each)])
        allowed = _are_clear(eyes, axes, lengths, self._measured, self._voxel)
        if self._table is not None:  # Otherwise z may not be up.
            unseen = self.points[len(self._measured) :]
            allowed &= _are_clear(eyes, axes, lengths, unseen, SPACING / np.sqrt(2))
        return allowed

    def _raised(
        self, grid: Grid, table: Support | None, T_world_sensor: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the cells that are no speck, table or robot, and their fixed-frame points."""
        floor = (0.0, 0.0, 0.0, 1.0), 0.0, 0.0
        if table is not None:
            floor = tuple(table.plane.tolist()), self._settings.min_height, table.noise
        cells = grid.valid
        if grid.is_dense:
            around = neighbourhood(grid.columns, 1)
            cells = raised_cells(grid.points, cells, around, grid.link, floor)
        elif table is not None:
            cells = cells[table.heights(grid.points[cells]) > MARGIN]
        points = grid.points[cells].astype(float)
        squares = np.einsum("nd,nd->n", points, points)
        wanted = (squares >= self._settings.min_range**2) & (squares <= FARTHEST**2)
        points = transform_points(T_world_sensor, points)
        if self._is_robot is not None:
            wanted &= ~self._is_robot(points)
        return cells[wanted], points[wanted]

    def _lower_floor(self, points: np.ndarray, T_world_sensor: np.ndarray) -> None:
        """Columns stand on the table where the sensor is, or else on the lowest point seen."""
        if self._table is None:
            self._floor = float(points[:, 2].min(initial=self._floor))
        else:
            eye = T_world_sensor[:, 3]
            self._floor = float(eye[2] - self._table @ eye / self._table[2])

    def _remember(self, points: np.ndarray, image: RangeImages) -> None:
        kept = self._measured[~seen_through(image, self._measured)[0]]
        self._measured = _one_a_voxel(np.concatenate([kept, points]), self._voxel)
        while len(self._measured) > MOST_POINTS:
            self._voxel *= 1.25
            self._measured = _one_a_voxel(self._measured, self._voxel)

    def _cut_off(self, grid: Grid, cells: np.ndarray, table: Support | None) -> np.ndarray:
        """Return the cells at the edge of the field of view; a cloud shows it only by its table."""
        is_image = isinstance(grid, ImageGrid)
        if not is_image and table is None:
            return cells[:0]
        cells = np.intersect1d(cells, edge_cells(grid, BLIND_BAND if is_image else 1.0))
        if table is None:
            return cells
        points = grid.points[cells]
        return cells[table.heights(points) > MARGIN + MARGIN_SHARE * np.linalg.norm(points, axis=1)]


def _sight_lengths(eyes: np.ndarray, axes: np.ndarray, objects: list[np.ndarray]) -> np.ndarray:
    """Return how far each axis runs to the box round the object nearest to it, or to pass it."""
    if not objects:
        return np.zeros(len(eyes))
    boxes = np.array([(each.min(axis=0) - SPACING, each.max(axis=0) + SPACING) for each in objects])
    offsets = boxes.mean(axis=1) - eyes[:, None]
    ahead = np.einsum("nkd,nd->nk", offsets, axes)
    aimed_at = np.argmax(ahead / (np.linalg.norm(offsets, axis=2) + 1e-12), axis=1)
    crossings = (boxes[aimed_at] - eyes[:, None]) / np.where(axes, axes, 1e-12)[:, None]
    entries = crossings.min(axis=1).max(axis=1)
    return np.minimum(entries, ahead[np.arange(len(eyes)), aimed_at])


@kernel
def _one_a_voxel(points: np.ndarray, side: float) -> np.ndarray:
    """Return the first point in each cube, by an open hash table."""
    size = 2 * len(points) + 1
    table, kept, count = np.full(size, -1, np.int64), np.empty_like(points), 0
    for i in range(len(points)):
        key = 0
        for axis in range(3):
            key = key << 20 | int(np.floor(points[i, axis] / side)) & 0xFFFFF
        slot = key * 2654435761 % size
        while table[slot] != key and table[slot] >= 0:
            slot = (slot + 1) % size
        if table[slot] < 0:
            table[slot] = key
            kept[count] = points[i]
            count += 1
    return kept[:count].copy()


@kernel
def _are_clear(
    eyes: np.ndarray, axes: np.ndarray, lengths: np.ndarray, points: np.ndarray, width: float
) -> np.ndarray:
    """Return which eyes have no point near them, nor within `width` of their line of sight."""
    clear = np.ones(len(eyes), np.bool_)
    for view in range(len(eyes)):
        eye, axis = row_of(eyes, view), row_of(axes, view)
        for i in range(len(points)):
            offset = minus(row_of(points, i), eye)
            along, square = dot(offset, axis), dot(offset, offset)
            if square < SENSOR_RADIUS**2 or (
                0 < along < lengths[view] and square - along**2 < width**2
            ):
                clear[view] = False
                break
    return clear
