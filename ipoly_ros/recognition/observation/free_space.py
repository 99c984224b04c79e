"""What each ray near the object says: how far it is known to be empty."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.vectors import rotated, row_of, set_row, times
from ipoly_ros.geometry.view import point_rows
from ipoly_ros.kernels import kernel, step

CLEAR, TO_OBJECT_X, TO_OBJECT_Y = 0, 1, 2
"""Channels of the image: the depth up to which the cell is empty (0 where nothing is known),
and the offset in cells to the nearest cell of the object."""

NEAREST, POINT = 0, 1
"""Channels of `Sight.cells`."""

LEFT, TOP, CELL = 0, 1, 2
"""Places in a window: the x / z and y / z of the image's corner, and the side of a cell."""

OUT_OF_FRAME = 1e-6
"""The image's border hides things as an occluder on the lens would."""

DROPPED = -1.0
"""A hole in a scene that is otherwise measured, as shiny or dark surface leaves."""

MOST_SCENE_POINTS = 320_000


class FreeSpace(NamedTuple):
    """Where the object cannot be, in the data frame.

    Attributes:
        image: The free-space image, which lies in `window`.
        distance: From the sensor to the origin, along z.
        support: A plane with the object on its positive side; zeros if there is none.
        blur: How far, in metres, the sensor may misplace an edge.
        cells: For each cell of the object, its least depth and the number of its point.
    """

    image: np.ndarray
    window: np.ndarray
    distance: float
    support: np.ndarray
    blur: float
    cells: np.ndarray


def surroundings(
    shape: tuple[int, int],
    window: np.ndarray,
    R_virtual_sensor: np.ndarray,
    scene: DepthImage | np.ndarray | None,
) -> np.ndarray:
    """Return one point of the scene for each cell (rows, columns, 3), in the virtual camera's
    frame. Its z is 0 where nothing was measured."""
    around = np.zeros((*shape, 3), np.float32)
    if isinstance(scene, DepthImage):
        back = np.ascontiguousarray(R_virtual_sensor.T)
        _sample_depth(scene.depth, scene.camera.lens, R_virtual_sensor, back, window, around)
    elif scene is not None:
        points = point_rows(scene)
        _project_points(
            points, 1 + len(points) // MOST_SCENE_POINTS, R_virtual_sensor, window, around
        )
    return around


def free_space_image(nearest: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Return the image (rows, columns, 3) from the object's nearest depth in each cell."""
    depth = around[..., 2].copy()
    if np.count_nonzero(depth) > 0.6 * depth.size:
        depth[depth == 0] = DROPPED
    return _combine(nearest, depth)


@kernel
def _sample_depth(
    depth: np.ndarray,
    lens: tuple,
    R_virtual_sensor: np.ndarray,
    R_sensor_virtual: np.ndarray,
    window: np.ndarray,
    out: np.ndarray,
) -> None:
    fx, fy, cx, cy = lens
    for row in range(out.shape[0]):
        v = window[TOP] + (row + 0.5) * window[CELL]
        for column in range(out.shape[1]):
            u = window[LEFT] + (column + 0.5) * window[CELL]
            ray = rotated(R_sensor_virtual, (u, v, 1.0))
            x, y = ray[0] / ray[2] * fx + cx + 0.5, ray[1] / ray[2] * fy + cy + 0.5
            if not (ray[2] > 0 and 0 <= x < depth.shape[1] and 0 <= y < depth.shape[0]):
                out[row, column, 2] = OUT_OF_FRAME
            elif depth[int(y), int(x)] > 0:
                pixel = rotated(R_virtual_sensor, ((int(x) - cx) / fx, (int(y) - cy) / fy, 1.0))
                set_row(out[row], column, times(pixel, depth[int(y), int(x)]))


@kernel
def _project_points(
    points: np.ndarray, stride: int, rotation: np.ndarray, window: np.ndarray, out: np.ndarray
) -> None:
    for i in range(0, len(points), stride):
        x, y, z = rotated(rotation, row_of(points, i))
        column = (x / z - window[LEFT]) / window[CELL]
        row = (y / z - window[TOP]) / window[CELL]
        if 0 < z < np.inf and 0 <= column < out.shape[1] and 0 <= row < out.shape[0]:
            known = out[int(row), int(column), 2]
            if known == 0 or z < known:
                set_row(out[int(row)], int(column), (x, y, z))


@kernel
def outline_shares(image: np.ndarray, margin: float) -> tuple[float, float]:
    """Return the shares of the cells round the object that hold something `margin` nearer than
    the object, and that hold anything else."""
    ring = nearer = seen = 0
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            clear, across, down = row_of(image[row], column)
            if 1.0 < across * across + down * down <= 4.0 and clear != DROPPED:
                ring += 1
                seen += clear > 0
                nearer += 0 < clear < image[row + int(down), column + int(across), CLEAR] - margin
    return nearer / max(ring, 1), (seen - nearer) / max(ring, 1)


@step
def _take_nearer(image: np.ndarray, row: int, column: int, down: int, across: int) -> None:
    x = image[row + down, column + across, TO_OBJECT_X] + np.float32(across)
    y = image[row + down, column + across, TO_OBJECT_Y] + np.float32(down)
    if x * x + y * y < image[row, column, TO_OBJECT_X] ** 2 + image[row, column, TO_OBJECT_Y] ** 2:
        image[row, column, TO_OBJECT_X], image[row, column, TO_OBJECT_Y] = x, y


@kernel
def _combine(nearest: np.ndarray, around: np.ndarray) -> np.ndarray:
    rows, columns = nearest.shape
    image = np.empty((rows, columns, 3), np.float32)
    for row in range(rows):
        for column in range(columns):
            clear, offset = around[row, column], 1e4
            if nearest[row, column] < np.inf:
                clear, offset = clear if clear > 2 * OUT_OF_FRAME else math.inf, 0.0
                for near_row in range(row - 1, row + 2):
                    for near_column in range(column - 1, column + 2):
                        clear = min(clear, nearest[near_row, near_column])
            image[row, column, CLEAR] = clear
            image[row, column, TO_OBJECT_X] = image[row, column, TO_OBJECT_Y] = offset
    for row in range(1, rows):
        for column in range(1, columns):
            _take_nearer(image, row, column, -1, 0)
            _take_nearer(image, row, column, 0, -1)
    for row in range(rows - 2, -1, -1):
        for column in range(columns - 2, -1, -1):
            _take_nearer(image, row, column, 1, 0)
            _take_nearer(image, row, column, 0, 1)
    return image
