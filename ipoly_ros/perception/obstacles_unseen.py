"""How far a surface that the image's edge cuts off may go on.

Things stand on the support, so a place that was seen empty bounds all that is above it. From each
cut-off point a row of columns runs along the surface, and another into the solid behind it. A
column is as high as the one before it, or ends where some frame saw through it. The first is at the
point itself: it rises without bound from a steep surface, and not at all from a level one.
A thing whose top has been seen, as the rim of a bin, is taken to be no higher out of sight.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.geometry.vectors import moved, plus, rotated, row_of, times
from ipoly_ros.kernels import kernel
from ipoly_ros.perception.grid import BORDER, Grid, neighbourhood
from ipoly_ros.perception.obstacles_sight import RangeImages, seen_through, sees_past

SPACING = 0.04
"""Between columns, and between the places tested in one; less than any arm's thickness (m)."""
COLUMNS = 20
"""In a row, which then spans the room that an arm needs round a view."""
TALLEST = 1.5
"""Above the support, and above where an arm that looks at the support goes (m)."""
BLIND_BAND = 0.12
"""The share of an image's side that may have no depth, as at the left of a stereo camera's."""
STEEP = 0.7
"""A surface rises if the z of its normal is less: it slopes by over 45 degrees."""
MOST_ROWS = 3000
"""Several times what a run makes, and a bound on memory."""
APART = 0.015
"""Points in squares of this side that touch are of one thing; above the points' spacing (m)."""
_MOST_SQUARES = 512


def edge_cells(grid: Grid, band: float) -> np.ndarray:
    """Return the outermost cell with a point in each row and column, if in a band at the side."""
    has_point = np.isfinite(grid.points[:, 0]).reshape(-1, grid.columns)
    numbers = np.arange(has_point.size).reshape(has_point.shape)
    cells = []
    for quarter_turns in range(4):
        lines, names = np.rot90(has_point, quarter_turns), np.rot90(numbers, quarter_turns)
        first = lines.argmax(axis=1)
        found = np.flatnonzero((first > 0) & (first <= BORDER + band * lines.shape[1]))
        cells.append(names[found, first[found]])
    return np.concatenate(cells)


@dataclass(frozen=True, eq=False)
class Continuations:
    """Rows of columns in the fixed frame, whose z is up.

    Attributes:
        starts: The cut-off point (n, 3) of each row.
        steps: From one column to the next (n, 3).
        tops: The z (n, COLUMNS) at which each column ends; -Inf past the row's end.
    """

    starts: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    steps: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    tops: np.ndarray = field(default_factory=lambda: np.empty((0, COLUMNS)))

    @classmethod
    def beyond(
        cls, grid: Grid, cells: np.ndarray, T_world_sensor: np.ndarray, floor: float
    ) -> Continuations:
        """Return the rows from some cells at the image's edge, before anything bounds them."""
        centres = grid.points[cells].astype(float)
        offsets = grid.points[cells[:, None] + neighbourhood(grid.columns, 4)] - centres[:, None]
        reach = 4 * grid.link * np.linalg.norm(centres, axis=1, keepdims=True)
        on_surface = np.linalg.norm(offsets, axis=2, keepdims=True) < reach[..., None]
        offsets = np.where(on_surface, offsets, 0.0) @ T_world_sensor[:3, :3].T
        inwards = offsets.sum(axis=1) / on_surface.sum(axis=1)
        offsets -= on_surface * inwards[:, None]
        normals = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)[1][:, :, 0]
        starts = transform_points(T_world_sensor, centres)
        away = ((starts - T_world_sensor[:3, 3]) * normals).sum(axis=1, keepdims=True)
        is_steep = np.abs(normals[:, 2:]) < STEEP
        onwards = np.where(is_steep, np.sign(away) * normals, -inwards) * (1.0, 1.0, 0.0)
        onwards *= SPACING / np.maximum(np.linalg.norm(onwards, axis=1, keepdims=True), 1e-12)
        aside = np.cross(onwards, (0.0, 0.0, 1.0))
        tops = np.where(is_steep, floor + TALLEST, starts[:, 2:]).repeat(COLUMNS, axis=1)
        steps = np.concatenate([onwards, aside, -aside])
        return cls(np.tile(starts, (3, 1)), steps, np.tile(tops, (3, 1)))

    def bounded(self, images: RangeImages, floor: float) -> Continuations:
        """Return the rows less what the images show to be empty; those that are over are gone."""
        tops = _bounded(self.starts, self.steps, self.tops, images, floor)
        goes_on = (tops[:, 0] > self.starts[:, 2] + 2 * SPACING) | (tops[:, 3] > floor)
        return Continuations(self.starts, self.steps, tops)[goes_on]

    def below_seen_tops(self, measured: np.ndarray, images: RangeImages) -> Continuations:
        """Return the rows, each no higher than its thing if the space on top of that was seen."""
        if not len(self.starts):
            return self
        points = np.concatenate([measured, self.starts])
        things, heights = _things(points[:, :2]), points[:, 2]
        highest = np.full(things.max() + 1, -np.inf)
        np.maximum.at(highest, things, heights)
        on_top = np.flatnonzero(heights > highest[things] - APART)
        was_there = ~seen_through(images, points[on_top])
        is_free_above = seen_through(images, points[on_top] + (0.0, 0.0, SPACING))
        has_ended = things[on_top[(was_there & is_free_above).any(axis=0)]]
        limits = np.full(len(highest), np.inf)
        limits[has_ended] = highest[has_ended]
        tops = np.minimum(self.tops, limits[things[len(measured) :], None])
        return Continuations(self.starts, self.steps, tops)

    def __getitem__(self, rows: np.ndarray) -> Continuations:
        return Continuations(self.starts[rows], self.steps[rows], self.tops[rows])

    def __add__(self, newer: Continuations) -> Continuations:
        """Join two sets. Of rows that start and run alike only the newest stays."""
        starts, steps, tops = (
            np.concatenate([getattr(newer, name), getattr(self, name)])
            for name in ("starts", "steps", "tops")
        )
        keys = np.c_[np.floor(2 * starts / SPACING), np.rint(2 * steps / SPACING)]
        first = np.sort(np.unique(keys, axis=0, return_index=True)[1])
        return Continuations(starts, steps, tops)[first[:MOST_ROWS]]

    def points(self, floor: float) -> np.ndarray:
        """Return points (n, 3) that fill the columns."""
        feet = self.starts[:, None, :2] + self.steps[:, None, :2] * np.arange(COLUMNS)[:, None]
        standing = self.tops > floor
        feet, tops = feet[standing], self.tops[standing]
        order = np.argsort(-tops, kind="stable")
        squares = np.floor(feet[order] / SPACING)
        tallest = order[np.unique(squares[:, 0] + 1j * squares[:, 1], return_index=True)[1]]
        heights = tops[tallest, None] - np.arange(0.0, TALLEST, SPACING)
        column, level = np.nonzero(heights > floor)
        return np.c_[feet[tallest[column]], heights[column, level]]


def _things(feet: np.ndarray) -> np.ndarray:
    """Number the connected groups of points (n, 2). The far ones share the squares at the rim."""
    squares = np.floor((feet - np.median(feet, axis=0)) / APART).astype(int)
    squares = squares.clip(-_MOST_SQUARES // 2, _MOST_SQUARES // 2)
    places = tuple((squares - squares.min(axis=0)).T)
    taken = np.zeros(np.ptp(squares, axis=0) + 1, bool)
    taken[places] = True
    return ndimage.label(taken, np.ones((3, 3)))[0][places]


@kernel
def _bounded(
    starts: np.ndarray, steps: np.ndarray, tops: np.ndarray, images: RangeImages, floor: float
) -> np.ndarray:
    """Lower each column to the first place seen empty, and to the column before it."""
    tops = tops.copy()
    for image in range(len(images.scales)):
        T_image_world, scale = images.T_image_world[image], images.scales[image]
        ranges, up = images.ranges[image], rotated(T_image_world, (0.0, 0.0, 1.0))
        for row in range(len(starts)):
            start, z = moved(T_image_world, row_of(starts, row)), starts[row, 2]
            if sees_past(ranges, scale, start):
                continue  # The thing was not there then.
            step, top = rotated(T_image_world, row_of(steps, row)), tops[row, 0]
            for column in range(COLUMNS):
                top, level = min(top, tops[row, column]), z if column == 0 else floor + SPACING
                foot = plus(plus(start, times(step, column)), times(up, -z))
                while level < top and not sees_past(ranges, scale, plus(foot, times(up, level))):
                    level += SPACING
                if level < top:
                    top = -np.inf if column and level <= floor + SPACING else level
                tops[row, column] = top
    return tops
