"""How a fit's residuals are spread over the view.

Noise is fine-grained and even. The wrong object leaves broad swells, or a few spots far off.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.free_space import CELL, POINT

INNER_TAIL, RIM_TAIL = 0, 4
FINE_GRAIN, SWELL, BROAD_SWELL, WORST_SPOT, CURVED, BROADLY_CURVED, INNER_SHARE = range(6, 13)
TEXTURE_MARKS = 13
"""Four shares of the inner points, and two of those at a rim, that lie beyond ever more scales.
Then the size of the residuals' local differences, of their means over 3 and 7 cells, and of the
worst such mean, in least scales. Then how much more the data curves than its residuals do, over
1 and 3 cells; and the share of the points that are inner ones."""

CLIP = 6.0
"""In means, a residual counts as at most this many of the fit's own scales."""


@step
def _beyond(size: float, limit: float) -> float:
    """Return nearly 0 below the limit, and nearly 1 above it."""
    return size**4 / (size**4 + limit**4)


@step
def _mean_round(
    cells: np.ndarray, values: np.ndarray, row: int, column: int, stride: int
) -> tuple[float, int]:
    """Return the mean value of nine cells, `stride` apart, and how many of them hold a point."""
    total, count = 0.0, 0
    for down in range(row - stride, row + stride + 1, stride):
        for across in range(column - stride, column + stride + 1, stride):
            inside = 0 <= down < cells.shape[0] and 0 <= across < cells.shape[1]
            if inside and cells[down, across, POINT] < len(values):
                total, count = total + values[int(cells[down, across, POINT])], count + 1
    return total / count, count


@kernel
def texture_marks(
    points: np.ndarray, sight: tuple, residuals: np.ndarray, scales: np.ndarray, least: float
) -> np.ndarray:
    """Return the marks (n, `TEXTURE_MARKS`) of each row of signed residuals."""
    _, window, distance, _, _, cells = sight
    count, cell = residuals.shape[1], window[CELL] * distance
    marks = np.zeros((len(residuals), TEXTURE_MARKS))
    depths, clipped = points[:count, 2].copy(), np.empty(count, np.float32)
    for k in range(len(residuals)):
        limit = CLIP * scales[k]
        for i in range(count):
            clipped[i] = min(max(residuals[k, i] * points[i, 3], -limit), limit)
        mark, inner, rim, left, broadly_left = marks[k], 1.0, 1.0, 0.0, 0.0
        for row in range(cells.shape[0]):
            for column in range(cells.shape[1]):
                if not cells[row, column, POINT] < count:
                    continue
                i = int(cells[row, column, POINT])
                size = abs(residuals[k, i]) * points[i, 3] / least
                depth, neighbours = _mean_round(cells, depths, row, column, 1)
                near, _ = _mean_round(cells, clipped, row, column, 1)
                wide, wide_neighbours = _mean_round(cells, clipped, row, column, 3)
                mark[SWELL] += abs(near)
                mark[BROAD_SWELL] += abs(wide)
                mark[FINE_GRAIN] += abs(clipped[i] - near)
                if neighbours < 9 or abs(depth - depths[i]) > cell:
                    rim += 1
                    for tail in range(2):
                        mark[RIM_TAIL + tail] += _beyond(size, 3.0 * 3.0**tail)
                    continue
                inner += 1
                for tail in range(4):
                    mark[INNER_TAIL + tail] += _beyond(size, 2.0 * 2.0**tail)
                mark[WORST_SPOT] = max(mark[WORST_SPOT], abs(near) / least)
                mark[CURVED] += abs(depth - depths[i])
                left += abs(clipped[i] - near)
                if wide_neighbours == 9:
                    mark[BROADLY_CURVED] += abs(_mean_round(cells, depths, row, column, 3)[0] - depths[i])
                    broadly_left += abs(clipped[i] - wide)
        for tail in range(FINE_GRAIN):
            mark[tail] /= inner if tail < RIM_TAIL else rim
        for size_mark in range(FINE_GRAIN, WORST_SPOT):
            mark[size_mark] /= count * least
        mark[CURVED] = math.log((mark[CURVED] + 5 * least) / (left + 5 * least))
        mark[BROADLY_CURVED] = math.log((mark[BROADLY_CURVED] + 5 * least) / (broadly_left + 5 * least))
        mark[INNER_SHARE] = inner / (inner + rim)
    return marks
