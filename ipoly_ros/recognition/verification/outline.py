"""How the outline of a posed model agrees with that of a view, cell by cell of its image."""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.vectors import dot, float32, row_of
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.models.surface import normal_of
from ipoly_ros.recognition.observation.free_space import CELL, DROPPED, NEAREST, POINT
from ipoly_ros.recognition.registration.residuals import in_view, single_pose, turned_back

THROUGH_NEAR, THROUGH_FAR, BLANK_EDGE, BLANK_SQUARE, OVER_FAR, BURIED, CUT_SHORT = range(
    FAULTS := 7
)
"""What speaks against the model. The sensor saw through it, two or three cells from the mask or
further. Surface that faces the sensor gave no return, next to the mask or further. Points lie
well outside the model's outline, or deep inside the model. The view ends where the model goes on,
with nothing in front to explain that."""

THROUGH_EDGE, OVER_EDGE, SHARED_OUTLINE = range(FAULTS, 10)
"""What happens within a cell of the view's outline, where sensors differ most."""

BLANK_GRAZING, IN_HOLES, COVERED, UNMASKED = range(10, OUTLINE_MARKS := 14)
"""Model that has a reason not to be in the mask: it is seen at a grazing angle, lies in a hole of
a scene that is otherwise measured, is behind something, or was measured but left out."""

GRAZING = 0.45
"""Sensors may lose surface whose cosine of incidence is below this."""

_PER_OUTLINE = (THROUGH_EDGE, BLANK_EDGE, OVER_EDGE, SHARED_OUTLINE, CUT_SHORT)
"""These marks are shares of the view's outline, and the others of its area."""

_DEPTH, _FACING = 0, 1


@step
def _draw(
    surfels: np.ndarray, spacing: float, sight: tuple, pose: np.ndarray, drawn: np.ndarray
) -> None:
    """Write the depth of the model's nearest disc in each cell, and how squarely it faces."""
    _, window, distance, _, _, _ = sight
    rows, shift = single_pose(pose)
    reach = float32(min(max(0.7 * spacing / (window[CELL] * distance) - 0.5, 0.0), 4.0))
    for i in range(len(surfels)):
        (x, y, _), (column, row, z) = in_view(row_of(surfels, i), rows, shift, window, distance)
        facing = -dot(turned_back(rows, normal_of(surfels, i)), (x, y, z)) / z
        if facing < -0.1 or not (-reach < column < 1e4 and -reach < row < 1e4):
            continue
        for down in range(max(int(row - reach), 0), min(int(row + reach) + 1, len(drawn))):
            last = min(int(column + reach) + 1, drawn.shape[1])
            for across in range(max(int(column - reach), 0), last):
                if z < drawn[down, across, _DEPTH]:
                    drawn[down, across, _DEPTH], drawn[down, across, _FACING] = z, facing


@step
def _beside_mask(seen: tuple, depth: float, facing: float, slack: float) -> int:
    """Return what the sensor met in a cell of the model that is not in the mask."""
    clear, across, down = seen
    apart = across * across + down * down
    if clear > depth + slack:
        return THROUGH_EDGE if apart < 2.5 else THROUGH_NEAR if apart < 9.5 else THROUGH_FAR
    if clear > 0:
        return UNMASKED if clear > depth - slack else COVERED
    if facing < GRAZING:
        return BLANK_GRAZING
    return IN_HOLES if clear == DROPPED else BLANK_EDGE if apart < 2.5 else BLANK_SQUARE


@step
def _around(
    image: np.ndarray, drawn: np.ndarray, row: int, column: int, depth: float
) -> tuple[int, float, bool, bool]:
    """Return, of the nine cells round one: how many the model covers, its greatest depth there,
    whether any is outside the mask, and whether such a one holds something nearer than `depth`."""
    covered, deepest, outside, nearer = 0, 0.0, False, False
    for down in range(row - 1, row + 2):
        for across in range(column - 1, column + 2):
            covered += drawn[down, across, _DEPTH] < np.inf
            deepest = max(deepest, drawn[down, across, _DEPTH])
            clear, x, y = row_of(image[down], across)
            outside |= x != 0 or y != 0
            nearer |= (x != 0 or y != 0) and 0 < clear < depth
    return covered, deepest, outside, nearer


@kernel
def outline_marks(
    surfels: np.ndarray,
    spacing: float,
    points: np.ndarray,
    sight: tuple,
    poses: np.ndarray,
    least: float,
    residuals: np.ndarray,
) -> np.ndarray:
    """Return the marks (n, `OUTLINE_MARKS`) of each pose from the data to the model.

    Points that lie beside the model are counted here, and their `residuals` become NaN. So clutter
    in the mask does not hide how well the rest fits. Those close to the support do not count,
    since sensors round the crease in which an object meets it.
    """
    image, window, distance, support, blur, cells = sight
    up, slack = (support[0], support[1], support[2]), window[CELL] * distance + 4.0 * least + blur
    marks = np.zeros((len(poses), OUTLINE_MARKS))
    drawn = np.empty((image.shape[0], image.shape[1], 2), np.float32)
    for k in range(len(poses)):
        drawn.fill(np.inf)
        _draw(surfels, spacing, sight, poses[k], drawn)
        area = outline = 1e-9
        for row in range(1, image.shape[0] - 1):
            for column in range(1, image.shape[1] - 1):
                depth, facing = drawn[row, column, _DEPTH], drawn[row, column, _FACING]
                seen = row_of(image[row], column)
                if cells[row, column, POINT] < np.inf:
                    own = cells[row, column, NEAREST]
                    covered, deepest, edge, nearer = _around(image, drawn, row, column, own - slack)
                    area, outline = area + 1, outline + edge
                    i = int(cells[row, column, POINT])
                    if depth == np.inf and i < residuals.shape[1]:
                        residuals[k, i] = np.nan
                        fillet = 0 < abs(dot(up, row_of(points, i)) + support[3]) < slack
                        marks[k, OVER_EDGE if covered else OVER_FAR] += not fillet
                    marks[k, BURIED] += own > deepest + slack
                    marks[k, SHARED_OUTLINE] += edge and 0 < covered < 9
                    marks[k, CUT_SHORT] += edge and covered == 9 and not nearer and facing > GRAZING
                elif depth < np.inf and (seen[1] != 0 or seen[2] != 0):
                    marks[k, _beside_mask(seen, depth, facing, slack)] += 1
        for mark in range(OUTLINE_MARKS):
            marks[k, mark] /= outline if mark in _PER_OUTLINE else area
    return marks
