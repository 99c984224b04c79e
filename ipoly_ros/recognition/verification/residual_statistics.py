"""How a fit's residuals are spread over the view.

Noise is fine-grained and even. The wrong object leaves broad swells, or a few spots far off.
"""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.vectors import row_of, set_row
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.observation.free_space import CELL, POINT

SWELL, BROAD_SWELL, WORST_SPOT, INNER_4, INNER_8, INNER_16, RIM_9 = range(FAULTS := 7)
"""What speaks against the model. The residuals' means over 3 and over 7 cells, and the worst such
mean, in least scales. The share of the inner points, or of those at a rim, beyond so many."""

INNER_2, RIM_3, GRAIN, CURVED, BROADLY_CURVED = range(FAULTS, TEXTURE_MARKS := 12)
"""Two milder shares, and the residuals' differences from their neighbours. Then how many times
more the data curves than its residuals do, over 3 and over 7 cells."""

FLOORS = np.array([0.05] * 3 + [0.005] * 6 + [0.05, 0.0, 0.0])
"""Below these, the marks' differences mean nothing."""

CLIP = 6.0
"""In means, a residual counts as at most this many of the fit's own scales."""

_INNER_TAILS = ((INNER_2, 2.0), (INNER_4, 4.0), (INNER_8, 8.0), (INNER_16, 16.0))
_RIM_TAILS = ((RIM_3, 3.0), (RIM_9, 9.0))


@step
def _count_beyond(marks: np.ndarray, tails: tuple, size: float) -> None:
    """Add nearly 0 to each tail whose limit is above `size`, and nearly 1 to the others."""
    for tail, limit in tails:
        marks[tail] += size**4 / (size**4 + limit**4)


@step
def _holds_point(cells: np.ndarray, values: np.ndarray, row: int, column: int) -> bool:
    number = cells[row, column, POINT]
    return number < len(values) and not np.isnan(values[int(number), 2])


@step
def _mean_round(
    cells: np.ndarray, values: np.ndarray, row: int, column: int, stride: int
) -> tuple[float, float, bool]:
    """Return the mean depth and residual of nine cells, `stride` apart, and if all hold a point."""
    depth, residual, count = 0.0, 0.0, 0
    for down in range(max(row - stride, 0), min(row + stride + 1, cells.shape[0]), stride):
        last = min(column + stride + 1, cells.shape[1])
        for across in range(max(column - stride, 0), last, stride):
            if _holds_point(cells, values, down, across):
                i = int(cells[down, across, POINT])
                depth, residual, count = depth + values[i, 0], residual + values[i, 1], count + 1
    return depth / max(count, 1), residual / max(count, 1), count == 9


@step
def _mark(cells: np.ndarray, values: np.ndarray, cell: float, marks: np.ndarray) -> None:
    """Fill in one fit's marks from each point's depth, clipped residual and whole residual.

    All lengths are in least scales.
    """
    inner, rim, left, broadly_left = 1.0, 1.0, 5.0, 5.0
    marks[CURVED], marks[BROADLY_CURVED] = left, broadly_left
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            if not _holds_point(cells, values, row, column):
                continue
            depth, residual, size = row_of(values, int(cells[row, column, POINT]))
            near_depth, near, whole = _mean_round(cells, values, row, column, 1)
            wide_depth, wide, widely_whole = _mean_round(cells, values, row, column, 3)
            marks[SWELL] += abs(near)
            marks[BROAD_SWELL] += abs(wide)
            marks[GRAIN] += abs(residual - near)
            if not whole or abs(near_depth - depth) > cell:
                rim += 1
                _count_beyond(marks, _RIM_TAILS, size)
                continue
            inner, left = inner + 1, left + abs(residual - near)
            _count_beyond(marks, _INNER_TAILS, size)
            marks[WORST_SPOT] = max(marks[WORST_SPOT], abs(near))
            marks[CURVED] += abs(near_depth - depth)
            marks[BROADLY_CURVED] += widely_whole * abs(wide_depth - depth)
            broadly_left += widely_whole * abs(residual - wide)
    for tail, _ in _INNER_TAILS:
        marks[tail] /= inner
    for tail, _ in _RIM_TAILS:
        marks[tail] /= rim
    for mean in (SWELL, BROAD_SWELL, GRAIN):
        marks[mean] /= inner + rim
    marks[CURVED] /= left
    marks[BROADLY_CURVED] /= broadly_left


@kernel
def texture_marks(
    points: np.ndarray, sight: tuple, residuals: np.ndarray, scales: np.ndarray, least: float
) -> np.ndarray:
    """Return the marks (n, `TEXTURE_MARKS`) of each row of signed residuals, but for NaNs."""
    _, window, distance, _, _, cells = sight
    marks, values = np.zeros((len(residuals), TEXTURE_MARKS)), np.empty((residuals.shape[1], 3))
    for k in range(len(residuals)):
        limit = CLIP * scales[k] / least
        for i in range(len(values)):
            residual = residuals[k, i] * points[i, 3] / least
            set_row(values, i, (points[i, 2] / least, min(max(residual, -limit), limit), residual))
        _mark(cells, values, window[CELL] * distance / least, marks[k])
    return marks
