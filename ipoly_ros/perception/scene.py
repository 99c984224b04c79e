"""One frame, cropped and with its support found, from which views are cut."""

from __future__ import annotations

from functools import cached_property
from itertools import combinations

import numpy as np

from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import invert
from ipoly_ros.geometry.view import Frame, View, point_rows
from ipoly_ros.perception.cleaning import crop
from ipoly_ros.perception.direction_grid import DirectionGrid
from ipoly_ros.perception.grid import BORDER, Grid, ImageGrid, neighbourhood
from ipoly_ros.perception.grouping import Body, connected, group
from ipoly_ros.perception.heights import keep_owned, raised_cells
from ipoly_ros.perception.parts import Parts, cells_by_label, flood, split_into_parts
from ipoly_ros.perception.settings import PerceptionSettings
from ipoly_ros.perception.support import Support, confirm_support, diameter, find_support

NEIGHBOURS = 0.15
"""Parts that meet in the image may be one object if they are at most this far apart (m)."""
OVERHANG = 0.08
"""An object may stand this far beyond where the support was seen, which it hides (m)."""
SPARSE = 50
"""A frame with fewer cells than this is too sparse to split."""
APART = 0.025
"""With no support, surfaces nearer than this across the line of sight are of one object (m)."""
MAX_ISLANDS = 16
FEWEST_CELLS = 10
_NO_FLOOR = (0.0, 0.0, 0.0, 1.0), 0.0, 0.0


def make_grid(data: DepthImage | np.ndarray) -> Grid:
    """Return the grid of any frame. An image that is narrow or mostly holes counts as a cloud."""
    if not isinstance(data, DepthImage):
        data = point_rows(data).reshape(np.shape(data))
    shape = data.depth.shape if isinstance(data, DepthImage) else data.shape[:-1]
    if len(shape) == 2 and min(shape) >= 8 and (grid := ImageGrid(data, shape)).is_dense:
        return grid
    if isinstance(data, DepthImage):
        data = DepthImage(np.maximum(data.depth, 0), data.camera).organised_points()
    return DirectionGrid(point_rows(data))


class Scene:
    """A frame's grid, its support, and the parts that stand on it."""

    def __init__(
        self, frame: Frame, settings: PerceptionSettings, largest: float, plane: np.ndarray | None
    ) -> None:
        self.frame, self.settings, self.largest = frame, settings, largest
        self.grid = make_grid(frame.data)
        self._cropped = self.grid.points.copy()
        crop(self._cropped, frame.T_world_sensor, settings)
        self.support = self._find_support(plane)
        self._views: dict[bytes, View] = {}

    def _find_support(self, plane: np.ndarray | None) -> Support | None:
        pose = self.frame.T_world_sensor
        if self.settings.support == "none":
            return None
        if self.settings.support == "level":
            plane = np.array([0.0, 0.0, 1.0, -self.settings.table_height])
        if plane is not None:
            return confirm_support(self.grid, plane @ pose)
        wanted = np.isfinite(self._cropped[self.grid.sample, 0])
        return find_support(self.grid, wanted, pose[2, :3], self.largest)

    @property
    def _floor(self) -> tuple[tuple[float, ...], float, float]:
        """The plane, the least height of an object, and the noise in height for each metre."""
        if self.support is None:
            return _NO_FLOOR
        return tuple(self.support.plane.tolist()), self.settings.min_height, self.support.noise

    @cached_property
    def raised(self) -> np.ndarray:
        """The cells in the region that are not the support."""
        cells = self.grid.valid
        if self.support is None:
            return cells[np.isfinite(self._cropped[cells, 0])]
        around = neighbourhood(self.grid.columns, 1)
        return raised_cells(self._cropped, cells, around, self.grid.link, self._floor)

    @cached_property
    def _islands(self) -> list[np.ndarray]:
        """Samples of the points of each connected surface, largest first, leaving out specks."""
        labels = np.zeros(len(self.grid.points), np.int32)
        around = neighbourhood(self.grid.columns, 2)[1:]
        flood(self.grid.points, self.raised, around, 5 * self.grid.link, 1, labels)
        islands = cells_by_label(self.raised, labels[self.raised])
        large = (cells for cells in islands if len(cells) >= 0.03 * len(islands[0]))
        return [self.grid.points[cells[:: len(cells) // 200 + 1]] for cells in large]

    @cached_property
    def _extent(self) -> float:
        return diameter(np.concatenate(self._islands))

    def could_be_one_object(self) -> bool:
        """Return whether all that the frame shows, any support included, is of an object's size."""
        if self.support is not None:
            return self.support.doubtful
        return len(self.raised) > 0 and self._extent <= 1.15 * self.largest

    def is_one_object(self) -> bool:
        """Return whether the frame shows no support, and surfaces too close to be two objects."""
        if self.support is not None or not len(self.raised):
            return False
        if len(self.raised) < SPARSE:
            return True
        if not self.could_be_one_object() or len(self._islands) > MAX_ISLANDS:
            return False
        near = np.eye(len(self._islands), dtype=bool)
        for (i, first), (j, second) in combinations(enumerate(self._islands), 2):
            near[i, j] = near[j, i] = _look_joined(first, second)
        return len(connected(near)) == 1

    @cached_property
    def parts(self) -> Parts:
        """The smooth pieces of all that is not the support."""
        return split_into_parts(self.grid, self.raised)

    @cached_property
    def bodies(self) -> list[Body]:
        """Each part, measured against the support."""
        parts = self.parts
        return [
            Body.measure(self.grid, part, cells, parts.bends[part], self.support)
            for part, cells in enumerate(parts.cells)
        ]

    def neighbourhoods(self) -> list[list[int]]:
        """Return sets of parts that could belong together, leaving out walls and the like."""
        kept = np.flatnonzero([self._could_be_part(body) for body in self.bodies])
        near = self.parts.gaps[np.ix_(kept, kept)] < NEIGHBOURS
        return [kept[each].tolist() for each in connected(near)]

    def _could_be_part(self, body: Body) -> bool:
        """A tall body hides the support behind it, so it may stand farther beyond its outline."""
        if body.size > 2 * self.largest or self.support is None:
            return body.size <= 2 * self.largest
        beyond = np.sort((body.reaches - self.support.outline[:, None]).max(axis=0))
        overhang = beyond[int(0.4 * len(beyond))]
        if body.high > 2 * self.largest or overhang > min(0.7 * body.high - 0.015, OVERHANG):
            return False
        return overhang < 0 or not self._passes_below(body, self.support)

    def _passes_below(self, body: Body, support: Support) -> bool:
        """Return whether a surface goes on under the plane, as a chair beside the table does."""
        points = self.grid.points
        feet = body.cells[support.heights(points[body.cells]) < body.low + 2 * body.cell]
        beside = points[feet[:, None] + (BORDER - 1) * neighbourhood(self.grid.columns, 1)]
        linked = np.linalg.norm(beside - points[feet, None], axis=2) < 3 * BORDER * body.cell
        sunk = support.heights(beside) < -0.002 - 3 * support.noise * body.cell / self.grid.pitch
        return bool((linked & sunk).any(axis=1).mean() > 0.3)

    def objects_among(self, parts: list[int]) -> list[list[int]]:
        """Return the parts of each object that some parts form, by geometry alone."""
        bodies = [self.bodies[part] for part in parts]
        if len(bodies) > 1:
            bodies = group(bodies, self.parts.gaps, self.support is not None)
        return [body.parts for body in bodies if self._could_be_object(body)]

    def _could_be_object(self, body: Body) -> bool:
        if body.size < self.settings.min_size or body.count < FEWEST_CELLS:
            return False
        if body.count < 3 * FEWEST_CELLS and self.support is not None and not body.stands:
            return False
        noise = 0.0 if self.support is None else self.support.noise * body.cell / self.grid.pitch
        return self.support is None or body.high > self.settings.min_height + 4 * noise

    def groups(self) -> list[list[int]]:
        """Return the parts of each object of the frame, by geometry alone."""
        return [group for parts in self.neighbourhoods() for group in self.objects_among(parts)]

    def touching(self, parts: list[int]) -> list[list[int]]:
        """Return the sets of some parts that touch, whatever they stand on."""
        bodies = group([self.bodies[part] for part in parts], self.parts.gaps, False)
        return [body.parts for body in bodies if self._could_be_object(body)]

    def cells_of(self, parts: list[int]) -> np.ndarray:
        """Return the cells of some parts."""
        return np.concatenate([self.parts.cells[part] for part in parts])

    def view(self, cells: np.ndarray) -> View:
        """Return the full-resolution view of some cells. Most are asked for twice."""
        key = np.sort(cells).tobytes()
        if key not in self._views:
            self._views[key] = self._cut_out(cells)
        return self._views[key]

    def _cut_out(self, cells: np.ndarray) -> View:
        grid = self.grid
        owned = np.zeros(len(grid.points), np.int8)
        owned[self.raised] = -1
        owned[cells] = 1
        points, homes = grid.around(cells)
        around = neighbourhood(grid.columns, 1)
        keep_owned(points, homes, grid.points, owned, around, grid.link, self._floor)
        return self.view_of(points)

    def whole_view(self) -> View:
        """Return all that the frame shows of a lone object, less stray points far from it."""
        points = self.grid.around(self.raised)[0]
        if len(self.raised) >= SPARSE:
            offsets = points - np.concatenate(self._islands).mean(axis=0)
            points[np.einsum("nd,nd->n", offsets, offsets) > self._extent**2, 0] = np.nan
        return self.view_of(points)

    def masked_view(self, mask: np.ndarray) -> View:
        """Return the cleaned points under a flat boolean mask."""
        return self.view_of(self.grid.under(mask))

    def view_of(self, points: np.ndarray) -> View:
        """Return the view of some of the frame's points."""
        crop(points, self.frame.T_world_sensor, self.settings)
        return View(points, self.frame.T_world_sensor, self.frame.data, self._world_plane)

    @cached_property
    def _world_plane(self) -> np.ndarray | None:
        pose = self.frame.T_world_sensor
        return None if self.support is None else self.support.plane @ invert(pose)


def _look_joined(larger: np.ndarray, smaller: np.ndarray) -> bool:
    """Return whether one surface is beside the other in the image, or in the middle of it."""
    distance = np.linalg.norm(larger.mean(axis=0))
    around, inner = (p * distance / np.linalg.norm(p, axis=1)[:, None] for p in (larger, smaller))
    gap = np.linalg.norm(around[:, None] - inner, axis=2).min()
    off_centre = np.linalg.norm(around.mean(axis=0) - inner.mean(axis=0))
    return bool(gap < APART or off_centre < 0.3 * diameter(around))
