"""A coarse image of any frame, on which segmentation runs whatever the sensor's resolution."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.vectors import dot, row_of, set_row
from ipoly_ros.geometry.view import point_rows
from ipoly_ros.kernels import kernel
from ipoly_ros.perception.cleaning import drop_edge_outliers

CELLS = 36_000
"""About the most cells in a grid."""
BORDER = 6
"""Empty cells all round, so that kernels can look at neighbours without checking bounds."""
STEEPEST = 4.0
"""Neighbours on one surface are at most this many times their pitch apart."""
SAMPLES = 1200
"""How many cells or points stand for the frame in estimates."""


class Grid(ABC):
    """One measured point for each cell of a coarse image.

    Attributes:
        points: Float32 rows (rows * columns, 3) in the sensor's frame; NaN where there is none.
        columns: The width of the image.
        valid: The indices of the cells that hold a point.
        sample: An even sample of `valid`.
        pitch: The angle between neighbouring cells.
        noise: The standard deviation of range, as a share of the range.
        is_dense: Whether enough cells have neighbours for surfaces to be followed.
    """

    def __init__(self, image: np.ndarray) -> None:
        self.columns = image.shape[1] + 2 * BORDER
        self.points, self.valid = _framed(point_rows(image), image.shape[1])
        self.sample = thinned(self.valid, SAMPLES)
        self.pitch, self.noise, self.is_dense = self._measure()

    @property
    def link(self) -> float:
        """The greatest distance between neighbours on one surface, as a share of the range."""
        return STEEPEST * (self.pitch + self.noise)

    @property
    def is_full(self) -> bool:
        """Whether surface is known to fill the sensor's field of view."""
        return False

    def _measure(self) -> tuple[float, float, bool]:
        triples = self.points[self.sample + np.array([[-1], [0], [1]])].astype(float)
        ranges = np.sqrt(np.einsum("tnd,tnd->tn", triples, triples))
        whole = np.isfinite(ranges.sum(axis=0))
        if not whole.any():
            return 0.01, 0.0, False
        turn = triples[2] / ranges[2, :, None] - triples[0] / ranges[0, :, None]
        bend = np.abs(ranges[0] + ranges[2] - 2 * ranges[1]) / ranges[1]
        measures = np.stack([np.einsum("nd,nd->n", turn, turn), bend])[:, whole]
        middle = measures.shape[1] // 2
        squared_turn, median_bend = np.partition(measures, middle)[:, middle]
        noise = float(median_bend) / (0.6745 * math.sqrt(6))
        return max(math.sqrt(squared_turn) / 2, 1e-9), noise, bool(whole.mean() > 0.2)

    @abstractmethod
    def around(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a copy of the full-resolution points (n, 3) near some cells, and their cells.

        Edge outliers are NaN.
        """

    @abstractmethod
    def under(self, mask: np.ndarray) -> np.ndarray:
        """Return a copy of the points under a flat boolean mask that is not empty, likewise."""


class ImageGrid(Grid):
    """Every few pixels of a depth image or an organised cloud."""

    def __init__(self, data: DepthImage | np.ndarray, shape: tuple[int, ...]) -> None:
        self._data, self._shape = data, shape
        self._stride = max(math.ceil(math.sqrt(shape[0] * shape[1] / CELLS)), 1)
        rows, columns = (slice(0, side, self._stride) for side in shape)
        super().__init__(self._window(rows, columns))

    @property
    def is_full(self) -> bool:
        return len(self.valid) * self._stride**2 > 0.9 * self._shape[0] * self._shape[1]

    def _window(self, rows: slice, columns: slice) -> np.ndarray:
        if not isinstance(self._data, DepthImage):
            return self._data[rows, columns].copy()
        depth = np.maximum(self._data.depth[rows, columns], 0)
        return self._data.camera.unproject(_numbers(columns), _numbers(rows)[:, None], depth)

    def _cleaned(self, rows: slice, columns: slice) -> np.ndarray:
        points = self._window(rows, columns).reshape(-1, 3)
        slope = STEEPEST * (2 * self.pitch / self._stride + self.noise)
        drop_edge_outliers(points, columns.stop - columns.start, slope)
        return points

    def around(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = [(each - BORDER) * self._stride for each in np.divmod(cells, self.columns)]
        spans = [_span(*each, self._stride + 1) for each in zip(pixels, self._shape, strict=True)]
        rows, columns = ((_numbers(s) + self._stride // 2) // self._stride + BORDER for s in spans)
        return self._cleaned(*spans), np.add.outer(rows * self.columns, columns).ravel()

    def under(self, mask: np.ndarray) -> np.ndarray:
        image = mask.reshape(self._shape)
        rows = _span(np.flatnonzero(image.any(axis=1)), self._shape[0], 1)
        columns = _span(np.flatnonzero(image.any(axis=0)), self._shape[1], 1)
        return self._cleaned(rows, columns).compress(image[rows, columns].ravel(), axis=0)


def _span(pixels: np.ndarray, side: int, margin: int) -> slice:
    return slice(max(int(pixels.min()) - margin, 0), min(int(pixels.max()) + margin + 1, side), 1)


def _numbers(span: slice) -> np.ndarray:
    return np.arange(span.start, span.stop, span.step)


@lru_cache(maxsize=16)
def neighbourhood(columns: int, radius: int) -> np.ndarray:
    """Return the index offsets of a square of cells, nearest first and starting with 0."""
    span = range(-radius, radius + 1)
    steps = sorted((row**2 + col**2, row * columns + col) for row in span for col in span)
    return np.array([offset for _, offset in steps])


@kernel
def _framed(image: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Put the border round an image's rows, turn invalid points to NaN, and list the others."""
    rows, width = len(image) // columns, columns + 2 * BORDER
    points = np.full(((rows + 2 * BORDER) * width, 3), np.nan, np.float32)
    valid = np.empty(len(image), np.int64)
    count = 0
    for row in range(rows):
        for column in range(columns):
            point = row_of(image, row * columns + column)
            if 0.0 < dot(point, point) < np.inf:
                valid[count] = (row + BORDER) * width + column + BORDER
                set_row(points, valid[count], point)
                count += 1
    return points, valid[:count]
