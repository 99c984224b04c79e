"""The grid of an unorganised cloud."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.vectors import rotated, row_of, set_row
from ipoly_ros.geometry.view import valid_points
from ipoly_ros.kernels import kernel
from ipoly_ros.perception.grid import BORDER, CELLS, SAMPLES, Grid, neighbourhood


class DirectionGrid(Grid):
    """An unorganised cloud, binned by the stereographic projection of each point's direction.

    The projection is about the mean direction, so the sensor may look along any axis. The cells
    grow until few of them hold a single point.
    """

    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        sample = valid_points(thinned(points, SAMPLES)).astype(float)
        forward = (sample / np.linalg.norm(sample, axis=1, keepdims=True)).sum(axis=0)
        forward[2] += 1e-6
        turn = look_at(np.zeros(3), forward, (0.0, -1.0, 0.0)).T.astype(np.float32, order="C")
        places = _project(points, turn)
        bounds = np.array(
            [f.reduce(places, axis=1, initial=0.0) for f in (np.fmin, np.fmax)], float
        )
        width, height = (max(bounds[1, axis] - bounds[0, axis], 1e-9) for axis in (0, 1))
        count = min(CELLS, len(points) / 2 + 1)
        side = max(math.sqrt(width * height / count), max(width, height) / 1000)
        while True:
            shape = int(height / side) + 1, int(width / side) + 1
            image, self._homes, single = _bin(points, places, bounds, side, shape)
            if single < 0.2 or max(shape) <= 4:
                break
            side *= 1.4
        super().__init__(image.reshape(*shape, 3))

    def around(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        wanted = np.zeros(len(self.points), bool)
        wanted[cells[:, None] + neighbourhood(self.columns, 1)] = True
        return _select(self._points, self._homes, wanted)

    def under(self, mask: np.ndarray) -> np.ndarray:
        return self._points.compress(mask, axis=0)


@kernel
def _project(points: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Return x / (r + z) and y / (r + z) of turned points (2, n), NaN for invalid ones."""
    places = np.empty((2, len(points)), np.float32)
    for i in range(len(points)):
        x, y, z = rotated(turn, row_of(points, i))
        distance = np.sqrt(x * x + y * y + z * z)
        below = max(distance + z, np.float32(0.3) * distance)
        places[0, i], places[1, i] = x / below, y / below
    return places


@kernel
def _select(
    points: np.ndarray, homes: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points in the wanted cells, and their cells."""
    kept, cells, count = np.empty_like(points), np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        if wanted[homes[i]]:
            set_row(kept, count, row_of(points, i))
            cells[count] = homes[i]
            count += 1
    return kept[:count], cells[:count]


@kernel
def _bin(
    points: np.ndarray, places: np.ndarray, bounds: np.ndarray, side: float, shape: tuple
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each cell's most central point, each point's cell, and the share of lone points."""
    image = np.zeros((shape[0] * shape[1], 3), np.float32)
    best = np.full(len(image), np.inf, np.float32)
    counts, scale = np.zeros(len(image), np.int32), 1.0 / side
    homes = np.zeros(len(points), np.int32)
    for i in range(len(points)):
        across, down = (places[0, i] - bounds[0, 0]) * scale, (places[1, i] - bounds[0, 1]) * scale
        if across + down < np.inf:
            row, column = min(int(down), shape[0] - 1), min(int(across), shape[1] - 1)
            homes[i] = (row + BORDER) * (shape[1] + 2 * BORDER) + column + BORDER
            cell = row * shape[1] + column
            counts[cell] += 1
            off_centre = (down - row - 0.5) ** 2 + (across - column - 0.5) ** 2
            if off_centre < best[cell]:
                best[cell] = off_centre
                set_row(image, cell, row_of(points, i))
    single, filled = 0, 0
    for count in counts:
        single += int(count == 1)
        filled += int(count > 0)
    return image, homes, single / max(filled, 1)
